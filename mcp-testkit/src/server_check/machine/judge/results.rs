//! The form that each result must have.

use mcp_proto::{
    Json, Version, method,
    types::{Content, ToolResult},
};

/// Each list's method, its member in the result, and the capability that promises it.
const LISTS: [(&str, &str, Option<&str>); 4] = [
    (method::LIST_TOOLS, "tools", Some("tools")),
    (method::LIST_PROMPTS, "prompts", Some("prompts")),
    (method::LIST_RESOURCES, "resources", Some("resources")),
    (method::LIST_RESOURCE_TEMPLATES, "resourceTemplates", None),
];

/// The capability with which a server promises to answer this method.
pub(super) fn promised_by(method: &str) -> Option<&'static str> {
    LISTS.iter().find(|it| it.0 == method)?.2
}

pub(super) fn is_complete(result: &Json) -> bool {
    result["resultType"].as_str().is_none_or(|it| it == "complete")
}

/// What is wrong with the result of a method, which is an object.
pub(super) fn flaws(method: &str, result: &Json, version: Version) -> Vec<String> {
    let mut flaws = Vec::new();
    if version.is_modern() && result["resultType"].as_str().is_none() {
        flaws.push("a result with no `resultType`".into());
    }
    if !is_complete(result) {
        return flaws;
    }
    let is_call = method == method::CALL_TOOL;
    let member = LISTS.iter().find(|it| it.0 == method).map(|it| it.1);
    // The parser is a client's, and passes over an optional member of the wrong type.
    let is_bounded = is_call && (Version::V2025_06_18..=Version::V2025_11_25).contains(&version);
    let misfits = [
        ("_meta", result["_meta"].as_object().is_none()),
        ("isError", is_call && result["isError"].as_bool().is_none()),
        ("structuredContent", is_bounded && result["structuredContent"].as_object().is_none()),
    ];
    for (member, _) in misfits.into_iter().filter(|it| it.1 && !result[it.0].is_null()) {
        flaws.push(format!("a result whose `{member}` is of the wrong type"));
    }
    match member.or(is_call.then_some("content")) {
        Some(member) if result[member].as_array().is_none() => {
            flaws.push(format!("a result of `{method}` with no array `{member}`"));
        }
        _ if is_call => flaws.extend(match ToolResult::try_from(result.clone()) {
            Ok(it) if it.content.iter().any(|it| matches!(it, Content::Unknown(_))) => {
                Some("a block of content that is malformed or of no known type".into())
            }
            Ok(_) => None,
            Err(error) => Some(format!("a tool's result that is malformed: {error}")),
        }),
        _ => {}
    }
    flaws
}
