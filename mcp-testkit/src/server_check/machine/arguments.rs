//! The arguments with which a tool is called.

use mcp_proto::{Object, types::Tool};
use mcp_schema::draw::Values;

use super::spans::brief;
use crate::script::Dice;

/// At most `count` arguments: the schema's edges, wrong ones and mixtures of edges. The three kinds
/// take turns, so that a tool which has time for only a few gets some of each.
pub(super) fn draw(tool: &Tool, count: usize, dice: &mut Dice) -> Vec<Object> {
    let values = Values::objects(&tool.input_schema);
    let edges = Vec::from_iter(values.edges().take(count * 5 / 8));
    let mixtures = (0..count / 8).filter_map(|_| values.fitting(|options| dice.below(options)));
    let mixtures = Vec::from_iter(mixtures);
    let wrong = Vec::from_iter(values.wrong_edges().take(count * 2));
    let stride = wrong.len().div_ceil((count - edges.len() - mixtures.len()).max(1)).max(1);
    let wrong = wrong.into_iter().step_by(stride).map(|it| it.value).collect();
    let kinds = [edges, wrong, mixtures].into_iter();
    let mut turns = Vec::from_iter(kinds.flat_map(|kind| kind.into_iter().enumerate()));
    turns.sort_by_key(|turn| turn.0);

    let mut distinct = Vec::new();
    for arguments in turns.into_iter().filter_map(|it| it.1.into_object()) {
        let arguments = brief(tool, arguments);
        if !distinct.contains(&arguments) {
            distinct.push(arguments);
        }
    }
    distinct
}

#[cfg(test)]
mod tests {
    use mcp_proto::Json;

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

    #[test]
    fn spans_stay_short_at_any_depth_and_behind_references() {
        let schema = r##"{"properties":{
            "params":{"anyOf":[{"$ref":"#/$defs/P"},{"type":"null"}]},
            "retry":{"default":{"delay_ms":9000,"tries":9}},
            "steps":{"items":{"$ref":"#/$defs/P"}}},
            "$defs":{"P":{"properties":{"seconds":{"type":"number","default":60},"next":{"$ref":"#"}}}}}"##;
        let tool = Tool::new("work").input_schema(schema.parse::<Json>().unwrap());
        let long: Json = r#"{"params":{"seconds":1000,"n":1000},"steps":[{}]}"#.parse().unwrap();
        assert_eq!(super::super::spans::longest(&tool, &long), 1000.0);
        assert_eq!(
            brief(&tool, long.into_object().unwrap()).to_string(),
            r#"{"params":{"seconds":0.5,"n":1000},"steps":[{"seconds":0.5}],"retry":{"delay_ms":500,"tries":9}}"#
        );
    }

    #[test]
    fn wrong_arguments_come_second() {
        let schema = r#"{"properties":{"a":{"type":"string"}},"required":["a"]}"#;
        let tool = Tool::new("t").input_schema(schema.parse::<Json>().unwrap());
        let all = draw(&tool, 96, &mut Dice::new(1));
        assert_eq!(all[..2], [Object::new().with("a", ""), Object::new()]);
    }
}
