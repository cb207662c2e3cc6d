//! Answering the requests that need no handler.
//!
//! An answer is first worked out, which changes nothing, and then given, which makes it take effect.
//! A session that intercepts lets its owner come between the two.

use mcp_proto::{Object, RpcError};

use super::Session;
use crate::{
    CallId, Time,
    server::{
        handshake::{describe, discovered, log_level, welcome},
        outbox::ReplyTo,
        own::Own,
        request::Request,
        subscriptions::grant,
    },
};

impl Session {
    /// Has the requests that the session answers itself handed out as [`Event::Run`] too, for
    /// middleware to see. [`Self::own_answer`] then tells them from the rest.
    ///
    /// Such a request takes effect only when it is [finished](Self::finish) with a result, and the
    /// calls that came after a handshake, a subscription or a new log level wait for that.
    ///
    /// [`Event::Run`]: crate::server::Event::Run
    pub fn set_intercepting(&mut self, intercepts: bool) {
        self.intercepts = intercepts;
    }

    /// What the session would answer to a call that it has handed out, if it is one of its own. The
    /// answer to `subscriptions/listen` is its acknowledgement.
    pub fn own_answer(&self, id: CallId) -> Option<Result<Object, RpcError>> {
        self.calls.own(id).map(|(own, request)| self.work_out(own, request))
    }

    /// Later requests are read by a handshake at once, since their revision depends on it.
    pub(super) fn begin(&mut self, own: &Own, request: &mut Request) {
        if let Own::Initialize = own {
            let kept = self.out.outbox.payer().kept_sibling();
            self.handshake.propose(request.version, &request.params, kept);
            request.initialize = self.handshake.context(request.version);
        }
    }

    pub(super) fn work_out(&self, own: &Own, request: &Request) -> Result<Object, RpcError> {
        let (options, offer) = (&*self.out.options, self.offer);
        match own {
            Own::Discover => Ok(describe(options, offer)),
            Own::Initialize => Ok(welcome(options, offer, request.version)),
            Own::Ping => Ok(Object::new()),
            Own::SetLogLevel => log_level(request).map(|_| Object::new()),
            Own::Watch => {
                self.subscriptions.check_watch(options, offer, request).map(|_| Object::new())
            }
            Own::Listen => grant(options, offer, request, &request.params)
                .map(|filter| Object::new().with("notifications", filter)),
            Own::Refused(error) => Err(RpcError::clone(error)),
        }
    }

    pub(super) fn give(&mut self, own: &Own, to: ReplyTo, request: &Request, result: Object) {
        let done = match own {
            Own::Discover => {
                return self.out.send(&to, discovered(&to.id, request.version, result));
            }
            Own::Listen => {
                return self.subscriptions.listen(&mut self.out, self.offer, to, request, &result);
            }
            Own::Initialize => {
                self.handshake.accept();
                self.subscriptions.promise_lists(&self.out.options, self.offer, request.version);
                Ok(())
            }
            Own::SetLogLevel => log_level(request).map(|it| self.handshake.set_log_level(it)),
            Own::Watch => self.subscriptions.watch_resource(&self.out, self.offer, request),
            Own::Ping | Own::Refused(_) => Ok(()),
        };
        self.out.respond(&to, request, done.map(|()| result));
    }

    /// Ends a running call of the session's own with a result.
    pub(super) fn finish_own(&mut self, id: CallId, result: Object) {
        let Some((own, to, request)) = self.calls.take_own(id) else { return };
        self.give(&own, to, &request, result);
        if self.close_by.is_some() {
            self.subscriptions.end(&mut self.out);
        }
    }

    /// Takes back a handshake that has ended without a result, with the calls that relied on it.
    pub(super) fn withdraw_failed_handshake(&mut self, now: Time) {
        let Some(id) = self.handshake.pending.filter(|id| !self.calls.is_barrier(*id)) else {
            return;
        };
        self.handshake.withdraw();
        let error = RpcError::invalid_request("the `initialize` before this request failed");
        self.calls.refuse_legacy_after(now, &mut self.out, id, &error);
    }
}
