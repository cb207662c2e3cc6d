//! A whole server without `std`, for a board that has a serial port, a clock and a lamp.

use alloc::{format, vec::Vec};
use core::time::Duration;

use mcp_proto::{
    Json, Limits, LineDecoder, Object, method,
    types::{ElicitRequest, Progress, Tool, ToolResult},
};
use mcp_session::{
    Input, Time,
    server::{AnySession, Catalog, Dispatcher, Job, Outcome, Work},
};
use serde::Deserialize;

const BLINK: Duration = Duration::from_millis(500);

/// What the server needs of its hardware.
pub(crate) trait Board {
    fn now(&self) -> Time;
    /// Waits for bytes until the deadline, and may give none. It gives `None` once, at their end.
    fn read(&mut self, deadline: Option<Time>) -> Option<Vec<u8>>;
    /// Waits until the port has taken them all, so that the link always has room.
    fn write(&mut self, bytes: &[u8]);
    fn toggle_lamp(&mut self);
}

#[derive(Clone)]
enum Handler {
    Toggle,
    Blink { toggles: u16 },
}

#[derive(Deserialize)]
struct Blink {
    times: u8,
}

fn catalog() -> Catalog<Handler> {
    let times = Object::new().with("type", "integer").with("minimum", 0).with("maximum", 255);
    let input =
        schema(Object::new().with("times", times)).with("required", Json::from_iter(["times"]));
    let blink = Tool::new("blink").description("Blinks the lamp.").input_schema(input);
    let mut catalog = Catalog::default();
    catalog.set_tool(blink, Handler::Blink { toggles: 0 });
    catalog.set_tool(Tool::new("toggle").description("Switches the lamp."), Handler::Toggle);
    catalog
}

fn schema(properties: Object) -> Object {
    Object::new().with("type", "object").with("properties", properties)
}

/// Takes a job one step on. `None` means that it has more to do after a pause.
fn step(
    job: &mut Job<Handler>,
    session: &mut impl AnySession,
    board: &mut impl Board,
) -> Result<Option<ToolResult>, Outcome> {
    match job.handler {
        Handler::Toggle => {
            let form = ElicitRequest::form("Switch the lamp?", schema(Object::new()));
            if job.ask("sure", method::ELICIT, form)?["action"] != "accept" {
                return Err(job.error("the user said no"));
            }
            board.toggle_lamp();
            Ok(Some("switched".into()))
        }
        Handler::Blink { toggles } => {
            let Blink { times } = job.arguments()?;
            if toggles == 2 * u16::from(times) {
                return Ok(Some(format!("{times} blinks").into()));
            }
            board.toggle_lamp();
            job.handler = Handler::Blink { toggles: toggles + 1 };
            session.progress(job.id(), Progress::new(u32::from(toggles)));
            Ok(None)
        }
    }
}

/// Serves until the input has ended and the calls in flight have too.
pub(crate) fn serve(session: &mut impl AnySession, board: &mut impl Board) {
    let mut dispatcher = Dispatcher::new(session, catalog());
    let mut decoder = LineDecoder::new(Limits::default().max_message_size(4096));
    // Time moves only when the port is read, so that slow writes cannot keep it from being read.
    let (mut now, mut is_closed) = (board.now(), false);
    loop {
        if let Some(work) = dispatcher.poll_work(session, now) {
            is_closed |= matches!(work, Work::Closed);
            let Work::Run(mut job) = work else { continue };
            match step(&mut job, session, board).transpose() {
                Some(result) => job.finish(session, now, result),
                None => dispatcher.sleep(session, job, now + BLINK),
            }
        } else if let Some(transmit) = session.poll_transmit() {
            if let Some(frame) = transmit.frame() {
                board.write(frame.bytes());
                board.write(b"\n");
            }
        } else if is_closed {
            return;
        } else {
            let bytes = board.read(dispatcher.poll_timeout(session));
            let mut rest = bytes.as_deref().unwrap_or_default();
            now = board.now();
            while let Some(packet) = decoder.decode(&mut rest) {
                session.handle(now, packet.into());
            }
            if bytes.is_none() {
                let last = decoder.finish().map(Input::from).into_iter();
                last.chain([Input::Eof]).for_each(|input| session.handle(now, input));
            }
            session.handle_timeout(now);
        }
    }
}
