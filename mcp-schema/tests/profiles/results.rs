//! What a model is given back.

use mcp_schema::Profile::{self, Anthropic, Bedrock, Gemini, OpenAi};
use mcp_schema::types::{Tool, ToolResult};
use mcp_schema::{ErrorKind, Json, ModelCall, Toolset, check_result};
use serde_json::{Value, json};

use crate::value;

/// The first eight bytes of any PNG file.
const PNG: &str = "iVBORw0KGgo=";

fn toolset(profile: Profile) -> Toolset {
    Toolset::new(profile, [Tool::new("t")])
}

fn reply(tools: &Toolset, result: Value) -> Value {
    let result = ToolResult::try_from(Json::from(result)).unwrap();
    value(tools.reply(&ModelCall::new("id", "t", ()), &result))
}

fn text(result: Value) -> String {
    reply(&toolset(OpenAi), result)["content"].as_str().unwrap().into()
}

fn block(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

#[test]
fn each_api_has_its_own_form() {
    // The stated type is wrong, which the APIs would refuse.
    let image = json!({ "type": "image", "mimeType": "image/jpeg", "data": PNG });
    let result = json!({ "content": [block("no"), image], "isError": true });
    let source = json!({ "type": "base64", "media_type": "image/png", "data": PNG });
    let described = "Error: no\n[An image (image/jpeg, 8 bytes) that cannot be shown here.]";
    for (profile, form) in [
        (OpenAi, json!({ "role": "tool", "tool_call_id": "id", "content": described })),
        (
            Anthropic,
            json!({
                "type": "tool_result", "tool_use_id": "id", "is_error": true,
                "content": [block("no"), { "type": "image", "source": source }],
            }),
        ),
        (
            Gemini,
            json!({ "functionResponse": {
            "id": "id", "name": "t", "response": { "error": "no" },
            "parts": [{ "inlineData": { "mimeType": "image/png", "data": PNG } }],
        } }),
        ),
        (
            Bedrock,
            json!({ "toolResult": {
            "toolUseId": "id", "status": "error",
            "content": [{ "text": "no" }, { "image": { "format": "png", "source": { "bytes": PNG } } }],
        } }),
        ),
    ] {
        assert_eq!(reply(&toolset(profile), result.clone()), form);
    }
}

#[test]
fn every_kind_of_content_becomes_something_to_read() {
    let resource = |resource: Value| json!({ "type": "resource", "resource": resource });
    for (content, wanted) in [
        (resource(json!({ "uri": "n:1", "text": "milk" })), "[The resource n:1:]\nmilk"),
        (resource(json!({ "uri": "n:1", "blob": "bWls\naw" })), "[The resource n:1:]\nmilk"),
        (
            resource(json!({ "uri": "n:1", "blob": "AAE=", "mimeType": "application/zip" })),
            "[The resource n:1:]\n[Data (application/zip, 2 bytes) that cannot be shown here.]",
        ),
        (
            json!({ "type": "resource_link", "uri": "n:1", "name": "list", "description": "To buy." }),
            r#"[A link to the resource "list": n:1 To buy.]"#,
        ),
        (
            json!({ "type": "audio", "mimeType": "audio/wav", "data": "bWlsaw==" }),
            "[A recording (audio/wav, 4 bytes) that cannot be shown here.]",
        ),
        (
            json!({ "type": "image", "mimeType": "image/png", "data": "?" }),
            "[An image (image/png) that is not valid base64.]",
        ),
        (json!({ "type": "image", "mimeType": "image/svg+xml", "data": "PHN2Zy8+" }), "<svg/>"),
        (json!({ "type": "hologram" }), r#"{"type":"hologram"}"#),
        (block(" "), "[The result is empty.]"),
    ] {
        assert_eq!(text(json!({ "content": [content] })), wanted);
    }
}

#[test]
fn structured_content_is_given_unless_the_text_repeats_it() {
    for (blocks, data, wanted) in [
        (vec![], json!({ "n": 1 }), r#"{"n":1}"#),
        (vec!["Found one."], json!({ "n": 1 }), "Found one.\n{\"n\":1}"),
        (vec![r#"{ "n": 1 }"#], json!({ "n": 1 }), r#"{ "n": 1 }"#),
        (vec!["milk"], json!({ "result": "milk" }), "milk"),
        (vec!["a", "2"], json!({ "result": ["a", 2] }), "a\n2"),
    ] {
        let content: Value = blocks.into_iter().map(block).collect();
        assert_eq!(text(json!({ "content": content, "structuredContent": data })), wanted);
    }
}

#[test]
fn text_past_the_limit_is_cut_between_characters_and_says_so() {
    let tools = toolset(OpenAi).max_text_size(4);
    let cut = reply(&tools, json!({ "content": [block("aéé"), block("b")] }));
    assert_eq!(cut["content"], "aé\n[The result was cut: this is the first 3 of 6 bytes.]");
    assert_eq!(reply(&tools, json!({ "content": [block("éé")] }))["content"], "éé");
    for &profile in Profile::ALL {
        let long = reply(&toolset(profile), json!({ "content": [block(&"x".repeat(1 << 20))] }))
            .to_string();
        assert!(long.len() < 65 << 10 && long.contains("the first 65536 of 1048576 bytes"));
    }
}

#[test]
fn media_past_the_limit_is_described() {
    let image = json!({ "type": "image", "mimeType": "image/png", "data": PNG });
    let cut = reply(&toolset(Anthropic).max_media_size(15), json!({ "content": [image, image] }));
    assert_eq!(cut["content"][0]["type"], "image");
    assert_eq!(
        cut["content"][1],
        block("[An image (image/png, 8 bytes) that was cut for its size.]")
    );
}

#[test]
fn a_result_is_checked_against_its_output_schema() {
    let tool = Tool::new("t").output_schema(json!({ "required": ["n"] }));
    let kind = |result| check_result(&tool, &result).map_err(|error| error.kind());
    assert_eq!(kind(ToolResult::structured(json!({ "n": 1 }))), Ok(()));
    assert_eq!(kind(ToolResult::structured(json!({}))), Err(ErrorKind::InvalidResult));
    assert_eq!(kind(ToolResult::from("only text")), Err(ErrorKind::InvalidResult));
    assert_eq!(kind(ToolResult::error("it failed")), Ok(()));
    assert_eq!(check_result(&Tool::new("t"), &ToolResult::from("any")), Ok(()));
}
