//! What a legacy session keeps of its streams, for a client that was cut off.

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;
use mcp_proto::Charge;
use mcp_session::Time;

/// What an event costs besides its bytes.
const OVERHEAD: usize = 96;

/// An event's stream, and its place among all the events of the session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct EventId {
    pub(super) stream: u64,
    pub(super) number: u64,
}

impl EventId {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (stream, number) = text.split_once('-')?;
        Some(Self { stream: stream.parse().ok()?, number: number.parse().ok()? })
    }

    pub(super) fn line(self) -> String {
        format!("id: {}-{}\n", self.stream, self.number)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Progress, a log message or a custom notification, which a client can do without.
    Report,
    /// Of several that are the same, a client needs one.
    Change,
    Question,
    Response,
}

#[derive(Debug)]
pub(super) struct Event {
    pub(super) id: EventId,
    pub(super) kind: Kind,
    pub(super) bytes: Bytes,
    pub(super) time: Time,
}

const DATA: &[u8] = b"data: ";
const END: &[u8] = b"\n\n";

/// The bytes of an event: any line with its id, and then a JSON-RPC message.
pub(super) fn event(line: &str, message: &[u8]) -> Bytes {
    [line.as_bytes(), DATA, message, END].concat().into()
}

impl Event {
    /// The JSON-RPC message that follows the line with its id.
    pub(super) fn message(&self) -> &[u8] {
        let start = self.bytes.iter().position(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        self.bytes.get(start + DATA.len()..self.bytes.len() - END.len()).unwrap_or_default()
    }
}

/// Reports and changes have queues of their own, so that a flood of them cannot push a response out.
#[derive(Debug, Default)]
pub(super) struct Replay([Queue; 3]);

#[derive(Debug, Default)]
struct Queue {
    events: VecDeque<Event>,
    size: usize,
    charge: Charge,
}

impl Queue {
    fn forget_while(&mut self, stale: impl Fn(&Self, &Event) -> bool) {
        while let Some(oldest) = self.events.front().filter(|oldest| stale(self, oldest)) {
            self.size -= oldest.bytes.len() + OVERHEAD;
            self.events.pop_front();
        }
        if self.events.is_empty() {
            self.events = VecDeque::new();
        }
        self.charge.release(self.charge.bytes().saturating_sub(self.size));
    }
}

impl Replay {
    /// The newest event stays whatever its size, so that a large result can be resumed too. When memory
    /// is short the oldest give way, and in the end the newest as well.
    pub(super) fn keep(&mut self, event: Event, max_size: usize, payer: &Charge) {
        let queue = &mut self.0[match event.kind {
            Kind::Question | Kind::Response => 0,
            Kind::Report => 1,
            Kind::Change => 2,
        }];
        if queue.events.is_empty() {
            queue.charge = payer.kept_sibling();
        }
        let is_same =
            |old: &Event| old.id.stream == event.id.stream && old.message() == event.message();
        if event.kind == Kind::Change
            && let Some(place) = queue.events.iter().rposition(is_same)
        {
            queue.size -= queue.events.remove(place).map_or(0, |it| it.bytes.len() + OVERHEAD);
        }
        queue.size += event.bytes.len() + OVERHEAD;
        queue.events.push_back(event);
        queue.forget_while(|queue, _| queue.size > max_size && queue.events.len() > 1);
        queue.forget_while(|queue, _| {
            queue.charge.grow(queue.size.saturating_sub(queue.charge.bytes())).is_err()
        });
    }

    pub(super) fn expire(&mut self, now: Time, lifetime: Duration) {
        self.0.iter_mut().for_each(|it| it.forget_while(|_, event| event.time + lifetime <= now));
    }

    pub(super) fn oldest(&self) -> Option<Time> {
        self.0.iter().filter_map(|queue| Some(queue.events.front()?.time)).min()
    }

    /// What is left of the events that followed this one on its stream.
    pub(super) fn after(&self, last: EventId) -> Vec<&Event> {
        let mut events: Vec<_> = (self.0.iter().flat_map(|queue| &queue.events))
            .filter(|event| event.id.stream == last.stream && event.id.number > last.number)
            .collect();
        events.sort_by_key(|event| event.id.number);
        events
    }

    /// Whether an event with this message is kept for a stream.
    pub(super) fn has(&self, stream: u64, message: &[u8]) -> bool {
        let mut events = self.0.iter().flat_map(|queue| &queue.events);
        events.any(|event| event.id.stream == stream && event.message() == message)
    }

    pub(super) fn forget_stream(&mut self, stream: u64) {
        for queue in &mut self.0 {
            queue.events.retain(|event| event.id.stream != stream);
            queue.size = queue.events.iter().map(|event| event.bytes.len() + OVERHEAD).sum();
            queue.forget_while(|_, _| false);
        }
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(|queue| queue.events.len()).sum()
    }
}
