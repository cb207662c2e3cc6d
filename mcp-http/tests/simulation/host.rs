//! A whole HTTP server made of the pure machines, whose handlers only pretend to work.

use std::{collections::BTreeMap, error::Error, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Method, Request, Response};
use mcp_http::server::machine::{
    Link, Options, Refusal, Reply, ReplyId, Route, SessionId, Sessions,
};
use mcp_proto::{
    Limits, Object, Packet, RpcError, method,
    types::{Change, Implementation, Progress, ToolResult},
};
use mcp_session::{
    CallId, Input, Time,
    server::{self, Event, Offer, Outcome, Run, StateKey},
};
use mcp_testkit::{Checker, WatchedServer};

pub(crate) fn pick<T: Copy>(byte: u8, choices: &[T]) -> T {
    choices[usize::from(byte) % choices.len()]
}

/// A span on either side of each of the server's deadlines.
pub(crate) fn span(byte: u8) -> Duration {
    Duration::from_millis(pick(byte, &[0, 1, 249, 251, 600, 3000, 16_000, 40_000]))
}

/// A response that is under way. It holds the machine to the grammar of [`Reply`].
pub(crate) struct Answer {
    whole: Option<Response<Bytes>>,
    from: Option<(usize, ReplyId)>,
    began: bool,
    /// It had nothing more, and has not been said to be readable since.
    asleep: Option<u64>,
}

struct Served {
    link: Link,
    session: WatchedServer,
    checker: Checker,
    id: Option<SessionId>,
    /// For each handler: when it next reports, when it is done, and its result.
    jobs: BTreeMap<CallId, (Time, Time, Object)>,
    wake_ups: BTreeMap<ReplyId, u64>,
    closed: bool,
}

pub(crate) struct Host {
    options: Arc<Options>,
    sessions: Sessions<usize>,
    links: Vec<Served>,
    /// The `job` argument of each call that has had its effect.
    pub(crate) effects: Vec<u64>,
}

impl Host {
    pub(crate) fn new(options: Options) -> Self {
        let sessions = Sessions::new(&options);
        Self { options: Arc::new(options), sessions, links: Vec::new(), effects: Vec::new() }
    }

    pub(crate) fn accept(&mut self, now: Time, request: Request<Bytes>) -> Answer {
        let (whole, from) = match self.dispatch(now, request) {
            Ok(Ok(from)) => (None, Some(from)),
            Ok(Err(response)) => (Some(response), None),
            Err(refusal) => (Some(refusal.into()), None),
        };
        Answer { whole, from, began: false, asleep: None }
    }

    fn dispatch(
        &mut self,
        now: Time,
        request: Request<Bytes>,
    ) -> Result<Result<(usize, ReplyId), Response<Bytes>>, Refusal> {
        let (head, body) = request.into_parts();
        if let Some(response) = self.options.screen(&head) {
            return Ok(Err(response));
        } else if head.method != Method::POST {
            let index = *self.sessions.get(Route::session(&head)?, None)?;
            let link = &mut self.links[index].link;
            let is_get = head.method == Method::GET;
            return Ok(if is_get {
                Ok((index, link.get(now, &head.headers)))
            } else {
                Err(link.delete())
            });
        }
        let packet = Packet::decode(&body, &Limits::default());
        let index = match Route::of(&head, &packet, |_| None)? {
            Route::Session(id) => *self.sessions.get(id, None)?,
            Route::Single => self.add(now, None),
            Route::Open => {
                let id = SessionId::new((self.links.len() as u128).to_le_bytes());
                let idle_since = |index: &usize| self.links[*index].link.idle_since();
                if let Some(index) = self.sessions.insert(id, None, self.links.len(), idle_since)? {
                    self.links[index].link.delete();
                }
                self.add(now, Some(id))
            }
            other => panic!("{other:?}"),
        };
        Ok(Ok((index, self.links[index].link.post(now, Arc::new(head), packet))))
    }

    fn add(&mut self, now: Time, id: Option<SessionId>) -> usize {
        let (checker, mut offer, options) =
            (Checker::new(), Offer::default(), self.options.clone());
        offer.tools = true;
        let settings = server::Options::new(Implementation::new("host"), StateKey::new([0; 32]));
        self.links.push(Served {
            link: id.map_or(Link::single(options.clone()), |id| Link::session(options, id)),
            session: WatchedServer::new(&checker, now, Arc::new(settings), offer),
            checker,
            id,
            jobs: BTreeMap::new(),
            wake_ups: BTreeMap::new(),
            closed: false,
        });
        self.links.len() - 1
    }

    pub(crate) fn poll(&mut self, now: Time, answer: &mut Answer) -> Option<Reply> {
        let Some((index, id)) = answer.from else { return answer.whole.take().map(Reply::Whole) };
        let served = &mut self.links[index];
        while let Some(readable) = served.link.poll_readable() {
            *served.wake_ups.entry(readable).or_default() += 1;
        }
        let wake_ups = served.wake_ups.get(&id).copied().unwrap_or(0);
        let Some(reply) = served.link.poll_reply(now, id) else {
            answer.asleep = Some(wake_ups);
            return None;
        };
        assert_ne!(answer.asleep.take(), Some(wake_ups), "a reader was not woken");
        let is_head = matches!(reply, Reply::Whole(_) | Reply::Head(_));
        assert_ne!(
            std::mem::replace(&mut answer.began, true),
            is_head,
            "{reply:?} is out of order"
        );
        Some(reply)
    }

