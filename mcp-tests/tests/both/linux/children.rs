//! What follows from knowing who is left in a child's group, and what is in its stdin.

use std::{
    fs,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
};

use mcp_driver::Step;
use serde_json::json;

use crate::fake::*;

on_both! {
    async fn a_server_that_leaves_its_group_is_ended_with_its_descendants(runtime) {
        let fake = Fake::new(&["own-session", "ignore-eof"]);
        let client = connect(runtime, fake.command().stdin_grace(SHORT)).await;
        client.call_tool("descendant", json!({ "faults": [] })).await.unwrap();
        fake.sees("descendant").await;
        assert_eq!(client.close().await.ended_by, Some(Step::Terminate));
        assert_eq!((fake.count("term"), fake.survivors()), (2, vec![]));
    }

    async fn a_zombie_in_the_group_is_not_waited_for(runtime) {
        let fake = Fake::new(&[]);
        let client = connect(runtime, fake.command().terminate_grace(SHORT).kill_grace(SHORT)).await;
        let keeper = group(pid(&client).await).try_into().unwrap();
        let mut zombie = Command::new("cat").stdin(Stdio::null()).process_group(keeper).spawn().unwrap();
        until("it has exited", || !is_running(zombie.id())).await;
        assert!(steps(&client.close().await).contains(&Step::Sweep));
        zombie.wait().unwrap();
    }

    async fn a_descendant_gets_time_to_save_even_if_it_holds_no_pipe(runtime) {
        let fake = Fake::new(&[]);
        let client = fake.connect(runtime).await;
        client.call_tool("descendant", json!({ "faults": [], "quiet": true })).await.unwrap();
        fake.sees("descendant").await;
        assert_eq!(client.close().await.ended_by, Some(Step::CloseStdin));
        assert_eq!((fake.count("saved"), fake.survivors()), (2, vec![]));
    }

    async fn a_child_that_dies_before_a_call_is_replaced_and_the_call_runs_once(runtime) {
        let fake = Fake::new(&[]);
        let client = fake.connect(runtime).await;
        // Each call races the exit that follows the last one, and may be written to a dying child.
        let mut pids = std::collections::BTreeSet::new();
        for _ in 0..20 {
            pids.insert(client.call_tool("reply-and-exit", ()).await.unwrap().text());
        }
        assert_eq!((pids.len(), fake.count("tools/call reply-and-exit")), (20, 20));
    }

    async fn a_childs_stdin_is_enlarged_only_once_it_carries_a_large_message(runtime) {
        let fake = Fake::new(&[]);
        let client = fake.connect(runtime).await;
        let stdin = format!("/proc/{}/fd/0", pid(&client).await);
        let size = || rustix::pipe::fcntl_getpipe_size(fs::File::open(&stdin).unwrap()).unwrap();
        assert_eq!(size(), 16 * rustix::param::page_size());
        client.call_tool("pid", serde_json::json!({ "text": "x".repeat(600_000) })).await.unwrap();
        assert_eq!(size(), 1 << 20);
    }
}
