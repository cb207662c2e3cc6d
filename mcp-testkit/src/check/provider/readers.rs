//! The rules for those who follow the statuses or the tools: each ends up knowing what is so.

use std::collections::BTreeMap;

use super::{
    conditions::Conditions,
    fact::{Listing, Name, ProviderFact, Status, View},
};
use crate::{check::ruling::Ruling, tally::reach};

#[derive(Default)]
pub(super) struct ReaderRules {
    streams: BTreeMap<u64, Stream>,
    /// What the follower of the tools was last told.
    tools: Option<Listing>,
    configured: Vec<Name>,
}

#[derive(Default)]
struct Stream {
    is_read: bool,
    may_skip: bool,
    statuses: BTreeMap<String, Status>,
    /// The removals that it has yet to tell of.
    owed: usize,
}

impl ReaderRules {
    pub(super) fn see(
        &mut self,
        now: &Conditions,
        is_finished: bool,
        fact: &ProviderFact,
    ) -> Ruling {
        match fact {
            ProviderFact::OpensStream { stream } => {
                drop(self.streams.insert(*stream, Stream::default()))
            }
            ProviderFact::ReadsStream { stream } => {
                self.streams.entry(*stream).and_modify(|it| it.is_read = true);
            }
            ProviderFact::DropsStream { stream } => drop(self.streams.remove(stream)),
            ProviderFact::Churns => self.streams.values_mut().for_each(|it| it.may_skip = true),
            ProviderFact::Reloads { entries, is_accepted: true } => {
                let removed =
                    self.configured.iter().filter(|it| !entries.contains_key(**it)).count();
                self.streams.values_mut().for_each(|stream| stream.owed += removed);
                self.configured = entries.keys().copied().collect();
            }
            ProviderFact::Changed { stream, server, status } => {
                self.streams.get_mut(stream).map_or(Ok(()), |it| it.tells(server, *status))?;
            }
            ProviderFact::StreamEnds { stream } => {
                require!(now.is_closing, OrderedTeardown, "a stream of statuses ends early");
                let Some(stream) = self.streams.remove(stream) else { return Ok(()) };
                let is_complete = stream.statuses.len() == self.configured.len()
                    && stream.statuses.values().all(|status| status.tools == 0);
                require!(is_complete, DeathIsNoticed, "a stream ends before its last changes");
            }
            ProviderFact::FollowsTools(follows) => self.tools = follows.then(Listing::new),
            ProviderFact::ToolsChanged(listing) => {
                let is_news = self.tools.replace(listing.clone()).as_ref() != Some(listing);
                require!(is_news, Bounded, "a change of tools is made up");
            }
            ProviderFact::Rests(view) => self.rest(is_finished, view)?,
            _ => {}
        }
        Ok(())
    }

    fn rest(&self, is_finished: bool, view: &View) -> Ruling {
        let is_told = self.tools.as_ref().is_none_or(|tools| *tools == view.listing);
        require!(is_told, DeathIsNoticed, "a change of tools is not announced");
        for stream in self.streams.values().filter(|stream| stream.is_read) {
            require!(!is_finished, OrderedTeardown, "a stream of statuses outlives the shutdown");
            let is_told = view.statuses.as_ref().is_none_or(|it| *it == stream.statuses)
                && (stream.owed == 0 || stream.may_skip);
            require!(is_told, DeathIsNoticed, "a change of status is not announced");
            if stream.may_skip {
                reach("a reader of statuses skips to the present");
            }
        }
        Ok(())
    }
}

impl Stream {
    fn tells(&mut self, server: &str, status: Option<Status>) -> Ruling {
        if let Some(status) = status {
            self.statuses.insert(server.into(), status);
            return Ok(());
        }
        let is_true = self.statuses.remove(server).is_some() && self.owed > 0;
        require!(is_true || self.may_skip, DeathIsNoticed, "the removal of a server is made up");
        self.owed = self.owed.saturating_sub(1);
        Ok(())
    }
}
