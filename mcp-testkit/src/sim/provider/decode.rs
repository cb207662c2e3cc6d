//! The scenario that a script spells for a provider.

use std::{collections::BTreeMap, time::Duration};

use super::op::{Action, Terms};
use crate::{
    Fault, Op, Scenario, Setup,
    check::provider::{Entry, Name, Program, Request, SERVERS},
    script::{self, Dice, HEADER, RECORD, pick, span, subset},
};

/// So many floods hold more lines than a client keeps events.
const FLOODS: usize = 6;

pub(in crate::sim) fn is_chosen([_, _, _, _, _, _, _, _, _, top, ..]: [u8; HEADER]) -> bool {
    top % 5 == 4
}

/// `client` is what the script would have set up for one client.
pub(in crate::sim) fn scenario(script: &[u8], client: &Setup) -> Scenario {
    let [_, _, _, terms, first, second, _, _, _, .., servers, faults, start, _] =
        script::header(script);
    let terms = Terms {
        has_slow_teardown: terms & 3 == 3,
        is_starved: terms & 4 == 4,
        is_dropped: terms & 24 == 24,
        approves: terms & 96 == 96,
    };
    let setup = Setup {
        client_era: client.client_era.filter(|_| client.eras_agree()),
        server_era: client.server_era,
        // Each of several servers starts again and again, which would take long a byte at a time.
        capacity: client.capacity.max(100),
        chunk: client.chunk.max(100),
        order: client.order,
        spurious_polls: client.spurious_polls,
        provider: Some(terms),
        ..Setup::default()
    };
    let servers = &SERVERS[..pick(servers, &[1, 2, 2, 3])];
    let mut menu = Menu { setup: &setup, servers, faults, entries: BTreeMap::new() };
    let mut ops = Vec::new();
    if start % 8 != 7 {
        let details = [(first, start), (second, first), (start / 8, second)];
        let entries = details.map(|(program, seed)| entry(program, seed));
        menu.entries.extend(servers.iter().copied().zip(entries));
        ops.push(Action::Reload(menu.entries.clone()).into());
    }
    ops.extend(script::records(script).iter().flat_map(|it| menu.ops(*it)));
    Scenario { setup, ops }
}

struct Menu<'a> {
    setup: &'a Setup,
    servers: &'a [Name],
    /// The seed of its own subset of the faults. Every third script has none.
    faults: u8,
    /// The config so far, of which a reload changes one entry.
    entries: BTreeMap<Name, Entry>,
}

