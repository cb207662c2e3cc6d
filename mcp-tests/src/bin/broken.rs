//! `broken [FAULT]` is a stdio server of both eras that is sound but for that one fault. It uses none
//! of the code under test.

use std::{
    io::{self, Read, Write},
    process::{self, Child, Command, Stdio},
    sync::Mutex,
    thread,
    time::Duration,
};

use serde_json::{Value, json};

/// The ids of the calls of `nap` that are running.
static NAPS: Mutex<Vec<Value>> = Mutex::new(Vec::new());
static ANSWERED: Mutex<Vec<Value>> = Mutex::new(Vec::new());
static WORKER: Mutex<Option<Child>> = Mutex::new(None);

fn fault() -> String {
    std::env::args().nth(1).unwrap_or_default()
}

fn has(name: &str) -> bool {
    fault() == name
}

fn is_napping() -> bool {
    !NAPS.lock().unwrap().is_empty()
}

fn linger() -> ! {
    loop {
        thread::park();
    }
}

fn main() {
    mcp_tests::end_within_a_minute();
    #[cfg(unix)]
    if has("daemon") {
        rustix::process::setsid().unwrap();
    }
    if has("daemon") || has("worker") {
        linger();
    }
    mcp_tests::on_term(terminated);
    if has("worker-outlives-term") {
        *WORKER.lock().unwrap() = Some(start("worker"));
    }

    let (mut pending, mut buffer) = (Vec::new(), [0; 1 << 16]);
    while let Ok(count @ 1..) = io::stdin().read(&mut buffer) {
        if has("decodes-each-read") && buffer[0] & 0xc0 == 0x80 {
            process::exit(1);
        }
        pending.extend(&buffer[..count]);
        let whole = pending.iter().rposition(|it| *it == b'\n').map_or(0, |end| end + 1);
        let lines: Vec<u8> = pending.drain(..whole).collect();
        let most = if has("serves-four-lines-of-a-read") { 4 } else { usize::MAX };
        lines.split_inclusive(|it| *it == b'\n').take(most).for_each(read);
    }
    if let Some(mut worker) = WORKER.lock().unwrap().take() {
        worker.kill().and_then(|()| worker.wait()).unwrap();
    }
    match &*fault() {
        "nap-outlasts-eof" if is_napping() => linger(),
        "nap-fails-at-eof" if is_napping() => process::exit(3),
        _ => leave(),
    }
}

fn terminated() {
    match &*fault() {
        "nap-blocks-term" if is_napping() => return,
        "goodbye-on-term" => print!("bye \x1b[2J"),
        _ => {}
    }
    leave();
}

/// Holds stdout, so that no message is cut short.
fn leave() -> ! {
    let mut stdout = io::stdout().lock();
    let _ = stdout.flush();
    process::exit(0)
}

fn start(role: &str) -> Child {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .arg(role)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

fn send(mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    println!("{message}");
}

fn refuse(id: &Value, code: impl Into<Value>) {
    send(json!({ "id": id, "error": { "code": code.into(), "message": "refused" } }));
}

fn answer(id: &Value, mut result: Value) {
    result["resultType"] = "complete".into();
    ANSWERED.lock().unwrap().push(id.clone());
    send(json!({ "id": id, "result": result }));
}

fn read(line: &[u8]) {
    let message: Value = match serde_json::from_slice(line) {
        Ok(Value::Null) if has("null-is-fatal") => panic!("null has no method"),
        Ok(message) => message,
        Err(_) if has("sound-but-odd") => leave(),
        Err(_) => return refuse(&Value::Null, -32700),
    };
    match (message["method"].as_str(), &message["id"]) {
        (None, id) if id == "ours" => {}
        (None, id) => refuse(id, -32600),
        (Some(_), id) if id == 0 && has("zero-is-no-id") => {}
        (Some(method), Value::Null) => notified(method, &message["params"]["requestId"]),
        (Some(method), id) => asked(method, id, &message["params"]),
    }
}

fn notified(method: &str, id: &Value) {
    match (method, &*fault()) {
        ("notifications/initialized", "sound-but-odd") => {
            send(json!({ "id": "ours", "method": "ping" }))
        }
        ("notifications/initialized", _) | ("notifications/cancelled", "nap-ignores-cancel") => {}
        ("notifications/cancelled", "cancel-needs-a-number") if id.is_string() => {
            panic!("no number")
        }
        ("notifications/cancelled", "late-cancel-is-answered")
            if ANSWERED.lock().unwrap().contains(id) =>
        {
            refuse(id, 0);
        }
        ("notifications/cancelled", _) => NAPS.lock().unwrap().retain(|it| it != id),
        (_, "notification-is-answered") => refuse(&Value::Null, -32601),
        _ => {}
    }
}

fn asked(method: &str, id: &Value, params: &Value) {
    let capabilities = json!({ "tools": {} });
    match method {
        "server/discover" if has("sound-but-odd") => {}
        "server/discover" => {
            answer(
                id,
                json!({ "supportedVersions": ["2026-07-28"], "capabilities": capabilities }),
            );
        }
        "initialize" => {
            answer(id, json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities }))
        }
        "ping" => answer(id, json!({})),
        "tools/list" => answer(id, page(params["cursor"].is_null())),
        "tools/call" if params["name"] == "find" => find(id, params),
        "tools/call" if params["name"] == "nap" => nap(id.clone()),
        "tools/call" => panic!("a tool that is not read-only got {}", params["arguments"]),
        _ if has("code-is-text") => refuse(id, "unknown"),
        _ => refuse(id, -32601),
    }
}

