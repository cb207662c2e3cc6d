//! A server to put under load, which accounts for its memory and its calls.
//!
//! It prints its URL and serves on the runtime that `MCP_RUNTIME` names, until SIGTERM. Replicas
//! share the 32 bytes in the file `STATE_KEY`, or everything through `REDIS_URL`, and note the calls
//! that they accept in `JOURNAL`. `STREAM_LIFETIME_MS` makes legacy clients resume their streams.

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
    server::{HttpServer, HttpServerBuilder, Listener},
    types::{Change, ElicitRequest, Implementation, Progress, Resource},
};
use mcp_redis::Redis;
use serde_json::json;
use signal_hook::{consts::SIGTERM, iterator::Signals};

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let port = env::var("PORT").map_or(Ok(0), |port| port.parse())?;
    match env::var("MCP_RUNTIME").as_deref().unwrap_or("tokio") {
        "tokio" => tokio::runtime::Runtime::new()?.block_on(async {
            let server = server(Redis::tokio).await?;
            let http = HttpServer::builder(&server, Tokio::current());
            serve(&server, http, Listener::tokio(port)?).await
        }),
        "smol" => smol::block_on(async {
            let server = server(Redis::smol).await?;
            let http = HttpServer::builder(&server, Smol::default());
            serve(&server, http, Listener::smol(port)?).await
        }),
        other => Err(format!("MCP_RUNTIME is `{other}`, not `tokio` or `smol`").into()),
    }
}

async fn serve(server: &Server, mut http: HttpServerBuilder, listener: Listener) -> Outcome {
    if let Ok(ms) = env::var("STREAM_LIFETIME_MS") {
        http = http.stream_lifetime(Duration::from_millis(ms.parse()?));
    }
    let http = http.build();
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

async fn server(redis: fn(&str) -> Result<Redis, mcp_http::Error>) -> Outcome<Server> {
    let mut builder = Server::builder(Implementation::new("http-load"));
    if let Ok(path) = env::var("STATE_KEY") {
        let key = fs::read(path)?.try_into().map_err(|_| "STATE_KEY must hold 32 bytes")?;
        builder = builder.state_key(StateKey::new(key));
    }
    if let Ok(url) = env::var("REDIS_URL") {
        builder = redis(&url)?.share(builder).await?;
    }
    let path = env::var("JOURNAL").unwrap_or_else(|_| "/dev/null".into());
    let journal = Arc::new(File::options().append(true).create(true).open(path)?);

    let server = builder.build();
    for uri in ["load://news", "load://cancelled"] {
        server.resource(Resource::new(uri, uri), |_: Call, (): ()| async { Ok("") });
    }
    server
        .raw_tool("announce", |cx: Call, given: Object| async move {
            let resource = given["uri"].as_str().map(|uri| Change::Resource(uri.into()));
            cx.server().announce(resource.unwrap_or(Change::Tools));
            Ok("announced")
        })
        .raw_tool("hold", |cx: Call, _: Object| async move {
            cx.prefer_task()?;
            cx.progress(Progress::new(0));
            cx.cancelled().await;
            cx.server().announce(Change::Resource("load://cancelled".into()));
            Ok(())
        })
        .raw_tool("work", move |cx: Call, given: Object| {
            let (journal, job) = (journal.clone(), given["job"].to_string());
            async move {
                if given["task"].as_bool() == Some(true) {
                    cx.require_task()?;
                }
                (&*journal).write_all(format!("{job}\n").as_bytes())?;
                cx.sleep(Duration::from_millis(given["ms"].as_u64().unwrap_or(0))).await;
                Ok(job)
            }
        })
        .raw_tool("interview", |cx: Call, given: Object| async move {
            if given["task"].as_bool() == Some(true) {
                cx.require_task()?;
            }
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
