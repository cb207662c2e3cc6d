//! The strings and numbers that are worth trying, simplest first. Not all of them fit.

use alloc::{format, string::String, vec, vec::Vec};

use mcp_proto::{Json, Number};

use super::addresses::{self, Texts};
use super::matching::matches;
use crate::budget::{Budget, Exhausted};
use crate::schema::{Alternative, Types};
use crate::value::{size, whole};

/// The longest string that is drawn to reach `maxLength`.
const MAX_LENGTH: usize = 1024;

/// Text that encodings, line framing, quoting and formatting get wrong. None of it is a command, or
/// a path outside the working folder.
const TEXTS: [&str; 8] =
    ["", "a", "é日本語🦀", "a\nb\u{2028}c", " ", "\"a\\b' %s {0}", "0", "a\u{0}b"];

pub(super) fn candidates(
    alternative: &Alternative<'_>,
    kind: Types,
    by_name: Option<Texts>,
    budget: &mut Budget,
) -> Result<Vec<Json>, Exhausted> {
    let mut all = match kind {
        Types::NULL => return Ok(vec![Json::Null]),
        Types::BOOLEAN => return Ok(vec![false.into(), true.into()]),
        Types::STRING => texts(alternative, by_name, budget)?.into_iter().map(Json::from).collect(),
        _ => numbers(alternative, budget)?,
    };
    let mut formats = plain(alternative, "format").filter_map(|it| formatted(it.as_str()?));
    let is_address = |text: &&str| addresses::reserved().any(|it| it == *text);
    if kind == Types::STRING && (by_name.is_some() || formats.any(|it| it.iter().any(is_address))) {
        return Ok(all);
    }
    // What the author suggests is the likeliest to get past a tool's own checks.
    let examples = plain(alternative, "examples").filter_map(Json::as_array).flatten();
    let suggested: Vec<_> = plain(alternative, "default").chain(examples).take(3).collect();
    budget.spend(suggested.iter().map(|it| size(it)).sum())?;
    let place = all.len().min(3);
    all.splice(
        place..place,
        suggested.into_iter().filter(|it| !it.as_str().is_some_and(addresses::is_in)).cloned(),
    );
    Ok(all)
}

fn plain<'a>(alternative: &Alternative<'a>, keyword: &str) -> impl Iterator<Item = &'a Json> {
    alternative.nodes().filter_map(move |node| node.plain(keyword))
}

/// The tightest bounds of a pair of keywords such as `minItems` and `maxItems`.
pub(super) fn counts(alternative: &Alternative<'_>, [min, max]: [&str; 2]) -> (usize, usize) {
    let count = |json: &Json| json.as_u64().and_then(|it| it.try_into().ok()).unwrap_or(usize::MAX);
    (
        plain(alternative, min).map(count).max().unwrap_or(0),
        plain(alternative, max).map(count).min().unwrap_or(usize::MAX),
    )
}

fn texts(
    alternative: &Alternative<'_>,
    by_name: Option<Texts>,
    budget: &mut Budget,
) -> Result<Vec<String>, Exhausted> {
    let (least, most) = counts(alternative, ["minLength", "maxLength"]);
    budget.spend(least.saturating_mul(4))?;
    let is_base64 = plain(alternative, "contentEncoding").any(|it| *it == "base64");
    let format = plain(alternative, "format").find_map(|it| formatted(it.as_str()?));
    let format = format.or(formatted("byte").filter(|_| is_base64));
    let mut texts: Vec<String> = format.unwrap_or_default().iter().map(|&it| it.into()).collect();
    if format.is_some() {
        return Ok(texts);
    }
    for pattern in plain(alternative, "pattern").filter_map(Json::as_str) {
        texts.extend(matches(pattern, least, budget)?);
    }
    let resize = |text: &str, least| -> String {
        let length = text.chars().count().max(least).min(most);
        text.chars().chain(core::iter::repeat('a')).take(length).collect()
    };
    // Whether text outside ASCII matches a pattern often cannot be known.
    let has_matches = !texts.is_empty();
    let free = TEXTS.iter().filter(|text| !has_matches || text.is_ascii());
    let padded: Vec<_> = texts.iter().map(|text| resize(text, least)).collect();
    texts.extend(padded);
    let count = texts.len();
    texts.retain(|text| !addresses::is_in(text));
    if texts.len() < count || (has_matches && by_name.is_some()) {
        texts.splice(..0, addresses::reserved().map(String::from));
    }
    match by_name {
        Some(reserved) => drop(texts.splice(..0, reserved.iter().map(|&it| it.into()))),
        None => {
            texts.extend(free.map(|text| resize(text, least)));
            texts.push(resize("", MAX_LENGTH.max(least)));
        }
    }
    Ok(texts)
}

