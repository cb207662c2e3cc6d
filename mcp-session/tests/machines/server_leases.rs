//! The lease of a running task: its renewal, and the verdict on a replica that has stopped.

use std::time::Duration;

use mcp_proto::Json;
use mcp_session::{
    Time,
    server::{TaskRecord, tasks::JobId},
};

use crate::{
    millis, seconds,
    server_tasks::{Fate, Replica, about, question, result},
};

/// A running task as this release stores it. Earlier releases skip its `lease`.
const LEASED: &str = r#"{"format":1,"task":{"taskId":"t","status":"working","createdAt":"1970-01-01T00:00:00.000Z","lastUpdatedAt":"1970-01-01T00:00:00.000Z","ttlMs":3600000,"pollIntervalMs":500},"expiresMs":3600000,"revision":2,"method":"tools/call","params":{"_meta":{"io.modelcontextprotocol/clientCapabilities":{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}},"io.modelcontextprotocol/protocolVersion":"2026-07-28"}},"version":"2026-07-28","principal":null,"answers":{},"rounds":0,"asked":{},"lease":{"renewedMs":6000,"termMs":15000}}"#;
const LEASE: &str = r#","lease":{"renewedMs":6000,"termMs":15000}"#;

fn replica() -> Replica {
    Replica::new(|options| options.task_lease = seconds(15))
}

fn holder() -> (Replica, JobId) {
    let mut it = replica();
    let job = it.start();
    assert_eq!(it.told(), "run, reply task");
    (it, job)
}

/// A replica that finds this record when its clock says `now` seconds.
fn finding(record: &str, now: u64) -> Replica {
    let (mut it, record) = (replica(), TaskRecord::from_json(&record.parse().unwrap()).unwrap());
    it.store.insert("t".into(), Box::new(record));
    it.now = Time::ZERO + seconds(now);
    it
}

/// Lets time pass for two replicas over the store of the first, and gives what the second has done.
fn together(first: &mut Replica, second: &mut Replica, tenths: u32) -> String {
    let step = |_| {
        assert_eq!(first.wait(millis(100)), "");
        second.store = first.store.clone();
        let told = second.wait(millis(100));
        first.store = second.store.clone();
        told
    };
    (0..tenths).map(step).collect()
}

#[test]
fn lease_is_renewed_every_three_seconds_in_a_member_that_earlier_releases_skip() {
    let (mut it, job) = holder();
    assert_eq!(it.wait(seconds(8)), "");
    assert_eq!(it.store["t"].to_json(), LEASED.parse::<Json>().unwrap());
    assert_eq!(it.store, finding(LEASED, 0).store);
    it.tasks.finish(it.now, job, result());
    assert_eq!(it.told(), "now completed");
    assert!(it.store["t"].to_json().get("lease").is_none());
    it.assert_idle();
}

#[test]
fn machine_that_was_not_asked_for_leases_writes_nothing_while_its_handler_runs() {
    let (mut it, _) = Replica::running();
    it.wait(seconds(60));
    assert_eq!(it.store["t"].revision(), 0);
}

#[test]
fn task_fails_fifteen_seconds_after_its_last_renewal_and_is_not_run_again() {
    assert_eq!(finding(LEASED, 15).serve("tasks/get"), "reply working");
    let mut it = finding(LEASED, 16);
    assert_eq!(it.serve("tasks/get") + &it.wait(millis(4999)), "");
    assert_eq!(it.wait(millis(1)), "now failed, reply failed");
    assert!(it.store["t"].task().error.as_ref().unwrap().message.contains("may have run"));
    assert_eq!(it.serve("tasks/update"), "reply ok");
    it.assert_idle();
}

