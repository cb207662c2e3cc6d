//! Checked text to a user's types, with no tree between.
//!
//! A type must be told just what the reader of a tree would tell it. Where that is not sure, as with
//! a repeated key, and at any error, this gives up and the value is read again from its tree. So
//! none of the errors here is ever seen.

use alloc::{borrow::Cow, vec::Vec};
use core::cell::Cell;

use serde::{
    Deserializer,
    de::{self, DeserializeSeed, IntoDeserializer, Visitor, value},
    forward_to_deserialize_any,
};

use super::{
    Number,
    bridge::VERBATIM,
    check::check,
    cursor::Cursor,
    visit::{KeyReader, visit_whole},
};
use crate::{Limits, ShapeError};

type Result<T> = core::result::Result<T, ShapeError>;

/// A deeper value is read from its tree, which takes less of the stack for each level.
const MAX_DEPTH: usize = 128;

/// Reads a text that has been checked. If this sets `gave_up`, its outcome means nothing.
pub(super) fn read<'a, S: DeserializeSeed<'a>>(
    text: &'a str,
    gave_up: &Cell<bool>,
    seed: S,
) -> Result<S::Value> {
    let cursor = Cursor { text, at: 0 };
    seed.deserialize(&mut Reader { cursor, keys: Vec::new(), depth: 0, gave_up })
}

struct Reader<'a, 'b> {
    cursor: Cursor<'a>,
    /// The keys so far of each object that is open.
    keys: Vec<&'a str>,
    depth: usize,
    gave_up: &'b Cell<bool>,
}

impl<'a> Reader<'a, '_> {
    #[cold]
    fn give_up(&self) -> ShapeError {
        self.gave_up.set(true);
        ShapeError::new("the value must be read from its tree")
    }

    /// Every outcome passes through here, since a type may drop an error and go on.
    #[inline(always)]
    fn watch<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|_| self.gave_up.set(true))
    }

    #[inline]
    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.cursor.token(byte) { Ok(()) } else { Err(self.give_up()) }
    }

    /// Reads from after the opening quote.
    fn string(&mut self) -> Result<Cow<'a, str>> {
        self.cursor.string().map_err(|_| self.give_up())
    }

    /// A tree lends every string, and a type that buffers one can tell if it is not lent.
    fn lent_string(&mut self) -> Result<&'a str> {
        if let Cow::Borrowed(text) = self.string()? { Ok(text) } else { Err(self.give_up()) }
    }

    fn number(&mut self) -> Result<Number> {
        self.cursor.number().map_err(|_| self.give_up())
    }

    /// Steps over a value, and gives its text.
    fn skip(&mut self) -> Result<&'a [u8]> {
        let rest = self.cursor.rest();
        let len = match self.cursor.at {
            0 => rest.len(),
            _ => check(rest, Limits::MAX_DEPTH).ok_or_else(|| self.give_up())?.len,
        };
        self.cursor.at += len;
        Ok(&rest[..len])
    }

    /// Reads an item or a member's value, which the type need not look at.
    #[inline]
    fn inner<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value> {
        if self.depth == MAX_DEPTH {
            return Err(self.give_up());
        }
        self.cursor.skip_space();
        let start = self.cursor.at;
        self.depth += 1;
        let value = seed.deserialize(&mut *self);
        self.depth -= 1;
        if self.cursor.at == start {
            self.skip()?;
        }
        self.watch(value)
    }

    /// Whether a list has another entry. After a failure none has, which ends any loop.
    #[inline]
    fn has_next(&mut self, close: u8) -> bool {
        let has_next = self.cursor.token(b',') || self.cursor.peek() != Some(close);
        has_next && !self.gave_up.get()
    }

    /// Reads an object from after its brace.
    #[inline]
    fn object<T>(&mut self, visit: impl FnOnce(Members<'_, 'a, '_>) -> Result<T>) -> Result<T> {
        let first = self.keys.len();
        let value = visit(Members { reader: self, has_key: false });
        let value = self.watch(value)?;
        self.close_object(first).map(|()| value)
    }

    fn close_object(&mut self, first: usize) -> Result<()> {
        /// Up to this many keys, it is quicker to compare each pair than to sort them.
        const FEW: usize = 16;
        let keys = &mut self.keys[first..];
        let repeats = if keys.len() <= FEW {
            (1..keys.len()).any(|index| keys[..index].contains(&keys[index]))
        } else {
            keys.sort_unstable();
            keys.windows(2).any(|pair| pair[0] == pair[1])
        };
        self.keys.truncate(first);
        if repeats { Err(self.give_up()) } else { self.expect(b'}') }
    }
}

