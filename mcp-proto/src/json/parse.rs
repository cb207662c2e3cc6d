//! Text to values, in one pass.

use alloc::{borrow::Cow, string::String, vec::Vec};
use core::str::FromStr;

use super::{
    Json, Number, Object,
    object::Key,
    scan::{Specials, next_special},
};
use crate::{
    Charge, Limits, Shortage,
    budget::{block, largest},
    names::meta,
};

/// Why a text is not JSON, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct SyntaxError(Problem);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
enum Problem {
    #[error("invalid JSON: expected {what} at byte {offset}")]
    Expected { what: &'static str, offset: usize },
    #[error("JSON is nested more than {limit} deep; raise `Limits::max_depth`")]
    TooDeep { limit: usize, offset: usize },
    #[error("the message {shortage}")]
    TooHeavy { shortage: Shortage, offset: usize },
}

impl SyntaxError {
    pub(crate) fn expected(what: &'static str, offset: usize) -> Self {
        Self(Problem::Expected { what, offset })
    }

    pub(crate) fn is_too_deep(&self) -> bool {
        matches!(self.0, Problem::TooDeep { .. })
    }

    pub(crate) fn shortage(&self) -> Option<Shortage> {
        if let Problem::TooHeavy { shortage, .. } = self.0 { Some(shortage) } else { None }
    }

    /// How many bytes came before the fault.
    pub fn offset(&self) -> usize {
        let (Problem::Expected { offset, .. }
        | Problem::TooDeep { offset, .. }
        | Problem::TooHeavy { offset, .. }) = self.0;
        offset
    }
}

/// Nesting is limited as in the default [`Limits`]. Half a surrogate pair reads as U+FFFD.
impl FromStr for Json {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        match parse_prefix(text, Limits::default().depth())? {
            (value, end) if end == text.len() => Ok(value),
            (_, end) => Err(SyntaxError::expected("nothing more", end)),
        }
    }
}

/// Reads one value and the white space around it, and says where that ended.
pub(crate) fn parse_prefix(text: &str, max_depth: usize) -> Result<(Json, usize), SyntaxError> {
    let limits = Limits::default().max_depth(max_depth).within_budget(usize::MAX);
    parse_within(text, &limits, &Charge::default())
}

/// As [`parse_prefix`], paying for the value as it grows. A small value is not charged.
pub(crate) fn parse_within(
    text: &str,
    limits: &Limits,
    charge: &Charge,
) -> Result<(Json, usize), SyntaxError> {
    let (credit, max_depth) = (Charge::STEP as isize, limits.depth());
    let mut parser = Parser { text, at: 0, depth: 0, max_depth, credit, paid: 0, limits, charge };
    let value = parser.value()?;
    parser.skip_space();
    charge.set_small_weight((parser.paid == 0).then(|| (credit - parser.credit).max(0) as usize));
    Ok((value, parser.at))
}

/// From this many bytes on, memory counts for more than an allocation.
const LARGE: usize = 1 << 16;
/// A list doubles until it has this many items. From then on it grows by as many, or by an eighth.
const LONG: usize = 1 << 17;

struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    max_depth: usize,
    /// What may still be allocated before more has to be paid.
    credit: isize,
    paid: usize,
    limits: &'a Limits,
    charge: &'a Charge,
}

impl<'a> Parser<'a> {
    #[inline(always)]
    fn spend(&mut self, bytes: usize) -> Result<(), SyntaxError> {
        self.credit -= bytes as isize;
        if self.credit < 0 { self.pay() } else { Ok(()) }
    }

    #[cold]
    fn pay(&mut self) -> Result<(), SyntaxError> {
        let (more, size) = (self.credit.unsigned_abs() + Charge::STEP, self.limits.budget());
        (self.paid, self.credit) = (self.paid + more, Charge::STEP as isize);
        let fits = self.paid <= largest(size);
        let outcome = if fits { self.charge.grow(more) } else { Err(Shortage::lasting(size)) };
        outcome.map_err(|shortage| SyntaxError(Problem::TooHeavy { shortage, offset: self.at }))
    }

    #[inline(never)]
    fn make_room<T>(&mut self, items: &mut Vec<T>) -> Result<(), SyntaxError> {
        let more = items.len().min(LONG).max(items.len() / 8);
        self.spend(more * size_of::<T>())?;
        items.reserve_exact(more);
        Ok(())
    }

