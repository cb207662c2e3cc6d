//! The built-in server: a real one, whose handlers pretend to work and report what becomes of them.

use std::{
    collections::BTreeMap,
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_lite::future::or;
use mcp_driver::{Call, Canceller, Server, SkillFiles, StateKey, Stop, handler, internal::Mutex};
use mcp_proto::{
    Json, Notification, Object, RpcError,
    types::{
        Completion, CompletionRequest, ElicitRequest, Implementation, LogLevel, Progress, Resource,
        ResourceTemplate, Root, RootsRequest, SamplingRequest, ToolResult,
    },
};

use super::{
    layers,
    store::Store,
    world::{Boot, World, versions},
};
use crate::{
    check::stack::{CONCURRENCY, TASK_TTL, WorkFact},
    live::executor::Handle,
    tally::reach,
    watch::CALL,
};

/// How often `report` reports.
const PULSE: Duration = Duration::from_secs(20);
/// What the tool `panic` panics with.
pub(super) const ON_PURPOSE: &str = "the tool `panic` was called";
pub(super) const ROOT: &str = "file:///project";
pub(super) const WATCHED: &str = "test://watched";
pub(super) const SKILL: &str = "skill://greet/SKILL.md";

/// A method for other clients than the host, of whose calls the checker is not told.
pub(super) const SPEND: &str = "test/spend";

pub(super) const TOOLS: [&str; 13] = [
    "echo",
    "report",
    "ask",
    "task",
    "hang",
    "fail",
    "crash",
    "late_task",
    "asking_task",
    "endless_task",
    "log",
    "edit",
    "panic",
];

/// What all the built-in servers of one simulation share.
pub(super) struct BuiltIn {
    world: Arc<World>,
    pub(super) store: Store,
    /// The runs that have not been told of a cancellation.
    untold: Mutex<BTreeMap<u64, Call>>,
    servers: AtomicU64,
}

/// One server's view of that.
#[derive(Clone)]
struct Process {
    shared: Arc<BuiltIn>,
    number: u64,
    runtime: Handle,
    crash: Arc<dyn Fn() + Send + Sync>,
}

impl BuiltIn {
    pub(super) fn new(world: &Arc<World>) -> Arc<Self> {
        let (untold, servers) = Default::default();
        Arc::new(Self { world: world.clone(), store: Store::new(world), untold, servers })
    }

    pub(super) fn server(self: &Arc<Self>, boot: &Boot) -> Server {
        let number = self.servers.fetch_add(1, Relaxed) + 1;
        let (runtime, crash) = (boot.runtime.clone(), boot.crash.clone());
        let process = Process { shared: self.clone(), number, runtime, crash };
        let (watcher, world, setup) = (process.clone(), self.world.clone(), &self.world.setup);
        let settings = || {
            Server::builder(Implementation::new("built-in"))
                .state_key(StateKey::new([0; 32]))
                .versions(versions(setup.server_era))
                .max_in_flight(setup.max_in_flight)
                .memory_budget(setup.memory_budget)
                .max_concurrency(CONCURRENCY)
                .page_size(5)
                .task_store(self.store.clone())
                .task_ttl(TASK_TTL)
                .task_poll_interval(Duration::from_secs(10))
        };
        let own = if setup.layered { settings().around(layers::count_rounds) } else { settings() };
        let server = own
            .while_subscribed(move |_, _| watcher.watch())
            .on_notification(move |it: Notification| {
                world.record(WorkFact::TookEffect { call: number_of(&it.params["_meta"]) });
                async {}
            })
            .build();
        for name in TOOLS {
            let process = process.clone();
            server.raw_tool(name, handler(move |cx: Call, _: Object| process.run(name, cx)));
        }
        let echo = async |cx: Call, _: Object| {
            let call = cx.meta()[CALL].clone();
            cx.blocking(move || call.to_string()).await
        };
        server.prompt("echo", handler(echo));
        server.prompt("fail", |_: Call, _: Object| async { Ok("x".parse::<u8>()?.to_string()) });
        server.resource(Resource::new(WATCHED, "watched"), |_: Call, ()| async { Ok("text") });
        let template = ResourceTemplate::new("test://items/{id}", "items");
        let read = |_: Call, id: u64| async move {
            reach("a template reads a number");
            Ok(id.to_string())
        };
        server.resource_template(template, read).expect("the template is valid");
        let skill = SkillFiles::new("---\nname: greet\ndescription: Greets\n---\n");
        server.skill(skill.file("examples/short.md", "Hello")).expect("the skill is valid");
        server.completions(|_: Call, _: CompletionRequest| async { Ok(Completion::default()) });
        server.method("test/echo", |_: Call, params: Object| async { Ok(params) });
        server.method(SPEND, spend);
        if setup.layered { layers::front(settings(), &server) } else { server }
    }

    /// Records which handlers have been told of a cancellation. Call it before time passes.
    pub(super) fn look(&self) {
        self.untold
            .lock()
            .retain(|run, call| call.cancellation().inspect(|_| self.told(*run, call)).is_none());
    }

    fn told(&self, run: u64, call: &Call) {
        self.world.record(WorkFact::Told { run });
        match call.cancellation().map(|cause| cause.by).filter(|_| is_task(call)) {
            Some(Canceller::Deadline) => reach("a task expires"),
            Some(Canceller::Caller) => reach("a task is cancelled"),
            _ => {}
        }
    }
}

impl Process {
    async fn run(self, name: &'static str, cx: Call) -> Result<ToolResult, Stop> {
        let (call, is_task) = (number_of(cx.meta()), is_task(&cx));
        let mut run =
            Run { process: &self, id: self.shared.world.new_id(), is_task, has_returned: false };
        self.record(WorkFact::Runs { run: run.id, call, is_task });
        self.shared.untold.lock().insert(run.id, cx.clone());
        let outcome = self.work(name, &cx, call, &mut run.has_returned).await;
        run.has_returned = true;
        outcome?;
        match name {
            "fail" => Err(RpcError::internal("it failed").into()),
            // Unlike `panic!`, this prints nothing.
            "panic" => std::panic::resume_unwind(Box::new(ON_PURPOSE)),
            _ => {
                let text = cx.request().params()["arguments"].to_string();
                Ok(ToolResult::from(text).meta(Object::new().with(CALL, call)))
            }
        }
    }

    async fn work(
        &self,
        name: &str,
        cx: &Call,
        call: u64,
        has_returned: &mut bool,
    ) -> Result<(), Stop> {
        let ms = cx.request().params()["arguments"]["ms"].as_u64().unwrap_or(0);
        let mut left = Duration::from_millis(ms);
        if name == "late_task" && !is_task(cx) {
            // It does not look up from its work, and then asks for a task whatever has happened.
            cx.sleep(left.min(Duration::from_millis(500))).await;
            if cx.cancellation().is_some() && cx.prefer_task().is_err() {
                reach("a cancelled call asks for a task");
                self.record(WorkFact::WantsTaskTooLate { call });
            }
        }
        if name.ends_with("task") {
            cx.prefer_task()?;
        }
        if name.starts_with("ask") {
            let form = ElicitRequest::form(call.to_string(), Object::new());
            let round = cx.kept().map_or(0, |note| note["round"].as_u64().unwrap_or(0));
            cx.keep(Object::new().with("round", round + 1));
            cx.ask("first", form.clone())?;
            // To be dropped at a question is to return with it.
            *has_returned = true;
            cx.answer(form).await;
            *has_returned = false;
            ask_the_host(cx, call)?;
        }
        self.record(WorkFact::TookEffect { call });
        match name {
            "hang" => cx.sleep(left).await,
            "endless_task" if is_task(cx) => pending().await,
            "report" => {
                for step in 1.. {
                    if left.is_zero() {
                        break;
                    }
                    cx.progress(Progress::new(step));
                    self.record(WorkFact::Reported { call });
                    sleep_unless_cancelled(cx, left.min(PULSE)).await?;
                    left = left.saturating_sub(PULSE);
                }
            }
            _ => sleep_unless_cancelled(cx, left).await?,
        }
        match name {
            "crash" => {
                (self.crash)();
                pending::<()>().await;
            }
            "log" => {
                if cx.cancellation().is_none() && self.is_latest() {
                    self.record(WorkFact::Logged { call });
                }
                cx.log(LogLevel::Error, "something");
                cx.notify("notifications/test", Object::new());
                cx.server().broadcast("notifications/test", Object::new());
            }
            "edit" if self.is_latest() => {
                self.record(WorkFact::Announces);
                edit(cx.server(), call);
            }
            _ => {}
        }
        Ok(())
    }

    fn watch(&self) -> impl Future<Output = ()> + use<> {
        self.record_if_latest(WorkFact::Watches(true));
        let watch = Watch(self.clone());
        async move {
            let _watch = watch;
            pending().await
        }
    }

    fn is_latest(&self) -> bool {
        self.shared.servers.load(Relaxed) == self.number
    }

    fn record(&self, fact: WorkFact) {
        self.shared.world.record(fact);
    }

    fn record_if_latest(&self, fact: WorkFact) {
        if self.is_latest() {
            self.record(fact);
        }
    }
}

/// Records how a run ends, also when it is dropped.
struct Run<'a> {
    process: &'a Process,
    id: u64,
    is_task: bool,
    has_returned: bool,
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        let (Self { process, id: run, .. }, shared) = (&*self, &self.process.shared);
        let (run, call) = (*run, shared.untold.lock().remove(run));
        if process.runtime.is_shut_down() {
            return process.record(WorkFact::Lost { run });
        }
        let told = call.filter(|call| call.cancellation().is_some());
        if told.is_some() && self.is_task && !process.is_latest() {
            reach("a task is stopped on another replica than its client's");
        }
        told.inspect(|call| shared.told(run, call));
        process.record(if self.has_returned {
            WorkFact::Returned { run }
        } else {
            WorkFact::Aborted { run }
        });
    }
}

