//! From what a person types to a value.

use alloc::vec::Vec;

use mcp_proto::Json;

use super::field::{Choice, types_of};
use super::{invalid, refuse};
use crate::budget::Exhausted;
use crate::check::Checker;
use crate::error::Error;
use crate::schema::{Id, Types};

/// Reads the value of one member.
pub(super) struct Reader<'a, 'b> {
    pub(super) checker: &'b mut Checker<'a>,
    pub(super) name: &'b str,
    pub(super) choices: &'b [Choice],
}

impl Reader<'_, '_> {
    pub(super) fn read(
        mut self,
        ids: &[Id],
        texts: &[&str],
    ) -> Result<Result<Json, Error>, Exhausted> {
        let schema = self.checker.schema;
        let kinds = schema.alternatives(ids, &mut self.checker.budget)?;
        let array = kinds.iter().find(|kind| kind.types().overlaps(Types::ARRAY));
        let whole = if let [text] = texts { Some(self.best(ids, text)?) } else { None };
        let value = match (whole, array) {
            (Some(value), None) | (Some(value @ Json::Array(_)), _) => value,
            (Some(value), _) if self.checker.accepts(ids, &value) => value,
            (Some(value), _) if types_of(&kinds).allows(&value) && !value.is_null() => value,
            (_, Some(array)) => {
                let item = |(index, text): (_, &&str)| self.best(&array.item(index), text);
                Json::Array(texts.iter().enumerate().map(item).collect::<Result<_, _>>()?)
            }
            (None, None) => match texts.last() {
                Some(text) => self.best(ids, text)?,
                None => return Ok(Err(refuse(self.name, "needs a value"))),
            },
        };
        Ok(self.checker.check_member(ids, self.name, &value).map(|()| value).map_err(invalid))
    }

    /// Gives the first reading of `text` that fits, or else the one whose fault says most.
    fn best(&mut self, ids: &[Id], text: &str) -> Result<Json, Exhausted> {
        let types = types_of(&self.checker.schema.alternatives(ids, &mut self.checker.budget)?);
        let (plain, parsed) = (Some(Json::from(text)), text.parse::<Json>().ok());
        let says = |words: [&str; 3]| words.iter().any(|it| it.eq_ignore_ascii_case(text.trim()));
        let (yes, no) = (says(["y", "yes", "true"]), says(["n", "no", "false"]));
        let titled = self.choices.iter().find(|choice| choice.title.as_deref() == Some(text));

        let first = if types == Types::ALL { [parsed, plain] } else { [plain, parsed] };
        let others = [(yes || no).then_some(yes.into()), titled.map(|it| it.value.clone())];
        let mut readings: Vec<_> = first.into_iter().chain(others).flatten().collect();
        let fitting = readings.iter().position(|it| self.checker.accepts(ids, it));
        let place = fitting.or_else(|| readings.iter().position(|it| types.allows(it)));
        let structured =
            || readings.iter().position(|it| it.as_str().is_none() && it.as_bool().is_none());
        let place = place.or_else(structured).unwrap_or(0);
        Ok(readings.swap_remove(place))
    }
}
