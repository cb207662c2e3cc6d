//! Our stdout and stderr. Writing never blocks, and a server's words cannot steer a terminal or pass
//! for ours.

mod queue;
mod screen;
mod writer;

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
    sync::LazyLock,
};

use mcp_driver::{Printable, Stderr, internal::Escaping, types::Progress};

pub(crate) use self::writer::start;
use self::{
    queue::Item,
    screen::OURS,
    writer::{STDERR, STDOUT, write_stderr},
};

/// Prints text and ends its line. For a program it is exact, and for a terminal it is escaped.
///
/// The text waits in memory for its reader, so a loop that prints must wait for [`printed`].
pub(crate) fn print(text: impl Display) -> io::Result<()> {
    let mut text = text.to_string();
    if io::stdout().is_terminal() {
        text = Printable::lines(&text).to_string();
    }
    if !text.ends_with('\n') {
        text.push('\n');
    }
    STDOUT.push(Item::Result(text))
}

/// Waits until stdout has taken all that was printed, however long that takes.
pub(crate) async fn printed() -> io::Result<()> {
    STDOUT.printed().await
}

/// Writes a note of our own on stderr. Only its first line begins at the margin.
pub(crate) fn note(text: impl Display) {
    let text = Printable::lines(&text.to_string()).to_string().replace('\n', "\n  ");
    let _ = STDERR.push(Item::Note([OURS, " ", &text, "\n"].concat()));
}

/// Where the stderr of every server goes, when it is shown.
pub(crate) fn server_stderr() -> Stderr {
    static SINK: LazyLock<Stderr> = LazyLock::new(|| match io::stderr().is_terminal() {
        true => Stderr::writer(Escaping::new(ServerStderr)),
        false => Stderr::writer(ServerStderr),
    });
    SINK.clone()
}

/// The library calls it on a thread that may block.
struct ServerStderr;

impl Write for ServerStderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        write_stderr(|screen| screen.server(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes what is left before the exit, for as long as its readers keep reading.
pub(crate) fn finish() {
    // This erases a report of progress too.
    let _ = STDERR.push(Item::Prompt(String::new()));
    smol::block_on(smol::future::zip(STDOUT.drain(), STDERR.drain()));
}

/// Prints rows under a header, with the first line of each cell.
pub(crate) fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let cell = |text: String| {
        Printable::line(text.trim_start().lines().next().unwrap_or_default()).to_string()
    };
    let rows: Vec<_> =
        [header.map(String::from)].into_iter().chain(rows).map(|row| row.map(cell)).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default().min(64)
    });
    rows.iter().try_for_each(|row| {
        let cells: Vec<_> =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        print(cells.join("  ").trim_end())
    })
}

/// One line on a terminal that each report of progress replaces, and that is erased when dropped.
pub(crate) struct ProgressLine(bool);

impl ProgressLine {
    pub(crate) fn new() -> Self {
        Self(false)
    }

    pub(crate) fn show(&mut self, progress: &Progress) {
        if io::stderr().is_terminal() {
            let total =
                progress.total.as_ref().map(|total| format!("/{total}")).unwrap_or_default();
            let message = Printable::line(progress.message.as_deref().unwrap_or_default());
            let line = format!("[{}{total}] {message}", progress.progress);
            let _ = STDERR.push(Item::Progress(format!("{line:.79}")));
            self.0 = true;
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        if self.0 {
            let _ = STDERR.push(Item::Progress(String::new()));
        }
    }
}

/// Asks for a line of input, until it is dropped.
pub(crate) struct Prompt(());

impl Prompt {
    pub(crate) fn show(text: &str) -> Self {
        // It must fit on one line to be erased. It is indented, since it may be a server's words.
        let text = format!("{:.60}>", Printable::line(text).to_string());
        match io::stderr().is_terminal() {
            true => drop(STDERR.push(Item::Prompt(format!("  {text} ")))),
            false => note(text),
        }
        Self(())
    }
}

impl Drop for Prompt {
    fn drop(&mut self) {
        let _ = STDERR.push(Item::Prompt(String::new()));
    }
}
