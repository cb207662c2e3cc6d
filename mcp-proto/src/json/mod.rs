//! A JSON value that loses nothing.
//!
//! `serde_json::Value` sorts keys or keeps them, and rounds numbers or keeps them, according to
//! features that any crate in a build can switch. It also refuses half a surrogate pair, which
//! JavaScript peers send whenever they truncate a string. This value behaves the same everywhere.

mod bridge;
mod check;
mod convert;
mod cursor;
mod decode;
mod direct;
mod keys;
mod lazy;
mod lenient;
mod number;
mod object;
mod parse;
mod repeats;
mod scan;
mod shorthand;
mod syntax_error;
mod visit;
mod write;

use alloc::{string::String, vec::Vec};
use core::{fmt, ops::Index};

pub(crate) use lazy::Lazy;
pub use number::Number;
pub(crate) use object::Member;
pub use object::Object;
pub(crate) use parse::{Parser, Part, parse_prefix, parse_within};
pub use repeats::Repeats;
pub use syntax_error::SyntaxError;
pub(crate) use write::write_string;

/// Any JSON value. Objects keep their key order and numbers keep their digits.
///
/// ```
/// use mcp_proto::Json;
///
/// let text = r#"{"z":1,"a":123456789012345678901234567890}"#;
/// let json: Json = text.parse()?;
/// assert_eq!(json["z"].as_u64(), Some(1));
/// assert_eq!(json.to_string(), text);
/// # Ok::<(), mcp_proto::SyntaxError>(())
/// ```
#[doc(alias = "JSONValue")]
#[derive(Clone, Default, PartialEq, Eq)]
pub enum Json {
    /// The value is `null`.
    #[default]
    Null,
    /// The value is `true` or `false`.
    Bool(bool),
    /// The value is a number, of any size.
    Number(Number),
    /// The value is a string.
    String(String),
    /// The value is an array.
    #[doc(alias = "JSONArray")]
    Array(Vec<Json>),
    /// The value is an object.
    Object(Object),
}

impl Json {
    /// The member `key`, if this is an object that has it.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.as_object()?.get(key)
    }

    /// Whether this is `null`.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The value, if this is a boolean.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(*value) } else { None }
    }

    /// The value, if this is a whole number that fits.
    pub fn as_u64(&self) -> Option<u64> {
        if let Self::Number(number) = self { number.as_u64() } else { None }
    }

    /// The value, if this is a whole number that fits.
    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Number(number) = self { number.as_i64() } else { None }
    }

    /// The nearest float, if this is a number.
    pub fn as_f64(&self) -> Option<f64> {
        if let Self::Number(number) = self { Some(number.as_f64()) } else { None }
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The items, if this is an array.
    pub fn as_array(&self) -> Option<&[Json]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// The members, if this is an object.
    pub fn as_object(&self) -> Option<&Object> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    /// The members, if this is an object.
    pub fn as_object_mut(&mut self) -> Option<&mut Object> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    /// The members, if this is an object.
    pub fn into_object(self) -> Option<Object> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    /// The text, if this is a string.
    pub fn into_string(self) -> Option<String> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// What an error message calls this value's type.
    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::Array(_) => "an array",
            Self::Object(_) => "an object",
        }
    }
}

/// A missing member, or a member of something that is not an object, is `null`.
impl Index<&str> for Json {
    type Output = Json;

    fn index(&self, key: &str) -> &Json {
        self.get(key).unwrap_or(&Json::Null)
    }
}

/// A missing item, or an item of something that is not an array, is `null`.
impl Index<usize> for Json {
    type Output = Json;

    fn index(&self, index: usize) -> &Json {
        self.as_array().and_then(|items| items.get(index)).unwrap_or(&Json::Null)
    }
}

/// Compact JSON, which never holds a line break.
impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.write(&mut text);
        f.write_str(&text)
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
