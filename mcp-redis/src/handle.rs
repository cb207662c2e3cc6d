//! The handle that programs hold, and the connection that its clones share.

use std::{fmt, sync::Arc, time::Duration};

use async_lock::Mutex;
use mcp_driver::{Error, ErrorKind, Time};
use mcp_http::{http::Uri, internal::Origin};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use redis::{Cmd, FromRedisValue};

use crate::{
    address::Address,
    connection::{Connection, Settings},
    fault::Fault,
};

/// For this long after a failure to connect, operations fail with it and do not try again.
const PAUSE: Duration = Duration::from_millis(250);
/// What is percent-encoded in a server's name to make a prefix of it.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
/// The expiry of what should never expire.
const TEN_YEARS: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// A Redis or Valkey server, as a [`TaskStore`](mcp_driver::TaskStore), a
/// [`ChangeBus`](mcp_driver::ChangeBus) and a [`SessionStore`](mcp_driver::SessionStore).
/// [`Self::share`] gives a server all three, and a state key.
///
/// Clones share one connection, which is opened when it is first needed and again after it is lost.
/// Each listener has another. While Redis is away, operations fail within the
/// [timeout](Self::timeout), and no error shows the password. A command is never sent twice, so the
/// error of one that got no answer says that it may have been carried out.
///
/// # Examples
///
/// Over TLS, to a server whose certificate is from a private authority:
///
/// ```no_run
/// # #[cfg(feature = "smol")]
/// # fn run() -> Result<(), Box<dyn std::error::Error>> {
/// let redis = mcp_redis::Redis::smol("rediss://notes:PASSWORD@cache.example:6380/2")?
///     .add_ca(std::fs::read("company-ca.pem")?)?
///     .prefix("notes")?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[doc(alias = "Valkey")]
pub struct Redis {
    pub(crate) settings: Arc<Settings>,
    /// Empty until it is set.
    prefix: Arc<str>,
    pub(crate) max_task_size: usize,
    slot: Arc<Mutex<Slot>>,
}

/// What came of the last attempt to connect.
#[derive(Default)]
enum Slot {
    #[default]
    Untried,
    Connected(Arc<Connection>),
    Failed {
        fault: Fault,
        at: Time,
    },
}

impl Redis {
    /// The server at `url`, for the tokio runtime that the caller is on. It does not connect yet.
    ///
    /// A URL is `redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]`, or `rediss://` for TLS.
    /// `valkey://` and `valkeys://` mean the same.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](ErrorKind::InvalidInput), if the URL is not of that form or the runtime has
    /// no timers.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    #[cfg(feature = "tokio")]
    pub fn tokio(url: &str) -> Result<Self, Error> {
        Self::new(url, Origin::tokio)
    }

    /// The server at `url`, for smol's global executor. It does not connect yet.
    ///
    /// A URL is `redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]`, or `rediss://` for TLS.
    /// `valkey://` and `valkeys://` mean the same.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](ErrorKind::InvalidInput), if the URL is not of that form.
    #[cfg(feature = "smol")]
    pub fn smol(url: &str) -> Result<Self, Error> {
        Self::new(url, Origin::smol)
    }

    fn new(url: &str, origin: fn(Uri) -> Origin) -> Result<Self, Error> {
        let (address, uri) = Address::parse(url)?;
        let settings = Settings { address, origin: origin(uri), timeout: Duration::from_secs(3) };
        settings.clock().runtime().check_timers()?;
        Ok(Self {
            settings: Arc::new(settings),
            prefix: "".into(),
            max_task_size: 4 << 20,
            slot: Arc::default(),
        })
    }

    /// Begins every key and channel with `prefix` and a colon.
    ///
    /// Servers with the same database and prefix are replicas of each other, so each service needs
    /// its own. Without one, [`Self::share`] takes the server's name, and a handle that is used as a
    /// store or a bus by itself fails each operation.
    ///
    /// It is used as it is given, so `my%20notes` is the prefix that a server named "my notes" has
    /// by default.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](ErrorKind::InvalidInput), unless it is one or more ASCII letters, digits,
    /// `-`, `_`, `.`, `:` and `%`.
    pub fn prefix(mut self, prefix: &str) -> Result<Self, Error> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:%".contains(&byte);
        if prefix.is_empty() || !prefix.bytes().all(is_plain) {
            let rule = "one or more ASCII letters, digits, `-`, `_`, `.`, `:` and `%`";
            let message = format!("the Redis prefix {prefix:?} must be {rule}");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        self.prefix = prefix.into();
        Ok(self)
    }

