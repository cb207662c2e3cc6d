//! Objects that keep their key order.

use alloc::{borrow::Cow, string::String, vec::Vec};
use core::{fmt, ops::Index};

use super::{Json, lazy::Lazy};

pub(crate) type Key = Cow<'static, str>;
pub(crate) type Member = (Key, Lazy);

/// A JSON object with its members in order.
///
/// A look-up is a scan, which suits the small objects of a protocol. Where a peer repeats a key the
/// last one counts, as in JavaScript. Equality ignores order.
///
/// In a peer's arguments, data and schemas, an array or an object is checked when it arrives and is
/// built only when it is first looked at. [`Json::decode`] reads it without building it.
///
/// ```
/// use mcp_proto::Object;
///
/// let mut params = Object::new().with("name", "add");
/// params.update("arguments", |arguments| arguments.insert("x", 1));
/// assert_eq!(params.to_string(), r#"{"name":"add","arguments":{"x":1}}"#);
/// assert!(params["arguments"]["y"].is_null());
/// ```
#[doc(alias = "JSONObject")]
#[derive(Clone, Default)]
pub struct Object(pub(crate) Vec<Member>);

impl Object {
    /// Makes an empty object.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Sets a member as [`Self::insert`] does, and gives the object back.
    #[must_use]
    pub fn with(mut self, key: impl Into<Cow<'static, str>>, value: impl Into<Json>) -> Self {
        self.insert(key, value);
        self
    }

    /// Sets a member. One that is there already keeps its place.
    pub fn insert(&mut self, key: impl Into<Cow<'static, str>>, value: impl Into<Json>) {
        self.set(key.into(), Lazy::Built(value.into()));
    }

    #[inline(always)]
    pub(super) fn set(&mut self, key: Key, value: Lazy) {
        match self.position(&key) {
            Some(index) => self.0[index].1 = value,
            None => {
                // Most objects stay this small, and an allocator is quickest with small blocks.
                if self.0.capacity() == 0 {
                    self.0 = Vec::with_capacity(2);
                }
                self.0.push((key, value));
            }
        }
    }

    /// The index of the member `key` that counts.
    #[inline]
    pub(crate) fn position(&self, key: &str) -> Option<usize> {
        self.0.iter().rposition(|(name, _)| name == key)
    }

    #[inline]
    pub(crate) fn member(&self, key: &str) -> Option<&Lazy> {
        self.0.iter().rfind(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// Gives the value of the member `key`, if there is one.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.member(key).map(Lazy::get)
    }

    /// Gives the value of the member `key` to be changed, if there is one.
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Json> {
        self.position(key).map(|index| self.0[index].1.get_mut())
    }

    /// Changes the object under `key`, which starts empty if there is none.
    pub fn update(&mut self, key: &'static str, change: impl FnOnce(&mut Object)) {
        if let Some(Json::Object(inner)) = self.get_mut(key) {
            return change(inner);
        }
        let mut inner = Object::new();
        change(&mut inner);
        self.insert(key, inner);
    }

    /// Takes a member out, leaving the others in order.
    pub fn remove(&mut self, key: &str) -> Option<Json> {
        let index = self.position(key)?;
        let (_, value) = self.0.remove(index);
        self.0.retain(|(name, _)| name != key);
        Some(value.into_json())
    }

    /// Whether there is a member `key` that is not `null`.
    #[inline]
    pub fn has(&self, key: &str) -> bool {
        self.member(key).is_some_and(|value| !value.is_null())
    }

    /// Whether there is a member `key` that is an object, which this does not build.
    #[doc(hidden)]
    #[inline]
    pub fn has_object(&self, key: &str) -> bool {
        self.member(key).is_some_and(Lazy::is_object)
    }

    /// The number of members.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no members.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Iterates over the members in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&str, &Json)> + ExactSizeIterator {
        self.0.iter().map(|(key, value)| (&**key, value.get()))
    }

    /// Iterates over the members in order, with values that can be changed.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&str, &mut Json)> {
        self.0.iter_mut().map(|(key, value)| (&**key, value.get_mut()))
    }

    /// Gives the members sorted by key, with only the last of any that share a key. Equal objects
    /// give equal lists.
    pub fn sorted(&self) -> Vec<(&str, &Json)> {
        let mut members: Vec<_> = self.iter().rev().collect();
        members.sort_by_key(|(key, _)| *key);
        members.dedup_by_key(|(key, _)| *key);
        members
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.sorted() == other.sorted()
    }
}

impl Eq for Object {}

/// A missing member is `null`.
impl Index<&str> for Object {
    type Output = Json;

    #[inline]
    fn index(&self, key: &str) -> &Json {
        self.get(key).unwrap_or(&Json::Null)
    }
}

/// The keys should differ: they are not compared.
impl<K: Into<Cow<'static, str>>, V: Into<Json>> FromIterator<(K, V)> for Object {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(members: I) -> Self {
        Self(
            members
                .into_iter()
                .map(|(key, value)| (key.into(), Lazy::Built(value.into())))
                .collect(),
        )
    }
}

impl IntoIterator for Object {
    type Item = (Cow<'static, str>, Json);
    type IntoIter = alloc::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        Vec::from_iter(self.0.into_iter().map(|(key, value)| (key, value.into_json()))).into_iter()
    }
}

/// Compact JSON, which never holds a line break.
impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.write(&mut text);
        f.write_str(&text)
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
