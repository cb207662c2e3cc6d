//! The scenario that a script spells.

use std::time::Duration;

use mcp_proto::{Era, Object, method};

use super::{
    arguments::{holds_choices, is_call},
    built_in::{SKILL, TOOLS, WATCHED},
    scenario::{Fault, Op, Origin, Scenario, Setup, Sink, Wire},
};
use crate::script::{self, HEADER, RECORD, pick, span, subset};

/// More calls than there are cancellations in one write.
const BURST: usize = 70;

impl Scenario {
    /// The scenario that any bytes spell, with calls to the built-in server over any wire.
    ///
    /// With the feature `provider`, one script in five spells the use of a provider with several
    /// children instead.
    pub fn from_script(script: &[u8]) -> Self {
        Self::from_script_with(script, &[])
    }

    /// The same, with its calls drawn from `requests` if there are any. The server is then a child.
    ///
    /// The script also chooses the arguments of each [drawn call](Op::drawn_call), and how the
    /// client's user [answers](Setup::answers).
    pub fn from_script_with(script: &[u8], requests: &[Op]) -> Self {
        let mut scenario = Self::decode(script, requests);
        for op in scenario.ops.iter_mut().filter(|_| requests.is_empty()) {
            if let Op::Request { origin, .. } = op {
                *origin = Origin::BuiltInMenu;
            }
        }
        scenario
    }

    fn decode(script: &[u8], requests: &[Op]) -> Self {
        let header = script::header(script);
        let [.., variation, wire, faults, tools, ending] = header;
        let mut setup = setup(header);
        #[cfg(feature = "provider")]
        if requests.is_empty() && super::provider::is_chosen(header) {
            return super::provider::scenario(script, &setup).ending(ending);
        }
        if requests.is_empty() {
            let wires = [Wire::Child, Wire::Child, Wire::Child, Wire::Streams, Wire::Messages];
            #[cfg(feature = "http")]
            let wires = [&wires[..], super::http::WIRES].concat();
            (setup.wire, setup.variation) = (pick(wire, &wires), variation);
        } else {
            setup.answers = tools;
        }
        let menu = Menu { setup: &setup, requests, faults, tools };
        let (records, draws) = (script::records(script), requests.iter().any(Op::is_drawn));
        let mut ops = Vec::new();
        for (at, record) in records.iter().enumerate().filter(|it| !(draws && holds_choices(it.1)))
        {
            let mut spelled = menu.ops(*record);
            spelled.iter_mut().for_each(|op| op.draw(*record, &records[at + 1..]));
            ops.extend(spelled);
        }
        // These endings are a close.
        if ending % 32 == 29 && menu.has_room() {
            ops.extend(burst(5000));
        }
        Self { setup, ops }.ending(ending)
    }

    fn ending(mut self, byte: u8) -> Self {
        self.ops.extend(pick(
            byte,
            &[None, None, None, None, None, Some(Op::Close), Some(Op::Close), Some(Op::DropDriver)],
        ));
        self
    }
}

fn setup(
    [eras, capacity, chunk, sink, spare, health, limit, order, polls, ..]: [u8; HEADER],
) -> Setup {
    use Sink::*;
    let (legacy, modern) = (Some(Era::Legacy), Some(Era::Modern));
    let pairs = [(None, None), (None, legacy), (legacy, None), (None, modern), (modern, None)];
    let (client_era, server_era) = if eras == 255 { (legacy, modern) } else { pick(eras, &pairs) };
    Setup {
        client_era,
        server_era,
        capacity: pick(
            capacity,
            &[65_536, 65_536, 65_536, 65_536, 4096, 4096, 512, 512, 100, 64, 64, 7, 7, 1],
        ),
        chunk: pick(chunk, &[65_536, 65_536, 65_536, 65_536, 100, 13, 1]),
        sink: pick(sink, &[Prompt, Prompt, Slow, Slow, Stuck, Failing, Panicking]),
        spare_descendants: spare % 4 == 3,
        end_descendants: spare % 3 == 1,
        health_check: health % 8 == 7,
        max_in_flight: pick(limit, &[1024, 1024, 1024, 1024, 1024, 4]),
        order: if order % 8 == 0 { 0 } else { order },
        spurious_polls: polls % 2 == 1,
        layered: polls / 2 % 3 == 2,
        ..Setup::default()
    }
}

fn burst(ms: u64) -> Vec<Op> {
    let call = Op::tool("echo", Object::new().with("ms", ms));
    [vec![call; BURST], vec![Op::Wait(Duration::ZERO)]].concat()
}

/// What one script chooses its operations from.
struct Menu<'a> {
    setup: &'a Setup,
    requests: &'a [Op],
    /// The seeds of its own subsets of the faults and of the tools. With few of either, rare
    /// combinations get their turn.
    faults: u8,
    tools: u8,
}

