//! A session on a link in virtual time, with the test as the server and the checker watching.

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;
use http::{Request, Response};
use mcp_http::{
    Cancellation, Canceller, Endpoint, Error, Json, Limits, Object,
    client::{Action, FetchId, Incoming, Link},
    types::Implementation,
};
use mcp_session::{
    CallId, Input, Time,
    client::{CallOptions, Event, LinkId, Options},
};
use mcp_testkit::{Checker, Timeline, Violation, WatchedClient};

pub(crate) const URL: &str = "http://mcp.test/v1/mcp";
pub(crate) const DISCOVERED: &str =
    r#"{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}"#;
pub(crate) const INITIALIZED: &str = r#"{"protocolVersion":"2025-11-25","capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"s","version":"1"}}"#;
pub(crate) const JSON: (&str, &str) = ("content-type", "application/json");
pub(crate) const SSE: (&str, &str) = ("content-type", "Text/Event-Stream; charset=utf-8");

pub(crate) struct Rig {
    pub now: Time,
    pub session: WatchedClient,
    checker: Option<Checker>,
    pub events: Vec<Event>,
    endpoint: Endpoint,
    limits: Limits,
    link: Option<(LinkId, Link)>,
    sent: VecDeque<Sent>,
    stopped: Vec<FetchId>,
    pub withheld: Vec<FetchId>,
}

#[derive(Debug)]
pub(crate) struct Sent {
    pub id: FetchId,
    pub request: Request<Bytes>,
    pub body: Json,
}

impl Sent {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.request.headers().get(name).map(|value| value.to_str().unwrap())
    }

    pub(crate) fn result(&self, result: &str) -> String {
        format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, self.body["id"])
    }

    pub(crate) fn error(&self, code: i64) -> String {
        let id = &self.body["id"];
        format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":{code},"message":"no"}}}}"#)
    }
}

pub(crate) fn endpoint() -> Endpoint {
    Endpoint::new(URL).unwrap()
}

impl Drop for Rig {
    fn drop(&mut self) {
        if let Some(checker) = self.checker.take().filter(|_| !std::thread::panicking()) {
            checker.verdict().unwrap();
        }
    }
}

impl Rig {
    /// A client that has begun to connect.
    pub(crate) fn new(endpoint: Endpoint) -> Self {
        Self::with_limits(endpoint, Limits::default())
    }

    pub(crate) fn with_limits(endpoint: Endpoint, limits: Limits) -> Self {
        let (checker, mut options) = (Checker::new(), Options::new(Implementation::new("rig")));
        options.memory_budget = limits.budget().into();
        let session = WatchedClient::new(&checker, options, 1);
        let checker = Some(checker);
        let (now, events, link, sent, stopped, withheld) = Default::default();
        let mut rig =
            Self { now, session, checker, events, endpoint, limits, link, sent, stopped, withheld };
        rig.session.connect(now);
        rig.settle();
        rig
    }

    pub(crate) fn modern() -> Self {
        Self::new(endpoint()).discovered()
    }

    pub(crate) fn discovered(mut self) -> Self {
        let probe = self.expect("server/discover");
        self.reply(&probe, DISCOVERED);
        self
    }

    /// In the session `one`, with its GET not yet answered.
    pub(crate) fn legacy_listening() -> (Self, Sent) {
        let mut rig = Self::new(endpoint());
        let probe = rig.expect("server/discover");
        rig.respond(&probe, 400, &[], "");
        let get = rig.greet("one");
        (rig, get)
    }

    /// In the session `one`, with no GET stream.
    pub(crate) fn legacy() -> Self {
        let (mut rig, get) = Self::legacy_listening();
        rig.respond(&get, 405, &[], "");
        rig
    }

    /// Plays a legacy handshake, and gives the GET that follows.
    pub(crate) fn greet(&mut self, session: &str) -> Sent {
        let hello = self.expect("initialize");
        assert_eq!(hello.header("mcp-session-id"), None);
        self.respond(&hello, 200, &[JSON, ("mcp-session-id", session)], &hello.result(INITIALIZED));
        let done = self.expect("notifications/initialized");
        self.expect_nothing();
        self.respond(&done, 202, &[], "");
        self.expect("GET")
    }

    pub(crate) fn enable_withhold(&mut self) {
        self.link.iter_mut().for_each(|(_, link)| link.enable_withhold());
    }

    pub(crate) fn start(&mut self, method: &str, params: Object) -> CallId {
        let id = self.session.call(self.now, method, params, CallOptions::default());
        self.settle();
        id
    }

    pub(crate) fn call(&mut self) -> CallId {
        self.start("tools/call", Object::new().with("name", "work"))
    }

    pub(crate) fn cancel(&mut self, call: CallId) {
        self.session.cancel(self.now, call, Cancellation::new(Canceller::Caller, "enough"));
        self.settle();
    }

    pub(crate) fn close(&mut self) {
        self.session.close(self.now, Cancellation::closed());
        self.settle();
    }

    /// The next request, which must have this JSON-RPC method, or without one this HTTP method.
    #[track_caller]
    pub(crate) fn expect(&mut self, method: &str) -> Sent {
        let sent = self.sent.pop_front().unwrap_or_else(|| panic!("no {method} was sent"));
        assert_eq!(sent.body["method"].as_str().unwrap_or(sent.request.method().as_str()), method);
        sent
    }

    pub(crate) fn take_sent(&mut self) -> impl Iterator<Item = Sent> {
        self.sent.drain(..)
    }

