//! The server check, against servers that each have one fault and against sound ones.

use std::{path::Path, thread, time::Duration};

use axum::{Router, body::Bytes, http::StatusCode, routing::post};
use mcp_driver::{
    Call, Command, Connector, Dialer, Era, ErrorKind, Json, Object, Runtime as _, Tokio,
};
use mcp_http::{Endpoint, HttpConnector, server::HttpServer};
use mcp_testkit::{
    VirtualRuntime, Watchdog, pair,
    server_check::{Report, Rule, ServerCheck},
};
use mcp_tests::{Runtime, showcase};
use serde_json::json;

const WAIT: Duration = Duration::from_millis(1500);

/// Each fault of `broken`, with its rule and a part of the finding that shows the trigger.
const FAULTS: [(&str, Rule, &str); 21] = [
    ("prints-foreign-text", Rule::StdoutNoise, "日本語"),
    ("goodbye-on-term", Rule::StdoutNoise, r#""bye \u{1b}[2J" on stdout while it shut down"#),
    ("nap-outlasts-eof", Rule::IgnoresEof, r#"{"name":"nap""#),
    ("nap-blocks-term", Rule::IgnoresTerm, r#"{"name":"nap""#),
    ("worker-outlives-term", Rule::Survivor, "> SIGTERM"),
    ("daemon-at-the-bound", Rule::Survivor, "outside the group"),
    ("nap-fails-at-eof", Rule::DirtyExit, "status 3 after the end of its stdin"),
    ("null-is-fatal", Rule::Crash, "> null"),
    ("cancel-needs-a-number", Rule::Crash, "stderr | no number"),
    ("decodes-each-read", Rule::Crash, "in four pieces"),
    ("modern-blank-is-fatal", Rule::Crash, "2026-07-28): the server was ended by signal 6"),
    ("serves-four-lines-of-a-read", Rule::NoAnswer, "(id 11)"),
    ("wrong-type-is-dropped", Rule::NoAnswer, r#""arguments":{"limit":"?"}"#),
    ("zero-is-no-id", Rule::NoAnswer, "id 0 still has no answer"),
    ("late-cancel-is-answered", Rule::DoubleAnswer, "> the cancellation of id"),
    ("no-tags-no-count", Rule::OutputSchema, r#""tags":[]"#),
    ("union-at-the-top", Rule::InputSchema, "advice"),
    ("notification-is-answered", Rule::StrayAnswer, "notifications/example/unknown"),
    ("code-is-text", Rule::BadMessage, "no integer `code`"),
    ("progress-comes-last", Rule::BadProgress, r#""limit":1"#),
    ("nap-ignores-cancel", Rule::IgnoresCancel, "2026-07-28"),
];

fn quick() -> ServerCheck {
    ServerCheck::new().exit_timeout(WAIT)
}

fn checked(
    check: ServerCheck,
    runtime: &str,
    command: Command,
) -> Result<Report, mcp_driver::Error> {
    let runtime = Runtime::start(runtime);
    runtime.block_on(check.run(runtime.child(command)))
}

fn broken(fault: &str) -> Command {
    Command::new(env!("CARGO_BIN_EXE_broken")).arg(fault)
}

#[track_caller]
fn assert_clean(report: &Report, eras: usize) {
    assert!(report.findings.is_empty() && report.versions.len() == eras, "{report}");
}

/// The checks spend their time waiting, so they run side by side.
#[test]
fn each_fault_is_named_alone_and_sound_servers_pass() {
    let _watchdog = Watchdog::start();
    thread::scope(|scope| {
        for (index, (fault, rule, evidence)) in FAULTS.into_iter().enumerate() {
            let needs_signals = fault.ends_with("-term") || evidence.contains("signal");
            if (needs_signals && !cfg!(unix))
                || (rule == Rule::Survivor && !cfg!(target_os = "linux"))
            {
                continue;
            }
            scope.spawn(move || {
                // The faults take turns with the runtimes and the eras.
                let runtime = ["tokio", "smol"][index % 2];
                let check = match [Era::Legacy, Era::Modern][index / 2 % 2] {
                    _ if evidence.contains("2026-07-28") => quick(),
                    era => quick().era(era),
                };
                let check = if rule == Rule::NoAnswer { check.answer_timeout(WAIT) } else { check };
                let report = checked(check, runtime, broken(fault)).unwrap();
                let [finding] = &report.findings[..] else { panic!("{fault}: {report}") };
                let text = finding.to_string();
                assert!(finding.rule == rule && text.contains(evidence), "{fault}: {report}");
                let is_advice = matches!(rule, Rule::InputSchema | Rule::IgnoresCancel);
                assert_eq!(report.has_breach(), !is_advice, "{fault}: {report}");
                for pid in text.split("(pid ").skip(1).filter_map(|it| it.split([',', ')']).next())
                {
                    assert!(!Path::new("/proc").join(pid).exists(), "{fault} left {pid} behind");
                }
            });
        }
        scope.spawn(|| {
            let report = checked(quick(), "tokio", broken("sound")).unwrap();
            assert_clean(&report, 2);
            assert_eq!(Vec::from_iter(report.called.keys()), ["find", "nap"]);
            assert_eq!(Vec::from_iter(report.left_out.keys()), ["erase"]);
        });
        scope
            .spawn(|| assert_clean(&checked(quick(), "smol", broken("sound-but-odd")).unwrap(), 1));
        scope.spawn(|| {
            let report = checked(quick(), "smol", broken("name-steers-a-terminal")).unwrap();
            assert_eq!(Vec::from_iter(report.findings.iter().map(|it| it.rule)), [Rule::ToolName]);
            assert!(!report.has_breach() && !report.to_string().contains('\x1b'), "{report}");
        });
        for runtime in ["tokio", "smol"] {
            scope.spawn(move || {
                let command = Command::new(env!("CARGO_BIN_EXE_showcase")).arg(runtime);
                let check = with_showcase_calls(quick()).call("slow").call("chatter");
                assert_clean(&checked(check, runtime, command).unwrap(), 2);
            });
        }
    });
}

fn with_showcase_calls(check: ServerCheck) -> ServerCheck {
    let tools = ["content", "count", "fail", "interview", "job", "mirror", "primes", "sum"];
    tools.into_iter().fold(check, ServerCheck::call)
}

#[test]
fn tool_that_is_not_read_only_is_called_only_when_named_and_only_as_given() {
    let _watchdog = Watchdog::start();
    let quick = || ServerCheck::new().era(Era::Modern).exit_timeout(WAIT / 2);
    let check = quick().call_with("erase", Object::new().with("dry_run", true));
    let report = checked(check, "smol", broken("")).unwrap();
    let [finding] = &report.findings[..] else { panic!("{report}") };
    assert!(finding.to_string().contains(r#"not read-only got {"dry_run":true}"#), "{report}");

    let child = Runtime::start("smol").child(broken("")).with_principal("someone");
    assert!(child.child_command().is_some());

    let error = checked(quick().call("erased"), "smol", broken("")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
}

/// A server that the check reaches in virtual time, so that the whole of it can be repeated.
fn simulated(seed: u64) -> Report {
    let runtime = VirtualRuntime::new();
    let (handle, other, server) = (runtime.handle(), runtime.handle(), showcase(|it| it));
    let dial = move |_| {
        let ((near, far), server) = (pair(handle.clone(), 61), server.clone());
        handle.spawn(Box::pin(async move { drop(server.serve(far).await) }));
        async { Ok(near) }
    };
    let check = with_showcase_calls(ServerCheck::new().seed(seed));
    runtime.block_on(check.run(Dialer::new(dial, move || other.clone()))).unwrap()
}

#[test]
fn our_server_passes_in_virtual_time_and_a_seed_repeats_its_run() {
    let report = simulated(7);
    assert_clean(&report, 2);
    assert!(report.notes.is_empty() && report.called["sum"] > 20, "{report}");
    assert_eq!(report.to_string(), simulated(7).to_string());
}

#[test]
fn link_that_closes_in_a_call_leaves_it_with_no_answer() {
    let runtime = VirtualRuntime::new();
    let (handle, other) = (runtime.handle(), runtime.handle());
    let dial = move |_| {
        let ((near, far), server) = (pair(handle.clone(), 61), showcase(|it| it));
        let (tell, told) = smol::channel::bounded::<()>(1);
        server.tool::<(), ()>("hang_up", move |_: Call, ()| {
            tell.close();
            std::future::pending()
        });
        let serve = async move { drop(server.serve(far).await) };
        handle.spawn(Box::pin(smol::future::or(
            async move { told.recv().await.unwrap_or(()) },
            serve,
        )));
        async { Ok(near) }
    };
    let check = ServerCheck::new().era(Era::Modern).call_with("hang_up", Object::new());
    let report = runtime.block_on(check.run(Dialer::new(dial, move || other.clone()))).unwrap();
    let [finding] = &report.findings[..] else { panic!("{report}") };
    assert!(finding.rule == Rule::NoAnswer && finding.message.contains("closed"), "{report}");
}

async fn over_http<F: Future<Output = std::io::Result<()>> + Send + 'static>(
    check: ServerCheck,
    serve: impl FnOnce(tokio::net::TcpListener) -> F,
) -> Report {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(serve(listener));
    let connector = HttpConnector::tokio(Endpoint::new(&url).unwrap());
    // A check can be given to another task.
    tokio::spawn(check.exit_timeout(WAIT / 4).run(connector.on(Tokio::current())))
        .await
        .unwrap()
        .unwrap()
}

#[tokio::test]
async fn our_http_server_passes() {
    let _watchdog = Watchdog::start();
    let http = HttpServer::new(&showcase(|it| it), Tokio::current());
    let serve =
        |listener| async move { http.serve_until(listener, std::future::pending::<()>()).await };
    let report = over_http(with_showcase_calls(ServerCheck::new()), serve).await;
    assert_clean(&report, 2);
    // Which tools count as slow depends on the machine's load.
    assert!(report.notes.iter().all(|it| it.contains("slow")), "{report}");
}

/// A legacy server whose tool gets the status that `status` gives for its text.
fn http_server(status: impl Fn(&str) -> StatusCode + Clone + Send + Sync + 'static) -> Router {
    let serve = move |body: Bytes| {
        let request: Json = String::from_utf8_lossy(&body).parse().unwrap_or_default();
        let schema = json!({ "type": "object", "properties": { "text": { "type": "string" } } });
        let tool =
            json!({ "name": "t", "inputSchema": schema, "annotations": { "readOnlyHint": true } });
        let result = json!({ "protocolVersion": "2025-11-25", "tools": [tool], "content": [] });
        let reply = Object::new().with("jsonrpc", "2.0").with("id", request["id"].clone());
        match status(request["params"]["arguments"]["text"].as_str().unwrap_or_default()) {
            _ if request["id"].is_null() => (StatusCode::ACCEPTED, String::new()),
            StatusCode::OK => (StatusCode::OK, reply.with("result", result).to_string()),
            other => (other, "no".into()),
        }
    };
    Router::new().route("/mcp", post(move |body| std::future::ready(serve(body))))
}

#[tokio::test]
async fn over_http_a_failure_is_no_answer_and_a_refusal_is_one() {
    let _watchdog = Watchdog::start();
    let router = http_server(|text| match text {
        "a" => StatusCode::BAD_REQUEST,
        " " => StatusCode::INTERNAL_SERVER_ERROR,
        _ => StatusCode::OK,
    });
    let report = over_http(ServerCheck::new(), |it| axum::serve(it, router).into_future()).await;
    let [finding] = &report.findings[..] else { panic!("{report}") };
    assert!(finding.rule == Rule::NoAnswer && finding.message.contains("500"), "{report}");
}

#[tokio::test]
async fn http_server_that_goes_away_has_crashed() {
    let _watchdog = Watchdog::start();
    let (tell, told) = smol::channel::bounded(1);
    let router = http_server(move |text| {
        (text == " ").then(|| tell.close());
        StatusCode::OK
    });
    let stop = async move { told.recv().await.unwrap_or(()) };
    let serve = |it| axum::serve(it, router).with_graceful_shutdown(stop).into_future();
    let report = over_http(ServerCheck::new(), serve).await;
    assert!(report.findings.iter().any(|it| it.rule == Rule::Crash), "{report}");
}
