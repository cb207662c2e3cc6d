//! The server in `lamp.rs`, which needs no `std`, with stdio for its serial port.
//!
//! `cargo build --example no_std && mcpctl call blink '{"times":2}' -- target/debug/examples/no_std`

extern crate alloc;

mod lamp;

use std::{
    io::{self, Read, Write},
    sync::mpsc::{self, Receiver},
    time::{Duration, Instant, SystemTime},
};

use mcp_proto::types::Implementation;
use mcp_session::{
    Time,
    server::{Options, Session, StateKey},
};

struct Desktop {
    started: (Time, Instant),
    stdin: Receiver<Option<Vec<u8>>>,
    is_lit: bool,
}

impl lamp::Board for Desktop {
    fn now(&self) -> Time {
        self.started.0 + self.started.1.elapsed()
    }

    fn read(&mut self, deadline: Option<Time>) -> Option<Vec<u8>> {
        let wait = deadline.map_or(Duration::MAX, |deadline| deadline.since(self.now()));
        self.stdin.recv_timeout(wait).unwrap_or(Some(Vec::new()))
    }

    /// As on a serial line, what nobody hears is lost.
    fn write(&mut self, bytes: &[u8]) {
        let _ = io::stdout().write_all(bytes);
    }

    fn toggle_lamp(&mut self) {
        self.is_lit = !self.is_lit;
        eprintln!("the lamp is {}", if self.is_lit { "on" } else { "off" });
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut key = [0; 32];
    getrandom::fill(&mut key).map_err(|error| error.to_string())?;
    let options = Options::new(Implementation::new("lamp").version("1"), StateKey::new(key));

    // The first sender stays, so that a wait after the end of stdin is still a wait.
    let (sender, stdin) = mpsc::sync_channel(1);
    let reader = sender.clone();
    std::thread::spawn(move || {
        let mut buffer = [0; 256];
        while let Ok(count @ 1..) = io::stdin().read(&mut buffer) {
            let _ = reader.send(Some(buffer[..count].to_vec()));
        }
        let _ = reader.send(None);
    });

    let started = (Time::ZERO + SystemTime::UNIX_EPOCH.elapsed()?, Instant::now());
    let mut board = Desktop { started, stdin, is_lit: false };
    lamp::serve(&mut Session::new(options.into(), None), &mut board);
    Ok(())
}
