//! Reading messages off a stream without parsing them.

use std::io::{self, Read};

use memchr::memmem;

/// What has been read from a stream and not yet taken.
#[derive(Default)]
pub struct Buffer {
    bytes: Vec<u8>,
    start: usize,
    /// Up to here there is no line break.
    searched: usize,
    end: usize,
    /// The last chunked body, put together.
    joined: Vec<u8>,
}

impl Buffer {
    /// Reads once. The end of the stream is an error.
    pub fn fill(&mut self, source: &mut impl Read) -> io::Result<()> {
        if self.start > 0 {
            self.bytes.copy_within(self.start..self.end, 0);
            (self.end, self.searched, self.start) =
                (self.end - self.start, self.searched.saturating_sub(self.start), 0);
        }
        self.bytes.resize(self.bytes.len().max(self.end * 2).max(1 << 16), 0);
        let count = source.read(&mut self.bytes[self.end..])?;
        self.end += count;
        if count == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
    }

    pub fn line(&mut self) -> Option<&[u8]> {
        let found = memchr::memchr(b'\n', &self.bytes[self.searched..self.end])
            .map(|index| self.searched + index);
        self.searched = found.map_or(self.end, |end| end + 1);
        let line = self.start..found?;
        self.start = self.searched;
        Some(&self.bytes[line])
    }

    /// The head and the body of a whole HTTP message.
    pub fn http(&mut self) -> Option<(&[u8], &[u8])> {
        let unread = &self.bytes[self.start..self.end];
        let (head, rest) = unread.split_at(memmem::find(unread, b"\r\n\r\n")? + 4);
        let length: usize = match header(head, "\r\ncontent-length: ") {
            Some(length) => length.parse().ok()?,
            None if header(head, "\r\ntransfer-encoding: ").is_none() => 0,
            None => {
                // Nothing is copied until all of it is here.
                let length = chunks(rest, |_| {})?;
                self.joined.clear();
                chunks(rest, |chunk| self.joined.extend(chunk));
                self.start += head.len() + length;
                return Some((head, &self.joined));
            }
        };
        let body = rest.get(..length)?;
        self.start += head.len() + length;
        Some((head, body))
    }
}

/// Visits the chunks of a body, and gives its length on the wire if it is whole.
fn chunks(body: &[u8], mut visit: impl FnMut(&[u8])) -> Option<usize> {
    let mut rest = body;
    loop {
        let (digits, after) = rest.split_at(memchr::memchr(b'\r', rest)?);
        let size = usize::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
        rest = after.get(size + 4..)?;
        if size == 0 {
            return Some(body.len() - rest.len());
        }
        visit(&after[2..size + 2]);
    }
}

/// The rest of the line of `head` that follows `start`. hyper writes names in lower case.
pub fn header<'a>(head: &'a [u8], start: &str) -> Option<&'a str> {
    let rest = after(head, start)?;
    str::from_utf8(&rest[..memchr::memchr(b'\r', rest)?]).ok()
}

/// What follows the first `key` in `text`.
pub fn after<'a>(text: &'a [u8], key: &str) -> Option<&'a [u8]> {
    Some(&text[memmem::find(text, key.as_bytes())? + key.len()..])
}
