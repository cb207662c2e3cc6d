//! A transport for pmcp over two pipes, with pmcp's own encoding and decoding. It ships none for a
//! child process, and its `StdioTransport` hands each read and write to another thread.

use std::{fmt::Debug, io, sync::Arc};

use pmcp::{
    Result, SharedSender, StdioTransport, Transport, async_trait, error::TransportError,
    shared::TransportMessage,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader},
    sync::Mutex,
};

#[derive(Debug)]
pub struct Pipes<R, W> {
    input: BufReader<R>,
    /// Kept here, since pmcp drops a `receive` whenever it has something else to do.
    line: Vec<u8>,
    output: Arc<Output<W>>,
}

#[derive(Debug)]
struct Output<W>(Mutex<W>);

impl<R: AsyncRead, W> Pipes<R, W> {
    pub fn new(input: R, output: W) -> Self {
        let output = Arc::new(Output(Mutex::new(output)));
        Self { input: BufReader::with_capacity(1 << 16, input), line: Vec::new(), output }
    }
}

fn failed(error: io::Error) -> pmcp::Error {
    TransportError::from(error).into()
}

#[async_trait]
impl<W: AsyncWrite + Debug + Send + Unpin> SharedSender for Output<W> {
    async fn send_shared(&self, message: TransportMessage) -> Result<()> {
        self.send_raw_shared(StdioTransport::serialize_message(&message)?).await
    }

    async fn send_raw_shared(&self, mut body: Vec<u8>) -> Result<()> {
        body.push(b'\n');
        self.0.lock().await.write_all(&body).await.map_err(failed)
    }
}

#[async_trait]
impl<R, W> Transport for Pipes<R, W>
where
    R: AsyncRead + Debug + Send + Sync + Unpin,
    W: AsyncWrite + Debug + Send + Unpin + 'static,
{
    async fn send(&mut self, message: TransportMessage) -> Result<()> {
        self.output.send_shared(message).await
    }

    async fn receive(&mut self) -> Result<TransportMessage> {
        if self.input.read_until(b'\n', &mut self.line).await.map_err(failed)? == 0 {
            return Err(TransportError::ConnectionClosed.into());
        }
        let message = StdioTransport::parse_message(&self.line);
        self.line.clear();
        message
    }

    async fn close(&mut self) -> Result<()> {
        self.output.0.lock().await.shutdown().await.map_err(failed)
    }

    /// Without this, a client's call waits to be sent while another waits for its reply.
    fn shared_sender(&self) -> Option<Arc<dyn SharedSender>> {
        Some(self.output.clone())
    }
}
