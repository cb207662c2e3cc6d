//! What a child is started with, and what a failure to start says.

use std::fs;

use mcp_driver::{Client, Command, Delivery, ErrorKind, Exit, Json};

use crate::fake::*;

/// Arguments that mean something to a shell, or to the parser of a Windows command line.
pub(crate) const AWKWARD: &[&str] = &[
    "",
    "a b",
    "é 日本",
    "a&b",
    "a | b",
    "<in >out",
    "^",
    "a^b",
    "(x)",
    "a;b,c=d",
    "!PATH!",
    "$HOME",
    "'",
    "*",
    r"C:\a b\",
    r#"say "hi""#,
    r#"{"a":"b & c"}"#,
    r#"" & echo ran>ran & ""#,
    r#"\""#,
];

/// What the server got after its folder.
pub(crate) async fn arguments(client: &Client) -> Vec<String> {
    serde_json::from_str(&client.call_tool("args", ()).await.unwrap().text()).unwrap()
}

async fn environment(client: Client) -> Json {
    let text = client.call_tool("env", ()).await.unwrap().text();
    // Windows spells it either way.
    if cfg!(windows) { text.replace("\"Path\":", "\"PATH\":") } else { text }.parse().unwrap()
}

on_both! {
    async fn a_failure_to_start_shows_the_status_and_the_tail(runtime) {
        let fake = Fake::new(&[]);
        fs::write(fake.file("broken"), "").unwrap();
        let error = Client::connect(runtime.child(fake.command())).await.unwrap_err();
        assert_eq!((error.exit(), error.delivery()), (Some(Exit::Code(3)), Delivery::NotSent));
        assert_eq!(error.to_string(), "the server stopped: it exited with status 3\nits stderr ends:\n  fatal: no configuration");
        assert!(fake.journal().iter().all(|(pid, _)| is_gone(*pid)));
    }

    async fn what_cannot_be_started_is_named(runtime) {
        let fake = Fake::new(&[]);
        fs::write(fake.file("text.exe"), "").unwrap();
        for (command, expected) in [
            (Command::new("no-such-server").env("PATH", "/one:/two"), r#""no-such-server" was not found in PATH "/one:/two""#),
            (Command::new("npx server"), "arguments must be given apart"),
            (Command::new("/no/such/server"), r#""/no/such/server" does not exist"#),
            (Command::new(fake.file("text.exe")), if cfg!(windows) { "could not be started" } else { "Permission denied" }),
            (fake.command().current_dir("/no/such/place"), r#"working directory "/no/such/place" does not exist"#),
            (fake.command().env("A=B", "c"), r#""A=B" cannot be the name"#),
        ] {
            let error = Client::connect(runtime.child(command)).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Connect);
            assert!(error.to_string().contains(expected), "{error}");
        }
    }

    async fn the_child_gets_the_allow_list_and_what_is_added(runtime) {
        // Cargo sets this for tests.
        let secret = "CARGO_MANIFEST_DIR";
        let home = if cfg!(windows) { "USERPROFILE" } else { "HOME" };
        let fake = Fake::new(&[]);
        let plain = environment(connect(runtime, fake.command().env("ADDED", "a b;$c").env_remove(home)).await).await;
        assert_eq!((plain["ADDED"].as_str(), plain["PATH"].as_str()), (Some("a b;$c"), std::env::var("PATH").ok().as_deref()));
        assert!(plain[secret].is_null() && plain[home].is_null());

        let all = environment(connect(runtime, fake.command().inherit_env(true)).await).await;
        assert_eq!(all[secret], env!("CARGO_MANIFEST_DIR"));
    }

    async fn a_relative_program_is_found_from_the_working_directory(runtime) {
        let fake = Fake::new(&[]);
        let words = fake.words();
        fake.install("server");
        let client = connect(runtime, Command::new("./server").args(&words[1..]).current_dir(&words[1])).await;
        let directory = client.call_tool("cwd", ()).await.unwrap().text();
        assert_eq!(fs::canonicalize(&words[1]).unwrap(), fs::canonicalize(directory).unwrap());
    }

    async fn paths_with_spaces_and_accents_are_found_and_arguments_stay_text(runtime) {
        let (fake, folder) = (Fake::new(AWKWARD), "Mes données (x86)");
        fake.install(&format!("{folder}/serveur écrit"));
        let by_path = Command::new(fake.file(folder).join("serveur écrit"));
        for command in [by_path, Command::new("serveur écrit").env("PATH", fake.file(folder))] {
            let client = connect(runtime, command.args(&fake.words()[1..]).arg("two\nlines").current_dir(fake.file(folder))).await;
            assert_eq!(arguments(&client).await, [AWKWARD, &["two\nlines"]].concat());
            assert!(client.call_tool("cwd", ()).await.unwrap().text().ends_with(folder));
            client.close().await;
        }
    }

    async fn a_server_outlives_the_thread_that_connected(runtime) {
        let fake = Fake::new(&[]);
        let client = std::thread::scope(|scope| scope.spawn(|| runtime.block_on(fake.connect(runtime))).join().unwrap());
        assert_eq!(pid(&client).await, fake.journal()[0].0);
    }

    async fn a_file_that_cannot_be_run_does_not_hide_a_program_later_in_the_path(runtime) {
        let fake = Fake::new(&[]);
        let (words, folders) = (fake.words(), ["first", "second"].map(|name| fake.file(name)));
        folders.iter().for_each(|folder| fs::create_dir(folder).unwrap());
        fs::write(folders[0].join("server"), "").unwrap();
        fake.install("second/server");
        let path = std::env::join_paths(folders).unwrap();
        connect(runtime, Command::new("server").args(&words[1..]).env("PATH", path)).await.close().await;
    }
}
