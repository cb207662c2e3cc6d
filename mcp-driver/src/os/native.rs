//! The operating system that the program runs on.

use std::{io, sync::Arc};

use mcp_session::{Error, ErrorKind};

use super::{launch::prepare, platform, threads::Threads};
use crate::{
    process::{ChildConnector, Command, Spawned, System},
    reactor::Reactor,
    runtime::{BoxFuture, Runtime},
};

/// The real system, whose pipes this reactor watches.
#[derive(Debug)]
struct Native(Arc<dyn Reactor>);

impl ChildConnector {
    /// A connector whose children's pipes are watched by `reactor`.
    pub fn new(command: Command, reactor: impl Reactor) -> Self {
        Self::on_system(command, Arc::new(Native(Arc::new(reactor))))
    }
}

impl System for Native {
    fn runtime(&self) -> Arc<dyn Runtime> {
        self.0.runtime()
    }

    fn spawn(&self, command: &Command) -> Result<Spawned, Error> {
        let _span = tracing::debug_span!("mcp.spawn", program = ?command.program).entered();
        let (prepared, note) = prepare(command)?;
        let spawned = platform::spawn(prepared, command, &self.0);
        spawned.map(|spawned| Spawned { note, ..spawned }).map_err(|error| {
            let message =
                format!("the program {:?} could not be started: {error}", command.program);
            Error::new(ErrorKind::Connect, message).with_source(error)
        })
    }

    fn spawn_thread(&self, name: &str, work: BoxFuture<'static, ()>) -> io::Result<()> {
        Threads::start(name, work)
    }

    fn thread_timers(&self) -> Arc<dyn Runtime> {
        Arc::new(Threads)
    }
}
