//! What the tests ask of Windows that the standard library has no call for.

#![allow(unsafe_code)]

use std::{
    io,
    os::windows::{
        ffi::OsStrExt,
        io::{AsRawHandle, FromRawHandle, OwnedHandle},
    },
    path::Path,
    ptr, slice,
};

use windows_sys::Win32::{
    Foundation::{
        CloseHandle, DuplicateHandle, HANDLE_FLAG_INHERIT, LocalFree, SetHandleInformation,
        WAIT_TIMEOUT,
    },
    Security::{
        Authorization::{ConvertSecurityDescriptorToStringSecurityDescriptorW, SDDL_REVISION_1},
        DACL_SECURITY_INFORMATION, GetFileSecurityW, OWNER_SECURITY_INFORMATION,
    },
    System::Console::FreeConsole,
    System::Threading::{
        GetCurrentProcess, OpenProcess, PROCESS_DUP_HANDLE, PROCESS_SYNCHRONIZE,
        WaitForSingleObject,
    },
};

fn open(pid: u32, access: u32) -> Option<OwnedHandle> {
    // SAFETY: it takes plain integers, and a handle that it returns is ours.
    unsafe {
        let handle = OpenProcess(access, 0, pid);
        (!handle.is_null()).then(|| OwnedHandle::from_raw_handle(handle))
    }
}

/// Whether a process has this id and has not exited.
pub fn is_running(pid: u32) -> bool {
    // SAFETY: the handle is open.
    open(pid, PROCESS_SYNCHRONIZE)
        .is_some_and(|it| unsafe { WaitForSingleObject(it.as_raw_handle(), 0) } == WAIT_TIMEOUT)
}

/// Keeps this process's id from being used again while the test's process lives, by giving that a
/// handle. Windows would soon give the id to a process of another test.
pub fn reserve_own_id(test: u32) {
    let Some(test) = open(test, PROCESS_DUP_HANDLE) else { return };
    // SAFETY: both handles are open, and it writes one handle.
    unsafe {
        let (own, mut copy) = (GetCurrentProcess(), ptr::null_mut());
        DuplicateHandle(own, own, test.as_raw_handle(), &mut copy, PROCESS_SYNCHRONIZE, 0, 0);
    }
}

/// Lets a child have this process's standard streams only if it is given them, as on Unix.
pub fn keep_streams_private() {
    for stream in [&io::stdin() as &dyn AsRawHandle, &io::stdout(), &io::stderr()] {
        // SAFETY: it touches only the handle's flags.
        unsafe { SetHandleInformation(stream.as_raw_handle(), HANDLE_FLAG_INHERIT, 0) };
    }
}

/// Leaves the console, whose host under Wine holds the pipes of the process that it was made for.
pub fn leave_console() {
    // SAFETY: it takes nothing, and the standard streams are not the console's.
    unsafe { FreeConsole() };
}

/// Closes stdout. Nothing may be printed afterwards.
pub fn close_stdout() {
    leave_console();
    // SAFETY: no Rust value owns the handle.
    unsafe { CloseHandle(io::stdout().as_raw_handle()) };
}

/// A file's owner and access list, in the security descriptor definition language.
pub fn security_of(file: &Path) -> String {
    let name: Vec<_> = file.as_os_str().encode_wide().chain([0]).collect();
    let (mut buffer, mut text, mut length) = ([0_u64; 512], ptr::null_mut(), 0);
    let (size, descriptor) = (size_of_val(&buffer) as u32, buffer.as_mut_ptr().cast());
    let parts = OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION;
    // SAFETY: the name ends in a NUL, the buffer has that size, and the text is freed once it is copied.
    unsafe {
        assert_ne!(GetFileSecurityW(name.as_ptr(), parts, descriptor, size, &mut 0), 0);
        let convert = ConvertSecurityDescriptorToStringSecurityDescriptorW;
        assert_ne!(convert(descriptor, SDDL_REVISION_1, parts, &mut text, &mut length), 0);
        let copy = String::from_utf16_lossy(slice::from_raw_parts(text, length as usize));
        LocalFree(text.cast());
        copy.trim_end_matches('\0').into()
    }
}
