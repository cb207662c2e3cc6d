//! Replicas that share a bus and a store of tasks, each on a connection of its own.

use std::{
    future::pending,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll, Waker},
    time::Duration,
};

use mcp_driver::{
    BoxFuture, BusListener, Call, ChangeBus, Client, InMemory, MemoryChangeBus, MemoryTaskStore,
    Object, RpcError, Runtime, Server, ServerBuilder, Started, Subscription, TaskRecord, TaskStore,
    Time, types::*,
};
use mcp_testkit::VirtualRuntime;

use crate::raw::Raw;

/// One replica's way to what all share, which can be cut.
#[derive(Clone, Default)]
struct Line {
    bus: MemoryChangeBus,
    store: Arc<Mutex<Arc<MemoryTaskStore>>>,
    is_cut: Arc<AtomicBool>,
    operations: Arc<AtomicUsize>,
}

impl Line {
    fn another(&self) -> Self {
        Self { bus: self.bus.clone(), store: self.store.clone(), ..Self::default() }
    }

    fn cut(&self, is_cut: bool) {
        self.is_cut.store(is_cut, Relaxed);
    }

    fn reach(&self) -> Result<Arc<MemoryTaskStore>, RpcError> {
        self.operations.fetch_add(1, Relaxed);
        let store = Some(self.store.lock().unwrap().clone()).filter(|_| !self.is_cut.load(Relaxed));
        store.ok_or_else(|| RpcError::internal("the line is cut"))
    }

    fn settings(&self) -> ServerBuilder {
        Server::builder(Implementation::new("test"))
            .change_bus(self.clone())
            .task_store(self.clone())
    }
}

impl TaskStore for Line {
    fn create(&self, now: Time, record: TaskRecord) -> BoxFuture<'_, Result<(), RpcError>> {
        Box::pin(async move { self.reach()?.create(now, record).await })
    }

    fn get<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<TaskRecord>, RpcError>> {
        Box::pin(async move { self.reach()?.get(id).await })
    }

    fn replace(&self, expected: u64, record: TaskRecord) -> BoxFuture<'_, Result<bool, RpcError>> {
        Box::pin(async move { self.reach()?.replace(expected, record).await })
    }
}

impl ChangeBus for Line {
    fn publish<'a>(
        &'a self,
        topic: &'a str,
        message: &'a [u8],
    ) -> BoxFuture<'a, Result<(), RpcError>> {
        Box::pin(async move {
            self.reach()?;
            self.bus.publish(topic, message).await
        })
    }

    fn listen<'a>(
        &'a self,
        topics: &'a [&'a str],
    ) -> BoxFuture<'a, Result<Box<dyn BusListener>, RpcError>> {
        Box::pin(async move {
            self.reach()?;
            Ok(Box::new(Listener(self.bus.listen(topics).await?, self.is_cut.clone())) as _)
        })
    }
}

struct Listener(Box<dyn BusListener>, Arc<AtomicBool>);

impl BusListener for Listener {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Vec<u8>>> {
        self.0.poll_next(cx).map(|message| message.filter(|_| !self.1.load(Relaxed)))
    }
}

struct Replica {
    line: Line,
    server: Server,
    client: Client,
    /// Why each of its handlers was cancelled.
    stops: Arc<Mutex<Vec<String>>>,
}

fn pass(runtime: &VirtualRuntime, millis: u64) {
    let handle = runtime.handle();
    runtime.block_on(handle.sleep_until(handle.now() + Duration::from_millis(millis)));
}

fn connect(runtime: &VirtualRuntime, server: &Server, principal: &str) -> Client {
    let handle = runtime.handle();
    let connector = InMemory::new(server, move || handle.clone()).with_principal(principal);
    let client = runtime.block_on(Client::connect(connector)).unwrap();
    pass(runtime, 2000);
    client
}

fn pair(runtime: &VirtualRuntime) -> [Replica; 2] {
    let shared = Line::default();
    [(); 2].map(|()| {
        let (line, stops) = (shared.another(), Arc::<Mutex<Vec<String>>>::default());
        let (server, told) = (line.settings().build(), stops.clone());
        server.resource(Resource::new("a:", "a"), |_: Call, ()| async { Ok("") });
        server.raw_tool("endless", move |cx: Call, ()| {
            let told = told.clone();
            async move {
                cx.require_task()?;
                let cause = cx.cancelled().await;
                told.lock().unwrap().push(cause.reason);
                Ok("too late")
            }
        });
        Replica { client: connect(runtime, &server, "ann"), line, server, stops }
    })
}

fn subscribe(runtime: &VirtualRuntime, client: &Client, filter: ChangeFilter) -> Subscription {
    runtime.block_on(client.subscribe(filter)).unwrap()
}

fn start(runtime: &VirtualRuntime, client: &Client) -> String {
    match runtime.block_on(async { client.start_tool("endless", ()).await }).unwrap() {
        Started::Task(task) => task.task_id,
        other => panic!("{other:?}"),
    }
}

