//! From the arguments that a model wrote to those that a schema wants.
//!
//! A value that the schema accepts is changed only to undo what its declaration asked for.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{borrow::Cow, string::String, vec::Vec};

use mcp_proto::{Json, Object};

use crate::budget::Exhausted;
use crate::check::Checker;
use crate::schema::{Alternative, Id, MAX_GUESSES, Schema, Types};
use crate::value::{size, whole};

/// Anything deeper in the arguments is left as it is.
const MAX_DEPTH: usize = 64;

/// How a declaration asked for arguments to be written, where that differs from the tool's schema.
#[derive(Clone, Debug, Default)]
pub(crate) struct Encoding {
    /// The real name of each property that was declared under another.
    pub(crate) real_names: BTreeMap<String, String>,
    /// The types that were declared as JSON in a string, by the subschemas of their place.
    pub(crate) as_text: BTreeMap<Vec<Id>, Types>,
    /// The argument that holds all the others, if there is one.
    pub(crate) wrapper: Option<&'static str>,
    /// Whether `null` was the only way to leave a property out.
    pub(crate) null_is_absent: bool,
    /// Whether a string that is refused stays one, if another string could be in its place.
    pub(crate) keeps_strings: bool,
}

impl Encoding {
    /// Whether a value that the schema accepts means just what it says.
    fn keeps_values(&self) -> bool {
        !self.null_is_absent && self.as_text.is_empty()
    }
}

#[derive(Clone, Copy)]
struct Mode {
    depth: usize,
    /// Whether a string that is refused may be read as JSON.
    unquotes: bool,
    /// Whether this is inside a string that was declared as JSON, where no more is encoded.
    is_in_text: bool,
}

struct Fitter<'a> {
    checker: Checker<'a>,
    encoding: &'a Encoding,
}

impl Schema {
    /// Brings `arguments` as near to the schema as it can. They may still not fit.
    pub(crate) fn fit(&self, mut arguments: Json, encoding: &Encoding) -> Result<Json, Exhausted> {
        let mut fitter = Fitter { checker: Checker::new(self, &arguments), encoding };
        fitter.restore_names(&mut arguments, &[Id::ROOT], 0)?;
        let plain = encoding.keeps_values().then(|| arguments.clone());
        let mode = Mode { depth: 0, unquotes: true, is_in_text: false };
        fitter.fit(arguments, &[Id::ROOT], mode).or_else(|exhausted| plain.ok_or(exhausted))
    }
}

impl<'a> Fitter<'a> {
    /// Renames the members that any subschema of their place knows by another name. The keys of a
    /// map are data, and stay.
    fn restore_names(
        &mut self,
        value: &mut Json,
        ids: &[Id],
        depth: usize,
    ) -> Result<(), Exhausted> {
        let is_container = (Types::OBJECT | Types::ARRAY).allows(value);
        if self.encoding.real_names.is_empty() || !is_container || depth > MAX_DEPTH {
            return Ok(());
        }
        let schema = self.checker.schema;
        let nodes = schema.in_place(ids, &mut self.checker.budget)?;
        let nodes: Vec<_> = nodes.into_iter().map(|id| &schema[id]).collect();
        if let Json::Array(items) = value {
            for (index, item) in items.iter_mut().enumerate() {
                self.checker.budget.spend(nodes.len())?;
                let ids: Vec<_> = nodes.iter().filter_map(|node| node.item(index)).collect();
                self.restore_names(item, &ids, depth + 1)?;
            }
        } else if let Json::Object(object) = value {
            let required: BTreeSet<_> = nodes.iter().flat_map(|node| node.required()).collect();
            self.checker.budget.spend(required.len())?;
            let mut members = Vec::new();
            for (name, mut member) in core::mem::take(object) {
                let described =
                    |name: &str| nodes.iter().filter_map(|it| it.property(name)).collect();
                let real = self.encoding.real_names.get(&*name).filter(|real| {
                    required.contains(real.as_str())
                        || nodes.iter().any(|it| it.property(real).is_some())
                });
                let name = real.map_or(name, |real| Cow::Owned(real.clone()));
                let mut ids: Vec<Id> = described(&name);
                if ids.is_empty() {
                    let others = ["additionalProperties", "patternProperties"];
                    ids = nodes.iter().flat_map(|node| node.subschemas(&others)).collect();
                }
                self.checker.budget.spend(nodes.len() + ids.len())?;
                self.restore_names(&mut member, &ids, depth + 1)?;
                members.push((name, member));
            }
            *object = members.into_iter().collect();
        }
        Ok(())
    }

