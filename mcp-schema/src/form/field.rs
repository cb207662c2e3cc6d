//! What a person is told of one field.

use alloc::string::{String, ToString};
use alloc::{format, vec::Vec};

use mcp_proto::Json;

use crate::budget::{Budget, Exhausted};
use crate::check::Checker;
use crate::schema::{Alternative, Id, Node, Types};
use crate::value::size;

/// The keywords that a person has to know of to give a value that fits.
const LIMITS: &[&str] = &[
    "format",
    "pattern",
    "minLength",
    "maxLength",
    "minimum",
    "exclusiveMinimum",
    "maximum",
    "exclusiveMaximum",
    "multipleOf",
    "minItems",
    "maxItems",
];

/// One property of a [`Form`](super::Form). Its texts are a peer's, so escape them for a terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// The name under which its value is sent.
    pub name: String,
    /// The name to show to people.
    pub title: Option<String>,
    /// A description of what it is for.
    pub description: Option<String>,
    /// Its type and its limits in English, as in "an integer (minimum 1)". The wording may change.
    pub expects: String,
    /// Whether the form must have a value for it.
    pub is_required: bool,
    /// Whether its value is an array, such as of several choices.
    pub is_list: bool,
    /// The value that the schema suggests.
    pub default: Option<Json>,
    /// The only values that it may have besides `null`, or that its items may have if it is a list.
    /// This is empty if the schema does not list them.
    pub choices: Vec<Choice>,
}

/// One of the values that a [`Field`] offers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Choice {
    /// The value that is sent.
    pub value: Json,
    /// The name to show to people.
    pub title: Option<String>,
}

impl Field {
    /// Describes a member that has to fit one of these sets of subschemas.
    pub(super) fn new(
        checker: &mut Checker<'_>,
        name: &str,
        members: &[Vec<Id>],
    ) -> Result<Self, Exhausted> {
        let Checker { schema, budget, .. } = checker;
        let mut kinds = Vec::new();
        for ids in members {
            kinds.extend(schema.alternatives(ids, budget)?);
        }
        let types = types_of(&kinds);
        let is_list =
            types.overlaps(Types::ARRAY) && types | Types::NULL == Types::ARRAY | Types::NULL;
        let mut expects = describe(&kinds, budget)?;
        let choices = match kinds.iter().find(|kind| is_list && kind.types().overlaps(Types::ARRAY))
        {
            Some(array) => {
                let items = schema.alternatives(&array.item(array.prefix_length()), budget)?;
                expects += &format!(", each item {}", describe(&items, budget)?);
                choices(&items, budget)?
            }
            None => choices(&kinds, budget)?,
        };
        // A branch's title is that of its choice, and not of the field.
        let mut own = |keyword| {
            let nodes = kinds.first().into_iter().flat_map(|kind| kind.nodes().take(kind.shared));
            annotation(nodes, keyword, budget)
        };
        Ok(Self {
            name: name.into(),
            title: own("title")?.and_then(Json::into_string),
            description: own("description")?.and_then(Json::into_string),
            expects,
            is_required: false,
            is_list,
            default: own("default")?,
            choices,
        })
    }

    /// Takes the titles of its choices from `enumNames`, where older forms have them.
    pub(super) fn take_titles(&mut self, titles: &Json) {
        let titles = titles.as_array().filter(|titles| titles.len() == self.choices.len());
        for (choice, title) in self.choices.iter_mut().zip(titles.unwrap_or_default()) {
            choice.title = title.as_str().map(String::from);
        }
    }
}

pub(super) fn types_of(kinds: &[Alternative<'_>]) -> Types {
    kinds.iter().fold(Types::NONE, |types, kind| types | kind.types())
}

fn annotation<'a>(
    mut nodes: impl Iterator<Item = &'a Node>,
    keyword: &str,
    budget: &mut Budget,
) -> Result<Option<Json>, Exhausted> {
    let found = nodes.find_map(|node| node.plain(keyword));
    budget.spend(found.map_or(1, size)).map(|()| found.cloned())
}

fn describe(kinds: &[Alternative<'_>], budget: &mut Budget) -> Result<String, Exhausted> {
    let mut types = Types::NONE;
    for kind in kinds {
        let listed =
            |values: Vec<&Json>| values.iter().fold(Types::NONE, |all, it| all | Types::of(it));
        types = types | kind.values(budget)?.map_or(kind.types(), listed);
    }
    let words = match types {
        Types::ALL => "any value".into(),
        Types::NONE => "no value".into(),
        types => types.to_string(),
    };
    let mut real = kinds.iter().filter(|kind| kind.types() != Types::NULL);
    // Where there are several kinds of value, only the limits that they share can be told briefly.
    let Some(kind) = real.next() else { return Ok(words) };
    let count = if real.next().is_some() { kind.shared } else { kind.parts.len() };
    let mut limits = Vec::new();
    for keyword in LIMITS {
        limits.extend(annotation(kind.nodes().take(count), keyword, budget)?.map(
            |limit| match limit {
                Json::String(text) => format!("{keyword} {text}"),
                number => format!("{keyword} {number}"),
            },
        ));
    }
    Ok(if limits.is_empty() { words } else { format!("{words} ({})", limits.join(", ")) })
}

fn choices(kinds: &[Alternative<'_>], budget: &mut Budget) -> Result<Vec<Choice>, Exhausted> {
    let mut choices = Vec::new();
    for kind in kinds.iter().filter(|kind| kind.types() != Types::NULL) {
        let Some(values) = kind.values(budget)? else { return Ok(Vec::new()) };
        let title = annotation(kind.nodes().skip(kind.shared), "title", budget)?;
        let mut title = title.and_then(Json::into_string).filter(|_| values.len() == 1);
        let values = values.into_iter().filter(|value| !value.is_null());
        choices.extend(values.map(|value| Choice { value: value.clone(), title: title.take() }));
    }
    Ok(choices)
}
