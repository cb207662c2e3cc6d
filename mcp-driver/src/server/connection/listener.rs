//! A connection's place among those that hear of changes, and who its client is to the rules.

use mcp_proto::{Charge, Share};
use mcp_session::CallId;

use crate::server::{
    caller::{Caller, TransportContext},
    registry::Key,
    state::{Call, Scope},
};

#[derive(Default)]
pub(super) struct Listener {
    /// The client as of its latest request.
    caller: Caller,
    /// What pays for that request's context.
    charge: Charge,
    latest_call: Option<CallId>,
    key: Option<Key>,
}

impl Listener {
    pub(super) fn new(caller: Caller) -> Self {
        Self { caller, ..Self::default() }
    }

    pub(super) fn caller(&self) -> &Caller {
        &self.caller
    }

    pub(super) fn is_listening(&self) -> bool {
        self.key.is_some()
    }

    /// Keeps the context of a request, by which rules judge the changes that come after it.
    pub(super) fn note(&mut self, share: &Share, call: &Call, weight: impl FnOnce() -> usize) {
        // A call that has waited, or has had its answer, runs after requests that came later.
        if call.0.context.is_some() && call.0.id > self.latest_call {
            self.latest_call = call.0.id;
            self.set_context(&call.0.scope, share, call.0.context.clone(), weight());
        }
    }

    /// A context that there is no memory for still ends the one before, whose rights may have been wider.
    pub(super) fn set_context(
        &mut self,
        scope: &Scope,
        share: &Share,
        context: TransportContext,
        weight: usize,
    ) {
        self.charge = share.keep();
        self.caller.context = context.filter(|_| self.charge.grow(weight).is_ok());
        if self.is_listening() {
            scope.inbox.set_caller(self.caller.clone());
        }
    }

    pub(super) fn forget_context(&mut self) {
        (self.caller.context, self.charge) = Default::default();
    }

    pub(super) fn listen(&mut self, scope: &Scope, listens: bool) {
        let listeners = &scope.server.0.listeners;
        if listens {
            self.key.get_or_insert_with(|| {
                scope.inbox.set_caller(self.caller.clone());
                listeners.join(scope.inbox.clone())
            });
        } else if let Some(key) = self.key.take() {
            listeners.leave(key);
        }
    }
}
