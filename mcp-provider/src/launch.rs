//! From a server's config to a connector.

use std::fmt;
use std::time::Duration;

#[cfg(any(unix, windows))]
use mcp_driver::{Command, Stderr};

use crate::config::ServerConfig;

/// Changes a `T` that is being set up for the server of this name.
pub(crate) type Hook<T> = Box<dyn Fn(&str, T) -> T + Send + Sync>;

/// What the host has said about connectors.
#[derive(Default)]
pub(crate) struct Hooks {
    #[cfg(any(unix, windows))]
    pub(crate) command: Vec<Hook<Command>>,
    #[cfg(all(feature = "http", any(feature = "tokio", feature = "smol")))]
    pub(crate) http: Vec<Box<HttpHook>>,
    #[cfg(all(feature = "oauth", any(feature = "tokio", feature = "smol")))]
    pub(crate) tokens: Option<std::sync::Arc<dyn mcp_http::oauth::TokenStore>>,
}

#[cfg(all(feature = "http", any(feature = "tokio", feature = "smol")))]
type HttpHook = dyn Fn(&str, mcp_http::HttpConnector) -> Result<mcp_http::HttpConnector, mcp_driver::Error>
    + Send
    + Sync;

/// A server that is about to be started, for the function that makes its connector.
///
/// ```
/// # #[cfg(feature = "tokio")]
/// # mod example {
/// use mcp_provider::{Connector, Launch, Provider, ProviderBuilder, Tokio};
///
/// /// Reaches one server in the host's own way, and the others as their entries say.
/// fn builder(built_in: fn() -> Box<dyn Connector>) -> ProviderBuilder {
///     Provider::builder(Tokio::current(), move |launch| match launch.name() {
///         "built-in" => Ok(built_in()),
///         _ => Launch::on_tokio(launch),
///     })
/// }
/// # }
/// ```
pub struct Launch<'a> {
    pub(crate) name: &'a str,
    pub(crate) config: &'a ServerConfig,
    pub(crate) shutdown_timeout: Duration,
    pub(crate) hooks: &'a Hooks,
}

impl Launch<'_> {
    /// Gives the server's name in the config.
    pub fn name(&self) -> &str {
        self.name
    }

    /// Gives the server's entry in the config.
    pub fn config(&self) -> &ServerConfig {
        self.config
    }

    /// Says how long its transport has to close.
    pub fn shutdown_timeout(&self) -> Duration {
        self.shutdown_timeout
    }

    /// Gives the command of a stdio server, with waits that together fit the shutdown timeout. An
    /// HTTP server has none.
    #[cfg(any(unix, windows))]
    pub fn command(&self) -> Option<Command> {
        let crate::config::Transport::Stdio(stdio) = &self.config.transport else { return None };
        let twelfth = self.shutdown_timeout / 12;
        let mut command = Command::new(stdio.command())
            .args(stdio.args())
            .inherit_env(stdio.inherits_env())
            .end_descendants(stdio.ends_descendants())
            .stderr(Stderr::discard())
            .flush_grace(twelfth)
            .stdin_grace(twelfth * 4)
            .terminate_grace(twelfth * 4)
            .kill_grace(twelfth * 2)
            .drain_grace(twelfth);
        for (name, value) in stdio.env() {
            command = match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(directory) = stdio.cwd() {
            command = command.current_dir(directory);
        }
        command = self.config.configure_command(command);
        Some(self.hooks.command.iter().fold(command, |command, hook| hook(self.name, command)))
    }
}

impl fmt::Debug for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch")
            .field("name", &self.name)
            .field("config", self.config)
            .finish_non_exhaustive()
    }
}
