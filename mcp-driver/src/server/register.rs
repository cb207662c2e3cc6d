//! Adding things to a server, and removing them.

use std::{fmt::Display, sync::Arc};

use mcp_proto::{
    Json, Object, RpcError, ShapeError, method,
    types::{
        Completion, CompletionRequest, CompletionResult, Prompt, PromptResult, Resource,
        ResourceResult, ResourceTemplate, Tool, ToolResult,
    },
};
use mcp_session::server::{TemplateError, UriTemplate};
use serde::de::DeserializeOwned;

use super::{
    handler::Handler,
    probe::{self, Shape},
    prompt_arguments,
    state::{Call, Server, Target},
    stop::Stop,
};

/// Wraps a handler between the reading of its arguments and the writing of its result.
pub(super) fn erase<A, R>(
    handler: impl Handler<A, R>,
    read: impl Fn(&Call, Object) -> Result<A, Stop> + Send + Sync + 'static,
    write: impl Fn(R) -> Result<Object, Stop> + Clone + Send + Sync + 'static,
) -> Target {
    Target::Handler(Arc::new(move |call, variables| {
        let arguments = read(&call, variables)?;
        let (running, write) = (handler(call, arguments), write.clone());
        Ok(Box::pin(async move { write(running.await?) }))
    }))
}

/// A tool's bad arguments are a tool error, so that the model sees what to correct.
pub(super) fn tool_arguments<A: DeserializeOwned>(call: &Call, _: Object) -> Result<A, Stop> {
    call.request().params().decode_arguments().map_err(invalid_for_tool)
}

pub(super) fn invalid_for_tool(error: impl Display) -> Stop {
    Stop::error(format!("invalid arguments: {error}"))
}

pub(super) fn invalid(error: impl Display) -> Stop {
    RpcError::invalid_params(format!("invalid arguments: {error}")).into()
}

/// Reads a template's variables by name, or by position if the type has no names.
fn read_variables<A: DeserializeOwned>(
    shape: Shape,
    template: &UriTemplate,
    variables: Object,
) -> Result<A, ShapeError> {
    let (variables, mut names) = (Json::from(variables), template.names());
    let only = names.next().filter(|_| names.next().is_none()).map(|name| &variables[name]);
    match (shape, only) {
        (Shape::Sequence, _) => {
            template.names().map(|name| variables[name].clone()).collect::<Json>().decode_lenient()
        }
        (Shape::Scalar, Some(only)) => only.decode_lenient(),
        // These may also be meant to take the name, as a variant's or as a key.
        (Shape::Enum(_), Some(only)) => {
            variables.decode_lenient().or_else(|_| only.decode_lenient())
        }
        (Shape::Unknown, Some(only)) => {
            variables.decode_lenient().or_else(|error| only.decode_lenient().map_err(|_| error))
        }
        _ => variables.decode_lenient(),
    }
}

/// Fills in what a resource's handler may leave out.
fn erase_resource<A, R: Into<ResourceResult>>(
    handler: impl Handler<A, R>,
    read: impl Fn(&Call, Object) -> Result<A, Stop> + Send + Sync + 'static,
    mime_type: Option<String>,
) -> Target {
    let filling = move |call: Call, arguments| {
        let (running, mime_type) = (handler(call.clone(), arguments), mime_type.clone());
        async move {
            let mut result = running.await?.into();
            for contents in result.contents.iter_mut().filter(|contents| contents.uri.is_empty()) {
                contents.uri = call.request().params().text("uri").unwrap_or_default().into();
                contents.mime_type = contents.mime_type.take().or_else(|| mime_type.clone());
            }
            Ok(result)
        }
    };
    erase(filling, read, |result: ResourceResult| Ok(result.into()))
}

