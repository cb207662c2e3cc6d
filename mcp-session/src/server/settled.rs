//! What a legacy client has settled for its whole session, for a session on another replica to adopt.

use alloc::{collections::BTreeSet, string::String};

use mcp_proto::{Object, Version, types::ChangeFilter};

use super::{
    handshake::{MAX_CLAIM, claims},
    subscriptions::weight,
};

/// The state of a legacy session that outlasts its calls.
#[derive(Clone, Debug, PartialEq)]
pub struct Settled {
    /// The revision of its handshake.
    pub version: Version,
    /// What [`Self::claims_of`] kept of its handshake.
    pub claims: Object,
    /// The lists whose changes its handshake promised.
    pub lists: ChangeFilter,
    /// The level of its latest `logging/setLevel`.
    pub log_level: Option<String>,
    /// The resources that it has subscribed to.
    pub uris: BTreeSet<String>,
}

impl Settled {
    /// What a session keeps of the parameters of `initialize`.
    pub fn claims_of(params: &Object) -> Object {
        claims(params, MAX_CLAIM)
    }

    /// What a session pays once it has adopted this.
    pub fn weight(&self) -> usize {
        self.claims.weight() + self.uris.iter().map(|uri| weight(uri)).sum::<usize>()
    }
}
