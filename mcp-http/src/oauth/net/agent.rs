//! OAuth around each request.

use std::{
    pin::Pin,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    task::{Context, Poll},
    time::Duration,
};

use async_channel::{Receiver, Sender};
use bytes::Bytes;
use event_listener::Event;
use futures_lite::Stream;
use http::{Request, header};
use mcp_driver::BoxFuture;
use mcp_session::{Error, Input};

use super::{flow::FlowDriver, login::Login};
use crate::{
    client::net::{
        dial::Dialer,
        fetches::Answer,
        pool::{Pool, Withheld},
        transport::RequestSender,
    },
    deadline::within,
    headers::DPOP,
    oauth::{self, Attempt, Authorizer, Flow, Next, Verdict},
};

/// How long a close waits for a refresh, whose new token would be lost if the process ended first.
const REFRESH_GRACE: Duration = Duration::from_secs(5);

/// Authorizes the requests of one connector, over all of its links.
pub(crate) struct Agent {
    login: Login,
    authorizer: OnceLock<Authorizer>,
    flows: AtomicUsize,
    flow_ended: Event,
}

/// Counts a flow from before its task starts until that has ended or was dropped.
struct Running(Arc<Agent>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.flows.fetch_sub(1, Ordering::SeqCst);
        self.0.flow_ended.notify(usize::MAX);
    }
}

impl Agent {
    pub(crate) fn new(login: Login) -> Arc<Self> {
        let (authorizer, flows, flow_ended) = Default::default();
        Arc::new(Self { login, authorizer, flows, flow_ended })
    }

    pub(crate) fn is_for(&self, uri: &http::Uri) -> bool {
        self.login.config.is_for(uri)
    }

    pub(crate) fn sender(self: &Arc<Self>, pool: Arc<Pool>) -> Box<dyn RequestSender> {
        let (notify, notices) = async_channel::bounded(1);
        let sender = AuthorizedPool { agent: self.clone(), pool, notify };
        Box::new(Authorized { sender, notices: Box::pin(notices) })
    }

    /// Drives a flow that the caller asked for.
    pub(crate) async fn run(
        &self,
        dialer: &Dialer,
        start: impl FnOnce(&Authorizer) -> Flow,
    ) -> Result<(), oauth::Error> {
        (dialer.clock.runtime().check_timers()).map_err(|error| {
            oauth::Error::new(oauth::ErrorKind::InvalidInput, error.to_string())
        })?;
        FlowDriver::new(&self.login, dialer, None).drive(start(self.authorizer(dialer)?)).await
    }

    fn authorizer(&self, dialer: &Dialer) -> Result<&Authorizer, oauth::Error> {
        if let Some(authorizer) = self.authorizer.get() {
            return Ok(authorizer);
        }
        let mut entropy = [0; 32];
        dialer.settings.system.fill_random(&mut entropy).map_err(|error| {
            oauth::Error::new(oauth::ErrorKind::Unavailable, format!("no entropy: {error}"))
        })?;
        Ok(self.authorizer.get_or_init(|| Authorizer::new(self.login.config.clone(), entropy)))
    }

    async fn idle(&self) {
        loop {
            let ended = self.flow_ended.listen();
            if self.flows.load(Ordering::SeqCst) == 0 {
                return;
            }
            ended.await;
        }
    }
}

#[derive(Clone)]
struct AuthorizedPool {
    agent: Arc<Agent>,
    pool: Arc<Pool>,
    notify: Sender<Input>,
}

impl AuthorizedPool {
    async fn send(self, mut request: Request<Bytes>, withheld: Withheld) -> Result<Answer, Error> {
        let (mut attempt, dialer) = (Attempt::default(), &self.pool.dialer);
        let authorizer = self.agent.authorizer(dialer).map_err(|error| attempt.failure(error))?;
        loop {
            withheld.check()?;
            let ended = self.agent.flow_ended.listen();
            // Tokens outlive processes and suspends, so their time is the wall clock.
            let now = dialer.clock.runtime().unix_time();
            let next = authorizer.next(now, &mut attempt, request.uri());
            let token = match next.map_err(|error| attempt.failure(error))? {
                Next::Send(token) => token,
                next => {
                    if let Next::Run(flow) = next {
                        self.spawn(flow);
                    }
                    ended.await;
                    continue;
                }
            };
            drop(ended);
            if let Some(token) = &token {
                request.headers_mut().insert(header::AUTHORIZATION, token.clone());
            }
            let proof = authorizer.dpop_proof(now, &attempt, request.method(), request.uri());
            if let Some(proof) = proof.map_err(|error| attempt.failure(error))? {
                request.headers_mut().insert(DPOP, proof);
            }
            let response = self.pool.send(&request, &withheld).await?;
            match authorizer.handle_response(&mut attempt, response.status(), response.headers()) {
                Ok(Verdict::Deliver) => return Ok((response, token)),
                Ok(Verdict::Resend) => {
                    request.headers_mut().remove(header::AUTHORIZATION);
                    request.headers_mut().remove(DPOP);
                }
                Err(error) => return Err(attempt.failure(error)),
            }
        }
    }

    /// In a task of its own, so that a cancelled call cannot cut a refresh short.
    fn spawn(&self, flow: Flow) {
        self.agent.flows.fetch_add(1, Ordering::SeqCst);
        // A pair drops in order, so waiters find the flow ended even if the task never runs.
        let work = (flow, Running(self.agent.clone()));
        let (dialer, link) = (self.pool.dialer.clone(), self.notify.clone());
        self.pool.dialer.clock.runtime().spawn(Box::pin(async move {
            let whole = work;
            let (flow, running) = whole;
            // The calls that wait get the outcome from the authorizer.
            let _ = FlowDriver::new(&running.0.login, &dialer, Some(link)).drive(flow).await;
        }));
    }
}

struct Authorized {
    sender: AuthorizedPool,
    notices: Pin<Box<Receiver<Input>>>,
}

impl RequestSender for Authorized {
    fn send_request(
        &self,
        request: Request<Bytes>,
        withheld: Withheld,
    ) -> BoxFuture<'static, Result<Answer, Error>> {
        Box::pin(self.sender.clone().send(request, withheld))
    }

    fn poll_input(&mut self, cx: &mut Context<'_>) -> Poll<Input> {
        match self.notices.as_mut().poll_next(cx) {
            Poll::Ready(Some(input)) => Poll::Ready(input),
            _ => Poll::Pending,
        }
    }

    fn close(&mut self) -> BoxFuture<'static, ()> {
        self.notices.close();
        let AuthorizedPool { agent, pool, .. } = self.sender.clone();
        Box::pin(async move {
            within(&pool.dialer.clock, REFRESH_GRACE, agent.idle()).await;
        })
    }
}