impl Menu<'_> {
    fn ops(&mut self, [kind, a, b, c]: [u8; RECORD]) -> Vec<Op> {
        let (server, has_faults) = (pick(c, self.servers), !self.faults.is_multiple_of(3));
        // No stop ends exactly on a deadline.
        let stop = span(a) + Duration::from_micros(1);
        let inject = |fault| Op::from(Action::Inject(server, fault));
        let list = || Op::from(Action::call(Request::List));
        let steps = |byte| Op::Step(pick(byte, &[1, 1, 2, 3, 5, 8, 13, 20, 30, 50, 100, 1000]));
        vec![match kind % 64 {
            0..13 => call(server, a, b, c / 3).into(),
            13..16 => list(),
            16..25 => Op::Wait(span(a)),
            25..31 => steps(a),
            31 => Op::Poll(usize::from(a % 8)),
            32..34 => Op::Cancel(usize::from(a % 4)),
            34..36 => Op::Drop(usize::from(a % 4)),
            36..42 => self.reload(server, a, b).into(),
            42 => Action::Reconnect(server).into(),
            43..45 => Action::Edit(server).into(),
            45..48 => Action::OpenStream { is_read: a % 4 != 3 }.into(),
            48 => pick(a, &[Action::ReadStreams, Action::DropStream, Action::ToggleNative]).into(),
            49..51 => Action::ToggleFollower.into(),
            51 => {
                let timeout = Some(span(b));
                let request = Request::Wait { only_required: a % 2 == 1 };
                Action::Call { request, timeout, is_cancelled: false }.into()
            }
            52 => {
                let edit = Request::Tool { server, tool: "edit", takes: Duration::ZERO };
                return vec![Op::Wait(Duration::ZERO), Action::call(edit).into(), steps(a), list()];
            }
            53 if a % 8 < 2 => Op::Close,
            53 if a % 8 < 4 => Op::DropDriver,
            53 if a % 8 == 4 => Action::Churn.into(),
            _ if !has_faults => Op::Wait(span(a)),
            53 => Action::CloseClient(server).into(),
            54 if b % 4 == 0 => Op::Lag(stop),
            54 => Op::Suspend(stop),
            55 if self.setup.capacity.min(self.setup.chunk) >= 4096 => {
                // What the client says of the first fault is pushed out by the lines that follow.
                let faults = [Fault::Exit(1), Fault::CloseStdout, Fault::FailSpawn, Fault::Noise];
                let mut ops = vec![Op::Wait(Duration::ZERO), inject(Fault::Exit(1))];
                ops.push(Op::Suspend(stop));
                ops.extend(vec![inject(Fault::Flood); FLOODS]);
                ops.extend((b & 1 == 1).then(|| inject(Fault::Stall(span(b)))));
                ops.push(Op::Suspend(span(b / 2) + Duration::from_micros(1)));
                ops.extend([inject(pick(c / 3, &faults)), Op::Suspend(Duration::from_micros(1))]);
                return ops;
            }
            56 if a % 2 == 0 => {
                let end = pick(b, &[Action::Reconnect(server).into(), Op::Wait(Duration::ZERO)]);
                return vec![Op::Wait(Duration::ZERO), inject(Fault::IgnoreEof), end];
            }
            57 if a % 2 == 0 => {
                // The second loss in a row is followed by a backoff, and comes before the last words.
                let (crash, wait) = (inject(Fault::Exit(1)), Op::Wait(Duration::ZERO));
                let faults = [Fault::IgnoreEof, Fault::CloseStdout].map(inject);
                let end = [Op::Wait(span(b)), crash.clone()];
                return [&[wait.clone(), crash, wait][..], &faults, &end].concat();
            }
            _ => inject(self.fault(a, b)),
        }]
    }

    fn reload(&mut self, server: Name, a: u8, b: u8) -> Action {
        match (a % 8, self.entries.get_mut(server)) {
            (0, Some(_)) => {}
            (1 | 2, Some(_)) => drop(self.entries.remove(server)),
            (3 | 4, Some(old)) => *old = entry_of(old.program, b),
            _ => drop(self.entries.insert(server, entry(a / 8, b))),
        }
        Action::Reload(self.entries.clone())
    }

    fn fault(&self, kind: u8, detail: u8) -> Fault {
        use Fault::*;
        let (fork, stall) = (Fault::fork(detail & 1 == 1, detail & 2 == 2), Stall(span(detail)));
        let all = [
            Exit(1),
            Exit(1),
            Exit(0),
            stall,
            stall,
            Announce,
            FailSpawn,
            IgnoreEof,
            IgnoreEof,
            IgnoreTerm,
            IgnoreKill,
            CloseStdin,
            CloseStdout,
            DieOnProbe,
            IgnoreProbe,
            Shutdown,
            Flood,
            Log(40),
            fork,
        ];
        pick(kind, &subset(self.faults, &all))
    }
}

fn call(server: Name, which: u8, length: u8, manner: u8) -> Action {
    let takes = span(length);
    let request = match which % 16 {
        0..7 => Request::Tool { server, tool: "work", takes },
        7 => Request::Tool { server, tool: "edit", takes },
        8 => Request::Tool { server, tool: "unknown", takes },
        9 | 10 => Request::Direct { server, takes },
        11 => Request::Browse { server, method: length },
        12 => Request::Refused { server },
        _ => Request::Native { takes },
    };
    let timeout = (manner % 3 == 2).then(|| span(manner / 3));
    Action::Call { request, timeout, is_cancelled: which / 16 == 15 }
}

fn entry(program: u8, seed: u8) -> Entry {
    use Program::*;
    let programs =
        [First, First, First, First, Second, Second, Second, Silent, Silent, Missing, Invalid];
    entry_of(pick(program, &programs), seed)
}

/// With the seed 0 every setting is at its default.
fn entry_of(program: Program, seed: u8) -> Entry {
    let mut dice = Dice::new(seed);
    let mut one_in = |count| dice.below(count) == 1;
    let seconds = Duration::from_secs;
    Entry {
        program,
        is_enabled: !one_in(12),
        is_lazy: one_in(5),
        is_required: one_in(4),
        denies_edit: one_in(8),
        idle_timeout: one_in(5).then(|| seconds(if one_in(4) { 0 } else { 3 })),
        startup_timeout: one_in(4).then(|| seconds(3)),
        call_timeout: one_in(4).then(|| seconds(4)),
    }
}
