//! One link to a server, as a pure machine between a client's session and any HTTP stack.
//!
//! [`Link`] is declared here, and each module beside this one adds the methods for one of its jobs.

mod closing;
#[cfg(feature = "cookies")]
mod cookies;
mod era;
mod inbound;
mod jobs;
mod outbound;
mod refusal;
mod secrets;
mod streams;
mod tools;

use std::{collections::VecDeque, fmt, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Request, Response, Uri};
pub use jobs::{Action, FetchId};
use mcp_proto::{Charge, Limits, Share, Version};
use mcp_session::{Error, Input, LinkTraits, Time, telemetry::LinkFacts};
pub use refusal::status;
pub(crate) use secrets::AddedKeys;

use self::{closing::Closing, jobs::Jobs, secrets::Secrets, tools::Tools};
use crate::Endpoint;

/// The most notifications, responses and finished streams that may be waiting on the server.
const MAX_BACKGROUND: usize = 64;

/// What became of a request: a head, any data, and then its end. A failure can come at any point.
#[non_exhaustive]
pub enum Incoming {
    /// The head of the response. [`Self::head`] makes one.
    #[non_exhaustive]
    Head {
        /// Its status and headers.
        response: Response<()>,
        /// An `Authorization` value that the stack added.
        credential: Option<HeaderValue>,
    },
    /// A piece of the body.
    Data(Bytes),
    /// The body is complete.
    End,
    /// There will be nothing more. Before the head, the error's delivery must be true.
    Failed(Error),
}

impl Incoming {
    /// The head of a response. `credential` is the `Authorization` value, if the stack added one
    /// to the request. The link blanks it wherever the server quotes it.
    pub fn head(response: Response<()>, credential: Option<HeaderValue>) -> Self {
        Self::Head { response, credential }
    }
}

/// The client's machine for one link: a legacy session, or any number of modern requests.
///
/// ```
/// use mcp_http::{Endpoint, Limits, Object, client::{Action, Incoming, Link}, http::Response};
/// use mcp_proto::{Frame, Version};
/// use mcp_session::{Time, Transmit};
///
/// let mut link = Link::new(Endpoint::new("http://localhost/mcp")?, Limits::default(), 0);
/// let frame = Frame::notification("example/hello", Object::new());
/// link.send(Time::ZERO, Transmit::send(None, frame.in_version(Version::V2026_07_28)));
///
/// let Some(Action::Start(id, request)) = link.poll_action() else { panic!() };
/// assert_eq!(request.headers()["mcp-method"], "example/hello");
///
/// let response = Response::builder().status(202).body(())?;
/// link.handle(Time::ZERO, id, Incoming::head(response, None));
/// link.handle(Time::ZERO, id, Incoming::End);
/// assert!(link.poll_input().is_none() && link.poll_timeout().is_none());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias = "ClientTransport")]
pub struct Link {
    endpoint: Endpoint,
    limits: Limits,
    /// For the packet that is being delivered. Its share also pays for bodies and events as they arrive.
    decoded: Charge,
    seed: u64,
    jobs: Jobs,
    tools: Tools,
    secrets: Secrets,
    #[cfg(feature = "cookies")]
    cookies: cookies::Cookies,
    version: Option<Version>,
    session: Option<HeaderValue>,
    /// The latest `server/discover` that the server took.
    discover: Option<Request<Bytes>>,
    /// Counts the times that the server forgot this client, so that late news of one is not another.
    epoch: u64,
    /// Those times in a row with no call served between them.
    expiries: u32,
    /// Whether the session has yet to take the news of the last one.
    expiry_unread: bool,
    /// Where messages go in the HTTP+SSE transport.
    post_to: Option<Uri>,
    /// Calls wait, until this time at most, for the server to be ready for them.
    hold: Option<Time>,
    /// The failures in a row of the stream for the server's own messages, over all sessions.
    listen_faults: u32,
    /// Whether that stream lacked authorization, and is to be tried again when a call has had it.
    listen_denied: bool,
    may_withhold: bool,
    lost: bool,
    closing: Option<Closing>,
    inputs: VecDeque<Input>,
}