macro_rules! integers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            let number = self.number()?;
            self.watch(visit_whole(&number, number.whole(), visitor))
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Reader<'de, '_> {
    type Error = ShapeError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let cursor = &mut self.cursor;
        let value = if cursor.eat(b'"') {
            visitor.visit_borrowed_str(self.lent_string()?)
        } else if cursor.eat(b'{') {
            self.object(|members| visitor.visit_map(members))
        } else if cursor.eat(b'[') {
            visitor.visit_seq(Items(self)).and_then(|value| self.expect(b']').map(|()| value))
        } else if cursor.eat_word("true") {
            visitor.visit_bool(true)
        } else if cursor.eat_word("false") {
            visitor.visit_bool(false)
        } else if cursor.eat_word("null") {
            visitor.visit_unit()
        } else {
            let number = self.number()?;
            visit_whole(&number, number.spelled_whole(), visitor)
        };
        self.watch(value)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.expect(b'"')?;
        let value = match self.string()? {
            Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
            Cow::Owned(text) => visitor.visit_string(text),
        };
        self.watch(value)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_string(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let is_null = self.cursor.eat_word("null");
        let value = if is_null { visitor.visit_none() } else { visitor.visit_some(&mut *self) };
        self.watch(value)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        let value = match name {
            VERBATIM => visitor.visit_byte_buf(self.skip()?.to_vec()),
            _ => visitor.visit_newtype_struct(&mut *self),
        };
        self.watch(value)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if self.cursor.eat(b'"') {
            let variant = self.lent_string()?;
            return self.watch(visitor.visit_enum(variant.into_deserializer()));
        }
        self.expect(b'{')?;
        self.object(|members| visitor.visit_enum(value::MapAccessDeserializer::new(members)))
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.cursor.peek() {
            Some(b'{' | b'n') => self.deserialize_ignored_any(visitor),
            _ => Err(self.give_up()),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.skip()?;
        self.watch(visitor.visit_unit())
    }

    fn deserialize_i128<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
        Err(self.give_up())
    }

    fn deserialize_u128<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
        Err(self.give_up())
    }

    integers!(deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    integers!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    forward_to_deserialize_any! {
        bool f32 f64 char bytes byte_buf seq tuple tuple_struct map struct identifier
    }
}

struct Items<'r, 'a, 'b>(&'r mut Reader<'a, 'b>);

impl<'de> de::SeqAccess<'de> for Items<'_, 'de, '_> {
    type Error = ShapeError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.0.has_next(b']').then(|| self.0.inner(seed)).transpose()
    }
}

struct Members<'r, 'a, 'b> {
    reader: &'r mut Reader<'a, 'b>,
    /// Whether a key has been read whose value has not.
    has_key: bool,
}

impl<'de> de::MapAccess<'de> for Members<'_, 'de, '_> {
    type Error = ShapeError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let reader = &mut *self.reader;
        if core::mem::take(&mut self.has_key) {
            reader.skip()?;
        }
        if !reader.has_next(b'}') {
            return Ok(None);
        }
        reader.expect(b'"')?;
        let key = reader.lent_string()?;
        reader.expect(b':')?;
        reader.keys.push(key);
        self.has_key = true;
        reader.watch(seed.deserialize(KeyReader(key))).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        if !core::mem::take(&mut self.has_key) {
            return Err(self.reader.give_up());
        }
        self.reader.inner(seed)
    }
}
