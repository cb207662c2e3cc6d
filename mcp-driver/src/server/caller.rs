//! Whom a request or a connection is from.

use std::{
    any::Any,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

/// What a transport knows of how a request came.
pub(super) type TransportContext = Option<Arc<dyn Any + Send + Sync>>;

/// A client, as a rule of [visibility](super::ServerBuilder::visible) or a hook sees it.
///
/// It has only what the transport has established, and nothing that the client claims for itself.
#[derive(Clone, Default)]
pub struct Caller {
    pub(super) principal: Option<Arc<str>>,
    pub(super) context: TransportContext,
}

impl Caller {
    /// Who the transport has proven the client to be.
    pub fn principal(&self) -> Option<&str> {
        self.principal.as_deref()
    }

    /// What the transport knows of the client's request, if it is a `T`. For HTTP that is its head,
    /// with any OAuth scopes. A notice of a change is judged by the client's latest request, and
    /// the hooks for a connection's start and end have none.
    pub fn context<T: Any>(&self) -> Option<&T> {
        self.context.as_ref()?.downcast_ref()
    }
}

impl fmt::Debug for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Caller").field("principal", &self.principal).finish_non_exhaustive()
    }
}

/// Tells a connection from every other in this process, as the key for what is kept about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(u64);

impl ConnectionId {
    pub(super) fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl fmt::Display for ConnectionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