    pub(crate) fn verdict(mut self) -> Result<Timeline, Violation> {
        self.checker.take().unwrap().verdict()
    }

    #[track_caller]
    pub(crate) fn expect_nothing(&self) {
        assert!(self.sent.is_empty(), "{:?}", self.sent);
    }

    /// Lets time pass until a request is made, and says how long that took.
    #[track_caller]
    pub(crate) fn await_request(&mut self, method: &str) -> (Duration, Sent) {
        let start = self.now;
        while self.sent.is_empty() {
            self.now = self.next_timer().expect("nothing is due").max(self.now);
            self.tick();
        }
        (self.now.since(start), self.expect(method))
    }

    pub(crate) fn pass(&mut self, time: Duration) {
        let end = self.now + time;
        while let Some(due) = self.next_timer().filter(|due| *due <= end) {
            self.now = due.max(self.now);
            self.tick();
        }
        self.now = end;
    }

    pub(crate) fn head(&mut self, sent: &Sent, status: u16, headers: &[(&str, &str)]) {
        let builder = Response::builder().status(status);
        let builder = headers.iter().fold(builder, |builder, it| builder.header(it.0, it.1));
        self.feed(sent, Incoming::head(builder.body(()).unwrap(), None));
    }

    pub(crate) fn data(&mut self, sent: &Sent, data: impl AsRef<[u8]>) {
        self.feed(sent, Incoming::Data(Bytes::copy_from_slice(data.as_ref())));
    }

    pub(crate) fn respond(
        &mut self,
        sent: &Sent,
        status: u16,
        headers: &[(&str, &str)],
        body: &str,
    ) {
        self.head(sent, status, headers);
        self.data(sent, body);
        self.feed(sent, Incoming::End);
    }

    pub(crate) fn reply(&mut self, sent: &Sent, result: &str) {
        self.respond(sent, 200, &[JSON], &sent.result(result));
    }

    pub(crate) fn feed(&mut self, sent: &Sent, incoming: Incoming) {
        if let Some((_, link)) = &mut self.link {
            link.handle(self.now, sent.id, incoming);
        }
        self.settle();
    }

    /// Gives the session an input as if from the link.
    pub(crate) fn inject(&mut self, input: Input) {
        self.session.handle(self.now, self.link.as_ref().unwrap().0, input);
        self.settle();
    }

    pub(crate) fn outcome(&self, call: CallId) -> Option<Result<Object, Error>> {
        self.events.iter().find_map(|event| match event {
            Event::Finished(id, outcome) if *id == call => Some(outcome.clone()),
            _ => None,
        })
    }

    #[track_caller]
    pub(crate) fn result(&self, call: CallId) -> Object {
        self.outcome(call).expect("the call has not ended").unwrap()
    }

    #[track_caller]
    pub(crate) fn error(&self, call: CallId) -> Error {
        self.outcome(call).expect("the call has not ended").unwrap_err()
    }

    /// Checks that a call made now is sent, and gets its answer.
    #[track_caller]
    pub(crate) fn assert_serves(&mut self) -> Sent {
        let call = self.call();
        let sent = self.expect("tools/call");
        self.reply(&sent, r#"{"n":1}"#);
        assert_eq!(self.result(call)["n"].as_u64(), Some(1));
        sent
    }

    pub(crate) fn was_stopped(&self, sent: &Sent) -> bool {
        self.stopped.contains(&sent.id)
    }

    pub(crate) fn is_closed(&self) -> bool {
        matches!(self.events.last(), Some(Event::Closed(_)))
    }

    pub(crate) fn entries(&self) -> usize {
        self.link.as_ref().map_or(0, |(_, link)| link.entries())
    }

    fn next_timer(&self) -> Option<Time> {
        let link = self.link.as_ref().and_then(|(_, link)| link.poll_timeout());
        link.into_iter().chain(self.session.poll_timeout()).min()
    }

    fn tick(&mut self) {
        self.link.iter_mut().for_each(|(_, link)| link.handle_timeout(self.now));
        self.session.handle_timeout(self.now);
        self.settle();
    }

    pub(crate) fn settle(&mut self) {
        while self.step() {}
    }

    fn step(&mut self) -> bool {
        let now = self.now;
        if let Some(event) = self.session.poll_event() {
            match (&event, &mut self.link) {
                (Event::Connect(id), _) => {
                    let mut link = Link::new(self.endpoint.clone(), self.limits, 1);
                    link.pay_from(self.session.share());
                    self.session.handle_opened(now, *id, link.traits());
                    self.link = Some((*id, link));
                }
                (Event::Disconnect(_), Some((_, link))) => {
                    while let Some(transmit) = self.session.poll_transmit(now) {
                        link.send(now, transmit);
                    }
                    link.close(now);
                }
                _ => {}
            }
            self.events.push(event);
            return true;
        }
        let Some((id, link)) = &mut self.link else { return false };
        if let Some(action) = link.poll_action() {
            match action {
                Action::Start(id, request) => {
                    let body = str::from_utf8(request.body()).unwrap().parse().unwrap_or_default();
                    self.sent.push_back(Sent { id, request: *request, body });
                }
                Action::Stop(id) => self.stopped.push(id),
                Action::Withhold(id) => self.withheld.push(id),
                other => panic!("{other:?}"),
            }
        } else if let Some(input) = link.poll_input() {
            self.session.handle(now, *id, input);
        } else if let Some(transmit) =
            link.has_room().then(|| self.session.poll_transmit(now)).flatten()
        {
            link.send(now, transmit);
        } else {
            return false;
        }
        true
    }
}
