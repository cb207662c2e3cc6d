//! A client with the test as its server.

use std::time::Duration;

use mcp_proto::{Era, Object, types::Implementation};
use mcp_session::{
    CallId, Cancellation, Canceller, Error, ErrorKind, ExchangeId, Input, LinkTraits, Report, Time,
    Transmit,
    client::{Ask, CallOptions, Event, LinkId, Options, Session},
};
use serde_json::{Value, json};

use crate::{frames, message, object, turns};

pub(crate) struct Client {
    pub(crate) session: Session,
    pub(crate) now: Time,
    pub(crate) links: Vec<LinkId>,
    pub(crate) traits: LinkTraits,
    pub(crate) events: Vec<Event>,
}

pub(crate) fn discovered() -> Value {
    json!({ "supportedVersions": ["2026-07-28"] })
}

pub(crate) fn initialized() -> Value {
    let offers = json!({ "logging": {}, "tools": { "listChanged": true }, "resources": { "subscribe": true } });
    json!({ "protocolVersion": "2025-11-25", "capabilities": offers })
}

/// A client that is ready, with the default options.
pub(crate) fn modern() -> Client {
    Client::ready(Era::Modern, |_| {})
}

pub(crate) fn legacy() -> Client {
    Client::ready(Era::Legacy, |_| {})
}

pub(crate) fn exchange(request: &Value) -> ExchangeId {
    ExchangeId::new(request["id"].as_u64().unwrap())
}

pub(crate) fn progress(request: &Value, amount: u32) -> Value {
    let params =
        json!({ "progressToken": request["params"]["_meta"]["progressToken"], "progress": amount });
    json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params })
}

/// A question whose one field has a default.
pub(crate) fn form() -> Value {
    json!({ "method": "elicitation/create", "params": { "message": "?", "requestedSchema": { "properties": { "size": { "default": 3 } } } } })
}

/// The form as a legacy server's request.
pub(crate) fn form_request(id: &str) -> Value {
    let mut request = form();
    request["id"] = id.into();
    request
}

impl Client {
    pub(crate) fn new(change: impl FnOnce(&mut Options)) -> Self {
        let mut options = Options::new(Implementation::new("test"));
        options.capabilities.elicitation = Some(Object::new());
        change(&mut options);
        let (links, traits, events) = Default::default();
        Self { session: Session::new(options, 1), now: Time::ZERO, links, traits, events }
    }

    pub(crate) fn ready(era: Era, change: impl FnOnce(&mut Options)) -> Self {
        let mut client = Self::new(change);
        client.connect();
        client.greet(era);
        client.events.clear();
        client
    }

    /// Answers the handshake of a link that has just opened.
    pub(crate) fn greet(&mut self, era: Era) {
        for () in turns() {
            if self.session.server().is_some() {
                break;
            }
            let request = self.next();
            let result = match (request["method"] == "initialize", era) {
                (true, _) => initialized(),
                (false, Era::Modern) => discovered(),
                (false, _) => json!({}),
            };
            self.reply(&request, result);
        }
        if era == Era::Legacy {
            self.expect("notifications/initialized");
        }
    }

    /// Opens and closes links as the session asks, and keeps its other events.
    pub(crate) fn pump(&mut self) {
        for () in turns() {
            let Some(event) = self.session.poll_event() else { break };
            match event {
                Event::Connect(link) => {
                    self.links.push(link);
                    self.session.handle_opened(self.now, link, self.traits.clone());
                }
                Event::Disconnect(link) => {
                    self.session.handle(self.now, link, Input::Closed(Report::default()))
                }
                other => self.events.push(other),
            }
        }
    }

    pub(crate) fn run<T>(&mut self, command: impl FnOnce(&mut Session, Time) -> T) -> T {
        let value = command(&mut self.session, self.now);
        self.pump();
        value
    }

    pub(crate) fn connect(&mut self) -> CallId {
        self.run(Session::connect)
    }

    pub(crate) fn call_with(
        &mut self,
        method: &str,
        change: impl FnOnce(&mut CallOptions),
    ) -> CallId {
        let mut options = CallOptions::default();
        change(&mut options);
        self.run(|session, now| {
            session.call(now, method, object(json!({ "name": "tool" })), options)
        })
    }

    /// Makes a call, and takes its request.
    pub(crate) fn send(&mut self, method: &str) -> (CallId, Value) {
        (self.call_with(method, |options| options.progress = true), self.expect(method))
    }

    pub(crate) fn input(&mut self, input: impl Into<Input>) {
        let link = *self.links.last().unwrap();
        self.run(|session, now| session.handle(now, link, input.into()));
    }

