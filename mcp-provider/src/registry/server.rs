//! What one server has besides tools.

use std::fmt;

use mcp_driver::types::{
    Completion, CompletionRequest, PromptList, PromptResult, ResourceList, ResourceResult,
    ResourceTemplateList,
};
use mcp_driver::{CallFuture, Client, Json};

use super::call::{Attached, RegistryCall, Target};
use crate::machine::Request;

/// The resources and prompts of one server. Each call starts it or waits for it if need be.
///
/// [`RegistryCall`] has the settings and the errors of these calls.
///
/// ```
/// use mcp_provider::{Error, ToolRegistry};
///
/// async fn read_all(registry: &ToolRegistry) -> Result<(), Error> {
///     let docs = registry.server("docs");
///     for resource in docs.list_resources().await?.resources {
///         println!("{:?}", docs.read_resource(&resource.uri).await?.contents);
///     }
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct ServerHandle {
    provider: Attached,
    name: String,
}

impl ServerHandle {
    pub(super) fn new(provider: Attached, name: &str) -> Self {
        Self { provider, name: name.into() }
    }

    /// Lists its resources, from every page.
    #[doc(alias("resources/list", "ListResourcesRequest"))]
    pub fn list_resources(&self) -> RegistryCall<ResourceList> {
        self.call(Client::list_resources)
    }

    /// Lists its resource templates, from every page.
    #[doc(alias("resources/templates/list", "ListResourceTemplatesRequest"))]
    pub fn list_resource_templates(&self) -> RegistryCall<ResourceTemplateList> {
        self.call(Client::list_resource_templates)
    }

    /// Reads a resource.
    #[doc(alias("resources/read", "ReadResourceRequest"))]
    pub fn read_resource(&self, uri: &str) -> RegistryCall<ResourceResult> {
        let uri = uri.to_owned();
        self.call(move |client| client.read_resource(&uri))
    }

    /// Lists its prompts, from every page.
    #[doc(alias("prompts/list", "ListPromptsRequest"))]
    pub fn list_prompts(&self) -> RegistryCall<PromptList> {
        self.call(Client::list_prompts)
    }

    /// Fills in a prompt. Its arguments must be strings.
    #[doc(alias("prompts/get", "GetPromptRequest"))]
    pub fn get_prompt(&self, name: &str, arguments: impl Into<Json>) -> RegistryCall<PromptResult> {
        let (name, arguments) = (name.to_owned(), arguments.into());
        self.call(move |client| client.get_prompt(&name, arguments))
    }

    /// Asks for suggestions for an argument.
    #[doc(alias("completion/complete", "CompleteRequest"))]
    pub fn complete(&self, wanted: CompletionRequest) -> RegistryCall<Completion> {
        self.call(|client| client.complete(wanted))
    }

    /// Makes any other call on its [`Client`]. It needs no approval, and can reach a tool that is
    /// hidden or denied.
    pub fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Client) -> CallFuture<T> + Send + 'static,
    ) -> RegistryCall<T> {
        let request = Request::Server(self.name.clone());
        RegistryCall::new(&self.provider, Target::Server(request, Box::new(|it, _| call(it))), None)
    }
}

impl fmt::Debug for ServerHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ServerHandle").field(&self.name).finish()
    }
}
