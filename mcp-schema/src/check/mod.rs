//! Whether a value fits a schema.
//!
//! Where the answer cannot be known, the value
//! passes: a `format`, a reference to another document, a pattern that engines read differently, or more work
//! than the budget allows. A call that is wrongly refused here could never be made at all.

mod containers;
mod scalars;
mod verdict;

use alloc::{format, string::String, vec::Vec};

use mcp_proto::Json;

pub(crate) use self::verdict::Fault;
use self::verdict::{Objection, Verdict, all, fault, holds, require, wrong_type};
use crate::budget::Budget;
use crate::pattern::Patterns;
use crate::schema::{Id, Node, Schema, Types, Value};
use crate::value::{canonical, clip, size};

/// How many subschemas may be open at once, which bounds the stack.
const MAX_DEPTH: usize = 160;
/// What a fault costs, whose text has to be written.
const FAULT_COST: usize = 16;

pub(crate) struct Checker<'a> {
    pub(crate) schema: &'a Schema,
    pub(crate) patterns: Patterns<'a>,
    pub(crate) budget: Budget,
    depth: usize,
}

impl Schema {
    /// Gives the first way in which `value` is known to break the schema.
    pub(crate) fn check(&self, value: &Json) -> Result<(), Fault> {
        match Checker::new(self, value).check(Id::ROOT, value) {
            Err(Objection::Fault(fault)) => Err(fault),
            Ok(()) | Err(Objection::Unknown) => Ok(()),
        }
    }

    /// As [`Self::check`], for the schema's owner. Nobody judges after it, so a value that cannot
    /// be judged is refused.
    pub(crate) fn enforce(&self, value: &Json) -> Result<(), Fault> {
        let budget = Budget::new(1 << 24, 256, self.size + size(value));
        let mut checker = Checker { schema: self, patterns: Patterns::own(), budget, depth: 0 };
        match checker.check(Id::ROOT, value) {
            Ok(()) => Ok(()),
            Err(Objection::Fault(fault)) => Err(fault),
            Err(Objection::Unknown) => {
                Err(Fault::new(format_args!("is too large or too deep to be checked")))
            }
        }
    }
}

impl<'a> Checker<'a> {
    /// Has the budget for `value` and its parts.
    pub(crate) fn new(schema: &'a Schema, value: &Json) -> Self {
        let budget = Budget::new(1 << 20, 32, schema.size + size(value));
        Self { schema, patterns: Patterns::default(), budget, depth: 0 }
    }

    /// Whether `value` is not known to break any of `ids`.
    pub(crate) fn accepts(&mut self, ids: &[Id], value: &Json) -> bool {
        !matches!(all(ids.iter().map(|&id| self.check(id, value))), Err(Objection::Fault(_)))
    }

    /// Gives the first way in which the member `name` is known to break any of `ids`.
    pub(crate) fn check_member(
        &mut self,
        ids: &[Id],
        name: &str,
        value: &Json,
    ) -> Result<(), Fault> {
        match all(ids.iter().map(|&id| self.check(id, value))).map_err(|it| it.in_member(name)) {
            Err(Objection::Fault(fault)) => Err(fault),
            Ok(()) | Err(Objection::Unknown) => Ok(()),
        }
    }

    fn check(&mut self, id: Id, value: &Json) -> Verdict {
        let node = &self.schema[id];
        self.budget.spend(1 + node.keywords.len())?;
        if self.depth == MAX_DEPTH {
            return Err(Objection::Unknown);
        }
        self.depth += 1;
        let steps = [Self::kind, Self::by_type, Self::in_place, Self::unevaluated];
        let verdict = all(steps.iter().map(|step| step(self, node, value)));
        self.depth -= 1;
        if verdict.is_err() {
            // Once the budget has run out, the next check notices.
            let _ = self.budget.spend(FAULT_COST);
        }
        verdict
    }

