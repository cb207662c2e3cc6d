//! The protocol's methods, typed.

use std::{borrow::Cow, sync::Arc};

use mcp_proto::{
    Json, Object, ShapeError, method,
    types::{
        Completion, CompletionRequest, CompletionResult, PromptList, PromptResult, ResourceList,
        ResourceResult, ResourceTemplateList, Task, ToolList, ToolResult,
    },
};
use mcp_session::{Delivery, Error, ErrorKind, client::ServerInfo};
use serde::Serialize;

use super::{
    call::{CallFuture, Start},
    handle::Client,
};

/// How a tool call that is not waited for has begun.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Started {
    /// It is over already.
    Finished(Box<ToolResult>),
    /// It goes on as this task.
    Task(Box<Task>),
}

/// Arguments and parameters are anything that converts to [`Json`]: a `serde_json::json!` value,
/// an [`Object`], the result of [`Json::encode`], or `()` for none.
impl Client {
    /// Connects, if need be, and says what the server said of itself.
    ///
    /// # Errors
    ///
    /// If the server cannot be started or reached, has no revision in common with the client, or is
    /// not ready within `connect_timeout`, or if the client is closed.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future does not stop a connect that has begun, which other calls may need.
    #[doc(alias = "initialize", alias = "server/discover")]
    pub async fn ready(&self) -> Result<Arc<ServerInfo>, Error> {
        loop {
            CallFuture::new(self, Start::Connect, |_| Ok(())).await?;
            if let Some(server) = self.server() {
                return Ok(server);
            }
        }
    }

    /// Lists the tools, from every page.
    #[doc(alias = "tools/list")]
    pub fn list_tools(&self) -> CallFuture<ToolList> {
        self.typed(method::LIST_TOOLS, Ok(Object::new()))
    }

    /// Calls a tool, answering its questions and following its task if it starts one.
    ///
    /// A tool that ran and failed gives `Ok`: see [`ToolResult::failed`]. For arguments of a type of
    /// your own there is [`Self::call_tool_with`].
    #[doc(alias = "tools/call")]
    pub fn call_tool(&self, name: &str, arguments: impl Into<Json>) -> CallFuture<ToolResult> {
        self.typed(method::CALL_TOOL, named(name, arguments.into()))
    }

    /// As [`Self::call_tool`], with any arguments that serialize as an object. Others fail the call
    /// with [`ErrorKind::InvalidInput`], and nothing is sent.
    ///
    /// ```no_run
    /// #[derive(serde::Serialize)]
    /// struct Search<'a> {
    ///     query: &'a str,
    /// }
    ///
    /// # async fn example(client: mcp_driver::Client) -> Result<(), mcp_driver::Error> {
    /// let found = client.call_tool_with("search", &Search { query: "otters" }).await?;
    /// # Ok(()) }
    /// ```
    pub fn call_tool_with(
        &self,
        name: &str,
        arguments: &(impl Serialize + ?Sized),
    ) -> CallFuture<ToolResult> {
        let arguments = Json::encode(arguments)
            .map_err(|error| invalid(format!("the arguments are wrong: {error}")));
        self.typed(method::CALL_TOOL, arguments.and_then(|arguments| named(name, arguments)))
    }

    /// Calls a tool, but gives back its task, if it starts one, rather than wait for it.
    ///
    /// ```no_run
    /// # async fn example(client: mcp_driver::Client) -> Result<(), mcp_driver::Error> {
    /// if let mcp_driver::Started::Task(task) = client.start_tool("build", ()).await? {
    ///     // The id can be kept, and the task joined later or by another client.
    ///     println!("{}", client.join_task(&task.task_id).await?.text());
    /// }
    /// # Ok(()) }
    /// ```
    pub fn start_tool(&self, name: &str, arguments: impl Into<Json>) -> CallFuture<Started> {
        let start = request(method::CALL_TOOL, named(name, arguments.into()));
        let mut call =
            CallFuture::new(self, start, |result| match result["resultType"] == "task" {
                true => decode(result).map(|task| Started::Task(Box::new(task))),
                false => decode(result).map(|result| Started::Finished(Box::new(result))),
            });
        call.options().detach = true;
        call
    }

    /// Follows a task to its end, answering its questions. Cancelling this cancels the task.
    pub fn join_task(&self, task_id: &str) -> CallFuture<ToolResult> {
        CallFuture::new(self, Start::JoinTask(task_id.into()), decode)
    }

    /// Asks where a task stands.
    #[doc(alias = "tasks/get")]
    pub fn get_task(&self, task_id: &str) -> CallFuture<Task> {
        self.typed(method::GET_TASK, Ok(Object::new().with("taskId", task_id)))
    }

    /// Gives a task answers, under the keys of its `input_requests`.
    #[doc(alias = "tasks/update")]
    pub fn update_task(&self, task_id: &str, answers: Object) -> CallFuture<()> {
        self.plain(
            method::UPDATE_TASK,
            Object::new().with("taskId", task_id).with("inputResponses", answers),
        )
    }

