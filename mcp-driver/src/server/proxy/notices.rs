//! Passing on notifications that belong to no call, in both directions.

use std::sync::Arc;

use async_lock::Semaphore;
use mcp_proto::{MemoryBudget, Notification, method, types::Change};

use super::{background::WeakServer, upstream::Upstream};
use crate::{BoxFuture, Event, Events};

/// How many of the clients' notifications are on their way at once, each in a place of a call.
const MAX_SENDING: usize = 16;
/// The budget of those that wait behind them. What does not fit is dropped.
const WAITING_BUDGET: usize = 32 << 20;
/// What one costs while it waits, besides its text.
const OVERHEAD: usize = 2048;

/// Makes the handler that gives the clients' notifications to the server.
pub(super) fn to_server(
    upstream: Arc<Upstream>,
) -> impl Fn(Notification) -> BoxFuture<'static, ()> {
    let turns = Arc::new(Semaphore::new(MAX_SENDING));
    let waiting = MemoryBudget::new(WAITING_BUDGET).share();
    move |Notification { method, params, .. }| {
        let (upstream, turns, charge) = (upstream.clone(), turns.clone(), waiting.charge());
        Box::pin(async move {
            let _turn = match turns.try_acquire() {
                Some(turn) => turn,
                None if charge.grow(OVERHEAD + method.len() + params.weight()).is_ok() => {
                    turns.acquire().await
                }
                None => {
                    return upstream
                        .settings
                        .warn("a notification was dropped, since the server lags behind");
                }
            };
            drop(upstream.client().notify(&method, params).await);
        })
    }
}

/// Gives logs and custom notifications to the only client. They name no call, so where there may be
/// several clients they cannot be passed on.
pub(super) async fn to_only_client(mut events: Events, server: WeakServer) {
    while let Some(event) = events.next().await
        && let Some(server) = server.upgrade()
    {
        match event {
            Event::Log(log) => server.broadcast_here(method::LOG, log.into()),
            Event::Notification(it) if Change::from_notification(&it).is_none() => {
                server.broadcast_here(&it.method, it.params);
            }
            _ => {}
        }
    }
}
