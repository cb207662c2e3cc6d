//! Files that only the user who made them can open.

use std::{
    fs::File,
    io,
    os::windows::{ffi::OsStrExt, io::AsRawHandle},
    path::Path,
    ptr,
};

use windows_sys::Win32::{
    Foundation::GENERIC_WRITE,
    Security::{
        ACL, ACL_REVISION, AddAccessAllowedAce, GetTokenInformation, InitializeAcl,
        InitializeSecurityDescriptor, SE_DACL_PROTECTED, SECURITY_ATTRIBUTES, SECURITY_DESCRIPTOR,
        SetSecurityDescriptorControl, SetSecurityDescriptorDacl, TOKEN_QUERY, TOKEN_USER,
        TokenUser,
    },
    Storage::FileSystem::{
        CreateFileW, FILE_ALL_ACCESS, FILE_ATTRIBUTE_NORMAL, FILE_SHARE_DELETE, FILE_SHARE_READ,
        FILE_SHARE_WRITE, OPEN_ALWAYS,
    },
    System::Threading::{GetCurrentProcess, OpenProcessToken},
};

use super::status::{check, own};

const DESCRIPTOR_REVISION: u32 = 1;

/// Aligned room for a structure that ends in one user's id, which has at most 68 bytes.
type Buffer = [usize; 32];
const BUFFER_SIZE: u32 = size_of::<Buffer>() as u32;

/// Opens a file for writing. If it is new, its access list names this process's user alone from the
/// start, and takes nothing from its folder's.
///
/// # Errors
///
/// If the system refuses.
pub fn open_private(path: &Path) -> io::Result<File> {
    let (name, mut token) = (wide(path)?, ptr::null_mut());
    // SAFETY: it writes one handle, which is then ours.
    let token = unsafe {
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        own(token)?
    };
    let (mut user, mut list) = (Buffer::default(), Buffer::default());
    let mut descriptor = SECURITY_DESCRIPTOR::default();
    let (user, list) = (user.as_mut_ptr(), list.as_mut_ptr().cast::<ACL>());
    let attributes = SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        lpSecurityDescriptor: (&raw mut descriptor).cast(),
        bInheritHandle: 0,
    };
    let descriptor = attributes.lpSecurityDescriptor;
    let sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    // SAFETY: each pointer leads to a local of the size that is given, which is filled in before it is
    // read. The name ends in a NUL, and the handle that the last call returns is ours.
    unsafe {
        let token = token.as_raw_handle();
        check(GetTokenInformation(token, TokenUser, user.cast(), BUFFER_SIZE, &mut 0))?;
        let id = (*user.cast::<TOKEN_USER>()).User.Sid;
        check(InitializeAcl(list, BUFFER_SIZE, ACL_REVISION))?;
        check(AddAccessAllowedAce(list, ACL_REVISION, FILE_ALL_ACCESS, id))?;
        check(InitializeSecurityDescriptor(descriptor, DESCRIPTOR_REVISION))?;
        check(SetSecurityDescriptorDacl(descriptor, 1, list, 0))?;
        check(SetSecurityDescriptorControl(descriptor, SE_DACL_PROTECTED, SE_DACL_PROTECTED))?;
        own(CreateFileW(
            name.as_ptr(),
            GENERIC_WRITE,
            sharing,
            &attributes,
            OPEN_ALWAYS,
            FILE_ATTRIBUTE_NORMAL,
            ptr::null_mut(),
        ))
        .map(File::from)
    }
}

/// The path as the system takes it. Only its canonical form may be longer than 260 characters.
fn wide(path: &Path) -> io::Result<Vec<u16>> {
    let canonical = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let name: Vec<_> = canonical().as_deref().unwrap_or(path).as_os_str().encode_wide().collect();
    if name.contains(&0) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "the path holds a NUL character"));
    }
    Ok([name, vec![0]].concat())
}
