//! The seam between a session and its transport.
//!
//! A *link* is one connection: one child process, one pair of streams, one HTTP session. An
//! *exchange* is one request with what belongs to it. A transport that has a channel for each
//! exchange, as HTTP does, says which one a packet came by. A byte stream says `None`.

use core::time::Duration;

use mcp_proto::{Charge, Frame, Packet};

use crate::{Error, Report, Step};

/// Names one call for its whole life, through retries and input rounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub(crate) u64);

/// Names one request and its answer. The client's session numbers them, and a server's transport.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ExchangeId(pub(crate) u64);

impl ExchangeId {
    /// Names the exchange with this number. A server's transport must not use a number twice on a
    /// link.
    pub fn new(number: u64) -> Self {
        Self(number)
    }

    /// Gives the exchange's number. A client's request has it as its JSON-RPC id.
    pub fn number(self) -> u64 {
        self.0
    }
}

/// What a session has for its link. Of a kind that it does not know, a link sends [`Self::frame`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transmit {
    /// Send a client's request, which starts an exchange.
    #[non_exhaustive]
    Open {
        /// The exchange that the request starts.
        id: ExchangeId,
        /// The encoded request.
        frame: Frame,
    },
    /// Send a notification, or a legacy server's request to its client.
    #[non_exhaustive]
    Send {
        /// The exchange that the message belongs to, if any.
        within: Option<ExchangeId>,
        /// The encoded message.
        frame: Frame,
    },
    /// Send a response, which ends its exchange.
    #[non_exhaustive]
    Finish {
        /// The exchange that its request came by.
        via: Option<ExchangeId>,
        /// The encoded response.
        frame: Frame,
    },
    /// End an exchange without an answer. A byte stream writes the notice, modern HTTP drops the
    /// exchange's stream, and legacy HTTP does both.
    #[non_exhaustive]
    Abandon {
        /// The exchange that is given up.
        id: ExchangeId,
        /// The notification that tells the peer.
        notice: Option<Frame>,
    },
}

impl Transmit {
    /// Makes a [`Transmit::Open`].
    pub fn open(id: ExchangeId, frame: Frame) -> Self {
        Self::Open { id, frame }
    }

    /// Makes a [`Transmit::Send`].
    pub fn send(within: Option<ExchangeId>, frame: Frame) -> Self {
        Self::Send { within, frame }
    }

    /// Makes a [`Transmit::Finish`].
    pub fn finish(via: Option<ExchangeId>, frame: Frame) -> Self {
        Self::Finish { via, frame }
    }

    /// Makes a [`Transmit::Abandon`].
    pub fn abandon(id: ExchangeId, notice: Option<Frame>) -> Self {
        Self::Abandon { id, notice }
    }

    /// The frame to write on a transport that has one channel for everything.
    pub fn frame(&self) -> Option<&Frame> {
        match self {
            Self::Open { frame, .. } | Self::Send { frame, .. } | Self::Finish { frame, .. } => {
                Some(frame)
            }
            Self::Abandon { notice, .. } => notice.as_ref(),
        }
    }
}

/// What a link has for its session.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Input {
    /// A line, body or event has arrived from the peer.
    #[non_exhaustive]
    Packet {
        /// The exchange whose channel it came by.
        via: Option<ExchangeId>,
        /// What it held, decoded.
        packet: Packet,
        /// What the link has paid for it already.
        #[doc(hidden)]
        charge: Charge,
    },
    /// An exchange is over without an answer. The error's delivery must be true: a client sends
    /// the request again if it is [`Disconnected`](crate::ErrorKind::Disconnected) and did not run.
    #[non_exhaustive]
    Ended {
        /// The exchange that is over.
        id: ExchangeId,
        /// Why there is no answer, and whether the request may have run.
        error: Error,
    },
    /// The server has forgotten the handshake, but the link still works.
    Expired,
    /// Notifications that belong to no exchange arrive again, and some may have been missed.
    Gap,
    /// The link waits for a person, as for a login. Deadlines stand still until it resumes.
    Paused,
    /// The link no longer waits for a person.
    Resumed,
    /// Nothing more will arrive, but the peer may still be reading.
    Eof,
    /// The link can no longer be used. It still has to close.
    Lost(Error),
    /// The link took a step of its teardown.
    Step(Step),
    /// The link is closed and holds nothing more. This is its last input.
    Closed(Report),
}

impl Input {
    /// Makes an [`Input::Packet`]. One that came by no exchange's channel can be made with `into`.
    pub fn packet(via: Option<ExchangeId>, packet: Packet) -> Self {
        Self::paid_packet(via, packet, Charge::default())
    }

    /// As [`Self::packet`], with what was paid while it was decoded.
    #[doc(hidden)]
    pub fn paid_packet(via: Option<ExchangeId>, packet: Packet, charge: Charge) -> Self {
        Self::Packet { via, packet, charge }
    }

    /// Makes an [`Input::Ended`].
    pub fn ended(id: ExchangeId, error: Error) -> Self {
        Self::Ended { id, error }
    }
}

impl From<Packet> for Input {
    fn from(packet: Packet) -> Self {
        Self::packet(None, packet)
    }
}

/// What a client must know about its link. The default describes a byte stream.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LinkTraits {
    /// Every request gets an answer of some kind, as in HTTP, so that silence on the era probe
    /// means a slow server and not a legacy one.
    pub always_answers: bool,
    /// How long a legacy server may be left idle before it is pinged, so that it keeps its session.
    /// A health check in the client's options takes the place of this.
    pub keepalive: Option<Duration>,
    /// A request can overtake an earlier one, as in HTTP. Where their order matters, the client then
    /// waits for the answer to the first.
    pub may_reorder: bool,
    /// Something about the way that the server was started, to be told if it does not become ready.
    #[doc(hidden)]
    pub start_note: Option<&'static str>,
}
