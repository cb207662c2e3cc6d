//! The server that each replica runs. Its handlers pretend to work, and report what becomes of them.

use std::{sync::Arc, time::Duration};

use futures_lite::future::or;
use mcp_driver::{Call, Canceller, Server, StateKey, Stop, handler};
use mcp_proto::{
    Object,
    types::{ElicitRequest, Implementation, Resource},
};

use super::{legacy::work, run::Run, seams::Line};
use crate::{
    check::fleet::FleetFact,
    sim::{built_in::WATCHED, world::World},
    tally::reach,
    watch::CALL,
};

/// Its tool `echo` is a plain call. Its tool `job` is a task, which first asks a question if `asks`.
/// Each takes `ms` milliseconds.
pub(super) fn server(world: &Arc<World>, line: &Line) -> Server {
    let server = Server::builder(Implementation::new("replica"))
        .state_key(StateKey::new([0; 32]))
        .task_store(line.clone())
        .session_store(line.clone())
        .change_bus(line.clone())
        .task_poll_interval(Duration::from_secs(7))
        .build();
    server.resource(Resource::new(WATCHED, "watched"), |_: Call, ()| async { Ok("text") });
    server.raw_tool("echo", |cx: Call, arguments: Object| async move {
        cx.sleep(takes(&arguments)).await;
        Ok("echo")
    });
    let (world, replica) = (world.clone(), line.replica);
    let seen = world.clone();
    server
        .raw_tool("work", handler(move |cx: Call, it: Object| work(seen.clone(), replica, cx, it)));
    server
        .raw_tool("job", handler(move |cx: Call, it: Object| job(world.clone(), replica, cx, it)));
    server
}

async fn job(
    world: Arc<World>,
    replica: u64,
    cx: Call,
    arguments: Object,
) -> Result<&'static str, Stop> {
    cx.require_task()?;
    let call = cx.meta()[CALL].as_u64().unwrap_or_default();
    let asked_by = cx.kept().and_then(|note| note["replica"].as_u64());
    world.observe(FleetFact::Runs { call, replica, has_answer: asked_by.is_some() });
    let _run = Run(cx.clone(), move |was_cancelled| {
        world.observe(FleetFact::Ends { call, was_cancelled })
    });
    if asked_by.is_some_and(|it| it != replica) {
        reach("a task goes on on another replica");
    }
    if arguments["asks"].as_bool() == Some(true) {
        cx.keep(Object::new().with("replica", replica));
        cx.ask("go", ElicitRequest::form("Go on?", Object::new()))?;
    }
    let cancelled = async {
        let cause = cx.cancelled().await;
        match cause.by {
            Canceller::Caller => reach("a cancel reaches a task's handler"),
            Canceller::Server if cause.reason.contains("lease") => reach("a replica loses a lease"),
            Canceller::Server => reach("a replica finds its task gone"),
            _ => {}
        }
    };
    or(cx.sleep(takes(&arguments)), cancelled).await;
    Ok("done")
}

fn takes(arguments: &Object) -> Duration {
    Duration::from_millis(arguments["ms"].as_u64().unwrap_or_default())
}
