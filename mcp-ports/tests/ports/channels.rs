//! What the contract suite makes of a socket over a pair of channels.

use std::{
    io,
    sync::Arc,
    task::{Context, Poll, ready},
};

use mcp_driver::{BoxFuture, Bytes, Era, MessageSocket, Messages, Smol};
use mcp_testkit::{
    VirtualRuntime, Watchdog,
    contract::{Contract, Rule},
};
use smol::{
    channel::{Sender, bounded},
    stream::{self, StreamExt},
};

struct Socket {
    incoming: stream::Boxed<Bytes>,
    outgoing: Sender<Bytes>,
    sending: Option<BoxFuture<'static, bool>>,
    /// Whether a large message waits for the peer within `poll_send`, so that there is always room.
    is_slow: bool,
}

fn pair(capacity: usize) -> [Socket; 2] {
    let (there, back) = (bounded(capacity), bounded(capacity));
    [(there.0, back.1), (back.0, there.1)].map(|(outgoing, incoming)| Socket {
        incoming: Box::pin(incoming),
        outgoing,
        sending: None,
        is_slow: false,
    })
}

impl MessageSocket for Socket {
    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<Bytes>>> {
        self.incoming.poll_next(cx).map(Ok)
    }

    fn poll_send(&mut self, cx: &mut Context<'_>, message: &Bytes) -> Poll<io::Result<()>> {
        let (outgoing, message) = (self.outgoing.clone(), message.clone());
        let is_sent = if self.is_slow && message.len() > 10_000 {
            outgoing.send_blocking(message).is_ok()
        } else {
            let send = async move { outgoing.send(message).await.is_ok() };
            ready!(self.sending.get_or_insert_with(|| Box::pin(send)).as_mut().poll(cx))
        };
        self.sending = None;
        Poll::Ready(if is_sent { Ok(()) } else { Err(io::ErrorKind::BrokenPipe.into()) })
    }
}

fn broken_rule(contract: Contract, capacity: usize) -> Option<Rule> {
    let runtime = VirtualRuntime::new();
    let checked = runtime.block_on(contract.transport(async |server| {
        let [near, far] = pair(capacity).map(|socket| {
            let handle = runtime.handle();
            Messages::new(socket, move || handle.clone())
        });
        (near, async move { server.serve(far).await })
    }));
    checked.err().map(|breach| breach.rule())
}

#[test]
fn bounds_are_checked_only_on_request() {
    let _watchdog = Watchdog::start();
    assert_eq!(broken_rule(Contract::new(), 1024), None);

    let quick = || Contract::new().skip(Rule::Concurrency).era(Era::Modern);
    assert_eq!(broken_rule(quick().strict(), 1024), Some(Rule::ReadLimit));
    let in_memory = || quick().skip(Rule::ReadLimit).strict();
    assert_eq!(broken_rule(in_memory(), 1024), Some(Rule::Backpressure));
    assert_eq!(broken_rule(in_memory(), 16), None);
}

#[test]
fn link_that_is_slower_than_its_server_is_not_taken_for_bottomless() {
    let _watchdog = Watchdog::start();
    let contract = Contract::new().strict().era(Era::Modern);
    let contract = [Rule::Frames, Rule::Concurrency, Rule::ReadLimit, Rule::ServerLimits]
        .into_iter()
        .fold(contract, Contract::skip);
    // The client blocks this thread, so the server runs on the global executor.
    let executor = Arc::new(smol::Executor::new());
    let checked = contract.transport(async |server| {
        let ([near, far], runtime) = (pair(4), Smol::from(&executor));
        let near = Messages::new(Socket { is_slow: true, ..near }, move || runtime.clone());
        (near, smol::spawn(async move { server.serve(Messages::new(far, Smol::default)).await }))
    });
    smol::block_on(executor.run(checked)).unwrap();
}
