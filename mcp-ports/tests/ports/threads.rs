//! The example of a client on threads, against real children.

use std::{process::Command, time::Duration};

use mcp_proto::{Object, Version, method, types::Implementation};
use mcp_session::{
    Delivery, Error, ErrorKind, Exit,
    client::{CallOptions, Options},
};

use crate::{
    SERVER,
    on_threads::{client::Client, tool_names},
};

fn client(words: &[&str], change: impl FnOnce(&mut Options)) -> Client {
    let (mut command, mut options) =
        (Command::new(words[0]), Options::new(Implementation::new("t")));
    command.args(&words[1..]);
    change(&mut options);
    Client::new(command, options)
}

fn call(client: &mut Client, tool: &str, text: &str) -> Result<String, Error> {
    let params =
        Object::new().with("name", tool).with("arguments", Object::new().with("text", text));
    let result = client.call(method::CALL_TOOL, params, CallOptions::default())?;
    Ok(result["content"][0]["text"].as_str().unwrap().into())
}

#[test]
fn example_lists_a_servers_tools() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let names = tool_names([SERVER, "smol"].into_iter().map(Into::into)).unwrap();
    assert!(names.contains(&"echo".into()), "{names:?}");
}

#[test]
fn call_whose_server_dies_may_have_run_and_the_next_gets_a_fresh_one_in_each_revision() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let large = "é\n".repeat(200_000);
    for version in Version::ALL {
        let mut client = client(&[SERVER, "tokio"], |options| options.versions = vec![*version]);
        assert!(call(&mut client, "echo", &large).unwrap() == large);
        let error = call(&mut client, "die", "").unwrap_err();
        assert_eq!(
            (error.kind(), error.delivery()),
            (ErrorKind::Disconnected, Delivery::MaybeExecuted)
        );
        assert_eq!(call(&mut client, "echoes", "").unwrap(), "0");
    }
}

#[test]
fn call_that_times_out_is_cancelled_at_the_server() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let mut client = client(&[SERVER, "smol"], |_| {});
    call(&mut client, "echo", "").unwrap();
    let held = Object::new().with("name", "hold");
    let mut options = CallOptions::default();
    options.timeout = Some(Duration::from_millis(200));
    // On a busy machine the deadline can pass before the call has left.
    let mut attempts =
        (0..50).map(|_| client.call(method::CALL_TOOL, held.clone(), options.clone()).unwrap_err());
    let error = attempts.find(|error| error.delivery() != Delivery::NotSent).unwrap();
    assert_eq!(error.kind(), ErrorKind::Timeout);
    assert_eq!(call(&mut client, "cancels", "").unwrap(), "1");
}

#[test]
fn server_that_cannot_start_is_named_with_its_status() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let error = call(&mut client(&["/no/such/program"], |_| {}), "echo", "").unwrap_err();
    assert!(error.kind() == ErrorKind::Connect && error.to_string().contains("/no/such/program"));

    let error =
        call(&mut client(&["sh", "-c", "echo noise; echo no key >&2; exit 3"], |_| {}), "echo", "")
            .unwrap_err();
    assert_eq!((error.exit(), error.delivery()), (Some(Exit::Code(3)), Delivery::NotSent));
    assert_eq!(error.stderr_tail(), Some("no key\n"));
}

#[cfg(target_os = "linux")]
#[test]
fn child_that_outstays_its_stdin_is_gone_after_the_drop() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let file = tempfile::NamedTempFile::new().unwrap();
    let script = r#"echo $$ >"$1"; "$0" smol; exec sleep 50"#;
    let mut client = client(&["sh", "-c", script, SERVER, file.path().to_str().unwrap()], |_| {});
    call(&mut client, "echo", "").unwrap();
    let process = format!("/proc/{}", std::fs::read_to_string(file.path()).unwrap().trim());
    assert!(std::fs::exists(&process).unwrap());
    drop(client);
    assert!(!std::fs::exists(&process).unwrap());
}

#[test]
fn descendant_is_asked_to_end_and_the_drop_waits_for_it() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let file = tempfile::NamedTempFile::new().unwrap();
    // The server starts once the descendant has set its trap.
    let script = r#"
        (trap 'echo asked >"$1"; exit' TERM; sleep 50 & echo ready >"$1"; wait) &
        until [ -s "$1" ]; do sleep 0.01; done
        exec "$0" smol"#;
    let mut client = client(&["sh", "-c", script, SERVER, file.path().to_str().unwrap()], |_| {});
    call(&mut client, "echo", "").unwrap();
    drop(client);
    assert_eq!(std::fs::read_to_string(file.path()).unwrap(), "asked\n");
}
