//! Closures that capture, as callbacks.
//!
//! The compiler prints the line of a bound that fails. So the bounds that need this name it in a
//! comment at the end of their line, which is short because the compiler cuts a long line.

/// Makes a callback of a closure whose future uses what it has captured, by cloning the closure for
/// each run. A change to a captured value lasts for that run only.
///
/// It is for callbacks of one parameter, whose type must be written out, such as those of
/// [`on_elicit`](crate::ClientBuilder::on_elicit), [`on_sample`](crate::ClientBuilder::on_sample)
/// and a server's `on_notification`.
///
/// ```
/// use std::sync::{Arc, Mutex};
///
/// use mcp_driver::{Client, callback, types::{ElicitRequest, ElicitResult}};
///
/// let asked = Arc::new(Mutex::new(Vec::new()));
/// let builder = Client::builder().on_elicit(callback(async move |form: ElicitRequest| {
///     asked.lock().unwrap().push(form.message);
///     Ok(ElicitResult::accept(serde_json::json!({})))
/// }));
/// ```
pub fn callback<T, F: Future>(function: impl FnOnce(T) -> F + Clone) -> impl Fn(T) -> F {
    move |value| function.clone()(value)
}
