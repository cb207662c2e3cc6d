//! Changes that wait to be told.

use alloc::{collections::BTreeMap, sync::Arc};
use core::cmp::Ordering;

use mcp_proto::types::Change;

/// What a change costs here besides its own weight.
const ENTRY: usize = 128;

/// A queue that holds each change once, and of a task only its latest state.
#[doc(hidden)]
#[derive(Debug, Default)]
pub struct Changes {
    order: BTreeMap<u64, Subject>,
    places: BTreeMap<Subject, u64>,
    last_place: u64,
    weight: usize,
}

/// A change, compared by what it is about.
#[derive(Clone, Debug)]
struct Subject(Arc<Change>);

impl Changes {
    /// Adds a change. It takes over from one that is there already.
    pub fn push(&mut self, change: Arc<Change>) {
        let subject = Subject(change);
        self.weight += subject.0.weight() + ENTRY;
        if let Some(earlier) = self.places.remove(&subject).and_then(|it| self.order.remove(&it)) {
            self.weight -= earlier.0.weight() + ENTRY;
        }
        self.last_place += 1;
        self.places.insert(subject.clone(), self.last_place);
        self.order.insert(self.last_place, subject);
    }

    /// Takes the change that has waited longest.
    pub fn pop(&mut self) -> Option<Arc<Change>> {
        let (_, subject) = self.order.pop_first()?;
        self.places.remove(&subject);
        self.weight -= subject.0.weight() + ENTRY;
        Some(subject.0)
    }

    pub(super) fn len(&self) -> usize {
        self.order.len()
    }

    pub(super) fn weight(&self) -> usize {
        self.weight
    }
}

impl Subject {
    fn key(&self) -> (u8, &str) {
        match &*self.0 {
            Change::Tools => (0, ""),
            Change::Prompts => (1, ""),
            Change::Resources => (2, ""),
            Change::Resource(uri) => (3, uri),
            Change::Task(task) => (4, &task.task_id),
            _ => (5, ""),
        }
    }
}

impl Ord for Subject {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for Subject {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Subject {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Subject {}
