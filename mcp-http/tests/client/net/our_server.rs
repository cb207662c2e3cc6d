//! Our client against our server.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures_lite::future;
use mcp_http::{
    Call, Client, Endpoint, Era, Object, Server, Smol,
    server::{HttpServer, Listener},
    types::{Progress, Tool},
};
use smol::channel;

/// Serves until the task is dropped, and cuts legacy streams as fast as they are resumed.
fn serve(server: &Server) -> (Endpoint, smol::Task<()>) {
    let listener = Listener::smol(0).unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let moment = Duration::from_millis(10);
    let http = HttpServer::builder(server, Smol::default()).stream_lifetime(moment).retry(moment);
    let http = http.build();
    (Endpoint::new(&url).unwrap(), smol::spawn(async move { http.serve(listener).await.unwrap() }))
}

on_both! {
    async fn call_whose_stream_is_cut_again_and_again_loses_and_repeats_nothing(connect) {
        let (server, runs) = (Server::new("s", "1"), Arc::new(AtomicUsize::new(0)));
        let counter = runs.clone();
        server.raw_tool(Tool::new("slow"), move |call: Call, _: Object| {
            counter.fetch_add(1, Ordering::SeqCst);
            async move {
                for step in 1..=5 {
                    call.progress(Progress::new(step));
                    call.sleep(Duration::from_millis(50)).await;
                }
                Ok("done")
            }
        });
        let (endpoint, _serving) = serve(&server);
        let client = Client::builder().era(Era::Legacy).connect(connect(endpoint)).await.unwrap();
        let (report, reports) = std::sync::mpsc::channel();
        let call = client.call_tool("slow", ());
        let result = call.on_progress(move |it| report.send(it.progress.as_u64()).unwrap()).await;
        assert_eq!((&*result.unwrap().text(), runs.load(Ordering::SeqCst)), ("done", 1));
        assert_eq!(reports.try_iter().flatten().collect::<Vec<_>>(), [1, 2, 3, 4, 5]);
    }

    async fn dropped_call_ends_its_handler_in_both_eras(connect) {
        let (server, (start, started)) = (Server::new("s", "1"), channel::unbounded());
        server.raw_tool(Tool::new("wait"), move |call: Call, _: Object| {
            let (alive, gone) = channel::bounded::<()>(1);
            start.try_send(gone).unwrap();
            async move {
                call.cancelled().await;
                drop(alive);
                Ok(())
            }
        });
        let (endpoint, _serving) = serve(&server);
        for era in [Era::Modern, Era::Legacy] {
            let client = Client::builder().era(era).connect(connect(endpoint.clone())).await.unwrap();
            let call = async { panic!("{:?}", client.call_tool("wait", ()).await) };
            let gone = future::or(call, started.recv()).await.unwrap();
            assert!(gone.recv().await.is_err());
            client.ping().await.unwrap();
        }
    }
}
