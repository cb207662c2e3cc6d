//! Matching URIs against RFC 6570 templates.
//!
//! The RFC defines only expansion, and the crates that follow it do only that.

use alloc::{string::String, vec::Vec};
use core::str::FromStr;

use mcp_proto::{Object, Printable};
use percent_encoding::percent_decode_str;

/// A URI template that URIs can be matched against, in time linear in their length.
///
/// It may have `{name}`, `{+name}`, `{#name}`, `{/name}`, `{.name}` and `{/name*}`, and end with
/// `{?one,two}`. Only `{+name}`, `{#name}` and `{/name*}` match across a `/`. Values are
/// percent-decoded, so any of them can hold `/` or `..`: check one before using it as a path.
///
/// ```
/// use mcp_session::server::UriTemplate;
///
/// let template: UriTemplate = "repo://{owner}/{+path}.md{?rev}".parse()?;
/// let values = template.matches("repo://a%20b/docs/x.md?rev=7").unwrap();
/// assert_eq!(values.to_string(), r#"{"owner":"a b","path":"docs/x","rev":"7"}"#);
/// # Ok::<(), mcp_session::server::TemplateError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UriTemplate {
    prefix: String,
    variables: Vec<Variable>,
    query: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Variable {
    name: String,
    spans_segments: bool,
    /// The text up to the next variable.
    suffix: String,
}

/// Why a text is not a template that can be matched.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the URI template `{}` {problem}", Printable::line(template))]
pub struct TemplateError {
    template: String,
    problem: &'static str,
}

impl FromStr for UriTemplate {
    type Err = TemplateError;

    fn from_str(text: &str) -> Result<Self, TemplateError> {
        let mut template = Self { prefix: String::new(), variables: Vec::new(), query: Vec::new() };
        let mut pieces = text.split('{');
        let parsed = template.literal(pieces.next().unwrap_or_default()).and_then(|()| {
            pieces.try_for_each(|piece| {
                let (expression, literal) =
                    piece.split_once('}').ok_or("has a `{` that is not closed")?;
                template.expression(expression)?;
                template.literal(literal)
            })
        });
        let is_ambiguous = !template.query.is_empty() && text.matches('?').count() > 1;
        parsed
            .and(if is_ambiguous { Err("has more than one `?`") } else { Ok(()) })
            .map(|()| template)
            .map_err(|problem| TemplateError { template: text.into(), problem })
    }
}

impl UriTemplate {
    /// The values of the variables, if the URI matches. Query variables may be missing.
    pub fn matches(&self, uri: &str) -> Option<Object> {
        let (path, query) =
            uri.split_once('?').filter(|_| !self.query.is_empty()).unwrap_or((uri, ""));
        let mut rest = path.strip_prefix(&self.prefix)?;
        // The first variable that spans segments takes what the others leave, from both sides.
        let wide = self.variables.iter().position(|it| it.spans_segments);
        let (before, after) =
            self.variables.split_at(wide.unwrap_or(self.variables.len().saturating_sub(1)));
        let mut values = Vec::new();
        for variable in before {
            let (value, remainder) = rest.split_once(&variable.suffix)?;
            values.push(value);
            rest = remainder;
        }
        if let Some((last, others)) = after.split_last() {
            rest = rest.strip_suffix(&last.suffix)?;
            for variable in others.iter().rev() {
                let (remainder, value) = rest.rsplit_once(&variable.suffix)?;
                values.insert(before.len(), value);
                rest = remainder;
            }
            values.insert(before.len(), core::mem::take(&mut rest));
        }
        rest.is_empty().then_some(())?;

        let mut found = Object::new();
        for (variable, value) in self.variables.iter().zip(values) {
            let fits =
                !value.is_empty() && (variable.spans_segments || !value.contains(['/', '?', '#']));
            found.insert(variable.name.clone(), fits.then(|| percent_decode(value))??);
        }
        for (name, value) in query.split('&').filter_map(|pair| pair.split_once('=')) {
            if self.query.iter().any(|wanted| wanted == name) {
                found.insert(String::from(name), percent_decode(value)?);
            }
        }
        Some(found)
    }

    /// The names of its variables, in the order in which it has them.
    #[doc(hidden)]
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().map(|it| &it.name).chain(&self.query).map(String::as_str)
    }

    /// How much fixed text it has. Of two templates that match, the one with more is meant.
    pub(super) fn specificity(&self) -> usize {
        self.prefix.len() + self.variables.iter().map(|it| it.suffix.len()).sum::<usize>()
    }

    fn literal(&mut self, text: &str) -> Result<(), &'static str> {
        if text.contains('}') {
            return Err("has a `}` that was not opened");
        } else if !text.is_empty() && !self.query.is_empty() {
            return Err("goes on after its query");
        }
        self.variables.last_mut().map_or(&mut self.prefix, |last| &mut last.suffix).push_str(text);
        Ok(())
    }

    fn expression(&mut self, expression: &str) -> Result<(), &'static str> {
        let names = expression.strip_prefix(['+', '#', '/', '.', '?', '&']).unwrap_or(expression);
        let operator = &expression[..expression.len() - names.len()];
        for (index, name) in names.split(',').enumerate() {
            let (name, exploded) =
                name.strip_suffix('*').map_or((name, false), |name| (name, true));
            if name.is_empty() || !name.chars().all(|it| it.is_alphanumeric() || "_.-".contains(it))
            {
                return Err("has a variable whose name or operator is not supported");
            }
            match (operator, index) {
                ("&", _) if self.query.is_empty() => {
                    return Err("has a `{&..}` before any `{?..}`");
                }
                ("?" | "&", _) => {
                    self.query.push(name.into());
                    continue;
                }
                ("/" | ".", _) | ("#", 0) => self.literal(operator)?,
                (_, 0) => {}
                _ => self.literal(",")?,
            }
            if !self.query.is_empty()
                || self.variables.last().is_some_and(|last| last.suffix.is_empty())
            {
                return Err("has a variable whose start cannot be told");
            }
            let spans_segments = matches!(operator, "+" | "#") || (exploded && operator == "/");
            self.variables.push(Variable {
                name: name.into(),
                spans_segments,
                suffix: String::new(),
            });
        }
        Ok(())
    }
}

/// The library would let a `%` that starts no escape stand for itself, but no URI has one.
fn percent_decode(text: &str) -> Option<String> {
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    text.split('%').skip(1).all(is_escape).then_some(())?;
    percent_decode_str(text).decode_utf8().ok().map(String::from)
}
