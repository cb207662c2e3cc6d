//! Sets of JSON's types.

use core::fmt;
use core::ops::{BitAnd, BitOr};

use mcp_proto::Json;

/// The types that a value may have. `number` is the whole numbers and the fractions together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Types(u8);

impl Types {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const STRING: Self = Self(1);
    pub(crate) const INTEGER: Self = Self(2);
    pub(crate) const FRACTION: Self = Self(4);
    pub(crate) const NUMBER: Self = Self(2 | 4);
    pub(crate) const BOOLEAN: Self = Self(8);
    pub(crate) const ARRAY: Self = Self(16);
    pub(crate) const OBJECT: Self = Self(32);
    pub(crate) const NULL: Self = Self(64);
    pub(crate) const ALL: Self = Self(127);

    const NAMED: [(&str, Self); 7] = [
        ("string", Self::STRING),
        ("number", Self::NUMBER),
        ("integer", Self::INTEGER),
        ("boolean", Self::BOOLEAN),
        ("array", Self::ARRAY),
        ("object", Self::OBJECT),
        ("null", Self::NULL),
    ];

    /// Reads the value of `type`, unless it is empty or names something that is no type.
    pub(crate) fn read(json: &Json) -> Option<Self> {
        let names = json.as_array().unwrap_or(core::slice::from_ref(json));
        let types = names.iter().try_fold(Self::NONE, |all, name| {
            let name = name.as_str()?;
            Some(all | Self::NAMED.iter().find(|it| it.0.eq_ignore_ascii_case(name))?.1)
        });
        types.filter(|types| *types != Self::NONE)
    }

    pub(crate) fn of(value: &Json) -> Self {
        match value {
            Json::Null => Self::NULL,
            Json::Bool(_) => Self::BOOLEAN,
            Json::Number(number) if number.as_f64() % 1.0 == 0.0 => Self::INTEGER,
            Json::Number(_) => Self::FRACTION,
            Json::String(_) => Self::STRING,
            Json::Array(_) => Self::ARRAY,
            Json::Object(_) => Self::OBJECT,
        }
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self & other != Self::NONE
    }

    pub(crate) fn allows(self, value: &Json) -> bool {
        self.overlaps(Self::of(value))
    }

    /// Each of the types with its name. There is `number` or `integer`, and never both.
    pub(crate) fn each(self) -> impl Iterator<Item = (&'static str, Self)> {
        Self::NAMED.into_iter().filter(move |&(_, it)| match it {
            Self::NUMBER => self.overlaps(Self::FRACTION),
            Self::INTEGER => self & Self::NUMBER == Self::INTEGER,
            _ => self.overlaps(it),
        })
    }

    /// The value of a `type` that allows these.
    pub(crate) fn to_json(self) -> Json {
        match self.each().count() {
            1 => self.each().next().map(|(name, _)| name).into(),
            _ => self.each().map(|(name, _)| name).collect(),
        }
    }
}

impl BitAnd for Types {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Types {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// It reads as in "a string or null".
impl fmt::Display for Types {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.each().enumerate().try_for_each(|(index, (name, it))| {
            let article = match it {
                Self::NULL => "",
                Self::INTEGER | Self::ARRAY | Self::OBJECT => "an ",
                _ => "a ",
            };
            write!(f, "{}{article}{name}", if index == 0 { "" } else { " or " })
        })
    }
}
