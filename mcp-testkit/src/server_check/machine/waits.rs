//! How long a trial waits for each thing.

use std::time::Duration;

use crate::server_check::Rule;

#[derive(Clone, Copy, Debug)]
pub(super) struct Waits {
    pub(super) start: Duration,
    pub(super) answer: Duration,
    pub(super) after_eof: Duration,
    pub(super) after_term: Duration,
    pub(super) descendants: Duration,
    /// The quiet after the last step, in which a late message or a late crash can show.
    pub(super) settle: Duration,
}

impl Waits {
    pub(super) fn new(start: Duration, answer: Duration, exit: Duration) -> Self {
        let settle = (exit / 12).min(Duration::from_secs(1));
        Self { start, answer, after_eof: exit, after_term: exit, descendants: exit, settle }
    }

    /// The wait that runs out when this rule is broken, if one does.
    pub(super) fn of(&mut self, rule: Rule) -> Option<&mut Duration> {
        match rule {
            Rule::NoAnswer => Some(&mut self.answer),
            Rule::IgnoresEof => Some(&mut self.after_eof),
            Rule::IgnoresTerm => Some(&mut self.after_term),
            Rule::Survivor => Some(&mut self.descendants),
            _ => None,
        }
    }
}
