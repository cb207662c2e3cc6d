//! The messages that are sent to another copy until it replies.

use std::{collections::BTreeMap, mem, time::Duration};

use mcp_proto::Charge;
use mcp_session::Time;

use super::{Link, SessionCopy, Waiter};
use crate::server::machine::{
    Refusal,
    shared::{Body, Message, Place},
};

/// The time between two attempts.
pub(super) const RETRY: Duration = Duration::from_secs(1);
/// A copy that says nothing for this long is taken to be gone.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);
/// The same, where it does no harm to go on without the reply.
pub(super) const SHORT_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(super) struct Asks(BTreeMap<u64, Ask>);

#[derive(Debug)]
struct Ask {
    message: Message,
    retry: Time,
    deadline: Time,
    waiter: Waiter,
    _charge: Charge,
}

impl Asks {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn due(&self) -> Option<Time> {
        self.0.values().map(|ask| ask.retry.min(ask.deadline)).min()
    }

    pub(super) fn abandon(&mut self) -> Vec<Waiter> {
        mem::take(&mut self.0).into_values().map(|ask| ask.waiter).collect()
    }
}

impl SessionCopy {
    pub(super) fn ask(
        &mut self,
        now: Time,
        link: &mut Link,
        to: Option<Place>,
        body: Body,
        by: Waiter,
    ) {
        let is_needed = matches!(body, Body::Answer { .. } | Body::Send(_));
        let patience = if is_needed { PATIENCE } else { SHORT_PATIENCE };
        let number = link.new_number();
        let message = Message { session: self.session, from: self.place, to, number, body };
        let _charge = link.payer.sibling().forced(message.weight());
        self.outbox.push(message.clone());
        let (retry, deadline) = (now + RETRY, now + patience);
        self.asks.0.insert(number, Ask { message, retry, deadline, waiter: by, _charge });
    }

    pub(super) fn advance_asks(&mut self, now: Time, link: &mut Link) {
        let mut overdue = Vec::new();
        for (number, ask) in &mut self.asks.0 {
            if ask.deadline <= now {
                overdue.push(*number);
            } else if ask.retry <= now {
                ask.retry = now + RETRY;
                self.outbox.push(ask.message.clone());
            }
        }
        overdue.into_iter().for_each(|number| self.replied(now, link, number, None));
    }

    /// Ends an ask with its reply, or with none.
    pub(super) fn replied(&mut self, now: Time, link: &mut Link, number: u64, reply: Option<Body>) {
        let Some(Ask { waiter, message, .. }) = self.asks.0.remove(&number) else { return };
        match (waiter, reply) {
            (Waiter::Backlog, Some(Body::Backlog { events, is_whole })) => {
                self.take_backlog(now, link, events, is_whole);
            }
            (Waiter::Backlog, _) => self.take_backlog(now, link, Vec::new(), false),
            (Waiter::Question, None) => {
                if let Body::Send(question) = message.body {
                    self.take_back_question(now, link, &question);
                }
            }
            (waiter @ Waiter::Post(_), None) => {
                let message = "the replica that asked the question cannot be reached";
                self.conclude(now, link, waiter, Err(Refusal::unavailable(message)));
            }
            (waiter, _) => self.conclude(now, link, waiter, Ok(())),
        }
    }
}
