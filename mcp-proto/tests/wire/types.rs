//! One odd field must not fail a message.

use mcp_proto::{Json, ShapeError, types::*};

use crate::json;

/// Decodes a value, and checks that it is written back letter for letter.
fn read<T: Clone + TryFrom<Json, Error = ShapeError> + Into<Json>>(text: &str) -> T {
    let value = T::try_from(json(text)).unwrap();
    assert_eq!(value.clone().into().to_string(), text);
    value
}

#[test]
fn a_fraction_inside_a_block_decodes() {
    let text = r#"{"type":"text","text":"a","annotations":{"priority":0.25}}"#;
    for block in [read::<Content>(text), serde_json::from_str(text).unwrap()] {
        let Content::Text(block) = block else { panic!() };
        assert_eq!(block.annotations.unwrap().priority.unwrap().as_f64(), 0.25);
    }
}

#[test]
fn an_unknown_or_broken_block_is_kept_beside_the_others() {
    let result: ToolResult = read(
        r#"{"content":[{"type":"text","text":"a"},{"type":"hologram","x":1},{"type":"image"},7]}"#,
    );
    assert_eq!(result.text(), "a");
    assert!(result.content[1..].iter().all(|block| matches!(block, Content::Unknown(_))));
}

#[test]
fn a_broken_tool_is_reported_alone() {
    let list: ToolList = read(
        r#"{"tools":[{"name":"a","inputSchema":{"properties":{"p":true}}},{"name":5},{"name":"b"},null]}"#,
    );
    assert_eq!(list.tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>(), ["a", "b"]);
    let broken: Vec<_> =
        list.tools.broken().iter().map(|entry| (entry.index, entry.error.to_string())).collect();
    assert_eq!(
        broken,
        [
            (1, "`name`: expected a string, found a number".into()),
            (3, "expected an object, found null".into())
        ]
    );
}

#[test]
fn an_optional_member_of_the_wrong_type_waits_in_extra_until_it_is_set() {
    let tool: Tool =
        read(r#"{"x":1,"title":null,"icons":"none","name":"a","y":2,"description":"d"}"#);
    assert_eq!((&tool.title, &tool.icons, tool.extra.len()), (&None, &None, 4));
    assert_eq!(
        Json::from(tool.title("T")),
        json(r#"{"x":1,"title":"T","icons":"none","name":"a","y":2,"description":"d"}"#)
    );
}

#[test]
fn a_result_without_content_decodes_and_one_with_the_wrong_content_does_not() {
    assert!(read::<ToolResult>(r#"{"structuredContent":null}"#).content.is_empty());
    assert_eq!(ToolResult::try_from(json(r#"{"content":"text"}"#)).unwrap_err().path(), "content");
}

#[test]
fn a_forms_fields_keep_their_order() {
    let form: ElicitRequest =
        read(r#"{"requestedSchema":{"properties":{"z":{},"a":{}}},"message":"m"}"#);
    let schema = form.requested_schema.unwrap();
    assert_eq!(
        schema["properties"].as_object().unwrap().iter().map(|(name, _)| name).collect::<Vec<_>>(),
        ["z", "a"]
    );
}

#[test]
fn an_unknown_word_is_kept() {
    assert_eq!(
        read::<PromptMessage>(r#"{"role":"narrator","content":{}}"#).role,
        Role::Other("narrator".into())
    );
}

#[test]
fn a_hint_leaves_the_others_and_overrules_its_opposite() {
    let hints = ToolAnnotations::new().open_world_hint(false);
    let tool = Tool::new("t").annotations(hints.clone()).idempotent();
    let with = |reads: bool| {
        Some(hints.clone().idempotent_hint(true).read_only_hint(reads).destructive_hint(!reads))
    };
    assert_eq!(tool.clone().destructive().read_only().annotations, with(true));
    assert_eq!(tool.read_only().destructive().annotations, with(false));
}
