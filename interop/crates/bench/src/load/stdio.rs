//! Load on a stdio server.

use std::{
    io::Write,
    time::{Duration, Instant},
};

use bench_work::Sample;

use super::{Calls, Running, stopped};
use crate::{
    Outcome,
    cells::Cell,
    wire::Buffer,
    work::{self, FIRST_ID, Template, Work},
};

/// The sample, and the time from the server's start to its first result.
pub fn drive(server: &mut Running, cell: &Cell, duration: Duration) -> Outcome<(Sample, Duration)> {
    let (mut buffer, text) = (Buffer::default(), cell.work.request(cell.is_legacy));
    if cell.is_legacy {
        work::check_initialize(&exchange(server, &mut buffer, &work::initialize())?)?;
        writeln!(server.input, "{}", work::INITIALIZED).map_err(stopped)?;
    }
    if cell.has_middleware {
        // With an id of its own, since a server may refuse one that it has seen.
        let refused = Work::Rows.request(cell.is_legacy).replace(&FIRST_ID.to_string(), "1");
        work::check_refusal(&exchange(server, &mut buffer, &refused)?)?;
    }
    let first_reply = exchange(server, &mut buffer, &text)?;
    let first_result = server.spawned.elapsed();

    let (mut request, mut batch) = (Template::new(text + "\n"), Vec::new());
    let mut calls = Calls::start(cell, first_reply, duration)?;
    let (mut free, mut now) = (cell.in_flight, Instant::now());
    while calls.is_running(now) {
        if cell.batches_writes && free > 1 {
            batch.clear();
            (0..free).for_each(|_| batch.extend(request.with_id(calls.send(now))));
            server.input.write_all(&batch).map_err(stopped)?;
        } else {
            for _ in 0..free {
                let line = request.with_id(calls.send(Instant::now()));
                server.input.write_all(line).map_err(stopped)?;
            }
        }
        buffer.fill(&mut server.output).map_err(stopped)?;
        (free, now) = (0, Instant::now());
        while let Some(line) = buffer.line() {
            calls.receive(line, now)?;
            free += 1;
        }
    }
    Ok((calls.stop(), first_result))
}

fn exchange(server: &mut Running, buffer: &mut Buffer, request: &str) -> Outcome<Vec<u8>> {
    server.input.write_all(format!("{request}\n").as_bytes()).map_err(stopped)?;
    loop {
        if let Some(line) = buffer.line() {
            return Ok(line.to_vec());
        }
        buffer.fill(&mut server.output).map_err(stopped)?;
    }
}
