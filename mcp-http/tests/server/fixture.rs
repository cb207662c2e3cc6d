//! A server whose handlers say what happens to them, and a client that speaks plain HTTP to it.

use std::time::Duration;

use futures_lite::future::or;
use http::{HeaderMap, Method, Request, StatusCode, request::Parts};
use http_body_util::{BodyExt, Full};
use mcp_http::{
    Call, Json, Object, Server, ServerBuilder, Tokio,
    server::{Body, HttpServer, HttpServerBuilder},
    types::{ElicitRequest, Implementation, Progress, Tool},
};
use serde_json::{Value, json};
use tokio::sync::watch;

pub(crate) const MODERN: &str = "2026-07-28";
pub(crate) const LEGACY: &str = "2025-11-25";

pub(crate) fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

#[derive(Clone, Default)]
pub(crate) struct Diary(watch::Sender<Vec<&'static str>>);

impl Diary {
    fn note(&self, entry: &'static str) {
        self.0.send_modify(|all| all.push(entry));
    }

    pub(crate) fn entries(&self) -> Vec<&'static str> {
        self.0.borrow().clone()
    }

    pub(crate) async fn until(&self, entry: &'static str) {
        let mut entries = self.0.subscribe();
        let noted = tokio::time::timeout(secs(50), entries.wait_for(|all| all.contains(&entry)));
        assert!(noted.await.is_ok(), "no `{entry}` in {:?}", self.entries());
    }
}

pub(crate) fn server(diary: &Diary) -> Server {
    server_with(diary, |settings| settings)
}

fn server_with(diary: &Diary, settings: impl FnOnce(ServerBuilder) -> ServerBuilder) -> Server {
    let server =
        settings(Server::builder(Implementation::new("test").version("1")).tasks()).build();
    let diary = diary.clone();
    let schema = json!({ "type": "object", "properties": {
        "region": { "type": "string", "x-mcp-header": "Region" },
    }});
    let echo = |_: Call, given: Object| async move { Ok(given.to_string()) };
    server
        .raw_tool("echo", echo)
        .raw_tool(Tool::new("regional").input_schema(schema), echo)
        // Reports progress once a second, if that is wanted.
        .raw_tool("slow", move |cx: Call, given: Object| {
            let diary = diary.clone();
            async move {
                diary.note("started");
                let work = async {
                    for second in 0..given["seconds"].as_u64().unwrap() {
                        cx.progress(Progress::new(second));
                        cx.sleep(secs(1)).await;
                    }
                    "finished"
                };
                let cancelled = async {
                    cx.cancelled().await;
                    cx.sleep(secs(1) / 10).await;
                    "cleaned up"
                };
                diary.note(or(work, cancelled).await);
                Ok(given.to_string())
            }
        })
        .raw_tool("flood", |cx: Call, given: Object| async move {
            for number in 0..given["count"].as_u64().unwrap() {
                cx.progress(Progress::new(number).message("x".repeat(10_000)));
                cx.sleep(secs(1) / 1000).await;
            }
            Ok("flooded")
        })
        .raw_tool("confirm", |cx: Call, _: Object| async move {
            let form = ElicitRequest::form("Sure?", json!({ "type": "object", "properties": {} }));
            Ok(cx.ask("sure", form)?.action.as_str().to_owned())
        })
        .raw_tool("task", |cx: Call, _: Object| async move { cx.require_task() })
        .raw_tool("head", |cx: Call, _: Object| async move {
            let head = cx.context::<Parts>().unwrap();
            let who = head.extensions.get::<mcp_http::oauth::Principal>().map(|it| it.subject());
            let note = head.headers.get("x-note").map(|note| note.to_str().unwrap());
            let peer = head.extensions.get::<std::net::SocketAddr>().map(|it| it.ip().to_string());
            let principal = cx.request().principal();
            Ok(json!({ "note": note, "who": who, "principal": principal, "peer": peer })
                .to_string())
        });
    server
}

/// A message with the headers that a correct client would give it.
#[derive(Clone)]
pub(crate) struct Post {
    pub(crate) method: Method,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Value,
}

impl Post {
    pub(crate) fn raw(body: Value) -> Self {
        Self { method: Method::POST, headers: HeaderMap::new(), body }
            .header("host", "127.0.0.1:8000")
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
    }

    pub(crate) fn legacy(method: &str, params: Value) -> Self {
        Self::raw(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
    }

    pub(crate) fn notification(method: &str, params: Value) -> Self {
        Self::raw(json!({ "jsonrpc": "2.0", "method": method, "params": params }))
    }

    pub(crate) fn initialize(version: &str) -> Self {
        let (info, able) =
            (json!({ "name": "test", "version": "1" }), json!({ "elicitation": {} }));
        let params =
            json!({ "protocolVersion": version, "capabilities": able, "clientInfo": info });
        Self::legacy("initialize", params)
    }

    pub(crate) fn modern(method: &str, mut params: Value) -> Self {
        let able =
            json!({ "elicitation": {}, "extensions": { "io.modelcontextprotocol/tasks": {} } });
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = MODERN.into();
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = able;
        let name = params["name"].as_str().or(params["taskId"].as_str()).map(String::from);
        let post = Self::legacy(method, params)
            .header("mcp-protocol-version", MODERN)
            .header("mcp-method", method);
        name.iter().fold(post, |post, name| post.header("mcp-name", name))
    }

    pub(crate) fn listen() -> Self {
        Self::modern(
            "subscriptions/listen",
            json!({ "notifications": { "toolsListChanged": true } }),
        )
    }

    pub(crate) fn bare(method: Method) -> Self {
        Self { method, ..Self::raw(Value::Null) }
    }

    pub(crate) fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.insert(name, value.parse().unwrap());
        self
    }

