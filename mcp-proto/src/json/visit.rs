//! What the readers of a tree and of a text both tell a type: numbers, and the keys of maps.

use serde::{
    Deserializer,
    de::{IntoDeserializer, Visitor},
    forward_to_deserialize_any,
};

use super::Number;
use crate::ShapeError;

#[inline]
pub(super) fn visit_whole<'de, V: Visitor<'de>>(
    number: &Number,
    whole: Option<i128>,
    visitor: V,
) -> Result<V::Value, ShapeError> {
    match whole.map(|whole| (u64::try_from(whole), i64::try_from(whole))) {
        Some((Ok(value), _)) => visitor.visit_u64(value),
        Some((_, Ok(value))) => visitor.visit_i64(value),
        _ => match number.as_f64() {
            value if value.is_finite() => visitor.visit_f64(value),
            _ => Err(ShapeError::new("the number is out of range")),
        },
    }
}

macro_rules! parsed {
    ($text:expr => $($method:ident $visit:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ShapeError> {
            match $text(&self).parse() {
                Ok(value) => visitor.$visit(value),
                Err(_) => self.deserialize_any(visitor),
            }
        }
    )*};
}
pub(super) use parsed;

/// Keys are strings, but a map may be keyed by numbers, enums or newtypes.
pub(super) struct KeyReader<'a>(pub(super) &'a str);

impl<'de> Deserializer<'de> for KeyReader<'de> {
    type Error = ShapeError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ShapeError> {
        visitor.visit_borrowed_str(self.0)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, ShapeError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ShapeError> {
        visitor.visit_enum(self.0.into_deserializer())
    }

    parsed!(|this: &Self| this.0 => deserialize_bool visit_bool,
        deserialize_i8 visit_i8, deserialize_i16 visit_i16, deserialize_i32 visit_i32,
        deserialize_i64 visit_i64, deserialize_i128 visit_i128,
        deserialize_u8 visit_u8, deserialize_u16 visit_u16, deserialize_u32 visit_u32,
        deserialize_u64 visit_u64, deserialize_u128 visit_u128);
    forward_to_deserialize_any! {
        f32 f64 char str string bytes byte_buf option unit unit_struct seq tuple tuple_struct map
        struct identifier ignored_any
    }
}