    fn fit(&mut self, value: Json, ids: &[Id], mode: Mode) -> Result<Json, Exhausted> {
        let mode = Mode { depth: mode.depth + 1, ..mode };
        match value {
            _ if mode.depth > MAX_DEPTH => Ok(value),
            Json::Null | Json::Bool(_) => Ok(value),
            Json::String(_) => self.string(value, ids, mode),
            // Some APIs carry every number as a float, and some servers refuse `5.0` as an integer.
            Json::Number(ref number) => match whole(number).map(Json::from) {
                Some(plain) if plain != value && !self.types(ids)?.overlaps(Types::FRACTION) => {
                    Ok(plain)
                }
                _ => Ok(value),
            },
            Json::Array(_) | Json::Object(_) => self.container(value, ids, mode),
        }
    }

    fn types(&mut self, ids: &[Id]) -> Result<Types, Exhausted> {
        let alternatives = self.checker.schema.alternatives(ids, &mut self.checker.budget)?;
        Ok(alternatives.iter().fold(Types::NONE, |types, it| types | it.types()))
    }

    fn allows_strings(&mut self, ids: &[Id]) -> Result<bool, Exhausted> {
        let mut allows = false;
        for alternative in self.checker.schema.alternatives(ids, &mut self.checker.budget)? {
            allows |= match alternative.values(&mut self.checker.budget)? {
                Some(values) => values.iter().any(|it| it.as_str().is_some()),
                None => alternative.types().overlaps(Types::STRING),
            };
        }
        Ok(allows)
    }

    fn string(&mut self, value: Json, ids: &[Id], mode: Mode) -> Result<Json, Exhausted> {
        self.checker.budget.spend(1 + size(&value) / 16)?;
        let Some(Ok(mut inner)) = value.as_str().map(str::parse::<Json>) else { return Ok(value) };
        let as_text = self.encoding.as_text.get(ids).filter(|_| !mode.is_in_text);
        let is_declared = as_text.is_some_and(|types| types.allows(&inner));
        let stays = !mode.unquotes || (self.encoding.keeps_strings && self.allows_strings(ids)?);
        if !is_declared && (stays || self.checker.accepts(ids, &value)) {
            return Ok(value);
        }
        self.restore_names(&mut inner, ids, mode.depth)?;
        let inner =
            self.fit(inner, ids, Mode { is_in_text: mode.is_in_text || is_declared, ..mode })?;
        // If neither fits, the fault to report is that of the one which has the right type.
        let is_better = self.checker.accepts(ids, &inner) || !self.types(ids)?.allows(&value);
        Ok(if is_better { inner } else { value })
    }

    fn container(&mut self, value: Json, ids: &[Id], mode: Mode) -> Result<Json, Exhausted> {
        let mut alternatives = self.checker.schema.alternatives(ids, &mut self.checker.budget)?;
        alternatives.retain(|alternative| alternative.types().allows(&value));
        if alternatives.len() > 1 {
            if self.encoding.keeps_values() && self.checker.accepts(ids, &value) {
                return Ok(value);
            }
            alternatives = self.likeliest(alternatives, &value, mode)?;
        }
        if alternatives.len() > 1 {
            // An alternative that takes the strings as they are comes before one that does not.
            for unquotes in [false].into_iter().chain(mode.unquotes.then_some(true)) {
                for alternative in &alternatives {
                    self.checker.budget.spend(size(&value))?;
                    let fitted =
                        self.parts(value.clone(), alternative, Mode { unquotes, ..mode })?;
                    if self.checker.accepts(&alternative.parts, &fitted) {
                        return Ok(fitted);
                    }
                }
            }
        }
        match alternatives.first() {
            Some(alternative) => self.parts(value, alternative, mode),
            None => Ok(value),
        }
    }

