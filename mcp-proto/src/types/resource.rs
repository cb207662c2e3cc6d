//! Resources.

use alloc::{boxed::Box, string::String, vec::Vec};

use base64::{Engine, engine::general_purpose::STANDARD};

use super::{Annotations, CacheScope, Entries, Icon, record::record};
use crate::Object;

record! {
    /// Data that a server lets clients read.
    pub struct Resource {
        required {
            /// The URI to give to `resources/read`.
            uri: String = "uri",
            /// The name by which programs know it.
            name: String = "name",
        }
        optional {
            /// The name to show to people.
            title: String = "title",
            /// A description of what it is for.
            description: String = "description",
            /// The MIME type of its data.
            mime_type: String = "mimeType",
            /// Its size in bytes, before any encoding.
            size: u64 = "size",
            /// Hints on whom it is for and how much it matters.
            annotations: Box<Annotations> = "annotations",
            /// The icons that a user interface may show for it.
            icons: Vec<Icon> = "icons",
            /// Metadata for programs, whose standard keys are in [`meta`](crate::meta).
            meta: Object = "_meta",
        }
    }
}

record! {
    /// A family of resources whose URIs follow one pattern.
    pub struct ResourceTemplate {
        required {
            /// An RFC 6570 template of their URIs.
            uri_template: String = "uriTemplate",
            /// The name by which programs know it.
            name: String = "name",
        }
        optional {
            /// The name to show to people.
            title: String = "title",
            /// A description of what it is for.
            description: String = "description",
            /// The MIME type of its data.
            mime_type: String = "mimeType",
            /// Hints on whom it is for and how much it matters.
            annotations: Box<Annotations> = "annotations",
            /// The icons that a user interface may show for it.
            icons: Vec<Icon> = "icons",
            /// Metadata for programs, whose standard keys are in [`meta`](crate::meta).
            meta: Object = "_meta",
        }
    }
}

record! {
    /// What a resource holds: text or a blob.
    #[doc(alias("TextResourceContents", "BlobResourceContents"))]
    pub struct ResourceContents {
        required {
            /// The URI of the resource that it came from.
            uri: String = "uri",
        }
        optional {
            /// The MIME type of its data.
            mime_type: String = "mimeType",
            /// The contents, if they are text.
            text: String = "text",
            /// The contents in base64, if they are not text.
            blob: String = "blob",
            /// Metadata for programs, whose standard keys are in [`meta`](crate::meta).
            meta: Object = "_meta",
        }
    }
}

record! {
    /// The result of `resources/read`.
    ///
    /// ```
    /// use mcp_proto::{Json, types::{ResourceContents, ResourceResult}};
    ///
    /// let result = ResourceResult::from(ResourceContents::new("note:1").text("milk"));
    /// assert_eq!(Json::from(result).to_string(), r#"{"contents":[{"uri":"note:1","text":"milk"}]}"#);
    /// ```
    #[doc(alias("ReadResourceResult", "ReadResourceResultResponse"))]
    #[derive(Default)]
    pub struct ResourceResult {
        defaulted {
            /// The contents of the resource, or of each of its parts.
            contents: Vec<ResourceContents> = "contents",
        }
        optional {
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
    /// The result of `resources/list`.
    #[doc(alias("ListResourcesResult", "ListResourcesResultResponse"))]
    #[derive(Default)]
    pub struct ResourceList {
        defaulted {
            /// The resources that the server offers.
            resources: Entries<Resource> = "resources",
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
    /// The result of `resources/templates/list`.
    #[doc(alias = "ListResourceTemplatesResult")]
    #[doc(alias = "ListResourceTemplatesResultResponse")]
    #[derive(Default)]
    pub struct ResourceTemplateList {
        defaulted {
            /// The resource templates that the server offers.
            resource_templates: Entries<ResourceTemplate> = "resourceTemplates",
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

impl ResourceContents {
    /// Sets [`blob`](Self::blob) to these bytes, which this encodes in base64.
    #[must_use]
    pub fn bytes(self, bytes: impl AsRef<[u8]>) -> Self {
        self.blob(STANDARD.encode(bytes))
    }
}

impl From<ResourceContents> for ResourceResult {
    fn from(contents: ResourceContents) -> Self {
        Self::new().contents([contents])
    }
}

/// Text whose URI is left empty, for the server to fill in with the one that was read.
impl From<String> for ResourceResult {
    fn from(text: String) -> Self {
        ResourceContents::new("").text(text).into()
    }
}

/// Text whose URI is left empty, for the server to fill in with the one that was read.
impl From<&str> for ResourceResult {
    fn from(text: &str) -> Self {
        String::from(text).into()
    }
}

/// A blob whose URI is left empty, for the server to fill in with the one that was read.
impl From<Vec<u8>> for ResourceResult {
    fn from(bytes: Vec<u8>) -> Self {
        ResourceContents::new("").bytes(bytes).into()
    }
}
