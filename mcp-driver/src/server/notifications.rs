//! Running the handlers for a client's notifications.

use std::{future::pending, sync::Arc};

use mcp_proto::{Notification, Share};

use super::{state::Scope, tree::Tree};
use crate::{
    contain::{Ending, contain},
    telemetry::around,
};

/// What a notification's handler costs besides the notification.
const HANDLER: usize = 1024;

/// The handlers that are running for one connection, each of which holds a clone of the `Arc`.
#[derive(Default)]
pub(super) struct Notifications(Option<Arc<()>>);

impl Notifications {
    /// Gives a notification to the server and to each that is mounted in it, as far as there is room.
    pub(super) fn pass_on(&mut self, scope: &Scope, share: &Share, notification: Notification) {
        let servers = Tree::of(&scope.server).servers();
        let handlers: Vec<_> =
            servers.iter().filter_map(|it| it.0.on_notification.clone()).collect();
        let weight = HANDLER + notification.method.len() + notification.params.weight();
        let copies = std::iter::repeat_n(notification, handlers.len());
        for (handler, notification) in handlers.into_iter().zip(copies) {
            let (running, charge) = (self.0.get_or_insert_default(), share.charge());
            if Arc::strong_count(running) > scope.server.0.options.max_in_flight
                || charge.grow(weight).is_err()
            {
                return;
            }
            let (running, runtime) = (running.clone(), scope.clock.runtime().clone());
            let trace = scope.trace_notification(&notification);
            let traced = trace.clone();
            let work = Box::pin(async move {
                let work = async { handler(notification).await };
                let ending = contain(&runtime, work, pending::<()>()).await;
                traced.inspect(|trace| trace.end_handler(matches!(ending, Ending::Panicked)));
                drop((running, charge));
            });
            scope.clock.runtime().spawn(around(trace.as_deref(), work));
        }
    }
}
