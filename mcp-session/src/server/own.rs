//! The kinds of request that a session answers itself.

use alloc::boxed::Box;

use mcp_proto::{RpcError, method};

/// A request that needs no handler.
#[derive(Clone, Debug)]
pub(super) enum Own {
    Discover,
    Initialize,
    Ping,
    SetLogLevel,
    /// A legacy `resources/subscribe` or `resources/unsubscribe`.
    Watch,
    Listen,
    /// It belongs to the other era, or its `requestState` is not good.
    Refused(Box<RpcError>),
}

impl Own {
    #[inline]
    pub(super) fn of(method: &str, is_modern: bool) -> Option<Self> {
        Some(match (method, is_modern) {
            (method::DISCOVER, true) => Self::Discover,
            (method::LISTEN, true) => Self::Listen,
            (method::INITIALIZE, false) => Self::Initialize,
            (method::PING, false) => Self::Ping,
            (method::SET_LOG_LEVEL, false) => Self::SetLogLevel,
            (method::SUBSCRIBE | method::UNSUBSCRIBE, false) => Self::Watch,
            (method::DISCOVER | method::LISTEN, false)
            | (method::GET_TASK | method::UPDATE_TASK | method::CANCEL_TASK, false)
            | (method::INITIALIZE | method::PING | method::SET_LOG_LEVEL, true)
            | (method::SUBSCRIBE | method::UNSUBSCRIBE, true) => {
                Self::Refused(Box::new(RpcError::method_not_found(method)))
            }
            _ => return None,
        })
    }

    /// Whether it changes the session, so that what the client sends after it must wait for it.
    pub(super) fn is_barrier(&self) -> bool {
        matches!(self, Self::Initialize | Self::SetLogLevel | Self::Watch | Self::Listen)
    }
}

/// Whether a session answers or refuses this method itself in both eras.
pub fn is_own_method(method: &str) -> bool {
    [false, true].into_iter().all(|is_modern| Own::of(method, is_modern).is_some())
}
