//! Deadlines of a host that was stopped, or has lost its runtime.

use std::iter;
use std::time::Duration;

use mcp_driver::Time;
use mcp_driver::types::ToolList;

use super::world::ready;
use crate::config::{Config, ServerConfig, Stdio};
use crate::machine::{Action, Input, Machine, Options, Reply, Request, Servers};

fn at(seconds: u64) -> Time {
    Time::ZERO + Duration::from_secs(seconds)
}

fn answers(machine: &mut Machine) -> Vec<Reply> {
    let answer = |action| match action {
        Action::Answer(_, answer) => Some(answer.unwrap()),
        _ => None,
    };
    iter::from_fn(|| machine.poll_action()).filter_map(answer).collect()
}

#[test]
fn input_that_is_read_late_still_counts_until_the_timer_is_believed() {
    let mut machine = Machine::new(Options::default());
    let config = Config::default().with("s", ServerConfig::new(Stdio::new("x")));
    machine.reload(at(0), &config, Default::default()).unwrap();
    let Some(Action::Spawn { client, .. }) = machine.poll_action() else { panic!("no spawn") };
    machine.handle(at(0), "s", client, Input::Spawned);
    machine.request(at(0), Request::Ready(Servers::All), Some(Duration::from_secs(10)));

    for input in [ready("s"), Input::Unsubscribed, Input::Listed(Ok(ToolList::new()))] {
        machine.handle(at(90), "s", client, input);
    }
    machine.handle_timeout(at(90));
    assert!(matches!(answers(&mut machine)[..], [Reply::Done]));
}

#[test]
fn native_call_gets_back_the_rest_of_its_timeout_when_the_runtime_ends() {
    let mut machine = Machine::new(Options::default());
    machine.request(at(0), Request::Native, Some(Duration::from_secs(10)));
    machine.shutdown(at(1));
    assert!(answers(&mut machine).is_empty() && !machine.is_done());
    machine.lose_runtime(at(3));
    assert!(matches!(answers(&mut machine)[..], [Reply::Untimed(left)] if left.as_secs() == 7));
}
