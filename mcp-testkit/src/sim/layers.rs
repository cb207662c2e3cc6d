//! The built-in server behind layers: mounted in another, with middleware and a rule of visibility.
//!
//! The layers change nothing that a client may see, so the checker's verdicts stay as they are.

use futures_lite::future::yield_now;
use mcp_driver::{Call, Next, Outcome, Server, ServerBuilder, Stop};
use mcp_proto::method;

use crate::tally::reach;

/// The prefix of a second mount, whose tools and prompts are hidden from everyone.
const HIDDEN: &str = "hidden";

/// A server with these settings, which serves all that `inner` has.
pub(super) fn front(settings: ServerBuilder, inner: &Server) -> Server {
    let front =
        settings.around(outermost).visible(|_, item| !item.name().starts_with(HIDDEN)).build();
    for prefix in ["", HIDDEN] {
        front.mount(prefix, inner).expect("the prefix is valid");
    }
    front
}

/// Lets other tasks in on the way to each request and back, and checks what comes back.
async fn outermost(cx: Call, next: Next) -> Result<Outcome, Stop> {
    yield_now().await;
    let outcome = next.run().await;
    let asked = cx.request().method();
    match &outcome {
        Outcome::Result(list)
            if method::list_member(asked).or(method::skills_list_member(asked)).is_some() =>
        {
            assert!(!list.to_string().contains(HIDDEN), "something hidden is listed: {list}");
        }
        Outcome::Dropped => reach("middleware sees its handler dropped"),
        _ => {}
    }
    if cx.request().method() == method::INITIALIZE && cx.cancellation().is_none() {
        reach("middleware sees a handshake");
    }
    yield_now().await;
    Ok(outcome)
}

/// The mounted server's own middleware, which checks that rounds are told from new calls. Each of the
/// built-in handlers keeps a note before it asks.
pub(super) async fn count_rounds(cx: Call, next: Next) -> Result<Outcome, Stop> {
    let is_task = cx.connection_id().is_none();
    let has_run = is_task || cx.kept().is_some();
    // A modern client that sends a round again has used up its proof.
    let may_be_replayed = !is_task && cx.request().version().is_modern();
    if next.is_later_round() {
        assert!(has_run, "a new call passes for a later round");
        reach(if may_be_replayed {
            "middleware takes a proof of a round"
        } else {
            "middleware sees a later round"
        });
    } else {
        assert!(!has_run || may_be_replayed, "a later round passes for a new call");
    }
    Ok(next.run().await)
}
