//! Transmits to lines, and which of them a dead peer never saw.

use alloc::collections::VecDeque;

use bytes::{Buf, Bytes, BytesMut};
use mcp_proto::{Message, Packet, RequestId};

use crate::{ExchangeId, Transmit};

/// Small frames are gathered up to this size. Waiting for more would leave the peer idle.
const BATCH: usize = 16 * 1024;
/// A frame of this size is written from where it is.
const LARGE: usize = 16 * 1024;
/// How many written requests are remembered. Older ones count as read.
const MARKS: usize = 1024;

/// The bytes that wait to be written to a stream, one message a line.
#[derive(Debug, Default)]
pub struct LineWriter {
    front: VecDeque<Bytes>,
    back: BytesMut,
    accepted: u64,
    written: u64,
    /// The offset in the stream at which each recent request's JSON ends.
    marks: VecDeque<(ExchangeId, u64)>,
}

impl LineWriter {
    /// Whether to take another transmit from the session. What stays there can still be withdrawn.
    pub fn has_room(&self) -> bool {
        self.accepted - self.written < BATCH as u64
    }

    /// Adds a transmit, with or without room.
    pub fn push(&mut self, transmit: &Transmit) {
        let Some(bytes) = transmit.frame().map(mcp_proto::Frame::bytes) else { return };
        if bytes.len() < LARGE {
            self.back.extend_from_slice(bytes);
        } else {
            self.front.extend(Some(self.back.split().freeze()).filter(|it| !it.is_empty()));
            self.front.push_back(bytes.clone());
        }
        self.back.extend_from_slice(b"\n");
        self.accepted += bytes.len() as u64 + 1;
        if let Transmit::Open { id, .. } = transmit {
            if self.marks.len() == MARKS {
                self.marks.pop_front();
            }
            self.marks.push_back((*id, self.accepted - 1));
        }
    }

    /// The bytes to write next. Empty when all have been.
    pub fn chunk(&self) -> &[u8] {
        self.front.front().map_or(&self.back, |bytes| bytes)
    }

    /// Notes that the first `count` bytes of [`Self::chunk`] were written.
    pub fn advance(&mut self, count: usize) {
        let count = count.min(self.chunk().len());
        self.written += count as u64;
        match self.front.front_mut() {
            Some(bytes) if bytes.len() == count => drop(self.front.pop_front()),
            Some(bytes) => bytes.advance(count),
            None => self.back.advance(count),
        }
    }

    /// Takes note of a packet from the peer. A response shows that its request and all before it
    /// have been read, so they need not be remembered.
    pub fn note_read(&mut self, packet: &Packet) {
        if let Packet::Message(Message::Response(response)) = packet
            && let Some(number) = response.id.as_ref().and_then(RequestId::as_u64)
            // Exchanges are numbered as they are sent.
            && let Ok(place) = self.marks.binary_search_by_key(&number, |(id, _)| id.0)
        {
            self.marks.drain(..=place);
        }
    }

    /// Gives up writing, and returns the requests that the peer cannot have read in full.
    ///
    /// `unread` counts the written bytes that are known never to be read. If in doubt, pass 0.
    pub fn abort(&mut self, unread: u64) -> impl Iterator<Item = ExchangeId> + use<> {
        let read = self.written.saturating_sub(unread);
        let marks = core::mem::take(self).marks;
        marks.into_iter().filter(move |(_, end)| *end > read).map(|(id, _)| id)
    }
}
