//! The life of a port, from accepting connections to the end of a shutdown.

use std::{io, time::Duration};

use mcp_session::Time;

use crate::accept::Skips;

/// How long connections are still served once the port has closed. Requests may be on their way,
/// and a client cannot tell whether one that met a closed connection has run.
const LINGER: Duration = Duration::from_millis(250);
/// The pause after a connection could not be accepted.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// The stages, in order. Only `Paused` leads back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Accepting,
    Paused(Time),
    /// Closing the port would reset the connections that the system has accepted for us.
    EmptyingBacklog,
    ClosingPort,
    Lingering(Time),
    StartingDrain,
    Draining(Time),
    Finished,
}

/// What is going on at the moment.
#[derive(Clone, Copy, Debug)]
pub(in crate::server) struct Load {
    pub(in crate::server) connections: usize,
    /// Whether a shutdown of the endpoint has begun, here or elsewhere.
    pub(in crate::server) is_draining: bool,
    /// Whether the endpoint has been drained of its requests, links and tasks.
    pub(in crate::server) is_idle: bool,
}

/// What to do before asking again.
#[derive(Debug)]
pub(in crate::server) enum Action {
    /// Wait for a connection, or for a change of the load. If there is none yet, call
    /// `handle_empty_backlog`.
    Accept,
    /// Accept a connection if there is one already, and else call `handle_empty_backlog`.
    AcceptWaiting,
    /// Wait for a change of the load, or until this time.
    Wait(Option<Time>),
    ClosePort,
    /// Shut the endpoint down, and close each connection when it is idle.
    Drain,
    /// Cut the connections that are left, and return this.
    Finish(io::Result<()>),
}

#[derive(Debug)]
pub(in crate::server) struct Serving {
    stage: Stage,
    max_connections: usize,
    shutdown_timeout: Duration,
    failure: Option<io::Error>,
    skips: Skips,
}

impl Serving {
    pub(in crate::server) fn new(max_connections: usize, shutdown_timeout: Duration) -> Self {
        Self {
            stage: Stage::Accepting,
            max_connections,
            shutdown_timeout,
            failure: None,
            skips: Skips::default(),
        }
    }

    pub(in crate::server) fn next(&mut self, now: Time, load: Load) -> Action {
        if load.is_draining {
            self.stop();
        }
        let has_room = load.connections < self.max_connections;
        match self.stage {
            Stage::Accepting if has_room => Action::Accept,
            Stage::Accepting => Action::Wait(None),
            Stage::Paused(end) => Action::Wait(Some(end)),
            Stage::EmptyingBacklog if has_room => Action::AcceptWaiting,
            Stage::EmptyingBacklog | Stage::ClosingPort => {
                self.stage = Stage::Lingering(now + LINGER);
                Action::ClosePort
            }
            Stage::Lingering(end) if load.connections > 0 => Action::Wait(Some(end)),
            Stage::Lingering(_) | Stage::StartingDrain => {
                self.stage = Stage::Draining(now + self.shutdown_timeout);
                Action::Drain
            }
            Stage::Draining(end) if load.connections > 0 || !load.is_idle => {
                Action::Wait(Some(end))
            }
            Stage::Draining(_) | Stage::Finished => {
                Action::Finish(self.failure.take().map_or(Ok(()), Err))
            }
        }
    }

    pub(in crate::server) fn is_stopping(&self) -> bool {
        !matches!(self.stage, Stage::Accepting | Stage::Paused(_))
    }

    /// Begins the shutdown, unless it has begun.
    pub(in crate::server) fn stop(&mut self) {
        if !self.is_stopping() {
            self.stage = Stage::EmptyingBacklog;
        }
    }

    pub(in crate::server) fn handle_accepted(&mut self) {
        self.skips.reset();
    }

    pub(in crate::server) fn handle_empty_backlog(&mut self) {
        self.skips.reset();
        if self.stage == Stage::EmptyingBacklog {
            self.stage = Stage::ClosingPort;
        }
    }

    pub(in crate::server) fn handle_accept_error(&mut self, now: Time, error: &io::Error) {
        if self.skips.skip(error) {
            return;
        }
        self.stage = if self.is_stopping() {
            Stage::ClosingPort
        } else if error.kind() == io::ErrorKind::InvalidInput {
            let message = format!("the socket no longer listens: {error}");
            self.failure = Some(io::Error::new(error.kind(), message));
            Stage::ClosingPort
        } else {
            // Descriptors run out and come back, and that is no reason to stop.
            tracing::warn!(%error, "a connection could not be accepted");
            Stage::Paused(now + ACCEPT_PAUSE)
        };
    }

