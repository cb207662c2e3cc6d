//! A child in a job object, which the system ends when the host's handle to it closes.

use std::{
    io,
    os::windows::{
        io::{AsRawHandle, FromRawHandle, OwnedHandle},
        process::CommandExt,
    },
    process::{Child, Command, Stdio},
    ptr,
    sync::Arc,
    task::{Context, Poll},
    thread,
};

use mcp_session::{Exit, child::Group};
use windows_sys::Win32::{
    Foundation::{HANDLE, INVALID_HANDLE_VALUE},
    System::{
        Diagnostics::ToolHelp::{
            CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
        },
        JobObjects::{
            AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
            JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
            SetInformationJobObject, TerminateJobObject,
        },
        Threading::{
            CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, CREATE_SUSPENDED, OpenThread, ResumeThread,
            THREAD_SUSPEND_RESUME,
        },
    },
};

use super::status::check;
use crate::{
    process::{PipeReader, PipeWriter, Process, Spawned, Watched},
    reactor::Reactor,
    stream::{ThreadReader, ThreadWriter},
    sync::{Latch, Waiter},
};

struct Job {
    job: OwnedHandle,
    exit: Arc<Latch<Exit>>,
    waiter: Waiter,
}

pub(crate) fn spawn(
    mut command: Command,
    _: &crate::process::Command,
    _: &Arc<dyn Reactor>,
) -> io::Result<Spawned> {
    // SAFETY: both arguments may be null, and the handle that it returns is ours.
    let job = unsafe { own(CreateJobObjectW(ptr::null(), ptr::null())) }?;
    kill_on_close(&job, true)?;
    // Suspended, so that it can start nothing before it is in the job.
    let flags = CREATE_SUSPENDED | CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP;
    command
        .creation_flags(flags)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn()?;
    // SAFETY: both handles are open.
    let assigned =
        check(unsafe { AssignProcessToJobObject(job.as_raw_handle(), child.as_raw_handle()) });
    if let Err(error) = assigned.and_then(|()| resume(&child)) {
        let _ = child.kill().and_then(|()| child.wait());
        return Err(error);
    }
    tracing::debug!(pid = child.id(), "started");
    let (exit, missing) = (Arc::new(Latch::default()), || io::ErrorKind::BrokenPipe);
    let spawned = Spawned {
        note: None,
        process: Box::new(Job { job, exit: exit.clone(), waiter: Waiter::default() }),
        stdin: Box::new(ThreadWriter::new(child.stdin.take().ok_or_else(missing)?)?),
        stdout: Box::new(ThreadReader::new(child.stdout.take().ok_or_else(missing)?)?),
        stderr: Box::new(ThreadReader::new(child.stderr.take().ok_or_else(missing)?)?),
    };
    thread::Builder::new().name("mcp-exit".into()).spawn(move || {
        exit.set(
            child.wait().ok().and_then(|status| status.code()).map_or(Exit::Unknown, Exit::Code),
        );
    })?;
    Ok(spawned)
}

/// # Safety
///
/// `handle` must be the result of a call that has just opened it.
unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    check(i32::from(!handle.is_null() && handle != INVALID_HANDLE_VALUE))?;
    // SAFETY: it is valid, and by the contract above nothing else owns it.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

fn kill_on_close(job: &OwnedHandle, kill: bool) -> io::Result<()> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags =
        if kill { JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE } else { 0 };
    let (data, size) = ((&raw const limits).cast(), size_of_val(&limits) as u32);
    // SAFETY: the job is open, and the pointer and size describe the structure that the class names.
    check(unsafe {
        SetInformationJobObject(job.as_raw_handle(), JobObjectExtendedLimitInformation, data, size)
    })
}

/// Resumes the child's only thread, whose handle the standard library does not give out.
fn resume(child: &Child) -> io::Result<()> {
    // SAFETY: it takes plain integers, and the handle that it returns is ours.
    let snapshot = unsafe { own(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0)) }?;
    let mut entry =
        THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
    // SAFETY: the snapshot is open, and the entry has its size set.
    check(unsafe { Thread32First(snapshot.as_raw_handle(), &mut entry) })?;
    while entry.th32OwnerProcessID != child.id() {
        // SAFETY: as above.
        check(unsafe { Thread32Next(snapshot.as_raw_handle(), &mut entry) })?;
    }
    // SAFETY: it takes plain integers, and the handle that it returns is ours.
    let thread = unsafe { own(OpenThread(THREAD_SUSPEND_RESUME, 0, entry.th32ThreadID)) }?;
    // SAFETY: the thread's handle is open.
    check(i32::from(unsafe { ResumeThread(thread.as_raw_handle()) } != u32::MAX))
}

impl Process for Job {
    fn poll_exit(&mut self, cx: &mut Context<'_>) -> Poll<Exit> {
        self.exit.poll(cx, &mut self.waiter)
    }

    fn poll_group(&mut self, _: &mut Context<'_>) -> Group {
        Group::Unknown
    }

    fn poll_keeper(&mut self, _: &mut Context<'_>) -> Poll<()> {
        Poll::Ready(())
    }

    /// Windows has no signal that asks a process without a console to stop.
    fn terminate(&mut self) {
        self.kill();
    }

    fn kill(&mut self) {
        // SAFETY: the job is open.
        unsafe { TerminateJobObject(self.job.as_raw_handle(), 1) };
    }

    fn spare(&mut self) {
        let _ = kill_on_close(&self.job, false);
    }
}

// Threads serve all of these, so none has a reactor to leave.
impl Watched for Job {}
impl Watched for ThreadReader {}
impl Watched for ThreadWriter {}
impl PipeReader for ThreadReader {}
impl PipeWriter for ThreadWriter {}
