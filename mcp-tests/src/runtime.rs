//! Either runtime behind one interface.

use std::{sync::Arc, thread::JoinHandle};

use mcp_driver::{Command, Connector, Smol, Tokio};

use crate::socket::{SmolSocket, Socket, TokioSocket};

/// A private runtime on a thread of its own, which shuts down when this is dropped.
#[derive(Debug)]
pub enum Runtime {
    /// tokio.
    Tokio(tokio::runtime::Runtime),
    /// smol.
    Smol(Executor),
}

/// A smol executor with its thread.
#[derive(Debug)]
pub struct Executor {
    executor: Arc<smol::Executor<'static>>,
    stop: smol::channel::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Executor {
    fn drop(&mut self) {
        self.stop.close();
        self.thread.take().map(JoinHandle::join);
    }
}

impl Runtime {
    /// Starts `tokio` or `smol`.
    pub fn start(name: &str) -> Self {
        if name == "tokio" {
            return Self::Tokio(
                tokio::runtime::Builder::new_multi_thread()
                    .worker_threads(1)
                    .enable_all()
                    .build()
                    .unwrap(),
            );
        }
        assert_eq!(name, "smol");
        let (executor, (stop, stopped)) =
            (Arc::new(smol::Executor::new()), smol::channel::bounded(1));
        let running = executor.clone();
        let thread =
            std::thread::spawn(move || smol::block_on(running.run(stopped.recv())).unwrap_or(()));
        Self::Smol(Executor { executor, stop, thread: Some(thread) })
    }

    /// Its name.
    pub fn name(&self) -> &'static str {
        if let Self::Tokio(_) = self { "tokio" } else { "smol" }
    }

    /// Runs a future on the calling thread.
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        match self {
            Self::Tokio(runtime) => runtime.block_on(future),
            Self::Smol(_) => smol::block_on(future),
        }
    }

    /// Runs a task on the runtime's thread.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        match self {
            Self::Tokio(runtime) => drop(runtime.spawn(task)),
            Self::Smol(smol) => smol.executor.spawn(task).detach(),
        }
    }

    /// A connector to a child.
    pub fn child(&self, command: Command) -> Box<dyn Connector> {
        match self {
            Self::Tokio(_) => self.own(mcp_stdio_tokio::child(command)),
            Self::Smol(_) => self.own(mcp_stdio_smol::child(command)),
        }
    }

    /// A connector to this process's stdin and stdout.
    pub fn stdio(&self) -> Box<dyn Connector> {
        match self {
            Self::Tokio(_) => self.own(mcp_stdio_tokio::stdio()),
            Self::Smol(_) => self.own(mcp_stdio_smol::stdio()),
        }
    }

    /// A connector over a socket.
    pub fn socket(&self, socket: Socket) -> Box<dyn Connector> {
        socket.set_nonblocking(true).unwrap();
        match self {
            Self::Tokio(runtime) => {
                let _context = runtime.enter();
                let (reader, writer) = TokioSocket::from_std(socket).unwrap().into_split();
                self.own(mcp_stdio_tokio::streams(reader, writer))
            }
            Self::Smol(_) => {
                let socket = SmolSocket::try_from(socket).unwrap();
                self.own(mcp_stdio_smol::streams(socket.clone(), socket))
            }
        }
    }

    /// A connector to a server in this process.
    pub fn in_memory(&self, server: &mcp_driver::Server) -> Box<dyn Connector> {
        self.own(mcp_stdio_smol::in_memory(server))
    }

    /// Any connector, on this runtime.
    pub fn own(&self, connector: impl Connector) -> Box<dyn Connector> {
        match self {
            Self::Tokio(runtime) => Box::new(connector.on(Tokio::from(runtime.handle().clone()))),
            Self::Smol(smol) => Box::new(connector.on(Smol::from(&smol.executor))),
        }
    }
}
