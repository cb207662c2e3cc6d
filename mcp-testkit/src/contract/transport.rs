//! What is done to check each of a transport's rules.

use futures_lite::future::{or, poll_once};
use mcp_driver::{
    CallFuture, Era, Object, Step,
    types::{Change, ChangeFilter, ToolResult},
};

use super::{
    Breach, Rule, backpressure,
    board::Board,
    far::{FAREWELL, PARTED, SERVER_LIMIT, STEPS},
    tap::Mode,
    trial::{SMALL_LIMIT, Trial},
};

/// Those with a trial of their own. Every trial also judges the rest.
pub(super) const RULES: &[Rule] = &[
    Rule::Frames,
    Rule::Order,
    Rule::Concurrency,
    Rule::Questions,
    Rule::Changes,
    Rule::Abandon,
    Rule::Limits,
    Rule::Loss,
    Rule::Flush,
    Rule::ServerLimits,
    Rule::Backpressure,
    Rule::ServerClose,
];

pub(super) type Checked = Result<(), Breach>;

pub(super) async fn check(trial: &Trial, rule: Rule) -> Checked {
    match rule {
        Rule::Frames => frames(trial).await,
        Rule::Order => order(trial).await,
        Rule::Concurrency => concurrency(trial).await,
        Rule::Questions => expect(trial, "a call with a question", "ask", "true").await,
        Rule::Changes => changes(trial).await,
        Rule::Abandon => abandon(trial).await,
        Rule::Limits => limits(trial).await,
        Rule::Loss => loss(trial).await,
        Rule::Flush => flush(trial).await,
        Rule::ServerLimits => server_limits(trial).await,
        Rule::Backpressure => backpressure::check(trial).await,
        Rule::ServerClose => server_close(trial).await,
        other => unreachable!("{other:?} has no trial of its own"),
    }
}

async fn frames(trial: &Trial) -> Checked {
    // Around the sizes at which buffers fill and length prefixes grow, and then a burst.
    let sizes = [0, 1, 4000, 16_384, 65_536, 300_000];
    for size in sizes {
        echo_all(trial, &[size]).await?;
    }
    let burst: Vec<_> = (0..100).collect();
    echo_all(trial, &burst).await?;
    let sent = sizes.len() + burst.len();
    expect(trial, "the server's count of the requests", "echoes", &sent.to_string()).await
}

async fn order(trial: &Trial) -> Checked {
    let reports = Board::<Vec<_>>::default();
    let noted = reports.clone();
    let call = trial.client.call_tool("count", ());
    let call = call.on_progress(move |it| noted.update(|all| all.extend(it.progress.as_u64())));
    trial.step("a call with progress", call).await?;
    let reports = reports.peek(std::mem::take);
    let seen =
        format!("of the reports 1 to {STEPS}, these came in turn before the reply: {reports:?}");
    trial.ensure(reports.into_iter().eq(1..=STEPS), seen)
}

async fn concurrency(trial: &Trial) -> Checked {
    let held = start(trial, "hold").await?;
    // More than the system's buffers hold, in both directions at once.
    echo_all(trial, &[1 << 20; 6]).await?;
    release(trial, held).await
}

async fn changes(trial: &Trial) -> Checked {
    let subscribing = trial.client.subscribe(ChangeFilter::new().tools(true));
    let mut subscription = trial.step("subscribing", subscribing).await?;
    expect(trial, "a call that announces a change", "announce", "done").await?;
    let change = trial.wait("the wait for the change", subscription.next()).await?;
    trial.ensure(matches!(change, Some(Ok(Change::Tools))), format!("in its place came {change:?}"))
}

async fn abandon(trial: &Trial) -> Checked {
    let kept = start(trial, "hold").await?;
    drop(start(trial, "hold").await?);
    expect(trial, "the server's count of cancelled calls", "cancels", "1").await?;
    release(trial, kept).await?;
    expect(trial, "the server's count of cancelled calls", "cancels", "1").await
}

