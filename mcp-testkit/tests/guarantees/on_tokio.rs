//! Handlers that use tokio's timers and tasks, on its paused clock.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use mcp_driver::{ErrorKind, Server};
use mcp_testkit::{Campaign, Failure, Fault, Op, Scenario, Setup, Wire, reach};
use tokio::time::{Instant, sleep};

use crate::handlers::{SECOND, call, says, serving};

fn campaign(campaign: Campaign, server: fn() -> Server) -> Result<(), Failure> {
    campaign
        .run(|script| Ok(Scenario::from_script_with(script, &[call("work")]).run_on_tokio(server)?))
}

/// It has a task that ticks, and its handler waits in each way that tokio has.
fn busy() -> Server {
    let ticks = Arc::new(tokio::sync::Notify::new());
    let watcher = ticks.clone();
    tokio::spawn(async move {
        loop {
            sleep(7 * SECOND).await;
            ticks.notify_waiters();
        }
    });
    serving(move |cx| {
        let watcher = watcher.clone();
        async move {
            sleep(SECOND).await;
            tokio::spawn(async move { cx.sleep(SECOND).await }).await?;
            tokio::spawn(sleep(SECOND)).await?;
            tokio::task::yield_now().await;
            watcher.notified().await;
            tokio::time::timeout(SECOND, std::future::pending::<()>()).await.unwrap_err();
            reach("the end");
            Ok("done")
        }
    })
}

#[test]
fn handler_that_sleeps_and_spawns_passes_and_gives_the_same_timeline_twice() {
    let outcome = Campaign::new().cases(24).reaching(["the end"]).run(|script| {
        let scenario = Scenario::from_script_with(script, &[call("work")]);
        let (run, again) = (scenario.run_on_tokio(busy)?, scenario.run_on_tokio(busy)?);
        run.ensure(run.timeline() == again.timeline(), "the runs differ")
    });
    outcome.unwrap();
}

#[tokio::test]
async fn it_passes_inside_a_tokio_test_too() {
    campaign(Campaign::new().cases(10).reaching(["the end"]), busy).unwrap();
}

#[test]
fn replicas_that_overlap_can_use_tokio() {
    let outcome = Campaign::new().cases(20).reaching(["the end"]).run(|script| {
        let mut scenario = Scenario::from_script_with(script, &[call("work")]);
        scenario.setup.wire = Wire::Streams;
        Ok(scenario.run_on_tokio(busy)?)
    });
    outcome.unwrap();
}

#[test]
fn tokios_clock_keeps_step_with_the_deadlines_of_calls() {
    let server = || {
        serving(async |cx| {
            let start = Instant::now();
            cx.sleep(2 * SECOND).await;
            tokio::spawn(sleep(3 * SECOND)).await?;
            assert_eq!(start.elapsed(), 5 * SECOND);
            Ok("done")
        })
    };
    let margin = Duration::from_millis(1);
    let ops = [
        call("ready"),
        Op::Wait(SECOND),
        Op::Lag(3 * SECOND),
        call("work").timeout(5 * SECOND - margin),
        call("work").timeout(5 * SECOND + margin),
    ];
    let run = Scenario::new(Setup::default(), ops).run_on_tokio(server).unwrap();
    let kinds = run.outcomes()[1..].iter().map(|it| it.as_ref().err().map(|it| it.kind()));
    assert_eq!(Vec::from_iter(kinds), [Some(ErrorKind::Timeout), None], "{}", run.timeline());
}

#[test]
fn time_stands_still_for_blocking_work() {
    let server = || {
        serving(async |_| {
            for _ in 0..20 {
                tokio::task::spawn_blocking(std::thread::yield_now).await?;
            }
            Ok("done")
        })
    };
    let run = Scenario::new(Setup::default(), [call("work").timeout(SECOND)]).run_on_tokio(server);
    assert_eq!(run.unwrap().outcomes()[0].as_ref().unwrap()["content"][0]["text"], "done");
}

#[test]
fn crash_ends_the_tasks_that_its_process_has_spawned() {
    let written = |between: Op| {
        let disk = Arc::new(Mutex::new(0));
        let shared = disk.clone();
        let server = move || {
            let disk = shared.clone();
            serving(move |_| {
                let disk = disk.clone();
                tokio::spawn(async move {
                    sleep(5 * SECOND).await;
                    *disk.lock().unwrap() += 1;
                });
                async { Ok("accepted") }
            })
        };
        let ops = [call("work"), Op::Wait(SECOND), between, Op::Wait(SECOND), call("work")];
        Scenario::new(Setup::default(), ops).run_on_tokio(server).unwrap();
        *disk.lock().unwrap()
    };
    assert_eq!((written(Op::Wait(SECOND)), written(Op::Inject(Fault::Exit(1)))), (2, 1));
}

#[test]
fn cleanup_can_spawn_however_its_handler_is_dropped() {
    struct Cleanup;
    impl Drop for Cleanup {
        fn drop(&mut self) {
            tokio::spawn(async { reach("a cleanup's task runs") });
        }
    }
    let server = || {
        serving(async |_| {
            let _cleanup = Cleanup;
            sleep(40 * SECOND).await;
            Ok("done")
        })
    };
    campaign(Campaign::new().cases(40).reaching(["a cleanup's task runs"]), server).unwrap();
}

#[test]
fn panic_in_a_task_that_nobody_joins_fails_the_campaign() {
    let spawns = || {
        serving(async |cx| {
            tokio::spawn(async move {
                cx.cancelled().await;
                panic!("the cleanup failed");
            });
            sleep(5 * SECOND).await;
            Ok("done")
        })
    };
    let blocks = || {
        serving(async |_| {
            let _ = tokio::task::spawn_blocking(|| panic!("the cleanup failed")).await;
            Ok("done")
        })
    };
    let words = ["a task: the cleanup failed, at", "on_tokio.rs"];
    says(campaign(Campaign::new(), spawns), &words);
    says(campaign(Campaign::new(), blocks), &words);
}

#[test]
fn handler_that_waits_for_a_deadlocked_task_fails_the_campaign() {
    let server = || serving(async |_| Ok(tokio::spawn(std::future::pending()).await?));
    says(campaign(Campaign::new().cases(10), server), &["`work` never reaches its end"]);
}