struct Watch(Process);

impl Drop for Watch {
    fn drop(&mut self) {
        self.0.record_if_latest(WorkFact::Watches(false));
    }
}

/// Adds or removes one entry of one of the three lists.
fn edit(server: &Server, call: u64) {
    let (name, empty) = ("test://extra", |_: Call, ()| async { Ok("") });
    match call % 3 {
        0 if !server.remove_prompt(name) => _ = server.prompt(name, empty),
        1 if !server.remove_tool("extra") => _ = server.raw_tool("extra", empty),
        2 if !server.remove_resource(name) => _ = server.resource(Resource::new(name, name), empty),
        _ => {}
    }
}

/// Asks what the host answers without a person, where the call has declared that it can.
fn ask_the_host(cx: &Call, call: u64) -> Result<(), Stop> {
    let (roots, sample) = (RootsRequest::default(), SamplingRequest::new(Vec::new(), call));
    if cx.can_ask(&roots) && cx.can_ask(&sample) {
        let (roots, sample) = (cx.ask("roots", roots), cx.ask("sample", sample));
        let is_own = roots?.roots == [Root::new(ROOT)] && sample?.model == call.to_string();
        assert!(is_own, "a question got the answer to another");
        reach("a handler has the host's roots and a sample");
    }
    Ok(())
}

async fn sleep_unless_cancelled(cx: &Call, span: Duration) -> Result<(), Stop> {
    let sleep = async {
        cx.sleep(span).await;
        Ok(())
    };
    or(sleep, async { Err(Stop::error(cx.cancelled().await)) }).await
}

fn is_task(cx: &Call) -> bool {
    cx.require_task().is_ok()
}

fn number_of(meta: &Json) -> u64 {
    meta[CALL].as_u64().unwrap_or_default()
}

/// Sends `logs` messages of `size` bytes, waits for `ms`, and then gives a result of that size.
async fn spend(cx: Call, (): ()) -> Result<Object, Stop> {
    let number = |key| cx.request().params()[key].as_u64().unwrap_or(0);
    let text = || "x".repeat(number("size") as usize);
    for _ in 0..number("logs") {
        cx.notify("test/news", Object::new().with("text", text()));
        cx.sleep(Duration::from_millis(1)).await;
    }
    cx.sleep(Duration::from_millis(number("ms"))).await;
    Ok(Object::new().with("text", text()))
}
