//! One connection, through hyper.

use std::{
    convert::Infallible,
    future::poll_fn,
    net::SocketAddr,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    task::{Context, Poll, Wake, Waker},
};

use http::{Request, Response, Version};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::server::conn::auto::Builder;
use mcp_driver::{
    Timer,
    internal::{Latch, Mutex, Waiter},
};
use mcp_proto::Share;

use super::{
    HttpServer,
    listener::{Accepted, Stream},
    pieces::Pieces,
    single::Resting,
    socket::Socket,
};
use crate::{
    server::machine::{
        Arrival,
        connection::{Activity, Buffers, IdleTimeout, MAX_BUFFER},
    },
    spawner::Spawner,
};

/// hyper's default for HTTP/2 is 16 KiB, which is too little for a token that lists many groups.
const MAX_HEAD_SIZE: u32 = 64 << 10;

/// What the connections of one port share. The last three are the stages of a shutdown, in order.
#[derive(Debug, Default)]
pub(super) struct Connections {
    pub(super) count: AtomicUsize,
    pub(super) is_port_closed: AtomicBool,
    /// Each connection closes when it is idle.
    pub(super) draining: Latch<()>,
    /// All connections close now.
    pub(super) cut: Latch<()>,
}

/// What the requests of one connection share.
struct Peer {
    server: HttpServer,
    connections: Arc<Connections>,
    address: SocketAddr,
    activity: Arc<Activity>,
    share: Share,
    resting: Mutex<Resting>,
}

/// Counts a connection until its task has ended or was dropped.
struct Counted(Arc<Peer>);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.connections.count.fetch_sub(1, Ordering::SeqCst);
        self.0.server.0.changed.notify(usize::MAX);
    }
}

pub(super) fn spawn_connection(
    server: &HttpServer,
    connections: &Arc<Connections>,
    (stream, address): Accepted,
) {
    connections.count.fetch_add(1, Ordering::SeqCst);
    let (connections, activity) = (connections.clone(), Arc::default());
    let share = server.0.router.options().memory_budget.share();
    let resting = Mutex::default();
    let peer = Peer { server: server.clone(), connections, address, activity, share, resting };
    server.0.clock.runtime().spawn(Box::pin(serve(Counted(Arc::new(peer)), stream)));
}

async fn serve(counted: Counted, stream: Box<dyn Stream>) {
    let Peer { server: HttpServer(endpoint), connections, activity, share, .. } = &*counted.0;
    let (clock, read_timeout) = (&endpoint.clock, endpoint.router.options().read_timeout);
    let mut builder = Builder::new(Spawner(clock.runtime().clone()));
    builder.http2().max_concurrent_streams(1024).max_header_list_size(MAX_HEAD_SIZE);
    builder.http1().max_buf_size(MAX_BUFFER);
    let buffers = Buffers::new(&share.budget().share());
    let socket = Socket::new(stream, activity.clone(), buffers, clock.clone(), read_timeout);
    let service = service_fn(|request| Box::pin(counted.0.clone().respond(request)));
    let mut connection = pin!(builder.serve_connection(socket, service));

    let mut idle = IdleTimeout::new(clock.now(), endpoint.settings.connection_timeout);
    let (mut timer, mut flag) = (Timer::default(), None);
    let (mut cut, mut draining) = (Waiter::default(), Some(Waiter::default()));
    poll_fn(|cx| {
        let flag = flag.get_or_insert_with(|| FlagWaker::new(cx.waker()));
        let flagged = flag.take();
        let mut flagged = flagged.as_ref().map(Context::from_waker);
        if flagged.as_mut().is_some_and(|cx| connections.cut.poll(cx, &mut cut).is_ready()) {
            return Poll::Ready(());
        }
        // What has arrived is read before the connection is taken for idle.
        if let Poll::Ready(outcome) = connection.as_mut().poll(cx) {
            outcome.unwrap_or_else(|error| tracing::debug!(%error, "a connection failed"));
            return Poll::Ready(());
        }
        let Some(cx) = &mut flagged else { return Poll::Pending };
        if draining.take_if(|waiter| connections.draining.poll(cx, waiter).is_ready()).is_some() {
            activity.handle_drain();
            connection.as_mut().graceful_shutdown();
            cx.waker().wake_by_ref();
        }
        while let Some(due) = idle.poll_timeout() {
            std::task::ready!(timer.poll(cx, clock, Some(due)));
            idle.handle_timeout(clock.now(), activity);
        }
        Poll::Ready(())
    })
    .await;
}

impl Peer {
    async fn respond(
        self: Arc<Self>,
        mut request: Request<Incoming>,
    ) -> Result<Response<Pieces>, Infallible> {
        let (open, version) = (self.activity.handle_request(), request.version());
        request.extensions_mut().insert(self.address);
        let port = Arrival { path: &self.server.0.settings.path, share: &self.share };
        let mut resting = self.resting.lock().take();
        let mut response = self.server.handle_at(Some(port), &mut resting, request).await;
        // In HTTP/2 another may have come to rest meanwhile. It is dropped outside the lock.
        let _displaced = std::mem::replace(&mut *self.resting.lock(), resting);
        let is_port_closed = self.connections.is_port_closed.load(Ordering::SeqCst);
        self.activity.handle_response(version, &mut response, is_port_closed);
        let http2 = (version == Version::HTTP_2).then_some(&self.activity);
        Ok(response.map(|body| Pieces::new(body, open, http2)))
    }
}

/// Wakes a task and notes that it did, so that the many wake-ups for traffic can skip the timer and
/// the latches, whose locks all connections share.
struct FlagWaker {
    was_woken: AtomicBool,
    task: Waker,
}

impl FlagWaker {
    fn new(task: &Waker) -> Arc<Self> {
        Arc::new(Self { was_woken: AtomicBool::new(true), task: task.clone() })
    }

    /// The waker to poll with again, if it has been woken since this was last called.
    fn take(self: &Arc<Self>) -> Option<Waker> {
        self.was_woken.swap(false, Ordering::AcqRel).then(|| self.clone().into())
    }
}

impl Wake for FlagWaker {
    fn wake(self: Arc<Self>) {
        self.was_woken.store(true, Ordering::Release);
        self.task.wake_by_ref();
    }
}
