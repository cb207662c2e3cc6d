//! Tools.

use alloc::{
    string::{String, ToString},
    vec::Vec,
};

use super::{CacheScope, Content, Entries, Icon, content::text_of, record::record};
use crate::{Json, Object, Version};

record! {
    /// Something that a model can ask a server to do.
    ///
    /// ```
    /// use mcp_proto::{Json, types::{Tool, ToolAnnotations}};
    ///
    /// let schema: Json = r#"{"type":"object","properties":{"city":{"type":"string"}}}"#.parse()?;
    /// let tool = Tool::new("weather")
    ///     .description("Gives today's forecast for a city")
    ///     .input_schema(schema)
    ///     .annotations(ToolAnnotations::new().read_only_hint(true));
    /// assert_eq!(Json::from(tool)["annotations"].to_string(), r#"{"readOnlyHint":true}"#);
    /// # Ok::<(), mcp_proto::SyntaxError>(())
    /// ```
    pub struct Tool {
        required {
            /// The name to give to `tools/call`.
            name: String = "name",
        }
        defaulted {
            /// A JSON Schema of its arguments. `null` is sent as one for any object.
            input_schema: Json = "inputSchema",
        }
        optional {
            /// The name to show to people.
            title: String = "title",
            /// A description of what it is for.
            description: String = "description",
            /// A JSON Schema of its structured result.
            output_schema: Json = "outputSchema",
            /// What the server claims about its behaviour.
            annotations: ToolAnnotations = "annotations",
            /// The icons that a user interface may show for it.
            icons: Vec<Icon> = "icons",
            /// Metadata for programs, whose standard keys are in [`meta`](crate::meta).
            meta: Object = "_meta",
        }
    }
}

record! {
    /// What a server claims about a tool. Believe it only as far as you trust the server.
    #[derive(Default)]
    pub struct ToolAnnotations {
        optional {
            /// The name to show to people.
            title: String = "title",
            /// Whether the tool changes nothing.
            read_only_hint: bool = "readOnlyHint",
            /// Whether the tool may delete or overwrite.
            destructive_hint: bool = "destructiveHint",
            /// Whether a second call with the same arguments changes nothing more.
            idempotent_hint: bool = "idempotentHint",
            /// Whether the tool reaches beyond the server's own data.
            open_world_hint: bool = "openWorldHint",
        }
    }
}

record! {
    /// The result of `tools/list`.
    #[doc(alias("ListToolsResult", "ListToolsResultResponse"))]
    #[derive(Default)]
    pub struct ToolList {
        defaulted {
            /// The tools that the server offers.
            tools: Entries<Tool> = "tools",
        }
        optional {
            /// The cursor with which to ask for the next page. The last page has none.
            next_cursor: String = "nextCursor",
            /// How long this result may be cached, in milliseconds.
            ttl_ms: u64 = "ttlMs",
            /// Who may be given a cached copy of this result.
            cache_scope: CacheScope = "cacheScope",
            /// Metadata for programs, whose standard keys are in [`meta`](crate::meta).
            meta: Object = "_meta",
        }
    }
}

record! {
    /// The result of `tools/call`. A tool that ran and failed gives one too.
    ///
    /// ```
    /// use mcp_proto::{Object, types::ToolResult};
    ///
    /// let forecast = ToolResult::structured(Object::new().with("celsius", 21));
    /// assert_eq!(forecast.text(), r#"{"celsius":21}"#);
    /// assert!(ToolResult::error("there is no city of that name").failed());
    /// ```
    #[doc(alias("CallToolResult", "CallToolResultResponse"))]
    #[derive(Default)]
    pub struct ToolResult {
        defaulted {
            /// The result, for a model to read.
            content: Vec<Content> = "content",
        }
        optional {
            /// The result as JSON, for a program to read.
            structured_content: Json = "structuredContent",
            /// Whether the tool failed.
            is_error: bool = "isError",
            /// Metadata for programs, whose standard keys are in [`meta`](crate::meta).
            meta: Object = "_meta",
        }
    }
}

