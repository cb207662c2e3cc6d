//! The legacy sessions of an endpoint.

use std::{collections::BTreeMap, fmt, sync::Arc};

use http::HeaderValue;
use mcp_proto::{Charge, Share};
use mcp_session::Time;

use super::{Options, Refusal};

/// What an idle session costs: its link, its session machine and their task.
const SESSION: usize = 12 << 10;
/// A client with no more sessions than this is not taken for a greedy one.
const FEW: usize = 4;

/// The secret name of a legacy session.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[doc(alias = "Mcp-Session-Id")]
pub struct SessionId(u128);

impl SessionId {
    /// An id made of bytes that nobody can guess.
    pub fn new(entropy: [u8; 16]) -> Self {
        Self(u128::from_le_bytes(entropy))
    }

    pub(super) fn parse(value: &HeaderValue) -> Option<Self> {
        Self::from_text(value.to_str().ok()?)
    }

    pub(super) fn from_text(text: &str) -> Option<Self> {
        let is_ours = text.len() == 32 && !text.starts_with('+');
        u128::from_str_radix(text, 16).ok().filter(|_| is_ours).map(Self)
    }

    pub(in crate::server) fn text(self) -> String {
        format!("{:032x}", self.0)
    }

    pub(super) fn header(self) -> HeaderValue {
        let mut value = crate::headers::encode(&self.text());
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
///
/// A [`Router`](super::Router) keeps one of these for you.
#[derive(Debug)]
pub struct Sessions<T> {
    all: BTreeMap<SessionId, Entry<T>>,
    max: usize,
    added: u64,
}

#[derive(Debug)]
struct Entry<T> {
    principal: Option<Arc<str>>,
    /// Its place in the order of arrival. That settles a tie, which the random id must not do.
    number: u64,
    /// Its share is that of whoever opened it.
    charge: Charge,
    session: T,
}

impl<T> Sessions<T> {
    /// A table for at most [`Options::max_sessions`].
    pub fn new(options: &Options) -> Self {
        Self { all: BTreeMap::new(), max: options.max_sessions, added: 0 }
    }

    /// Adds a session. When the table is full, the one that has been idle the longest makes way and
    /// is handed back to be ended, so that clients which never say goodbye cannot lock others out.
    ///
    /// # Errors
    ///
    /// A refusal with 503, if the table is full and no session is idle.
    pub fn insert(
        &mut self,
        id: SessionId,
        principal: Option<Arc<str>>,
        session: T,
        idle_since: impl Fn(&T) -> Option<Time>,
    ) -> Result<Option<T>, Refusal> {
        let displaced = self.make_room(&Charge::default(), idle_since)?;
        self.add(id, principal, Charge::default(), session);
        Ok(displaced)
    }

    /// The session with this id.
    ///
    /// # Errors
    ///
    /// A refusal with 404, if there is no such session or it belongs to another principal.
    pub fn get(&self, id: SessionId, principal: Option<&str>) -> Result<&T, Refusal> {
        let entry = self.all.get(&id).filter(|entry| entry.principal.as_deref() == principal);
        entry.map(|entry| &entry.session).ok_or_else(Refusal::no_such_session)
    }

    /// Forgets a session, as its link closes.
    pub fn remove(&mut self, id: SessionId) -> Option<T> {
        self.all.remove(&id).map(|entry| entry.session)
    }

    /// How many sessions there are.
    pub fn count(&self) -> usize {
        self.all.len()
    }

    /// The share that pays for a session that is nobody's in particular.
    pub(super) fn share(&self, id: SessionId) -> Option<Share> {
        self.all.get(&id).filter(|entry| entry.principal.is_none())?.charge.share().cloned()
    }

    /// Adds the cost of a session to `charge`, and takes out any session that must make way for it.
    ///
    /// A client that has most of the sessions, or its share of the memory, loses its own first.
    pub(super) fn make_room(
        &mut self,
        charge: &Charge,
        mut idle_since: impl FnMut(&T) -> Option<Time>,
    ) -> Result<Option<T>, Refusal> {
        let (is_full, paid) = (self.all.len() >= self.max, charge.grow(SESSION));
        if !is_full && paid.is_ok() {
            return Ok(None);
        }
        let newcomer = owner(charge);
        let greedy = if paid.is_ok() {
            self.majority()
        } else {
            newcomer.filter(|it| self.count_of(*it) > FEW)
        };
        let candidates = self.all.iter().filter_map(|(id, entry)| {
            let (idle, is_greedy) =
                (idle_since(&entry.session), greedy.is_some() && owner(&entry.charge) == greedy);
            // Only for another client's sake is a session ended while it is in use.
            let may_go = match greedy {
                Some(_) if greedy == newcomer => is_greedy && idle.is_some(),
                _ => is_greedy || idle.is_some(),
            };
            may_go.then_some((idle.is_none(), !is_greedy, idle, entry.number, *id))
        });
        let displaced = match (candidates.min(), paid) {
            (Some((.., id)), _) => self.remove(id),
            (None, Ok(())) => return Err(Refusal::full(self.max, "sessions")),
            (None, Err(shortage)) if is_full || greedy.is_some() => {
                return Err(Refusal::short(None, shortage));
            }
            (None, Err(_)) => None,
        };
        charge.force(SESSION - charge.bytes());
        Ok(displaced)
    }

    pub(super) fn add(
        &mut self,
        id: SessionId,
        principal: Option<Arc<str>>,
        charge: Charge,
        session: T,
    ) {
        self.added += 1;
        self.all.insert(id, Entry { principal, number: self.added, charge, session });
    }

    /// The client that has more than half of the sessions, by Boyer and Moore's vote.
    fn majority(&self) -> Option<usize> {
        let vote = |(leader, lead), entry: &Entry<T>| match owner(&entry.charge) {
            owner if lead == 0 || owner == leader => (owner, lead + 1),
            _ => (leader, lead - 1),
        };
        let (leader, _) = self.all.values().fold((None, 0usize), vote);
        leader.filter(|leader| self.count_of(*leader) > FEW.max(self.all.len() / 2))
    }

    fn count_of(&self, client: usize) -> usize {
        self.all.values().filter(|entry| owner(&entry.charge) == Some(client)).count()
    }
}

fn owner(charge: &Charge) -> Option<usize> {
    charge.share().map(Share::id)
}
