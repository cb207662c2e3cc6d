//! A server behind the bridge: its proxy, and what is said of it on stderr.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
};

use mcp_driver::{
    Client, Connector, Error, ErrorKind, Event, Json, Printable, ServerProxy, ServerProxyBuilder,
};
use mcp_provider::config::ServerConfig;

use crate::{
    args::{BridgeArgs, Cli},
    connect,
    failure::Failure,
    host,
    output::note,
    runtime::Runtime,
    settings, trace,
};

/// A proxy's client, with the threads that show what happens to it.
pub(super) struct Upstream {
    client: Client,
    watchers: Vec<JoinHandle<()>>,
    stage: Arc<Stage>,
}

#[derive(Default)]
struct Stage {
    /// Until then a failure ends the bridge, which says why.
    has_started: AtomicBool,
    /// From then on no client is left for the server's logs.
    is_closing: AtomicBool,
}

/// The server of `-- COMMAND` or `--url`.
pub(super) fn direct(
    cli: &Cli,
    args: &BridgeArgs,
    runtime: &Runtime,
) -> Result<(ServerProxy, Upstream), Failure> {
    let mut config = settings::of_direct(&args.server.direct)?;
    (config.startup_timeout, config.call_timeout) = (cli.timeout, cli.timeout);
    let connector = connect::connector(&config, &args.server.direct, runtime)?;
    Upstream::new(cli, args, ServerProxy::builder(), Subject { name: None, config }, connector)
}

/// A server as the notes about it need it.
#[derive(Clone)]
pub(super) struct Subject {
    /// Its name in a config file.
    pub(super) name: Option<String>,
    pub(super) config: ServerConfig,
}

impl Subject {
    pub(super) fn note(&self, text: impl std::fmt::Display) {
        match &self.name {
            Some(name) => note(format_args!("server \"{}\": {text}", Printable::line(name))),
            None => note(text),
        }
    }

    /// Takes the config's secrets out of an error, and names the settings as the user does.
    pub(super) fn present(&self, error: Error) -> Error {
        self.config.setting_names.reword_error(error).redacted(|text| self.config.redact(text))
    }
}

impl Upstream {
    /// It must be called within the runtime, which a connector finds by itself.
    pub(super) fn new(
        cli: &Cli,
        args: &BridgeArgs,
        builder: ServerProxyBuilder,
        mut subject: Subject,
        connector: impl Connector,
    ) -> Result<(ServerProxy, Self), Failure> {
        subject.config.setting_names.insert("one_client", "--one-client");
        let (has_one_client, subject) = (args.has_one_client(), Arc::new(subject));
        let (ours, presenter, warner) = (subject.clone(), subject.clone(), subject.clone());
        let proxy = (subject.config.call_timeout.into_iter())
            .fold(builder, ServerProxyBuilder::call_timeout)
            .one_client(has_one_client)
            .client(move |it| {
                ours.config.configure_client(connect::configure(it, ours.config.startup_timeout))
            })
            .map_error(move |error| presenter.present(error))
            .on_warning(move |warning| warner.note(warning))
            .build(connector);

        let (client, stage) = (proxy.client().clone(), Arc::<Stage>::default());
        let prefix = subject.name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        let (mut events, seen) = (client.events(), stage.clone());
        let noting = thread::Builder::new().name("mcpctl-bridge".into()).spawn(move || {
            let mut last_failure = None;
            while let Some(event) = smol::block_on(events.next()) {
                match event {
                    // A log names no call, so it goes to a client only where there is just one.
                    Event::Log(log)
                        if !has_one_client || seen.is_closing.load(Ordering::SeqCst) =>
                    {
                        let text = subject.config.redact(&Json::from(log).to_string());
                        subject.note(format_args!("the server logs {text}"));
                    }
                    Event::Down(error) => {
                        let error = subject.present(error);
                        let summary = error.summary().to_string();
                        let is_news = last_failure.as_ref() != Some(&summary);
                        if is_news && seen.has_started.load(Ordering::SeqCst) {
                            // Only the stderr of a lone server has been forwarded.
                            let text =
                                if subject.name.is_some() { &error.to_string() } else { &summary };
                            subject.note(format_args!("the server is down: {text}"));
                            if subject.name.is_some() && error.kind() == ErrorKind::Unauthorized {
                                subject.note(host::HOW_TO_LOG_IN);
                            }
                        }
                        last_failure = Some(summary);
                    }
                    Event::Ready(_) => last_failure = None,
                    _ => {}
                }
            }
        })?;
        let mut watchers = vec![noting];
        // As with the other commands, what a config's server prints is shown only on request.
        if cli.trace || prefix.is_empty() {
            watchers.push(trace::watch(&client, cli.trace, prefix)?);
        }
        Ok((proxy, Self { client, watchers, stage }))
    }

    /// Has its failures noted from now on.
    pub(super) fn serve(&self) {
        self.stage.has_started.store(true, Ordering::SeqCst);
    }

    /// Begins to close it.
    pub(super) fn close(&self) {
        self.stage.is_closing.store(true, Ordering::SeqCst);
        drop(self.client.close());
    }

    /// Waits until it has closed, and its last words have been shown.
    pub(super) fn join(self) {
        self.watchers.into_iter().for_each(|watcher| drop(watcher.join()));
    }
}
