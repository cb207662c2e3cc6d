//! A server to put under load, which accounts for its memory and its calls.
//!
//! It prints its URL and serves on the runtime that `MCP_RUNTIME` names, until SIGTERM. Replicas
//! share the 32 bytes in the file `STATE_KEY`, and note the calls that they accept in `JOURNAL`.

use std::{
    alloc::System,
    env,
    error::Error,
    fs::{self, File},
    io::Write,
    sync::Arc,
    time::Duration,
};

use cap::Cap;
use mcp_http::{
    Call, Object, Server, Smol, StateKey, Tokio,
    server::{HttpServer, Listener},
    types::{Change, ElicitRequest, Implementation},
};
use serde_json::json;
use signal_hook::{consts::SIGTERM, iterator::Signals};

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let port = env::var("PORT").map_or(Ok(0), |port| port.parse())?;
    let server = server()?;
    match env::var("MCP_RUNTIME").as_deref().unwrap_or("tokio") {
        "tokio" => tokio::runtime::Runtime::new()?.block_on(async {
            serve(&server, HttpServer::new(&server, Tokio::current()), Listener::tokio(port)?).await
        }),
        "smol" => {
            let http = HttpServer::new(&server, Smol::default());
            smol::block_on(serve(&server, http, Listener::smol(port)?))
        }
        other => Err(format!("MCP_RUNTIME is `{other}`, not `tokio` or `smol`").into()),
    }
}

async fn serve(server: &Server, http: HttpServer, listener: Listener) -> Outcome {
    let measured = http.clone();
    server.raw_tool("usage", move |_: Call, _: Object| {
        let (streams, sessions) = (measured.open_streams(), measured.open_sessions());
        let usage = json!({ "heap": HEAP.allocated(), "streams": streams, "sessions": sessions });
        async move { Ok(usage.to_string()) }
    });
    let mut signals = Signals::new([SIGTERM])?;
    println!("http://{}/mcp", listener.local_addr()?);
    http.serve_until(listener, smol::unblock(move || signals.forever().next())).await.unwrap();
    Ok(())
}

fn server() -> Outcome<Server> {
    let mut builder = Server::builder(Implementation::new("http-load"));
    if let Ok(path) = env::var("STATE_KEY") {
        let key = fs::read(path)?.try_into().map_err(|_| "STATE_KEY must hold 32 bytes")?;
        builder = builder.state_key(StateKey::new(key));
    }
    let path = env::var("JOURNAL").unwrap_or_else(|_| "/dev/null".into());
    let journal = Arc::new(File::options().append(true).create(true).open(path)?);

    let server = builder.build();
    server
        .raw_tool("announce", |cx: Call, _: Object| async move {
            cx.server().announce(Change::Tools);
            Ok("announced")
        })
        .raw_tool("work", move |cx: Call, given: Object| {
            let (journal, job) = (journal.clone(), given["job"].to_string());
            async move {
                (&*journal).write_all(format!("{job}\n").as_bytes())?;
                cx.sleep(Duration::from_millis(given["ms"].as_u64().unwrap_or(0))).await;
                Ok(job)
            }
        })
        .raw_tool("interview", |cx: Call, _: Object| async move {
            let mut answers = Vec::new();
            for key in ["first", "second"] {
                let schema =
                    json!({ "type": "object", "properties": { key: { "type": "string" } } });
                let answer = cx.ask(key, ElicitRequest::form(key, schema))?;
                answers.extend(answer.accepted().and_then(|it| it[key].as_str()).map(String::from));
            }
            Ok(answers.join(" "))
        });
    Ok(server)
}
