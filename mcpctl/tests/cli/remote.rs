//! The options for a server that is reached over HTTP.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::{Command, Stdio},
};

fn mcpctl(words: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcpctl"));
    command.args(words).stdin(Stdio::null()).stderr(Stdio::piped());
    command
}

#[test]
fn headers_reach_the_server_and_stay_out_of_the_error_and_the_trace() {
    let _watchdog = mcp_testkit::Watchdog::start();
    for runtime in ["tokio", "smol"] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/mcp?key=secret-query", listener.local_addr().unwrap());
        let child = mcpctl(&["list", "--trace", "--runtime", runtime, "--url", &url])
            .args(["--header", "Authorization: Bearer secret-token", "--header", "X-At:a:b"])
            .spawn()
            .unwrap();

        let mut socket = listener.accept().unwrap().0;
        let lines = BufReader::new(&socket).lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let refusal = "HTTP/1.1 401 Unauthorized\r\ncontent-length: 16\r\n\r\nbad secret-token";
        socket.write_all(refusal.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();

        for line in [
            "POST /mcp?key=secret-query HTTP/1.1",
            "authorization: Bearer secret-token",
            "x-at: a:b",
        ] {
            assert!(head.iter().any(|it| it == line), "{head:?}");
        }
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(stderr.contains("401 Unauthorized: bad") && !stderr.contains("secret"), "{stderr}");
        assert_eq!(output.status.code(), Some(1));
    }
}

#[test]
fn wrong_options_are_named_before_anything_is_sent() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let here = listener.local_addr().unwrap();
    for (line, words) in [
        ("login --device".to_owned(), "--url"),
        ("list".to_owned(), "`-- COMMAND`, `--url URL`"),
        (format!("list --url {here}"), "http://"),
        (format!("list --url http://{here} --header secret"), "Name: value"),
        (format!("list --url http://me:secret@{here}"), "user name"),
        (format!("list --url http://{here} --header Authorization:secret --scope a"), "no use for"),
        (format!("login --url http://{here} --auth-param audience"), "NAME=VALUE"),
        (format!("login --url http://{here} --auth-param state=1"), "`state` cannot"),
        (format!("logout --url http://{here} --timeout 5"), "no use for --timeout"),
        (
            format!("list --url http://{here} --resource https://other.example"),
            "--resource is wrong",
        ),
        (
            format!("list --url http://{here} --tune max_page=1"),
            "--tune max_page: is not a setting",
        ),
        (format!("list --url http://{here} --tune kill_grace=1"), "no use to an HTTP server"),
        (format!("list --url http://{here} --client-id a --workload-token-file f"), "--issuer"),
        (format!("list --url http://{here} --no-oauth --scope a"), "cannot be used with"),
        ("list --config a.json --header a:secret".to_owned(), "need --server NAME"),
        ("login --config a.json".to_owned(), "--server NAME"),
        ("list --scope a -- server".to_owned(), "cannot be used with"),
        ("list --header a:b -- server".to_owned(), "cannot be used with"),
    ] {
        let output = mcpctl(&line.split(' ').collect::<Vec<_>>()).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && stderr.contains(words), "{line}: {stderr}");
        assert!(!stderr.contains("secret"), "{stderr}");
    }
    assert!(listener.accept().is_err());
}

#[test]
fn advice_names_the_flag_and_not_the_librarys_setting() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", silent.local_addr().unwrap());
    let output = mcpctl(&["list", "--timeout", "0.05", "--url", &url]).output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(stderr.contains("raise --timeout") && !stderr.contains("_timeout"), "{stderr}");
}

#[test]
fn the_proxy_of_a_flag_is_used_and_a_header_can_be_given_twice() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = format!("http://{}", listener.local_addr().unwrap());
    let child = mcpctl(&["list", "--url", "http://mcp.invalid/mcp", "--proxy", &proxy])
        .args(["--header", "X-Key: secret-one", "--header", "x-key: secret-two"])
        .spawn()
        .unwrap();
    let mut socket = listener.accept().unwrap().0;
    let lines = BufReader::new(&socket).lines().map(Result::unwrap);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    socket.write_all(b"HTTP/1.1 407 No\r\ncontent-length: 14\r\n\r\nbad secret-one").unwrap();
    let stderr = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert_eq!(head[0], "POST http://mcp.invalid/mcp HTTP/1.1");
    assert!(head.contains(&"x-key: secret-one, secret-two".into()), "{head:?}");
    assert!(stderr.contains("407") && !stderr.contains("secret"), "{stderr}");
}
