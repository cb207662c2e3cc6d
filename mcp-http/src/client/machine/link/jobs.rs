//! The requests of a link, with their timers.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fmt,
};

use bytes::Bytes;
use http::{Request, Response};
use mcp_proto::{Frame, SseDecoder};
use mcp_session::{Error, ExchangeId, Input, Time};

use crate::coding::Decoder;

/// Names one HTTP request of a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FetchId(u64);

/// What a [`Link`](super::Link) wants of its HTTP stack, which may ignore any action that it does
/// not know.
#[non_exhaustive]
pub enum Action {
    /// Send this request once, follow no redirect, and report to
    /// [`Link::handle`](super::Link::handle).
    Start(FetchId, Box<Request<Bytes>>),
    /// Give up this request or the rest of its response, which the server must be able to notice.
    Stop(FetchId),
    /// Do not send this request if it has not gone out yet, but go on reporting its response if it
    /// has. [`Self::Stop`] follows within 10 ms. A link says this only after
    /// [`Link::enable_withhold`](super::Link::enable_withhold).
    Withhold(FetchId),
}

/// Without the URL, the headers and the body, which may hold secrets.
impl fmt::Debug for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start(id, request) => write!(f, "Start({id:?}, {})", request.method()),
            Self::Stop(id) => write!(f, "Stop({id:?})"),
            Self::Withhold(id) => write!(f, "Withhold({id:?})"),
        }
    }
}

/// Something that a link does over one HTTP request after another: redirects and reconnections.
pub(super) struct Job {
    pub(super) purpose: Purpose,
    pub(super) request: Request<Bytes>,
    pub(super) epoch: u64,
    pub(super) stage: Stage,
    pub(super) deadline: Option<Time>,
    pub(super) redirects: u8,
    /// Set once an event stream has opened, and kept over its reconnections.
    pub(super) stream: Option<Stream>,
    /// Set while the body of a compressed response is read.
    pub(super) decoder: Option<Decoder>,
    /// The request that the HTTP stack is working on.
    fetch: Option<FetchId>,
}

pub(super) enum Purpose {
    /// A request whose answer is in the response.
    Call(ExchangeId, Frame),
    /// A call that was given up, whose reply is still handed over if it has arrived.
    Abandoned(ExchangeId, Frame),
    /// A repeated `server/discover`, after which a call ends with this unless the era has changed.
    CheckEra(ExchangeId, Box<Input>),
    /// A request of HTTP+SSE, whose answer comes on the stream.
    Post(ExchangeId),
    /// The notification that ends a legacy handshake.
    Initialized,
    /// Any other notification, or a response.
    Notice,
    /// A response that is only read to its end, so that its connection can be used again.
    Drain,
    /// A legacy session's stream for the server's own messages. `late` if some may have gone by.
    Listen { late: bool },
    /// The GET of HTTP+SSE, until it has said where to post this handshake.
    Locate { id: ExchangeId, frame: Frame, refusal: Option<Error> },
    /// The GET of HTTP+SSE from then on.
    Channel,
    /// The end of a legacy session.
    Delete,
}

pub(super) enum Stage {
    Head,
    Body {
        head: Box<Response<()>>,
        bytes: mcp_proto::Gathered,
    },
    Events,
    /// Waiting to reconnect.
    Backoff,
}

pub(super) struct Stream {
    pub(super) decoder: SseDecoder,
    pub(super) opened: Time,
    /// Reconnections in a row that brought no message.
    pub(super) faults: u32,
    /// Those in a row that did not even open it.
    pub(super) failures: u32,
}

impl Job {
    pub(super) fn new(purpose: Purpose, request: Request<Bytes>, epoch: u64) -> Box<Self> {
        let (stage, (deadline, redirects, stream, decoder, fetch)) =
            (Stage::Head, Default::default());
        Box::new(Self {
            purpose,
            request,
            epoch,
            stage,
            deadline,
            redirects,
            stream,
            decoder,
            fetch,
        })
    }

    /// Takes note that the HTTP stack has finished with its request.
    pub(super) fn detach(&mut self) {
        self.fetch = None;
    }

