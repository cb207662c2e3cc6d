//! One message a line.

use crate::{
    Charge, Gathered, Limits, Malformed, Packet, Share, Shortage,
    json::Repeats,
    packet::BYTE_ORDER_MARK,
    skim::{Outline, Skimmer},
};

/// Turns a byte stream into packets. However the bytes are chunked, the packets are the same.
///
/// It holds at most one message's worth of bytes: the rest of a longer line is skimmed for its id
/// and dropped. Blank lines are skipped.
///
/// ```
/// use mcp_proto::{Limits, LineDecoder, Packet};
///
/// let mut decoder = LineDecoder::new(Limits::default());
/// let mut input = &b"starting up\n{\"jsonrpc\":\"2.0\",\"id\":1,"[..];
/// assert!(matches!(decoder.decode(&mut input), Some(Packet::Malformed(_))));
/// assert_eq!(decoder.decode(&mut input), None);
/// assert!(matches!(decoder.decode(&mut &b"\"result\":{}}\n"[..]), Some(Packet::Message(_))));
/// ```
#[derive(Debug)]
pub struct LineDecoder {
    limits: Limits,
    partial: Gathered,
    /// For the packet that was given last.
    decoded: Charge,
    repeats: Repeats,
    /// Set while the rest of a line that is too long goes by.
    overflow: Option<Skimmer>,
    /// Set if it is too long only for the memory that is left.
    shortage: Option<Shortage>,
}

impl LineDecoder {
    /// A decoder at the start of a stream.
    pub fn new(limits: Limits) -> Self {
        let (partial, decoded, repeats) = Default::default();
        Self { limits, partial, decoded, repeats, overflow: None, shortage: None }
    }

    /// Pays from `share` for lines and their packets. Call it before the first byte.
    #[doc(hidden)]
    pub fn pay_from(&mut self, share: &Share) {
        (self.partial, self.decoded) = (Gathered::new(share.charge()), share.charge());
    }

    /// Takes what has been paid for the last packet.
    #[doc(hidden)]
    #[inline]
    pub fn take_charge(&mut self) -> Charge {
        self.decoded.hand_over()
    }

    /// Consumes `input` up to the end of the next packet. `None` means that all of it was taken.
    pub fn decode(&mut self, input: &mut &[u8]) -> Option<Packet> {
        while !input.is_empty() {
            // Looking no further than the limit makes it bite at the same byte for any chunking.
            let room = match self.overflow {
                Some(_) => usize::MAX,
                None => (self.limits.message_size() - self.partial.len()).saturating_add(1),
            };
            let window = &input[..input.len().min(room)];
            let end = memchr::memchr(b'\n', window);
            let piece = &window[..end.unwrap_or(window.len())];
            *input = &input[end.map_or(window.len(), |end| end + 1)..];

            let packet = if end.is_some() && self.partial.is_empty() && self.overflow.is_none() {
                whole_line(piece, &self.limits, &self.decoded, &mut self.repeats)
            } else {
                let noise = self.extend(piece);
                if end.is_some() { self.end_line() } else { noise }
            };
            if packet.is_some() {
                return packet;
            }
        }
        None
    }

    /// Ends the current line. Call it at the end of the stream, whose last line may lack a break.
    ///
    /// A reply that breaks off there is given without its id: what its call must be told is why
    /// the stream ended.
    pub fn finish(&mut self) -> Option<Packet> {
        let mut packet = self.end_line();
        if let Some(Packet::Malformed(malformed)) = &mut packet {
            malformed.clear_id_if_cut_short();
        }
        packet
    }

    fn end_line(&mut self) -> Option<Packet> {
        let packet = match self.overflow.take() {
            Some(skimmer) => Some(self.too_large(skimmer.finish())),
            None => whole_line(&self.partial, &self.limits, &self.decoded, &mut self.repeats),
        };
        self.partial.clear();
        self.shortage = None;
        packet
    }

    fn extend(&mut self, piece: &[u8]) -> Option<Packet> {
        if let Some(skimmer) = &mut self.overflow {
            skimmer.push(piece);
            return None;
        }
        let limit = self.limits.message_size();
        if let Err(shortage) = self.partial.push(piece, limit.saturating_add(1)) {
            self.shortage = Some(shortage);
            self.skim(piece);
            return None;
        } else if self.partial.len() <= limit {
            return None;
        }
        let brace = memchr::memchr(b'{', &self.partial).unwrap_or(self.partial.len());
        if brace > 1 && !matches!(text_of(&self.partial[..brace]), b"" | b"[") {
            // Plain text, which a reply may follow on the same line. One byte of it is kept so
            // that what follows is still known to have shared a line.
            let noise = self.too_large(Outline::default());
            self.partial.replace_start(brace, b'?');
            return Some(noise);
        }
        self.skim(&[]);
        None
    }

    /// Gives up keeping the line, of which `rest` has come after what is kept.
    fn skim(&mut self, rest: &[u8]) {
        let skimmer = self.overflow.insert(Skimmer::default());
        skimmer.push(&self.partial);
        skimmer.push(rest);
        self.partial.cut(1024);
    }

    fn too_large(&self, outline: Outline) -> Packet {
        Malformed::unkept(outline, &self.partial, &self.limits, self.shortage).into()
    }
}

fn text_of(line: &[u8]) -> &[u8] {
    line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii()
}

#[inline]
fn whole_line(
    line: &[u8],
    limits: &Limits,
    charge: &Charge,
    repeats: &mut Repeats,
) -> Option<Packet> {
    charge.release(charge.bytes());
    (!text_of(line).is_empty()).then(|| Packet::decode_next(line, limits, charge, Some(repeats)))
}
