//! A child in a job object of its own.

use std::{
    io,
    os::windows::{io::AsRawHandle, process::CommandExt},
    process::{Child, Command, Stdio},
    sync::Arc,
    task::{Context, Poll},
    thread,
    time::Duration,
};

use mcp_session::{Exit, child::Group};
use windows_sys::Win32::System::{
    Diagnostics::ToolHelp::{
        CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
    },
    Threading::{
        CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, CREATE_SUSPENDED, OpenThread, ResumeThread,
        THREAD_SUSPEND_RESUME,
    },
};

use super::{
    job::Job,
    status::{check, own},
};
use crate::{
    process::{PipeReader, PipeWriter, Process, Spawned, Watched},
    reactor::Reactor,
    stream::{ThreadReader, ThreadWriter},
    sync::{Latch, Waiter},
};

/// How often a teardown counts the descendants, since the system does not promise to tell of a
/// job's end.
const COUNT_INTERVAL: Duration = Duration::from_millis(5);

/// A console's host is in the job, and ends a moment after the child. The exit is told once it has,
/// or after this many counts, so that it is not taken for a descendant.
const SETTLING_COUNTS: usize = 20;

struct Family {
    job: Arc<Job>,
    news: Arc<News>,
    exit_waiter: Waiter,
    group_waiter: Waiter,
}

/// What the thread that waits for the child has seen.
#[derive(Default)]
struct News {
    exit: Latch<Exit>,
    /// What is known once the job is no longer occupied.
    group: Latch<Group>,
}

pub(crate) fn spawn(
    mut command: Command,
    ours: &crate::process::Command,
    _: &Arc<dyn Reactor>,
) -> io::Result<Spawned> {
    let job = Arc::new(Job::new(!ours.end_descendants)?);
    // Suspended, so that it can start nothing before it is in the job.
    let flags = CREATE_SUSPENDED | CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP;
    command
        .creation_flags(flags)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn()?;
    if let Err(error) = job.add(&child).and_then(|()| resume(&child)) {
        let _ = child.kill().and_then(|()| child.wait());
        return Err(error);
    }
    tracing::debug!(pid = child.id(), "started");
    let (news, watched) = (Arc::<News>::default(), Arc::downgrade(&job));
    let (exit_waiter, group_waiter) = Default::default();
    let missing = || io::ErrorKind::BrokenPipe;
    let spawned = Spawned {
        note: None,
        process: Box::new(Family { job, news: news.clone(), exit_waiter, group_waiter }),
        stdin: Box::new(ThreadWriter::new(child.stdin.take().ok_or_else(missing)?)?),
        stdout: Box::new(ThreadReader::new(child.stdout.take().ok_or_else(missing)?)?),
        stderr: Box::new(ThreadReader::new(child.stderr.take().ok_or_else(missing)?)?),
    };
    thread::Builder::new().name("mcp-exit".into()).spawn(move || {
        let code = child.wait().ok().and_then(|status| status.code());
        let exit = code.map_or(Exit::Unknown, Exit::Code);
        for count in 0.. {
            let group = watched.upgrade().map_or(Group::Unknown, |job| job.members());
            if group != Group::Occupied {
                news.group.set(group);
                return news.exit.set(exit);
            } else if count == SETTLING_COUNTS {
                news.exit.set(exit);
            }
            thread::sleep(COUNT_INTERVAL);
        }
    })?;
    Ok(spawned)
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

impl Process for Family {
    fn poll_exit(&mut self, cx: &mut Context<'_>) -> Poll<Exit> {
        self.news.exit.poll(cx, &mut self.exit_waiter)
    }

    fn poll_group(&mut self, cx: &mut Context<'_>) -> Group {
        match self.news.group.poll(cx, &mut self.group_waiter) {
            Poll::Ready(group) => group,
            Poll::Pending => self.job.members(),
        }
    }

    fn poll_keeper(&mut self, _: &mut Context<'_>) -> Poll<()> {
        Poll::Ready(())
    }

    /// Windows has no signal that asks a process without a console to stop.
    fn terminate(&mut self) {
        self.kill();
    }

    fn kill(&mut self) {
        self.job.kill();
    }

    fn spare(&mut self) {
        self.job.spare();
    }
}

// Threads serve all of these, so none has a reactor to leave.
impl Watched for Family {}
impl Watched for ThreadReader {}
impl Watched for ThreadWriter {}
impl PipeReader for ThreadReader {}
impl PipeWriter for ThreadWriter {}
