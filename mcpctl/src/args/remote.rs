//! The command line's options for a server that is reached over HTTP.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::{any_server::Tuning, files::Files, oauth::OAuthOptions};

// With `--config`, the options but for the URL change the entry that `--server` names.
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Over HTTP")]
pub(crate) struct Remote {
    /// The server's URL
    #[arg(long)]
    pub(crate) url: Option<String>,
    #[command(flatten)]
    pub(crate) http: HttpOptions,
    #[command(flatten)]
    pub(crate) store: Store,
    #[command(flatten)]
    pub(crate) oauth: OAuthOptions,
}

#[derive(Clone, Debug, Default, PartialEq, Args)]
pub(crate) struct HttpOptions {
    /// Add a header to every request
    #[arg(long, value_name = "K: V")]
    pub(crate) header: Vec<String>,
    /// Use only Streamable HTTP, or only the older HTTP+SSE
    #[arg(long, value_enum)]
    pub(crate) transport: Option<TransportName>,
    /// Also trust the certificate authorities in this PEM file
    #[arg(long, value_name = "FILE")]
    pub(crate) ca: Vec<PathBuf>,
    /// Show the certificate in this PEM file if the server asks for one
    #[arg(long, value_name = "FILE")]
    pub(crate) client_cert: Option<PathBuf>,
    /// That certificate's key [default: the one in the same file]
    #[arg(long, value_name = "FILE", requires = "client_cert")]
    pub(crate) client_key: Option<PathBuf>,
    /// Use this proxy, or none [default: $HTTPS_PROXY and its like]
    #[arg(long, value_name = "URL|none")]
    pub(crate) proxy: Option<String>,
    /// Send no token, and do not look for one
    #[arg(long, conflicts_with = "OAuthOptions")]
    pub(crate) no_oauth: bool,
}

#[derive(Clone, Debug, Args)]
pub(crate) struct Store {
    /// Keep tokens here [default: $MCPCTL_TOKENS, or mcpctl/tokens.json in the state directory]
    #[arg(long, value_name = "FILE", help_heading = "OAuth")]
    pub(crate) tokens: Option<PathBuf>,
}

impl Remote {
    pub(crate) fn has_oauth_options(&self) -> bool {
        self.oauth != OAuthOptions::default()
    }

    pub(crate) fn has_options(&self) -> bool {
        self.has_oauth_options() || self.http != HttpOptions::default()
    }
}

#[derive(Debug, Args)]
#[command(mut_arg("url", |url| url.required_unless_present("config").conflicts_with("Files")))]
pub(crate) struct Account {
    #[command(flatten)]
    pub(crate) tuning: Tuning,
    #[command(flatten)]
    pub(crate) remote: Remote,
    #[command(flatten)]
    pub(crate) files: Files,
}

#[derive(Debug, Args)]
pub(crate) struct LoginArgs {
    /// Log in by typing a short code on any other device
    #[arg(long)]
    pub(crate) device: bool,
    /// Only print the page's URL
    #[arg(long)]
    pub(crate) no_browser: bool,
    /// The loopback URL that the client was registered with
    #[arg(long, value_name = "URL", conflicts_with = "device")]
    pub(crate) redirect_uri: Option<String>,
    #[command(flatten)]
    pub(crate) account: Account,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum TransportName {
    Http,
    Sse,
}
