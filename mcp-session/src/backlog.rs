//! A child's stderr between its pipe and its sink.

use alloc::{collections::VecDeque, string::String, vec::Vec};

/// The last bytes of a stream, up to a limit, with a count of those that were pushed out.
///
/// One serves as the tail of a child's stderr, and another as the backlog of a sink that lags.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Backlog {
    bytes: VecDeque<u8>,
    limit: usize,
    lost: u64,
}

impl Backlog {
    /// An empty backlog that keeps at most `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self { bytes: VecDeque::new(), limit, lost: 0 }
    }

    /// Adds bytes, pushing the oldest out if need be.
    pub fn push(&mut self, bytes: &[u8]) {
        let excess = (self.bytes.len() + bytes.len()).saturating_sub(self.limit);
        let old = excess.min(self.bytes.len());
        self.bytes.drain(..old);
        self.bytes.extend(&bytes[excess - old..]);
        self.lost += excess as u64;
    }

    /// Drops the bytes, which then count as lost.
    pub fn discard(&mut self) {
        self.lost += core::mem::take(&mut self.bytes).len() as u64;
    }

    /// Whether there is nothing to take.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty() && self.lost == 0
    }

    /// Takes the count of bytes lost since the last take, and all the bytes that follow them.
    pub fn take(&mut self) -> (u64, Vec<u8>) {
        (core::mem::take(&mut self.lost), core::mem::take(&mut self.bytes).into())
    }

    /// The same as [`Self::take`], but leaves all bytes past the first `most`.
    pub fn take_start(&mut self, most: usize) -> (u64, Vec<u8>) {
        if self.bytes.len() <= most {
            return self.take();
        }
        (core::mem::take(&mut self.lost), self.bytes.drain(..most).collect())
    }

    /// The bytes as text, without a character that the limit cut in two.
    pub fn text(&self) -> String {
        let cut = |byte: &u8| self.lost > 0 && byte & 0xC0 == 0x80;
        let bytes: Vec<u8> = self.bytes.iter().copied().skip_while(cut).collect();
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
