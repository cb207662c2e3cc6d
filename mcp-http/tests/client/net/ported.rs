//! The client and the server on a system that someone else has written, over loopback.

use std::{
    collections::VecDeque,
    io,
    net::{IpAddr, SocketAddr},
    pin::Pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    task::{Context, Poll},
    time::Duration,
};

use futures_lite::{AsyncRead, AsyncWrite, future, io::BufWriter};
use mcp_driver::Runtime;
use mcp_http::{
    BoxFuture, Call, Client, Connector, Endpoint, HttpConnector, Limits, Server, Smol,
    internal::{System, TcpListener, TcpStream},
    oauth::Interaction,
    server::{HttpServer, Listener},
};
use mcp_testkit::Watchdog;
use smol::channel::{self, Sender};

use super::{
    mock::{Mock, Seen},
    oauth::{interactive, protected},
};

/// Its sockets send nothing until they are flushed, and its ports can fail.
#[derive(Clone, Debug, Default)]
struct Ported {
    /// What the next accepts fail with.
    failures: Arc<Mutex<VecDeque<io::ErrorKind>>>,
    /// Is told whether each socket was shut before it was dropped.
    ends: Option<Sender<bool>>,
    /// What a look at a socket fails with, in place of `WouldBlock`.
    breakage: Option<io::ErrorKind>,
    sockets: Arc<AtomicUsize>,
    writes: Arc<AtomicUsize>,
}

impl Ported {
    fn socket(&self, stream: smol::net::TcpStream) -> Box<dyn TcpStream> {
        self.sockets.fetch_add(1, SeqCst);
        Box::new(Socket { stream: BufWriter::new(stream), is_shut: false, system: self.clone() })
    }

    fn connector(&self, endpoint: Endpoint) -> HttpConnector {
        HttpConnector::with_system(endpoint, Arc::new(self.clone()))
    }
}

impl System for Ported {
    fn runtime(&self) -> Arc<dyn Runtime> {
        Arc::new(Smol::default())
    }

    fn resolve(&self, _: &str) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> {
        Box::pin(async { Err(io::ErrorKind::Unsupported.into()) })
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<'static, io::Result<Box<dyn TcpStream>>> {
        let system = self.clone();
        Box::pin(async move { Ok(system.socket(smol::net::TcpStream::connect(address).await?)) })
    }

    fn listen(&self, address: SocketAddr) -> io::Result<Box<dyn TcpListener>> {
        Ok(Box::new(Port(self.clone(), std::net::TcpListener::bind(address)?.try_into()?)))
    }

    fn unblock(&self, work: Box<dyn FnOnce() + Send>) -> BoxFuture<'static, ()> {
        Box::pin(smol::unblock(work))
    }

    fn fill_random(&self, bytes: &mut [u8]) -> io::Result<()> {
        bytes.fill(7);
        Ok(())
    }
}

#[derive(Debug)]
struct Port(Ported, smol::net::TcpListener);

impl TcpListener for Port {
    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.1.local_addr()
    }

    fn accept(&self) -> BoxFuture<'_, io::Result<(Box<dyn TcpStream>, SocketAddr)>> {
        Box::pin(async {
            if let Some(kind) = self.0.failures.lock().unwrap().pop_front() {
                return Err(kind.into());
            }
            self.1.accept().await.map(|(stream, peer)| (self.0.socket(stream), peer))
        })
    }
}

struct Socket {
    stream: BufWriter<smol::net::TcpStream>,
    is_shut: bool,
    system: Ported,
}

impl TcpStream for Socket {
    fn peek(&self) -> io::Result<usize> {
        Err(self.system.breakage.unwrap_or(io::ErrorKind::WouldBlock).into())
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(self.stream.get_mut()).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.system.writes.fetch_add(1, SeqCst);
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.is_shut = true;
        Pin::new(&mut self.stream).poll_close(cx)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.system.ends.iter().for_each(|end| end.try_send(self.is_shut).unwrap_or(()));
    }
}

#[test]
fn both_sides_flush_what_they_write_and_the_client_shuts_its_socket() {
    let _watchdog = Watchdog::start();
    let server = Server::new("buffered", "1");
    server.raw_tool("greet", |_: Call, (): ()| async { Ok("hello") });
    let system = Ported::default();
    let port = Listener::from_system(system.listen(([127, 0, 0, 1], 0).into()).unwrap());
    let endpoint = Endpoint::new(&format!("http://{}/mcp", port.local_addr().unwrap())).unwrap();
    let (http, (end, ended)) = (HttpServer::new(&server, Smol::default()), channel::unbounded());
    let connector = Ported { ends: Some(end), ..Ported::default() }.connector(endpoint);
    smol::block_on(future::or(async { panic!("{:?}", http.serve(port).await) }, async {
        let client = Client::connect(connector).await.unwrap();
        assert_eq!(client.call_tool("greet", ()).await.unwrap().text(), "hello");
        assert_eq!(system.writes.load(SeqCst), 2, "a head and its body go in one write");
        client.close().await;
        assert_eq!(ended.recv().await, Ok(true));
    }));
}