    #[inline(always)]
    fn own(&mut self, text: Cow<'_, str>) -> Result<String, SyntaxError> {
        self.spend(block(if let Cow::Owned(text) = &text { text.capacity() } else { text.len() }))?;
        Ok(text.into_owned())
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn skip_space(&mut self) {
        while matches!(self.peek(), Some(b' ' | b'\t' | b'\r' | b'\n')) {
            self.at += 1;
        }
    }

    #[inline(always)]
    fn token(&mut self, byte: u8) -> bool {
        self.eat(byte) || {
            self.skip_space();
            self.eat(byte)
        }
    }

    fn expected<T>(&self, what: &'static str) -> Result<T, SyntaxError> {
        Err(SyntaxError::expected(what, self.at))
    }

    /// Most values are strings, which are read without a call.
    #[inline(always)]
    fn value(&mut self) -> Result<Json, SyntaxError> {
        if self.token(b'"') {
            let text = self.string()?;
            Ok(Json::String(self.own(text)?))
        } else {
            self.other_value()
        }
    }

    fn other_value(&mut self) -> Result<Json, SyntaxError> {
        match self.peek() {
            Some(b'{') => Ok(Json::Object(Object(self.list(b'}', "',' or '}'", Self::member)?))),
            Some(b'[') => Ok(Json::Array(self.list(b']', "',' or ']'", Self::value)?)),
            Some(b'-' | b'0'..=b'9') => self.number(),
            Some(b't') => self.word("true", Json::Bool(true)),
            Some(b'f') => self.word("false", Json::Bool(false)),
            _ => self.word("null", Json::Null),
        }
    }

    fn word(&mut self, word: &str, value: Json) -> Result<Json, SyntaxError> {
        if !self.text.as_bytes()[self.at..].starts_with(word.as_bytes()) {
            return self.expected("a value");
        }
        self.at += word.len();
        Ok(value)
    }

    fn list<T>(
        &mut self,
        close: u8,
        after_item: &'static str,
        item: impl Fn(&mut Self) -> Result<T, SyntaxError>,
    ) -> Result<Vec<T>, SyntaxError> {
        if self.depth == self.max_depth {
            return Err(SyntaxError(Problem::TooDeep { limit: self.max_depth, offset: self.at }));
        }
        self.at += 1;
        if self.token(close) {
            return Ok(Vec::new());
        }
        self.spend(block(4 * size_of::<T>()))?;
        let mut items = Vec::with_capacity(4);
        self.depth += 1;
        loop {
            if items.len() == items.capacity() {
                self.make_room(&mut items)?;
            }
            items.push(item(self)?);
            if self.eat(b',') {
                continue;
            }
            if self.token(close) {
                self.depth -= 1;
                // Spare room in a million tiny lists would be most of the memory.
                if self.at > LARGE {
                    self.credit += ((items.capacity() - items.len()) * size_of::<T>()) as isize;
                    items.shrink_to_fit();
                }
                return Ok(items);
            }
            if !self.eat(b',') {
                return self.expected(after_item);
            }
        }
    }

    #[inline(always)]
    fn member(&mut self) -> Result<(Key, Json), SyntaxError> {
        if !self.token(b'"') {
            return self.expected("a key in double quotes");
        }
        let key = match self.long_key() {
            Some(known) => Cow::Borrowed(known),
            None => {
                let key = self.string()?;
                match intern(&key) {
                    Some(known) => Cow::Borrowed(known),
                    None => Cow::Owned(self.own(key)?),
                }
            }
        };
        if !self.token(b':') {
            return self.expected("':'");
        }
        Ok((key, self.value()?))
    }

    /// Reads one of the long keys that every modern message has, without a search for its end.
    #[inline(always)]
    fn long_key(&mut self) -> Option<&'static str> {
        let rest = &self.text.as_bytes()[self.at..];
        if !rest.starts_with(b"io.m") {
            return None;
        }
        macro_rules! known {
            ($($known:expr),*) => {$(
                if rest.get($known.len()) == Some(&b'"') && rest.starts_with($known.as_bytes()) {
                    self.at += $known.len() + 1;
                    return Some($known);
                }
            )*};
        }
        known!(
            meta::PROTOCOL_VERSION,
            meta::CLIENT_INFO,
            meta::CLIENT_CAPABILITIES,
            meta::SERVER_INFO
        );
        None
    }

