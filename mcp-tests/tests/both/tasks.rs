//! The Tasks extension between our two roles.

use std::{sync::Arc, time::Duration};

use mcp_driver::{
    BoxFuture, Call, Canceller, Client, ErrorCode, Event, MemoryTaskStore, Object, RpcError,
    Server, ServerBuilder, Started, TaskRecord, TaskStore, Time, Version, types::*,
};
use mcp_tests::Runtime;
use serde_json::{Value, json};
use smol::channel::{Receiver, unbounded};

use crate::{fake::*, pair::*};

const MODERN: Version = Version::V2026_07_28;

async fn start(client: &Client, tool: &str) -> String {
    match client.start_tool(tool, ()).await.unwrap() {
        Started::Task(task) => task.task_id,
        other => panic!("{other:?}"),
    }
}

/// One store for several servers, which know nothing else of each other.
#[derive(Clone, Default)]
struct SharedStore(Arc<MemoryTaskStore>);

impl TaskStore for SharedStore {
    fn create(&self, now: Time, record: TaskRecord) -> BoxFuture<'_, Result<(), RpcError>> {
        self.0.create(now, record)
    }

    fn get<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<TaskRecord>, RpcError>> {
        self.0.get(id)
    }

    fn replace(&self, expected: u64, record: TaskRecord) -> BoxFuture<'_, Result<bool, RpcError>> {
        self.0.replace(expected, record)
    }
}

impl SharedStore {
    async fn task(&self, id: &str) -> Task {
        self.get(id).await.unwrap().unwrap().task().clone()
    }
}

fn settings(store: impl TaskStore) -> ServerBuilder {
    Server::builder(Implementation::new("tasks")).task_store(store).cancel_grace(LONG)
}

fn endless(capacity: usize) -> (Server, Receiver<String>) {
    endless_with(settings(MemoryTaskStore::new(capacity)))
}

/// A server whose tool `endless` says when it starts, and why it was cancelled.
fn endless_with(settings: ServerBuilder) -> (Server, Receiver<String>) {
    let server = settings.build();
    let (tell, told) = unbounded();
    server.tool("endless", move |cx: Call, ()| {
        let tell = tell.clone();
        async move {
            cx.require_task()?;
            tell.send("started".into()).await?;
            Ok(tell.send(cx.cancelled().await.reason).await?)
        }
    });
    (server, told)
}

fn has_passed(wire: &Wire, is_it: impl Fn(&Value) -> bool) -> bool {
    wire.lock().unwrap().iter().any(|(_, message)| is_it(message))
}

fn announces_a_task(message: &Value) -> bool {
    message["result"]["resultType"] == "task"
}

/// Serves a client that starts `tool` as a task, and then shuts down. Gives the task's id as soon as
/// `serve_until` returns. `meanwhile` is called once the server has closed the link.
async fn shut_down_during(
    runtime: &Runtime,
    server: &Server,
    tool: &str,
    meanwhile: impl FnOnce(),
) -> String {
    let (near, far) = mcp_tests::socket_pair();
    let (stop, stopped) = unbounded();
    let asking = async {
        let client = client(MODERN).connect(runtime.socket(near)).await.unwrap();
        let id = start(&client, tool).await;
        let mut events = client.events();
        stop.send(()).await.unwrap();
        while !matches!(events.next().await.unwrap(), Event::Down(_)) {}
        meanwhile();
        id
    };
    let serving = server.serve_until(runtime.socket(far), stopped.recv());
    let (served, id) = smol::future::zip(serving, asking).await;
    served.unwrap();
    id
}

