//! Scripting a peer, and asking what it has seen.

use std::{sync::Arc, time::Duration};

use mcp_driver::{Connector, Runtime, internal::Mutex};
use mcp_proto::{Json, Packet, Version};

use super::{
    link::Dialer,
    scripts::{Act, Scripts},
};

/// A scripted peer, for testing a host or a server. Clones share the scripts and the record.
///
/// Without a script it completes the handshake of its revision, and refuses every other method.
/// That handshake declares what it has scripts for: `tools` if it can list them, and `prompts`,
/// `resources`, `completions` and `logging` for any of their methods.
///
/// ```
/// use mcp_driver::{Client, Delivery, Object, Version};
/// use mcp_testkit::{Act, Peer, VirtualRuntime};
///
/// let runtime = VirtualRuntime::new();
/// let peer = Peer::new(Version::V2025_06_18)
///     .on("tools/call", [Act::Write(b"oops\n".into()), Act::Crash(3, "out of memory".into())])
///     .on("tools/call", [Act::Reply(Object::new())]);
///
/// let client = Client::builder().build(peer.connector(runtime.handle()));
/// let error = runtime.block_on(client.call_tool("t", ())).unwrap_err();
/// assert_eq!(error.delivery(), Delivery::MaybeExecuted);
/// assert_eq!(error.stderr_tail(), Some("out of memory"));
/// assert!(runtime.block_on(client.call_tool("t", ())).is_ok());
/// assert_eq!(peer.links(), 2);
/// ```
#[derive(Clone, Debug)]
pub struct Peer(Arc<Mutex<Scripts>>);

impl Peer {
    /// A peer that speaks this revision.
    pub fn new(version: Version) -> Self {
        Self(Arc::new(Mutex::new(Scripts::new(version))))
    }

    /// Sets what it does unasked at the start of each link, which is how it plays a client.
    #[must_use]
    pub fn at_start(self, acts: impl IntoIterator<Item = Act>) -> Self {
        self.0.lock().opening = acts.into_iter().collect();
        self
    }

    /// Adds a script for a method. Its scripts are used in turn, across links, and the last again
    /// and again. One without a reply leaves the request unanswered.
    #[must_use]
    pub fn on(self, method: &str, acts: impl IntoIterator<Item = Act>) -> Self {
        let acts = acts.into_iter().collect();
        self.0.lock().add(method, None, acts);
        self
    }

    /// As [`Self::on`], for the requests whose parameters match `pattern`. An object matches one
    /// that has at least its members, at any depth, and any other value must be equal.
    ///
    /// The first pattern that matches is used, and each has its own turns. A request that matches
    /// none goes to the scripts of [`Self::on`], and is refused if there are none.
    ///
    /// ```
    /// use mcp_driver::{Client, Object, Version, types::ToolResult};
    /// use mcp_testkit::{Act, Peer, VirtualRuntime};
    ///
    /// let in_city = |city| Object::new().with("city", city);
    /// let peer = Peer::new(Version::V2026_07_28)
    ///     .on("tools/call", [Act::Reply(ToolResult::from("sunny").into())])
    ///     .on_matching("tools/call", Object::new().with("arguments", in_city("Bergen")), [
    ///         Act::Reply(ToolResult::from("rain").into()),
    ///     ]);
    ///
    /// let runtime = VirtualRuntime::new();
    /// let client = Client::builder().build(peer.connector(runtime.handle()));
    /// assert_eq!(runtime.block_on(client.call_tool("weather", in_city("Bergen")))?.text(), "rain");
    /// assert_eq!(runtime.block_on(client.call_tool("weather", in_city("Rome")))?.text(), "sunny");
    /// # Ok::<(), mcp_driver::Error>(())
    /// ```
    #[must_use]
    pub fn on_matching(
        self,
        method: &str,
        pattern: impl Into<Json>,
        acts: impl IntoIterator<Item = Act>,
    ) -> Self {
        let (pattern, acts) = (pattern.into(), acts.into_iter().collect());
        self.0.lock().add(method, Some(pattern), acts);
        self
    }

    /// Makes the next `count` attempts to open a link fail with this message, as when a command
    /// cannot be started. They do not count as [links](Self::links).
    #[must_use]
    pub fn failing_to_start(self, count: usize, message: impl Into<String>) -> Self {
        self.0.lock().failing_starts = (count, message.into());
        self
    }

    /// Makes each link take this long to close, or for ever with `Duration::MAX`.
    #[must_use]
    pub fn closing_after(self, delay: Duration) -> Self {
        self.0.lock().close_delay = delay;
        self
    }

    /// A connector to it, which can open any number of links.
    pub fn connector<R: Runtime>(&self, runtime: R) -> impl Connector + use<R> {
        Dialer(self.0.clone(), Arc::new(runtime))
    }

    /// Everything that it has read, on all links.
    pub fn received(&self) -> Vec<Packet> {
        self.0.lock().received.clone()
    }

    /// How many links have been opened to it.
    pub fn links(&self) -> usize {
        self.0.lock().links
    }

    #[cfg(feature = "provider")]
    pub(crate) fn has_open_link(&self) -> bool {
        self.0.lock().open_links > 0
    }

    #[cfg(feature = "provider")]
    pub(crate) fn handshake(&self) -> (&'static str, mcp_proto::Object) {
        self.0.lock().handshake()
    }
}
