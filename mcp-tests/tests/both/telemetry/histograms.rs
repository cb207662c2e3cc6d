//! The durations of operations and sessions, in virtual time.

use std::collections::BTreeMap;

use mcp_testkit::VirtualRuntime;
use opentelemetry_sdk::metrics::data::{AggregatedMetrics, MetricData};

use super::rig::*;
use crate::virtual_time::{connect, pass};

/// The attributes, the count and the sum of each series of a histogram.
pub(super) fn points(rig: &Rig, name: &str) -> Vec<(BTreeMap<String, String>, u64, f64)> {
    rig.meters.0.force_flush().unwrap();
    let exported = rig.meters.1.get_finished_metrics().unwrap();
    let metrics = exported.last().unwrap().scope_metrics().flat_map(|it| it.metrics());
    let mut points = Vec::new();
    for metric in metrics.filter(|it| it.name() == name) {
        let AggregatedMetrics::F64(MetricData::Histogram(histogram)) = metric.data() else {
            panic!("{metric:?}")
        };
        assert_eq!(metric.unit(), "s");
        for point in histogram.data_points() {
            let bounds = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1., 2., 5., 10., 30., 60., 120., 300.];
            assert_eq!(Vec::from_iter(point.bounds()), bounds);
            points.push((by_key(point.attributes()), point.count(), point.sum()));
        }
    }
    // Another test's client of a child may record meanwhile.
    points.retain(|it| it.0.get("network.transport").is_none_or(|it| it != "pipe"));
    points
}

#[test]
fn each_operation_and_each_session_is_timed_at_both_ends() {
    for era in ERAS {
        let (rig, runtime) = (Rig::new(), VirtualRuntime::new());
        let client = connect(&runtime, &server(|it| it), client(era));
        let version = client.server().unwrap().version;
        for tool in ["slow", "slow", "refuse", "break", "lacking", "missing"] {
            let _ = runtime.block_on(client.call_tool(tool, ()));
        }
        pass(&runtime, 4);
        runtime.block_on(client.close());
        pass(&runtime, 1);

        for (side, unknown) in [("client", "-32602"), ("server", "none")] {
            let mut seen = Vec::new();
            for (labels, count, sum) in points(&rig, &format!("mcp.{side}.operation.duration")) {
                let get = |key: &str| labels.get(key).map_or("none", String::as_str);
                if get("mcp.method.name") == "tools/call" {
                    assert_eq!(get("mcp.protocol.version"), version.as_str());
                    assert_eq!(get("jsonrpc.request.id"), "none");
                    let [tool, error, code] =
                        ["gen_ai.tool.name", "error.type", "rpc.status_code"].map(get);
                    seen.push(format!("{tool} {error} {code}: {count} in {sum} s"));
                }
            }
            seen.sort();
            let expected = [
                &*format!("_OTHER {unknown} -32602: 2 in 0 s"),
                "break -32603 -32603: 1 in 0 s",
                "refuse tool_error none: 1 in 0 s",
                "slow none none: 2 in 6 s",
            ];
            assert_eq!(seen, expected, "{side}");
            let labels = BTreeMap::from([("mcp.protocol.version".into(), version.to_string())]);
            assert_eq!(points(&rig, &format!("mcp.{side}.session.duration")), [(labels, 1, 10.0)]);
        }
    }
}
