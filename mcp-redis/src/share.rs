//! Making a server one of several replicas.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use mcp_driver::{Error, ErrorKind, ServerBuilder, StateKey, Time, internal::Mutex};

use crate::{
    handle::Redis,
    keyring::{Keyring, Stored},
};

/// How often a replica compares its state key with those in Redis.
const KEY_INTERVAL: Duration = Duration::from_secs(1);

impl Redis {
    /// Makes a server a replica of every other that has this database and [prefix](Self::prefix). It
    /// connects, and sets the builder's `task_store`, `change_bus`, `session_store` and `state_key`.
    /// To have one of those otherwise, set it afterwards.
    ///
    /// Unless a prefix is set, it is the server's name, in which all but ASCII letters, digits, `-`,
    /// `_` and `.` is percent-encoded. So set one if two deployments of a server share a database, or
    /// to keep its tasks and sessions when it is renamed.
    ///
    /// The first replica makes the state key. For as long as the server lives, a task compares its
    /// key with Redis's each second, so that the replicas agree again after Redis has lost its data.
    ///
    /// # Errors
    ///
    /// [`Connect`](ErrorKind::Connect), if Redis cannot be reached or refuses the login or a command.
    /// [`Incompatible`](ErrorKind::Incompatible), if the stored key cannot be read.
    /// [`InvalidInput`](ErrorKind::InvalidInput), if there is no prefix and the server's name is empty.
    ///
    /// # Panics
    ///
    /// If the system has no source of randomness for a key.
    pub async fn share(&self, server: ServerBuilder) -> Result<ServerBuilder, Error> {
        let redis = self.for_server(server.server_name())?;
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).expect("the system has a source of randomness");
        let keyring = Arc::new(Mutex::new(Keyring::proposing(secret)));
        redis.exchange_keys(&keyring).await?;
        let keeping = redis.clone().keep_keys(Arc::downgrade(&keyring));
        self.settings.clock().runtime().spawn(Box::pin(keeping));
        Ok(server
            .state_key(StateKey::changing(move || keyring.lock().secrets()))
            .task_store(redis.clone())
            .change_bus(redis.clone())
            .session_store(redis))
    }

    async fn exchange_keys(&self, keyring: &Mutex<Keyring>) -> Result<(), Error> {
        let failure = |kind, why: &str| {
            Error::new(kind, format!("{}: {why}", self.settings.address.authority))
        };
        let now = self.settings.clock().now().since(Time::ZERO).as_millis();
        let offer = keyring.lock().offer(&self.key("state", "keys"), now);
        let stored = self.query::<Stored>(&offer).await;
        let stored = stored.map_err(|fault| failure(ErrorKind::Connect, &fault.to_string()))?;
        keyring.lock().learn(stored).map_err(|why| failure(ErrorKind::Incompatible, why))
    }

    async fn keep_keys(self, keyring: Weak<Mutex<Keyring>>) {
        let (clock, mut was_failing) = (self.settings.clock(), false);
        loop {
            clock.sleep_until(clock.now() + KEY_INTERVAL).await;
            let Some(keyring) = keyring.upgrade() else { return };
            let outcome = self.exchange_keys(&keyring).await;
            if let (Err(error), false) = (&outcome, was_failing) {
                tracing::warn!(%error, "the state key stays as it is until Redis is back");
            }
            was_failing = outcome.is_err();
        }
    }
}
