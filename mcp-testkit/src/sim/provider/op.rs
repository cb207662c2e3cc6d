//! What can happen to a provider.

use std::{collections::BTreeMap, fmt, time::Duration};

use crate::{
    Fault, Op,
    check::provider::{Entry, Name, Request},
};

/// The settings of a simulation that runs a provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::sim) struct Terms {
    /// Its children get longer to end than it waits for them.
    pub(super) has_slow_teardown: bool,
    /// [`Op::Suspend`] holds back only its own tasks, while its clients go on.
    pub(super) is_starved: bool,
    /// [`Op::Close`] drops it, and does not ask for a shutdown.
    pub(super) is_dropped: bool,
    /// Each call of a tool is approved first, which takes no time.
    pub(super) approves: bool,
}

/// Something that happens to a provider. Only [`Scenario::from_script`](crate::Scenario::from_script)
/// makes one.
#[derive(Clone, PartialEq)]
pub struct ProviderOp(pub(super) Action);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Action {
    /// The first one starts the provider.
    Reload(BTreeMap<Name, Entry>),
    /// Many disabled servers are added and removed again and again.
    Churn,
    Reconnect(Name),
    CloseClient(Name),
    Call {
        request: Request,
        timeout: Option<Duration>,
        is_cancelled: bool,
    },
    /// The server changes its tools.
    Edit(Name),
    /// A second native tool is added, or taken out.
    ToggleNative,
    OpenStream {
        is_read: bool,
    },
    ReadStreams,
    DropStream,
    /// The user begins or ceases to wait for changes of the tools.
    ToggleFollower,
    /// The fault befalls the server's process, or else its next one.
    Inject(Name, Fault),
}

impl Action {
    pub(super) fn call(request: Request) -> Self {
        Self::Call { request, timeout: None, is_cancelled: false }
    }
}

impl From<Action> for Op {
    fn from(action: Action) -> Self {
        Self::Provider(ProviderOp(action))
    }
}

impl fmt::Debug for ProviderOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
