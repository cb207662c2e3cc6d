//! The contract suite passes a sound task store and change bus, and names the fault of a broken one.

use std::{
    collections::{BTreeMap, VecDeque},
    future::{pending, ready},
    sync::{Arc, Mutex},
    task::{Context, Poll, Waker},
    time::Instant,
};

use futures_lite::future::yield_now;
use mcp_driver::{
    BoxFuture, BusListener, ChangeBus, MemoryChangeBus, MemoryTaskStore, RpcError, Runtime,
    TaskRecord, TaskStore, Time,
};
use mcp_testkit::{
    VirtualRuntime,
    contract::{Contract, Rule},
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum StoreFlaw {
    None,
    Hangs,
    DropsTheLease,
    RoundsNumbers,
    MatchesPrefixes,
    IgnoresTheRevision,
    TakesAnyLaterRevision,
    ReplacesWhatIsNotThere,
    ComparesAndThenWrites,
    TakesSecondsForMilliseconds,
}

/// It keeps the text of each record, with the time at which it is forgotten.
struct Store {
    flaw: StoreFlaw,
    runtime: Box<dyn Runtime>,
    rows: Mutex<BTreeMap<String, (String, Instant)>>,
}

impl Store {
    fn write(&self, record: &TaskRecord) {
        let left = record.expires().since(Time::ZERO + self.runtime.unix_time());
        let (text, left) = match (self.flaw, record.to_json().to_string()) {
            (StoreFlaw::DropsTheLease, text) => (text.replace("\"lease\"", "\"other\""), left),
            (StoreFlaw::RoundsNumbers, text) if text.len() > 1 << 20 => {
                (text.replace("9007199254740993", "9007199254740992"), left)
            }
            (StoreFlaw::TakesSecondsForMilliseconds, text) => (text, left / 1000),
            (_, text) => (text, left),
        };
        self.rows.lock().unwrap().insert(record.id().into(), (text, self.runtime.now() + left));
    }

    fn read(&self, id: &str) -> Option<TaskRecord> {
        let rows = self.rows.lock().unwrap();
        let by_prefix = rows.iter().find(|it| it.0.starts_with(id)).map(|it| it.1);
        let row = if self.flaw == StoreFlaw::MatchesPrefixes { by_prefix } else { rows.get(id) };
        let (text, _) = row.filter(|it| self.runtime.now() < it.1)?;
        Some(TaskRecord::from_json(&text.parse().unwrap()).unwrap())
    }
}

impl TaskStore for Store {
    fn create(&self, now: Time, record: TaskRecord) -> BoxFuture<'_, Result<(), RpcError>> {
        let is_true = now <= Time::ZERO + self.runtime.unix_time();
        assert!(is_true, "a store that is in use would forget tasks that have not expired");
        self.write(&record);
        if self.flaw == StoreFlaw::Hangs { Box::pin(pending()) } else { Box::pin(ready(Ok(()))) }
    }

    fn get<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<TaskRecord>, RpcError>> {
        Box::pin(ready(Ok(self.read(id))))
    }

    fn replace(&self, expected: u64, record: TaskRecord) -> BoxFuture<'_, Result<bool, RpcError>> {
        Box::pin(async move {
            let fits = match (self.flaw, self.read(record.id()).map(|it| it.revision())) {
                (StoreFlaw::IgnoresTheRevision, Some(_)) => true,
                (StoreFlaw::TakesAnyLaterRevision, Some(stored)) => stored <= expected,
                (StoreFlaw::ReplacesWhatIsNotThere, None) => true,
                (_, stored) => stored == Some(expected),
            };
            if self.flaw == StoreFlaw::ComparesAndThenWrites {
                yield_now().await;
            }
            Ok(fits.then(|| self.write(&record)).is_some())
        })
    }
}

