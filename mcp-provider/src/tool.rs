//! A tool as a registry lists it.

use std::borrow::Borrow;
use std::ops::Deref;
use std::sync::Arc;

use mcp_driver::Object;
use mcp_driver::types::Tool;

use crate::naming::tool_name;

/// A tool in a registry. It dereferences to its definition, whose `name` is the one to call it by
/// and whose `input_schema` is never missing. Clones are cheap.
#[derive(Clone, Debug)]
pub struct RegisteredTool(Arc<Inner>);

#[derive(Debug, PartialEq)]
struct Inner {
    tool: Tool,
    server: Option<String>,
    own_name: String,
}

impl RegisteredTool {
    pub(crate) fn new(server: Option<&str>, mut tool: Tool) -> Self {
        let own_name = tool.name.clone();
        if let Some(server) = server {
            tool.name = tool_name(server, &own_name);
        }
        if tool.input_schema.is_null() {
            tool.input_schema = Object::new().with("type", "object").into();
        }
        Self(Arc::new(Inner { tool, server: server.map(Into::into), own_name }))
    }

    /// Names the server that it belongs to, or gives `None` for a native tool.
    pub fn server(&self) -> Option<&str> {
        self.0.server.as_deref()
    }

    /// Gives the name that its server has for it. This is a peer's text.
    pub fn own_name(&self) -> &str {
        &self.0.own_name
    }

    /// Gives its definition under that name.
    pub(crate) fn to_own(&self) -> Tool {
        let mut tool = self.0.tool.clone();
        tool.name.clone_from(&self.0.own_name);
        tool
    }
}

/// With this a list of them can be given to `mcp_schema::Toolset::new`.
impl Borrow<Tool> for RegisteredTool {
    fn borrow(&self) -> &Tool {
        self
    }
}

impl Borrow<Tool> for &RegisteredTool {
    fn borrow(&self) -> &Tool {
        self
    }
}

impl Deref for RegisteredTool {
    type Target = Tool;

    fn deref(&self) -> &Tool {
        &self.0.tool
    }
}

impl PartialEq for RegisteredTool {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}
