//! A request as a handler sees it, in either era.

use alloc::{borrow::Cow, format, string::String, sync::Arc, vec::Vec};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mcp_proto::{
    Charge, ErrorCode, Json, Object, RequestId, RpcError, Share, Shortage, TASKS_EXTENSION,
    Version, meta, method,
    types::{ClientCapabilities, Implementation, LogLevel, ToolResult},
};

/// What is kept of a legacy client's handshake.
#[derive(Debug)]
pub(super) struct Initialize {
    pub(super) version: Version,
    pub(super) params: Object,
    pub(super) _charge: Charge,
}

/// A request with what is known of its sender.
#[derive(Debug)]
pub struct Request {
    pub(super) id: Option<RequestId>,
    pub(super) serial: u64,
    pub(super) method: Cow<'static, str>,
    pub(super) params: Object,
    pub(super) version: Version,
    pub(super) initialize: Option<Arc<Initialize>>,
    pub(super) principal: Option<Arc<str>>,
    /// For the request and its answers, wherever they are held, and for a reply on its way back.
    pub(super) charge: Charge,
    /// The part of the charge that is for that reply.
    reply: AtomicUsize,
}

impl PartialEq for Request {
    fn eq(&self, other: &Self) -> bool {
        fn facts(it: &Request) -> impl PartialEq {
            let handshake = it.initialize.as_ref().map(|it| (it.version, &it.params));
            (&it.method, &it.params, it.version, &it.principal, handshake)
        }
        facts(self) == facts(other)
    }
}

/// What a request pays.
impl Request {
    /// The share of the memory budget that its sender has. A request that was read from a store has none.
    #[doc(hidden)]
    pub fn share(&self) -> Option<&Share> {
        self.charge.share()
    }

    /// The bytes that are paid for it.
    #[doc(hidden)]
    pub fn weight(&self) -> usize {
        self.charge.bytes()
    }

    /// Pays for a reply of this weight until its session takes it, which may be a while after its
    /// handler has made it. It exists by then, so a sender within its share may go past that once.
    ///
    /// # Errors
    ///
    /// With the error to send in place of the reply, if there is no memory for it.
    #[doc(hidden)]
    #[inline]
    pub fn pay_for_reply(&self, weight: usize) -> Result<(), RpcError> {
        if weight >= Charge::STEP {
            if let Err(shortage) = self.charge.grow(weight) {
                self.share().filter(|it| it.has_room()).ok_or_else(|| lost_reply(shortage))?;
                self.charge.force(weight);
            }
            self.reply.fetch_add(weight, Relaxed);
        }
        Ok(())
    }

    pub(super) fn release_reply(&self) {
        if self.reply.load(Relaxed) > 0 {
            self.charge.release(self.reply.swap(0, Relaxed));
        }
    }
}

pub(super) fn lost_reply(shortage: Shortage) -> RpcError {
    RpcError::internal(format!("the request was served, but its reply {shortage}"))
}

impl Request {
    /// A request that follows no handshake and has not been paid for.
    pub(super) fn new(
        method: impl AsRef<str> + Into<String>,
        params: Object,
        version: Version,
        principal: Option<Arc<str>>,
    ) -> Self {
        let (id, serial, initialize, charge, reply) = Default::default();
        let method = method::kept(method);
        Self { id, serial, method, params, version, initialize, principal, charge, reply }
    }

    /// A copy that asks for the tool or prompt `name`, as a mounted server knows it.
    ///
    /// # Errors
    ///
    /// If there is no memory for the copy.
    #[doc(hidden)]
    pub fn renamed(&self, name: &str) -> Result<Self, RpcError> {
        let charge = self.charge.sibling();
        let refuse = |shortage| RpcError::invalid_request(format!("the request {shortage}"));
        charge.grow(self.params.weight()).map_err(refuse)?;
        let mut params = self.params.clone();
        match self.method() {
            method::COMPLETE => params.update("ref", |it| it.insert("name", name)),
            _ => params.insert("name", name),
        }
        let copy = Self::new(self.method.clone(), params, self.version, self.principal.clone());
        Ok(Self { id: self.id.clone(), initialize: self.initialize.clone(), charge, ..copy })
    }

    /// The id that its sender gave it. Each round of a modern call has a new one, and a task that
    /// was read from a store has none.
    pub fn id(&self) -> Option<&RequestId> {
        self.id.as_ref()
    }

    /// What it is about: the name of a tool or a prompt, or the URI of a resource or a template.
    pub fn name(&self) -> Option<&str> {
        let params = &self.params;
        match self.method() {
            method::CALL_TOOL | method::GET_PROMPT => params.text("name"),
            method::READ_RESOURCE | method::SUBSCRIBE | method::UNSUBSCRIBE => {
                params["uri"].as_str()
            }
            method::COMPLETE if params["ref"]["type"] == "ref/prompt" => {
                params["ref"]["name"].as_str()
            }
            method::COMPLETE => params["ref"]["uri"].as_str(),
            _ => None,
        }
    }

    /// What is asked.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// The parameters, `_meta` included.
    pub fn params(&self) -> &Object {
        &self.params
    }

    /// The arguments of a tool or a prompt, which are an empty object if it has none.
    #[doc(hidden)]
    pub fn arguments(&self) -> &Json {
        self.params.arguments()
    }

    /// The parameters without `_meta`.
    #[doc(hidden)]
    pub fn own_params(&self) -> Json {
        let mut params = self.params.clone();
        params.remove("_meta");
        params.into()
    }

    /// What its client gets for a failure with this message.
    ///
    /// # Errors
    ///
    /// Unless it calls a tool, whose failure is a result.
    #[doc(hidden)]
    pub fn failure(&self, message: String) -> Result<Object, RpcError> {
        match self.method() {
            method::CALL_TOOL => Ok(ToolResult::error(message).into()),
            _ => Err(RpcError::internal(message)),
        }
    }

