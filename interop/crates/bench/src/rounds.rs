//! Programs take turns at a cell, so that a change in the machine's speed falls on all alike.

use std::time::Duration;

use bench_work::Sample;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::{
    Outcome,
    cells::{Cell, Program},
    load,
};

const TURN: Duration = Duration::from_millis(100);

/// One program on one runtime: a value for each round, or why it has none.
pub struct Entrant<T> {
    pub program: Program,
    pub runtime: &'static str,
    pub turns: Outcome<Vec<T>>,
}

impl<T> Entrant<T> {
    pub fn new(program: Program, runtime: &'static str) -> Self {
        Self { program, runtime, turns: Ok(Vec::new()) }
    }
}

/// An entrant that fails takes no more turns.
pub fn take_turns<T>(
    entrants: &mut [Entrant<T>],
    rounds: usize,
    turn: impl Fn(Program, &str) -> Outcome<T>,
) {
    for _ in 0..rounds {
        for entrant in &mut *entrants {
            let Ok(turns) = &mut entrant.turns else { continue };
            match turn(entrant.program, entrant.runtime) {
                Ok(value) => turns.push(value),
                Err(reason) => entrant.turns = Err(reason),
            }
        }
    }
}

/// Each program on its fastest runtime, followed by every entrant that failed its trial.
pub fn measure(cell: &Cell, programs: &[Program], rounds: usize) -> Vec<Entrant<Sample>> {
    let turn = |program, runtime: &str| load::turn(program, runtime, cell, TURN);
    on_one_core(cell.is_pinned, || {
        let (mut entrants, mut failed) = (Vec::new(), Vec::new());
        for &program in programs {
            let runtimes = program.runtimes(cell).into_iter();
            let mut trials: Vec<_> = runtimes.map(|it| Entrant::new(program, it)).collect();
            if trials.len() > 1 {
                take_turns(&mut trials, rounds.div_ceil(4).clamp(2, 5), turn);
            }
            failed.extend(trials.extract_if(.., |trial| trial.turns.is_err()));
            let total =
                |it: &Entrant<Sample>| it.turns.iter().flatten().map(|it| it.rate).sum::<f64>();
            let fastest = trials.iter().max_by(|a, b| f64::total_cmp(&total(a), &total(b)));
            entrants.extend(fastest.map(|it| Entrant::new(program, it.runtime)));
        }
        take_turns(&mut entrants, rounds, turn);
        entrants.extend(failed);
        entrants
    })
}

/// Children inherit it.
fn on_one_core<T>(pinned: bool, run: impl FnOnce() -> T) -> T {
    let (all, mut one) = (sched_getaffinity(None).unwrap(), CpuSet::new());
    one.set((0..CpuSet::MAX_CPU).find(|cpu| all.is_set(*cpu)).unwrap());
    sched_setaffinity(None, if pinned { &one } else { &all }).unwrap();
    let value = run();
    sched_setaffinity(None, &all).unwrap();
    value
}
