//! How a client opens, loses and closes its links.

use mcp_proto::{Era, Object};
use mcp_session::{
    Cancellation, Canceller, Delivery, Error, ErrorKind, Exit, Input, Report, Step, client::Event,
    supervisor::State,
};
use serde_json::json;

use crate::{client::*, frames, seconds, turns};

#[test]
fn a_dead_links_late_inputs_never_touch_its_successor() {
    let mut client = modern();
    client.crash();
    let call = client.call_with("tools/call", |_| {});
    client.greet(Era::Modern);
    let (request, dead) = (client.expect("tools/call"), client.links[0]);
    for input in [
        crate::message(json!({ "id": request["id"], "result": {} })).into(),
        Input::Eof,
        Input::Closed(Report::default()),
    ] {
        client.run(|session, now| session.handle(now, dead, input));
    }
    assert!(client.outcome(call).is_none() && client.era().is_some());
}

#[test]
fn restarts_back_off_with_jitter_up_to_a_cap_and_a_stable_link_resets_them() {
    let mut client = modern();
    let mut delays = Vec::new();
    for _ in 0..13 {
        client.crash();
        delays.push(client.session.resting(client.now).unwrap_or_default());
        let eager = client.call_with("ping", |_| {});
        assert_eq!(
            client
                .outcome(eager)
                .is_some_and(|it| it.unwrap_err().kind() == ErrorKind::Unavailable),
            delays.len() >= 5
        );
        client.run(|session, now| session.cancel(now, eager, Cancellation::closed()));
        client.wait(*delays.last().unwrap());
        client.connect();
        client.greet(Era::Modern);
    }
    assert_eq!(delays[0], seconds(0));
    for (doublings, delay) in delays[1..].iter().enumerate() {
        let nominal = (seconds(1) / 10 * (1 << doublings)).min(seconds(30));
        assert!(nominal / 2 <= *delay && *delay <= nominal, "{delays:?}");
    }
    assert_ne!(delays[11], delays[12]);
    client.wait(seconds(10));
    client.crash();
    assert_eq!(client.session.resting(client.now), None);
}

fn last_words() -> Report {
    let mut report = Report::default();
    (report.exit, report.stderr_tail) = (Some(Exit::Code(2)), "out of memory".into());
    report
}

#[test]
fn nothing_starts_until_a_call_wants_the_server() {
    let mut client = Client::new(|_| {});
    client.run(|session, now| session.handle_timeout(now));
    assert_eq!((client.session.state(), client.links.len()), (State::Idle, 0));
    client.connect();
    assert_eq!(client.session.state(), State::Starting);
    client.greet(Era::Modern);
    assert_eq!(client.session.state(), State::Ready);
    client.crash();
    client.wait(seconds(100));
    assert_eq!((client.session.state(), client.links.len()), (State::Idle, 1));
}

#[test]
fn a_link_is_greeted_once_and_only_when_it_has_opened() {
    let mut client = modern();
    let (now, old) = (client.now, client.links[0]);
    client.session.handle_opened(now, old, Default::default());
    assert!(client.sent().is_empty());
    client.crash();
    client.session.connect(now);
    client.session.handle_opened(now, old, Default::default());
    assert_eq!(client.session.poll_transmit(now), None);
    client.pump();
    assert_eq!(client.methods(), ["server/discover"]);
}

#[test]
fn a_link_that_cannot_be_opened_fails_the_waiting_calls_as_unsent() {
    let mut client = Client::new(|_| {});
    let call = client.session.call(client.now, "tools/call", Object::new(), Default::default());
    let Some(Event::Connect(link)) = client.session.poll_event() else { panic!() };
    let error = Error::new(ErrorKind::Connect, "no such program");
    client.run(|session, now| session.handle(now, link, Input::Lost(error)));
    let error = client.error(call);
    assert_eq!((error.kind(), error.delivery()), (ErrorKind::Connect, Delivery::NotSent));
    assert_eq!(client.session.state(), State::Idle);
}

