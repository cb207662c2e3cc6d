//! Other clients of the server, which misbehave. Each must get its due, and disturb nobody else.

use std::{io, sync::Arc, time::Duration};

use futures_lite::{
    AsyncReadExt, AsyncWriteExt,
    future::{or, try_zip},
    io::split,
};
use mcp_http::{http::Request, server::HttpServer};

use super::{
    network::{Network, SERVER_PORT},
    replica::{MAX_BODY_SIZE, ORIGIN, PATH},
};
use crate::{
    check::stack::{HttpFact, READ_TIMEOUT},
    script::pick,
    tally::reach,
};

/// How much later than its deadline a stranger may get its due.
const LEEWAY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
enum Manner {
    SaysNothing,
    StopsInHead,
    StopsInBody,
    LeavesInBody,
    /// It goes on writing a body that is too large, and must not be cut off before its refusal.
    SendsTooMuch,
    MissesPath,
    AsksAsBrowser,
    /// It asks for responses and never reads them.
    NeverReads,
    /// It calls the endpoint as a framework does in which that is mounted.
    Mounts,
}

pub(super) fn visit(network: &Arc<Network>, endpoint: HttpServer, choice: u8) {
    use Manner::*;
    let all = [
        SaysNothing,
        StopsInHead,
        StopsInBody,
        LeavesInBody,
        SendsTooMuch,
        MissesPath,
        AsksAsBrowser,
        NeverReads,
        Mounts,
    ];
    let (manner, network) = (pick(choice, &all), network.clone());
    let stranger = network.world.new_id();
    network.world.record(HttpFact::StrangerComes { stranger });
    network.outside.clone().start(Box::pin(async move {
        let idle = network.plan.connection_timeout;
        // An idle connection is looked at eight times within its timeout.
        let (earliest, latest) = match manner {
            SaysNothing | StopsInHead | NeverReads => (idle, idle + idle / 8),
            StopsInBody if network.plan.grant.is_none() => (READ_TIMEOUT, READ_TIMEOUT),
            _ => (Duration::ZERO, Duration::ZERO),
        };
        let (start, patience) = (network.world.now(), network.outside.sleep(latest + LEEWAY));
        let visit = async {
            match manner {
                Mounts => mount(&endpoint).await,
                _ => {
                    drop(endpoint);
                    let outcome = talk(&network, manner).await;
                    network
                        .world
                        .checker
                        .note(network.world.now(), format_args!("{manner:?}: {outcome:?}"));
                    outcome.unwrap_or(false)
                }
            }
        };
        let gives_up = async {
            patience.await;
            false
        };
        let got_due = or(visit, gives_up).await && start + earliest <= network.world.now();
        if got_due && !latest.is_zero() {
            reach("an HTTP server times a stranger out");
        }
        network.world.record(HttpFact::StrangerLeaves { stranger, got_due });
    }));
}

async fn mount(endpoint: &HttpServer) -> bool {
    let request = Request::post("/anywhere")
        .header("host", "localhost")
        .header("content-type", "application/json")
        .body(String::from("{"))
        .expect("the request is valid");
    matches!(endpoint.handle(request).await.status().as_u16(), 400 | 401)
}

/// Whether the server does with this stranger what it should.
async fn talk(network: &Arc<Network>, manner: Manner) -> io::Result<bool> {
    use Manner::*;
    let post = |length: usize| {
        format!(
            "POST {PATH} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n\
             content-length: {length}\r\n\r\n"
        )
    };
    let bare = |line: &str, more: &str| format!("{line} HTTP/1.1\r\nhost: localhost\r\n{more}\r\n");
    let unless_protected = |status| if network.plan.grant.is_some() { "401" } else { status };
    let (request, status) = match manner {
        SaysNothing | Mounts => (String::new(), ""),
        StopsInHead => (post(9)[..40].into(), ""),
        StopsInBody => (post(9) + "{", unless_protected("408")),
        LeavesInBody => (post(9) + "{", unless_protected("400")),
        SendsTooMuch => {
            let size = network.world.setup.capacity.clamp(64, 65_536) * 8;
            (post(MAX_BODY_SIZE + 1) + &" ".repeat(size), "413")
        }
        MissesPath => (bare("GET /other", "connection: close\r\n"), "404"),
        AsksAsBrowser => {
            let more = format!(
                "origin: {ORIGIN}\r\naccess-control-request-method: POST\r\nconnection: close\r\n"
            );
            (bare(&format!("OPTIONS {PATH}"), &more), "204")
        }
        NeverReads => (bare("GET /other", ""), ""),
    };
    let socket = network.machine(&network.outside).connect_to(SERVER_PORT).await?;
    let ((mut reader, mut writer), mut response) = (split(socket), String::new());
    // Filling large buffers would take long, and an idle connection is closed as well.
    if matches!(manner, NeverReads) && network.world.setup.capacity <= 512 {
        return Ok(writer.write_all(request.repeat(200).as_bytes()).await.is_err());
    }
    let write = async {
        writer.write_all(request.as_bytes()).await?;
        if matches!(manner, LeavesInBody) { writer.close().await } else { Ok(()) }
    };
    try_zip(write, reader.read_to_string(&mut response)).await?;
    Ok(status.is_empty() || response.starts_with(&format!("HTTP/1.1 {status}")))
}
