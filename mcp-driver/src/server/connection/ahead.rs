//! Taking a few inputs from a link at once.
//!
//! The code for one call is larger than a processor's cache of instructions. So a burst is served a few
//! calls at a time: they are all decoded, then each is run, and then their replies are encoded.

use std::{
    collections::VecDeque,
    task::{Context, Poll},
};

use mcp_session::Input;

use crate::transport::Transport;

/// With more, each group would no longer use the memory that the last one freed.
const GROUP: usize = 4;

/// The inputs that have been taken from the link. The session is given them all within the turn.
#[derive(Default)]
pub(super) struct Ahead {
    inputs: VecDeque<Input>,
    /// The link has had nothing more in this turn, and will wake the task.
    is_dry: bool,
}

impl Ahead {
    pub(super) fn is_empty(&self) -> bool {
        self.inputs.is_empty()
    }

    /// The next input. Nothing is taken from behind one that is large or is no packet.
    #[inline]
    pub(super) fn poll(&mut self, cx: &mut Context<'_>, link: &mut dyn Transport) -> Poll<Input> {
        let mut wants_more = self.inputs.is_empty() && !self.is_dry;
        while wants_more {
            let Poll::Ready(input) = link.poll_input(cx) else {
                self.is_dry = true;
                break;
            };
            wants_more = self.inputs.len() + 1 < GROUP
                && matches!(&input, Input::Packet { charge, .. } if charge.bytes() == 0);
            self.inputs.push_back(input);
        }
        self.inputs.pop_front().map_or(Poll::Pending, Poll::Ready)
    }

    pub(super) fn end_turn(&mut self) {
        self.is_dry = false;
    }
}
