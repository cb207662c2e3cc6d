//! One thing that a server offers, as a rule of visibility sees it.

use alloc::{borrow::Cow, format, string::String};

use mcp_proto::{Json, method, types::Change};

/// What joins a mount's prefix to a name.
const SEPARATOR: &str = "__";

/// A tool, a prompt, a resource or a resource template.
#[derive(Clone, Debug)]
pub struct Item<'a> {
    pub(super) kind: ItemKind,
    pub(super) name: Cow<'a, str>,
    pub(super) definition: &'a Json,
}

/// The kinds of [`Item`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ItemKind {
    /// It is a tool.
    Tool,
    /// It is a prompt.
    Prompt,
    /// It is one resource, which is listed or is read through a template.
    Resource,
    /// It is a resource template.
    ResourceTemplate,
}

impl<'a> Item<'a> {
    pub(super) fn new(kind: ItemKind, name: &'a str, definition: &'a Json) -> Self {
        Self { kind, name: name.into(), definition }
    }

    /// The item that a definition describes.
    #[doc(hidden)]
    pub fn defined_by(kind: ItemKind, definition: &'a Json) -> Self {
        Self::new(kind, definition[kind.key()].as_str().unwrap_or_default(), definition)
    }

    /// What kind of thing it is.
    pub fn kind(&self) -> ItemKind {
        self.kind
    }

    /// The name of a tool or a prompt, with the prefix of any mount, the URI of a resource, or the
    /// text of a template. A URI that is not listed is percent-decoded, as a template's values are.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The definition that it was added with. It is `null` for a resource that is read through a
    /// template, and for anything that only a `method` knows of.
    pub fn definition(&self) -> &'a Json {
        self.definition
    }

    /// Whether it cannot change anything: it is no tool, or a tool that is marked read-only.
    pub fn is_read_only(&self) -> bool {
        self.kind != ItemKind::Tool
            || self.definition["annotations"]["readOnlyHint"] == Json::Bool(true)
    }

    /// The item as a server sees it that has mounted its own under `prefix`.
    #[doc(hidden)]
    pub fn under(mut self, prefix: &str) -> Self {
        if self.kind.takes(prefix) {
            self.name = (lead(prefix) + &self.name).into();
        }
        self
    }
}

impl ItemKind {
    #[doc(hidden)]
    pub const ALL: [Self; 4] = [Self::Tool, Self::Prompt, Self::Resource, Self::ResourceTemplate];

    /// The change to its list.
    #[doc(hidden)]
    pub fn change(self) -> Change {
        match self {
            Self::Tool => Change::Tools,
            Self::Prompt => Change::Prompts,
            Self::Resource | Self::ResourceTemplate => Change::Resources,
        }
    }

    pub(super) fn listed_by(method: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.list_method() == method)
    }

    pub(super) fn list_method(self) -> &'static str {
        match self {
            Self::Tool => method::LIST_TOOLS,
            Self::Prompt => method::LIST_PROMPTS,
            Self::Resource => method::LIST_RESOURCES,
            Self::ResourceTemplate => method::LIST_RESOURCE_TEMPLATES,
        }
    }

    /// The member of a definition that names it.
    pub(super) fn key(self) -> &'static str {
        match self {
            Self::Tool | Self::Prompt => "name",
            Self::Resource => "uri",
            Self::ResourceTemplate => "uriTemplate",
        }
    }

    /// Whether a mount's prefix changes its name. A URI stays, so that links to it stay right.
    pub(super) fn takes(self, prefix: &str) -> bool {
        matches!(self, Self::Tool | Self::Prompt) && !prefix.is_empty()
    }

    /// What a server that is mounted under `prefix` calls the item of this name.
    pub(super) fn strip<'a>(self, prefix: &str, name: &'a str) -> Option<&'a str> {
        if self.takes(prefix) {
            name.strip_prefix(prefix)?.strip_prefix(SEPARATOR)
        } else {
            Some(name)
        }
    }
}

/// What the names under a prefix begin with.
pub(super) fn lead(prefix: &str) -> String {
    format!("{prefix}{SEPARATOR}")
}
