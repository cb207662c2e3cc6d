//! One tool in full, and the fields of a schema in words.

use std::io;

use mcp_driver::{Json, Object, Printable, types::Tool};
use mcp_schema::{Choice, Field, Form};

use crate::{failure::Failure, output::print, render::show};

/// Prints the tool that was found under `name`.
pub(crate) fn run(name: &str, found: Option<&Tool>, json: bool) -> Result<(), Failure> {
    let unknown = || format!("there is no tool named {name:?}; `mcpctl list` shows them");
    Ok(show(found.ok_or_else(|| Failure::Message(unknown()))?, json, tool)?)
}

fn tool(tool: &Tool) -> io::Result<()> {
    let mut parts = vec![titled(&tool.name, tool.title.as_deref())];
    parts.extend(tool.description.iter().map(|text| text.trim().to_owned()));
    let schemas =
        [("Arguments", Some(&tool.input_schema)), ("Result", tool.output_schema.as_ref())];
    for (heading, schema) in schemas {
        let form = Form::new(schema.unwrap_or(&Json::Null));
        if !form.fields().is_empty() {
            let fields: Vec<_> = form.fields().iter().map(|it| field(it, &[])).collect();
            parts.push(format!("{heading}:\n{}", fields.join("\n")).replace('\n', "\n  "));
        }
    }
    for (name, value) in Object::from(tool.clone()).iter() {
        if !["name", "title", "description"].contains(&name) {
            parts.push(format!("{name}: {}", serde_json::to_string_pretty(value)?));
        }
    }
    print(Printable::lines(&parts.join("\n\n")))
}

/// Says what a field takes, on lines of which the first has its name. Each of its choices follows
/// the label in the same place of `labels`, or else a dash.
pub(crate) fn field(field: &Field, labels: &[String]) -> String {
    let mut text = titled(&field.name, field.title.as_deref());
    text += &format!(": {}", Printable::line(&field.expects));
    text += if field.is_required { ", required" } else { ", optional" };
    text.extend(field.default.iter().map(|default| format!(", default {default}")));
    let description = field.description.iter().flat_map(|it| it.trim().lines());
    text.extend(description.map(|line| format!("\n  {line}")));
    for (place, choice) in field.choices.iter().enumerate() {
        let label = labels.get(place).map_or("-", String::as_str);
        text += &format!("\n  {label} {}", titled(&spelling(choice), choice.title.as_deref()));
    }
    text
}

/// What a person types to give this choice's value.
pub(crate) fn spelling(choice: &Choice) -> String {
    choice.value.as_str().map_or_else(|| choice.value.to_string(), String::from)
}

/// A title that only respells the name, as generated ones do, is left out.
fn titled(name: &str, title: Option<&str>) -> String {
    let is_new = |it: &&str| !it.replace(' ', "_").eq_ignore_ascii_case(name);
    let title = title.filter(is_new).map(|it| format!(" ({it})")).unwrap_or_default();
    Printable::line(&format!("{name}{title}")).to_string()
}
