//! Whether a store in memory has room for one more task.

use alloc::format;

use mcp_proto::{RpcError, Share, is_fair};

use super::TaskRecord;

/// Lets a new task into a store that is in memory, has room for `capacity` tasks and holds `others`.
///
/// A task can outlast its client by an hour, so the unfinished ones together may hold only a quarter of
/// the memory budget. A task is refused here, before it runs, if its outcome could not be kept.
///
/// # Errors
///
/// If the store is full, or the task's client has its fair share of it.
#[doc(hidden)]
pub fn admit<'a>(
    new: &'a TaskRecord,
    others: impl Iterator<Item = &'a TaskRecord>,
    capacity: usize,
) -> Result<(), RpcError> {
    let share = new.request().share();
    let is_own = |it: &TaskRecord| {
        share.is_some() && it.request().share().map(Share::id) == share.map(Share::id)
    };
    let (mut places, mut bytes) = ([1, 1], [new.request().weight(); 2]);
    for other in others {
        let weight = if other.task().status.is_final() { 0 } else { other.request().weight() };
        for side in 0..=usize::from(is_own(other)) {
            places[side] += 1;
            bytes[side] += weight;
        }
    }
    let has_memory = |share: &Share| {
        // In these units a few small tasks are modest, however small the budget.
        let [size, used, held] = [share.budget().size() / 4, bytes[0], bytes[1]].map(|it| it >> 12);
        is_fair(size, used, held) && share.has_room_to_keep()
    };
    let message = if places[0] > capacity {
        format!("{capacity} tasks are kept already; give the server a larger task store")
    } else if !is_fair(capacity, places[0], places[1]) {
        format!(
            "this client has its share of the {capacity} tasks that are kept; give the server a \
             larger task store"
        )
    } else if !share.is_none_or(has_memory) {
        "there is no memory to keep another task; raise the server's `memory_budget`".into()
    } else {
        return Ok(());
    };
    Err(RpcError::internal(message))
}
