//! Descendants that leave the server's group, and the option that ends them.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
    process::Stdio,
};

use mcp_driver::{Client, Command, Descendant, ErrorKind, Exit, Step};
use mcp_tests::Runtime;

use crate::{fake::*, hosts::host};

/// Every process in this group.
fn members(leader: u32) -> Vec<u32> {
    let pids = fs::read_dir("/proc").unwrap().flatten();
    let pids = pids.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|pid| stat(*pid, 2) == Some(leader.to_string())).collect()
}

on_both! {
    async fn a_browser_in_its_own_session_is_ended_and_named_only_on_request(runtime) {
        let (fake, other) = (Fake::new(&[]), Fake::new(&[]));
        let client = connect(runtime, fake.command().spare_descendants(true).end_descendants(true)).await;
        let neighbour = other.connect(runtime).await;
        let helper = fake.descendant(&client, &[]).await;
        let browser = fake.descendant(&client, &["own-session"]).await;
        let daemon = fake.descendant(&client, &["own-session", "orphan"]).await;
        let stays = other.descendant(&neighbour, &["own-session"]).await;
        let family = members(group(helper));

        let mut report = client.close().await;
        assert_eq!((report.exit, report.ended_by), (Some(Exit::Code(0)), Some(Step::CloseStdin)));
        assert!(report.to_string().contains(&format!("\"fake\" (pid {browser}, outside the group)")), "{report}");
        let mut expected = [(helper, false), (browser, true), (daemon, true)].map(|(pid, left)| Descendant::new(pid, "fake", left));
        expected.sort_by_key(|it| it.pid);
        report.descendants.sort_by_key(|it| it.pid);
        assert_eq!((&*report.descendants, fake.count("term")), (&expected[..], 3));
        assert!(family.into_iter().chain([browser, daemon]).all(is_gone));

        assert_eq!(neighbour.close().await.descendants, []);
        // It ends by itself within a minute.
        assert!(is_running(stays) && other.count("term") == 0);
    }

    async fn a_stubborn_server_and_its_stubborn_daemon_are_killed(runtime) {
        let fake = Fake::new(&["own-session", "ignore-eof", "ignore-term"]);
        let client = connect(runtime, fake.command().end_descendants(true).stdin_grace(SHORT).terminate_grace(SHORT)).await;
        let daemon = fake.descendant(&client, &["own-session", "orphan", "ignore-term"]).await;
        let report = client.close().await;
        assert_eq!((report.exit, report.ended_by), (Some(Exit::Signal(9)), Some(Step::Kill)));
        assert_eq!((report.descendants, fake.survivors()), (vec![Descendant::new(daemon, "fake", true)], vec![]));
    }

    async fn daemons_that_keep_starting_more_are_all_killed(runtime) {
        // Each notes its id, and starts the next in a new session. The chain ends after 300.
        let fake = Fake::new(&[]);
        let link = r#"trap '' TERM; echo "$$ descendant" >>"$1"; [ "$2" -gt 0 ] && setsid -f sh -c "$0" "$0" "$1" $(($2 - 1)); exec sleep 50"#;
        let script = r#"setsid -f sh -c "$0" "$0" "$2/journal" 300 <&- >&- 2>&-; exec "$@""#;
        let command = Command::new("sh").args(["-c", script, link]).args(fake.words());
        let client = connect(runtime, command.end_descendants(true).terminate_grace(SHORT).kill_grace(LONG)).await;
        until("there are several", || fake.count("descendant") > 3).await;
        assert!(client.close().await.descendants.len() > 3);
        assert_eq!(fake.survivors(), [0; 0]);
    }

    async fn daemons_are_ended_without_a_runtime_too(runtime) {
        let (fake, doomed) = (Fake::new(&[]), Runtime::start(runtime.name()));
        let client = connect(&doomed, fake.command().end_descendants(true)).await;
        let keeper = group(pid(&client).await);
        let daemon = fake.descendant(&client, &["own-session", "orphan"]).await;
        drop(doomed);
        until("both are reaped", || is_gone(daemon) && is_gone(keeper)).await;
        assert_eq!((fake.count("saved"), fake.count("term")), (2, 1));
    }

    async fn no_daemon_outlives_a_host_that_is_killed(runtime) {
        for faults in [&["end-descendants"][..], &["end-descendants", "ignore-eof", "ignore-term"]] {
            let fake = Fake::new(faults);
            let mut host = host(runtime, "daemons", &fake).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            let server = BufReader::new(host.stdout.take().unwrap()).lines().next().unwrap().unwrap();
            let family = members(group(server.parse().unwrap()));
            until("they have started", || fake.count("descendant") == 3).await;
            host.kill().unwrap();
            host.wait().unwrap();
            until("all are gone", || fake.survivors().is_empty() && !family.iter().any(|pid| is_running(*pid))).await;
            let asked: Vec<_> = fake.journal().into_iter().filter(|(_, event)| event == "term").collect();
            assert!(asked.len() >= 3 && asked.iter().all(|it| asked.iter().filter(|other| *other == it).count() == 1), "{asked:?}");
        }
    }

    async fn an_orphan_that_exits_is_reaped_while_the_server_runs(runtime) {
        let fake = Fake::new(&[]);
        let client = connect(runtime, fake.command().end_descendants(true)).await;
        let orphan = fake.descendant(&client, &["orphan", "brief"]).await;
        until("it is reaped", || is_gone(orphan)).await;
        assert_eq!(client.close().await.descendants, []);
    }

    async fn the_server_starts_and_ends_as_it_does_without_the_option(runtime) {
        let fake = Fake::new(&[]);
        let show = r#"cat /proc/$$/environ /proc/$$/cmdline; pwd; ls /proc/$$/fd; exec grep -E 'Sig(Blk|Ign)' /proc/self/status"#;
        for (end, exit) in [("exit 137", Exit::Code(137)), ("kill -s KILL $$", Exit::Signal(9)), ("kill -s INT $$", Exit::Signal(2))] {
            let script = format!("({show}) >\"$0\"; echo last words >&2; {end}");
            let mut seen = Vec::new();
            for ends_descendants in [false, true] {
                let command = Command::new("sh").args(["-c", &script, "shown", "", "a 'b' $c\n"]).current_dir(fake.file(""));
                let command = command.env("odd-name.1", "a\nb").env("IFS", "x").env("PWD", "/elsewhere").stderr(mcp_driver::Stderr::discard());
                let error = Client::connect(runtime.child(command.end_descendants(ends_descendants))).await.unwrap_err();
                assert_eq!((error.exit(), error.stderr_tail()), (Some(exit), Some("last words\n")));
                seen.push(fs::read_to_string(fake.file("shown")).unwrap());
            }
            assert!(seen[0].contains("odd-name.1=a\nb\0") && seen[0].contains("SigIgn"), "{seen:?}");
            assert_eq!(seen[0], seen[1]);
        }
    }

    async fn what_cannot_be_started_is_named_as_without_the_option(runtime) {
        let fake = Fake::new(&[]);
        fs::write(fake.file("text"), "").unwrap();
        fs::write(fake.file("script"), "#!/no/such/interpreter\n").unwrap();
        fs::set_permissions(fake.file("script"), fs::Permissions::from_mode(0o700)).unwrap();
        for command in [Command::new(fake.file("text")), Command::new(fake.file("script")), fake.command().arg("a\0b")] {
            let fail = async |ends| Client::connect(runtime.child(command.clone().end_descendants(ends))).await.unwrap_err();
            let (with, without) = (fail(true).await, fail(false).await);
            assert_eq!((with.kind(), with.to_string()), (ErrorKind::Connect, without.to_string()));
        }
    }
}
