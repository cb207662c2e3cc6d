//! What becomes of a key or a token that the server quotes.

use mcp_http::{Endpoint, Object, client::Incoming};
use mcp_session::CallId;

use crate::rig::*;

const KEY: &str = "key/of+the-user";
const TOKEN: &str = "token/of+the-stack";

fn rig() -> Rig {
    let endpoint = endpoint().header("X-Key", KEY).unwrap();
    let endpoint = endpoint.header("Content-Type", "application/json").unwrap();
    assert!(!format!("{endpoint:?}").contains(KEY) && !format!("{endpoint:?}").contains("v1"));
    Rig::new(endpoint).discovered()
}

/// A call that carried the token, and whose response has the body that `body` makes.
fn answered(rig: &mut Rig, status: u16, is_stream: bool, body: impl Fn(&Sent) -> String) -> CallId {
    let (call, sent) = (rig.call(), rig.expect("tools/call"));
    let (name, kind) = if is_stream { SSE } else { JSON };
    let response = http::Response::builder().status(status).header(name, kind).body(()).unwrap();
    rig.feed(&sent, Incoming::head(response, format!("Bearer {TOKEN}").try_into().ok()));
    rig.data(&sent, if is_stream { format!("data: {}\n\n", body(&sent)) } else { body(&sent) });
    rig.feed(&sent, Incoming::End);
    call
}

fn error(sent: &Sent, id: bool, members: &str) -> String {
    let id = if id { sent.body["id"].to_string() } else { "null".into() };
    format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{{{members}}}}}"#)
}

#[test]
fn secrets_in_a_refusal_are_blanked_and_plain_headers_are_not() {
    let mut rig = rig();
    let call = answered(&mut rig, 403, false, |_| format!("bad {KEY}, {TOKEN}, application/json"));
    assert!(rig.error(call).to_string().ends_with("bad [redacted], [redacted], application/json"));
}

#[test]
fn a_key_in_the_url_is_blanked_in_a_page_that_quotes_the_path() {
    let target = "/streamable/0123456789abcdefghij/mcp?key=klmnopqrst0123456789";
    let mut rig =
        Rig::new(Endpoint::new(&format!("http://mcp.test{target}")).unwrap()).discovered();
    let call = answered(&mut rig, 404, false, |_| format!("Cannot POST {target}"));
    let error = rig.error(call).to_string();
    assert!(error.ends_with("POST /streamable/[redacted]/mcp?key=[redacted]"), "{error}");
}

#[test]
fn secrets_in_an_error_are_blanked_however_it_comes_and_is_escaped() {
    let plain = format!("{KEY} {TOKEN}");
    for quoted in [plain.replace('/', r"\/").replace('+', r"\u002B"), plain] {
        let members =
            format!(r#""code":1,"message":"{quoted}","data":[{{"{quoted}":"{quoted}"}}]"#);
        for (status, is_stream, id) in
            [(200, false, true), (200, true, true), (400, false, true), (500, false, false)]
        {
            let mut rig = rig();
            let call = answered(&mut rig, status, is_stream, |sent| error(sent, id, &members));
            let all = format!("{:?} {:?}", rig.error(call).rpc(), rig.events);
            assert!(all.contains("[redacted] [redacted]") && !all.contains("the-"), "{all}");
        }
    }
}

#[test]
fn secrets_in_a_failed_tool_a_log_or_a_broken_message_are_blanked() {
    let content = format!(r#""content":[{{"type":"text","text":"{KEY} {TOKEN}"}}]"#);
    let log = format!(
        r#"{{"jsonrpc":"2.0","method":"notifications/message","params":{{"level":"error","data":"{KEY} {TOKEN}"}}}}"#
    );
    let bodies: [&dyn Fn(&Sent) -> String; 3] = [
        &|sent| sent.result(&format!(r#"{{{content},"isError":true}}"#)),
        &|_| log.clone(),
        &|_| format!("Traceback: {KEY} {TOKEN}"),
    ];
    for (body, is_stream) in bodies.iter().flat_map(|body| [(body, false), (body, true)]) {
        let mut rig = rig();
        answered(&mut rig, 200, is_stream, body);
        let all = format!("{:?}", rig.events);
        assert!(all.contains("[redacted] [redacted]") && !all.contains("the-"), "{all}");
    }
}

/// The value of a header may be no secret at all, such as the name of a project.
#[test]
fn a_result_loses_the_token_but_keeps_the_value_of_a_header() {
    let mut rig = rig();
    let result = format!(r#"{{"text":"{KEY} {TOKEN}"}}"#);
    let call = answered(&mut rig, 200, false, |sent| sent.result(&result));
    assert_eq!(rig.result(call), Object::new().with("text", format!("{KEY} [redacted]")));

    // With HTTP+SSE, too, a reply comes on another response than the one that had the token.
    let (call, sent) = (rig.call(), rig.expect("tools/call"));
    rig.reply(&sent, &result);
    assert_eq!(rig.result(call), Object::new().with("text", format!("{KEY} [redacted]")));
}
