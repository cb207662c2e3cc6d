//! How a server introduces itself, and in which revision it serves a request.

use mcp_proto::{
    Version,
    types::{CacheScope, Feature},
};
use serde_json::{Value, json};

use crate::{seconds, server::*};

#[test]
fn initialize_offering_a_modern_revision_gets_the_newest_legacy_one() {
    let initialize = |version| json!({ "id": "7", "method": "initialize", "params": { "protocolVersion": version } });
    for (offered, chosen) in
        [("2026-07-28", "2025-11-25"), ("1999", "2025-11-25"), ("2024-11-05", "2024-11-05")]
    {
        let reply = Server::plain().ask(initialize(offered));
        assert_eq!(
            (&reply["id"], &reply["result"]["protocolVersion"]),
            (&json!("7"), &json!(chosen))
        );
    }
    let refusal = Server::new(None, |options| options.versions = vec![Version::V2026_07_28])
        .ask(initialize("2025-11-25"));
    assert_eq!(refusal["error"]["data"]["supported"], json!(["2026-07-28"]));
}

#[test]
fn a_request_before_the_initialized_notification_is_served_and_so_is_a_modern_one() {
    let mut server = Server::greeted("2025-06-18");
    assert_eq!(
        server.start(json!({ "id": 4, "method": "tools/list", "params": null })).request.version(),
        Version::V2025_06_18
    );
    assert_eq!(server.start(call(5)).request.version(), Version::V2026_07_28);
}

#[test]
fn a_modern_request_must_say_what_it_speaks() {
    let with = |key: &str, value: Value| {
        let mut request = call(1);
        request["params"]["_meta"][format!("io.modelcontextprotocol/{key}")] = value;
        request
    };
    for (request, code) in [
        (json!({ "id": 1, "method": "tools/list" }), -32602),
        (with("clientCapabilities", Value::Null), -32602),
        (with("logLevel", "shouting".into()), -32602),
        (with("protocolVersion", "2099-01-01".into()), -32022),
        (modern(1, "ping", json!({})), -32601),
        (modern(1, "initialize", json!({})), -32601),
    ] {
        assert_eq!(Server::plain().ask(request.clone())["error"]["code"], code, "{request}");
    }
}

#[test]
fn a_legacy_server_knows_no_discovery() {
    let mut server = Server::new(None, |options| options.versions = vec![Version::V2025_11_25]);
    assert_eq!(server.ask(modern(1, "server/discover", json!({})))["error"]["code"], -32601);
    assert_eq!(server.ask(call(2))["error"]["code"], -32600);
}

#[test]
fn discovery_lists_the_revisions_newest_first_with_what_is_offered() {
    let mut server = Server::new(None, |options| {
        options.versions = vec![Version::V2025_06_18, Version::V2026_07_28, Version::V2024_11_05];
        options.instructions = Some("use me".into());
        (options.cache_ttl, options.cache_scope) = (seconds(2), CacheScope::Public);
    })
    .offering();
    assert_eq!(
        server.ask(modern(1, "server/discover", json!({})))["result"],
        json!({
            "resultType": "complete",
            "supportedVersions": ["2026-07-28", "2025-06-18", "2024-11-05"],
            "capabilities": {
                "tools": { "listChanged": true },
                "prompts": { "listChanged": true },
                "resources": { "listChanged": true, "subscribe": true },
                "completions": {},
                "logging": {},
                "extensions": { "io.modelcontextprotocol/tasks": {} },
            },
            "instructions": "use me",
            "ttlMs": 2000,
            "cacheScope": "public",
            "_meta": { "io.modelcontextprotocol/serverInfo": { "name": "test", "version": "" } },
        })
    );
}

#[test]
fn a_handshake_declares_only_what_there_is_and_settles_the_revision() {
    let mut server = Server::new(None, |it| it.capabilities.tools = Some(Feature::new()));
    assert_eq!(server.session.legacy_version(), None);
    assert_eq!(
        server.ask(initialize("2025-06-18"))["result"],
        json!({
            "protocolVersion": "2025-06-18",
            "capabilities": { "tools": {}, "logging": {} },
            "serverInfo": { "name": "test", "version": "" },
        })
    );
    assert_eq!(server.session.legacy_version(), Some(Version::V2025_06_18));
}

#[test]
fn a_host_that_initializes_again_on_the_same_connection_is_served() {
    let mut server = Server::plain();
    for _ in 0..2 {
        assert_eq!(server.ask(initialize("2025-06-18"))["result"]["protocolVersion"], "2025-06-18");
        assert_eq!(server.ask(legacy(2, "ping", json!({})))["result"], json!({}));
    }
}

#[test]
fn before_the_handshake_a_ping_is_answered_and_a_revision_is_required() {
    let mut server = Server::plain();
    assert_eq!(server.ask(legacy(1, "ping", json!({})))["result"], json!({}));
    assert_eq!(server.ask(legacy(1, "initialize", json!({})))["error"]["code"], -32602);
    let error = server.ask(legacy(1, "tools/list", json!({})))["error"]["message"].take();
    assert!(error.as_str().unwrap().ends_with("unless `initialize` came first"), "{error}");
}

#[test]
fn the_methods_of_one_era_are_unknown_in_the_other() {
    let mut server = Server::plain().offering().greet("2025-11-25");
    let old = ["logging/setLevel", "resources/subscribe", "resources/unsubscribe"];
    let new =
        ["server/discover", "subscriptions/listen", "tasks/get", "tasks/update", "tasks/cancel"];
    let old = old.map(|method| modern(1, method, json!({})));
    for request in old.into_iter().chain(new.map(|method| legacy(1, method, json!({})))) {
        assert_eq!(server.ask(request.clone())["error"]["code"], -32601, "{request}");
    }
}

#[test]
fn a_legacy_request_may_name_the_revision_of_its_session_and_no_other() {
    let mut server = Server::greeted("2025-06-18");
    let naming = |version| {
        legacy(
            1,
            "ping",
            json!({ "_meta": { "io.modelcontextprotocol/protocolVersion": version } }),
        )
    };
    assert_eq!(server.ask(naming("2025-06-18"))["result"], json!({}));
    assert_eq!(server.ask(naming("2025-11-25"))["error"]["data"]["requested"], "2025-11-25");
}

#[test]
fn the_secret_key_is_not_shown_with_the_options() {
    assert!(format!("{:?}", Server::plain().options).contains("StateKey(..)"));
}
