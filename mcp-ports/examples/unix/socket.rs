//! The transport. A Unix socket is a byte stream, so it takes the framing of stdio as it is.

use std::{io, path::PathBuf};

use mcp_driver::{Connector, Dialer, Server, Tokio};
use tokio::{
    net::{UnixListener, UnixStream},
    task::JoinSet,
};

fn streams(stream: UnixStream) -> impl Connector {
    let (reader, writer) = stream.into_split();
    mcp_stdio_tokio::streams(reader, writer)
}

/// For a client. It connects again when the server has gone and is needed.
pub(crate) fn connector(path: PathBuf) -> impl Connector {
    let dial = move |_| {
        let path = path.clone();
        async move {
            let named =
                |error: io::Error| io::Error::new(error.kind(), format!("{path:?}: {error}"));
            UnixStream::connect(&path).await.map(streams).map_err(named)
        }
    };
    Dialer::new(dial, Tokio::current)
}

/// Serves every connection, until the future is dropped. Whoever may open the socket's file may call.
pub(crate) async fn serve(server: Server, listener: UnixListener) -> io::Result<()> {
    let mut connections = JoinSet::new();
    loop {
        let ((stream, _), server) = (listener.accept().await?, server.clone());
        while connections.try_join_next().is_some() {}
        connections.spawn(async move { server.serve(streams(stream)).await });
    }
}
