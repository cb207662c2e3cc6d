//! `Serialize` and `Deserialize` for values, so that they can sit inside a user's types.

use alloc::{
    string::{String, ToString},
    vec::Vec,
};
use core::fmt;

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, MapAccess, SeqAccess},
    ser,
};
use serde_json::value::RawValue;

use super::{Json, Number, Object, Part, parse::parse_as};
use crate::ShapeError;

/// Asks our own deserializer for a value as text, since serde's model has no large numbers.
pub(super) const VERBATIM: &str = "$mcp_proto::Json";
/// With `arbitrary_precision`, serde_json presents a number as a map with this one key.
const PRECISE_NUMBER: &str = "$serde_json::private::Number";

impl Json {
    /// Converts any serializable value to JSON.
    ///
    /// ```
    /// use mcp_proto::Json;
    ///
    /// assert_eq!(Json::encode(&("a", [1, 2]))?.to_string(), r#"["a",[1,2]]"#);
    /// # Ok::<(), mcp_proto::ShapeError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if the value's `Serialize` fails, if it has a map whose keys JSON cannot spell, or if
    /// it nests deeper than the default [`Limits`](crate::Limits) allow.
    pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Self, ShapeError> {
        let text = serde_json::to_string(value).map_err(ShapeError::new)?;
        parse_as(&text, Part::Payload).map_err(ShapeError::new)
    }

    /// The same definition with the bulk of its schemas as text, which is quick to copy and to write.
    #[doc(hidden)]
    #[must_use]
    pub fn packed(self) -> Self {
        parse_as(&self.to_string(), Part::Protocol).unwrap_or(self)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => serializer.serialize_bool(*value),
            Self::Number(number) => number.serialize(serializer),
            Self::String(text) => serializer.serialize_str(text),
            Self::Array(items) => serializer.collect_seq(items),
            Self::Object(object) => object.serialize(serializer),
        }
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

/// A number that no 64-bit type holds is passed as raw JSON, which only serde_json understands.
impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // An integer type has no negative zero.
        let whole = self.spelled_whole().filter(|whole| *self == Self::from(*whole));
        if let Some(value) = whole.and_then(|whole| i64::try_from(whole).ok()) {
            return serializer.serialize_i64(value);
        }
        if let Some(value) = whole.and_then(|whole| u64::try_from(whole).ok()) {
            return serializer.serialize_u64(value);
        }
        let (text, float) = (self.to_string(), self.as_f64());
        if text == alloc::format!("{float:?}") {
            return serializer.serialize_f64(float);
        }
        RawValue::from_string(text).map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(VERBATIM, AnyValue)
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Json::deserialize(deserializer)?.try_into().map_err(de::Error::custom)
    }
}

struct AnyValue;

macro_rules! visit {
    ($($method:ident($source:ty)),*) => {$(
        fn $method<E>(self, value: $source) -> Result<Json, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> de::Visitor<'de> for AnyValue {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    visit!(visit_bool(bool), visit_f64(f64), visit_str(&str), visit_string(String));
    visit!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_none<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Json, D::Error> {
        inner.deserialize_any(self)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Json, D::Error> {
        inner.deserialize_any(self)
    }

    /// The answer to [`VERBATIM`]. The text was a value already, so its depth has been checked.
    fn visit_byte_buf<E: de::Error>(self, text: Vec<u8>) -> Result<Json, E> {
        let text = String::from_utf8(text).map_err(E::custom)?;
        Ok(super::parse_prefix(&text, crate::Limits::MAX_DEPTH).map_err(E::custom)?.0)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Json, A::Error> {
        core::iter::from_fn(|| items.next_element::<Json>().transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Json, A::Error> {
        let object: Object =
            core::iter::from_fn(|| members.next_entry::<String, Json>().transpose())
                .collect::<Result<_, _>>()?;
        match object[PRECISE_NUMBER].as_str().map(str::parse) {
            Some(Ok(number @ Json::Number(_))) if object.len() == 1 => Ok(number),
            _ => Ok(object.into()),
        }
    }
}
