//! Moving a server's own stdin and stdout to private handles.

use std::{
    fs::File,
    io,
    os::windows::io::{AsHandle, AsRawHandle},
};

use windows_sys::Win32::System::Console::{
    STD_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle,
};

use super::status::check;
use crate::{
    os::flush::flush_stdout,
    reactor::Reactor,
    stream::{ByteRead, ByteWrite, ThreadReader, ThreadWriter},
};

/// While it lives, the standard input handle is the null device and the output handle is stderr.
/// The C runtime keeps its own copies, which this does not reach.
pub(crate) struct Claim {
    stdin: File,
    stdout: File,
    /// The handles to put back, as addresses so that this can be sent between threads.
    originals: [usize; 2],
    _null: File,
}

impl Claim {
    pub(crate) fn new() -> io::Result<Self> {
        let claim = Self {
            stdin: io::stdin().as_handle().try_clone_to_owned()?.into(),
            stdout: io::stdout().as_handle().try_clone_to_owned()?.into(),
            originals: [
                io::stdin().as_raw_handle() as usize,
                io::stdout().as_raw_handle() as usize,
            ],
            _null: File::open("NUL")?,
        };
        set(STD_INPUT_HANDLE, claim._null.as_raw_handle() as usize)?;
        set(STD_OUTPUT_HANDLE, io::stderr().as_raw_handle() as usize)?;
        Ok(claim)
    }

    pub(crate) fn reader(&self, _: &dyn Reactor) -> io::Result<Box<dyn ByteRead>> {
        Ok(Box::new(ThreadReader::new(self.stdin.try_clone()?)?))
    }

    pub(crate) fn writer(&self, _: &dyn Reactor) -> io::Result<Box<dyn ByteWrite>> {
        Ok(Box::new(ThreadWriter::new(self.stdout.try_clone()?)?))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        flush_stdout();
        let _ = set(STD_INPUT_HANDLE, self.originals[0]);
        let _ = set(STD_OUTPUT_HANDLE, self.originals[1]);
    }
}

fn set(which: STD_HANDLE, handle: usize) -> io::Result<()> {
    // SAFETY: it only stores the handle, which stays open for as long as it is stored.
    check(unsafe { SetStdHandle(which, handle as _) })
}
