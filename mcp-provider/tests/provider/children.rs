//! The ready connectors, with real child processes.

use std::path::Path;

use mcp_provider::config::{Config, ServerConfig, Stdio};
use mcp_provider::{Call, Exit, Object, Provider, ProviderBuilder, Server, ServerState, Step};
use mcp_testkit::Watchdog;

use crate::world::{MINUTE, names, states};

const SECRET: &str = "hunter2-hunter2";

/// What the tests below start, by running this program again.
#[tokio::test]
#[ignore = "a server for other tests"]
async fn server() {
    let Ok(secret) = std::env::var("SERVER_SECRET") else { return };
    let server = Server::new("child", "1");
    server.raw_tool("pid", |_: Call, (): ()| async { Ok(std::process::id().to_string()) });
    server.raw_tool("cwd", |_: Call, (): ()| async {
        Ok(std::env::current_dir().unwrap().display().to_string())
    });
    server.raw_tool("die", move |_: Call, _: Object| -> std::future::Ready<Result<(), _>> {
        eprintln!("the key {secret} is \x1b[31mwrong");
        std::process::exit(3)
    });
    let _ = tokio::time::timeout(MINUTE, server.serve(mcp_stdio_tokio::stdio())).await;
    std::process::exit(0);
}

/// Another, which fails to start.
#[test]
#[ignore = "a server for other tests"]
fn quitter() {
    let Ok(secret) = std::env::var("SERVER_SECRET") else { return };
    eprintln!("bad {secret}");
    std::process::exit(7);
}

fn child(test: &str, folder: &Path) -> ServerConfig {
    let program = std::env::current_exe().unwrap().display().to_string();
    let arguments = ["--exact", test, "--ignored", "--nocapture", "--quiet"];
    let stdio = Stdio::new(program).with_args(arguments).with_env("SERVER_SECRET", SECRET);
    ServerConfig::new(stdio.with_cwd(folder.display().to_string()))
}

async fn serve_crash_and_close(builder: ProviderBuilder) {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().canonicalize().unwrap();
    let config = Config::default()
        .with("good", child("children::server", &folder))
        .with("missing", ServerConfig::new(Stdio::new("no-such-program")))
        .with("quits", child("children::quitter", &folder));
    let provider = builder.shutdown_timeout(MINUTE).start(&config);
    let missing = provider.wait_all(MINUTE).await.unwrap_err().to_string();
    assert!(missing.contains("no-such-program") && missing.contains("bad ***"), "{missing}");
    assert_eq!(states(&provider), [ServerState::Ready, ServerState::Failed, ServerState::Failed]);
    let quits = provider.status()[2].error.clone().unwrap();
    assert_eq!((quits.exit(), quits.stderr_tail()), (Some(Exit::Code(7)), Some("bad ***\n")));

    let registry = provider.registry();
    assert_eq!(names(&registry.list().await), ["good__cwd", "good__die", "good__pid"]);
    let cwd = registry.call("good__cwd", ()).await.unwrap().text();
    assert_eq!(Path::new(&cwd).canonicalize().unwrap(), folder);
    let first = registry.call("good__pid", ()).await.unwrap().text();
    let death = registry.call("good__die", ()).await.unwrap_err().to_string();
    assert!(death.contains(r"the key *** is \u{1b}[31mwrong"), "{death}");
    assert_ne!(registry.call("good__pid", ()).await.unwrap().text(), first);

    let report = provider.shutdown().await;
    let good = report.closed.iter().find(|(name, _)| name == "good").unwrap();
    assert_eq!((good.1.exit, good.1.ended_by), (Some(Exit::Code(0)), Some(Step::CloseStdin)));
    assert!(!format!("{report:?} {:?}", provider.status()).contains(SECRET));
}

#[tokio::test]
async fn children_serve_crash_and_close_on_tokio() {
    let _watchdog = Watchdog::start();
    serve_crash_and_close(Provider::tokio()).await;
}

#[cfg(feature = "smol")]
#[test]
fn children_serve_crash_and_close_on_smol() {
    let _watchdog = Watchdog::start();
    smol::block_on(serve_crash_and_close(Provider::smol()));
}

#[cfg(unix)]
#[tokio::test]
async fn short_shutdown_timeout_shortens_the_waits_before_the_kill() {
    use std::time::Duration;

    let _watchdog = Watchdog::start();
    let deaf = Stdio::new("sh").with_args(["-c", "trap '' TERM; echo >&2; exec sleep 50"]);
    let config = Config::default().with("deaf", ServerConfig::new(deaf));
    let (sender, mut started) = tokio::sync::mpsc::channel(1);
    let stderr = mcp_provider::Stderr::callback(move |_| sender.try_send(()).unwrap_or_default());
    let (sender, closes) = std::sync::mpsc::channel();
    let provider = Provider::tokio()
        .shutdown_timeout(Duration::from_millis(120))
        .command(move |_, command| command.stderr(stderr.clone()))
        .inspect(move |_, client| sender.send(Box::pin(client.closed())).unwrap())
        .start(&config);
    started.recv().await;
    provider.shutdown().await;
    let report = closes.try_recv().unwrap().await;
    // A command's own waits come to four seconds.
    let is_early_kill = |(step, at): &(_, Duration)| *step == Step::Kill && at.as_secs() < 4;
    assert!(report.steps.iter().any(is_early_kill), "{report:?}");
}