fn formatted(format: &str) -> Option<&'static [&'static str]> {
    Some(match format {
        "date-time" => &["1970-01-01T00:00:00Z", "2024-02-29T23:59:59.999+14:00"],
        "date" => &["1970-01-01", "2024-02-29", "9999-12-31"],
        "time" => &["00:00:00Z", "23:59:59.999+14:00"],
        "duration" => &["PT0S", "P1DT1S"],
        "email" | "idn-email" => &["a@example.invalid", "a.b+c@example.invalid"],
        "hostname" | "idn-hostname" => &["example.invalid"],
        "ipv4" | "ip" => &["192.0.2.1"],
        "ipv6" => &["2001:db8::1"],
        "uri" | "url" | "iri" | "uri-reference" | "iri-reference" | "uri-template" => {
            &["https://example.invalid/", "https://example.invalid/%C3%A9?a=b#c"]
        }
        "uuid" => &["00000000-0000-4000-8000-000000000000", "ffffffff-ffff-4fff-bfff-ffffffffffff"],
        "json-pointer" => &["", "/a~1b/0"],
        "relative-json-pointer" => &["0", "1/a"],
        "regex" => &["", "a", "^é.*$"],
        "byte" | "base64" => &["", "YQ==", "AP/+"],
        _ => return None,
    })
}

fn numbers(alternative: &Alternative<'_>, budget: &mut Budget) -> Result<Vec<Json>, Exhausted> {
    let keywords = ["minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"];
    let bounds = keywords.into_iter().flat_map(|keyword| {
        plain(alternative, keyword).filter_map(move |json| match json {
            Json::Number(bound) => Some((keyword, bound)),
            _ => None,
        })
    });
    let bounds: Vec<(&str, &Number)> = bounds.take(8).collect();
    let step = plain(alternative, "multipleOf").filter_map(Json::as_f64).reduce(|a, b| a * b);
    budget.spend(16 + 8 * bounds.len())?;

    let mut all: Vec<Json> = vec![0.into(), 1.into(), (-1).into()];
    for &(keyword, bound) in &bounds {
        all.push(bound.clone().into());
        let inwards = if keyword.ends_with("inimum") { 1 } else { -1 };
        let value = bound.as_f64();
        match (step, whole(bound)) {
            (Some(step), _) => {
                let steps = (value / step) as i64;
                all.extend([0, inwards].map(|more| multiple(steps.saturating_add(more), step)));
            }
            (None, Some(_)) if !keyword.starts_with("exclusive") => {}
            (None, Some(whole)) => all.push((whole + i128::from(inwards)).into()),
            (None, None) => {
                all.extend([0, inwards].map(|it| (value as i64).saturating_add(it).into()))
            }
        }
    }
    all.extend([0.5.into(), 2.into(), 1000.into()]);
    all.extend(step.map(|step| multiple(1, step)));
    all.extend(
        bounds.windows(2).map(|it| (it[0].1.as_f64() / 2.0 + it[1].1.as_f64() / 2.0).into()),
    );
    // Generators put the width of an integer in its `format`, and do not always state the bounds.
    let width = plain(alternative, "format").find_map(|it| range(it.as_str()?));
    if let Some((least, most)) = width {
        all.retain(|it| it.as_f64().is_some_and(|it| least <= it && it <= most));
    }
    Ok(all)
}

/// Rounds to 15 digits, so that three steps of 0.1 are 0.3.
fn multiple(steps: i64, step: f64) -> Json {
    let exact = steps as f64 * step;
    format!("{exact:.14e}").parse().unwrap_or(exact).into()
}

fn range(format: &str) -> Option<(f64, f64)> {
    let bits = |text: &str| text.parse().ok().filter(|bits| (8..=64).contains(bits));
    if let Some(width) = format.strip_prefix("uint") {
        return Some((0.0, ((1_u128 << bits(width).unwrap_or(64_u32)) - 1) as f64));
    }
    let half = (1_u128 << (bits(format.strip_prefix("int")?)? - 1)) as f64;
    Some((-half, half - 1.0))
}
