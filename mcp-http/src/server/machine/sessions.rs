//! The legacy sessions of an endpoint.

use std::{collections::BTreeMap, fmt, sync::Arc};

use http::HeaderValue;
use mcp_session::Time;

use super::{Options, Refusal};

/// The secret name of a legacy session.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionId(u128);

impl SessionId {
    /// An id made of bytes that nobody can guess.
    pub fn new(entropy: [u8; 16]) -> Self {
        Self(u128::from_le_bytes(entropy))
    }

    pub(super) fn parse(value: &HeaderValue) -> Option<Self> {
        let is_ours = |text: &&str| text.len() == 32 && !text.starts_with('+');
        u128::from_str_radix(value.to_str().ok().filter(is_ours)?, 16).ok().map(Self)
    }

    pub(super) fn header(self) -> HeaderValue {
        let mut value = crate::headers::encode(&format!("{:032x}", self.0));
        value.set_sensitive(true);
        value
    }
}

impl fmt::Debug for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SessionId(..)")
    }
}

/// Sessions by id, each bound to its principal. `T` holds a session's [`Link`](super::Link).
#[derive(Debug)]
pub struct Sessions<T> {
    all: BTreeMap<SessionId, (Option<Arc<str>>, T)>,
    most: usize,
}

impl<T> Sessions<T> {
    /// A table for at most [`Options::max_sessions`].
    pub fn new(options: &Options) -> Self {
        Self { all: BTreeMap::new(), most: options.max_sessions }
    }

    /// Adds a session. When the table is full, the one that has been idle the longest makes way and
    /// is handed back to be ended, so that clients which never say goodbye cannot lock others out.
    pub fn insert(
        &mut self,
        id: SessionId,
        principal: Option<Arc<str>>,
        session: T,
        idle_since: impl Fn(&T) -> Option<Time>,
    ) -> Result<Option<T>, Refusal> {
        let mut displaced = None;
        if self.all.len() >= self.most {
            let idle = self.all.iter().filter_map(|(id, (_, it))| Some((idle_since(it)?, *id)));
            let (_, oldest) = idle.min().ok_or_else(|| Refusal::full(self.most, "sessions"))?;
            displaced = self.remove(oldest);
        }
        self.all.insert(id, (principal, session));
        Ok(displaced)
    }

    /// A session. To any other principal it does not exist.
    pub fn get(&self, id: SessionId, principal: Option<&str>) -> Result<&T, Refusal> {
        let entry = self.all.get(&id).filter(|(owner, _)| owner.as_deref() == principal);
        entry.map(|(_, session)| session).ok_or_else(Refusal::no_such_session)
    }

    /// Forgets a session, as its link closes.
    pub fn remove(&mut self, id: SessionId) -> Option<T> {
        self.all.remove(&id).map(|(_, session)| session)
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.all.len()
    }
}
