//! Responses that arrive side by side, and the client's memory budget.

use mcp_http::{ErrorKind, Limits};

use crate::rig::*;

#[test]
fn bodies_and_events_that_never_end_stay_within_the_budget_together() {
    for (kind, prefix) in [(JSON, ""), (SSE, "data: ")] {
        let limits = Limits::default().within_budget(16 << 20);
        let mut rig = Rig::with_limits(endpoint(), limits).discovered();
        let calls: Vec<_> = (0..12).map(|_| (rig.call(), rig.expect("tools/call"))).collect();
        for (_, sent) in &calls {
            rig.head(sent, 200, &[kind]);
            let id = &sent.body["id"];
            rig.data(sent, format!(r#"{prefix}{{"jsonrpc":"2.0","id":{id},"result":{{"a":""#));
            (0..32).for_each(|_| rig.data(sent, "x".repeat(1 << 16)));
        }
        let used = rig.session.share().budget().used();
        assert!((4 << 20..=11 << 20).contains(&used), "{used}");
        rig.assert_serves();

        for (_, sent) in calls.iter().rev() {
            rig.data(sent, "\"}}\n\n");
            rig.feed(sent, mcp_http::client::Incoming::End);
        }
        let error = rig.error(calls[11].0);
        assert!(
            error.kind() == ErrorKind::Limit && error.to_string().contains("`memory_budget`"),
            "{error}"
        );
        assert_eq!(rig.result(calls[0].0)["a"].as_str().unwrap().len(), 2 << 20);
        assert_eq!(rig.session.share().budget().used(), 0);
    }
}
