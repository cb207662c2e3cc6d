//! Connected sockets on every system: Unix ones, or TCP on loopback where there are none.

#[cfg(windows)]
pub use {
    smol::net::TcpStream as SmolSocket, std::net::TcpStream as Socket,
    tokio::net::TcpStream as TokioSocket,
};
#[cfg(unix)]
pub use {
    smol::net::unix::UnixStream as SmolSocket, std::os::unix::net::UnixStream as Socket,
    tokio::net::UnixStream as TokioSocket,
};

/// Two sockets that are connected to each other.
#[cfg(unix)]
pub fn socket_pair() -> (Socket, Socket) {
    Socket::pair().unwrap()
}

/// Two sockets that are connected to each other.
#[cfg(windows)]
pub fn socket_pair() -> (Socket, Socket) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let near = Socket::connect(listener.local_addr().unwrap()).unwrap();
    let far = listener.accept().unwrap().0;
    near.set_nodelay(true).and_then(|()| far.set_nodelay(true)).unwrap();
    (near, far)
}
