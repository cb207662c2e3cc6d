//! One link to a peer, on which its scripts are played.

use std::{
    collections::VecDeque,
    sync::Arc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use mcp_driver::{BoxFuture, Connecting, Connector, Runtime, Transport, internal::Mutex};
use mcp_proto::{
    Frame, Json, Limits, LineDecoder, Message, Object, Packet, RequestId, Response, RpcError,
};
use mcp_session::{Error, ErrorKind, Exit, Input, Report, Transmit};

use super::scripts::{Act, Scripts};

pub(super) struct Dialer(pub(super) Arc<Mutex<Scripts>>, pub(super) Arc<dyn Runtime>);

impl Connector for Dialer {
    fn runtime(&self) -> Arc<dyn Runtime> {
        self.1.clone()
    }

    fn connect(&mut self, runtime: Arc<dyn Runtime>, limits: Limits) -> Connecting {
        let mut shared = self.0.lock();
        if let (left @ 1.., message) = &mut shared.failing_starts {
            *left -= 1;
            let error = Error::new(ErrorKind::Connect, message.clone());
            return Box::pin(std::future::ready(Err(error)));
        }
        shared.links += 1;
        shared.open_links += 1;
        let link = PeerTransport {
            peer: self.0.clone(),
            runtime,
            decoder: LineDecoder::new(limits),
            playing: vec![Playing { id: None, acts: shared.opening.clone().into(), pause: None }],
            inputs: VecDeque::new(),
            report: Report::default(),
            reads: true,
            writes: true,
            is_open: true,
            closing: None,
            waker: Waker::noop().clone(),
        };
        Box::pin(std::future::ready(Ok(Box::new(link) as _)))
    }
}

struct PeerTransport {
    peer: Arc<Mutex<Scripts>>,
    runtime: Arc<dyn Runtime>,
    decoder: LineDecoder,
    playing: Vec<Playing>,
    inputs: VecDeque<Input>,
    report: Report,
    reads: bool,
    writes: bool,
    is_open: bool,
    /// Ready when a slow close is over.
    closing: Option<BoxFuture<'static, ()>>,
    waker: Waker,
}

struct Playing {
    id: Option<RequestId>,
    acts: VecDeque<Act>,
    pause: Option<BoxFuture<'static, ()>>,
}

impl PeerTransport {
    /// Plays a script as far as it can go. True if there is more.
    fn play(&mut self, cx: &mut Context<'_>, script: &mut Playing) -> bool {
        while self.writes {
            if script.pause.as_mut().is_some_and(|pause| pause.as_mut().poll(cx).is_pending()) {
                return true;
            }
            script.pause = None;
            match script.acts.pop_front() {
                None => break,
                Some(Act::Reply(result)) => self.answer(script.id.clone(), Ok(result)),
                Some(Act::Fail(error)) => self.answer(script.id.clone(), Err(error)),
                Some(Act::Write(bytes)) => self.write(&bytes),
                Some(Act::Wait(span)) => script.pause = Some(self.sleep(span)),
                Some(Act::StopReading) => self.reads = false,
                Some(Act::HangUp) => self.end(Input::Eof),
                Some(Act::Crash(code, stderr)) => {
                    (self.report.exit, self.report.stderr_tail) = (Some(Exit::Code(code)), stderr);
                    self.reads = false;
                    let error = Error::new(ErrorKind::Disconnected, "the server stopped");
                    self.end(Input::Lost(error.with_report(&self.report)));
                }
            }
        }
        false
    }

    fn sleep(&self, span: Duration) -> BoxFuture<'static, ()> {
        match self.runtime.now().checked_add(span) {
            Some(deadline) => self.runtime.sleep_until(deadline),
            None => Box::pin(std::future::pending()),
        }
    }

    fn let_go(&mut self) {
        self.peer.lock().open_links -= usize::from(std::mem::take(&mut self.is_open));
    }

    fn answer(&mut self, id: Option<RequestId>, outcome: Result<Object, RpcError>) {
        if id.is_some() {
            self.write(Frame::from(Message::Response(Response::new(id, outcome))).bytes());
            self.write(b"\n");
        }
    }

    fn write(&mut self, mut bytes: &[u8]) {
        self.inputs.extend(std::iter::from_fn(|| self.decoder.decode(&mut bytes).map(Input::from)));
    }

    fn end(&mut self, last: Input) {
        self.inputs.extend(self.decoder.finish().map(Input::from).into_iter().chain([last]));
        self.writes = false;
    }
}

impl Transport for PeerTransport {
    fn poll_input(&mut self, cx: &mut Context<'_>) -> Poll<Input> {
        self.waker.clone_from(cx.waker());
        let mut playing = std::mem::take(&mut self.playing);
        playing.retain_mut(|script| self.play(cx, script));
        self.playing = playing;
        if self.closing.take_if(|pause| pause.as_mut().poll(cx).is_ready()).is_some() {
            self.end(Input::Closed(self.report.clone()));
        }
        self.inputs.pop_front().map_or(Poll::Pending, Poll::Ready)
    }

    fn has_room(&self) -> bool {
        self.reads
    }

    fn send(&mut self, transmit: Transmit) {
        let Some(frame) = transmit.frame().filter(|_| self.reads) else { return };
        let packet = Packet::decode(frame.bytes(), &Limits::default());
        let mut shared = self.peer.lock();
        if let Some(method) = frame.method() {
            let (id, params) = match &packet {
                Packet::Message(Message::Request(it)) => (Some(it.id.clone()), it.params.clone()),
                Packet::Message(Message::Notification(it)) => (None, it.params.clone()),
                _ => (None, Object::new()),
            };
            let acts = shared.next(method, &Json::from(params)).into();
            self.playing.push(Playing { id, acts, pause: None });
        }
        shared.received.push(packet);
        drop(shared);
        self.waker.wake_by_ref();
    }

    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<()> {
        Poll::Ready(())
    }

    fn close(&mut self) {
        self.let_go();
        let delay = self.peer.lock().close_delay;
        if delay.is_zero() {
            self.end(Input::Closed(self.report.clone()));
        } else if self.closing.is_none() {
            (self.closing, self.writes) = (Some(self.sleep(delay)), false);
        }
        self.waker.wake_by_ref();
    }
}

impl Drop for PeerTransport {
    fn drop(&mut self) {
        self.let_go();
    }
}
