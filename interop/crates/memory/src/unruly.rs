//! A legacy server on stdio that keeps to no budget.

use std::{
    io::{Write, stderr, stdin, stdout},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

pub fn serve() {
    // The call that waits for the answer to a form.
    let mut asking = Value::Null;
    for line in stdin().lines().map_while(Result::ok) {
        let mut message: Value = serde_json::from_str(&line).unwrap();
        let (id, params) = (message["id"].take(), message["params"].take());
        match message["method"].as_str() {
            _ if id.is_null() => {}
            None => reply(&asking, json!({ "content": [] })),
            Some("initialize") => {
                let offers = json!({ "tools": { "listChanged": true }, "resources": { "subscribe": true }, "logging": {} });
                reply(&id, json!({ "protocolVersion": "2025-11-25", "capabilities": offers }));
            }
            Some("tools/list") => {
                let name = id.to_string();
                let tool =
                    json!({ "name": name, "description": "x".repeat(4 << 20), "inputSchema": {} });
                reply(&id, json!({ "tools": [tool], "nextCursor": name }));
            }
            Some("resources/subscribe")
                if params["uri"].as_str().unwrap().starts_with("never:") => {}
            Some("tools/call") if params["name"] == "form" => {
                asking = id;
                ask(params["arguments"]["count"].as_u64().unwrap());
            }
            Some("tools/call") => call(id, params["name"].as_str().unwrap(), &params["arguments"]),
            Some("server/discover") => {
                send(json!({ "id": id, "error": { "code": -32601, "message": "no" } }))
            }
            Some(_) => reply(&id, json!({})),
        }
    }
}

fn call(id: Value, tool: &str, arguments: &Value) {
    let notify = |method: &str, params: &dyn Fn(u64) -> Value| {
        for number in 0..arguments["count"].as_u64().unwrap() {
            send(json!({ "method": format!("notifications/{method}"), "params": params(number) }));
        }
    };
    match tool {
        "slow" => {
            thread::spawn(move || {
                thread::sleep(Duration::from_secs(2));
                reply(&id, json!({ "content": [] }));
            });
            return;
        }
        "changes" => notify("tools/list_changed", &|_| json!({})),
        "updates" => notify("resources/updated", &|number| json!({ "uri": format!("a:{number}") })),
        "logs" => notify("message", &|_| json!({ "level": "info", "data": "x".repeat(1 << 20) })),
        "shout" => {
            stderr().write_all(("x".repeat(1023) + "\n").repeat(17 << 10).as_bytes()).unwrap();
            std::process::exit(1);
        }
        _ => {}
    }
    reply(&id, json!({ "content": [{ "type": "text", "text": arguments.to_string() }] }));
}

fn ask(fields: u64) {
    let fields: Vec<_> =
        (0..fields).map(|number| format!(r#""{number}":{{"default":1}}"#)).collect();
    let schema = format!(r#"{{"type":"object","properties":{{{}}}}}"#, fields.join(","));
    let params = format!(r#"{{"message":"?","requestedSchema":{schema}}}"#);
    println!(r#"{{"jsonrpc":"2.0","id":"form","method":"elicitation/create","params":{params}}}"#);
}

fn reply(id: &Value, result: Value) {
    send(json!({ "id": id, "result": result }));
}

fn send(mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    stdout().write_all(format!("{message}\n").as_bytes()).unwrap();
}
