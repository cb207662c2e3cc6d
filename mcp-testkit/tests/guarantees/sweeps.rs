//! Schedules that are laid out rather than drawn: each ending at each step, and a long life.

use std::time::Duration;

use mcp_proto::{Era, Object};
use mcp_session::{ErrorKind, Exit, Step};
use mcp_testkit::{Fault, Op, Run, Scenario, Setup, Simulator, Wire};

pub(crate) fn tool(name: &str, ms: u64) -> Op {
    Op::tool(name, Object::new().with("ms", ms))
}

fn wait(seconds: u64) -> Op {
    Op::Wait(Duration::from_secs(seconds))
}

pub(crate) fn in_era(era: Era) -> Setup {
    let mut setup = Setup::default();
    setup.server_era = Some(era);
    setup
}

#[test]
fn every_ending_at_every_step_of_two_calls_keeps_the_guarantees() {
    let faults = [Fault::Exit(1), Fault::CloseStdin, Fault::CloseStdout].map(Op::Inject);
    for era in [Era::Legacy, Era::Modern] {
        for ending in [Op::Cancel(0), Op::Close, Op::DropDriver].into_iter().chain(faults.clone()) {
            // The sweep is over when the ending comes too late to matter.
            let is_too_late = |steps: &u32| {
                let mut setup = in_era(era);
                setup.capacity = 256;
                let start = [tool("echo", 0), tool("ask", 0)];
                let steps = (0..*steps).flat_map(|_| [Op::Step(1), Op::Answer(true)]);
                let ops = start.into_iter().chain(steps).chain([ending.clone()]);
                let run = Scenario::new(setup, ops).run().unwrap();
                assert!(ending != Op::Cancel(0) || run.outcomes()[0].is_ok(), "{}", run.timeline());
                let story = run.timeline().to_string();
                let (before, _) = story.split_once(&format!("--      {ending}\n")).unwrap();
                before.contains("Succeeds { call: 2")
            };
            let steps = (0..1000).find(is_too_late).unwrap();
            assert!(steps > 40, "{steps}");
        }
    }
}

#[test]
fn child_is_ended_by_the_first_step_that_it_heeds() {
    use Fault::{Daemonize, IgnoreEof, IgnoreKill, IgnoreTerm};
    let holder = Fault::fork(true, true);
    for (faults, exit, ended_by) in [
        (&[][..], Some(Exit::Code(0)), Some(Step::CloseStdin)),
        (&[holder, Daemonize], Some(Exit::Code(0)), Some(Step::CloseStdin)),
        (&[IgnoreEof], Some(Exit::Signal(15)), Some(Step::Terminate)),
        (&[IgnoreEof, IgnoreTerm], Some(Exit::Signal(9)), Some(Step::Kill)),
        (&[IgnoreEof, IgnoreKill], None, None),
        (&[Fault::Exit(7)], Some(Exit::Code(7)), None),
    ] {
        let faults = faults.iter().copied().map(Op::Inject);
        let ops = [tool("echo", 0), wait(1)].into_iter().chain(faults).chain([wait(1), Op::Close]);
        let run = Scenario::new(Setup::default(), ops).run().unwrap();
        assert_eq!((run.reports()[0].exit, run.reports()[0].ended_by), (exit, ended_by));
    }
}

#[test]
fn the_file_of_a_skill_may_wait_for_its_turn_after_the_entry_has_come() {
    let skill = Op::request("skills/get", Object::new().with("uri", "skill://greet/SKILL.md"));
    let ops = [skill].into_iter().chain((0..4).map(|_| tool("echo", 5000)));
    let run = Scenario::new(Setup::default(), ops).run().unwrap();
    assert!(run.outcomes().iter().all(Result::is_ok), "{}", run.timeline());
}

#[test]
fn a_host_that_is_stopped_at_any_step_after_a_crash_still_tells_of_the_exit() {
    for steps in 0..20 {
        let crash = [tool("echo", 5000), wait(0), tool("echo", 0), Op::Inject(Fault::Exit(1))];
        let ops = crash.into_iter().chain([Op::Step(steps), Op::Lag(Duration::from_secs(11))]);
        let run = Scenario::new(Setup::default(), ops).run().unwrap();
        assert_eq!(run.outcomes()[0].as_ref().unwrap_err().exit(), Some(Exit::Code(1)));
    }
}

/// An hour of calls and trouble. The hours repeat after 21.
fn hour(number: usize) -> impl Iterator<Item = Op> {
    let name = ["ask", "task", "report", "hang", "fail", "crash", "echo"][number % 7];
    let trouble = [Op::Cancel(0), Op::Inject(Fault::Exit(1)), Op::Inject(Fault::Announce)];
    let ops = [tool("echo", 0), tool(name, 70_000), wait(1), Op::Answer(true), wait(1)];
    ops.into_iter().chain([trouble[number % 3].clone(), Op::Answer(true), wait(3598)])
}

#[test]
fn month_of_calls_and_crashes_leaves_nothing_behind() {
    for era in [Era::Legacy, Era::Modern] {
        let cycle = Scenario::new(in_era(era), (0..21).flat_map(hour).chain([Op::Subscribe]));
        cycle.check_heap(|work| allocation_counter::measure(work).bytes_current).unwrap();

        let mut simulator = Simulator::new(in_era(era));
        simulator.apply(&Op::Subscribe);
        (0..31 * 24).flat_map(hour).for_each(|op| simulator.apply(&op));
        assert_eq!(simulator.now().since(mcp_session::Time::ZERO).as_secs(), 31 * 24 * 3600);
        let run: Run = simulator.finish().unwrap();
        assert!(run.reports().len() > 248);
        assert!(run.outcomes().iter().step_by(2).all(Result::is_ok));
        let kinds = run.outcomes().iter().filter_map(|it| Some(it.as_ref().err()?.kind()));
        let kinds: Vec<_> = kinds.collect();
        let expected = [ErrorKind::Cancelled, ErrorKind::Disconnected, ErrorKind::Timeout];
        assert!(expected.iter().all(|kind| kinds.contains(kind)));
    }
}

#[test]
fn first_call_survives_a_child_that_cannot_take_the_probe() {
    for (fault, children) in
        [(Fault::DieOnProbe, 2), (Fault::CloseStdin, 2), (Fault::IgnoreProbe, 1)]
    {
        let ops = [Op::Inject(fault), tool("echo", 0), wait(10), Op::Close];
        let run = Scenario::new(Setup::default(), ops).run().unwrap();
        assert!(run.outcomes()[0].is_ok(), "{}", run.timeline());
        assert_eq!(run.reports().len(), children);
    }
}

#[test]
fn close_cancels_the_task_that_it_follows_although_the_socket_ends_with_the_request() {
    for (wire, capacity) in [(Wire::Messages, 64), (Wire::Messages, 65_536), (Wire::Streams, 64)] {
        let mut setup = in_era(Era::Modern);
        (setup.wire, setup.capacity) = (wire, capacity);
        let run = Scenario::new(setup, [tool("task", 5000), wait(1), Op::Close]).run().unwrap();
        assert!(
            run.timeline().to_string().contains(r#"status: "cancelled""#),
            "{}",
            run.timeline()
        );
    }
}