async fn limits(trial: &Trial) -> Checked {
    let fill = |size: usize| trial.client.call_tool("fill", Object::new().with("size", size));
    trial.step("a call whose reply is within the limit", fill(SMALL_LIMIT / 2)).await?;
    // The first may cost the link, and the second then fails without being sent.
    let sizes: &[usize] = match trial.era {
        _ if !trial.judges(Rule::ReadLimit) => &[1],
        Era::Modern => &[8, 1],
        _ => &[1, 8],
    };
    for size in sizes.iter().map(|times| times * SMALL_LIMIT) {
        let outcome = trial.wait("a call whose reply is over the limit", fill(size)).await?;
        trial
            .ensure(outcome.is_err(), "a reply over the limit that `connect` was given arrived")?;
    }
    Ok(())
}

async fn server_limits(trial: &Trial) -> Checked {
    let padded = Object::new().with("padding", "x".repeat(SERVER_LIMIT));
    let outcome =
        trial.wait("a call over the limit", trial.client.call_tool("echo", padded)).await?;
    trial.ensure(outcome.is_err(), "a request over the limit that `connect` was given was run")
}

async fn server_close(trial: &Trial) -> Checked {
    expect(trial, "a call", "echoes", "0").await?;
    let was_signalled = matches!(trial.close().await?.ended_by, Some(Step::Terminate | Step::Kill));
    trial.ensure(!was_signalled, "the server's process went on until it was signalled")?;
    // With `Rule::Close` left out, the client's end may still be open.
    trial.tap.set_mode(Mode::Cut);
    trial.wait("the server's connection", trial.far.left()).await
}

async fn loss(trial: &Trial) -> Checked {
    let held = start(trial, "hold").await?;
    let mut fatal = trial.client.call_tool("die", ());
    poll_once(&mut fatal).await;
    let outcome = trial.wait("a call whose server died", held).await?;
    trial.ensure(outcome.is_err(), "a call whose server died succeeded")
}

async fn flush(trial: &Trial) -> Checked {
    let _in_flight = start(trial, "part").await?;
    trial.tap.log.peek(|log| log.withhold = true);
    trial.step("a notification", trial.client.notify(FAREWELL, ())).await?;
    if trial.close().await?.stderr_tail.contains(PARTED) {
        return Ok(());
    }
    trial.wait("the server's wait for a notification and a cancellation", trial.far.parted()).await
}

/// Has texts of these sizes echoed, all at once.
async fn echo_all(trial: &Trial, sizes: &[usize]) -> Checked {
    let mut calls = Vec::new();
    for size in sizes {
        // It is told apart by its number, and has what a careless framing would trip over.
        let text = format!("{} \"é\u{2028}🦀\\\r\n\0{}", calls.len(), "x".repeat(*size));
        let mut call = trial.client.call_tool("echo", Object::new().with("text", text.as_str()));
        calls.push((poll_once(&mut call).await, call, text));
    }
    for (early, call, text) in calls {
        let what = format!("an echo of {} bytes, one of {} at once", text.len(), sizes.len());
        let outcome = async {
            match early {
                Some(outcome) => outcome,
                None => call.await,
            }
        };
        let is_same = trial.step(&what, outcome).await?.text() == text;
        trial.ensure(is_same, format!("{what} came back changed"))?;
    }
    Ok(())
}

async fn expect(trial: &Trial, what: &str, tool: &str, wanted: &str) -> Checked {
    let text = trial.step(what, trial.client.call_tool(tool, ())).await?.text();
    trial.ensure(text == wanted, format!("{what} gave {text:?}, not {wanted:?}"))
}

/// Makes a call, and gives it once the server has shown that it is running.
pub(super) async fn start(trial: &Trial, tool: &str) -> Result<CallFuture<ToolResult>, Breach> {
    let running = Board::<bool>::default();
    let noted = running.clone();
    let call = trial.client.call_tool(tool, ());
    let mut call = call.on_progress(move |_| noted.update(|running| *running = true));
    let ended = async { Some((&mut call).await) };
    let began = async {
        running.until(|running| *running).await;
        None
    };
    match trial.wait("the wait for a running call's progress", or(ended, began)).await? {
        Some(outcome) => Err(trial.breach(format!("a call that should wait gave {outcome:?}"))),
        None => Ok(call),
    }
}

pub(super) async fn release(trial: &Trial, held: CallFuture<ToolResult>) -> Checked {
    expect(trial, "a call beside one that waits", "release", "done").await?;
    trial.step("the call that waited", held).await.map(drop)
}
