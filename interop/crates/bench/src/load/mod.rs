//! The neutral load generator. It uses no MCP library, and checks every reply.

mod http;
mod process;
mod stdio;

use std::{
    io::Read,
    time::{Duration, Instant},
};

use bench_work::{Sample, Stopwatch};

use self::process::Running;
use crate::{
    Outcome,
    cells::{Cell, FLOOR, Program, Role},
    work::{FIRST_ID, Template, wrong},
};

/// What a stdio server costs apart from its calls.
pub struct Footprint {
    pub first_result: Duration,
    pub peak_kib: f64,
    /// What it has at the end apart from the pages of its code, which has other roles in it too.
    pub anonymous_kib: f64,
}

/// Starts `program`, has it do `cell` for `duration`, and ends it.
pub fn turn(program: Program, runtime: &str, cell: &Cell, duration: Duration) -> Outcome<Sample> {
    let cell = &Cell { is_legacy: cell.is_legacy || program.falls_back(cell), ..*cell };
    let mut words = program.command(cell.role, runtime, cell);
    match cell.role {
        Role::Stdio => Running::with(&words, |it| Ok(stdio::drive(it, cell, duration)?.0)),
        Role::Http => Running::with(&words, |it| http::drive(it, cell, duration)),
        Role::Client => {
            let numbers = [cell.in_flight, cell.work.size(), duration.as_millis() as usize];
            words.extend(numbers.map(|it| it.to_string()));
            words.extend(FLOOR.command(Role::Stdio, FLOOR.name, cell));
            Running::with(&words, |client| {
                let mut text = String::new();
                client.output.read_to_string(&mut text).map_err(stopped)?;
                Sample::parse(&text).ok_or_else(|| "it ended without a result".into())
            })
        }
    }
}

pub fn footprint(program: Program, runtime: &str, cell: &Cell) -> Outcome<Footprint> {
    Running::with(&program.command(Role::Stdio, runtime, cell), |server| {
        let (_, first_result) = stdio::drive(server, cell, Duration::from_millis(20))?;
        let (peak_kib, anonymous_kib) = (server.kib("VmHWM:")?, server.kib("RssAnon:")?);
        Ok(Footprint { first_result, peak_kib, anonymous_kib })
    })
}

fn stopped(error: std::io::Error) -> String {
    format!("it stopped ({error})")
}

/// The timed calls of one turn. The first reply has been parsed and checked; each later one must
/// have the same bytes but for its id, which is quick enough to leave the cores to the server.
struct Calls {
    reply: Template,
    /// When each call after the first was sent, until it is answered.
    sent: Vec<Option<Instant>>,
    times: Vec<Duration>,
    stopwatch: Stopwatch,
}

impl Calls {
    fn start(cell: &Cell, first_reply: Vec<u8>, duration: Duration) -> Outcome<Self> {
        cell.work.check(&first_reply, cell.is_legacy)?;
        let (reply, stopwatch) = (Template::new(first_reply), Stopwatch::start(duration));
        Ok(Self { reply, sent: Vec::new(), times: Vec::new(), stopwatch })
    }

    /// Whether the turn goes on. It lasts until one call has been answered, however slowly.
    fn is_running(&self, now: Instant) -> bool {
        self.times.is_empty() || self.stopwatch.is_running(now)
    }

    /// The id of a new call.
    fn send(&mut self, now: Instant) -> usize {
        self.sent.push(Some(now));
        FIRST_ID + self.sent.len()
    }

    /// The id of the call that `reply` answers, rightly and for the first time.
    fn receive(&mut self, reply: &[u8], now: Instant) -> Outcome<usize> {
        let answered = self.reply.id_of(reply).and_then(|id| {
            let sent = self.sent.get_mut(id.checked_sub(FIRST_ID + 1)?)?.take()?;
            self.times.push(now - sent);
            Some(id)
        });
        answered.ok_or_else(|| wrong(reply))
    }

    fn stop(self) -> Sample {
        self.stopwatch.stop(self.times)
    }
}
