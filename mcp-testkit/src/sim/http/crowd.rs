//! A modest host among greedy peers, and the heap that they make the server take.

use std::{error::Error, time::Duration};

use mcp_proto::{Era, Object};

use super::greed::BUDGET;
use crate::{
    Fault, Op, Run, Scenario, Setup, Simulator, Wire,
    check::stack::SimulatorFact,
    script::{self, pick, span},
};

/// The last eighth of [`BUDGET`] is enough for the host beside this many others.
const MAX_PEERS: usize = 10;
/// What the heap holds that is not the server's: the host, the model, its timeline, and the request that
/// each peer keeps to send again.
const OTHERS: u64 = 3 << 20;

impl Scenario {
    /// The scenario that any bytes spell, in which the host makes small calls over HTTP while other
    /// clients take all the memory that they can get from a server that has 16 MiB of it.
    #[doc(hidden)]
    pub fn crowded(script: &[u8]) -> Self {
        let [era, order, ..] = script::header(script);
        let setup = Setup {
            wire: Wire::Http,
            client_era: pick(era, &[None, Some(Era::Legacy)]),
            memory_budget: BUDGET,
            // With this order, the host cancels none of its calls.
            order: order & !0b1100,
            ..Setup::default()
        };
        let ops = script::records(script).iter().take(MAX_PEERS).flat_map(
            |&[greed, tool, wait, steps]| {
                [
                    Op::Inject(Fault::Greed(greed)),
                    pick(
                        steps,
                        &[Op::Step(5), Op::Step(100), Op::Wait(Duration::from_millis(300))],
                    ),
                    Op::tool(
                        pick(tool, &["echo", "echo", "report", "log"]),
                        Object::new().with("ms", 10),
                    ),
                    Op::Wait(span(wait).min(Duration::from_secs(5))),
                ]
            },
        );
        Self::new(setup, ops)
    }

    /// Plays it against the built-in server, and requires that the heap stays within the server's
    /// memory budget and that every call of the host succeeds.
    ///
    /// `measure` runs the function that it is given, on this thread, and says by how many bytes the heap
    /// was larger at its peak. With the crate `allocation-counter` it is `|work| measure(work).bytes_max`.
    ///
    /// # Errors
    ///
    /// If the heap passes the budget, a call fails, or any other guarantee is broken.
    #[doc(hidden)]
    pub fn check_budget(
        &self,
        measure: impl FnOnce(&mut dyn FnMut()) -> u64,
    ) -> Result<Run, Box<dyn Error>> {
        let mut simulator = Simulator::new(self.setup.clone());
        let peak = measure(&mut || {
            self.ops.iter().for_each(|op| simulator.apply(op));
            simulator.apply(&Op::Wait(Duration::from_secs(30)));
        });
        if peak > self.setup.memory_budget as u64 / 2 {
            crate::reach("greedy peers fill half of the budget");
        }
        let allowed = self.setup.memory_budget as u64 + OTHERS;
        simulator.world.record(SimulatorFact::Crowded { peak, allowed });
        // The sessions of the greedy peers expire, so that the end finds nothing of theirs.
        simulator.apply(&Op::Wait(Duration::from_secs(1900)));
        let run = simulator.finish()?;
        run.ensure(run.outcomes().iter().all(Result::is_ok), "a modest call fails")?;
        Ok(run)
    }
}
