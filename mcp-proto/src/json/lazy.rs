//! A member's value, which may not have been built as a tree yet.

use alloc::{boxed::Box, string::ToString, sync::Arc};

use once_cell::race::OnceBox;

use super::{
    Json,
    check::{Checked, check},
    parse_prefix,
    shorthand::{self, Word},
};
use crate::{Limits, Version, budget::block, meta};

/// The tree of a value, once that has been asked for.
pub(crate) type Tree = OnceBox<Json>;

/// The value of an object's member. The last four forms are the [shorthands](shorthand).
#[derive(Clone)]
pub(crate) enum Lazy {
    Built(Json),
    /// It is an array, an object or a string.
    Text(Arc<Source>),
    /// It is a short string.
    Word(Word, Tree),
    /// It is a small object, as compact text that has been checked.
    Small(Box<str>, Tree),
    /// It is a list of one text block that has nothing but this text.
    TextBlock(Box<str>, Tree),
    /// It is the members of a shared `_meta`, and then this progress token.
    Meta(Arc<Source>, u64, Tree),
}

/// The text of a value that has passed every check, with its tree once that has been asked for.
///
/// The text is a copy, so that a small value does not keep a large message alive. Nothing in a tree
/// that is parsed from it is text again, so no byte is gone over more than twice however deep it lies.
pub(crate) struct Source {
    pub(super) text: Box<str>,
    /// What it takes on the heap once its tree is built. That is paid for from the start, since a
    /// look-up cannot fail.
    pub(super) weight: usize,
    pub(super) is_compact: bool,
    /// The revision that it is known to fit already.
    fitted: Option<Version>,
    tree: Tree,
}

/// What the root of a tree takes.
pub(super) const ROOT: usize = block(size_of::<Json>());

impl Source {
    pub(super) fn weight_of(checked: Checked) -> usize {
        let own = block(size_of::<[usize; 2]>() + size_of::<Self>()) + ROOT;
        own + block(checked.len) + checked.tree_weight
    }

    /// `checked` must be of this text.
    pub(super) fn new(text: &str, checked: Checked) -> Self {
        let (weight, is_compact) = (Self::weight_of(checked), checked.is_compact);
        Self { text: text.into(), weight, is_compact, fitted: None, tree: OnceBox::new() }
    }

    /// `tree` must have been read from this text.
    pub(super) fn with_tree(text: &str, tree: Json) -> Self {
        let checked = Checked { len: text.len(), tree_weight: tree.weight(), is_compact: false };
        Self { tree: OnceBox::with_value(Box::new(tree)), ..Self::new(text, checked) }
    }

    #[inline]
    pub(super) fn tree(&self) -> &Json {
        self.tree.get_or_init(|| Box::new(build(&self.text)))
    }
}

fn build(text: &str) -> Json {
    let parsed = parse_prefix(text, Limits::MAX_DEPTH);
    debug_assert!(parsed.is_ok(), "the parser refuses what has passed the check");
    parsed.map(|(json, _)| json).unwrap_or_default()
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
        if let Self::Built(json) = self { json } else { self.tree() }
    }

    #[inline(never)]
    fn tree(&self) -> &Json {
        match self {
            Self::Built(json) => json,
            Self::Text(source) => source.tree(),
            Self::Word(_, tree)
            | Self::Small(_, tree)
            | Self::TextBlock(_, tree)
            | Self::Meta(.., tree) => tree.get_or_init(|| Box::new(self.build())),
        }
    }

    fn build(&self) -> Json {
        match self {
            Self::Built(json) => json.clone(),
            Self::Text(source) => source.tree.get().cloned().unwrap_or_else(|| build(&source.text)),
            Self::Word(word, _) => word.as_str().into(),
            Self::Small(text, _) => build(text),
            Self::TextBlock(text, _) => shorthand::text_block(text),
            Self::Meta(shared, token, _) => {
                let members = shared.tree().as_object().into_iter().flat_map(|it| &it.0).cloned();
                let token = (meta::PROGRESS_TOKEN.into(), Json::from(*token).into());
                super::Object(members.chain([token]).collect()).into()
            }
        }
    }

    #[inline]
    pub(crate) fn get_mut(&mut self) -> &mut Json {
        match self {
            Self::Built(json) => json,
            _ => self.build_in_place(),
        }
    }

    #[inline(never)]
    fn build_in_place(&mut self) -> &mut Json {
        *self = Self::Built(self.build());
        self.get_mut()
    }

    #[inline]
    pub(crate) fn into_json(self) -> Json {
        match self {
            Self::Built(json) => json,
            other => other.build(),
        }
    }

    /// Its JSON, if it has that as text.
    #[inline]
    pub(super) fn json_text(&self) -> Option<&str> {
        match self {
            Self::Text(source) => Some(&source.text),
            Self::Small(text, _) => Some(text),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn as_str(&self) -> Option<&str> {
        if let Self::Word(word, _) = self { Some(word.as_str()) } else { self.get().as_str() }
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self, Self::Built(Json::Null))
    }

    pub(super) fn is_object(&self) -> bool {
        match self {
            Self::Built(json) => json.as_object().is_some(),
            Self::Text(source) => source.text.starts_with('{'),
            Self::Small(..) | Self::Meta(..) => true,
            Self::Word(..) | Self::TextBlock(..) => false,
        }
    }

    /// What it takes on the heap once its tree is built.
    #[inline(always)]
    pub(crate) fn weight(&self) -> usize {
        match self {
            Self::Built(json) => json.weight(),
            Self::Text(source) => source.weight,
            Self::Word(..) => shorthand::WORD_WEIGHT,
            Self::Small(text, _) => {
                check(text.as_bytes(), Limits::MAX_DEPTH).map_or(0, shorthand::small_weight)
            }
            Self::TextBlock(text, _) => shorthand::text_block_weight(text),
            Self::Meta(shared, ..) => shorthand::META_WEIGHT + shared.weight,
        }
    }
}

impl From<Json> for Lazy {
    #[inline]
    fn from(json: Json) -> Self {
        Self::Built(json)
    }
}
