//! What telemetry costs a program that has no subscriber.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use mcp_driver::{BoxFuture, Call, Client, Era, InMemory, Runtime, Server};
use mcp_testkit::VirtualRuntime;

const CALLS: u64 = 100;

/// Counts the readings of a runtime's clock, and the bytes of its tasks.
#[derive(Clone, Debug)]
struct Counting(Arc<dyn Runtime>, Arc<[AtomicU64; 2]>);

impl Runtime for Counting {
    fn spawn(&self, task: BoxFuture<'static, ()>) {
        self.1[1].fetch_add(size_of_val(&*task) as u64, Relaxed);
        self.0.spawn(task);
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
        self.0.sleep_until(deadline)
    }

    fn now(&self) -> Instant {
        self.1[0].fetch_add(1, Relaxed);
        self.0.now()
    }
}

/// For one call at both ends: allocations, readings of the clock, and the bytes of the server's task
/// and of the client's future.
fn cost(era: Era) -> [u64; 4] {
    let (runtime, server) = (VirtualRuntime::new(), Server::new("server", "1"));
    server.raw_tool("greet", |_: Call, (): ()| async { Ok("hello") });
    let counting = Counting(Arc::new(runtime.handle()), Arc::default());
    let counts = counting.1.clone();
    let client = Client::builder().era(era).build(InMemory::new(&server, move || counting.clone()));
    let call =
        || (0..CALLS).for_each(|_| drop(runtime.block_on(client.call_tool("greet", ())).unwrap()));
    call();
    counts.iter().for_each(|count| count.store(0, Relaxed));
    let allocations = allocation_counter::measure(call).count_total;
    let [readings, task] = [0, 1].map(|index| counts[index].load(Relaxed) / CALLS);
    [allocations / CALLS, readings, task, size_of_val(&client.call_tool("greet", ())) as u64]
}

#[test]
fn without_a_subscriber_a_call_costs_no_more_than_it_would_without_telemetry() {
    // The allocations and the readings leave no slack, so one more of either for telemetry shows.
    for (era, limits) in [(Era::Legacy, [35, 6, 192, 248]), (Era::Modern, [38, 6, 192, 248])] {
        let cost = cost(era);
        assert!(cost.iter().zip(limits).all(|(it, limit)| *it <= limit), "{era:?}: {cost:?}");
    }
}
