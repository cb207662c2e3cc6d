//! Values from plain Rust values, and to and from those of `serde_json`.

use alloc::{
    string::{String, ToString},
    vec::Vec,
};

use serde_json::{Map, Value};

use super::{Json, Number, Object};
use crate::ShapeError;

macro_rules! wrap {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Json {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
wrap!(bool => Bool, f64 => Number, Number => Number, Object => Object);
wrap!(String => String, &str => String, &String => String);

/// `null`, which as arguments or parameters means none.
impl From<()> for Json {
    fn from((): ()) -> Self {
        Self::Null
    }
}

impl<T: Into<Json>> From<Option<T>> for Json {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Json>> From<Vec<T>> for Json {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Json>> FromIterator<T> for Json {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(value) => value.into(),
            Value::Number(number) => Number::from_text(&number.to_string()).into(),
            Value::String(text) => text.into(),
            Value::Array(items) => items.into(),
            Value::Object(members) => members.into(),
        }
    }
}

impl From<Map<String, Value>> for Json {
    fn from(members: Map<String, Value>) -> Self {
        Self::Object(members.into())
    }
}

impl From<Map<String, Value>> for Object {
    fn from(members: Map<String, Value>) -> Self {
        members.into_iter().collect()
    }
}

impl TryFrom<Value> for Object {
    type Error = ShapeError;

    fn try_from(value: Value) -> Result<Self, ShapeError> {
        Json::from(value).try_into()
    }
}

/// It keeps what `serde_json` would of the same text. Without that crate's `preserve_order`, keys
/// are sorted. Without its `arbitrary_precision`, a number that no 64-bit type holds is rounded, and
/// one beyond the range of `f64` becomes `null`.
///
/// ```
/// use mcp_proto::Json;
/// use serde_json::{Value, json};
///
/// let value = json!({ "sizes": [1, 2.5] });
/// assert_eq!(Value::from(Json::from(value.clone())), value);
/// ```
impl From<Json> for Value {
    fn from(json: Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(value) => value.into(),
            Json::Number(number) => number.to_string().parse().map_or(Self::Null, Self::Number),
            Json::String(text) => text.into(),
            Json::Array(items) => items.into(),
            Json::Object(members) => members.into(),
        }
    }
}

/// As from [`Json`].
impl From<Object> for Value {
    fn from(members: Object) -> Self {
        Self::Object(members.into())
    }
}

/// As from [`Json`] to a [`Value`].
impl From<Object> for Map<String, Value> {
    fn from(members: Object) -> Self {
        members.into_iter().map(|(key, value)| (key.into_owned(), value.into())).collect()
    }
}

impl PartialEq<&str> for Json {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == Some(other)
    }
}
