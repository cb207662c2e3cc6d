//! The top of a schema as one plain object, since no API takes a combinator there.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{format, string::String, vec::Vec};
use core::fmt::Write;

use super::context::{Context, Refusal};
use super::notes::Notes;
use crate::schema::{Alternative, Id, MAX_GUESSES, Types, Value};
use crate::value::{Clipped, write_json};

/// The keywords at the top that are merged into the one object, or say nothing about arguments.
const MERGED: [&str; 9] =
    ["type", "title", "description", "properties", "required", "$ref", "allOf", "anyOf", "oneOf"];

/// A property of an object, as each of the object's alternatives has it.
pub(super) struct Property<'a> {
    pub(super) name: &'a str,
    /// Its value fits all the subschemas in at least one of these lists.
    pub(super) choices: Vec<Vec<Id>>,
    pub(super) is_required: bool,
}

pub(super) struct Root<'a> {
    pub(super) alternatives: Vec<Alternative<'a>>,
    pub(super) properties: Vec<Property<'a>>,
    pub(super) description: String,
}

impl<'a> Root<'a> {
    pub(super) fn new(context: &mut Context<'a>) -> Result<Self, Refusal> {
        let mut alternatives = context.schema.alternatives(&[Id::ROOT], &mut context.budget)?;
        alternatives.retain(|alternative| alternative.types().overlaps(Types::OBJECT));
        let mut description = Notes::default();
        for node in alternatives.iter().take(1).flat_map(|it| it.nodes().take(it.shared)) {
            let text = node.plain("description").and_then(|it| it.as_str());
            context.say(&mut description, text.unwrap_or_default())?;
        }
        let properties = properties(context, &alternatives)?;
        Ok(Self { alternatives, properties, description: description.finish() })
    }

    /// Says what the one object does not. `keeps` is asked about each keyword that could stay in it.
    pub(super) fn notes(
        &self,
        context: &mut Context<'a>,
        mut keeps: impl FnMut(&mut Context<'a>, &'static str, &'a Value) -> Result<bool, Refusal>,
    ) -> Result<String, Refusal> {
        let mut notes = Notes::default();
        let Some(first) = self.alternatives.first() else { return Ok(String::new()) };
        let is_union = self.alternatives.len() > 1;
        if is_union {
            context.say(
                &mut notes,
                "Its arguments must take one of these forms, where ? marks an optional one:",
            )?;
            for alternative in &self.alternatives {
                let form = form(context, alternative)?;
                context.say(&mut notes, &form)?;
            }
        }
        let nodes = first.nodes().take(if is_union { first.shared } else { usize::MAX });
        for (keyword, value) in nodes.flat_map(|node| &node.keywords) {
            let is_merged = match *keyword {
                "anyOf" | "oneOf" => !first.has_unions,
                "$ref" => matches!(value, Value::One(_)),
                _ => MERGED.contains(keyword),
            };
            let applies = Types::of_keyword(keyword).overlaps(Types::OBJECT);
            if applies && !is_merged && !keeps(context, keyword, value)? {
                context.note(&mut notes, keyword, value)?;
            }
        }
        Ok(notes.finish())
    }
}

/// The properties of an object that may take any of these alternatives.
pub(super) fn properties<'a>(
    context: &mut Context<'a>,
    alternatives: &[Alternative<'a>],
) -> Result<Vec<Property<'a>>, Refusal> {
    let (mut properties, mut places) = (Vec::new(), BTreeMap::new());
    let mut seen = BTreeSet::new();
    for alternative in alternatives {
        let required = alternative.required(&mut context.budget)?;
        for name in alternative.properties(&mut context.budget)? {
            let guesses = 0..alternative.conditionals().clamp(1, MAX_GUESSES);
            let member = |guess| {
                alternative.member(name, Some(guess), &mut context.patterns, &mut context.budget)
            };
            let choices = guesses.map(member).collect::<Result<Vec<_>, _>>()?;
            if choices[0].iter().any(|&id| context.schema[id].is_false()) {
                continue;
            }
            let (place, requiring) = places.entry(name).or_insert_with(|| {
                properties.push(Property { name, choices: Vec::new(), is_required: false });
                (properties.len() - 1, 0)
            });
            *requiring += usize::from(required.contains(name));
            properties[*place].is_required = *requiring == alternatives.len();
            let unseen = choices.into_iter().filter(|ids| seen.insert((*place, ids.clone())));
            properties[*place].choices.extend(unseen);
        }
    }
    Ok(properties)
}

/// One alternative in short, such as `{kind: "file", path, encoding?}`.
fn form<'a>(context: &mut Context<'a>, alternative: &Alternative<'a>) -> Result<String, Refusal> {
    let mut members = Vec::new();
    for property in properties(context, core::slice::from_ref(alternative))? {
        let mut member = context.name(property.name);
        member.push_str(if property.is_required { "" } else { "?" });
        let ids = property.choices.concat();
        if let [only] = &context.schema.alternatives(&ids, &mut context.budget)?[..]
            && let Some([value]) = only.values(&mut context.budget)?.as_deref()
        {
            member +=
                &Clipped::to(100, |out| out.write_str(": ").and_then(|()| write_json(value, out)));
        }
        members.push(member);
    }
    let mut notes = Notes::default();
    for (keyword, value) in alternative.nodes().skip(alternative.shared).flat_map(|it| &it.keywords)
    {
        match (*keyword, value) {
            ("description", Value::Plain(text)) => notes.say(text.as_str().unwrap_or_default()),
            ("additionalProperties", Value::One(id)) if context.schema[*id].is_false() => {}
            _ if MERGED.contains(keyword) => {}
            _ => context.note(&mut notes, keyword, value)?,
        }
    }
    Ok(format!("{{{}}} {}", members.join(", "), notes.finish()).trim_end().into())
}
