//! One draw: a value is built from the keywords that say how, and checked against all of them.

use alloc::collections::BTreeSet;
use alloc::{format, string::String, vec, vec::Vec};
use core::mem;

use mcp_proto::{Json, Object};

use super::addresses::{self, Texts};
use super::choices::Choices;
use super::heights::{Heights, MAX_HEIGHT};
use super::scalars::{self, counts};
use crate::budget::{Budget, Exhausted};
use crate::check::Checker;
use crate::schema::{Alternative, Id, Schema, Types, strings};
use crate::value::{canonical, size};

/// Below this depth, and after this many values, only what the schema demands is drawn.
const FREE_DEPTH: usize = 6;
const FREE_VALUES: usize = 128;
/// How often an array or an object is built before another form is tried.
const ATTEMPTS: u32 = 4;
/// The most items that are drawn to reach `maxItems`.
const MAX_ITEMS: usize = 32;

/// `None` if no value was found.
type Drawn = Result<Option<Json>, Exhausted>;

pub(super) struct Drawer<'a, 'c> {
    checker: Checker<'a>,
    heights: &'a Heights,
    choices: &'a mut Choices<'c>,
    depth: usize,
    values: usize,
    /// The addresses that stand for text in the member that is being drawn, if its name asks for one.
    addresses: Option<Texts>,
}

impl<'a, 'c> Drawer<'a, 'c> {
    pub(super) fn draw(
        schema: &'a Schema,
        heights: &'a Heights,
        types: Types,
        choices: &'a mut Choices<'c>,
        budget: &mut Budget,
    ) -> Option<Json> {
        let mut checker = Checker::new(schema, &Json::Null);
        mem::swap(&mut checker.budget, budget);
        let mut drawer = Self { checker, heights, choices, depth: 0, values: 0, addresses: None };
        let value = drawer.value(&[Id::ROOT], types);
        mem::swap(&mut drawer.checker.budget, budget);
        value.ok()?
    }

    /// Makes a choice, and then does what it leads to.
    fn choose<T>(&mut self, options: usize, then: impl FnOnce(&mut Self, usize) -> T) -> T {
        let choice = self.choices.below(options);
        self.choices.level += 1;
        let outcome = then(self, choice);
        self.choices.level -= 1;
        outcome
    }

    /// Does `attempt` with scrambled choices, unless it is the first.
    fn attempt<T>(&mut self, number: u32, attempt: impl FnOnce(&mut Self) -> T) -> T {
        if number == 0 || self.choices.skew != 0 {
            return attempt(self);
        }
        self.choices.skew = number.wrapping_add(self.values as u32).wrapping_mul(0x9E37_79B9) | 1;
        let outcome = attempt(self);
        self.choices.skew = 0;
        outcome
    }

    fn fits(&mut self, ids: &[Id], value: &Json) -> Result<bool, Exhausted> {
        let fits = self.checker.accepts(ids, value);
        // A checker that has run out accepts anything.
        self.checker.budget.spend(1 + size(value) / 8).map(|()| fits)
    }

    fn inner(&mut self, ids: &[Id]) -> Drawn {
        if self.depth == MAX_HEIGHT {
            return Ok(None);
        }
        (self.depth, self.values) = (self.depth + 1, self.values + 1);
        let is_frugal = self.depth > FREE_DEPTH || self.values > FREE_VALUES;
        let was_frugal = mem::replace(&mut self.choices.is_frugal, is_frugal);
        let skew = if is_frugal { mem::take(&mut self.choices.skew) } else { 0 };
        let value = self.value(ids, Types::ALL);
        self.choices.skew |= skew;
        self.choices.is_frugal = was_frugal;
        self.depth -= 1;
        value
    }