    /// Orders the alternatives of an object by how many of its members they know, and drops those
    /// that its top level rules out. Trying each in depth would be exponential in a recursive union.
    fn likeliest(
        &mut self,
        alternatives: Vec<Alternative<'a>>,
        value: &Json,
        mode: Mode,
    ) -> Result<Vec<Alternative<'a>>, Exhausted> {
        let Json::Object(object) = value else { return Ok(alternatives) };
        let mut ranked = Vec::new();
        for alternative in alternatives {
            let mut missing = alternative.required(&mut self.checker.budget)?;
            let (mut refused, mut unknown) = (0, 0);
            for (name, member) in object.iter() {
                // Such a `null` more likely stands for a member that is left out.
                unknown += usize::from(
                    missing.remove(name) && member.is_null() && self.encoding.null_is_absent,
                );
                let ids = self.member(&alternative, name, Some(0))?;
                unknown += usize::from(ids.is_empty() && !member.is_null());
                if (Types::STRING | Types::NUMBER | Types::BOOLEAN).allows(member) {
                    let member = self.fit(member.clone(), &ids, mode)?;
                    refused +=
                        usize::from(!member.is_null() && !self.checker.accepts(&ids, &member));
                }
            }
            ranked.push((refused + missing.len(), unknown, alternative));
        }
        ranked.sort_by_key(|&(faults, unknown, _)| (faults, unknown));
        ranked.truncate(ranked.partition_point(|&(faults, ..)| faults == 0).max(1));
        Ok(ranked.into_iter().map(|(.., alternative)| alternative).collect())
    }

    fn member(
        &mut self,
        alternative: &Alternative<'a>,
        name: &str,
        guess: Option<usize>,
    ) -> Result<Vec<Id>, Exhausted> {
        alternative.member(name, guess, &mut self.checker.patterns, &mut self.checker.budget)
    }

    /// Fits the items or members of a value to one alternative. A member that is described only under
    /// a condition stays as it is if that will do.
    fn parts(
        &mut self,
        value: Json,
        alternative: &Alternative<'a>,
        mode: Mode,
    ) -> Result<Json, Exhausted> {
        let guesses = alternative.conditionals().min(MAX_GUESSES);
        if guesses > 0 && value.as_object().is_some() {
            for guess in [None].into_iter().chain((0..guesses).map(Some)) {
                self.checker.budget.spend(size(&value))?;
                let fitted = self.parts_with(value.clone(), alternative, guess, mode)?;
                if self.checker.accepts(&alternative.parts, &fitted) {
                    return Ok(fitted);
                }
            }
        }
        self.parts_with(value, alternative, Some(0), mode)
    }

    fn parts_with(
        &mut self,
        value: Json,
        alternative: &Alternative<'a>,
        guess: Option<usize>,
        mode: Mode,
    ) -> Result<Json, Exhausted> {
        match value {
            Json::Array(items) => {
                self.checker.budget.spend(items.len().saturating_mul(alternative.parts.len()))?;
                let fit = |(index, item)| self.fit(item, &alternative.item(index), mode);
                items.into_iter().enumerate().map(fit).collect::<Result<_, _>>().map(Json::Array)
            }
            Json::Object(object) => {
                let required = alternative.required(&mut self.checker.budget)?;
                let mut members = Vec::new();
                for (name, mut member) in object {
                    let (ids, is_required) =
                        (self.member(alternative, &name, guess)?, required.contains(&*name));
                    if is_required || !ids.is_empty() {
                        member = self.fit(member, &ids, mode)?;
                    }
                    let is_absent = member.is_null()
                        && !is_required
                        && (self.encoding.null_is_absent || !self.checker.accepts(&ids, &member));
                    members.extend((!is_absent).then_some((name, member)));
                }
                Ok(members.into_iter().collect::<Object>().into())
            }
            other => Ok(other),
        }
    }
}
