//! Serving the pages of MCP Apps.

use mcp_proto::types::Resource;
use mcp_session::{Error, apps};

use super::state::{Call, Server};

impl Server {
    /// Adds an MCP App: a page with which a host shows the results of the tools that name its URI.
    ///
    /// ```
    /// # use mcp_driver::{Call, Server, types::{Resource, Tool, UiToolMeta}};
    /// # let server = Server::new("example", "1.0");
    /// server.app(Resource::new("ui://sales/chart", "chart"), "<!DOCTYPE html><canvas></canvas>")?;
    /// let tool = Tool::new("sales").ui(UiToolMeta::new().resource_uri("ui://sales/chart"));
    /// server.raw_tool(tool, |_: Call, (): ()| async { Ok("42 orders") });
    /// # Ok::<(), mcp_driver::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the resource's URI does not start with `ui://`.
    pub fn app(&self, resource: Resource, html: impl Into<String>) -> Result<&Self, Error> {
        let (resource, contents) = apps::publish(resource, html.into())?;
        Ok(self.resource(resource, move |_: Call, (): ()| std::future::ready(Ok(contents.clone()))))
    }
}
