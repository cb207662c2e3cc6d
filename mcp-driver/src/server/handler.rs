//! The functions that can serve a request.

use std::sync::Arc;

use super::{
    signature::{HandlerFn, HandlerOutput, LocalFn, StateFn},
    state::Call,
    stop::Stop,
};
use crate::local::ThreadBound;

/// An async function of a [`Call`] and arguments `A`, which gives `Result<R, Stop>`.
///
/// Any such function or closure is one. Write a closure's argument types out:
/// `|cx: Call, args: Args| async move { .. }`. `()` takes no arguments, and [`Object`](crate::Object) takes any.
///
/// [`handler`] makes one of a closure that captures, or of a function with fewer parameters or
/// another result. [`with_state`] makes one of a method.
#[diagnostic::on_unimplemented(
    message = "this is not a handler as it stands",
    label = "write `handler(..)` around it, or `with_state(&state, ..)` if it takes `&self`",
    note = "without those, a handler is an `async fn(Call, Arguments) -> Result<_, Stop>`",
    note = "within those, a closure that can fail names its result: `async move |..| -> Result<_, Stop> {{ .. }}`"
)]
pub trait Handler<A, R>:
    Fn(Call, A) -> <Self as Handler<A, R>>::Future + Send + Sync + 'static
{
    /// What it returns.
    type Future: Future<Output = Result<R, Stop>> + Send + 'static;
}

#[diagnostic::do_not_recommend]
impl<A, R, F, H> Handler<A, R> for H
where
    H: Fn(Call, A) -> F + Send + Sync + 'static,
    F: Future<Output = Result<R, Stop>> + Send + 'static,
{
    type Future = F;
}

/// Makes a [`Handler`] of a function that is not one as it stands.
///
/// `function` is an async function, an async closure, or a closure that gives a future. It is cloned
/// for each run, so a `move` closure can use what it has captured, such as an `Arc`, with no clone
/// of its own. A change to a captured value lasts for that run only.
///
/// It takes one of these, with the types written out. `A` is its arguments, which implement
/// `Deserialize`.
///
/// | parameters | for a function that needs |
/// | --- | --- |
/// | `()` | Nothing |
/// | `(Call)` | Progress, logging, questions or the principal |
/// | `(A)` | Arguments |
/// | `(Call, A)` | Both |
///
/// It returns `Result<R, E>`, with any error that converts to a [`Stop`], such as that of `anyhow`.
/// Nothing else tells the compiler what `E` is, so a closure must: `-> Result<_, Stop> { .. }`.
///
/// One that cannot fail may return a plain value: `()`, text, a `json!` value, [`Json`], [`Object`],
/// [`Content`], [`ResourceContents`], a `Vec` of content, bytes, strings or prompt messages, or one
/// of [`ToolResult`], [`PromptResult`], [`ResourceResult`] and [`Completion`].
///
/// ```
/// use std::sync::{Arc, atomic::{AtomicU64, Ordering}};
///
/// use mcp_driver::{Server, handler};
///
/// async fn folder() -> std::io::Result<String> {
///     Ok(std::env::current_dir()?.display().to_string())
/// }
///
/// let (server, visits) = (Server::new("example", "1.0"), Arc::new(AtomicU64::new(0)));
/// server.raw_tool("folder", handler(folder));
/// server.raw_tool("visit", handler(async move || visits.fetch_add(1, Ordering::Relaxed).to_string()));
/// ```
///
/// [`Json`]: crate::Json
/// [`Object`]: crate::Object
/// [`Content`]: crate::types::Content
/// [`ResourceContents`]: crate::types::ResourceContents
/// [`ToolResult`]: crate::types::ToolResult
/// [`PromptResult`]: crate::types::PromptResult
/// [`ResourceResult`]: crate::types::ResourceResult
/// [`Completion`]: crate::types::Completion
pub fn handler<F, Form, A, O>(function: F) -> impl Handler<A, O::Value>
where
    F: HandlerFn<Form, A, O> + Clone + Send + Sync + 'static,
    O: HandlerOutput,
{
    move |cx, arguments| {
        let running = function.clone().start(cx, arguments);
        async move { running.await.into_result() }
    }
}

/// As [`handler`], for a function or a future that is not `Send`, such as one that holds an `Rc`.
///
/// It is kept to the caller's thread by a [`ThreadBound`], so serve it on a runtime that runs its tasks
/// there. On any other thread it panics, which fails that call.
///
/// ```
/// use std::{cell::Cell, rc::Rc};
///
/// use mcp_driver::{Server, local_handler};
///
/// let (server, visits) = (Server::new("example", "1.0"), Rc::new(Cell::new(0)));
/// server.raw_tool("visit", local_handler(async move || visits.replace(visits.get() + 1).to_string()));
/// ```
pub fn local_handler<F, Form, A, O>(function: F) -> impl Handler<A, O::Value>
where
    F: LocalFn<Form, A, O> + Clone + 'static,
    O: HandlerOutput,
{
    let function = ThreadBound::new(function);
    move |cx, arguments| {
        let running = F::clone(&function).start(cx, arguments);
        ThreadBound::pin(async move { running.await.into_result() })
    }
}

/// As [`handler`], for a function whose first parameter is a reference to `state`, such as a method.
///
/// A closure must be an async closure, `async |db: &Db| ..`, since the future of any other cannot
/// borrow from a parameter.
///
/// ```
/// use std::sync::{Arc, Mutex};
///
/// use mcp_driver::{Server, with_state};
///
/// #[derive(Default)]
/// struct Notes(Mutex<Vec<String>>);
///
/// #[derive(serde::Deserialize)]
/// struct Note {
///     text: String,
/// }
///
/// impl Notes {
///     async fn add(&self, note: Note) {
///         self.0.lock().unwrap().push(note.text);
///     }
/// }
///
/// let (server, notes) = (Server::new("notes", "1.0"), Arc::new(Notes::default()));
/// server.raw_tool("add", with_state(&notes, Notes::add));
/// server.raw_tool("read", with_state(&notes, async |notes: &Notes| notes.0.lock().unwrap().join("\n")));
/// ```
pub fn with_state<S, F, Form, A, O>(
    state: &Arc<S>,
    function: F,
) -> impl Handler<A, O::Value> + use<S, F, Form, A, O>
where
    S: ?Sized + Send + Sync + 'static,
    F: for<'s> StateFn<'s, S, Form, A, O> + Clone + Send + Sync + 'static,
    A: Send + 'static,
    O: HandlerOutput,
    Form: 'static,
{
    let state = state.clone();
    move |cx, arguments| {
        let (state, function) = (state.clone(), function.clone());
        async move { function.start(&state, cx, arguments).await.into_result() }
    }
}
