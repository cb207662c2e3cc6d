//! Moving a server's own stdin and stdout to private handles.

use std::{
    fs::File,
    io,
    os::windows::io::{AsHandle, AsRawHandle},
};

use windows_sys::Win32::{
    Foundation::{GetHandleInformation, HANDLE_FLAG_INHERIT, SetHandleInformation},
    System::Console::{STD_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle},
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
    originals: [Original; 2],
    _null: File,
}

impl Claim {
    pub(crate) fn new() -> io::Result<Self> {
        let claim = Self {
            stdin: io::stdin().as_handle().try_clone_to_owned()?.into(),
            stdout: io::stdout().as_handle().try_clone_to_owned()?.into(),
            originals: [Original::hide(io::stdin()), Original::hide(io::stdout())],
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
        let _ = set(STD_INPUT_HANDLE, self.originals[0].handle);
        let _ = set(STD_OUTPUT_HANDLE, self.originals[1].handle);
    }
}

/// A standard handle, which no child inherits until this is dropped. A child gets every handle that
/// can be inherited, whatever its own streams are, and would hold the protocol's pipes open.
struct Original {
    /// An address, so that this can be sent between threads.
    handle: usize,
    flags: u32,
}

impl Original {
    fn hide(stream: impl AsRawHandle) -> Self {
        let (handle, mut flags) = (stream.as_raw_handle(), 0);
        // SAFETY: they touch only the handle's flags, and fail if it is not open.
        unsafe {
            GetHandleInformation(handle, &mut flags);
            SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0);
        }
        Self { handle: handle as usize, flags }
    }
}

impl Drop for Original {
    fn drop(&mut self) {
        // SAFETY: as above.
        unsafe { SetHandleInformation(self.handle as _, HANDLE_FLAG_INHERIT, self.flags) };
    }
}

fn set(which: STD_HANDLE, handle: usize) -> io::Result<()> {
    // SAFETY: it only stores the handle, which stays open for as long as it is stored.
    check(unsafe { SetStdHandle(which, handle as _) })
}
