//! Every way to close, and what each leaves behind.

use mcp_driver::{Canceller, Delivery, ErrorKind, Event, Exit, Step};
use mcp_tests::Runtime;
use serde_json::json;

use crate::fake::*;

on_both! {
    async fn a_clean_stop_reports_its_step_and_leaves_no_zombie(runtime) {
        let fake = Fake::new(&[]);
        let client = fake.connect(runtime).await;
        let (child, mut events) = (pid(&client).await, client.events());
        let keeper = keeper(child);

        let report = client.close().await;
        assert_eq!((report.exit, report.ended_by), (Some(Exit::Code(0)), Some(Step::CloseStdin)));
        let mut taken = steps(&report);
        // Elsewhere the group's end can show some time after the child's.
        taken.retain(|step| cfg!(target_os = "linux") || *step != Step::Terminate);
        assert_eq!(taken, [Step::Flush, Step::CloseStdin, Step::Sweep, Step::Drain, Step::Reap]);
        assert!(is_gone(child) && keeper.is_none_or(is_gone));
        assert_eq!(fake.count("term"), 0);

        let mut last = None;
        while let Some(event) = events.next().await {
            assert!(!matches!(event, Event::Down(_)));
            last = Some(event);
        }
        assert!(matches!(last, Some(Event::Closed(closed)) if closed == report));
    }

    async fn closing_works_twice_and_from_other_threads(runtime) {
        let fake = Fake::new(&[]);
        let client = fake.connect(runtime).await;
        let close = || std::thread::spawn({
            let client = client.clone();
            move || smol::future::block_on(client.close())
        });
        let reports = [close(), close()].map(|thread| thread.join().unwrap());
        assert_eq!(reports[0].exit, Some(Exit::Code(0)));
        assert_eq!(reports, [client.close().await, client.close().await]);
        assert_eq!(client.ping().await.unwrap_err().kind(), ErrorKind::Closed);
    }

    async fn closing_goes_on_when_its_future_is_dropped(runtime) {
        let fake = Fake::new(&[]);
        let client = fake.connect(runtime).await;
        drop(client.close());
        assert_eq!(client.closed().await.exit, Some(Exit::Code(0)));
    }

    async fn dropping_the_last_handle_closes(runtime) {
        let fake = Fake::new(&[]);
        let client = fake.connect(runtime).await;
        let (other, closed) = (client.clone(), client.closed());
        drop(client);
        let child = pid(&other).await;
        drop(other);
        assert_eq!(closed.await.ended_by, Some(Step::CloseStdin));
        assert!(is_gone(child));
    }

    async fn a_runtime_that_shuts_down_fails_its_calls_and_lets_the_server_save(runtime) {
        let (fake, doomed) = (Fake::new(&[]), Runtime::start(runtime.name()));
        let client = fake.connect(&doomed).await;
        let child = pid(&client).await;
        let keeper = keeper(child);
        let call = begin(client.call_tool("hang", ())).await;
        fake.sees("tools/call hang").await;

        drop(doomed);
        let error = call.await.unwrap_err();
        assert_eq!((error.cancellation().unwrap().by, error.delivery()), (Canceller::Runtime, Delivery::MaybeExecuted));
        client.close().await;
        until("both are reaped", || is_gone(child) && keeper.is_none_or(is_gone)).await;
        assert_eq!((fake.count("saved"), fake.count("term")), (1, 0));
    }

    async fn the_teardown_escalates_without_a_runtime_too(runtime) {
        let (fake, doomed) = (Fake::new(&["ignore-eof", "ignore-term"]), Runtime::start(runtime.name()));
        let client = connect(&doomed, fake.command().stdin_grace(SHORT).terminate_grace(SHORT)).await;
        let child = pid(&client).await;
        drop(doomed);
        until("it is reaped", || is_gone(child)).await;
    }

    async fn a_close_cancels_calls_and_tells_the_server_before_its_stdin_ends(runtime) {
        let fake = Fake::new(&[]);
        let client = fake.connect(runtime).await;
        let call = begin(client.call_tool("hang", ())).await;
        fake.sees("tools/call hang").await;
        client.close().await;
        assert_eq!(call.await.unwrap_err().cancellation().unwrap().by, Canceller::Close);
        let journal = fake.journal();
        assert!(journal[journal.len() - 3].1.starts_with("notifications/cancelled"), "{journal:?}");
    }

    #[cfg_attr(target_os = "macos", ignore = "the group's end is not known there")]
    async fn a_stubborn_descendant_is_gone_when_the_close_returns(runtime) {
        let fake = Fake::new(&[]);
        let client = connect(runtime, fake.command().terminate_grace(SHORT)).await;
        client.call_tool("descendant", json!({ "faults": ["ignore-term"], "quiet": true })).await.unwrap();
        fake.sees("descendant").await;
        assert!(steps(&client.close().await).contains(if cfg!(windows) { &Step::Terminate } else { &Step::Kill }));
        assert_eq!(fake.survivors(), [0; 0]);
    }

    async fn descendants_can_be_spared_after_a_clean_exit(runtime) {
        let fake = Fake::new(&[]);
        let client = connect(runtime, fake.command().spare_descendants(true)).await;
        let keeper = keeper(pid(&client).await);
        let descendant = fake.descendant(&client, &[]).await;
        assert!(steps(&client.close().await).contains(&Step::Spare));
        assert!(keeper.is_none_or(is_gone) && is_running(descendant));
        // It ends by itself within a minute.
        assert_eq!(fake.count("term"), 0);
    }

    async fn fifty_servers_each_own_exactly_their_own_processes(runtime) {
        let fakes: Vec<_> = (0..50).map(|_| Fake::new(&[])).collect();
        let mut starting = Vec::new();
        for fake in &fakes {
            let client = mcp_driver::Client::builder().probe_timeout(LONG).build(runtime.child(fake.command()));
            starting.push((begin(client.call_tool("pid", ())).await, client));
        }
        let mut running = Vec::new();
        for (call, client) in starting {
            running.push((call.await.unwrap().text().parse::<u32>().unwrap(), client));
        }
        #[cfg(unix)]
        {
            let groups: std::collections::BTreeSet<_> = running.iter().map(|(pid, _)| group(*pid)).collect();
            assert!(groups.len() == 50 && !groups.contains(&group(std::process::id())));
        }

        while let Some((child, client)) = running.pop() {
            assert_eq!(pid(&client).await, child);
            assert_eq!(client.close().await.ended_by, Some(Step::CloseStdin));
            assert!(is_gone(child) && running.iter().all(|(other, _)| is_running(*other)));
        }
        assert!(fakes.iter().all(|fake| (fake.count("start"), fake.count("term")) == (1, 0)));
    }
}
