//! Telling a server's clients of changes, and what transports ask of a server.

use std::{
    fmt,
    sync::{Arc, PoisonError},
};

use mcp_proto::{Json, Limits, MemoryBudget, Notification, Object, types::Change};
use mcp_session::server::Catalog;

use super::{
    inbox::ConnectionEvent,
    state::{Server, Target},
};

impl Server {
    /// Tells subscribers of a change. Adding and removing things does so by itself.
    ///
    /// ```
    /// # let server = mcp_driver::Server::new("notes", "1.0");
    /// server.announce(mcp_driver::types::Change::Resource("notes://today".into()));
    /// ```
    #[doc(alias = "notifications/resources/updated", alias = "list_changed")]
    pub fn announce(&self, change: Change) {
        let change = Arc::new(change);
        self.tell_all(|| ConnectionEvent::Change(change.clone(), None));
    }

    /// Sends every legacy client a notification that belongs to no call, such as a log message. The
    /// end of a URL elicitation goes only to the client that was sent its start. The modern era has
    /// no such thing.
    pub fn broadcast(&self, method: &str, params: Object) {
        let notification = Arc::new(Notification::new(method, params));
        self.tell_all(|| ConnectionEvent::Broadcast(notification.clone()));
    }

    /// The definition of a tool, as it is listed.
    pub fn tool_definition(&self, name: &str) -> Option<Arc<Json>> {
        self.0.catalog().tool(name).cloned()
    }

    /// The bounds on one incoming message, for a transport to read within.
    pub fn limits(&self) -> Limits {
        self.0.limits
    }

    /// The memory that it may hold for its clients, and how much of that it holds.
    pub fn memory_budget(&self) -> &MemoryBudget {
        &self.0.options.memory_budget
    }

    pub(super) fn tell_all(&self, event: impl Fn() -> ConnectionEvent) {
        self.0.listeners.members().iter().for_each(|inbox| inbox.post(event()));
    }

    /// Changes the catalog, and announces it. A displaced handler is dropped outside the lock.
    pub(super) fn edit<T>(
        &self,
        change: Option<Change>,
        edit: impl FnOnce(&mut Catalog<Target>) -> T,
    ) -> T {
        let displaced = edit(&mut self.0.catalog.write().unwrap_or_else(PoisonError::into_inner));
        change.into_iter().for_each(|change| self.announce(change));
        displaced
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("offer", &self.0.catalog().offer()).finish_non_exhaustive()
    }
}
