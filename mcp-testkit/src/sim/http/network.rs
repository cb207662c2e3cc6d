//! A model of names and ports, as the operating system that `mcp_http` asks.

use std::{
    collections::{BTreeMap, VecDeque},
    fmt,
    future::{pending, poll_fn},
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::{Arc, Weak},
    task::{Poll, ready},
    time::Duration,
};

use futures_lite::future::yield_now;
use mcp_driver::{
    BoxFuture, Runtime, Time,
    internal::{Latch, Mutex},
};
use mcp_http::internal::{System, TcpListener, TcpStream};

use super::{
    plan::{Plan, Route},
    socket::{Line, Socket},
    tap::taps,
};
use crate::{
    check::stack::{DIAL_TIMEOUT, HttpFact, SystemFact},
    live::executor::Handle,
    sim::{pipe::Readiness, world::World},
    tally::reach,
};

pub(super) const SERVER_PORT: u16 = 8000;
pub(super) const PROXY_PORT: u16 = 3128;
const FIRST_FREE_PORT: u16 = 50_000;

pub(super) struct Network {
    pub(super) world: Arc<World>,
    pub(super) plan: Plan,
    /// Runs all that is neither the host nor a server: the issuer, people and the network itself.
    pub(super) outside: Handle,
    /// Has a clone for each thing that a call may be waiting for, such as a connection that opens.
    delays: Arc<()>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    ports: BTreeMap<u16, Backlog>,
    /// The connections that the host has opened.
    lines: Vec<Weak<Line>>,
    slow_connect: Option<Duration>,
    fails_accept: bool,
}

struct Backlog(VecDeque<Socket>, Readiness);

impl Network {
    pub(super) fn new(world: &Arc<World>) -> Arc<Self> {
        let (plan, outside) = (Plan::new(&world.setup), world.executor.new_runtime());
        world.checker.note(world.now(), format_args!("{plan:?}"));
        let (delays, state) = Default::default();
        Arc::new(Self { world: world.clone(), plan, outside, delays, state })
    }

    pub(super) fn machine(self: &Arc<Self>, runtime: &Handle) -> Machine {
        Machine { network: self.clone(), runtime: runtime.clone(), is_host: false }
    }

    pub(super) fn host(self: &Arc<Self>) -> Machine {
        Machine { is_host: true, ..self.machine(&self.world.host) }
    }

    /// Says, until it is dropped, that calls may have to wait.
    pub(super) fn delay(&self) -> Arc<()> {
        self.delays.clone()
    }

    pub(super) fn is_prompt(&self) -> bool {
        Arc::strong_count(&self.delays) == 1
    }

    pub(super) fn lines(&self) -> Vec<Arc<Line>> {
        self.state.lock().lines.iter().filter_map(Weak::upgrade).collect()
    }

    pub(super) fn open_ports(&self) -> usize {
        self.state.lock().ports.len()
    }

    pub(super) fn slow_next_connect(&self, span: Option<Duration>) {
        self.state.lock().slow_connect = span;
    }

    pub(super) fn fail_next_accept(&self, fails: bool) {
        self.state.lock().fails_accept = fails;
    }

    /// Puts a connection in the backlog of a port, and gives the client's end.
    fn enqueue(&self, port: u16, is_host: bool) -> io::Result<Socket> {
        let (world, is_judged) = (self.world.clone(), is_host && port == SERVER_PORT);
        let mut state = self.state.lock();
        let State { ports, lines, .. } = &mut *state;
        let Backlog(queue, readiness) =
            ports.get_mut(&port).ok_or(io::ErrorKind::ConnectionRefused)?;
        let [near, mut far] =
            Socket::pair(&world, if is_judged { taps(&world) } else { [None, None] });
        if is_judged {
            far.in_backlog = Some(self.delay());
            far.on_close = Some(Box::new(move |is_blocked| match is_blocked {
                true => world.record(SystemFact::Disturbed),
                false => world.record(HttpFact::HangsUp),
            }));
        }
        lines.retain(|line| line.strong_count() > 0);
        lines.extend(is_host.then(|| Arc::downgrade(&near.line)));
        queue.push_back(far);
        readiness.raise();
        Ok(near)
    }
}

/// The network as one process sees it.
#[derive(Clone)]
pub(super) struct Machine {
    network: Arc<Network>,
    runtime: Handle,
    is_host: bool,
}

impl Machine {
    pub(super) async fn connect_to(self, port: u16) -> io::Result<Box<dyn TcpStream>> {
        self.connect((Ipv4Addr::LOCALHOST, port).into()).await
    }

    /// As that, with no route to take and no turn for other tasks.
    pub(super) fn connect_now(&self, port: u16) -> io::Result<Box<dyn TcpStream>> {
        Ok(self.network.enqueue(port, self.is_host)?.watched_by(&self.runtime))
    }

