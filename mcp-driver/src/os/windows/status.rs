//! How a Windows call says that it failed.

use std::{
    io,
    os::windows::io::{FromRawHandle, OwnedHandle},
};

use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};

/// The result of a call that returns 0 on failure.
pub(super) fn check(returned: i32) -> io::Result<()> {
    if returned == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// The result of a call that returns a handle.
///
/// # Safety
///
/// `handle` must be the result of a call that has just opened it.
pub(super) unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    check(i32::from(!handle.is_null() && handle != INVALID_HANDLE_VALUE))?;
    // SAFETY: it is valid, and by the contract above nothing else owns it.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}
