//! The event loop of a JavaScript host.

use std::{rc::Rc, time::Duration};

use wasm_bindgen::prelude::*;
use web_time::Instant;

use super::{BoxFuture, Runtime};
use crate::{local::ThreadBound, sync::Latch};

/// `setTimeout` fires at once if it is given more milliseconds than this.
const MAX_DELAY: u128 = i32::MAX as u128;

#[wasm_bindgen]
extern "C" {
    /// The id is a number in a browser, and an object in Node.
    #[wasm_bindgen(js_name = setTimeout)]
    fn set_timeout(callback: &Closure<dyn FnMut()>, millis: f64) -> JsValue;

    #[wasm_bindgen(js_name = clearTimeout)]
    fn clear_timeout(id: &JsValue);
}

/// The event loop of the JavaScript host, such as Node or a Cloudflare Worker. It exists only on
/// `wasm32-unknown-unknown`.
///
/// There is one thread, so blocking work holds up every call. A panic cannot be caught on this
/// target, so one in a handler is not confined to its call.
#[derive(Clone, Copy, Debug, Default)]
pub struct JavaScript(());

impl Runtime for JavaScript {
    fn spawn(&self, task: BoxFuture<'static, ()>) {
        wasm_bindgen_futures::spawn_local(task);
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
        Box::pin(ThreadBound::pin(async move {
            // A timer may fire a little early by this clock.
            while Instant::now() < deadline {
                sleep(deadline.saturating_duration_since(Instant::now())).await;
            }
        }))
    }

    /// The keys of a `HashMap`, which the default draws on, are not random on this target.
    fn jitter_seed(&self) -> u64 {
        getrandom::u64().unwrap_or_default()
    }
}

async fn sleep(duration: Duration) {
    let fired = Rc::new(Latch::default());
    let fire = fired.clone();
    let callback = Closure::<dyn FnMut()>::new(move || fire.set(()));
    let millis = duration.as_nanos().div_ceil(1_000_000).min(MAX_DELAY);
    let _timer = ClearOnDrop(set_timeout(&callback, millis as f64));
    fired.wait().await;
}

/// A timer that was left set would keep Node running, and then call a closure that is gone.
struct ClearOnDrop(JsValue);

impl Drop for ClearOnDrop {
    fn drop(&mut self) {
        clear_timeout(&self.0);
    }
}
