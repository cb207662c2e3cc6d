//! What is known of an operation, and the attributes that follow from it.

use alloc::{
    format,
    string::{String, ToString},
    vec::Vec,
};

use mcp_proto::{ErrorCode, Object, Version, method};

use crate::ErrorKind;

/// Attributes by their conventional names.
pub type Attributes = Vec<(&'static str, String)>;

fn present<const N: usize>(all: [(&'static str, Option<&str>); N]) -> Attributes {
    all.into_iter().filter_map(|(key, value)| Some((key, value?.into()))).collect()
}

/// Which end of an operation is seen. A server is the sender of its questions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It sent the request, which the conventions call the client's side.
    Sender,
    /// It serves the request.
    Receiver,
}

/// A request or a notification. Its texts are bounded and printable.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Operation {
    /// What is asked.
    pub method: String,
    /// The parameter `name`, of whatever method.
    pub name: Option<String>,
    /// The resource that it is about.
    pub uri: Option<String>,
    /// Its JSON-RPC id.
    pub id: Option<String>,
    /// A tool's arguments as JSON, if they are captured.
    pub arguments: Option<String>,
    /// The members of its `_meta` that are trace context.
    pub context: Object,
    /// Whether it is a notification that has come, which succeeds whatever its method.
    pub is_irrefusable: bool,
}

impl Operation {
    /// The attributes that are known as it begins.
    pub fn attributes(&self) -> Attributes {
        let mut attributes = self.naming(&self.method, self.target());
        attributes.extend(present([
            ("mcp.resource.uri", self.uri.as_deref()),
            ("jsonrpc.request.id", self.id.as_deref()),
            ("gen_ai.tool.call.arguments", self.arguments.as_deref()),
        ]));
        attributes
    }

    /// The tool or the prompt that it is about.
    pub(super) fn target(&self) -> Option<&str> {
        self.name.as_deref().filter(|_| self.calls_tool() || self.method == method::GET_PROMPT)
    }

    /// The attributes that say what it is, with these words for its method and its target.
    pub(super) fn naming(&self, method: &str, target: Option<&str>) -> Attributes {
        let key = if self.calls_tool() { "gen_ai.tool.name" } else { "gen_ai.prompt.name" };
        present([
            ("mcp.method.name", Some(method)),
            (key, target),
            ("gen_ai.operation.name", self.calls_tool().then_some("execute_tool")),
        ])
    }

    fn calls_tool(&self) -> bool {
        self.method == method::CALL_TOOL
    }
}

/// How an operation or a session has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A result had `isError`.
    Tool,
    /// The response was a JSON-RPC error.
    Code(ErrorCode),
    /// There was no usable response.
    Kind(ErrorKind),
}

impl Fault {
    /// Its value of `error.type`.
    pub fn name(self) -> String {
        match self {
            Self::Tool => "tool_error".into(),
            Self::Code(code) => code.0.to_string(),
            Self::Kind(ErrorKind::InvalidInput) => "invalid_input".into(),
            Self::Kind(kind) => format!("{kind:?}").to_lowercase(),
        }
    }

    /// Whether the request was one that cannot be served, which is no error of its receiver.
    pub(super) fn blames_sender(self) -> bool {
        use ErrorCode as Code;
        matches!(
            self,
            Self::Code(
                Code::PARSE_ERROR
                    | Code::INVALID_REQUEST
                    | Code::METHOD_NOT_FOUND
                    | Code::INVALID_PARAMS
                    | Code::RESOURCE_NOT_FOUND
            )
        )
    }

    /// Its attributes, with `name` for its name.
    pub(super) fn attributes(self, role: Role, name: &str) -> Attributes {
        let code = matches!(self, Self::Code(_)).then_some(name);
        present([
            ("error.type", self.is_error(role).then_some(name)),
            // The conventions are changing the second of these names to the first.
            ("rpc.status_code", code),
            ("rpc.response.status_code", code),
        ])
    }

    fn is_error(self, role: Role) -> bool {
        role == Role::Sender || !self.blames_sender()
    }
}

/// The level of a failure's event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// It happens in ordinary use.
    Debug,
    /// It is for the other end to mend.
    Info,
    /// An operator may have to act.
    Warn,
}

/// How an operation has ended. The default is a success.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ending {
    /// How it failed, if it did.
    pub fault: Option<Fault>,
    /// Why it failed, as bounded and printable text.
    pub cause: String,
    /// Its result as JSON, if that is captured.
    pub result: Option<String>,
}

impl Ending {
    /// The attributes that it adds to its operation's span, with the span's status.
    pub fn attributes(&self, operation: &Operation, role: Role) -> Attributes {
        let Some(fault) = self.fault else {
            let result = self.result.as_deref().filter(|_| operation.calls_tool());
            return present([("gen_ai.tool.call.result", result)]);
        };
        let mut attributes = fault.attributes(role, &fault.name());
        if fault.is_error(role) {
            attributes.push(("otel.status_code", "error".into()));
            attributes.push(("otel.status_description", self.cause.clone()));
        }
        attributes
    }

    /// The level of its event, if it is a failure.
    pub fn severity(&self, operation: &Operation, role: Role) -> Option<Severity> {
        Some(match (self.fault?, role) {
            (Fault::Kind(ErrorKind::Cancelled), _) => Severity::Debug,
            // This is how a client finds out which era a server speaks.
            (Fault::Code(ErrorCode::METHOD_NOT_FOUND | ErrorCode::UNSUPPORTED_VERSION), _)
                if operation.method == method::DISCOVER =>
            {
                Severity::Debug
            }
            (Fault::Tool, Role::Sender) => Severity::Info,
            (fault, Role::Receiver) if fault.blames_sender() => Severity::Info,
            _ => Severity::Warn,
        })
    }
}

/// What is known of the link that an operation goes by. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LinkFacts {
    /// The revision in use.
    pub version: Option<Version>,
    /// The value of `network.transport`.
    pub transport: Option<&'static str>,
    /// The value of `network.protocol.name`.
    pub protocol: Option<&'static str>,
    /// The server's host and port, as a client knows them.
    pub server: Option<(String, u16)>,
    /// The id of a legacy HTTP session.
    pub session: Option<String>,
}

impl LinkFacts {
    /// A link over stdin and stdout.
    pub fn pipe() -> Self {
        Self { transport: Some("pipe"), ..Self::default() }
    }

    /// A link over HTTP.
    pub fn http(server: Option<(String, u16)>, session: Option<String>) -> Self {
        Self { version: None, transport: Some("tcp"), protocol: Some("http"), server, session }
    }

    /// Whether a server counts the link as a session. Other HTTP links serve a single request.
    pub fn is_session(&self) -> bool {
        self.protocol.is_none() || self.session.is_some()
    }

    /// The attributes that it gives a metric. A span also has the session's id.
    pub fn attributes(&self) -> Attributes {
        let port = self.server.as_ref().map(|(_, port)| port.to_string());
        present([
            ("mcp.protocol.version", self.version.map(Version::as_str)),
            ("network.transport", self.transport),
            ("network.protocol.name", self.protocol),
            ("server.address", self.server.as_ref().map(|(host, _)| &**host)),
            ("server.port", port.as_deref()),
        ])
    }
}
