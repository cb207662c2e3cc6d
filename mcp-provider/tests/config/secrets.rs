//! Printing a config shows no secret, and cannot drive a terminal.

use mcp_provider::config::{Config, ServerConfig, Stdio};

use crate::{TOKEN, entry, parse};

#[test]
fn secret_is_printed_nowhere() {
    let anywhere = [
        r#""command": "x", "env": {"A": "%"}"#,
        r#""command": "x", "args": ["--api-key", "%"]"#,
        r#""command": "x", "args": ["--dsn=%"]"#,
        r#""command": "x", "args": ["-e", "A=%"]"#,
        r#""command": "x", "args": ["--header", "X-A: %"]"#,
        r#""command": "x", "args": ["-c", "run Authorization: Bearer %"]"#,
        r#""command": "x", "args": ["postgres://me:%@db.example/a"]"#,
        r#""command": "x", "args": ["postgres://me:a/%@db.example/a"]"#,
        r#""command": "x", "args": ["me:%@db.example"]"#,
        r#""command": "x", "args": ["A=two %"]"#,
        r#""command": "x", "args": ["{'a':'b','c':'%'}"]"#,
        r#""command": "x", "args": ["{ 'a': 'b', 'c': '%' }"]"#,
        r#""command": "x --token %""#,
        r#""url": "https://me:%@a.example/""#,
        r#""url": "https://a.example/?k=%""#,
        r#""url": "https://a.example/", "headers": {"A": "Bearer %"}"#,
        r#""url": "https://a.example/", "oauth": {"clientSecret": "%"}"#,
    ];
    let from_a_variable =
        [r#""command": "%", "args": ["a%b"], "cwd": "%""#, r#""url": "https://%.example/%/mcp""#];
    let literal = anywhere.iter().map(|fields| fields.replace('%', TOKEN));
    let expanded = anywhere.iter().chain(&from_a_variable).map(|f| f.replace('%', "${TOKEN}"));
    for fields in literal.chain(expanded) {
        let server = entry(&format!("{{{fields}}}")).expect(&fields);
        let printed = format!("{server:?} {server:#?} {}", server.transport);
        assert!(!printed.contains("sesame"), "{fields}: {printed}");
    }
}

#[test]
fn fault_quotes_no_secret() {
    for fields in [
        r#""url": "${TOKEN}""#,
        r#""url": "https://a.example/ open-sesame""#,
        r#""url": "https://a.example/", "headers": {"A: open-sesame": ""}"#,
        r#""url": "https://a.example/", "bearer_token_env_var": "open-sesame""#,
        r#""command": "x", "env": {"A=open-sesame": ""}"#,
        r#""command": "x", "envFile": "${TOKEN}""#,
        r#""command": "x", "args": "--key open-sesame""#,
    ] {
        let error = entry(&format!("{{{fields}}}")).expect_err(fields);
        assert!(!format!("{error} {error:?}").contains("sesame"), "{error}");
    }
    let error = parse("f.toml", "key = open-sesame").unwrap_err();
    assert!(!format!("{error} {error:?}").contains("sesame"), "{error}");
}

#[test]
fn what_is_no_secret_stays_readable() {
    for (fields, shown) in [
        (
            r#""command": "npx", "args": ["-y", "@scope/server-filesystem@1.2", "${userHome}/a"]"#,
            "npx -y @scope/server-filesystem@1.2 /home/me/a",
        ),
        (r#""command": "x", "args": ["--token", "t", "--port", 1]"#, "x --token *** --port 1"),
        (r#""url": "https://a.example:8443/@me/mcp?k=v""#, "https://a.example:8443/@me/mcp?***"),
        (r#""url": "https://a.example/${TOKEN}/mcp""#, "https://a.example/${TOKEN}/mcp"),
        (r#""url": "https://a.example/s/a1b2c3d4e5f6a7b8/mcp""#, "https://a.example/s/***/mcp"),
    ] {
        assert_eq!(entry(&format!("{{{fields}}}")).unwrap().transport.to_string(), shown);
    }
}

#[test]
fn text_from_a_server_loses_the_secrets_of_its_config() {
    let text =
        r#"{"command": "x", "args": ["${TOKEN}"], "env": {"A": "db://me:hunter2@h", "B": 1}}"#;
    let stderr = format!("bad key {TOKEN}\r\n1 login as hunter2\x1b[2J");
    assert_eq!(entry(text).unwrap().redact(&stderr), "bad key ***\n1 login as ***\\u{1b}[2J");
    let text = r#"{"url": "http://a.example?k=hunter2", "headers": {"A": "Bearer hunter3"}}"#;
    assert_eq!(entry(text).unwrap().redact("hunter2, hunter3"), "***, ***");
}

#[test]
fn a_secret_of_several_lines_is_found_in_an_error_that_has_marked_them() {
    let server = entry(r#"{"command": "x", "env": {"KEY": "first line\nsecond line\n"}}"#).unwrap();
    let error = mcp_provider::RpcError::internal("bad first line\nsecond line!");
    assert_eq!(server.redact(&error.to_string()), "bad ***! (code -32603)");
}

#[test]
fn control_characters_are_escaped() {
    let text = r#"{"mcpServers": {"a\u001b[2J": {"command": "x"},
        "b": {"command": "${env:\u009b\u202e}"}, "c": {"command": "x", "args": ["\u001b[2J"]}}}"#;
    let config = parse("\x07.json", text).unwrap();
    let config = config.merge(Config::default().with("\x1b", ServerConfig::new(Stdio::new("x"))));
    assert_eq!(config.faults().count(), 3);
    for (name, entry) in config.iter() {
        let shown = entry.server().map_or_else(ToString::to_string, |s| s.transport.to_string());
        let printed = format!("{name} {shown} {entry:?}");
        assert!(printed.chars().all(|c| matches!(c, ' '..='~')), "{printed:?}");
    }
}
