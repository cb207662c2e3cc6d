//! Passing on notifications that belong to no call, in both directions.

use std::sync::Arc;

use mcp_driver::{
    BoxFuture, Client, Event, Events, Json, Notification, Printable, Server, types::Change,
};
use mcp_proto::{MemoryBudget, method};
use smol::lock::Semaphore;

use crate::{output::note, settings::FLAGS};

/// How many of the clients' notifications are on their way at once, each in a place of a call.
const MAX_SENDING: usize = 16;
/// The budget of those that wait behind them. What does not fit is dropped.
const WAITING_BUDGET: usize = 32 << 20;
/// What one costs while it waits, besides its text.
const OVERHEAD: usize = 2048;

/// Makes the handler that gives the clients' notifications to the server.
pub(super) fn to_server(client: Client) -> impl Fn(Notification) -> BoxFuture<'static, ()> {
    let turns = Arc::new(Semaphore::new(MAX_SENDING));
    let waiting = MemoryBudget::new(WAITING_BUDGET).share();
    move |Notification { method, params, .. }| {
        let (client, turns, charge) = (client.clone(), turns.clone(), waiting.charge());
        Box::pin(async move {
            let _turn = match turns.try_acquire() {
                Some(turn) => turn,
                None if charge.grow(OVERHEAD + method.len() + params.weight()).is_ok() => {
                    turns.acquire().await
                }
                None => return note("a notification was dropped, since the server lags behind"),
            };
            drop(client.notify(&method, params).await);
        })
    }
}

/// Gives logs and custom notifications to the only client. They name no call, so where there may be
/// several clients a log goes to stderr instead. It ends when the server has been closed.
pub(super) async fn pass_notices(events: &mut Events, only_client: Option<&Server>) {
    while let Some(event) = events.next().await {
        match (event, only_client) {
            (Event::Log(log), Some(server)) => server.broadcast(method::LOG, log.into()),
            (Event::Log(log), None) => {
                let text = Json::from(log).to_string();
                note(format_args!("the server logs {}", Printable::line(&text)));
            }
            (Event::Notification(it), Some(server)) if Change::from_notification(&it).is_none() => {
                server.broadcast(&it.method, it.params);
            }
            (Event::Down(error), _) => {
                note(format_args!("the server is down: {}", FLAGS.reword_error(error).summary()))
            }
            _ => {}
        }
    }
}
