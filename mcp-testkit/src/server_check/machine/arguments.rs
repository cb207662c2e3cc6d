//! The arguments with which a tool is called.

use mcp_proto::{Json, Object, types::Tool};
use mcp_schema::draw::Values;

use crate::script::Dice;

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

/// At most `count` arguments: the schema's edges, mixtures of them, and wrong ones.
pub(super) fn draw(tool: &Tool, count: usize, dice: &mut Dice) -> Vec<Object> {
    let values = Values::objects(&tool.input_schema);
    let mut all = Vec::from_iter(values.edges().take(count * 5 / 8));
    for _ in 0..count / 8 {
        all.extend(values.fitting(|options| dice.below(options)));
    }
    let wrong = Vec::from_iter(values.wrong_edges().take(count * 2));
    let stride = wrong.len().div_ceil((count - all.len()).max(1)).max(1);
    all.extend(wrong.into_iter().step_by(stride).map(|it| it.value));

    let mut distinct = Vec::new();
    for arguments in all.into_iter().filter_map(Json::into_object).map(|it| brief(tool, it)) {
        if !distinct.contains(&arguments) {
            distinct.push(arguments);
        }
    }
    distinct
}

/// Keeps each span of time short. A tool that is asked to wait for 1,000 seconds would otherwise
/// seem never to answer.
fn brief(tool: &Tool, mut arguments: Object) -> Object {
    let properties = tool.input_schema["properties"].as_object().into_iter();
    for (name, schema) in properties.flat_map(Object::iter).filter(|it| is_duration(tool, it.0)) {
        let most = 0.5 / unit(name, schema);
        // One second will do where there can be no half of one.
        let most = if schema["type"] == "number" { most } else { most.round() };
        let most = schema["minimum"].as_f64().map_or(most, |least| least.max(most));
        if arguments.get(name).unwrap_or(&schema["default"]).as_f64().is_some_and(|it| it > most) {
            let value = if most % 1.0 == 0.0 { Json::from(most as i64) } else { most.into() };
            arguments.insert(name.to_owned(), value);
        }
    }
    arguments
}

/// The longest span of time that these arguments name, in seconds.
pub(super) fn longest_span(tool: &Tool, arguments: &Json) -> f64 {
    let all = arguments.as_object().into_iter().flat_map(Object::iter);
    let seconds = |(name, value): (&str, &Json)| {
        Some(value.as_f64()? * unit(name, &tool.input_schema["properties"][name]))
    };
    all.filter(|it| is_duration(tool, it.0)).filter_map(seconds).fold(0.0, f64::max)
}

/// How many seconds there are in the unit of a span of time.
fn unit(name: &str, schema: &Json) -> f64 {
    let unit = words_of(name, schema).find_map(|word| match &*word {
        "ms" | "millis" | "milliseconds" => Some(0.001),
        "sec" | "secs" | "seconds" => Some(1.0),
        "minutes" => Some(60.0),
        "hours" => Some(3600.0),
        _ => None,
    });
    unit.unwrap_or(1.0)
}

/// Whether a number in this argument may say how long the tool takes.
pub(super) fn is_duration(tool: &Tool, argument: &str) -> bool {
    let own = words_of(argument, &tool.input_schema["properties"][argument]);
    own.chain(words(&tool.name)).any(|word| DURATION_WORDS.contains(&&*word))
}

fn words_of(name: &str, schema: &Json) -> impl Iterator<Item = String> {
    words(name).into_iter().chain(words(schema["description"].as_str().unwrap_or_default()))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_of_time_stay_short_and_other_numbers_reach_their_bounds() {
        let schema: Json = r#"{"type":"object","properties":{
            "holdMs":{"type":"integer"},
            "t":{"type":"number","default":10,"description":"Seconds to work"},
            "items":{"type":"integer","maximum":9000}}}"#
            .parse()
            .unwrap();
        let all = draw(&Tool::new("work").input_schema(schema), 96, &mut Dice::new(1));
        let most = |name| all.iter().filter_map(|it| it[name].as_f64()).fold(0.0, f64::max);
        assert_eq!([most("holdMs"), most("t"), most("items")], [500.0, 0.5, 9001.0]);
        assert!(all.len() <= 96 && all.iter().all(|it| it.get("t").is_some()));
    }
}
