//! What a router needs from the server behind it.

use std::{io, sync::Arc};

use http::request::Parts;
use mcp_proto::{Json, Limits};
use mcp_session::Time;

use super::Link;

/// The server behind a [`Router`](super::Router): it keeps the links, and knows the tools.
///
/// The router calls these methods from [`Router::next`](super::Router::next). They must neither
/// wait nor call the router. The [module's example](super) implements them.
pub trait Backend {
    /// Names one of the links that are kept, such as a key in a map or an `Arc<Mutex<_>>`.
    type Handle: Clone;

    /// Keeps a new link, and makes a session for it that serves `principal`. The link already holds
    /// its first message.
    fn open(&mut self, link: Link, principal: Option<Arc<str>>) -> Self::Handle;

    /// Runs `action` on a link that [`Self::open`] was given. That may leave input for the link's
    /// session, and parts of its responses to read.
    fn with_link<T>(&mut self, handle: &Self::Handle, action: impl FnOnce(&mut Link) -> T) -> T;

    /// The link's [`Link::idle_since`]. A full router asks this of every session.
    #[doc(hidden)]
    fn idle_since(&mut self, handle: &Self::Handle) -> Option<Time> {
        self.with_link(handle, |link| link.idle_since())
    }

    /// Bytes that nobody can guess, from which the id of a legacy session is made.
    ///
    /// # Errors
    ///
    /// If there are none to be had. The request is then refused with 503.
    fn entropy(&mut self) -> io::Result<[u8; 16]>;

    /// The definition of a tool, as `tools/list` gives it. The router checks a call's `Mcp-Param-*`
    /// headers against its input schema.
    fn tool(&self, name: &str) -> Option<Arc<Json>>;

    /// As [`Self::tool`], for a request with this head from `principal`. A server that hides tools
    /// from some clients gives `None` for them, since a refusal would show that the tool exists.
    fn tool_for(
        &self,
        name: &str,
        _principal: Option<&Arc<str>>,
        _head: &Arc<Parts>,
    ) -> Option<Arc<Json>> {
        self.tool(name)
    }

    /// The limits within which a request's body is decoded.
    fn limits(&self) -> Limits {
        Limits::default()
    }
}