    /// Asks for a task to be stopped.
    #[doc(alias = "tasks/cancel")]
    pub fn cancel_task(&self, task_id: &str) -> CallFuture<()> {
        self.plain(method::CANCEL_TASK, Object::new().with("taskId", task_id))
    }

    /// Lists the resources, from every page.
    #[doc(alias = "resources/list")]
    pub fn list_resources(&self) -> CallFuture<ResourceList> {
        self.typed(method::LIST_RESOURCES, Ok(Object::new()))
    }

    /// Lists the resource templates, from every page.
    #[doc(alias = "resources/templates/list")]
    pub fn list_resource_templates(&self) -> CallFuture<ResourceTemplateList> {
        self.typed(method::LIST_RESOURCE_TEMPLATES, Ok(Object::new()))
    }

    /// Reads a resource.
    #[doc(alias = "resources/read")]
    pub fn read_resource(&self, uri: &str) -> CallFuture<ResourceResult> {
        CallFuture::new(self, Start::read(uri), decode)
    }

    /// Lists the prompts, from every page.
    #[doc(alias = "prompts/list")]
    pub fn list_prompts(&self) -> CallFuture<PromptList> {
        self.typed(method::LIST_PROMPTS, Ok(Object::new()))
    }

    /// Fills in a prompt. Its arguments must be strings.
    #[doc(alias = "prompts/get")]
    pub fn get_prompt(&self, name: &str, arguments: impl Into<Json>) -> CallFuture<PromptResult> {
        let params = named(name, arguments.into()).and_then(|params| {
            let mut arguments = params["arguments"].as_object().into_iter().flat_map(Object::iter);
            let wrong = arguments
                .find(|(_, value)| value.as_str().is_none())
                .map(|(name, _)| name.to_owned());
            drop(arguments);
            wrong.map_or(Ok(params), |name| {
                Err(invalid(format!("the prompt's argument `{name}` must be a string")))
            })
        });
        self.typed(method::GET_PROMPT, params)
    }

    /// Asks for suggestions for an argument.
    #[doc(alias = "completion/complete")]
    pub fn complete(&self, wanted: CompletionRequest) -> CallFuture<Completion> {
        let start = request(method::COMPLETE, Ok(wanted.into()));
        CallFuture::new(self, start, |result| Ok(decode::<CompletionResult>(result)?.completion))
    }

    /// Checks that the server answers: with `ping`, or in the modern era with `server/discover`.
    pub fn ping(&self) -> CallFuture<()> {
        self.plain(method::PING, Object::new())
    }

    /// Tells a legacy server that the roots have changed. A modern one asks whenever it needs them.
    #[doc(alias = "notifications/roots/list_changed")]
    pub fn roots_changed(&self) -> CallFuture<()> {
        self.notify(method::ROOTS_CHANGED, ())
    }

    /// Calls any method, and gives its result as it came.
    pub fn request(&self, method: &str, params: impl Into<Json>) -> CallFuture<Object> {
        CallFuture::new(self, request(method.to_owned(), object("parameters", params.into())), Ok)
    }

    /// Sends any notification. It ends when that has been handed to the link.
    pub fn notify(&self, method: &str, params: impl Into<Json>) -> CallFuture<()> {
        let start = object("parameters", params.into())
            .map_or_else(Start::Invalid, |it| Start::Notify(method.into(), it));
        CallFuture::new(self, start, |_| Ok(()))
    }

    fn typed<T: TryFrom<Json, Error = ShapeError> + 'static>(
        &self,
        method: &'static str,
        params: Result<Object, Error>,
    ) -> CallFuture<T> {
        CallFuture::new(self, request(method, params), decode)
    }

    fn plain(&self, method: &'static str, params: Object) -> CallFuture<()> {
        CallFuture::new(self, request(method, Ok(params)), |_| Ok(()))
    }
}

fn request(method: impl Into<Cow<'static, str>>, params: Result<Object, Error>) -> Start {
    params.map_or_else(Start::Invalid, |params| Start::Request(method.into(), params))
}

fn named(name: &str, arguments: Json) -> Result<Object, Error> {
    let mut params = Object::new();
    params.insert_text("name", name);
    params.insert_arguments(object("arguments", arguments)?);
    Ok(params)
}

fn object(what: &str, json: Json) -> Result<Object, Error> {
    match json {
        Json::Null => Ok(Object::new()),
        json => json.try_into().map_err(|error| invalid(format!("the {what} are wrong: {error}"))),
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

pub(super) fn decode<T: TryFrom<Json, Error = ShapeError>>(result: Object) -> Result<T, Error> {
    T::try_from(result.into()).map_err(|error| {
        Error::new(ErrorKind::Protocol, format!("the server's result is wrong: {error}"))
            .with_delivery(Delivery::MaybeExecuted)
    })
}