#[test]
fn store_that_refuses_a_write_at_any_point_of_a_doubt_gives_the_task_as_it_is() {
    for pauses in 0..5 {
        for (fate, told) in
            [(Fate::Fails, "reply working"), (Fate::Hangs, "abandon, reply working")]
        {
            let mut it = finding(LEASED, 16);
            it.fates.extend(std::iter::repeat_n(Fate::Works, 2 * pauses + 1).chain([fate]));
            assert_eq!(it.serve("tasks/get") + &it.wait(seconds(40)), told);
            assert_eq!(it.store, finding(LEASED, 0).store);
            it.assert_idle();
        }
    }
}

#[test]
fn store_that_reports_an_unchanged_record_as_not_written_still_has_its_task_given_up() {
    let mut it = finding(LEASED, 16);
    it.fates.extend([[Fate::Works, Fate::Conflicts]; 5].as_flattened());
    assert_eq!(it.serve("tasks/get") + &it.wait(seconds(5)), "now failed, reply failed");
}

#[test]
fn task_that_an_earlier_release_runs_has_no_lease_to_lose() {
    assert_eq!(finding(&LEASED.replace(LEASE, ""), 3000).serve("tasks/get"), "reply working");
}

#[test]
fn whoever_takes_the_last_answer_holds_the_lease_and_a_question_needs_none() {
    let (mut it, job) = holder();
    it.tasks.finish(it.now, job, question());
    assert_eq!(it.wait(seconds(100)), "now input_required");
    assert_eq!(it.serve("tasks/get"), "reply input_required");

    // The answer is written and its reply is lost, so the handler never runs.
    it.fates.extend([Fate::Works, Fate::SeemsToFail]);
    assert_eq!(it.serve("tasks/update") + &it.wait(seconds(10)), "error the store is away");
    assert_eq!(it.serve("tasks/get") + &it.wait(seconds(5)), "now failed, reply failed");
}

#[test]
fn clock_that_is_far_ahead_fails_no_task_that_is_renewed() {
    let ((mut holder, _), mut reader) = (holder(), replica());
    reader.now = Time::ZERO + seconds(600);
    for _ in 0..5 {
        reader.tasks.serve(reader.now, about("tasks/get"));
        assert_eq!(together(&mut holder, &mut reader, 43), "reply working");
    }
}

#[test]
fn renewal_that_hangs_or_seems_to_fail_costs_neither_the_lease_nor_the_outcome() {
    for fate in [Fate::Hangs, Fate::SeemsToFail] {
        let (mut it, job) = holder();
        it.wait(millis(2900));
        it.fates.extend([Fate::Works, fate]);
        it.wait(seconds(12));
        assert_eq!(it.serve("tasks/get"), "reply working");
        it.release();
        it.tasks.finish(it.now, job, result());
        assert_eq!(it.told(), "now completed");
    }
}

#[test]
fn outcome_reaches_a_store_that_is_back_within_a_second() {
    let (mut it, job) = holder();
    it.fates.extend([Fate::Fails; 1000]);
    it.tasks.finish(it.now, job, result());
    assert_eq!(it.wait(seconds(100)), "");
    it.fates.clear();
    assert_eq!(it.wait(seconds(1)), "now completed");
}

#[test]
fn holder_that_was_paused_leaves_the_verdict_alone() {
    let mut judge = finding(LEASED, 16);
    judge.serve("tasks/get");
    judge.wait(seconds(5));
    for finishes in [false, true] {
        let (mut it, job) = holder();
        it.store = judge.store.clone();
        if finishes {
            it.tasks.finish(it.now, job, result());
        }
        assert_eq!(it.wait(seconds(2)), if finishes { "" } else { "cancel Server, abort" });
        assert_eq!(it.store, judge.store);
        it.assert_idle();
    }
}

#[test]
fn task_expires_although_its_stored_expiry_is_rounded_down() {
    let mut it = Replica::new(|options| options.task_ttl = seconds(5));
    it.now = Time::ZERO + Duration::from_micros(1);
    it.start();
    it.told();
    *it.store.get_mut("t").unwrap() =
        TaskRecord::from_json(&it.store["t"].to_json()).unwrap().into();
    assert_eq!(it.wait(seconds(5)), "cancel Deadline");
}
