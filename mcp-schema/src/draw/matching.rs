//! Strings that a regular expression is likely to match.

use alloc::{string::String, vec::Vec};

use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind};

use crate::budget::{Budget, Exhausted};

const MAX_PATTERN: usize = 2048;

/// Gives a short match, one that takes the last of each set of options, and one whose repetitions
/// grow until it has `least` characters. There are none if the pattern cannot be read.
pub(super) fn matches(
    pattern: &str,
    least: usize,
    budget: &mut Budget,
) -> Result<Vec<String>, Exhausted> {
    budget.spend(pattern.len())?;
    let parse = |unicode| {
        let mut parser = ParserBuilder::new().unicode(unicode).utf8(unicode).nest_limit(32).build();
        (pattern.len() <= MAX_PATTERN).then(|| parser.parse(pattern).ok())?
    };
    let Some(hir) = parse(false).or_else(|| parse(true)) else { return Ok(Vec::new()) };
    let shortest = hir.properties().minimum_len().unwrap_or(0);
    let mut texts = Vec::new();
    for (takes_last, extra) in [(false, 0), (true, 2), (false, least.saturating_sub(shortest))] {
        let mut writer = Writer { text: String::new(), takes_last, extra, budget };
        writer.write(&hir)?;
        texts.push(writer.text);
    }
    Ok(texts)
}

struct Writer<'a> {
    text: String,
    takes_last: bool,
    /// How many more repetitions than are needed may still be made.
    extra: usize,
    budget: &'a mut Budget,
}

impl Writer<'_> {
    fn write(&mut self, hir: &Hir) -> Result<(), Exhausted> {
        self.budget.spend(1)?;
        match hir.kind() {
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Literal(literal) => {
                self.budget.spend(literal.0.len())?;
                self.text.push_str(&String::from_utf8_lossy(&literal.0));
            }
            HirKind::Class(class) => self.text.extend(self.member(class)),
            HirKind::Capture(capture) => self.write(&capture.sub)?,
            HirKind::Concat(parts) => parts.iter().try_for_each(|part| self.write(part))?,
            HirKind::Alternation(options) => {
                let option = if self.takes_last { options.last() } else { options.first() };
                option.map_or(Ok(()), |option| self.write(option))?;
            }
            HirKind::Repetition(repetition) => {
                let room = repetition.max.map_or(usize::MAX, |max| (max - repetition.min) as usize);
                let more = room.min(self.extra);
                self.extra -= more;
                for _ in 0..more.saturating_add(repetition.min as usize) {
                    self.write(&repetition.sub)?;
                }
            }
        }
        Ok(())
    }

    /// Prefers a letter or a digit, which every engine reads alike.
    fn member(&self, class: &Class) -> Option<char> {
        let ranges: Vec<(char, char)> = match class {
            Class::Unicode(class) => class.iter().map(|it| (it.start(), it.end())).collect(),
            Class::Bytes(class) => {
                class.iter().map(|it| (it.start().into(), it.end().into())).collect()
            }
        };
        let liked = if self.takes_last { ['Z', 'z', '9', ' '] } else { ['a', 'A', '0', ' '] };
        let is_member = |it: &char| ranges.iter().any(|range| (range.0..=range.1).contains(it));
        liked.into_iter().chain('!'..='~').find(is_member).or(ranges.first().map(|it| it.0))
    }
}
