//! Campaigns against a user's own handlers, which must not pass without having tested them.

use std::{
    collections::BTreeSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use mcp_driver::{
    Call, Elicited, Json, MemoryTaskStore, Next, Object, Outcome, Server, Stop,
    types::{ElicitAction, ElicitRequest, ElicitResult, Implementation, SamplingRequest},
};
use mcp_testkit::{Campaign, Failure, Fault, Op, Scenario, Setup};
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) const SECOND: Duration = Duration::from_secs(1);

pub(crate) fn call(tool: &str) -> Op {
    Op::tool(tool, Object::new())
}

pub(crate) fn serving<F>(handler: impl Fn(Call) -> F + Send + Sync + 'static) -> Server
where
    F: Future<Output = Result<&'static str, Stop>> + Send + 'static,
{
    let server = Server::new("s", "1");
    server.raw_tool("work", move |cx: Call, _: Object| handler(cx));
    server
}

fn try_out(campaign: Campaign, calls: &[Op], server: &Server) -> Result<(), Failure> {
    campaign.run(|script| {
        let server = server.clone();
        Ok(Scenario::from_script_with(script, calls).run_against(move || server.clone())?)
    })
}

fn campaign(calls: &[Op], server: &Server) -> Result<(), Failure> {
    try_out(Campaign::new().cases(16), calls, server)
}

#[track_caller]
pub(crate) fn says(outcome: Result<(), Failure>, words: &[&str]) -> Failure {
    let failure = outcome.expect_err("the campaign has passed");
    assert!(words.iter().all(|it| failure.to_string().contains(it)), "{failure}");
    failure
}

/// Its tool `work` takes one lock twice, and its tool `fine` is sound.
fn deadlocking() -> Server {
    let server = serving(async |_| {
        let lock = tokio::sync::Mutex::new(());
        let _guards = (lock.lock().await, lock.lock().await);
        Ok("done")
    });
    server.raw_tool("fine", async |_: Call, (): ()| Ok("done"));
    server
}

#[test]
fn handler_that_deadlocks_fails_the_campaign_beside_one_that_is_sound() {
    let (calls, server) = ([call("fine"), call("work")], deadlocking());
    let words = ["the tool `work` never reaches its end", "none ended", "`work` begins"];
    let failure = says(campaign(&calls, &server), &words);
    assert_eq!(Scenario::from_script_with(failure.script(), &calls).ops, [call("work")]);

    let replay = try_out(Campaign::new().seed(failure.seed()).cases(1), &calls, &server);
    assert_eq!(says(replay, &words).script(), failure.script());
}

#[test]
fn handler_that_is_meant_not_to_end_can_be_named() {
    let excusing = |name| Campaign::new().cases(10).not_ending([name]);
    try_out(excusing("work"), &[call("work")], &deadlocking()).unwrap();
    says(try_out(excusing("fine"), &[call("work")], &deadlocking()), &["never reaches its end"]);
}

#[test]
fn sound_handler_passes_although_the_faults_of_a_lone_case_keep_it_from_ending() {
    let ended = Arc::new(AtomicUsize::new(0));
    let counter = ended.clone();
    let server = serving(move |cx| {
        let ended = counter.clone();
        async move {
            cx.sleep(50 * SECOND).await;
            ended.fetch_add(1, Relaxed);
            Ok("done")
        }
    });
    let mut confirmed = 0;
    for seed in 0..40 {
        let mut runs = 0;
        let property = |script: &[u8]| {
            let (server, calls) = (server.clone(), [call("work")]);
            runs += 1;
            Ok(Scenario::from_script_with(script, &calls).run_against(move || server.clone())?)
        };
        Campaign::new().seed(seed).cases(1).run(property).unwrap();
        confirmed += usize::from(runs > 1);
    }
    assert!(confirmed > 0 && ended.load(Relaxed) > 0, "no case was unlucky");
}

#[test]
fn handler_that_hangs_after_its_question_or_as_a_task_has_not_reached_its_end() {
    let asks = serving(async |cx| {
        cx.ask("sure", ElicitRequest::form("Sure?", Object::new()))?;
        std::future::pending().await
    });
    let awaits = serving(async |cx| {
        let _ = cx.confirm("Sure?").await;
        std::future::pending().await
    });
    for server in [asks, awaits] {
        says(campaign(&[call("work")], &server), &["never reaches its end", "the user answers"]);
    }

    let settings = Server::builder(Implementation::new("s"))
        .task_ttl(100 * SECOND)
        .task_poll_interval(30 * SECOND);
    let server = settings.task_store(MemoryTaskStore::default()).build();
    server.raw_tool("work", async |cx: Call, (): ()| -> Result<(), Stop> {
        cx.prefer_task()?;
        std::future::pending().await
    });
    says(campaign(&[call("work")], &server), &["never reaches its end"]);
}

#[test]
fn prompts_and_mounted_tools_are_known_by_the_names_that_are_called() {
    let server = Server::new("front", "1");
    server.mount("inner", &deadlocking()).unwrap();
    server.prompt("stuck", async |_: Call, (): ()| -> Result<&str, Stop> {
        std::future::pending().await
    });
    let [fine, work] = Op::drawn_calls(&server).try_into().unwrap();
    campaign(&[fine], &server).unwrap();
    says(campaign(&[work], &server), &["the handler of the tool `inner", "never reaches its end"]);
    let prompt = Op::request("prompts/get", Object::new().with("name", "stuck"));
    says(campaign(&[prompt], &server), &["the prompt `stuck` never reaches its end"]);
}

#[test]
fn campaign_fails_if_no_call_gets_to_a_handler() {
    says(campaign(&[call("book")], &hotel(Arc::default())), &["never begins", "invalid arguments"]);
    says(campaign(&[call("wrok")], &deadlocking()), &["does not have the tool `wrok`"]);
    campaign(&[call("wrok"), call("fine")], &deadlocking()).unwrap();

    let refuse = async |cx: Call, next: Next| -> Result<Outcome, Stop> {
        match cx.request().name() {
            Some(_) => Err(Stop::error("log in first")),
            None => Ok(next.run().await),
        }
    };
    let guarded = Server::builder(Implementation::new("s")).around(refuse).build();
    guarded.raw_tool("work", async |_: Call, (): ()| Ok("done"));
    says(campaign(&[call("work")], &guarded), &["`work` never begins", "log in first"]);
}

#[test]
fn return_after_a_cancellation_is_no_end() {
    let server = serving(async |cx| {
        tokio::select! {
            biased;
            () = std::future::pending() => Ok("done"),
            cause = cx.cancelled() => Err(Stop::error(cause)),
        }
    });
    says(campaign(&[call("work")], &server), &["never reaches its end", "returns once cancelled"]);
}

#[test]
fn slow_handler_is_told_of_the_deadline_and_passes_with_a_longer_one() {
    let server = serving(async |cx| {
        cx.sleep(1800 * SECOND).await;
        Ok("done")
    });
    says(campaign(&[call("work")], &server), &["deadline", "`Op::timeout`", "`call_timeout`"]);
    campaign(&[call("work").timeout(1900 * SECOND)], &server).unwrap();
}

#[test]
fn campaign_fails_if_its_only_prompt_resource_or_method_gets_to_no_handler() {
    let server = deadlocking();
    server.prompt("invite", async |_: Call, it: Party| Ok(it.name));
    for (method, params, target) in [
        ("prompts/get", Object::new().with("name", "invite"), "the prompt `invite`"),
        ("resources/read", Object::new().with("uri", "no://such"), "the resource `no://such`"),
        ("my/method", Object::new(), "the method `my/method`"),
    ] {
        let refused = Op::request(method, params);
        says(campaign(std::slice::from_ref(&refused), &server), &["nothing was tested", target]);
        campaign(&[refused, call("fine")], &server).unwrap();
    }
    campaign(&[Op::request("tools/list", Object::new())], &server).unwrap();
}

#[test]
fn call_is_the_users_by_where_it_comes_from_whatever_its_name() {
    says(campaign(&[call("echo")], &deadlocking()), &["does not have the tool `echo`"]);

    let server = Server::new("s", "1");
    let on_the_menu = |server: &Server| {
        Campaign::new().cases(16).run(|script| {
            let (mut scenario, server) = (Scenario::from_script(script), server.clone());
            scenario.setup = Setup::default();
            Ok(scenario.run_against(move || server.clone())?)
        })
    };
    server.tool("echo", async |_: Call, it: Party| Ok(it.name));
    on_the_menu(&server).unwrap();
    says(campaign(&[call("echo")], &server), &["`echo` never begins"]);

    let stuck = Server::new("s", "1");
    stuck.raw_tool("echo", async |_: Call, _: Object| -> Result<(), Stop> {
        std::future::pending().await
    });
    says(on_the_menu(&stuck), &["`echo` never reaches its end"]);
}

#[test]
fn failure_that_is_met_while_a_handler_is_given_another_chance_is_kept() {
    let (cases, mut attempts) = (4, 0);
    let outcome = Campaign::new().cases(cases).run(|script| {
        attempts += 1;
        let (is_stuck, ended) = (attempts <= cases, Arc::new(AtomicUsize::new(0)));
        let counter = ended.clone();
        let sound = serving(move |_| {
            counter.fetch_add(1, Relaxed);
            async { Ok("done") }
        });
        let server = if is_stuck { deadlocking() } else { sound };
        let scenario = Scenario::from_script_with(script, &[call("work")]);
        let run = scenario.run_against(move || server.clone())?;
        run.ensure(ended.load(Relaxed) == 0, "the books are wrong")
    });
    let failure = says(outcome, &["the books are wrong"]);
    assert_eq!(Scenario::from_script_with(failure.script(), &[call("work")]).ops, [call("work")]);
}

#[cfg(feature = "tokio")]
#[tokio::test]
async fn tokio_locks_do_not_spend_the_budget_of_the_test() {
    async fn lock_often() -> Result<&'static str, Stop> {
        let lock = tokio::sync::Mutex::new(());
        for _ in 0..300 {
            drop(lock.lock().await);
        }
        Ok("done")
    }
    let scenario = Scenario::new(Setup::default(), [call("work")]);
    assert_eq!(texts(&scenario, || serving(|_| lock_often())), ["done"]);
    assert!(mcp_testkit::VirtualRuntime::new().block_on(lock_often()).is_ok());
}

