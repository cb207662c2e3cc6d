//! Structs that read an object leniently and write it back as it came.
//!
//! serde's derives cannot do this: they drop unknown members or lose their order, and one optional
//! member of the wrong type fails the whole value.

use alloc::vec::Vec;
use core::fmt;

use super::shape::{Shape, mismatch};
use crate::{
    Json, Object, ShapeError,
    json::{Lazy, Member},
};

/// Where each of a struct's `N` known members stood, counted from 1.
#[derive(Clone, Copy, Eq)]
pub(crate) struct Places<const N: usize>([u32; N]);

const UNPLACED: u32 = 0;
const ABSENT: u32 = u32::MAX;

impl<const N: usize> Places<N> {
    /// The places of a value that was read with its first `count` fields, in order, and nothing else.
    pub(crate) fn leading(count: u32) -> Self {
        Self(core::array::from_fn(|index| {
            Some(index as u32 + 1).filter(|it| *it <= count).unwrap_or(ABSENT)
        }))
    }

    /// Whether the members are written in the order of the fields.
    pub(crate) fn are_in_order(&self) -> bool {
        self.0.is_sorted()
    }
}

impl<const N: usize> Default for Places<N> {
    fn default() -> Self {
        Self([UNPLACED; N])
    }
}

/// Order is no part of a value.
impl<const N: usize> PartialEq for Places<N> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<const N: usize> fmt::Debug for Places<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

pub(crate) fn members(json: &Json) -> Result<&Object, ShapeError> {
    json.as_object().ok_or_else(|| mismatch("an object", json))
}

pub(crate) fn check_member<T: Shape>(object: &Object, key: &str) -> Result<(), ShapeError> {
    match object.member(key) {
        Some(Lazy::TextBlock(..)) if T::FROM_TEXT_BLOCK.is_some() => Ok(()),
        Some(value) => T::check(value.get()).map_err(|error| error.in_member(key)),
        None => Err(ShapeError::new(format_args!("missing field `{key}`"))),
    }
}

/// Takes the known members out of an object, in the order of their declaration.
pub(crate) struct Reader<const N: usize> {
    object: Object,
    places: [u32; N],
    next: usize,
}

impl<const N: usize> Reader<N> {
    pub(crate) fn new(object: Object) -> Self {
        Self { object, places: [ABSENT; N], next: 0 }
    }

    pub(crate) fn take<T: Shape>(&mut self, key: &str) -> Option<T> {
        self.next += 1;
        let index = self.object.position(key)?;
        let (value, place) = (&mut self.object.0[index].1, u32::try_from(index + 1).ok()?);
        if let (Some(list), Lazy::TextBlock(text, _)) = (T::FROM_TEXT_BLOCK, &mut *value) {
            self.places[self.next - 1] = place;
            return Some(list(core::mem::take(text).into()));
        }
        let value = value.get_mut();
        T::check(value).ok()?;
        self.places[self.next - 1] = place;
        T::build(core::mem::take(value))
    }

    /// What was not taken, and where the rest stood.
    pub(crate) fn finish(mut self) -> (Object, Places<N>) {
        let mut place = 0;
        self.object.0.retain(|_| {
            place += 1;
            !self.places.contains(&place)
        });
        (self.object, Places(self.places))
    }
}

/// Puts the known members back among the others, in the order of their declaration.
pub(crate) struct Writer<const N: usize> {
    known: Vec<Member>,
    /// The places of `known`, which is kept sorted by them.
    taken: [u32; N],
    places: Places<N>,
    next: usize,
}

impl<const N: usize> Writer<N> {
    pub(crate) fn new(places: Places<N>) -> Self {
        Self { known: Vec::with_capacity(N.min(4)), taken: [ABSENT; N], places, next: 0 }
    }

    #[inline]
    pub(crate) fn put<T: Shape>(&mut self, key: &'static str, value: Option<T>) {
        let place = self.places.0[self.next];
        self.next += 1;
        let Some(value) = value else { return };
        self.insert(place, key, value.into_member());
    }

    fn insert(&mut self, place: u32, key: &'static str, value: Lazy) {
        let count = self.known.len();
        if self.taken[..count].last().is_none_or(|last| *last <= place) {
            self.taken[count] = place;
            return self.known.push((key.into(), value));
        }
        let index = self.taken[..count].partition_point(|other| *other <= place);
        self.taken.copy_within(index..count, index + 1);
        self.taken[index] = place;
        self.known.insert(index, (key.into(), value));
    }

    /// A member that was missing stays missing until it is given a value.
    pub(crate) fn put_defaulted<T: Shape + Default + PartialEq>(
        &mut self,
        key: &'static str,
        value: T,
    ) {
        let stays_missing = self.places.0[self.next] == ABSENT && value == T::default();
        self.put(key, (!stays_missing).then_some(value));
    }

