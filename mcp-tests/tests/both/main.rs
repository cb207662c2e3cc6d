//! Tests with real processes and sockets. Those that need one system are in its folder.

/// Declares tests that each run on both runtimes.
macro_rules! on_both {
    ($($(#[$attribute:meta])* async fn $name:ident($runtime:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            async fn test($runtime: &mcp_tests::Runtime) $body

            #[test]
            $(#[$attribute])*
            fn tokio() {
                let _watchdog = mcp_testkit::Watchdog::start();
                let runtime = mcp_tests::Runtime::start("tokio");
                smol::future::block_on(test(&runtime));
            }

            #[test]
            $(#[$attribute])*
            fn smol() {
                let _watchdog = mcp_testkit::Watchdog::start();
                let runtime = mcp_tests::Runtime::start("smol");
                smol::future::block_on(test(&runtime));
            }
        }
    )*};
}

mod abandoning;
mod apps;
mod arguments;
mod backlogs;
mod blocking;
mod budgets;
mod cancelling;
mod closing;
mod debug_output;
mod derived;
mod fake;
mod handlers;
mod hosts;
mod in_memory;
mod layers;
#[cfg(target_os = "linux")]
mod linux;
mod logging;
mod one_thread;
mod output;
mod own_stdio;
mod pair;
mod ports;
mod protocol;
mod proxies;
mod questions;
mod relaying;
mod restarts;
mod schemas;
mod server_check;
mod serving;
mod signatures;
mod skills;
mod starting;
mod system_calls;
mod tasks;
mod telemetry;
mod tokio_drivers;
#[cfg(unix)]
mod unix;
mod virtual_time;
mod warnings;
#[cfg(windows)]
mod windows;
