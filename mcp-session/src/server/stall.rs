//! Finding out that a client which does not read has also gone.
//!
//! A session stops reading while its client leaves too much unread, so it would never see the end of
//! its input. When nothing has been taken for a while, it therefore reads a little further, and keeps
//! what it finds for later. A client that is only slow notices nothing of this.

use alloc::collections::VecDeque;
use core::time::Duration;

use mcp_proto::{Charge, Packet};

use crate::{Input, Time};

const TICK: Duration = Duration::from_secs(1);
/// How many packets are read ahead in one tick. That is more requests than a pipe holds.
const READ_AHEAD: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct Stall {
    /// Whether the link has one channel for everything. Any other sees to this by itself.
    pub(super) is_stream: bool,
    /// Whether the link has taken anything since the last tick.
    pub(super) has_moved: bool,
    /// Set while the client is known to be behind.
    next_tick: Option<Time>,
    quiet: Duration,
    allowance: usize,
    /// `None` stands for the end of the input.
    held: VecDeque<(Option<Packet>, Charge)>,
}

impl Stall {
    pub(super) fn len(&self) -> usize {
        self.held.len()
    }

    pub(super) fn wants_input(&self, is_backed_up: bool) -> bool {
        self.allowance > 0 || (!is_backed_up && self.held.is_empty())
    }

    /// Whether an input was read ahead of its turn.
    #[inline]
    pub(super) fn holds(&self, input: &Input) -> bool {
        (self.allowance > 0 || !self.held.is_empty())
            && matches!(input, Input::Packet { via: None, .. } | Input::Eof)
    }

    pub(super) fn hold(&mut self, input: Input, kept: Charge) {
        self.allowance = self.allowance.saturating_sub(1);
        let Input::Packet { packet, charge, .. } = input else {
            return self.held.push_back((None, kept));
        };
        drop(charge);
        let weight = packet.weight() + 2 * size_of::<(Option<Packet>, Charge)>();
        if kept.grow(weight).is_err() {
            kept.force(weight);
            self.allowance = 0;
        }
        self.held.push_back((Some(packet), kept));
    }

    /// The next input that was read ahead.
    pub(super) fn release(&mut self) -> Option<Input> {
        let (packet, _) = self.held.pop_front()?;
        if self.held.is_empty() {
            self.held = VecDeque::new();
        }
        Some(packet.map_or(Input::Eof, |packet| Input::packet(None, packet)))
    }

    /// Takes note of whether the client is behind.
    #[inline]
    pub(super) fn observe(&mut self, now: Time, is_backed_up: bool) {
        if is_backed_up != self.next_tick.is_some() {
            self.next_tick = is_backed_up.then(|| now + TICK);
            (self.has_moved, self.quiet, self.allowance) = (false, Duration::ZERO, 0);
        }
    }

    /// Lets time pass. True if the client has ended its input, and then taken nothing for `patience`.
    /// One that has sent more than can be kept counts as ended, since its end could never be found.
    pub(super) fn handle_timeout(&mut self, now: Time, may_keep: bool, patience: Duration) -> bool {
        if self.next_tick.is_none_or(|tick| now < tick) {
            return false;
        }
        let has_ended = self.held.back().is_some_and(|it| !may_keep || it.0.is_none());
        let is_still = !core::mem::take(&mut self.has_moved);
        self.next_tick = Some(now + TICK);
        self.allowance = if is_still && may_keep && self.is_stream { READ_AHEAD } else { 0 };
        self.quiet = if is_still && has_ended { self.quiet + TICK } else { Duration::ZERO };
        has_ended && is_still && self.quiet >= patience
    }

    /// The session is due at once when the client has fallen behind or caught up unnoticed.
    #[inline]
    pub(super) fn poll_timeout(&self, is_backed_up: bool) -> Option<Time> {
        match (is_backed_up, self.next_tick) {
            (false, None) if self.held.is_empty() => None,
            (true, _) if !self.is_stream => None,
            (true, Some(tick)) => Some(tick),
            _ => Some(Time::ZERO),
        }
    }
}
