//! Values to a user's types, with errors that name the field.

use alloc::{collections::BTreeMap, string::ToString};
use core::cell::Cell;

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, Error as _, IntoDeserializer, Visitor, value},
    forward_to_deserialize_any,
};

use super::{
    Json, Member,
    bridge::VERBATIM,
    direct,
    lenient::Unquoter,
    visit::{KeyReader, parsed, visit_whole},
};
use crate::ShapeError;

impl Json {
    /// Reads this value as any deserializable type. An error gives the path to the field at fault.
    ///
    /// ```
    /// use mcp_proto::Json;
    ///
    /// #[derive(Debug, serde::Deserialize)]
    /// struct Arguments {
    ///     sizes: Vec<u32>,
    /// }
    ///
    /// let good: Json = r#"{"sizes":[1,2]}"#.parse()?;
    /// assert_eq!(good.decode::<Arguments>()?.sizes, [1, 2]);
    /// let bad: Json = r#"{"sizes":[1,"two"]}"#.parse()?;
    /// assert_eq!(bad.decode::<Arguments>().unwrap_err().path(), "sizes[1]");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if the value does not have the shape that `T` needs, as when a field is missing or has
    /// another type.
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T, ShapeError> {
        let gave_up = Cell::new(false);
        let mut result = T::deserialize(Reader(self, Mode::Direct(&gave_up)));
        if gave_up.get() {
            drop(result);
            result = T::deserialize(Reader(self, Mode::Tree));
        }
        result.map_err(|mut error| {
            error.take_refused();
            error
        })
    }
}

/// How a value is read.
#[derive(Clone, Copy)]
pub(super) enum Mode<'a, 'b> {
    /// A member that is still text is read from that. If that sets the flag, the outcome is void.
    Direct(&'b Cell<bool>),
    /// Every member that is read is built first.
    Tree,
    /// Likewise, and a string that the type refuses is read as the JSON in it.
    Lenient(&'a Unquoter<'a>),
}

pub(super) struct Reader<'a, 'b>(pub(super) &'a Json, pub(super) Mode<'a, 'b>);

impl<'a> Reader<'a, '_> {
    /// Reads an item or a member's value.
    #[inline]
    fn read<S: DeserializeSeed<'a>>(self, seed: S) -> Result<S::Value, ShapeError> {
        let Self(value, mode) = self;
        let unquoter = if let Mode::Lenient(unquoter) = mode { Some(unquoter) } else { None };
        let result = seed.deserialize(Self(unquoter.map_or(value, |it| it.enter(value)), mode));
        if let Some(unquoter) = unquoter {
            unquoter.leave(value, result.is_err());
        }
        result
    }

    /// The reader for a type that allows no string.
    #[inline]
    fn unquoted(self) -> Self {
        let Mode::Lenient(unquoter) = self.1 else { return self };
        Self(unquoter.unquote(self.0), self.1)
    }
}

/// JSON Schema counts `3.0` as an integer, and models do write it.
macro_rules! integers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ShapeError> {
            match self.unquoted() {
                Self(Json::Number(number), _) => visit_whole(number, number.whole(), visitor),
                other => other.deserialize_any(visitor),
            }
        }
    )*};
}

macro_rules! never_strings {
    ($($method:ident($($ignored:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(
            self,
            $(_: $ignored,)*
            visitor: V,
        ) -> Result<V::Value, ShapeError> {
            self.unquoted().deserialize_any(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'de, '_> {
    type Error = ShapeError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ShapeError> {
        match self.0 {
            Json::Null => visitor.visit_unit(),
            Json::Bool(value) => visitor.visit_bool(*value),
            Json::Number(number) => visit_whole(number, number.spelled_whole(), visitor),
            Json::String(text) => visitor.visit_borrowed_str(text),
            Json::Object(object) => visitor.visit_map(Members::new(&object.0, self.1)),
            Json::Array(all) => {
                let mut items = Items { all, next: 0, mode: self.1 };
                let value = visitor.visit_seq(&mut items)?;
                if items.next < all.len() {
                    return Err(ShapeError::invalid_length(all.len(), &"fewer items"));
                }
                Ok(value)
            }
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ShapeError> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, ShapeError> {
        if name == VERBATIM {
            return visitor.visit_byte_buf(self.0.to_string().into_bytes());
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ShapeError> {
        match self.0 {
            Json::String(variant) => visitor.visit_enum(variant.as_str().into_deserializer()),
            Json::Object(object) if object.len() == 1 => {
                let members = Members::new(&object.0, self.1);
                visitor.visit_enum(value::MapAccessDeserializer::new(members))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    /// A tool without arguments takes `()` or a unit struct, and is called with `{}`.
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ShapeError> {
        match self.0 {
            Json::Object(_) => visitor.visit_unit(),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, ShapeError> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ShapeError> {
        visitor.visit_unit()
    }

    integers!(deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    integers!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    parsed!(|this: &Self| this.0.to_string() =>
        deserialize_i128 visit_i128, deserialize_u128 visit_u128);
    never_strings! {
        deserialize_bool() deserialize_f32() deserialize_f64() deserialize_seq() deserialize_map()
        deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize)
        deserialize_struct(&'static str, &'static [&'static str])
    }
    forward_to_deserialize_any!(char str string bytes byte_buf identifier);
}

struct Items<'a, 'b> {
    all: &'a [Json],
    next: usize,
    mode: Mode<'a, 'b>,
}

impl<'de> de::SeqAccess<'de> for Items<'de, '_> {
    type Error = ShapeError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, ShapeError> {
        let index = self.next;
        let Some(item) = self.all.get(index) else { return Ok(None) };
        self.next += 1;
        Reader(item, self.mode).read(seed).map(Some).map_err(|error| error.in_item(index))
    }
}

struct Members<'a, 'b> {
    rest: &'a [Member],
    current: Option<&'a Member>,
    /// If there are many members: for each key, how many follow the last that has it.
    last: BTreeMap<&'a str, usize>,
    mode: Mode<'a, 'b>,
}

impl<'a, 'b> Members<'a, 'b> {
    /// Up to this many, it is quicker to look through the rest for each key.
    const FEW: usize = 32;

    fn new(rest: &'a [Member], mode: Mode<'a, 'b>) -> Self {
        let mut last = BTreeMap::new();
        if rest.len() > Self::FEW {
            last.extend(rest.iter().map(|(key, _)| &**key).zip((0..rest.len()).rev()));
        }
        Self { rest, current: None, last, mode }
    }

    /// The next member whose key does not come again.
    fn advance(&mut self) -> Option<&'a Member> {
        loop {
            let member @ (key, _) = self.rest.split_off_first()?;
            let is_last = match self.last.get(&**key) {
                Some(following) => *following == self.rest.len(),
                None => self.rest.iter().all(|(later, _)| later != key),
            };
            if is_last {
                return Some(member);
            }
        }
    }
}

impl<'de> de::MapAccess<'de> for Members<'de, '_> {
    type Error = ShapeError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, ShapeError> {
        self.current = self.advance();
        self.current.map(|(key, _)| seed.deserialize(KeyReader(key))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, ShapeError> {
        let (key, value) = self.current.ok_or_else(|| ShapeError::new("a value has no key"))?;
        let result = match (value.json_text(), self.mode) {
            (Some(text), Mode::Direct(gave_up)) => direct::read(text, gave_up, seed),
            _ => Reader(value.get(), self.mode).read(seed),
        };
        result.map_err(|error| error.in_member(key))
    }
}
