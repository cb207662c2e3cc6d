//! Everything that a config says about one server.

use std::fmt;
use std::time::Duration;

use mcp_driver::{ClientBuilder, Era, Object, Printable, Version};

use super::error::{Error, ErrorKind};
use super::extra::Extra;
use super::field::Field;
use super::filter::ToolFilter;
use super::http::Http;
use super::redact::Redactor;
use super::setting_names::SettingNames;
use super::stdio::Stdio;
use super::tree::{Node, Quotes};
use super::tuning::{Scope, Tuning, set};

/// One server, with its variables expanded.
///
/// Two are equal when they mean the same, whichever file, dialect or variable they came from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServerConfig {
    /// How to reach the server.
    pub transport: Transport,
    /// Whether to use the server at all.
    pub enabled: bool,
    /// Whether the host cannot work without it.
    pub required: bool,
    /// Whether it starts only at the first listing or call.
    pub lazy: bool,
    /// How long it may go without a call before it is stopped. `None` keeps it running.
    pub idle_timeout: Option<Duration>,
    /// How long it may take to become ready. `None` leaves that to the host.
    pub startup_timeout: Option<Duration>,
    /// How long one call may take. `None` leaves that to the host.
    pub call_timeout: Option<Duration>,
    /// Which of its tools a model may use.
    pub tools: ToolFilter,
    /// The only era of the protocol to speak to it. `None` finds out which it speaks.
    #[doc(alias = "protocolVersion")]
    pub era: Option<Era>,
    /// What the advice in its errors calls each setting.
    pub setting_names: SettingNames,
    pub(super) tuning: Box<Tuning>,
    pub(super) warnings: Warnings,
    pub(super) extra: Extra,
}

/// What the reader found doubtful. It is no part of what a config means, so all are equal.
#[derive(Clone, Debug, Default, Eq)]
pub(super) struct Warnings(pub(super) Vec<String>);

impl PartialEq for Warnings {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// How to reach a server. It displays as the command line or the URL, without secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transport {
    /// The server is a child process.
    Stdio(Stdio),
    /// The server is at an HTTP endpoint.
    Http(Http),
    /// The server is in the host's own process.
    #[cfg(feature = "server")]
    InProcess(super::InProcess),
}

impl ServerConfig {
    /// Describes an enabled, optional server that starts at once and offers all its tools.
    pub fn new(transport: impl Into<Transport>) -> Self {
        Self {
            transport: transport.into(),
            enabled: true,
            required: false,
            lazy: false,
            idle_timeout: None,
            startup_timeout: None,
            call_timeout: None,
            tools: ToolFilter::default(),
            era: None,
            setting_names: SettingNames::of_code(),
            tuning: Box::default(),
            warnings: Warnings::default(),
            extra: Extra::default(),
        }
    }

    /// Sets one of the limits and waits that seldom need a change, as a file's `tuning` does.
    ///
    /// `name` is that of a method of [`ClientBuilder`], [`Limits`](mcp_driver::Limits) or `Command`,
    /// or of `mcp-http`'s `Endpoint`, `HttpConnector` or OAuth `Config`. A field of a backoff or a
    /// health check is named like `backoff_longest`. A time is in seconds unless it has a unit.
    ///
    /// ```
    /// use mcp_provider::config::{Http, ServerConfig};
    ///
    /// let mut server = ServerConfig::new(Http::new("https://mcp.example/mcp"));
    /// server.tune("max_pages", "5000")?;
    /// server.tune("dial_timeout", "500ms")?;
    /// # Ok::<(), mcp_provider::config::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Invalid`] if there is no such setting or the value does not suit it, and
    /// [`ErrorKind::Unsupported`] if it is a setting of the other transport.
    pub fn tune(&mut self, name: &str, value: &str) -> Result<(), Error> {
        self.tune_from(
            name,
            &Field { path: name.into(), ..Field::root(&Node::Scalar(value.into(), Quotes(true))) },
        )
    }

