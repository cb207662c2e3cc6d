//! One change that makes a fitting value break its schema.

use alloc::{string::String, vec, vec::Vec};

use mcp_proto::{Json, Object};

use crate::budget::Exhausted;
use crate::check::Checker;
use crate::schema::{Id, Schema, Types};
use crate::value::{size, whole};

/// How many changes are considered, and the longest string or array that one may make.
const MAX_CHANGES: usize = 1024;
const MAX_LENGTH: u64 = 4096;

#[derive(Clone)]
enum Step {
    Member(String),
    Item(usize),
}

/// A place, and what is to stand there, if anything.
type Change = (Vec<Step>, Option<Json>);

/// Makes each change that is known to break the schema and leaves one of `types`. `first` is given
/// the number of changes, and says with which to begin.
pub(super) fn spoil(
    schema: &Schema,
    value: Json,
    types: Types,
    first: impl FnOnce(usize) -> usize,
) -> impl Iterator<Item = Json> {
    let mut search = Search { checker: Checker::new(schema, &value), changes: Vec::new() };
    // The changes that were found before the budget ran out are as good as any.
    let _ = search.visit(&[Id::ROOT], Some(&value), &[]);
    let mut changes = search.changes;
    let first = first(changes.len());
    changes.rotate_left(first);
    let mut checker = Checker::new(schema, &value);
    let verdicts = changes.into_iter().map_while(move |(path, replacement)| {
        checker.budget.spend(size(&value) / 8).ok()?;
        let mut changed = value.clone();
        apply(&mut changed, &path, replacement);
        let is_wrong = types.allows(&changed) && !checker.accepts(&[Id::ROOT], &changed);
        Some(is_wrong.then_some(changed))
    });
    verdicts.flatten()
}

fn apply(value: &mut Json, path: &[Step], replacement: Option<Json>) {
    match (path, value, replacement) {
        ([], value, replacement) => *value = replacement.into(),
        ([Step::Member(name)], Json::Object(members), None) => drop(members.remove(name)),
        ([Step::Member(name)], Json::Object(members), Some(new)) => {
            members.insert(name.clone(), new)
        }
        ([Step::Member(name), rest @ ..], Json::Object(members), replacement) => {
            if let Some(member) = members.get_mut(name) {
                apply(member, rest, replacement);
            }
        }
        ([Step::Item(index), rest @ ..], Json::Array(items), replacement) => {
            apply(&mut items[*index], rest, replacement);
        }
        _ => {}
    }
}

struct Search<'a> {
    checker: Checker<'a>,
    changes: Vec<Change>,
}

impl Search<'_> {
    fn add(&mut self, path: &[Step], replacement: Option<Json>) -> Result<(), Exhausted> {
        self.checker.budget.spend(path.len() + replacement.as_ref().map_or(0, size))?;
        self.changes.push((path.to_vec(), replacement));
        if self.changes.len() < MAX_CHANGES { Ok(()) } else { Err(Exhausted) }
    }

    /// Lists the changes at and below one place, at which there may be no value yet.
    fn visit(&mut self, ids: &[Id], value: Option<&Json>, path: &[Step]) -> Result<(), Exhausted> {
        let schema = self.checker.schema;
        let nodes: Vec<_> =
            schema.in_place(ids, &mut self.checker.budget)?.iter().map(|&id| &schema[id]).collect();
        let below = |step| [path, &[step]].concat();
        match value {
            Some(Json::Object(members)) => {
                for (name, member) in members.iter() {
                    self.checker.budget.spend(nodes.len() + name.len())?;
                    let path = below(Step::Member(name.into()));
                    self.add(&path, None)?;
                    let of_member = nodes.iter().filter_map(|node| {
                        node.property(name).or_else(|| node.one("additionalProperties"))
                    });
                    self.visit(&of_member.collect::<Vec<_>>(), Some(member), &path)?;
                }
                for (name, id) in nodes.iter().flat_map(|node| node.map("properties")) {
                    self.checker.budget.spend(members.len() + name.len())?;
                    if members.get(name).is_none() {
                        self.visit(&[*id], None, &below(Step::Member(name.clone())))?;
                    }
                }
                self.add(&below(Step::Member("unexpected".into())), Some(true.into()))?;
            }
            Some(Json::Array(items)) => {
                for (index, item) in items.iter().enumerate().take(2) {
                    let ids: Vec<_> = nodes.iter().filter_map(|node| node.item(index)).collect();
                    self.visit(&ids, Some(item), &below(Step::Item(index)))?;
                }
                self.add(path, Some(items.iter().chain(items.first()).cloned().collect()))?;
            }
            _ => {}
        }
        let filler = value.and_then(|it| it.as_array()?.first()).unwrap_or(&Json::Null);
        for node in nodes {
            for keyword in node.keywords.iter().map(|it| it.0) {
                self.checker.budget.spend(1)?;
                let past = node.plain(keyword).and_then(|bound| past(keyword, bound, filler));
                past.map_or(Ok(()), |past| self.add(path, Some(past)))?;
            }
        }
        let others =
            [Json::Null, "?".into(), 0.5.into(), Json::Array(vec![]), Object::new().into()];
        others.into_iter().try_for_each(|other| self.add(path, Some(other)))
    }
}

/// The nearest value that breaks a bound. An array is made of `filler`.
fn past(keyword: &str, bound: &Json, filler: &Json) -> Option<Json> {
    let Json::Number(number) = bound else { return None };
    let shifted = |by: i8| match whole(number) {
        Some(whole) => Json::from(whole + i128::from(by)),
        None => Json::from(number.as_f64() + f64::from(by)),
    };
    let length = |by| shifted(by).as_u64().filter(|it| *it <= MAX_LENGTH).map(|it| it as usize);
    let array = |length| (size(filler) <= 256).then(|| vec![filler.clone(); length].into());
    match keyword {
        "minimum" => Some(shifted(-1)),
        "maximum" | "multipleOf" => Some(shifted(1)),
        "exclusiveMinimum" | "exclusiveMaximum" => Some(bound.clone()),
        // Letters could be taken for the name of a host.
        "minLength" => Some("?".repeat(length(-1)?).into()),
        "maxLength" => Some("?".repeat(length(1)?).into()),
        "minItems" => array(length(-1)?),
        "maxItems" => array(length(1)?),
        _ => None,
    }
}
