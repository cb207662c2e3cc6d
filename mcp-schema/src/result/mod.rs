//! A tool's result: in the form of each API, and against the tool's `outputSchema`.

mod parts;

use alloc::{format, string::String, vec::Vec};

use mcp_proto::types::{Tool, ToolResult};
use mcp_proto::{Json, Object};

pub(crate) use self::parts::Sizes;
use self::parts::{Media, PDF, Part};
use crate::error::{Error, ErrorKind};
use crate::names::digest;
use crate::profile::Profile;
use crate::schema::Schema;
use crate::value::clip;

/// Checks a result against its tool's `outputSchema`. Every result of a tool that has none passes,
/// and so does one that has [failed](ToolResult::failed).
///
/// ```
/// use mcp_schema::types::{Tool, ToolResult};
/// use serde_json::json;
///
/// let schema = json!({ "properties": { "celsius": { "type": "number" } } });
/// let tool = Tool::new("weather").output_schema(schema);
/// let result = ToolResult::structured(json!({ "celsius": "warm" }));
/// assert_eq!(
///     mcp_schema::check_result(&tool, &result).unwrap_err().to_string(),
///     r#"the result of "weather" is invalid: `celsius` must be a number, and is a string"#,
/// );
/// ```
///
/// # Errors
///
/// It fails with [`ErrorKind::InvalidResult`] if `structuredContent` is missing or does not fit.
/// What [`Toolset::resolve`](crate::Toolset::resolve) cannot judge passes here too.
#[doc(alias("outputSchema", "structuredContent"))]
pub fn check_result(tool: &Tool, result: &ToolResult) -> Result<(), Error> {
    let schema = tool.output_schema.as_ref().filter(|it| !it.is_null() && !result.failed());
    let problem = match (schema, &result.structured_content) {
        (None, _) => return Ok(()),
        (Some(_), None) => "it has no `structuredContent`".into(),
        (Some(schema), Some(data)) => match Schema::read(schema).check(data) {
            Ok(()) => return Ok(()),
            Err(fault) => format!("{fault}"),
        },
    };
    let name = clip(&tool.name, 200);
    let message = format_args!("the result of \"{name}\" is invalid: {problem}");
    Err(Error::new(ErrorKind::InvalidResult, message))
}

pub(crate) fn reply(
    profile: Profile,
    (id, name): (&str, &str),
    result: &ToolResult,
    sizes: Sizes,
) -> Json {
    let media_types: &[&str] = match profile {
        Profile::OpenAi | Profile::OpenAiStrict => &[],
        Profile::Gemini => &["image/png", "image/jpeg", "image/webp", PDF],
        Profile::Anthropic | Profile::Bedrock => {
            &["image/png", "image/jpeg", "image/webp", "image/gif", PDF]
        }
    };
    let parts = parts::of(result, media_types, sizes);
    Json::Object(match profile {
        Profile::OpenAi | Profile::OpenAiStrict => openai(id, &parts, result.failed()),
        Profile::Anthropic => anthropic(id, parts, result.failed()),
        Profile::Gemini => gemini((id, name), parts, result.failed()),
        Profile::Bedrock => bedrock(id, parts, result.failed()),
    })
}

fn text(parts: &[Part]) -> String {
    let texts =
        parts.iter().filter_map(|it| if let Part::Text(text) = it { Some(&**text) } else { None });
    texts.collect::<Vec<_>>().join("\n")
}

fn openai(id: &str, parts: &[Part], has_failed: bool) -> Object {
    // The message has no flag for a failure.
    let content = [if has_failed { "Error: " } else { "" }, &text(parts)].concat();
    Object::new().with("role", "tool").with("tool_call_id", id).with("content", content)
}

fn anthropic(id: &str, parts: Vec<Part>, has_failed: bool) -> Object {
    let blocks = parts.into_iter().map(|part| match part {
        Part::Text(text) => Object::new().with("type", "text").with("text", text),
        Part::Media(Media { mime_type, base64 }) => {
            let source = Object::new().with("type", "base64").with("media_type", mime_type);
            let kind = if mime_type == PDF { "document" } else { "image" };
            Object::new().with("type", kind).with("source", source.with("data", base64))
        }
    });
    let block = Object::new().with("type", "tool_result").with("tool_use_id", id);
    block.with("content", blocks.collect::<Json>()).with("is_error", has_failed)
}

fn gemini((id, name): (&str, &str), parts: Vec<Part>, has_failed: bool) -> Object {
    let mut reply: Object = (!id.is_empty()).then_some(("id", id)).into_iter().collect();
    reply.insert("name", name);
    let key = if has_failed { "error" } else { "output" };
    reply.insert("response", Object::new().with(key, text(&parts)));
    let media = parts.into_iter().filter_map(|part| {
        let Part::Media(Media { mime_type, base64 }) = part else { return None };
        let blob = Object::new().with("mimeType", mime_type).with("data", base64);
        Some(Object::new().with("inlineData", blob))
    });
    let media: Vec<_> = media.collect();
    if !media.is_empty() {
        reply.insert("parts", media);
    }
    Object::new().with("functionResponse", reply)
}

fn bedrock(id: &str, parts: Vec<Part>, has_failed: bool) -> Object {
    let blocks = parts.into_iter().enumerate().map(|(index, part)| match part {
        Part::Text(text) => Object::new().with("text", text),
        Part::Media(Media { mime_type, base64 }) => {
            let block = Object::new().with("format", mime_type.rsplit('/').next());
            let block = block.with("source", Object::new().with("bytes", base64));
            // Each document of a conversation needs a name of its own.
            let name = format!("document-{:08x}-{index}", digest(id));
            match mime_type {
                PDF => Object::new().with("document", block.with("name", name)),
                _ => Object::new().with("image", block),
            }
        }
    });
    let mut reply = Object::new().with("toolUseId", id).with("content", blocks.collect::<Json>());
    // Not every model takes a status, so only a failure has one.
    if has_failed {
        reply.insert("status", "error");
    }
    Object::new().with("toolResult", reply)
}