fn page(is_first: bool) -> Value {
    let (any, read_only) = (json!({ "type": "object" }), json!({ "readOnlyHint": true }));
    if is_first {
        let input = json!({ "type": "object", "required": ["text"], "properties": {
            "text": { "type": "string" },
            "limit": { "type": "integer", "minimum": 1, "maximum": 50 },
            "tags": { "type": "array", "items": { "type": "string" } },
        } });
        let output = json!({ "type": "object", "properties": { "count": { "type": "integer" } } });
        let find = json!({ "name": "find", "annotations": read_only, "inputSchema": input, "outputSchema": output });
        return json!({ "tools": [find], "nextCursor": "2" });
    }
    let mut tools = vec![match &*fault() {
        "union-at-the-top" => {
            json!({ "name": "erase", "inputSchema": { "type": "object", "anyOf": [{}] } })
        }
        "name-steers-a-terminal" => json!({ "name": "erase\u{1b}[2J", "inputSchema": any }),
        _ => json!({ "name": "erase", "inputSchema": any }),
    }];
    if fault().starts_with("nap-") || fault().starts_with("sound") {
        tools.push(json!({ "name": "nap", "annotations": read_only, "inputSchema": any }));
    }
    json!({ "tools": tools })
}

fn find(id: &Value, params: &Value) {
    let (arguments, meta) = (&params["arguments"], &params["_meta"]);
    let is_modern = !meta["io.modelcontextprotocol/protocolVersion"].is_null();
    let mut count = json!(0);
    match (&*fault(), arguments["text"].as_str()) {
        ("wrong-type-is-dropped", _) if arguments["limit"].is_string() => return,
        (_, None) => return refuse(id, -32602),
        ("prints-foreign-text", Some(text)) if !text.is_ascii() => {
            println!("{}", json!({ "level": "warn" }));
        }
        ("modern-blank-is-fatal", Some(" ")) if is_modern => process::abort(),
        ("daemon-at-the-bound", _) if arguments["limit"] == 50 => drop(start("daemon")),
        ("no-tags-no-count", _) if arguments["tags"] == json!([]) => count = Value::Null,
        _ => {}
    }
    answer(id, json!({ "content": [], "structuredContent": { "count": count } }));
    if has("progress-comes-last") && arguments["limit"] == 1 {
        let params = json!({ "progressToken": meta["progressToken"], "progress": 1 });
        send(json!({ "method": "notifications/progress", "params": params }));
    }
}

fn nap(id: Value) {
    NAPS.lock().unwrap().push(id.clone());
    let work = move || {
        thread::sleep(Duration::from_millis(400));
        let mut naps = NAPS.lock().unwrap();
        if let Some(place) = naps.iter().position(|it| *it == id) {
            naps.remove(place);
            answer(&id, json!({ "content": [] }));
        }
    };
    // One that serves a call at a time reads a cancellation only after it has answered.
    if has("sound-but-odd") { work() } else { drop(thread::spawn(work)) }
}