impl Menu<'_> {
    fn ops(&self, record: [u8; RECORD]) -> Vec<Op> {
        let [kind, a, b, _] = record;
        // No stop ends exactly on a deadline.
        let stop = span(a) + Duration::from_micros(1);
        vec![match kind % 64 {
            _ if is_call(&record) && self.requests.is_empty() => self.call(record),
            _ if is_call(&record) => pick(a, self.requests),
            16..25 => Op::Wait(span(a)),
            25..33 => Op::Step(pick(a, &[1, 1, 2, 3, 5, 8, 13, 20, 30, 100, 1000])),
            33..35 => Op::Poll(usize::from(a % 8)),
            35..38 => Op::Cancel(usize::from(a % 4)),
            38..41 => Op::Drop(usize::from(a % 4)),
            41..45 => Op::Answer(a % 8 != 7),
            45..47 => Op::Subscribe,
            47 => Op::Lag(stop),
            48 => Op::Suspend(stop),
            49 if a % 8 < 2 => Op::Close,
            49 if a % 8 == 2 => Op::DropDriver,
            49 if a % 8 < 5 && self.has_room() => return burst(pick(b, &[5000, 5000, 0])),
            50 if self.requests.is_empty() => return self.fault_behind_request(record),
            _ => Op::Inject(self.fault(a, b)),
        }]
    }

    /// Whether a burst of calls would be over in few turns.
    fn has_room(&self) -> bool {
        self.requests.is_empty() && self.setup.capacity >= 4096 && self.setup.chunk >= 100
    }

    /// A fault that strikes while a request lies unread, which its server may yet get to.
    fn fault_behind_request(&self, record: [u8; RECORD]) -> Vec<Op> {
        let ([_, a, b, c], settle) = (record, Op::Wait(Duration::ZERO));
        let stall = Fault::Stall(Duration::from_millis(pick(c, &[300, 1500])));
        let fault = if b % 2 == 0 { Fault::CloseStdout } else { self.fault(a, b) };
        let ready = [Op::request(method::PING, Object::new()), settle.clone()];
        let unread = [Op::Inject(stall), self.call(record), settle.clone()];
        [&ready[..], &unread, &[Op::Inject(fault), settle]].concat()
    }

    fn call(&self, [_, which, length, manner]: [u8; RECORD]) -> Op {
        use method::*;
        let others =
            ["large", "ask", "task", "echo", LIST_TOOLS, PING, "other", "notifications/test"];
        let arguments = Object::new().with("ms", span(length).as_millis());
        let op = match pick(which, &subset(self.tools, &[&TOOLS[..], &others].concat())) {
            "large" => {
                let Setup { capacity, chunk, .. } = *self.setup;
                let is_huge = length % 16 == 15 && capacity.min(chunk) >= 65_536;
                let size = if is_huge { 600_000 } else { capacity.saturating_mul(64).min(20_000) };
                Op::tool("echo", arguments.with("text", "x".repeat(size)))
            }
            "other" => {
                let (none, uri) = (Object::new(), |uri: &str| Object::new().with("uri", uri));
                let prompt = Object::new().with("name", "echo");
                let wanted = Object::new()
                    .with("ref", prompt.clone().with("type", "ref/prompt"))
                    .with("argument", prompt.clone().with("value", ""));
                let all = [
                    (LIST_PROMPTS, none.clone()),
                    (LIST_RESOURCES, none.clone()),
                    (LIST_RESOURCE_TEMPLATES, none.clone()),
                    ("test/echo", none),
                    (READ_RESOURCE, uri(WATCHED)),
                    (READ_RESOURCE, uri("test://items/7")),
                    (LIST_SKILLS, Object::new()),
                    (GET_SKILL, uri(SKILL)),
                    (READ_DIRECTORY, uri("skill://greet")),
                    (GET_PROMPT, prompt),
                    (GET_PROMPT, Object::new().with("name", "fail")),
                    (ROOTS_CHANGED, Object::new()),
                    (COMPLETE, wanted),
                ];
                let (method, params) = pick(length, &all);
                Op::request(method, params)
            }
            method if method == PING || method.contains('/') => Op::request(method, Object::new()),
            name => Op::tool(name, arguments),
        };
        match manner % 8 {
            1 => op.repeatable(),
            2 => op.timeout(span(manner / 8)),
            _ => op,
        }
    }

    fn fault(&self, kind: u8, detail: u8) -> Fault {
        use Fault::*;
        #[cfg(feature = "http")]
        if let Some(all) = super::http::faults(self.setup.wire, detail) {
            return pick(kind, &subset(self.faults, &all));
        }
        let fork = Fork { holds_pipes: detail & 1 == 1, ignores_term: detail & 2 == 2 };
        let (log, stall) = (Log(pick(detail, &[1, 40, 700])), Stall(span(detail)));
        let flood = if self.setup.capacity.min(self.setup.chunk) >= 100 { Flood } else { Noise };
        let all = [
            Noise,
            GluedNoise,
            Exit(1),
            Exit(0),
            log,
            log,
            stall,
            stall,
            fork,
            IgnoreEof,
            IgnoreTerm,
            CloseStdin,
            CloseStdout,
            CloseStdout,
            CloseStderr,
            IgnoreKill,
            Daemonize,
            Announce,
            DieOnProbe,
            IgnoreProbe,
            FailSpawn,
            flood,
            Shutdown,
            RefuseThreads,
            HideGroups,
            StoreFails,
            StoreMisleads,
            StoreStalls(span(detail)),
        ];
        pick(kind, &subset(self.faults, &all))
    }
}
