//! Reading JSON that a model has put in a string, as in `"5"`, where the type allows no string.
//!
//! Most types tell the reader what they want, and are given it in one pass. Serde first buffers the
//! fields of a flattened struct or a tagged enum, and only its error shows which string it could
//! not use. That string is unquoted in the next pass.

use alloc::{
    boxed::Box,
    collections::{BTreeMap, BTreeSet},
};
use core::cell::{Cell, OnceCell, RefCell};

use serde::de::DeserializeOwned;

use super::{
    Json,
    decode::{Mode, Reader},
    parse_prefix,
};
use crate::{Limits, ShapeError};

/// What a string counts for besides its text, for the room that its value takes.
const STRING_COST: usize = 16;
/// No new pass begins once all passes together have gone over this many bytes. Each counts for the
/// weight of the whole value, since it also costs time to skip a member or to copy one as text.
const MAX_WORK: usize = 32 << 20;

impl Json {
    /// The most bytes of strings that are parsed for one value. No memory budget pays for them.
    #[doc(hidden)]
    pub const MAX_QUOTED: usize = 256 << 10;

    /// As [`Self::decode`]. If that fails, each string that `T` refuses is read as the JSON in it.
    ///
    /// # Errors
    ///
    /// Fails if the value does not have the shape that `T` needs even so.
    #[doc(hidden)]
    pub fn decode_lenient<T: DeserializeOwned>(&self) -> Result<T, ShapeError> {
        self.decode().or_else(|_| self.decode_unquoting())
    }

    #[cold]
    fn decode_unquoting<T: DeserializeOwned>(&self) -> Result<T, ShapeError> {
        let kept = Kept::default();
        let unquoter = Unquoter::new(&kept);
        // The last error, if it was only a guess that a string had caused it.
        let mut guessed: Option<ShapeError> = None;
        let (weight, mut work) = (self.built_weight(), 0);
        loop {
            let result = T::deserialize(Reader(unquoter.enter(self), Mode::Lenient(&unquoter)));
            unquoter.leave(self, result.is_err());
            let Err(mut error) = result else { return result };
            let (refused, suspect) = (error.take_refused(), unquoter.suspect.take());
            if let Some(earlier) = guessed.take_if(|it| it.path() == error.path()) {
                return Err(earlier);
            }
            let is_new = |address| unquoter.refused.borrow_mut().insert(address);
            work += weight + unquoter.parsed_weight.get();
            if work > MAX_WORK || !refused.or(suspect).is_some_and(is_new) {
                return Err(error);
            }
            guessed = refused.is_none().then_some(error);
        }
    }
}

/// A list that can grow while its values are borrowed.
#[derive(Default)]
struct Kept(OnceCell<Box<(Json, Kept)>>);

/// A long list would overflow the stack if each link dropped the next.
impl Drop for Kept {
    fn drop(&mut self) {
        while let Some(mut link) = self.0.take() {
            self.0 = core::mem::take(&mut link.1.0);
        }
    }
}

/// What the passes over one value share. A string is known by the address of its text.
pub(super) struct Unquoter<'a> {
    end: Cell<&'a Kept>,
    parsed: RefCell<BTreeMap<usize, &'a Json>>,
    /// The strings that made an earlier pass fail.
    refused: RefCell<BTreeSet<usize>>,
    /// The innermost string in whose place this pass failed. An untagged enum says no more.
    suspect: Cell<Option<usize>>,
    bytes_left: Cell<usize>,
    depth: Cell<usize>,
    parsed_weight: Cell<usize>,
}

fn address(value: &Json) -> Option<usize> {
    value.as_str().map(|text| text.as_ptr().addr())
}

impl<'a> Unquoter<'a> {
    fn new(kept: &'a Kept) -> Self {
        Self {
            end: Cell::new(kept),
            parsed: RefCell::default(),
            refused: RefCell::default(),
            suspect: Cell::default(),
            bytes_left: Cell::new(Json::MAX_QUOTED),
            depth: Cell::default(),
            parsed_weight: Cell::default(),
        }
    }

    /// Begins to read a value, and gives what is to be read in its place.
    pub(super) fn enter(&self, value: &'a Json) -> &'a Json {
        // A type may go on after an error, as one that falls back to a default does.
        self.suspect.set(None);
        self.depth.update(|depth| depth + 1);
        let is_refused = address(value).is_some_and(|it| self.refused.borrow().contains(&it));
        if is_refused { self.unquote(value) } else { value }
    }

    pub(super) fn leave(&self, value: &Json, has_failed: bool) {
        self.depth.update(|depth| depth - 1);
        self.suspect.update(|inner| inner.or(address(value)).filter(|_| has_failed));
    }

    /// The JSON in a string, unless that is a string again. Any other value stays as it is.
    pub(super) fn unquote(&self, value: &'a Json) -> &'a Json {
        let (Some(text), Some(address)) = (value.as_str(), address(value)) else { return value };
        if let Some(known) = self.parsed.borrow().get(&address) {
            return known;
        }
        let Some(left) = self.bytes_left.get().checked_sub(STRING_COST + text.len()) else {
            return value;
        };
        self.bytes_left.set(left);
        // The levels around it count, or strings within strings could nest without end.
        let depth = Limits::default().depth().saturating_sub(self.depth.get());
        let inner = match parse_prefix(text, depth) {
            Ok((inner, end)) if end == text.len() && inner.as_str().is_none() => self.keep(inner),
            _ => return value,
        };
        self.parsed.borrow_mut().insert(address, inner);
        inner
    }

    fn keep(&self, value: Json) -> &'a Json {
        self.parsed_weight.update(|weight| weight + value.weight());
        let (value, end) = &**self.end.get().0.get_or_init(|| Box::new((value, Kept::default())));
        self.end.set(end);
        value
    }
}
