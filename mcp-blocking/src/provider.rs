//! A provider with its thread.

use std::{fmt, ops::Deref, sync::Arc};

use mcp_driver::Error;
use mcp_provider::{Launch, ProviderBuilder, config::Config};

use crate::thread::DriverThread;

/// Owns a host's servers, all on one thread.
///
/// It has every method of the [async provider](mcp_provider::Provider), to be followed by
/// [`wait`](crate::Wait::wait) where that gives a future. Clones are cheap and share the servers.
/// Dropping the last one shuts them down, and blocks until that is done.
///
/// ```no_run
/// use std::time::Duration;
///
/// use mcp_blocking::{Provider, Wait};
/// use mcp_provider::config::{Reader, system_variable};
///
/// let provider = Provider::start(&Reader::new(system_variable).load(".mcp.json")?)?;
/// provider.wait_required(Duration::from_secs(10)).wait()?;
/// let registry = provider.registry();
/// println!("{} tools", registry.list().wait().len());
/// println!("{}", registry.call("git__status", ()).wait()?.text());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use = "dropping a provider shuts its servers down"]
pub struct Provider {
    inner: mcp_provider::Provider,
    _thread: Arc<DriverThread>,
}

impl Provider {
    /// Starts the servers of `config` with the default settings, and returns at once.
    ///
    /// # Errors
    ///
    /// It fails as [`Self::start_with`] does.
    pub fn start(config: &Config) -> Result<Self, Error> {
        Self::start_with(config, |settings| settings)
    }

    /// Starts the servers of `config` with the settings that `configure` gives, and returns at once.
    ///
    /// Handlers run on the provider's thread, so one that blocks goes in [`offload`](crate::offload).
    ///
    /// # Errors
    ///
    /// It fails if the system cannot start a thread. A server that cannot work has the cause in its
    /// status.
    pub fn start_with(
        config: &Config,
        configure: impl FnOnce(ProviderBuilder) -> ProviderBuilder,
    ) -> Result<Self, Error> {
        let start = |runtime| {
            configure(mcp_provider::Provider::builder(runtime, Launch::on_smol)).start(config)
        };
        let (inner, _thread) = DriverThread::start(start, |provider| provider.shutdown())?;
        Ok(Self { inner, _thread })
    }
}

impl Deref for Provider {
    type Target = mcp_provider::Provider;

    fn deref(&self) -> &mcp_provider::Provider {
        &self.inner
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
