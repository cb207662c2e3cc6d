//! Starting the misbehaving server, and watching what it does.

use std::{
    env::consts::EXE_SUFFIX,
    fs,
    path::PathBuf,
    time::{Duration, Instant},
};

use mcp_driver::{Client, Command, Exit, Report, Stderr, Step};
use mcp_tests::Runtime;
#[cfg(windows)]
pub(crate) use mcp_tests::windows::is_running;
use serde_json::json;
use tempfile::TempDir;

/// For a wait that must run out, since its test is about what comes after.
pub(crate) const SHORT: Duration = Duration::from_millis(50);
/// For a wait that must not, however busy the machine is.
pub(crate) const LONG: Duration = Duration::from_secs(40);

/// The status of a child that a teardown had to end by force.
pub(crate) const KILLED: Exit = if cfg!(windows) { Exit::Code(1) } else { Exit::Signal(9) };

#[derive(Debug)]
pub(crate) struct Fake {
    directory: TempDir,
    faults: Vec<String>,
}

impl Fake {
    pub(crate) fn new(faults: &[&str]) -> Self {
        let directory = TempDir::new().unwrap();
        fs::write(directory.path().join("test"), std::process::id().to_string()).unwrap();
        Self { directory, faults: faults.iter().map(|it| it.to_string()).collect() }
    }

    pub(crate) fn words(&self) -> Vec<String> {
        let start =
            [env!("CARGO_BIN_EXE_fake").into(), self.directory.path().display().to_string()];
        start.into_iter().chain(self.faults.clone()).collect()
    }

    pub(crate) fn command(&self) -> Command {
        let words = self.words();
        let command = Command::new(&words[0]).args(&words[1..]).stderr(Stderr::discard());
        command
            .flush_grace(LONG)
            .stdin_grace(LONG)
            .terminate_grace(LONG)
            .kill_grace(LONG)
            .drain_grace(LONG)
    }

    pub(crate) async fn connect(&self, runtime: &Runtime) -> Client {
        connect(runtime, self.command()).await
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Puts the program at this path in its folder, with the ending that the system needs.
    pub(crate) fn install(&self, name: &str) {
        let (program, path) = (&self.words()[0], self.file(&format!("{name}{EXE_SUFFIX}")));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        #[cfg(unix)]
        std::os::unix::fs::symlink(program, path).unwrap();
        #[cfg(windows)]
        fs::copy(program, path).unwrap();
    }

    /// Has the server start a descendant that holds none of its pipes, and gives its id.
    pub(crate) async fn descendant(&self, client: &Client, faults: &[&str]) -> u32 {
        let before = self.count("descendant");
        client.call_tool("descendant", json!({ "faults": faults, "quiet": true })).await.unwrap();
        until("it has started", || self.count("descendant") > before).await;
        self.journal().iter().rfind(|(_, event)| event == "descendant").unwrap().0
    }

    /// What its processes have seen, with the id of each.
    pub(crate) fn journal(&self) -> Vec<(u32, String)> {
        let text = fs::read_to_string(self.file("journal")).unwrap_or_default();
        let whole =
            text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')?.split_once(' '));
        whole.map(|(pid, event)| (pid.parse().unwrap(), event.into())).collect()
    }

    pub(crate) fn count(&self, event: &str) -> usize {
        self.journal().iter().filter(|(_, seen)| seen == event).count()
    }

    pub(crate) async fn sees(&self, event: &str) {
        until(event, || self.count(event) > 0).await;
    }

    pub(crate) fn survivors(&self) -> Vec<u32> {
        self.journal().into_iter().map(|(pid, _)| pid).filter(|pid| is_running(*pid)).collect()
    }
}

pub(crate) async fn connect(runtime: &Runtime, command: Command) -> Client {
    Client::builder()
        .probe_timeout(LONG)
        .connect_timeout(LONG * 2)
        .connect(runtime.child(command))
        .await
        .unwrap()
}

pub(crate) async fn pid(client: &Client) -> u32 {
    client.call_tool("pid", ()).await.unwrap().text().parse().unwrap()
}

pub(crate) fn steps(report: &Report) -> Vec<Step> {
    report.steps.iter().map(|(step, _)| *step).collect()
}

/// A field of `/proc/PID/stat`, counted from the state.
#[cfg(target_os = "linux")]
pub(crate) fn stat(pid: u32, field: usize) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit(") ").next()?.split(' ').nth(field).map(Into::into)
}

/// A process's state, parent or group.
#[cfg(all(unix, not(target_os = "linux")))]
fn stat(pid: u32, field: usize) -> Option<String> {
    let mut ps = std::process::Command::new("ps");
    let output =
        ps.args(["-o", ["stat=", "ppid=", "pgid="][field], "-p", &pid.to_string()]).output();
    String::from_utf8(output.unwrap().stdout).unwrap().split_whitespace().next().map(Into::into)
}

#[cfg(unix)]
pub(crate) fn is_running(pid: u32) -> bool {
    stat(pid, 0).is_some_and(|state| !state.starts_with(['Z', 'X']))
}

/// Not even a zombie, where there are any.
pub(crate) fn is_gone(pid: u32) -> bool {
    #[cfg(unix)]
    return stat(pid, 0).is_none();
    #[cfg(windows)]
    return !is_running(pid);
}

#[cfg(unix)]
pub(crate) fn group(pid: u32) -> u32 {
    stat(pid, 2).unwrap().parse().unwrap()
}

/// The keeper of a process's group. Windows needs none.
#[cfg_attr(windows, expect(unused_variables))]
pub(crate) fn keeper(pid: u32) -> Option<u32> {
    #[cfg(unix)]
    return Some(group(pid));
    #[cfg(windows)]
    return None;
}

pub(crate) async fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < LONG, "never happened: {what}");
        smol::Timer::after(Duration::from_millis(2)).await;
    }
}

/// Polls a call once, which sends it.
pub(crate) async fn begin<F: Future + Unpin>(mut call: F) -> F {
    assert!(smol::future::poll_once(&mut call).await.is_none());
    call
}
