//! The async task that carries out the actions of a replica's pump. It lives as long as its server.

use std::{
    future::pending,
    pin::Pin,
    sync::{Arc, Weak},
    task::{Context, Poll, ready},
};

use mcp_proto::{RpcError, types::Task};
use mcp_session::{
    Time,
    server::bus::{Action, News, Pump, ReplicaId},
};

use super::{
    bus::BusListener,
    inbox::ConnectionEvent,
    replica::{Heard, Replica},
    state::{Server, ServerState},
};
use crate::{
    BoxFuture,
    clock::{Clock, Timer},
    contain::{Ending, catch, contain},
    sync::Waiter,
    transport::BUDGET,
};

impl Replica {
    /// The server's end of its change bus, if it has one. Unless it listens already, it begins to, on
    /// the clock's runtime, until the server is dropped or that runtime shuts down.
    pub fn join(server: &Server, clock: &Clock) -> Option<Self> {
        let replica = server.0.replica()?.clone();
        if !replica.0.pumping.peek(|it| std::mem::replace(&mut it.is_driven, true)) {
            let seed = clock.runtime().jitter_seed();
            replica.0.pumping.peek(|it| it.pump.restart(seed));
            clock.runtime().spawn(Box::pin(BusDriver {
                replica: replica.clone(),
                server: Arc::downgrade(&server.0),
                clock: clock.clone(),
                starting: None,
                listener: None,
                publishing: None,
                changed: Waiter::default(),
                timer: Timer::default(),
            }));
        }
        Some(replica)
    }
}

type Operation<T> = BoxFuture<'static, Result<T, RpcError>>;

struct BusDriver {
    replica: Replica,
    server: Weak<ServerState>,
    clock: Clock,
    starting: Option<Operation<Box<dyn BusListener>>>,
    listener: Option<Box<dyn BusListener>>,
    publishing: Option<Operation<()>>,
    changed: Waiter,
    timer: Timer,
}

impl BusDriver {
    fn command<T>(&self, input: impl FnOnce(&mut Pump, Time) -> T) -> T {
        let now = self.clock.now();
        self.replica.0.pumping.update(|it| input(&mut it.pump, now))
    }

    fn perform(&mut self, action: Action) {
        let bus = self.replica.0.bus.clone();
        match action {
            Action::Listen([all, own]) => {
                let listen = async move { bus.listen(&[all.as_str(), own.as_str()]).await };
                self.starting = Some(self.contained(listen));
            }
            Action::Publish(topic, message) => {
                let publish = async move { bus.publish(&topic, &message).await };
                self.publishing = Some(self.contained(publish));
            }
            Action::AbandonListen => {
                tracing::warn!("the change bus did not begin to listen in time");
                self.starting = None;
            }
            Action::AbandonPublish => {
                tracing::warn!("the change bus did not publish in time");
                self.publishing = None;
            }
            Action::Tell(from, news) => self.tell(from, news),
        }
    }

    fn contained<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, RpcError>> + Send + 'static,
    ) -> Operation<T> {
        let runtime = self.clock.runtime().clone();
        Box::pin(async move {
            let outcome = match contain(&runtime, work, pending::<()>()).await {
                Ending::Returned(outcome) => outcome,
                Ending::Panicked | Ending::Stopped => Err(RpcError::internal("it panicked")),
            };
            outcome.inspect_err(|error| tracing::warn!("the change bus failed: {}", error.message))
        })
    }

    fn tell(&self, from: ReplicaId, news: News) {
        let Some(server) = self.server.upgrade().map(Server) else { return };
        let pass_on = |heard: Heard<'_>| {
            self.replica.0.hearers.members().iter().for_each(|hearer| hearer(heard));
        };
        match news {
            News::Change(change, mounts) => server.announce_for_replica(change, &mounts),
            News::Broadcast(notification) => {
                let notification = Arc::new(notification);
                server.tell_all(|| ConnectionEvent::Broadcast(notification.clone()));
            }
            News::Task(id, status) => {
                server.tell_watchers(Some(&id), |machine, now| machine.look(now, Some(&id)));
                server.tell_runners(&Task::new(id, status));
            }
            News::Note(kind, body) => pass_on(Heard::Note { from, kind: &kind, body: &body }),
            News::Gap => {
                server.tell_all(|| ConnectionEvent::Gap);
                server.tell_watchers(None, |machine, now| machine.look(now, None));
                pass_on(Heard::Gap);
            }
        }
    }

    /// Gives the pump one input, if there is any. An outcome comes before the deadline for it.
    fn poll_input(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let Poll::Ready(outcome) = poll_operation(cx, &mut self.publishing) {
            self.command(|pump, now| pump.handle_published(now, outcome.is_ok()));
        } else if let Poll::Ready(outcome) = poll_operation(cx, &mut self.starting) {
            self.listener = outcome.ok();
            match self.listener {
                Some(_) => self.command(Pump::handle_listening),
                None => self.command(Pump::handle_deaf),
            }
        } else if self.poll_timer(cx).is_ready() {
            self.command(Pump::handle_timeout);
        } else if let Some(message) = ready!(self.poll_listener(cx)) {
            if let Err(error) = self.command(|pump, now| pump.handle_message(now, &message)) {
                tracing::warn!("{error}");
            }
        } else {
            tracing::warn!("the change bus has stopped delivering, and will be listened to again");
            catch(self.clock.runtime(), || self.listener = None);
            self.command(Pump::handle_deaf);
        }
        Poll::Ready(())
    }

    fn poll_timer(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let due = self.replica.0.pumping.peek(|it| it.pump.poll_timeout());
        self.timer.poll(cx, &self.clock, due)
    }

    fn poll_listener(&mut self, cx: &mut Context<'_>) -> Poll<Option<Vec<u8>>> {
        let Some(listener) = &mut self.listener else { return Poll::Pending };
        catch(self.clock.runtime(), || listener.poll_next(cx)).unwrap_or(Poll::Ready(None))
    }
}

fn poll_operation<T>(
    cx: &mut Context<'_>,
    slot: &mut Option<Operation<T>>,
) -> Poll<Result<T, RpcError>> {
    let outcome = ready!(slot.as_mut().map_or(Poll::Pending, |it| it.as_mut().poll(cx)));
    *slot = None;
    Poll::Ready(outcome)
}

impl Future for BusDriver {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = &mut *self;
        for _ in 0..BUDGET {
            let now = this.clock.now();
            let next = this.replica.0.pumping.poll_until(cx, &mut this.changed, |it| {
                let is_over = it.is_closed && it.pump.has_flushed(it.pump.mark());
                if is_over { Some(None) } else { it.pump.poll_action(now).map(Some) }
            });
            match next {
                Poll::Ready(Some(action)) => this.perform(action),
                Poll::Ready(None) => return Poll::Ready(()),
                Poll::Pending => ready!(this.poll_input(cx)),
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

/// If its runtime has shut down, the server's next connection starts another.
impl Drop for BusDriver {
    fn drop(&mut self) {
        self.replica.0.pumping.update(|it| it.is_driven = false);
    }
}