impl Tool {
    /// Says that the tool changes nothing, so a host may run it without asking its user.
    ///
    /// This and the next two each set their hints in [`annotations`](Self::annotations), and leave
    /// the others. A host takes a tool without hints to be destructive and not idempotent.
    ///
    /// ```
    /// use mcp_proto::{Json, types::Tool};
    ///
    /// let tool = Tool::new("search").read_only();
    /// assert_eq!(Json::from(tool)["annotations"]["readOnlyHint"].as_bool(), Some(true));
    /// ```
    #[must_use]
    pub fn read_only(mut self) -> Self {
        let hints = self.annotations.get_or_insert_default();
        (hints.read_only_hint, hints.destructive_hint) = (Some(true), Some(false));
        self
    }

    /// Says that the tool may delete or overwrite, and so is not read-only.
    #[must_use]
    pub fn destructive(mut self) -> Self {
        let hints = self.annotations.get_or_insert_default();
        (hints.read_only_hint, hints.destructive_hint) = (Some(false), Some(true));
        self
    }

    /// Says that a second call with the same arguments changes nothing more.
    #[must_use]
    pub fn idempotent(mut self) -> Self {
        self.annotations.get_or_insert_default().idempotent_hint = Some(true);
        self
    }

    /// Says why a model should not be offered this tool of a server that speaks `version`, if so.
    ///
    /// Its `_meta.ui.visibility` may keep it for an app, or it may run only as one of the
    /// experimental tasks of 2025-11-25, which these crates do not speak.
    #[doc(alias("visibility", "taskSupport"))]
    pub fn hidden_reason(&self, version: Version) -> Option<&'static str> {
        let needs_task = self.extra["execution"]["taskSupport"] == "required";
        if !self.lists_party("model") {
            Some("its `_meta.ui.visibility` hides it from the model")
        } else if needs_task && version == Version::V2025_11_25 {
            Some("its `taskSupport` requires a task of 2025-11-25, which this client cannot make")
        } else {
            None
        }
    }

    /// Whether its `_meta.ui.visibility` has this party, or is missing.
    pub(super) fn lists_party(&self, party: &str) -> bool {
        let visibility = self.meta.as_ref().and_then(|meta| meta["ui"]["visibility"].as_array());
        visibility.is_none_or(|all| all.iter().any(|it| *it == party))
    }
}

impl From<&str> for Tool {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl ToolResult {
    /// Makes the result of a tool that failed. Word it so that a model can correct its call.
    pub fn error(message: impl Into<String>) -> Self {
        Self::from(message.into()).is_error(true)
    }

    /// Makes a result of JSON data, which is also given as text for clients that read only that.
    pub fn structured(data: impl Into<Json>) -> Self {
        let data = data.into();
        Self::from(data.to_string()).structured_content(data)
    }

    /// Whether the tool failed.
    pub fn failed(&self) -> bool {
        self.is_error == Some(true)
    }

    /// Joins the text blocks, with a line break between them.
    pub fn text(&self) -> String {
        text_of(&self.content)
    }
}

impl From<Vec<Content>> for ToolResult {
    fn from(content: Vec<Content>) -> Self {
        Self::new().content(content)
    }
}

impl From<Content> for ToolResult {
    fn from(block: Content) -> Self {
        Self::new().content([block])
    }
}

impl From<String> for ToolResult {
    fn from(text: String) -> Self {
        Content::from(text).into()
    }
}

impl From<&str> for ToolResult {
    fn from(text: &str) -> Self {
        Content::from(text).into()
    }
}

impl From<()> for ToolResult {
    fn from((): ()) -> Self {
        Self::new()
    }
}

/// The value as data, as [`ToolResult::structured`] gives it.
impl From<serde_json::Value> for ToolResult {
    fn from(data: serde_json::Value) -> Self {
        Self::structured(data)
    }
}
