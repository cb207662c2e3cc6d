//! The numbers in a call's arguments, at any depth, that may say how long the tool takes.

use mcp_proto::{Json, Object, types::Tool};

/// Words that show a number to be a span of time, in a name or a description.
const DURATION_WORDS: [&str; 16] = [
    "delay",
    "duration",
    "hours",
    "interval",
    "millis",
    "milliseconds",
    "minutes",
    "ms",
    "pause",
    "sec",
    "seconds",
    "secs",
    "sleep",
    "slow",
    "timeout",
    "wait",
];

/// These bound the work on a schema that refers to itself.
const MAX_FORMS: usize = 32;
const MAX_DEPTH: usize = 32;
const MAX_DEFAULTS: usize = 256;

/// Keeps each span of time short. A tool that is asked to wait for 1,000 seconds would otherwise
/// seem never to answer.
pub(super) fn brief(tool: &Tool, arguments: Object) -> Object {
    let shorten = |place: &Place<'_>, value: &mut Json| {
        let most = 0.5 / place.unit;
        // One second will do where there can be no half of one.
        let has_halves = place.all("type").any(|it| *it == "number");
        let most = if has_halves { most } else { most.round() };
        let most = place.all("minimum").filter_map(Json::as_f64).fold(most, f64::max);
        if value.as_f64().is_some_and(|it| it > most) {
            *value = if most % 1.0 == 0.0 { Json::from(most as i64) } else { most.into() };
        }
    };
    each_span(tool, arguments.into(), shorten).into_object().unwrap_or_default()
}

/// The longest span of time that these arguments name or leave to a default, in seconds.
pub(super) fn longest(tool: &Tool, arguments: &Json) -> f64 {
    let mut longest = 0.0_f64;
    each_span(tool, arguments.clone(), |place, value| {
        longest = longest.max(value.as_f64().unwrap_or(0.0) * place.unit);
    });
    longest
}

/// Lets `visit` change each span. A default that it changes is written out.
fn each_span(tool: &Tool, mut value: Json, visit: impl FnMut(&Place<'_>, &mut Json)) -> Json {
    let root = &tool.input_schema;
    let (forms, is_in_span) = (forms(root, vec![root]), names_span(&words(&tool.name)));
    let top = Place { forms, is_span: false, is_in_span, unit: 1.0, depth: 0 };
    Walk { root, visit, defaults: 0 }.value(&top, &mut value);
    value
}

/// What is known of one place in the arguments.
struct Place<'a> {
    /// The subschemas that may describe it.
    forms: Vec<&'a Json>,
    is_span: bool,
    /// Its name, or that of something around it, is that of a span, and so all in it are spans.
    is_in_span: bool,
    /// How many seconds there are in its unit.
    unit: f64,
    depth: usize,
}

impl<'a> Place<'a> {
    fn all(&self, keyword: &str) -> impl Iterator<Item = &'a Json> {
        self.forms.iter().filter_map(move |&form| form.get(keyword))
    }

    /// The place of a member, or with no name that of an item.
    fn below(&self, root: &'a Json, name: Option<&str>) -> Self {
        let schemas = match name {
            Some(name) => self.all("properties").filter_map(|it| it.get(name)).collect(),
            None => self.all("items").collect(),
        };
        let (forms, mut own) = (forms(root, schemas), words(name.unwrap_or_default()));
        let is_in_span = self.is_in_span || names_span(&own);
        own.extend(forms.iter().filter_map(|it| it["description"].as_str()).flat_map(words));
        let is_span = is_in_span || names_span(&own) || (name.is_none() && self.is_span);
        let unit = own.iter().find_map(|word| match &**word {
            "ms" | "millis" | "milliseconds" => Some(0.001),
            "sec" | "secs" | "seconds" => Some(1.0),
            "minutes" => Some(60.0),
            "hours" => Some(3600.0),
            _ => None,
        });
        // A description of an object may name the unit of only one of its members.
        let outer = if name.is_none() || self.is_in_span { self.unit } else { 1.0 };
        Self { forms, is_span, is_in_span, unit: unit.unwrap_or(outer), depth: self.depth + 1 }
    }
}

struct Walk<'a, F> {
    root: &'a Json,
    visit: F,
    defaults: usize,
}

impl<'a, F: FnMut(&Place<'_>, &mut Json)> Walk<'a, F> {
    fn value(&mut self, place: &Place<'a>, value: &mut Json) {
        match value {
            _ if place.depth > MAX_DEPTH => {}
            Json::Number(_) if place.is_span => (self.visit)(place, value),
            Json::Array(items) => {
                let place = place.below(self.root, None);
                items.iter_mut().for_each(|item| self.value(&place, item));
            }
            Json::Object(members) => self.members(place, members),
            _ => {}
        }
    }

    fn members(&mut self, place: &Place<'a>, members: &mut Object) {
        for (name, member) in members.iter_mut() {
            self.value(&place.below(self.root, Some(name)), member);
        }
        for (name, _) in place.all("properties").filter_map(Json::as_object).flat_map(Object::iter)
        {
            if members.has(name) || self.defaults == MAX_DEFAULTS {
                continue;
            }
            let place = place.below(self.root, Some(name));
            let Some(default) = place.all("default").next() else { continue };
            self.defaults += 1;
            let mut value = default.clone();
            self.value(&place, &mut value);
            if value != *default {
                members.insert(name.to_owned(), value);
            }
        }
    }
}

/// These subschemas, with what they refer to and the branches of their unions.
fn forms<'a>(root: &'a Json, mut forms: Vec<&'a Json>) -> Vec<&'a Json> {
    for index in 0..MAX_FORMS {
        let Some(&form) = forms.get(index) else { break };
        let path = form["$ref"].as_str().and_then(|it| it.strip_prefix('#'));
        forms.extend(path.map(|it| it.split('/').skip(1).fold(root, |json, step| &json[step])));
        let unions = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|it| form[it].as_array());
        forms.extend(unions.flatten().take(MAX_FORMS));
    }
    forms.truncate(MAX_FORMS);
    forms
}

fn names_span(words: &[String]) -> bool {
    words.iter().any(|word| DURATION_WORDS.contains(&&**word))
}

/// Splits prose, `snake_case` and `camelCase` into words in lower case.
fn words(text: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for character in text.chars().take(500) {
        spaced.extend((previous.is_lowercase() && character.is_uppercase()).then_some(' '));
        spaced.push(character.to_ascii_lowercase());
        previous = character;
    }
    spaced.split(|it: char| !it.is_alphabetic()).map(String::from).collect()
}
