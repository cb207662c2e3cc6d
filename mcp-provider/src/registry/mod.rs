//! The tools of a host, as its agent loop sees them.

mod approval;
mod call;
mod server;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use event_listener::Event;
use mcp_driver::internal::Mutex;
use mcp_driver::types::{Tool, ToolResult};
use mcp_driver::{BoxFuture, Error, ErrorKind, Json, Object, Printable};
use serde::de::DeserializeOwned;

use self::approval::Approver;
pub use self::call::RegistryCall;
use self::call::{Attached, Target};
pub use self::server::ServerHandle;
use crate::driver::{Shared, Ticket};
use crate::machine::Request;
use crate::naming::is_native;
use crate::tool::RegisteredTool;

/// Lists and calls tools: the host's own, and those of a [`Provider`](crate::Provider)'s servers.
///
/// Clones are cheap and share everything. A registry does not keep its provider running.
///
/// ```
/// use mcp_provider::{Object, ToolRegistry};
///
/// # futures_lite::future::block_on(async {
/// let registry = ToolRegistry::new();
/// registry.insert("count", |words: Object| async move { Ok(words.len().to_string()) })?;
///
/// assert_eq!(registry.list().await[0].name, "count");
/// assert_eq!(registry.call("count", serde_json::json!({ "a": 1 })).await?.text(), "1");
/// # Ok::<(), mcp_provider::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Default)]
pub struct ToolRegistry(Arc<Inner>);

#[derive(Default)]
struct Inner {
    natives: Mutex<BTreeMap<String, (RegisteredTool, Native)>>,
    approver: Mutex<Option<Approver>>,
    provider: Attached,
    changed: Arc<Event>,
}

type Native = Arc<dyn Fn(Json) -> BoxFuture<'static, ToolResult> + Send + Sync>;

