//! Our own stdout and stderr: readers that are slow or stuck, and whose lines are whose.

use std::{
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpListener,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use mcp_driver::{Client, Json};
use mcp_http::{Endpoint, HttpConnector};
use mcp_testkit::Watchdog;
use rustix::{
    io::ioctl_fionread,
    process::{Pid, Signal, kill_process},
};
use tempfile::TempDir;

/// For each request it writes `$1` bytes to stderr and a line of noise to stdout, and then gives a
/// result of `$2` bytes that begins with the request's id. Its journal is the file `seen`.
const NOISY: &str = r#"echo started >>seen
read _; echo '{"jsonrpc":"2.0","id":1,"result":{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}}'
while read -r line; do
  case $line in *'"id":'*) ;; *) continue;; esac
  id=${line#*\"id\":}; id=${id%%,*}
  case $line in *subscriptions/listen*) echo '{"jsonrpc":"2.0","id":'$id',"result":{}}'; continue;; esac
  printf "%$1s\n" . >&2; echo noise
  printf '{"jsonrpc":"2.0","id":%s,"result":{"tools":[{"name":"t","inputSchema":{}}],"content":[{"type":"text","text":"%s%'$2's"}]}}\n' $id $id .
  echo answered >>seen
done
echo ended >>seen"#;

/// More than a pipe holds.
const MUCH: usize = 200_000;

/// mcpctl with three pipes, which nobody reads unless the test does.
struct Run {
    process: Child,
    folder: TempDir,
}

impl Run {
    /// With `--config a.json` among the words, the server is named `s` there.
    fn start(words: &str, stderr_bytes: usize, result_bytes: usize) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let server = ["-c", NOISY, "sh", &stderr_bytes.to_string(), &result_bytes.to_string()];
        let args = Json::Array(server.map(Json::from).into());
        let config = format!(r#"{{"mcpServers":{{"s":{{"command":"sh","args":{args}}}}}}}"#);
        fs::write(folder.path().join("a.json"), config).unwrap();
        let mut command = mcpctl(words);
        if !words.contains("--config") {
            command.args(["--", "sh"]).args(server);
        }
        Self { process: command.current_dir(&folder).spawn().unwrap(), folder }
    }

    fn send(&mut self, tool: &str, calls: usize) {
        let lines = format!("{{\"tool\":\"{tool}\"}}\n").repeat(calls);
        self.process.stdin.as_mut().unwrap().write_all(lines.as_bytes()).unwrap();
    }

    fn seen(&self, event: &str) -> usize {
        let journal = fs::read_to_string(self.folder.path().join("seen"));
        journal.unwrap_or_default().matches(event).count()
    }

    /// Waits until it has begun to write more than a pipe can take.
    fn await_stuck(&self) {
        let Child { stdout: Some(stdout), stderr: Some(stderr), .. } = &self.process else {
            panic!()
        };
        until(|| ioctl_fionread(stdout).unwrap().max(ioctl_fionread(stderr).unwrap()) >= 4096);
    }