#[test]
fn each_flaw_of_a_task_store_breaks_its_rule() {
    use StoreFlaw as Flaw;
    let (runtime, contract) = (VirtualRuntime::new(), Contract::new());
    let check = |one: &dyn TaskStore, other: &dyn TaskStore| {
        let outcome = runtime.block_on(contract.task_store(runtime.handle(), one, other));
        outcome.err().map(|breach| breach.rule())
    };
    for (flaw, rule) in [
        (Flaw::None, None),
        (Flaw::Hangs, Some(Rule::TaskCreate)),
        (Flaw::DropsTheLease, Some(Rule::TaskCreate)),
        (Flaw::RoundsNumbers, Some(Rule::TaskContent)),
        (Flaw::MatchesPrefixes, Some(Rule::TaskIds)),
        (Flaw::IgnoresTheRevision, Some(Rule::TaskRevision)),
        (Flaw::TakesAnyLaterRevision, Some(Rule::TaskRevision)),
        (Flaw::ReplacesWhatIsNotThere, Some(Rule::TaskRevision)),
        (Flaw::ComparesAndThenWrites, Some(Rule::TaskRace)),
        (Flaw::TakesSecondsForMilliseconds, Some(Rule::TaskExpiry)),
    ] {
        let store = Store { flaw, runtime: Box::new(runtime.handle()), rows: Mutex::default() };
        assert_eq!(check(&store, &store), rule, "{flaw:?}");
    }
    let [memory, apart] = [(); 2].map(|()| MemoryTaskStore::default());
    assert_eq!(check(&memory, &memory), None);
    assert_eq!(check(&memory, &apart), Some(Rule::TaskCreate));
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum BusFlaw {
    /// It ends a listener that falls behind, as it should.
    None,
    HearsOnlyTheFirstTopic,
    FeedsOnlyOneListener,
    WakesNobody,
    DeliversTwice,
    DeliversTheNewestFirst,
    CarriesOnlyText,
    MatchesPrefixes,
    DropsWhatDoesNotFit,
    DropsTheOldest,
}

#[derive(Default)]
struct Inbox {
    topics: Vec<String>,
    messages: VecDeque<Option<Vec<u8>>>,
    waker: Option<Waker>,
}

struct Bus(BusFlaw, Mutex<Vec<Arc<Mutex<Inbox>>>>);

struct Listener(Arc<Mutex<Inbox>>);

impl Inbox {
    fn post(&mut self, flaw: BusFlaw, message: Vec<u8>) {
        let (is_full, queue) = (self.messages.len() >= 1024, &mut self.messages);
        match flaw {
            BusFlaw::DropsWhatDoesNotFit if is_full => {}
            BusFlaw::DropsTheOldest if is_full => {
                queue.pop_front();
                queue.push_back(Some(message));
            }
            _ if is_full => queue.push_back(None),
            BusFlaw::DeliversTwice => queue.extend([Some(message.clone()), Some(message)]),
            BusFlaw::DeliversTheNewestFirst => queue.push_front(Some(message)),
            BusFlaw::CarriesOnlyText => {
                queue.push_back(Some(String::from_utf8_lossy(&message).as_bytes().into()));
            }
            _ => queue.push_back(Some(message)),
        }
        self.waker
            .take()
            .filter(|_| flaw != BusFlaw::WakesNobody)
            .into_iter()
            .for_each(Waker::wake);
    }
}

impl ChangeBus for Bus {
    fn publish<'a>(
        &'a self,
        topic: &'a str,
        message: &'a [u8],
    ) -> BoxFuture<'a, Result<(), RpcError>> {
        let matches = |it: &String| match self.0 {
            BusFlaw::MatchesPrefixes => topic.starts_with(it.as_str()),
            _ => topic == it,
        };
        let most = if self.0 == BusFlaw::FeedsOnlyOneListener { 1 } else { usize::MAX };
        let all = self.1.lock().unwrap();
        let inboxes = all.iter().map(|it| it.lock().unwrap());
        for mut inbox in inboxes.filter(|it| it.topics.iter().any(matches)).take(most) {
            inbox.post(self.0, message.into());
        }
        Box::pin(ready(Ok(())))
    }

    fn listen<'a>(
        &'a self,
        topics: &'a [&'a str],
    ) -> BoxFuture<'a, Result<Box<dyn BusListener>, RpcError>> {
        let most = if self.0 == BusFlaw::HearsOnlyTheFirstTopic { 1 } else { usize::MAX };
        let topics = topics.iter().take(most).map(|it| it.to_string()).collect();
        let inbox = Arc::new(Mutex::new(Inbox { topics, ..Inbox::default() }));
        self.1.lock().unwrap().push(inbox.clone());
        Box::pin(ready(Ok(Box::new(Listener(inbox)) as _)))
    }
}

impl BusListener for Listener {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Vec<u8>>> {
        let mut inbox = self.0.lock().unwrap();
        inbox.waker = Some(cx.waker().clone());
        inbox.messages.pop_front().map_or(Poll::Pending, Poll::Ready)
    }
}

#[test]
fn each_flaw_of_a_change_bus_breaks_its_rule() {
    use BusFlaw as Flaw;
    let (runtime, contract) = (VirtualRuntime::new(), Contract::new());
    let check = |one: &dyn ChangeBus, other: &dyn ChangeBus| {
        let outcome = runtime.block_on(contract.change_bus(runtime.handle(), one, other));
        outcome.err().map(|breach| breach.rule())
    };
    for (flaw, rule) in [
        (Flaw::None, None),
        (Flaw::HearsOnlyTheFirstTopic, Some(Rule::BusDelivery)),
        (Flaw::FeedsOnlyOneListener, Some(Rule::BusDelivery)),
        (Flaw::WakesNobody, Some(Rule::BusDelivery)),
        (Flaw::DeliversTwice, Some(Rule::BusOrder)),
        (Flaw::DeliversTheNewestFirst, Some(Rule::BusOrder)),
        (Flaw::CarriesOnlyText, Some(Rule::BusContent)),
        (Flaw::MatchesPrefixes, Some(Rule::BusTopics)),
        (Flaw::DropsWhatDoesNotFit, Some(Rule::BusLoss)),
        (Flaw::DropsTheOldest, Some(Rule::BusLoss)),
    ] {
        let bus = Bus(flaw, Mutex::default());
        assert_eq!(check(&bus, &bus), rule, "{flaw:?}");
    }
    let memory = MemoryChangeBus::default();
    assert_eq!(check(&memory, &memory.clone()), None);
    assert_eq!(check(&memory, &MemoryChangeBus::default()), Some(Rule::BusDelivery));
}
