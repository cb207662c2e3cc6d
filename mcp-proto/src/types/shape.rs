//! How typed values are read from JSON and written back.

use alloc::{boxed::Box, string::String, vec::Vec};

use crate::{Json, Number, Object, RpcError, ShapeError, json::Lazy};

/// Checking is apart from building so that a value of the wrong shape can be kept as it came.
pub(crate) trait Shape: Sized {
    fn check(json: &Json) -> Result<(), ShapeError>;
    /// Gives a value for any JSON that passes `check`.
    fn build(json: Json) -> Option<Self>;
    fn into_json(self) -> Json;

    /// Only a block of content has this, which makes one of plain text.
    const FROM_TEXT: Option<fn(String) -> Self> = None;
    /// Only a list of content has this, which makes one of a [`Lazy::TextBlock`].
    const FROM_TEXT_BLOCK: Option<fn(String) -> Self> = None;

    /// The text of a block of content that has nothing else.
    fn plain_text(&mut self) -> Option<&mut String> {
        None
    }

    fn into_member(self) -> Lazy {
        self.into_json().into()
    }

    fn read(json: Json) -> Result<Self, ShapeError> {
        Self::check(&json)?;
        Self::build(json).ok_or_else(|| ShapeError::new("the value has the wrong shape"))
    }
}

pub(crate) fn mismatch(expected: &str, found: &Json) -> ShapeError {
    ShapeError::new(format_args!("expected {expected}, found {}", found.type_name()))
}

macro_rules! leaves {
    ($($leaf:ty, $name:literal, $fits:pat $(if $guard:expr)? => $build:expr;)*) => {$(
        impl Shape for $leaf {
            fn check(json: &Json) -> Result<(), ShapeError> {
                if matches!(json, $fits $(if $guard)?) { Ok(()) } else { Err(mismatch($name, json)) }
            }

            fn build(json: Json) -> Option<Self> {
                $build(json)
            }

            fn into_json(self) -> Json {
                self.into()
            }
        }
    )*};
}

leaves! {
    Json, "a value", _ => Some;
    String, "a string", Json::String(_) => Json::into_string;
    Object, "an object", Json::Object(_) => Json::into_object;
    bool, "a boolean", Json::Bool(_) => |json: Json| json.as_bool();
    u64, "a count", Json::Number(n) if n.as_u64().is_some() => |json: Json| json.as_u64();
    Number, "a number", Json::Number(_) => |json| if let Json::Number(n) = json { Some(n) } else { None };
    RpcError, "an error", Json::Object(_) => |json| Some(RpcError::from_json(json));
}

impl TryFrom<Json> for Object {
    type Error = ShapeError;

    fn try_from(json: Json) -> Result<Self, ShapeError> {
        Self::read(json)
    }
}

impl<T: Shape> Shape for Vec<T> {
    const FROM_TEXT_BLOCK: Option<fn(String) -> Self> = match T::FROM_TEXT {
        Some(_) => Some(|text| T::FROM_TEXT.map(|block| block(text)).into_iter().collect()),
        None => None,
    };

    #[inline]
    fn into_member(mut self) -> Lazy {
        let text = if let [only] = &mut self[..] { only.plain_text() } else { None };
        text.and_then(Lazy::text_block).unwrap_or_else(|| self.into_json().into())
    }

    fn check(json: &Json) -> Result<(), ShapeError> {
        let items = json.as_array().ok_or_else(|| mismatch("an array", json))?;
        let check = |(index, item)| T::check(item).map_err(|error| error.in_item(index));
        items.iter().enumerate().try_for_each(check)
    }

    fn build(json: Json) -> Option<Self> {
        let Json::Array(items) = json else { return None };
        items.into_iter().map(T::build).collect()
    }

    fn into_json(self) -> Json {
        // `collect` would reuse the list's block, and then have to shrink it.
        let mut items = Vec::with_capacity(self.len());
        items.extend(self.into_iter().map(T::into_json));
        Json::Array(items)
    }
}

impl<T: Shape> Shape for Box<T> {
    fn check(json: &Json) -> Result<(), ShapeError> {
        T::check(json)
    }

    fn build(json: Json) -> Option<Self> {
        T::build(json).map(Box::new)
    }

    fn into_json(self) -> Json {
        T::into_json(*self)
    }
}

/// Gives a [`Shape`] its public conversions.
macro_rules! conversions {
    ($name:ty) => {
        impl TryFrom<$crate::Json> for $name {
            type Error = $crate::ShapeError;

            fn try_from(json: $crate::Json) -> Result<Self, $crate::ShapeError> {
                $crate::types::shape::Shape::read(json)
            }
        }

        impl From<$name> for $crate::Json {
            fn from(value: $name) -> Self {
                $crate::types::shape::Shape::into_json(value)
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                $crate::Json::from(self.clone()).serialize(serializer)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
                $crate::Json::deserialize(source)?.try_into().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use conversions;

/// Declares an enum of strings that keeps the ones it does not know.
macro_rules! string_enum {
    ($(#[$doc:meta])* pub enum $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)*
            /// A value that this crate does not know.
            Other(alloc::string::String),
        }

        impl $name {
            /// The value as it is written.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $text,)*
                    Self::Other(text) => text,
                }
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                match text {
                    $($text => Self::$variant,)*
                    other => Self::Other(other.into()),
                }
            }
        }

        impl $crate::types::shape::Shape for $name {
            fn check(json: &$crate::Json) -> Result<(), $crate::ShapeError> {
                <alloc::string::String as $crate::types::shape::Shape>::check(json)
            }

            fn build(json: $crate::Json) -> Option<Self> {
                json.as_str().map(Self::from)
            }

            fn into_json(self) -> $crate::Json {
                self.as_str().into()
            }
        }

        $crate::types::shape::conversions!($name);
    };
}
pub(crate) use string_enum;
