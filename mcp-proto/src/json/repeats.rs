//! What a peer says of itself in the `_meta` of every modern message.

use alloc::{format, string::String, sync::Arc};
use core::fmt;

use super::{
    Json, Object,
    cursor::Cursor,
    keys::REPEATED,
    lazy::{Lazy, Source, Tree},
    shorthand::{MAX_LEN, META_WEIGHT},
};
use crate::meta;

/// A value that weighs more is not kept, since no message pays for it until the next comes.
pub(super) const MAX_WEIGHT: usize = 2048;
/// How a last member begins that is a progress token.
const TOKEN: &str = r#","progressToken":"#;

/// The last values that one peer sent, for its next message to share if it has the same bytes.
#[doc(hidden)]
#[derive(Default)]
pub struct Repeats {
    /// There is one for each of [`REPEATED`].
    pub(super) members: [Option<Arc<Source>>; REPEATED.len()],
    /// The last `_meta`, if it had only such members, apart from a progress token.
    whole: Option<Arc<Source>>,
}

impl Repeats {
    /// Reads a `_meta` if it is the same as the last, apart from its progress token, and gives its weight too.
    #[inline(always)]
    pub(super) fn read_whole(&self, cursor: &mut Cursor<'_>) -> Option<(Lazy, usize)> {
        let shared = self.whole.as_ref()?;
        cursor.eat_word(shared.text.strip_suffix('}')?).then_some(())?;
        if cursor.eat(b'}') {
            return Some((Lazy::Text(shared.clone()), shared.weight));
        }
        let token = cursor.eat_word(TOKEN).then(|| cursor.count())??;
        let meta = || Lazy::Meta(shared.clone(), token, Tree::new());
        cursor.eat(b'}').then(|| (meta(), shared.weight + META_WEIGHT))
    }

    /// Keeps a `_meta` that has been read from `text`, if the next may well be the same.
    pub(super) fn keep_whole(&mut self, meta: &Json, text: &str) {
        self.whole = without_token(meta, text).map(Arc::new);
    }
}

fn without_token(meta: &Json, text: &str) -> Option<Source> {
    let all = &meta.as_object()?.0[..];
    let (members, last) = match all.split_last()? {
        ((key, token), rest) if key == meta::PROGRESS_TOKEN => (rest, Some(token.get())),
        _ => (all, None),
    };
    // Only a value that stayed text is shared by the trees that are built from this one.
    let is_repeated = |(key, value): &super::Member| {
        matches!(value, Lazy::Text(it) if it.weight <= MAX_WEIGHT) && REPEATED.contains(&&**key)
    };
    ((1..=REPEATED.len()).contains(&members.len()) && members.iter().all(is_repeated))
        .then_some(())?;
    let end = match last {
        Some(Json::Number(number)) => format!("{TOKEN}{}}}", number.as_u64()?),
        Some(_) => return None,
        None => "}".into(),
    };
    let start = text.strip_suffix(&end).filter(|it| it.starts_with('{') && it.len() <= MAX_LEN)?;
    Some(Source::with_tree(&(String::from(start) + "}"), Object(members.to_vec()).into()))
}

impl fmt::Debug for Repeats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Repeats").finish_non_exhaustive()
    }
}
