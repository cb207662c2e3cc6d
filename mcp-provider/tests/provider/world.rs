//! Real servers in memory, behind links that count and misbehave on demand. Time is tokio's, paused.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use mcp_driver::{Connecting, Input, Transmit, Transport};
use mcp_provider::config::{Config, ServerConfig, Stdio};
use mcp_provider::types::{Implementation, ToolResult};
use mcp_provider::{
    Call, CancelToken, Connector, Era, Error, ErrorKind, Limits, Object, Provider, ProviderBuilder,
    RegisteredTool, Runtime, Server, ServerBuilder, ServerState, Tokio, Version,
};
use mcp_stdio_tokio::streams;
use tokio::time::sleep;

pub(crate) const MINUTE: Duration = Duration::from_secs(60);

/// The servers, by the program that a config names.
#[derive(Clone, Default)]
pub(crate) struct World(Arc<Mutex<BTreeMap<String, Program>>>);

#[derive(Clone)]
pub(crate) struct Program {
    pub(crate) server: Server,
    pub(crate) start_takes: Duration,
    pub(crate) close_takes: Duration,
    pub(crate) refuses: Option<ErrorKind>,
    /// Requests with this method are never answered.
    pub(crate) ignores: Option<&'static str>,
    /// What it writes before its first message.
    pub(crate) banner: &'static str,
    /// The tail of its stderr, which is known only once its link has closed.
    pub(crate) last_words: &'static str,
    pub(crate) starts: usize,
    pub(crate) running: usize,
    pub(crate) listings: usize,
    crash: CancelToken,
}

pub(crate) fn builder(era: Era) -> ServerBuilder {
    let versions = Version::ALL.iter().copied().filter(|version| version.era() == era);
    Server::builder(Implementation::new("fake")).versions(versions)
}

/// Adds a tool that waits `ms` and says whose it is.
pub(crate) fn add_tool(server: &Server, program: &str, tool: &str) {
    let answer = format!("{program} {tool}");
    server.raw_tool(tool, move |call: Call, arguments: Object| {
        let result = ToolResult::from(answer.clone()).is_error(arguments.has("fail"));
        async move {
            call.sleep(Duration::from_millis(arguments["ms"].as_u64().unwrap_or(0))).await;
            Ok(result)
        }
    });
}

pub(crate) fn takes(seconds: u64) -> Object {
    Object::new().with("ms", seconds * 1000)
}

pub(crate) fn runs(program: &str) -> ServerConfig {
    ServerConfig::new(Stdio::new(program))
}

/// Each server runs the program of its own name.
pub(crate) fn config(names: &[&str]) -> Config {
    names.iter().fold(Config::default(), |config, name| config.with(name, runs(name)))
}

pub(crate) fn one(name: &str, change: impl FnOnce(&mut ServerConfig)) -> Config {
    let mut server = runs(name);
    change(&mut server);
    Config::default().with(name, server)
}

pub(crate) fn names(tools: &[RegisteredTool]) -> Vec<&str> {
    tools.iter().map(|tool| tool.name.as_str()).collect()
}

pub(crate) fn states(provider: &Provider) -> Vec<ServerState> {
    provider.status().iter().map(|status| status.state).collect()
}

/// Virtual time moves only when every task has done all that it can.
pub(crate) async fn pass(seconds: u64) {
    sleep(Duration::from_secs(seconds) + Duration::from_millis(1)).await;
}

impl World {
    /// Legacy programs, each with the tool `t`.
    pub(crate) fn of(programs: &[&str]) -> Self {
        let world = Self::default();
        programs.iter().for_each(|name| drop(world.add(name, builder(Era::Legacy), &["t"])));
        world
    }

    pub(crate) fn add(&self, name: &str, builder: ServerBuilder, tools: &[&str]) -> Server {
        let server = builder.build();
        tools.iter().for_each(|tool| add_tool(&server, name, tool));
        let program = Program {
            server: server.clone(),
            start_takes: Duration::ZERO,
            close_takes: Duration::ZERO,
            refuses: None,
            ignores: None,
            banner: "",
            last_words: "",
            starts: 0,
            running: 0,
            listings: 0,
            crash: CancelToken::new(),
        };
        self.0.lock().unwrap().insert(name.into(), program);
        server
    }