    pub(crate) fn finish(self, mut extra: Object) -> Object {
        extra.0.retain(|(key, _)| self.known.iter().all(|(known, _)| known != key));
        if extra.is_empty() {
            return Object(self.known);
        }
        for (count, (member, place)) in self.known.into_iter().zip(self.taken).enumerate() {
            let index = (place as usize).saturating_sub(1).max(count).min(extra.len());
            extra.0.insert(index, member);
        }
        extra
    }
}

/// Declares a struct with its constructor, setters and conversions.
///
/// - `required` members must be there, and are the arguments of `new`.
/// - `defaulted` members are required by the specification, but peers leave them out.
/// - `optional` members of the wrong type stay in `extra` and do no harm.
/// - `tagged` gives the value of a `type` member that must be there.
macro_rules! record {
    (
        $(#[$doc:meta])*
        pub struct $name:ident $(tagged $tag:literal)? {
            $(required { $($(#[$r_doc:meta])* $r:ident: $r_type:ty = $r_key:literal,)* })?
            $(defaulted { $($(#[$d_doc:meta])* $d:ident: $d_type:ty = $d_key:literal,)* })?
            $(optional { $($(#[$o_doc:meta])* $o:ident: $o_type:ty = $o_key:literal,)* })?
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            $($(
                $(#[$r_doc])*
                #[doc = concat!("\n\nIn JSON it is `", $r_key, "`.")]
                pub $r: $r_type,
            )*)?
            $($(
                $(#[$d_doc])*
                #[doc = concat!("\n\nIn JSON it is `", $d_key, "`.")]
                pub $d: $d_type,
            )*)?
            $($(
                $(#[$o_doc])*
                #[doc = concat!("\n\nIn JSON it is `", $o_key, "`.")]
                pub $o: Option<$o_type>,
            )*)?
            /// The members that this crate does not know, or that had the wrong type.
            pub extra: $crate::Object,
            places: $crate::types::record::Places<
                { [$($tag,)? $($($r_key,)*)? $($($d_key,)*)? $($($o_key,)*)?].len() },
            >,
        }

        #[allow(clippy::new_without_default, reason = "those without arguments derive it")]
        impl $name {
            /// Makes a value that has only the required fields. Each other field has a setter.
            pub fn new($($($r: impl Into<$r_type>),*)?) -> Self {
                Self {
                    $($($r: $r.into(),)*)?
                    $($($d: Default::default(),)*)?
                    $($($o: None,)*)?
                    extra: $crate::Object::new(),
                    places: Default::default(),
                }
            }

            $($(
                #[doc = concat!("Sets `", stringify!($d), "`.")]
                #[must_use]
                pub fn $d(mut self, value: impl Into<$d_type>) -> Self {
                    self.$d = value.into();
                    self
                }
            )*)?

            $($(
                #[doc = concat!("Sets `", stringify!($o), "`.")]
                #[must_use]
                pub fn $o(mut self, value: impl Into<$o_type>) -> Self {
                    self.$o = Some(value.into());
                    self
                }
            )*)?
        }

        impl $crate::types::shape::Shape for $name {
            fn check(json: &$crate::Json) -> Result<(), $crate::ShapeError> {
                let _object = $crate::types::record::members(json)?;
                $(if _object["type"] != $tag {
                    return Err($crate::ShapeError::new(concat!("expected ", $tag)).in_member("type"));
                })?
                $($($crate::types::record::check_member::<$r_type>(_object, $r_key)?;)*)?
                $($(if _object.has($d_key) {
                    $crate::types::record::check_member::<$d_type>(_object, $d_key)?;
                })*)?
                Ok(())
            }

            fn build(json: $crate::Json) -> Option<Self> {
                let mut reader = $crate::types::record::Reader::new(json.into_object()?);
                $(reader.take::<$crate::Json>("type").filter(|tag| *tag == $tag)?;)?
                $($(let $r = reader.take($r_key)?;)*)?
                $($(let $d = reader.take($d_key).unwrap_or_default();)*)?
                $($(let $o = reader.take($o_key);)*)?
                let (extra, places) = reader.finish();
                Some(Self { $($($r,)*)? $($($d,)*)? $($($o,)*)? extra, places })
            }

            fn into_json(self) -> $crate::Json {
                $crate::Json::Object(self.into())
            }
        }

        impl From<$name> for $crate::Object {
            fn from(value: $name) -> Self {
                let mut writer = $crate::types::record::Writer::new(value.places);
                $(writer.put("type", Some($crate::Json::from($tag)));)?
                $($(writer.put($r_key, Some(value.$r));)*)?
                $($(writer.put_defaulted($d_key, value.$d);)*)?
                $($(writer.put($o_key, value.$o);)*)?
                writer.finish(value.extra)
            }
        }

        $crate::types::shape::conversions!($name);
    };
}
pub(crate) use record;
