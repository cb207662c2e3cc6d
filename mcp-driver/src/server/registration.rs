//! Mistakes that show when something is added to a server, and how its author is told of them.

use std::fmt::Display;

use mcp_proto::{Json, Object, Printable, types::Tool};
use mcp_session::server::is_own_method;
use serde::de::DeserializeOwned;

use super::{
    probe::{self, Shape},
    state::Server,
    tree::Tree,
};
use crate::sync::Mutex;

const MAX_WARNINGS: usize = 64;
const MAX_WARNING_LENGTH: usize = 500;
const MAX_NAME_LENGTH: usize = 128;

/// What a server needs only while things are added to it.
#[derive(Default)]
pub(super) struct Registration {
    #[cfg(feature = "schemars")]
    pub(super) enforces_schemas: bool,
    warnings: Mutex<Vec<String>>,
}

impl Server {
    /// The mistakes that were found in what has been added, such as a tool that nobody could call.
    /// Those of the servers that are mounted in this one follow its own.
    ///
    /// The thing is added all the same. Each warning is also logged through `tracing` when it is
    /// found. Only a server's first 64 are kept and logged, and their wording may change. A unit test
    /// that expects none catches these mistakes before a user does.
    ///
    /// ```
    /// use mcp_driver::{Call, Server};
    ///
    /// let server = Server::new("notes", "1.0");
    /// server.raw_tool("greet", |_: Call, (): ()| async { Ok("hello") });
    /// assert!(server.warnings().is_empty());
    ///
    /// // Arguments are always an object, so no call could be read as a `String`.
    /// server.raw_tool("echo", |_: Call, text: String| async { Ok(text) });
    /// assert!(server.warnings()[0].contains("`echo`"));
    /// ```
    pub fn warnings(&self) -> Vec<String> {
        let servers = Tree::of(self).servers();
        servers.iter().flat_map(|it| it.0.registration.warnings.lock().clone()).collect()
    }

    /// Tells the server's author of a mistake, once. The text should say how to mend it.
    pub(crate) fn warn(&self, warning: impl Display) {
        let warning = Printable::line(&warning.to_string()).to_string();
        let warning: String = warning.chars().take(MAX_WARNING_LENGTH).collect();
        {
            let mut warnings = self.0.registration.warnings.lock();
            if warnings.len() == MAX_WARNINGS || warnings.contains(&warning) {
                return;
            }
            warnings.push(warning.clone());
        }
        tracing::warn!("{warning}");
    }

    /// Warns if no object can be read as `A`. `kind` is `tool` or `prompt`.
    pub(super) fn check_arguments<A: DeserializeOwned>(&self, kind: &str, name: &str) {
        let refuses = |arguments: Object| {
            probe::survive(|| Json::from(arguments).decode::<A>().is_err()) == Some(true)
        };
        let is_unreadable = match probe::shape::<A>(&[]) {
            Shape::Scalar | Shape::Sequence => refuses(Object::new()),
            // Its schema has only strings if each variant is whole without content.
            Shape::Enum(variants) => variants.iter().all(|&variant| {
                probe::survive(|| Json::from(variant).decode::<A>().is_ok()) == Some(true)
            }),
            _ => false,
        };
        if is_unreadable {
            self.warn(format_args!(
                "the {kind} `{name:.200}` cannot be used: arguments are an object, so its handler \
                 must take a struct with named fields, and not `{}`",
                std::any::type_name::<A>(),
            ));
        }
    }

    pub(super) fn check_tool(&self, tool: &Tool) {
        let name = &tool.name;
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || "_-.".contains(it);
        if !(1..=MAX_NAME_LENGTH).contains(&name.len()) || !name.chars().all(is_allowed) {
            self.warn(format_args!(
                "hosts may refuse the tool `{name:.200}`: a name should have 1 to \
                 {MAX_NAME_LENGTH} ASCII letters, digits, `_`, `-` and `.`"
            ));
        }
        if tool.output_schema.as_ref().is_some_and(|it| !it.is_null() && it["type"] != "object") {
            self.warn(format_args!(
                "the output schema of the tool `{name:.200}` is not of the type `object`, so \
                 clients before 2026-07-28 get no schema, and any other result only as text: \
                 put the result in a struct"
            ));
        }
    }

    pub(super) fn check_method(&self, method: &str) {
        let why = if is_own_method(method) {
            "the session answers it itself"
        } else if method.starts_with("notifications/") {
            "it is a notification, for which there is `on_notification`"
        } else {
            return;
        };
        self.warn(format_args!("the handler of `{method:.200}` will never run: {why}"));
    }
}
