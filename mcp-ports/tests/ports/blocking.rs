//! The blocking client and provider, against real children.

use std::{
    fs,
    path::Path,
    sync::{Arc, Barrier, Mutex, OnceLock, RwLock, mpsc},
    thread,
    time::Duration,
};

use mcp_blocking::{
    CancelToken, Client, ClientBuilder, Command, Delivery, Era, ErrorKind, Event, Exit, Object,
    Provider, Stderr, Wait, child, offload, types::ElicitResult,
};
use mcp_http::{
    Endpoint, HttpConnector, Proxy,
    server::{HttpServer, Listener},
};
use mcp_provider::config::{Config, ServerConfig, Stdio};
use mcp_testkit::Watchdog;
use tempfile::NamedTempFile;

use crate::SERVER;

const LONG: Duration = Duration::from_secs(40);

/// The tests of `offload` take turns, since its pool is the process's.
static POOL: Mutex<()> = Mutex::new(());

fn connect(configure: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Client {
    let command = Command::new(SERVER).arg("smol").stdin_grace(LONG);
    Client::connect_with(child(command), |it| configure(it.probe_timeout(LONG))).unwrap()
}

fn echo(client: &Client, text: &str) -> String {
    client.call_tool("echo", Object::new().with("text", text)).wait().unwrap().text()
}

/// What some tests below start, by running this program again. It fails at once, or serves and then
/// takes a while to save its work.
#[test]
#[ignore = "a server for other tests"]
fn server() {
    let Ok(file) = std::env::var("SAVE_TO") else { return };
    if file.is_empty() {
        eprintln!("no key");
        std::process::exit(3);
    }
    std::process::Command::new(SERVER).arg("smol").status().unwrap();
    thread::sleep(Duration::from_millis(200));
    fs::write(file, "saved\n").unwrap();
}

const SERVE: [&str; 5] = ["--exact", "blocking::server", "--ignored", "--nocapture", "--quiet"];

fn saving_to(file: &Path) -> Command {
    Command::new(std::env::current_exe().unwrap()).args(SERVE).env("SAVE_TO", file)
}

#[test]
fn call_is_cancelled_from_another_thread_and_holds_up_no_other() {
    let _watchdog = Watchdog::start();
    let (client, token, (began, running)) = (connect(|it| it), CancelToken::new(), mpsc::channel());
    let call = client.call_tool("hold", ()).cancel_on(&token);
    let held = thread::spawn(|| call.on_progress(move |_| began.send(()).unwrap()).wait());
    running.recv().unwrap();
    assert_eq!(echo(&client, "beside"), "beside");
    token.cancel("enough");
    assert_eq!(held.join().unwrap().unwrap_err().cancellation().unwrap().reason, "enough");
    assert_eq!(client.call_tool("cancels", ()).wait().unwrap().text(), "1");
}

#[test]
fn wait_that_times_out_leaves_a_borrowed_call_running() {
    let _watchdog = Watchdog::start();
    let (client, (began, running)) = (connect(|it| it), mpsc::channel());
    let mut call = client.call_tool("hold", ()).on_progress(move |_| began.send(()).unwrap());
    assert!((&mut call).wait_timeout(Duration::ZERO).is_none());
    while running.try_recv().is_err() {
        assert!((&mut call).wait_timeout(Duration::from_millis(5)).is_none());
    }
    client.call_tool("release", ()).wait().unwrap();
    assert_eq!(call.wait_timeout(Duration::MAX).unwrap().unwrap().text(), "done");
}

#[test]
fn death_is_noticed_and_the_next_call_gets_a_fresh_server() {
    let _watchdog = Watchdog::start();
    let client = connect(|it| it);
    let mut events = client.events();
    echo(&client, "");
    let error = client.call_tool("die", ()).wait().unwrap_err();
    assert_eq!(error.delivery(), Delivery::MaybeExecuted);
    while !matches!(events.next().wait().unwrap(), Event::Down(_)) {}
    assert_eq!(client.call_tool("echoes", ()).wait().unwrap().text(), "0");
}

#[test]
fn failed_connect_has_the_status_and_the_last_words() {
    let _watchdog = Watchdog::start();
    let command = saving_to(Path::new("")).drain_grace(LONG);
    let error = Client::connect(child(command.stderr(Stderr::discard()))).unwrap_err();
    assert_eq!((error.exit(), error.stderr_tail()), (Some(Exit::Code(3)), Some("no key\n")));
}

#[test]
fn offloaded_handler_blocks_and_makes_calls_while_the_client_goes_on() {
    let (_watchdog, _turn) = (Watchdog::start(), POOL.lock());
    for era in [Era::Modern, Era::Legacy] {
        let (gate, own) = (Arc::new(Barrier::new(2)), Arc::new(OnceLock::<Client>::new()));
        let shared = (gate.clone(), own.clone());
        let client = connect(|it| {
            it.era(era).on_elicit(move |_| {
                let (gate, own) = shared.clone();
                offload(move || {
                    gate.wait();
                    gate.wait();
                    assert_eq!(echo(own.get().unwrap(), "within"), "within");
                    Ok(ElicitResult::accept(Object::new()))
                })
            })
        });
        own.set(client.clone()).unwrap();
        let call = client.call_tool("ask", ());
        let asking = thread::spawn(|| call.wait());
        gate.wait();
        assert_eq!(echo(&client, "beside"), "beside");
        gate.wait();
        assert_eq!(asking.join().unwrap().unwrap().text(), "true");
        client.close().wait();
    }
}

#[test]
fn work_that_finds_the_pool_full_waits_and_is_freed_when_dropped() {
    let (_watchdog, _turn) = (Watchdog::start(), POOL.lock());
    let gate = Arc::new(RwLock::new(()));
    let shut = gate.write().unwrap();
    let start = || {
        let gate = gate.clone();
        let mut work = Box::pin(offload(move || gate.read().is_ok()));
        assert!((&mut work).wait_timeout(Duration::ZERO).is_none());
        work
    };
    let running: Vec<_> = (0..256).map(|_| start()).collect();
    let waiting = start();
    drop(start());
    assert_eq!(Arc::strong_count(&gate), 1 + 256 + 1);
    drop(shut);
    assert!(running.into_iter().chain([waiting]).all(Wait::wait));
}

#[test]
fn handler_that_waits_on_the_clients_thread_fails_only_its_call() {
    let _watchdog = Watchdog::start();
    let client = connect(|it| it.on_elicit(async |_| std::future::pending().wait()));
    let error = client.call_tool("ask", ()).wait().unwrap_err();
    assert!(error.to_string().contains("panicked"), "{error}");
    assert_eq!(echo(&client, "after"), "after");
}

#[test]
fn handler_that_drops_the_last_clone_closes_the_client() {
    let _watchdog = Watchdog::start();
    let last = Arc::new(Mutex::new(None));
    let held = last.clone();
    let client = connect(|it| {
        it.on_elicit(move |_| {
            drop(held.lock().unwrap().take());
            std::future::pending()
        })
    });
    let (call, closed) = (client.call_tool("ask", ()), client.closed());
    *last.lock().unwrap() = Some(client);
    assert_eq!(call.wait().unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(closed.wait().exit, Some(Exit::Code(0)));
}

#[test]
fn drop_of_the_last_clone_returns_once_the_server_has_ended_in_order() {
    let _watchdog = Watchdog::start();
    let file = NamedTempFile::new().unwrap().into_temp_path();
    let command = saving_to(&file).stdin_grace(LONG);
    let client = Client::connect(child(command)).unwrap();
    drop(client.clone());
    assert_eq!(echo(&client, "open"), "open");
    drop(client);
    assert_eq!(fs::read_to_string(&file).unwrap(), "saved\n");
}

#[test]
fn provider_calls_a_tool_and_its_drop_waits_for_the_shutdown() {
    let _watchdog = Watchdog::start();
    let file = NamedTempFile::new().unwrap().into_temp_path();
    let own = Stdio::new(std::env::current_exe().unwrap().to_str().unwrap()).with_args(SERVE);
    let server = ServerConfig::new(own.with_env("SAVE_TO", file.to_str().unwrap()));
    let config = Config::default().with("far", server);
    let provider = Provider::start_with(&config, |it| it.shutdown_timeout(LONG)).unwrap();
    provider.wait_all(LONG).wait().unwrap();
    let registry = provider.registry();
    assert!(registry.list().wait().iter().any(|tool| tool.name == "far__echo"));
    let call = || registry.call("far__echo", Object::new().with("text", "hi")).wait();
    assert_eq!(call().unwrap().text(), "hi");
    drop(provider);
    assert_eq!(fs::read_to_string(&file).unwrap(), "saved\n");
    assert_eq!(call().unwrap_err().kind(), ErrorKind::Closed);
}

#[test]
fn client_reaches_an_http_server() {
    let _watchdog = Watchdog::start();
    let (server, listener) = (mcp_driver::Server::new("s", "1"), Listener::smol(0).unwrap());
    server.raw_tool("echo", async |_: mcp_driver::Call, _: Object| Ok("hi"));
    let endpoint = Endpoint::new(&format!("http://{}/mcp", listener.local_addr().unwrap()));
    let http = HttpServer::new(&server, mcp_driver::Smol::default());
    let _serving = smol::spawn(async move { http.serve(listener).await });
    let connector = HttpConnector::smol(endpoint.unwrap()).proxy(Proxy::none());
    assert_eq!(echo(&Client::connect(connector).unwrap(), "hi"), "hi");
}
