//! Proxies inside another server, under its middleware and its rule of visibility.

use std::{
    future::ready,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use mcp_driver::{Call, Client, ClientBuilder, Era, Object, Server, types::*};
use mcp_testkit::VirtualRuntime;

use super::{
    lists::{heard, proxy, with_tools},
    upstream::{ERAS, Upstream, tool_names},
};
use crate::virtual_time::{connect, pass};

fn pairs() -> impl Iterator<Item = (Era, Era)> {
    ERAS.into_iter().flat_map(|front| ERAS.map(|back| (front, back)))
}

fn agreeable(era: Era) -> ClientBuilder {
    Client::builder().era(era).on_elicit(async |_| Ok(ElicitResult::accept(Object::new())))
}

#[test]
fn an_upstream_that_is_down_holds_up_no_other_and_what_is_hidden_stays_so() {
    for (front, back) in pairs() {
        let (runtime, files) = (VirtualRuntime::new(), with_tools(&["read", "wipe"]));
        files.method("resources/read", |_: Call, ()| {
            ready(Ok(ResourceResult::new()
                .contents(vec![ResourceContents::new("a://b").text("unlisted")])))
        });
        let (late, early) = (Upstream::new(&with_tools(&["read"])), Upstream::new(&files));
        late.is_down.store(true, SeqCst);
        let outer = Server::builder(Implementation::new("outer"));
        let outer = outer.visible(|_, item| !item.name().starts_with("files__wipe")).build();
        for (prefix, upstream) in [("late", &late), ("files", &early)] {
            outer.mount(prefix, proxy(&runtime, upstream, back).server()).unwrap();
        }
        pass(&runtime, 1);
        let client = connect(&runtime, &outer, agreeable(front));
        let filter = ChangeFilter::lists().uris(["a://b".to_owned()]);
        let mut changes = runtime.block_on(client.subscribe(filter)).unwrap();

        assert_eq!(tool_names(&runtime, &client), ["files__read"]);
        assert_eq!(runtime.block_on(client.call_tool("files__read", ())).unwrap().text(), "read");
        runtime.block_on(client.call_tool("files__wipe", ())).unwrap_err();
        assert_eq!(runtime.block_on(client.read_resource("a://b")).unwrap().contents.len(), 1);
        files.raw_tool("wipe_all", |_: Call, ()| ready(Ok(())));
        files.announce(Change::Resource("a://b".into()));
        assert_eq!(heard(&runtime, &mut changes), [Change::Resource("a://b".into())]);

        late.is_down.store(false, SeqCst);
        assert!(heard(&runtime, &mut changes).contains(&Change::Tools));
        assert_eq!(tool_names(&runtime, &client), ["files__read", "late__read"]);

        assert!(outer.unmount("late"));
        pass(&runtime, 15);
        assert_eq!((late.tasks_of_the_proxy(), late.is_connected()), (0, false));
    }
}

#[test]
fn middleware_that_asks_a_question_of_its_own_never_has_a_call_run_twice() {
    for (front, back) in pairs() {
        let (runtime, server) = (VirtualRuntime::new(), Server::new("upstream", "1"));
        let runs = Arc::new(AtomicUsize::new(0));
        for name in ["before", "after"] {
            let runs = runs.clone();
            server.raw_tool(name, move |cx: Call, ()| {
                runs.fetch_add(usize::from(cx.kept().is_none()), SeqCst);
                cx.keep(mcp_driver::Object::new());
                async move { Ok((name == "before" && cx.confirm("really?").await).to_string()) }
            });
        }
        let outer = Server::builder(Implementation::new("outer")).around(async |cx, next| {
            let name = cx.request().name();
            assert!(name != Some("before") || cx.confirm("may it run?").await);
            let outcome = next.run().await;
            assert!(name != Some("after") || cx.confirm("may you see it?").await);
            Ok(outcome)
        });
        let outer = outer.build();
        outer.mount("", proxy(&runtime, &Upstream::new(&server), back).server()).unwrap();
        pass(&runtime, 1);
        let client = connect(&runtime, &outer, agreeable(front));

        assert_eq!(runtime.block_on(client.call_tool("before", ())).unwrap().text(), "true");
        let error = runtime.block_on(client.call_tool("after", ())).unwrap_err();
        assert!(error.to_string().contains("does not run its call again"), "{error}");
        assert_eq!(runs.load(SeqCst), 2);
    }
}

#[test]
fn a_read_gets_past_one_proxy_in_each_round_of_anothers_question() {
    for (front, back) in pairs() {
        let (runtime, outer) = (VirtualRuntime::new(), Server::new("outer", "1"));
        let (reads, servers) = (Arc::new(AtomicUsize::new(0)), [(); 2].map(|()| with_tools(&[])));
        let counted = reads.clone();
        servers[0].method("resources/read", move |_: Call, ()| {
            counted.fetch_add(1, SeqCst);
            ready(Err::<Object, _>(mcp_driver::RpcError::resource_not_found("a://b").into()))
        });
        servers[1].method("resources/read", async |cx: Call, ()| {
            let text = cx.confirm("really?").await.to_string();
            Ok(ResourceResult::new().contents(vec![ResourceContents::new("a://b").text(text)]))
        });
        for (prefix, server) in ["a", "b"].into_iter().zip(&servers) {
            outer.mount(prefix, proxy(&runtime, &Upstream::new(server), back).server()).unwrap();
        }
        pass(&runtime, 1);
        let client = connect(&runtime, &outer, agreeable(front));
        let read = runtime.block_on(client.read_resource("a://b")).unwrap();
        assert_eq!((read.contents[0].text.as_deref(), reads.load(SeqCst)), (Some("true"), 1));
    }
}

#[test]
fn with_the_proxys_input_timeout_a_call_ends_when_its_question_is_refused() {
    let (runtime, server) = (VirtualRuntime::new(), Server::new("upstream", "1"));
    server.raw_tool("ask", async |cx: Call, ()| Ok(cx.confirm("really?").await.to_string()));
    let outer = Server::builder(Implementation::new("outer")).for_proxies().build();
    outer.mount("", proxy(&runtime, &Upstream::new(&server), Era::Legacy).server()).unwrap();
    pass(&runtime, 1);
    let silent = Client::builder().era(Era::Legacy).on_elicit(|_| std::future::pending());
    let client = connect(&runtime, &outer, silent.input_timeout(std::time::Duration::MAX));
    let call = client.call_tool("ask", ()).timeout(std::time::Duration::MAX);
    let mut call = std::pin::pin!(call.into_future());
    for seconds in [599, 2] {
        assert!(crate::virtual_time::at_once(&mut call).is_none());
        pass(&runtime, seconds);
    }
    assert!(crate::virtual_time::at_once(call).is_some());
}
