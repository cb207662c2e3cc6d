//! The loopback listener that a browser comes back to.

use std::{
    collections::VecDeque,
    future::poll_fn,
    io,
    task::{Context, Poll},
};

use futures_lite::{AsyncReadExt, AsyncWriteExt, stream};
use http::Uri;
use mcp_driver::BoxFuture;

use crate::{
    accept::Skips,
    oauth::machine::callback::{MAX_VISITORS, RedirectUri, Step, Visit},
    system::{System, TcpStream},
};

pub(super) struct Callback {
    pub(super) url: String,
    uri: Uri,
    arrivals: stream::Boxed<io::Result<Box<dyn TcpStream>>>,
    skips: Skips,
    visitors: VecDeque<BoxFuture<'static, Option<String>>>,
}

impl Callback {
    pub(super) fn bind(system: &dyn System, redirect: &RedirectUri) -> io::Result<Self> {
        let address = redirect.address();
        let listener = (system.listen(address))
            .map_err(|error| io::Error::other(format!("could not listen on {address}: {error}")))?;
        let url = redirect.at(listener.local_addr()?);
        let uri = url.parse().map_err(io::Error::other)?;
        let arrivals = stream::unfold(listener, async |listener| {
            let arrival = listener.accept().await;
            Some((arrival.map(|(stream, _)| stream), listener))
        });
        Ok(Self {
            url,
            uri,
            arrivals: Box::pin(arrivals),
            skips: Skips::default(),
            visitors: VecDeque::new(),
        })
    }

    /// The target of the next request for the callback's path.
    pub(super) async fn next(&mut self) -> io::Result<String> {
        poll_fn(|cx| self.poll(cx)).await
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<String>> {
        let arrival = self.arrivals.as_mut().poll_next(cx);
        if !matches!(arrival, Poll::Ready(Some(Err(_)))) {
            self.skips.reset();
        }
        if let Poll::Ready(Some(arrival)) = arrival {
            cx.waker().wake_by_ref();
            let visit = Visit::new(self.uri.clone());
            match arrival {
                Ok(stream) => self.visitors.push_back(Box::pin(serve(stream, visit))),
                Err(error) if self.skips.skip(&error) => {}
                Err(error) => return Poll::Ready(Err(error)),
            }
            self.visitors.drain(..self.visitors.len().saturating_sub(MAX_VISITORS));
        }
        let mut target = None;
        self.visitors.retain_mut(|visitor| {
            target.is_some() || visitor.as_mut().poll(cx).map(|it| target = it).is_pending()
        });
        target.map_or(Poll::Pending, |target| Poll::Ready(Ok(target)))
    }
}

async fn serve(mut stream: Box<dyn TcpStream>, mut visit: Visit) -> Option<String> {
    let mut buffer = [0; 4096];
    loop {
        let count = stream.read(&mut buffer).await.ok().filter(|count| *count > 0)?;
        match visit.handle_data(&buffer[..count]) {
            Step::Read => {}
            Step::Close => return None,
            Step::Respond { response, target } => {
                // The login counts even if the browser does not stay for the page.
                let _ = stream.write_all(response.as_bytes()).await;
                return target;
            }
        }
    }
}
