//! The inner loops of reading and writing: finding the end of a number, and the *special* bytes of a
//! string, which are quotes, backslashes and control characters.
//!
//! In text those come too often for `memchr` to earn its set-up, and it cannot look for a range.

#[inline]
pub(super) fn is_space(byte: u8) -> bool {
    byte <= b' ' && matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

/// The index after the number that starts at `at`, or else the one at which a digit is missing.
#[inline(always)]
pub(super) fn number_end(bytes: &[u8], mut at: usize) -> Result<usize, usize> {
    let digits = |start: usize| {
        let mut at = start;
        while bytes.get(at).is_some_and(u8::is_ascii_digit) {
            at += 1;
        }
        if at > start { Ok(at) } else { Err(at) }
    };
    at += usize::from(bytes.get(at) == Some(&b'-'));
    at = if bytes.get(at) == Some(&b'0') { at + 1 } else { digits(at)? };
    if bytes.get(at) == Some(&b'.') {
        at = digits(at + 1)?;
    }
    if matches!(bytes.get(at), Some(b'e' | b'E')) {
        at = digits(at + 1 + usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Ok(at)
}

/// Flipping this bit puts the quote right after the control characters, and leaves those among
/// themselves.
const FLIP: u8 = b'"' ^ 0x20;

#[inline(always)]
fn is_special(byte: u8) -> bool {
    (byte ^ FLIP <= 0x20) | (byte == b'\\')
}

/// The high bit of the first special byte of a word is set, and none before it. A borrow can set a
/// false bit after it.
#[inline(always)]
fn specials_in(word: u64) -> u64 {
    let all = |byte: u8| u64::from_le_bytes([byte; 8]);
    let low = (word ^ all(FLIP)).wrapping_sub(all(0x21));
    let backslash = (word ^ all(b'\\')).wrapping_sub(all(1));
    (low | backslash) & !word & all(0x80)
}

/// Whether there is no special byte.
#[inline(always)]
pub(super) fn is_plain(bytes: &[u8]) -> bool {
    if let Some(last) = bytes.last_chunk() {
        let is_plain = |word: &[u8; 8]| specials_in(u64::from_le_bytes(*word)) == 0;
        is_plain(last) && bytes.as_chunks().0.iter().all(is_plain)
    } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        let half = |half: &[u8; 4]| u64::from(u32::from_le_bytes(*half));
        specials_in(half(first) << 32 | half(last)) == 0
    } else {
        !bytes.iter().copied().any(is_special)
    }
}

/// The index of the first special byte from `at`, or the length. This suits short strings.
#[inline(always)]
pub(super) fn next_special(bytes: &[u8], mut at: usize) -> usize {
    while let Some(chunk) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let found = specials_in(u64::from_le_bytes(*chunk));
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    while bytes.get(at).is_some_and(|byte| !is_special(*byte)) {
        at += 1;
    }
    at
}

/// Finds one special byte after another, from a mask of 64 bytes at a time. This suits text.
pub(super) struct Specials<'a> {
    bytes: &'a [u8],
    block: usize,
    /// A bit for each special byte of the block that has yet to be given.
    mask: u64,
}

impl<'a> Specials<'a> {
    /// Starts at `at`, which must not be past the end.
    pub(super) fn new(bytes: &'a [u8], at: usize) -> Self {
        Self { bytes, block: at, mask: mask_of(&bytes[at..]) }
    }

    /// The index of the next one, or the length, after which it must not be called.
    #[inline(always)]
    pub(super) fn next(&mut self) -> usize {
        while self.mask == 0 {
            self.block += 64;
            self.mask = mask_of(&self.bytes[self.block..]);
        }
        let at = self.block + self.mask.trailing_zeros() as usize;
        self.mask &= self.mask - 1;
        at
    }
}

/// The end counts as special.
#[inline(always)]
fn mask_of(bytes: &[u8]) -> u64 {
    let mut padded = [0; 64];
    let block = bytes.first_chunk().unwrap_or_else(|| {
        padded[..bytes.len()].copy_from_slice(bytes);
        &padded
    });
    // In two steps, because the compiler turns the first into vector instructions.
    let mut flags = [0; 64];
    flags.iter_mut().zip(block).for_each(|(flag, byte)| *flag = u8::from(is_special(*byte)));
    let gather =
        |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rfold(0, |mask, eight| mask << 8 | gather(eight))
}
