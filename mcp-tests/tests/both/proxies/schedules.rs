//! Calls through a proxy, with cancels and restarts of the upstream at any step.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use mcp_driver::{Call, CancelToken, Client, Era, Object, Runtime, Server, ServerProxy, types::*};
use mcp_testkit::VirtualRuntime;
use proptest::prelude::*;
use smol::future::yield_now;

use super::upstream::{ERAS, Upstream};
use crate::virtual_time::{connect, pass};

#[derive(Clone, Debug)]
enum Op {
    /// A call that asks so many questions, and then works for so many milliseconds.
    Call {
        client: usize,
        questions: u64,
        work: u64,
        is_ignored: bool,
    },
    /// A call from this client that works until it is cancelled.
    Endless(usize),
    Cancel(usize),
    Kill,
    /// Lets each task that is ready run so many times.
    Turns(usize),
    Seconds(u64),
}

fn op() -> impl Strategy<Value = Op> {
    let call = (0..2usize, 0..3u64, prop_oneof![Just(0), 0..3000u64], prop::bool::weighted(0.15));
    prop_oneof![
        4 => call.prop_map(|(client, questions, work, is_ignored)| Op::Call { client, questions, work, is_ignored }),
        1 => (0..2usize).prop_map(Op::Endless),
        2 => (0..8usize).prop_map(Op::Cancel),
        1 => Just(Op::Kill),
        4 => (1..24usize).prop_map(Op::Turns),
        1 => (1..4u64).prop_map(Op::Seconds),
    ]
}

/// For each call, how often its tool has begun and how often it has had its effect.
type Runs = Arc<Mutex<BTreeMap<u64, [u32; 2]>>>;

/// Each handler of an endless call holds a clone of `running`.
fn server(runs: &Runs, running: &Arc<()>) -> Server {
    let (server, runs, running) =
        (Server::new("upstream", "1"), runs.clone(), Arc::downgrade(running));
    server.raw_tool("work", move |cx: Call, it: Object| {
        let (runs, running) = (runs.clone(), running.upgrade().filter(|_| it.has("endless")));
        async move {
            let [id, questions, work] =
                ["id", "questions", "work"].map(|key| it[key].as_u64().unwrap());
            let count = |which: usize| runs.lock().unwrap().entry(id).or_default()[which] += 1;
            if cx.kept().is_none() {
                count(0);
                cx.keep(Object::new());
            }
            if it.has("endless") {
                let _running = running;
                cx.cancelled().await;
                return Err("cancelled".into());
            }
            let mut said = id.to_string();
            for number in 0..questions {
                let form = ElicitRequest::form(it["message"].as_str().unwrap(), Object::new());
                let answer = cx.ask(&number.to_string(), form)?;
                said += answer.accepted().unwrap()["name"].as_str().unwrap();
            }
            count(1);
            cx.sleep(Duration::from_millis(work)).await;
            Ok(said)
        }
    });
    server
}

/// Which server the clients are connected to.
#[derive(Clone, Copy, Debug)]
enum Front {
    Transparent,
    Copy,
    /// One with middleware, which has the copy mounted.
    Mounted,
}

const NAMES: [&str; 2] = [" ann", " bob"];

