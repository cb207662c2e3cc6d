//! Serving one server as a part of another.

use std::sync::{Mutex, PoisonError};

use mcp_session::{Error, ErrorKind};

use super::state::Server;

impl Server {
    /// Serves all that `server` has, now and later, as a part of this one.
    ///
    /// Its tools and prompts are named `prefix__name`. Its resources keep their URIs, so that links
    /// to them stay right. An empty prefix keeps every name. Where two have the same name or URI,
    /// this server's own wins, and then the one that was mounted first. Mounting under a prefix that
    /// is taken replaces the server there, unless the prefix is empty.
    ///
    /// A mounted server keeps its middleware, its rule of visibility and its hooks, inside those of
    /// this one. Its settings do not count: deadlines, limits and tasks are those of the server that
    /// the client is connected to.
    ///
    /// ```
    /// use mcp_driver::{Call, Server};
    ///
    /// let billing = Server::new("billing", "1.0");
    /// billing.raw_tool("refund", |_: Call, (): ()| async { Ok("refunded") });
    ///
    /// let shop = Server::new("shop", "1.0");
    /// shop.mount("billing", &billing)?;
    /// assert!(shop.tool_definition("billing__refund").is_some());
    /// # Ok::<(), mcp_driver::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the prefix has anything but ASCII letters, digits, `_`, `-` and `.`, or if `server` is this
    /// one or has it mounted.
    #[doc(alias = "nest", alias = "merge")]
    pub fn mount(&self, prefix: &str, server: &Server) -> Result<&Self, Error> {
        /// Two mounts at once could each close half of a circle.
        static MOUNTING: Mutex<()> = Mutex::new(());

        let refuse = |why| {
            let message = format!("nothing can be mounted under {prefix:.200?}: {why}");
            Err(Error::new(ErrorKind::InvalidInput, message))
        };
        if !prefix.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-.".contains(&it)) {
            return refuse("a prefix has only ASCII letters, digits, `_`, `-` and `.`");
        }
        let mounting = MOUNTING.lock().unwrap_or_else(PoisonError::into_inner);
        let above = self.with_ancestors();
        let is_circle = above.iter().any(|it| it.is(server));
        let old = (!is_circle).then(|| self.swap_mounts(prefix, Some(server)));
        drop(mounting);
        let Some(mut changed) = old else { return refuse("a server cannot contain itself") };
        changed.push(server.clone());
        self.announce_mounts(prefix, &changed);
        Ok(self)
    }

    /// Takes away what is mounted under `prefix`, and says whether there was anything. Calls that
    /// are running go on.
    pub fn unmount(&self, prefix: &str) -> bool {
        let old = self.swap_mounts(prefix, None);
        self.announce_mounts(prefix, &old);
        !old.is_empty()
    }
}
