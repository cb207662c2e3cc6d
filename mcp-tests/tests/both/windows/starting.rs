//! The `.cmd` shims that `npx` and its kin are, and the variables that programs need.

use std::{fs, path::PathBuf};

use mcp_driver::{Client, Command, ErrorKind, Exit, Stderr, Step};
use mcp_tests::Runtime;

use crate::{
    fake::*,
    hosts::host,
    starting::{AWKWARD, arguments},
};

/// Puts the server in `folder`, behind a shim that passes its arguments on as npm's do.
pub(super) fn shim(fake: &Fake, folder: &str) -> PathBuf {
    fake.install(&format!("{folder}/real"));
    let path = fake.file(folder).join("server.cmd");
    fs::write(&path, "@ECHO off\r\n\"%~dp0real.exe\" %*\r\n").unwrap();
    path
}

fn through_shim(fake: &Fake, folder: &str) -> Command {
    let command = Command::new(shim(fake, folder)).args(&fake.words()[1..]);
    command.current_dir(fake.file("")).stderr(Stderr::discard()).stdin_grace(LONG).drain_grace(LONG)
}

async fn assert_stay_text(runtime: &Runtime, words: &[&str]) {
    let fake = Fake::new(words);
    let client = connect(runtime, through_shim(&fake, "bin")).await;
    assert_eq!(arguments(&client).await, words);
    client.close().await;
    assert!(!fake.file("ran").exists() && !fake.file("out").exists());
}

on_both! {
    async fn a_shim_is_found_by_its_bare_name_beside_a_script_for_another_system(runtime) {
        let fake = Fake::new(&[]);
        shim(&fake, "bin");
        fs::write(fake.file("bin/server"), "#!/bin/sh\n").unwrap();
        let command = Command::new("server").args(&fake.words()[1..]).env("Path", fake.file("bin"));
        let report = connect(runtime, command.clone().stdin_grace(LONG)).await.close().await;
        assert_eq!((report.exit, report.ended_by), (Some(Exit::Code(0)), Some(Step::CloseStdin)));

        let error = Client::connect(runtime.child(command.env("PATHEXT", ".EXE"))).await.unwrap_err();
        assert!(error.to_string().contains("was not found"), "{error}");
    }

    async fn a_shims_arguments_stay_text(runtime) {
        assert_stay_text(runtime, AWKWARD).await;
    }

    // Wine's `cmd` expands what it has expanded once more, so `.ci/windows` leaves this out.
    async fn percent_signs_in_a_shims_arguments_stay_text(runtime) {
        assert_stay_text(runtime, &["%PATH%", "100%", "a%20b%20c", "%1"]).await;
    }

    async fn an_argument_that_no_shim_can_take_is_refused(runtime) {
        let fake = Fake::new(&["two\nlines"]);
        let error = Client::connect(runtime.child(through_shim(&fake, "bin"))).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Connect && error.to_string().contains("batch file arguments"), "{error}");
        assert!(fake.journal().is_empty());
    }

    async fn a_shim_in_a_folder_with_spaces_and_accents_passes_on_the_status_and_the_tail(runtime) {
        let fake = Fake::new(&["a b"]);
        let client = connect(runtime, through_shim(&fake, "Mes données (x86)")).await;
        assert_eq!(arguments(&client).await, ["a b"]);
        let error = client.call_tool("crash", ()).await.unwrap_err();
        assert_eq!((error.exit(), error.stderr_tail()), (Some(Exit::Code(7)), Some("crashing\n")));
    }

    async fn a_child_gets_the_variables_that_ssh_and_docker_need_in_any_case(runtime) {
        let (fake, needed) = (Fake::new(&[]), ["ProgramData", "ALLUSERSPROFILE", "ProgramFiles(x86)", "COMPUTERNAME"]);
        let mut host = host(runtime, "environment", &fake);
        let output = host.envs(needed.map(|name| (name, "passed"))).env("API_KEY", "secret").output().unwrap();
        let seen: serde_json::Value = String::from_utf8(output.stdout).unwrap().to_uppercase().parse().unwrap();
        assert!(needed.iter().all(|name| seen[name.to_uppercase()] == "PASSED") && seen["API_KEY"].is_null(), "{seen}");
    }
}
