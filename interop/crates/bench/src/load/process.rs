//! A program under test, which cannot outlast its turn.

use std::{
    process::{ChildStdin, ChildStdout, Command, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use crate::Outcome;

/// How long a turn may take before its program counts as hung.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Running {
    pub input: ChildStdin,
    pub output: ChildStdout,
    pub spawned: Instant,
    id: u32,
}

impl Running {
    /// Runs a program while `drive` lasts. One that hangs is ended, which ends any read from it.
    pub fn with<T>(words: &[String], drive: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let spawned = Instant::now();
        let mut child = command.spawn().map_err(|error| format!("it did not start ({error})"))?;
        let (input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let mut running = Self { input, output, spawned, id: child.id() };
        thread::scope(|scope| {
            let (driving, ended) = mpsc::channel::<()>();
            let watchdog = scope.spawn(move || {
                let has_hung = ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout);
                let _ = child.kill().and_then(|()| child.wait());
                has_hung
            });
            let outcome = drive(&mut running);
            drop(driving);
            match watchdog.join().unwrap() {
                true => Err(format!("it hung for {PATIENCE:?}")),
                false => outcome,
            }
        })
    }

    /// The amount of memory that its status gives after `label`.
    pub fn kib(&self, label: &str) -> Outcome<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id));
        let amount = |line: &str| line.strip_prefix(label)?.split_whitespace().next()?.parse().ok();
        status.ok().and_then(|it| it.lines().find_map(amount)).ok_or_else(|| "it stopped".into())
    }
}
