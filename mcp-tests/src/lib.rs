//! What the tests and their programs share: a runtime chosen by name, and a server that has one
//! of everything.

mod runtime;
mod showcase;
mod socket;
#[cfg(windows)]
pub mod windows;

pub use runtime::Runtime;
pub use showcase::showcase;
pub use socket::{SmolSocket, Socket, TokioSocket, socket_pair};

/// The timeout of the one call that `host` makes in its scenario `timed`.
pub const HOST_CALL_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(3);

/// Ends this program within a minute, whatever becomes of the test that started it.
pub fn end_within_a_minute() {
    std::thread::spawn(|| {
        std::thread::sleep(std::time::Duration::from_secs(55));
        std::process::exit(99);
    });
}

/// Calls `handle` on a thread for each SIGTERM. Windows has no such signal.
#[cfg_attr(windows, expect(unused_variables))]
pub fn on_term(handle: fn()) {
    #[cfg(unix)]
    {
        let mut signals =
            signal_hook::iterator::Signals::new([signal_hook::consts::SIGTERM]).unwrap();
        std::thread::spawn(move || signals.forever().for_each(|_| handle()));
    }
}

/// The manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/clients.md")]
#[doc = include_str!("../../docs/servers.md")]
#[doc = include_str!("../../docs/proxies.md")]
#[doc = include_str!("../../docs/middleware.md")]
#[doc = include_str!("../../docs/extensions.md")]
#[doc = include_str!("../../docs/http-client.md")]
#[doc = include_str!("../../docs/http-server.md")]
#[doc = include_str!("../../docs/replicas.md")]
#[doc = include_str!("../../docs/oauth.md")]
#[doc = include_str!("../../docs/hosts.md")]
#[doc = include_str!("../../docs/config.md")]
#[doc = include_str!("../../docs/models.md")]
#[doc = include_str!("../../docs/campaigns.md")]
#[doc = include_str!("../../docs/schemas.md")]
#[doc = include_str!("../../docs/rmcp.md")]
#[doc = include_str!("../../docs/check.md")]
#[doc = include_str!("../../docs/telemetry.md")]
struct Manual;

/// Makes the fake server exit, and waits until it is gone. The next call starts another.
pub async fn restart(client: &mcp_driver::Client) {
    let mut events = client.events();
    // Its reply may come too late for a drain that a test has made short.
    let _ = client.call_tool("reply-and-exit", ()).await;
    while !matches!(events.next().await, Some(mcp_driver::Event::Stopped(_)) | None) {}
}
