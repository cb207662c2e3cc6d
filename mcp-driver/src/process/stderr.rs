//! Where a child's stderr goes.

use std::{
    fmt,
    io::{self, IsTerminal, Write},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, LazyLock},
};

use mcp_proto::Printable;

use super::turns::Turns;
use crate::sync::Mutex;

/// What a stderr callback is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StderrOutput<'a> {
    /// The next bytes, which need not end at a line or a character.
    Bytes(&'a [u8]),
    /// This many bytes were dropped here because the sink lagged.
    Lost(u64),
}

type Callback = Box<dyn FnMut(StderrOutput<'_>) + Send>;

struct Sink {
    callback: Mutex<Callback>,
    /// It is `None` if the sink is the host's stderr.
    turns: Option<Turns>,
}

/// A global, since a process has one stderr.
static HOST_TURNS: LazyLock<Turns> = LazyLock::new(Turns::default);

/// Where a child's stderr goes. It is always read, and its tail is always kept.
///
/// A sink runs on a thread of its own, so it may block, fail or panic without harm to the
/// connection. Clones share one sink, as do a server's successive processes. What a sink has not
/// taken by the time the client has closed is dropped, and it is told how much.
///
/// ```
/// use mcp_driver::{Command, Stderr, StderrOutput};
///
/// let command = Command::new("my-server").stderr(Stderr::callback(|output| {
///     if let StderrOutput::Bytes(bytes) = output {
///         eprint!("{}", String::from_utf8_lossy(bytes));
///     }
/// }));
/// ```
#[derive(Clone)]
pub struct Stderr(Option<Arc<Sink>>);

impl Stderr {
    /// Sends it to the host's stderr. If that is a terminal, control characters are escaped.
    pub fn forward() -> Self {
        let callback = match io::stderr().is_terminal() {
            true => writing(Escaping::new(HostStderr)),
            false => writing(HostStderr),
        };
        Self::with(callback, None)
    }

    /// Keeps only its tail.
    pub fn discard() -> Self {
        Self(None)
    }

    /// Sends it to a writer, which is flushed after each write. Lost bytes are told in a line of text.
    pub fn writer(writer: impl Write + Send + 'static) -> Self {
        Self::with(writing(writer), Some(Turns::default()))
    }

    /// Sends it to a function. One that panics is not called again.
    pub fn callback(callback: impl FnMut(StderrOutput<'_>) + Send + 'static) -> Self {
        Self::with(Box::new(callback), Some(Turns::default()))
    }

    fn with(callback: Callback, turns: Option<Turns>) -> Self {
        Self(Some(Arc::new(Sink { callback: Mutex::new(callback), turns })))
    }

    /// The queue of those who have something for the sink, unless it discards.
    pub(super) fn turns(&self) -> Option<&Turns> {
        Some(self.0.as_ref()?.turns.as_ref().unwrap_or_else(|| &HOST_TURNS))
    }

    pub(super) fn discards(&self) -> bool {
        self.0.is_none()
    }

    /// Gives the sink a count of lost bytes and the bytes that follow them. It may block.
    pub(super) fn deliver(&self, lost: u64, bytes: &[u8]) {
        let Some(mut sink) = self.0.as_ref().map(|sink| sink.callback.lock()) else { return };
        let lost = (lost > 0).then_some(StderrOutput::Lost(lost));
        let outputs =
            lost.into_iter().chain((!bytes.is_empty()).then_some(StderrOutput::Bytes(bytes)));
        if catch_unwind(AssertUnwindSafe(|| outputs.for_each(&mut *sink))).is_err() {
            *sink = Box::new(|_| {});
        }
    }
}

impl fmt::Debug for Stderr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stderr").field("discards", &self.discards()).finish()
    }
}

fn writing(mut writer: impl Write + Send + 'static) -> Callback {
    Box::new(move |output| {
        let written = match output {
            StderrOutput::Bytes(bytes) => writer.write_all(bytes),
            StderrOutput::Lost(count) => writeln!(writer, "\n[{count} bytes of stderr were lost]"),
        };
        // There is nobody to tell, and the next write may do better.
        let _ = written.and_then(|()| writer.flush());
    })
}

/// The host's stderr. On Unix it goes around the standard library's lock, which a write that is
/// stuck would else keep from every other thread, even after the host has pointed stderr elsewhere.
struct HostStderr;

impl Write for HostStderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        #[cfg(unix)]
        return Ok(rustix::io::write(io::stderr(), bytes)?);
        #[cfg(not(unix))]
        return io::stderr().write(bytes);
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A writer that makes bytes [`Printable`]. It holds back an end that may be half a character.
#[derive(Debug)]
pub struct Escaping<W>(W, Vec<u8>);

impl<W> Escaping<W> {
    /// Escapes what goes to `writer`.
    pub fn new(writer: W) -> Self {
        Self(writer, Vec::new())
    }
}

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.extend_from_slice(bytes);
        let unfinished = self.1.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let whole: Vec<u8> = self.1.drain(..self.1.len() - unfinished).collect();
        self.0
            .write_all(Printable::lines(&String::from_utf8_lossy(&whole)).to_string().as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
