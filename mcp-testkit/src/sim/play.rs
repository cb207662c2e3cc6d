//! Playing a whole scenario.

use mcp_driver::Server;

use super::{run::Run, scenario::Scenario, simulator::Simulator};
use crate::Violation;

impl Scenario {
    /// Plays it against the built-in server, and then [finishes](Simulator::finish).
    ///
    /// # Errors
    ///
    /// If a guarantee is broken.
    pub fn run(&self) -> Result<Run, Violation> {
        self.play(Simulator::new(self.setup.clone()))
    }

    /// Plays it against a server of your own. See [`Simulator::hosting`].
    ///
    /// If handlers use `tokio::sync`, call it under `#[test]` or turn on the feature `tokio`.
    /// Otherwise the whole run shares the cooperative budget of one poll of a `#[tokio::test]`, and
    /// tokio's locks and channels stay pending after 128 uses.
    ///
    /// # Errors
    ///
    /// If a guarantee is broken.
    pub fn run_against(&self, server: impl FnMut() -> Server + 'static) -> Result<Run, Violation> {
        self.play(Simulator::hosting(self.setup.clone(), server))
    }

    /// As [`Self::run_against`], for a server that uses `tokio::time`, `tokio::spawn` and
    /// `spawn_blocking`. It works under `#[test]` and under `#[tokio::test]`.
    ///
    /// `server` is called inside a tokio runtime without IO, whose paused clock keeps step with the
    /// simulation's. Processes that are alive at the same time share it, and its tasks are dropped
    /// when the last of them has ended. Any panic in a task fails the run, for which a panic hook
    /// is put in front of the one that is there.
    ///
    /// The script chooses when tokio's tasks run, but not their order. A run is repeatable unless
    /// it depends on blocking work or on tokio's own dice, which pick the branch of a `select!`
    /// without `biased`, and the order in which a `watch` channel wakes its receivers.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use mcp_driver::{Call, Object, Server};
    /// use mcp_testkit::{Op, Scenario, Setup};
    ///
    /// let run = Scenario::new(Setup::default(), [Op::tool("brew", Object::new())]).run_on_tokio(|| {
    ///     let server = Server::new("kitchen", "1.0");
    ///     server.raw_tool("brew", |_: Call, (): ()| async {
    ///         tokio::spawn(tokio::time::sleep(Duration::from_secs(30))).await?;
    ///         Ok("ready")
    ///     });
    ///     server
    /// })?;
    /// assert_eq!(run.outcomes()[0].as_ref().unwrap()["content"][0]["text"], "ready");
    /// # Ok::<(), mcp_testkit::Violation>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a guarantee is broken.
    #[cfg(feature = "tokio")]
    pub fn run_on_tokio(
        &self,
        server: impl FnMut() -> Server + Send + 'static,
    ) -> Result<Run, Violation> {
        use crate::live::tokio::{PausedTokio, on_own_thread};
        on_own_thread(|| {
            // Blocking work can end at any moment, which would look like a lost wake-up.
            let setup = super::Setup { spurious_polls: false, ..self.setup.clone() };
            let mut simulator = Simulator::hosting(setup, server);
            simulator.guest = Box::new(PausedTokio::new(&simulator.world.executor));
            self.play(simulator)
        })
    }

    fn play(&self, mut simulator: Simulator) -> Result<Run, Violation> {
        self.ops.iter().for_each(|op| simulator.apply(op));
        simulator.finish()
    }
}