fn follow(runtime: &VirtualRuntime, client: &Client, id: &str) -> Subscription {
    subscribe(runtime, client, ChangeFilter::new().task_ids([id.to_owned()]))
}

/// What a subscriber hears within this many milliseconds.
fn heard(runtime: &VirtualRuntime, subscription: &mut Subscription, millis: u64) -> String {
    pass(runtime, millis);
    let next = || match subscription.poll_next(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(change) => Some(match change.unwrap().unwrap() {
            Change::Task(it) => {
                format!("{:?} {}", it.status, it.status_message.unwrap_or_default())
            }
            Change::Resource(uri) => uri,
            change => format!("{change:?}"),
        }),
        Poll::Pending => None,
    };
    std::iter::from_fn(next).collect::<Vec<_>>().join(", ").trim().into()
}

fn everything() -> ChangeFilter {
    ChangeFilter::lists().uris(["a:".to_owned()])
}

#[test]
fn announcement_is_heard_once_on_each_replica_and_an_edit_only_on_its_own() {
    let runtime = &VirtualRuntime::new();
    let [a, b] = pair(runtime);
    let mut subscriptions = [&a, &b].map(|it| subscribe(runtime, &it.client, everything()));
    a.server.announce(Change::Resource("a:".into()));
    a.server.announce(Change::Resource("other:".into()));
    assert_eq!(subscriptions.each_mut().map(|it| heard(runtime, it, 1)), ["a:", "a:"]);
    b.server.raw_tool("more", |_: Call, ()| async { Ok("") });
    assert_eq!(subscriptions.each_mut().map(|it| heard(runtime, it, 60_000)), ["", "Tools"]);
}

#[test]
fn subscribers_hear_local_changes_while_the_bus_is_away_and_a_gap_when_it_is_back() {
    let runtime = &VirtualRuntime::new();
    let [a, b] = pair(runtime);
    let [mut near, mut far] = [&a, &b].map(|it| subscribe(runtime, &it.client, everything()));
    a.line.cut(true);
    a.server.announce(Change::Tools);
    b.server.announce(Change::Resources);
    assert_eq!(heard(runtime, &mut near, 60_000), "Tools");
    assert_eq!(heard(runtime, &mut far, 1), "Resources");
    runtime.block_on(async { a.client.list_tools().await }).unwrap();

    a.line.cut(false);
    assert_eq!(heard(runtime, &mut near, 2100), "Tools, Resources, a:");
    assert_eq!(heard(runtime, &mut far, 1), "Tools, Resources, a:");
}

#[test]
fn rule_of_a_mounted_server_holds_for_the_changes_and_the_gaps_of_other_replicas() {
    let (runtime, shared) = (&VirtualRuntime::new(), Line::default());
    let (is_open, uris) = (Arc::new(AtomicBool::new(true)), ["a:", "gone:"]);
    let [(line, a, inner), (_, b, far_inner)] = [(); 2].map(|()| {
        let (line, is_open) = (shared.another(), is_open.clone());
        let inner = Server::builder(Implementation::new("inner"))
            .visible(move |caller, _| is_open.load(Relaxed) || caller.principal() == Some("ann"))
            .build();
        for uri in uris {
            inner.resource(Resource::new(uri, uri), |_: Call, ()| async { Ok("") });
        }
        let outer = line.settings().build();
        outer.mount("", &Server::new("empty", "1")).unwrap().mount("", &inner).unwrap();
        (line, outer, inner)
    });
    let _first = connect(runtime, &a, "ann");
    let clients = ["ann", "bob"].map(|it| connect(runtime, &b, it));
    let filter = ChangeFilter::new().uris(uris.map(String::from));
    let mut subscriptions = clients.each_ref().map(|it| subscribe(runtime, it, filter.clone()));
    inner.announce(Change::Resource("a:".into()));
    assert_eq!(subscriptions.each_mut().map(|it| heard(runtime, it, 1)), ["a:", "a:"]);
    is_open.store(false, Relaxed);
    far_inner.remove_resource("gone:");

    // No catalog has the second, so only the rule of the server that announces it can hide it.
    uris.into_iter().for_each(|uri| inner.announce(Change::Resource(uri.into())));
    assert_eq!(subscriptions.each_mut().map(|it| heard(runtime, it, 1)), ["a:, gone:", ""]);

    line.cut(true);
    inner.announce(Change::Tools);
    pass(runtime, 1);
    line.cut(false);
    assert_eq!(subscriptions.each_mut().map(|it| heard(runtime, it, 3000)), ["a:, gone:", "gone:"]);
}

#[test]
fn broadcast_reaches_the_legacy_clients_of_each_replica_once() {
    let runtime = &VirtualRuntime::new();
    let replicas = pair(runtime);
    let clients = replicas.each_ref().map(|it| {
        let mut client = Raw::open(runtime, &it.server, "ann", false);
        client.greet();
        client.receive();
        client
    });
    replicas[0].server.broadcast("notifications/test", Object::new());
    for client in clients {
        let [message] = client.receive().try_into().unwrap();
        assert_eq!(message["method"], "notifications/test");
    }
}

