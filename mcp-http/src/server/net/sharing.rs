//! An endpoint's part in sessions that replicas share: its copies of them, the store and the bus.

use std::{
    collections::BTreeMap,
    io,
    panic::AssertUnwindSafe,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_lite::FutureExt;
use mcp_driver::{
    Clock, Limits, RpcError, Server, SessionStore,
    internal::{Heard, Hearing, Mutex, Replica, ReplicaId},
};

use super::{shared_copy::SharedCopy, shared_link::SharedLink};
use crate::{
    deadline::within,
    server::machine::{
        SessionCopy, SessionId,
        shared::{Found, Message, Place, StoreOperation, StoreReply, Traffic},
    },
};

/// How long one operation on the store may take.
const STORE_TIMEOUT: Duration = Duration::from_secs(5);
/// The kind of our notes on the bus.
const NOTE: &str = "session";

pub(super) struct Sharing {
    store: Arc<dyn SessionStore>,
    replica: Option<Replica>,
    clock: Clock,
    /// The high half of its copies' numbers, since several endpoints can serve one replica.
    tag: u32,
    made: AtomicU32,
    /// All but the last copy of a session are closing.
    copies: Mutex<BTreeMap<SessionId, Vec<Arc<SharedCopy>>>>,
    /// Held while a copy joins or leaves both this table and the router.
    pub(super) turn: Mutex<()>,
    hearing: OnceLock<Hearing>,
    traffic: Mutex<Traffic>,
}

impl Sharing {
    /// `None` if the server has no session store.
    pub(super) fn new(
        server: &Server,
        clock: &Clock,
        fill_random: impl FnOnce(&mut [u8]) -> io::Result<()>,
    ) -> Option<Arc<Self>> {
        let (store, mut tag) = (server.session_store()?.clone(), [0; 4]);
        // Without entropy no session is opened, and each attempt says why.
        let _ = fill_random(&mut tag);
        let (replica, (made, copies, turn, hearing, traffic)) =
            (Replica::join(server, clock), Default::default());
        let (clock, tag) = (clock.clone(), u32::from_le_bytes(tag));
        let this =
            Arc::new(Self { store, replica, clock, tag, made, copies, turn, hearing, traffic });
        if let Some(replica) = &this.replica {
            let weak = Arc::downgrade(&this);
            let hear = move |heard: Heard<'_>| weak.upgrade().iter().for_each(|it| it.hear(heard));
            this.hearing.get_or_init(|| replica.hear(hear));
        }
        Some(this)
    }

    fn hear(&self, heard: Heard<'_>) {
        match heard {
            Heard::Note { kind: NOTE, body, .. } => match Message::decode(body) {
                Some(message) => self.deliver(message),
                None => tracing::debug!("a message about a session is of a later format or kind"),
            },
            Heard::Note { .. } => {}
            Heard::Gap => {
                let all: Vec<_> = self.copies.lock().values().flatten().cloned().collect();
                all.iter().for_each(|it| it.tell(|copy, link, now| copy.handle_gap(now, link)));
            }
        }
    }

    fn deliver(&self, message: Message) {
        let mut copies = self.copies.lock().get(&message.session).cloned().unwrap_or_default();
        copies.retain(|copy| message.to.is_none_or(|to| to == copy.place));
        if copies.is_empty() && message.to.is_some_and(|to| to.copy >> 32 == u64::from(self.tag)) {
            self.publish(None, message.undeliverable());
        }
        for copy in copies {
            copy.tell(|copy, link, _| copy.receive(link, message.clone()));
        }
    }

    pub(super) fn publish(
        &self,
        principal: Option<&Arc<str>>,
        messages: impl IntoIterator<Item = Message>,
    ) {
        let Some(replica) = &self.replica else { return };
        for message in messages {
            let (to, mut traffic) = (message.to.map(|to| to.replica), self.traffic.lock());
            traffic.settle(|mark| replica.has_flushed(mark));
            traffic.offer(principal, message, |bytes| {
                replica.send(to, NOTE, bytes);
                replica.mark()
            });
        }
    }

    /// Carries out an operation on a session's record.
    pub(super) async fn perform(&self, session: SessionId, what: StoreOperation) -> StoreReply {
        let StoreOperation::Replace { expected, new, ttl } = what else {
            return StoreReply::Got(self.read(session).await);
        };
        let (id, expected, new) = (session.text(), expected.as_deref(), new.as_deref());
        let replace = async { self.store.replace(&id, expected, new, ttl).await };
        StoreReply::Replaced(self.bounded(replace).await)
    }

    pub(super) async fn read(&self, session: SessionId) -> Found {
        self.bounded(async { self.store.get(&session.text()).await }).await.into()
    }

    async fn bounded<T>(
        &self,
        work: impl Future<Output = Result<T, RpcError>>,
    ) -> Result<T, RpcError> {
        let work = AssertUnwindSafe(work).catch_unwind();
        let outcome = match within(&self.clock, STORE_TIMEOUT, work).await {
            Some(Ok(outcome)) => outcome,
            Some(Err(_)) => Err(RpcError::internal("it panicked")),
            None => Err(RpcError::internal(format!("it took more than {STORE_TIMEOUT:?}"))),
        };
        outcome.inspect_err(|error| tracing::warn!("the session store failed: {}", error.message))
    }

    /// The copy that a session's requests go to.
    pub(super) fn latest(&self, session: SessionId) -> Option<Arc<SharedCopy>> {
        self.copies.lock().get(&session)?.last().cloned()
    }

    /// Makes a copy around the link of a session.
    pub(super) fn add(
        &self,
        session: SessionId,
        link: Arc<SharedLink>,
        limits: Limits,
    ) -> Arc<SharedCopy> {
        let place = Place {
            replica: self.replica.as_ref().map_or(ReplicaId::new([0; 16]), Replica::id),
            copy: u64::from(self.tag) << 32 | u64::from(self.made.fetch_add(1, Relaxed)),
        };
        let owner = (session, link.principal.clone());
        let machine = link.act(|link, now| SessionCopy::new(now, link, owner, place, limits));
        let copy = Arc::new(SharedCopy::new(session, place, machine, link));
        self.copies.lock().entry(session).or_default().push(copy.clone());
        copy
    }

    /// Forgets a copy whose link has closed. True if no later one has taken its place.
    pub(super) fn remove(&self, copy: &SharedCopy) -> bool {
        let mut copies = self.copies.lock();
        let Some(all) = copies.get_mut(&copy.session) else { return false };
        let is_latest = all.last().is_some_and(|last| last.place == copy.place);
        all.retain(|other| other.place != copy.place);
        if all.is_empty() {
            copies.remove(&copy.session);
        }
        is_latest
    }
}
