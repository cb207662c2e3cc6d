//! A child of the JavaScript host as a socket of messages.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
};

use mcp_driver::{Bytes, MessageSocket, ThreadBound};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, js_sys::Promise};

#[wasm_bindgen]
extern "C" {
    /// A server that the host has started.
    type Child;

    #[wasm_bindgen(js_name = startServer)]
    fn start_server() -> Child;
    /// Kills the latest server.
    #[wasm_bindgen(js_name = killServer)]
    pub(crate) fn kill_server();

    /// Gives the next line, or nothing at the end.
    #[wasm_bindgen(method)]
    fn receive(this: &Child) -> Promise;
    /// Is fulfilled once the line has been written.
    #[wasm_bindgen(method)]
    fn send(this: &Child, line: &[u8]) -> Promise;
    #[wasm_bindgen(method)]
    fn close(this: &Child);
}

pub(crate) struct Socket(ThreadBound<State>);

struct State {
    child: Child,
    receiving: Option<JsFuture>,
    sending: Option<JsFuture>,
}

impl Socket {
    pub(crate) fn open() -> Self {
        Self(ThreadBound::new(State { child: start_server(), receiving: None, sending: None }))
    }
}

impl MessageSocket for Socket {
    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<Bytes>>> {
        let State { child, receiving, .. } = &mut *self.0;
        poll_promise(cx, receiving, || child.receive()).map_ok(|it| it.as_string().map(Bytes::from))
    }

    fn poll_send(&mut self, cx: &mut Context<'_>, message: &Bytes) -> Poll<io::Result<()>> {
        let State { child, sending, .. } = &mut *self.0;
        poll_promise(cx, sending, || child.send(message)).map_ok(drop)
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.child.close();
    }
}

/// Polls the promise that is under way, or else one that `start` makes.
fn poll_promise(
    cx: &mut Context<'_>,
    slot: &mut Option<JsFuture>,
    start: impl FnOnce() -> Promise,
) -> Poll<io::Result<JsValue>> {
    let outcome = ready!(Pin::new(slot.get_or_insert_with(|| start().into())).poll(cx));
    *slot = None;
    Poll::Ready(outcome.map_err(|it| io::Error::new(io::ErrorKind::BrokenPipe, format!("{it:?}"))))
}
