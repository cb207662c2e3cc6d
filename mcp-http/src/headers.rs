//! The headers that repeat parts of a request's body, so that a gateway can route on them.
//!
//! ```
//! use mcp_http::{Object, headers::{self, Params}};
//!
//! let schema: mcp_http::Json =
//!     r#"{"properties":{"city":{"type":"string","x-mcp-header":"City"}}}"#.parse()?;
//! let params = Params::from_schema(schema.as_object().unwrap())?;
//!
//! let arguments = Object::new().with("city", "Zürich").into();
//! let (name, value) = params.headers(&arguments).next().unwrap();
//! assert_eq!(name, "mcp-param-city");
//! assert_eq!(value, "=?base64?WsO8cmljaA==?=");
//! assert_eq!(headers::decode(&value).unwrap(), "Zürich");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::borrow::Cow;

use base64::{Engine, engine::general_purpose::STANDARD};
use http::{HeaderMap, HeaderName, HeaderValue};
use mcp_proto::{Json, Object, method};

/// The header that names the revision of the protocol.
#[doc(alias = "MCP-Protocol-Version")]
pub const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
/// The header that repeats a modern request's method.
#[doc(alias = "Mcp-Method")]
pub const METHOD: HeaderName = HeaderName::from_static("mcp-method");
/// The header that repeats which tool, prompt, resource or task a modern request is for.
#[doc(alias = "Mcp-Name")]
pub const NAME: HeaderName = HeaderName::from_static("mcp-name");
/// The header that names a legacy session.
#[doc(alias = "Mcp-Session-Id")]
pub const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
/// The header that says after which event a legacy stream is to be resumed.
#[doc(alias = "Last-Event-ID")]
pub const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");
/// The header that proves that a client holds the key to which its token is bound.
#[cfg(feature = "oauth")]
pub const DPOP: HeaderName = HeaderName::from_static("dpop");

const PREFIX: &str = "=?base64?";
const SUFFIX: &str = "?=";
const ANNOTATION: &str = "x-mcp-header";

/// The member of a request's parameters that [`NAME`] repeats, for a method that has one.
pub(crate) fn name_member(method: &str) -> Option<&'static str> {
    match method {
        method::CALL_TOOL | method::GET_PROMPT => Some("name"),
        method::READ_RESOURCE => Some("uri"),
        method::GET_TASK | method::UPDATE_TASK | method::CANCEL_TASK => Some("taskId"),
        _ => None,
    }
}

/// Makes any text a header's value. It stays as it is where that is safe, and is otherwise written
/// in base64.
pub fn encode(text: &str) -> HeaderValue {
    let plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !(text.starts_with(PREFIX) && text.ends_with(SUFFIX));
    let value = match plain {
        true => HeaderValue::from_str(text),
        false => HeaderValue::try_from(format!("{PREFIX}{}{SUFFIX}", STANDARD.encode(text))),
    };
    value.expect("printable ASCII is a valid header value")
}

/// The text that a value stands for, unless it is not ASCII or its base64 is broken.
pub fn decode(value: &HeaderValue) -> Option<Cow<'_, str>> {
    let text = value.to_str().ok()?.trim();
    match text.strip_prefix(PREFIX).and_then(|rest| rest.strip_suffix(SUFFIX)) {
        Some(encoded) => String::from_utf8(STANDARD.decode(encoded).ok()?).ok().map(Cow::Owned),
        None => Some(Cow::Borrowed(text)),
    }
}

/// Checks that the header `name` is there once and says what the body does, or that neither has
/// a value.
pub(crate) fn check(
    headers: &HeaderMap,
    name: &HeaderName,
    body: &Json,
) -> Result<(), HeaderError> {
    match body {
        Json::String(text) => check_text(headers, name, text),
        _ if text(body).is_none() && !headers.contains_key(name) => Ok(()),
        _ => check_once(headers, name, |said| agrees(said, body)),
    }
}

/// As [`check`], for a body that says `text`.
pub(crate) fn check_text(
    headers: &HeaderMap,
    name: &HeaderName,
    text: &str,
) -> Result<(), HeaderError> {
    check_once(headers, name, |said| said == text)
}

fn check_once(
    headers: &HeaderMap,
    name: &HeaderName,
    agrees: impl Fn(&str) -> bool,
) -> Result<(), HeaderError> {
    let mut values = headers.get_all(name).iter();
    let fault = match (values.next(), values.next()) {
        (None, _) => "is missing",
        (Some(_), Some(_)) => "is there more than once",
        (Some(value), None) => match decode(value) {
            None => "is neither ASCII nor well-formed base64 of UTF-8",
            // A gateway does not decode these two, so it must see what is going to run.
            Some(Cow::Owned(said))
                if (*name == PROTOCOL_VERSION || *name == METHOD) && encode(&said) != value =>
            {
                "must not be in base64"
            }
            Some(said) if agrees(&said) => return Ok(()),
            Some(_) => "does not match the body",
        },
    };
    Err(HeaderError(format!("the header {name} {fault}")))
}

fn text(value: &Json) -> Option<Cow<'_, str>> {
    match value {
        Json::String(text) => Some(text.into()),
        Json::Bool(value) => Some(value.to_string().into()),
        Json::Number(number) => {
            Some(number.as_i64().map_or_else(|| number.to_string(), |n| n.to_string()).into())
        }
        _ => None,
    }
}

