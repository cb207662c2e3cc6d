//! Carries out a player's actions on a real server, and brings it the events. It decides nothing.

mod child;
mod link;

use std::{
    future::poll_fn,
    sync::Arc,
    task::{Context, Poll},
};

use mcp_driver::{Clock, Command, Connector, Runtime, Timer, internal::System};
use mcp_proto::Limits;
use mcp_session::Error;

use self::{child::ChildWire, link::LinkWire};
use super::machine::{Action, Event, Medium, Outcome, Player};

/// The most events in one poll. Then other tasks, and the timers, get a turn.
const BUDGET: usize = 64;

/// One process or one link. Dropping it ends that.
pub(super) trait Wire: Send {
    fn act(&mut self, action: Action);

    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<Event>;
}

pub(super) enum Target<C> {
    Child(Box<Command>, Arc<dyn System>),
    Link(C),
}

impl<C: Connector> Target<C> {
    pub(super) fn new(connector: C) -> Self {
        match connector.child_command() {
            Some((command, system)) => {
                let command = command.end_descendants(cfg!(any(target_os = "linux", windows)));
                Self::Child(Box::new(command), system)
            }
            None => Self::Link(connector),
        }
    }

    pub(super) fn medium(&self) -> Medium {
        match self {
            Self::Child(..) => Medium::Child { has_signals: cfg!(unix) },
            Self::Link(_) => Medium::Link,
        }
    }

    pub(super) fn open(&mut self, runtime: Arc<dyn Runtime>) -> Result<Box<dyn Wire>, Error> {
        Ok(match self {
            Self::Child(command, system) => Box::new(ChildWire::new(system.spawn(command)?)),
            Self::Link(connector) => {
                Box::new(LinkWire::new(connector.connect(runtime, Limits::default())))
            }
        })
    }
}

pub(super) async fn play(mut player: Player, mut wire: Box<dyn Wire>, clock: Clock) -> Outcome {
    let (start, mut timer) = (clock.now(), Timer::default());
    let poll = |cx: &mut Context<'_>| {
        for _ in 0..BUDGET {
            while let Some(action) = player.poll_action() {
                wire.act(action);
            }
            if player.is_done() {
                return Poll::Ready(());
            }
            let event = wire.poll_event(cx);
            let is_idle = event.is_pending();
            if let Poll::Ready(event) = event {
                player.handle(clock.now().since(start), event);
            }
            // A flood of events must not hide a deadline.
            if timer.poll(cx, &clock, player.poll_timeout().map(|due| start + due)).is_ready() {
                player.handle_timeout(clock.now().since(start));
            } else if is_idle {
                return Poll::Pending;
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    };
    poll_fn(poll).await;
    player.finish()
}
