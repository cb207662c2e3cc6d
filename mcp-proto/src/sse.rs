//! Server-sent events, as the HTML standard defines them.

use alloc::{string::String, vec::Vec};
use core::{mem, time::Duration};

use crate::{
    Charge, Gathered, Limits, Malformed, Packet, Share, Shortage,
    packet::BYTE_ORDER_MARK,
    skim::{Outline, Skimmer},
};

/// The most bytes in an event's name or id. A longer one is ignored.
const MAX_VALUE_LEN: usize = 4096;
/// More than any known field's name has, even behind a byte-order mark.
const MAX_NAME_LEN: usize = 9;

/// Turns an event stream into events. However the bytes are chunked, the events are the same.
///
/// It holds at most one message's worth of bytes: the rest of a larger event is skimmed for its id
/// and dropped. An event that the stream leaves unfinished is never given.
///
/// ```
/// use mcp_proto::{Limits, SseDecoder};
///
/// let mut decoder = SseDecoder::new(Limits::default());
/// assert_eq!(decoder.decode(&mut &b": comment\r\nid: 7\r\ndata: a\r\nda"[..]), None);
/// let event = decoder.decode(&mut &b"ta: b\r\n\r\n"[..]).unwrap();
/// assert_eq!((event.name(), event.data()), ("message", &b"a\nb"[..]));
/// assert_eq!(decoder.last_event_id(), Some("7"));
/// ```
#[derive(Debug)]
pub struct SseDecoder {
    limits: Limits,
    /// The line's field, once its colon has gone by.
    field: Option<Field>,
    /// The field's name before the colon, and after it any value but data.
    text: Vec<u8>,
    /// A byte that belongs to the last one if it comes next: LF after CR, a space after the colon.
    optional: Option<u8>,
    first_line: bool,
    name: String,
    data: Option<Gathered>,
    share: Option<Share>,
    /// Set if the data is too long only for the memory that is left.
    shortage: Option<Shortage>,
    /// Set while the rest of an event that is too large goes by.
    overflow: Option<Skimmer>,
    id: Option<String>,
    last_id: String,
    retry: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Field {
    Data,
    Event,
    Id,
    Retry,
    Other,
}

/// One event that has data, if only an empty line of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SseEvent {
    name: String,
    data: Vec<u8>,
    limits: Limits,
    overflow: Option<Outline>,
    shortage: Option<Shortage>,
}

impl SseEvent {
    /// Its type, which is `message` unless the stream named another.
    pub fn name(&self) -> &str {
        if self.name.is_empty() { "message" } else { &self.name }
    }

    /// Its lines of data, joined by line feeds. Of an event over the limit, only the start.
    pub fn data(&self) -> &[u8] {
        &self.data
    }

    /// The packet in it, unless it has another type or is blank, as one that only sets an id is.
    pub fn into_packet(self) -> Option<Packet> {
        self.into_packet_within(&Charge::default())
    }

    /// As [`Self::into_packet`], adding to `charge` as the packet grows.
    #[doc(hidden)]
    pub fn into_packet_within(self, charge: &Charge) -> Option<Packet> {
        if self.name() != "message" {
            return None;
        }
        match self.overflow {
            Some(outline) => {
                Some(Malformed::unkept(outline, &self.data, &self.limits, self.shortage).into())
            }
            None if self.data.trim_ascii().is_empty() => None,
            None => Some(Packet::decode_within(&self.data, &self.limits, charge)),
        }
    }
}

