//! Our server on the streams that Linux lets a reactor watch, and under a cap on its memory.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::{Command, Stdio},
};

use rustix::fs::{Mode, OFlags};

use crate::{
    own_stdio::{HANDSHAKE, call, replies, run, showcase, text},
    unix::terminal,
};

on_both! {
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

    async fn a_terminal_that_hangs_up_is_the_end_of_the_input_and_another_fault_is_an_error(runtime) {
        // A read of either fails with EIO.
        let (hung_up, unreadable) = (terminal::open().0, File::open("/proc/self/mem").unwrap());
        let outcomes = [hung_up, unreadable].map(|stdin| showcase(runtime).stdin(stdin).output().unwrap());
        assert_eq!(outcomes.each_ref().map(|it| it.status.code()), [Some(0), Some(1)], "{outcomes:?}");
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
