//! Middleware, visibility and mounts with our own client, in both eras.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::SeqCst},
};

use mcp_driver::{Call, ErrorKind, Object, Server, ServerBuilder, Stop, Version, types::*};

use crate::pair::*;

const ERAS: [Version; 2] = [Version::V2025_11_25, Version::V2026_07_28];

fn settings() -> ServerBuilder {
    Server::builder(Implementation::new("test"))
}

async fn own_name(cx: Call, _: Object) -> Result<String, Stop> {
    Ok(cx.request().name().unwrap().into())
}

on_both! {
    async fn a_call_that_asks_and_becomes_a_task_is_charged_once_and_audited_at_its_end(runtime) {
        for version in ERAS {
            let (charges, ends) = <(Arc<AtomicU32>, Arc<AtomicU32>)>::default();
            let (charged, ended) = (charges.clone(), ends.clone());
            let server = settings().tasks().task_poll_interval(std::time::Duration::ZERO).around(async move |cx, next| {
                let is_call = cx.request().name().is_some();
                charged.fetch_add((is_call && !next.is_later_round()).into(), SeqCst);
                let outcome = next.run().await;
                ended.fetch_add((is_call && outcome.is_final()).into(), SeqCst);
                Ok(outcome)
            });
            let (server, inner) = (server.build(), Server::new("inner", "1"));
            inner.raw_tool("drop", |cx: Call, ()| async move {
                let first = cx.confirm("Sure?").await;
                cx.prefer_task()?;
                Ok(format!("{first} {} {}", cx.confirm("Sure?").await, cx.connection_id().is_none()))
            });
            server.mount("db", &inner).unwrap();
            let (client, _) = join(runtime, &server, client(version)).await;
            let expected = format!("true true {}", version.is_modern());
            assert_eq!(client.call_tool("db__drop", ()).await.unwrap().text(), expected);
            assert_eq!((charges.load(SeqCst), ends.load(SeqCst)), (1, 1));
        }
    }

    async fn a_hidden_cause_stays_on_the_server_and_a_message_for_the_client_does_not(runtime) {
        let server = settings().around(async |_, next| Ok(next.run().await.hide_cause())).build();
        let leak = |_: Call, ()| async { Err::<&str, _>(std::io::Error::other("password=hunter2").into()) };
        server.raw_tool("leak", leak).prompt("leak", leak);
        server.raw_tool("tell", |_: Call, ()| async { Err::<&str, _>(Stop::error("no such table")) });
        for version in ERAS {
            let (client, wire) = join(runtime, &server, client(version)).await;
            assert!(client.call_tool("leak", ()).await.unwrap().failed());
            client.get_prompt("leak", ()).await.unwrap_err();
            assert_eq!(client.call_tool("tell", ()).await.unwrap().text(), "no such table");
            assert!(!format!("{wire:?}").contains("hunter2"));
        }
    }

    async fn a_panic_in_middleware_fails_its_request_and_one_in_a_rule_hides_its_item(runtime) {
        let server = settings()
            .around(async |cx, next| {
                assert_ne!(cx.request().name(), Some("b"), "on purpose");
                Ok(next.run().await)
            })
            .visible(|_, item| item.name() != "c" || panic!("on purpose"))
            .build();
        server.raw_tool("a", own_name).raw_tool("b", own_name).raw_tool("c", own_name);
        let (client, _) = join(runtime, &server, client(ERAS[1])).await;
        assert!(client.call_tool("b", ()).await.unwrap_err().to_string().contains("panicked"));
        assert!(client.call_tool("c", ()).await.unwrap_err().to_string().contains("no such tool"));
        assert_eq!(client.call_tool("a", ()).await.unwrap().text(), "a");
    }

    async fn mounted_servers_are_listed_in_order_and_get_their_own_names(runtime) {
        let (outer, [first, second, merged]) = (settings().page_size(2).build(), [(); 3].map(|()| settings().build()));
        outer.raw_tool("a__own", own_name).raw_tool("m", own_name);
        first.raw_tool("own", own_name).raw_tool("x", own_name).prompt("x", own_name);
        second.raw_tool("y", own_name).method("vendor/custom", |_: Call, params: Object| async { Ok(params) });
        merged.raw_tool("m", own_name).raw_tool("z", own_name);
        outer.mount("a", &first).unwrap().mount("", &merged).unwrap().mount("", &second).unwrap();
        first.mount("b", &second).unwrap();
        for version in ERAS {
            let (client, _) = join(runtime, &outer, client(version)).await;
            let mut served = Vec::new();
            for tool in client.list_tools().await.unwrap().tools {
                served.push(format!("{} {}", tool.name, client.call_tool(&tool.name, ()).await.unwrap().text()));
            }
            assert_eq!(served, ["a__b__y y", "a__own a__own", "a__x x", "m m", "y y", "z z"]);
            assert_eq!(client.get_prompt("a__x", ()).await.unwrap().messages.len(), 1);
            assert_eq!(client.request("vendor/custom", Object::new().with("n", 1)).await.unwrap()["n"].as_u64(), Some(1));
        }
        assert!(outer.unmount("") && !outer.unmount(""));
        assert!(outer.tool_definition("z").is_none() && outer.tool_definition("a__b__y").is_some());
    }
}

#[test]
fn a_bad_prefix_and_a_circle_are_refused() {
    let [a, b, c] = [(); 3].map(|()| settings().build());
    a.mount("b", &b).unwrap();
    b.mount("c", &c).unwrap();
    for (outer, prefix, inner, why) in
        [(&c, "a", &a, "itself"), (&a, "a", &a, "itself"), (&a, "x y", &c, "ASCII")]
    {
        let error = outer.mount(prefix, inner).unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidInput && error.to_string().contains(why),
            "{error}"
        );
    }
    assert!(a.unmount("b"));
    c.mount("a", &a).unwrap();
}