    pub(crate) fn without(mut self, name: &str) -> Self {
        self.headers.remove(name);
        self
    }

    pub(crate) fn with_body<B>(self, body: B) -> Request<B> {
        let mut request = Request::builder().method(self.method).uri("/mcp").body(body).unwrap();
        *request.headers_mut() = self.headers;
        request
    }

    pub(crate) fn request(self) -> Request<Full<bytes::Bytes>> {
        let text = if self.body.is_null() { String::new() } else { self.body.to_string() };
        self.with_body(Full::from(text))
    }
}

/// The parameters of a call to a tool.
pub(crate) fn tool(name: &str, arguments: Value) -> Value {
    json!({ "name": name, "arguments": arguments })
}

pub(crate) fn with_progress(mut params: Value) -> Value {
    params["_meta"]["progressToken"] = "p".into();
    params
}

#[derive(Clone)]
pub(crate) struct Peer {
    pub(crate) http: HttpServer,
    pub(crate) server: Server,
    pub(crate) diary: Diary,
    /// What goes on each of its requests.
    headers: HeaderMap,
}

impl Peer {
    pub(crate) fn new() -> Self {
        Self::with(|builder| builder)
    }

    pub(crate) fn with(set_up: impl FnOnce(HttpServerBuilder) -> HttpServerBuilder) -> Self {
        Self::with_settings(|settings| settings, set_up)
    }

    pub(crate) fn with_settings(
        settings: impl FnOnce(ServerBuilder) -> ServerBuilder,
        set_up: impl FnOnce(HttpServerBuilder) -> HttpServerBuilder,
    ) -> Self {
        let diary = Diary::default();
        let server = server_with(&diary, settings);
        let http = set_up(HttpServer::builder(&server, Tokio::current())).build();
        Self { http, server, diary, headers: HeaderMap::new() }
    }

    pub(crate) fn header(&self, name: &'static str, value: &str) -> Self {
        let mut peer = self.clone();
        peer.headers.insert(name, value.parse().unwrap());
        peer
    }

    pub(crate) async fn send(&self, mut post: Post) -> Got {
        post.headers.extend(self.headers.clone());
        self.http.handle(post.request()).await.into()
    }

    pub(crate) async fn session(&self, version: &str) -> Self {
        let got = self.send(Post::initialize(version)).await;
        self.header("mcp-session-id", got.header("mcp-session-id").unwrap())
    }

    pub(crate) async fn call(&self, params: Value) -> Got {
        let legacy = self.headers.contains_key("mcp-session-id");
        self.send(if legacy { Post::legacy } else { Post::modern }("tools/call", params)).await
    }

    pub(crate) async fn ping(&self) -> StatusCode {
        self.send(Post::legacy("ping", json!({}))).await.status
    }

    pub(crate) async fn resume(&self, id: &str) -> Got {
        self.send(Post::bare(Method::GET).header("last-event-id", id)).await
    }
}

pub(crate) struct Got {
    pub(crate) status: StatusCode,
    headers: HeaderMap,
    body: Body,
    /// The last event id that has been read.
    pub(crate) last_id: String,
}

impl From<http::Response<Body>> for Got {
    fn from(response: http::Response<Body>) -> Self {
        let (head, body) = response.into_parts();
        Self { status: head.status, headers: head.headers, body, last_id: String::new() }
    }
}

impl Got {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub(crate) fn is_stream(&self) -> bool {
        self.header("content-type") == Some("text/event-stream")
    }

    /// The next event, comment or whole body.
    pub(crate) async fn chunk(&mut self) -> Option<String> {
        let data = self.body.frame().await?.unwrap().into_data().unwrap();
        let text = String::from_utf8(data.into()).unwrap();
        if let Some(id) = text.lines().find_map(|line| line.strip_prefix("id: ")) {
            self.last_id = id.into();
        }
        Some(text)
    }

    pub(crate) async fn next(&mut self) -> Option<Json> {
        for _ in 0..1000 {
            let text = self.chunk().await?;
            let data = text.lines().find_map(|line| line.strip_prefix("data: "));
            if let Some(json) = if self.is_stream() { data } else { Some(&*text) } {
                return Some(json.parse().unwrap());
            }
        }
        panic!("the stream has nothing but comments");
    }

    pub(crate) async fn all(mut self) -> Vec<Json> {
        let mut all = Vec::new();
        while let Some(message) = self.next().await {
            all.push(message);
        }
        all
    }

    pub(crate) async fn last(self) -> Json {
        self.all().await.pop().unwrap()
    }

    /// The text of a tool's result.
    pub(crate) async fn text(self) -> String {
        let last = self.last().await;
        last["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{last}")).into()
    }

    pub(crate) async fn error(self) -> (u16, i64) {
        (self.status.as_u16(), self.last().await["error"]["code"].as_i64().unwrap())
    }

    /// Asserts that this is a refusal whose message has these words.
    pub(crate) async fn refused(self, status: u16, words: &str) {
        let (got, body) = (self.status, self.last().await);
        assert_eq!(got, status, "{body}");
        assert!(body["error"]["message"].as_str().unwrap().contains(words), "{body}");
    }
}
