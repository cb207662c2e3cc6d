//! For each request: which token, and what its refusal means.

use std::sync::Arc;
use std::{fmt, time::Duration};

use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use mcp_driver::internal::Mutex;
use url::Url;

use super::cache::Shared;
use super::config::{Config, Interaction};
use super::flow::{Flow, Run};
use super::renewal::{Need, Refused};
use super::{dpop, fetch::explanation, token::sensitive_header};
use crate::oauth::machine::error::{Error, ErrorKind};
use crate::oauth::machine::{
    challenge::Challenge,
    location::{self, shown},
    secret::Secret,
};

/// How often one request is sent again with a new nonce. One can expire during a login.
const MAX_NONCES: u32 = 3;

/// Authorizes the requests to one MCP server. Clones share tokens and flows.
#[derive(Clone)]
pub struct Authorizer {
    shared: Arc<Shared>,
    /// The latest flow that a call started.
    latest: Arc<Mutex<Option<Arc<Run>>>>,
}

/// The history of one request over its resends. Make a new one for each request.
#[derive(Debug, Default)]
pub struct Attempt {
    /// `None` until it was sent to the server's origin; then the token, if it had one.
    sent: Option<Option<Secret>>,
    /// The key that the token is bound to.
    dpop_key: Option<Secret>,
    nonces: u32,
    refused: Option<Refused>,
    /// The flow that had ended before the request was sent, whose outcome is therefore stale.
    stale: Option<Arc<Run>>,
    joined: Option<Arc<Run>>,
    had_response: bool,
    unauthorized: u32,
    step_ups: u32,
}

#[cfg(all(feature = "client", any(feature = "tokio", feature = "smol")))]
impl Attempt {
    /// The error of the call whose request could not be authorized.
    pub(in crate::oauth) fn failure(&self, error: Error) -> mcp_session::Error {
        use mcp_session::{Delivery, ErrorKind as Kind};

        let is_outage = error.kind() == ErrorKind::Unavailable;
        let kind = if is_outage { Kind::Transport } else { Kind::Unauthorized };
        let delivery = if self.had_response { Delivery::Refused } else { Delivery::NotSent };
        mcp_session::Error::new(kind, error.to_string()).with_delivery(delivery).with_source(error)
    }
}

/// What to do with a request.
#[derive(Debug)]
#[non_exhaustive]
pub enum Next {
    /// Send it, with this `Authorization` header if there is one, and with any
    /// [proof](Authorizer::dpop_proof).
    Send(Option<HeaderValue>),
    /// Have this flow driven to its end, then ask again.
    Run(Flow),
    /// Another request's flow is running. Ask again when a flow has ended or was dropped.
    Wait,
}

/// What to do with a response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It is the answer, whatever its status.
    Deliver,
    /// The request was refused and did not run. Go back to [`Authorizer::next`].
    Resend,
}

impl Authorizer {
    /// Makes an authorizer that has no token yet.
    ///
    /// `entropy` seeds PKCE verifiers, `state` and JWT ids. Take it from the operating system, anew
    /// each time.
    pub fn new(config: Config, entropy: [u8; 32]) -> Self {
        Self { shared: Arc::new(Shared::new(config, entropy)), latest: Arc::default() }
    }

    /// Decides about a request to `uri`. `now` is the time since the Unix epoch.
    ///
    /// Outside the server's origin it gets no token.
    ///
    /// # Errors
    ///
    /// The error of the flow that this request waited for, such as [`ErrorKind::PersonNeeded`]. The
    /// request has not run.
    pub fn next(&self, now: Duration, attempt: &mut Attempt, uri: &Uri) -> Result<Next, Error> {
        let server = &self.shared.config.server;
        if !Url::parse(&uri.to_string()).is_ok_and(|url| url.origin() == server.origin()) {
            (attempt.sent, attempt.dpop_key) = (None, None);
            return Ok(Next::Send(None));
        }
        let mut latest = self.latest.lock();
        let running = latest.as_ref().is_some_and(|run| run.outcome.get().is_none());
        if attempt.joined.is_none()
            && let Some(need) = self.need(now, attempt, running)
        {
            // A refusal that crossed a flow for the same need shares its outcome, failure too.
            let crossed = |run: &Arc<Run>| {
                need != Need::Fresh && !attempt.stale.as_ref().is_some_and(|s| Arc::ptr_eq(s, run))
            };
            match &*latest {
                Some(run) if run.need.as_ref() == Some(&need) && (running || crossed(run)) => {
                    attempt.joined = Some(run.clone());
                }
                _ if running => return Ok(Next::Wait),
                _ => {
                    let flow = Flow::new(self.shared.clone(), need);
                    attempt.joined = Some(flow.run.clone());
                    *latest = attempt.joined.clone();
                    return Ok(Next::Run(flow));
                }
            }
        }
        if let Some(run) = &attempt.joined {
            let Some(outcome) = run.outcome.get() else { return Ok(Next::Wait) };
            outcome.clone()?;
        }
        let cache = self.shared.cache();
        let token = cache.tokens.as_ref().map(|tokens| tokens.access.clone());
        attempt.dpop_key = cache.dpop_key.clone();
        let scheme = if attempt.dpop_key.is_some() { "DPoP" } else { "Bearer" };
        let header = token.as_ref().map(|token| sensitive_header(scheme, token)).transpose()?;
        attempt.stale = latest.clone().filter(|_| !running);
        (attempt.sent, attempt.refused, attempt.joined) = (Some(token), None, None);
        Ok(Next::Send(header))
    }

