//! What no single trace can show: that two runs agree.

use std::time::Duration;

use mcp_proto::{Era, Frame, Limits, Object, Packet};
use mcp_session::{Input, Time, server};
use mcp_testkit::{Checker, Fault, Op, Run, Scenario, Sink, WatchedServer, strategy};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::sweeps::{in_era, tool};

fn outcomes(run: &Run) -> Vec<String> {
    run.outcomes().iter().map(|outcome| format!("{outcome:?}")).collect()
}

/// Calls that take a while, to a sound server of either era, and one of them.
fn calls() -> impl Strategy<Value = (Scenario, usize)> {
    let names = proptest::sample::select(vec!["echo", "report", "ask", "task", "fail"]);
    let ops =
        proptest::collection::vec((names, 1..40_000u64).prop_map(|(it, ms)| tool(it, ms)), 1..4);
    (prop_oneof![Just(Era::Legacy), Just(Era::Modern)], ops, 0..3usize).prop_map(
        |(era, ops, which)| {
            let which = which % ops.len();
            (Scenario::new(in_era(era), ops), which)
        },
    )
}

/// Any scenario, but each operation has a moment of its own and the server stays alive. Smaller
/// reads take more turns, so they may rightly decide a race the other way.
fn without_races() -> impl Strategy<Value = Scenario> {
    strategy::scenario().prop_map(|mut scenario| {
        scenario.ops.retain(|op| match op {
            Op::Inject(it) => {
                matches!(it, Fault::Noise | Fault::Flood | Fault::Log(_) | Fault::Announce)
            }
            Op::Request { params, .. } => params["name"] != "crash",
            _ => !matches!(op, Op::Lag(_) | Op::Suspend(_)),
        });
        let pause = Op::Wait(Duration::from_micros(7));
        scenario.ops = scenario.ops.into_iter().flat_map(|op| [op, pause.clone()]).collect();
        (scenario.setup.order, scenario.setup.max_in_flight) = (0, 1024);
        scenario
    })
}

proptest! {
    // PROPTEST_CASES raises the count, and PROPTEST_RNG_SEED changes the seed.
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn same_scenario_gives_the_same_timeline(scenario in strategy::scenario()) {
        let (first, second) = (scenario.run()?, scenario.run()?);
        prop_assert_eq!(first.timeline(), second.timeline());
        prop_assert_eq!(outcomes(&first), outcomes(&second));
    }

    #[test]
    fn chunking_changes_no_outcome(mut scenario in without_races(), chunk in 1..200usize) {
        let before = scenario.run()?;
        scenario.setup.chunk = chunk;
        prop_assert_eq!(outcomes(&before), outcomes(&scenario.run()?));
    }

    #[test]
    fn small_pipes_and_a_bad_sink_change_no_outcome(
        (mut scenario, _) in calls(),
        capacity in 1..64usize,
        sink in proptest::sample::select(vec![Sink::Slow, Sink::Stuck, Sink::Failing]),
    ) {
        let before = scenario.run()?;
        (scenario.setup.capacity, scenario.setup.sink) = (capacity, sink);
        scenario.ops.push(Op::Inject(Fault::Log(1000)));
        prop_assert_eq!(outcomes(&before), outcomes(&scenario.run()?));
    }

    #[test]
    fn noise_changes_no_outcome((mut scenario, _) in calls(), gaps in any::<[u8; 6]>()) {
        let before = scenario.run()?;
        for gap in gaps {
            scenario.ops.extend([Op::Step(u32::from(gap % 12)), Op::Inject(Fault::Noise)]);
        }
        prop_assert_eq!(outcomes(&before), outcomes(&scenario.run()?));
    }

    #[test]
    fn reply_glued_to_noise_still_arrives(era in prop_oneof![Just(Era::Legacy), Just(Era::Modern)], steps in 0..30u32) {
        let ops = [tool("echo", 5), Op::Step(steps), Op::Inject(Fault::GluedNoise), Op::Wait(Duration::from_millis(5))];
        let run = Scenario::new(in_era(era), ops.into_iter().chain([Op::Close])).run()?;
        prop_assert!(run.outcomes()[0].is_ok());
    }

    #[test]
    fn cancelling_one_call_changes_no_other_outcome((mut scenario, which) in calls(), steps in 0..60u32) {
        let (before, back) = (outcomes(&scenario.run()?), scenario.ops.len() - 1 - which);
        scenario.ops.extend([Op::Step(steps), Op::Cancel(back)]);
        let after = outcomes(&scenario.run()?);
        for (index, (before, after)) in before.iter().zip(&after).enumerate() {
            prop_assert_eq!(before == after, index != which, "{} and {}", before, after);
        }
    }

    #[test]
    fn any_message_survives_the_wire_and_harms_no_server(
        messages in proptest::collection::vec(strategy::message(), 1..8),
    ) {
        let (checker, key) = (Checker::new(), server::StateKey::new([0; 32]));
        let options = server::Options::new(mcp_proto::types::Implementation::new("test"), key);
        let mut server = WatchedServer::new(&checker, Time::ZERO, options.into(), Default::default());
        for message in messages {
            let packet = Packet::decode(Frame::from(message.clone()).bytes(), &Limits::default());
            prop_assert_eq!(&packet, &Packet::Message(message));
            server.handle(Time::ZERO, packet.into());
        }
        server.handle(Time::ZERO, Input::Eof);
        while server.poll_transmit().is_some() {}
        checker.verdict()?;
    }
}

#[test]
fn arguments_from_the_schema_all_reach_a_typed_handler_which_arbitrary_objects_never_do() {
    use proptest::{strategy::ValueTree, test_runner::TestRunner};

    use crate::handlers::{bookings_from, hotel};

    fn reached(arguments: impl Strategy<Value = Object>) -> usize {
        let mut runner = TestRunner::deterministic();
        let call = |_| Op::tool("book", arguments.new_tree(&mut runner).unwrap().current());
        bookings_from((0..500).map(call)).len()
    }
    let schema = hotel(Default::default()).tool_definition("book").unwrap()["inputSchema"].clone();
    assert_eq!((reached(strategy::object()), reached(strategy::arguments(schema))), (0, 500));
}
