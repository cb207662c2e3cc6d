//! MCP over a WebSocket, one message in each text frame, on async-tungstenite and smol.
//!
//! `cargo run --example websocket` serves on a loopback port and calls itself.

use std::{
    io,
    net::SocketAddr,
    task::{Context, Poll, ready},
};

use async_tungstenite::{
    WebSocketStream, accept_hdr_async_with_config, client_async_with_config,
    tungstenite::{
        Error, Message,
        handshake::server::{ErrorResponse, Request, Response},
        http::StatusCode,
        protocol::WebSocketConfig,
    },
};
use futures_util::{SinkExt, StreamExt};
use mcp_driver::{
    Bytes, Call, Client, Connector, Dialer, Limits, MessageSocket, Messages, Server, Smol,
    types::Tool,
};
use smol::net::{TcpListener, TcpStream};

struct Socket(WebSocketStream<TcpStream>);

impl MessageSocket for Socket {
    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<Bytes>>> {
        let message = ready!(self.0.poll_next_unpin(cx)).transpose().map_err(to_io)?;
        let data = |it: Message| if it.is_text() { it.into_data() } else { Bytes::new() };
        Poll::Ready(Ok(message.map(data)))
    }

    fn poll_send(&mut self, cx: &mut Context<'_>, message: &Bytes) -> Poll<io::Result<()>> {
        ready!(self.0.poll_ready_unpin(cx)).map_err(to_io)?;
        let text = message.clone().try_into().map_err(io::Error::other)?;
        Poll::Ready(self.0.start_send_unpin(Message::Text(text)).map_err(to_io))
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll_flush_unpin(cx).map_err(to_io)
    }

    fn poll_close(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll_close_unpin(cx).map_err(to_io)
    }
}

fn to_io(error: Error) -> io::Error {
    match error {
        Error::Io(error) => error,
        Error::Capacity(_) | Error::Utf8(_) => io::Error::new(io::ErrorKind::InvalidData, error),
        _ => io::Error::new(io::ErrorKind::ConnectionAborted, error),
    }
}

fn config(limits: Limits) -> Option<WebSocketConfig> {
    let size = Some(limits.message_size());
    Some(WebSocketConfig::default().max_message_size(size).max_frame_size(size))
}

/// For a client. It connects again when the server has gone and is needed.
pub(crate) fn connector(address: SocketAddr) -> impl Connector {
    let dial = move |limits| async move {
        let (url, stream) = (format!("ws://{address}/"), TcpStream::connect(address).await?);
        stream.set_nodelay(true)?;
        let opened = client_async_with_config(url, stream, config(limits)).await;
        Ok(Messages::new(Socket(opened.map_err(to_io)?.0), Smol::default))
    };
    Dialer::new(dial, Smol::default)
}

/// Serves every connection, until the future is dropped.
pub(crate) async fn serve(server: Server, listener: TcpListener) -> io::Result<()> {
    let mut connections = Vec::<smol::Task<_>>::new();
    loop {
        let (stream, _) = listener.accept().await?;
        connections.retain(|connection| !connection.is_finished());
        connections.push(smol::spawn(serve_one(server.clone(), stream)));
    }
}

async fn serve_one(server: Server, stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let opened = accept_hdr_async_with_config(stream, refuse_pages, config(server.limits())).await;
    let messages = Messages::new(Socket(opened.map_err(to_io)?), Smol::default);
    server.serve(messages).await.map_err(io::Error::other)
}

/// A browser lets any web page open a WebSocket to loopback, and names the page in `Origin`.
fn refuse_pages(request: &Request, response: Response) -> Result<Response, ErrorResponse> {
    let mut refusal = ErrorResponse::new(None);
    *refusal.status_mut() = StatusCode::FORBIDDEN;
    if request.headers().contains_key("origin") { Err(refusal) } else { Ok(response) }
}

pub(crate) fn main() -> Result<(), Box<dyn std::error::Error>> {
    smol::block_on(async {
        let server = Server::new("greeter", "1.0");
        server.raw_tool(Tool::new("greet"), async |_: Call, ()| Ok("hello over a WebSocket"));
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let connector = connector(listener.local_addr()?);
        let _serving = smol::spawn(serve(server, listener));

        let client = Client::connect(connector).await?;
        println!("{}", client.call_tool("greet", ()).await?.text());
        client.close().await;
        Ok(())
    })
}