    /// Checks `type`, `enum` and `const`.
    fn kind(&mut self, node: &'a Node, value: &Json) -> Verdict {
        match node.types() {
            Types::NONE => return fault(format_args!("is not allowed")),
            types if types.allows(value) => {}
            types => {
                return wrong_type(format_args!("must be {types}, and is {}", Types::of(value)));
            }
        }
        for (keyword, wording) in [("const", "be"), ("enum", "be one of")] {
            let Some(listed @ Value::Plain(json)) = node.get(keyword) else { continue };
            let allowed = json.as_array().filter(|_| keyword == "enum");
            let allowed = allowed.unwrap_or(core::slice::from_ref(json));
            self.budget.spend(allowed.len() + size(value))?;
            let is_listed = match value {
                Json::Null | Json::Bool(_) | Json::String(_) => allowed.contains(value),
                _ => {
                    self.budget.spend(size(json))?;
                    let value = canonical(value);
                    allowed.iter().any(|it| canonical(it) == value)
                }
            };
            if !is_listed {
                return fault(format_args!("must {wording} {}", self.schema.render(listed)));
            }
        }
        Ok(())
    }

    fn by_type(&mut self, node: &'a Node, value: &Json) -> Verdict {
        match value {
            Json::Null | Json::Bool(_) => Ok(()),
            Json::Number(number) => {
                self.budget.spend(size(value) / 16)?;
                scalars::number(node, number)
            }
            Json::String(text) => self.string(node, text),
            Json::Array(items) => self.array(node, items),
            Json::Object(members) => self.object(node, members),
        }
    }

    fn in_place(&mut self, node: &'a Node, value: &Json) -> Verdict {
        all(node.keywords.iter().map(|(keyword, argument)| match (*keyword, argument) {
            ("$ref", Value::One(target)) => self.check(*target, value),
            ("$ref", _) => Err(Objection::Unknown),
            ("allOf", Value::List(ids)) => {
                self.budget.spend(ids.len())?;
                all(ids.iter().map(|&id| self.check(id, value)))
            }
            ("anyOf", Value::List(ids)) => self.union(ids, false, value),
            ("oneOf", Value::List(ids)) => self.union(ids, true, value),
            ("not", Value::One(id)) if holds(self.check(*id, value))? => {
                fault(format_args!("must not fit {}", self.schema.render(argument)))
            }
            ("if", Value::One(id)) => {
                let branch = if holds(self.check(*id, value))? { "then" } else { "else" };
                node.one(branch).map_or(Ok(()), |id| self.check(id, value))
            }
            ("dependentSchemas", Value::Map(map)) => {
                let Json::Object(members) = value else { return Ok(()) };
                self.budget.spend(map.entries().len().saturating_mul(1 + members.len()))?;
                let present = map.entries().iter().filter(|(name, _)| members.get(name).is_some());
                all(present.map(|(_, id)| self.check(*id, value)))
            }
            _ => Ok(()),
        }))
    }

    fn union(&mut self, branches: &[Id], is_exclusive: bool, value: &Json) -> Verdict {
        self.budget.spend(branches.len())?;
        let (mut fits, mut is_unknown, mut faults) = (0, false, Vec::new());
        for &branch in branches {
            match self.check(branch, value) {
                Ok(()) if !is_exclusive => return Ok(()),
                Ok(()) => fits += 1,
                Err(Objection::Unknown) => is_unknown = true,
                Err(Objection::Fault(fault)) => faults.push(fault),
            }
        }
        match fits {
            0 | 1 if is_unknown => Err(Objection::Unknown),
            0 => none_fits(faults),
            _ => {
                require(fits == 1, format_args!("must fit only one of its forms, and fits {fits}"))
            }
        }
    }
}

/// Words the faults of a union's branches. Those of the value's own type were probably meant.
fn none_fits(mut faults: Vec<Fault>) -> Verdict {
    if faults.iter().any(|fault| !fault.is_of_type()) {
        faults.retain(|fault| !fault.is_of_type());
    }
    if faults.len() == 1 {
        return Err(Objection::Fault(faults.remove(0)));
    }
    let reasons: Vec<String> =
        faults.iter().take(8).map(|it| clip(&format!("{it}"), 200)).collect();
    let more = if faults.len() > reasons.len() { "; or …" } else { "" };
    fault(format_args!("fits none of its forms ({}{more})", reasons.join("; or ")))
}
