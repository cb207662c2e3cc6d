//! What the driver makes of a runtime, a stream or a socket that someone else has written.

use std::{
    collections::VecDeque,
    future::poll_fn,
    io,
    sync::{Arc, Mutex},
    task::{Context, Poll},
    time::{Duration, Instant, SystemTime},
};

use mcp_driver::{
    BoxFuture, ByteRead, ByteWrite, Bytes, Call, Connector, ErrorKind, ExchangeId, Frame, Input,
    Limits, Message, MessageSocket, Messages, Object, Runtime, Server, Smol, StdioConnector,
    Streams, Transmit, Transport, Version,
    internal::{PipeReader, Watched},
};
use mcp_testkit::{Peer, VirtualRuntime};

use crate::virtual_time::*;

const PING: &str = "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n";

/// A connection that gives what it was told to and then waits, and notes what is done to it.
#[derive(Clone, Default)]
pub(crate) struct Script(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    input: VecDeque<io::Result<&'static str>>,
    reads: usize,
    /// What each next write fails with.
    failures: VecDeque<io::ErrorKind>,
    is_full: bool,
    calls: Vec<&'static str>,
}

impl Script {
    fn new(input: impl IntoIterator<Item = io::Result<&'static str>>) -> Self {
        Self(Arc::new(Mutex::new(State { input: input.into_iter().collect(), ..State::default() })))
    }

    pub(crate) fn streams(&self, runtime: impl Runtime + Clone) -> Streams {
        Streams::new(self.clone(), self.clone(), move || runtime.clone())
    }

    fn messages(&self, runtime: impl Runtime + Clone) -> Messages {
        Messages::new(self.clone(), move || runtime.clone())
    }

    fn next(&self) -> Poll<io::Result<&'static str>> {
        let mut state = self.0.lock().unwrap();
        state.reads += 1;
        state.input.pop_front().map_or(Poll::Pending, Poll::Ready)
    }

    fn note(&self, call: &'static str) -> Poll<io::Result<()>> {
        let mut state = self.0.lock().unwrap();
        if state.is_full {
            return Poll::Pending;
        } else if call == "write"
            && let Some(kind) = state.failures.pop_front()
        {
            return Poll::Ready(Err(kind.into()));
        }
        state.calls.push(call);
        Poll::Ready(Ok(()))
    }

    fn count(&self, call: &str) -> usize {
        self.0.lock().unwrap().calls.iter().filter(|it| **it == call).count()
    }
}

impl ByteRead for Script {
    fn poll_read(&mut self, _: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.next().map(|text| io::Read::read(&mut text?.as_bytes(), buffer))
    }
}

impl Watched for Script {}

impl PipeReader for Script {}

impl ByteWrite for Script {
    fn poll_write(&mut self, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.note("write").map_ok(|()| bytes.len())
    }

    fn poll_close(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.note("close")
    }
}

impl MessageSocket for Script {
    fn poll_receive(&mut self, _: &mut Context<'_>) -> Poll<io::Result<Option<Bytes>>> {
        self.next().map_ok(|text| Some(text.into()))
    }

    fn poll_send(&mut self, _: &mut Context<'_>, _: &Bytes) -> Poll<io::Result<()>> {
        self.note("write")
    }

    fn poll_close(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.note("close")
    }
}

fn both_kinds(script: impl Fn() -> Script, check: impl Fn(&VirtualRuntime, Script, Link)) {
    for is_stream in [true, false] {
        let (runtime, script) = (VirtualRuntime::new(), script());
        let connector: Link = match is_stream {
            true => Box::new(script.streams(runtime.handle())),
            false => Box::new(script.messages(runtime.handle())),
        };
        check(&runtime, script, connector);
    }
}

type Link = Box<dyn Connector>;

fn open(runtime: &VirtualRuntime, mut connector: Link) -> Box<dyn Transport> {
    runtime.block_on(connector.connect(Arc::new(runtime.handle()), Limits::default())).unwrap()
}

fn serve(runtime: &VirtualRuntime, connector: impl Connector) {
    let serving = async move { drop(Server::new("port", "1").serve(connector).await) };
    runtime.handle().spawn(Box::pin(serving));
    pass(runtime, 1);
}

#[test]
fn a_connection_is_closed_once_and_only_when_its_link_is() {
    both_kinds(Script::default, |runtime, script, connector| {
        let mut link = open(runtime, connector);
        let next = |link: &mut Box<dyn Transport>| at_once(poll_fn(|cx| link.poll_input(cx)));
        assert!(next(&mut link).is_none() && link.has_room() && !link.ends_server());
        assert_eq!(script.count("close"), 0);
        link.close();
        assert!(matches!(next(&mut link), Some(Input::Closed(_))));
        assert_eq!((script.count("close"), link.has_room()), (1, false));
    });
}

#[test]
fn a_client_that_reads_no_reply_is_no_longer_read() {
    let flood = || {
        let script = Script::new((0..100_000).map(|_| Ok(PING)));
        script.0.lock().unwrap().is_full = true;
        script
    };
    both_kinds(flood, |runtime, script, connector| {
        serve(runtime, connector);
        let left = script.0.lock().unwrap().input.len();
        assert!((1..100_000).contains(&left), "{left} requests are left");
    });
}