on_both! {
    async fn a_handler_that_prefers_a_task_after_its_call_was_dropped_starts_none(runtime) {
        let ((server, _told), (tell, told)) = (endless(1), unbounded());
        server.tool("late", move |cx: Call, ()| {
            let tell = tell.clone();
            async move {
                tell.try_send("working")?;
                cx.cancelled().await;
                tell.try_send("asking")?;
                cx.prefer_task()?;
                Ok(tell.try_send("running as a task")?)
            }
        });
        let (client, wire) = join(runtime, &server, client(MODERN)).await;
        let call = begin(client.call_tool("late", ())).await;
        assert_eq!(told.recv().await.unwrap(), "working");
        drop(call);
        assert_eq!(told.recv().await.unwrap(), "asking");
        client.list_tools().await.unwrap();
        assert!(!has_passed(&wire, announces_a_task));

        // The store has one place, which even a task that was cancelled again would have taken.
        start(&client, "endless").await;
        assert!(told.is_empty());
    }

    async fn a_task_whose_announcement_crosses_the_cancellation_is_cancelled_by_the_client(runtime) {
        let (server, told) = endless(8);
        let is_held = |message: &Value, wire: &Wire| {
            announces_a_task(message) && !has_passed(wire, |it| it["method"] == "notifications/cancelled")
        };
        let (client, wire) = join_delayed(runtime, &server, client(MODERN), is_held).await;
        let call = begin(client.call_tool("endless", ())).await;
        until("the announcement is on its way", || has_passed(&wire, announces_a_task)).await;
        assert_eq!(told.recv().await.unwrap(), "started");
        drop(call);

        until("the client cancels the task", || has_passed(&wire, |it| it["method"] == "tasks/cancel")).await;
        assert_eq!(told.recv().await.unwrap(), "the task was cancelled");
    }

    async fn cancelling_a_task_at_another_replica_reaches_its_handler(runtime) {
        let store = SharedStore::default();
        let ((running, told), (other, _)) = (endless_with(settings(store.clone())), endless_with(settings(store)));
        let id = start(&join(runtime, &running, client(MODERN)).await.0, "endless").await;
        assert_eq!(told.recv().await.unwrap(), "started");

        let (client, _) = join(runtime, &other, client(MODERN)).await;
        client.cancel_task(&id).await.unwrap();
        assert_eq!(client.get_task(&id).await.unwrap().status, TaskStatus::Cancelled);
        until("the handler hears of it", || !told.is_empty()).await;
        assert_eq!(told.recv().await.unwrap(), "the task was cancelled");
    }

    async fn a_shutdown_waits_for_a_task_that_finishes_in_its_grace(runtime) {
        let (store, (release, released)) = (SharedStore::default(), unbounded());
        let server = settings(store.clone()).shutdown_timeout(Duration::MAX).build();
        server.tool("slow", move |cx: Call, ()| {
            let released = released.clone();
            async move {
                cx.require_task()?;
                released.recv().await?;
                // A shutdown that did not wait would be over by the end of this.
                cx.sleep(SHORT).await;
                Ok("finished")
            }
        });
        let id = shut_down_during(runtime, &server, "slow", || release.try_send(()).unwrap()).await;
        let task = store.task(&id).await;
        assert_eq!(task.status, TaskStatus::Completed);
        assert_eq!(task.result.unwrap()["content"][0]["text"], "finished");
    }

    async fn a_shutdown_cancels_a_task_that_outlasts_its_grace_and_records_why(runtime) {
        let store = SharedStore::default();
        let (server, told) = endless_with(settings(store.clone()).shutdown_timeout(SHORT));
        let id = shut_down_during(runtime, &server, "endless", || {}).await;
        let task = store.task(&id).await;
        assert_eq!((task.status, told.try_recv().unwrap()), (TaskStatus::Failed, "started".into()));
        for reason in [task.error.unwrap().message, told.try_recv().unwrap()] {
            assert!(reason.contains("shut down") && reason.contains("shutdown_timeout"), "{reason}");
        }
    }

    async fn a_task_outlives_its_connection(runtime) {
        let server = server();
        let (first, _) = join(runtime, &server, client(MODERN)).await;
        let id = start(&first, "job").await;
        first.close().await;
        let (second, _) = join(runtime, &server, client(MODERN)).await;
        assert_eq!(second.join_task(&id).await.unwrap().text(), "before then during");
    }

    async fn a_task_can_be_driven_by_hand_and_announces_its_end(runtime) {
        let (client, _) = join(runtime, &server(), client(MODERN)).await;
        let id = start(&client, "job").await;
        let mut changes = client.subscribe(ChangeFilter::new().task_ids([id.clone()])).await.unwrap();
        let questions = loop {
            if let Some(questions) = client.get_task(&id).await.unwrap().input_requests {
                break questions;
            }
        };
        let answers: Object = questions.into_iter().map(|(key, _)| (key, ElicitResult::accept(json!({ "name": "by hand" })))).collect();
        client.update_task(&id, answers).await.unwrap();
        let result = loop {
            let Change::Task(task) = changes.next().await.unwrap().unwrap() else { panic!() };
            if let Some(result) = task.result {
                break result;
            }
        };
        assert_eq!(result["content"][0]["text"], "before then by hand");
    }

    async fn cancelling_a_task_reaches_its_handler_and_whoever_follows_it(runtime) {
        let (server, told) = endless(8);
        let (client, _) = join(runtime, &server, client(MODERN)).await;
        let id = start(&client, "endless").await;
        assert_eq!(told.recv().await.unwrap(), "started");
        drop(begin(client.join_task(&id)).await);
        assert_eq!(told.recv().await.unwrap(), "the task was cancelled");
        assert_eq!(client.join_task(&id).await.unwrap_err().cancellation().unwrap().by, Canceller::Server);
    }

    async fn a_client_without_tasks_gets_a_plain_call_or_a_clear_refusal(runtime) {
        let (plain, _) = join(runtime, &server(), client(MODERN).tasks(false)).await;
        assert!(matches!(plain.start_tool("job", ()).await.unwrap(), Started::Finished(result) if result.text() == "before then during"));
        let (refused, _) = join(runtime, &endless(8).0, client(MODERN).tasks(false)).await;
        assert_eq!(refused.call_tool("endless", ()).await.unwrap_err().rpc().unwrap().code, ErrorCode::MISSING_CAPABILITY);
    }

    async fn a_record_gives_up_its_place_at_the_moment_that_it_expires(runtime) {
        let shared = SharedStore::default();
        let (server, _told) = endless_with(settings(shared.clone()));
        let id = start(&join(runtime, &server, client(MODERN)).await.0, "endless").await;
        let (record, store) = (shared.get(&id).await.unwrap().unwrap(), MemoryTaskStore::new(1));
        for (now, has_room) in [(Time::ZERO, true), (Time::ZERO, false), (record.expires(), true)] {
            assert_eq!(store.create(now, record.clone()).await.is_ok(), has_room);
        }
    }

    async fn a_full_store_refuses_new_tasks_and_keeps_the_old(runtime) {
        let (server, _told) = endless(1);
        let (client, _) = join(runtime, &server, client(MODERN)).await;
        let id = start(&client, "endless").await;
        assert!(client.start_tool("endless", ()).await.unwrap_err().to_string().contains("larger task store"));
        assert_eq!(client.get_task(&id).await.unwrap().status, TaskStatus::Working);
        assert_eq!(client.get_task("other").await.unwrap_err().rpc().unwrap().code, ErrorCode::INVALID_PARAMS);
    }
}