    fn value(&mut self, ids: &[Id], types: Types) -> Drawn {
        let alternatives = self.checker.schema.alternatives(ids, &mut self.checker.budget)?;
        let mut forms = Vec::new();
        for alternative in &alternatives {
            let keywords = alternative.nodes().flat_map(|node| &node.keywords);
            self.checker.budget.spend(8 + keywords.clone().count())?;
            let described =
                keywords.map(|it| Types::of_keyword(it.0)).filter(|it| *it != Types::ALL);
            let described = described.fold(Types::NONE, |all, it| all | it);
            let is_open = alternative.types() == Types::ALL && described != Types::NONE;
            for (_, kind) in (alternative.types() & types).each() {
                let height = match kind {
                    Types::ARRAY | Types::OBJECT => {
                        1 + self.heights.of_all(alternative.parts.iter().copied())
                    }
                    _ => 0,
                };
                // A schema with `properties` and no `type` allows a string, and means an object.
                forms.push(((is_open && !described.overlaps(kind), height), alternative, kind));
            }
        }
        forms.sort_by_key(|form| form.0);
        let meant = forms.iter().filter(|form| !form.0.0).count();
        self.choose(meant, |this, first| {
            forms[..meant].rotate_left(first);
            for (_, alternative, kind) in forms {
                if let Some(value) = this.form(ids, alternative, kind)? {
                    return Ok(Some(value));
                }
            }
            Ok(None)
        })
    }

    fn form(&mut self, ids: &[Id], alternative: &Alternative<'a>, kind: Types) -> Drawn {
        let candidates = match (alternative.values(&mut self.checker.budget)?, kind) {
            (Some(listed), _) => listed.into_iter().cloned().collect(),
            (None, Types::ARRAY | Types::OBJECT) => return self.container(ids, alternative, kind),
            (None, _) => {
                scalars::candidates(alternative, kind, self.addresses, &mut self.checker.budget)?
            }
        };
        let (mut fitting, mut seen) = (Vec::new(), BTreeSet::new());
        for value in candidates.into_iter().filter(|it| kind.allows(it)) {
            if fitting.len() < 256 && seen.insert(canonical(&value)) && self.fits(ids, &value)? {
                fitting.push(value);
            }
        }
        let choice = self.choices.below(fitting.len());
        Ok(fitting.into_iter().nth(choice))
    }

    fn container(&mut self, ids: &[Id], alternative: &Alternative<'a>, kind: Types) -> Drawn {
        for number in 0..ATTEMPTS {
            let build = if kind == Types::ARRAY { Self::array } else { Self::object };
            match self.attempt(number, |this| build(this, alternative))? {
                Some(value) if self.fits(ids, &value)? => return Ok(Some(value)),
                Some(_) => {}
                // A part has no value, which another attempt would not change.
                None => break,
            }
        }
        Ok(None)
    }

    fn array(&mut self, alternative: &Alternative<'a>) -> Drawn {
        let (least, most) = counts(alternative, ["minItems", "maxItems"]);
        let wanted: Vec<_> = alternative.nodes().filter_map(|it| it.one("contains")).collect();
        let contained = match counts(alternative, ["minContains", "maxContains"]).0 {
            _ if wanted.is_empty() => 0,
            count => count.max(1),
        };
        let least = least.max(contained);
        let mut lengths = vec![least, least.saturating_add(1), least.saturating_add(3)];
        lengths
            .extend([alternative.prefix_length(), most].into_iter().filter(|it| *it <= MAX_ITEMS));
        lengths.retain(|length| (least..=most).contains(length));
        lengths.sort_unstable();
        lengths.dedup();
        let is_unique = alternative.nodes().any(|node| node.has_any(&["uniqueItems"]));
        self.choose(lengths.len(), |this, choice| {
            let length = lengths.get(choice).copied().unwrap_or(0);
            let (mut items, mut seen) = (Vec::new(), BTreeSet::new());
            for index in 0..length {
                let mut ids = alternative.item(index);
                ids.extend(wanted.iter().filter(|_| length - index <= contained));
                let mut found = None;
                for number in 0..4 * ATTEMPTS {
                    // Items after the second add nothing to the edges, but must differ.
                    let number = number + u32::from(index > 1);
                    let Some(item) = this.attempt(number, |this| this.inner(&ids))? else { break };
                    if !is_unique || seen.insert(canonical(&item)) {
                        found = Some(item);
                        break;
                    }
                }
                match found {
                    Some(item) => items.push(item),
                    None if index < least => return Ok(None),
                    None => break,
                }
            }
            Ok(Some(items.into()))
        })
    }

