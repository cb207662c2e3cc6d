//! The process that is measured.

use std::{
    env, fs,
    io::{BufRead, BufReader, Write},
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::{Child, ChildStdout, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use crate::wire::Http;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Server,
    /// On HTTP it has the unruly server behind it, and on stdio ours.
    Bridge,
    /// It has the unruly server as its child.
    Client,
}

pub struct Subject {
    pub kind: Kind,
    pub stdin: UnixStream,
    /// Set if it serves HTTP.
    http: Option<Http>,
    child: Child,
    stdout: BufReader<ChildStdout>,
    peak_kib: u64,
    _behind: Option<Box<Subject>>,
}

impl Subject {
    /// It has 3 GiB of address space, and nobody reads its stderr.
    pub fn start(kind: Kind, mcpctl: &str, is_stdio: bool) -> Self {
        let own = env::current_exe().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", r#"ulimit -v 3145728 && exec "$@""#, "sh"]);
        let mut behind = None;
        match (kind, is_stdio) {
            (Kind::Server, false) => command.arg(own).arg("http"),
            (Kind::Server, true) => command.arg(own).arg("stdio"),
            (Kind::Client, _) => command.arg(own).arg("client"),
            (Kind::Bridge, false) => command.args([mcpctl, "bridge", "--"]).arg(own).arg("unruly"),
            (Kind::Bridge, true) => {
                let server = behind.insert(Box::new(Self::start(Kind::Server, mcpctl, false)));
                command.args([mcpctl, "bridge", "--url", &server.http().url()])
            }
        };
        let (stdin, theirs) = UnixStream::pair().unwrap();
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let mut this =
            Self { kind, stdin, http: None, child, stdout, peak_kib: 0, _behind: behind };
        if kind != Kind::Client && !is_stdio {
            this.http = Some(Http::at(&this.read_line()));
        }
        this
    }

    pub fn http(&self) -> Http {
        self.http.unwrap()
    }

    /// Gives the client an order, and gives what it says of the outcome.
    pub fn order(&mut self, order: &str) -> String {
        writeln!(self.stdin, "{order}").unwrap();
        self.read_line()
    }

    pub fn peak_mib(&mut self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()));
        let peak =
            |line: &str| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok();
        let now = status.unwrap_or_default().lines().find_map(peak);
        self.peak_kib = self.peak_kib.max(now.unwrap_or(0));
        self.peak_kib >> 10
    }

    /// Waits for it to end by itself, and not by a signal.
    pub fn await_exit(&mut self, bound: Duration) {
        let start = Instant::now();
        loop {
            self.peak_mib();
            if let Some(status) = self.child.try_wait().unwrap() {
                return assert!(status.code().is_some(), "{status}");
            }
            assert!(start.elapsed() < bound, "it has not ended");
            thread::sleep(Duration::from_millis(50));
        }
    }

    fn read_line(&mut self) -> String {
        let mut line = String::new();
        assert!(self.stdout.read_line(&mut line).unwrap() > 0, "it has died");
        line.trim_end().into()
    }
}

impl Drop for Subject {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
