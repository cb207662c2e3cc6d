//! The server against a client that sends anything, reads when it likes and leaves when it likes.

use std::{error::Error, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Request};
use mcp_http::server::{
    Identity,
    machine::{Options, PendingRequest, Reply},
};
use mcp_proto::{Limits, Packet};
use mcp_session::Time;

use crate::host::{Answer, Host, pick, span};

const META: &str = r#""io.modelcontextprotocol/protocolVersion":"2026-07-28",
    "io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}"#;

/// Each record of four bytes is one thing that the client does.
pub(crate) fn play(script: &[u8]) -> Result<(), Box<dyn Error>> {
    let Some((setup, records)) = script.as_chunks::<4>().0.split_first() else { return Ok(()) };
    let mut options = Options::default();
    options.max_sessions = pick(setup[0], &[10, 1, 2]);
    options.replay_size = pick(setup[1], &[1 << 20, 0, 600]);
    options.stream_lifetime = pick(setup[2], &[Duration::MAX, Duration::from_secs(1)]);
    options.idle_timeout = Duration::from_secs(pick(setup[3], &[1800, 10]));
    options.max_streams = pick(setup[0] / 3, &[100, 100, 3]);
    let mut client = Client {
        token_life: pick(setup[2] / 2, &[None, Some(1), Some(20)]).map(Duration::from_secs),
        options: options.clone(),
        ..Client::default()
    };
    let (mut host, mut now) = (Host::new(options), Time::ZERO);

    // Most of what can go wrong needs a session.
    for &[op, a, b, c] in [[0, 0, 0, setup[3] / 2], [6, 0, 0, 0]].iter().chain(records) {
        let chosen = usize::from(a) % client.open.len().max(1);
        match op % 12 {
            0..=3 => client.send(&mut host, now, [op / 12, a, b, c]),
            4 if chosen < client.open.len() => {
                host.disconnect(now, client.open.remove(chosen).answer)
            }
            5 if b % 2 == 1 => client.send_rest(&mut host, now, c),
            5 => _ = host.step(now),
            6 | 7 => {
                host.settle(now);
                client.read(&mut host, now);
            }
            8 | 9 => {
                now = now + span(a);
                host.settle(now);
            }
            10 => host.announce(),
            11 if a % 8 == 7 => host.router.drain(),
            _ => client.read(&mut host, now),
        }
        assert_eq!(host.router.open_streams(), client.open.len());
    }
    // A shutdown must end every response, and the body's deadline every request that is stuck.
    host.router.drain();
    for _ in 0..3 {
        host.settle(now);
        now = now + Duration::from_secs(10);
        host.settle(now);
        client.read(&mut host, now);
    }
    assert_eq!(client.open.len(), 0, "a response never ends");
    host.finish(now)
}

#[derive(Default)]
struct Client {
    options: Options,
    token_life: Option<Duration>,
    open: Vec<Open>,
    sessions: Vec<HeaderValue>,
    event_ids: Vec<String>,
}

/// A request whose response has not ended.
struct Open {
    answer: Answer,
    /// The part of its body that has not been sent.
    rest: Bytes,
    since: Time,
    principal: Option<&'static str>,
    /// It came to a server that was full, or is a call that came to one that was stopping.
    is_unwelcome: bool,
}

impl Open {
    fn check_route(&self, host: &Host) {
        if let Some(principal) = host.principal_of(&self.answer) {
            assert_eq!(principal, self.principal, "a request reached another principal's link");
            assert!(!self.is_unwelcome, "a request was let in that should have been refused");
        }
    }
}

impl Client {
    fn send(&mut self, host: &mut Host, now: Time, [oddity, kind, which, detail]: [u8; 4]) {
        let mut request = self.request(oddity, kind, which, detail);
        let principal = if oddity == 15 { Some("bob") } else { self.token_life.map(|_| "ann") };
        if let Some(name) = principal {
            let life = self.token_life.unwrap_or(Duration::MAX);
            request.extensions_mut().insert(Identity::new(name).valid_for(life));
        }
        let placed = self
            .open
            .iter()
            .filter(|it| !it.answer.is_routed() || host.principal_of(&it.answer).is_some())
            .count();
        let is_unwelcome =
            placed >= self.options.max_streams || (host.router.is_draining() && kind % 16 <= 6);
        let (answer, rest) = if matches!(oddity, 12..=14) {
            let (head, mut rest) = request.into_parts();
            let (mut answer, start) = (host.accept_head(now, head), rest.split_to(rest.len() / 2));
            host.feed(now, &mut answer, |request| request.handle_data(start));
            (answer, rest)
        } else {
            (host.accept(now, request), Bytes::new())
        };
        let open = Open { answer, rest, since: now, principal, is_unwelcome };
        open.check_route(host);
        self.open.push(open);
    }