    pub(crate) fn feed(&mut self, value: Value) {
        self.input(message(value));
    }

    pub(crate) fn reply(&mut self, request: &Value, result: Value) {
        self.feed(json!({ "id": request["id"], "result": result }));
    }

    pub(crate) fn refuse(&mut self, request: &Value, code: i64, data: Value) {
        self.feed(json!({ "id": request["id"], "error": { "code": code, "message": "no", "data": data } }));
    }

    /// Feeds a message by the channel of a request, as HTTP does.
    pub(crate) fn feed_via(&mut self, request: &Value, value: Value) {
        self.input(Input::packet(Some(exchange(request)), message(value)));
    }

    /// Ends the exchange of a request without an answer.
    pub(crate) fn end(&mut self, request: &Value, error: Error) {
        self.input(Input::ended(exchange(request), error));
    }

    pub(crate) fn cancel(&mut self, call: CallId) {
        self.run(|it, now| it.cancel(now, call, Cancellation::new(Canceller::Caller, "why")));
    }

    pub(crate) fn answer(&mut self, ask: usize, answer: Value) {
        let id = self.asks()[ask].id;
        self.run(|session, now| session.answer(now, id, Ok(object(answer))));
    }

    /// Accepts the latest question.
    pub(crate) fn accept(&mut self) {
        self.answer(self.asks().len() - 1, json!({ "action": "accept" }));
    }

    /// Checks that a call times out after just this long, and gives the error's text.
    #[track_caller]
    pub(crate) fn expires_in(&mut self, call: CallId, time: Duration) -> String {
        self.wait(time - crate::millis(1));
        assert!(self.outcome(call).is_none(), "it ended early: {:?}", self.outcome(call));
        self.wait(crate::millis(1));
        assert_eq!(self.error(call).kind(), ErrorKind::Timeout);
        self.error(call).to_string()
    }

    pub(crate) fn transmits(&mut self) -> Vec<Transmit> {
        self.run(|session, now| turns().map_while(|()| session.poll_transmit(now)).collect())
    }

    /// The methods of all that is waiting to be sent.
    pub(crate) fn methods(&mut self) -> Vec<Value> {
        self.sent().into_iter().map(|mut it| it["method"].take()).collect()
    }

    pub(crate) fn noise(&self) -> Vec<&str> {
        let events = self.events.iter();
        events
            .filter_map(|it| if let Event::Noise(text) = it { Some(&**text) } else { None })
            .collect()
    }

    pub(crate) fn crash(&mut self) {
        self.input(Input::Lost(Error::new(ErrorKind::Disconnected, "it died")));
    }

    pub(crate) fn sent(&mut self) -> Vec<Value> {
        self.run(|session, now| frames(std::iter::from_fn(|| session.poll_transmit(now))))
    }

    #[track_caller]
    pub(crate) fn next(&mut self) -> Value {
        let next = self.run(|session, now| {
            frames(
                std::iter::from_fn(|| session.poll_transmit(now))
                    .filter(|it| it.frame().is_some())
                    .take(1),
            )
        });
        next.into_iter().next().expect("nothing was sent")
    }

    #[track_caller]
    pub(crate) fn expect(&mut self, method: &str) -> Value {
        let next = self.next();
        assert_eq!(next["method"], method, "{next}");
        next
    }

    /// Lets time pass, stopping at each timer.
    pub(crate) fn wait(&mut self, duration: Duration) {
        let end = self.now + duration;
        for () in turns() {
            let Some(due) = self.session.poll_timeout().filter(|due| *due <= end) else { break };
            self.now = self.now.max(due);
            self.run(Session::handle_timeout);
        }
        self.now = end;
    }

    pub(crate) fn outcome(&self, call: CallId) -> Option<Result<Object, Error>> {
        let mut endings = self.events.iter().filter_map(|event| match event {
            Event::Finished(id, outcome) if *id == call => Some(outcome.clone()),
            _ => None,
        });
        let first = endings.next();
        assert!(endings.next().is_none(), "the call ended twice");
        first
    }

    #[track_caller]
    pub(crate) fn result(&self, call: CallId) -> Object {
        self.outcome(call).expect("the call is still going").unwrap()
    }

    #[track_caller]
    pub(crate) fn error(&self, call: CallId) -> Error {
        self.outcome(call).expect("the call is still going").unwrap_err()
    }

    pub(crate) fn asks(&self) -> Vec<Ask> {
        self.events
            .iter()
            .filter_map(|event| if let Event::Ask(ask) = event { Some(ask.clone()) } else { None })
            .collect()
    }

    pub(crate) fn era(&self) -> Option<Era> {
        self.session.server().map(|server| server.version.era())
    }
}
