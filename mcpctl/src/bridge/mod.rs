//! A server that passes everything on to another: a child over HTTP, or a remote one over stdio.

mod admission;
mod callers;
mod changes;
mod notices;
mod places;
mod relay;
mod subscriptions;
mod upstream;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use mcp_driver::{
    Call, Server, ServerBuilder, ServerInfo,
    types::{Change, Feature, LogLevel},
};
use mcp_http::server::Listener;
use mcp_proto::TASKS_EXTENSION;
use smol::future::{or, pending, zip};

use self::{
    changes::Changes,
    notices::pass_notices,
    places::peer,
    relay::Relay,
    upstream::{INPUT_TIMEOUT, MAX_ROUNDS, Upstream},
};
use crate::{
    args::{BridgeArgs, Cli},
    connect,
    failure::Failure,
    output::{note, print, printed},
    runtime::Runtime,
    signals::Interruption,
    trace,
};

/// Serves until the input ends or a signal comes, and then closes the server behind it.
pub(crate) fn run(
    cli: &Cli,
    args: &BridgeArgs,
    runtime: &Runtime,
    stop: &Interruption,
) -> Result<(), Failure> {
    let has_one_client = args.one_client || args.address().is_none();
    // Before the server starts, so that a port which is taken is found at once.
    let listener = args.address().map(|address| listen(address, runtime)).transpose()?;
    let mut builder = connect::builder(cli.timeout);
    if has_one_client {
        // Which of them the client wants is for the bridge's own server to know.
        builder = builder.log_level(LogLevel::Debug);
    }
    let upstream = Upstream::new(builder, cli.timeout, has_one_client, |it| {
        connect::client(it, &args.server, runtime)
    })?;
    let client = upstream.client();
    let (watcher, mut events) = (trace::watch(client, cli.trace, String::new())?, client.events());

    let outcome = runtime.block_on(async {
        let stopped = async {
            stop.wait().await;
            None
        };
        let Some(info) = or(stopped, async { Some(client.ready().await) }).await else {
            return Ok(());
        };
        let server = mirror(&*info?, &upstream, runtime, has_one_client).await;
        let serving = async {
            match listener {
                Some(listener) => serve_http(&server, listener, args, runtime, stop).await,
                None => Ok(server.serve_until(runtime.stdio(), stop.wait()).await?),
            }
        };
        let passing = async {
            pass_notices(&mut events, has_one_client.then_some(&server)).await;
            pending().await
        };
        or(passing, serving).await
    });
    // No client is left for the server's last logs. If it never served, the outcome says why.
    let last_words = async {
        if outcome.is_ok() {
            pass_notices(&mut events, None).await;
        }
    };
    runtime.block_on(zip(client.close(), last_words));
    let _ = watcher.join();
    outcome
}

/// A server that looks like the one behind it, and hands every request on.
async fn mirror(
    info: &ServerInfo,
    upstream: &Arc<Upstream>,
    runtime: &Runtime,
    has_one_client: bool,
) -> Server {
    let client = upstream.client();
    let changes = Changes::new(client, runtime.executor(), info.version.era(), !has_one_client);
    let resources = changes.clone();
    let server = introduction(info)
        .call_timeout(Duration::MAX)
        .input_timeout(INPUT_TIMEOUT)
        .max_rounds(MAX_ROUNDS)
        .memory_budget(client.memory_budget().size())
        .on_subscriptions(move |server, share, added, removed| {
            resources.adjust(server, (peer(Some(share), has_one_client), share), added, removed);
        })
        .on_notification(notices::to_server(client.clone()))
        .build();

    let offers = &info.capabilities;
    let announces = |it: &Option<Feature>| it.as_ref().and_then(|it| it.list_changed) == Some(true);
    let lists = [
        announces(&offers.tools).then_some(Change::Tools),
        announces(&offers.prompts).then_some(Change::Prompts),
        announces(&offers.resources).then_some(Change::Resources),
    ];
    let lists: Vec<_> = lists.into_iter().flatten().collect();
    if !lists.is_empty() {
        changes.follow_lists(server.clone(), lists).await;
    }

    let relay = Relay::new(upstream.clone(), changes, runtime.executor(), has_one_client);
    server.method("*", move |cx: Call, ()| relay.clone().serve(cx));
    server
}

fn introduction(info: &ServerInfo) -> ServerBuilder {
    // The bridge follows a task to its end, and its clients get the result.
    let mut capabilities = info.capabilities.clone();
    capabilities.extra.remove("tasks");
    capabilities.extensions.iter_mut().for_each(|all| drop(all.remove(TASKS_EXTENSION)));
    capabilities.extensions.take_if(|all| all.is_empty());
    let builder = Server::builder(info.implementation.clone().unwrap_or_else(connect::info));
    info.instructions.iter().fold(builder.capabilities(capabilities), ServerBuilder::instructions)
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
