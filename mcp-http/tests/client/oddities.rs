//! The ways in which real servers, and the proxies before them, depart from the specification.

use std::time::Duration;

use mcp_http::{Endpoint, Flavor, Object, client::Incoming};

use crate::rig::*;

#[test]
fn handshake_ends_whatever_answers_its_notification_and_its_get() {
    let plain = ("content-type", "text/plain; charset=UTF-8");
    let reply = r#"{"jsonrpc":"2.0","id":null,"result":{}}"#;
    for (status, headers, body) in [
        (204, &[][..], ""),
        (200, &[], ""),
        (202, &[plain], "Accepted"),
        (200, &[JSON], reply),
        (400, &[], "Bad Request"),
    ] {
        let mut rig = Rig::new(endpoint());
        let probe = rig.expect("server/discover");
        rig.respond(&probe, 400, &[], "");
        let hello = rig.expect("initialize");
        rig.reply(&hello, INITIALIZED);
        for method in ["notifications/initialized", "GET"] {
            let sent = rig.expect(method);
            rig.respond(&sent, status, headers, body);
        }
        rig.assert_serves();
    }
}

#[test]
fn reply_whose_event_is_never_finished_arrives_whether_or_not_its_stream_ends() {
    for (tail, ends) in [("", false), ("\n", false), ("", true), ("\r\n", true)] {
        for mut rig in [Rig::modern(), Rig::legacy()] {
            let (call, sent) = (rig.call(), rig.expect("tools/call"));
            let event = format!("data: {}{tail}", sent.result(r#"{"a":{}}"#));
            let (start, rest) = event.split_at(event.find('}').unwrap() + 1);
            rig.head(&sent, 200, &[SSE]);
            rig.data(&sent, start);
            rig.pass(Duration::from_secs(5));
            assert!(rig.outcome(call).is_none());
            rig.data(&sent, rest);
            if ends {
                rig.feed(&sent, Incoming::End)
            } else {
                rig.pass(Duration::from_secs(1))
            }
            assert_eq!(rig.result(call)["a"].to_string(), "{}");
            rig.pass(Duration::from_secs(1));
            assert_eq!(rig.entries(), 0);
        }
    }
}

#[test]
fn reply_is_its_calls_although_its_id_became_a_string_or_zero() {
    for (id, kind) in [("\"ID\"", JSON), ("\"ID\"", SSE), ("0", JSON)] {
        let mut rig = Rig::legacy();
        let (call, sent) = (rig.call(), rig.expect("tools/call"));
        let id = id.replace("ID", &sent.body["id"].to_string());
        let reply = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"n":1}}}}"#);
        let body = if kind == SSE { format!("data: {reply}\n\n") } else { reply };
        rig.respond(&sent, 200, &[kind], &body);
        assert_eq!(rig.result(call)["n"].as_u64(), Some(1));
    }
}

#[test]
fn only_a_ping_may_be_answered_with_an_empty_list_or_string() {
    for result in ["[]", "\"\"", "null"] {
        let mut rig = Rig::legacy();
        let (call, sent) = (rig.start("ping", Object::new()), rig.expect("ping"));
        rig.reply(&sent, result);
        assert_eq!(rig.result(call), Object::new(), "{result}");
    }
    let mut rig = Rig::legacy();
    let (call, sent) = (rig.call(), rig.expect("tools/call"));
    rig.reply(&sent, "[]");
    assert!(rig.error(call).to_string().contains("must be an object"));
}

#[test]
fn list_whose_last_cursor_is_null_or_empty_ends_with_each_tool_once() {
    for (cursor, requests) in [("null", 1), ("\"\"", 2)] {
        let mut rig = Rig::legacy();
        let call = rig.start("tools/list", Object::new());
        for _ in 0..requests {
            let sent = rig.expect("tools/list");
            rig.reply(&sent, &format!(r#"{{"tools":[{{"name":"a"}}],"nextCursor":{cursor}}}"#));
        }
        assert_eq!(rig.result(call)["tools"].to_string(), r#"[{"name":"a"}]"#);
    }
}

#[test]
fn session_that_is_refused_with_400_is_renewed() {
    let error = r#"{"jsonrpc":"2.0","error":{"code":-32000,"message":"Bad Request: Server not initialized"},"id":null}"#;
    for body in [&*format!("event: message\ndata: {error}\n\n"), "Invalid session ID\n"] {
        let mut rig = Rig::legacy();
        let (call, sent) = (rig.call(), rig.expect("tools/call"));
        rig.respond(&sent, 400, &[], body);
        let get = rig.greet("two");
        rig.respond(&get, 405, &[], "");
        let again = rig.expect("tools/call");
        rig.reply(&again, "{}");
        rig.result(call);
    }
}

#[test]
fn server_that_does_not_know_of_the_tls_before_it_is_followed_without_leaving_tls() {
    for (url, target, followed) in [
        ("https://mcp.test/mcp/", "http://mcp.test/mcp", Some("https://mcp.test/mcp")),
        ("https://mcp.test:8443/a", "http://mcp.test:8443/a/", Some("https://mcp.test:8443/a/")),
        ("https://mcp.test/mcp/", "http://mcp.test:8000/mcp", None),
        ("https://mcp.test:8443/mcp/", "http://mcp.test/mcp", None),
        ("https://mcp.test/mcp/", "http://other.test/mcp", None),
    ] {
        let mut rig = Rig::new(Endpoint::new(url).unwrap()).discovered();
        let (_, sent) = (rig.call(), rig.expect("tools/call"));
        rig.respond(&sent, 307, &[("location", target)], "");
        let again = rig.take_sent().next().map(|it| it.request.uri().to_string());
        assert_eq!(again.as_deref(), followed);
    }
}

#[test]
fn endpoint_event_may_follow_keep_alives() {
    let mut rig = Rig::new(endpoint().flavor(Flavor::Sse));
    let stream = rig.expect("GET");
    rig.head(&stream, 200, &[SSE]);
    rig.data(&stream, ":keep-alive\n\nevent: ping\ndata: \n\nevent: endpoint\ndata: /messages\n\n");
    assert_eq!(rig.expect("initialize").request.uri(), "http://mcp.test/messages");
}
