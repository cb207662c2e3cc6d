//! Making a call wait for its place at the server.

use std::sync::Arc;

use mcp_session::server::proxy::{Peer, Places};

use crate::sync::{Latch, Mutex};

/// The line of calls. Each has a latch that is set when it gets its place.
pub(super) struct Admission(Mutex<Places<Arc<Latch<()>>>>);

/// A place at the server, or in the line for one. It is given up when this is dropped.
pub(super) struct Place {
    admission: Arc<Admission>,
    peer: Peer,
    ticket: u64,
}

impl Admission {
    pub(super) fn new(is_shared: bool) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Places::new(is_shared))))
    }

    pub(super) async fn enter(self: &Arc<Self>, peer: Peer) -> Place {
        let admitted = Arc::<Latch<()>>::default();
        let ticket = self.change(|places| places.ask(peer, admitted.clone()));
        let place = Place { admission: self.clone(), peer, ticket };
        admitted.wait().await;
        place
    }

    fn change<R>(&self, change: impl FnOnce(&mut Places<Arc<Latch<()>>>) -> R) -> R {
        let mut places = self.0.lock();
        let outcome = change(&mut places);
        std::iter::from_fn(|| places.admit()).for_each(|admitted| admitted.set(()));
        outcome
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.admission.change(|places| places.leave(self.peer, self.ticket));
    }
}
