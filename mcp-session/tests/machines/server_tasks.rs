//! A task's life: its start, its cancellation, its expiry, a store that fails, and a shutdown.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use mcp_proto::{Object, RpcError, types::Change};
use mcp_session::{
    Time,
    server::{
        Options, Outcome, Request, Run, TaskRecord, Tasks,
        tasks::{Action, JobId, StoreId, StoreOp, Stored},
    },
};
use serde_json::{Value, json};

use crate::{millis, seconds, server::*, turns};

/// How the store treats one operation.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    Works,
    Fails,
    /// It takes effect, and then reports a failure.
    SeemsToFail,
    Hangs,
    Conflicts,
}

/// A machine with a store, and a line for each thing that it has done.
pub(crate) struct Replica {
    pub(crate) tasks: Tasks,
    pub(crate) now: Time,
    pub(crate) store: BTreeMap<String, Box<TaskRecord>>,
    pub(crate) fates: VecDeque<Fate>,
    hung: Vec<(StoreId, StoreOp)>,
    log: Vec<String>,
}

fn run(method: &str, params: Value) -> Run {
    Server::plain().start(modern(1, method, params))
}

pub(crate) fn about(method: &str) -> Arc<Request> {
    run(method, json!({ "taskId": "t", "inputResponses": { "1:a": {} } })).request
}

pub(crate) fn result() -> Outcome {
    Outcome::Result(Object::new())
}

pub(crate) fn question() -> Outcome {
    let run = run("tools/call", json!({}));
    let mut inputs = run.inputs.clone();
    ask(&run, &mut inputs, "a", "?");
    Outcome::Ask(inputs)
}

impl Replica {
    pub(crate) fn new(change: fn(&mut Options)) -> Self {
        let tasks = Tasks::new(Server::new(None, change).options);
        let (store, fates, hung, log) = Default::default();
        Self { tasks, now: Time::ZERO, store, fates, hung, log }
    }

    /// A replica on which the task `t` is running.
    pub(crate) fn running() -> (Self, JobId) {
        let mut this = Self::new(|_| {});
        let job = this.start();
        assert_eq!(this.told(), "run, reply task");
        (this, job)
    }

    pub(crate) fn start(&mut self) -> JobId {
        let run = run("tools/call", json!({}));
        self.tasks.start(self.now, "t".into(), run.request, run.inputs)
    }

    pub(crate) fn serve(&mut self, method: &str) -> String {
        self.tasks.serve(self.now, about(method));
        self.told()
    }

    fn status(&self) -> &str {
        self.store["t"].task().status.as_str()
    }

    fn apply(&mut self, op: StoreOp) -> Stored {
        match op {
            StoreOp::Get(id) => self.store.get(&id).cloned().map_or(Stored::Missing, Stored::Found),
            StoreOp::Replace(old, new) if self.store[new.id()].revision() != old => {
                Stored::Conflict
            }
            StoreOp::Create(new) | StoreOp::Replace(_, new) => {
                self.store.insert(new.id().into(), new);
                Stored::Written
            }
            _ => unreachable!(),
        }
    }

    pub(crate) fn release(&mut self) {
        for (id, op) in std::mem::take(&mut self.hung) {
            let stored = self.apply(op);
            self.tasks.handle_stored(self.now, id, Ok(stored));
        }
    }

