//! The client's side of the MCP Apps extension.

use mcp_proto::{APPS_EXTENSION, Object, types::App};
use mcp_session::apps;

use super::{
    builder::ClientBuilder,
    call::{CallFuture, Start},
    handle::Client,
};

impl ClientBuilder {
    /// Declares that the host shows MCP Apps, which some servers want before they offer them.
    pub fn apps(self) -> Self {
        self.extension(APPS_EXTENSION, Object::new().with("mimeTypes", vec![App::MIME_TYPE]))
    }
}

impl Client {
    /// Reads the page of an MCP App, with what it asks of its sandbox.
    ///
    /// It fails if the URI does not start with `ui://`, or the resource is no app.
    ///
    /// ```no_run
    /// # use mcp_driver::{Client, Error, types::Tool};
    /// # async fn example(client: Client, tool: Tool) -> Result<(), Error> {
    /// if let Some(uri) = tool.app_uri() {
    ///     let app = client.read_app(uri).await?;
    ///     let (page, policy) = (app.html, app.ui.content_security_policy());
    /// }
    /// # Ok(()) }
    /// ```
    pub fn read_app(&self, uri: &str) -> CallFuture<App> {
        let start = apps::check_uri(uri).map_or_else(Start::Invalid, |()| Start::read(uri));
        let uri = uri.to_owned();
        CallFuture::new(self, start, move |result| apps::read(&uri, result))
    }
}
