//! Typed values from the tree, with errors that name the field.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use super::error::{Error, ErrorKind};
use super::tree::{Node, same_word};

pub(super) const SECOND: Duration = Duration::from_secs(1);
pub(super) const MILLISECOND: Duration = Duration::from_millis(1);
/// People write huge numbers for "never", which would overflow a clock.
const MAX_DURATION: Duration = Duration::from_secs(365 * 24 * 3600);

/// A node and the way to it.
#[derive(Clone)]
pub(super) struct Field<'a> {
    pub(super) node: &'a Node,
    pub(super) path: String,
    /// Where the keys of its members are noted as they are looked up.
    pub(super) used: Option<&'a RefCell<BTreeSet<String>>>,
}

impl<'a> Field<'a> {
    pub(super) fn root(node: &'a Node) -> Self {
        Self { node, path: String::new(), used: None }
    }

    pub(super) fn locate(&self, error: Error) -> Error {
        if self.path.is_empty() { error } else { error.in_field(&self.path) }
    }

    pub(super) fn fault(&self, kind: ErrorKind, message: impl AsRef<str>) -> Error {
        self.locate(Error::new(kind, message))
    }

    pub(super) fn invalid(&self, message: impl AsRef<str>) -> Error {
        self.fault(ErrorKind::Invalid, message)
    }

    fn child(&self, key: &str, node: &'a Node) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self { node, path: [&self.path, dot, key].concat(), used: None }
    }

    /// The members that go by one of `keys`. Hosts write null or "" for one that is not set.
    pub(super) fn all(&self, keys: &[&str]) -> impl Iterator<Item = Self> {
        let members = self.node.members().iter();
        members
            .filter(|(key, _)| keys.iter().any(|known| same_word(key, known)))
            .inspect(|(key, _)| {
                self.used.iter().for_each(|it| _ = it.borrow_mut().insert(key.clone()))
            })
            .filter(|(_, node)| match node {
                Node::Null => false,
                Node::Scalar(text, _) => !text.is_empty(),
                _ => true,
            })
            .map(|(key, node)| self.child(key, node))
    }

    /// The one member that goes by one of `keys`.
    pub(super) fn get(&self, keys: &[&str]) -> Result<Option<Self>, Error> {
        let mut found = self.all(keys);
        let Some(first) = found.next() else { return Ok(None) };
        match found.find(|other| other.node != first.node) {
            Some(other) => Err(other.repeats(&first.path)),
            None => Ok(Some(first)),
        }
    }

    /// The member that goes by the first of these sets of keys that has one.
    pub(super) fn first(&self, choices: &[&[&str]]) -> Result<Option<Self>, Error> {
        choices.iter().find_map(|keys| self.get(keys).transpose()).transpose()
    }

    pub(super) fn repeats(&self, other: &str) -> Error {
        self.fault(ErrorKind::Ambiguous, format!("is also set, differently, by {other}; keep one"))
    }

    pub(super) fn read<T>(
        &self,
        keys: &[&str],
        read: impl FnOnce(&Self) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        self.get(keys)?.as_ref().map(read).transpose()
    }

    pub(super) fn text(&self) -> Result<&'a str, Error> {
        match self.node {
            Node::Scalar(text, _) => Ok(text),
            _ => Err(self.invalid("must be a string")),
        }
    }

    pub(super) fn flag(&self) -> Result<bool, Error> {
        match self.text().unwrap_or_default().trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err(self.invalid("must be true or false")),
        }
    }

    pub(super) fn list(&self) -> Result<Vec<Self>, Error> {
        match self.node {
            Node::List(items) => {
                let item =
                    |(at, node)| Self { node, path: format!("{}[{at}]", self.path), used: None };
                Ok(items.iter().enumerate().map(item).collect())
            }
            // PowerShell writes a list of one as its item. More words would need a shell's rules.
            Node::Scalar(text, _) if !text.contains([' ', '\t', '\n', ',']) => {
                Ok(vec![self.clone()])
            }
            _ => Err(self.invalid("must be a list, such as [\"a\", \"b\"]")),
        }
    }

    /// The items of a list, or the one text that stands in its place, whatever that holds.
    pub(super) fn one_or_list(&self) -> Result<Vec<Self>, Error> {
        if self.text().is_ok() { Ok(vec![self.clone()]) } else { self.list() }
    }

    pub(super) fn strings(&self) -> Result<Vec<&'a str>, Error> {
        self.list()?.iter().map(|item| item.text().map(str::trim)).collect()
    }

    pub(super) fn members(&self) -> Result<Vec<(&'a str, Self)>, Error> {
        match self.node {
            Node::Object(members) => {
                Ok(members.iter().map(|(key, node)| (&**key, self.child(key, node))).collect())
            }
            // PHP and Lua write an empty object so.
            Node::List(items) if items.is_empty() => Ok(Vec::new()),
            _ => Err(self.invalid("must be an object of names and values")),
        }
    }

    /// The value, if it is a number without a unit.
    pub(super) fn number(&self) -> Option<f64> {
        self.text().ok()?.trim().parse().ok()
    }

    /// A number of `unit`s, or a string that brings its own unit.
    pub(super) fn duration(&self, unit: Duration) -> Result<Duration, Error> {
        let with_unit = || {
            let text = self.text().ok()?.trim();
            let units = [("ms", 0.001), ("s", 1.0), ("min", 60.0), ("m", 60.0), ("h", 3600.0)];
            units.into_iter().find_map(|(suffix, seconds)| {
                Some(text.strip_suffix(suffix)?.trim().parse::<f64>().ok()? * seconds)
            })
        };
        let seconds = self.number().map(|n| n * unit.as_secs_f64()).or_else(with_unit);
        match seconds.filter(|&seconds| seconds > 0.0) {
            Some(seconds) => Ok(Duration::from_secs_f64(seconds.min(MAX_DURATION.as_secs_f64()))),
            None => Err(self.invalid("must be a number above zero, or a time such as \"30s\"")),
        }
    }
}