    fn settle(&mut self) {
        for () in turns() {
            let Some(action) = self.tasks.poll_action() else { return };
            self.log.push(match action {
                Action::Store(id, op) => {
                    let broken = RpcError::internal("the store is away");
                    let outcome = match self.fates.pop_front().unwrap_or(Fate::Works) {
                        Fate::Works => Ok(self.apply(op)),
                        Fate::Fails => Err(broken),
                        Fate::SeemsToFail => Some(self.apply(op)).map(|_| Err(broken)).unwrap(),
                        Fate::Conflicts => Ok(Stored::Conflict),
                        Fate::Hangs => {
                            self.hung.push((id, op));
                            continue;
                        }
                    };
                    self.tasks.handle_stored(self.now, id, outcome);
                    continue;
                }
                Action::AbandonStore(_) => "abandon".into(),
                Action::Run { .. } => "run".into(),
                Action::Reply(_, Outcome::Task(_)) => "reply task".into(),
                Action::Reply(_, Outcome::Result(it)) => {
                    format!("reply {}", it["status"].as_str().unwrap_or("ok"))
                }
                Action::Reply(_, Outcome::Error(error)) => format!("error {}", error.message),
                Action::Cancelled(_, cause) => format!("cancel {:?}", cause.by),
                Action::Abort(_) => "abort".into(),
                Action::Announce(Change::Task(task), _) => format!("now {}", task.status.as_str()),
                other => panic!("{other:?}"),
            });
        }
    }

    pub(crate) fn told(&mut self) -> String {
        self.settle();
        std::mem::take(&mut self.log).join(", ")
    }

    pub(crate) fn wait(&mut self, span: Duration) -> String {
        let end = self.now + span;
        for () in turns() {
            self.settle();
            let Some(due) = self.tasks.poll_timeout().filter(|due| *due <= end) else { break };
            self.now = self.now.max(due);
            self.tasks.handle_timeout(self.now);
        }
        self.now = end;
        self.told()
    }

    pub(crate) fn assert_idle(&self) {
        assert!(self.tasks.is_idle() && self.tasks.poll_timeout().is_none(), "{:?}", self.tasks);
    }
}

#[test]
fn task_runs_again_once_its_question_is_answered_and_ends_with_its_result() {
    let (mut it, job) = Replica::running();
    assert!(!it.tasks.is_idle());
    assert_eq!(it.serve("tasks/get"), "reply working");
    assert_eq!(it.serve("tasks/update"), "reply ok");
    it.tasks.finish(it.now, job, question());
    assert_eq!(it.told(), "now input_required");
    it.assert_idle();

    let job = it.tasks.serve(it.now, about("tasks/update"));
    assert_eq!(it.told(), "now working, run, reply ok");
    it.tasks.finish(it.now, job, result());
    assert_eq!(it.told(), "now completed");
    assert_eq!(it.serve("tasks/cancel") + &it.serve("tasks/get"), "reply okreply completed");
    it.assert_idle();
}

#[test]
fn task_from_a_stored_form_is_paid_for_by_whoever_resumes_it_until_its_outcome_is_stored() {
    const TEXT: usize = 400_000;
    let mut server = Server::new(None, |it| it.memory_budget = (2 << 20).into());
    let (budget, mut it) = (server.options.memory_budget.clone(), Replica::new(|_| {}));
    for id in ["t", "u"] {
        let run = run("tools/call", json!({ "arguments": { "text": "x".repeat(TEXT) } }));
        let mut record =
            TaskRecord::new(it.now, id.into(), &server.options, run.request, run.inputs);
        record.finish(it.now, &server.options, question());
        it.store.insert(id.into(), TaskRecord::from_json(&record.to_json()).unwrap().into());
    }
    let mut answer = |it: &mut Replica, number, id: &str| {
        let params = json!({ "taskId": id, "inputResponses": { "1:a": {} } });
        let job =
            it.tasks.serve(it.now, server.start(modern(number, "tasks/update", params)).request);
        let told = it.told();
        **it.store.get_mut(id).unwrap() = TaskRecord::from_json(&it.store[id].to_json()).unwrap();
        (job, told)
    };
    let (job, told) = answer(&mut it, 1, "t");
    assert_eq!(told, "now working, run, reply ok");
    let (_, told) = answer(&mut it, 2, "u");
    assert!(told.starts_with("error the task to resume does not fit"), "{told}");
    assert_eq!(it.store["u"].task().status.as_str(), "input_required");

    it.fates.push_back(Fate::Fails);
    it.tasks.finish(it.now, job, result());
    assert_eq!(it.told(), "");
    assert!(budget.used() > TEXT);
    assert_eq!(it.wait(seconds(1)), "now completed");
    assert!(budget.used() < TEXT);
    assert_eq!(answer(&mut it, 3, "u").1, "now working, run, reply ok");
}