    /// Sets the time for one operation, with any connecting that it needs. Default: 3 s.
    ///
    /// A server has deadlines of its own for its stores and its bus, the shortest of which is 5 s.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.change().timeout = timeout;
        self
    }

    /// Sets the most bytes of a task's record, which holds its arguments and answers until it ends,
    /// and then its result. Default: 4 MiB.
    ///
    /// A call or an answer that would make a larger record is refused. A task whose outcome would do
    /// so fails, with an error that says that it has run. The whole record travels with each poll, on
    /// the connection that also renews leases, so a large one delays other clients' tasks.
    ///
    /// The limit holds where this handle itself is a server's task store, and not through a wrapper.
    #[must_use]
    pub fn max_task_size(mut self, bytes: usize) -> Self {
        self.max_task_size = bytes;
        self
    }

    /// Trusts the certificate authorities in this PEM text, beside the platform's.
    ///
    /// The text may also hold the server's own certificate, as `openssl req -x509` makes it. If that
    /// lists host names, the server's must be among them.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](ErrorKind::InvalidInput), if the text has no certificate or a broken one, or
    /// the URL does not ask for TLS.
    pub fn add_ca(mut self, pem: impl AsRef<[u8]>) -> Result<Self, Error> {
        self.change_tls()?.add_ca(pem.as_ref())?;
        Ok(self)
    }

    /// Shows this certificate when the server asks for one, as Redis does unless it has
    /// `tls-auth-clients no`.
    ///
    /// `chain` is PEM text with the certificate and then any intermediates, and `key` is PEM text
    /// with its private key.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](ErrorKind::InvalidInput), if either is missing or broken, the key is
    /// encrypted, the two do not belong together, or the URL does not ask for TLS.
    pub fn client_certificate(
        mut self,
        chain: impl AsRef<[u8]>,
        key: impl AsRef<[u8]>,
    ) -> Result<Self, Error> {
        self.change_tls()?.identify(chain.as_ref(), key.as_ref())?;
        Ok(self)
    }

    /// The settings, to change. Earlier clones keep the old ones, and the connection.
    fn change(&mut self) -> &mut Settings {
        self.slot = Arc::default();
        Arc::make_mut(&mut self.settings)
    }

    fn change_tls(&mut self) -> Result<&mut Origin, Error> {
        if !self.settings.address.is_tls {
            let message = "a certificate was given, but the Redis URL is not `rediss://`";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        Ok(&mut self.change().origin)
    }

    /// A clone for the server of this name, which is its prefix unless it has one.
    pub(crate) fn for_server(&self, name: &str) -> Result<Self, Error> {
        let mut clone = self.clone();
        if clone.prefix.is_empty() {
            clone.prefix = utf8_percent_encode(name, ESCAPED).to_string().into();
        }
        let invalid = |fault: Fault| Error::new(ErrorKind::InvalidInput, fault.to_string());
        clone.check_prefix().map_err(invalid).map(|()| clone)
    }

    pub(crate) fn check_prefix(&self) -> Result<(), Fault> {
        if self.prefix.is_empty() { Err(Fault::NoPrefix) } else { Ok(()) }
    }

    pub(crate) fn key(&self, kind: &str, id: &str) -> String {
        format!("{}:{kind}:{id}", self.prefix)
    }

    /// Redis has one set of channels for all of its databases, so the name has the number.
    pub(crate) fn channel(&self, topic: &str) -> String {
        format!("{}:bus:{}:{topic}", self.prefix, self.settings.address.login.db())
    }

    /// Sends a command, once.
    pub(crate) async fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, Fault> {
        self.check_prefix()?;
        let deadline = self.settings.deadline();
        self.connection(deadline).await?.query(command, deadline).await
    }

    /// The shared connection. One caller opens it, while the others wait to hear what came of that.
    async fn connection(&self, deadline: Time) -> Result<Arc<Connection>, Fault> {
        let Settings { address, timeout, .. } = &*self.settings;
        let slot = self.settings.origin.until(deadline, self.slot.lock()).await;
        let mut slot = slot.ok_or_else(|| Fault::no_connection_in(*timeout))?;
        match &*slot {
            Slot::Connected(connection) if !connection.is_closed() => return Ok(connection.clone()),
            Slot::Failed { fault, at } if self.settings.clock().now() < *at + PAUSE => {
                return Err(fault.clone());
            }
            _ => {}
        }
        let opened = Connection::open(&self.settings, deadline, |_: Vec<u8>| {}).await;
        let (opened, server) = (opened.map(Arc::new), &address.authority);
        match (&*slot, &opened) {
            (Slot::Untried, Ok(_)) | (Slot::Failed { .. }, Err(_)) => {}
            (_, Ok(_)) => tracing::info!(%server, "connected to Redis again"),
            (_, Err(fault)) => tracing::warn!(%server, "{fault}"),
        }
        *slot = match opened.clone() {
            Ok(connection) => Slot::Connected(connection),
            Err(fault) => Slot::Failed { fault, at: self.settings.clock().now() },
        };
        opened
    }
}

/// A time to live as Redis takes it, which is in milliseconds and never zero.
pub(crate) fn millis(ttl: Duration) -> u64 {
    (ttl.min(TEN_YEARS).as_nanos().div_ceil(1_000_000) as u64).max(1)
}

impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = &self.settings.address;
        f.debug_struct("Redis")
            .field("server", &address.authority)
            .field("is_tls", &address.is_tls)
            .field("database", &address.login.db())
            .field("prefix", &self.prefix)
            .finish_non_exhaustive()
    }
}
