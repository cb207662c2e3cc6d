//! JSON values as JSON Schema sees them: `1` is `1.0`, and members have no order.

use alloc::string::String;
use core::cmp::Ordering;
use core::fmt::{self, Write};

use mcp_proto::{Json, Number};

/// Roughly the length of the value's text.
pub(crate) fn size(value: &Json) -> usize {
    match value {
        Json::String(text) => 2 + text.len(),
        Json::Array(items) => 2 + items.iter().map(size).sum::<usize>(),
        Json::Object(members) => {
            2 + members.iter().map(|(name, value)| 4 + name.len() + size(value)).sum::<usize>()
        }
        Json::Number(number) if number.as_i64().is_none() => alloc::format!("{number}").len(),
        _ => 4,
    }
}

/// A text that two values share exactly if they are equal.
pub(crate) fn canonical(value: &Json) -> String {
    let mut text = String::new();
    // Writing to a `String` cannot fail.
    let _ = write_canonical(value, &mut text);
    text
}

fn write_canonical(value: &Json, out: &mut String) -> fmt::Result {
    match value {
        Json::Number(number) => match whole(number) {
            Some(whole) => write!(out, "{whole},"),
            None => write!(out, "{:?},", number.as_f64()),
        },
        Json::Array(items) => {
            out.push('[');
            items.iter().try_for_each(|item| write_canonical(item, out))?;
            out.write_char(']')
        }
        Json::Object(members) => {
            out.push('{');
            for (name, value) in members.sorted() {
                write!(out, "{name:?}")?;
                write_canonical(value, out)?;
            }
            out.write_char('}')
        }
        other => write!(out, "{other},"),
    }
}

pub(crate) fn whole(number: &Number) -> Option<i128> {
    number.as_i64().map(i128::from).or_else(|| number.as_u64().map(i128::from))
}

pub(crate) fn compare(a: &Number, b: &Number) -> Ordering {
    match (whole(a), whole(b)) {
        (Some(a), Some(b)) => a.cmp(&b),
        _ => a.as_f64().partial_cmp(&b.as_f64()).unwrap_or(Ordering::Equal),
    }
}

/// The longest start of `text` that has at most `bytes` bytes.
pub(crate) fn start_of(text: &str, bytes: usize) -> &str {
    let end = (0..=bytes.min(text.len())).rfind(|&end| text.is_char_boundary(end));
    &text[..end.unwrap_or(0)]
}

/// Text that takes a limited number of bytes, and then stops whoever is writing it.
pub(crate) struct Clipped {
    text: String,
    room: usize,
}

impl Clipped {
    /// Gives what `write` writes, with `…` in place of all that is past `bytes`.
    pub(crate) fn to(bytes: usize, write: impl FnOnce(&mut Self) -> fmt::Result) -> String {
        let mut clipped = Self { text: String::new(), room: bytes };
        if write(&mut clipped).is_err() {
            clipped.text.push('…');
        }
        clipped.text
    }
}

impl Write for Clipped {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let start = start_of(text, self.room);
        self.text.push_str(start);
        self.room -= start.len();
        if start.len() == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

pub(crate) fn clip(text: &str, bytes: usize) -> String {
    Clipped::to(bytes, |out| out.write_str(text))
}

/// Writes a value as JSON. Unlike its `Display`, this ends as soon as `out` is full.
pub(crate) fn write_json(value: &Json, out: &mut Clipped) -> fmt::Result {
    match value {
        Json::String(text) => write_string(text, out),
        Json::Array(items) => write_list(['[', ']'], items, out, write_json),
        Json::Object(members) => write_list(['{', '}'], members.iter(), out, |member, out| {
            write_string(member.0, out)?;
            out.write_char(':')?;
            write_json(member.1, out)
        }),
        other => write!(out, "{other}"),
    }
}

pub(crate) fn write_string(text: &str, out: &mut Clipped) -> fmt::Result {
    write!(out, "{}", Json::from(start_of(text, out.room + 4)))
}

pub(crate) fn write_list<T>(
    [open, close]: [char; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Clipped,
    mut write: impl FnMut(T, &mut Clipped) -> fmt::Result,
) -> fmt::Result {
    out.write_char(open)?;
    for (index, item) in items.into_iter().enumerate() {
        out.write_str(if index == 0 { "" } else { "," })?;
        write(item, out)?;
    }
    out.write_char(close)
}