/// Panics as it is dropped, unless it has been forgotten.
struct Cleanup;

impl Drop for Cleanup {
    fn drop(&mut self) {
        panic!("the cleanup failed");
    }
}

fn failing_in_cleanup() -> Server {
    serving(async |cx| {
        let cleanup = Cleanup;
        cx.sleep(50 * SECOND).await;
        std::mem::forget(cleanup);
        Ok("done")
    })
}

#[test]
fn handler_that_panics_in_its_cleanup_fails_the_campaign() {
    says(campaign(&[call("work")], &failing_in_cleanup()), &["a handler: the cleanup failed"]);
}

#[test]
fn panic_in_a_cleanup_is_seen_however_the_handlers_are_stopped_and_can_be_allowed() {
    for stop in [Op::Cancel(0), Op::Drop(0), Op::Close, Op::DropDriver, Op::Inject(Fault::Exit(1))]
    {
        let run = |allowed| {
            let mut setup = Setup::default();
            setup.handlers_may_panic = allowed;
            let ops = [call("work"), call("work"), Op::Wait(SECOND), stop.clone()];
            Scenario::new(setup, ops).run_against(failing_in_cleanup)
        };
        assert!(run(false).unwrap_err().to_string().contains("the cleanup failed"), "{stop}");
        run(true).unwrap();
    }
}

