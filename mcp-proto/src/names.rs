//! The names that the specification reserves.

/// Declares constants. The doc comment of each completes a sentence that begins with its value.
macro_rules! names {
    ($($(#[$attribute:meta])* $name:ident = $text:literal,)*) => {$(
        #[doc = concat!("`", $text, "`")]
        $(#[$attribute])*
        #[doc(alias = $text)]
        pub const $name: &str = $text;
    )*};
}

/// The identifier of the Tasks extension.
pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

/// The identifier of the Skills extension.
pub const SKILLS_EXTENSION: &str = "io.modelcontextprotocol/skills";

/// The identifier of the MCP Apps extension.
pub const APPS_EXTENSION: &str = "io.modelcontextprotocol/ui";

/// The methods of requests and notifications, in any revision.
pub mod method {
    use alloc::{borrow::Cow, string::String};

    names! {
        /// asks a modern server for its revisions and capabilities.
        #[doc(alias = "DiscoverRequest")]
        DISCOVER = "server/discover",
        /// opens the conversation with a legacy server.
        #[doc(alias("InitializeRequest", "InitializeRequestParams"))]
        INITIALIZE = "initialize",
        /// asks a legacy peer for a sign of life.
        #[doc(alias = "PingRequest")]
        PING = "ping",
        /// asks for a page of the server's tools.
        #[doc(alias = "ListToolsRequest")]
        LIST_TOOLS = "tools/list",
        /// runs a tool.
        #[doc(alias("CallToolRequest", "CallToolRequestParams"))]
        CALL_TOOL = "tools/call",
        /// asks for a page of the server's resources.
        #[doc(alias = "ListResourcesRequest")]
        LIST_RESOURCES = "resources/list",
        /// asks for a page of the server's resource templates.
        #[doc(alias = "ListResourceTemplatesRequest")]
        LIST_RESOURCE_TEMPLATES = "resources/templates/list",
        /// asks for the contents of a resource.
        #[doc(alias("ReadResourceRequest", "ReadResourceRequestParams"))]
        #[doc(alias = "ResourceRequestParams")]
        READ_RESOURCE = "resources/read",
        /// asks a legacy server to announce a resource's updates.
        #[doc(alias("SubscribeRequest", "SubscribeRequestParams"))]
        SUBSCRIBE = "resources/subscribe",
        /// undoes [`SUBSCRIBE`].
        #[doc(alias("UnsubscribeRequest", "UnsubscribeRequestParams"))]
        UNSUBSCRIBE = "resources/unsubscribe",
        /// asks for a page of the server's prompts.
        #[doc(alias = "ListPromptsRequest")]
        LIST_PROMPTS = "prompts/list",
        /// asks for a prompt with its arguments filled in.
        #[doc(alias("GetPromptRequest", "GetPromptRequestParams"))]
        GET_PROMPT = "prompts/get",
        /// asks for values that an argument could have.
        COMPLETE = "completion/complete",
        /// tells a legacy server which log messages to send.
        #[doc(alias("SetLevelRequest", "SetLevelRequestParams"))]
        SET_LOG_LEVEL = "logging/setLevel",
        /// opens a stream of a modern server's changes.
        #[doc(alias("SubscriptionsListenRequest", "SubscriptionsListenRequestParams"))]
        #[doc(alias("SubscriptionsListenResult", "SubscriptionsListenResultResponse"))]
        LISTEN = "subscriptions/listen",
        /// asks how a task stands.
        #[doc(alias = "GetTaskRequest")]
        GET_TASK = "tasks/get",
        /// gives a task the answers to its questions.
        #[doc(alias("UpdateTaskRequest", "UpdateTaskResult"))]
        UPDATE_TASK = "tasks/update",
        /// asks the server to stop a task.
        #[doc(alias("CancelTaskRequest", "CancelTaskResult"))]
        CANCEL_TASK = "tasks/cancel",
        /// asks for a page of the server's skills.
        #[doc(alias = "ListSkillsRequest")]
        LIST_SKILLS = "skills/list",
        /// asks for the entry of one skill.
        #[doc(alias = "GetSkillRequest")]
        GET_SKILL = "skills/get",
        /// asks for a page of the children of a directory, such as a skill's folder.
        #[doc(alias("ReadResourceDirectoryRequest", "ReadResourceDirectoryResult"))]
        READ_DIRECTORY = "resources/directory/read",
        /// asks the client's user to fill in a form or visit a URL.
        ELICIT = "elicitation/create",
        /// asks the client to run a model.
        SAMPLE = "sampling/createMessage",
        /// asks the client where the server may work.
        LIST_ROOTS = "roots/list",
        /// tells a legacy server that the handshake is over.
        #[doc(alias = "InitializedNotification")]
        INITIALIZED = "notifications/initialized",
        /// says that a request needs no answer any more.
        #[doc(alias("CancelledNotification", "CancelledNotificationParams"))]
        CANCELLED = "notifications/cancelled",
        /// says how far a request has come.
        PROGRESS = "notifications/progress",
        /// carries a server's log message.
        LOG = "notifications/message",
        /// says which changes a [`LISTEN`] stream will carry.
        #[doc(alias = "SubscriptionsAcknowledgedNotification")]
        #[doc(alias = "SubscriptionsAcknowledgedNotificationParams")]
        ACKNOWLEDGED = "notifications/subscriptions/acknowledged",
        /// says that the list of tools has changed.
        TOOLS_CHANGED = "notifications/tools/list_changed",
        /// says that the list of prompts has changed.
        PROMPTS_CHANGED = "notifications/prompts/list_changed",
        /// says that the list of resources has changed.
        RESOURCES_CHANGED = "notifications/resources/list_changed",
        /// says that a resource has new contents.
        RESOURCE_UPDATED = "notifications/resources/updated",
        /// tells a legacy server that the client's roots have changed.
        #[doc(alias = "RootsListChangedNotification")]
        ROOTS_CHANGED = "notifications/roots/list_changed",
        /// says that the user's visit to a URL is over.
        #[doc(alias = "ElicitationCompleteNotification")]
        ELICITATION_COMPLETE = "notifications/elicitation/complete",
        /// gives the new state of a task.
        TASK_CHANGED = "notifications/tasks",
    }

    /// Gives the member of a result that holds the items, for a core method that returns pages.
    ///
    /// Such a result has a `nextCursor` unless it is the last. Send that as `cursor` for the next.
    #[doc(alias("Cursor", "PaginatedRequest", "PaginatedRequestParams", "PaginatedResult"))]
    pub fn list_member(method: &str) -> Option<&'static str> {
        match method {
            LIST_TOOLS => Some("tools"),
            LIST_PROMPTS => Some("prompts"),
            LIST_RESOURCES => Some("resources"),
            LIST_RESOURCE_TEMPLATES => Some("resourceTemplates"),
            _ => None,
        }
    }

    /// A method to keep, which takes no allocation if it is one that is in flight in large numbers.
    #[doc(hidden)]
    #[inline]
    pub fn kept(method: impl AsRef<str> + Into<String>) -> Cow<'static, str> {
        let usual =
            [CALL_TOOL, READ_RESOURCE, GET_PROMPT].into_iter().find(|it| *it == method.as_ref());
        usual.map_or_else(|| method.into().into(), Cow::Borrowed)
    }

    /// As [`list_member`], for the Skills extension. To a program that does not use the extension,
    /// these are custom methods, whose pages it follows by itself.
    #[doc(hidden)]
    pub fn skills_list_member(method: &str) -> Option<&'static str> {
        match method {
            LIST_SKILLS => Some("skills"),
            READ_DIRECTORY => Some("resources"),
            _ => None,
        }
    }
}

