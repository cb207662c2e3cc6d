//! The server behind the bridge.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use mcp_driver::{Call, Era, ErrorCode, Object, RpcError, Server, Stop, Version, types::*};
use smol::channel::unbounded;

pub(super) fn form(message: &str) -> ElicitRequest {
    let schema = Object::new().with("type", "object").with("properties", Object::new());
    ElicitRequest::form(message, schema)
}

/// What the tests start, by running this program again.
#[test]
#[ignore = "a server for other tests"]
fn on_stdio() {
    let Ok(era) = std::env::var("SERVER_ERA") else { return };
    // In one write, so that no line of the bridge's can land in the middle of it.
    let greeting = format!("behind as {}\n", std::process::id());
    eprint!("{greeting}");
    let server = server(if era == "legacy" { Era::Legacy } else { Era::Modern });
    let minute = smol::Timer::after(Duration::from_secs(60));
    let _ = smol::block_on(server.serve_until(mcp_stdio_smol::stdio(), minute));
    let log = r#"{"level":"error","data":"last log"}"#;
    println!(r#"{{"jsonrpc":"2.0","method":"notifications/message","params":{log}}}"#);
    eprintln!("behind ends in order");
    std::process::exit(0);
}

pub(super) fn server(era: Era) -> Server {
    let (tell, told) = unbounded::<String>();
    let (tell_watch, tell_notice) = (tell.clone(), tell.clone());
    let server = Server::builder(Implementation::new("behind").version("7").title("Behind"))
        .versions(Version::ALL.iter().copied().filter(|version| version.era() == era))
        .instructions("Ask nicely.")
        .page_size(2)
        .tasks()
        .while_subscribed(move |_, uri| {
            let farewell = Farewell(tell_watch.clone(), format!("unwatched {uri}"));
            async move {
                let _farewell = farewell;
                std::future::pending().await
            }
        })
        .on_notification(move |it| {
            let _ = tell_notice.try_send(it.method);
            async {}
        })
        .build();

    // Gives the next thing that the server has seen happen, when there is one.
    server.raw_tool("news", move |_: Call, ()| {
        let told = told.clone();
        async move { Ok(told.recv().await?) }
    });
    let tell_wait = tell.clone();
    server.raw_tool("wait", move |cx: Call, ()| {
        let tell = tell_wait.clone();
        async move {
            cx.progress(Progress::new(1));
            Ok(tell.try_send(format!("cancelled: {}", cx.cancelled().await.reason))?)
        }
    });
    server.raw_tool("count", |cx: Call, ()| async move {
        (1..=3).for_each(|step| cx.progress(Progress::new(step).total(3)));
        cx.log(LogLevel::Debug, "quiet");
        cx.log(LogLevel::Error, "loud");
        Ok(())
    });
    server.raw_tool("grow", |cx: Call, ()| async move {
        cx.server().raw_tool("grown", |_: Call, ()| async { Ok(()) });
        cx.server().announce(Change::Resource("note://unlisted".into()));
        Ok(())
    });
    server.raw_tool("refuse", |_: Call, ()| async {
        Err::<(), Stop>(RpcError::new(ErrorCode(-31999), "not today").data(7).into())
    });
    server.raw_tool("task", |cx: Call, ()| async move { cx.prefer_task().map(|()| "done") });
    server.raw_tool("can", |cx: Call, ()| async move { Ok(cx.can_ask(&form("?")).to_string()) });
    server.raw_tool("pid", |_: Call, ()| async { Ok(std::process::id().to_string()) });
    server.raw_tool::<(), ()>("die", |_: Call, ()| async { std::process::exit(3) });
    interview(&server, tell);

    server.resource(Resource::new("note://a", "a"), |_: Call, ()| async { Ok("the text") });
    server.prompt("greet", |_: Call, it: Object| async move { Ok(format!("hi {}", it["who"])) });
    server.completions(|_: Call, it: CompletionRequest| async move {
        Ok(vec![it.argument.value + "nd"])
    });
    server.method("example/touch", |cx: Call, it: Object| async move {
        cx.server().announce(Change::Resource(it["uri"].as_str().unwrap().into()));
        Ok(Object::new())
    });
    server.method("example/echo", |cx: Call, _: Object| async move {
        let params = cx.request().params();
        Ok(Object::new()
            .with("n", params["n"].clone())
            .with("state", cx.meta()["tracestate"].clone())
            .with("baggage", cx.meta()["baggage"].clone())
            .with("trace", cx.meta()["traceparent"].clone()))
    });
    server
}

/// `interview` has an effect and then asks, and `begun` counts those effects.
fn interview(server: &Server, tell: smol::channel::Sender<String>) {
    let begun = Arc::new(AtomicU64::new(0));
    let count = begun.clone();
    server.raw_tool("begun", move |_: Call, ()| {
        std::future::ready(Ok(count.load(Ordering::SeqCst).to_string()))
    });
    server.raw_tool("interview", move |cx: Call, arguments: Object| {
        if cx.kept().is_none() {
            begun.fetch_add(1, Ordering::SeqCst);
            cx.keep(Object::new());
        }
        let (run, tell) = (cx.clone(), tell.clone());
        let watch =
            async move { tell.send(format!("left: {}", run.cancelled().await.reason)).await };
        smol::spawn(watch).detach();
        async move {
            let about = arguments["about"].as_str().unwrap_or("nothing");
            let (first, second) = (cx.ask("a", form(about)), cx.ask("b", form(about)));
            let (first, second) = (first?, second?);
            let root = match cx.can_ask(&RootsRequest::new()) {
                true => cx.ask("roots", RootsRequest::new())?.roots.remove(0).uri,
                false => "nowhere".into(),
            };
            cx.progress(Progress::new(1));
            let said = |answer: ElicitResult| answer.accepted().unwrap()["said"].to_string();
            Ok(format!("{} {} {root}", said(first), said(second)))
        }
    });
}

struct Farewell(smol::channel::Sender<String>, String);

impl Drop for Farewell {
    fn drop(&mut self) {
        let _ = self.0.try_send(std::mem::take(&mut self.1));
    }
}
