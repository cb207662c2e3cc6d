//! The keywords of numbers and strings.

use core::cmp::Ordering;

use mcp_proto::{Json, Number};

use super::Checker;
use super::verdict::{Objection, Verdict, all, fault, require};
use crate::schema::Node;
use crate::value::{clip, compare, whole};

pub(super) fn number(node: &Node, number: &Number) -> Verdict {
    type Test = fn(Ordering) -> bool;
    let bounds: [(_, _, Test); 4] = [
        ("minimum", "at least", Ordering::is_ge),
        ("maximum", "at most", Ordering::is_le),
        ("exclusiveMinimum", "more than", Ordering::is_gt),
        ("exclusiveMaximum", "less than", Ordering::is_lt),
    ];
    for (keyword, wording, holds) in bounds {
        if let Some(Json::Number(bound)) = node.plain(keyword) {
            require(holds(compare(number, bound)), format_args!("must be {wording} {bound}"))?;
        }
    }
    let Some(Json::Number(step)) = node.plain("multipleOf") else { return Ok(()) };
    let is_multiple = match (whole(number), whole(step)) {
        (Some(number), Some(step)) => number % step == 0,
        _ => {
            // Decimal fractions are not exact as floats: 0.3 / 0.1 is a little under 3.
            let quotient = (number.as_f64() / step.as_f64()).abs();
            let rest = quotient % 1.0;
            !quotient.is_finite() || rest.min(1.0 - rest) <= quotient * 4.0 * f64::EPSILON
        }
    };
    require(is_multiple, format_args!("must be a multiple of {step}"))
}

/// Checks a count against a pair of keywords such as `minItems` and `maxItems`.
pub(super) fn count(node: &Node, [min, max]: [&str; 2], count: usize, unit: &str) -> Verdict {
    let bound = |keyword| node.plain(keyword).and_then(Json::as_u64);
    match (bound(min), bound(max)) {
        (Some(min), _) if (count as u64) < min => {
            fault(format_args!("must have at least {min} {unit}, and has {count}"))
        }
        (_, Some(max)) if count as u64 > max => {
            fault(format_args!("must have at most {max} {unit}, and has {count}"))
        }
        _ => Ok(()),
    }
}

impl<'a> Checker<'a> {
    pub(super) fn string(&mut self, node: &'a Node, text: &str) -> Verdict {
        let lengths = ["minLength", "maxLength"];
        if node.has_any(&lengths) {
            self.budget.spend(text.len() / 16)?;
            count(node, lengths, text.chars().count(), "characters")?;
        }
        all(node.plain("pattern").and_then(Json::as_str).map(|pattern| {
            match self.patterns.matches(pattern, text, &mut self.budget) {
                Some(true) => Ok(()),
                Some(false) => fault(format_args!("must match /{}/", clip(pattern, 200))),
                None => Err(Objection::Unknown),
            }
        }))?;
        // Whether it fits could decide a `oneOf` or a `not`, and servers differ on that.
        if node.has_any(&["format"]) { Err(Objection::Unknown) } else { Ok(()) }
    }
}
