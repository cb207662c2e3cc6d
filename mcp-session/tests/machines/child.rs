//! What a child's machine makes of the system's facts.

use mcp_proto::{Frame, Object};
use mcp_session::{
    Child, Delivery, Descendant, ExchangeId, Exit, Input, Step, Time, Transmit,
    child::{Action, Fact, Group, Reader},
    teardown::{Grace, State},
};

use crate::{millis, seconds};

const START: Time = Time::ZERO;

fn child() -> Child {
    Child::new(Grace::default(), 8)
}

/// Pushes a request, and gives the length of its line.
fn push(child: &mut Child, id: u64) -> usize {
    let frame = Frame::notification("work", Object::new());
    let length = frame.bytes().len() + 1;
    child.stdin().push(&Transmit::open(ExchangeId::new(id), frame));
    length
}

/// Takes every step, telling `unread` as stdin is closed, and gives the inputs for the session.
fn inputs(child: &mut Child, now: Time, unread: Option<Fact<'_>>) -> Vec<Input> {
    let mut inputs = Vec::new();
    while let Some(action) = child.poll_action(now) {
        match action {
            Action::Step(Step::CloseStdin) => {
                unread.into_iter().for_each(|it| child.handle(now, it))
            }
            Action::Tell(input) => inputs.push(input),
            _ => {}
        }
    }
    inputs
}

fn steps(child: &mut Child) -> Vec<Step> {
    let step = |input| if let Input::Step(step) = input { Some(step) } else { None };
    inputs(child, START, None).into_iter().filter_map(step).collect()
}

#[test]
fn request_counts_as_not_sent_only_if_nobody_can_ever_read_it() {
    for (reader, unsent) in
        [(None, &[3][..]), (Some(Reader::Alive), &[3]), (Some(Reader::Gone), &[2, 3])]
    {
        let mut child = child();
        let line = [1, 2, 3].map(|id| push(&mut child, id))[0];
        child.stdin().advance(2 * line);
        child.handle(START, Fact::Exited(Exit::Code(1), Group::Occupied));
        child.handle(START, Fact::CaughtUp);

        let told = inputs(&mut child, START, reader.map(|it| Fact::Unread(line as u64, it)));
        let ended = told.iter().map_while(|input| match input {
            Input::Ended { id, error, .. } => Some((id.number(), error.delivery())),
            _ => None,
        });
        let expected: Vec<_> = unsent.iter().map(|id| (*id, Delivery::NotSent)).collect();
        assert_eq!(ended.collect::<Vec<_>>(), expected);
        assert!(matches!(told[unsent.len()..], [Input::Step(Step::CloseStdin), Input::Lost(_), _]));
    }
}

#[test]
fn loss_says_what_the_child_did_and_quotes_the_end_of_its_stderr() {
    for (fact, what) in [
        (Fact::StdoutEof, "the server closed its stdout"),
        (Fact::StdinBroken, "the server closed its stdin"),
        (
            Fact::Exited(Exit::Signal(6), Group::Empty),
            "the server stopped: it was ended by signal 6",
        ),
    ] {
        let mut child = child();
        child.handle(START, Fact::Stderr(b"a long farewell"));
        child.handle(START, fact);
        assert!(!child.has_room());
        child.handle_timeout(child.poll_timeout().unwrap());
        assert!(!child.may_write());
        let told = inputs(&mut child, START, None);
        let Input::Lost(error) = &told[1] else { panic!("{told:?}") };
        assert_eq!((&*error.summary().to_string(), error.stderr_tail()), (what, Some("farewell")));
    }
}

#[test]
fn close_waits_for_the_last_bytes_and_not_for_an_earlier_flush() {
    let mut child = child();
    child.handle(START, Fact::Written);
    let line = push(&mut child, 1);
    child.close(START);
    child.handle(START, Fact::Written);
    assert_eq!((steps(&mut child), child.may_write()), (vec![Step::Flush], true));
    child.stdin().advance(line);
    child.handle(START, Fact::Written);
    assert_eq!((steps(&mut child), child.may_write()), (vec![Step::CloseStdin], false));
}

