//! Who is in a server's job, and when the job ends.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use mcp_driver::{Client, Exit, Step};
use serde_json::json;

use super::starting::shim;
use crate::fake::*;

/// The id of a descendant that asked to be outside the job, or why it could not be started.
async fn break_away(client: &Client) -> String {
    let arguments = json!({ "faults": [], "quiet": true, "breakaway": true });
    client.call_tool("descendant", arguments).await.unwrap().text()
}

on_both! {
    async fn a_server_that_ignores_eof_is_ended_with_its_job(runtime) {
        let fake = Fake::new(&["ignore-eof"]);
        let report = connect(runtime, fake.command().stdin_grace(SHORT)).await.close().await;
        assert_eq!((report.exit, report.ended_by), (Some(KILLED), Some(Step::Terminate)));
        assert_eq!(steps(&report), [Step::Flush, Step::CloseStdin, Step::Terminate, Step::Sweep, Step::Drain, Step::Reap]);
    }

    async fn an_orphaned_grandchild_is_gone_when_the_close_returns_and_a_neighbours_is_not(runtime) {
        let (fake, other) = (Fake::new(&[]), Fake::new(&[]));
        let (client, neighbour) = (fake.connect(runtime).await, other.connect(runtime).await);
        let (ends, stays) = (fake.descendant(&client, &["orphan"]).await, other.descendant(&neighbour, &["orphan"]).await);
        let report = client.close().await;
        assert_eq!((report.exit, report.ended_by), (Some(Exit::Code(0)), Some(Step::CloseStdin)));
        assert!(!is_running(ends) && is_running(stays));
        neighbour.close().await;
    }

    async fn the_job_of_a_shim_ends_with_a_killed_host(runtime) {
        let fake = Fake::new(&["ignore-eof"]);
        let mut host = Command::new(env!("CARGO_BIN_EXE_host"));
        host.args([runtime.name(), "stay"]).arg(shim(&fake, "bin")).args(&fake.words()[1..]);
        let mut host = host.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(host.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        fake.sees("descendant").await;
        assert!(fake.journal().iter().all(|(pid, _)| is_running(*pid)));
        host.kill().and_then(|()| host.wait()).unwrap();
        until("the job is gone", || fake.survivors().is_empty()).await;
    }

    async fn a_descendant_that_breaks_away_outlives_the_close(runtime) {
        let fake = Fake::new(&[]);
        let client = fake.connect(runtime).await;
        let answer = break_away(&client).await;
        let descendant: u32 = answer.parse().expect(&answer);
        fake.sees("descendant").await;
        client.close().await;
        // It ends by itself within a minute.
        assert_eq!(fake.survivors(), [descendant]);
    }

    async fn none_can_break_away_when_descendants_are_to_be_ended(runtime) {
        let fake = Fake::new(&[]);
        let client = connect(runtime, fake.command().spare_descendants(true).end_descendants(true)).await;
        let answer = break_away(&client).await;
        assert!(answer.ends_with("(os error 5)"), "{answer}");
        fake.descendant(&client, &[]).await;
        assert_eq!((client.close().await.descendants, fake.survivors()), (vec![], vec![]));
    }

    async fn a_server_that_is_still_starting_is_ended_with_its_shim(runtime) {
        let fake = Fake::new(&[]);
        fs::write(fake.file("hold"), "").unwrap();
        let command = mcp_driver::Command::new(shim(&fake, "bin")).args(&fake.words()[1..]);
        let client = Client::builder().build(runtime.child(command.stdin_grace(SHORT).terminate_grace(LONG)));
        let _call = begin(client.ping()).await;
        fake.sees("start").await;
        assert_eq!((client.close().await.ended_by, fake.survivors()), (Some(Step::Terminate), vec![]));
    }
}
