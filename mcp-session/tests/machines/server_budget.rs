//! What a client can make a server hold, and what happens past the server's memory budget.

use allocation_counter::measure;
use mcp_proto::{Limits, LineDecoder, Object, types::Change};
use mcp_session::{
    Input,
    server::{Event, Outcome, Run},
};
use serde_json::{Value, json};

use crate::{message, packet, seconds, server::*};

const MIB: usize = 1 << 20;

fn small() -> Server {
    Server::new(None, |it| it.memory_budget = (16 * MIB).into()).offering()
}

fn used(server: &Server) -> usize {
    server.options.memory_budget.used()
}

fn text(size: usize) -> Value {
    json!({ "text": "x".repeat(size) })
}

#[track_caller]
fn assert_short(reply: &Value, words: &str) {
    let message = reply["error"]["message"].as_str().unwrap_or("no error");
    assert!(message.contains(words) && message.contains("`memory_budget`"), "{message}");
}

#[test]
fn an_idle_session_keeps_little_of_a_large_handshake_and_all_that_it_uses() {
    let mut hello = initialize("2025-11-25");
    hello["params"]["capabilities"]["experimental"] = json!({ "a": vec![0; 200_000], "b": {} });
    hello["params"]["clientInfo"]["junk"] = vec![0; 200_000].into();
    hello["params"]["junk"] = vec![0; 200_000].into();
    let mut server = Server::plain();
    let heap = measure(|| _ = server.ask(hello.clone()));
    assert!(heap.bytes_current < 16 << 10 && used(&server) < 16 << 10, "{heap:?}");

    let request = server.start(legacy(1, "tools/call", json!({}))).request;
    let can = request.client_capabilities();
    assert!(can.elicitation.is_some() && can.sampling.is_some() && can.roots.is_some());
    assert_eq!(can.experimental.unwrap().to_string(), r#"{"b":{}}"#);
    assert_eq!(request.client_info().unwrap().name, "old");
}

#[test]
fn large_calls_past_the_budget_are_refused_before_they_run_and_small_ones_are_served() {
    let mut server = small();
    // Each pays twice, since its handler has a copy.
    (0..12).for_each(|id| server.feed(modern(id, "tools/call", text(MIB))));
    let (refusals, runs) = (server.transmits(), server.events());
    assert_eq!((runs.len(), refusals.len()), (4, 8));
    assert!(refusals.iter().all(|it| it.frame().unwrap().is_busy()));
    assert_short(&crate::frames(refusals.into_iter())[0], "try again later");

    let modest = server.start(call(20));
    server.finish(&modest, json!({}));
    assert!(server.only()["result"].is_object());
    for event in runs {
        let Event::Run(run) = event else { panic!("{event:?}") };
        server.finish(&run, json!({}));
    }
    drop((modest, server.sent()));
    assert_eq!(used(&server), 0);
    server.start(modern(21, "tools/call", text(2 * MIB)));
}

#[test]
fn a_call_that_is_too_large_to_pay_for_its_copy_runs_alone() {
    let mut server = small();
    let _running = server.start(modern(1, "tools/call", text(8 * MIB)));
    assert_short(&server.ask(modern(2, "tools/call", text(MIB))), "try again later");
    server.start(call(3));
}

#[test]
fn a_call_that_can_never_fit_is_not_told_to_try_again() {
    let mut server = small();
    server.feed(modern(1, "tools/call", text(10 * MIB)));
    let sent = server.transmits();
    assert!(!sent[0].frame().unwrap().is_busy() && server.events().is_empty());
    assert_short(&crate::frames(sent.into_iter())[0], "takes more than 9437184 bytes");
}

#[test]
fn a_reply_is_paid_for_until_its_last_byte_is_gone() {
    let mut server = small();
    let run = server.start(call(1));
    server.finish(&run, text(MIB));
    drop(run);
    let bytes = server.transmits()[0].frame().unwrap().bytes().slice(MIB..);
    assert!(used(&server) >= MIB);
    drop(bytes);
    assert_eq!(used(&server), 0);
}

#[test]
fn a_call_that_waits_for_memory_starts_as_soon_as_another_peer_frees_it() {
    let mut server = small();
    let run = server.start(call(1));
    server.finish(&run, text(MIB));
    let other = server.options.memory_budget.share().charge();
    other.force(11 * MIB + MIB / 2);
    server.feed(call(2));
    assert!(server.events().is_empty() && !server.session.wants_input());

    drop(other);
    assert!(server.session.poll_timeout().is_some_and(|due| due <= server.now));
    server.session.handle_timeout(server.now);
    server.next_run();
}

#[test]
fn the_replies_of_a_batch_stay_within_the_budget_and_each_call_is_answered() {
    let mut server = small().greet("2025-03-26");
    let calls = (1..=64).map(|id| json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call" }));
    server.input(packet(&calls.collect::<Value>().to_string()));
    let heap = measure(|| {
        for event in server.events() {
            let Event::Run(run) = event else { panic!("{event:?}") };
            let result = Object::new().with("text", "x".repeat(MIB));
            server.session.finish(server.now, run.id, Outcome::Result(result));
        }
    });
    assert!(heap.bytes_max <= 16 * MIB as u64, "{heap:?}");
    let replies = server.only();
    assert!(replies[0]["result"].is_object() && replies.as_array().unwrap().len() == 64);
    assert_short(&replies[63], "the request was served, but its reply");
}

#[test]
fn subscriptions_are_paid_for_until_they_end_in_either_era() {
    let uri = |number: u64| format!("a:{number}{}", "x".repeat(MIB / 4));
    let mut server = small().greet("2025-11-25");
    let at_rest = used(&server);
    let listens =
        (0..40).map(|id| server.ask(listen(id, json!({ "resourceSubscriptions": [uri(id)] }))));
    assert_short(&listens.last().unwrap(), "try again later");
    (0..40).for_each(|id| server.feed(cancel(id)));
    server.sent();
    assert_eq!(used(&server), at_rest);

    let mut ask = |method, id| server.ask(legacy(id, method, json!({ "uri": uri(id) })));
    let replies: Vec<_> = (0..40).map(|id| ask("resources/subscribe", id)).collect();
    assert!(replies[0]["result"].is_object());
    assert_short(&replies[39], "the subscription");
    (0..40).for_each(|id| _ = ask("resources/unsubscribe", id));
    assert_eq!(used(&server), at_rest);
}

#[test]
fn the_answers_that_a_call_collects_are_paid_for() {
    let mut server = small().greet("2025-11-25");
    let mut run = server.start(legacy(1, "tools/call", json!({})));
    for round in 0..8 {
        let Run { id, request, mut inputs, .. } = run;
        inputs.ask(&request, &round.to_string(), "roots/list", Object::new()).unwrap();
        server.session.finish(server.now, id, Outcome::Ask(inputs));
        let question = server.only();
        server.feed(json!({ "id": question["id"], "result": text(2 * MIB) }));
        let Some(Event::Run(next)) = server.session.poll_event() else {
            assert!(round > 0);
            return assert_short(&server.only(), "");
        };
        run = next;
    }
    panic!("16 MiB of answers were kept");
}

#[test]
fn notifications_that_nobody_takes_stay_within_the_budget() {
    let mut server = small();
    (0..40).for_each(|_| server.feed(json!({ "method": "example/news", "params": text(MIB) })));
    assert_eq!((server.events().len(), used(&server)), (8, 0));
}

#[test]
fn many_different_changes_wait_once_each_and_in_order() {
    let mut server = Server::new(None, |it| it.max_in_flight = 30_000).offering();
    let uris: Vec<_> = (0..30_000).map(|number| format!("a:{number}")).collect();
    server.ask(listen(1, json!({ "resourceSubscriptions": uris })));
    (0..4096).for_each(|_| server.session.announce(&Change::Resource("a:0".into()), None));
    for uri in uris.iter().chain(&uris) {
        server.session.announce(&Change::Resource(uri.clone()), None);
    }
    let sent = std::iter::from_fn(|| server.session.poll_transmit()).skip(4096);
    let told =
        sent.map(|it| it.frame().unwrap().params().unwrap()["uri"].as_str().unwrap().to_owned());
    assert!(told.eq(uris));
}

/// Sends pings for as long as the server wants input, and says how many are left.
fn ping(server: &mut Server, mut count: u64) -> u64 {
    while count > 0 && server.session.wants_input() {
        server.input(message(legacy(count, "ping", json!({}))));
        count -= 1;
    }
    count
}

#[test]
fn a_client_that_ends_its_input_behind_unread_replies_is_given_up_in_time() {
    let mut server = Server::greeted("2025-11-25");
    let left = ping(&mut server, 5000);
    assert!(left > 0);
    server.wait(seconds(1));
    assert_eq!(ping(&mut server, left), 0);
    server.input(Input::Eof);
    server.wait(seconds(9));
    assert!(server.events().is_empty());
    server.wait(seconds(1));
    assert!(matches!(server.events()[..], [Event::Closed]));
}

#[test]
fn a_client_that_is_only_slow_gets_every_reply_in_order() {
    let mut server = Server::greeted("2025-11-25");
    let left = ping(&mut server, 5000);
    server.wait(seconds(3600));
    assert_eq!(ping(&mut server, left), 0);
    server.input(Input::Eof);
    let mut ids = Vec::new();
    for () in crate::turns() {
        server.wait(seconds(5));
        let Some(transmit) = server.session.poll_transmit() else { break };
        ids.push(crate::frames([transmit].into_iter())[0]["id"].as_u64().unwrap());
    }
    assert!(ids.into_iter().eq((1..=5000).rev()));
}

#[test]
fn a_client_that_writes_without_end_and_never_reads_fills_its_share_and_is_given_up() {
    let mut server = small().greet("2025-11-25");
    let heap = measure(|| {
        for _ in 0..20 {
            ping(&mut server, 10_000);
            server.wait(seconds(1));
        }
    });
    assert!(heap.bytes_max <= 12 * MIB as u64, "{heap:?}");
    assert!(matches!(server.events()[..], [Event::Closed]));
}

#[test]
fn a_meta_that_requests_share_does_not_make_them_large() {
    let (mut server, mut decoder) = (small(), LineDecoder::new(Limits::default()));
    let mut send = |server: &mut Server, id: u64, method| {
        let info = json!({ "name": "mcp-client", "version": "0.1.0" });
        let meta = json!({ "io.modelcontextprotocol/clientInfo": info });
        let mut request = modern(id, method, json!({ "taskId": "t".repeat(32), "_meta": meta }));
        request["jsonrpc"] = "2.0".into();
        request["params"]["_meta"]["progressToken"] = id.into();
        let packet = decoder.decode(&mut format!("{request}\n").as_bytes()).unwrap();
        server.input(Input::paid_packet(None, packet, decoder.take_charge()));
        server.next_run().request.weight()
    };
    let first = send(&mut server, 1, "tools/call");
    assert!(send(&mut server, 2, "tools/call") < first * 3 / 2);

    // It would be refused here, were it not the small request that frees memory.
    let _all = server.options.memory_budget.share().charge().forced(16 * MIB);
    send(&mut server, 3, "tasks/cancel");
}
