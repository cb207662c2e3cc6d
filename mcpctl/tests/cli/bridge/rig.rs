//! A running bridge, with a server behind it and clients before it.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use mcp_driver::{Client, ClientBuilder, Era, Object, Smol, Step, types::*};
use mcp_http::{
    Endpoint, HttpConnector,
    server::{HttpServer, Listener},
};
#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process};

use super::behind;

pub(super) const ERAS: [Era; 2] = [Era::Legacy, Era::Modern];
const MCPCTL: &str = env!("CARGO_BIN_EXE_mcpctl");

#[derive(Clone, Copy, Debug)]
pub(super) struct Setup {
    pub(super) front: Era,
    pub(super) back: Era,
    pub(super) serves_http: bool,
}

/// Runs a test in both directions, for each pairing of eras, on both runtimes.
pub(super) fn everywhere(test: impl AsyncFn(Setup, &Client)) {
    everywhere_as(|era| person(era, "me"), test);
}

pub(super) fn everywhere_as(
    client: impl Fn(Era) -> ClientBuilder,
    test: impl AsyncFn(Setup, &Client),
) {
    for runtime in ["tokio", "smol"] {
        for (front, back) in ERAS.into_iter().flat_map(|front| ERAS.map(|back| (front, back))) {
            for serves_http in [true, false] {
                let setup = Setup { front, back, serves_http };
                eprintln!("{setup:?} on {runtime}");
                run(async {
                    let builder = client(front).log_level(LogLevel::Error);
                    if serves_http {
                        let bridge = Bridge::start(back, &["--runtime", runtime, "--one-client"]);
                        test(setup, &bridge.connect(builder).await).await;
                    } else {
                        let (url, _serving) = remote(back);
                        let command = mcp_driver::Command::new(MCPCTL)
                            .args(["bridge", "--runtime", runtime, "--url", &url])
                            .env("MCPCTL_TOKENS", "/nonexistent/tokens");
                        let client = builder.connect(mcp_stdio_smol::child(command)).await.unwrap();
                        test(setup, &client).await;
                        let report = client.close().await;
                        assert_eq!(report.ended_by, Some(Step::CloseStdin));
                        assert!(report.to_string().contains("status 0"), "{report}");
                    }
                });
            }
        }
    }
}

pub(super) fn run(test: impl Future<Output = ()>) {
    let _watchdog = mcp_testkit::Watchdog::start();
    smol::block_on(test);
}

/// A client that answers a form with its own name and the question.
pub(super) fn person(era: Era, name: &'static str) -> ClientBuilder {
    Client::builder().era(era).roots(move || vec![Root::new(format!("file:///{name}"))]).on_elicit(
        move |form| async move {
            Ok(ElicitResult::accept(Object::new().with("said", format!("{name}:{}", form.message))))
        },
    )
}

/// The URL of a server in this process, and the task that serves it.
fn remote(era: Era) -> (String, smol::Task<()>) {
    let listener = Listener::smol(0).unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let endpoint = HttpServer::new(&behind::server(era), Smol::default());
    (url, smol::spawn(async move { endpoint.serve(listener).await.unwrap() }))
}

/// A bridge that serves a child over HTTP.
pub(super) struct Bridge {
    process: Child,
    pub(super) url: String,
}

impl Bridge {
    pub(super) fn start(back: Era, options: &[&str]) -> Self {
        let (era, program) = (format!("SERVER_ERA={back}"), std::env::current_exe().unwrap());
        let start = ["--env", &era, "--", program.to_str().unwrap()];
        let test = ["--exact", "bridge::behind::on_stdio", "--ignored", "--nocapture", "--quiet"];
        Self::with(&[options, &start, &test].concat())
    }

    pub(super) fn with(words: &[&str]) -> Self {
        let mut process = Command::new(MCPCTL)
            .arg("bridge")
            .args(words)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next();
        Self { process, url: url.expect("the bridge prints its URL").unwrap() }
    }

    pub(super) async fn connect(&self, builder: ClientBuilder) -> Client {
        builder.connect(HttpConnector::smol(Endpoint::new(&self.url).unwrap())).await.unwrap()
    }

    /// Gives its exit status and its stderr.
    #[cfg(unix)]
    pub(super) fn end(mut self, signal: Signal) -> (Option<i32>, String) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
        let stderr = std::io::read_to_string(self.process.stderr.take().unwrap()).unwrap();
        (self.process.wait().unwrap().code(), stderr)
    }
}

/// Its keeper then ends the server.
impl Drop for Bridge {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