impl Link {
    /// A link that has sent nothing yet. `seed` gives the jitter of its reconnections.
    pub fn new(endpoint: Endpoint, limits: Limits, seed: u64) -> Self {
        Self {
            secrets: Secrets::new(&endpoint),
            #[cfg(feature = "cookies")]
            cookies: Default::default(),
            endpoint,
            limits,
            decoded: Charge::default(),
            seed,
            jobs: Jobs::default(),
            tools: Tools::default(),
            version: None,
            session: None,
            discover: None,
            epoch: 0,
            expiries: 0,
            expiry_unread: false,
            post_to: None,
            hold: None,
            listen_faults: 0,
            listen_denied: false,
            may_withhold: false,
            lost: false,
            closing: None,
            inputs: VecDeque::new(),
        }
    }

    /// Pays from `share` for what it gathers and decodes.
    #[doc(hidden)]
    pub fn pay_from(&mut self, share: &Share) {
        (self.decoded, self.tools) = (share.charge(), Tools::new(share.keep()));
    }

    /// Says that the HTTP stack obeys [`Action::Withhold`].
    ///
    /// The link then goes on reading the response of a modern tool call for 10 ms after the call was
    /// abandoned. A reply that had already arrived still reaches the session, which cancels the
    /// task if the reply announces one. Without this, the request is stopped at once.
    pub fn enable_withhold(&mut self) {
        self.may_withhold = true;
    }

    /// What the session must know about this link.
    pub fn traits(&self) -> LinkTraits {
        let mut traits = LinkTraits::default();
        (traits.always_answers, traits.may_reorder) = (true, true);
        traits.keepalive = Some(self.endpoint.keepalive).filter(|idle| *idle != Duration::MAX);
        traits
    }

    /// What telemetry says of this link.
    #[doc(hidden)]
    pub fn facts(&self) -> LinkFacts {
        let uri = &self.endpoint.uri;
        let usual_port = if uri.scheme_str() == Some("https") { 443 } else { 80 };
        let host = uri.host().map(|host| host.trim_matches(['[', ']']).to_owned());
        let session = self.session.as_ref().and_then(|id| id.to_str().ok().map(str::to_owned));
        LinkFacts::http(host.map(|host| (host, uri.port_u16().unwrap_or(usual_port))), session)
    }

    /// Whether to take another transmit from the session.
    pub fn has_room(&self) -> bool {
        let waits = self.hold.is_some() || self.expiry_unread;
        !waits && !self.lost && self.closing.is_none() && self.jobs.background() < MAX_BACKGROUND
    }

    /// Lets time pass. It does no harm to call it early.
    pub fn handle_timeout(&mut self, now: Time) {
        self.hold.take_if(|until| *until <= now);
        for id in self.jobs.due(now) {
            if let Some(job) = self.jobs.take(id) {
                self.timed_out(now, job);
            }
        }
        self.advance_close(now);
    }

    /// The next thing for the HTTP stack to do.
    pub fn poll_action(&mut self) -> Option<Action> {
        match self.jobs.poll_action()? {
            #[cfg(feature = "cookies")]
            Action::Start(id, mut request) => {
                self.cookies.add_to(&mut request);
                Some(Action::Start(id, request))
            }
            action => Some(action),
        }
    }

    /// The next input for the session. Take them all before reading more from the network.
    pub fn poll_input(&mut self) -> Option<Input> {
        let input = self.inputs.pop_front()?;
        self.expiry_unread &= !matches!(input, Input::Expired);
        Some(input)
    }

    /// When [`Self::handle_timeout`] is next due.
    pub fn poll_timeout(&self) -> Option<Time> {
        let closing = self.closing.and_then(Closing::deadline);
        [self.jobs.next_timer(), self.hold, closing].into_iter().flatten().min()
    }

    /// How many requests are open or waiting to be made again, which lets a test find leaks.
    pub fn entries(&self) -> usize {
        self.jobs.len()
    }

    fn lose(&mut self, error: Error) {
        if !std::mem::replace(&mut self.lost, true) {
            self.inputs.push_back(Input::Lost(error));
        }
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Link")
            .field("endpoint", &self.endpoint)
            .field("version", &self.version)
            .field("entries", &self.entries())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Incoming {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Head { response, .. } => write!(f, "Head({})", response.status()),
            Self::Data(bytes) => write!(f, "Data({} bytes)", bytes.len()),
            Self::End => f.write_str("End"),
            Self::Failed(error) => write!(f, "Failed({error:?})"),
        }
    }
}
