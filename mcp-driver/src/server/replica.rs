//! A server as one of several on a change bus.

use std::{fmt, sync::Arc};

use mcp_session::server::bus::{News, Pump, ReplicaId};

use super::{
    bus::ChangeBus,
    registry::{Key, Registry},
};
use crate::sync::Monitor;

/// A server's end of its change bus. Clones are the same replica.
#[derive(Clone)]
pub struct Replica(pub(super) Arc<ReplicaState>);

pub(super) struct ReplicaState {
    id: ReplicaId,
    pub(super) bus: Arc<dyn ChangeBus>,
    pub(super) pumping: Monitor<Pumping>,
    pub(super) hearers: Registry<Hearer>,
}

pub(super) struct Pumping {
    pub(super) pump: Pump,
    /// Whether an async task is carrying out the pump's actions.
    pub(super) is_driven: bool,
    /// Whether the server is gone.
    pub(super) is_closed: bool,
}

type Hearer = Arc<dyn Fn(Heard<'_>) + Send + Sync>;

/// What a transport hears from the bus.
#[derive(Clone, Copy, Debug)]
pub enum Heard<'a> {
    /// What a replica, which may be this one, gave to [`Replica::send`].
    Note {
        /// The sender.
        from: ReplicaId,
        /// What sort of note it is. Ignore one that you do not know.
        kind: &'a str,
        /// Its content.
        body: &'a [u8],
    },
    /// Notes may have been lost, and are now heard again. It also comes when listening first begins.
    Gap,
}

/// Ends a [`Replica::hear`] when it is dropped.
#[must_use = "nothing is heard once this is dropped"]
pub struct Hearing(Replica, Option<Key>);

/// The server's own hold on its replica, with which the listening ends.
pub(super) struct Membership(pub(super) Replica);

impl Membership {
    pub(super) fn new(bus: Arc<dyn ChangeBus>) -> Self {
        let mut id = [0; 16];
        getrandom::fill(&mut id).expect("the system has a source of randomness");
        let id = ReplicaId::new(id);
        let pumping = Pumping { pump: Pump::new(id, 0), is_driven: false, is_closed: false };
        let (pumping, hearers) = (Monitor::new(pumping), Registry::default());
        Self(Replica(Arc::new(ReplicaState { id, bus, pumping, hearers })))
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.0.0.pumping.update(|it| it.is_closed = true);
    }
}

impl Replica {
    /// What the other replicas know it by.
    pub fn id(&self) -> ReplicaId {
        self.0.id
    }

    /// Queues a note for one replica, or for all, this one included. Notes arrive in order and at
    /// most once. If one is lost, the other replicas hear of a gap.
    pub fn send(&self, to: Option<ReplicaId>, kind: &str, body: &[u8]) {
        let note = News::Note(kind.into(), body.into());
        self.0.pumping.update(|it| it.pump.send(to, &note));
    }

    /// Calls `hearer` with each note and gap, in order and under no lock. It must not block.
    pub fn hear(&self, hearer: impl Fn(Heard<'_>) + Send + Sync + 'static) -> Hearing {
        Hearing(self.clone(), Some(self.0.hearers.join(Arc::new(hearer))))
    }

    /// Whether what others send now will be heard. If not, a gap comes once it will.
    pub fn is_listening(&self) -> bool {
        self.0.pumping.peek(|it| it.is_driven && it.pump.is_listening())
    }

    /// A mark for all that has been queued so far.
    pub fn mark(&self) -> u64 {
        self.0.pumping.peek(|it| it.pump.mark())
    }

    /// Whether all up to `mark` has been published, or the bus has failed.
    pub fn has_flushed(&self, mark: u64) -> bool {
        self.0.pumping.peek(|it| it.pump.has_flushed(mark))
    }

    /// Waits until all that has been queued so far is published, or the bus has failed.
    pub async fn flushed(&self) {
        let mark = self.mark();
        let is_flushed =
            |it: &mut Pumping| (!it.is_driven || it.pump.has_flushed(mark)).then_some(());
        self.0.pumping.wait_until(is_flushed).await;
    }

    /// Queues news for the other replicas.
    pub(super) fn publish(&self, news: &News) {
        self.0.pumping.update(|it| it.pump.send(None, news));
    }
}

impl Drop for Hearing {
    fn drop(&mut self) {
        self.1.take().into_iter().for_each(|key| self.0.0.hearers.leave(key));
    }
}

impl fmt::Debug for Replica {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Replica").field(&self.0.id).finish()
    }
}

impl fmt::Debug for Hearing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Hearing").field(&self.0).finish()
    }
}
