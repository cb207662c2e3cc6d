//! Numbers that keep their digits.

use alloc::{boxed::Box, format, string::String};
use core::{fmt, ops::Deref};

/// A JSON number, written back exactly as it was read.
///
/// Two numbers are equal when they are spelled the same, so `1` is not `1.0`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Number(Repr);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Repr {
    Small(i64),
    /// Valid JSON that `Small` would not spell the same way.
    Text(Digits),
}

/// Nearly every float has no more characters than this, and so needs no allocation.
const SHORT: usize = 22;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Digits {
    Short([u8; SHORT], u8),
    Long(Box<str>),
}

impl Digits {
    fn new(text: &str) -> Self {
        let mut bytes = [0; SHORT];
        let Some(room) = bytes.get_mut(..text.len()) else { return Self::Long(text.into()) };
        room.copy_from_slice(text.as_bytes());
        Self::Short(bytes, text.len() as u8)
    }
}

impl Deref for Digits {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Short(bytes, size) => str::from_utf8(&bytes[..usize::from(*size)]).unwrap_or("0"),
            Self::Long(text) => text,
        }
    }
}

impl Number {
    /// `text` must be a JSON number.
    pub(super) fn from_text(text: &str) -> Self {
        match text.parse() {
            Ok(value) if text != "-0" => Self(Repr::Small(value)),
            _ => Self(Repr::Text(Digits::new(text))),
        }
    }

    /// The value, if it is whole and fits. `3.0` counts as whole.
    pub fn as_i64(&self) -> Option<i64> {
        self.whole()?.try_into().ok()
    }

    /// The value, if it is whole and fits. `3.0` counts as whole.
    pub fn as_u64(&self) -> Option<u64> {
        self.whole()?.try_into().ok()
    }

    /// The nearest float, which is infinite for a number past its range.
    pub fn as_f64(&self) -> f64 {
        match &self.0 {
            Repr::Small(value) => *value as f64,
            Repr::Text(text) => text.parse().unwrap_or_default(),
        }
    }

    #[inline]
    pub(super) fn whole(&self) -> Option<i128> {
        if let Repr::Small(value) = self.0 { Some(value.into()) } else { self.whole_of_text() }
    }

    fn whole_of_text(&self) -> Option<i128> {
        const EXACT: f64 = (1u64 << 53) as f64;
        self.spelled_whole().or_else(|| {
            let value = self.as_f64();
            (-EXACT < value && value < EXACT && value as i64 as f64 == value)
                .then_some(value as i128)
        })
    }

    /// The value, if it is written with neither fraction nor exponent.
    pub(super) fn spelled_whole(&self) -> Option<i128> {
        match &self.0 {
            Repr::Small(value) => Some((*value).into()),
            Repr::Text(text) => text.parse().ok(),
        }
    }

    /// What a number of this many characters takes on the heap.
    #[inline]
    pub(super) fn weight_of_digits(len: usize) -> usize {
        if len > SHORT { crate::budget::block(len) } else { 0 }
    }

    #[inline]
    pub(crate) fn weight(&self) -> usize {
        if let Repr::Text(Digits::Long(text)) = &self.0 {
            Self::weight_of_digits(text.len())
        } else {
            0
        }
    }

    pub(crate) fn write(&self, out: &mut String) {
        match &self.0 {
            Repr::Small(value) => out.push_str(itoa::Buffer::new().format(*value)),
            Repr::Text(text) => out.push_str(text),
        }
    }
}

macro_rules! from_integers {
    ($($integer:ty)*) => {$(
        impl From<$integer> for Number {
            fn from(value: $integer) -> Self {
                i64::try_from(value)
                    .map_or_else(|_| Self::from_text(&format!("{value}")), |small| Self(Repr::Small(small)))
            }
        }

        impl From<$integer> for super::Json {
            fn from(value: $integer) -> Self {
                Self::Number(value.into())
            }
        }
    )*};
}
from_integers!(i32 u32 i64 u64 usize i128 u128);

/// JSON has only finite numbers: an infinity becomes the largest float, and NaN becomes 0.
impl From<f64> for Number {
    fn from(value: f64) -> Self {
        let value = if value.is_nan() { 0.0 } else { value.clamp(f64::MIN, f64::MAX) };
        let text = format!("{value:?}");
        Self::from_text(text.strip_suffix(".0").unwrap_or(&text))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Small(value) => value.fmt(f),
            Repr::Text(text) => f.write_str(text),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
