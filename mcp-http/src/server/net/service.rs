//! The service, which does for each request what the router says.

use std::{
    convert::Infallible,
    fmt,
    future::poll_fn,
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::Buf;
use http::{Request, Response, StatusCode};
use mcp_driver::{BoxFuture, Time, Timer};
use mcp_session::telemetry::{MAX_CAUSE, bounded};

use super::{
    body::{Body, PendingResponse},
    endpoint::{Endpoint, NotifyOnDrop},
    shared_link::SharedLink,
    single::{Resting, Single},
};
use crate::{
    deadline::within,
    server::machine::{Arrival, PendingRequest, Refusal, ReplyId, Route, Step},
};

/// A [`Server`](crate::Server) at one URL, as a `tower` service. Clones are cheap and are the same
/// endpoint.
///
/// A handler gets the head of its request from `Call::context::<http::request::Parts>()`.
///
/// A modern handler runs up to its first wait inside [`Self::handle`], on the caller's task. If it
/// blocks there, it blocks that task: nothing is sent for the call, and no disconnect is noticed.
///
/// # Examples
///
/// Mounted in axum, and shut down together with it:
///
/// ```
/// use mcp_http::server::HttpServer;
/// use tokio::{net::TcpListener, sync::oneshot};
///
/// async fn run(http: HttpServer, port: TcpListener, stop: oneshot::Receiver<()>) -> std::io::Result<()> {
///     let app = axum::Router::new().route_service("/mcp", http.clone());
///     let shutdown = async move {
///         let _ = stop.await;
///         http.shutdown().await;
///     };
///     axum::serve(port, app).with_graceful_shutdown(shutdown).await
/// }
/// ```
#[derive(Clone)]
#[doc(alias = "StreamableHTTPServerTransport", alias = "Streamable HTTP", alias = "MCP endpoint")]
pub struct HttpServer(pub(super) Arc<Endpoint>);

impl HttpServer {
    /// Answers a request, whatever its path.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future is a disconnect. That cancels a modern call, while a legacy one goes on.
    pub async fn handle<B: http_body::Body>(&self, request: Request<B>) -> Response<Body> {
        self.handle_at(None, &mut None, request).await
    }

    /// Refuses new calls with 503, ends subscriptions and sessions, and waits until the calls in
    /// flight have been answered and its tasks have ended, for `shutdown_timeout` at most. A session that
    /// is in a [store](crate::ServerBuilder::session_store) goes on on the other replicas.
    ///
    /// A mounted endpoint needs this beside its host's graceful shutdown, which would otherwise
    /// wait for ever on open streams.
    ///
    /// # Cancel safety
    ///
    /// The shutdown begins when the future is first polled. Dropping it only ends the wait.
    pub async fn shutdown(&self) {
        self.0.drain();
        within(&self.0.clock, self.0.settings.shutdown_timeout, self.0.idle()).await;
    }

    /// How many requests are open, streams included.
    pub fn open_streams(&self) -> usize {
        self.0.router.open_streams()
    }

    /// How many legacy sessions there are. Of those in a store, it counts the ones that it has met.
    pub fn open_sessions(&self) -> usize {
        self.0.router.open_sessions()
    }

    pub(super) async fn handle_at<B: http_body::Body>(
        &self,
        port: Option<Arrival<'_>>,
        resting: &mut Resting,
        request: Request<B>,
    ) -> Response<Body> {
        if let Err(error) = self.0.clock.runtime().check_timers() {
            let refusal = Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string());
            return Body::whole(refusal.into());
        }
        let (mut endpoint, notify) = (&*self.0, NotifyOnDrop(self.0.clone()));
        let (head, body) = request.into_parts();
        let mut request = endpoint.router.accept_at(port, head);
        let (mut body, mut timer) = (pin!(body), Timer::default());
        let mut is_single = false;
        let mut response = loop {
            let (now, spare) = (endpoint.clock.now(), resting.as_mut().map(|it| &mut it.spare));
            match self.0.router.next_with(now, &mut request, &mut endpoint, spare) {
                Step::Verify => self.verify(&mut request).await,
                Step::ReadBody { deadline } => {
                    poll_fn(|cx| self.read(cx, body.as_mut(), &mut request, &mut timer, deadline))
                        .await;
                }
                // In a box, so that it does not make the future of every request larger.
                Step::Visit => break Box::pin(self.0.visit(&mut request)).await,
                Step::Respond(response) => break Body::whole(response),
                Step::Reply { link, id, route } => {
                    (timer, is_single) = (Timer::default(), route == Route::Single);
                    break self.reply(link, id, route, resting).await;
                }
            }
        };
        drop(timer);
        // The status of a modern call's response repeats an error that its session has reported.
        if !is_single && response.status().as_u16() >= 400 {
            report_refusal(&response);
        }
        let ticket = request.finish(response.headers_mut());
        response.body_mut().ticket = Some((ticket, notify));
        response
    }

    #[cfg_attr(not(feature = "oauth"), expect(unused_variables))]
    async fn verify(&self, request: &mut PendingRequest) {
        #[cfg(feature = "oauth")]
        if let Some(verifier) = &self.0.settings.verifier {
            let unix_time = self.0.clock.runtime().unix_time();
            self.0.router.verify(unix_time, request, &**verifier).await;
        }
    }

    /// Gives the request the next news of its body. A body that has arrived costs no timer.
    fn read(
        &self,
        cx: &mut Context<'_>,
        mut body: Pin<&mut impl http_body::Body>,
        request: &mut PendingRequest,
        timer: &mut Timer,
        deadline: Time,
    ) -> Poll<()> {
        match body.as_mut().poll_frame(cx) {
            Poll::Ready(Some(Ok(frame))) => {
                if let Ok(mut data) = frame.into_data() {
                    request.handle_data(data.copy_to_bytes(data.remaining()));
                }
                if body.is_end_stream() {
                    request.handle_end();
                }
            }
            Poll::Ready(Some(Err(_))) => request.handle_error(),
            Poll::Ready(None) => request.handle_end(),
            Poll::Pending => {
                ready!(timer.poll(cx, &self.0.clock, Some(deadline)));
                request.handle_timeout(self.0.clock.now());
            }
        }
        Poll::Ready(())
    }

    /// Starts the session of a link that is new, and waits for the head of the response.
    async fn reply(
        &self,
        link: Arc<SharedLink>,
        id: ReplyId,
        route: Route,
        resting: &mut Resting,
    ) -> Response<Body> {
        let response = PendingResponse::new(link.clone(), id);
        match route {
            Route::Single => {
                if let Some(first) = Single::run(&self.0, &link, id, resting) {
                    return response.begin(first);
                }
            }
            Route::Open => self.0.open_session(link),
            Route::Session(_) => {}
        }
        response.head().await
    }
}

#[cold]
fn report_refusal(response: &Response<Body>) {
    let (status, body) = (response.status().as_u16(), &response.body().whole);
    let cause = || bounded(&String::from_utf8_lossy(body), MAX_CAUSE);
    match response.status().is_server_error() {
        true => tracing::warn!(status, cause = %cause(), "an HTTP request was refused"),
        false => tracing::info!(status, cause = %cause(), "an HTTP request was refused"),
    }
}

impl<B> tower_service::Service<Request<B>> for HttpServer
where
    B: http_body::Body<Data: Send> + Send + 'static,
{
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let server = self.clone();
        Box::pin(async move { Ok(server.handle(request).await) })
    }
}

impl fmt::Debug for HttpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = self.0.router.options();
        f.debug_struct("HttpServer").field("options", options).finish_non_exhaustive()
    }
}
