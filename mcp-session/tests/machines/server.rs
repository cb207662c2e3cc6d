//! A server with the test as its client and its handlers.

use std::{sync::Arc, time::Duration};

use mcp_proto::{Object, types::Implementation};
use mcp_session::{
    ExchangeId, Input, Time, Transmit,
    server::{Event, Inputs, Offer, Options, Outcome, Run, Session, StateKey},
};
use serde_json::{Value, json};

use crate::{frames, message, object, turns};

pub(crate) struct Server {
    pub(crate) session: Session,
    pub(crate) options: Arc<Options>,
    pub(crate) now: Time,
}

/// A modern request from a client that can fill in forms and follow tasks.
pub(crate) fn modern(id: u64, method: &str, mut params: Value) -> Value {
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] =
        json!({ "elicitation": {}, "extensions": { "io.modelcontextprotocol/tasks": {} } });
    json!({ "id": id, "method": method, "params": params })
}

pub(crate) fn call(id: u64) -> Value {
    modern(id, "tools/call", json!({}))
}

pub(crate) fn listen(id: u64, filter: Value) -> Value {
    modern(id, "subscriptions/listen", json!({ "notifications": filter }))
}

pub(crate) fn legacy(id: u64, method: &str, params: Value) -> Value {
    json!({ "id": id, "method": method, "params": params })
}

pub(crate) fn cancel(id: u64) -> Value {
    json!({ "method": "notifications/cancelled", "params": { "requestId": id } })
}

/// The handshake of a client that can answer any question.
pub(crate) fn initialize(version: &str) -> Value {
    let can = json!({ "elicitation": { "form": {}, "url": {} }, "sampling": { "tools": {} }, "roots": {} });
    let info = json!({ "name": "old", "version": "1" });
    legacy(
        0,
        "initialize",
        json!({ "protocolVersion": version, "capabilities": can, "clientInfo": info }),
    )
}

/// Asks a form with this text, as a handler does.
pub(crate) fn ask(run: &Run, inputs: &mut Inputs, key: &str, text: &str) -> Option<Object> {
    inputs.ask(&run.request, key, "elicitation/create", object(json!({ "message": text }))).unwrap()
}

impl Server {
    pub(crate) fn new(principal: Option<&str>, change: impl FnOnce(&mut Options)) -> Self {
        let mut options = Options::new(Implementation::new("test"), StateKey::new([1; 32]));
        change(&mut options);
        let options = Arc::new(options);
        Self {
            session: Session::new(options.clone(), principal.map(Into::into)),
            options,
            now: Time::ZERO,
        }
    }

    pub(crate) fn plain() -> Self {
        Self::new(None, |_| {})
    }

    pub(crate) fn greeted(version: &str) -> Self {
        Self::plain().greet(version)
    }

    pub(crate) fn greet(mut self, version: &str) -> Self {
        self.ask(initialize(version));
        self
    }

    /// The same server with everything on offer.
    pub(crate) fn offering(mut self) -> Self {
        let mut offer = Offer::default();
        (offer.tools, offer.prompts, offer.resources) = (true, true, true);
        (offer.completions, offer.tasks) = (true, true);
        self.session.set_offer(offer);
        self
    }

    /// Feeds a message by an exchange of its own, as HTTP does.
    pub(crate) fn feed_via(&mut self, exchange: u64, value: Value) {
        self.input(Input::packet(Some(ExchangeId::new(exchange)), message(value)));
    }

    pub(crate) fn transmits(&mut self) -> Vec<Transmit> {
        turns().map_while(|()| self.session.poll_transmit()).collect()
    }

    pub(crate) fn input(&mut self, input: impl Into<Input>) {
        self.session.handle(self.now, input.into());
    }

    pub(crate) fn feed(&mut self, value: Value) {
        self.input(message(value));
    }

    pub(crate) fn sent(&mut self) -> Vec<Value> {
        frames(std::iter::from_fn(|| self.session.poll_transmit()))
    }

    #[track_caller]
    pub(crate) fn only(&mut self) -> Value {
        let mut sent = self.sent();
        assert_eq!(sent.len(), 1, "{sent:?}");
        sent.remove(0)
    }

    /// Sends a request that needs no handler.
    #[track_caller]
    pub(crate) fn ask(&mut self, request: Value) -> Value {
        self.feed(request);
        self.only()
    }

    pub(crate) fn events(&mut self) -> Vec<Event> {
        turns().map_while(|()| self.session.poll_event()).collect()
    }

    #[track_caller]
    pub(crate) fn next_run(&mut self) -> Run {
        match self.session.poll_event() {
            Some(Event::Run(run)) => run,
            other => panic!("{other:?}, and sent {:?}", self.sent()),
        }
    }

    #[track_caller]
    pub(crate) fn start(&mut self, request: Value) -> Run {
        self.feed(request);
        self.next_run()
    }

    pub(crate) fn finish(&mut self, run: &Run, result: Value) {
        self.session.finish(self.now, run.id, Outcome::Result(object(result)));
    }

    pub(crate) fn wait(&mut self, duration: Duration) {
        let end = self.now + duration;
        for () in turns() {
            let Some(due) = self.session.poll_timeout().filter(|due| *due <= end) else { break };
            self.session.handle_timeout(due);
        }
        self.now = end;
    }
}
