//! A stand-in for the network between a client and its Valkey.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU16, Ordering::SeqCst},
    },
};

use smol::{
    Executor, Task, future,
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

pub struct Relay {
    pub url: String,
    state: Arc<State>,
    _task: Task<()>,
}

struct State {
    target: AtomicU16,
    is_silent: AtomicBool,
}

impl Relay {
    pub async fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = crate::server::url("redis", listener.local_addr().unwrap().port());
        let state = Arc::new(State { target: port.into(), is_silent: false.into() });
        let shared = state.clone();
        let task = smol::spawn(async move {
            let connections = Executor::new();
            let accepting = async {
                while let Ok((client, _)) = listener.accept().await {
                    connections.spawn(carry(client, shared.clone())).detach();
                }
            };
            connections.run(accepting).await;
        });
        Self { url, state, _task: task }
    }

    /// While it is silent, commands arrive and replies do not. A connection that has lost a reply
    /// stays silent for good, and is not closed.
    pub fn set_silent(&self, is_silent: bool) {
        self.state.is_silent.store(is_silent, SeqCst);
    }

    /// Sends new connections elsewhere, as a name does after a failover.
    pub fn redirect(&self, port: u16) {
        self.state.target.store(port, SeqCst);
    }
}

async fn carry(mut client: TcpStream, state: Arc<State>) -> io::Result<u64> {
    let mut server = TcpStream::connect(("127.0.0.1", state.target.load(SeqCst))).await?;
    let commands = smol::io::copy(client.clone(), server.clone());
    let replies = async {
        let mut buffer = [0; 4096];
        loop {
            match server.read(&mut buffer).await? {
                0 => return Ok(0),
                _ if state.is_silent.load(SeqCst) => return future::pending().await,
                count => client.write_all(&buffer[..count]).await?,
            }
        }
    };
    future::or(commands, replies).await
}
