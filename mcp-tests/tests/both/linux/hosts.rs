//! What a host keeps, and what its children get of its signals, descriptors and terminal.

use std::{
    fs,
    io::{BufRead, BufReader, Read, read_to_string},
    process::{Child, Command, Stdio},
};

use mcp_tests::HOST_CALL_TIMEOUT;
use rustix::process::{Pid, Signal, kill_process};

use crate::{fake::*, hosts::host, unix::terminal};

/// A host that is stopped cannot end by itself, so a test that fails must kill it.
struct Stoppable(Child);

impl Stoppable {
    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    fn is_stopped(&self) -> bool {
        let mut threads = fs::read_dir(format!("/proc/{}/task", self.0.id())).unwrap().flatten();
        threads.all(|it| {
            stat(it.file_name().to_str().unwrap().parse().unwrap(), 0).is_none_or(|it| it == "T")
        })
    }
}

impl Drop for Stoppable {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

on_both! {
    async fn a_host_that_is_stopped_past_a_timeout_reads_the_reply_that_came_in_time(runtime) {
        let fake = Fake::new(&[]);
        fs::write(fake.file("hold-reply"), "").unwrap();
        let mut host = Stoppable(host(runtime, "timed", &fake).stdout(Stdio::piped()).spawn().unwrap());
        fake.sees("tools/call held").await;
        let deadline_has_passed = smol::Timer::after(HOST_CALL_TIMEOUT + SHORT);
        host.signal(Signal::STOP);
        until("the host is stopped", || host.is_stopped()).await;
        fs::remove_file(fake.file("hold-reply")).unwrap();
        fake.sees("replied").await;
        deadline_has_passed.await;
        host.signal(Signal::CONT);
        assert_eq!(read_to_string(host.0.stdout.take().unwrap()).unwrap(), "Ok(())\n");
    }

    async fn fifty_connects_on_runtimes_that_come_and_go_leave_nothing(runtime) {
        let fake = Fake::new(&[]);
        let output = host(runtime, "churn", &fake).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), "0 children\n");
        assert_eq!((fake.count("start"), fake.survivors()), (51, vec![]));
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(stderr.contains("xlast words") && !stderr.contains("panicked"), "stderr is forwarded: {stderr}");
    }

    async fn a_host_whose_stderr_is_not_read_keeps_one_thread_for_it_and_can_still_lock_it(runtime) {
        let (fake, (_unread, stderr)) = (Fake::new(&[]), std::io::pipe().unwrap());
        let output = host(runtime, "unread-stderr", &fake).stderr(stderr).output().unwrap();
        // The most threads, and those at the end. A client that is open has one that waits for its turn.
        assert!(matches!(&output.stdout[..], b"1 1\n" | b"2 1\n"), "{output:?}");
    }

    async fn neither_child_nor_keeper_inherits_the_hosts_signal_mask_or_a_stray_descriptor(runtime) {
        // Which of HUP, INT, QUIT, TERM and CHLD a line of the process's status has.
        let signals = |pid: u32, line: &str| {
            let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
            let mask = status.lines().find_map(|it| it.strip_prefix(line)).unwrap();
            let mask = u64::from_str_radix(mask.trim(), 16).unwrap();
            Vec::from_iter([1, 2, 3, 15, 17].into_iter().filter(|signal| mask >> (signal - 1) & 1 == 1))
        };
        for faults in [&[][..], &["end-descendants"]] {
            let fake = Fake::new(faults);
            let holds_stray = |pid: u32| {
                let mut held = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
                held.any(|fd| fd.path().read_link().is_ok_and(|to| to.ends_with("stray")))
            };
            let script = r#"exec env --block-signal=TERM --ignore-signal=HUP,INT,QUIT,CHLD "$@" 7>"$0""#;
            let mut command = Command::new("/bin/sh");
            command.args(["-c", script]).arg(fake.file("stray"));
            command.args([env!("CARGO_BIN_EXE_host"), runtime.name(), "stay"]).args(fake.words());
            let mut host = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
            fake.sees("descendant").await;
            let child = fake.journal()[0].0;
            let facts = |pid| (signals(pid, "SigBlk:"), signals(pid, "SigIgn:"), holds_stray(pid));
            // A process blocks every signal for a moment while it starts another.
            until("the host has them", || facts(host.id()) == (vec![15], vec![1, 2, 3, 17], true)).await;
            until("the child has none", || facts(child) == (vec![], vec![], false)).await;
            // The keeper chooses to ignore the first four, and bash blocks the last while it waits.
            let is_clean = |(blocked, ignored, holds): (Vec<_>, Vec<_>, bool)| !blocked.contains(&15) && ignored == [1, 2, 3, 15] && !holds;
            until("the keeper has none", || is_clean(facts(group(child)))).await;
            host.wait().unwrap();
        }
    }

    async fn the_host_keeps_its_terminal(runtime) {
        for faults in [&[][..], &["end-descendants"]] {
            let output = host(runtime, "terminal", &Fake::new(faults)).output().unwrap();
            assert_eq!(String::from_utf8_lossy(&output.stdout), "child has it: false, host kept it: true\n");
        }
    }

    async fn stderr_reaches_the_hosts_terminal_escaped_and_in_whole_characters(runtime) {
        // The two bytes of `é` are written apart.
        let script = r#"printf '\033[2Jcaf\303' >&2; while [ -e "$1/hold" ]; do sleep 0.01; done; printf '\251\n' >&2; exec "$0" "$@""#;
        let (fake, (master, terminal)) = (Fake::new(&[]), terminal::open());
        fs::write(fake.file("hold"), "").unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_host"));
        command.args([runtime.name(), "timed", "/bin/sh", "-c", script]).args(fake.words());
        let mut host = command.stdout(Stdio::null()).stderr(terminal).spawn().unwrap();
        drop(command);

        let (mut master, mut shown) = (BufReader::new(master), Vec::new());
        master.read_until(b'f', &mut shown).unwrap();
        fs::remove_file(fake.file("hold")).unwrap();
        // The end of a terminal is an error.
        let _ = master.read_to_end(&mut shown);
        assert_eq!(String::from_utf8_lossy(&shown), "\\u{1b}[2Jcafé\r\nlast words\r\n");
        assert!(host.wait().unwrap().success());
    }

    async fn no_server_is_started_when_there_is_a_shell_but_its_keeper_fails_to_start(runtime) {
        // The longest variable that a program can be given. The keeper's `PATH` is longer.
        let (fake, path) = (Fake::new(&[]), "/".repeat(32 * rustix::param::page_size() - "PATH=\0".len()));
        let output = host(runtime, "timed", &fake).env("PATH", path).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("could not be started"), "{output:?}");
        assert_eq!(fake.count("start"), 0);
    }

    async fn a_host_with_no_descriptor_to_spare_still_asks_a_descendant_to_end(runtime) {
        let fake = Fake::new(&[]);
        let host = host(runtime, "crowded", &fake).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        fake.sees("descendant").await;
        let steps = String::from_utf8(host.wait_with_output().unwrap().stdout).unwrap();
        assert!(steps.contains("Terminate"), "{steps}");
        until("the group is gone", || fake.survivors().is_empty()).await;
    }

    async fn a_server_runs_without_a_keeper_where_there_is_no_shell(runtime) {
        let without_shell = || {
            let mut command = Command::new("unshare");
            let script = r#"mount --bind /dev/null /bin/sh && exec "$@""#;
            command.args(["--map-root-user", "--mount", "/bin/sh", "-c", script, "sh"]);
            command
        };
        if !without_shell().arg("true").status().is_ok_and(|status| status.success()) {
            return eprintln!("skipped: this system gives no mount namespace");
        }
        let fake = Fake::new(&["ignore-eof"]);
        let host = [env!("CARGO_BIN_EXE_host"), runtime.name(), "timed"];
        let output = without_shell().args(host).args(fake.words()).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), "Ok(())\n", "{output:?}");
        assert_eq!(fake.survivors(), [0; 0]);
    }
}
