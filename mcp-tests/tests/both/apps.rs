//! MCP Apps, from our server to our client.

use std::future::ready;

use mcp_driver::{Call, ErrorKind, Json, Object, Server, Version, types::*};
use serde_json::json;

use crate::pair::{client, join};

const CHART: &str = "ui://sales/chart";

on_both! {
    async fn a_host_finds_a_tools_app_and_its_sandbox(runtime) {
        let ui = UiResourceMeta::new().csp(UiCsp::new().connect_domains(["https://example.com".into()])).prefers_border(true);
        let server = Server::new("sales", "1");
        server.app(Resource::new(CHART, "chart").ui(ui.clone()), "<p>").unwrap();
        let link = UiToolMeta::new().resource_uri(CHART).visibility([UiVisibility::App]);
        server.raw_tool(Tool::new("refresh").meta(Object::new().with("own", 1)).ui(link), |cx: Call, ()| {
            ready(Ok(cx.request().client_capabilities().shows_apps().to_string()))
        });
        for version in [Version::V2025_11_25, Version::V2026_07_28] {
            let (host, _) = join(runtime, &server, client(version).apps()).await;
            let tool = host.list_tools().await.unwrap().tools.remove(0);
            let meta = json!({ "own": 1, "ui": { "resourceUri": CHART, "visibility": ["app"] } });
            assert_eq!(Json::from(tool.meta.clone()), Json::from(meta));
            assert!(tool.is_visible_to(UiVisibility::App) && tool.hidden_reason(version).is_some());
            assert_eq!(host.read_app(tool.app_uri().unwrap()).await.unwrap(), App::new("<p>", ui.clone()));
            assert_eq!(host.list_resources().await.unwrap().resources[0].mime_type.as_deref(), Some("text/html;profile=mcp-app"));
            assert_eq!(host.call_tool("refresh", ()).await.unwrap().text(), "true");

            let (plain, _) = join(runtime, &server, client(version)).await;
            assert_eq!(plain.call_tool("refresh", ()).await.unwrap().text(), "false");
        }
    }

    async fn only_a_page_under_ui_is_an_app_and_it_may_be_a_blob(runtime) {
        let server = Server::new("sales", "1");
        assert!(server.app(Resource::new("file:///chart", "chart"), "").unwrap_err().to_string().contains("ui://"));
        server.resource(Resource::new(CHART, "chart").mime_type("text/html"), |_: Call, ()| ready(Ok("<p>")));
        server.resource(Resource::new("ui://blob", "blob").mime_type(App::MIME_TYPE), |_: Call, ()| {
            ready(Ok(ResourceContents::new("").blob("PHA+")))
        });
        let (host, _) = join(runtime, &server, client(Version::V2026_07_28)).await;
        assert_eq!(host.read_app("ui://blob").await.unwrap().html, "<p>");
        assert!(host.read_app(CHART).await.unwrap_err().to_string().contains("is `text/html`"));
        assert_eq!(host.read_app("file:///chart").await.unwrap_err().kind(), ErrorKind::InvalidInput);
    }
}

#[test]
fn a_policy_has_only_the_origins_that_an_app_declared() {
    assert_eq!(
        UiResourceMeta::new().content_security_policy(),
        "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; \
         img-src 'self' data:; media-src 'self' data:; font-src 'none'; connect-src 'none'; \
         frame-src 'none'; object-src 'none'; base-uri 'self'",
    );
    let frames = |origin: &str| {
        let ui = UiResourceMeta::new().csp(UiCsp::new().frame_domains([origin.into()]));
        let policy = ui.content_security_policy();
        policy.split("; ").find_map(|it| it.strip_prefix("frame-src ")).unwrap().to_owned()
    };
    for origin in ["https://*.example.com", "wss://example.com:8443", "example.com/v1/"] {
        assert_eq!(frames(origin), origin);
    }
    for other in [
        "*",
        "https://*",
        "https:",
        "data:",
        "'unsafe-eval'",
        "a.com *",
        "a.com/;x",
        "a.com/,x",
        "a.com\r\nX",
        "",
    ] {
        assert_eq!(frames(other), "'none'", "{other}");
    }
}