    pub(super) fn exchange(&self) -> Option<ExchangeId> {
        match self.purpose {
            Purpose::Call(id, _)
            | Purpose::CheckEra(id, _)
            | Purpose::Post(id)
            | Purpose::Locate { id, .. } => Some(id),
            _ => None,
        }
    }

    /// The call whose reply its response should hold.
    pub(super) fn call(&self) -> Option<(ExchangeId, &Frame)> {
        match &self.purpose {
            Purpose::Call(id, frame) | Purpose::Abandoned(id, frame) => Some((*id, frame)),
            _ => None,
        }
    }

    fn is_background(&self) -> bool {
        matches!(self.purpose, Purpose::Notice | Purpose::Drain)
    }
}

/// A job is taken out to be worked on, and then goes to `start`, `keep` or `stop`.
#[derive(Default)]
pub(super) struct Jobs {
    all: BTreeMap<FetchId, Box<Job>>,
    exchanges: BTreeMap<ExchangeId, FetchId>,
    timers: BTreeSet<(Time, FetchId)>,
    background: usize,
    last: u64,
    /// The latest request that the HTTP stack has been told to start.
    last_started: Option<FetchId>,
    actions: VecDeque<Action>,
}

impl Jobs {
    /// Has the job's request made, in place of any that it had.
    pub(super) fn start(&mut self, mut job: Box<Job>) {
        self.stop(&mut job);
        let id = self.new_id();
        self.actions.push_back(Action::Start(id, Box::new(job.request.clone())));
        (job.fetch, job.stage) = (Some(id), Stage::Head);
        self.keep(job);
    }

    pub(super) fn keep(&mut self, job: Box<Job>) {
        let id = job.fetch.unwrap_or_else(|| self.new_id());
        self.exchanges.extend(job.exchange().map(|exchange| (exchange, id)));
        self.timers.extend(job.deadline.map(|deadline| (deadline, id)));
        self.background += usize::from(job.is_background());
        self.all.insert(id, job);
    }

    pub(super) fn stop(&mut self, job: &mut Job) {
        self.actions.extend(job.fetch.take().map(Action::Stop));
    }

    /// Whether the HTTP stack has been given the job's request.
    pub(super) fn has_started(&self, job: &Job) -> bool {
        job.fetch.is_some() && job.fetch <= self.last_started
    }

    pub(super) fn withhold(&mut self, job: &Job) {
        self.actions.extend(job.fetch.map(Action::Withhold));
    }

    pub(super) fn take(&mut self, id: FetchId) -> Option<Box<Job>> {
        let job = self.all.remove(&id)?;
        job.exchange().and_then(|exchange| self.exchanges.remove(&exchange));
        job.deadline.map(|deadline| self.timers.remove(&(deadline, id)));
        self.background -= usize::from(job.is_background());
        Some(job)
    }

    pub(super) fn take_exchange(&mut self, exchange: ExchangeId) -> Option<Box<Job>> {
        self.take(*self.exchanges.get(&exchange)?)
    }

    pub(super) fn end_where(&mut self, unwanted: impl Fn(&Job) -> bool) {
        let ids: Vec<_> =
            self.all.iter().filter(|(_, job)| unwanted(job)).map(|it| *it.0).collect();
        for id in ids {
            if let Some(mut job) = self.take(id) {
                self.stop(&mut job);
            }
        }
    }

    pub(super) fn any(&self, wanted: impl Fn(&Job) -> bool) -> bool {
        self.all.values().any(|job| wanted(job))
    }

    pub(super) fn due(&self, now: Time) -> Vec<FetchId> {
        self.timers.iter().take_while(|(time, _)| *time <= now).map(|(_, id)| *id).collect()
    }

    pub(super) fn next_timer(&self) -> Option<Time> {
        self.timers.first().map(|(time, _)| *time)
    }

    pub(super) fn poll_action(&mut self) -> Option<Action> {
        let action = self.actions.pop_front()?;
        if let Action::Start(id, _) = action {
            self.last_started = Some(id);
        }
        Some(action)
    }

    pub(super) fn background(&self) -> usize {
        self.background
    }

    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    fn new_id(&mut self) -> FetchId {
        self.last += 1;
        FetchId(self.last)
    }
}
