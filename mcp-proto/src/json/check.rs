//! Going over a value to see that it is JSON, without building it.
//!
//! This says only yes or no. What it does not take goes to the parser, which builds it or says what
//! is wrong, so there is one source of errors.

use super::{
    Json, Number,
    object::Member,
    parse::room_for,
    scan::{is_space, next_special, number_end},
};
use crate::budget::block;

/// A value with a longer string is not taken. Its tree is little more than its text, so keeping the
/// text would save no time and would double the memory.
const MAX_STRING: usize = 16 << 10;

/// What is known of a value that has been checked.
#[derive(Clone, Copy)]
pub(super) struct Checked {
    pub(super) len: usize,
    /// No less than its tree would take on the heap.
    pub(super) tree_weight: usize,
    /// Whether it is spelled just as its tree would be written.
    pub(super) is_compact: bool,
}

/// Checks the value that `bytes` begins with, in which lists may nest `depth` deep.
pub(super) fn check(bytes: &[u8], depth: usize) -> Option<Checked> {
    let mut checker = Checker { bytes, weight: 0, is_compact: true };
    let len = checker.value(0, depth)?;
    Some(Checked { len, tree_weight: checker.weight, is_compact: checker.is_compact })
}

/// Each method takes the index at which something starts, and gives the one after it.
struct Checker<'a> {
    bytes: &'a [u8],
    weight: usize,
    is_compact: bool,
}

impl Checker<'_> {
    /// The next byte that is no white space.
    #[inline(always)]
    fn token(&mut self, mut at: usize) -> Option<(u8, usize)> {
        loop {
            let byte = *self.bytes.get(at)?;
            at += 1;
            if !is_space(byte) {
                return Some((byte, at));
            }
            self.is_compact = false;
        }
    }

    /// Steps over `byte`, if that is the next token.
    #[inline(always)]
    fn eat(&mut self, at: usize, byte: u8) -> Option<usize> {
        if self.bytes.get(at) == Some(&byte) {
            return Some(at + 1);
        }
        self.token(at).filter(|(found, _)| *found == byte).map(|(_, next)| next)
    }

    #[inline(always)]
    fn value(&mut self, at: usize, depth: usize) -> Option<usize> {
        let (bytes, (first, at)) = (self.bytes, self.token(at)?);
        let word = |rest: &[u8]| bytes[at..].starts_with(rest).then_some(at + rest.len());
        match first {
            b'"' => self.string(at),
            b'-' | b'0'..=b'9' => {
                let end = number_end(bytes, at - 1).ok()?;
                self.weight += Number::weight_of_digits(end + 1 - at);
                Some(end)
            }
            b'{' => self.list::<b'}'>(at, depth.checked_sub(1)?),
            b'[' => self.list::<b']'>(at, depth.checked_sub(1)?),
            b't' => word(b"rue"),
            b'f' => word(b"alse"),
            b'n' => word(b"ull"),
            _ => None,
        }
    }

    fn list<const CLOSE: u8>(&mut self, mut at: usize, depth: usize) -> Option<usize> {
        if let Some(end) = self.eat(at, CLOSE) {
            return Some(end);
        }
        let mut count = 1;
        loop {
            if CLOSE == b'}' {
                at = self.eat(at, b'"')?;
                at = self.string(at)?;
                at = self.eat(at, b':')?;
            }
            at = self.value(at, depth)?;
            let Some(next) = self.eat(at, b',') else { break };
            (at, count) = (next, count + 1);
        }
        let size = if CLOSE == b'}' { size_of::<Member>() } else { size_of::<Json>() };
        self.weight += block(room_for(count) * size);
        self.eat(at, CLOSE)
    }

    /// An unoptimized build keeps this out of the frames that nest.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn string(&mut self, start: usize) -> Option<usize> {
        let at = next_special(self.bytes, start);
        if self.bytes.get(at) == Some(&b'"') && at - start <= MAX_STRING {
            self.weight += block(1) + at - start;
            return Some(at + 1);
        }
        self.escaped_string(start, at)
    }

    #[inline(never)]
    fn escaped_string(&mut self, start: usize, mut at: usize) -> Option<usize> {
        while at - start <= MAX_STRING {
            at += match self.bytes[at..] {
                [b'"', ..] => {
                    // Such a string grows by doubling.
                    self.weight += block(2 * (at - start) + 16);
                    return Some(at + 1);
                }
                [b'\\', b'"' | b'\\' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'/' | b'b' | b'f', ..] => {
                    self.is_compact = false;
                    2
                }
                [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => {
                    self.is_compact = false;
                    6
                }
                _ => return None,
            };
            at = next_special(self.bytes, at);
        }
        None
    }
}
