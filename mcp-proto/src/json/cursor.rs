//! The tokens of JSON, for everything that reads them.

use alloc::{borrow::Cow, string::String};

use super::{
    Number, SyntaxError,
    scan::{Specials, is_space, next_special, number_end},
};

/// From this many bytes on, memory counts for more than an allocation.
pub(super) const LARGE: usize = 1 << 16;

/// A place in a text.
pub(super) struct Cursor<'a> {
    pub(super) text: &'a str,
    pub(super) at: usize,
}

impl<'a> Cursor<'a> {
    /// Reads a number if it is a small whole one that is not negative, as most are.
    #[inline(always)]
    pub(super) fn count(&mut self) -> Option<u64> {
        let mut count = 0;
        // With 18 digits it still fits an `i64`.
        for (index, &byte) in self.rest().iter().take(19).enumerate() {
            match byte {
                b'0'..=b'9' if index == 0 || count > 0 => {
                    count = count * 10 + u64::from(byte - b'0')
                }
                b'0'..=b'9' | b'.' | b'e' | b'E' => break,
                _ => {
                    self.at += index;
                    return (index > 0).then_some(count);
                }
            }
        }
        None
    }

    /// A copy whose text ends after about `len` more bytes.
    #[inline(always)]
    pub(super) fn within(&self, len: usize) -> Self {
        let mut end = self.text.len().min(self.at + len);
        while !self.text.is_char_boundary(end) {
            end += 1;
        }
        Self { text: &self.text[..end], at: self.at }
    }

    #[inline]
    pub(super) fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    #[inline]
    pub(super) fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    #[inline]
    pub(super) fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    /// Steps over `word`, if that comes next.
    #[inline(always)]
    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        let found = self.rest().starts_with(word.as_bytes());
        self.at += if found { word.len() } else { 0 };
        found
    }

    /// Steps over the rest of a string, if that is `text`.
    #[inline(always)]
    pub(super) fn eat_string(&mut self, text: &str) -> bool {
        let found =
            self.rest().strip_prefix(text.as_bytes()).is_some_and(|it| it.starts_with(b"\""));
        self.at += if found { text.len() + 1 } else { 0 };
        found
    }

    #[inline]
    pub(super) fn skip_space(&mut self) {
        while self.peek().is_some_and(is_space) {
            self.at += 1;
        }
    }

    /// Steps over white space, and then over `byte` if that comes next.
    #[inline(always)]
    pub(super) fn token(&mut self, byte: u8) -> bool {
        self.eat(byte) || {
            self.skip_space();
            self.eat(byte)
        }
    }

    pub(super) fn expected<T>(&self, what: &'static str) -> Result<T, SyntaxError> {
        Err(SyntaxError::expected(what, self.at))
    }

    #[inline]
    pub(super) fn number(&mut self) -> Result<Number, SyntaxError> {
        if let Some(count) = self.count() {
            return Ok(count.into());
        }
        let start = self.at;
        self.at = number_end(self.text.as_bytes(), start)
            .map_err(|at| SyntaxError::expected("a digit", at))?;
        Ok(Number::from_text(&self.text[start..self.at]))
    }

    /// Reads from after the opening quote.
    #[inline(always)]
    pub(super) fn string(&mut self) -> Result<Cow<'a, str>, SyntaxError> {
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
        let (source, bytes, mut at) = (self.text, self.text.as_bytes(), self.at);
        let mut specials = Specials::new(bytes, at);
        let mut text = String::with_capacity(first.len() + 16);
        text.push_str(first);
        while bytes.get(at) == Some(&b'\\') {
            // The most common escapes stand for their own last byte, which then begins the next run.
            let (from, after) = match bytes.get(at + 1) {
                Some(b'"' | b'\\' | b'/') => (at + 1, at + 2),
                _ => {
                    self.at = at + 1;
                    self.escape(&mut text)?;
                    (self.at, self.at)
                }
            };
            while at < after {
                at = specials.next();
            }
            // A large string is mostly all that is left, and each doubling would copy it.
            if text.capacity() - text.len() < at - from + 4 && text.len() >= LARGE {
                text.reserve_exact(source.len() - from + 4);
            }
            if at > from {
                text.push_str(&source[from..at]);
            }
        }
        self.at = at;
        if text.len() >= LARGE && text.capacity() / 2 > text.len() {
            text.shrink_to_fit();
        }
        if self.eat(b'"') { Ok(text) } else { self.expected("the end of the string") }
    }

    /// Adds what an escape with a letter stands for.
    #[inline(always)]
    fn escape(&mut self, text: &mut String) -> Result<(), SyntaxError> {
        match self.peek() {
            Some(b'n') => text.push('\n'),
            Some(b't') => text.push('\t'),
            Some(b'r') => text.push('\r'),
            Some(b'b') => text.push('\u{8}'),
            Some(b'f') => text.push('\u{c}'),
            Some(b'u') => return self.unicode_escape().map(|it| text.push(it)),
            _ => return self.expected("an escape"),
        }
        self.at += 1;
        Ok(())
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