#[test]
fn call_or_answer_that_is_too_large_for_the_store_is_refused_and_such_an_outcome_fails_its_task() {
    let (text, small) = ("x".repeat(2000), || Replica::new(|it| it.max_task_size = 2000));
    let names = |told: &str, subject: &str| {
        assert!(told.starts_with(subject) && told.ends_with("`max_task_size`"), "{told}");
    };
    let (mut it, large) = (small(), run("tools/call", json!({ "arguments": { "text": text } })));
    it.tasks.start(it.now, "t".into(), large.request.clone(), large.inputs.clone());
    names(&it.told(), "error the call makes a record of");
    assert!(it.store.is_empty());

    let job = it.start();
    assert_eq!(it.told(), "run, reply task");
    it.tasks.finish(it.now, job, question());
    assert_eq!(it.told(), "now input_required");
    let answer = json!({ "taskId": "t", "inputResponses": { "1:a": { "text": text } } });
    it.tasks.serve(it.now, run("tasks/update", answer).request);
    names(&it.told(), "error the answer makes a record of");
    assert_eq!(it.serve("tasks/update"), "now working, run, reply ok");

    let mut inputs = large.inputs.clone();
    ask(&large, &mut inputs, "a", &text);
    let (result, error) = (Object::new().with("text", &*text), RpcError::internal(&*text));
    for outcome in [Outcome::Result(result), Outcome::Error(error), Outcome::Ask(inputs)] {
        let mut it = small();
        let job = it.start();
        it.told();
        it.tasks.finish(it.now, job, outcome);
        assert_eq!(it.told(), "now failed");
        names(&it.store["t"].task().error.as_ref().unwrap().message, "the task has run, but");
        assert!(it.store["t"].to_json().to_string().len() <= 2000);
    }
}

#[test]
fn call_that_is_cancelled_while_its_task_is_stored_runs_no_handler() {
    let mut it = Replica::new(|_| {});
    it.fates.push_back(Fate::Hangs);
    let job = it.start();
    it.settle();
    it.tasks.withdraw(it.now, job);
    it.release();
    assert_eq!(it.told(), "error the call was cancelled, now cancelled");
    it.assert_idle();
}

#[test]
fn call_that_is_cancelled_before_its_reply_is_sent_takes_its_task_along() {
    let (mut it, job) = Replica::running();
    it.tasks.withdraw(it.now, job);
    assert_eq!(it.told(), "cancel Caller, now cancelled");
    it.tasks.finish(it.now, job, result());
    assert_eq!((&*it.told(), it.status()), ("", "cancelled"));
    it.assert_idle();
}

#[test]
fn cancelled_handler_is_dropped_after_its_grace() {
    let (mut it, _) = Replica::running();
    assert_eq!(it.serve("tasks/cancel"), "cancel Caller, now cancelled, reply ok");
    assert_eq!((it.wait(millis(999)), it.wait(millis(1))), ("".into(), "abort".into()));
    it.assert_idle();
}

#[test]
fn cancellation_at_another_replica_is_noticed_within_the_poll_interval() {
    type Setting = fn(&mut Options);
    let bounds: [(Setting, u64); 3] = [
        (|_| {}, 500),
        (|it| it.task_poll_interval = Duration::ZERO, 100),
        (|it| it.task_poll_interval = Duration::MAX, 5000),
    ];
    for (change, interval) in bounds {
        let mut it = Replica::new(change);
        it.start();
        it.fates.extend([Fate::Works, Fate::Fails]);
        assert_eq!(it.wait(millis(2 * interval)), "run, reply task");
        it.store.get_mut("t").unwrap().cancel(it.now);
        assert_eq!((&*it.wait(millis(interval - 1)), &*it.wait(millis(1))), ("", "cancel Caller"));
    }
}

