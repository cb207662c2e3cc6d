//! The task that stands between one client and the machine, and tells each what the other says.

use std::cell::OnceCell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};

use mcp_driver::types::{Change, ChangeFilter, ToolList};
use mcp_driver::{
    BoxFuture, CallFuture, Client, ClientBuilder, ClientState, Error, Event, Events, Report,
    Subscription,
};

use super::questions;
use super::shared::{Shared, Spawn};
use crate::config::ServerConfig;
use crate::machine::{Input, Order};
use crate::saved::Saver;

pub(crate) type MakeClient =
    dyn Fn(&str, &ServerConfig, ClientBuilder) -> Result<Client, Error> + Send + Sync;

/// After this many events in one poll, other tasks get a turn.
const MAX_EVENTS: usize = 64;

/// However it ends, even unpolled or in a panic, the machine hears that the client has closed.
pub(super) struct ServerTask {
    shared: Arc<Shared>,
    spawn: Spawn,
    report: Report,
}

/// A client, with all that is being waited for from it.
struct ClientWatch {
    client: Client,
    events: Events,
    subscribing: Option<BoxFuture<'static, Result<Subscription, Error>>>,
    subscription: Option<Subscription>,
    fetch: Option<CallFuture<ToolList>>,
    /// It is made for the first listing, when any token has been fetched or refreshed.
    saver: OnceCell<Option<Saver>>,
}

impl ServerTask {
    pub(super) fn new(shared: Arc<Shared>, spawn: Spawn) -> Self {
        Self { shared, spawn, report: Report::default() }
    }

    pub(super) async fn run(mut self, make_client: Arc<MakeClient>) {
        let id = self.spawn.id;
        self.tell(Input::Spawned);
        let first = self.shared.peek(|state| state.inboxes.get_mut(&id)?.orders.pop_front());
        if first != Some(Order::Connect) {
            return;
        }
        let builder = questions::route(Client::builder(), &self.shared, id);
        let client = match make_client(&self.spawn.name, &self.spawn.config, builder) {
            Ok(client) => client,
            Err(error) => return self.tell(Input::Down(error)),
        };
        self.shared
            .peek(|state| state.inboxes.entry(id).or_default().client = Some(client.clone()));
        let mut watch = ClientWatch::new(client);
        self.report = poll_fn(|cx| self.poll(cx, &mut watch)).await;
    }

    fn poll(&self, cx: &mut Context<'_>, watch: &mut ClientWatch) -> Poll<Report> {
        let mut waker = Some(cx.waker().clone());
        let orders = self.shared.peek(|state| {
            let inbox = state.inboxes.entry(self.spawn.id).or_default();
            std::mem::swap(&mut inbox.waker, &mut waker);
            std::mem::take(&mut inbox.orders)
        });
        self.save(watch);
        let mut catch_ups = 0;
        for order in orders {
            match order {
                Order::Connect => {}
                Order::Fetch => watch.fetch = Some(watch.client.list_tools()),
                Order::CatchUp => catch_ups += 1,
                Order::Close => drop(watch.client.close()),
                Order::Abandon => return Poll::Ready(Report::default()),
            }
        }
        for turn in 1..=MAX_EVENTS {
            let next = pin!(watch.events.next()).poll(cx);
            match next {
                Poll::Ready(Some(Event::Closed(report))) => return Poll::Ready(report),
                Poll::Ready(Some(event)) => {
                    watch.read(event).into_iter().for_each(|it| self.tell(it))
                }
                Poll::Ready(None) => return Poll::Ready(Report::default()),
                Poll::Pending => break,
            }
            if turn == MAX_EVENTS {
                cx.waker().wake_by_ref();
            }
        }
        watch.poll_subscription(cx).into_iter().for_each(|input| self.tell(input));
        if let Some(listed) = poll_once(&mut watch.fetch, cx) {
            self.tell(Input::Listed(listed));
            self.save(watch);
        }
        (0..catch_ups).for_each(|_| self.tell(Input::CaughtUp));
        Poll::Pending
    }

