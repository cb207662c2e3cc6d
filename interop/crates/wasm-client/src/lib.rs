//! The pure client as a WebAssembly module that imports nothing. Its host, `peers/wasm_host.ts`,
//! has the child, the clock and the timer.
//!
//! The host fills the buffer that `reserve` gives, calls `command` for JSON or `receive` for the
//! server's bytes, and reads what follows, as JSON, from where that points.

mod machine;

use std::{sync::Mutex, time::Duration};

use machine::Machine;
use mcp_proto::Json;
use mcp_session::Time;

static BUFFER: Mutex<Vec<u8>> = Mutex::new(Vec::new());
static MACHINE: Mutex<Option<Machine>> = Mutex::new(None);

#[unsafe(no_mangle)]
pub extern "C" fn reserve(length: usize) -> *mut u8 {
    let mut buffer = BUFFER.lock().unwrap();
    buffer.resize(length, 0);
    buffer.as_mut_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn command(millis: f64) -> *const u8 {
    turn(millis, |machine, now, bytes| {
        let command: Json = str::from_utf8(bytes).unwrap().parse().unwrap();
        machine.get_or_insert_with(|| Machine::new(&command)).obey(now, &command);
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn receive(millis: f64) -> *const u8 {
    turn(millis, |machine, now, bytes| machine.as_mut().unwrap().receive(now, bytes))
}

/// How long the last answer is.
#[unsafe(no_mangle)]
pub extern "C" fn length() -> usize {
    BUFFER.lock().unwrap().len()
}

fn turn(millis: f64, act: impl FnOnce(&mut Option<Machine>, Time, &[u8])) -> *const u8 {
    let (mut buffer, mut machine) = (BUFFER.lock().unwrap(), MACHINE.lock().unwrap());
    let now = Time::ZERO + Duration::from_secs_f64(millis / 1000.0);
    act(&mut machine, now, &buffer);
    *buffer = machine.as_mut().unwrap().follow(now).to_string().into_bytes();
    buffer.as_ptr()
}
