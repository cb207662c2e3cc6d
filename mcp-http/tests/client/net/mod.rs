//! The glue, on loopback. Every test runs on both runtimes.

/// Makes a test for each runtime out of each `async fn(Connect)`.
macro_rules! on_both {
    ($(async fn $name:ident($connect:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            async fn run($connect: fn(mcp_http::Endpoint) -> mcp_http::HttpConnector) $body

            #[test]
            fn tokio() {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
                runtime.unwrap().block_on(run(mcp_http::HttpConnector::tokio));
            }

            #[test]
            fn smol() {
                smol::block_on(run(mcp_http::HttpConnector::smol));
            }
        }
    )*};
}

mod connections;
mod mock;
#[cfg(feature = "oauth")]
mod oauth;
#[cfg(feature = "server")]
mod our_server;
#[cfg(feature = "tls-provider")]
mod tls;
