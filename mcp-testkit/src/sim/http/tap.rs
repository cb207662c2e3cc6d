//! Reading along on a connection, to learn which calls a server has taken and which it has answered.

use std::{collections::BTreeMap, sync::Arc};

use mcp_driver::internal::Mutex;
use mcp_proto::Message;

use crate::{
    check::{
        Reply,
        stack::{HttpFact, SystemFact, WorkFact},
    },
    sim::{
        pipe::Tap,
        wiretap::{Lines, read_fact},
        world::World,
    },
    tally::reach,
};

/// The latest request on a connection.
#[derive(Default)]
struct Exchange {
    /// The call of its JSON-RPC request, by that request's id.
    open: BTreeMap<u64, u64>,
    /// What follows when this offset has been read.
    unread: Option<(u64, WorkFact)>,
    /// The call whose first round the server has read.
    read: Option<u64>,
    is_turned_away: bool,
}

struct Half {
    world: Arc<World>,
    exchange: Arc<Mutex<Exchange>>,
    lines: Lines,
}

struct Requests(Half);

struct Responses(Half);

/// The taps for what a client writes, and for what the server does.
pub(super) fn taps(world: &Arc<World>) -> [Option<Box<dyn Tap>>; 2] {
    let exchange = Arc::<Mutex<Exchange>>::default();
    let half =
        || Half { world: world.clone(), exchange: exchange.clone(), lines: Lines::default() };
    [Some(Box::new(Requests(half()))), Some(Box::new(Responses(half())))]
}

pub(super) fn begins_request(bytes: &[u8]) -> bool {
    ["POST ", "GET ", "DELETE "].iter().any(|it| bytes.starts_with(it.as_bytes()))
}

impl Tap for Requests {
    fn written(&mut self, bytes: &[u8]) {
        let exchange = &mut *self.0.exchange.lock();
        if begins_request(bytes) {
            *exchange = Exchange::default();
        }
        self.0.lines.feed(bytes, |message, end| {
            exchange.unread = read_fact(message, &mut exchange.open).map(|fact| (end, fact));
        });
    }

    fn delivered(&mut self, total: u64) {
        let exchange = &mut *self.0.exchange.lock();
        if let Some((_, fact)) = exchange.unread.take_if(|(end, _)| *end <= total)
            && !exchange.is_turned_away
        {
            if let WorkFact::Read { call, is_first_round: true } = fact {
                exchange.read = Some(call);
            }
            self.0.world.record(fact);
        }
    }
}

impl Tap for Responses {
    fn written(&mut self, bytes: &[u8]) {
        let (world, exchange) = (&self.0.world, &mut *self.0.exchange.lock());
        // These say that the server does not know the token or the session, or lacks the body.
        let status = bytes.strip_prefix(b"HTTP/1.1 ").and_then(|rest| rest.first_chunk());
        if let Some(status @ (b"401" | b"404" | b"408")) = status {
            exchange.is_turned_away = true;
            if let Some(call) = exchange.read.take() {
                reach("an HTTP server turns a call away");
                world.record(HttpFact::TurnedAway { call });
            }
            if status == b"408" {
                world.record(SystemFact::Disturbed);
            }
        }
        self.0.lines.feed(bytes, |message, _| {
            if let Message::Response(response) = message
                && let Some(id) = response.id.as_ref().and_then(|id| id.as_u64())
                && let Some(call) = exchange.open.remove(&id).filter(|_| !exchange.is_turned_away)
            {
                world.record(WorkFact::Replied { call, reply: Reply::of(&response.outcome) });
            }
        });
    }
}
