//! The lines of stdin.

use std::{
    io::{self, BufRead, Read},
    thread,
};

use mcp_driver::Limits;
use smol::channel::{self, Receiver};

pub(crate) fn longest_line() -> usize {
    Limits::default().message_size()
}

/// A blocked read cannot be cancelled, so it is left on a thread that the exit does not wait for.
pub(crate) fn read_lines() -> io::Result<Receiver<io::Result<Vec<u8>>>> {
    let (sender, lines) = channel::bounded(1);
    thread::Builder::new().spawn(move || {
        let mut stdin = io::stdin().lock();
        while let Some(line) = read_line(&mut stdin).transpose()
            && sender.send_blocking(line).is_ok()
        {}
    })?;
    Ok(lines)
}

/// Of a line that is too long, gives only enough to show that it is.
fn read_line(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    input.by_ref().take(longest_line() as u64 + 1).read_until(b'\n', &mut line)?;
    if line.len() > longest_line() && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
    }
    Ok(Some(line).filter(|line| !line.is_empty()))
}
