//! The blocks that results, prompts and sampling are made of.

use alloc::{boxed::Box, string::String, vec::Vec};

use base64::{Engine, engine::general_purpose::STANDARD};

use super::{
    Annotations, Icon, ResourceContents,
    record::{Places, record},
    shape::{Shape, conversions},
};
use crate::{Json, Object, ShapeError};

record! {
    /// A block of text.
    pub struct TextContent tagged "text" {
        required {
            /// The text of the block.
            text: String = "text",
        }
        optional {
            /// Hints on whom it is for and how much it matters.
            annotations: Box<Annotations> = "annotations",
            /// Metadata for programs, whose standard keys are in [`meta`](crate::meta).
            meta: Object = "_meta",
        }
    }
}

record! {
    /// A block that holds an image.
    pub struct ImageContent tagged "image" {
        required {
            /// Its bytes, encoded in base64.
            data: String = "data",
            /// The MIME type of its data.
            mime_type: String = "mimeType",
        }
        optional {
            /// Hints on whom it is for and how much it matters.
            annotations: Box<Annotations> = "annotations",
            /// Metadata for programs, whose standard keys are in [`meta`](crate::meta).
            meta: Object = "_meta",
        }
    }
}

record! {
    /// A block that holds a sound recording.
    pub struct AudioContent tagged "audio" {
        required {
            /// Its bytes, encoded in base64.
            data: String = "data",
            /// The MIME type of its data.
            mime_type: String = "mimeType",
        }
        optional {
            /// Hints on whom it is for and how much it matters.
            annotations: Box<Annotations> = "annotations",
            /// Metadata for programs, whose standard keys are in [`meta`](crate::meta).
            meta: Object = "_meta",
        }
    }
}

record! {
    /// A block that names a resource, which the client can then read.
    pub struct ResourceLink tagged "resource_link" {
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
    /// A block that holds the contents of a resource.
    pub struct EmbeddedResource tagged "resource" {
        required {
            /// The resource's URI, and its text or bytes.
            resource: Box<ResourceContents> = "resource",
        }
        optional {
            /// Hints on whom it is for and how much it matters.
            annotations: Box<Annotations> = "annotations",
            /// Metadata for programs, whose standard keys are in [`meta`](crate::meta).
            meta: Object = "_meta",
        }
    }
}

record! {
    /// A block in which a model asks for a tool to be called. It appears only in sampling.
    pub struct ToolUseContent tagged "tool_use" {
        required {
            /// The id that the [`ToolResultContent`] for this call must repeat.
            id: String = "id",
            /// The name of the tool to call.
            name: String = "name",
            /// The arguments to call it with.
            input: Object = "input",
        }
        optional {
            /// Metadata for programs, whose standard keys are in [`meta`](crate::meta).
            meta: Object = "_meta",
        }
    }
}

record! {
    /// A block that gives a model the result of a tool. It appears only in sampling.
    pub struct ToolResultContent tagged "tool_result" {
        required {
            /// The id of the [`ToolUseContent`] that this answers.
            tool_use_id: String = "toolUseId",
        }
        defaulted {
            /// The result, for the model to read.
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

macro_rules! content {
    ($($(#[$doc:meta])* $tag:literal => $variant:ident($stored:ty) from $block:ty,)*) => {
        /// One block of a tool's result, a prompt's message or a sampling message.
        #[doc(alias("ContentBlock", "SamplingMessageContentBlock"))]
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Content {
            $($(#[$doc])* $variant($stored),)*
            /// A block of a type that this crate does not know, or a broken one, as it came.
            Unknown(Json),
        }

        impl Shape for Content {
            const FROM_TEXT: Option<fn(String) -> Self> = Some(|text| {
                Self::Text(TextContent { places: Places::leading(2), ..TextContent::new(text) })
            });

            fn plain_text(&mut self) -> Option<&mut String> {
                let Self::Text(TextContent { text, annotations: None, meta: None, extra, places }) = self
                else {
                    return None;
                };
                (extra.is_empty() && places.are_in_order()).then_some(text)
            }

            fn check(_: &Json) -> Result<(), ShapeError> {
                Ok(())
            }

            fn build(json: Json) -> Option<Self> {
                match json["type"].as_str() {
                    $(Some($tag) if <$block>::check(&json).is_ok() => {
                        Shape::build(json).map(Self::$variant)
                    })*
                    _ => Some(Self::Unknown(json)),
                }
            }

            fn into_json(self) -> Json {
                match self {
                    $(Self::$variant(block) => block.into_json(),)*
                    Self::Unknown(json) => json,
                }
            }
        }

        $(impl From<$block> for Content {
            fn from(block: $block) -> Self {
                Self::$variant(block.into())
            }
        })*
    };
}

content! {
    /// The block is text.
    "text" => Text(TextContent) from TextContent,
    /// The block is an image.
    "image" => Image(ImageContent) from ImageContent,
    /// The block is a sound recording.
    "audio" => Audio(AudioContent) from AudioContent,
    /// The block names a resource.
    "resource_link" => ResourceLink(Box<ResourceLink>) from ResourceLink,
    /// The block holds the contents of a resource.
    "resource" => Resource(EmbeddedResource) from EmbeddedResource,
    /// A model asks for a tool to be called. This appears only in sampling.
    "tool_use" => ToolUse(Box<ToolUseContent>) from ToolUseContent,
    /// A model is given the result of a tool. This appears only in sampling.
    "tool_result" => ToolResult(Box<ToolResultContent>) from ToolResultContent,
}
conversions!(Content);

impl Content {
    /// Makes an image of the bytes of its file, which this encodes in base64.
    ///
    /// ```
    /// use mcp_proto::{Json, types::Content};
    ///
    /// let image = Content::image(b"GIF89a", "image/gif");
    /// assert_eq!(Json::from(image)["data"], "R0lGODlh");
    /// ```
    pub fn image(bytes: impl AsRef<[u8]>, mime_type: impl Into<String>) -> Self {
        ImageContent::new(STANDARD.encode(bytes), mime_type).into()
    }

    /// Makes a sound recording of the bytes of its file, which this encodes in base64.
    pub fn audio(bytes: impl AsRef<[u8]>, mime_type: impl Into<String>) -> Self {
        AudioContent::new(STANDARD.encode(bytes), mime_type).into()
    }

    /// The text, if this is a text block.
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(block) = self { Some(&block.text) } else { None }
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        TextContent::new(text).into()
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        TextContent::new(text).into()
    }
}

impl From<ResourceContents> for Content {
    fn from(contents: ResourceContents) -> Self {
        EmbeddedResource::new(contents).into()
    }
}

/// The text blocks among `blocks`, one a line.
pub(super) fn text_of(blocks: &[Content]) -> String {
    blocks.iter().filter_map(Content::as_text).collect::<Vec<_>>().join("\n")
}
