//! The probe for a server that is alive but wedged, which also keeps an HTTP session alive.

use alloc::format;

use mcp_proto::{ErrorCode, Object, method};

use super::{
    HealthCheck, Session,
    clock::Clock,
    table::{Call, Kind, Owner},
};
use crate::{Delivery, Error, ErrorKind, Time};

#[derive(Debug, Default)]
pub(super) struct Health {
    quiet_since: Time,
    /// A call has timed out since the server last spoke.
    suspected: bool,
    probe: Option<crate::CallId>,
    /// A probe has expired unsent since the server last spoke.
    stalled: bool,
    lacks_ping: bool,
}

impl Health {
    pub(super) fn heard(&mut self, now: Time) {
        (self.quiet_since, self.suspected, self.stalled) = (now, false, false);
    }

    pub(super) fn suspect(&mut self) {
        self.suspected = true;
    }
}

impl Session {
    /// The owner's check, or else the one that keeps the link's legacy session alive.
    fn health_check(&self) -> Option<HealthCheck> {
        let keepalive = self.traits.keepalive.filter(|_| !self.is_modern());
        let keepalive = keepalive.map(|idle| HealthCheck::new(idle, self.options.call_timeout));
        self.options.health_check.or(keepalive)
    }

    pub(super) fn health_timer(&self) -> Option<Time> {
        let check = self.health_check()?;
        let probing = self.health.probe.is_some_and(|probe| self.calls.contains(probe));
        let may_be_busy = self.calls.users() > 0 && !self.health.suspected;
        let interval = check.interval.max(core::time::Duration::from_millis(1));
        (self.server().is_some() && !probing && !may_be_busy)
            .then(|| self.health.quiet_since + interval)
    }

    pub(super) fn health_timeout(&mut self, now: Time) {
        let (Some(check), Some(due)) = (self.health_check(), self.health_timer()) else {
            return;
        };
        if due <= now {
            let pings = check.ping && !self.health.lacks_ping && !self.is_modern();
            let method = if pings { method::PING } else { method::LIST_TOOLS };
            // It has its timeout to be sent, and then again to be answered.
            let both = check.timeout.saturating_mul(2);
            let clock = Clock::new(now, check.timeout, both, self.options.input_timeout);
            let id = self.new_call_id();
            self.health.probe = Some(id);
            self.enqueue(
                now,
                id,
                Call::new(Owner::Health, Kind::Single, method, Object::new(), clock),
            );
        }
    }

    pub(super) fn health_result(&mut self, now: Time, outcome: Result<Object, Error>) {
        match outcome {
            Err(error) if error.kind() == ErrorKind::Timeout => {
                let why = match error.delivery() {
                    // The host may have been asleep. A second in a row shows a link that is stuck.
                    Delivery::NotSent if !core::mem::replace(&mut self.health.stalled, true) => {
                        return;
                    }
                    Delivery::NotSent => "it is not reading",
                    _ => "it did not answer in time",
                };
                let message = format!("the server failed its health check: {why}");
                self.lose(now, Error::new(ErrorKind::Disconnected, message));
                self.restart = true;
            }
            // Any answer shows life, and a link that broke is noticed by other means.
            outcome => {
                self.health.lacks_ping |=
                    outcome.is_err_and(|it| it.code() == Some(ErrorCode::METHOD_NOT_FOUND));
                self.health.heard(now);
            }
        }
    }
}
