//! A client that sends a server what it is told to, and keeps all that comes back.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    task::{Context, Poll, Waker},
    time::Duration,
};

use mcp_driver::{
    Connection, Input, Json, Limits, Object, Packet, Report, Runtime, Server, Transmit, Transport,
    meta, method,
};
use mcp_testkit::VirtualRuntime;

#[derive(Default)]
struct Queues {
    to_server: VecDeque<Input>,
    from_server: Vec<Json>,
    waker: Option<Waker>,
}

struct Link(Arc<Mutex<Queues>>, Arc<str>);

impl Transport for Link {
    fn poll_input(&mut self, cx: &mut Context<'_>) -> Poll<Input> {
        let mut queues = self.0.lock().unwrap();
        queues.waker = Some(cx.waker().clone());
        queues.to_server.pop_front().map_or(Poll::Pending, Poll::Ready)
    }

    fn has_room(&self) -> bool {
        true
    }

    fn send(&mut self, transmit: Transmit) {
        let message = transmit.frame().map(|frame| frame.to_string().parse().unwrap());
        self.0.lock().unwrap().from_server.extend(message);
    }

    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<()> {
        Poll::Ready(())
    }

    fn close(&mut self) {
        self.0.lock().unwrap().to_server.push_back(Input::Closed(Report::default()));
    }

    fn principal(&self) -> Option<Arc<str>> {
        Some(self.1.clone())
    }
}

pub(crate) struct Raw<'a> {
    runtime: &'a VirtualRuntime,
    queues: Arc<Mutex<Queues>>,
    is_modern: bool,
    last_id: u64,
}

impl<'a> Raw<'a> {
    /// A connection that nothing has been sent on.
    pub(crate) fn open(
        runtime: &'a VirtualRuntime,
        server: &Server,
        principal: &str,
        is_modern: bool,
    ) -> Self {
        let (this, link) = Self::unserved(runtime, principal, is_modern);
        let connection = Connection::new(server, Arc::new(runtime.handle()), link);
        runtime.handle().spawn(Box::pin(async { connection.await.unwrap() }));
        this
    }

    /// A client, and the link on which to serve it.
    pub(crate) fn unserved(
        runtime: &'a VirtualRuntime,
        principal: &str,
        is_modern: bool,
    ) -> (Self, Box<dyn Transport>) {
        let queues = Arc::<Mutex<Queues>>::default();
        let link = Box::new(Link(queues.clone(), principal.into()));
        (Self { runtime, queues, is_modern, last_id: 0 }, link)
    }

    /// Sends the handshake of a legacy client, or subscribes a modern one to the lists.
    pub(crate) fn greet(&mut self) {
        if self.is_modern {
            let lists =
                ["tools", "prompts", "resources"].map(|it| (format!("{it}ListChanged"), true));
            self.send(
                method::LISTEN,
                Object::new().with("notifications", Object::from_iter(lists)),
            );
        } else {
            let params = Object::new().with("protocolVersion", "2025-11-25");
            self.send(method::INITIALIZE, params.with("capabilities", capabilities()));
        }
    }

    pub(crate) fn send(&mut self, method: &str, mut params: Object) {
        if self.is_modern && !params.has("_meta") {
            let claims = Object::new().with(meta::PROTOCOL_VERSION, "2026-07-28");
            params.insert("_meta", claims.with(meta::CLIENT_CAPABILITIES, capabilities()));
        }
        self.last_id += 1;
        self.write(Object::new().with("id", self.last_id), method, params);
    }

    pub(crate) fn notify(&self, method: &str, params: Object) {
        self.write(Object::new(), method, params);
    }

    /// Cancels the latest request.
    pub(crate) fn cancel(&self) {
        self.notify("notifications/cancelled", Object::new().with("requestId", self.last_id));
    }

    fn write(&self, envelope: Object, method: &str, params: Object) {
        let message = envelope.with("jsonrpc", "2.0").with("method", method);
        let line = message.with("params", params).to_string();
        self.push(Packet::decode(line.as_bytes(), &Limits::default()).into());
    }

    /// The one message that answers a request.
    pub(crate) fn request(&mut self, method: &str, params: Object) -> Json {
        self.send(method, params);
        let [reply] = self.receive().try_into().unwrap();
        reply
    }

    /// What has come since the last time, once nothing is left to run.
    pub(crate) fn receive(&self) -> Vec<Json> {
        let handle = self.runtime.handle();
        self.runtime.block_on(handle.sleep_until(handle.now() + Duration::from_millis(1)));
        std::mem::take(&mut self.queues.lock().unwrap().from_server)
    }

    pub(crate) fn hang_up(&self) -> Vec<Json> {
        self.push(Input::Eof);
        self.receive()
    }

    fn push(&self, input: Input) {
        let mut queues = self.queues.lock().unwrap();
        queues.to_server.push_back(input);
        queues.waker.take().into_iter().for_each(Waker::wake);
    }
}

fn capabilities() -> Object {
    Object::new().with("elicitation", Object::new().with("form", Object::new()))
}