impl SseDecoder {
    /// A decoder at the start of a stream.
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            field: None,
            text: Vec::new(),
            optional: None,
            first_line: true,
            name: String::new(),
            data: None,
            share: None,
            shortage: None,
            overflow: None,
            id: None,
            last_id: String::new(),
            retry: None,
        }
    }

    /// Pays from `share` for the data of an event while it arrives.
    #[doc(hidden)]
    pub fn pay_from(&mut self, share: &Share) {
        self.share = Some(share.clone());
    }

    /// Consumes `input` up to the end of the next event. `None` means that all of it was taken.
    pub fn decode(&mut self, input: &mut &[u8]) -> Option<SseEvent> {
        while let Some((first, rest)) = input.split_first() {
            if self.optional.take() == Some(*first) {
                *input = rest;
                continue;
            }
            let end = match self.field {
                None => memchr::memchr3(b':', b'\r', b'\n', input),
                Some(_) => memchr::memchr2(b'\r', b'\n', input),
            };
            let (piece, rest) = input.split_at(end.unwrap_or(input.len()));
            self.extend(piece);
            *input = rest.get(1..).unwrap_or_default();
            if *rest.first()? == b':' {
                self.start_value();
                self.optional = Some(b' ');
                continue;
            }
            self.optional = (rest[0] == b'\r').then_some(b'\n');
            if let Some(event) = self.end_line() {
                return Some(event);
            }
        }
        None
    }

    /// The data so far of a message event that the stream has not finished, within the limit.
    #[doc(hidden)]
    pub fn unfinished_message(&self) -> Option<&[u8]> {
        let is_message = matches!(&*self.name, "" | "message") && self.overflow.is_none();
        self.data.as_deref().filter(|_| is_message)
    }

    /// The id that the last finished event left in force, to send as `Last-Event-ID`.
    pub fn last_event_id(&self) -> Option<&str> {
        Some(self.last_id.as_str()).filter(|id| !id.is_empty())
    }

    /// How long the server asks a client to wait before it reconnects.
    pub fn retry(&self) -> Option<Duration> {
        self.retry
    }

    /// Starts on a new connection of the same stream. Only the last id and the retry time are kept.
    pub fn reconnect(&mut self) {
        let (last_id, retry) = (mem::take(&mut self.last_id), self.retry);
        *self = Self { last_id, retry, share: self.share.take(), ..Self::new(self.limits) };
    }

    fn extend(&mut self, piece: &[u8]) {
        let longest = match self.field {
            Some(Field::Data) => return self.extend_data(piece),
            Some(Field::Other) => return,
            Some(_) => MAX_VALUE_LEN + 1,
            None => MAX_NAME_LEN,
        };
        self.text.extend_from_slice(&piece[..piece.len().min(longest - self.text.len())]);
    }

    fn extend_data(&mut self, piece: &[u8]) {
        let charge = || self.share.as_ref().map(Share::charge).unwrap_or_default();
        let data = self.data.get_or_insert_with(|| Gathered::new(charge()));
        if let Some(skimmer) = &mut self.overflow {
            return skimmer.push(piece);
        }
        let limit = self.limits.message_size();
        let (kept, excess) = piece.split_at(piece.len().min(limit - data.len()));
        // Most events come in one piece.
        self.shortage = data.push(kept, if data.is_empty() { 0 } else { limit }).err();
        let excess = if self.shortage.is_some() { piece } else { excess };
        if !excess.is_empty() {
            let skimmer = self.overflow.insert(Skimmer::default());
            skimmer.push(data);
            skimmer.push(excess);
            data.cut(1024);
        }
    }

    fn field_name(&self) -> &[u8] {
        self.text.strip_prefix(BYTE_ORDER_MARK).filter(|_| self.first_line).unwrap_or(&self.text)
    }

    fn start_value(&mut self) {
        let field = match self.field_name() {
            b"data" => Field::Data,
            b"event" => Field::Event,
            b"id" => Field::Id,
            b"retry" => Field::Retry,
            _ => Field::Other,
        };
        self.field = Some(field);
        self.text.clear();
        if field == Field::Data {
            self.extend_data(if self.data.is_some() { b"\n" } else { b"" });
        }
    }

    fn end_line(&mut self) -> Option<SseEvent> {
        let is_blank = self.field.is_none() && self.field_name().is_empty();
        if self.field.is_none() {
            self.start_value();
        }
        let value = String::from_utf8_lossy(&self.text);
        match self.field.take().filter(|_| self.text.len() <= MAX_VALUE_LEN) {
            Some(Field::Event) => self.name = value.into(),
            Some(Field::Id) if !value.contains('\0') => self.id = Some(value.into()),
            Some(Field::Retry) if value.bytes().all(|byte| byte.is_ascii_digit()) => {
                self.retry = value.parse().ok().map(Duration::from_millis).or(self.retry);
            }
            _ => {}
        }
        self.text.clear();
        self.first_line = false;
        if is_blank { self.dispatch() } else { None }
    }

    fn dispatch(&mut self) -> Option<SseEvent> {
        if let Some(id) = self.id.take() {
            self.last_id = id;
        }
        let (name, overflow) = (mem::take(&mut self.name), self.overflow.take());
        let (data, limits) = (self.data.take()?.into_parts().0, self.limits);
        let (overflow, shortage) = (overflow.map(Skimmer::finish), self.shortage.take());
        Some(SseEvent { name, data, limits, overflow, shortage })
    }
}