    /// Lets time pass. It does no harm to call it early.
    pub(in crate::server) fn handle_timeout(&mut self, now: Time) {
        self.stage = match self.stage {
            Stage::Paused(end) if end <= now => Stage::Accepting,
            Stage::Lingering(end) if end <= now => Stage::StartingDrain,
            Stage::Draining(end) if end <= now => Stage::Finished,
            stage => stage,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::accept::MAX_SKIPS;

    const TIMEOUT: Duration = Duration::from_secs(15);

    fn load(connections: usize) -> Load {
        Load { connections, is_draining: false, is_idle: connections == 0 }
    }

    #[test]
    fn shutdown_empties_the_backlog_lingers_and_drains_within_its_bounds() {
        let (mut serving, start) = (Serving::new(2, TIMEOUT), Time::ZERO);
        assert!(matches!(serving.next(start, load(2)), Action::Wait(None)));
        serving.stop();
        assert!(matches!(serving.next(start, load(1)), Action::AcceptWaiting));
        assert!(matches!(serving.next(start, load(2)), Action::ClosePort));

        let lingered = start + LINGER;
        serving.handle_timeout(start);
        assert!(matches!(serving.next(start, load(1)), Action::Wait(Some(it)) if it == lingered));
        serving.handle_timeout(lingered);
        assert!(matches!(serving.next(lingered, load(1)), Action::Drain));

        let (end, busy) = (lingered + TIMEOUT, Load { is_idle: false, ..load(0) });
        assert!(matches!(serving.next(lingered, busy), Action::Wait(Some(it)) if it == end));
        serving.handle_timeout(end);
        assert!(matches!(serving.next(end, load(1)), Action::Finish(Ok(()))));
    }

    #[test]
    fn failed_accept_pauses_unless_the_socket_no_longer_listens() {
        let (mut serving, now) = (Serving::new(2, TIMEOUT), Time::ZERO);
        serving.handle_accept_error(now, &io::Error::other("too many open files"));
        let Action::Wait(Some(end)) = serving.next(now, load(0)) else { panic!() };
        serving.handle_timeout(end);
        assert!(matches!(serving.next(end, load(0)), Action::Accept));

        for reset in [io::ErrorKind::InvalidInput, io::ErrorKind::ConnectionAborted] {
            serving.handle_accept_error(end, &reset.into());
            assert!(matches!(serving.next(end, load(0)), Action::Accept));
        }

        let einval = if cfg!(windows) { 10022 } else { 22 };
        serving.handle_accept_error(end, &io::Error::from_raw_os_error(einval));
        assert!(matches!(serving.next(end, load(0)), Action::ClosePort));
        assert!(matches!(serving.next(end, load(0)), Action::Drain));
        assert!(matches!(serving.next(end, load(0)), Action::Finish(Err(_))));
    }

    /// Fails as many accepts as may be skipped in a row.
    fn skip_most(serving: &mut Serving, kind: io::ErrorKind) {
        for _ in 0..MAX_SKIPS {
            serving.handle_accept_error(Time::ZERO, &kind.into());
            let action = serving.next(Time::ZERO, load(0));
            assert!(matches!(action, Action::Accept | Action::AcceptWaiting), "{action:?}");
        }
    }

    #[test]
    fn listener_that_only_fails_neither_spins_nor_holds_up_a_shutdown() {
        use io::ErrorKind::{ConnectionAborted, InvalidInput};
        for (kind, stops, stage, has_failed) in [
            (ConnectionAborted, false, Stage::Paused(Time::ZERO + ACCEPT_PAUSE), false),
            (InvalidInput, false, Stage::ClosingPort, true),
            (ConnectionAborted, true, Stage::ClosingPort, false),
            (InvalidInput, true, Stage::ClosingPort, false),
        ] {
            let mut serving = Serving::new(2, TIMEOUT);
            if stops {
                serving.stop();
            }
            skip_most(&mut serving, kind);
            serving.handle_accept_error(Time::ZERO, &kind.into());
            assert_eq!((serving.stage, serving.failure.is_some()), (stage, has_failed), "{kind}");
        }
    }

    #[test]
    fn good_accept_or_empty_backlog_starts_the_count_of_skips_again() {
        for recover in [Serving::handle_accepted, Serving::handle_empty_backlog] {
            let mut serving = Serving::new(2, TIMEOUT);
            skip_most(&mut serving, io::ErrorKind::InvalidInput);
            recover(&mut serving);
            skip_most(&mut serving, io::ErrorKind::InvalidInput);
        }
    }
}
