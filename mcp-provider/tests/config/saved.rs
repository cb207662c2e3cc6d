//! Files as people and their tools really save them.

use mcp_provider::config::{Config, ErrorKind, ServerConfig, Stdio, Transport};

use crate::{FILES, entry, parse, reader};

#[test]
fn encoding_and_line_ends_change_nothing() {
    for (path, text) in FILES {
        let expected = Ok(parse(path, text).unwrap());
        let text = text.replace("\r\n", "\n");
        for (mark, end) in [("", "\r"), ("", "\r\n"), ("\u{feff}", "\n"), ("\u{feff}", "\r\n")] {
            let text = format!("{mark}{}", text.replace('\n', end));
            let utf16 = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
            for bytes in
                [text.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
            {
                assert_eq!(parse(path, bytes), expected, "{path} {mark:?} {end:?}");
            }
        }
    }
}

#[test]
fn values_of_a_neighbouring_type_are_read() {
    for (loose, strict) in [
        (r#""args": [8080, 1.10, true]"#, r#""args": ["8080", "1.10", "true"]"#),
        (r#""args": [12345678901234567890123]"#, r#""args": ["12345678901234567890123"]"#),
        (r#""args": "serve""#, r#""args": ["serve"]"#),
        (r#""disabled": "True", "toolTimeout": " 30""#, r#""enabled": false, "toolTimeout": 30"#),
        (r#""Args": ["a"], "env": [], "cwd": null"#, r#""args": ["a"]"#),
        (r#""autoApprove": [1], "_args": ["old"], "args": ["a"]"#, r#""args": ["a"]"#),
    ] {
        let read = |fields| entry(&format!(r#"{{"command": "x", {fields}}}"#)).unwrap();
        assert_eq!(read(loose), read(strict), "{loose}");
    }
}

#[test]
fn remote_entry_is_read_in_each_spelling_that_people_copy() {
    let expected = entry(r#"{"type": "http", "url": "https://a.example/me"}"#).unwrap();
    for fields in [
        r#""type": "streamableHttp", "url": "https://a.example/me""#,
        r#""transportType": "streamable-http", "url": "https://a.example/me""#,
        r#""transport": "streamable-http", "url": "https://a.example/me""#,
        r#""type": "http", "url": "https://a.example/me","#,
        r#""command": "", "type": "http", "url": "https://a.example/me""#,
        r#""type": "http", "url": "${UNSET:-https://a.example}/${USER}""#,
    ] {
        let read = entry(&format!("{{{fields}}}")).unwrap();
        let [Transport::Http(read), Transport::Http(expected)] =
            [&read.transport, &expected.transport]
        else {
            panic!("{fields}")
        };
        assert_eq!((read.url(), read.flavor()), (expected.url(), expected.flavor()), "{fields}");
    }
}

#[test]
fn snippet_that_was_pasted_after_the_document_is_an_error_at_its_line() {
    let error = parse("f.json", "{\"a\": 1}\n{\"mcpServers\": {}}").unwrap_err();
    assert!(error.kind() == ErrorKind::Syntax && error.to_string().contains("line 2, "), "{error}");
}

#[test]
fn entry_that_a_registry_wrote_or_that_lacks_what_its_host_demands_is_read() {
    let expected = Config::default().with("a/b", ServerConfig::new(Stdio::new("x")));
    let written = r#"{"servers": {"a/b": {"command": "x", "x-metadata": {"registry": {}}}}}"#;
    assert_eq!(parse("mcp.json", written), Ok(expected.clone()));
    let without_tools = r#"{"mcpServers": {"a/b": {"command": "x"}}}"#;
    assert_eq!(parse(".copilot/mcp-config.json", without_tools), Ok(expected));
}

#[test]
fn oauth_settings_lose_stray_spaces_and_decimal_points() {
    let read =
        |oauth| entry(&format!(r#"{{"url": "http://a.example", "oauth": {oauth}}}"#)).unwrap();
    assert_eq!(
        read(r#"{"clientId": " é ", "callbackPort": 8100.0}"#),
        read(r#"{"clientId": "é", "callbackPort": 8100}"#),
    );
}

#[test]
fn comment_key_among_the_servers_is_no_server() {
    let config = parse("f.json", r#"{"mcpServers": {"//": "ours", "_comment": ["a"]}}"#);
    assert_eq!(config, Ok(Config::default()));
}

fn with_env_file(content: &str) -> Config {
    let text = br#"{"servers": {"s": {"command": "x", "envFile": ".env"}}}"#;
    reader().parse_with("f.json", text, |_| Ok(content.into())).unwrap()
}

#[test]
fn env_file_has_quotes_and_comments_but_no_variables() {
    let content = "\u{feff}# keys\r\nexport A = b c # note\r\n\r\nB=\"x\\ny \\\"#\" # note\n\
                   C='$USER\n\\n'\nD=a#b=${USER}\nE=\n";
    let stdio = Stdio::new("x").with_env("A", "b c").with_env("B", "x\ny \"#");
    let stdio = stdio.with_env("C", "$USER\n\\n").with_env("D", "a#b=${USER}").with_env("E", "");
    assert_eq!(with_env_file(content), Config::default().with("s", ServerConfig::new(stdio)));
}

#[test]
fn broken_env_file_gives_the_line_but_not_its_text() {
    for line in ["hunter2", "B=\"hunter2", "B='a'hunter2"] {
        let config = with_env_file(&format!("A=b\n{line}"));
        let fault = config.faults().next().unwrap();
        assert_eq!((fault.kind(), fault.field()), (ErrorKind::Syntax, Some("envFile")));
        assert!(
            fault.to_string().contains(".env: line 2") && !fault.to_string().contains("hunter")
        );
    }
}