    pub(crate) fn disconnect(&mut self, now: Time, answer: Answer) {
        let Some((index, id)) = answer.from else { return };
        let Served { link, id: session, closed, .. } = &mut self.links[index];
        let had_input = link.has_input();
        link.disconnect(now, id);
        assert!(session.is_none() || link.has_input() == had_input, "a legacy session was told");
        if session.is_none() && !*closed {
            self.settle(now);
            assert!(self.links[index].closed, "a modern call outlived its client");
        }
    }

    /// The credentials of an answer's request run out at `end`.
    pub(crate) fn authorize_until(&mut self, answer: &Answer, end: Time) {
        if let Some((index, id)) = answer.from {
            self.links[index].link.authorize_until(id, end);
        }
    }

    pub(crate) fn announce(&mut self) {
        self.open_links().for_each(|it| it.session.announce(&Change::Tools, None));
    }

    /// As a restart does.
    pub(crate) fn forget_sessions(&mut self) {
        self.open_links().filter(|it| it.id.is_some()).for_each(|it| drop(it.link.delete()));
    }

    pub(crate) fn shut_down(&mut self, now: Time) {
        self.open_links().for_each(|it| it.session.shutdown(now));
    }

    fn open_links(&mut self) -> impl Iterator<Item = &mut Served> {
        self.links.iter_mut().filter(|it| !it.closed)
    }

    /// Lets each link do one thing. False if none could.
    pub(crate) fn step(&mut self, now: Time) -> bool {
        let mut moved = false;
        for served in self.links.iter_mut().filter(|it| !it.closed) {
            moved |= served.step(now, &mut self.effects);
            served.id.filter(|_| served.closed).and_then(|id| self.sessions.remove(id));
        }
        moved
    }

    pub(crate) fn settle(&mut self, now: Time) {
        assert!(!(0..100_000).all(|_| self.step(now)), "the server never comes to rest");
    }

    pub(crate) fn poll_timeout(&self) -> Option<Time> {
        let open = self.links.iter().filter(|it| !it.closed);
        open.flat_map(|it| {
            let jobs = it.jobs.values().map(|job| job.0);
            jobs.chain(it.link.poll_timeout()).chain(it.session.poll_timeout())
        })
        .min()
    }

    /// Once every client has gone: lets all time pass, and checks that nothing is left.
    pub(crate) fn finish(mut self, mut now: Time) -> Result<(), Box<dyn Error>> {
        for _ in 0..10_000 {
            self.settle(now);
            let Some(next) = self.poll_timeout() else { break };
            now = next;
        }
        for served in &self.links {
            served.session.expect_quiet();
            served.checker.verdict()?;
            assert!(served.closed && served.link.entries() == 0, "{:#?}", served.link);
        }
        assert_eq!(self.sessions.count(), 0);
        Ok(())
    }
}

impl Served {
    fn step(&mut self, now: Time, effects: &mut Vec<u64>) -> bool {
        let is_due = |time: Option<Time>| time.is_some_and(|time| time <= now);
        if let Some(event) = self.session.poll_event() {
            match event {
                Event::Run(run) => self.start(now, run, effects),
                Event::Cancelled(id, _) | Event::Abort(id) if self.jobs.remove(&id).is_some() => {
                    self.session.finish(now, id, Outcome::Error(RpcError::internal("cancelled")));
                }
                Event::Closed => {
                    std::iter::from_fn(|| self.session.poll_transmit())
                        .for_each(|transmit| self.link.send(now, transmit));
                    self.link.close(now);
                }
                _ => {}
            }
        } else if let Some(input) = self.link.poll_input(now) {
            self.closed = matches!(input, Input::Closed(_));
            self.session.handle(now, input);
        } else if self.link.has_room()
            && let Some(transmit) = self.session.poll_transmit()
        {
            self.link.send(now, transmit);
        } else if is_due(self.link.poll_timeout()) {
            self.link.handle_timeout(now);
        } else if is_due(self.session.poll_timeout()) {
            self.session.handle_timeout(now);
        } else if let Some((&id, (due, done, result))) =
            self.jobs.iter_mut().find(|it| it.1.0 <= now)
        {
            if now < *done {
                *due = (*done).min(now + Duration::from_secs(2));
                self.session.progress(id, Progress::new(now.since(Time::ZERO).as_millis()));
            } else {
                self.session.finish(now, id, Outcome::Result(result.clone()));
                self.jobs.remove(&id);
            }
        } else {
            return false;
        }
        true
    }

    /// Any tool takes `ms` and gives its arguments back. `ask` has a question first.
    fn start(
        &mut self,
        now: Time,
        Run { id, request, mut inputs, .. }: Run,
        effects: &mut Vec<u64>,
    ) {
        let params = request.params();
        let form = Object::new().with("message", "Go on?").with("requestedSchema", Object::new());
        let asked =
            (params["name"] == "ask").then(|| inputs.ask(&request, "go", method::ELICIT, form));
        let outcome = match (request.method(), asked) {
            (method::LIST_TOOLS, _) => {
                Outcome::Result(Object::new().with("tools", Vec::<Object>::new()))
            }
            (_, Some(Ok(None))) => Outcome::Ask(inputs),
            (_, Some(Err(error))) => Outcome::Error(error),
            _ => {
                let given = &params["arguments"];
                effects.extend(given["job"].as_u64());
                let time = Duration::from_millis(given["ms"].as_u64().unwrap_or(0).min(40_000));
                self.jobs.insert(id, (now, now + time, ToolResult::from(given.to_string()).into()));
                return;
            }
        };
        self.session.finish(now, id, outcome);
    }
}
