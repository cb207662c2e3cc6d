//! Mistakes that are reported when something is added to a server.

use mcp_driver::{Call, Json, Object, Server, Stop, Version, types::*};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    output::Captured,
    pair::{client, join, server},
};

#[derive(Default, Serialize, Deserialize, JsonSchema)]
struct Named {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
enum Color {
    Red,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Unchecked {
    #[serde(alias = "pw")]
    #[schemars(regex(pattern = "^(?=a)"))]
    password: String,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Aliased {
    #[serde(alias = "name")]
    title: String,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Holder<T> {
    name: String,
    inner: T,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Flat<T> {
    #[serde(flatten)]
    inner: T,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Page {
    #[schemars(range(max = 100))]
    limit: u8,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Untagged<A, B> {
    One(A),
    Other(B),
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind")]
#[expect(dead_code)]
enum Tagged {
    Page(Page),
    All,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
enum External {
    Page(Page),
    Named(Named),
}

async fn takes<A>(_: Call, _: A) -> Result<&'static str, Stop> {
    Ok("ran")
}

async fn gives<R: Default>(_: Call, (): ()) -> Result<R, Stop> {
    Ok(R::default())
}

fn warnings(add: impl FnOnce(&Server) -> &Server) -> Vec<String> {
    add(&Server::builder(Implementation::new("server")).enforce_schemas().build()).warnings()
}

#[test]
fn each_mistake_is_named() {
    let unusable = "`t` cannot be used: arguments are an object";
    let (bad_name, lost) = ("hosts may refuse the tool", "clients before 2026-07-28");
    let (alias, avoidable) = ("its schema on `name`", "cannot enforce a `maximum`");
    let own = Tool::new("t").input_schema(serde_json::json!({ "properties": { "title": {} } }));
    for (found, expected) in [
        (warnings(|it| it.tool("t", takes::<String>)), &[unusable][..]),
        (warnings(|it| it.tool("t", takes::<(u8, u8)>)), &[unusable]),
        (warnings(|it| it.tool("t", takes::<Color>)), &[unusable]),
        (warnings(|it| it.raw_tool("t", takes::<Option<Vec<Named>>>)), &[unusable]),
        (warnings(|it| it.validated_tool("t".into(), takes::<u8>).unwrap()), &[unusable]),
        (warnings(|it| it.prompt("t", takes::<String>)), &[unusable]),
        (warnings(|it| it.tool("", takes::<()>)), &[bad_name]),
        (warnings(|it| it.tool("get user", takes::<()>)), &[bad_name]),
        (warnings(|it| it.tool(&*"t".repeat(129), takes::<()>)), &[bad_name]),
        (warnings(|it| it.structured_tool("t", gives::<Vec<Named>>)), &[lost]),
        (warnings(|it| it.structured_tool("t", gives::<Option<Named>>)), &[lost]),
        (warnings(|it| it.method("ping", gives::<Object>)), &["`ping` will never run"]),
        (warnings(|it| it.method("resources/subscribe", gives::<Object>)), &["will never run"]),
        (warnings(|it| it.method("notifications/x", gives::<Object>)), &["`on_notification`"]),
        (warnings(|it| it.tool("t", takes::<Unchecked>)), &["`pw`", "the pattern /^(?=a)/"]),
        (warnings(|it| it.tool("t", takes::<Holder<Vec<Aliased>>>)), &[alias]),
        (warnings(|it| it.tool("t", takes::<Result<Named, Option<Aliased>>>)), &[alias]),
        (warnings(|it| it.tool(own, takes::<Aliased>)), &[alias]),
        (warnings(|it| it.tool("t", takes::<Untagged<Page, Named>>)), &[avoidable]),
        (warnings(|it| it.tool("t", takes::<Flat<Option<Tagged>>>)), &[avoidable]),
        (warnings(|it| it.tool("t", takes::<Flat<External>>)), &[avoidable]),
    ] {
        let each_is_found = found.iter().zip(expected).all(|(found, part)| found.contains(part));
        assert!(found.len() == expected.len() && each_is_found, "{found:?} is not {expected:?}");
    }
}

#[test]
fn what_can_be_used_gives_no_warning() {
    let found = warnings(|it| {
        it.tool("a.b-C_1", takes::<Option<Named>>)
            .tool("map", takes::<std::collections::BTreeMap<String, u8>>)
            .tool("tagged", takes::<Flat<Tagged>>)
            .tool("external", takes::<External>)
            .tool("optional", takes::<Holder<Option<Tagged>>>)
            .tool("apart", takes::<Holder<Untagged<Page, String>>>)
            .tool("unlimited", takes::<Untagged<Holder<(u8, i32, u64, char)>, Named>>)
            .raw_tool("json", takes::<Json>)
            .raw_tool("object", takes::<Object>)
            .structured_tool("struct", gives::<Named>)
            .structured_tool("value", gives::<serde_json::Value>)
            .method("tasks/get", gives::<Object>)
            .method("*", gives::<Object>)
    });
    assert_eq!(found, [""; 0]);
}

#[test]
fn the_warnings_of_mounted_servers_are_among_a_servers_own() {
    let [outer, middle, inner] = ["outer", "middle", "inner"].map(|name| Server::new(name, "1"));
    outer.mount("a", &middle).unwrap();
    middle.mount("b", &inner).unwrap();
    outer.mount("c", &inner).unwrap();
    inner.tool("t", takes::<String>);
    assert_eq!((outer.warnings().len(), outer.warnings()), (1, inner.warnings()));
}

#[test]
fn a_warning_is_logged_once_as_one_line_and_only_so_many_are_kept() {
    let (captured, server) = (Captured::default(), Server::new("server", "1"));
    captured.trace(|| {
        for number in [0].into_iter().chain(0..100) {
            server.tool(&*format!("bad\n\x1b[2J{number}"), takes::<()>);
        }
    });
    let (log, kept) = (captured.text(), server.warnings());
    assert_eq!((log.lines().count(), kept.len()), (64, 64), "{log}");
    assert!(log.lines().zip(&kept).all(|(line, it)| line.contains("WARN") && line.ends_with(it)));
    assert!(!kept.concat().contains(char::is_control));
}

on_both! {
    async fn what_gave_a_warning_is_served_all_the_same(runtime) {
        let server = server();
        let before = server.warnings().len();
        server.tool("get user", takes::<()>).structured_tool("none", gives::<Vec<u8>>);
        assert_eq!(server.warnings().len(), before + 2);
        let (client, _) = join(runtime, &server, client(Version::V2025_11_25)).await;
        assert_eq!(client.call_tool("get user", ()).await.unwrap().text(), "ran");
        let result = client.call_tool("none", ()).await.unwrap();
        assert_eq!((&*result.text(), result.structured_content), ("[]", None));
    }
}
