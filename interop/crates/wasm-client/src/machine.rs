//! A session, with its commands and events as JSON.

use std::{collections::BTreeMap, time::Duration};

use mcp_proto::{Json, Limits, LineDecoder, Object, Version, types::Implementation};
use mcp_session::{
    CallId, Cancellation, Canceller, Input, LinkTraits, Report, Time,
    client::{AskId, CallOptions, Event, LinkId, Options, Session},
};

pub(crate) struct Machine {
    session: Session,
    link: Option<(LinkId, LineDecoder)>,
    /// The host's number for each call.
    calls: BTreeMap<CallId, u64>,
    asks: Vec<AskId>,
}

impl Machine {
    /// A client for the revisions and the seed that the first command names.
    pub(crate) fn new(start: &Json) -> Self {
        let mut options = Options::new(Implementation::new("wasm").version("1"));
        options.capabilities.elicitation = Some(Object::new().with("form", Object::new()));
        if let Some(name) = start["version"].as_str() {
            options.versions.retain(|version: &Version| version.as_str() == name);
        }
        // Node can take longer than the default to start on a busy machine.
        options.probe_timeout = options.connect_timeout;
        let session = Session::new(options, start["seed"].as_u64().unwrap());
        Self { session, link: None, calls: BTreeMap::new(), asks: Vec::new() }
    }

    pub(crate) fn obey(&mut self, now: Time, command: &Json) {
        let (session, number) = (&mut self.session, command["number"].as_u64().unwrap_or(0));
        let payload = command["payload"].as_object().cloned().unwrap_or_default();
        let link = self.link.as_ref().map(|link| link.0);
        match command["do"].as_str().unwrap() {
            "call" => {
                let mut options = CallOptions::default();
                options.progress = true;
                options.timeout = command["timeout"].as_u64().map(Duration::from_millis);
                let id = session.call(now, command["method"].as_str().unwrap(), payload, options);
                self.calls.insert(id, number);
            }
            "cancel" => {
                for (id, _) in self.calls.iter().filter(|call| *call.1 == number) {
                    session.cancel(now, *id, Cancellation::new(Canceller::Caller, "enough"));
                }
            }
            "answer" => session.answer(now, self.asks[number as usize], Ok(payload)),
            "opened" => session.handle_opened(now, link.unwrap(), LinkTraits::default()),
            "gone" => session.handle(now, link.unwrap(), Input::Closed(Report::default())),
            "tick" => session.handle_timeout(now),
            "close" => session.close(now, Cancellation::closed()),
            other => assert_eq!(other, "start"),
        }
    }

    pub(crate) fn receive(&mut self, now: Time, mut bytes: &[u8]) {
        let (link, decoder) = self.link.as_mut().unwrap();
        while let Some(packet) = decoder.decode(&mut bytes) {
            self.session.handle(now, *link, packet.into());
        }
    }

    /// What the host is to write, the events, and in how many milliseconds it is to tick.
    pub(crate) fn follow(&mut self, now: Time) -> Object {
        let transmits = std::iter::from_fn(|| self.session.poll_transmit(now));
        let lines: String = transmits.filter_map(|it| Some(format!("{}\n", it.frame()?))).collect();
        let events: Vec<_> = std::iter::from_fn(|| self.session.poll_event()).collect();
        let events: Json = events.into_iter().filter_map(|event| self.describe(event)).collect();
        let wait = self.session.poll_timeout().map(|due| due.since(now).as_millis() + 1);
        Object::new().with("write", lines).with("events", events).with("wait", wait)
    }

    fn describe(&mut self, event: Event) -> Option<Object> {
        let named = |name: &str| Object::new().with("is", name);
        Some(match event {
            Event::Connect(link) => {
                self.link = Some((link, LineDecoder::new(Limits::default())));
                named("connect")
            }
            Event::Disconnect(_) => named("disconnect"),
            Event::Ready(server) => named("ready").with("payload", server.version.as_str()),
            Event::Progress(id, it) => {
                named("progress").with("number", self.calls[&id]).with("payload", it)
            }
            Event::Finished(id, outcome) => {
                let event = named("finished").with("number", self.calls.remove(&id));
                match outcome {
                    Ok(result) => event.with("payload", result),
                    Err(error) => event.with("error", format!("{error:?}")),
                }
            }
            Event::Ask(ask) => {
                self.asks.push(ask.id);
                named("ask").with("number", self.asks.len() - 1).with("payload", ask.params)
            }
            Event::Closed(_) => named("closed"),
            _ => return None,
        })
    }
}
