//! A server that passes everything on to others: a child over HTTP, a remote one over stdio, or all
//! the servers of config files as one.

mod files;
mod lineage;
mod upstream;

use std::net::SocketAddr;

use mcp_driver::Server;
use mcp_http::server::Listener;
use smol::future::{or, pending};

use self::upstream::Upstream;
use crate::{
    args::{BridgeArgs, Cli},
    failure::Failure,
    output::{note, print, printed},
    runtime::Runtime,
    signals::Interruption,
};

/// Serves until the input ends or a signal comes, and then closes the servers behind it.
pub(crate) fn run(
    cli: &Cli,
    args: &BridgeArgs,
    runtime: &Runtime,
    stop: &Interruption,
) -> Result<(), Failure> {
    // Before any server starts, so that a port which is taken is found at once.
    let listener = args.address().map(|address| listen(address, runtime)).transpose()?;
    let mut upstreams = Vec::new();
    let stopped = async {
        stop.wait().await;
        Ok(None)
    };
    let outcome = runtime.block_on(async {
        let starting = async {
            if cli.action.files().is_some() {
                return files::join(cli, args, &mut upstreams).await.map(Some);
            }
            let (proxy, upstream) = upstream::direct(cli, args, runtime)?;
            upstreams.push(upstream);
            Ok(Some(proxy.into_transparent().await?))
        };
        let Some(server) = or(stopped, starting).await? else { return Ok(()) };
        upstreams.iter().for_each(Upstream::serve);
        match listener {
            Some(listener) => serve_http(&server, listener, args, runtime, stop).await,
            None => Ok(server.serve_until(runtime.stdio(), stop.wait()).await?),
        }
    });
    upstreams.iter().for_each(Upstream::close);
    upstreams.into_iter().for_each(Upstream::join);
    outcome
}

fn listen(address: SocketAddr, runtime: &Runtime) -> Result<Listener, Failure> {
    let listener = runtime.block_on(runtime.listen(address));
    listener.map_err(|error| Failure::Message(format!("cannot listen on {address}: {error}")))
}

async fn serve_http(
    server: &Server,
    listener: Listener,
    args: &BridgeArgs,
    runtime: &Runtime,
    stop: &Interruption,
) -> Result<(), Failure> {
    let address = listener.local_addr()?;
    let mut endpoint = runtime.http_server(server);
    if !address.ip().is_loopback() {
        note(
            "whoever can reach this address can use the server: the bridge asks for no credentials",
        );
        endpoint = endpoint.allow_host(&address.to_string());
    }
    endpoint = args.allow_host.iter().fold(endpoint, |it, name| it.allow_host(name));
    endpoint = args.allow_origin.iter().fold(endpoint, |it, origin| it.allow_origin(origin));
    print(format_args!("http://{address}/mcp"))?;
    let unprintable = async {
        printed().await?;
        pending().await
    };
    or(unprintable, async { Ok(endpoint.build().serve_until(listener, stop.wait()).await?) }).await
}
