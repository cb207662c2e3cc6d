//! What a server can make a client hold, and what happens past the client's memory budget.

use mcp_proto::Era;
use mcp_session::{CallId, ErrorKind};
use serde_json::json;

use crate::client::*;

const MIB: usize = 1 << 20;

fn small(era: Era) -> Client {
    Client::ready(era, |it| it.memory_budget = (16 * MIB).into())
}

fn used(client: &Client) -> usize {
    client.session.share().budget().used()
}

#[track_caller]
fn assert_short(client: &Client, call: CallId, words: &str) {
    let (kind, text) = (client.error(call).kind(), client.error(call).to_string());
    assert!(
        kind == ErrorKind::Limit && text.contains(words) && text.contains("`memory_budget`"),
        "{text}"
    );
}

#[test]
fn a_list_whose_large_pages_never_end_meets_the_budget_and_leaves_nothing() {
    let mut client = small(Era::Modern);
    let (call, mut pages) = (client.call_with("tools/list", |_| {}), 0);
    while client.outcome(call).is_none() {
        let (request, name) = (client.expect("tools/list"), pages.to_string());
        let tool = json!({ "name": name, "description": "x".repeat(MIB) });
        client.reply(&request, json!({ "tools": [tool], "nextCursor": name }));
        pages += 1;
    }
    assert_short(&client, call, "the list takes more than");
    assert_eq!((pages, used(&client)), (9, 0));
}

#[test]
fn long_cursors_count_as_much_as_items() {
    let mut client = small(Era::Modern);
    let call = client.call_with("tools/list", |_| {});
    for page in 0..9 {
        let request = client.expect("tools/list");
        client.reply(&request, json!({ "tools": [], "nextCursor": page.to_string().repeat(MIB) }));
    }
    assert_short(&client, call, "the list");
}

#[test]
fn open_questions_past_the_budget_are_refused_and_answered_ones_cost_nothing() {
    let mut client = small(Era::Legacy);
    for id in 0..12 {
        let mut question = form_request(&id.to_string());
        question["params"]["message"] = "x".repeat(MIB).into();
        client.feed(question);
    }
    let refusals = client.sent();
    assert_eq!((client.asks().len(), refusals.len()), (4, 8));
    assert!(refusals[0]["error"]["message"].as_str().unwrap().contains("`memory_budget`"));
    (0..4).for_each(|ask| client.answer(ask, json!({ "action": "decline" })));
    assert_eq!((client.sent().len(), used(&client)), (4, 0));
}

#[test]
fn unsent_answers_to_requests_with_long_ids_stay_within_the_budget() {
    let mut client = small(Era::Legacy);
    let heap = allocation_counter::measure(|| {
        for id in 0..40 {
            client.feed(json!({ "id": format!("{id}{}", "x".repeat(MIB)), "method": "ping" }));
        }
    });
    assert!(heap.bytes_current <= 12 * MIB as i64, "{heap:?}");
    assert!(!client.sent().is_empty() && used(&client) == 0);
}

#[test]
fn the_state_of_a_round_and_the_id_of_a_task_are_paid_for() {
    let long = "x".repeat(MIB);
    let task = json!({
        "resultType": "task", "taskId": long, "status": "working", "createdAt": "", "lastUpdatedAt": "",
    });
    let round = json!({ "resultType": "input_required", "inputRequests": { "a": form() }, "requestState": long });
    for result in [round, task] {
        let mut client = small(Era::Modern);
        let calls: Vec<_> = (0..8).map(|_| client.send("tools/call")).collect();
        calls.iter().for_each(|(_, request)| client.reply(request, result.clone()));
        assert!(client.outcome(calls[0].0).is_none());
        assert_short(&client, calls[7].0, "what the server wants kept");
        calls.iter().for_each(|(call, _)| client.cancel(*call));
        client.sent();
        assert_eq!(used(&client), 0);
    }
}

#[test]
fn an_answer_that_has_been_given_is_sent_however_short_memory_is() {
    let mut client = small(Era::Legacy);
    client.feed(form_request("q"));
    let others = client.session.share().charge();
    others.force(16 * MIB);
    client.answer(0, json!({ "action": "accept", "content": { "size": "x".repeat(10_000) } }));
    assert_eq!(client.next()["result"]["action"], "accept");
}
