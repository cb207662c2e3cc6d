//! What happens in a trial, and what a trial asks of its wire.

use mcp_proto::{Json, RequestId};
use mcp_session::{Descendant, Error, Exit, Transmit};

use super::trial::Request;

#[derive(Debug)]
pub(crate) enum Action {
    Send(Transmit),
    /// Writes a piece of a line on a child's stdin.
    Write(Vec<u8>),
    /// Closes a child's stdin, or the link.
    Close,
    /// Sends SIGTERM to the server, and to none of its descendants.
    Terminate,
    /// Ends whatever is left, after which the wire gives [`Event::Gone`].
    Kill,
}

#[derive(Debug)]
pub(crate) enum Event {
    Asked(RequestId, Request),
    Cancelled(RequestId),
    /// We sent a notification or a response, which this text shows.
    Told(String),
    Garbled(&'static [u8]),
    Closed,
    Terminated,
    /// The wait for this request's answer has run out.
    Overdue(RequestId),
    /// The wait for the server to exit has run out, or after its exit that for its descendants.
    Outstayed,

    /// A JSON-RPC object has arrived, which may still be malformed.
    Received(Json),
    /// Something else has arrived. `is_cut` if it is the start of a message, and no more came.
    Noise {
        text: String,
        is_cut: bool,
    },
    /// A message has arrived that is too large or too deep for us to read.
    Oversized,
    /// The transport says that this request will get no answer.
    Failed(RequestId, Error),
    /// The link can no longer be used, or could not be opened.
    Lost(Error),
    /// All that it wrote has been given. `left_unread` if it had not read all of its stdin.
    Exited {
        exit: Exit,
        left_unread: bool,
    },
    /// The server has exited, and no descendant of it is left.
    Deserted,
    /// This is a wire's last event. It names the descendants that had to be killed.
    Gone {
        descendants: Vec<Descendant>,
        stderr: String,
    },
}
