//! From steps to the small operations that a player performs, and from those to frames.

use std::time::Duration;

use mcp_proto::{Frame, Message, Object, RequestId, Version, meta, method, types::Implementation};

use super::trial::{Moment, Request, Step};

/// A pause that makes a server read two pieces of a line apart.
pub(super) const PIECE_PAUSE: Duration = Duration::from_millis(40);

pub(super) enum Op {
    Open(Request),
    OpenInPieces(Request),
    Write(Vec<u8>),
    /// Cancels the request that was opened last.
    Cancel,
    Notify(&'static str, Object),
    Garble(&'static [u8]),
    /// Waits for every answer that is owed.
    Await,
    /// Waits this long, or until the request that was opened last has an answer or progress.
    AwaitNews(Duration),
    Pause(Duration),
    /// Acts on the answer to the handshake.
    Greeted,
    /// Asks for the list of tools from its start.
    List,
    /// Acts on a page of tools.
    Listed,
    /// Replaces the timeline so far with one line.
    Started,
    /// Begins the step with this index, if its calls are allowed.
    Step(usize),
    /// Sends the requests that the ending is to interrupt, if there are any.
    Interrupt,
    End,
}

pub(super) fn of_step(step: Step) -> Vec<Op> {
    let (mut ops, takes) = match step {
        Step::Ask(request) => return vec![Op::Open(request), Op::Await],
        Step::Split(request) => return vec![Op::OpenInPieces(request), Op::Await],
        Step::Overlap(all) => return all.into_iter().map(Op::Open).chain([Op::Await]).collect(),
        Step::Notify(method, params) => (vec![Op::Notify(method, params)], None),
        Step::Garble(bytes) => (vec![Op::Garble(bytes)], None),
        Step::Cancel(request, moment) => {
            let takes = request.takes;
            let before = match moment {
                Moment::AtOnce => None,
                Moment::Twice => Some(Op::Cancel),
                Moment::Midway => Some(halfway(&request)),
                Moment::AfterAnswer => Some(Op::Await),
            };
            let ops = [Some(Op::Open(request)), before, Some(Op::Cancel)].into_iter().flatten();
            (ops.collect(), Some(takes).filter(|_| moment == Moment::Midway))
        }
    };
    ops.extend([Op::Open(Request::probe()), Op::Await]);
    // What a cancelled call does when it would have ended belongs to this step.
    ops.extend(takes.map(Op::Pause));
    ops
}

pub(super) fn halfway(request: &Request) -> Op {
    Op::AwaitNews((request.takes / 2).min(Duration::from_millis(100)))
}

fn client_info() -> Implementation {
    Implementation::new("mcp-testkit").version(env!("CARGO_PKG_VERSION"))
}

pub(super) fn greeting(version: Version) -> Request {
    if version.is_modern() {
        return Request::new(method::DISCOVER, Object::new());
    }
    let params = Object::new().with("protocolVersion", version.as_str());
    let params = params.with("capabilities", Object::new()).with("clientInfo", client_info());
    Request::new(method::INITIALIZE, params)
}

/// A call's token for progress is its id.
pub(super) fn request_frame(id: &RequestId, request: &Request, version: Version) -> Frame {
    let mut params = request.params.clone();
    if request.tool.is_some() {
        params.update("_meta", |it| it.insert(meta::PROGRESS_TOKEN, id.clone()));
    }
    if version.is_modern() {
        params.update("_meta", |it| {
            it.insert(meta::PROTOCOL_VERSION, version.as_str());
            it.insert(meta::CLIENT_INFO, client_info());
            it.insert(meta::CLIENT_CAPABILITIES, Object::new());
        });
    }
    let request = mcp_proto::Request::new(id.clone(), request.method, params);
    Frame::from(Message::Request(request)).in_version(version)
}

/// Cuts a line after its first byte, inside a character if it can, and before its line break.
pub(super) fn pieces(frame: &Frame) -> [Vec<u8>; 4] {
    let line = frame.bytes();
    let middle = line.iter().position(|byte| !byte.is_ascii()).unwrap_or(line.len() / 2) + 1;
    [&line[..1], &line[1..middle], &line[middle..], b"\n"].map(<[u8]>::to_vec)
}