#[cfg(feature = "tls-provider")]
#[test]
fn client_flushes_through_tls() {
    let _watchdog = Watchdog::start();
    for protocol in ["http/1.1", "h2"] {
        let (ca, tls) = super::tls::certify("127.0.0.1", protocol);
        let mock = Mock::start(Some(tls), false, |seen| future::ready(seen.modern()));
        let endpoint = Endpoint::new(&format!("https://{}/mcp", mock.address)).unwrap();
        let connector = Ported::default().connector(endpoint).add_ca(ca).unwrap();
        smol::block_on(async { Client::connect(connector).await?.call_tool("echo", ()).await })
            .unwrap();
    }
}

#[test]
fn connection_that_the_system_finds_broken_is_not_used_again() {
    let _watchdog = Watchdog::start();
    let system = Ported { breakage: Some(io::ErrorKind::ConnectionReset), ..Ported::default() };
    let mock = Mock::new(Seen::modern);
    smol::block_on(async {
        let client = Client::connect(system.connector(mock.endpoint())).await.unwrap();
        // The client looks at a socket only after 10 ms without a request.
        smol::Timer::after(Duration::from_millis(11)).await;
        client.call_tool("echo", ()).await.unwrap();
    });
    assert_eq!(mock.seen().last().unwrap().connection, 1);
}

#[test]
fn link_has_no_room_once_it_is_closing() {
    let mock = Mock::new(Seen::modern);
    let mut connector = Ported::default().connector(mock.endpoint());
    let mut link =
        smol::block_on(connector.connect(connector.runtime(), Limits::default())).unwrap();
    assert!(link.has_room());
    link.close();
    assert!(!link.has_room());
}

#[test]
fn server_with_a_long_backlog_accepts_a_batch_and_then_lets_other_tasks_run() {
    let _watchdog = Watchdog::start();
    let system = Ported::default();
    let port = Listener::from_system(system.listen(([127, 0, 0, 1], 0).into()).unwrap());
    let address = port.local_addr().unwrap();
    let _waiting: Vec<_> =
        (0..100).map(|_| std::net::TcpStream::connect(address).unwrap()).collect();
    let http = HttpServer::new(&Server::new("busy", "1"), Smol::default());
    assert!(smol::block_on(future::poll_once(http.serve(port))).is_none());
    let accepted = system.sockets.load(SeqCst);
    assert!((32..=64).contains(&accepted), "{accepted}");
}

/// On macOS, `accept` reports such a connection as an `InvalidInput` with no error number.
#[test]
fn server_outlasts_a_connection_that_was_reset_before_it_was_accepted() {
    let _watchdog = Watchdog::start();
    let system = Ported::default();
    system.failures.lock().unwrap().push_back(io::ErrorKind::InvalidInput);
    let port = Listener::from_system(system.listen(([127, 0, 0, 1], 0).into()).unwrap());
    let endpoint = Endpoint::new(&format!("http://{}/mcp", port.local_addr().unwrap())).unwrap();
    let http = HttpServer::new(&Server::new("steady", "1"), Smol::default());
    smol::block_on(future::or(async { panic!("{:?}", http.serve(port).await) }, async {
        Client::connect(Ported::default().connector(endpoint)).await.unwrap();
    }));
    assert!(system.failures.lock().unwrap().is_empty());
}

#[test]
fn server_gives_up_on_a_listener_that_only_fails() {
    let _watchdog = Watchdog::start();
    let system = Ported::default();
    system.failures.lock().unwrap().extend([io::ErrorKind::InvalidInput; 1000]);
    let port = Listener::from_system(system.listen(([127, 0, 0, 1], 0).into()).unwrap());
    let http = HttpServer::new(&Server::new("deaf", "1"), Smol::default());
    let error = smol::block_on(http.serve(port)).unwrap_err();
    assert!(error.to_string().contains("no longer listens"), "{error}");
}

#[test]
fn login_outlasts_a_visitor_that_gave_up_and_fails_with_its_port() {
    let _watchdog = Watchdog::start();
    let log_in = |failure, times, is_visited: bool| {
        let ((mock, _), system) = (protected(), Ported::default());
        system.failures.lock().unwrap().extend(std::iter::repeat_n(failure, times));
        let login = interactive(&mock, Arc::default());
        let login = if is_visited { login } else { login.prompt(|_: &str, _: Option<&str>| {}) };
        smol::block_on(system.connector(mock.endpoint()).oauth(login).login(Interaction::Browser))
    };
    log_in(io::ErrorKind::ConnectionAborted, 1, true).unwrap();
    log_in(io::ErrorKind::InvalidInput, 1, true).unwrap();
    let error = log_in(io::ErrorKind::OutOfMemory, 1, false).unwrap_err();
    assert!(error.to_string().contains("out of memory"), "{error}");
    let error = log_in(io::ErrorKind::ConnectionAborted, 1000, false).unwrap_err();
    assert!(error.to_string().contains("connection aborted"), "{error}");
}