    fn object(&mut self, alternative: &Alternative<'a>) -> Drawn {
        let (least, most) = counts(alternative, ["minProperties", "maxProperties"]);
        let required = alternative.required(&mut self.checker.budget)?;
        let known = alternative.properties(&mut self.checker.budget)?;
        let others = self.other_names(alternative, least, known.is_empty())?;
        let names = known.iter().copied().chain(others.iter().map(String::as_str));
        let (mut members, mut spare) = (Vec::new(), Vec::new());
        let mut room = most.saturating_sub(required.len());
        for name in names {
            let is_required = required.contains(name);
            let options = if is_required || room == 0 { 1 } else { 2 };
            let value = self.choose(options, |this, choice| match is_required || choice == 1 {
                true => this.member(alternative, name),
                false => Ok(None),
            })?;
            match value {
                Some(value) => {
                    room -= usize::from(!is_required);
                    members.push((name, value));
                }
                None if is_required => return Ok(None),
                None => spare.push(name),
            }
        }
        let mut present: BTreeSet<_> = members.iter().map(|it| it.0).collect();
        let mut spare = spare.into_iter();
        let mut followed = 0;
        loop {
            // Each member brings those that depend on it, and then `minProperties` is made up.
            let next: Vec<_> = match members.get(followed) {
                Some(&(name, _)) => {
                    followed += 1;
                    let lists = alternative.nodes().filter_map(|it| it.plain("dependentRequired"));
                    self.checker.budget.spend(lists.clone().map(size).sum::<usize>() / 8)?;
                    lists.flat_map(|it| strings(&it[name])).collect()
                }
                None if members.len() >= least => break,
                None => vec![match spare.next() {
                    Some(name) => name,
                    None => break,
                }],
            };
            for name in next.into_iter().filter(|name| present.insert(name)) {
                members.extend(self.member(alternative, name)?.map(|value| (name, value)));
            }
        }
        let members = members.into_iter().map(|(name, value)| (String::from(name), value));
        Ok(Some(members.collect::<Object>().into()))
    }

    fn member(&mut self, alternative: &Alternative<'a>, name: &str) -> Drawn {
        let Checker { patterns, budget, .. } = &mut self.checker;
        budget.spend(name.len())?;
        let ids = alternative.member(name, Some(0), patterns, budget)?;
        let outer = mem::replace(&mut self.addresses, addresses::for_name(name));
        let value = self.inner(&ids);
        self.addresses = outer;
        value
    }

    /// Names for members besides the properties, if the schema invites any or needs them.
    fn other_names(
        &mut self,
        alternative: &Alternative<'a>,
        least: usize,
        is_free_form: bool,
    ) -> Result<Vec<String>, Exhausted> {
        let is_map = alternative.invites_other_members() || (is_free_form && self.depth > 0);
        if alternative.is_closed() || (least == 0 && !is_map) {
            return Ok(Vec::new());
        }
        let rules: Vec<_> = alternative.nodes().filter_map(|it| it.one("propertyNames")).collect();
        let mut names = Vec::new();
        for (pattern, _) in alternative.nodes().flat_map(|node| node.map("patternProperties")) {
            names.extend(super::matching::matches(pattern, 0, &mut self.checker.budget)?);
        }
        if !rules.is_empty() {
            for number in 0..ATTEMPTS {
                let name = self.attempt(number + 1, |this| this.inner(&rules))?;
                names.extend(name.and_then(Json::into_string));
            }
        }
        names.extend(["key".into(), "ключ".into()]);
        self.checker.budget.spend(least)?;
        names.extend((0..least).map(|number| format!("key{number}")));
        let mut seen: BTreeSet<String> =
            alternative.properties(&mut self.checker.budget)?.into_iter().map(Into::into).collect();
        let mut allowed = Vec::new();
        for name in names {
            if seen.insert(name.clone()) && self.fits(&rules, &Json::from(&name))? {
                allowed.push(name);
            }
        }
        allowed.truncate(least + 3);
        Ok(allowed)
    }
}