#[test]
fn group_that_cannot_be_listed_is_empty_once_nobody_holds_the_pipes() {
    for ends in [[Fact::StdoutEof, Fact::StderrEof], [Fact::StderrEof, Fact::StdoutEof]] {
        let mut child = child();
        child.handle(START, Fact::Group(Group::Unknown));
        assert!(!child.awaits_group());
        child.handle(START, Fact::Exited(Exit::Code(0), Group::Unknown));
        child.handle(START, Fact::CaughtUp);
        child.handle(START, ends[0]);
        assert_eq!(steps(&mut child), [Step::CloseStdin, Step::Terminate]);
        assert!(child.awaits_group());
        child.handle(START, ends[1]);
        assert_eq!((steps(&mut child), child.awaits_group()), (vec![Step::Sweep], false));
    }
}

#[test]
fn facts_that_come_too_early_do_not_cut_the_last_words_short() {
    let mut child = child();
    child.handle(START, Fact::CaughtUp);
    child.handle(START, Fact::StderrForwarded);
    child.handle(START, Fact::Exited(Exit::Code(1), Group::Empty));
    assert_eq!(child.state(), State::Failing);
    for fact in [Fact::CaughtUp, Fact::KeeperGone, Fact::StdoutEof, Fact::StderrEof] {
        child.handle(START, fact);
    }
    assert_eq!(child.state(), State::Draining);
    child.handle(START, Fact::StderrForwarded);
    assert_eq!(child.state(), State::Closed);
}

#[test]
fn report_has_the_first_exit_and_each_step_with_its_time() {
    let (mut child, mut told, begun) = (child(), Vec::new(), START + seconds(5));
    child.close(begun);
    child.handle(begun, Fact::Written);
    told.extend(inputs(&mut child, begun, None));
    child.handle_timeout(begun + seconds(2));
    told.extend(inputs(&mut child, begun + seconds(2), None));
    let end = begun + millis(2100);
    let exits = [15, 9].map(|signal| Fact::Exited(Exit::Signal(signal), Group::Empty));
    let rest = [Fact::KeeperGone, Fact::StdoutEof, Fact::StderrEof, Fact::StderrForwarded];
    exits.into_iter().chain(rest).for_each(|fact| child.handle(end, fact));
    told.extend(inputs(&mut child, end, None));

    let Some(Input::Closed(report)) = told.last() else { panic!("{told:?}") };
    assert_eq!((report.exit, report.ended_by), (Some(Exit::Signal(15)), Some(Step::Terminate)));
    let times: Vec<_> = report.steps.iter().map(|(_, time)| time.as_millis()).collect();
    assert_eq!(times, [0, 0, 2000, 2100, 2100, 2100]);
}

#[test]
fn request_that_is_answered_has_been_read_with_all_before_it() {
    for (answered, unsent) in [(2, &[3][..]), (7, &[1, 2, 3])] {
        let mut child = child();
        let lines = [1, 2, 3].map(|id| push(&mut child, id));
        child.stdin().advance(lines.iter().sum());
        child
            .stdin()
            .note_read(&crate::message(serde_json::json!({ "id": answered, "result": {} })));
        let ids: Vec<_> = child.stdin().abort(u64::MAX).map(ExchangeId::number).collect();
        assert_eq!(ids, unsent);
    }
}

#[test]
fn report_names_each_signalled_descendant_once_as_text_and_within_a_bound() {
    let report = |count| {
        let mut child = child();
        child.handle(START, Fact::Exited(Exit::Code(0), Group::Empty));
        for pid in (1..=count).chain([1]) {
            child.handle(START, Fact::Signalled(&Descendant::new(pid, "a\n\x1b", pid == 2)));
        }
        while let Some(due) = child.poll_timeout() {
            child.handle_timeout(due);
        }
        let Some(Input::Closed(report)) = inputs(&mut child, START, None).pop() else { panic!() };
        report
    };
    let named = r#"ended: "a\n\u{1b}" (pid 1), "a\n\u{1b}" (pid 2, outside the group)"#;
    assert!(report(2).to_string().ends_with(named), "{}", report(2));
    assert_eq!(report(1000).descendants.len(), 256);
    assert!(report(1000).to_string().ends_with("(pid 8) and 248 more"));
}
