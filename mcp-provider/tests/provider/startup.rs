//! Starting, failing, restarting and resting.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use mcp_provider::ServerState::*;
use mcp_provider::{BoxFuture, CancelToken, Era, ErrorKind, Runtime, StatusChange, Tokio};
use mcp_testkit::Watchdog;
use tokio::time::Instant;

use crate::world::*;

#[tokio::test(start_paused = true)]
async fn servers_start_side_by_side_and_appear_one_by_one() {
    let _watchdog = Watchdog::start();
    let world = World::of(&["a", "b", "c"]);
    for (name, seconds) in [("a", 9), ("b", 3), ("c", 6)] {
        world.set(name, |it| it.start_takes = Duration::from_secs(seconds));
    }
    let (began, provider) = (Instant::now(), world.provider().start(&config(&["a", "b", "c"])));
    let mut tools = Vec::new();
    for expected in [&["b__t"][..], &["b__t", "c__t"], &["a__t", "b__t", "c__t"]] {
        tools = provider.registry().changed(&tools).await;
        assert_eq!(names(&tools), expected);
    }
    assert_eq!(began.elapsed().as_secs(), 9);
}

#[tokio::test(start_paused = true)]
async fn server_that_never_answers_its_handshake_delays_no_other() {
    let _watchdog = Watchdog::start();
    let world = World::of(&["hung", "well"]);
    world.set("hung", |it| it.ignores = Some("initialize"));
    let config = one("well", |it| it.required = true).with("hung", runs("hung"));
    let (began, provider) = (Instant::now(), world.provider().start(&config));

    provider.wait_required(MINUTE).await.unwrap();
    assert_eq!(names(&provider.registry().list().await), ["well__t"]);
    assert_eq!(provider.registry().call("well__t", ()).await.unwrap().text(), "well t");
    assert_eq!(began.elapsed().as_secs(), 0);

    let late = provider.wait_all(Duration::from_secs(2)).await.unwrap_err();
    assert_eq!(
        (late.kind(), &*late.to_string()),
        (ErrorKind::Timeout, r#"server "hung": connecting"#)
    );
    let failed = provider.wait_all(MINUTE).await.unwrap_err().to_string();
    assert!(failed.contains("within 30s; raise `startup_timeout`"), "{failed}");
    pass(0).await;
    assert_eq!((states(&provider), world.running()), (vec![Failed, Ready], 1));
}

#[tokio::test(start_paused = true)]
async fn status_of_a_start_that_times_out_quotes_the_stdout_that_was_skipped() {
    let _watchdog = Watchdog::start();
    let world = World::of(&["a"]);
    world.set("a", |it| (it.banner, it.ignores) = ("Content-Length: 57\n", Some("initialize")));
    // On a real clock, a client's time starts a little after its provider's.
    let later = MINUTE / 2 + Duration::from_millis(20);
    let provider =
        world.provider().client(move |_, it| it.connect_timeout(later)).start(&config(&["a"]));
    provider.wait_all(MINUTE).await.unwrap_err();
    let status = provider.status()[0].to_string();
    assert!(status.contains("skipped, which begins `Content-Length: 57`"), "{status}");
}

#[tokio::test(start_paused = true)]
async fn startup_timeout_covers_the_first_listing() {
    let _watchdog = Watchdog::start();
    let world = World::of(&["a"]);
    world.set("a", |it| it.ignores = Some("tools/list"));
    let config = one("a", |it| it.startup_timeout = Some(Duration::from_secs(4)));
    let error = world.provider().start(&config).wait_all(MINUTE).await.unwrap_err().to_string();
    assert!(error.contains("did not list its tools within 4s"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn startup_timeout_may_be_longer_than_the_clients_own() {
    let _watchdog = Watchdog::start();
    let world = World::of(&["a"]);
    world.set("a", |it| it.start_takes = 5 * MINUTE);
    let provider = world.provider().start(&one("a", |it| it.startup_timeout = Some(Duration::MAX)));
    provider.wait_all(Duration::MAX).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn subscription_that_is_never_acknowledged_does_not_hold_up_the_start() {
    let _watchdog = Watchdog::start();
    let world = World::default();
    world.add("a", builder(Era::Modern), &["t"]);
    world.set("a", |it| it.ignores = Some("subscriptions/listen"));
    let began = Instant::now();
    assert_eq!(names(&world.ready(&config(&["a"])).await.registry().snapshot()), ["a__t"]);
    assert_eq!(began.elapsed().as_secs(), 1);
}

#[tokio::test(start_paused = true)]
async fn each_state_comes_with_its_cause() {
    let _watchdog = Watchdog::start();
    let world = World::of(&["broken", "locked"]);
    world.set("broken", |it| it.refuses = Some(ErrorKind::Connect));
    world.set("locked", |it| it.refuses = Some(ErrorKind::Unauthorized));
    let config = config(&["broken", "locked"])
        .with("faulty", runs(""))
        .merge(one("off", |it| it.enabled = false))
        .merge(one("unused", |it| it.lazy = true));
    let provider = world.provider().start(&config);
    assert_eq!(provider.wait_all(MINUTE).await.unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!(states(&provider), [Failed, Failed, NeedsAuthorization, Disabled, Stopped]);

    for (name, kind, cause) in [
        ("broken__t", ErrorKind::Unavailable, "failed: it refuses"),
        ("faulty__t", ErrorKind::Unavailable, "field command: is empty"),
        ("locked__t", ErrorKind::Unauthorized, "needs authorization: it refuses"),
        ("off__t", ErrorKind::Unavailable, "disabled"),
    ] {
        let error = provider.registry().call(name, ()).await.unwrap_err();
        assert!(error.kind() == kind && error.to_string().ends_with(cause), "{error:?}");
    }

    world.set("locked", |it| it.refuses = None);
    provider.reconnect("locked").unwrap();
    assert_eq!(provider.registry().call("locked__t", ()).await.unwrap().text(), "locked t");
    assert_eq!(provider.reconnect("off").unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!(provider.reconnect("who").unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[tokio::test(start_paused = true)]
async fn wait_for_required_servers_ends_with_the_first_failure() {
    let _watchdog = Watchdog::start();
    let world = World::of(&["broken", "slow"]);
    world.set("broken", |it| it.refuses = Some(ErrorKind::Connect));
    world.set("slow", |it| it.start_takes = Duration::from_secs(20));
    let required = |name| one(name, |it| (it.required, it.lazy) = (true, true));
    let provider = world.provider().start(&required("broken").merge(required("slow")));
    assert_eq!(provider.wait_required(MINUTE).await.unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!(states(&provider), [Failed, Connecting]);
}

#[tokio::test(start_paused = true)]
async fn panic_in_a_hook_fails_that_server_alone() {
    let _watchdog = Watchdog::start();
    let world = World::of(&["a", "b"]);
    let builder = world.provider().inspect(|name, _| assert_ne!(name, "a"));
    let provider = builder.start(&config(&["a", "b"]));
    provider.wait_all(MINUTE).await.unwrap_err();
    assert_eq!(states(&provider), [Failed, Ready]);
}

#[tokio::test(start_paused = true)]
async fn lost_server_backs_off_with_its_tools_listed_and_comes_back_with_new_ones() {
    let _watchdog = Watchdog::start();
    for era in [Era::Legacy, Era::Modern] {
        let world = World::default();
        world.add("a", builder(era), &["old"]);
        let provider = world.ready(&config(&["a"])).await;
        let (registry, mut changes) = (provider.registry(), provider.changes());

        world.set("a", |it| it.refuses = Some(ErrorKind::Connect));
        world.crash("a");
        pass(120).await;
        assert_eq!(
            (states(&provider), names(&registry.list().await)),
            (vec![BackingOff], vec!["a__old"])
        );
        assert!(world.get("a").starts < 20);

        let mut server = builder(era).build();
        add_tool(&server, "a", "new");
        world.set("a", |it| (it.refuses, _) = (None, std::mem::swap(&mut it.server, &mut server)));
        pass(61).await;
        assert_eq!(names(&registry.snapshot()), ["a__new"]);

        provider.shutdown().await;
        let mut seen = Vec::new();
        while let Some(StatusChange::Updated(status)) = changes.next().await {
            assert!(status.state != BackingOff || status.error.is_some());
            seen.push(status.state);
        }
        seen.dedup();
        assert_eq!(seen[..3], [Ready, BackingOff, Connecting]);
        assert_eq!(seen[seen.len() - 3..], [Connecting, Ready, Stopped]);
    }
}

#[tokio::test(start_paused = true)]
async fn reader_that_lags_ends_up_with_the_present() {
    let _watchdog = Watchdog::start();
    let provider = World::default().provider().start(&one("first", |it| it.enabled = false));
    let mut changes = provider.changes();
    for round in 0..5000 {
        provider
            .reload(&one("a", |it| (it.enabled, it.required) = (false, round % 2 == 1)))
            .unwrap();
    }
    provider.shutdown().await;
    let mut all = Vec::new();
    while let Some(change) = changes.next().await {
        all.push(change);
    }
    assert!(all.len() <= 1026);
    assert!(matches!(&all[0], StatusChange::Removed(name) if name == "first"));
    assert!(matches!(all.last(), Some(StatusChange::Updated(status)) if status.required));
}

#[tokio::test(start_paused = true)]
async fn lazy_server_is_started_by_a_call_to_it_or_by_the_first_listing() {
    let _watchdog = Watchdog::start();
    let world = World::of(&["git", "github"]);
    let lazy = |name| one(name, |it| it.lazy = true);
    let provider = world.ready(&lazy("git").merge(lazy("github"))).await;
    pass(60).await;
    assert_eq!(world.running(), 0);
    assert_eq!(provider.registry().call("git__t", ()).await.unwrap().text(), "git t");
    assert_eq!(states(&provider), [Ready, Stopped]);
    assert_eq!(names(&provider.registry().list().await), ["git__t", "github__t"]);
}

#[tokio::test(start_paused = true)]
async fn hung_lazy_server_holds_up_one_listing_for_the_list_timeout() {
    let _watchdog = Watchdog::start();
    let world = World::of(&["a"]);
    world.set("a", |it| it.start_takes = MINUTE);
    let (began, provider) = (Instant::now(), world.ready(&one("a", |it| it.lazy = true)).await);
    for _ in 0..3 {
        assert!(provider.registry().list().await.is_empty());
        assert_eq!(began.elapsed().as_secs(), 5);
    }
}

#[tokio::test(start_paused = true)]
async fn idle_server_stops_with_its_tools_listed_and_a_call_starts_it_again() {
    let _watchdog = Watchdog::start();
    let world = World::of(&["a"]);
    let provider =
        world.ready(&one("a", |it| it.idle_timeout = Some(Duration::from_secs(10)))).await;
    let registry = provider.registry();
    registry.call("a__t", takes(30)).await.unwrap();
    pass(9).await;
    assert_eq!(states(&provider), [Ready]);
    pass(3600).await;
    assert_eq!(names(&registry.list().await), ["a__t"]);
    assert_eq!((states(&provider), world.running()), (vec![Stopped], 0));

    world.set("a", |it| it.refuses = Some(ErrorKind::Connect));
    assert_eq!(registry.call("a__t", ()).await.unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!((states(&provider), names(&registry.list().await)), (vec![Failed], vec!["a__t"]));
    world.set("a", |it| it.refuses = None);
    assert_eq!(registry.call("a__t", ()).await.unwrap().text(), "a t");
    assert_eq!(world.get("a").starts, 3);
}

#[tokio::test(start_paused = true)]
async fn interrupting_a_turn_cancels_its_calls_and_not_the_start_that_they_wait_for() {
    let _watchdog = Watchdog::start();
    let world = World::of(&["a", "b"]);
    world.set("b", |it| it.start_takes = Duration::from_secs(4));
    let provider = world.ready(&one("b", |it| it.lazy = true).with("a", runs("a"))).await;
    let (registry, turn) = (provider.registry(), CancelToken::new());
    registry.insert("native", |(): ()| std::future::pending::<Result<(), _>>()).unwrap();
    let start = |name| tokio::spawn(registry.call(name, takes(9)).cancel_on(&turn));
    let calls = ["a__t", "b__t", "native"].map(start);
    let other = tokio::spawn(registry.call("a__t", takes(9)));
    assert!(tokio::time::timeout(Duration::from_secs(1), registry.list()).await.is_err());

    turn.cancel("escape was pressed");
    for call in calls {
        let error = call.await.unwrap().unwrap_err();
        assert_eq!(error.cancellation().unwrap().reason, "escape was pressed");
    }
    assert_eq!(other.await.unwrap().unwrap().text(), "a t");
    assert_eq!((states(&provider), world.get("b").starts), (vec![Ready, Ready], 1));
}

/// Counts how often the provider's and the clients' tasks are polled.
#[derive(Clone, Debug)]
struct Counting(Tokio, Arc<AtomicUsize>);

impl Runtime for Counting {
    fn spawn(&self, mut task: BoxFuture<'static, ()>) {
        let polls = self.1.clone();
        self.0.spawn(Box::pin(std::future::poll_fn(move |cx| {
            polls.fetch_add(1, Ordering::Relaxed);
            task.as_mut().poll(cx)
        })));
    }

    fn sleep_until(&self, deadline: std::time::Instant) -> BoxFuture<'static, ()> {
        self.0.sleep_until(deadline)
    }

    fn now(&self) -> std::time::Instant {
        self.0.now()
    }
}

#[tokio::test(start_paused = true)]
async fn idle_provider_does_not_wake_up() {
    let _watchdog = Watchdog::start();
    let world = World::of(&["legacy"]);
    world.add("modern", builder(Era::Modern).cache_ttl(MINUTE), &["t"]);
    let polls = Arc::new(AtomicUsize::new(0));
    let builder = world.provider_on(Counting(Tokio::current(), polls.clone()));
    let provider = builder.start(&config(&["legacy", "modern"]));
    provider.wait_all(MINUTE).await.unwrap();
    pass(0).await;
    assert!(polls.swap(0, Ordering::Relaxed) > 0);
    pass(60).await;
    assert!(polls.swap(0, Ordering::Relaxed) <= 2, "each client's last timer runs out, once");
    pass(86_400).await;
    assert_eq!(polls.load(Ordering::Relaxed), 0);
}

#[tokio::test(start_paused = true)]
async fn last_words_that_come_after_the_loss_are_added_to_its_error() {
    let _watchdog = Watchdog::start();
    let world = World::of(&["git"]);
    let provider = world.ready(&config(&["git"])).await;
    world.set("git", |it| (it.last_words, it.start_takes) = ("out of memory", MINUTE));
    world.crash("git");
    pass(1).await;
    assert_eq!(provider.status()[0].error.as_ref().unwrap().stderr_tail(), Some("out of memory"));
}