/// The keys of `_meta`, the member that holds the metadata of a request, notification or result.
#[doc(alias("_meta", "MetaObject", "RequestMetaObject"))]
#[doc(alias("NotificationMetaObject", "ResultMetaObject"))]
pub mod meta {
    names! {
        /// asks for progress reports, each of which repeats its value.
        #[doc(alias = "ProgressToken")]
        PROGRESS_TOKEN = "progressToken",
        /// names the revision of a modern request.
        PROTOCOL_VERSION = "io.modelcontextprotocol/protocolVersion",
        /// holds the client's name and version in a modern request.
        CLIENT_INFO = "io.modelcontextprotocol/clientInfo",
        /// holds the client's capabilities in a modern request.
        CLIENT_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities",
        /// holds the server's name and version in a modern result.
        SERVER_INFO = "io.modelcontextprotocol/serverInfo",
        /// names the least serious log messages that a modern request wants.
        LOG_LEVEL = "io.modelcontextprotocol/logLevel",
        /// names the `subscriptions/listen` request that a message belongs to.
        #[doc(alias = "SubscriptionsListenResultMetaObject")]
        SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId",
        /// names the caller's span, as in W3C Trace Context.
        TRACEPARENT = "traceparent",
        /// holds the vendors' data of W3C Trace Context.
        TRACESTATE = "tracestate",
        /// holds the properties of W3C Baggage.
        BAGGAGE = "baggage",
    }
}
