//! Load on an HTTP server, with one HTTP/1.1 connection for each call in flight.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    time::{Duration, Instant},
};

use bench_work::Sample;
use memchr::memmem;
use rustix::{
    buffer::spare_capacity,
    event::epoll::{self, CreateFlags, EventData, EventFlags},
};

use super::{Calls, Running, stopped};
use crate::{
    Outcome,
    cells::Cell,
    wire::{Buffer, header},
    work::{self, LEGACY, MODERN, Template, wrong},
};

pub fn drive(server: &mut Running, cell: &Cell, duration: Duration) -> Outcome<Sample> {
    let mut url = String::new();
    BufReader::new(&mut server.output).read_line(&mut url).map_err(stopped)?;
    let url = url.trim_end().strip_prefix("http://").and_then(|rest| rest.split_once('/'));
    let (address, path) = url.ok_or("it printed no URL")?;

    let poller = epoll::create(CreateFlags::CLOEXEC).unwrap();
    let (mut callers, mut first_reply) = (Vec::new(), Vec::new());
    for index in 0..cell.in_flight as u64 {
        let mut connection = Connection::open(address, path)?;
        let request = connection.prepare(cell)?;
        let (_, reply) = connection.exchange(&request)?;
        if index > 0 && reply != first_reply {
            return Err(wrong(&reply));
        }
        first_reply = reply;
        epoll::add(&poller, &connection.socket, EventData::new_u64(index), EventFlags::IN).unwrap();
        callers.push(Caller { connection, request: Template::new(request), awaited: 0 });
    }

    let mut calls = Calls::start(cell, first_reply, duration)?;
    callers.iter_mut().try_for_each(|caller| caller.send(&mut calls, Instant::now()))?;
    let mut events = Vec::with_capacity(callers.len());
    while calls.is_running(Instant::now()) {
        if let [only] = &mut callers[..] {
            only.read(&mut calls)?;
            continue;
        }
        // Replies are taken as they come, so that a slow one does not add to the others' times.
        epoll::wait(&poller, spare_capacity(&mut events), None).map_err(|it| stopped(it.into()))?;
        for event in events.drain(..) {
            let data = event.data;
            callers[data.u64() as usize].read(&mut calls)?;
        }
    }
    Ok(calls.stop())
}

/// A connection that always has one call in flight.
struct Caller {
    connection: Connection,
    request: Template,
    awaited: usize,
}

impl Caller {
    fn send(&mut self, calls: &mut Calls, now: Instant) -> Outcome<()> {
        self.awaited = calls.send(now);
        self.connection.socket.write_all(self.request.with_id(self.awaited)).map_err(stopped)
    }

    /// Reads once. If that completes the reply, checks it and sends the next call.
    fn read(&mut self, calls: &mut Calls) -> Outcome<()> {
        let Connection { socket, buffer, .. } = &mut self.connection;
        buffer.fill(socket).map_err(stopped)?;
        let Some((head, body)) = buffer.http() else { return Ok(()) };
        let (reply, now) = (message(head, body)?, Instant::now());
        if calls.receive(reply, now)? != self.awaited {
            return Err("it replied on the wrong connection".into());
        }
        if calls.is_running(now) { self.send(calls, now) } else { Ok(()) }
    }
}

struct Connection {
    socket: TcpStream,
    buffer: Buffer,
    /// The start of each request.
    head: String,
}

impl Connection {
    fn open(address: &str, path: &str) -> Outcome<Self> {
        let socket = TcpStream::connect(address).map_err(stopped)?;
        socket.set_nodelay(true).map_err(stopped)?;
        let head = format!(
            "POST /{path} HTTP/1.1\r\nhost: {address}\r\ncontent-type: application/json\r\n\
             accept: application/json, text/event-stream\r\n"
        );
        Ok(Self { socket, buffer: Buffer::default(), head })
    }

    /// Makes the handshake, if the era has one, and gives the first request of the workload.
    fn prepare(&mut self, cell: &Cell) -> Outcome<String> {
        if cell.is_legacy {
            let (head, reply) = self.exchange(&self.post(&work::initialize()))?;
            work::check_initialize(&reply)?;
            self.add_header("mcp-protocol-version", LEGACY);
            if let Some(session) = header(&head, "\r\nmcp-session-id: ") {
                self.add_header("mcp-session-id", session);
            }
            self.exchange(&self.post(work::INITIALIZED))?;
        } else {
            self.add_header("mcp-protocol-version", MODERN);
            self.add_header("mcp-method", cell.work.method());
            if let Some(tool) = cell.work.tool() {
                self.add_header("mcp-name", tool);
            }
        }
        Ok(self.post(&cell.work.request(cell.is_legacy)))
    }

    fn add_header(&mut self, name: &str, value: &str) {
        self.head += &format!("{name}: {value}\r\n");
    }

    fn post(&self, body: &str) -> String {
        format!("{}content-length: {}\r\n\r\n{body}", self.head, body.len())
    }

    /// The head of the response, and its message.
    fn exchange(&mut self, request: &str) -> Outcome<(Vec<u8>, Vec<u8>)> {
        self.socket.write_all(request.as_bytes()).map_err(stopped)?;
        loop {
            self.buffer.fill(&mut self.socket).map_err(stopped)?;
            if let Some((head, body)) = self.buffer.http() {
                return Ok((head.to_vec(), message(head, body)?.to_vec()));
            }
        }
    }
}

/// The message in a successful response: its body, or the last event of its stream.
fn message<'a>(head: &[u8], body: &'a [u8]) -> Outcome<&'a [u8]> {
    if !head.starts_with(b"HTTP/1.1 20") {
        return Err(wrong(&[&head[..head.len().min(13)], body].concat()));
    }
    if body.is_empty() || body.starts_with(b"{") {
        return Ok(body);
    }
    let start = memmem::rfind(body, b"data: {").ok_or_else(|| wrong(body))? + "data: ".len();
    let line = &body[start..];
    Ok(&line[..memchr::memchr2(b'\r', b'\n', line).unwrap_or(line.len())])
}
