//! What is left when the host itself ends, and what a child gets of its environment.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use mcp_tests::Runtime;

use crate::fake::*;

pub(crate) fn host(runtime: &Runtime, scenario: &str, fake: &Fake) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_host"));
    command.args([runtime.name(), scenario]).args(fake.words());
    command
}

on_both! {
    async fn nothing_outlives_a_host_that_is_killed_or_exits(runtime) {
        for scenario in ["stay", "exit"] {
            let fake = Fake::new(&["ignore-eof", "ignore-term"]);
            let mut host = host(runtime, scenario, &fake).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            let descendant = BufReader::new(host.stdout.take().unwrap()).lines().next().unwrap().unwrap().parse().unwrap();
            let keeper = keeper(descendant);
            if scenario == "stay" {
                fake.sees("descendant").await;
                host.kill().unwrap();
            }
            host.wait().unwrap();
            until("the group is gone", || fake.survivors().is_empty() && !is_running(descendant) && !keeper.is_some_and(is_running)).await;
            assert!(cfg!(windows) || fake.count("term") > 0, "it was killed without being asked");
        }
    }

    async fn a_child_gets_the_hosts_proxy_unless_that_has_a_password_and_a_failed_start_says_so(runtime) {
        let fake = Fake::new(&[]);
        let passed = [("HTTPS_PROXY", "http://proxy:3128"), ("no_proxy", ".corp"), ("NODE_EXTRA_CA_CERTS", "/ca.pem"), ("DISPLAY", ":7")];
        let run = |proxy: &str| {
            let needed = std::env::var_os("SYSTEMROOT").map(|root| ("SYSTEMROOT", root));
            let output = host(runtime, "environment", &fake).env_clear().envs(needed).envs(passed).env("http_proxy", proxy).output();
            String::from_utf8(output.unwrap().stdout).unwrap()
        };
        let seen: serde_json::Value = run("http://me:secret@proxy").parse().unwrap();
        assert!(passed.iter().all(|(name, value)| seen[name] == *value) && seen["http_proxy"].is_null(), "{seen}");

        fs::write(fake.file("broken"), "").unwrap();
        let (told, plain) = (run("http://me:secret@proxy"), run("http://proxy"));
        assert!(told.contains("proxy was not passed on") && !told.contains("secret"), "{told}");
        assert!(plain.contains("status 3") && !plain.contains("proxy"), "{plain}");
    }
}
