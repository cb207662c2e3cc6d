//! Results as a person reads them.

use std::io;

use mcp_driver::{
    Json, Object, Printable, ServerInfo,
    types::{
        Completion, Content, Entries, PromptList, PromptResult, ResourceContents, ResourceList,
        ResourceResult, ResourceTemplateList, ToolList, ToolResult,
    },
};

use crate::output::{note, print, table};

/// Prints a result as exact JSON, or for a person.
pub(crate) fn show<T: Clone + Into<Json>>(
    result: &T,
    json: bool,
    plain: fn(&T) -> io::Result<()>,
) -> io::Result<()> {
    if json { print(result.clone().into()) } else { plain(result) }
}

pub(crate) fn tools(list: &ToolList) -> io::Result<()> {
    listing(["TOOL", "ARGUMENTS", "DESCRIPTION"], &list.tools, |tool| {
        let schema = &tool.input_schema;
        let required = schema["required"].as_array().unwrap_or_default();
        let names = schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(Object::iter)
            .map(|(name, _)| name);
        let arguments = signature(names.map(|name| (name, required.iter().any(|it| *it == name))));
        [tool.name.clone(), arguments, tool.description.clone().unwrap_or_default()]
    })
}

pub(crate) fn prompts(list: &PromptList) -> io::Result<()> {
    listing(["PROMPT", "ARGUMENTS", "DESCRIPTION"], &list.prompts, |prompt| {
        let arguments =
            prompt.arguments.iter().flatten().map(|it| (&*it.name, it.required == Some(true)));
        [prompt.name.clone(), signature(arguments), prompt.description.clone().unwrap_or_default()]
    })
}

pub(crate) fn resources(list: &ResourceList) -> io::Result<()> {
    listing(["URI", "TYPE", "NAME"], &list.resources, |it| {
        [it.uri.clone(), it.mime_type.clone().unwrap_or_default(), it.name.clone()]
    })
}

pub(crate) fn templates(list: &ResourceTemplateList) -> io::Result<()> {
    listing(["TEMPLATE", "TYPE", "NAME"], &list.resource_templates, |it| {
        [it.uri_template.clone(), it.mime_type.clone().unwrap_or_default(), it.name.clone()]
    })
}

pub(crate) fn tool_result(result: &ToolResult) -> io::Result<()> {
    match &result.structured_content {
        Some(data) if result.content.is_empty() => print(data),
        _ => result.content.iter().try_for_each(|block| print(content(block))),
    }
}

pub(crate) fn resource(result: &ResourceResult) -> io::Result<()> {
    result.contents.iter().try_for_each(|part| print(contents(part)))
}

pub(crate) fn prompt(result: &PromptResult) -> io::Result<()> {
    result
        .messages
        .iter()
        .try_for_each(|it| print(format_args!("{}: {}", it.role.as_str(), content(&it.content))))
}

pub(crate) fn completion(completion: &Completion) -> io::Result<()> {
    completion.values.iter().try_for_each(|value| print(Printable::line(value)))?;
    match completion.total.filter(|total| *total > completion.values.len() as u64) {
        Some(total) => note(format_args!("the server has {total} in all")),
        None if completion.has_more == Some(true) => note("the server has more"),
        None => {}
    }
    Ok(())
}

pub(crate) fn info(server: &ServerInfo, json: bool) -> io::Result<()> {
    let (era, capabilities) =
        (server.version.era().to_string(), Object::from(server.capabilities.clone()));
    if json {
        let info = Object::new()
            .with("era", era)
            .with("protocolVersion", server.version.as_str())
            .with("serverInfo", server.implementation.clone())
            .with("capabilities", capabilities)
            .with("instructions", server.instructions.clone());
        return print(info);
    }
    let name = server.implementation.as_ref().map(|it| format!("{} {}", it.name, it.version));
    let rows = [["era".into(), era], ["revision".into(), server.version.to_string()]];
    let offers =
        capabilities.iter().map(|(name, settings)| [format!("has {name}"), settings.to_string()]);
    table(["server", &name.unwrap_or_default()], rows.into_iter().chain(offers))?;
    server.instructions.iter().try_for_each(|text| print(format_args!("\n{text}")))
}

fn listing<T>(
    header: [&str; 3],
    entries: &Entries<T>,
    row: impl Fn(&T) -> [String; 3],
) -> io::Result<()> {
    for broken in entries.broken() {
        note(format_args!("entry {} of the list is broken: {}", broken.index + 1, broken.error));
    }
    table(header, entries.iter().map(row))
}

/// Names, with a `?` after each that is optional.
fn signature<'a>(arguments: impl Iterator<Item = (&'a str, bool)>) -> String {
    let words: Vec<_> = arguments
        .map(|(name, required)| format!("{name}{}", if required { "" } else { "?" }))
        .collect();
    words.join(" ")
}

fn content(block: &Content) -> String {
    match block {
        Content::Text(block) => block.text.clone(),
        Content::Image(block) => binary(&block.mime_type, &block.data),
        Content::Audio(block) => binary(&block.mime_type, &block.data),
        Content::ResourceLink(link) => format!("[link to {}]", link.uri),
        Content::Resource(block) => contents(&block.resource),
        other => Json::from(other.clone()).to_string(),
    }
}

fn contents(part: &ResourceContents) -> String {
    let blob = || {
        binary(
            part.mime_type.as_deref().unwrap_or("data"),
            part.blob.as_deref().unwrap_or_default(),
        )
    };
    part.text.clone().unwrap_or_else(blob)
}

fn binary(mime_type: &str, base64: &str) -> String {
    format!(
        "[{mime_type}, {} bytes; --json gives them]",
        base64.trim_end_matches('=').len() * 3 / 4
    )
}
