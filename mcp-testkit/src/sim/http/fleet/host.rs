//! The client of a fleet, and what its user does and is told.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use mcp_driver::{CallFuture, CancelToken, Client, ClientBuilder, Started, internal::Mutex};
use mcp_http::{Endpoint, HttpConnector};
use mcp_proto::{
    Object,
    types::{Change, ChangeFilter, ElicitResult},
};
use mcp_session::{Error, ErrorKind};

use super::{balancer::Balancer, op::Job, seams::status};
use crate::{
    check::fleet::{FleetFact, Status},
    live::executor::Handle,
    sim::{built_in::WATCHED, world::World},
    tally::reach,
    watch::CALL,
};

/// How long the user waits before asking again for a subscription that has failed.
const RETRY: Duration = Duration::from_secs(5);

/// Clones are the same host.
#[derive(Clone)]
pub(super) struct Host {
    pub(super) world: Arc<World>,
    pub(super) client: Client,
    /// Where calls are awaited.
    callers: Handle,
    state: Arc<Mutex<State>>,
    /// What cancels each call in a legacy session.
    pub(super) tokens: Arc<Mutex<Vec<(u64, CancelToken)>>>,
}

#[derive(Default)]
struct State {
    open: BTreeSet<u64>,
    /// The id of each task that it has been told of.
    tasks: Vec<String>,
    /// The tasks that it has tried to cancel.
    unwanted: BTreeSet<String>,
    /// The store has restarted, and may not know a task.
    expects_losses: bool,
}

impl Host {
    pub(super) fn new(world: &Arc<World>, balancer: Balancer) -> Self {
        let endpoint = Endpoint::new("http://localhost:8000/mcp").expect("the URL is valid");
        let builder =
            Client::builder().on_elicit(async |_| Ok(ElicitResult::accept(Object::new())));
        let client = (world.setup.client_era.into_iter().fold(builder, ClientBuilder::era))
            .build(HttpConnector::with_system(endpoint, Arc::new(balancer)));
        let (callers, state) = (world.executor.new_runtime(), Arc::default());
        Self { world: world.clone(), client, callers, state, tokens: Arc::default() }
    }

    pub(super) fn echo(&self, takes: Duration) {
        self.call(true, move |this, _| async move {
            this.client
                .call_tool("echo", Object::new().with("ms", takes.as_millis()))
                .await
                .map(drop)
        });
    }

    /// Starts a task, and gives the number of its call.
    pub(super) fn start(&self, job: Job) -> u64 {
        self.call(false, move |this, call| async move {
            let arguments = Object::new().with("ms", job.takes.as_millis()).with("asks", job.asks);
            let started = this.client.start_tool("job", arguments).meta(CALL, call).await?;
            let Started::Task(task) = started else { panic!("a job did not become a task") };
            let id = task.task_id;
            this.state.lock().tasks.push(id.clone());
            if job.is_subscribed {
                this.follow(call, id.clone());
            }
            if !job.is_joined {
                return Ok(());
            }
            let joined = this.client.join_task(&id).await.map(drop);
            let is_unwanted = this.state.lock().unwanted.contains(&id);
            joined.or_else(|it| {
                if is_unwanted && it.kind() == ErrorKind::Cancelled { Ok(()) } else { Err(it) }
            })
        })
    }

    /// Cancels a task, counted from the newest.
    pub(super) fn cancel(&self, back: usize) {
        let Some(id) = self.task(back) else { return };
        self.state.lock().unwanted.insert(id.clone());
        self.change_task(self.client.cancel_task(&id));
    }

    /// Answers the question of a task, counted from the newest.
    pub(super) fn answer(&self, back: usize) {
        let Some(id) = self.task(back) else { return };
        let answers = Object::new().with("1:go", ElicitResult::accept(Object::new()));
        self.change_task(self.client.update_task(&id, answers));
    }

    fn task(&self, back: usize) -> Option<String> {
        self.state.lock().tasks.iter().rev().nth(back).cloned()
    }

    fn change_task(&self, request: CallFuture<()>) {
        self.call(false, move |this, _| async move {
            match request.await {
                Err(it) if it.kind() == ErrorKind::Rpc && this.state.lock().expects_losses => {
                    Ok(())
                }
                outcome => outcome,
            }
        });
    }

    pub(super) fn expect_losses(&self) {
        self.state.lock().expects_losses = true;
    }

    pub(super) fn subscribe(&self) {
        let subscriber = self.world.new_id();
        let heard = move |change: Change| {
            if change == Change::Gap {
                reach("a subscriber moves to another replica");
            }
            Some(FleetFact::Changed { subscriber })
        };
        let filter = ChangeFilter::new().uris([WATCHED.to_owned()]);
        self.listen(filter, move |is_on| FleetFact::Subscribed { subscriber, is_on }, heard);
    }

    pub(super) fn awaits_calls(&self) -> bool {
        !self.state.lock().open.is_empty()
    }

    pub(super) fn close(&self) {
        let closed = self.client.close();
        self.callers.start(Box::pin(async { drop(closed.await) }));
    }

    fn follow(&self, call: u64, id: String) {
        let heard = move |change: Change| {
            let Change::Task(task) = change else { return None };
            if status(&task) == Status::GivenUp {
                reach("a subscriber hears that its task was given up");
            }
            Some(FleetFact::Hears { call, status: status(&task) })
        };
        let filter = ChangeFilter::new().task_ids([id]);
        self.listen(filter, move |is_on| FleetFact::Follows { call, is_on }, heard);
    }

    /// Stays subscribed until the client closes.
    fn listen(
        &self,
        filter: ChangeFilter,
        is_on: impl Fn(bool) -> FleetFact + Send + 'static,
        heard: impl Fn(Change) -> Option<FleetFact> + Send + 'static,
    ) {
        let Self { world, client, callers, .. } = self.clone();
        self.callers.start(Box::pin(async move {
            loop {
                match client.subscribe(filter.clone()).await {
                    Ok(mut changes) => {
                        world.observe(is_on(true));
                        while let Some(Ok(change)) = changes.next().await {
                            heard(change).into_iter().for_each(|fact| world.observe(fact));
                        }
                        world.observe(is_on(false));
                    }
                    Err(error) if error.kind() == ErrorKind::Closed => return,
                    Err(_) => {}
                }
                callers.sleep(RETRY).await;
            }
        }));
    }

    pub(super) fn call<F>(&self, is_plain: bool, make: impl FnOnce(Self, u64) -> F) -> u64
    where
        F: Future<Output = Result<(), Error>> + Send + 'static,
    {
        let (call, Self { world, state, .. }) = (self.world.new_id(), self.clone());
        world.observe(FleetFact::Calls { call, is_plain });
        state.lock().open.insert(call);
        let work = make(self.clone(), call);
        self.callers.start(Box::pin(async move {
            let outcome = work.await;
            if let Err(error) = &outcome {
                world.checker.note(world.now(), format_args!("call {call} fails: {error}"));
            }
            world.observe(FleetFact::Done { call, has_succeeded: outcome.is_ok() });
            state.lock().open.remove(&call);
        }));
        call
    }
}