    /// Its place, from 1, among the requests that its session has read.
    #[doc(hidden)]
    pub fn serial(&self) -> u64 {
        self.serial
    }

    /// The revision that it is served in.
    pub fn version(&self) -> Version {
        self.version
    }

    /// Who the transport has proven the sender to be.
    pub fn principal(&self) -> Option<&str> {
        self.principal.as_deref()
    }

    /// What the client says it is.
    pub fn client_info(&self) -> Option<Implementation> {
        self.claim("clientInfo", meta::CLIENT_INFO).clone().try_into().ok()
    }

    /// What the client says it can do. Of a legacy handshake with more than 256 KiB of capabilities
    /// or of `clientInfo`, the large members are left out.
    pub fn client_capabilities(&self) -> ClientCapabilities {
        self.claim("capabilities", meta::CLIENT_CAPABILITIES).clone().try_into().unwrap_or_default()
    }

    /// Whether the client can follow a task, or else the error to tell it so with.
    ///
    /// # Errors
    ///
    /// If the request is a legacy one, or does not declare the Tasks extension.
    pub fn check_tasks(&self) -> Result<(), RpcError> {
        let declared =
            &self.params.sender_meta()[meta::CLIENT_CAPABILITIES]["extensions"][TASKS_EXTENSION];
        if self.version.is_modern() && !declared.is_null() {
            return Ok(());
        }
        let extensions = Object::new().with(TASKS_EXTENSION, Object::new());
        Err(missing_capability(Object::new().with("extensions", extensions)))
    }

    /// Whether the client can answer a question, or else the error to tell it so with.
    ///
    /// # Errors
    ///
    /// If the client did not declare the capability, or its revision or this request's method has
    /// no such question.
    pub fn check_question(&self, method: &str, params: &Object) -> Result<(), RpcError> {
        let version = self.version;
        let fields = params["requestedSchema"]["properties"].as_object();
        let has_list =
            fields.is_some_and(|it| it.iter().any(|(_, field)| field["type"] == "array"));
        let since = match method {
            method::ELICIT if has_list || params["mode"] == "url" => Version::V2025_11_25,
            method::ELICIT => Version::V2025_06_18,
            method::SAMPLE if params.has("tools") => Version::V2025_11_25,
            _ => Version::V2024_11_05,
        };
        match self.client_capabilities().missing_for(method, params) {
            Some(missing) if !missing.is_empty() => Err(missing_capability(missing)),
            Some(_) if version >= since && (!version.is_modern() || self.takes_input()) => Ok(()),
            None if !version.is_modern() => Ok(()),
            _ => Err(RpcError::internal(format!(
                "in MCP {version}, `{}` cannot ask this `{method}` of the client",
                self.method
            ))),
        }
    }

    pub(super) fn takes_input(&self) -> bool {
        matches!(&*self.method, method::CALL_TOOL | method::GET_PROMPT | method::READ_RESOURCE)
    }

    /// Such a request is a cancellation, so a busy server neither refuses it nor makes it wait.
    pub(super) fn cancels_task(&self) -> bool {
        self.method == method::CANCEL_TASK
    }

    pub(super) fn log_level(&self) -> Option<usize> {
        severity(&self.params.sender_meta()[meta::LOG_LEVEL])
    }

    fn claim(&self, legacy: &str, modern: &str) -> &Json {
        match &self.initialize {
            Some(initialize) => &initialize.params[legacy],
            None => &self.params.sender_meta()[modern],
        }
    }
}

pub(super) fn severity(level: &Json) -> Option<usize> {
    LogLevel::from(level.as_str()?).severity()
}

fn missing_capability(required: Object) -> RpcError {
    RpcError::new(
        ErrorCode::MISSING_CAPABILITY,
        format!("the client must declare the capability {required}"),
    )
    .data(Object::new().with("requiredCapabilities", required))
}

/// Checks what a modern request must say of itself, and gives its revision.
pub(super) fn modern_version(meta: &Json, spoken: &[Version]) -> Result<Version, RpcError> {
    let needs =
        |key, what| RpcError::invalid_params(format!("`_meta` must have {what} under `{key}`"));
    let Some(name) = meta[meta::PROTOCOL_VERSION].as_str() else {
        let mut error = needs(meta::PROTOCOL_VERSION, "a revision");
        error.message += ", unless `initialize` came first";
        return Err(error);
    };
    let version = Version::parse(name).filter(|it| it.is_modern() && spoken.contains(it));
    let version = version.ok_or_else(|| unsupported_version(name, spoken))?;
    if !meta.as_object().is_some_and(|meta| meta.has_object(meta::CLIENT_CAPABILITIES)) {
        return Err(needs(meta::CLIENT_CAPABILITIES, "an object"));
    }
    let level = &meta[meta::LOG_LEVEL];
    if !level.is_null() && severity(level).is_none() {
        return Err(needs(meta::LOG_LEVEL, "a known level"));
    }
    Ok(version)
}

pub(super) fn version_names(spoken: &[Version]) -> Json {
    let mut versions: Vec<_> = spoken.to_vec();
    versions.sort_unstable();
    versions.into_iter().rev().map(Version::as_str).collect()
}

pub(super) fn unsupported_version(requested: &str, spoken: &[Version]) -> RpcError {
    let supported = version_names(spoken);
    RpcError::new(
        ErrorCode::UNSUPPORTED_VERSION,
        format!("unsupported protocol version; this server speaks {supported}"),
    )
    .data(Object::new().with("supported", supported).with("requested", requested))
}
