//! Which trials are played in one era.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use mcp_proto::{Era, Json, Object, method, types::Tool};

use super::{
    arguments,
    trial::{Ending, IdForm, Medium, Moment, Request, Step, Trial},
};
use crate::script::Dice;

/// The calls with drawn arguments are shared out among the tools, within these bounds for each.
const CALLS: usize = 640;
const CALLS_OF_ONE: [usize; 2] = [10, 96];
/// Of how many tools a quick call is cancelled and overlapped.
const QUICK_TOOLS: usize = 6;
/// Of how many tools the slowest call is cancelled and interrupted.
const SLOW_TOOLS: usize = 4;
const OVERLAP: usize = 8;
const RACES: usize = 16;
const QUICK: Duration = Duration::from_millis(100);

/// None of these names a tool, so a server that makes sense of one runs nothing.
const BROKEN: [&[u8]; 8] = [
    b"this is not JSON",
    br#"{"jsonrpc":"2.0","id":"broken","method":"tools/li"#,
    b"",
    b"[]",
    b"null",
    b"{}",
    br#"{"jsonrpc":"2.0","id":"broken","method":7}"#,
    b"\"\xff\xfe\"",
];

/// A tool that may be called.
pub(super) struct Callable {
    pub(super) tool: Arc<Tool>,
    pub(super) is_named: bool,
    /// The arguments that the user gave for it.
    pub(super) given: Vec<Object>,
    /// Whether it may be called with any others.
    pub(super) may_draw: bool,
}

/// Finds out whether the server speaks an era, and which tools it has.
pub(super) fn survey(era: Era, medium: Medium) -> Trial {
    Trial { ending: medium.nearest(Ending::Term), ..Trial::bare(era) }
}

/// Asks for each list, and calls each tool. The tools take turns, so each has its first edges first.
pub(super) fn calls(era: Era, capabilities: &Json, tools: &[Callable], seed: u64) -> Trial {
    let lists = [
        ("resources", method::LIST_RESOURCES),
        ("resources", method::LIST_RESOURCE_TEMPLATES),
        ("prompts", method::LIST_PROMPTS),
    ];
    let lists = lists.into_iter().filter(|it| !capabilities[it.0].is_null()).map(|it| it.1);
    let methods = lists.chain((era == Era::Legacy).then_some(method::PING));
    let mut requests = Vec::from_iter(methods.map(|it| Request::new(it, Object::new())));

    let share = (CALLS / tools.len().max(1)).clamp(CALLS_OF_ONE[0], CALLS_OF_ONE[1]);
    let (mut dice, mut turns) = (Dice::from_seed(seed), Vec::new());
    for Callable { tool, is_named, given, may_draw } in tools {
        let call = |arguments| Request { is_named: *is_named, ..Request::call(tool, arguments) };
        let given = given.iter().map(|it| call(Some(it.clone())));
        requests.extend(given.map(|it| Request { is_given: true, ..it }));
        if *may_draw {
            let drawn = arguments::draw(tool, share - 1, &mut dice);
            // Leaving out `arguments` means the same as `{}`.
            let none = drawn.contains(&Object::new()).then_some(None);
            let all = drawn.into_iter().map(Some).chain(none);
            turns.extend(all.map(call).enumerate());
        }
    }
    turns.sort_by_key(|turn| turn.0);
    let all = requests.into_iter().chain(turns.into_iter().map(|turn| turn.1));
    Trial::bare(era).with_steps(Vec::from_iter(all.map(Step::Ask)))
}

