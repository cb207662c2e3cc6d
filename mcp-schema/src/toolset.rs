//! The tools of one request to a model.

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};
use core::{borrow::Borrow, fmt};

use mcp_proto::types::{Tool, ToolResult};
use mcp_proto::{Json, Object};

use crate::declare::Parameters;
use crate::error::{Error, ErrorKind};
use crate::fit::Encoding;
use crate::profile::Profile;
use crate::result::{self, Sizes};
use crate::schema::{Schema, Types};
use crate::value::clip;

/// Tools as one model API is told of them, with all that is needed to translate its calls back.
///
/// Make a new one whenever the tools change, and resolve each call with the one whose declarations
/// the model was given. The [crate's front page](crate) shows a whole turn.
#[derive(Clone)]
pub struct Toolset {
    profile: Profile,
    declarations: Vec<Json>,
    /// By the name under which each is declared.
    tools: BTreeMap<String, Declared>,
    sizes: Sizes,
}

#[derive(Clone)]
struct Declared {
    name: String,
    schema: Schema,
    encoding: Encoding,
}

/// A call as a model made it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelCall {
    /// The API's id of the call, which the reply repeats. It is empty if the API gave none.
    pub id: String,
    /// The name under which the tool was declared.
    pub name: String,
    /// The arguments: an object, or a string of JSON as OpenAI gives them, or `null` for none.
    pub arguments: Json,
}

/// A call as its server wants it.
#[doc(alias = "CallToolRequestParams")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolCall {
    /// The name that the tool had when it was given to [`Toolset::new`].
    pub name: String,
    /// The arguments, which fit the tool's `inputSchema`.
    pub arguments: Object,
}

impl ModelCall {
    /// Describes a call with what the API said of it.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: impl Into<Json>) -> Self {
        Self { id: id.into(), name: name.into(), arguments: arguments.into() }
    }
}

impl Toolset {
    /// Declares every one of `tools`, whatever its name and its schema.
    ///
    /// A name that the API refuses is replaced, and what the API cannot express of a schema goes
    /// into a description. The same tools always give the same declarations, so a prompt stays cached.
    pub fn new(profile: Profile, tools: impl IntoIterator<Item = impl Borrow<Tool>>) -> Self {
        let given: Vec<_> = tools.into_iter().collect();
        let names: Vec<_> = given.iter().map(|tool| tool.borrow().name.as_str()).collect();
        let (mut declarations, mut tools) = (Vec::new(), BTreeMap::new());
        for (tool, name) in given.iter().zip(profile.tool_names().assign(&names)) {
            let tool: &Tool = tool.borrow();
            let schema = Schema::read(&tool.input_schema);
            let parameters = Parameters::new(&schema, profile);
            let description = description(tool, &name, &parameters.notes);
            let is_strict = parameters.is_strict();
            declarations.push(profile.declaration(
                &name,
                description,
                parameters.schema,
                is_strict,
            ));
            let encoding = parameters.encoding;
            tools.insert(name, Declared { name: tool.name.clone(), schema, encoding });
        }
        Self { profile, declarations, tools, sizes: Sizes::default() }
    }

    /// Sets how many bytes of a result's text a [reply](Self::reply) holds. The rest is cut, and a
    /// note after it says so. Default: 64 KiB.
    #[must_use]
    pub fn max_text_size(mut self, bytes: usize) -> Self {
        self.sizes.text = bytes;
        self
    }

    /// Sets how many bytes of images and documents a [reply](Self::reply) holds. One that does not
    /// fit is described in words, so 0 suits a model that reads only text. Default: 3 MiB.
    #[must_use]
    pub fn max_media_size(mut self, bytes: usize) -> Self {
        self.sizes.media = bytes;
        self
    }

    /// Gives each tool's declaration in the API's own form, in the order of the tools.
    pub fn declarations(&self) -> &[Json] {
        &self.declarations
    }

    /// Translates a model's call into one that the tool's own schema accepts.
    ///
    /// Names that were replaced are restored, a `null` that stands for an optional argument is left
    /// out, and `"5"` or other JSON in a string is unquoted where the schema refuses that string.
    ///
    /// # Errors
    ///
    /// It fails with [`ErrorKind::UnknownTool`], or with [`ErrorKind::InvalidArguments`] and the
    /// first argument that does not fit. Give the error to the model as the call's result. What
    /// cannot be judged here is left to the server: a `format`, a reference to another document,
    /// and a `pattern` that engines read differently.
    pub fn resolve(&self, call: &ModelCall) -> Result<ToolCall, Error> {
        let name = clip(&call.name, 200);
        let Some(tool) = self.tools.get(&call.name) else {
            let message = format_args!("there is no tool named \"{name}\"");
            return Err(Error::new(ErrorKind::UnknownTool, message));
        };
        let invalid = |problem: &dyn fmt::Display| {
            let message = format_args!("the input of \"{name}\" is invalid: {problem}");
            Error::new(ErrorKind::InvalidArguments, message)
        };
        let mut arguments = object(&call.arguments).map_err(|problem| invalid(&problem))?;
        if let Some(wrapped) = tool.encoding.wrapper.and_then(|name| arguments.get(name))
            && arguments.len() == 1
        {
            arguments = object(wrapped).map_err(|problem| invalid(&problem))?;
        }
        let arguments = tool.schema.fit(arguments.into(), &tool.encoding);
        let arguments =
            arguments.map_err(|_| invalid(&"it is too intricate to fit to the schema"))?;
        tool.schema.check(&arguments).map_err(|fault| invalid(&fault))?;
        Ok(ToolCall {
            name: tool.name.clone(),
            arguments: arguments.into_object().unwrap_or_default(),
        })
    }

    /// Gives the result of a call in the API's own form, for the next request.
    ///
    /// Each block of content becomes something that the model can read: text, an image or a PDF if
    /// the API takes those, or else a line that says what it was. The reply is bounded by
    /// [`max_text_size`](Self::max_text_size) and [`max_media_size`](Self::max_media_size), while
    /// `result` stays whole for the host.
    pub fn reply(&self, call: &ModelCall, result: &ToolResult) -> Json {
        result::reply(self.profile, (&call.id, &call.name), result, self.sizes)
    }
}

/// Bedrock refuses an empty description, so the title or the name stands in for one.
fn description(tool: &Tool, name: &str, notes: &str) -> String {
    let given = [&tool.description, &tool.title].into_iter().flatten();
    let text = given.map(String::as_str).find(|text| !text.trim().is_empty()).unwrap_or(name);
    if notes.is_empty() { text.into() } else { [text, "\n\n", notes].concat() }
}

/// Reads arguments in any of the forms in which APIs give them.
fn object(arguments: &Json) -> Result<Object, String> {
    match arguments {
        Json::Null => Ok(Object::new()),
        Json::Object(object) => Ok(object.clone()),
        Json::String(text) if text.trim().is_empty() => Ok(Object::new()),
        // Each round of quoting doubles the escapes, so this ends soon.
        Json::String(text) => {
            object(&text.parse().map_err(|error| format!("it must be an object ({error})"))?)
        }
        other => Err(format!("it must be an object, and is {}", Types::of(other))),
    }
}

impl fmt::Debug for Toolset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Toolset")
            .field("profile", &self.profile)
            .field("tools", &self.tools.keys())
            .finish_non_exhaustive()
    }
}
