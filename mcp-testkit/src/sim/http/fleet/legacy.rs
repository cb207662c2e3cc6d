//! A legacy session on a fleet: its store, its tool, and the calls that its client makes.

use std::{sync::Arc, time::Duration};

use futures_lite::future::or;
use mcp_driver::{BoxFuture, Call, CancelToken, Canceller, SessionStore, Stop};
use mcp_proto::{
    Era, Object, RpcError,
    types::{ElicitRequest, Progress},
};
use mcp_session::ErrorKind;

use super::{
    host::Host,
    op::Job,
    run::Run,
    seams::{Access, Line},
};
use crate::{
    check::fleet::{FleetFact, Seam, SessionFact},
    sim::world::World,
    tally::reach,
    watch::CALL,
};

/// The reason for a cancellation is the number of its call between two of these.
const MARK: &str = "<unwanted>";
/// The time between a handler's reports of progress.
const STEP: Duration = Duration::from_secs(7);

pub(super) fn is_legacy(world: &World) -> bool {
    world.setup.client_era == Some(Era::Legacy)
}

fn observe(world: &World, fact: SessionFact) {
    world.observe(FleetFact::Session(fact));
}

/// The calls whose cancellations a record has.
fn cancelled(record: Option<&[u8]>) -> Vec<u64> {
    let text = String::from_utf8_lossy(record.unwrap_or_default());
    text.split(MARK).filter_map(|it| it.parse().ok()).collect()
}

impl SessionStore for Line {
    fn get<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<Vec<u8>>, RpcError>> {
        Box::pin(self.run(Seam::Store, Access::Read, async move {
            let store = self.seams.sessions.lock().clone();
            let found = store.get(id).await?;
            if found.is_none() {
                reach("a session is not in the store");
            }
            Ok(found)
        }))
    }

    fn replace<'a>(
        &'a self,
        id: &'a str,
        expected: Option<&'a [u8]>,
        new: Option<&'a [u8]>,
        ttl: Duration,
    ) -> BoxFuture<'a, Result<bool, RpcError>> {
        let (before, replica) = (cancelled(expected), self.replica);
        for call in cancelled(new).into_iter().filter(|call| !before.contains(call)) {
            observe(&self.seams.world, SessionFact::CancelOffered { call, replica });
        }
        Box::pin(self.run(Seam::Store, Access::Write, async move {
            let (world, store) = (&self.seams.world, self.seams.sessions.lock().clone());
            let is_written = store.replace(id, expected, new, ttl).await?;
            match (is_written, expected) {
                (false, _) => reach("two writers of a session collide"),
                (true, None) => observe(world, SessionFact::Opened),
                (true, Some(_)) => {
                    let calls = cancelled(new).into_iter();
                    calls.for_each(|call| observe(world, SessionFact::CancelStored { call }));
                }
            }
            Ok(is_written)
        }))
    }
}

/// The tool `work`, which first asks a question if `asks`, and then takes `ms` milliseconds.
pub(super) async fn work(
    world: Arc<World>,
    replica: u64,
    cx: Call,
    arguments: Object,
) -> Result<&'static str, Stop> {
    let (call, has_answer) = (cx.meta()[CALL].as_u64().unwrap_or_default(), cx.kept().is_some());
    observe(&world, SessionFact::Runs { call, replica, has_answer });
    let _run = Run(cx.clone(), move |was_cancelled| {
        observe(&world, SessionFact::Ends { call, was_cancelled })
    });
    if arguments["asks"].as_bool() == Some(true) {
        cx.keep(Object::new().with("asked", true));
        cx.ask("go", ElicitRequest::form("Go on?", Object::new()))?;
    }
    let reporting = async {
        for step in 0u32.. {
            cx.progress(Progress::new(step));
            cx.sleep(STEP).await;
        }
    };
    let cancelled = async {
        if cx.cancelled().await.by == Canceller::Caller {
            reach("a cancel reaches a legacy call's handler");
        }
    };
    let takes = Duration::from_millis(arguments["ms"].as_u64().unwrap_or_default());
    or(cx.sleep(takes), or(cancelled, reporting)).await;
    Ok("done")
}

impl Host {
    /// Calls `work`, and gives the number of the call.
    pub(super) fn work(&self, job: Job) -> u64 {
        self.call(false, move |this, call| {
            let token = CancelToken::new();
            this.tokens.lock().push((call, token.clone()));
            async move {
                let arguments =
                    Object::new().with("ms", job.takes.as_millis()).with("asks", job.asks);
                let work = this.client.call_tool("work", arguments).meta(CALL, call);
                match work.on_progress(drop).cancel_on(&token).await {
                    Err(error) if error.kind() == ErrorKind::Cancelled => Ok(()),
                    Err(error) if error.to_string().contains("is gone or cannot be reached") => {
                        reach("a call is resumed after its replica has gone");
                        observe(&this.world, SessionFact::Unreachable { call });
                        Err(error)
                    }
                    outcome => outcome.map(drop),
                }
            }
        })
    }

    /// Cancels a call, counted from the newest.
    pub(super) fn abandon(&self, back: usize) {
        let Some((call, token)) = self.tokens.lock().iter().rev().nth(back).cloned() else {
            return;
        };
        observe(&self.world, SessionFact::Abandons { call });
        token.cancel(format!("{MARK}{call}{MARK}"));
    }
}
