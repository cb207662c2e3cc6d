//! A member's value, which may still be the text that it came as.

use alloc::{boxed::Box, string::ToString, sync::Arc};

use once_cell::race::OnceBox;

use super::{
    Json,
    check::{Checked, check},
    parse_prefix,
};
use crate::{Limits, Version, budget::block};

/// The value of an object's member.
#[derive(Clone)]
pub(crate) enum Lazy {
    Built(Json),
    /// It is an array, an object or a string.
    Text(Arc<Source>),
}

/// The text of a value that has passed every check, with its tree once that has been asked for.
///
/// The text is a copy, so that a small value does not keep a large message alive. Nothing in the
/// tree is text again, so no byte is gone over more than twice however deep it lies.
pub(crate) struct Source {
    pub(super) text: Box<str>,
    /// What it takes on the heap once its tree is built. That is paid for from the start, since a
    /// look-up cannot fail.
    pub(super) weight: usize,
    pub(super) is_compact: bool,
    /// The revision that it is known to fit already.
    fitted: Option<Version>,
    tree: OnceBox<Json>,
}

impl Source {
    pub(super) fn weight_of(checked: Checked) -> usize {
        let own = block(size_of::<[usize; 2]>() + size_of::<Self>()) + block(size_of::<Json>());
        own + block(checked.len) + checked.tree_weight
    }

    /// `checked` must be of this text.
    pub(super) fn new(text: &str, checked: Checked) -> Self {
        let (weight, is_compact) = (Self::weight_of(checked), checked.is_compact);
        Self { text: text.into(), weight, is_compact, fitted: None, tree: OnceBox::new() }
    }

    fn build(&self) -> Json {
        let parsed = parse_prefix(&self.text, Limits::MAX_DEPTH);
        debug_assert!(parsed.is_ok(), "the parser refuses what has passed the check");
        parsed.map(|(json, _)| json).unwrap_or_default()
    }

    fn tree(&self) -> &Json {
        self.tree.get_or_init(|| Box::new(self.build()))
    }
}

impl Lazy {
    /// An array that has been fitted to a revision, as text if that can be.
    pub(crate) fn fitted(json: Json, version: Version) -> Self {
        let text = json.to_string();
        let Some(checked) = check(text.as_bytes(), Limits::MAX_DEPTH) else { return json.into() };
        let source = Source::new(&text, checked);
        Self::Text(Arc::new(Source { is_compact: true, fitted: Some(version), ..source }))
    }

    pub(crate) fn is_fitted_to(&self, version: Version) -> bool {
        matches!(self, Self::Text(source) if source.fitted == Some(version))
    }

    #[inline]
    pub(crate) fn get(&self) -> &Json {
        match self {
            Self::Built(json) => json,
            Self::Text(source) => source.tree(),
        }
    }

    #[inline]
    pub(crate) fn get_mut(&mut self) -> &mut Json {
        match self {
            Self::Built(json) => json,
            Self::Text(_) => self.build_in_place(),
        }
    }

    #[inline(never)]
    fn build_in_place(&mut self) -> &mut Json {
        *self = Self::Built(core::mem::replace(self, Self::Built(Json::Null)).into_json());
        self.get_mut()
    }

    #[inline]
    pub(crate) fn into_json(self) -> Json {
        match self {
            Self::Built(json) => json,
            Self::Text(source) => source.build(),
        }
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self, Self::Built(Json::Null))
    }

    pub(super) fn is_object(&self) -> bool {
        match self {
            Self::Built(json) => json.as_object().is_some(),
            Self::Text(source) => source.text.starts_with('{'),
        }
    }

    #[inline(always)]
    pub(crate) fn weight(&self) -> usize {
        match self {
            Self::Built(json) => json.weight(),
            Self::Text(source) => source.weight,
        }
    }
}

impl From<Json> for Lazy {
    #[inline]
    fn from(json: Json) -> Self {
        Self::Built(json)
    }
}
