//! The commands, against the servers of config files.

mod load;
mod status;

use std::{
    future::pending,
    sync::{Arc, OnceLock},
    thread::JoinHandle,
    time::Duration,
};

use mcp_driver::{
    internal::Mutex,
    types::{Tool, ToolList},
};
use mcp_provider::{
    Provider, ProviderBuilder, RegisteredTool, ServerHandle, ServerState, ServerStatus,
    StatusChange, config::Config,
};
use mcp_schema::Profile;
use smol::future::or;

pub(crate) use self::{load::load, status::HOW_TO_LOG_IN};
use crate::{
    args::{Action, Cli, Files, Kind, RuntimeName},
    arguments, batch, connect, describe,
    failure::Failure,
    logs, model,
    output::{ProgressLine, note, print, server_stderr},
    questions::{Answers, show_needs},
    remote,
    render::{self, show},
    save,
    single::show_tool_result,
    trace, watch,
};

type Watchers = Arc<Mutex<Vec<JoinHandle<()>>>>;

const STARTUP_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) async fn run(
    cli: &Cli,
    files: &Files,
    answers: Answers,
    interrupted: impl Future<Output = Result<(), Failure>>,
) -> Result<(), Failure> {
    // Before any server starts, so that whoever has seen one can safely send the signal.
    let hangups = hangups(cli)?;
    let config = load(cli, files)?;
    let watchers = Watchers::default();
    let provider = builder(cli, answers, watchers.clone()).start(&config);
    let host = Host { cli, files, provider, max_wait: max_wait(&config), config: &config };

    let outcome = or(interrupted, or(host.reload_on(hangups), host.perform())).await;
    // The other commands have said this already, of every server.
    if !matches!(
        cli.action,
        Action::Status(_) | Action::List { kind: Kind::Tools, .. } | Action::Batch { .. }
    ) {
        let was_used =
            |it: &&ServerStatus| !matches!(it.state, ServerState::Stopped | ServerState::Disabled);
        host.provider.status().iter().filter(was_used).for_each(status::advise_on_server);
    }
    let shutdown = host.provider.shutdown().await;
    if shutdown.unfinished.is_empty() {
        let watchers = std::mem::take(&mut *watchers.lock());
        watchers.into_iter().for_each(|watcher| drop(watcher.join()));
    }
    // Here no server's stderr has been forwarded, so an error is shown with its tail.
    outcome.map_err(|failure| match failure {
        Failure::Client(error) => {
            show_needs(&error);
            Failure::Message(error.to_string())
        }
        other => other,
    })
}

/// The settings by which the servers of config files are reached.
pub(crate) fn connectors(cli: &Cli) -> ProviderBuilder {
    let mut builder = match cli.runtime {
        RuntimeName::Tokio => Provider::tokio(),
        RuntimeName::Smol => Provider::smol(),
    };
    if let Some(store) = cli.action.store().and_then(remote::token_store) {
        builder = builder.token_store(store);
    }
    if cli.trace { builder.command(|_, command| command.stderr(server_stderr())) } else { builder }
}

fn builder(cli: &Cli, answers: Answers, watchers: Watchers) -> ProviderBuilder {
    let builder = connectors(cli)
        .startup_timeout(STARTUP_TIMEOUT)
        .client(move |name, it| answers.configure(name, it.info(connect::info())));
    let (traces, log_level) = (cli.trace, cli.action.log_level());
    builder.inspect(move |name, client| {
        let trace = traces.then(|| trace::watch(client, true, format!("{name}: ")));
        let logs = log_level.clone().map(|it| logs::watch(client, it, format!("{name}: ")));
        let mut watchers = watchers.lock();
        watchers.retain(|watcher| !watcher.is_finished());
        watchers.extend(trace.into_iter().chain(logs).flat_map(|it| it.map_err(note)));
    })
}

/// A wait that is long enough for every start to end by its own deadline, which gives the better error.
fn max_wait(config: &Config) -> Duration {
    let servers = config.iter().filter_map(|(_, entry)| entry.server().ok());
    let longest = servers.map(|server| server.startup_timeout.unwrap_or(STARTUP_TIMEOUT)).max();
    longest.unwrap_or_default().saturating_add(Duration::from_secs(1))
}

fn hangups(cli: &Cli) -> std::io::Result<Option<async_signal::Signals>> {
    let reloads = cfg!(unix) && matches!(cli.action, Action::Batch { .. });
    reloads.then(|| async_signal::Signals::new([async_signal::Signal::Hup])).transpose()
}

struct Host<'a> {
    cli: &'a Cli,
    files: &'a Files,
    provider: Provider,
    max_wait: Duration,
    /// The config that the command started with.
    config: &'a Config,
}

