//! `mcp-redis` against a real Valkey, on both runtimes. Each test starts its own.

mod outages;
mod relay;
mod server;
mod stores;

use std::{
    future::poll_fn,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use mcp_driver::Runtime;
use mcp_http::{BusListener, Error, RpcError, SessionStore, Smol, Tokio};
use mcp_redis::Redis;

const MINUTE: Duration = Duration::from_secs(60);

/// The constructor for the runtime that a test is on. Its handles have the prefix `mcp`.
type Open = fn(&str) -> Result<Redis, Error>;

/// Runs a test on both runtimes at once, and fails it if it hangs.
fn on_both(test: impl AsyncFn(Open) + Sync) {
    let run = async |open: Open| {
        let watchdog = async {
            smol::Timer::after(MINUTE).await;
            panic!("the test hangs");
        };
        smol::future::or(test(open), watchdog).await;
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            tokio::runtime::Runtime::new()
                .unwrap()
                .block_on(run(|url| Redis::tokio(url)?.prefix("mcp")))
        });
        scope.spawn(|| smol::block_on(run(|url| Redis::smol(url)?.prefix("mcp"))));
    });
}

/// The runtime that the test is on.
fn runtime() -> Arc<dyn Runtime> {
    match tokio::runtime::Handle::try_current() {
        Ok(handle) => Arc::new(Tokio::from(handle)),
        Err(_) => Arc::new(Smol::default()),
    }
}

async fn until(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + MINUTE / 2;
    while !condition().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        smol::Timer::after(Duration::from_millis(20)).await;
    }
}

async fn next(listener: &mut Box<dyn BusListener>) -> Option<Vec<u8>> {
    poll_fn(|cx| listener.poll_next(cx)).await
}

/// Makes a session with this id, and says whether there was none.
async fn create(redis: &Redis, id: &str) -> Result<bool, RpcError> {
    SessionStore::replace(redis, id, None, Some(b"record"), MINUTE).await
}
