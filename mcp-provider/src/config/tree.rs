//! The values of a file, whatever its format.

/// A value as the file wrote it: numbers keep their spelling, and objects their repeated keys.
#[derive(PartialEq)]
#[cfg_attr(not(any(feature = "json", feature = "yaml")), allow(dead_code))]
pub(super) enum Node {
    Null,
    /// A string, or a number or boolean, since people write each for the others.
    Scalar(String, Quotes),
    List(Vec<Node>),
    Object(Vec<(String, Node)>),
}

/// Whether a scalar was written as a string. The reader takes `"5"` and `5` alike, so all are equal.
#[derive(Clone, Copy)]
pub(super) struct Quotes(pub(super) bool);

impl PartialEq for Quotes {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Node {
    pub(super) fn members(&self) -> &[(String, Node)] {
        match self {
            Self::Object(members) => members,
            _ => &[],
        }
    }

    /// The items of a list, or the values of an object.
    pub(super) fn children(&self) -> impl Iterator<Item = &Node> {
        let items = if let Self::List(items) = self { &items[..] } else { &[] };
        items.iter().chain(self.members().iter().map(|(_, node)| node))
    }

    pub(super) fn has_any(&self, keys: &[&str]) -> bool {
        self.members().iter().any(|(key, _)| keys.iter().any(|known| same_word(key, known)))
    }
}

/// Compares without regard to case, `_`, `-` and spaces: `toolTimeout` is `tool_timeout`.
pub(super) fn same_word(a: &str, b: &str) -> bool {
    fn letters(word: &str) -> impl Iterator<Item = u8> {
        word.bytes().filter(|b| !b"_- ".contains(b)).map(|b| b.to_ascii_lowercase())
    }
    // A leading `_` is how people comment a key out.
    !a.starts_with(['_', '-']) && letters(a).eq(letters(b))
}
