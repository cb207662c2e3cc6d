//! Our transports and runtimes keep the contract.

use std::{sync::Arc, time::Duration};

use mcp_driver::{Command, Smol, Stderr, Tokio};
use mcp_http::{
    Endpoint, HttpConnector, Proxy,
    server::{HttpServer, Listener},
};
use mcp_testkit::contract::Contract;
use mcp_tests::Runtime;

/// A busy machine must not look like a transport that loses its last frames.
const LONG: Duration = Duration::from_secs(20);

fn byte_streams(runtime: &Runtime) {
    let checked = runtime.block_on(Contract::new().strict().transport(async |server| {
        let (near, far) = mcp_tests::socket_pair();
        (runtime.socket(near), async move { server.serve(runtime.socket(far)).await })
    }));
    checked.unwrap();
}

fn children(runtime: &Runtime) {
    let command = Command::new(crate::SERVER).arg(runtime.name()).stderr(Stderr::discard());
    let command = command.flush_grace(LONG).stdin_grace(LONG).drain_grace(LONG);
    let open = async |_| (runtime.child(command.clone()), async {});
    runtime.block_on(Contract::new().strict().transport(open)).unwrap();
}

fn http(runtime: &Runtime) {
    let checked = runtime.block_on(Contract::new().strict().transport(async |server| {
        let (listener, http, connect): (_, _, fn(_) -> _) = match runtime {
            Runtime::Tokio(_) => (
                Listener::tokio(0),
                HttpServer::new(&server, Tokio::current()),
                HttpConnector::tokio,
            ),
            Runtime::Smol(_) => {
                (Listener::smol(0), HttpServer::new(&server, Smol::default()), HttpConnector::smol)
            }
        };
        let listener = listener.unwrap();
        let endpoint = Endpoint::new(&format!("http://{}/mcp", listener.local_addr().unwrap()));
        let connector = connect(endpoint.unwrap().close_timeout(LONG)).proxy(Proxy::none());
        (connector, async move { http.serve(listener).await.unwrap() })
    }));
    checked.unwrap();
}

macro_rules! keep_the_contract {
    ($($transport:ident)*) => {$(
        mod $transport {
            #[test]
            fn on_tokio_keep_the_contract() {
                let _watchdog = mcp_testkit::Watchdog::start();
                super::$transport(&super::Runtime::start("tokio"));
            }

            #[test]
            fn on_smol_keep_the_contract() {
                let _watchdog = mcp_testkit::Watchdog::start();
                super::$transport(&super::Runtime::start("smol"));
            }
        }
    )*};
}

keep_the_contract!(byte_streams children http);

#[test]
fn tokio_keeps_the_contract_with_one_thread_and_with_many() {
    let _watchdog = mcp_testkit::Watchdog::start();
    use tokio::runtime::Builder;
    for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        let runtime = builder.enable_all().build().unwrap();
        let handle = Tokio::from(runtime.handle().clone());
        Contract::new().strict().runtime(handle, move |work| runtime.block_on(work)).unwrap();
    }
}

#[test]
fn smol_keeps_the_contract_on_a_private_executor_and_the_global_one() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let executor = Arc::new(smol::Executor::new());
    let handle = Smol::from(&executor);
    Contract::new()
        .strict()
        .runtime(handle, move |work| smol::block_on(executor.run(work)))
        .unwrap();

    let endless = Contract::new().strict().skip(mcp_testkit::contract::Rule::Shutdown);
    endless.runtime(Smol::default(), smol::block_on).unwrap();
}
