//! From JSON, TOML or YAML to the tree.

use std::path::Path;

use super::error::Error;
use super::tree::Node;
#[cfg(any(feature = "json", feature = "toml"))]
use super::tree::Quotes;
#[cfg(feature = "yaml")]
use super::yaml::parse as yaml;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Json,
    Toml,
    Yaml,
}

impl Format {
    /// The format that the file's extension names, or else that its first line shows.
    pub(super) fn of(file: &Path, text: &str) -> Self {
        let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
        let mut lines = text.lines().map(str::trim);
        let first =
            lines.find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or_default();
        match (extension.to_str(), first.chars().find(|c| matches!(c, ':' | '=' | '['))) {
            (Some("toml"), _) => Self::Toml,
            (Some("yaml" | "yml"), _) => Self::Yaml,
            (Some("json" | "jsonc" | "json5"), _) => Self::Json,
            _ if first.starts_with(['{', '/']) => Self::Json,
            (_, mark) if mark == Some(':') || first.starts_with("---") => Self::Yaml,
            _ => Self::Toml,
        }
    }

    pub(super) fn parse(self, text: &str) -> Result<Node, Error> {
        let start = text.trim_start();
        if start.starts_with("```") {
            let fault = "remove the Markdown code fence";
            return Err(Error::syntax(text, text.len() - start.len(), fault));
        }
        match self {
            Self::Json => json(text),
            Self::Toml => toml(text),
            Self::Yaml => yaml(text),
        }
    }
}

#[cfg(feature = "json")]
fn json(text: &str) -> Result<Node, Error> {
    use jsonc_parser::ParseStringErrorKind::{ExpectedFourHexDigits, InvalidEscape};
    use jsonc_parser::ast::Value;
    use jsonc_parser::errors::ParseErrorKind;

    // The parser bounds the depth.
    fn convert(value: Value<'_>) -> Node {
        match value {
            Value::NullKeyword(_) => Node::Null,
            Value::StringLit(string) => Node::Scalar(string.value.into_owned(), Quotes(true)),
            Value::NumberLit(number) => Node::Scalar(number.value.to_owned(), Quotes(false)),
            Value::BooleanLit(boolean) => Node::Scalar(boolean.value.to_string(), Quotes(false)),
            Value::Array(array) => Node::List(array.elements.into_iter().map(convert).collect()),
            Value::Object(object) => {
                let members = object.properties.into_iter();
                Node::Object(members.map(|m| (m.name.into_string(), convert(m.value))).collect())
            }
        }
    }

    let options = jsonc_parser::ParseOptions {
        // These would turn a stray quote or a Windows path into another value without a word.
        allow_missing_commas: false,
        allow_extended_string_escapes: false,
        ..Default::default()
    };
    let parsed =
        jsonc_parser::parse_to_ast(text, &Default::default(), &options).map_err(|why| {
            let hint = match why.kind() {
                ParseErrorKind::String(InvalidEscape | ExpectedFourHexDigits) => {
                    "; in a Windows path, write each \\ as \\\\"
                }
                _ => "",
            };
            located(text, why.range().start, &format!("{}{hint}", why.kind()))
        })?;
    Ok(parsed.value.map_or(Node::Object(Vec::new()), convert))
}

#[cfg(feature = "toml")]
fn toml(text: &str) -> Result<Node, Error> {
    use toml::de::DeValue;

    // The parser bounds the depth.
    fn convert(value: &DeValue<'_>) -> Node {
        match value {
            DeValue::String(string) => Node::Scalar(string.to_string(), Quotes(true)),
            DeValue::Integer(number) => Node::Scalar(number.to_string(), Quotes(false)),
            DeValue::Float(number) => Node::Scalar(number.to_string(), Quotes(false)),
            DeValue::Boolean(boolean) => Node::Scalar(boolean.to_string(), Quotes(false)),
            DeValue::Datetime(time) => Node::Scalar(time.to_string(), Quotes(true)),
            DeValue::Array(items) => {
                Node::List(items.iter().map(|v| convert(v.as_ref())).collect())
            }
            DeValue::Table(table) => Node::Object(
                table.iter().map(|(k, v)| (k.as_ref().to_string(), convert(v.as_ref()))).collect(),
            ),
        }
    }

    match toml::de::DeTable::parse(text) {
        Ok(table) => Ok(convert(&DeValue::Table(table.into_inner()))),
        // The error's `Display` quotes the line, which may hold a secret.
        Err(why) => Err(located(text, why.span().map_or(0, |span| span.start), why.message())),
    }
}

#[cfg(any(feature = "json", feature = "toml"))]
fn located(text: &str, offset: usize, message: &str) -> Error {
    let hint = match text.get(offset..).and_then(|rest| rest.chars().next()) {
        Some('“' | '”' | '‘' | '’') => "; replace typographic quotes with plain ones",
        Some('\u{a0}') => "; replace the no-break space with a plain one",
        _ => "",
    };
    Error::syntax(text, offset, format!("{message}{hint}"))
}

#[cfg(not(feature = "json"))]
fn json(_: &str) -> Result<Node, Error> {
    Err(Error::new(super::error::ErrorKind::Unsupported, "needs mcp-provider's `json` feature"))
}

#[cfg(not(feature = "toml"))]
fn toml(_: &str) -> Result<Node, Error> {
    Err(Error::new(super::error::ErrorKind::Unsupported, "needs mcp-provider's `toml` feature"))
}

#[cfg(not(feature = "yaml"))]
fn yaml(_: &str) -> Result<Node, Error> {
    Err(Error::new(super::error::ErrorKind::Unsupported, "needs mcp-provider's `yaml` feature"))
}