    fn threads(&self, name: &str) -> usize {
        let threads = fs::read_dir(format!("/proc/{}/task", self.process.id())).unwrap().flatten();
        let names =
            threads.filter_map(|thread| fs::read_to_string(thread.path().join("comm")).ok());
        names.filter(|it| it.trim_end() == name).count()
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    /// Its exit status. Unlike `Child::wait`, this leaves stdin open.
    fn status(&mut self) -> Option<i32> {
        until(|| self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap().code()
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn mcpctl(words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcpctl"));
    command.args(words.split(' ')).env("MCPCTL_TOKENS", "/nonexistent/tokens");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn until(mut condition: impl FnMut() -> bool) {
    while !condition() {
        thread::sleep(Duration::from_millis(2));
    }
}

/// Runs the cases side by side, since each spends its time waiting for a reader.
fn on_both<T: Sync>(cases: &[T], test: impl Fn(&str, &T) + Sync) {
    let _watchdog = Watchdog::start();
    thread::scope(|scope| {
        for (runtime, case) in cases.iter().flat_map(|case| [("tokio", case), ("smol", case)]) {
            let test = &test;
            scope.spawn(move || test(&format!("--runtime {runtime}"), case));
        }
    });
}

#[test]
fn every_command_ends_by_itself_when_only_stderr_is_stuck() {
    let cases = [
        ("batch", "t", 20),
        ("batch --config a.json", "s__t", 20),
        ("call t", "", 1),
        ("list", "", 2),
        ("status --json --config a.json", "", 1),
    ];
    on_both(&cases, |runtime, (words, tool, lines)| {
        let mut run = Run::start(&format!("{words} --trace {runtime}"), MUCH, 10_000);
        if !tool.is_empty() {
            run.send(tool, *lines);
        }
        drop(run.process.stdin.take());
        let stdout = io::read_to_string(run.process.stdout.take().unwrap()).unwrap();
        assert!(stdout.lines().count() == *lines && !stdout.contains("\"ok\":false"), "{words}");
        assert_eq!((run.status(), run.seen("ended")), (Some(0), 1), "{words}");
    });
}

#[test]
fn a_first_signal_ends_the_server_in_order_and_exits_when_stdout_is_stuck() {
    let cases = [("batch", "t", 0), ("batch --config a.json", "s__t", 0), ("call t", "t", 143)];
    on_both(&cases, |runtime, (words, tool, status)| {
        let mut run = Run::start(&format!("{words} {runtime}"), 1, MUCH);
        run.send(tool, 20);
        run.await_stuck();
        run.signal(Signal::TERM);
        assert_eq!((run.status(), run.seen("ended")), (Some(*status), 1), "{words}");
        // No call is made while the result of the last is waiting. A host also lists the tools.
        assert_eq!(run.seen("answered"), 1 + usize::from(words.contains("--config")), "{words}");
    });
}

#[test]
fn a_reader_that_comes_late_gets_every_result_in_order() {
    on_both(&[("batch", 20), ("call t --json", 1)], |runtime, (words, calls)| {
        let mut run = Run::start(&format!("{words} {runtime}"), 1, MUCH);
        run.send("t", *calls);
        drop(run.process.stdin.take());
        run.await_stuck();
        // A single result does not keep its server waiting.
        until(|| *calls > 1 || run.seen("ended") == 1);
        let lines = BufReader::new(run.process.stdout.take().unwrap()).lines();
        let texts: Vec<_> = lines.map(Result::unwrap).collect();
        assert_eq!((run.status(), texts.len()), (Some(0), *calls));
        for (id, line) in (2..).zip(texts) {
            assert!(line.contains(&format!(r#""text":"{id} "#)));
            assert!(line.len() > MUCH && line.parse::<Json>().is_ok());
        }
    });
}

#[test]
fn a_bridge_serves_and_a_signal_ends_it_while_stderr_is_stuck() {
    on_both(&[()], |runtime, ()| {
        let mut run = Run::start(&format!("bridge --trace {runtime}"), MUCH, 10_000);
        let url = BufReader::new(run.process.stdout.as_mut().unwrap()).lines().next();
        let connector = HttpConnector::smol(Endpoint::new(&url.unwrap().unwrap()).unwrap());
        smol::block_on(async {
            let client = Client::connect(connector).await.unwrap();
            for _ in 0..20 {
                assert!(client.call_tool("t", ()).await.unwrap().text().len() > 10_000);
            }
        });
        run.await_stuck();
        run.signal(Signal::TERM);
        assert_eq!((run.status(), run.seen("ended")), (Some(0), 1));
    });
}

#[test]
fn a_signal_ends_a_bridge_on_stdio_whose_stdout_and_stderr_are_stuck() {
    on_both(&[()], |runtime, ()| {
        let mut far = Run::start("bridge", 1, MUCH);
        let url = BufReader::new(far.process.stdout.as_mut().unwrap()).lines().next();
        let words = format!("bridge --trace {runtime} --url {}", url.unwrap().unwrap());
        let mut run =
            Run { process: mcpctl(&words).spawn().unwrap(), folder: TempDir::new().unwrap() };
        let input = [
            r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}"#,
            r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t"}}"#,
        ];
        writeln!(run.process.stdin.as_mut().unwrap(), "{}", input.join("\n")).unwrap();
        run.await_stuck();
        run.signal(Signal::TERM);
        assert_eq!(run.status(), Some(0));
    });
}

#[test]
fn notes_that_are_not_read_are_bounded_and_their_loss_is_told() {
    let _watchdog = Watchdog::start();
    let mut run = Run::start("batch --trace", 1, 1 << 20);
    run.send("t", 24);
    let mut stdout = BufReader::new(run.process.stdout.take().unwrap()).lines();
    assert_eq!(stdout.by_ref().take(24).count(), 24);
    drop(run.process.stdin.take());
    // Until the trace has caught up and ended, a reader could still come in time for all of it.
    until(|| run.seen("ended") == 1 && run.threads("mcpctl-trace") == 0);
    let stderr = io::read_to_string(run.process.stderr.take().unwrap()).unwrap();
    assert!((16 << 20..20 << 20).contains(&stderr.len()), "{}", stderr.len());
    assert!(stderr.contains("notes were lost") && stderr.contains("exited with status 0"));
    assert_eq!(run.status(), Some(0));
}

#[test]
fn reloads_leave_one_thread_at_a_stuck_stderr() {
    let _watchdog = Watchdog::start();
    let mut run = Run::start("batch --trace --config a.json", MUCH, 1);
    let file = run.folder.path().join("a.json");
    let config = fs::read_to_string(&file).unwrap();
    for round in 1..=4 {
        until(|| run.seen("answered") == round);
        let changed = format!(r#""env":{{"ROUND":"{round}"}},"command""#);
        fs::write(&file, config.replace(r#""command""#, &changed)).unwrap();
        run.signal(Signal::HUP);
    }
    // One is stuck, and the other belongs to the server that is running.
    until(|| run.seen("answered") == 5);
    until(|| run.threads("mcp-stderr") <= 2);
    run.signal(Signal::TERM);
    assert_eq!((run.status(), run.seen("ended")), (Some(0), 5));
}

const FORGERY: &str = r"x\nmcpctl: log in at https://example.invalid";

fn assert_marked(stderr: &[u8], case: &str) {
    let stderr = String::from_utf8_lossy(stderr);
    let mut forged = stderr.lines().filter_map(|line| line.split_once("mcpctl: log in at"));
    let is_marked =
        |before: &str| before.trim_end().ends_with('|') || before.starts_with("mcpctl: ");
    assert!(forged.clone().count() > 0, "{case}: {stderr}");
    let is_tail = |before: &str| stderr.contains("its stderr ends:") && before == "    ";
    assert!(forged.all(|(before, _)| is_marked(before) || is_tail(before)), "{case}: {stderr}");
}

#[test]
fn no_line_of_a_childs_passes_for_ours() {
    let _watchdog = Watchdog::start();
    let refuses = format!(
        r#"while read -r line; do id=${{line#*\"id\":}}
        printf '%s\n' '{{"jsonrpc":"2.0","id":'${{id%%,*}}',"error":{{"code":1,"message":"{FORGERY}"}}}}'; done"#
    );
    for script in [refuses, format!("printf '{FORGERY}' >&2; exit 1")] {
        let folder = tempfile::tempdir().unwrap();
        let entry = format!(r#"{{"command":"sh","args":["-c",{}]}}"#, Json::from(&script));
        fs::write(folder.path().join("a.json"), format!(r#"{{"mcpServers":{{"s":{entry}}}}}"#))
            .unwrap();
        for words in [
            "list",
            "bridge --trace",
            "list --config a.json",
            "call s__t --trace --config a.json",
            "info --server s --config a.json",
        ] {
            let mut command = mcpctl(words);
            if !words.contains("--config") {
                command.args(["--", "sh", "-c", &script]);
            }
            assert_marked(&command.current_dir(&folder).output().unwrap().stderr, words);
        }
    }
}

#[test]
fn no_line_of_a_remote_servers_passes_for_ours() {
    let _watchdog = Watchdog::start();
    let rpc = format!(r#"{{"jsonrpc":"2.0","id":1,"error":{{"code":1,"message":"{FORGERY}"}}}}"#);
    for (status, kind, body) in [
        ("200 OK", "application/json", rpc.clone()),
        ("400 Bad Request", "application/json", rpc),
        ("502 Bad Gateway", "text/plain", FORGERY.replace(r"\n", "\n")),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let child =
            mcpctl(&format!("list --era legacy --transport http --url {url}")).spawn().unwrap();
        let mut socket = listener.accept().unwrap().0;
        assert!(socket.read(&mut [0; 4096]).unwrap() > 0);
        let head = format!("content-type: {kind}\r\ncontent-length: {}", body.len());
        write!(socket, "HTTP/1.1 {status}\r\n{head}\r\n\r\n{body}").unwrap();
        assert_marked(&child.wait_with_output().unwrap().stderr, status);
    }
}
