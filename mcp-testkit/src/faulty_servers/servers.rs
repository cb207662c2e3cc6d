//! Playing a host against servers whose faults a script chooses.

use std::{
    error::Error,
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use futures_lite::future::or;
use mcp_driver::{
    ErrorKind, Runtime,
    internal::{Mutex, panic_message},
};
use mcp_proto::{
    Json, Message, Packet, method,
    types::{Tool, ToolResult},
};
use mcp_provider::{
    Provider, ProviderBuilder,
    config::{Config, ServerConfig, Stdio},
};

use super::plan::{Offer, Plan};
use crate::{
    VirtualRuntime,
    live::guest::{Guest, NoGuest},
    tally::count,
};

/// A host that has not returned after this much virtual time is taken to hang.
const MAX_TIME: Duration = Duration::from_secs(3600);
/// Longer than a provider takes to close its servers.
const REST: Duration = Duration::from_secs(200);
const CALLED: &str = "the host calls a tool of the faulty servers";

/// Servers for testing a host that is built on `mcp-provider`, whose faults a script chooses.
///
/// Each speaks any revision. It can fail to start, be slow, silent or broken in its handshake or
/// its listing, and close slowly. A call can be answered late, never, with an error or with
/// nonsense, and the server can crash before or after it answers. When the script's faults are used
/// up, the servers are sound.
///
/// ```
/// use mcp_testkit::{Campaign, FaultyServers};
///
/// let failure = Campaign::new().run(|script| {
///     let servers = FaultyServers::from_script(script).tool("git", "log", "three commits");
///     servers.run(async |builder, config| {
///         let provider = builder.start(&config);
///         if let Ok(result) = provider.registry().call("git__log", ()).await {
///             // This host forgets that a result may have no content.
///             println!("{:?}", result.content[0]);
///         }
///         Ok(())
///     })
/// });
/// assert!(failure.unwrap_err().to_string().contains("git: call 1 of `log` has no content"));
/// ```
pub struct FaultyServers {
    script: Vec<u8>,
    offers: Vec<Offer>,
    /// That of the latest run.
    plan: Mutex<Arc<Plan>>,
}

type Outcome = Result<(), Box<dyn Error>>;

impl FaultyServers {
    /// No servers yet, with the faults that any bytes spell. An empty script has none.
    pub fn from_script(script: &[u8]) -> Self {
        Self { script: script.into(), offers: Vec::new(), plan: Mutex::default() }
    }

    /// Gives a server a tool, with what it answers when nothing goes wrong. A new name is a new server.
    #[must_use]
    pub fn tool(
        mut self,
        server: &str,
        tool: impl Into<Tool>,
        result: impl Into<ToolResult>,
    ) -> Self {
        self.offers.push(Offer { server: server.into(), tool: tool.into(), result: result.into() });
        self
    }

    /// Runs a host in virtual time, on a [`VirtualRuntime`].
    ///
    /// The host is given a builder whose provider reaches these servers by their names, and a config
    /// that has each of them. It may start the provider with a config of its own instead. Any other
    /// server in that fails to start, so no process is run and no address is reached.
    ///
    /// A [`Campaign`](crate::Campaign) also fails if the host calls no tool in any of its cases.
    ///
    /// # Errors
    ///
    /// If the host fails, panics, has not returned after a virtual hour, or leaves a server running.
    /// The error lists what the servers were to do.
    pub fn run(&self, host: impl AsyncFnOnce(ProviderBuilder, Config) -> Outcome) -> Outcome {
        Ok(self.play(&VirtualRuntime::new(), &NoGuest, host)?)
    }

    /// As [`Self::run`], for a host that uses `tokio::time` and `tokio::spawn`. It runs as the
    /// handlers of [`Scenario::run_on_tokio`](crate::Scenario::run_on_tokio) do.
    ///
    /// # Errors
    ///
    /// As [`Self::run`], and if any of the host's tasks panics.
    #[cfg(feature = "tokio")]
    pub fn run_on_tokio(
        &self,
        host: impl AsyncFnOnce(ProviderBuilder, Config) -> Outcome + Send,
    ) -> Outcome {
        use crate::live::tokio::{PausedTokio, on_own_thread};
        Ok(on_own_thread(|| {
            let runtime = VirtualRuntime::new();
            let guest: &dyn Guest = &PausedTokio::new(runtime.executor());
            let outcome = self.play(&runtime, guest, host);
            guest.within(|| drop(runtime));
            outcome
        })?)
    }

    /// The arguments of each call of this tool that reached its server in the latest run, in order.
    pub fn calls(&self, server: &str, tool: &str) -> Vec<Json> {
        let plan = self.plan.lock().clone();
        let packets = plan.peers.get(server).into_iter().flat_map(|peer| peer.received());
        let calls = packets.filter_map(|packet| match packet {
            Packet::Message(Message::Request(it)) if it.method == method::CALL_TOOL => Some(it),
            _ => None,
        });
        let calls = calls.filter(|call| call.params["name"] == tool);
        calls.map(|call| call.params["arguments"].clone()).collect()
    }

    /// Checks a rule of your own, after a run.
    ///
    /// # Errors
    ///
    /// Unless it holds. The error lists what the servers were to do.
    pub fn ensure(&self, holds: bool, otherwise: &str) -> Outcome {
        if holds { Ok(()) } else { Err(self.explain(otherwise).into()) }
    }

    fn explain(&self, reason: &str) -> String {
        format!("{reason}\n{}", self.plan.lock().lines.join("\n"))
    }

    fn play(
        &self,
        runtime: &VirtualRuntime,
        guest: &(dyn Guest + 'static),
        host: impl AsyncFnOnce(ProviderBuilder, Config) -> Outcome,
    ) -> Result<(), String> {
        let (plan, handle) = (Arc::new(Plan::new(&self.script, &self.offers)), runtime.handle());
        *self.plan.lock() = plan.clone();
        let entry = |name: &String| ServerConfig::new(Stdio::new(name));
        let config = plan.peers.keys().fold(Config::default(), |all, it| all.with(it, entry(it)));
        let (peers, own_handle) = (plan.peers.clone(), handle.clone());
        let builder = Provider::builder(handle.clone(), move |launch| {
            let missing = || mcp_driver::Error::new(ErrorKind::Connect, "no such faulty server");
            Ok(peers.get(launch.name()).ok_or_else(missing)?.connector(own_handle.clone()))
        });

        let after = |span| handle.sleep_until(handle.now() + span);
        let hosted = async {
            let hangs = async {
                after(MAX_TIME).await;
                Err("the host hangs: it has not returned after a virtual hour".into())
            };
            or(host(builder, config), hangs).await.map_err(|error| error.to_string())?;
            after(REST).await;
            match plan.peers.iter().find(|(_, peer)| peer.has_open_link()) {
                Some((name, _)) => Err(format!("the host has returned, and left `{name}` running")),
                None => Ok(()),
            }
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| runtime.block_on_beside(guest, hosted)));
        let is_called =
            self.offers.iter().any(|it| !self.calls(&it.server, &it.tool.name).is_empty());
        count(|counts| *counts.states.entry(CALLED).or_default() += u64::from(is_called));

        let mut panics = runtime.executor().take_panics();
        panics.extend(guest.take_panics());
        let outcome = outcome.unwrap_or_else(|panic| {
            panics.push(panic_message(&*panic).into());
            Ok(())
        });
        match panics.first() {
            Some(message) => Err(self.explain(&format!("the host panics: {message}"))),
            None => outcome.map_err(|reason| self.explain(&reason)),
        }
    }
}

impl fmt::Debug for FaultyServers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(Plan::new(&self.script, &self.offers).lines).finish()
    }
}