    fn save(&self, watch: &ClientWatch) {
        let (Some(saved), Spawn { id, name, config }) = (&self.shared.saved, &self.spawn) else {
            return;
        };
        if let Some(listing) = self.shared.peek(|state| state.inboxes.get_mut(id)?.unsaved.take())
            && let Some(saver) = watch.saver.get_or_init(|| saved.saver(name, config))
        {
            tracing::info_span!("mcp.server", name).in_scope(|| saver.save(listing));
        }
    }

    fn tell(&self, input: Input) {
        let Spawn { id, name, .. } = &self.spawn;
        self.shared.update(|machine, now| machine.handle(now, name, *id, input));
    }
}

impl Drop for ServerTask {
    fn drop(&mut self) {
        let report = std::mem::take(&mut self.report);
        self.tell(Input::Closed(report));
        let inbox = self.shared.peek(|state| state.inboxes.remove(&self.spawn.id));
        // A call or the host may still hold a clone.
        inbox.and_then(|inbox| inbox.client).into_iter().for_each(|client| drop(client.close()));
    }
}

impl ClientWatch {
    fn new(client: Client) -> Self {
        let subscriber = client.clone();
        // The connect comes first because it has a deadline of its own, which may be the longer.
        let subscribing = Box::pin(async move {
            subscriber.ready().await?;
            subscriber.subscribe(ChangeFilter::new().tools(true)).await
        });
        let events = client.events();
        Self {
            client,
            events,
            subscribing: Some(subscribing),
            subscription: None,
            fetch: None,
            saver: OnceCell::new(),
        }
    }

    fn read(&self, event: Event) -> Option<Input> {
        let down = |error: Error| match self.client.status().backoff {
            Some(wait) => Input::Down(error.with_retry_after(wait)),
            None => Input::Down(error),
        };
        match event {
            Event::Connecting => Some(Input::Connecting),
            Event::Ready(server) => Some(Input::Ready(server)),
            Event::Down(error) => Some(down(error)),
            Event::Stopped(report) => Some(Input::Stopped(report)),
            // A flood of logs or noise may have pushed one of those out.
            Event::Lagged(_) => match (self.client.server(), self.client.status()) {
                (Some(server), _) => Some(Input::Ready(server)),
                (None, status) if status.state == ClientState::Starting => Some(Input::Connecting),
                (None, status) => status.error.map(down),
            },
            _ => None,
        }
    }

    /// Takes all that has arrived, of which the client keeps a bounded amount.
    fn poll_subscription(&mut self, cx: &mut Context<'_>) -> Vec<Input> {
        const MAX_CHANGES: usize = 2048;
        let mut inputs = Vec::new();
        match poll_once(&mut self.subscribing, cx) {
            Some(Ok(subscription)) => {
                let announces = subscription.granted().tools == Some(true);
                inputs.push(Input::Subscribed { announces });
                self.subscription = Some(subscription);
            }
            Some(Err(_)) => inputs.push(Input::Unsubscribed),
            None => {}
        }
        for _ in 0..MAX_CHANGES {
            let Some(subscription) = &mut self.subscription else { return inputs };
            let next = pin!(subscription.next()).poll(cx);
            match next {
                Poll::Pending => return inputs,
                Poll::Ready(Some(Ok(Change::Gap))) => inputs.push(Input::Gap),
                Poll::Ready(Some(Ok(_))) if matches!(inputs.last(), Some(Input::ToolsChanged)) => {}
                Poll::Ready(Some(Ok(_))) => inputs.push(Input::ToolsChanged),
                Poll::Ready(_) => {
                    self.subscription = None;
                    inputs.push(Input::Unsubscribed);
                }
            }
        }
        cx.waker().wake_by_ref();
        inputs
    }
}

/// Takes the future away when it is ready.
fn poll_once<F: Future + Unpin>(slot: &mut Option<F>, cx: &mut Context<'_>) -> Option<F::Output> {
    let Poll::Ready(output) = Pin::new(slot.as_mut()?).poll(cx) else { return None };
    *slot = None;
    Some(output)
}