#[test]
fn announced_end_cancels_the_handler_at_once_and_other_changes_do_not() {
    let (mut it, _) = Replica::running();
    let mut record = it.store["t"].clone();
    it.tasks.handle_change(it.now, record.task());
    assert_eq!(it.told(), "");
    record.cancel(it.now);
    let mut other = record.task().clone();
    other.task_id = "u".into();
    it.tasks.handle_change(it.now, &other);
    assert_eq!(it.told(), "");
    it.tasks.handle_change(it.now, record.task());
    assert_eq!(it.told(), "cancel Caller");
}

#[test]
fn handler_ends_with_its_record_whether_that_expires_or_is_lost() {
    let mut it = Replica::new(|it| it.task_ttl = millis(1200));
    it.start();
    assert_eq!(it.wait(millis(1199)), "run, reply task");
    assert_eq!(it.wait(millis(1)), "cancel Deadline");
    assert_eq!(it.serve("tasks/get"), "error there is no such task, or it has expired");

    let (mut it, _) = Replica::running();
    it.store.clear();
    assert_eq!(it.wait(seconds(2)), "cancel Server, abort");
    it.assert_idle();
}

#[test]
fn outcome_is_written_again_until_the_store_takes_it() {
    let (mut it, job) = Replica::running();
    it.fates.extend([
        Fate::Fails,
        Fate::Works,
        Fate::Fails,
        Fate::Hangs,
        Fate::Works,
        Fate::Conflicts,
    ]);
    it.tasks.finish(it.now, job, result());
    assert_eq!((&*it.wait(seconds(30)), it.status()), ("", "working"));
    assert_eq!(it.wait(seconds(1)), "abandon, now completed");
    it.release();
    assert_eq!(it.told(), "");
    it.assert_idle();
}

#[test]
fn outcome_is_given_up_when_its_task_expires() {
    let (mut it, job) = Replica::running();
    it.fates.extend([Fate::Fails; 1000]);
    it.tasks.finish(it.now, job, result());
    assert_eq!(it.wait(seconds(3600)), "");
    assert!((100..300).contains(&(1000 - it.fates.len())), "{}", it.fates.len());
    it.assert_idle();
}

#[test]
fn write_that_only_seemed_to_fail_is_announced_and_not_applied_to_the_next_round() {
    let (mut it, job) = Replica::running();
    it.fates.extend([Fate::Works, Fate::SeemsToFail]);
    it.tasks.finish(it.now, job, question());
    assert_eq!(it.told(), "");
    assert_eq!(it.serve("tasks/update"), "now working, run, reply ok");
    assert_eq!((&*it.wait(millis(200)), it.status()), ("now working", "working"));
}

#[test]
fn client_is_told_of_a_store_that_fails_hangs_or_never_settles() {
    let mut it = Replica::new(|_| {});
    it.fates.push_back(Fate::Fails);
    it.start();
    assert_eq!(it.told(), "error the store is away");
    it.fates.push_back(Fate::Conflicts);
    it.start();
    assert_eq!(it.told(), "error the task store gave the wrong kind of answer");
    it.fates.push_back(Fate::Hangs);
    it.serve("tasks/get");
    assert_eq!(it.wait(seconds(30)), "abandon, error the task store did not answer in time");
    it.assert_idle();

    for (conflicts, told) in [(31, "reply ok"), (32, "error the task keeps changing")] {
        let (mut it, _) = Replica::running();
        it.fates.extend([[Fate::Works, Fate::Conflicts]; 32][..conflicts].as_flattened());
        assert!(it.serve("tasks/cancel").ends_with(told));
    }
}

