//! The servers of config files, served as one.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use mcp_driver::{ItemKind, Printable, Server, ServerProxy, ServerProxyBuilder};
use mcp_provider::config::{ServerConfig, ToolFilter};
use smol::{Timer, future::or};

use super::{
    lineage::Lineage,
    upstream::{Subject, Upstream},
};
use crate::{
    args::{BridgeArgs, Cli},
    connect,
    failure::Failure,
    host,
    output::note,
};

/// How long clients wait for a server that is not required. A later one is announced as a change.
const PATIENCE: Duration = Duration::from_secs(10);

struct Member {
    prefix: String,
    proxy: ServerProxy,
    is_required: bool,
}

/// Starts the servers side by side, and gives the one that has each mounted under its name.
pub(super) async fn join(
    cli: &Cli,
    args: &BridgeArgs,
    upstreams: &mut Vec<Upstream>,
) -> Result<Server, Failure> {
    let config = host::load(cli, &args.server.files)?;
    let enabled = || config.iter().filter(|(_, entry)| entry.is_enabled());
    let (lineage, mut members) = (Lineage::new(&args.server.files), Vec::new());
    enabled().try_for_each(|(name, _)| lineage.check(name))?;
    let connectors = host::connectors(cli).command(move |name, it| lineage.pass_on(name, it));
    let mut taken: BTreeSet<_> = config.iter().map(|(name, _)| name.to_owned()).collect();
    for (name, entry) in enabled() {
        let mut start = || {
            let config = entry.server().map_err(Failure::message)?.clone();
            let subject = Subject { name: Some(name.into()), config };
            subject.config.warnings().iter().for_each(|warning| subject.note(warning));
            let fault =
                |why| Failure::Message(format!("server \"{}\": {why}", Printable::line(name)));
            let prefix = prefix(name, &mut taken).map_err(fault)?;
            let connector = connectors.connector(name, &subject.config);
            let connector = connector.map_err(|error| fault(subject.present(error).to_string()))?;
            let builder = filtering(&subject.config);
            Ok::<_, Failure>((prefix, Upstream::new(cli, args, builder, subject, connector)?))
        };
        match start() {
            Ok((prefix, (proxy, upstream))) => {
                upstream.serve();
                upstreams.push(upstream);
                // Its first use starts it.
                proxy.server();
                members.push(Member { prefix, proxy, is_required: entry.is_required() });
            }
            Err(failure) if entry.is_required() => return Err(failure),
            Err(failure) => note(failure),
        }
    }
    wait_for(&members).await?;
    mount(&members)
}

/// The name, with `_` for each character that a prefix cannot have.
fn prefix(name: &str, taken: &mut BTreeSet<String>) -> Result<String, String> {
    let prefix = name.replace(|it: char| !it.is_ascii_alphanumeric() && !"_-.".contains(it), "_");
    match prefix == name || taken.insert(prefix.clone()) {
        true => Ok(prefix),
        false => Err(format!("its prefix would be `{prefix}`, which is another's; rename it")),
    }
}

/// The settings of a proxy that hides the tools which the config leaves out.
fn filtering(config: &ServerConfig) -> ServerProxyBuilder {
    let tools = config.tools.clone();
    if tools == ToolFilter::default() {
        return ServerProxy::builder();
    }
    ServerProxy::builder().server(move |server| {
        let tools = tools.clone();
        server.visible(move |_, item| item.kind() != ItemKind::Tool || tools.permits(item.name()))
    })
}

/// Waits for the lists, since many clients ask for them only once. Each failure is noted elsewhere.
async fn wait_for(members: &[Member]) -> Result<(), Failure> {
    let (deadline, mut failed) = (Instant::now() + PATIENCE, 0);
    for Member { prefix, proxy, .. } in members.iter().filter(|it| it.is_required) {
        let missing = |_| Failure::Message(format!("the required server {prefix} is not ready"));
        proxy.ready().await.map_err(missing)?;
    }
    for Member { proxy, .. } in members {
        let late = async {
            Timer::at(deadline).await;
            Ok(())
        };
        failed += usize::from(or(proxy.ready(), late).await.is_err());
    }
    if failed == members.len() { Err(Failure::message("no server is ready")) } else { Ok(()) }
}

fn mount(members: &[Member]) -> Result<Server, Failure> {
    let advice = |it: &Member| {
        let instructions = it.proxy.client().server()?.instructions.clone()?;
        Some(format!("For the names that begin with `{}__`:\n{instructions}", it.prefix))
    };
    let advice: Vec<_> = members.iter().filter_map(advice).collect();
    let budget = members.iter().map(|it| it.proxy.client().memory_budget().size()).max();
    // Each proxy has a deadline of its own for a call.
    let mut builder = Server::builder(connect::info()).call_timeout(Duration::MAX).for_proxies();
    builder = budget.into_iter().fold(builder, |builder, bytes| builder.memory_budget(bytes));
    if !advice.is_empty() {
        builder = builder.instructions(advice.join("\n\n"));
    }
    let server = builder.build();
    for Member { prefix, proxy, .. } in members {
        server.mount(prefix, proxy.server())?;
    }
    Ok(server)
}
