//! What waits for a call's future or a subscription to be polled.

use std::collections::VecDeque;

use mcp_proto::{
    Charge, Share,
    types::{Change, ChangeFilter, Progress},
};

/// The most updates that wait for one call or subscription.
const MAX_UPDATES: usize = 1024;

pub(super) enum Update {
    Progress(Progress),
    Subscribed(ChangeFilter),
    Changed(Change),
}

#[derive(Default)]
pub(super) struct Updates(VecDeque<(Update, Charge)>);

/// Whether this much more may wait to be read. Events, and the updates of all calls, each have a
/// sixteenth of the budget, so that a reader who never comes takes little from the calls.
pub(super) fn has_room(share: &Share, weight: usize) -> bool {
    share.held() + weight <= share.budget().size() / 16
}

impl Updates {
    pub(super) fn push(&mut self, mut update: Update, share: &Share) {
        if self.0.len() >= MAX_UPDATES || !has_room(share, update.weight()) {
            // Later progress says all that earlier did, and a gap stands for any change.
            let is_grant = |it: &Update| matches!(it, Update::Subscribed(_));
            if !is_grant(&update) && !self.0.back().is_some_and(|(last, _)| is_grant(last)) {
                self.0.pop_back();
            }
            let fits = has_room(share, update.weight()) || update.weight() < Charge::STEP;
            update = match update {
                Update::Changed(_) => Update::Changed(Change::Gap),
                Update::Progress(it) if !fits => {
                    Update::Progress(Progress::new(it.progress.as_f64()))
                }
                other => other,
            };
        }
        let charge = share.charge().forced(update.weight());
        self.0.push_back((update, charge));
    }

    pub(super) fn pop(&mut self) -> Option<Update> {
        self.0.pop_front().map(|(update, _)| update)
    }
}

impl Update {
    fn weight(&self) -> usize {
        size_of::<(Self, Charge)>()
            + match self {
                Self::Progress(progress) => progress.weight(),
                Self::Subscribed(_) => 0,
                Self::Changed(change) => change.weight(),
            }
    }
}

#[cfg(test)]
mod tests {
    use mcp_proto::MemoryBudget;

    use super::*;

    #[test]
    fn in_a_full_queue_a_grant_and_a_change_never_displace_each_other() {
        let (share, mut updates) = (MemoryBudget::default().share(), Updates::default());
        (0..MAX_UPDATES).for_each(|_| updates.push(Update::Changed(Change::Tools), &share));
        updates.push(Update::Subscribed(ChangeFilter::default()), &share);
        (0..3).for_each(|_| updates.push(Update::Changed(Change::Prompts), &share));

        let last: Vec<_> = std::iter::from_fn(|| updates.pop()).skip(MAX_UPDATES - 1).collect();
        assert!(matches!(
            last[..],
            [Update::Changed(Change::Tools), Update::Subscribed(_), Update::Changed(Change::Gap)]
        ));
    }
}