impl Host<'_> {
    async fn perform(&self) -> Result<(), Failure> {
        let (registry, json) = (self.provider.registry(), self.cli.json);
        let server = || {
            let missing = || Failure::Usage("name one server with --server NAME".into());
            self.files.only.as_ref().map(|name| registry.server(name)).ok_or_else(missing)
        };
        match &self.cli.action {
            Action::Status(_) => self.status().await?,
            Action::List { kind: Kind::Tools, profile, .. } => self.list(*profile).await?,
            Action::List { kind: Kind::Prompts, .. } => {
                show(&server()?.list_prompts().await?, json, render::prompts)?;
            }
            Action::List { kind: Kind::Resources, .. } => {
                show(&server()?.list_resources().await?, json, render::resources)?;
            }
            Action::List { kind: Kind::Templates, .. } => {
                show(&server()?.list_resource_templates().await?, json, render::templates)?;
            }
            Action::Describe { tool, .. } => {
                describe::run(tool, self.look_up(tool).await?.as_deref(), json)?;
            }
            Action::Read { uri, .. } => {
                save::show(self.cli, server()?.read_resource(uri).await?, render::resource)?;
            }
            Action::Prompt { name, arguments, .. } => {
                let prompt = server()?.get_prompt(name, arguments::strings(&arguments.words)?);
                save::show(self.cli, prompt.await?, render::prompt)?;
            }
            Action::Complete { partial, .. } => {
                show(&server()?.complete(partial.request()).await?, json, render::completion)?;
            }
            Action::Watch { uris, .. } => self.watch(&server()?, uris).await?,
            Action::Request { method, arguments, .. } => {
                let (method, params) = (method.clone(), arguments::untyped(&arguments.words)?);
                print(server()?.call(move |it| it.request(&method, params).page(None)).await?)?;
            }
            Action::Info { .. } => {
                server()?;
                self.provider.wait_all(self.max_wait).await?;
                let status = self.provider.status().pop();
                let off = || Failure::Message("the server is disabled".into());
                render::info(&*status.and_then(|it| it.server).ok_or_else(off)?, json)?;
            }
            Action::Call { tool, arguments, profile, .. } => {
                let (tool, arguments) = if let Some(profile) = *profile {
                    let started = self.provider.wait_all(self.max_wait).await;
                    let resolved =
                        model::resolve(profile, registry.snapshot(), tool, &arguments.words);
                    // A tool is unknown if its server has not started, which is the better reason.
                    resolved.map_err(|it| started.map_or_else(Failure::from, |()| it))?
                } else {
                    let found = if arguments.has_text() { self.look_up(tool).await? } else { None };
                    (tool.clone(), arguments::of_tool(&arguments.words, found.as_deref())?)
                };
                let mut line = ProgressLine::new();
                let call = registry.call(&tool, arguments);
                show_tool_result(self.cli, call.on_progress(move |it| line.show(&it)).await?)?;
            }
            Action::Batch { .. } => {
                self.provider.wait_required(self.max_wait).await?;
                let calls =
                    batch::run(async |tool, arguments| registry.call(tool, arguments).await);
                or(self.warn_of_changes(), calls).await?;
            }
            Action::Bridge(_) | Action::Check(_) | Action::Login(_) | Action::Logout(_) => {}
        }
        Ok(())
    }

    async fn list(&self, profile: Option<Profile>) -> Result<(), Failure> {
        let is_whole = self.provider.wait_all(self.max_wait).await.is_ok();
        let statuses = self.provider.status();
        statuses.iter().for_each(status::warn);
        if !is_whole && !statuses.iter().any(|status| status.state == ServerState::Ready) {
            return Err(Failure::Message("no server is ready".into()));
        }
        let tools = self.provider.registry().snapshot();
        if let Some(profile) = profile {
            model::declare(profile, tools)?;
        } else {
            let tools: Vec<_> = tools.iter().map(|it| Tool::clone(it)).collect();
            show(&ToolList::new().tools(tools), self.cli.json, render::tools)?;
        }
        self.check_required().await
    }

    /// Waits for the server that has a tool. If one has not started, that is why it is unknown.
    async fn look_up(&self, tool: &str) -> Result<Option<RegisteredTool>, Failure> {
        let started = self.provider.wait_all(self.max_wait).await;
        match self.provider.registry().get(tool) {
            None => Ok(started.map(|()| None)?),
            found => Ok(found),
        }
    }

    async fn watch(&self, server: &ServerHandle, uris: &[String]) -> Result<(), Failure> {
        // A provider lends its client only to a call, which also waits for the server to start.
        let lent = Arc::new(OnceLock::new());
        let keeper = lent.clone();
        let pinged = server.call(move |client| keeper.get_or_init(|| client.clone()).ping()).await;
        let Some(client) = lent.get() else { return Ok(pinged?) };
        let config = self.config.iter().find_map(|(_, entry)| entry.server().ok());
        watch::run(self.cli, client, uris).await.map_err(|failure| match (failure, config) {
            (Failure::Client(error), Some(it)) => Failure::Message(it.redact(&error.to_string())),
            (other, _) => other,
        })
    }

    async fn status(&self) -> Result<(), Failure> {
        // Those that are missing are in the table.
        let _ = self.provider.wait_all(self.max_wait).await;
        let (mut statuses, verdict) = (self.provider.status(), self.check_required().await);
        // The last words of a server that hung are known only once it has ended.
        self.provider.shutdown().await;
        for (status, later) in statuses.iter_mut().zip(self.provider.status()) {
            status.error = later.error.or(status.error.take());
        }
        status::show(&statuses, self.cli.json)?;
        verdict
    }

    async fn check_required(&self) -> Result<(), Failure> {
        let missing = |_| Failure::Message("a required server is not ready".into());
        self.provider.wait_required(Duration::ZERO).await.map_err(missing)
    }

    async fn warn_of_changes<T>(&self) -> T {
        let mut changes = self.provider.changes();
        while let Some(change) = changes.next().await {
            if let StatusChange::Updated(status) = change {
                status::warn(&status);
            }
        }
        pending().await
    }

    async fn reload_on<T>(&self, mut hangups: Option<async_signal::Signals>) -> T {
        while let Some(signals) = &mut hangups
            && smol::stream::StreamExt::next(signals).await.is_some()
        {
            let reload = |config| self.provider.reload(&config).map_err(Failure::message);
            match load(self.cli, self.files).and_then(reload) {
                Ok(diff) => note(format_args!("reloaded: {diff}")),
                Err(problem) => note(format_args!("not reloaded: {problem}")),
            }
        }
        pending().await
    }
}
