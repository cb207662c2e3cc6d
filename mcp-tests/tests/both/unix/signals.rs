//! The signals of a teardown, and whom they reach.

use std::{
    os::unix::process::CommandExt,
    process::{Command, Stdio},
};

use mcp_driver::{Exit, Step};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use crate::fake::*;

/// A process that runs until it is waited for.
fn cat() -> Command {
    let mut command = Command::new("cat");
    command.stdin(Stdio::piped());
    command
}

on_both! {
    async fn a_server_that_ignores_eof_is_terminated(runtime) {
        let fake = Fake::new(&["ignore-eof"]);
        let report = connect(runtime, fake.command().stdin_grace(SHORT)).await.close().await;
        assert_eq!((report.exit, report.ended_by), (Some(Exit::Code(0)), Some(Step::Terminate)));
        assert_eq!(fake.count("term"), 1);
    }

    async fn a_server_that_ignores_term_is_killed(runtime) {
        let fake = Fake::new(&["ignore-eof", "ignore-term"]);
        let report = connect(runtime, fake.command().stdin_grace(SHORT).terminate_grace(SHORT)).await.close().await;
        assert_eq!((report.exit, report.ended_by), (Some(Exit::Signal(9)), Some(Step::Kill)));
        assert_eq!(steps(&report), [Step::Flush, Step::CloseStdin, Step::Terminate, Step::Kill, Step::Drain, Step::Reap]);
    }

    async fn a_server_that_joins_a_strangers_group_is_ended_alone(runtime) {
        let mut stranger = cat().process_group(0).spawn().unwrap();
        let fake = Fake::new(&["ignore-eof", &format!("join-group={}", stranger.id())]);
        let client = connect(runtime, fake.command().stdin_grace(SHORT)).await;
        assert_eq!(group(pid(&client).await), stranger.id());
        assert_eq!((client.close().await.ended_by, fake.count("term")), (Some(Step::Terminate), 1));
        assert!(stranger.wait().unwrap().success());
    }

    async fn a_group_whose_keeper_the_host_has_reaped_gets_no_signal(runtime) {
        let fake = Fake::new(&["ignore-eof"]);
        let command = fake.command().stdin_grace(SHORT).terminate_grace(SHORT).kill_grace(SHORT);
        let client = connect(runtime, command.drain_grace(SHORT)).await;
        let child = pid(&client).await;
        let keeper = Pid::from_raw(group(child).try_into().unwrap()).unwrap();
        kill_process(keeper, Signal::KILL).unwrap();
        waitpid(Some(keeper), WaitOptions::empty()).unwrap();
        client.close().await;
        until("the child is killed alone", || is_gone(child)).await;
        assert_eq!(fake.count("term"), 0);
    }
}
