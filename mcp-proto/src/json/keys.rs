//! The keys that so many messages have that they are read without an allocation, and without a search
//! for their end. Each function here reads from after the opening quote.

use super::cursor::Cursor;
use crate::names::{TASKS_EXTENSION, meta};

/// The keys of `_meta` whose values a modern peer repeats in every message.
pub(super) const REPEATED: [&str; 4] =
    [meta::PROTOCOL_VERSION, meta::CLIENT_INFO, meta::CLIENT_CAPABILITIES, meta::SERVER_INFO];

/// Gives the value for the first of the keys that comes next. Written out, each comparison is of a
/// known length, and takes a few instructions.
macro_rules! first_of {
    ($cursor:ident: $($key:expr => $value:expr),*) => {
        $(if $cursor.eat_string($key) { Some($value) } else)* { None }
    };
    ($cursor:ident: $($key:expr),*) => {
        first_of!($cursor: $($key => $key),*)
    };
}

/// Reads one of [`REPEATED`], and gives its index.
#[inline(always)]
pub(super) fn repeated_key(cursor: &mut Cursor<'_>) -> Option<usize> {
    cursor.rest().starts_with(b"io.m").then_some(())?;
    first_of!(cursor: REPEATED[0] => 0, REPEATED[1] => 1, REPEATED[2] => 2, REPEATED[3] => 3)
}

#[inline(always)]
pub(super) fn common_key(cursor: &mut Cursor<'_>) -> Option<&'static str> {
    match cursor.peek()? {
        b'_' => first_of!(cursor: "_meta"),
        b'a' => first_of!(cursor: "arguments"),
        b'c' => first_of!(cursor: "content"),
        b'd' => first_of!(cursor: "description"),
        b'e' => first_of!(cursor: "extensions"),
        b'i' => first_of!(cursor: "id", "isError", "inputSchema", TASKS_EXTENSION),
        b'j' => first_of!(cursor: "jsonrpc"),
        b'm' => first_of!(cursor: "method"),
        b'n' => first_of!(cursor: "name"),
        b'p' => first_of!(cursor: meta::PROGRESS_TOKEN, "params", "properties"),
        b'r' => first_of!(cursor: "resultType", "result", "required"),
        b's' => first_of!(cursor: "structuredContent"),
        b't' => first_of!(cursor: "type", "text"),
        b'v' => first_of!(cursor: "version"),
        _ => None,
    }
}