    pub(crate) fn set(&self, name: &str, change: impl FnOnce(&mut Program)) {
        change(self.0.lock().unwrap().get_mut(name).unwrap());
    }

    pub(crate) fn set_all(&self, change: impl FnMut(&mut Program)) {
        self.0.lock().unwrap().values_mut().for_each(change);
    }

    pub(crate) fn get(&self, name: &str) -> Program {
        self.0.lock().unwrap()[name].clone()
    }

    pub(crate) fn running(&self) -> usize {
        self.0.lock().unwrap().values().map(|program| program.running).sum()
    }

    pub(crate) fn crash(&self, name: &str) {
        self.set(name, |program| std::mem::take(&mut program.crash).cancel("crash"));
    }

    pub(crate) fn provider(&self) -> ProviderBuilder {
        self.provider_on(Tokio::current())
    }

    pub(crate) fn provider_on(&self, runtime: impl Runtime + Clone) -> ProviderBuilder {
        let world = self.clone();
        Provider::builder(runtime, move |launch| {
            Ok(Plug(world.clone(), launch.config().transport.to_string()))
        })
    }

    pub(crate) async fn ready(&self, config: &Config) -> Provider {
        let provider = self.provider().start(config);
        provider.wait_all(MINUTE).await.unwrap();
        provider
    }
}

struct Plug(World, String);

impl Connector for Plug {
    fn runtime(&self) -> Arc<dyn Runtime> {
        Arc::new(Tokio::current())
    }

    fn connect(&mut self, runtime: Arc<dyn Runtime>, limits: Limits) -> Connecting {
        let (world, name) = (self.0.clone(), self.1.clone());
        Box::pin(async move {
            world.set(&name, |program| program.starts += 1);
            sleep(world.get(&name).start_takes).await;
            let Program { server, crash, refuses, banner, .. } = world.get(&name);
            if let Some(kind) = refuses {
                return Err(Error::new(kind, "it refuses"));
            }
            let ((near_in, mut far_out), (far_in, near_out)) =
                (tokio::io::duplex(4096), tokio::io::duplex(4096));
            tokio::io::AsyncWriteExt::write_all(&mut far_out, banner.as_bytes()).await.unwrap();
            tokio::spawn(async move {
                tokio::select! {
                    _ = server.serve(streams(far_in, far_out)) => {}
                    _ = crash.cancelled() => {}
                }
            });
            let link = streams(near_in, near_out).connect(runtime, limits).await?;
            world.set(&name, |program| program.running += 1);
            Ok(Box::new(Tap { link, world, name, closing: None }) as _)
        })
    }
}

struct Tap {
    link: Box<dyn Transport>,
    world: World,
    name: String,
    closing: Option<std::pin::Pin<Box<tokio::time::Sleep>>>,
}

impl Transport for Tap {
    fn poll_input(&mut self, cx: &mut Context<'_>) -> Poll<Input> {
        if let Some(closing) = &mut self.closing {
            std::task::ready!(closing.as_mut().poll(cx));
        }
        let mut input = std::task::ready!(self.link.poll_input(cx));
        if let Input::Closed(report) = &mut input {
            report.stderr_tail = self.world.get(&self.name).last_words.into();
        }
        Poll::Ready(input)
    }

    fn has_room(&self) -> bool {
        self.link.has_room()
    }

    fn send(&mut self, transmit: Transmit) {
        let method = transmit.frame().and_then(|frame| frame.method());
        self.world.set(&self.name, |it| it.listings += usize::from(method == Some("tools/list")));
        if method.is_none() || method != self.world.get(&self.name).ignores {
            self.link.send(transmit);
        }
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.link.poll_flush(cx)
    }

    fn close(&mut self) {
        self.closing = Some(Box::pin(sleep(self.world.get(&self.name).close_takes)));
        self.link.close();
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        self.world.set(&self.name, |program| program.running -= 1);
    }
}
