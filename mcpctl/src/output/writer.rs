//! The threads that write stdout and stderr. No other thread can be held up by their readers.

use std::{
    io::{self, IsTerminal, Write},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use mcp_driver::internal::{Monitor, Mutex};
use smol::{
    Timer,
    future::{block_on, or},
};

use super::{
    queue::{Item, Queue},
    screen::{OURS, Screen},
};

const MAX_NOTE_BYTES: usize = 16 << 20;
/// At the exit, a reader that has not taken a piece in this time is given up on.
const PATIENCE: Duration = Duration::from_secs(2);
const PIECE: usize = 4096;

pub(super) static STDERR: LazyLock<Writer> = LazyLock::new(Writer::new);
/// Where both lead to one place they share a writer, which keeps notes and results in order.
pub(super) static STDOUT: LazyLock<&Writer> = LazyLock::new(|| {
    static OWN: LazyLock<Writer> = LazyLock::new(Writer::new);
    if are_one_file() { &STDERR } else { &OWN }
});
/// Whoever writes to stderr holds this meanwhile.
static SCREEN: LazyLock<Mutex<Screen>> =
    LazyLock::new(|| Mutex::new(Screen::new(io::stderr().is_terminal())));

pub(super) struct Writer {
    state: Monitor<State>,
    /// It counts the pieces that have been written, which tells a slow reader from a stuck one.
    pieces: AtomicU64,
}

struct State {
    queue: Queue,
    is_writing: bool,
    /// The bytes of results that are queued or being written.
    unprinted: usize,
    /// Why a result could not be written. No later one is tried.
    failure: Option<Arc<io::Error>>,
}

impl State {
    fn outcome(&self) -> io::Result<()> {
        self.failure.clone().map_or(Ok(()), |error| Err(io::Error::new(error.kind(), error)))
    }
}

pub(crate) fn start() -> io::Result<()> {
    let own = Some(*STDOUT).filter(|it| !it.has_stderr());
    own.into_iter().chain([&*STDERR]).try_for_each(|writer| {
        thread::Builder::new().name("mcpctl-output".into()).spawn(|| writer.run()).map(drop)
    })
}

impl Writer {
    fn new() -> Self {
        let queue = Queue::new(MAX_NOTE_BYTES);
        let state = State { queue, is_writing: false, unprinted: 0, failure: None };
        Self { state: Monitor::new(state), pieces: AtomicU64::new(0) }
    }

    /// Queues an item, and says whether all results so far could be written.
    pub(super) fn push(&self, item: Item) -> io::Result<()> {
        self.state.update(|state| {
            state.unprinted += item.result_bytes();
            state.queue.push(item);
            state.outcome()
        })
    }

    /// Waits until every result is written.
    pub(super) async fn printed(&self) -> io::Result<()> {
        self.state.wait_until(|state| (state.unprinted == 0).then(|| state.outcome())).await
    }

    /// Waits until all is written, but only for as long as the reader keeps reading.
    pub(super) async fn drain(&self) {
        let is_idle = |state: &mut State| state.queue.is_empty() && !state.is_writing;
        let stuck = async {
            let mut seen = None;
            while seen.replace(self.pieces.load(Relaxed)) != seen {
                Timer::after(PATIENCE).await;
            }
        };
        or(self.state.wait_until(|state| is_idle(state).then_some(())), stuck).await;
    }

    fn has_stderr(&self) -> bool {
        std::ptr::eq(self, &*STDERR)
    }

    fn run(&self) {
        loop {
            let ((item, lost), has_failed) = block_on(self.state.wait_until(|state| {
                let next = state.queue.pop()?;
                state.is_writing = true;
                Some((next, state.failure.is_some()))
            }));
            let mut failure = None;
            match &item {
                Item::Result(_) if has_failed => {}
                Item::Result(text) => failure = self.write_result(text).err(),
                Item::Note(text) => write_note(text),
                Item::Progress(text) => write_stderr(|screen| screen.progress(text)),
                Item::Prompt(text) => write_stderr(|screen| screen.prompt(text)),
            }
            if lost > 0 {
                write_note(&format!("{OURS} {lost} notes were lost, since stderr was not read\n"));
            }
            self.state.update(|state| {
                state.is_writing = false;
                state.unprinted -= item.result_bytes();
                state.failure = state.failure.take().or(failure.map(Arc::new));
            });
        }
    }

    fn write_result(&self, text: &str) -> io::Result<()> {
        let mut screen = self.has_stderr().then(|| SCREEN.lock());
        if let Some(screen) = &mut screen {
            let _ = self.write(io::stderr(), &screen.fresh_line());
        }
        self.write(io::stdout().lock(), text.as_bytes())
    }

    fn write(&self, mut file: impl Write, bytes: &[u8]) -> io::Result<()> {
        for piece in bytes.chunks(PIECE) {
            file.write_all(piece)?;
            self.pieces.fetch_add(1, Relaxed);
        }
        file.flush()
    }
}

fn write_note(text: &str) {
    write_stderr(|screen| [&screen.fresh_line(), text.as_bytes()].concat());
}

/// It blocks. A failure has nowhere to be told.
pub(super) fn write_stderr(bytes: impl FnOnce(&mut Screen) -> Vec<u8>) {
    let mut screen = SCREEN.lock();
    let bytes = [bytes(&mut screen), screen.restore_prompt()].concat();
    let _ = STDERR.write(io::stderr(), &bytes);
}

#[cfg(unix)]
fn are_one_file() -> bool {
    use std::{
        fs::File,
        os::{
            fd::{AsFd, BorrowedFd},
            unix::fs::MetadataExt,
        },
    };
    let identity = |fd: BorrowedFd<'_>| {
        let file = File::from(fd.try_clone_to_owned().ok()?).metadata().ok()?;
        Some((file.dev(), file.ino()))
    };
    identity(io::stdout().as_fd()).is_some_and(|out| identity(io::stderr().as_fd()) == Some(out))
}

#[cfg(not(unix))]
fn are_one_file() -> bool {
    io::stdout().is_terminal() && io::stderr().is_terminal()
}
