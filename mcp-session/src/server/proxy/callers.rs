//! Which call a question belongs to, when the server does not say.
//!
//! A legacy server on stdio never says. A guess could show one client another's question, so there
//! is an answer only if every call that the server may be working on is the same client's.

use alloc::collections::BTreeMap;

/// Who made a call, as far as the proxy can tell. An `S` names a legacy session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caller<S> {
    /// The only client that there is.
    Sole,
    /// The client of this legacy session.
    Session(S),
    /// It could be anyone, since a modern request has nothing to tie it to another.
    Unknown,
}

impl<S: PartialEq> Caller<S> {
    fn is(&self, other: &Self) -> bool {
        self == other && *self != Self::Unknown
    }
}

/// The calls at the server, each with a `T`. A `P` names one of the server's processes.
#[derive(Debug)]
pub struct Callers<T, S, P> {
    running: BTreeMap<u64, (Caller<S>, T)>,
    /// Whose calls a process was told to stop. It never says whether it has.
    abandoned: Option<(Caller<S>, P)>,
    last: u64,
}

impl<T, S, P> Default for Callers<T, S, P> {
    fn default() -> Self {
        Self { running: BTreeMap::new(), abandoned: None, last: 0 }
    }
}

impl<T, S, P> Callers<T, S, P> {
    /// Takes a call that is going to the server, and gives its id.
    pub fn begin(&mut self, caller: Caller<S>, value: T) -> u64 {
        self.last += 1;
        self.running.insert(self.last, (caller, value));
        self.last
    }

    /// The server has answered the call, or never got it.
    pub fn end(&mut self, id: u64) {
        self.running.remove(&id);
    }
}

impl<T, S: PartialEq, P: PartialEq> Callers<T, S, P> {
    /// The call is over for its client, but `process` may go on with it.
    pub fn abandon(&mut self, id: u64, process: P) {
        let Some((caller, _)) = self.running.remove(&id) else { return };
        let is_shared = self.has_abandoned_others(&caller, &process);
        self.abandoned = Some((if is_shared { Caller::Unknown } else { caller }, process));
    }

    /// The calls that a question from `process` may go to, newest first.
    ///
    /// # Errors
    ///
    /// With the reason why there is none.
    pub fn candidates(&self, process: &P) -> Result<impl Iterator<Item = &T>, &'static str> {
        let mut callers = self.running.values().map(|(caller, _)| caller);
        let first = callers.next().ok_or("no call is running")?;
        if !callers.all(|other| first.is(other)) {
            Err("calls that may be different clients' are running; see `one_client`")
        } else if self.has_abandoned_others(first, process) {
            Err("it may belong to a cancelled call of another client; see `one_client`")
        } else {
            Ok(self.running.values().rev().map(|(_, value)| value))
        }
    }

    fn has_abandoned_others(&self, caller: &Caller<S>, process: &P) -> bool {
        self.abandoned.as_ref().is_some_and(|(whose, at)| at == process && !whose.is(caller))
    }
}

#[cfg(test)]
mod tests {
    use super::{Caller::*, *};

    fn recipient(callers: &Callers<char, u8, u8>, process: u8) -> Option<char> {
        callers.candidates(&process).ok()?.next().copied()
    }

    #[test]
    fn two_calls_have_a_recipient_only_if_they_are_known_to_be_one_clients() {
        for (first, second, expected) in [
            (Sole, Sole, Some('b')),
            (Session(1), Session(1), Some('b')),
            (Session(1), Session(2), None),
            (Session(1), Unknown, None),
            (Unknown, Unknown, None),
        ] {
            let mut callers = Callers::default();
            assert_eq!(recipient(&callers, 0), None);
            let id = callers.begin(first, 'a');
            callers.begin(second, 'b');
            assert_eq!(recipient(&callers, 0), expected);
            callers.end(id);
            assert_eq!(recipient(&callers, 0), Some('b'));
        }
    }

    #[test]
    fn an_abandoned_call_counts_against_other_clients_while_its_process_lives() {
        let mut callers = Callers::default();
        let abandon = |callers: &mut Callers<_, _, _>, session| {
            let id = callers.begin(Session(session), 'x');
            callers.abandon(id, 0);
        };
        abandon(&mut callers, 1);
        callers.begin(Session(1), 'a');
        assert_eq!(recipient(&callers, 0), Some('a'));
        abandon(&mut callers, 2);
        abandon(&mut callers, 1);
        assert_eq!((recipient(&callers, 0), recipient(&callers, 1)), (None, Some('a')));
    }
}
