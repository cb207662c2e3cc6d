//! Reading along on a link, to learn which requests a server can have seen and which it has answered.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use mcp_driver::internal::Mutex;
use mcp_proto::{Limits, Message, Packet, RequestId, method};

use super::{pipe::Tap, world::World};
use crate::{
    check::{
        Reply,
        stack::{SystemFact, WorkFact},
    },
    tally::reach,
    watch::CALL,
};

/// How our messages begin. Noise may come before one on its line.
const START: &[u8] = br#"{"jsonrpc""#;

/// The call of each request that is out, by the request's id.
type Open = Arc<Mutex<BTreeMap<u64, u64>>>;

/// The taps for a server's input and output.
pub(super) fn taps(world: &Arc<World>, is_child: bool) -> [Box<dyn Tap>; 2] {
    let open = Open::default();
    let (world, lines, unread) = (world.clone(), Lines::default(), VecDeque::new());
    let replies = Replies { world: world.clone(), lines: Lines::default(), open: open.clone() };
    [Box::new(Requests { world, is_child, lines, open, unread }), Box::new(replies)]
}

#[derive(Default)]
pub(super) struct Lines {
    partial: Vec<u8>,
    offset: u64,
}

impl Lines {
    /// Gives each message with the offset of its last byte, as soon as that has come: a server also
    /// takes a last line that has no break.
    pub(super) fn feed(&mut self, bytes: &[u8], mut each: impl FnMut(Message, u64)) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let text = piece.strip_suffix(b"\n").unwrap_or(piece);
            self.partial.extend(text);
            if text.ends_with(b"}")
                && let Some(start) = self.partial.windows(START.len()).position(|it| it == START)
                && let Packet::Message(message) =
                    Packet::decode(&self.partial[start..], &Limits::default())
            {
                each(message, self.offset + text.len() as u64);
            }
            self.offset += piece.len() as u64;
            if text.len() < piece.len() {
                self.partial = Vec::new();
            }
        }
    }
}

/// What it means for a server to read this message. `open` has the call of each request by its id.
pub(super) fn read_fact(message: Message, open: &mut BTreeMap<u64, u64>) -> Option<WorkFact> {
    let (id, method, params) = match message {
        Message::Request(it) => (it.id.as_u64(), it.method, it.params),
        Message::Notification(it) => (None, it.method, it.params),
        Message::Response(_) => return None,
    };
    if method == method::CANCELLED {
        params["requestId"].as_u64().map(|id| open.remove(&id));
    }
    let call = params["_meta"][CALL].as_u64()?;
    let is_first_round = !params.has("requestState")
        && !params.has("inputResponses")
        && !method.starts_with("tasks/");
    open.extend(id.map(|id| (id, call)));
    Some(WorkFact::Read { call, is_first_round })
}

struct Requests {
    world: Arc<World>,
    is_child: bool,
    lines: Lines,
    open: Open,
    /// What follows when each offset has been read.
    unread: VecDeque<(u64, WorkFact)>,
}

impl Tap for Requests {
    fn written(&mut self, bytes: &[u8]) {
        self.lines.feed(bytes, |message, end| {
            self.unread.extend(read_fact(message, &mut self.open.lock()).map(|fact| (end, fact)));
        });
    }

    fn delivered(&mut self, total: u64) {
        while self.unread.front().is_some_and(|(end, _)| *end <= total) {
            self.unread.pop_front().into_iter().for_each(|(_, fact)| self.world.record(fact));
        }
    }

    fn closed(&mut self) {
        if !self.unread.is_empty() {
            reach("a request is left in a pipe that nobody reads");
        }
        if self.is_child {
            self.world.record(SystemFact::StdinClosed);
        }
    }
}

struct Replies {
    world: Arc<World>,
    lines: Lines,
    open: Open,
}

impl Tap for Replies {
    fn written(&mut self, bytes: &[u8]) {
        self.lines.feed(bytes, |message, _| {
            if let Message::Response(response) = message
                && let Some(id) = response.id.as_ref().and_then(RequestId::as_u64)
                && let Some(call) = self.open.lock().remove(&id)
            {
                self.world.record(WorkFact::Replied { call, reply: Reply::of(&response.outcome) });
            }
        });
    }
}
