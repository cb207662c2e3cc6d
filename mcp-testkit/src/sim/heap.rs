//! Finding memory that calls leave behind.
//!
//! Buffers grow to what they have needed and then stay, so a heap that is larger after some calls
//! proves nothing. But the same calls made again need no more, while a leak grows with every round.

use super::{
    scenario::{Op, Scenario},
    simulator::Simulator,
};
use crate::{Violation, check::stack::SimulatorFact};

/// A heap that has grown with each doubling of the rounds, up to this many, has a leak. Some buffers
/// reach their bound only after 150 rounds.
const MAX_ROUNDS: u32 = 512;
/// The least that a round can leak. A buffer that fills more slowly has not yet reached its bound.
const SMALLEST_LEAK: i64 = 4;

impl Scenario {
    /// Plays it against the built-in server again and again, on one client that stays open, and
    /// requires the heap at rest to stop growing.
    ///
    /// `measure` runs the function that it is given, on this thread, and says how many more bytes
    /// are allocated afterwards. That needs a counting allocator, which a library must not choose:
    /// with the crate `allocation-counter` it is `|work| measure(work).bytes_current`.
    ///
    /// # Errors
    ///
    /// If memory is left behind, or any other guarantee is broken.
    #[doc(hidden)]
    pub fn check_heap(
        &self,
        mut measure: impl FnMut(&mut dyn FnMut()) -> i64,
    ) -> Result<(), Violation> {
        let mut simulator = Simulator::new(self.setup.clone());
        let round = |simulator: &mut Simulator| {
            let ops = self.ops.iter().filter(|op| !matches!(op, Op::Close | Op::DropDriver));
            ops.for_each(|op| simulator.apply(op));
            simulator.guarded(Simulator::come_to_rest);
        };
        let (mut bytes, mut before) = (0, None);
        for rounds in 1..=MAX_ROUNDS {
            bytes += measure(&mut || {
                round(&mut simulator);
                // What the simulation itself remembers of a round is no leak.
                simulator.stack.take_results();
                simulator.world.checker.forget();
            });
            if rounds.is_power_of_two()
                && before
                    .replace(bytes)
                    .is_some_and(|before| bytes - before < SMALLEST_LEAK * i64::from(rounds / 2))
            {
                break;
            } else if rounds == MAX_ROUNDS {
                round(&mut simulator);
                simulator.world.record(SimulatorFact::HeapKeepsGrowing { rounds, bytes });
            }
        }
        simulator.finish().map(drop)
    }
}