    /// The value of the header [`DPOP`](crate::headers::DPOP) for the request that [`Self::next`] has
    /// just said to send. There is one only if the token is bound to a key.
    ///
    /// # Errors
    ///
    /// If the stored key is damaged, or the feature `oauth-jwt` is off.
    pub fn dpop_proof(
        &self,
        now: Duration,
        attempt: &Attempt,
        method: &Method,
        uri: &Uri,
    ) -> Result<Option<HeaderValue>, Error> {
        let (Some(key), Some(token)) = (&attempt.dpop_key, &attempt.sent) else { return Ok(None) };
        let url = location::secure(&uri.to_string(), "the request's URL", ErrorKind::InvalidInput)?;
        let nonce = self.shared.cache().server_nonce.clone();
        let claim = dpop::Claim { method, url: &url, token: token.as_ref(), nonce };
        dpop::prove(&self.shared, now, key, claim).map(Some)
    }

    fn need(&self, now: Duration, attempt: &Attempt, running: bool) -> Option<Need> {
        if let Some(refused) = &attempt.refused {
            return Some(Need::Refused(refused.clone()));
        }
        let cache = self.shared.cache();
        let usable = match &cache.tokens {
            // While one call refreshes early, the others go on with the old token.
            Some(tokens) if running => !tokens.is_expired(now),
            Some(tokens) => !tokens.is_due(now),
            None => cache.loaded,
        };
        (!usable).then_some(Need::Fresh)
    }

    /// Judges the head of the response.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Rejected`] if the server refuses a new token too, and
    /// [`ErrorKind::InsufficientScope`] if it still wants more scope at the step-up limit. The
    /// request has not run.
    pub fn handle_response(
        &self,
        attempt: &mut Attempt,
        status: StatusCode,
        headers: &HeaderMap,
    ) -> Result<Verdict, Error> {
        attempt.had_response = true;
        let is_bound = attempt.dpop_key.is_some();
        let nonce = is_bound.then(|| dpop::nonce(headers)).flatten();
        if nonce.is_some() {
            self.shared.cache().server_nonce.clone_from(&nonce);
        }
        let step_up = status == StatusCode::FORBIDDEN;
        let Some(token) = attempt.sent.take().filter(|_| step_up || status == 401) else {
            return Ok(Verdict::Deliver);
        };
        let challenge = Challenge::find(headers, is_bound).unwrap_or_default();
        if step_up && challenge.parameter("error") != Some("insufficient_scope") {
            return Ok(Verdict::Deliver);
        }
        let (code, detail) =
            (challenge.parameter("error"), challenge.parameter("error_description"));
        let words = explanation(code, detail, token.as_slice());
        let config = &self.shared.config;
        let (server, limit) = (shown(&config.server), config.max_step_ups);
        if nonce.is_some() && code == Some(dpop::USE_NONCE) {
            attempt.nonces += 1;
            if attempt.nonces > MAX_NONCES {
                let problem =
                    format!("{server} refused {MAX_NONCES} of its own DPoP nonces{words}");
                return Err(ErrorKind::Rejected.because(problem));
            }
            return Ok(Verdict::Resend);
        }
        let refused = Refused { token, challenge, step_up };
        if step_up {
            let scopes = refused.scopes();
            let cache = self.shared.cache();
            // A request that carried an older token says nothing against the last step-up.
            let current = cache.tokens.as_ref().map(|t| &t.access) == refused.token.as_ref();
            let futile =
                if current && cache.stepped_up.0 == scopes { cache.stepped_up.1 } else { 0 };
            if attempt.step_ups.max(futile) >= limit {
                return Err(ErrorKind::InsufficientScope.because(format!(
                    "{server} wants the scopes `{scopes}` after {limit} step-ups, \
                     the limit in `Config::max_step_ups`{words}"
                )));
            }
            attempt.step_ups += 1;
        } else {
            // A token that was only found in the store has not had its refresh.
            let was_stored =
                refused.token.is_some() && refused.token == self.shared.cache().found_stored;
            attempt.unauthorized += 1;
            if attempt.unauthorized > 1 + u32::from(was_stored) {
                let problem = format!("{server} refused a new token{words}");
                return Err(ErrorKind::Rejected.because(problem));
            }
        }
        attempt.refused = Some(refused);
        Ok(Verdict::Resend)
    }

    /// Logs in now, whatever is stored. With a grant that needs no person, it asks nobody.
    ///
    /// It also asks for the scopes whose lack failed calls with [`ErrorKind::PersonNeeded`].
    pub fn login(&self, interaction: Interaction) -> Flow {
        Flow::new(self.shared.clone(), Need::Login(interaction))
    }

    /// Removes the account from the store, then tries to revoke its tokens.
    pub fn logout(&self) -> Flow {
        Flow::new(self.shared.clone(), Need::Logout)
    }
}

impl fmt::Debug for Authorizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Authorizer").field(&self.shared.config).finish()
    }
}
