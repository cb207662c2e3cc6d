//! What the code for processes needs from the operating system, which a simulation replaces.

use std::{
    fmt, io,
    sync::Arc,
    task::{Context, Poll},
};

use mcp_session::{
    Descendant, Error, Exit,
    child::{Group, Reader},
};

use super::command::Command;
use crate::{
    runtime::{BoxFuture, Runtime},
    stream::{ByteRead, ByteWrite},
};

/// An operating system. Its methods make system calls, and decide nothing.
pub trait System: fmt::Debug + Send + Sync + 'static {
    /// The runtime whose reactor watches its pipes.
    fn runtime(&self) -> Arc<dyn Runtime>;

    /// Starts a child in a process group of its own.
    ///
    /// # Errors
    ///
    /// If the program cannot be found or started.
    fn spawn(&self, command: &Command) -> Result<Spawned, Error>;

    /// Runs a future on a thread of its own, which outlives every runtime.
    ///
    /// # Errors
    ///
    /// If the system has no thread to spare.
    fn spawn_thread(&self, name: &str, work: BoxFuture<'static, ()>) -> io::Result<()>;

    /// The timers for the futures of [`Self::spawn_thread`].
    fn thread_timers(&self) -> Arc<dyn Runtime>;

    /// Makes a call that may block such a thread, for which a simulation lets time pass.
    fn block_in(&self, call: Box<dyn FnOnce() + Send>) -> BoxFuture<'static, ()> {
        Box::pin(async { call() })
    }
}

/// A child that has just started, with our ends of its pipes.
#[expect(missing_docs, missing_debug_implementations)]
pub struct Spawned {
    pub process: Box<dyn Process>,
    pub stdin: Box<dyn PipeWriter>,
    pub stdout: Box<dyn PipeReader>,
    pub stderr: Box<dyn PipeReader>,
    /// See [`LinkTraits::start_note`](mcp_session::LinkTraits::start_note).
    pub note: Option<&'static str>,
}

/// Something that a reactor watches.
pub trait Watched: Send {
    /// Stops using the reactor, whose runtime is going. From now on it is polled without being woken.
    fn leave_reactor(&mut self) {}
}

/// A child with its group. Dropping it reaps the child, after a kill unless it has had its last
/// signal, so nothing can be signalled after the reap.
pub trait Process: Watched {
    /// Ready once the child has exited.
    fn poll_exit(&mut self, cx: &mut Context<'_>) -> Poll<Exit>;

    /// What is left of its group. While that is occupied, the task is woken when it may not be.
    fn poll_group(&mut self, cx: &mut Context<'_>) -> Group;

    /// Ready once the keeper has exited, or if there is none.
    fn poll_keeper(&mut self, cx: &mut Context<'_>) -> Poll<()>;

    /// Asks the group to end.
    fn terminate(&mut self);

    /// Asks the child alone to end, as some hosts do. By default its descendants are asked too.
    fn terminate_server(&mut self) {
        self.terminate();
    }

    /// Ends the group and the keeper.
    fn kill(&mut self);

    /// Ends the keeper alone.
    fn spare(&mut self);

    /// The descendants that have been asked or forced to end, where they are known.
    fn take_signalled(&mut self) -> Vec<Descendant> {
        Vec::new()
    }
}

/// Our end of a child's stdout or stderr.
pub trait PipeReader: ByteRead + Watched {
    /// Whether it has been read until empty since [`ByteRead::recheck`]. Where that cannot be
    /// known, only its end shows that all has been read.
    fn is_drained(&self) -> bool {
        false
    }
}

/// Our end of a child's stdin.
pub trait PipeWriter: ByteWrite + Watched {
    /// How many bytes are in the pipe and whether anyone can still read them, if the system says.
    fn unread(&self) -> Option<(u64, Reader)> {
        None
    }
}
