//! Letting the link of one modern request serve the next.

use std::sync::Arc;

use mcp_proto::{Charge, Repeats, Share};

/// A link whose request has been answered, and which holds nothing of it. Most of what a quick call
/// costs is the making and dropping of a link and its session, so a connection keeps one.
#[cfg_attr(not(any(feature = "tokio", feature = "smol")), allow(dead_code))]
pub(in crate::server) struct Spare<H> {
    pub(in crate::server) link: H,
    pub(in crate::server) principal: Option<Arc<str>>,
    pub(in crate::server) share: Option<Share>,
    /// What the connection's last request said of its sender, which the connection's fixed charge covers.
    pub(in crate::server) repeats: Repeats,
}

impl<H> Spare<H> {
    /// The link, if it was made for the same client. A proxy sends those of many on one connection.
    pub(super) fn link_for(&self, principal: &Option<Arc<str>>, payer: &Charge) -> Option<&H> {
        let has_same_payer = self.share.as_ref().map(Share::id) == payer.share().map(Share::id);
        (has_same_payer && self.principal == *principal).then_some(&self.link)
    }
}

#[cfg(test)]
mod tests {
    use mcp_proto::MemoryBudget;

    use super::*;

    #[test]
    fn a_link_serves_only_the_client_that_it_was_made_for() {
        let budget = MemoryBudget::default();
        let (ours, theirs) = (budget.share(), budget.share());
        let (principal, share) = (Some("a".into()), Some(ours.clone()));
        let spare = Spare { link: (), principal, share, repeats: Repeats::default() };
        assert!(spare.link_for(&Some("a".into()), &ours.charge()).is_some());
        assert!(spare.link_for(&Some("a".into()), &theirs.charge()).is_none());
        assert!(spare.link_for(&Some("b".into()), &ours.charge()).is_none());
        assert!(spare.link_for(&None, &ours.charge()).is_none());
    }
}
