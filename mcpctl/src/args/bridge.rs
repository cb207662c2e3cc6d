//! The command line's options for a bridge.

use std::net::{Ipv4Addr, SocketAddr};

use clap::Args;

use super::Server;

#[derive(Debug, Args)]
#[command(mut_args(super::ClientOptions::hide))]
pub(crate) struct BridgeArgs {
    /// Serve HTTP here [default: a free loopback port for a command, and stdio for --url or --config]
    #[arg(long, value_name = "[IP:]PORT", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Accept this Host header besides loopback's
    #[arg(long, value_name = "NAME", requires = "listen")]
    pub(crate) allow_host: Vec<String>,
    /// Let the web pages of this origin call
    #[arg(long, value_name = "ORIGIN", requires = "listen")]
    pub(crate) allow_origin: Vec<String>,
    /// Take all HTTP requests for one client's, so that any of them may get a question or a log
    #[arg(long)]
    one_client: bool,
    #[command(flatten)]
    pub(crate) server: Server,
}

impl BridgeArgs {
    /// Where to serve HTTP, or `None` to serve stdio.
    pub(crate) fn address(&self) -> Option<SocketAddr> {
        let any_port = (Ipv4Addr::LOCALHOST, 0).into();
        self.listen.or((!self.server.direct.command.is_empty()).then_some(any_port))
    }

    /// Whether all requests are one client's.
    pub(crate) fn has_one_client(&self) -> bool {
        self.one_client || self.address().is_none()
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    match text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.parse().map_err(|_| "expected a port, or IP:PORT as in 0.0.0.0:8000"),
    }
}