fn play(eras: [Era; 3], has_one_client: bool, front: Front, ops: &[Op]) {
    let (runtime, runs, running) = (VirtualRuntime::new(), Runs::default(), Arc::new(()));
    let upstream = Upstream::new(&server(&runs, &running));
    let proxy = ServerProxy::builder().one_client(has_one_client).client(move |it| it.era(eras[2]));
    let proxy = proxy.build(upstream.connector(&runtime));
    let tool = if matches!(front, Front::Mounted) { "up__work" } else { "work" };
    let front = match front {
        Front::Transparent => runtime.block_on(proxy.into_transparent()).unwrap(),
        Front::Copy => { proxy }.server().clone(),
        Front::Mounted => {
            let outer = Server::builder(Implementation::new("outer"));
            let outer = outer.around(async |_, next| Ok(next.run().await)).build();
            outer.mount("up", { proxy }.server()).unwrap().clone()
        }
    };
    let clients = [0, 1].map(|at| {
        let clock = runtime.handle();
        let person = Client::builder().era(eras[at]).on_elicit(move |form| {
            // The answer to a question that is ignored comes after the proxy has given up on it.
            let delay = Duration::from_secs(if form.message == "ignore" { 700 } else { 0 });
            let thinking = clock.sleep_until(clock.now() + delay);
            async move {
                thinking.await;
                Ok(ElicitResult::accept(Object::new().with("name", NAMES[at])))
            }
        });
        // Only the proxy may end a call, or one that hangs there would go unnoticed.
        connect(&runtime, &front, person.call_timeout(Duration::MAX).max_call_time(Duration::MAX))
    });
    pass(&runtime, 2);
    let (tasks_at_rest, held_at_rest) =
        (upstream.tasks_of_the_proxy(), front.memory_budget().used());

    let outcomes = Arc::new(Mutex::new(BTreeMap::new()));
    let start = |id: usize, client: usize, arguments: Object| {
        let (token, outcomes) = (CancelToken::new(), outcomes.clone());
        let call = clients[client].call_tool(tool, arguments.with("id", id)).cancel_on(&token);
        runtime.handle().spawn(Box::pin(async move {
            let outcome = call.await.map(|result| result.text());
            outcomes.lock().unwrap().insert(id, outcome);
        }));
        token
    };
    let mut calls = Vec::new();
    for op in ops {
        match *op {
            Op::Call { client, questions, work, is_ignored } => {
                let client = if has_one_client { 0 } else { client };
                let message = if is_ignored { "ignore" } else { "name?" };
                let arguments = Object::new().with("questions", questions).with("work", work);
                let token = start(calls.len(), client, arguments.with("message", message));
                let expected = calls.len().to_string() + &NAMES[client].repeat(questions as usize);
                calls.push((token, Some(expected), is_ignored && questions > 0));
            }
            Op::Endless(client) => {
                let client = if has_one_client { 0 } else { client };
                let arguments = Object::new().with("questions", 0).with("work", 0);
                calls.push((
                    start(calls.len(), client, arguments.with("endless", true)),
                    None,
                    false,
                ));
            }
            Op::Cancel(back) => {
                calls.iter().rev().nth(back).into_iter().for_each(|it| it.0.cancel("no"))
            }
            Op::Kill => upstream.kill(),
            Op::Turns(count) => (0..count).for_each(|_| runtime.block_on(yield_now())),
            Op::Seconds(seconds) => pass(&runtime, seconds),
        }
    }

    pass(&runtime, 60);
    calls.iter().filter(|it| it.1.is_none()).for_each(|it| it.0.cancel("enough"));
    pass(&runtime, 1);
    let has = |wanted: fn(&Op) -> bool| ops.iter().any(wanted);
    // Here a call can be given another's question, and a modern client that gives a call up while it
    // has a question sends nothing.
    let may_be_unsaid = has_one_client
        && [eras[0], eras[2]] == [Era::Modern, Era::Legacy]
        && has(|op| matches!(op, Op::Call { questions: 1.., .. }));
    assert!(may_be_unsaid || Arc::strong_count(&running) == 1, "a cancelled call still runs");

    // Each question that is ignored may cost its call, and those behind it, the input timeout.
    pass(&runtime, 8 * 3600);
    let is_calm =
        !has(|op| matches!(op, Op::Kill | Op::Cancel(_) | Op::Call { is_ignored: true, .. }));
    let knows_whose = has_one_client || eras[2] == Era::Modern;
    for (id, (_, expected, is_ignored)) in calls.iter().enumerate() {
        let outcome = outcomes.lock().unwrap().remove(&id).expect("no call hangs");
        let counts = runs.lock().unwrap().get(&(id as u64)).copied().unwrap_or_default();
        assert!(counts.iter().all(|it| *it <= 1), "call {id} ran twice: {counts:?}");
        match outcome {
            Ok(text) => assert_eq!((&Some(text), counts, is_ignored), (expected, [1, 1], &false)),
            Err(error) => {
                assert!(!(is_calm && knows_whose && expected.is_some()), "call {id}: {error}")
            }
        }
    }
    assert_eq!((Arc::strong_count(&running), upstream.tasks_of_the_proxy()), (1, tasks_at_rest));
    assert_eq!(front.memory_budget().used(), held_at_rest);

    let arguments = Object::new().with("questions", 0).with("work", 0);
    start(calls.len(), 0, arguments);
    pass(&runtime, 60);
    assert_eq!(
        outcomes.lock().unwrap().remove(&calls.len()).unwrap().unwrap(),
        calls.len().to_string()
    );

    drop((clients, front));
    pass(&runtime, 60);
    assert_eq!((upstream.tasks_of_the_proxy(), upstream.is_connected()), (0, false));
}

proptest! {
    #[test]
    fn no_call_runs_twice_hangs_outlives_its_cancel_or_gets_anothers_answer_and_nothing_is_left(
        eras in prop::array::uniform3(prop::sample::select(&ERAS[..])),
        has_one_client: bool,
        front in prop::sample::select(&[Front::Transparent, Front::Copy, Front::Mounted][..]),
        ops in prop::collection::vec(op(), 1..24),
    ) {
        play(eras, has_one_client, front, &ops);
    }
}
