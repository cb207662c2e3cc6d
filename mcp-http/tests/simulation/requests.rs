//! The server against a client that sends anything, reads when it likes and leaves when it likes.

use std::{error::Error, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Request};
use mcp_http::server::machine::{Options, Reply};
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
    let token_life = pick(setup[2] / 2, &[None, Some(1), Some(20)]).map(Duration::from_secs);
    let mut client = Client::default();
    let (mut host, mut now) = (Host::new(options), Time::ZERO);

    // Most of what can go wrong needs a session.
    for &[op, a, b, c] in [[0, 0, 0, setup[3] / 2], [6, 0, 0, 0]].iter().chain(records) {
        let chosen = usize::from(a) % client.open.len().max(1);
        match op % 12 {
            0..=3 => {
                let answer = host.accept(now, client.request(op / 12, a, b, c));
                token_life.inspect(|life| host.authorize_until(&answer, now + *life));
                client.open.push(answer);
            }
            4 if chosen < client.open.len() => host.disconnect(now, client.open.remove(chosen)),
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
            11 if a % 8 == 7 => host.shut_down(now),
            _ => client.read(&mut host, now),
        }
    }
    // A shutdown must end every response.
    for _ in 0..2 {
        host.settle(now);
        host.shut_down(now);
        now = now + Duration::from_secs(10);
        host.settle(now);
        client.read(&mut host, now);
    }
    assert_eq!(client.open.len(), 0, "a response never ends");
    host.finish(now)
}

#[derive(Default)]
struct Client {
    open: Vec<Answer>,
    sessions: Vec<HeaderValue>,
    event_ids: Vec<String>,
}

impl Client {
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
        self.open.retain_mut(|answer| {
            while let Some(reply) = host.poll(now, answer) {
                match reply {
                    Reply::Whole(response) => {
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