    fn number(&mut self) -> Result<Json, SyntaxError> {
        let start = self.at;
        self.eat(b'-');
        if !self.eat(b'0') {
            self.digits()?;
        }
        if self.eat(b'.') {
            self.digits()?;
        }
        if self.eat(b'e') || self.eat(b'E') {
            let _sign = self.eat(b'+') || self.eat(b'-');
            self.digits()?;
        }
        let number = Number::from_text(&self.text[start..self.at]);
        self.spend(number.weight())?;
        Ok(Json::Number(number))
    }

    fn digits(&mut self) -> Result<(), SyntaxError> {
        let start = self.at;
        while matches!(self.peek(), Some(b'0'..=b'9')) {
            self.at += 1;
        }
        if self.at == start { self.expected("a digit") } else { Ok(()) }
    }

    /// Reads from after the opening quote.
    #[inline(always)]
    fn string(&mut self) -> Result<Cow<'a, str>, SyntaxError> {
        let start = self.at;
        self.at = next_special(self.text.as_bytes(), start);
        let first = &self.text[start..self.at];
        if self.eat(b'"') {
            return Ok(Cow::Borrowed(first));
        }
        self.escaped_string(first).map(Cow::Owned)
    }

    #[inline(never)]
    fn escaped_string(&mut self, first: &str) -> Result<String, SyntaxError> {
        let mut specials = Specials::new(self.text.as_bytes(), self.at);
        let mut text = String::with_capacity(first.len() + 16);
        text.push_str(first);
        while self.eat(b'\\') {
            let escaped = self.escape()?;
            let from = self.at;
            self.at = specials.next();
            while self.at < from {
                self.at = specials.next();
            }
            // A large string is mostly all that is left, and each doubling would copy it.
            if text.capacity() - text.len() < self.at - from + 4 && text.len() >= LARGE {
                text.reserve_exact(self.text.len() - from + 4);
            }
            text.push(escaped);
            if self.at > from {
                text.push_str(&self.text[from..self.at]);
            }
        }
        if text.len() >= LARGE && text.capacity() / 2 > text.len() {
            text.shrink_to_fit();
        }
        if self.eat(b'"') { Ok(text) } else { self.expected("the end of the string") }
    }

    #[inline]
    fn escape(&mut self) -> Result<char, SyntaxError> {
        let plain = match self.peek() {
            Some(byte @ (b'"' | b'\\' | b'/')) => char::from(byte),
            Some(b'n') => '\n',
            Some(b't') => '\t',
            Some(b'r') => '\r',
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            Some(b'u') => return self.unicode_escape(),
            _ => return self.expected("an escape"),
        };
        self.at += 1;
        Ok(plain)
    }

    fn unicode_escape(&mut self) -> Result<char, SyntaxError> {
        let Some(mut code) = self.code_unit(self.at + 1) else {
            return self.expected("four hex digits");
        };
        self.at += 5;
        if (0xD800..0xDC00).contains(&code)
            && self.text.as_bytes()[self.at..].starts_with(b"\\u")
            && let Some(low @ 0xDC00..0xE000) = self.code_unit(self.at + 2)
        {
            code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
            self.at += 6;
        }
        Ok(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    fn code_unit(&self, at: usize) -> Option<u32> {
        let digits = self.text.as_bytes().get(at..at + 4)?;
        digits.iter().try_fold(0, |code, digit| Some(code << 4 | char::from(*digit).to_digit(16)?))
    }
}

/// Saves an allocation for each key that nearly every message has.
#[inline(always)]
fn intern(key: &str) -> Option<&'static str> {
    macro_rules! known {
        ($($known:expr),*) => {$(
            if key == $known {
                return Some($known);
            }
        )*};
    }
    known!("jsonrpc", "id", "method", "params", "result", "_meta", "name", "version");
    known!("arguments", "content", "type", "text", "resultType", "isError", "extensions");
    known!(meta::PROGRESS_TOKEN, crate::names::TASKS_EXTENSION);
    None
}
