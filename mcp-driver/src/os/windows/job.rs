//! A job object: a set of processes, which the system ends when the host's handle to it closes.

use std::{
    io,
    os::windows::io::{AsRawHandle, OwnedHandle},
    process::Child,
    ptr,
};

use mcp_session::child::Group;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_BASIC_ACCOUNTING_INFORMATION,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicAccountingInformation,
    JobObjectExtendedLimitInformation, QueryInformationJobObject, SetInformationJobObject,
    TerminateJobObject,
};

use super::status::{check, own};

pub(super) struct Job(OwnedHandle);

impl Job {
    /// With `may_leave`, a member can ask for a process that it starts to be outside the job.
    pub(super) fn new(may_leave: bool) -> io::Result<Self> {
        // SAFETY: both arguments may be null, and the handle that it returns is ours.
        let job = Self(unsafe { own(CreateJobObjectW(ptr::null(), ptr::null())) }?);
        let leaving = if may_leave { JOB_OBJECT_LIMIT_BREAKAWAY_OK } else { 0 };
        job.set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | leaving)?;
        Ok(job)
    }

    pub(super) fn add(&self, child: &Child) -> io::Result<()> {
        // SAFETY: both handles are open.
        check(unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), child.as_raw_handle()) })
    }

    pub(super) fn members(&self) -> Group {
        let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let (job, class) = (self.0.as_raw_handle(), JobObjectBasicAccountingInformation);
        let (data, size) = ((&raw mut counts).cast(), size_of_val(&counts) as u32);
        // SAFETY: the job is open, and the pointer and size describe the structure that the class names.
        match check(unsafe { QueryInformationJobObject(job, class, data, size, ptr::null_mut()) }) {
            Ok(()) if counts.ActiveProcesses == 0 => Group::Empty,
            Ok(()) => Group::Occupied,
            Err(_) => Group::Unknown,
        }
    }

    pub(super) fn kill(&self) {
        // SAFETY: the job is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
    }

    /// Lets its members outlive this handle.
    pub(super) fn spare(&self) {
        let _ = self.set_limits(JOB_OBJECT_LIMIT_BREAKAWAY_OK);
    }

    fn set_limits(&self, flags: JOB_OBJECT_LIMIT) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        let (job, class) = (self.0.as_raw_handle(), JobObjectExtendedLimitInformation);
        let (data, size) = ((&raw const limits).cast(), size_of_val(&limits) as u32);
        // SAFETY: the job is open, and the pointer and size describe the structure that the class names.
        check(unsafe { SetInformationJobObject(job, class, data, size) })
    }
}
