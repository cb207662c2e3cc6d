//! Filling a link in each direction, to see that it stops taking more.

use std::{task::Context, time::Duration};

use mcp_driver::{Call, Json, Object, Transmit, Transport};

use super::{
    far::{FILLER, Far},
    tap::Mode,
    transport::{Checked, release, start},
    trial::Trial,
};

/// Far more than the system's buffers hold for one connection.
const BOUND: usize = 16 << 20;
/// A server pays for a frame this small only until its link has taken it.
const SMALL: usize = 1000;
const BURST: usize = 64;

pub(super) async fn check(trial: &Trial) -> Checked {
    let held = start(trial, "lend").await?;
    if let Some(call) = trial.far.borrow_call() {
        trial.tap.set_mode(Mode::Deaf);
        fill_from_server(trial, &call).await;
        trial.tap.set_mode(Mode::Reading);
    }
    release(trial, held).await?;
    let kept = trial.tap.log.peek(|log| log.fillers) * SMALL;
    trial
        .ensure(kept < BOUND, format!("it kept {kept} bytes for a client that was not reading"))?;

    // Many short strings take far longer to read than to write, so a queue without a limit grows.
    let words: Json = std::iter::repeat_n("abcde", 8192).collect();
    trial
        .step("a notification", trial.client.notify(FILLER, Object::new().with("words", words)))
        .await?;
    trial.wait("filling the link", trial.tap.log.until(|log| log.is_bottomless.is_some())).await?;
    let is_bounded = trial.tap.log.peek(|log| log.is_bottomless == Some(false));
    trial.ensure(
        is_bounded,
        format!("the client's end held {BOUND} unread bytes and still had room"),
    )
}

/// Sends until the server's session is left holding what its link does not take, or well past the
/// bound. The pauses only keep it from stopping early, so a slow machine cannot fail a sound link.
async fn fill_from_server(trial: &Trial, call: &Call) {
    let budget = call.server().memory_budget();
    let (before, params) = (budget.used(), Object::new().with("text", "x".repeat(SMALL)));
    let pause = |millis| trial.clock.sleep_until(trial.clock.now() + Duration::from_millis(millis));
    for _ in 0..(BOUND + BOUND / 8) / (SMALL * BURST) {
        (0..BURST).for_each(|_| call.notify(FILLER, params.clone()));
        pause(1).await;
        let mut held = budget.used();
        while held > before + 8 * SMALL * BURST {
            pause(50).await;
            match budget.used() {
                less if less < held => held = less,
                _ => return,
            }
        }
    }
}

/// Gives the link one transmit again and again within one poll, until it has no room or well past
/// the bound. What a server on another thread reads meanwhile is not held against the link.
pub(super) fn is_bottomless(
    cx: &mut Context<'_>,
    link: &mut dyn Transport,
    filler: &Transmit,
    far: &Far,
) -> bool {
    let size = filler.frame().map_or(1, |frame| frame.bytes().len());
    for sent in 0..=(BOUND + BOUND / 4) / size {
        let _ = link.poll_flush(cx);
        if !link.has_room() {
            return false;
        } else if sent.saturating_sub(far.fillers()) * size >= BOUND {
            return true;
        }
        link.send(filler.clone());
    }
    false
}
