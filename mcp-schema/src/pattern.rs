//! The regular expressions of `pattern` and `patternProperties`.
//!
//! They are ECMAScript's by the standard, but servers and model APIs run them on many engines. Only
//! those that mean the same on all of them are run here, and in linear time. A schema's owner has
//! nobody to defer to, and runs every pattern that this engine can, with ECMAScript's classes.

use alloc::{collections::BTreeMap, string::String};

use regex_automata::nfa::thompson::{self, pikevm::PikeVM};
use regex_automata::util::syntax;

use crate::budget::Budget;

const MAX_LENGTH: usize = 2048;
const MAX_AUTOMATON_SIZE: usize = 256 << 10;
/// Compiling and searching are charged one unit for this many of their steps.
const STEPS_PER_UNIT: usize = 16;

/// Whether every common engine accepts the pattern, and reads it the same way on ASCII text.
pub(crate) fn is_portable(pattern: &str) -> bool {
    has_common_syntax(pattern)
        && [true, false].iter().any(|&ascii| syntax::parse_with(pattern, &dialect(ascii)).is_ok())
}

fn has_common_syntax(pattern: &str) -> bool {
    let (mut rest, mut in_class) = (pattern.chars(), false);
    while let Some(character) = rest.next() {
        let after = rest.as_str();
        let is_common = match (character, in_class) {
            ('\\', _) => rest.next().is_some_and(|escaped| {
                let is_braced = rest.as_str().starts_with('{');
                "dDwWsSnrtfv".contains(escaped)
                    || ("bBxu".contains(escaped) && !is_braced)
                    || (escaped.is_ascii_punctuation() && !"<>".contains(escaped))
            }),
            ('[', false) => {
                in_class = true;
                !after.starts_with(']') && !after.starts_with("^]")
            }
            (']', true) => {
                in_class = false;
                true
            }
            // Some engines have nested classes and operators on them.
            ('[', true) => false,
            ('&' | '-' | '~', true) => !after.starts_with(character),
            ('(', false) => !after.starts_with('?') || after.starts_with("?:"),
            ('*' | '+' | '?' | '}', false) => !after.starts_with(['*', '+', '{']),
            _ => true,
        };
        if !is_common {
            return false;
        }
    }
    pattern.len() <= MAX_LENGTH
}

fn dialect(is_ascii: bool) -> syntax::Config {
    syntax::Config::new().unicode(!is_ascii).utf8(!is_ascii).nest_limit(32)
}

/// The patterns that have been compiled so far, for ASCII text and for any other.
#[derive(Default)]
pub(crate) struct Patterns<'a> {
    compiled: BTreeMap<(&'a str, bool), Option<PikeVM>>,
    is_own: bool,
}

impl<'a> Patterns<'a> {
    /// The patterns of a schema that its owner enforces.
    pub(crate) fn own() -> Self {
        Self { is_own: true, ..Self::default() }
    }

    /// Whether `text` holds a match, or `None` if engines may differ or the budget has run out.
    pub(crate) fn matches(
        &mut self,
        pattern: &'a str,
        text: &str,
        budget: &mut Budget,
    ) -> Option<bool> {
        budget.spend(1 + (pattern.len() + text.len()) / STEPS_PER_UNIT).ok()?;
        let is_ascii = text.is_ascii() && !self.is_own;
        let engine = self.compiled.entry((pattern, is_ascii)).or_insert_with(|| {
            if self.is_own {
                return build(&with_classes_spelled_out(pattern), false, budget);
            }
            let engine = compile(pattern, is_ascii, budget);
            engine.or_else(|| compile(pattern, false, budget).filter(|_| is_ascii))
        });
        let engine = engine.as_ref()?;
        let steps = engine.get_nfa().states().len().saturating_mul(1 + text.len());
        budget.spend(steps / STEPS_PER_UNIT).ok()?;
        Some(engine.is_match(&mut engine.create_cache(), text))
    }
}

fn compile(pattern: &str, is_ascii: bool, budget: &mut Budget) -> Option<PikeVM> {
    // Engines differ on whether these reach beyond ASCII.
    let has_classes =
        || pattern.split('\\').skip(1).any(|it| it.starts_with(|c| "dDwWsSbB".contains(c)));
    if !has_common_syntax(pattern) || (!is_ascii && has_classes()) {
        return None;
    }
    build(pattern, is_ascii, budget)
}

/// Writes `\d` and its kin as ECMAScript defines them, which needs no Unicode tables.
fn with_classes_spelled_out(pattern: &str) -> String {
    const SPACES: &str = r"\t-\r \xA0\u1680\u2000-\u200A\u2028\u2029\u202F\u205F\u3000\uFEFF";
    let (mut rest, mut spelled) = (pattern.chars(), String::new());
    while let Some(character) = rest.next() {
        let escaped = if character == '\\' { rest.next() } else { None };
        let open = if escaped.is_some_and(char::is_uppercase) { "[^" } else { "[" };
        match escaped {
            Some('d' | 'D') => spelled.extend([open, "0-9]"]),
            Some('w' | 'W') => spelled.extend([open, "0-9A-Za-z_]"]),
            Some('s' | 'S') => spelled.extend([open, SPACES, "]"]),
            Some('b') => spelled.push_str(r"(?-u:\b)"),
            _ => spelled.extend([character].into_iter().chain(escaped)),
        }
    }
    spelled
}

fn build(pattern: &str, is_ascii: bool, budget: &mut Budget) -> Option<PikeVM> {
    budget.spend(pattern.len()).ok()?;
    let limits = thompson::Config::new().utf8(!is_ascii).nfa_size_limit(Some(MAX_AUTOMATON_SIZE));
    let engine = PikeVM::builder().syntax(dialect(is_ascii)).thompson(limits).build(pattern).ok();
    let size = engine.as_ref().map_or(MAX_AUTOMATON_SIZE, |it| it.get_nfa().memory_usage());
    budget.spend(size / STEPS_PER_UNIT).ok()?;
    engine
}
