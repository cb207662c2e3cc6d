//! The settings that a running proxy goes by, and the wording of what it reports.

use std::time::Duration;

use mcp_session::{Error, ErrorKind, server::proxy::hop};

pub(super) struct Settings {
    pub(super) has_one_client: bool,
    pub(super) call_timeout: Duration,
    pub(super) map_error: Box<dyn Fn(Error) -> Error + Send + Sync>,
    pub(super) on_warning: Box<dyn Fn(&str) + Send + Sync>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            has_one_client: false,
            // Clients have their own deadlines, so this is only for the call of one that has vanished.
            call_timeout: Duration::from_secs(3600),
            map_error: Box::new(|error| error),
            on_warning: Box::new(|warning| tracing::warn!("{warning}")),
        }
    }
}

impl Settings {
    /// The text of a failure, which never has the server's stderr.
    pub(super) fn describe(&self, error: Error) -> String {
        (self.map_error)(error).summary().to_string()
    }

    /// The text of a failure of the proxy's own, which may name a setting.
    pub(super) fn word(&self, message: impl Into<String>) -> String {
        self.describe(Error::new(ErrorKind::Limit, message))
    }

    pub(super) fn warn(&self, message: impl Into<String>) {
        (self.on_warning)(&self.word(message));
    }

    /// Reports a failure, unless it is only that the proxy is ending.
    pub(super) fn warn_of(&self, what: &str, error: Error) {
        if !hop::is_own_close(&error) {
            (self.on_warning)(&format!("{what}: {}", self.describe(error)));
        }
    }
}
