//! A tokio runtime that was built without its time driver or its IO driver.

use std::{fmt::Display, time::Duration};

use mcp_driver::{Client, Delivery, ErrorKind, Server, Tokio};
use mcp_http::{
    Endpoint, HttpConnector, Proxy,
    http::Request,
    server::{HttpServer, Listener},
};
use mcp_provider::{
    Provider,
    config::{Config, ServerConfig, Stdio},
};
use mcp_stdio_tokio::{child, in_memory, streams};
use mcp_testkit::Watchdog;
use tokio::runtime::Builder;

use crate::fake::Fake;

fn run(enable: fn(&mut Builder) -> &mut Builder, test: impl Future<Output = ()>) {
    let _watchdog = Watchdog::start();
    enable(&mut Builder::new_current_thread()).build().unwrap().block_on(test);
}

#[track_caller]
fn assert_names(error: impl Display, remedy: &str) {
    assert!(error.to_string().contains(remedy), "{error}");
}

#[test]
fn without_timers_every_call_of_a_client_says_so_and_starts_nothing() {
    run(Builder::enable_io, async {
        let fake = Fake::new(&[]);
        assert_names(Client::connect(child(fake.command())).await.unwrap_err(), "`enable_time`");
        assert!(fake.journal().is_empty());

        let client = Client::builder().build(in_memory(&Server::new("any", "1")));
        for _ in 0..3 {
            let error = client.list_tools().await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            assert_eq!(error.delivery(), Delivery::NotSent);
            assert_names(error, "`enable_time`");
        }
        client.close().await;
    });
}

#[test]
fn without_timers_a_server_says_so() {
    run(Builder::enable_io, async {
        let server = Server::new("any", "1");
        let served = server.serve(streams(tokio::io::empty(), tokio::io::sink())).await;
        assert_names(served.unwrap_err(), "`enable_time`");

        let http = HttpServer::new(&server, Tokio::current());
        assert_names(http.serve(Listener::tokio(0).unwrap()).await.unwrap_err(), "`enable_time`");
        let response = http.handle(Request::new(String::new())).await;
        assert_eq!(response.status(), 500);
        let body = axum::body::to_bytes(axum::body::Body::new(response.into_body()), 1024).await;
        assert_names(String::from_utf8_lossy(&body.unwrap()), "`enable_time`");
    });
}

#[test]
fn without_timers_a_provider_says_so_and_starts_nothing() {
    run(Builder::enable_io, async {
        let fake = Fake::new(&[]);
        let words = fake.words();
        let server = ServerConfig::new(Stdio::new(&words[0]).with_args(&words[1..]));
        let provider = Provider::tokio().start(&Config::default().with("fake", server));
        assert_names(provider.wait_all(Duration::MAX).await.unwrap_err(), "`enable_time`");
        provider.shutdown().await;
        assert!(fake.journal().is_empty());
    });
}

#[test]
fn without_io_children_and_sockets_say_so_and_the_rest_works() {
    run(Builder::enable_time, async {
        let fake = Fake::new(&[]);
        let connected = Client::connect(child(fake.command())).await;
        // On Windows, threads serve a child's pipes.
        if cfg!(windows) {
            connected.unwrap().close().await;
        } else {
            assert_names(connected.unwrap_err(), "`enable_io`");
        }
        assert_names(Listener::tokio(0).unwrap_err(), "`enable_io`");

        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = Endpoint::new(&format!("http://{}", port.local_addr().unwrap())).unwrap();
        let connector = HttpConnector::tokio(endpoint).proxy(Proxy::none());
        assert_names(Client::connect(connector).await.unwrap_err(), "`enable_io`");

        Client::connect(in_memory(&Server::new("any", "1"))).await.unwrap().close().await;
    });
}
