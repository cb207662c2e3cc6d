//! What one call costs the pure core.

use mcp_proto::{Era, Limits, Object, Packet, types::ToolResult};
use mcp_session::{
    Transmit,
    client::{CallOptions, Event},
    server::Outcome,
};

use crate::{client::Client, server::Server};

#[derive(serde::Deserialize)]
struct Echo {
    message: String,
}

fn carry(transmit: Option<Transmit>) -> Packet {
    Packet::decode(transmit.unwrap().frame().unwrap().bytes(), &Limits::default())
}

/// The allocations of one echo call, decoding and encoding included: the client's and the server's.
fn allocations(client: &mut Client, server: &mut Server) -> [u64; 2] {
    let (now, link, mut request, mut response) = (client.now, client.links[0], None, None);
    let params = Object::new()
        .with("name", "echo")
        .with("arguments", Object::new().with("message", "hello"));
    let sending = allocation_counter::measure(|| {
        client.session.call(now, "tools/call", params, CallOptions::default());
        request = client.session.poll_transmit(now);
    });
    let serving = allocation_counter::measure(|| {
        server.input(carry(request));
        let run = server.next_run();
        let result =
            ToolResult::from(run.request.params().decode_arguments::<Echo>().unwrap().message);
        server.session.finish(now, run.id, Outcome::Result(result.into()));
        response = server.session.poll_transmit();
    });
    let receiving = allocation_counter::measure(|| {
        client.session.handle(now, link, carry(response).into());
        assert!(matches!(client.session.poll_event(), Some(Event::Finished(_, Ok(_)))));
    });
    [sending.count_total + receiving.count_total, serving.count_total]
}

#[test]
fn a_call_allocates_a_bounded_number_of_times() {
    let (mut client, mut server) = (Client::ready(Era::Modern, |_| {}), Server::plain());
    allocations(&mut client, &mut server);
    let counts = allocations(&mut client, &mut server);
    assert!(counts[0] <= 9 && counts[1] <= 17, "{counts:?}");
}
