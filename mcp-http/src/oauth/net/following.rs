//! Keeping a `JwtVerifier` supplied with its issuer's keys.

use std::{
    panic::RefUnwindSafe,
    sync::{Arc, OnceLock},
    time::Duration,
};

use event_listener::Event;
use mcp_driver::{BoxFuture, internal::Mutex};
use mcp_session::Time;

use super::{flow::FlowDriver, login::Login};
use crate::{
    HttpConnector,
    client::net::dial::Dialer,
    oauth::{
        Config, Denial, Error, JwtVerifier, MemoryStore,
        machine::{
            client::issuer_keys,
            jwt::{
                KeySource,
                rotation::{Rotation, Verdict},
            },
        },
    },
};

impl JwtVerifier {
    /// Accepts the tokens of the issuer at the URL of `issuer`, whose keys it fetches now and then
    /// follows.
    ///
    /// The keys are at the `jwks_uri` of the issuer's metadata. They are fetched again when they are
    /// 5 minutes old, and when a token names an unknown one, but not within 10 s of the last time.
    /// While the issuer is out of reach they serve until they are an hour old, and then tokens are
    /// denied with 503.
    ///
    /// Of `issuer`, only the limits, the private hosts, the issuer to accept and the URL of the
    /// metadata count. `connector` gives the runtime, the proxy and the certificates.
    ///
    /// ```no_run
    /// # #[cfg(feature = "tokio")]
    /// # async fn run() -> Result<(), Box<dyn std::error::Error>> {
    /// use mcp_http::oauth::{Config, JwtVerifier};
    /// use mcp_http::{Endpoint, HttpConnector};
    ///
    /// let issuer = "https://id.example";
    /// let connector = HttpConnector::tokio(Endpoint::new(issuer)?);
    /// let verifier = JwtVerifier::discover(Config::new(issuer)?, &connector).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// If the issuer is out of reach, its metadata names another issuer, a URL leads to a private
    /// address that was not allowed, or it has no key that can be used.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future ends the fetch, and leaves nothing behind.
    #[doc(alias = "JWKS", alias = "jwks_uri")]
    pub async fn discover(issuer: Config, connector: &HttpConnector) -> Result<Self, Error> {
        let (login, dialer) =
            (Login::new(issuer, Arc::new(MemoryStore::new())), connector.own_dialer());
        let found = Arc::new(OnceLock::new());
        let slot = found.clone();
        let flow = issuer_keys::flow(login.config.clone(), move |issuer, jwks| {
            Self::new(issuer, jwks).map(|verifier| drop(slot.set(verifier)))
        });
        FlowDriver::new(&login, &dialer, None).drive(flow).await?;
        let keys = found.get().expect("a flow that succeeds has handed its keys over").clone();
        let rotation = Mutex::new(Rotation::new(now(&dialer)));
        let follower =
            Follower { keys: keys.clone(), login, dialer, rotation, ended: Event::new() };
        Ok(keys.with_source(Arc::new(follower)))
    }
}

struct Follower {
    /// It shares its keys with the verifiers that this serves.
    keys: JwtVerifier,
    login: Login,
    dialer: Dialer,
    rotation: Mutex<Rotation>,
    ended: Event,
}

/// A panic leaves the keys whole, and `Fetching` ends the fetch.
impl RefUnwindSafe for Follower {}

impl KeySource for Follower {
    fn prepare<'a>(self: Arc<Self>, token: &'a str) -> BoxFuture<'a, Result<(), Denial>> {
        Box::pin(async move {
            loop {
                let (ended, is_known) = (self.ended.listen(), self.keys.knows_key_of(token));
                let (verdict, starts) = self.rotation.lock().next(now(&self.dialer), is_known);
                if starts {
                    // In a task of its own, since other requests wait for it too.
                    let fetching = Fetching { follower: self.clone(), has_keys: false };
                    self.dialer.clock.runtime().spawn(Box::pin(fetching.run()));
                }
                match verdict {
                    Verdict::Judge => return Ok(()),
                    Verdict::Wait => ended.await,
                    Verdict::Unavailable => {
                        return Err(Denial::unavailable("the issuer's keys cannot be fetched"));
                    }
                }
            }
        })
    }
}

/// A fetch, which ends when this is dropped.
struct Fetching {
    follower: Arc<Follower>,
    has_keys: bool,
}

impl Fetching {
    async fn run(mut self) {
        let Follower { keys, login, dialer, .. } = &*self.follower;
        let keys = keys.clone();
        let flow = issuer_keys::flow(login.config.clone(), move |_, jwks| keys.set_keys(jwks));
        match FlowDriver::new(login, dialer, None).drive(flow).await {
            Ok(()) => self.has_keys = true,
            Err(error) => tracing::warn!(%error, "the issuer's keys could not be fetched"),
        }
    }
}

impl Drop for Fetching {
    fn drop(&mut self) {
        let Follower { rotation, dialer, ended, .. } = &*self.follower;
        rotation.lock().fetch_ended(now(dialer), self.has_keys);
        ended.notify(usize::MAX);
    }
}

fn now(dialer: &Dialer) -> Duration {
    dialer.clock.now().since(Time::ZERO)
}
