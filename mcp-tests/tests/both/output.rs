//! What a server writes beside the protocol: noise on stdout, and stderr.

use std::{
    io::{self, Write},
    sync::{Arc, Mutex, mpsc},
    time::Duration,
};

use mcp_driver::{Event, Exit, Stderr, StderrOutput};
use serde_json::json;

use crate::fake::*;

#[derive(Clone, Default)]
pub(crate) struct Captured(Arc<Mutex<Vec<u8>>>);

impl Captured {
    pub(crate) fn text(&self) -> String {
        String::from_utf8(self.0.lock().unwrap().clone()).unwrap()
    }

    /// Keeps all that goes to `tracing` on this thread while `work` runs.
    pub(crate) fn trace(&self, work: impl FnOnce()) {
        let writer = self.clone();
        let subscriber = tracing_subscriber::fmt()
            .with_max_level(tracing::Level::TRACE)
            .with_writer(move || writer.clone());
        // With a single subscriber, tracing caches whether it is wanted from whichever thread comes first.
        let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
        tracing::subscriber::with_default(subscriber.finish(), work);
    }
}

impl Write for Captured {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

on_both! {
    async fn shutting_down_on_stdout_is_only_a_diagnostic(runtime) {
        let fake = Fake::new(&["chatty"]);
        let client = mcp_driver::Client::builder().probe_timeout(LONG).build(runtime.child(fake.command()));
        let mut events = client.events();
        assert_eq!(pid(&client).await, pid(&client).await);
        assert_eq!(client.close().await.exit, Some(Exit::Code(0)));

        let mut goodbyes = 0;
        while let Some(event) = events.next().await {
            assert!(!matches!(event, Event::Down(_)));
            goodbyes += usize::from(matches!(event, Event::Noise(text) if text == "shutting down"));
        }
        // Before the probe's reply, before each call's, and at the end.
        assert_eq!(goodbyes, 4);
    }

    async fn an_endless_flood_on_stdout_does_not_hold_up_the_teardown(runtime) {
        let fake = Fake::new(&["ignore-term"]);
        let client = connect(runtime, fake.command().stdin_grace(SHORT).terminate_grace(SHORT)).await;
        let mut events = client.events();
        let _call = begin(client.call_tool("flood", ())).await;
        while !matches!(events.next().await, Some(Event::Noise(_))) {}
        assert_eq!(client.close().await.exit, Some(KILLED));
    }

    async fn a_writer_has_every_byte_when_the_close_returns(runtime) {
        let (fake, captured) = (Fake::new(&[]), Captured::default());
        let client = connect(runtime, fake.command().stderr(Stderr::writer(captured.clone())).stderr_tail(15)).await;
        client.call_tool("stderr", json!({ "bytes": 3_000_000 })).await.unwrap();
        assert_eq!(client.close().await.stderr_tail, "xxxxlast words\n");
        assert!(captured.text() == "x".repeat(3_000_000) + "last words\n");
    }

    async fn a_tail_is_kept_whatever_becomes_of_the_sink(runtime) {
        let (reader, closed_pipe) = io::pipe().unwrap();
        drop(reader);
        for sink in [Stderr::discard(), Stderr::writer(closed_pipe), Stderr::callback(|_| panic!("on purpose"))] {
            let fake = Fake::new(&[]);
            let client = connect(runtime, fake.command().stderr(sink)).await;
            client.call_tool("stderr", json!({ "bytes": 200_000 })).await.unwrap();
            let report = client.close().await;
            assert_eq!((report.exit, report.stderr_tail.len()), (Some(Exit::Code(0)), 64 * 1024));
            assert!(report.stderr_tail.ends_with("xlast words\n"));
        }
    }

    async fn a_stalled_sink_holds_nothing_up_and_is_told_what_it_lost(runtime) {
        let ((release, released), (count, counts)) = (mpsc::channel::<()>(), mpsc::channel());
        let sink = Stderr::callback(move |output| {
            let _ = released.recv();
            count.send(match output {
                StderrOutput::Bytes(bytes) => (bytes.len() as u64, 0),
                StderrOutput::Lost(lost) => (0, lost),
                _ => unreachable!(),
            }).unwrap();
        });
        let fake = Fake::new(&[]);
        let client = connect(runtime, fake.command().stderr(sink).stderr_backlog(1000).drain_grace(SHORT)).await;
        client.call_tool("stderr", json!({ "bytes": 1_000_000 })).await.unwrap();
        assert!(client.close().await.stderr_tail.ends_with("last words\n"));

        drop(release);
        let (kept, lost) = counts.iter().fold((0, 0), |sum, more| (sum.0 + more.0, sum.1 + more.1));
        assert!(kept <= 2000);
        assert_eq!(kept + lost, 1_000_011);
    }

    async fn a_stuck_sink_keeps_one_piece_through_restarts_and_new_clients_and_is_told_of_the_rest(runtime) {
        let ((release, released), (tell, told)) = (mpsc::channel::<()>(), mpsc::channel());
        let sink = Stderr::callback(move |output| {
            let _ = released.recv();
            tell.send(match output {
                StderrOutput::Bytes(bytes) => (bytes.len() as u64, 0),
                StderrOutput::Lost(lost) => (0, lost),
                _ => unreachable!(),
            }).unwrap();
        });
        let (fake, own) = (Fake::new(&[]), mcp_tests::Runtime::start(runtime.name()));
        let command = fake.command().stderr(sink).drain_grace(Duration::from_millis(5));
        for restarts in [20, 1, 1, 1] {
            let client = connect(&own, command.clone()).await;
            for _ in 0..restarts {
                client.call_tool("stderr", json!({ "bytes": 200_000 })).await.unwrap();
                mcp_tests::restart(&client).await;
            }
            client.close().await;
        }
        drop((own, command, release));
        let (kept, lost) = told.iter().fold((0, 0), |sum, more| (sum.0 + more.0, sum.1 + more.1));
        assert!(kept <= 64 * 1024, "{kept} bytes outlived their client");
        // The drain is so short that what the pipe still holds at an exit may never be read.
        assert!(kept + lost >= 20 * 100_000, "{kept} and {lost}");
    }

    async fn what_a_stalled_sink_has_not_taken_when_the_client_is_gone_is_dropped(runtime) {
        let ((release, released), (tell, told)) = (mpsc::channel::<()>(), mpsc::channel());
        let sink = Stderr::callback(move |output| {
            tell.send(format!("{output:?}")).unwrap();
            let _ = released.recv();
        });
        let (fake, own) = (Fake::new(&[]), mcp_tests::Runtime::start(runtime.name()));
        let client = connect(&own, fake.command().stderr(sink).drain_grace(SHORT)).await;
        client.call_tool("stderr", json!({ "bytes": 1 })).await.unwrap();
        assert_eq!(told.recv().unwrap(), "Bytes([120])");
        assert_eq!(client.close().await.stderr_tail, "xlast words\n");
        // Only the end of its runtime shows that the client's task has been dropped.
        drop(own);
        drop(release);
        assert_eq!(told.iter().collect::<Vec<_>>(), ["Lost(11)"]);
    }
}
