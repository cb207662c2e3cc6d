//! Shorthands for the members that nearly every tool call and result has.
//!
//! As a tree, each of these would take several allocations, which are most of what a small call costs.
//! A shorthand takes one or none. The protocol's own code reads it as it is, through the methods here,
//! and any other look builds its tree. A value that is large or is spelled unusually gets no shorthand.

use alloc::{string::String, vec};
use core::{cell::Cell, marker::PhantomData};

use serde::de::DeserializeOwned;

use super::{
    Json, Member, Object,
    check::{Checked, check},
    cursor::Cursor,
    direct,
    keys::REPEATED,
    lazy::{Lazy, ROOT, Tree},
};
use crate::{ShapeError, budget::block};

/// The most bytes that a shorthand stands for. It is paid for together with its tree.
pub(super) const MAX_LEN: usize = 1 << 10;
const MAX_WORD: usize = 15;

/// What comes before and after the string of a [`Lazy::TextBlock`].
pub(super) const BLOCK_START: &str = r#"[{"type":"text","text":"#;
pub(super) const BLOCK_END: &str = "}]";

pub(super) const WORD_WEIGHT: usize = ROOT + block(MAX_WORD);
/// The tree of a `_meta`, apart from the values that it shares.
pub(super) const META_WEIGHT: usize = ROOT + block((REPEATED.len() + 1) * size_of::<Member>());

pub(super) fn small_weight(checked: Checked) -> usize {
    ROOT + block(checked.len) + checked.tree_weight
}

pub(super) fn text_block_weight(text: &str) -> usize {
    2 * ROOT + block(2 * size_of::<Member>()) + block("text".len()) + 2 * block(text.len())
}

/// A string that needs no allocation.
#[derive(Clone, Copy)]
pub(crate) struct Word {
    bytes: [u8; MAX_WORD],
    len: u8,
}

impl Word {
    #[inline]
    pub(super) fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..usize::from(self.len)]).unwrap_or_default()
    }
}

pub(super) fn text_block(text: &str) -> Json {
    Json::Array(vec![Object::new().with("type", "text").with("text", text).into()])
}

impl Lazy {
    #[inline(always)]
    pub(super) fn word(text: &str) -> Option<Self> {
        let mut bytes = [0; MAX_WORD];
        bytes.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        Some(Self::Word(Word { bytes, len: text.len() as u8 }, Tree::new()))
    }

    /// Takes the text for a list of one text block, unless it is long.
    #[inline]
    pub(crate) fn text_block(text: &mut String) -> Option<Self> {
        (text.len() <= MAX_LEN).then(|| Self::TextBlock(core::mem::take(text).into(), Tree::new()))
    }
}

#[inline(always)]
pub(super) fn read_word(cursor: &mut Cursor<'_>) -> Option<Lazy> {
    Lazy::word(&cursor.eat(b'"').then(|| cursor.string().ok())??)
}

/// Reads an object in which lists may nest `depth` deep, and gives its weight too.
#[inline(always)]
pub(super) fn read_small(cursor: &mut Cursor<'_>, depth: usize) -> Option<(Lazy, usize)> {
    let checked = cursor.rest().starts_with(b"{\"").then(|| check(cursor.rest(), depth))??;
    let text = checked.is_compact.then(|| &cursor.text[cursor.at..][..checked.len])?;
    cursor.at += checked.len;
    Some((Lazy::Small(text.into(), Tree::new()), small_weight(checked)))
}

/// As [`read_small`], for a list of one text block.
#[inline(always)]
pub(super) fn read_text_block(cursor: &mut Cursor<'_>, depth: usize) -> Option<(Lazy, usize)> {
    (depth >= 2 && cursor.eat_word(BLOCK_START) && cursor.eat(b'"')).then_some(())?;
    let text = cursor.string().ok().filter(|_| cursor.eat_word(BLOCK_END))?;
    let weight = text_block_weight(&text);
    Some((Lazy::TextBlock(text.into(), Tree::new()), weight))
}

/// These methods read and set members without building a tree.
impl Object {
    /// Gives the member `key`, if it is a string.
    #[doc(hidden)]
    #[inline]
    pub fn text(&self, key: &str) -> Option<&str> {
        self.member(key)?.as_str()
    }

    /// Sets a member to a string that is read with [`Self::text`], if at all.
    #[doc(hidden)]
    #[inline(always)]
    pub fn insert_text(&mut self, key: &'static str, text: &str) {
        self.set(key.into(), Lazy::word(text).unwrap_or_else(|| Json::from(text).into()));
    }

    /// Sets the arguments of a tool or a prompt, as text if they are small.
    #[doc(hidden)]
    pub fn insert_arguments(&mut self, arguments: Object) {
        let value = if (1..=MAX_LEN).contains(&arguments.weight()) {
            let mut text = String::with_capacity(MAX_LEN);
            arguments.write(&mut text);
            Lazy::Small(text.as_str().into(), Tree::new())
        } else {
            Json::from(arguments).into()
        };
        self.set("arguments".into(), value);
    }

    /// Gives `_meta`, but perhaps without its progress token.
    #[doc(hidden)]
    #[inline]
    pub fn sender_meta(&self) -> &Json {
        match self.member("_meta") {
            Some(Lazy::Meta(shared, ..) | Lazy::Text(shared)) => shared.tree(),
            other => other.map_or(&Json::Null, Lazy::get),
        }
    }

    /// The part of its weight that is for a `_meta` which it shares with other messages.
    #[doc(hidden)]
    pub fn shared_weight(&self) -> usize {
        let shared = self.member("_meta").filter(|it| matches!(it, Lazy::Meta(..) | Lazy::Text(_)));
        shared.map_or(0, Lazy::weight)
    }

    /// Gives the arguments of a tool or a prompt, which are an empty object if it has none.
    #[doc(hidden)]
    pub fn arguments(&self) -> &Json {
        static NONE: Json = Json::Object(Object::new());
        Some(&self["arguments"]).filter(|it| !it.is_null()).unwrap_or(&NONE)
    }

    /// Reads [`Self::arguments`] as [`Json::decode_lenient`] does.
    ///
    /// # Errors
    ///
    /// Fails if they do not have the shape that `T` needs.
    #[doc(hidden)]
    pub fn decode_arguments<T: DeserializeOwned>(&self) -> Result<T, ShapeError> {
        let gave_up = Cell::new(false);
        if let Some(Lazy::Small(text, _)) = self.member("arguments")
            && let Ok(arguments) = direct::read(text, &gave_up, PhantomData)
            && !gave_up.get()
        {
            return Ok(arguments);
        }
        self.arguments().decode_lenient()
    }
}