    pub(super) fn tune_from(&mut self, name: &str, value: &Field<'_>) -> Result<(), Error> {
        let unused = |why| Err(value.fault(ErrorKind::Unsupported, why));
        let tuning = match (Tuning::default().set(name, value)?, &mut self.transport) {
            (Scope::Http, Transport::Http(http)) => &mut http.tuning,
            (Scope::Http, _) => return unused("is of no use to a server that is a child process"),
            (Scope::Stdio, Transport::Http(_)) => return unused("is of no use to an HTTP server"),
            _ => &mut self.tuning,
        };
        tuning.set(name, value).map(drop)
    }

    /// Gives a client's builder the era and the [tuning](Self::tune), for a host that connects
    /// without a provider.
    pub fn configure_client(&self, builder: ClientBuilder) -> ClientBuilder {
        set(self.tuning.client(builder), self.era, ClientBuilder::era).redact(self.scrubber())
    }

    /// Gives a command the [tuning](Self::tune), for a host that connects without a provider.
    #[cfg(any(unix, windows))]
    pub fn configure_command(&self, command: mcp_driver::Command) -> mcp_driver::Command {
        self.tuning.command(command)
    }

    /// Makes an error of this server's client fit to show: without secrets, and with advice that
    /// the user can follow.
    pub(crate) fn present(&self, error: mcp_driver::Error) -> mcp_driver::Error {
        self.setting_names.reword_error(error).redacted(|text| self.redact(text))
    }

    /// Makes text that may quote this config, such as the server's stderr, fit to print.
    ///
    /// Every value of six bytes or more that printing the config hides becomes `***`, and control
    /// characters other than line ends are escaped.
    pub fn redact(&self, text: &str) -> String {
        let text = self.scrubber()(text).replace("\r\n", "\n");
        text.split('\n')
            .map(|line| Printable::line(line).to_string())
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// Gives a function that takes this config's secrets out of a text, and changes nothing else.
    pub(crate) fn scrubber(&self) -> impl Fn(&str) -> String + use<> {
        let mut redactor = Redactor::default();
        match &self.transport {
            Transport::Stdio(stdio) => stdio.collect_secrets(&mut redactor),
            Transport::Http(http) => http.collect_secrets(&mut redactor),
            #[cfg(feature = "server")]
            Transport::InProcess(_) => {}
        }
        redactor.into_scrubber()
    }

    /// Gives the fields of its entry that the reader had no use for, such as a host's own
    /// `autoApprove`. They are as the file has them, with no variable expanded, and do not count
    /// when configs are compared.
    pub fn extra(&self) -> &Object {
        &self.extra.0
    }

    /// The revisions that it is restricted to, if any.
    pub(crate) fn versions(&self) -> &[Version] {
        self.tuning.versions.as_deref().unwrap_or_default()
    }

    /// Names the fields that are not used or hold a variable without a value, and says what became
    /// of them. Show these to the person. They hold no secrets.
    pub fn warnings(&self) -> Vec<String> {
        #[cfg(feature = "oauth")]
        if let Transport::Http(http) = &self.transport
            && let (Some(oauth), Ok(config)) =
                (http.oauth(), mcp_http::oauth::Config::new(http.url()))
        {
            return [self.warnings.0.clone(), oauth.locate(config).1].concat();
        }
        self.warnings.0.clone()
    }

    /// Whether a connection that was made for one of the two can serve the other.
    pub(crate) fn connects_like(&self, other: &Self) -> bool {
        self.transport == other.transport && self.era == other.era && self.tuning == other.tuning
    }

    /// Does for a server that was built in code what the reader does for an entry.
    pub(super) fn prepare(&mut self) -> Result<(), Error> {
        match &mut self.transport {
            Transport::Stdio(stdio) => stdio.check(),
            Transport::Http(http) => http.prepare(),
            #[cfg(feature = "server")]
            Transport::InProcess(_) => Ok(()),
        }
    }
}

impl From<Stdio> for Transport {
    fn from(stdio: Stdio) -> Self {
        Self::Stdio(stdio)
    }
}

impl From<Http> for Transport {
    fn from(http: Http) -> Self {
        Self::Http(http)
    }
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdio(stdio) => stdio.fmt(f),
            Self::Http(http) => http.fmt(f),
            #[cfg(feature = "server")]
            Self::InProcess(_) => f.pad("(in this process)"),
        }
    }
}
