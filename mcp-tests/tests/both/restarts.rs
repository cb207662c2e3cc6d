//! Servers that die or wedge.

use std::{fs, time::Duration};

use mcp_driver::{
    Backoff, Client, ClientState, Delivery, ErrorKind, Exit, HealthCheck,
    types::{Change, ChangeFilter},
};
use serde_json::json;

use crate::fake::*;

on_both! {
    async fn a_child_that_dies_during_a_call_fails_it_and_is_not_asked_again(runtime) {
        let fake = Fake::new(&[]);
        // Windows cannot tell that a pipe has been read until empty, so it waits out the drain.
        let client = connect(runtime, fake.command().drain_grace(if cfg!(windows) { SHORT * 40 } else { LONG })).await;
        // It holds the pipes, so that only the exit shows the death.
        client.call_tool("descendant", json!({ "faults": [] })).await.unwrap();
        fake.sees("descendant").await;

        let error = client.call_tool("crash", ()).await.unwrap_err();
        assert_eq!((error.kind(), error.delivery()), (ErrorKind::Disconnected, Delivery::MaybeExecuted));
        assert_eq!((error.exit(), error.stderr_tail()), (Some(Exit::Code(7)), Some("crashing\n")));
        let successor = pid(&client).await;
        assert_eq!(fake.count("tools/call crash"), 1);
        assert!(fake.survivors().iter().all(|pid| *pid == successor));
    }

    async fn a_repeatable_call_is_sent_once_more(runtime) {
        let fake = Fake::new(&[]);
        let error = fake.connect(runtime).await.call_tool("crash", ()).repeatable().await.unwrap_err();
        assert_eq!((error.delivery(), fake.count("tools/call crash")), (Delivery::MaybeExecuted, 2));
    }

    async fn a_child_that_closes_its_stdout_is_dead_too(runtime) {
        let fake = Fake::new(&[]);
        let client = connect(runtime, fake.command().drain_grace(SHORT)).await;
        let first = pid(&client).await;
        let error = client.call_tool("close-stdout", ()).await.unwrap_err();
        assert!(error.to_string().starts_with("the server closed its stdout"), "{error}");
        assert!(pid(&client).await != first && is_gone(first));
    }

    async fn a_crash_loop_fails_fast_and_is_retried_later(runtime) {
        let (fake, mut backoff) = (Fake::new(&[]), Backoff::default());
        (backoff.first, backoff.crash_loop) = (Duration::from_millis(200), 2);
        fs::write(fake.file("broken"), "").unwrap();
        let client = Client::builder().backoff(backoff).build(runtime.child(fake.command()));

        // The delay doubles until a call comes within it, however slow this thread is.
        let error = loop {
            let starts = fake.count("start");
            let error = client.ping().await.unwrap_err();
            if error.kind() == ErrorKind::Unavailable {
                assert_eq!(fake.count("start"), starts);
                break error;
            }
        };
        assert!(error.retry_after().is_some() && error.to_string().contains("fatal: no configuration"), "{error}");

        fs::remove_file(fake.file("broken")).unwrap();
        until("the delay is over", || client.status().backoff.is_none()).await;
        client.ping().await.unwrap();
    }

    async fn an_idle_server_is_watched_and_not_pinged(runtime) {
        let fake = Fake::new(&["legacy"]);
        let client = fake.connect(runtime).await;
        client.call_tool("reply-and-exit", ()).await.unwrap();
        until("its exit is noticed", || client.status().state == ClientState::Idle).await;
        assert_eq!(client.status().error.unwrap().exit(), Some(Exit::Code(0)));
        let seen: Vec<_> = fake.journal().into_iter().map(|(_, event)| event).collect();
        assert_eq!(seen, ["start", "server/discover", "initialize", "notifications/initialized", "tools/call reply-and-exit"]);
    }

    async fn a_failed_health_check_restarts_a_wedged_server(runtime) {
        for (faults, probe) in [(&["legacy"][..], "ping"), (&[], "tools/list")] {
            let fake = Fake::new(faults);
            let builder = Client::builder().probe_timeout(LONG).health_check(HealthCheck::new(SHORT, SHORT * 10));
            let client = builder.connect(runtime.child(fake.command().stdin_grace(SHORT))).await.unwrap();
            fake.sees(probe).await;
            let wedged = client.call_tool("reply-and-wedge", ()).repeatable().await.unwrap().text().parse().unwrap();
            until("it is replaced", || is_gone(wedged) && client.status().state == ClientState::Ready).await;
        }
    }

    async fn a_subscription_is_renewed_after_a_crash_and_told_of_the_gap(runtime) {
        for faults in [&["legacy"][..], &[]] {
            let fake = Fake::new(faults);
            let client = fake.connect(runtime).await;
            let mut changes = client.subscribe(ChangeFilter::lists()).await.unwrap();
            client.call_tool("crash", ()).await.unwrap_err();
            assert_eq!(changes.next().await.unwrap().unwrap(), Change::Gap);
            assert_eq!(fake.count("start"), 2);
        }
    }
}