    pub(super) fn listen_on(&self, port: u16) -> io::Result<Box<dyn TcpListener>> {
        self.listen((Ipv4Addr::LOCALHOST, port).into())
    }
}

impl System for Machine {
    fn runtime(&self) -> Arc<dyn Runtime> {
        Arc::new(self.runtime.clone())
    }

    fn resolve(&self, _: &str) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> {
        let has_ipv6 = matches!(self.network.plan.route, Route::Ipv6Refuses | Route::Ipv6IsSilent);
        let all = [Ipv6Addr::LOCALHOST.into(), Ipv4Addr::LOCALHOST.into()];
        Box::pin(async move {
            yield_now().await;
            Ok(all[usize::from(!has_ipv6)..].to_vec())
        })
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<'static, io::Result<Box<dyn TcpStream>>> {
        let Self { network, runtime, is_host } = self.clone();
        let delay = is_host.then(|| network.delay());
        Box::pin(async move {
            let _delay = delay;
            yield_now().await;
            let port = match (network.plan.route, address.port()) {
                (Route::Ipv6IsSilent, _) if address.is_ipv6() => {
                    let _silence = Silence { since: network.world.now(), network: &network };
                    pending().await
                }
                _ if address.is_ipv6() => return Err(io::ErrorKind::ConnectionRefused.into()),
                (Route::Proxy, PROXY_PORT) => SERVER_PORT,
                (Route::Proxy, _) if is_host => return Err(io::ErrorKind::HostUnreachable.into()),
                (_, port) => port,
            };
            let slowness = network.state.lock().slow_connect.take_if(|_| is_host);
            if let Some(span) = slowness {
                reach("a connection is slow to open");
                network.world.record(HttpFact::Outage(span));
                runtime.sleep(span).await;
            }
            Ok(network.enqueue(port, is_host)?.watched_by(&runtime))
        })
    }

    fn listen(&self, mut address: SocketAddr) -> io::Result<Box<dyn TcpListener>> {
        let ports = &mut self.network.state.lock().ports;
        if address.port() == 0 {
            let free = (FIRST_FREE_PORT..u16::MAX).find(|port| !ports.contains_key(port));
            address.set_port(free.ok_or(io::ErrorKind::AddrNotAvailable)?);
        }
        if ports.contains_key(&address.port()) {
            return Err(io::ErrorKind::AddrInUse.into());
        }
        let readiness = Readiness::new(&self.runtime);
        ports.insert(address.port(), Backlog(VecDeque::new(), readiness.clone()));
        Ok(Box::new(Port { machine: self.clone(), address, readiness }))
    }

    fn unblock(&self, work: Box<dyn FnOnce() + Send>) -> BoxFuture<'static, ()> {
        let done = Arc::new(Latch::default());
        let finished = done.clone();
        self.network.world.host_threads.start(Box::pin(async move {
            work();
            finished.set(());
        }));
        Box::pin(async move { done.wait().await })
    }

    fn fill_random(&self, bytes: &mut [u8]) -> io::Result<()> {
        let unique = self.network.world.new_id().to_le_bytes();
        bytes.iter_mut().zip(unique.iter().cycle()).for_each(|(byte, value)| *byte = *value);
        Ok(())
    }
}

/// A connection that never opens. A host that is stopped during it may miss the time to try another.
struct Silence<'a> {
    network: &'a Network,
    since: Time,
}

impl Drop for Silence<'_> {
    fn drop(&mut self) {
        if self.since + DIAL_TIMEOUT <= self.network.world.now() {
            self.network.world.record(HttpFact::Outage(Duration::ZERO));
        }
    }
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Machine")
    }
}

struct Port {
    machine: Machine,
    address: SocketAddr,
    readiness: Readiness,
}

impl Port {
    fn take(&self) -> Option<io::Result<Socket>> {
        let State { ports, fails_accept, .. } = &mut *self.machine.network.state.lock();
        let queue = &mut ports.get_mut(&self.address.port())?.0;
        if self.address.port() == SERVER_PORT && !queue.is_empty() && std::mem::take(fails_accept) {
            reach("a server cannot accept a connection");
            return Some(Err(io::Error::other("too many open files")));
        }
        queue.pop_front().map(Ok)
    }
}

impl TcpListener for Port {
    fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.address)
    }

    fn accept(&self) -> BoxFuture<'_, io::Result<(Box<dyn TcpStream>, SocketAddr)>> {
        Box::pin(poll_fn(|cx| {
            loop {
                if let Some(socket) = self.take() {
                    return Poll::Ready(Ok((
                        socket?.watched_by(&self.machine.runtime),
                        self.address,
                    )));
                }
                ready!(self.readiness.poll(cx).expect("a port stays in its reactor"));
            }
        }))
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        let backlog = self.machine.network.state.lock().ports.remove(&self.address.port());
        self.readiness.leave();
        backlog.into_iter().flat_map(|it| it.0).for_each(|socket| socket.line.reset());
    }
}

impl fmt::Debug for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}
