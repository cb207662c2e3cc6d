//! Revisions of the protocol, and their two eras.

use core::fmt;

/// A revision of the protocol that this crate speaks. Later ones compare greater.
#[doc(alias = "protocolVersion")]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(u8);

/// How a revision opens a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Era {
    /// The revisions up to 2025-11-25 open with `initialize`, and keep state for the life of the
    /// connection.
    Legacy,
    /// In the revisions from 2026-07-28, every request stands alone.
    Modern,
}

const NAMES: [&str; 5] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"];

impl Version {
    /// This is the first revision.
    pub const V2024_11_05: Self = Self(0);
    /// This revision adds audio, tool annotations and Streamable HTTP, and is the only one with
    /// batches.
    pub const V2025_03_26: Self = Self(1);
    /// This revision adds elicitation, structured output, titles and resource links.
    pub const V2025_06_18: Self = Self(2);
    /// This revision adds icons, URL elicitation and tools in sampling, and is the last of the
    /// legacy era.
    pub const V2025_11_25: Self = Self(3);
    /// This is the first revision of the modern era.
    pub const V2026_07_28: Self = Self(4);

    /// Every revision, oldest first.
    pub const ALL: &[Self] = &[Self(0), Self(1), Self(2), Self(3), Self(4)];

    /// The revision of this name, if it is one that we speak.
    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|version| version.as_str() == name)
    }

    /// The revision's name, which is its date.
    pub fn as_str(self) -> &'static str {
        NAMES[self.index()]
    }

    /// Its place in [`Self::ALL`].
    pub(crate) fn index(self) -> usize {
        self.0.into()
    }

    /// The era that it belongs to.
    pub fn era(self) -> Era {
        if self.is_modern() { Era::Modern } else { Era::Legacy }
    }

    /// Whether its era is [`Era::Modern`].
    pub fn is_modern(self) -> bool {
        self >= Self::V2026_07_28
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Display for Era {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Legacy => "legacy",
            Self::Modern => "modern",
        })
    }
}
