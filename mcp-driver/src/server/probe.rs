//! Asking a type what it reads, with no value at hand and no bound but `Deserialize`.
//!
//! A type tells its deserializer what it wants next. The one here leads it down a path, notes what
//! it wants there, and fails.

use std::{
    cell::Cell,
    panic::{AssertUnwindSafe, catch_unwind},
};

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, Error as _, IntoDeserializer, Visitor,
    value::Error,
};

pub(super) type Names = &'static [&'static str];

/// What a type wants. An `Option` or a newtype wants what its content does.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Shape {
    /// It takes whatever comes, or nothing is known.
    #[default]
    Unknown,
    /// A string, a number or a boolean.
    Scalar,
    Sequence,
    Map,
    /// The names are in declared order, and include aliases.
    Struct(Names),
    Enum(Names),
}

/// The shape at the end of a path. A step names a field or a variant. Any step leads to the first
/// item of a sequence, and to a map's value under that key.
pub(super) fn shape<T: DeserializeOwned>(path: &[&str]) -> Shape {
    find::<T>(path).0
}

/// Also gives the name of the visitor's type, which tells one struct or enum from another.
fn find<T: DeserializeOwned>(path: &[&str]) -> (Shape, &'static str) {
    let found = Cell::default();
    survive(|| T::deserialize(Probe { path, found: &found, wrappers: 64 }));
    found.get()
}

/// Runs a type's own code on input that no client sent. One that panics on errors must not end the
/// program for that.
pub(super) fn survive<T>(read: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(read)).ok()
}

/// The fields of each struct in a type that [`structs_along`] can find.
#[cfg(feature = "schemars")]
pub(super) fn structs<T: DeserializeOwned>() -> Vec<Names> {
    structs_along::<T>(|_| true).into_iter().map(|(_, fields)| fields).collect()
}

/// The path to each struct in a type and its fields, along the paths for which `follows` holds.
///
/// It misses those that serde buffers: a struct that is flattened or has such a field, and those in
/// an enum that is not externally tagged. Of a tuple it sees only the first item.
#[cfg(feature = "schemars")]
pub(super) fn structs_along<T: DeserializeOwned>(
    follows: impl Fn(&[&str]) -> bool,
) -> Vec<(Vec<&'static str>, Names)> {
    /// A type such as `struct Tree(Vec<Tree>)` has no struct at which to stop.
    const MAX_DEPTH: usize = 32;
    let (mut structs, mut seen) = (Vec::new(), std::collections::BTreeSet::new());
    let mut paths = std::collections::VecDeque::from([Vec::new()]);
    while let Some(path) = paths.pop_front().filter(|path| path.len() < MAX_DEPTH) {
        let steps = match find::<T>(&path) {
            (Shape::Struct(fields), name) if seen.insert((name, fields)) => {
                structs.push((path.clone(), fields));
                fields
            }
            (Shape::Enum(variants), name) if seen.insert((name, variants)) => variants,
            (Shape::Sequence | Shape::Map, _) => &["1"],
            _ => &[],
        };
        let longer = steps.iter().map(|&step| [&path[..], &[step]].concat());
        paths.extend(longer.filter(|path| follows(path)));
    }
    structs
}

#[derive(Clone, Copy)]
struct Probe<'a> {
    path: &'a [&'a str],
    found: &'a Cell<(Shape, &'static str)>,
    /// How many more options and newtypes to look into. A recursive one would never end.
    wrappers: u8,
}

impl Probe<'_> {
    fn inside(self) -> Result<Self, Error> {
        Ok(Self { wrappers: self.wrappers.checked_sub(1).ok_or_else(stop)?, ..self })
    }

    fn wants<'de, V: Visitor<'de>>(self, shape: Shape, visitor: V) -> Result<V::Value, Error> {
        let Some((step, path)) = self.path.split_first() else {
            self.found.set((shape, std::any::type_name::<V>()));
            return Err(stop());
        };
        let step = Step { name: Some(step), rest: Probe { path, ..self } };
        match shape {
            Shape::Struct(_) | Shape::Map => visitor.visit_map(step),
            Shape::Sequence => visitor.visit_seq(step),
            Shape::Enum(_) => visitor.visit_enum(step),
            Shape::Scalar | Shape::Unknown => Err(stop()),
        }
    }
}

fn stop() -> Error {
    Error::custom("the type was only asked for its shape")
}

macro_rules! wants {
    ($shape:ident: $($method:ident($($ignored:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $ignored,)* visitor: V) -> Result<V::Value, Error> {
            self.wants(Shape::$shape, visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    wants! { Unknown:
        deserialize_any() deserialize_ignored_any() deserialize_identifier() deserialize_bytes()
        deserialize_byte_buf() deserialize_unit() deserialize_unit_struct(&'static str)
    }
    wants! { Scalar:
        deserialize_bool() deserialize_char() deserialize_str() deserialize_string()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_f32() deserialize_f64()
    }
    wants! { Sequence:
        deserialize_seq() deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize)
    }
    wants!(Map: deserialize_map());

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self.inside()?)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self.inside()?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.wants(Shape::Struct(fields), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.wants(Shape::Enum(variants), visitor)
    }
}

/// A map with one member, a sequence with one item, or a variant.
struct Step<'a> {
    name: Option<&'a str>,
    rest: Probe<'a>,
}

impl<'de> de::MapAccess<'de> for Step<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.name.take().map(|name| seed.deserialize(name.into_deserializer())).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.rest)
    }
}

impl<'de> de::SeqAccess<'de> for Step<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.name.take().map(|_| seed.deserialize(self.rest)).transpose()
    }
}

impl<'de, 'a> de::EnumAccess<'de> for Step<'a> {
    type Error = Error;
    type Variant = Probe<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Probe<'a>), Error> {
        Ok((seed.deserialize(self.name.unwrap_or_default().into_deserializer())?, self.rest))
    }
}

impl<'de> de::VariantAccess<'de> for Probe<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Err(stop())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.wants(Shape::Sequence, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Result<V::Value, Error> {
        self.wants(Shape::Struct(fields), visitor)
    }
}