#[test]
fn a_fault_of_the_connection_is_the_servers_error_and_a_hang_up_is_none() {
    for (kind, expected) in [
        (io::ErrorKind::ConnectionReset, None),
        (io::ErrorKind::InvalidData, Some(ErrorKind::Transport)),
    ] {
        both_kinds(
            || Script::new([Err(kind.into())]),
            |runtime, _, connector| {
                let outcome = runtime.block_on(Server::new("port", "1").serve(connector));
                assert_eq!(outcome.err().map(|error| error.kind()), expected);
            },
        );
    }
}

#[test]
fn a_call_whose_write_fails_before_its_first_byte_was_not_sent() {
    let (runtime, peer) = (VirtualRuntime::new(), Script::default());
    let mut link = open(&runtime, Box::new(peer.streams(runtime.handle())));
    peer.0.lock().unwrap().failures.push_back(io::ErrorKind::BrokenPipe);
    let request = mcp_proto::Request::new(1, "tools/call", Object::new());
    let frame = Frame::from(Message::Request(request));
    link.send(Transmit::open(ExchangeId::new(1), frame));
    runtime.block_on(poll_fn(|cx| link.poll_flush(cx)));
    let first = format!("{:?}", runtime.block_on(poll_fn(|cx| link.poll_input(cx))));
    assert!(first.starts_with("Ended") && first.contains("NotSent"), "{first}");
}

#[test]
fn only_a_servers_own_stdio_ends_it() {
    let (runtime, clock) = (VirtualRuntime::new(), || Arc::new(Smol::default()) as _);
    let claim = || Ok((Box::new(Script::default()) as _, Box::new(Script::default()) as _));
    let stdio = StdioConnector::over(Box::new(claim), Box::new(clock));
    let other = Peer::new(Version::V2026_07_28).connector(runtime.handle());
    let links = [Box::new(stdio) as Link, Box::new(other)].map(|it| open(&runtime, it));
    assert_eq!(links.map(|link| link.ends_server()), [true, false]);
}

#[test]
fn a_client_lets_other_tasks_run_after_every_32_messages() {
    let runtime = VirtualRuntime::new();
    let script = Script::new((0..1000).map(|_| Ok("noise")));
    let client = mcp_driver::Client::builder().build(script.messages(runtime.handle()));
    let mut ping = client.ping();
    assert!(at_once(&mut ping).is_none());
    let mut left = vec![1000];
    while left.last() != Some(&0) {
        runtime.block_on(smol::future::yield_now());
        left.push(script.0.lock().unwrap().input.len());
    }
    assert_eq!(left.windows(2).map(|pair| pair[0] - pair[1]).max(), Some(32));
}

#[test]
fn an_interrupted_read_or_write_is_made_again() {
    let runtime = VirtualRuntime::new();
    let script = Script::new([Err(io::ErrorKind::Interrupted.into()), Ok(PING)]);
    script.0.lock().unwrap().failures.push_back(io::ErrorKind::Interrupted);
    serve(&runtime, script.streams(runtime.handle()));
    assert_eq!((script.count("write"), script.count("close")), (1, 0));
}

#[test]
fn a_reader_that_cannot_look_ahead_is_read_only_when_it_may_have_something() {
    let (runtime, mut script) = (VirtualRuntime::new(), Script::new([Ok(PING)]));
    serve(&runtime, script.streams(runtime.handle()));
    assert_eq!((script.count("write"), script.0.lock().unwrap().reads), (1, 2));
    assert!(!script.recheck() && !script.is_drained());
}

#[test]
fn a_runtime_by_default_has_the_systems_date_and_a_new_seed_each_time() {
    let date = || SystemTime::UNIX_EPOCH.elapsed().unwrap();
    let runtime = Smol::default();
    assert!(runtime.unix_time().abs_diff(date()) < Duration::from_secs(600));
    assert_ne!(runtime.jitter_seed(), runtime.jitter_seed());
}

/// A runtime that overrides what has a default, and keeps the panics that it hears of.
#[derive(Debug)]
struct Custom<R>(R, Mutex<Vec<String>>);

impl<R: Runtime> Runtime for Custom<R> {
    fn spawn(&self, task: BoxFuture<'static, ()>) {
        self.0.spawn(task);
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
        self.0.sleep_until(deadline)
    }

    fn now(&self) -> Instant {
        self.0.now()
    }

    fn unix_time(&self) -> Duration {
        Duration::from_secs(1234)
    }

    fn jitter_seed(&self) -> u64 {
        77
    }

    fn handler_panicked(&self, message: &str) {
        self.1.lock().unwrap().push(message.into());
    }
}

#[test]
fn a_shared_runtime_keeps_its_date_its_seed_and_its_ear_for_panics() {
    let runtime = VirtualRuntime::new();
    let custom = Arc::new(Custom(runtime.handle(), Mutex::default()));
    assert_eq!((custom.unix_time().as_secs(), custom.jitter_seed()), (1234, 77));

    let server = Server::new("panics", "1");
    server.tool::<(), ()>("panic", |_: Call, ()| async { panic!("on purpose") });
    let (near, far) = mcp_testkit::pair(custom.clone(), 1 << 16);
    custom.spawn(Box::pin(async move { drop(server.serve(far).await) }));
    let client = runtime.block_on(mcp_driver::Client::connect(near)).unwrap();
    assert!(runtime.block_on(client.call_tool("panic", ())).is_err());
    assert_eq!(*custom.1.lock().unwrap(), ["on purpose"]);
}
