//! `host RUNTIME SCENARIO SERVER...` is a host for the tests that need a whole process.

use std::time::Duration;
#[cfg(target_os = "linux")]
use std::{fs, thread};

use mcp_driver::{Client, Command};
use mcp_tests::Runtime;
#[cfg(target_os = "linux")]
use rustix::{
    fs::{Mode, OFlags},
    process::{Resource, Rlimit},
    pty::{self, OpenptFlags},
};
use serde_json::json;

fn main() {
    mcp_tests::end_within_a_minute();
    let args: Vec<_> = std::env::args().collect();
    let short = Duration::from_millis(100);
    let command = Command::new(&args[3]).args(&args[4..]).stdin_grace(short).terminate_grace(short);
    let command = command.end_descendants(args.iter().any(|it| it == "end-descendants"));
    let connect = |runtime: &Runtime| {
        runtime.block_on(Client::connect(runtime.child(command.clone()))).unwrap()
    };
    let call = |client: &Client, tool, arguments| {
        smol::block_on(client.call_tool(tool, arguments)).unwrap().text()
    };

    match args[2].as_str() {
        scenario @ ("stay" | "exit") => {
            let runtime = Runtime::start(&args[1]);
            let client = connect(&runtime);
            println!("{}", call(&client, "descendant", json!({ "faults": ["ignore-term"] })));
            if scenario == "stay" {
                let _ = std::io::stdin().read_line(&mut String::new());
            }
            std::process::exit(0);
        }
        #[cfg(target_os = "linux")]
        "daemons" => {
            let runtime = Runtime::start(&args[1]);
            let client = connect(&runtime);
            let stubborn = ["own-session", "orphan", "ignore-term"];
            for faults in [&stubborn[..], &["own-session"], &["ignore-term"]] {
                call(&client, "descendant", json!({ "faults": faults, "quiet": true }));
            }
            println!("{}", call(&client, "pid", json!({})));
            let _ = std::io::stdin().read_line(&mut String::new());
        }
        "environment" => {
            let runtime = Runtime::start(&args[1]);
            match runtime.block_on(Client::connect(runtime.child(command.clone()))) {
                Ok(client) => println!("{}", call(&client, "env", json!({}))),
                Err(error) => println!("{error}"),
            }
        }
        "timed" => {
            let runtime = Runtime::start(&args[1]);
            let client = connect(&runtime);
            let call = client.call_tool("held", ()).timeout(mcp_tests::HOST_CALL_TIMEOUT);
            println!("{:?}", runtime.block_on(call).map(drop).map_err(|error| error.kind()));
            runtime.block_on(client.close());
        }
        #[cfg(target_os = "linux")]
        "crowded" => {
            let runtime = Runtime::start(&args[1]);
            let command = command.clone().stdin_grace(Duration::from_secs(40));
            let client = runtime.block_on(Client::connect(runtime.child(command))).unwrap();
            call(&client, "descendant", json!({ "faults": [] }));
            std::io::stdin().read_line(&mut String::new()).unwrap();
            let limit = Rlimit { current: Some(64), maximum: Some(64) };
            rustix::process::setrlimit(Resource::Nofile, limit).unwrap();
            let _all: Vec<_> = std::iter::from_fn(|| fs::File::open("/dev/null").ok()).collect();
            println!("{:?}", runtime.block_on(client.close()).steps);
        }
        #[cfg(target_os = "linux")]
        "churn" => {
            let cycle = |number: usize| {
                let runtime = Runtime::start(&args[1]);
                let client = connect(&runtime);
                call(&client, "stderr", json!({ "bytes": 1 }));
                let closed = client.closed();
                if number.is_multiple_of(2) {
                    drop(client);
                    runtime.block_on(closed);
                } else {
                    drop(runtime);
                }
            };
            // Each runtime sets up something for the whole process when it is first used.
            cycle(0);
            let before = holdings();
            (0..50).for_each(cycle);
            while holdings().iter().zip(before).any(|(now, before)| *now > before) {
                thread::sleep(Duration::from_millis(5));
            }
            println!("{} children", holdings()[2]);
        }
        #[cfg(target_os = "linux")]
        "unread-stderr" => {
            let runtime = Runtime::start(&args[1]);
            let mut most = 0;
            for restarts in [20, 1, 1, 1] {
                let command = Command::new(&args[3]).args(&args[4..]).drain_grace(short / 20);
                let client = runtime.block_on(Client::connect(runtime.child(command))).unwrap();
                for _ in 0..restarts {
                    call(&client, "stderr", json!({ "bytes": 200_000 }));
                    most = most.max(forwarders());
                    runtime.block_on(mcp_tests::restart(&client));
                }
                runtime.block_on(client.close());
                while forwarders() > 1 {
                    thread::sleep(Duration::from_millis(5));
                }
            }
            drop(std::io::stderr().lock());
            println!("{most} {}", forwarders());
        }
        #[cfg(target_os = "linux")]
        "terminal" => {
            rustix::process::setsid().unwrap();
            let master =
                pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)
                    .unwrap();
            pty::unlockpt(&master).unwrap();
            let name = pty::ptsname(&master, Vec::new()).unwrap();
            let terminal =
                rustix::fs::open(name, OFlags::RDWR | OFlags::CLOEXEC, Mode::empty()).unwrap();
            assert!(fs::File::open("/dev/tty").is_ok());

            let runtime = Runtime::start(&args[1]);
            let client = connect(&runtime);
            call(&client, "shell", json!({}));
            let kept = rustix::termios::tcgetpgrp(&terminal) == Ok(rustix::process::getpgrp());
            println!(
                "child has it: {}, host kept it: {kept}",
                call(&client, "terminal", json!({}))
            );
            runtime.block_on(client.close());
            // Closing the terminal would hang this process up.
            std::process::exit(0);
        }
        other => panic!("no scenario {other}"),
    }
}

/// The threads that take stderr to a sink.
#[cfg(target_os = "linux")]
fn forwarders() -> usize {
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    let names = threads.filter_map(|thread| fs::read(thread.path().join("comm")).ok());
    names.filter(|name| name == b"mcp-stderr\n").count()
}

/// This process's descriptors, threads, and children, zombies included.
#[cfg(target_os = "linux")]
fn holdings() -> [usize; 3] {
    let parent = std::process::id().to_string();
    let is_child = |entry: &fs::DirEntry| {
        let stat = fs::read_to_string(entry.path().join("stat")).unwrap_or_default();
        stat.rsplit(") ").next().and_then(|fields| fields.split(' ').nth(1)) == Some(&parent)
    };
    let entries = |path| fs::read_dir(path).unwrap().flatten();
    [
        entries("/proc/self/fd").count(),
        entries("/proc/self/task").count(),
        entries("/proc").filter(is_child).count(),
    ]
}
