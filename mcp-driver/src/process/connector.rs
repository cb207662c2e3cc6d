//! Starting a child for each link.

use std::{fmt, sync::Arc};

use mcp_proto::Limits;

use super::{child::ChildTransport, command::Command, forwarder::StderrForwarder, system::System};
use crate::{
    clock::Clock,
    runtime::Runtime,
    transport::{Connecting, Connector},
};

/// A connector that starts a [`Command`] for each link. The stdio crates make one for their runtime.
pub struct ChildConnector {
    command: Command,
    system: Arc<dyn System>,
    forwarder: Arc<StderrForwarder>,
}

impl ChildConnector {
    #[doc(hidden)]
    pub fn on_system(command: Command, system: Arc<dyn System>) -> Self {
        let (sink, limit) = (command.stderr.clone(), command.stderr_backlog);
        let forwarder = Arc::new(StderrForwarder::new(sink, limit, system.clone()));
        Self { command, system, forwarder }
    }
}

impl Connector for ChildConnector {
    fn runtime(&self) -> Arc<dyn Runtime> {
        self.system.runtime()
    }

    fn connect(&mut self, runtime: Arc<dyn Runtime>, limits: Limits) -> Connecting {
        let link = self.system.spawn(&self.command).map(|spawned| {
            let (system, forwarder) = (self.system.clone(), self.forwarder.clone());
            let clock = Clock::new(runtime);
            Box::new(ChildTransport::new(&self.command, spawned, limits, clock, system, forwarder))
                as _
        });
        Box::pin(std::future::ready(link))
    }

    fn child_command(&self) -> Option<(Command, Arc<dyn System>)> {
        Some((self.command.clone(), self.system.clone()))
    }
}

impl fmt::Debug for ChildConnector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChildConnector").field("command", &self.command).finish_non_exhaustive()
    }
}
