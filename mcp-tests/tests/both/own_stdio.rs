//! Our server on its own stdin and stdout, whatever those are and whatever arrives on them.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read, Seek, Write},
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::{Command, Output, Stdio},
};

use mcp_driver::Json;
use mcp_tests::Runtime;
use rustix::fs::{Mode, OFlags};

use crate::{fake::SHORT, terminal};

const HANDSHAKE: &str = "{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"initialize\",\"params\":{\"protocolVersion\":\"2025-11-25\"}}\n";

fn call(id: u32, tool: &str) -> String {
    format!(
        "{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"tools/call\",\"params\":{{\"name\":\"{tool}\"}}}}\n"
    )
}

fn showcase(runtime: &Runtime) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_showcase"));
    command.arg(runtime.name()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn run(command: &mut Command, feed: impl FnOnce(&mut dyn Write) + Send + 'static) -> Output {
    let mut server = command.spawn().unwrap();
    let mut stdin = server.stdin.take().unwrap();
    std::thread::spawn(move || feed(&mut stdin));
    let output = server.wait_with_output().unwrap();
    assert!(
        output.status.success(),
        "{}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    output
}

fn pipe_in(command: &mut Command, input: String) -> Output {
    run(command, move |stdin| stdin.write_all(input.as_bytes()).unwrap())
}

/// The replies, by id. Every line must be one.
fn replies(stdout: &[u8]) -> Vec<Json> {
    let mut all: Vec<Json> = stdout.lines().map(|line| line.unwrap().parse().unwrap()).collect();
    all.sort_by_key(|reply| reply["id"].as_u64());
    all
}

fn text(reply: &Json) -> &str {
    reply["result"]["content"][0]["text"].as_str().unwrap()
}

on_both! {
    async fn a_slow_call_is_answered_after_eof_and_a_byte_order_mark_does_no_harm(runtime) {
        let output = pipe_in(&mut showcase(runtime), format!("\u{feff}{HANDSHAKE}{}", call(1, "slow").trim_end()));
        assert_eq!(text(&replies(&output.stdout)[1]), "at last");
    }

    async fn a_handler_that_prints_and_starts_a_reader_of_stdin_corrupts_nothing(runtime) {
        let mut server = showcase(runtime).env("SAY_GOODBYE", "1").spawn().unwrap();
        let (mut stdin, mut stdout) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
        // Its stdin is still open, so a child that had it would wait for ever.
        write!(stdin, "{HANDSHAKE}{}", call(1, "chatter")).unwrap();
        assert_eq!(text(&stdout.by_ref().map(|line| line.unwrap().parse::<Json>().unwrap()).nth(1).unwrap()), "chattered");
        drop(stdin);
        assert_eq!(stdout.map(Result::unwrap).collect::<Vec<_>>(), ["stdout is ours again"]);
        let stderr = server.wait_with_output().unwrap().stderr;
        assert_eq!(String::from_utf8_lossy(&stderr), "printed by the handler\nprinted by its child\nleft in the buffer");
    }

    async fn a_print_that_is_stuck_on_an_unread_stderr_does_not_keep_the_server_from_ending(runtime) {
        let (_unread, stderr) = std::io::pipe().unwrap();
        let output = pipe_in(showcase(runtime).stderr(stderr), format!("{HANDSHAKE}{}", call(1, "clog")));
        assert_eq!(replies(&output.stdout).len(), 2);
    }

    async fn a_client_that_leaves_20_mb_unread_and_closes_stdin_does_not_keep_the_server_alive(runtime) {
        let mut server = showcase(runtime).spawn().unwrap();
        let mut stdin = server.stdin.take().unwrap();
        stdin.write_all(HANDSHAKE.as_bytes()).unwrap();
        let params = serde_json::json!({ "name": "echo", "arguments": { "message": "x".repeat(1_000_000) } }).to_string();
        for id in 1..=20 {
            writeln!(stdin, r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#).unwrap();
        }
        drop(stdin);
        // Its stdout stays open, and unread.
        assert!(server.wait().unwrap().code().is_some());
    }

    async fn a_second_claim_is_an_error_and_the_first_goes_on(runtime) {
        let output = pipe_in(&mut showcase(runtime), format!("{HANDSHAKE}{}{}", call(1, "claim"), call(2, "slow")));
        let replies = replies(&output.stdout);
        assert_eq!([text(&replies[1]), text(&replies[2])], ["stdin and stdout cannot be claimed: they are being served already", "at last"]);
    }

    async fn files_are_served(runtime) {
        let (mut input, mut output) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
        write!(input, "{HANDSHAKE}{}", call(1, "slow")).unwrap();
        input.rewind().unwrap();
        assert!(showcase(runtime).stdin(input).stdout(output.try_clone().unwrap()).status().unwrap().success());
        let mut written = Vec::new();
        output.rewind().and_then(|()| output.read_to_end(&mut written)).unwrap();
        assert_eq!(text(&replies(&written)[1]), "at last");
    }

    async fn a_fifo_whose_writer_has_left_is_served_to_its_end(runtime) {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("fifo");
        rustix::fs::mkfifoat(rustix::fs::CWD, &path, Mode::RWXU).unwrap();
        let input = std::thread::scope(|scope| {
            scope.spawn(|| fs::write(&path, format!("{HANDSHAKE}{}", call(1, "slow"))).unwrap());
            File::open(&path).unwrap()
        });
        assert_eq!(text(&replies(&showcase(runtime).stdin(input).output().unwrap().stdout)[1]), "at last");
    }

    async fn sockets_and_pipes_are_served_with_their_flags_left_alone(runtime) {
        let (socket, far) = UnixStream::pair().unwrap();
        let ((stdin, to_stdin), (from_stdout, stdout)) = (std::io::pipe().unwrap(), std::io::pipe().unwrap());
        let file = |fd: OwnedFd| File::from(fd);
        let twice = |socket: UnixStream| [file(socket.try_clone().unwrap().into()), file(socket.into())];
        for ([mut to, from], theirs) in [(twice(socket), twice(far)), ([file(to_stdin.into()), file(from_stdout.into())], [file(stdin.into()), file(stdout.into())])] {
            let mut server = showcase(runtime).stdin(theirs[0].try_clone().unwrap()).stdout(theirs[1].try_clone().unwrap()).spawn().unwrap();
            to.write_all(HANDSHAKE.as_bytes()).unwrap();
            assert!(BufReader::new(from).lines().next().unwrap().unwrap().contains("showcase"));
            assert!(theirs.iter().all(|fd| !rustix::fs::fcntl_getfl(fd).unwrap().contains(OFlags::NONBLOCK)));
            let mut threads = fs::read_dir(format!("/proc/{}/task", server.id())).unwrap().flatten();
            assert!(!threads.any(|it| fs::read(it.path().join("comm")).is_ok_and(|name| name == b"mcp-io\n")), "the reactor serves these");
            drop(to);
            assert!(server.wait().unwrap().success());
        }
    }

    async fn a_terminal_is_served(runtime) {
        let (mut master, terminal) = terminal::open();
        let mut server = showcase(runtime).stdin(terminal.try_clone().unwrap()).stdout(terminal).spawn().unwrap();
        write!(master, "{HANDSHAKE}{}\x04", call(1, "slow")).unwrap();
        assert!(BufReader::new(&master).lines().nth(1).unwrap().unwrap().contains("at last"));
        assert!(server.wait().unwrap().success());
    }

    async fn a_terminal_that_lags_gets_the_whole_of_the_last_reply(runtime) {
        let (master, terminal) = terminal::open();
        let (id, mut server) = ("x".repeat(60_000), showcase(runtime).stdout(terminal).spawn().unwrap());
        let (mut stdin, mut master) = (server.stdin.take().unwrap(), BufReader::new(master));
        stdin.write_all(HANDSHAKE.as_bytes()).unwrap();
        master.skip_until(b'\n').unwrap();
        writeln!(stdin, r#"{{"jsonrpc":"2.0","id":"{id}","method":"ping"}}"#).unwrap();
        drop(stdin);
        master.fill_buf().unwrap();
        // A server that did not wait for its write would be gone by the end of this.
        smol::Timer::after(SHORT).await;
        assert!(master.lines().next().unwrap().unwrap().contains(&id));
        assert!(server.wait().unwrap().success());
    }

    async fn a_terminal_that_hangs_up_is_the_end_of_the_input_and_another_fault_is_an_error(runtime) {
        // A read of either fails with EIO.
        let (hung_up, unreadable) = (terminal::open().0, File::open("/proc/self/mem").unwrap());
        let outcomes = [hung_up, unreadable].map(|stdin| showcase(runtime).stdin(stdin).output().unwrap());
        assert_eq!(outcomes.each_ref().map(|it| it.status.code()), [Some(0), Some(1)], "{outcomes:?}");
    }

    async fn stdio_can_be_served_again_once_it_has_been_given_back(runtime) {
        let output = pipe_in(showcase(runtime).env("SERVE_AGAIN", "1"), HANDSHAKE.into());
        assert_eq!(replies(&output.stdout).len(), 1);
    }

    async fn a_client_that_hangs_up_is_no_error(runtime) {
        let mut server = showcase(runtime).spawn().unwrap();
        drop(server.stdout.take());
        let mut stdin = server.stdin.take().unwrap();
        // A pipe that another test's fork holds for a moment would take one write.
        while stdin.write_all(HANDSHAKE.as_bytes()).is_ok() {}
        let output = server.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
    }

    async fn each_refusal_comes_under_a_memory_cap_and_the_connection_goes_on(runtime) {
        // The cap is 64 MiB, the limit on a message is 1 MiB, and each flood is 100 MiB.
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "ulimit -d 65536; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_showcase"), runtime.name(), "1048576"]);
        let output = run(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()), |stdin| {
            let mut line = |start: &str, filler: &str, pieces: usize, end: &str| {
                let piece = filler.repeat(1 << 16);
                stdin.write_all(start.as_bytes()).unwrap();
                (0..pieces).for_each(|_| stdin.write_all(piece.as_bytes()).unwrap());
                stdin.write_all(end.as_bytes()).unwrap();
            };
            line(HANDSHAKE, "", 0, "");
            line(r#"{"jsonrpc":"2.0","method":"ping","params":{"x":""#, "x", 1600, "\"},\"id\":1}\n");
            line(r#"{"jsonrpc":"2.0","id":2,"method":"ping","params":{"x":"#, "[", 8, "\n");
            line(r#"{"jsonrpc":"2.0","id":3,"method":"ping","params":{"x":"#, "?", 1, "}}\n");
            line("", "x", 1600, "\n");
            (0..1030).for_each(|number| line(&call(100 + number, "wait"), "", 0, ""));
            let cancel = |id| format!("{{\"jsonrpc\":\"2.0\",\"method\":\"notifications/cancelled\",\"params\":{{\"requestId\":{id}}}}}\n");
            (100..1130).for_each(|id| line(&cancel(id), "", 0, ""));
            line(r#"{"jsonrpc":"2.0","id":4,"method":"ping"}"#, "", 0, "\n");
        });
        let replies = replies(&output.stdout);
        let reply = |id| replies.iter().find(|reply| reply["id"].as_u64() == Some(id)).unwrap().to_string();
        assert!(reply(1).contains("raise `Limits::max_message_size`"));
        assert!(reply(2).contains("raise `Limits::max_depth`"));
        assert!(reply(3).contains("-32700"));
        assert!(reply(1124).contains("raise the server's `max_in_flight`"));
        assert!(reply(4).contains("\"result\":{}"));
    }
}
