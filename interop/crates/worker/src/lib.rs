//! An MCP server in a Cloudflare Worker. `tools.rs` is the server, this file gives it HTTP requests,
//! and `worker.ts` is the Worker that loads the module.

#![cfg(target_arch = "wasm32")]

mod tools;

use std::{pin::pin, time::Duration};

use bytes::Bytes;
use futures_lite::{future, stream};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use mcp_http::{JavaScript, StateKey, http::Request, server::HttpServer};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::js_sys::Uint8Array;

#[wasm_bindgen]
extern "C" {
    /// One request with its response, as `worker.ts` makes it. Headers are names and values in turn.
    pub type Exchange;

    #[wasm_bindgen(method, getter)]
    fn method(this: &Exchange) -> String;
    #[wasm_bindgen(method, getter)]
    fn url(this: &Exchange) -> String;
    #[wasm_bindgen(method, getter)]
    fn headers(this: &Exchange) -> Vec<String>;
    #[wasm_bindgen(method, catch)]
    async fn read(this: &Exchange) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method)]
    fn respond(this: &Exchange, status: u16, headers: Vec<String>);
    #[wasm_bindgen(method, catch)]
    async fn write(this: &Exchange, bytes: Vec<u8>) -> Result<(), JsValue>;
    #[wasm_bindgen(method)]
    async fn disconnected(this: &Exchange);
}

/// The server at its URL.
#[wasm_bindgen]
pub struct Endpoint(HttpServer);

#[wasm_bindgen]
impl Endpoint {
    /// All instances of a Worker need the same `key`, since any of them may get a call's next round.
    #[wasm_bindgen(constructor)]
    pub fn new(host: &str, key: &[u8]) -> Result<Self, JsError> {
        let key = key.try_into().map_err(|_| JsError::new("STATE_KEY must hold 32 bytes"))?;
        let server = tools::server(StateKey::new(key));
        let http = HttpServer::builder(&server, JavaScript::default()).allow_host(host);
        // workerd notices a disconnect only when it writes, so this bounds how long a cancel takes.
        Ok(Self(http.keepalive(Duration::from_secs(1)).build()))
    }

    /// Answers a request. If the client disconnects, the answer is dropped, which cancels its call.
    pub async fn handle(&self, exchange: Exchange) -> Result<(), JsValue> {
        let disconnected = async {
            exchange.disconnected().await;
            Ok(())
        };
        future::or(self.answer(&exchange), disconnected).await
    }

    async fn answer(&self, exchange: &Exchange) -> Result<(), JsValue> {
        let mut head = Request::builder().method(&*exchange.method()).uri(exchange.url());
        for [name, value] in exchange.headers().as_chunks().0 {
            head = head.header(name, value);
        }
        let chunks = stream::try_unfold((), async |()| {
            let chunk = exchange.read().await?.dyn_into::<Uint8Array>().ok();
            Ok::<_, JsValue>(chunk.map(|chunk| (Frame::data(Bytes::from(chunk.to_vec())), ())))
        });
        let Ok(request) = head.body(StreamBody::new(chunks)) else {
            exchange.respond(400, Vec::new());
            return Ok(());
        };

        let (head, body) = self.0.handle(request).await.into_parts();
        let headers = head.headers.iter().flat_map(|(name, value)| {
            [name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned()]
        });
        exchange.respond(head.status.as_u16(), headers.collect());
        let mut body = pin!(body);
        while let Some(Ok(frame)) = body.frame().await {
            // A write fails only if the client has gone.
            if exchange.write(frame.into_data().unwrap_or_default().into()).await.is_err() {
                break;
            }
        }
        Ok(())
    }
}