#[test]
fn task_is_hidden_from_other_principals_and_from_clients_without_the_extension() {
    let (mut it, _) = Replica::running();
    let stranger = modern(1, "tasks/cancel", json!({ "taskId": "t" }));
    it.tasks.serve(it.now, Server::new(Some("other"), |_| {}).start(stranger.clone()).request);
    assert_eq!(it.told(), "error there is no such task, or it has expired");

    let mut plain = stranger;
    plain["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    let run = Server::plain().start(plain);
    it.tasks.serve(it.now, run.request.clone());
    it.tasks.start(it.now, "u".into(), run.request, run.inputs);
    assert_eq!(it.told().matches("error the client must declare").count(), 2);
    assert_eq!((it.status(), it.store.len()), ("working", 1));
}

#[test]
fn shutdown_lets_a_task_finish_within_its_grace_and_is_then_over() {
    let (mut it, job) = Replica::running();
    it.tasks.shutdown_by(it.now + seconds(10));
    assert_eq!(it.wait(millis(9999)), "");
    it.tasks.finish(it.now, job, result());
    assert_eq!(it.told(), "now completed");
    it.assert_idle();
}

#[test]
fn shutdown_records_a_task_that_outlasts_the_earliest_deadline_as_failed() {
    let (mut it, _) = Replica::running();
    [20, 10, 30].into_iter().for_each(|it_has| it.tasks.shutdown_by(it.now + seconds(it_has)));
    assert_eq!(it.wait(seconds(10)), "cancel Close, now failed");
    assert!(it.store["t"].task().error.as_ref().unwrap().message.contains("shutdown_timeout"));
    it.start();
    assert_eq!(it.told(), "reply task, now failed");
    assert_eq!(it.wait(seconds(1)), "abort");
    it.assert_idle();
}

#[test]
fn shutdown_of_an_idle_machine_holds_for_the_tasks_that_start_later() {
    let mut it = Replica::new(|_| {});
    it.tasks.shutdown_by(it.now + seconds(10));
    it.assert_idle();
    it.start();
    assert_eq!(it.wait(millis(9999)), "run, reply task");
    assert_eq!(it.wait(seconds(60)), "cancel Close, now failed, abort");

    it.fates.push_back(Fate::Hangs);
    it.start();
    assert_eq!(it.wait(millis(1999)), "");
    it.release();
    assert_eq!(it.told(), "reply task, now failed");
    it.start();
    assert_eq!(it.told(), "reply task, now failed");
    it.assert_idle();
}

#[test]
fn shutdown_ends_within_its_bound_although_the_store_and_the_handler_hang() {
    let mut it = Replica::new(|it| it.cancel_grace = seconds(60));
    it.start();
    it.told();
    it.fates.extend([Fate::Hangs; 2]);
    it.serve("tasks/get");
    it.tasks.shutdown_by(it.now);
    assert_eq!(it.wait(millis(1999)), "cancel Close");
    it.tasks.shutdown_by(it.now + seconds(60));
    assert_eq!(it.wait(millis(1)), "abort, abandon, error the server shut down, abandon");
    it.assert_idle();
}

#[test]
fn busy_server_takes_the_cancellation_of_a_task_at_once_within_a_bound() {
    let mut server = Server::new(None, |it| (it.max_in_flight, it.max_concurrency) = (2, 1));
    let methods = ["tools/call", "tools/call", "tasks/get"].into_iter().chain(["tasks/cancel"; 3]);
    for (id, method) in (1..).zip(methods) {
        server.session.handle(Time::ZERO, crate::message(modern(id, method, json!({}))).into());
    }
    let started = std::iter::from_fn(|| match server.session.poll_event()? {
        mcp_session::server::Event::Run(run) => Some(run.request.method().to_owned()),
        other => panic!("{other:?}"),
    });
    assert_eq!(started.collect::<Vec<_>>(), ["tools/call", "tasks/cancel", "tasks/cancel"]);
}
