//! How a proxy's copy of the lists follows its upstream, and how its work ends.

use std::{
    future::{pending, ready},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use mcp_driver::{
    Call, Client, Era, ErrorKind, Json, Object, RpcError, Server, ServerProxy, StateKey, Stop,
    Subscription, types::*,
};
use mcp_testkit::VirtualRuntime;
use smol::channel::unbounded;

use super::upstream::{ERAS, Upstream, tool_names};
use crate::virtual_time::{at_once, connect, pass};

pub(super) fn with_tools(names: &[&'static str]) -> Server {
    let server = Server::new("upstream", "1");
    for name in names.iter().copied() {
        server.raw_tool(name, move |_: Call, ()| ready(Ok(name)));
    }
    server
}

pub(super) fn proxy(runtime: &VirtualRuntime, upstream: &Arc<Upstream>, era: Era) -> ServerProxy {
    ServerProxy::builder().client(move |it| it.era(era)).build(upstream.connector(runtime))
}

/// The changes that come within a minute.
pub(super) fn heard(runtime: &VirtualRuntime, changes: &mut Subscription) -> Vec<Change> {
    pass(runtime, 60);
    std::iter::from_fn(|| at_once(changes.next())).map(|it| it.unwrap().unwrap()).collect()
}

fn asking() -> Server {
    let server = Server::new("upstream", "1");
    server.raw_tool("ask", |cx: Call, ()| {
        ready(cx.ask("sure", ElicitRequest::form("sure?", Object::new())).map(drop))
    });
    server
}

/// One round of a call of `ask`, from a modern client.
fn round(
    runtime: &VirtualRuntime,
    client: &Client,
    more: Object,
) -> Result<Object, mcp_driver::Error> {
    runtime.block_on(client.request("tools/call", more.with("name", "ask")).page(None))
}

#[test]
fn only_a_real_change_is_announced_also_after_a_restart() {
    for era in ERAS {
        let (runtime, server) = (VirtualRuntime::new(), with_tools(&["a"]));
        let upstream = Upstream::new(&server);
        let proxy = proxy(&runtime, &upstream, era);
        runtime.block_on(proxy.ready()).unwrap();
        let client = connect(&runtime, proxy.server(), Client::builder());
        let mut changes = runtime.block_on(client.subscribe(ChangeFilter::lists())).unwrap();

        server.announce(Change::Tools);
        assert_eq!(heard(&runtime, &mut changes), []);
        upstream.kill();
        assert_eq!(heard(&runtime, &mut changes), []);
        server.raw_tool("b", |_: Call, ()| ready(Ok(())));
        assert_eq!(heard(&runtime, &mut changes), [Change::Tools]);
        assert_eq!(tool_names(&runtime, &client), ["a", "b"]);

        *upstream.server.lock().unwrap() = with_tools(&["c"]);
        upstream.is_down.store(true, SeqCst);
        upstream.kill();
        assert_eq!(heard(&runtime, &mut changes), []);
        let error = runtime.block_on(client.call_tool("a", ())).unwrap_err();
        assert!(error.to_string().contains("it is down"), "{error}");
        upstream.is_down.store(false, SeqCst);
        assert_eq!(heard(&runtime, &mut changes), [Change::Tools]);
        assert_eq!(tool_names(&runtime, &client), ["c"]);
    }
}

#[test]
fn an_upstream_that_announces_nothing_is_listed_again_after_a_restart_and_from_time_to_time() {
    let silent = |name| {
        let offers = ServerCapabilities::new().tools(Feature::new());
        let server = Server::builder(Implementation::new("silent")).capabilities(offers).build();
        server.raw_tool(name, |_: Call, ()| ready(Ok(())));
        server
    };
    for era in ERAS {
        let (runtime, upstream) = (VirtualRuntime::new(), Upstream::new(&silent("old")));
        let proxy = proxy(&runtime, &upstream, era);
        runtime.block_on(proxy.ready()).unwrap();
        let client = connect(&runtime, proxy.server(), Client::builder());
        *upstream.server.lock().unwrap() = silent("new");
        upstream.kill();
        pass(&runtime, 1);
        let _ = runtime.block_on(client.call_tool("old", ()));
        pass(&runtime, 1);
        assert_eq!(tool_names(&runtime, &client), ["new"]);

        upstream.server.lock().unwrap().remove_tool("new");
        pass(&runtime, 1);
        assert_eq!(tool_names(&runtime, &client), ["new"]);
        pass(&runtime, 301);
        assert_eq!(tool_names(&runtime, &client), [""; 0]);
    }
}

#[test]
fn definitions_are_kept_whole_and_a_list_that_hangs_or_has_a_bad_item_costs_no_other() {
    let odd = r#"{"name":"an odd name","inputSchema":{"anyOf":[true]},"annotations":{"readOnlyHint":true,"x":1.50},"y":[]}"#;
    for era in ERAS {
        let (runtime, server) = (VirtualRuntime::new(), Server::new("odd", "1"));
        let tools: Json = format!(r#"[{odd},{{"title":"nameless"}}]"#).parse().unwrap();
        let list = Object::new().with("tools", tools);
        server.method("tools/list", move |_: Call, ()| ready(Ok(list.clone())));
        server.method("prompts/list", |_: Call, ()| pending::<Result<Object, Stop>>());
        let (warn, warnings) = unbounded();
        let proxy = ServerProxy::builder()
            .client(move |it| it.era(era))
            .on_warning(move |it| warn.try_send(it.to_owned()).unwrap())
            .build(Upstream::new(&server).connector(&runtime));
        let client = connect(&runtime, proxy.server(), Client::builder());
        pass(&runtime, 1);
        let direct = connect(&runtime, &server, Client::builder());
        let [ours, theirs] =
            [client, direct].map(|it| runtime.block_on(it.request("tools/list", ())).unwrap());
        assert_eq!(ours["tools"].as_array().unwrap(), &theirs["tools"].as_array().unwrap()[..1]);
        assert!(warnings.try_recv().unwrap().starts_with("left out 1 "));

        runtime.block_on(proxy.ready()).unwrap();
        pass(&runtime, 600);
        assert!(warnings.try_recv().unwrap().starts_with("`prompts/list` failed"));
        assert!(warnings.is_empty());
    }
}

#[test]
fn an_upstream_that_is_down_or_announces_every_listing_is_not_hammered() {
    let (runtime, server) = (VirtualRuntime::new(), Server::new("chatty", "1"));
    let listings = Arc::new(AtomicUsize::new(0));
    let count = listings.clone();
    server.method("tools/list", move |cx: Call, ()| {
        cx.server().announce(Change::Tools);
        ready(match count.fetch_add(1, SeqCst) {
            0 => Err(RpcError::internal("not yet").into()),
            _ => Ok(ToolList::new().tools(vec![Tool::new("a")])),
        })
    });
    let upstream = Upstream::new(&server);
    upstream.is_down.store(true, SeqCst);
    let proxy = proxy(&runtime, &upstream, Era::Modern);
    assert_eq!(runtime.block_on(proxy.ready()).unwrap_err().kind(), ErrorKind::Connect);
    pass(&runtime, 600);
    assert!((10..60).contains(&upstream.dials.load(SeqCst)), "{:?}", upstream.dials);

    upstream.is_down.store(false, SeqCst);
    pass(&runtime, 120);
    runtime.block_on(proxy.ready()).unwrap();
    assert!(proxy.server().tool_definition("a").is_some());
    assert!((10..70).contains(&listings.load(SeqCst)), "{listings:?}");
}

#[test]
fn all_work_ends_with_the_server_even_while_a_question_is_open_or_the_upstream_is_down() {
    for (era, is_down) in ERAS.into_iter().flat_map(|era| [(era, false), (era, true)]) {
        let (runtime, upstream) = (VirtualRuntime::new(), Upstream::new(&asking()));
        let server = proxy(&runtime, &upstream, era).server().clone();
        pass(&runtime, 1);
        let client = connect(&runtime, &server, Client::builder().on_elicit(|_| pending()));
        assert_eq!(
            round(&runtime, &client, Object::new()).unwrap()["resultType"],
            "input_required"
        );
        if is_down {
            upstream.is_down.store(true, SeqCst);
            upstream.kill();
        }
        drop(client);
        pass(&runtime, 1);
        assert!(upstream.tasks_of_the_proxy() > 0 && upstream.is_connected() != is_down);

        drop(server);
        pass(&runtime, 15);
        assert_eq!((upstream.tasks_of_the_proxy(), upstream.is_connected()), (0, false));
    }
}

#[test]
fn a_closed_client_ends_the_wait_for_the_lists() {
    let (runtime, upstream) = (VirtualRuntime::new(), Upstream::new(&asking()));
    let proxy = proxy(&runtime, &upstream, Era::Modern);
    runtime.block_on(proxy.client().close());
    assert_eq!(runtime.block_on(proxy.ready()).unwrap_err().kind(), ErrorKind::Closed);
    pass(&runtime, 1);
    assert_eq!(upstream.tasks_of_the_proxy(), 0);
}

#[test]
fn a_replica_does_not_take_the_answer_to_another_replicas_question() {
    let runtime = VirtualRuntime::new();
    let [first, second] = [(); 2].map(|()| {
        let proxy = ServerProxy::builder().server(|it| it.state_key(StateKey::new([7; 32])));
        let proxy = proxy.build(Upstream::new(&asking()).connector(&runtime));
        let server = runtime.block_on(proxy.into_transparent()).unwrap();
        connect(&runtime, &server, Client::builder().on_elicit(|_| pending()))
    });
    let [asked, _] = [&first, &second].map(|it| round(&runtime, it, Object::new()).unwrap());
    let (key, _) = asked["inputRequests"].as_object().unwrap().iter().next().unwrap();
    let answer = Object::new()
        .with(
            "inputResponses",
            Object::new().with(key.to_owned(), ElicitResult::accept(Object::new())),
        )
        .with("requestState", asked["requestState"].clone());
    let error = round(&runtime, &second, answer.clone()).unwrap_err();
    assert!(error.to_string().contains("does not run its call again"), "{error}");
    assert!(round(&runtime, &first, answer).unwrap().has("content"));
}
