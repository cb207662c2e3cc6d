//! From the command line to a client.

use std::time::Duration;

use mcp_driver::{Client, ClientBuilder, Command, Connector, types::Implementation};
use mcp_provider::config::{ServerConfig, Transport};

use crate::{args::Direct, failure::Failure, remote, runtime::Runtime, settings};

/// A client that has not connected yet.
pub(crate) fn client(
    builder: ClientBuilder,
    server: &Direct,
    runtime: &Runtime,
) -> Result<Client, Failure> {
    let config = settings::of_direct(server)?;
    let (builder, connector) =
        (config.configure_client(builder), connector(&config, server, runtime)?);
    // A connector finds the runtime that it is started in.
    Ok(runtime.block_on(async { builder.build(connector) }))
}

/// The connector to the server of `-- COMMAND` or `--url`, whose settings are `config`.
pub(crate) fn connector(
    config: &ServerConfig,
    server: &Direct,
    runtime: &Runtime,
) -> Result<Box<dyn Connector>, Failure> {
    Ok(match &config.transport {
        Transport::Http(http) => Box::new(remote::connector(http, &server.remote, runtime)?),
        _ => runtime.child(config.configure_command(command(server))),
    })
}

pub(crate) fn info() -> Implementation {
    Implementation::new("mcpctl").version(env!("CARGO_PKG_VERSION"))
}

pub(crate) fn builder(timeout: Option<Duration>) -> ClientBuilder {
    configure(Client::builder(), timeout)
}

pub(crate) fn configure(builder: ClientBuilder, timeout: Option<Duration>) -> ClientBuilder {
    let builder = builder.info(info());
    match timeout {
        Some(timeout) => builder.connect_timeout(timeout),
        None => builder,
    }
}

fn command(server: &Direct) -> Command {
    let mut words = server.command.iter();
    let mut command = Command::new(words.next().cloned().unwrap_or_default())
        .args(words)
        .inherit_env(server.any.inherit_env)
        .end_descendants(server.any.end_descendants);
    command = server.env_remove.iter().fold(command, Command::env_remove);
    for (name, value) in &server.env {
        command = command.env(name, value);
    }
    match &server.cwd {
        Some(directory) => command.current_dir(directory),
        None => command,
    }
}