impl ToolRegistry {
    /// Makes an empty registry, to give to [`ProviderBuilder::registry`](crate::ProviderBuilder::registry).
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a native tool, or replaces the one of that name.
    ///
    /// A native tool is a function of the host's own. Arguments that cannot be read as `A`, and the
    /// handler's error, become a result that has [failed](ToolResult::failed), so that the model
    /// can correct its call.
    ///
    /// # Errors
    ///
    /// It fails with [`ErrorKind::InvalidInput`] unless the name is 1 to 64 characters of
    /// `[A-Za-z0-9_-]` without `__`, which only servers' tools have.
    pub fn insert<A, R, F>(
        &self,
        tool: impl Into<Tool>,
        handler: impl Fn(A) -> F + Send + Sync + 'static,
    ) -> Result<(), Error>
    where
        A: DeserializeOwned,
        R: Into<ToolResult>,
        F: Future<Output = Result<R, Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
    {
        let tool = RegisteredTool::new(None, tool.into());
        if !is_native(&tool.name) {
            let name = Printable::line(&tool.name);
            let rule = "1 to 64 letters, digits, `_` or `-`, without `__`";
            let message = format!("a native tool cannot be named \"{name}\": use {rule}");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let native: Native = Arc::new(move |arguments| {
            let arguments = if arguments.is_null() { Object::new().into() } else { arguments };
            let started = arguments.decode().map(&handler);
            Box::pin(async move {
                match started {
                    Ok(running) => running
                        .await
                        .map_or_else(|error| ToolResult::error(error.to_string()), Into::into),
                    Err(error) => ToolResult::error(format!("invalid arguments: {error}")),
                }
            })
        });
        let _replaced = self.0.natives.lock().insert(tool.name.clone(), (tool, native));
        self.0.changed.notify(usize::MAX);
        Ok(())
    }

    /// Takes a native tool out, and says whether there was one. Its calls go on.
    pub fn remove(&self, name: &str) -> bool {
        let removed = self.0.natives.lock().remove(name);
        self.0.changed.notify(usize::MAX);
        removed.is_some()
    }

    /// Gives the tools for a model's next turn: the native ones by name, then each server's.
    ///
    /// It starts the lazy servers that have no saved listing and refreshes listings that are out of
    /// date, and waits for those until the [`list_timeout`](crate::ProviderBuilder::list_timeout).
    /// It waits for no other start: [`Provider::wait_all`](crate::Provider::wait_all) does.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the starts and refreshes go on, and a later listing has them.
    #[doc(alias("tools/list", "ListToolsRequest"))]
    pub async fn list(&self) -> Vec<RegisteredTool> {
        if let Some(provider) = self.provider() {
            // A listing is never refused.
            let _ = Ticket::new(provider, Request::Listing, None).answer().await;
        }
        self.snapshot()
    }

    /// Gives the tools as [`Self::list`] does, but without starting, refreshing or waiting.
    pub fn snapshot(&self) -> Vec<RegisteredTool> {
        let mut all: Vec<_> = self.0.natives.lock().values().map(|it| it.0.clone()).collect();
        if let Some(provider) = self.provider() {
            provider.read(|machine| all.extend(machine.tools().cloned()));
        }
        all
    }

    /// Gives the tool that the [snapshot](Self::snapshot) has under `name`.
    pub fn get(&self, name: &str) -> Option<RegisteredTool> {
        let native = self.0.natives.lock().get(name).map(|(tool, _)| tool.clone());
        native.or_else(|| self.provider()?.read(|machine| machine.tool(name).cloned()))
    }

    /// Waits until the [snapshot](Self::snapshot) differs from `known`, and gives it.
    ///
    /// ```
    /// async fn follow(registry: mcp_provider::ToolRegistry) {
    ///     let mut tools = Vec::new();
    ///     loop {
    ///         tools = registry.changed(&tools).await;
    ///         println!("there are now {} tools", tools.len());
    ///     }
    /// }
    /// ```
    ///
    /// # Cancel safety
    ///
    /// No change is lost if the future is dropped, since the next one compares again.
    #[doc(alias("notifications/tools/list_changed", "ToolListChangedNotification"))]
    pub async fn changed(&self, known: &[RegisteredTool]) -> Vec<RegisteredTool> {
        loop {
            let listener = self.0.changed.listen();
            match self.snapshot() {
                present if present != known => return present,
                _ => listener.await,
            }
        }
    }

    /// Calls the tool that is listed under `name`, starting its server or waiting for it if need be.
    ///
    /// A tool that ran and failed gives `Ok`: see [`ToolResult::failed`]. [`RegistryCall`] has the
    /// call's settings and its errors, and says what dropping it does.
    #[doc(alias("tools/call", "CallToolRequest"))]
    pub fn call(&self, name: &str, arguments: impl Into<Json>) -> RegistryCall<ToolResult> {
        let arguments = arguments.into();
        let approval = self.approval(&arguments);
        let native = self.0.natives.lock().get(name).cloned();
        let target = match native {
            Some((tool, native)) => {
                Target::Native(tool, Box::pin(async move { native(arguments).await }))
            }
            None => Target::Server(
                if approval.is_some() {
                    Request::Definition(name.into())
                } else {
                    Request::Tool(name.into())
                },
                Box::new(|client, tool| client.call_tool(tool, arguments)),
            ),
        };
        RegistryCall::new(&self.0.provider, target, approval)
    }

    /// Gives a handle to the resources and prompts of the server with this name. The name is looked
    /// up at each call, so the handle outlasts a reload.
    pub fn server(&self, name: &str) -> ServerHandle {
        ServerHandle::new(self.0.provider.clone(), name)
    }

    fn provider(&self) -> Option<Arc<Shared>> {
        self.0.provider.lock().clone()
    }

    /// Shows the tools of the provider that `make` gives, in place of any other's.
    pub(crate) fn attach(&self, make: impl FnOnce(Arc<Event>) -> Shared) -> Arc<Shared> {
        let shared = Arc::new(make(self.0.changed.clone()));
        let _replaced = self.0.provider.lock().replace(shared.clone());
        self.0.changed.notify(usize::MAX);
        shared
    }
}

impl fmt::Debug for ToolRegistry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.snapshot().iter().map(|tool| &tool.name)).finish()
    }
}
