//! The HTTP side of one session machine.
//!
//! A *stream* is what belongs to one POST, or to a legacy session as a whole. A *reader* is an HTTP
//! response that follows a stream. A legacy stream outlives its readers; a modern one does not.
//!
//! [`Link`] is declared here, and each module beside this one adds the methods for one of its jobs.

pub(super) mod copy;
mod requests;
mod session;
mod streams;
mod timers;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use http::request::Parts;
use mcp_proto::{Charge, Packet, Share, Version};
use mcp_session::Time;

use super::{
    Options, ReplyId, SessionId,
    reader::Reader,
    replay::{EventId, Kind, Replay},
    shared::Labels,
};

/// The stream for what belongs to no call, which a GET follows.
const STANDALONE: u64 = 0;
/// A reader with more bytes than this unread is not keeping up.
const MAX_UNREAD: usize = 1 << 20;

/// The machine between HTTP and one server session: for one modern request, or a legacy client.
///
/// Give the session [`Self::poll_input`], and give [`Self::send`] its transmits while
/// [`Self::has_room`]. Each HTTP request gets a [`ReplyId`] to poll for the parts of its response.
/// A [`Router`](super::Router) makes links and passes requests to them, as the
/// [module's example](super) shows.
#[derive(Debug)]
#[doc(alias = "ServerTransport")]
pub struct Link {
    options: Arc<Options>,
    /// It stands for no bytes. Its share pays for all that the link and its session hold.
    payer: Charge,
    session: Option<SessionId>,
    /// Set by the handshake.
    version: Option<Version>,
    state: State,
    streams: BTreeMap<u64, Stream>,
    readers: BTreeMap<ReplyId, Box<Reader>>,
    inputs: VecDeque<(u64, Packet, Charge)>,
    readable: Vec<ReplyId>,
    replay: Replay,
    /// The last event of the standalone stream that any reader was given.
    given: u64,
    last_number: u64,
    idle_since: Option<Time>,
    /// No later than any reader's deadline.
    due: Option<Time>,
    /// Set if its session is one that replicas share.
    labels: Option<Box<Labels>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Open,
    /// It is over, and the session has yet to be told.
    Ending,
    Ended,
    Closing,
    Closed,
}

#[derive(Debug, Default)]
struct Stream {
    reader: Option<ReplyId>,
    head: Option<Arc<Parts>>,
    /// For a legacy call, which goes on when its request and its ticket have gone.
    _charge: Charge,
    has_request: bool,
    /// It tells of changes for as long as it is read, rather than of one call.
    is_endless: bool,
}

impl Link {
    /// A link for one POST. It ends with its response, or when the client disconnects.
    pub fn single(options: Arc<Options>) -> Self {
        let payer = options.memory_budget.share().charge();
        Self::new(options, None, payer)
    }

    pub(super) fn new(options: Arc<Options>, session: Option<SessionId>, payer: Charge) -> Self {
        let standalone =
            session.map(|_| (STANDALONE, Stream { is_endless: true, ..Stream::default() }));
        Self {
            options,
            payer,
            session,
            version: None,
            state: State::Open,
            streams: standalone.into_iter().collect(),
            readers: BTreeMap::new(),
            inputs: VecDeque::new(),
            readable: Vec::new(),
            replay: Replay::default(),
            given: 0,
            last_number: 0,
            idle_since: None,
            due: None,
            labels: None,
        }
    }

    /// A link for a legacy session. Its first POST is the `initialize` request.
    pub fn session(options: Arc<Options>, id: SessionId) -> Self {
        let payer = options.memory_budget.share().charge();
        Self::new(options, Some(id), payer)
    }

    /// Opens a link for one POST to another, if the first has been answered and its session has not
    /// been told of that.
    pub(in crate::server) fn renew(&mut self) -> bool {
        let is_empty = self.streams.is_empty() && self.readers.is_empty() && self.inputs.is_empty();
        let is_spare = self.session.is_none() && self.state == State::Ending && is_empty;
        if is_spare {
            (self.state, self.due) = (State::Open, None);
        }
        is_spare
    }

    /// Its client's share of the memory budget, which its session should pay from too.
    pub(in crate::server) fn share(&self) -> Option<&Share> {
        self.payer.share()
    }

    /// The id of its legacy session, unless it is a link for one POST.
    pub fn session_id(&self) -> Option<SessionId> {
        self.session
    }

    /// The entries in all of its tables and queues. It is 0 at rest, which lets a test find leaks.
    pub fn entries(&self) -> usize {
        let calls = self.streams.range(STANDALONE + 1..).count();
        calls + self.readers.len() + self.inputs.len() + self.replay.len()
    }

    fn new_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    /// The line that gives an event its id.
    fn id_line(&self, id: EventId, kind: Kind) -> String {
        self.labels.as_ref().map_or_else(|| id.line(), |labels| labels.line(id, kind))
    }

    /// Earlier clients fail on an event without data, and do not come back by themselves.
    fn primes(&self) -> bool {
        self.version >= Some(Version::V2025_11_25)
    }
}
