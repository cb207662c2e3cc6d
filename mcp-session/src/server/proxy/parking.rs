//! The calls that wait for their clients to come back with the answer to a question.

use alloc::{collections::BTreeMap, string::String};

use mcp_proto::{Object, RpcError, method};

use crate::{Cancellation, Canceller};

/// The most calls that wait. They keep their places at the server for minutes after a client has
/// gone, so some must be left for calls that ask nothing.
const MAX_PARKED: usize = 512;
/// The member of a call's note that has its ticket. Middleware may keep others beside it.
const TICKET: &str = "proxyTicket";
/// The member that says which proxy the ticket is of.
const ISSUER: &str = "proxyId";

/// Each call is a `T`, under a ticket that can be redeemed only once.
#[derive(Debug)]
pub struct Parking<T> {
    calls: BTreeMap<u64, T>,
    id: u64,
    last: u64,
}

/// What becomes of a call whose client does not come back. Each has the reason for the server.
#[derive(Debug)]
pub enum Fate {
    /// The call is cancelled, since its client has cancelled it or has gone.
    Cancel(String),
    /// Its questions are refused, and the server decides what becomes of it.
    Refuse(String),
}

impl<T> Parking<T> {
    /// Replicas may share the key that signs a ticket, and so do the proxies that are mounted in one
    /// server. `seed` keeps their tickets apart.
    pub fn new(seed: u64) -> Self {
        Self { calls: BTreeMap::new(), id: seed, last: seed >> 1 }
    }

    /// A new ticket, if there is room for another call.
    pub fn ticket(&mut self) -> Option<u64> {
        self.last += 1;
        (self.calls.len() < MAX_PARKED).then_some(self.last)
    }

    /// Keeps a call, and adds its ticket to the note that the next round must bring.
    pub fn park(&mut self, ticket: u64, call: T, note: Option<Object>) -> Object {
        self.calls.insert(ticket, call);
        note.unwrap_or_default().with(TICKET, ticket).with(ISSUER, self.id)
    }

    /// The call that a request goes on with, or `None` if it begins one. `has_begun` says that an
    /// earlier round got as far as the proxy, and did not end with a question of middleware before it.
    ///
    /// # Errors
    ///
    /// If it belongs to a call that is not waiting, which must not be run again. A read is
    /// offered to each mounted server in turn, so one that is waiting elsewhere finds no resource.
    pub fn resume(
        &mut self,
        method: &str,
        params: &Object,
        note: Option<&Object>,
        has_begun: bool,
    ) -> Result<Option<T>, RpcError> {
        let ticket = note.and_then(|note| note[TICKET].as_u64());
        let own =
            ticket.filter(|_| note.is_some_and(|note| note[ISSUER].as_u64() == Some(self.id)));
        let is_later = ticket.is_some() || has_begun;
        if is_later && own.is_none() && method == method::READ_RESOURCE {
            let mut error =
                RpcError::resource_not_found(params["uri"].as_str().unwrap_or_default());
            error.message += " (this round is not of a read that waits at this proxy)";
            Err(error)
        } else if is_later {
            let spent = "this round is over, and the proxy does not run its call again";
            own.and_then(|it| self.take(it)).map(Some).ok_or_else(|| RpcError::internal(spent))
        } else if params.has("inputResponses") && !params.has("requestState") {
            Err(RpcError::invalid_params("answers need their `requestState`"))
        } else {
            Ok(None)
        }
    }

    /// Takes a call out, unless it has been resumed.
    pub fn take(&mut self, ticket: u64) -> Option<T> {
        self.calls.remove(&ticket)
    }
}

impl Fate {
    /// The fate of a call whose client's request has ended in this way, or whose time is up.
    pub fn of(cause: Option<Cancellation>) -> Self {
        match cause {
            Some(it) if matches!(it.by, Canceller::Caller | Canceller::Close) => {
                Self::Cancel(it.reason)
            }
            Some(it) => Self::Refuse(it.reason),
            None => Self::Refuse("the client did not answer in time".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use mcp_proto::{
        ErrorCode,
        method::{CALL_TOOL, READ_RESOURCE},
    };

    use super::*;

    #[test]
    fn another_proxys_ticket_neither_resumes_a_call_nor_begins_one() {
        let ([mut ours, mut theirs], none) = ([2, 3].map(Parking::new), Object::new());
        let [own, other] = [&mut ours, &mut theirs].map(|it| {
            let ticket = it.ticket().unwrap();
            it.park(ticket, (), None)
        });
        assert_eq!(own[TICKET], other[TICKET]);
        let mut resume = |method, note, has_begun| {
            ours.resume(method, &none, note, has_begun).map_err(|error| error.code)
        };
        for (note, has_begun) in [(Some(&other), true), (Some(&other), false), (None, true)] {
            assert_eq!(resume(READ_RESOURCE, note, has_begun), Err(ErrorCode::RESOURCE_NOT_FOUND));
            assert_eq!(resume(CALL_TOOL, note, has_begun), Err(ErrorCode::INTERNAL_ERROR));
        }
        assert_eq!(resume(READ_RESOURCE, Some(&own), true), Ok(Some(())));
        assert_eq!(resume(READ_RESOURCE, Some(&own), true), Err(ErrorCode::INTERNAL_ERROR));
    }

    #[test]
    fn a_full_parking_has_room_again_once_a_call_is_resumed_which_it_can_be_only_once() {
        let (mut parking, none) = (Parking::new(u64::MAX), Object::new());
        let notes: Vec<_> = (0..)
            .map_while(|call| parking.ticket().map(|it| parking.park(it, call, None)))
            .collect();
        assert_eq!(notes.len(), MAX_PARKED);
        assert_eq!(parking.resume(CALL_TOOL, &none, Some(&notes[7]), true).unwrap(), Some(7));
        assert!(parking.resume(CALL_TOOL, &none, Some(&notes[7]), false).is_err());
        assert!(parking.ticket().is_some());
        assert_eq!(parking.resume(CALL_TOOL, &none, None, false).unwrap(), None);
        assert!(parking.resume(CALL_TOOL, &none, None, true).is_err());
        assert!(
            parking
                .resume(CALL_TOOL, &none.with("inputResponses", Object::new()), None, false)
                .is_err()
        );
    }
}
