//! What passes through a proxy on the real runtimes, for each pairing of eras.

use mcp_driver::{CancelToken, Client, Event, Object, Server, ServerProxy, Version, types::*};
use mcp_tests::Runtime;
use serde_json::json;
use smol::channel::unbounded;

use crate::pair::{client, join, server};

const VERSIONS: [Version; 2] = [Version::V2025_11_25, Version::V2026_07_28];

/// Runs a test with a client of a proxy's server, and with the upstream of that proxy.
async fn through(runtime: &Runtime, test: impl AsyncFn(Version, &Client, &Server)) {
    for (front, back) in VERSIONS.into_iter().flat_map(|front| VERSIONS.map(|back| (front, back))) {
        eprintln!("{front} before the proxy, and {back} behind it");
        let ((near, far), upstream) = (mcp_tests::socket_pair(), server());
        let (served, link) = (upstream.clone(), runtime.socket(far));
        runtime.spawn(async move { drop(served.serve(link).await) });
        let proxy = ServerProxy::builder().one_client(true).client(move |it| it.versions([back]));
        let proxy = proxy.build(runtime.socket(near));
        proxy.ready().await.unwrap();
        let person = client(front).log_level(LogLevel::Error);
        test(back, &join(runtime, proxy.server(), person).await.0, &upstream).await;
    }
}

on_both! {
    async fn lists_and_results_are_those_of_the_upstream(runtime) {
        through(runtime, async |back, proxied, upstream| {
            let (direct, _) = join(runtime, upstream, client(back)).await;
            let names = |list: ToolList| list.tools.into_iter().map(|it| it.name).collect::<Vec<_>>();
            assert_eq!(names(proxied.list_tools().await.unwrap()), names(direct.list_tools().await.unwrap()));
            for (method, member) in [
                ("prompts/list", "prompts"),
                ("resources/list", "resources"),
                ("resources/templates/list", "resourceTemplates"),
            ] {
                let theirs = direct.request(method, ()).await.unwrap();
                assert!(!theirs[member].as_array().unwrap().is_empty());
                assert_eq!(proxied.request(method, ()).await.unwrap()[member], theirs[member]);
            }
            assert_eq!(proxied.call_tool("echo", json!({ "message": "hi" })).await.unwrap().text(), "hi");
            for uri in ["note://plain", "person://ann/card"] {
                let theirs = direct.read_resource(uri).await.unwrap();
                assert_eq!(proxied.read_resource(uri).await.unwrap().contents, theirs.contents);
            }
            let wanted = json!({
                "ref": { "type": "ref/resource", "uri": "person://{name}/card" },
                "argument": { "name": "name", "value": "a" },
            });
            let theirs = direct.request("completion/complete", wanted.clone()).await.unwrap();
            assert!(!theirs["completion"]["values"].as_array().unwrap().is_empty());
            let ours = proxied.request("completion/complete", wanted).await.unwrap();
            assert_eq!(ours["completion"], theirs["completion"]);
        })
        .await;
    }

    async fn questions_reach_the_caller_and_a_task_is_followed_to_its_result(runtime) {
        through(runtime, async |_, client, _| {
            for (tool, text) in [
                ("interview", "first and second, effect 1"),
                ("survey", "hi! in file:///work"),
                ("job", "before then during"),
            ] {
                assert_eq!(client.call_tool(tool, ()).await.unwrap().text(), text);
            }
        })
        .await;
    }

    async fn progress_and_logs_come_back_and_a_cancel_goes_on_with_its_reason(runtime) {
        through(runtime, async |_, client, _| {
            let ((step, steps), mut events) = (unbounded(), client.events());
            let counting = client.call_tool("count", ());
            counting.on_progress(move |it| step.try_send(it.progress).unwrap()).await.unwrap();
            assert_eq!(steps.len(), 3);
            let log = loop {
                if let Event::Log(log) = events.next().await.unwrap() {
                    break log;
                }
            };
            assert_eq!(log.data, "loud");

            let token = CancelToken::new();
            let waiting = client.call_tool("wait", Object::new()).cancel_on(&token);
            waiting.on_progress(move |_| token.cancel("enough")).await.unwrap_err();
            assert_eq!(client.call_tool("cancelled", ()).await.unwrap().text(), "enough");
        })
        .await;
    }

    async fn a_change_is_announced_once_the_proxy_has_it(runtime) {
        through(runtime, async |_, client, _| {
            let mut lists = client.subscribe(ChangeFilter::lists()).await.unwrap();
            let uris = ChangeFilter::new().uris(["note://plain".to_owned()]);
            let mut note = client.subscribe(uris).await.unwrap();
            client.call_tool("grow", ()).await.unwrap();
            assert_eq!(note.next().await.unwrap().unwrap(), Change::Resource("note://plain".into()));
            assert_eq!(lists.next().await.unwrap().unwrap(), Change::Tools);
            client.call_tool("grown", ()).await.unwrap();
        })
        .await;
    }
}
