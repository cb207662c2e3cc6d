//! Running a property over many seeds, and shrinking the first that fails.

use std::{
    error::Error,
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
};

use mcp_driver::internal::panic_message;

use crate::{
    script::{self, HEADER, RECORD},
    tally::{Runs, Tally, Target},
};

/// Tries a property on the scripts of consecutive seeds.
///
/// It also fails if its simulations call a handler of yours that never once reaches its end, which
/// is to return a result or an error before its call is cancelled. So a handler that always
/// deadlocks cannot pass, nor a tool whose arguments are always refused. A prompt, a resource or a
/// method whose calls are all refused fails the campaign only if it calls no tool that the server
/// has and no other handler begins, since such a call can be a test of its own. Only simulations on
/// the campaign's own thread are counted.
///
/// Two environment variables override what the code says: `MCP_TESTKIT_CASES` for a long run, and
/// `MCP_TESTKIT_SEED` for the first seed.
#[derive(Clone, Debug)]
#[must_use]
pub struct Campaign {
    seed: u64,
    cases: u64,
    rare_states: Vec<&'static str>,
    endless: Vec<String>,
}

/// A property's failure, on the shortest script that could be found.
#[derive(Clone)]
pub struct Failure {
    seed: u64,
    script: Vec<u8>,
    message: String,
}

impl Default for Campaign {
    fn default() -> Self {
        Self { seed: 0, cases: 256, rare_states: Vec::new(), endless: Vec::new() }
    }
}

impl Campaign {
    /// 256 cases, from seed 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the first seed.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Sets how many seeds to try.
    pub fn cases(mut self, cases: u64) -> Self {
        self.cases = cases;
        self
    }

    /// Fails the campaign unless some case has called [`reach`](crate::reach) with each of these states, so that it
    /// cannot pass by never getting there. A replay of fewer cases is not held to that.
    ///
    /// ```
    /// use mcp_testkit::{Campaign, reach};
    ///
    /// let failure = Campaign::new().reaching(["short", "empty"]).run(|script| {
    ///     reach(if script.is_empty() { "empty" } else { "short" });
    ///     Ok(())
    /// });
    /// assert!(failure.unwrap_err().to_string().contains("never reached: empty"));
    /// ```
    pub fn reaching(mut self, states: impl IntoIterator<Item = &'static str>) -> Self {
        self.rare_states.extend(states);
        self
    }

    /// Lets these handlers pass although they never end, as one that waits to be cancelled, or
    /// one that is only ever refused. Each is named by its tool, its prompt, the URI of its resource,
    /// or else its method.
    pub fn not_ending(mut self, handlers: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.endless.extend(handlers.into_iter().map(Into::into));
        self
    }

    /// Runs the property, which fails by an error or a panic.
    ///
    /// # Errors
    ///
    /// If the property fails for some script, a handler that is called never reaches its end, or a
    /// state of [`Self::reaching`] is never reached.
    ///
    /// # Panics
    ///
    /// If one of the environment variables is not a number.
    pub fn run<T>(
        self,
        mut property: impl FnMut(&[u8]) -> Result<T, Box<dyn Error>>,
    ) -> Result<(), Failure> {
        let tally = Tally::default();
        tally.with(|counts| counts.states.extend(self.rare_states.iter().map(|it| (*it, 0))));
        let mut attempt = |script: &[u8]| match tally
            .during(|| catch_unwind(AssertUnwindSafe(|| property(script))))
        {
            Ok(outcome) => outcome.err().map(|error| error.to_string()),
            Err(panic) => Some(panic_message(&*panic).into()),
        };
        let first = setting("MCP_TESTKIT_SEED").unwrap_or(self.seed);
        let cases = setting("MCP_TESTKIT_CASES").unwrap_or(self.cases);
        for case in 0..cases {
            let seed = first.wrapping_add(case);
            let script = script::from_seed(seed);
            if let Some(message) = attempt(&script) {
                return Err(Failure { seed, script, message }.shrink(attempt));
            }
            tally.with(|counts| {
                let called = counts.handlers.values_mut().filter(|runs| runs.calls > 0);
                called.for_each(|runs| runs.seed = runs.seed.or(Some(seed)));
            });
        }

        let (states, unended) = tally.with(|counts| {
            counts.print();
            (counts.states.clone(), counts.unended())
        });
        for (target, runs) in unended.iter().filter(|it| !self.endless.contains(&it.0.name)) {
            confirm_unended(&tally, target, runs, &mut attempt)?;
        }
        let missed: Vec<_> =
            states.into_iter().filter(|(_, count)| *count == 0).map(|it| it.0).collect();
        if missed.is_empty() || cases < self.cases {
            return Ok(());
        }
        let message =
            format!("in {cases} cases these states were never reached: {}", missed.join("; "));
        Err(Failure { seed: first, script: Vec::new(), message })
    }
}

/// Shrinks a script that calls a handler which has never ended. That takes its faults away one by
/// one, so a handler that was only unlucky ends on the way, and then it passes. If the property
/// itself fails on the way, that is the failure.
fn confirm_unended(
    tally: &Tally,
    target: &Target,
    runs: &Runs,
    mut attempt: impl FnMut(&[u8]) -> Option<String>,
) -> Result<(), Failure> {
    let now = || tally.with(|counts| *counts.runs(target));
    let reason = runs.why_unended(target);
    let (seed, mut found) = (runs.seed.unwrap_or_default(), None);
    let still_fails = |script: &[u8]| {
        let before = Some(now()).filter(|it| !it.has_ended() && found.is_none())?;
        found = attempt(script).map(|message| Failure { seed, script: script.into(), message });
        let is_called = found.is_none() && now().calls > before.calls;
        is_called.then(|| tally.with(|counts| format!("{reason}\n{}", counts.timeline)))
    };
    let failure = Failure { seed, script: script::from_seed(seed), message: reason.clone() };
    let failure = failure.shrink(still_fails);
    match found {
        Some(found) => Err(found.shrink(attempt)),
        None if now().has_ended() => Ok(()),
        None => Err(failure),
    }
}

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}")))
}

impl Failure {
    /// The seed that fails, and shrinks to this again.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The shrunken script, which means the same only within one release and one set of this
    /// crate's features. For a regression test,
    /// write out the [`Op`](crate::Op)s that it spells and give them to
    /// [`Scenario::new`](crate::Scenario::new).
    pub fn script(&self) -> &[u8] {
        &self.script
    }

    /// Drops records and zeroes bytes for as long as the property still fails.
    fn shrink(mut self, mut attempt: impl FnMut(&[u8]) -> Option<String>) -> Self {
        loop {
            let before = self.script.clone();
            let mut offer = |this: &mut Self, change: &dyn Fn(&mut Vec<u8>)| {
                let mut script = this.script.clone();
                change(&mut script);
                if let Some(message) = (script != this.script).then(|| attempt(&script)).flatten() {
                    (this.script, this.message) = (script, message);
                }
            };
            for start in (HEADER..before.len()).step_by(RECORD).rev() {
                offer(&mut self, &|script| drop(script.drain(start..start + RECORD)));
            }
            for index in 0..self.script.len() {
                offer(&mut self, &|script| script[index] = 0);
            }
            if self.script == before {
                return self;
            }
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, script, message } = self;
        if script.is_empty() {
            return f.write_str(message);
        }
        writeln!(f, "{}\nshrunken script: {script:?}", message.trim_end())?;
        write!(f, "replay with MCP_TESTKIT_SEED={seed} MCP_TESTKIT_CASES=1")
    }
}

debug_as_display!(Failure);

impl Error for Failure {}
