//! What waits to be written, and what gives way when the reader lags.

use std::{collections::VecDeque, mem};

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Item {
    /// Text for stdout. It is never dropped, so whoever prints it waits before making more.
    Result(String),
    /// Whole lines of ours for stderr.
    Note(String),
    /// What a terminal shows until the next item. An empty one only erases the last.
    Progress(String),
    /// What a terminal keeps on its last line while a person types. An empty one ends that.
    Prompt(String),
}

impl Item {
    pub(super) fn result_bytes(&self) -> usize {
        if let Self::Result(text) = self { text.len() } else { 0 }
    }

    fn weight(&self) -> usize {
        match self {
            Self::Result(_) => 0,
            Self::Note(text) | Self::Progress(text) | Self::Prompt(text) => {
                size_of::<Self>() + text.capacity()
            }
        }
    }
}

/// The oldest notes give way, so that the last, which says why a command failed, is always kept.
#[derive(Debug)]
pub(super) struct Queue {
    items: VecDeque<Item>,
    bytes: usize,
    limit: usize,
    lost: u64,
}

impl Queue {
    /// It keeps `limit` bytes of notes besides the first and the last, which may be of any size.
    pub(super) fn new(limit: usize) -> Self {
        Self { items: VecDeque::new(), bytes: 0, limit, lost: 0 }
    }

    pub(super) fn push(&mut self, item: Item) {
        while self.bytes - self.items.front().map_or(0, Item::weight) > self.limit
            && let Some(at) = (1..self.items.len()).find(|at| self.items[*at].weight() > 0)
            && let Some(oldest) = self.items.remove(at)
        {
            self.bytes -= oldest.weight();
            self.lost += u64::from(matches!(oldest, Item::Note(_)));
        }
        self.bytes += item.weight();
        match (self.items.back_mut(), item) {
            (Some(Item::Result(text)), Item::Result(more)) => text.push_str(&more),
            (_, item) => self.items.push_back(item),
        }
    }

    /// Takes the next item, and the number of notes that were lost right after it.
    pub(super) fn pop(&mut self) -> Option<(Item, u64)> {
        let item = self.items.pop_front()?;
        self.bytes -= item.weight();
        Some((item, mem::take(&mut self.lost)))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::{Item::*, *};

    fn drain(mut queue: Queue) -> Vec<(Item, u64)> {
        std::iter::from_fn(|| queue.pop()).collect()
    }

    #[test]
    fn the_oldest_notes_give_way_and_are_counted_but_no_result_does() {
        let note = |text: &str| Note(text.into());
        let mut queue = Queue::new(note("a").weight());
        let results = [Result("1".into()), Result("2".into())];
        let items = [note("a")].into_iter().chain(results).chain(["b", "c", "d", "e"].map(note));
        items.for_each(|item| queue.push(item));
        let kept = [(note("a"), 2), (Result("12".into()), 0), (note("d"), 0), (note("e"), 0)];
        assert_eq!(drain(queue), kept);
    }

    #[test]
    fn one_note_that_is_past_the_limit_is_kept_and_pushes_out_no_other() {
        let mut queue = Queue::new(1000);
        for size in [5000, 1, 1, 5000] {
            queue.push(Note("x".repeat(size)));
        }
        assert_eq!(drain(queue).iter().map(|it| it.1).collect::<Vec<_>>(), [0; 4]);
    }
}
