//! When a host's wait for its servers ends.

use mcp_driver::{Error, ErrorKind};

use super::interface::Servers;
use super::slot::{Slot, Slots};
use crate::status::ServerState::{self, BackingOff, Connecting, Failed, NeedsAuthorization};

/// How the wait ends, or `None` if it goes on. One that `is_late` always ends.
pub(super) fn outcome(slots: &Slots, which: Servers, is_late: bool) -> Option<Result<(), Error>> {
    let among = |states: &'static [ServerState]| {
        let slots = slots.values().filter(move |it| which == Servers::All || it.is_required());
        slots.filter(|slot| states.contains(&slot.state()))
    };
    let is_pending = among(&[Connecting, BackingOff]).next().is_some();
    let has_failed = among(&[Failed, NeedsAuthorization]).next().is_some();
    let kind = match (is_pending, has_failed) {
        (false, false) => return Some(Ok(())),
        // The host cannot go on, so there is nothing left to wait for.
        (_, true) if which == Servers::Required => ErrorKind::Unavailable,
        (false, true) => ErrorKind::Unavailable,
        (true, _) if is_late => ErrorKind::Timeout,
        (true, _) => return None,
    };
    let missing = among(&[Connecting, BackingOff, Failed, NeedsAuthorization]);
    let lines: Vec<_> = missing.filter_map(Slot::status).map(|it| it.to_string()).collect();
    Some(Err(Error::list(kind, &lines)))
}