    /// Ends the body of the oldest request that is still being sent, well or badly.
    fn send_rest(&mut self, host: &mut Host, now: Time, how: u8) {
        let Some(open) = self.open.iter_mut().find(|it| !it.answer.is_routed()) else { return };
        if how % 4 == 3 {
            host.feed(now, &mut open.answer, PendingRequest::handle_error);
            open.is_unwelcome = true;
        } else {
            host.feed(now, &mut open.answer, |request| request.handle_data(open.rest.clone()));
            host.feed(now, &mut open.answer, PendingRequest::handle_end);
        }
        assert!(open.answer.is_routed());
        open.check_route(host);
    }

    fn request(&self, oddity: u8, kind: u8, which: u8, detail: u8) -> Request<Bytes> {
        let version = pick(detail, &["2025-11-25", "2025-03-26", "2025-06-18"]);
        let (id, ms) = (detail % 4 + 1, span(detail / 4).as_millis());
        let tool = pick(detail / 32, &["work", "work", "ask"]);
        let call = |meta: &str| {
            format!(
                r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"{tool}",
                "arguments":{{"ms":{ms}}},"_meta":{{"progressToken":1{meta}}}}}}}"#
            )
        };
        let message = |rest: String| format!(r#"{{"jsonrpc":"2.0",{rest}}}"#);
        let cancel =
            message(format!(r#""method":"notifications/cancelled","params":{{"requestId":{id}}}"#));
        let (verb, modern, body) = match kind % 16 {
            0 => (
                "POST",
                None,
                message(format!(
                    r#""id":1,"method":"initialize","params":{{"protocolVersion":"{version}","capabilities":{{"elicitation":{{}}}}}}"#
                )),
            ),
            1..=4 => ("POST", None, call("")),
            5 => ("POST", Some("tools/call"), call(&format!(",{META}"))),
            6 => (
                "POST",
                Some("subscriptions/listen"),
                message(format!(
                    r#""id":1,"method":"subscriptions/listen","params":{{"notifications":{{"toolsListChanged":true}},"_meta":{{{META}}}}}"#
                )),
            ),
            7 => ("POST", None, cancel),
            8 => ("POST", None, message(format!(r#""id":{id},"result":{{"action":"accept"}}"#))),
            9 => ("POST", None, format!("[{},{cancel}]", pick(which, &[&call(""), &cancel]))),
            10 => ("POST", None, call("")[..usize::from(detail % 64)].into()),
            11..=14 => ("GET", None, String::new()),
            _ => ("DELETE", None, String::new()),
        };

        let recent = |count: usize| usize::from(which % 4) % count.max(1);
        let mut request =
            Request::builder().method(verb).header("content-type", "application/json");
        if let Some(session) = self.sessions.iter().rev().nth(recent(self.sessions.len())) {
            request = request.header("mcp-session-id", session);
        }
        if let Some(id) = self.event_ids.iter().rev().nth(usize::from(detail % 8)) {
            request = if kind % 16 == 11 { request } else { request.header("last-event-id", id) };
        }
        if let Some(method) = modern {
            request = (request.header("mcp-protocol-version", "2026-07-28"))
                .header("mcp-method", method)
                .header("mcp-name", tool);
        }
        let mut request = request.body(body.into()).unwrap();
        let name = ["mcp-session-id", "last-event-id", "mcp-protocol-version", "host", "accept"];
        if let Some(name) = name.get(usize::from(oddity).wrapping_sub(16)) {
            let odd = pick(which, &["0-99999", "2026-07-28", "é", "", "18446744073709551615-0"]);
            request.headers_mut().insert(*name, HeaderValue::from_bytes(odd.as_bytes()).unwrap());
        }
        request
    }

    fn read(&mut self, host: &mut Host, now: Time) {
        let is_message =
            |text: &[u8]| !matches!(Packet::decode(text, &Limits::default()), Packet::Malformed(_));
        self.open.retain_mut(|Open { answer, since, .. }| {
            let is_overdue = !answer.is_routed() && now.since(*since) >= self.options.read_timeout;
            while let Some(reply) = host.poll(now, answer) {
                match reply {
                    Reply::Whole(response) => {
                        assert_eq!(response.status() == 408, is_overdue);
                        assert!(response.body().is_empty() || is_message(response.body()));
                        self.sessions.extend(response.headers().get("mcp-session-id").cloned());
                        return false;
                    }
                    Reply::Head(_) => {}
                    Reply::Data(event) => {
                        let event = str::from_utf8(&event).unwrap().strip_suffix("\n\n").unwrap();
                        let field = |name| event.lines().find_map(|line| line.strip_prefix(name));
                        assert!(field("data: ").is_none_or(|data| is_message(data.as_bytes())));
                        self.event_ids.extend(field("id: ").map(String::from));
                    }
                    Reply::End => return false,
                    other => panic!("{other:?}"),
                }
            }
            true
        });
    }
}