#[test]
fn panic_that_is_allowed_is_an_end() {
    let outcome = Campaign::new().cases(5).run(|script| {
        let mut scenario = Scenario::from_script_with(script, &[call("work")]);
        scenario.setup.handlers_may_panic = true;
        Ok(scenario.run_against(|| serving(async |_| panic!("on purpose")))?)
    });
    outcome.unwrap();
}

#[tokio::test]
async fn handler_that_sleeps_on_a_tokio_that_stands_still_fails_the_campaign() {
    let server = serving(async |_| {
        tokio::time::sleep(1000 * SECOND).await;
        Ok("done")
    });
    says(campaign(&[call("work")], &server), &["never reaches its end", "run_on_tokio"]);
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Booking {
    #[schemars(length(min = 1))]
    guest: String,
    #[schemars(range(max = 30))]
    nights: u8,
    room: Room,
    extras: Option<Vec<String>>,
}

#[derive(Debug, Deserialize, JsonSchema, PartialEq)]
enum Room {
    Single,
    Double,
    Suite,
}

pub(crate) fn hotel(bookings: Arc<Mutex<Vec<Booking>>>) -> Server {
    let server = Server::new("hotel", "1");
    server.tool("book", move |_: Call, booking: Booking| {
        bookings.lock().unwrap().push(booking);
        async { Ok("booked") }
    });
    server
}

/// Calls `book` once with each of these arguments, and gives what reached its handler.
pub(crate) fn bookings_from(calls: impl IntoIterator<Item = Op>) -> Vec<Booking> {
    let bookings = Arc::<Mutex<Vec<_>>>::default();
    let server = hotel(bookings.clone());
    Scenario::new(Setup::default(), calls).run_against(move || server.clone()).unwrap();
    std::mem::take(&mut bookings.lock().unwrap())
}

#[test]
fn all_of_500_drawn_calls_reach_a_typed_handler_and_among_them_are_its_edges() {
    let (wanted, mut calls) = (Op::drawn_calls(&hotel(Arc::default())), Vec::new());
    let collect = |script: &[u8]| {
        let ops = Scenario::from_script_with(script, &wanted).ops.into_iter();
        calls.extend(ops.filter(|op| matches!(op, Op::Request { .. })));
        Ok(())
    };
    Campaign::new().run(collect).unwrap();
    let count = calls.len().min(500);
    let seen = bookings_from(calls.into_iter().take(count));
    assert_eq!(seen.len(), 500);
    assert!(seen.iter().all(|it| !it.guest.is_empty() && it.nights <= 30));
    assert!(seen.iter().any(|it| it.nights == 0) && seen.iter().any(|it| it.nights == 30));
    assert!(seen.iter().any(|it| !it.guest.is_ascii() && it.room == Room::Suite));
    assert!(seen.iter().any(|it| it.extras.as_ref().is_some_and(|all| all.len() > 1)));
}

#[test]
fn failure_at_an_edge_shrinks_to_one_call_whose_other_arguments_are_the_simplest() {
    let server = Server::new("hotel", "1");
    server.tool("book", async |_: Call, it: Booking| {
        assert!(it.nights < 30, "a whole month");
        Ok("booked")
    });
    let calls = [Op::drawn_call(&server, "book")];
    let failure = says(try_out(Campaign::new(), &calls, &server), &["a whole month"]);
    let ops = Scenario::from_script_with(failure.script(), &calls).ops;
    let ([Op::Request { params, .. }], Op::Request { params: simplest, .. }) =
        (&ops[..], &calls[0])
    else {
        panic!("{failure}")
    };
    let expected = simplest["arguments"].clone().into_object().unwrap().with("nights", 30);
    assert_eq!(params["arguments"], Json::from(expected), "{failure}");
}

#[test]
#[should_panic(expected = r#"no tool "bok", but only ["book"]"#)]
fn drawn_call_of_an_unknown_tool_names_those_that_there_are() {
    Op::drawn_call(&hotel(Arc::default()), "bok");
}

#[derive(Deserialize, JsonSchema)]
struct Party {
    #[schemars(range(min = 2, max = 9))]
    people: u8,
    name: String,
}

/// Its tool says what the user did with a form.
fn restaurant() -> Server {
    serving(async |cx| {
        Ok(match cx.elicit::<Party>("Who comes?").await {
            Elicited::Accepted(party) => {
                assert!((2..=9).contains(&party.people));
                if party.name.is_ascii() { "accepted" } else { "accepted outside ASCII" }
            }
            Elicited::Declined => "declined",
            _ => "cancelled",
        })
    })
}

fn texts(scenario: &Scenario, server: fn() -> Server) -> Vec<String> {
    let run = scenario.run_against(server).unwrap();
    assert!(!run.timeline().to_string().contains("the answer to a form is wrong"));
    let results = run.outcomes().iter().flatten();
    results.map(|it| it["content"][0]["text"].as_str().unwrap().into()).collect()
}

#[test]
fn simulated_user_fills_in_a_typed_form_declines_and_cancels() {
    let mut seen = BTreeSet::new();
    let outcome = Campaign::new().cases(40).run(|script| {
        seen.extend(texts(&Scenario::from_script_with(script, &[call("work")]), restaurant));
        Ok(())
    });
    outcome.unwrap();
    assert_eq!(
        Vec::from_iter(seen),
        ["accepted", "accepted outside ASCII", "cancelled", "declined"]
    );
}

#[test]
fn answer_can_be_written_out_and_the_default_is_to_accept() {
    let decline = Op::AnswerWith(ElicitResult::new(ElicitAction::Decline));
    let ops = [call("work"), Op::Wait(SECOND), decline, call("work")];
    assert_eq!(texts(&Scenario::new(Setup::default(), ops), restaurant), ["declined", "accepted"]);
}

#[test]
fn simulated_client_has_roots_a_model_and_a_browser_in_both_eras() {
    let server = || {
        serving(async |cx| {
            assert_eq!(cx.roots().await[0].uri, "file:///project");
            let sample = Json::from(cx.sample(SamplingRequest::new(Vec::new(), 10u64)).await);
            assert!(sample.to_string().contains("A sampled reply."));
            let visit = cx.answer(ElicitRequest::visit("Log in.", "https://example.com/")).await;
            Ok(if visit.accepted().is_some() { "all three" } else { "refused" })
        })
    };
    for era in [mcp_driver::Era::Legacy, mcp_driver::Era::Modern] {
        let mut setup = Setup::default();
        setup.client_era = Some(era);
        let scenario = Scenario::new(setup, [call("work"), call("work")]);
        assert_eq!(texts(&scenario, server), ["all three"; 2]);
    }
}