#[test]
fn cancel_stops_the_handler_on_another_replica_at_once_and_only_the_owner_hears() {
    let runtime = &VirtualRuntime::new();
    let [a, b] = pair(runtime);
    let (id, stranger) = (start(runtime, &a.client), connect(runtime, &a.server, "bob"));
    let mut subscriptions = [&a.client, &b.client, &stranger].map(|it| follow(runtime, it, &id));
    assert_eq!(heard(runtime, &mut subscriptions[1], 60_000), "");
    runtime.block_on(async { b.client.cancel_task(&id).await }).unwrap();
    let all = subscriptions.each_mut().map(|it| heard(runtime, it, 1));
    assert_eq!(all, ["Cancelled", "Cancelled", ""]);
    assert_eq!(*a.stops.lock().unwrap(), ["the task was cancelled"]);

    let before = [&a, &b].map(|it| it.line.operations.load(Relaxed));
    assert_eq!(subscriptions.each_mut().map(|it| heard(runtime, it, 60_000)), ["", "", ""]);
    assert_eq!([&a, &b].map(|it| it.line.operations.load(Relaxed)), before);
}

#[test]
fn task_of_a_replica_that_is_cut_off_fails_and_its_handler_stops_when_it_is_back() {
    let runtime = &VirtualRuntime::new();
    let [a, b] = pair(runtime);
    let id = start(runtime, &a.client);
    let mut subscription = follow(runtime, &b.client, &id);
    a.line.cut(true);
    assert_eq!(heard(runtime, &mut subscription, 14_900), "");
    let verdict = heard(runtime, &mut subscription, 200);
    assert!(verdict.starts_with("Failed") && verdict.contains("may have run"), "{verdict}");

    a.line.cut(false);
    assert_eq!(heard(runtime, &mut subscription, 1000), "");
    assert_eq!(*a.stops.lock().unwrap(), ["the task's lease was lost"]);
    let task = runtime.block_on(async { a.client.get_task(&id).await }).unwrap();
    assert_eq!((task.status, task.result), (TaskStatus::Failed, None));
}

#[test]
fn task_outlives_an_outage_of_the_store_that_is_longer_than_its_lease() {
    let runtime = &VirtualRuntime::new();
    let [a, b] = pair(runtime);
    let id = start(runtime, &a.client);
    let mut subscription = follow(runtime, &b.client, &id);
    [&a, &b].iter().for_each(|it| it.line.cut(true));
    pass(runtime, 100_000);
    [&a, &b].iter().for_each(|it| it.line.cut(false));
    let task = runtime.block_on(async { b.client.get_task(&id).await }).unwrap();
    assert_eq!(task.status, TaskStatus::Working);
    assert_eq!(heard(runtime, &mut subscription, 60_000), "");
    assert!(a.stops.lock().unwrap().is_empty());
}

#[test]
fn task_that_the_store_has_lost_is_stopped_and_its_subscriber_is_told() {
    let runtime = &VirtualRuntime::new();
    let [a, b] = pair(runtime);
    let id = start(runtime, &a.client);
    let mut subscription = follow(runtime, &b.client, &id);
    pass(runtime, 1);
    *a.line.store.lock().unwrap() = Arc::default();
    let verdict = heard(runtime, &mut subscription, 60_000);
    assert!(verdict.starts_with("Failed the task store has lost the task"), "{verdict}");
    assert_eq!(*a.stops.lock().unwrap(), ["the store has lost the task"]);
}

#[test]
fn bus_that_hangs_holds_up_no_call_and_is_let_go_of_with_its_server() {
    struct Hanging(#[expect(dead_code)] Arc<()>);
    impl ChangeBus for Hanging {
        fn publish<'a>(&'a self, _: &'a str, _: &'a [u8]) -> BoxFuture<'a, Result<(), RpcError>> {
            Box::pin(pending())
        }

        fn listen<'a>(
            &'a self,
            _: &'a [&'a str],
        ) -> BoxFuture<'a, Result<Box<dyn BusListener>, RpcError>> {
            Box::pin(pending())
        }
    }
    let (runtime, held) = (&VirtualRuntime::new(), Arc::new(()));
    let server =
        Server::builder(Implementation::new("test")).change_bus(Hanging(held.clone())).build();
    let client = connect(runtime, &server, "ann");
    server.announce(Change::Tools);
    let before = runtime.elapsed();
    runtime.block_on(async { client.ping().await }).unwrap();
    assert_eq!(runtime.elapsed(), before);
    runtime.block_on(server.shutdown_tasks());
    assert_eq!(runtime.elapsed(), before + Duration::from_secs(5));

    runtime.block_on(client.close());
    drop((client, server));
    pass(runtime, 1);
    assert_eq!(Arc::strong_count(&held), 1);
}
