//! What transports ask of a server.

use std::{fmt, sync::Arc};

use mcp_proto::{Json, Limits, MemoryBudget};
use mcp_session::server::{ItemKind, Offer};

use super::{
    caller::{Caller, TransportContext},
    state::Server,
    tree::Tree,
};

impl Server {
    /// The definition of a tool, as it was added, whoever may see it. That of a mounted server's tool
    /// is found by the name with its prefix, and has the name without.
    pub fn tool_definition(&self, name: &str) -> Option<Arc<Json>> {
        match self.0.mounts.is_parent() {
            true => Tree::of(self).whole().tool(name).cloned(),
            false => self.0.catalog().tool(name).cloned(),
        }
    }

    /// As [`Self::tool_definition`], unless the tool is hidden from the client that `caller` gives
    /// the principal and the context of. It may leave out one that has no argument in a header.
    #[doc(hidden)]
    pub fn tool_with_headers(
        &self,
        name: &str,
        caller: impl FnOnce() -> (Option<Arc<str>>, TransportContext),
    ) -> Option<Arc<Json>> {
        if !self.0.mounts.is_parent() && !self.0.catalog().may_use_headers(name) {
            return None;
        } else if !self.0.is_layered() {
            return self.tool_definition(name);
        }
        let (principal, context) = caller();
        Tree::of(self).view(&Caller { principal, context }).tool(name).cloned()
    }

    /// The names of its tools and of those of its mounts, whoever may see them.
    #[doc(hidden)]
    pub fn tool_names(&self) -> Vec<String> {
        let tree = Tree::of(self);
        tree.whole().items(ItemKind::Tool, None).map(|tool| tool.name().into()).collect()
    }

    /// The bounds on one incoming message, for a transport to read within.
    pub fn limits(&self) -> Limits {
        self.0.limits
    }

    /// The memory that it may hold for its clients, and how much of that it holds.
    pub fn memory_budget(&self) -> &MemoryBudget {
        &self.0.options.memory_budget
    }

    /// The kinds of thing that it has, with those of its mounts.
    pub(super) fn offer(&self) -> Offer {
        if self.0.mounts.is_parent() { Tree::of(self).offer() } else { self.0.catalog().offer() }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("offer", &self.offer()).finish_non_exhaustive()
    }
}