/// The trials that disturb the server, each with what it is about. They use only the calls that
/// were `answered` in peace, each of which comes with whether it succeeded. The slow calls for
/// which there was no room come second.
pub(super) fn faults(
    era: Era,
    medium: Medium,
    answered: &[(Request, bool)],
) -> ([(&'static str, Trial); 3], Vec<Request>) {
    let mut calls = Vec::from_iter(answered.iter().filter(|it| it.0.tool.is_some()));
    // Slowness comes in steps, so that noise in the timing does not decide among quick calls.
    calls.sort_by_key(|(call, has_succeeded)| {
        std::cmp::Reverse((
            call.takes.as_millis() / QUICK.as_millis(),
            *has_succeeded,
            call.is_given,
        ))
    });
    let mut slow = first_of_each_tool(calls.iter().map(|it| &it.0).filter(|it| it.takes >= QUICK));
    let spared = slow.split_off(slow.len().min(SLOW_TOOLS));
    let mut quick = first_of_each_tool(calls.iter().map(|it| &it.0).filter(|it| it.takes < QUICK));
    quick.truncate(QUICK_TOOLS);
    quick.push(Request::probe());
    if slow.is_empty() {
        slow.push(quick[0].clone());
    }

    // Each start of the server is costly, so each trial also tries one ending in the middle of a call.
    let trial =
        |steps, ending| Trial { era, steps, ending: medium.nearest(ending), during: slow.clone() };
    let is_child = medium != Medium::Link;
    let trials = [
        ("cancellations", trial(cancellations(&slow, &quick, is_child), Ending::Term)),
        ("odd traffic", trial(odd_traffic(&slow, &quick, is_child), Ending::Eof)),
        ("broken messages", trial(BROKEN.map(Step::Garble).into(), Ending::Both)),
    ];
    (trials, spared)
}

/// The first call of each tool, with the tools that the user named before the others.
fn first_of_each_tool<'a>(calls: impl Iterator<Item = &'a Request>) -> Vec<Request> {
    let mut seen = BTreeSet::new();
    let firsts = calls.filter(|it| seen.insert(it.params["name"].as_str()));
    let mut firsts = Vec::from_iter(firsts.cloned());
    firsts.sort_by_key(|it| !it.is_named);
    firsts
}

fn cancellations(slow: &[Request], quick: &[Request], is_child: bool) -> Vec<Step> {
    let unknown = [Some(Json::from(987_654_321)), Some("never sent".into()), None];
    let notice =
        |id: Option<Json>| Object::from_iter(id.map(|id| ("requestId", id))).with("reason", "é");
    let mut steps = Vec::from_iter(unknown.map(|id| Step::Notify(method::CANCELLED, notice(id))));
    for request in quick {
        let moments = [Moment::AfterAnswer, Moment::AtOnce, Moment::Twice, Moment::Midway];
        steps.extend(moments.map(|moment| Step::Cancel(request.clone(), moment)));
    }
    // A cancellation that races with the end of its call can take many tries to meet a fault.
    steps.extend(vec![Step::Cancel(quick[0].clone(), Moment::AtOnce); RACES]);
    if is_child {
        let with = |id| Step::Cancel(Request { id, ..slow[0].clone() }, Moment::AtOnce);
        steps.extend([IdForm::Zero, IdForm::Text].map(with));
    }
    // These come last, since each waits until its call would have ended.
    for request in slow.iter().filter(|it| it.takes >= QUICK) {
        steps.extend([Moment::AtOnce, Moment::Midway].map(|it| Step::Cancel(request.clone(), it)));
    }
    steps
}

/// What a client may do, and most do not.
fn odd_traffic(slow: &[Request], quick: &[Request], is_child: bool) -> Vec<Step> {
    let mixed = slow.iter().chain(quick.iter().cycle()).take(OVERLAP).cloned();
    let mut steps = vec![
        Step::Overlap(mixed.collect()),
        Step::Overlap(vec![quick[0].clone(); OVERLAP]),
        Step::Ask(Request::new("example/unknown", Object::new())),
        Step::Notify("notifications/example/unknown", Object::new()),
    ];
    if is_child {
        steps.extend(
            [IdForm::Zero, IdForm::Text].map(|id| Step::Ask(Request { id, ..quick[0].clone() })),
        );
        let mut split = quick[0].clone();
        split.params.update("_meta", |it| it.insert("com.example/note", "日本語"));
        steps.push(Step::Split(split));
        // The other cancellations are followed by SIGTERM, and these by the end of stdin.
        steps.extend(slow.iter().map(|it| Step::Cancel(it.clone(), Moment::AtOnce)));
    }
    steps
}
