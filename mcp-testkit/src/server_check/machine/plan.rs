//! Which trials are played in one era.

use std::{sync::Arc, time::Duration};

use mcp_proto::{Era, Json, Object, method, types::Tool};

use super::{
    arguments,
    trial::{Ending, IdForm, Medium, Moment, Request, Step, Trial},
};
use crate::script::Dice;

/// The calls with drawn arguments are shared out among the tools, within these bounds for each.
const CALLS: usize = 640;
const CALLS_OF_ONE: [usize; 2] = [10, 96];
/// How many tools are cancelled and overlapped, besides the slowest.
const STRESSED_TOOLS: usize = 6;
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
    for Callable { tool, given, may_draw } in tools {
        let given = given.iter().map(|it| Request::call(tool, Some(it.clone())));
        requests.extend(given.map(|it| Request { is_given: true, ..it }));
        if *may_draw {
            let drawn = arguments::draw(tool, share - 1, &mut dice);
            // Leaving out `arguments` means the same as `{}`.
            let none = drawn.contains(&Object::new()).then_some(None);
            let all = drawn.into_iter().map(Some).chain(none);
            turns.extend(all.map(|it| Request::call(tool, it)).enumerate());
        }
    }
    turns.sort_by_key(|turn| turn.0);
    let all = requests.into_iter().chain(turns.into_iter().map(|turn| turn.1));
    Trial::bare(era).with_steps(Vec::from_iter(all.map(Step::Ask)))
}

/// The trials that disturb the server, each with what it is about. They use only the calls that
/// were `answered` in peace, each of which comes with whether it succeeded.
pub(super) fn faults(
    era: Era,
    medium: Medium,
    answered: &[(Request, bool)],
) -> [(&'static str, Trial); 3] {
    let mut calls = Vec::from_iter(answered.iter().filter(|it| it.0.tool.is_some()));
    // Slowness comes in steps, so that noise in the timing does not decide among quick calls.
    calls.sort_by_key(|(call, has_succeeded)| {
        std::cmp::Reverse((
            call.takes.as_millis() / QUICK.as_millis(),
            *has_succeeded,
            call.is_given,
        ))
    });
    let slowest = calls.first().map_or_else(Request::probe, |it| it.0.clone());
    let mut quick: Vec<Request> = Vec::new();
    for (call, _) in calls.into_iter().filter(|it| it.0.takes < QUICK) {
        if quick.len() < STRESSED_TOOLS && quick.iter().all(|it| it.tool != call.tool) {
            quick.push(call.clone());
        }
    }
    quick.push(Request::probe());

    // Each start of the server is costly, so each trial also tries one ending in the middle of a call.
    let trial = |steps, ending| Trial {
        era,
        steps,
        ending: medium.nearest(ending),
        during: Some(slowest.clone()),
    };
    [
        ("cancellations", trial(cancellations(&slowest, &quick), Ending::Term)),
        ("odd traffic", trial(odd_traffic(&slowest, &quick, medium != Medium::Link), Ending::Eof)),
        ("broken messages", trial(BROKEN.map(Step::Garble).into(), Ending::Both)),
    ]
}

fn cancellations(slowest: &Request, quick: &[Request]) -> Vec<Step> {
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
    if slowest.takes >= QUICK {
        steps.extend([Moment::AtOnce, Moment::Midway].map(|it| Step::Cancel(slowest.clone(), it)));
    }
    steps
}

/// What a client may do, and most do not.
fn odd_traffic(slowest: &Request, quick: &[Request], is_child: bool) -> Vec<Step> {
    let mixed = [slowest].into_iter().chain(quick.iter().cycle()).take(OVERLAP).cloned();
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
        // The other cancellations are followed by SIGTERM, and this one by the end of stdin.
        steps.push(Step::Cancel(slowest.clone(), Moment::AtOnce));
    }
    steps
}