/// Adding a thing under a name that is taken replaces it. Calls that are running go on.
impl Server {
    /// Adds a tool with the schemas that `tool` has. Without one it takes any object.
    ///
    /// The arguments are checked by being read as `A`, and not against the schema. Where `A` allows
    /// no string, one that holds JSON is read as that JSON, since models often send `"5"` for `5`.
    pub fn raw_tool<A: DeserializeOwned + 'static, R: Into<ToolResult>>(
        &self,
        tool: impl Into<Tool>,
        handler: impl Handler<A, R>,
    ) -> &Self {
        let tool = tool.into();
        self.check_arguments::<A>("tool", &tool.name);
        self.set_tool(tool, erase(handler, tool_arguments, |result: R| Ok(result.into().into())))
    }

    pub(super) fn set_tool(&self, tool: Tool, handler: Target) -> &Self {
        self.check_tool(&tool);
        self.edit(|catalog| catalog.set_tool(tool, handler));
        self
    }

    /// Adds a prompt. Its arguments arrive as strings, and are read as numbers, booleans or other
    /// JSON where `A` allows no string.
    ///
    /// Unless `prompt` lists its arguments, they are the fields of `A`, without descriptions.
    /// `typed_prompt` takes those from the doc comments, and also sees through `#[serde(flatten)]`.
    ///
    /// ```
    /// # use mcp_driver::{Call, Server};
    /// # let server = Server::new("example", "1.0");
    /// #[derive(serde::Deserialize)]
    /// struct Review {
    ///     code: String,
    /// }
    ///
    /// server.prompt("review", |_: Call, it: Review| async move { Ok(format!("Review:\n{}", it.code)) });
    /// ```
    pub fn prompt<A: DeserializeOwned, R: Into<PromptResult>>(
        &self,
        prompt: impl Into<Prompt>,
        handler: impl Handler<A, R>,
    ) -> &Self {
        let handler = erase(
            handler,
            |call, _| call.request().params().decode_arguments().map_err(invalid),
            |result: R| Ok(result.into().into()),
        );
        let mut prompt = prompt.into();
        self.check_arguments::<A>("prompt", &prompt.name);
        prompt.arguments = prompt.arguments.or_else(prompt_arguments::of::<A>);
        self.set_prompt(prompt, handler)
    }

    pub(super) fn set_prompt(&self, prompt: Prompt, handler: Target) -> &Self {
        self.edit(|catalog| catalog.set_prompt(prompt, handler));
        self
    }

    /// Adds a resource. Contents with an empty URI get this one's URI and media type.
    pub fn resource<R: Into<ResourceResult> + 'static>(
        &self,
        resource: Resource,
        handler: impl Handler<(), R>,
    ) -> &Self {
        let handler = erase_resource(handler, |_, _| Ok(()), resource.mime_type.clone());
        self.edit(|catalog| catalog.set_resource(resource, handler));
        self
    }

    /// Adds a family of resources. The handler's arguments are the template's variables: see
    /// [`UriTemplate`] for what they can hold.
    ///
    /// A struct takes them by name, a tuple in the template's order, and a single value the only one.
    /// They are read as numbers or booleans where `A` allows no string. A query variable that the
    /// URI lacks is `None` to an `Option`.
    ///
    /// ```
    /// # use mcp_driver::{Call, Server, types::ResourceTemplate};
    /// # let server = Server::new("example", "1.0");
    /// let users = ResourceTemplate::new("users://{id}", "user");
    /// server.resource_template(users, |_: Call, id: u64| async move { Ok(format!("User {id}")) })?;
    /// # Ok::<(), mcp_driver::TemplateError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the template is not one that URIs can be matched against.
    pub fn resource_template<A: DeserializeOwned, R: Into<ResourceResult> + 'static>(
        &self,
        template: ResourceTemplate,
        handler: impl Handler<A, R>,
    ) -> Result<&Self, TemplateError> {
        let (shape, pattern) = (probe::shape::<A>(&[]), template.uri_template.parse()?);
        let read =
            move |_: &Call, variables| read_variables(shape, &pattern, variables).map_err(invalid);
        let handler = erase_resource(handler, read, template.mime_type.clone());
        self.edit(|catalog| catalog.set_template(template, handler.clone()))?;
        Ok(self)
    }

    /// Suggests arguments, for every prompt and resource template.
    #[doc(alias = "completion/complete")]
    pub fn completions<R: Into<Completion>>(
        &self,
        handler: impl Handler<CompletionRequest, R>,
    ) -> &Self {
        let read = |call: &Call, _| {
            Json::from(call.request().params().clone()).try_into().map_err(invalid)
        };
        self.set_method(
            method::COMPLETE,
            erase(handler, read, |result: R| Ok(CompletionResult::new(result).into())),
        )
    }

    /// Serves a custom method, or a standard one such as `resources/list` in place of what has
    /// been added. The handler's arguments are the request's parameters.
    ///
    /// `*` stands for every method that nothing else serves, and declares no capability. A method
    /// that the session answers itself, such as `ping`, gives a [warning](Self::warnings).
    pub fn method<A: DeserializeOwned, R: Into<Object>>(
        &self,
        method: &str,
        handler: impl Handler<A, R>,
    ) -> &Self {
        let read = |call: &Call, _| call.request().own_params().decode().map_err(invalid);
        self.check_method(method);
        self.set_method(method, erase(handler, read, |result: R| Ok(result.into())))
    }

    pub(super) fn set_method(&self, method: &str, handler: Target) -> &Self {
        self.edit(|catalog| catalog.set_method(method, handler));
        self
    }

    /// Removes a tool, and says whether there was one.
    pub fn remove_tool(&self, name: &str) -> bool {
        self.edit(|catalog| catalog.remove_tool(name)).is_some()
    }

    /// Removes a prompt, and says whether there was one.
    pub fn remove_prompt(&self, name: &str) -> bool {
        self.edit(|catalog| catalog.remove_prompt(name)).is_some()
    }

    /// Removes a resource by its URI or a template by its text, and says whether there was one.
    pub fn remove_resource(&self, uri: &str) -> bool {
        self.edit(|catalog| catalog.remove_resource(uri)).is_some()
    }
}
