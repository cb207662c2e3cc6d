//! Which of a server's lists are due to be read, and whether the proxy's copy is ready.

use alloc::sync::Arc;
use core::mem;

use mcp_proto::types::Change;

use super::listing::List;
use crate::{Error, client::ServerInfo};

/// After this many subscriptions have ended no other is tried, since they may be what kills the server.
const MAX_SUBSCRIPTIONS: usize = 3;

/// The readings of all three lists.
#[derive(Debug, Default)]
pub struct Readings {
    is_stale: [bool; 3],
    /// How each list's last reading ended.
    outcomes: [Option<Result<(), Error>>; 3],
    subscriptions: usize,
    /// What the server said of itself when it was last ready.
    pub server: Option<Arc<ServerInfo>>,
}

impl Readings {
    /// Says whether to subscribe to the lists of a server that has become ready, and counts that.
    pub fn subscribes_to(&mut self, server: &ServerInfo) -> bool {
        // A legacy server is sent nothing for it, and may announce what it has not declared.
        let may_announce = !server.version.is_modern()
            || List::ALL.iter().any(|list| list.is_announced(&server.capabilities));
        self.subscriptions = self.subscriptions.saturating_add(may_announce.into());
        may_announce && self.subscriptions <= MAX_SUBSCRIPTIONS
    }

    /// Whether a list must be read from time to time, since no word of its changes will come.
    pub fn expires(&self, list: List) -> bool {
        self.server.as_ref().map(|it| &it.capabilities).is_some_and(|offers| {
            let is_heard_of = list.is_announced(offers) && self.subscriptions <= MAX_SUBSCRIPTIONS;
            list.is_offered(offers) && !is_heard_of
        })
    }

    /// Takes the server's word of a change. A gap stands for a change of every list.
    pub fn handle_change(&mut self, change: &Change) {
        for list in List::ALL {
            self.is_stale[list as usize] |= *change == Change::Gap || *change == list.change();
        }
    }

    /// Says whether a list must be read, and takes it that it now is.
    pub fn take_due(&mut self, list: List) -> bool {
        mem::take(&mut self.is_stale[list as usize])
    }

    /// A reading has ended. One that has failed is due again.
    pub fn handle_outcome(&mut self, list: List, outcome: Result<(), Error>) {
        self.is_stale[list as usize] |= outcome.is_err();
        self.outcomes[list as usize] = Some(outcome);
    }

    /// The server could not be reached, so nothing is read yet.
    pub fn handle_unreachable(&mut self, error: Error) {
        self.outcomes[List::Tools as usize] = Some(Err(error));
    }

    /// How the tools' reading ended, once it has failed or every list has been tried.
    pub fn readiness(&self) -> Option<Result<(), Error>> {
        let tools = self.outcomes[List::Tools as usize].clone()?;
        (tools.is_err() || self.outcomes.iter().all(Option::is_some)).then_some(tools)
    }
}