/// Numbers are compared by value, so `42.0` is 42.
fn agrees(said: &str, body: &Json) -> bool {
    text(body).is_some_and(|text| text == said)
        || body.as_i64().is_some_and(|n| said.parse().is_ok_and(|j: Json| j.as_i64() == Some(n)))
}

/// The arguments of one tool that travel in `Mcp-Param-*` headers too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[doc(alias = "x-mcp-header", alias = "Mcp-Param")]
pub struct Params(Vec<(HeaderName, Vec<String>)>);

impl Params {
    /// Reads the `x-mcp-header` annotations of a tool's input schema. A client leaves out a tool
    /// for which this fails.
    ///
    /// # Errors
    ///
    /// If an annotation is no valid header name, is used twice, is one of more than 128, or is not
    /// on a string, integer or boolean that only `properties` lead to.
    pub fn from_schema(schema: &Object) -> Result<Self, HeaderError> {
        let mut params = Self::default();
        params.visit(schema, &mut Vec::new(), true)?;
        Ok(params)
    }

    /// Whether no argument is annotated.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The headers for a call with these arguments.
    pub fn headers<'a>(
        &'a self,
        arguments: &'a Json,
    ) -> impl Iterator<Item = (HeaderName, HeaderValue)> + 'a {
        self.values(arguments)
            .filter_map(|(name, value)| Some((name.clone(), encode(&text(value)?))))
    }

    /// Checks that a call's headers agree with its arguments.
    ///
    /// # Errors
    ///
    /// If a header is missing, is there twice, cannot be decoded, or says something other than its
    /// argument.
    pub fn check(&self, headers: &HeaderMap, arguments: &Json) -> Result<(), HeaderError> {
        self.values(arguments).try_for_each(|(name, value)| check(headers, name, value))
    }

    fn values<'a>(
        &'a self,
        arguments: &'a Json,
    ) -> impl Iterator<Item = (&'a HeaderName, &'a Json)> {
        self.0.iter().map(move |(name, path)| {
            (name, path.iter().fold(arguments, |value, key| &value[key.as_str()]))
        })
    }

    /// `direct` says that only `properties` lead here.
    fn visit<'a>(
        &mut self,
        schema: &'a Object,
        path: &mut Vec<&'a str>,
        direct: bool,
    ) -> Result<(), HeaderError> {
        for (keyword, value) in schema.iter() {
            match (keyword, value) {
                (ANNOTATION, _) => self.add(value, &schema["type"], path, direct)?,
                // These hold instances, in which the annotation's name means nothing.
                ("const" | "default" | "enum" | "examples", _) => {}
                // The keys of these are names, not keywords.
                (
                    "properties" | "patternProperties" | "dependentSchemas" | "dependencies"
                    | "$defs" | "definitions",
                    Json::Object(named),
                ) => {
                    for (name, inner) in named.iter() {
                        let Json::Object(inner) = inner else { continue };
                        path.push(name);
                        self.visit(inner, path, direct && keyword == "properties")?;
                        path.pop();
                    }
                }
                (_, Json::Object(inner)) => self.visit(inner, path, false)?,
                (_, Json::Array(items)) => (items.iter().filter_map(Json::as_object))
                    .try_for_each(|inner| self.visit(inner, path, false))?,
                _ => {}
            }
        }
        Ok(())
    }

    /// The bytes that it takes on the heap, with its place in a map.
    pub(crate) fn weight(&self) -> usize {
        let texts = self
            .0
            .iter()
            .flat_map(|(name, path)| path.iter().map(String::len).chain([name.as_str().len()]));
        texts.map(|size| size + 96).sum()
    }

    fn add(
        &mut self,
        annotation: &Json,
        kind: &Json,
        path: &[&str],
        direct: bool,
    ) -> Result<(), HeaderError> {
        const MAX_PARAMS: usize = 128;
        // Each parameter has its own copy of the names that lead to it.
        const MAX_PATH_SIZE: usize = 16 << 10;
        let name = (annotation.as_str().filter(|name| !name.is_empty()))
            .and_then(|name| HeaderName::try_from(format!("mcp-param-{name}")).ok());
        let fault = match name {
            _ if !direct || path.is_empty() => {
                "is not on a property that only `properties` lead to"
            }
            _ if !primitive(kind) => "is not on a string, an integer or a boolean",
            _ if self.0.len() == MAX_PARAMS => "is one more than the 128 that a tool may have",
            _ if path.iter().map(|key| key.len()).sum::<usize>() > MAX_PATH_SIZE => {
                "is under property names of more than 16 KiB"
            }
            None => "is not a valid header name",
            Some(name) if self.0.iter().any(|(other, _)| *other == name) => "is used twice",
            Some(name) => {
                self.0.push((name, path.iter().map(|&key| key.into()).collect()));
                return Ok(());
            }
        };
        Err(HeaderError(format!("the {ANNOTATION} {annotation} {fault}")))
    }
}

/// An optional argument has the type `["string", "null"]`, and its `null` is not sent.
fn primitive(kind: &Json) -> bool {
    let allowed = |kind: &Json| matches!(kind.as_str(), Some("string" | "integer" | "boolean"));
    match kind.as_array() {
        Some(kinds) => {
            kinds.iter().any(allowed) && kinds.iter().all(|kind| allowed(kind) || *kind == "null")
        }
        None => allowed(kind),
    }
}

/// A header that disagrees with the body, or an annotation that breaks the rules.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", mcp_proto::Printable::line(.0))]
#[doc(alias = "HeaderMismatch")]
pub struct HeaderError(String);
