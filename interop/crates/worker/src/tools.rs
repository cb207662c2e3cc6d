//! The server, which is written as for any other platform.

use std::{sync::Arc, time::Duration};

use futures_lite::future;
use mcp_http::{
    Call, Object, Server, StateKey, Stop, handler,
    types::{Implementation, Progress},
};

pub(crate) fn server(key: StateKey) -> Server {
    let info = Implementation::new("worker").version("1");
    // A Worker has far less memory than the default budget assumes.
    let server = Server::builder(info).state_key(key).memory_budget(32 << 20).build();
    server.raw_tool("greet", greet).raw_tool("launch", handler(launch));

    // Each run of a handler has a clone of what it has captured, so the clones count the runs.
    let running = Arc::new(());
    let counted = Arc::downgrade(&running);
    server.raw_tool("countdowns", handler(async move || (counted.strong_count() - 1).to_string()));
    server.raw_tool(
        "countdown",
        handler(async move |cx: Call| {
            let _running = &running;
            future::or(countdown(&cx), async { cx.cancelled().await.to_string() }).await
        }),
    );
    server
}

async fn greet(_: Call, arguments: Object) -> Result<String, Stop> {
    Ok(format!("Hello, {}!", arguments["name"].as_str().ok_or("`name` must be a string")?))
}

async fn launch(cx: Call) -> &'static str {
    if cx.confirm("Launch now?").await { "launched" } else { "not launched" }
}

async fn countdown(cx: &Call) -> String {
    for step in 0..600 {
        cx.progress(Progress::new(step).total(600));
        cx.sleep(Duration::from_millis(100)).await;
    }
    "a minute has passed".into()
}
