//! Clients that speak plain HTTP to a port on loopback, and read only when they want to.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, TcpStream},
    time::Duration,
};

use mcp_http::http::Request;
use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub struct Http(u16);

/// A request's body, and its headers other than those that every request has.
pub struct Post(Vec<(&'static str, String)>, String);

/// A response that has not been read.
pub struct Reply(BufReader<TcpStream>);

impl Post {
    pub fn legacy(method: &str, params: Value) -> Self {
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        Self(Vec::new(), message.to_string())
    }

    pub fn initialize(capabilities: Value) -> Self {
        Self::legacy(
            "initialize",
            json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities }),
        )
    }

    pub fn modern(method: &str, mut params: Value) -> Self {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} },
            "io.modelcontextprotocol/logLevel": "debug",
        });
        let mut headers =
            vec![("mcp-protocol-version", "2026-07-28".into()), ("mcp-method", method.into())];
        headers.extend(params["name"].as_str().map(|name| ("mcp-name", name.into())));
        Self(headers, Self::legacy(method, params).1)
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::modern("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    pub fn listen(uris: impl Iterator<Item = String>) -> Self {
        let filter = json!({ "resourceSubscriptions": uris.collect::<Value>() });
        Self::modern("subscriptions/listen", json!({ "notifications": filter }))
    }

    pub fn get(session: String) -> Self {
        Self(vec![("mcp-session-id", session)], String::new())
    }

    pub fn body(&self) -> &str {
        &self.1
    }

    fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        let common = [
            ("content-type", "application/json"),
            ("accept", "application/json, text/event-stream"),
        ];
        common.into_iter().chain(self.0.iter().map(|(name, value)| (*name, &**value)))
    }
}

impl Http {
    pub fn at(url: &str) -> Self {
        let port = url.strip_prefix("http://127.0.0.1:").and_then(|it| it.strip_suffix("/mcp"));
        Self(port.expect(url).parse().unwrap())
    }

    pub fn url(self) -> String {
        format!("http://127.0.0.1:{}/mcp", self.0)
    }

    pub fn send(self, post: &Post) -> Reply {
        let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, self.0)).unwrap();
        socket.set_read_timeout(Some(crate::LIFETIME)).unwrap();
        socket.set_nodelay(true).unwrap();
        let (method, size) = (if post.1.is_empty() { "GET" } else { "POST" }, post.1.len());
        let headers: String =
            post.headers().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!(
            "{method} /mcp HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\
             content-length: {size}\r\n{headers}\r\n"
        );
        // A refusal can come before the end of the body.
        let _ =
            socket.write_all(head.as_bytes()).and_then(|()| socket.write_all(post.1.as_bytes()));
        Reply(BufReader::new(socket))
    }

    /// Sends as many of `count` calls as the server allows on each of some HTTP/2 connections whose
    /// windows are shut. They stay open, and silent, while the runtime that it gives is kept.
    pub fn clog(self, connections: usize, count: usize, post: &Post) -> tokio::runtime::Runtime {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let head =
            post.headers().fold(Request::post(self.url()), |head, it| head.header(it.0, it.1));
        let (head, body) = (head.body(()).unwrap(), bytes::Bytes::from(post.1.clone()));
        for _ in 0..connections {
            runtime.block_on(async {
                let socket =
                    tokio::net::TcpStream::connect((Ipv4Addr::LOCALHOST, self.0)).await.unwrap();
                let settings = h2::client::Builder::new().initial_window_size(0).clone();
                let (mut sender, connection) = settings.handshake(socket).await.unwrap();
                tokio::spawn(connection);
                let mut responses = Vec::new();
                for _ in 0..count {
                    let (response, mut stream) = sender.send_request(head.clone(), false).unwrap();
                    stream.send_data(body.clone(), true).unwrap();
                    responses.push(response);
                    sender = sender.ready().await.unwrap();
                }
                let mut heads = Vec::new();
                for response in responses {
                    heads.push(
                        tokio::time::timeout(Duration::from_secs(20), response).await.unwrap(),
                    );
                }
                tokio::spawn(async move {
                    let _unread = (sender, heads);
                    std::future::pending::<()>().await;
                });
            });
        }
        runtime
    }
}

impl Reply {
    /// Reads up to the line that has these words, and gives that line.
    pub fn until(&mut self, words: &str) -> String {
        let line = (&mut self.0).lines().map(Result::unwrap).find(|line| line.contains(words));
        line.unwrap_or_else(|| panic!("the response has no `{words}`"))
    }

    /// Reads all of it, and requires that it has one of these texts.
    pub fn has_one_of(mut self, texts: &[&str]) {
        let mut all = String::new();
        self.0.read_to_string(&mut all).unwrap();
        assert!(texts.iter().any(|text| all.contains(text)), "none of {texts:?} in {all:.900}");
    }
}
