//! What a server can ask of a client: elicitation, sampling and roots.

use alloc::{string::String, vec::Vec};

use super::{
    Content, Role, Tool,
    content::text_of,
    record::record,
    shape::{Shape, conversions, words},
};
use crate::{Json, Number, Object, ShapeError};

record! {
    /// A question for the user: a form to fill in, or a URL to visit.
    pub struct ElicitRequest {
        required {
            /// Why the server asks.
            message: String = "message",
        }
        optional {
            /// `form`, which is the default, or `url`.
            mode: String = "mode",
            /// The form, as a JSON Schema of an object with plain properties.
            requested_schema: Json = "requestedSchema",
            /// The URL. Show it, and open it only if the user agrees.
            url: String = "url",
            /// In 2025-11-25, what the notice that the visit is over will repeat.
            elicitation_id: String = "elicitationId",
            /// Metadata for programs.
            meta: Object = "_meta",
        }
    }
}

impl ElicitRequest {
    /// A form. Never ask for secrets in one.
    pub fn form(message: impl Into<String>, schema: impl Into<Json>) -> Self {
        Self::new(message).mode("form").requested_schema(schema)
    }

    /// A URL for the user to visit, so that what they enter there bypasses the client.
    pub fn visit(message: impl Into<String>, url: impl Into<String>) -> Self {
        Self::new(message).mode("url").url(url)
    }
}

words! {
    /// What the user did with a question.
    pub enum ElicitAction {
        /// They answered, or agreed to the visit.
        Accept = "accept",
        /// They said no.
        Decline = "decline",
        /// They dismissed it.
        Cancel = "cancel",
    }
}

record! {
    /// The user's answer.
    pub struct ElicitResult {
        required {
            /// What they did.
            action: ElicitAction = "action",
        }
        optional {
            /// The form's values, if they accepted one.
            content: Json = "content",
            /// Metadata for programs.
            meta: Object = "_meta",
        }
    }
}

impl ElicitResult {
    /// A form that was filled in.
    pub fn accept(content: impl Into<Json>) -> Self {
        Self::new(ElicitAction::Accept).content(content)
    }

    /// The form's values, if the user accepted it.
    pub fn accepted(&self) -> Option<&Json> {
        (self.action == ElicitAction::Accept).then(|| self.content.as_ref().unwrap_or(&Json::Null))
    }
}

record! {
    /// A request to run a model.
    pub struct SamplingRequest {
        required {
            /// The conversation so far.
            messages: Vec<SamplingMessage> = "messages",
            /// The most tokens to produce.
            max_tokens: u64 = "maxTokens",
        }
        optional {
            /// A system prompt, which the client may change.
            system_prompt: String = "systemPrompt",
            /// How to choose the model.
            model_preferences: ModelPreferences = "modelPreferences",
            /// Whose context to add: `none`, `thisServer` or `allServers`.
            include_context: String = "includeContext",
            /// The temperature.
            temperature: Number = "temperature",
            /// Texts that end the output.
            stop_sequences: Vec<String> = "stopSequences",
            /// Settings for the model's provider.
            metadata: Object = "metadata",
            /// Tools that the model may use.
            tools: Vec<Tool> = "tools",
            /// Its `mode` says whether it must: `auto`, `required` or `none`.
            tool_choice: Object = "toolChoice",
            /// Metadata for programs.
            meta: Object = "_meta",
        }
    }
}

record! {
    /// What matters in choosing a model. Priorities run from 0 to 1.
    #[derive(Default)]
    pub struct ModelPreferences {
        optional {
            /// Objects whose `name` is part of a wanted model's name, best first.
            hints: Vec<Object> = "hints",
            /// How much a low price matters.
            cost_priority: Number = "costPriority",
            /// How much speed matters.
            speed_priority: Number = "speedPriority",
            /// How much ability matters.
            intelligence_priority: Number = "intelligencePriority",
        }
    }
}

record! {
    /// One message to or from a model.
    pub struct SamplingMessage {
        required {
            /// Who says it.
            role: Role = "role",
            /// What is said.
            content: SamplingContent = "content",
        }
        optional {
            /// Metadata for programs.
            meta: Object = "_meta",
        }
    }
}

record! {
    /// What a model said.
    pub struct SamplingResult {
        required {
            /// Who says it.
            role: Role = "role",
            /// What is said.
            content: SamplingContent = "content",
            /// Which model it was.
            model: String = "model",
        }
        optional {
            /// Why it stopped, such as `endTurn`, `maxTokens` or `toolUse`.
            stop_reason: String = "stopReason",
            /// Metadata for programs.
            meta: Object = "_meta",
        }
    }
}

/// The content of a sampling message.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum SamplingContent {
    /// One block.
    One(Content),
    /// A list of blocks, which needs 2025-11-25 or later.
    Many(Vec<Content>),
}

impl SamplingContent {
    /// The blocks, however they were written.
    pub fn blocks(&self) -> &[Content] {
        match self {
            Self::One(block) => core::slice::from_ref(block),
            Self::Many(blocks) => blocks,
        }
    }

    /// The text blocks, one a line.
    pub fn text(&self) -> String {
        text_of(self.blocks())
    }
}

impl Shape for SamplingContent {
    fn check(_: &Json) -> Result<(), ShapeError> {
        Ok(())
    }

    fn build(json: Json) -> Option<Self> {
        match json {
            Json::Array(_) => Shape::build(json).map(Self::Many),
            _ => Shape::build(json).map(Self::One),
        }
    }

    fn into_json(self) -> Json {
        match self {
            Self::One(block) => block.into_json(),
            Self::Many(blocks) => blocks.into_json(),
        }
    }
}
conversions!(SamplingContent);

impl From<Content> for SamplingContent {
    fn from(block: Content) -> Self {
        Self::One(block)
    }
}

impl From<Vec<Content>> for SamplingContent {
    fn from(blocks: Vec<Content>) -> Self {
        Self::Many(blocks)
    }
}

impl From<String> for SamplingContent {
    fn from(text: String) -> Self {
        Self::One(text.into())
    }
}

impl From<&str> for SamplingContent {
    fn from(text: &str) -> Self {
        Self::One(text.into())
    }
}

record! {
    /// A request for the folders that are in use.
    #[derive(Default)]
    pub struct RootsRequest {
        optional {
            /// Metadata for programs.
            meta: Object = "_meta",
        }
    }
}

record! {
    /// A folder or file that a server may work in.
    pub struct Root {
        required {
            /// A `file:` URI.
            uri: String = "uri",
        }
        optional {
            /// A name for people.
            name: String = "name",
            /// Metadata for programs.
            meta: Object = "_meta",
        }
    }
}

record! {
    /// The folders that are in use.
    pub struct RootList {
        required {
            /// The folders.
            roots: Vec<Root> = "roots",
        }
        optional {
            /// Metadata for programs.
            meta: Object = "_meta",
        }
    }
}
