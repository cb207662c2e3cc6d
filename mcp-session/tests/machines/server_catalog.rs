//! Routing, paging and URI templates.

use mcp_proto::types::{Feature, Prompt, PromptArgument, Resource, ResourceTemplate, Tool};
use mcp_session::server::{Catalog, Route, UriTemplate};
use serde_json::{Value, json};

use crate::server::*;

fn route(catalog: &Catalog<&str>, method: &str, params: Value) -> Value {
    let mut server = Server::new(None, |options| options.page_size = 2);
    match catalog.route(&server.start(modern(1, method, params)).request, &server.options) {
        Route::Run(handler, variables) => json!([handler, variables]),
        Route::Reply(Ok(result)) => json!(result),
        Route::Reply(Err(error)) => error.code.0.into(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn paging_stays_right_while_tools_come_and_go() {
    let mut catalog = Catalog::default();
    for name in ["d", "b", "a", "c"] {
        catalog.set_tool(Tool::new(name), name);
    }
    let first = route(&catalog, "tools/list", json!({}));
    catalog.remove_tool("a");
    catalog.remove_tool("b");
    let second = route(&catalog, "tools/list", json!({ "cursor": first["nextCursor"] }));
    assert_eq!(
        [&first["tools"][1]["name"], &second["tools"][0]["name"], &second["nextCursor"]],
        [&json!("b"), &json!("c"), &Value::Null]
    );
    assert_eq!(route(&catalog, "tools/list", json!({ "cursor": "made up" })), -32602);
    assert_eq!(route(&catalog, "tools/call", json!({ "name": "c", "arguments": [] })), -32602);
    assert_eq!(route(&catalog, "prompts/list", json!({})), -32601);
}

#[test]
fn a_listing_that_is_remembered_follows_every_change() {
    let mut catalog = Catalog::default();
    let tools = |catalog: &Catalog<&str>| route(catalog, "tools/list", json!({}))["tools"].take();
    catalog.set_tool(Tool::new("a"), "a");
    assert_eq!(tools(&catalog), json!([{ "name": "a", "inputSchema": { "type": "object" } }]));
    catalog.set_tool(Tool::new("a").title("A"), "a");
    assert_eq!(tools(&catalog)[0]["title"], "A");
    catalog.remove_tool("a");
    assert_eq!(tools(&catalog), json!([]));
}

#[test]
fn the_template_with_more_fixed_text_wins() {
    let mut catalog = Catalog::default();
    for template in ["f:///{+path}", "f:///docs/{name}"] {
        catalog.set_template(ResourceTemplate::new(template, "t"), template).unwrap();
    }
    assert_eq!(
        route(&catalog, "resources/read", json!({ "uri": "f:///docs/a" })),
        json!(["f:///docs/{name}", { "name": "a" }])
    );
    assert_eq!(
        route(&catalog, "resources/read", json!({ "uri": "f:///docs/a/b" })),
        json!(["f:///{+path}", { "path": "docs/a/b" }])
    );
}

#[test]
fn templates_match_what_they_expand_to_and_nothing_else() {
    for (template, uri, values) in [
        ("a:fixed", "a:fixed", json!({})),
        ("a:fixed", "a:fixed/more", Value::Null),
        ("a:{name}.json", "a:x.y.json", json!({ "name": "x.y" })),
        ("a:{name}", "a:", Value::Null),
        ("a:{name}", "a:%C3%A9", json!({ "name": "é" })),
        ("a:{name}", "a:%C", Value::Null),
        ("a:{name}", "a:%%41", Value::Null),
        ("a:{name}", "a:%FF", Value::Null),
        ("a:{x,y}", "a:1,2", json!({ "x": "1", "y": "2" })),
        (
            "a:{x}/{+path}/{y}/{z}",
            "a:1/p/q/2/3",
            json!({ "x": "1", "path": "p/q", "y": "2", "z": "3" }),
        ),
        ("a:r{/path*}{.kind}", "a:r/p/q.x.md", json!({ "path": "p/q.x", "kind": "md" })),
        ("a:{x}{#part}", "a:1#p/q", json!({ "x": "1", "part": "p/q" })),
        ("a:s{?q,n}{&m}", "a:s?m=1&other=2&q=a%20b", json!({ "m": "1", "q": "a b" })),
        ("a:s{?q}", "a:s", json!({})),
        ("a:s?q={q}", "a:s?q=1", json!({ "q": "1" })),
        ("a:{x}?{y}?", "a:1?2?", json!({ "x": "1", "y": "2" })),
        ("a:r{/x,y}", "a:r/1/2", json!({ "x": "1", "y": "2" })),
        ("a:r{/x}", "a:r/1/2", Value::Null),
        ("a:{x*}", "a:1/2", Value::Null),
        ("a:r{#x,y}", "a:r#1,2", json!({ "x": "1", "y": "2" })),
        ("a:{x_1.y-z}", "a:%2f%7E", json!({ "x_1.y-z": "/~" })),
    ] {
        assert_eq!(
            json!(template.parse::<UriTemplate>().unwrap().matches(uri)),
            values,
            "{template} {uri}"
        );
    }
    for template in [
        "a:{x",
        "a:x}",
        "a:{}",
        "a:{x}{y}",
        "a:{x:3}",
        "a:{;x}",
        "a:{?q}/more",
        "a:{?q}{x}",
        "a:{&q}",
        "a:s?x{?q}",
    ] {
        assert!(template.parse::<UriTemplate>().unwrap_err().to_string().contains(template));
    }
}

#[test]
fn resources_are_listed_once_there_are_any_and_a_removal_hands_back_the_handler() {
    let mut catalog = Catalog::default();
    assert_eq!(route(&catalog, "resources/list", json!({})), -32601);
    catalog.set_template(ResourceTemplate::new("a:{b}", "t"), "template").unwrap();
    catalog.set_tool(Tool::new("t"), "tool");
    assert_eq!(route(&catalog, "resources/list", json!({}))["resources"], json!([]));
    assert_eq!(
        route(&catalog, "resources/templates/list", json!({}))["resourceTemplates"][0]["name"],
        "t"
    );
    assert_eq!(
        [catalog.remove_tool("t"), catalog.remove_resource("a:{b}")],
        [Some("tool"), Some("template")]
    );
}

#[test]
fn each_kind_of_thing_is_offered_listed_routed_replaced_and_removed() {
    let mut catalog = Catalog::default();
    let set = |catalog: &mut Catalog<_>, handler| {
        [
            catalog.set_tool(Tool::new("x"), handler),
            catalog.set_prompt(Prompt::new("x"), handler),
            catalog.set_resource(Resource::new("a:x", "x"), handler),
            catalog.set_template(ResourceTemplate::new("a:{y}", "x"), handler).unwrap(),
            catalog.set_method("example/x", handler),
        ]
    };
    assert_eq!((set(&mut catalog, "old"), set(&mut catalog, "new")), ([None; 5], [Some("old"); 5]));
    assert!(catalog.tool("x").unwrap()["name"] == "x" && catalog.tool("y").is_none());
    for kind in ["tools", "prompts", "resources"] {
        assert_eq!(route(&catalog, &format!("{kind}/list"), json!({}))[kind][0]["name"], "x");
    }
    let named = json!({ "name": "x", "uri": "a:x" });
    for method in ["tools/call", "prompts/get", "resources/read", "example/x"] {
        assert_eq!(route(&catalog, method, named.clone()), json!(["new", {}]));
    }

    let removed = [
        catalog.remove_tool("x"),
        catalog.remove_prompt("x"),
        catalog.remove_resource("a:x"),
        catalog.remove_resource("a:{y}"),
    ];
    assert_eq!(removed, [Some("new"); 4]);
    let offer = catalog.offer();
    assert!(offer.tools && offer.prompts && offer.resources && !offer.completions && !offer.tasks);
    for (method, code) in [
        ("tools/call", -32602),
        ("prompts/get", -32602),
        ("resources/read", -32002),
        ("example/y", -32601),
    ] {
        assert_eq!(route(&catalog, method, named.clone()), code);
    }
}

#[test]
fn a_standard_method_with_its_own_handler_is_offered_and_takes_the_catalogs_place() {
    let methods =
        ["tools/list", "prompts/list", "resources/list", "completion/complete", "tasks/get"];
    for method in methods {
        let mut catalog = Catalog::default();
        catalog.set_method(method, "own");
        let it = catalog.offer();
        assert_eq!(
            [it.tools, it.prompts, it.resources, it.completions, it.tasks],
            methods.map(|it| it == method)
        );
        assert_eq!(route(&catalog, method, json!({})), json!(["own", {}]));
    }
}

#[test]
fn a_kind_that_is_only_declared_has_an_empty_list() {
    for declared in [None, Some(Feature::new())] {
        let mut server = Server::new(None, |options| {
            let all = &mut options.capabilities;
            (all.tools, all.prompts, all.resources) =
                (declared.clone(), declared.clone(), declared.clone());
        });
        for method in ["tools/list", "prompts/list", "resources/list", "resources/templates/list"] {
            let (catalog, run) =
                (Catalog::<()>::default(), server.start(modern(1, method, json!({}))));
            let route = catalog.route(&run.request, &server.options);
            assert_eq!(matches!(route, Route::Reply(Ok(_))), declared.is_some(), "{method}");
        }
    }
}

#[test]
fn a_prompt_needs_its_name_and_its_required_arguments() {
    let mut catalog = Catalog::default();
    let arguments = [PromptArgument::new("must").required(true), PromptArgument::new("may")];
    catalog.set_prompt(Prompt::new("p").arguments(arguments), "p");
    for (params, expected) in [
        (json!({ "name": "p", "arguments": { "must": "" } }), json!(["p", {}])),
        (json!({ "name": "p", "arguments": { "may": "" } }), json!(-32602)),
        (json!({ "name": 5 }), json!(-32602)),
    ] {
        assert_eq!(route(&catalog, "prompts/get", params), expected);
    }
}

#[test]
fn fixed_text_counts_wherever_it_stands_in_a_template() {
    for (wins, loses) in [("f:{+a}/readme", "f:/d{+a}"), ("f:/docs/r{+a}", "f:/d{+a}me")] {
        let mut catalog = Catalog::default();
        for template in [wins, loses] {
            catalog.set_template(ResourceTemplate::new(template, "t"), template).unwrap();
        }
        assert_eq!(route(&catalog, "resources/read", json!({ "uri": "f:/docs/readme" }))[0], wins);
    }
}

#[test]
fn the_fallback_serves_each_kind_of_which_the_catalog_has_nothing() {
    type Filling = fn(&mut Catalog<&str>);
    let fillings: [(_, Filling); 4] = [
        ("tools", |it| _ = it.set_tool(Tool::new("x"), "own")),
        ("prompts", |it| _ = it.set_prompt(Prompt::new("x"), "own")),
        ("resources", |it| _ = it.set_resource(Resource::new("a:x", "x"), "own")),
        ("resources", |it| _ = it.set_template(ResourceTemplate::new("a:{x}", "x"), "own")),
    ];
    for (kind, fill) in fillings {
        let mut catalog = Catalog::default();
        catalog.set_method("*", "fallback");
        fill(&mut catalog);
        for method in ["tools/call", "prompts/list", "resources/read", "example/x"] {
            let falls_back = route(&catalog, method, json!({}))[0] == "fallback";
            assert_eq!(falls_back, !method.starts_with(kind), "{kind} {method}");
        }
    }
}
