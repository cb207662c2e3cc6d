//! The model APIs, and what each asks of a tool's declaration.

use alloc::{string::String, vec::Vec};
use core::{fmt, str::FromStr};

use mcp_proto::{Json, Object};

use crate::error::{Error, ErrorKind};
use crate::names::NameRule;
use crate::value::clip;

/// The rules and the JSON forms of one model API.
///
/// It is written and parsed as `openai`, `openai-strict`, `anthropic`, `gemini` or `bedrock`.
///
/// ```
/// use mcp_schema::Profile;
///
/// assert_eq!("openai-strict".parse(), Ok(Profile::OpenAiStrict));
/// assert_eq!(Profile::Gemini.to_string(), "gemini");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Profile {
    /// OpenAI's Chat Completions API, and the many that copy it. Declarations go into `tools`, and
    /// a reply is a message.
    OpenAi,
    /// The same API in strict mode, in which the model cannot break a schema. A tool whose schema
    /// that mode cannot express is declared with `"strict": false`.
    OpenAiStrict,
    /// Anthropic's Messages API. Declarations go into `tools`, and a reply is a content block of a
    /// user message.
    Anthropic,
    /// Google's `generateContent`. Declarations go into a tool's `functionDeclarations`, and a reply
    /// is a part of a user turn.
    Gemini,
    /// Amazon Bedrock's Converse API. Declarations go into `toolConfig.tools`, and a reply is a
    /// content block of a user message.
    Bedrock,
}

impl Profile {
    /// Every profile.
    pub const ALL: &[Self] =
        &[Self::OpenAi, Self::OpenAiStrict, Self::Anthropic, Self::Gemini, Self::Bedrock];

    fn as_str(self) -> &'static str {
        match self {
            Self::OpenAi => "openai",
            Self::OpenAiStrict => "openai-strict",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
            Self::Bedrock => "bedrock",
        }
    }

    pub(crate) fn tool_names(self) -> NameRule {
        let (max_length, punctuation) = match self {
            Self::OpenAi | Self::OpenAiStrict | Self::Bedrock => (64, "-"),
            Self::Anthropic => (128, "-"),
            Self::Gemini => (128, "-.:"),
        };
        NameRule { max_length, punctuation, begins_with_letter: self == Self::Gemini }
    }

    pub(crate) fn property_names(self) -> Option<NameRule> {
        let punctuation = match self {
            Self::OpenAi | Self::OpenAiStrict => return None,
            // Bedrock passes tools on to Anthropic's models, among others.
            Self::Anthropic | Self::Bedrock => "-.",
            Self::Gemini => "",
        };
        Some(NameRule { max_length: 64, punctuation, begins_with_letter: self == Self::Gemini })
    }

    pub(crate) fn declaration(
        self,
        name: &str,
        description: String,
        parameters: Object,
        is_strict: bool,
    ) -> Json {
        let tool = Object::new().with("name", name).with("description", description);
        let function = |tool| Object::new().with("type", "function").with("function", tool);
        Json::Object(match self {
            Self::OpenAi => function(tool.with("parameters", parameters)),
            Self::OpenAiStrict => {
                function(tool.with("parameters", parameters).with("strict", is_strict))
            }
            Self::Anthropic => tool.with("input_schema", parameters),
            // It refuses an object that has no properties.
            Self::Gemini if parameters["properties"].as_object().is_none_or(Object::is_empty) => {
                tool
            }
            Self::Gemini => tool.with("parameters", parameters),
            Self::Bedrock => {
                let schema = Object::new().with("json", parameters);
                Object::new().with("toolSpec", tool.with("inputSchema", schema))
            }
        })
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Profile {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.iter().copied().find(|profile| profile.as_str() == name).ok_or_else(|| {
            let all = Self::ALL.iter().map(|it| it.as_str()).collect::<Vec<_>>().join(", ");
            let name = clip(name, 100);
            let message = format_args!("there is no profile named \"{name}\": use one of {all}");
            Error::new(ErrorKind::UnknownProfile, message)
        })
    }
}