#[test]
fn a_link_that_closes_unasked_fails_its_calls_with_its_last_words_and_is_reported_once() {
    let mut client = modern();
    let (call, _) = client.send("tools/call");
    for input in [Input::Step(Step::Reap), Input::Closed(last_words()), Input::Closed(last_words())]
    {
        client.input(input);
    }
    let [Event::Step(Step::Reap), Event::Down(_), Event::Finished(..), Event::Stopped(report)] =
        &client.events[..]
    else {
        panic!("{:?}", client.events)
    };
    assert_eq!((report, client.error(call).stderr_tail()), (&last_words(), Some("out of memory")));
}

#[test]
fn the_last_error_gains_the_report_and_is_forgotten_when_the_server_is_ready() {
    let mut client = modern();
    client.session.handle(client.now, client.links[0], Input::Eof);
    client.input(Input::Closed(last_words()));
    assert_eq!(
        client.session.last_error().unwrap().summary().to_string(),
        "the server closed the connection: it exited with status 2"
    );
    client.connect();
    client.greet(Era::Modern);
    assert!(client.session.last_error().is_none());
}

#[test]
fn a_close_cancels_every_call_tells_the_server_and_ends_with_the_report() {
    let mut client = modern();
    let ((sent, _), waiting) = (client.send("tools/call"), client.call_with("tools/list", |_| {}));
    let subscription = client.run(|session, now| session.subscribe(now, Default::default()));
    let (session, now) = (&mut client.session, client.now);
    session.close(now, Cancellation::closed());
    session.close(now, Cancellation::closed());
    let last = frames(turns().map_while(|()| session.poll_transmit(now)));
    assert!(last.len() == 1 && last[0]["method"] == "notifications/cancelled", "{last:?}");
    let while_closing = session.connect(now);
    session.handle(now, client.links[0], Input::Closed(last_words()));
    let once_closed = client.connect();

    for call in [sent, waiting, subscription] {
        assert_eq!(client.error(call).cancellation().unwrap().by, Canceller::Close);
    }
    for call in [while_closing, once_closed] {
        assert_eq!(client.error(call).kind(), ErrorKind::Closed);
    }
    assert!(matches!(client.events.last(), Some(Event::Closed(report)) if *report == last_words()));
    assert_eq!((client.session.state(), client.session.poll_timeout()), (State::Closed, None));
}

#[test]
fn a_link_that_can_never_be_opened_again_closes_the_client() {
    let mut client = modern();
    let (call, _) = client.send("tools/list");
    client.input(Input::Lost(Error::new(ErrorKind::Closed, "the streams are used up")));
    assert_eq!(
        (client.error(call).kind(), client.session.state()),
        (ErrorKind::Closed, State::Closed)
    );
}

#[test]
fn a_call_in_a_crash_loop_is_told_the_cause_and_the_wait() {
    let mut client = Client::ready(Era::Modern, |options| options.backoff.crash_loop = 2);
    client.crash();
    client.connect();
    client.greet(Era::Modern);
    client.crash();
    let subscription = client.run(|session, now| session.subscribe(now, Default::default()));
    let call = client.connect();
    let error = client.error(call);
    assert!(error.to_string().starts_with("the server keeps failing"), "{error}");
    assert!(error.to_string().ends_with(": it died"), "{error}");
    assert_eq!(error.retry_after(), client.session.resting(client.now));
    assert!(client.outcome(subscription).is_none());
}

#[test]
fn a_tools_result_ends_the_row_of_faults_and_a_listing_does_not() {
    for (method, forgiven) in [("tools/call", true), ("tools/list", false)] {
        let mut client = modern();
        client.crash();
        client.call_with(method, |_| {});
        client.greet(Era::Modern);
        let request = client.expect(method);
        client.reply(&request, json!({}));
        client.crash();
        assert_eq!(client.session.resting(client.now).is_none(), forgiven);
    }
}
