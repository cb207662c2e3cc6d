//! The parameters and results that `handler`, `local_handler` and `with_state` accept.
//!
//! The traits are not exported, which seals them. `Form` is the tuple of a function's parameters. It
//! keeps the implementations apart, and the compiler infers it.

use mcp_proto::{
    Json, Object,
    types::{
        Completion, Content, PromptMessage, PromptResult, ResourceContents, ResourceResult,
        ToolResult,
    },
};
use serde::de::DeserializeOwned;

use super::{state::Call, stop::Stop};

/// An async function of arguments `A` that gives `O`.
#[diagnostic::on_unimplemented(
    message = "`handler` cannot call this function",
    note = "it must be async, and take `()`, `(Call)`, `(A)` or `(Call, A)`, where `A` implements `Deserialize`",
    note = "for one that takes `&self` or other state first, write `with_state(&state, function)`"
)]
pub trait HandlerFn<Form, A, O> {
    type Future: Future<Output = O> + Send + 'static;

    fn start(self, cx: Call, arguments: A) -> Self::Future;
}

/// As [`HandlerFn`], with a future that need not be `Send`.
#[diagnostic::on_unimplemented(
    message = "`local_handler` cannot call this function",
    note = "it must be async, and take `()`, `(Call)`, `(A)` or `(Call, A)`, where `A` implements `Deserialize`"
)]
pub trait LocalFn<Form, A, O> {
    type Future: Future<Output = O> + 'static;

    fn start(self, cx: Call, arguments: A) -> Self::Future;
}

/// As [`HandlerFn`], with a future that may borrow an `S`.
#[diagnostic::on_unimplemented(
    message = "`with_state` cannot call this function with a `&{S}`",
    note = "it must be async, and take `&{S}` and then nothing, `Call`, `A` or `Call, A`, where `A` implements `Deserialize`"
)]
pub trait StateFn<'s, S: ?Sized, Form, A, O> {
    type Future: Future<Output = O> + Send;

    fn start(self, state: &'s S, cx: Call, arguments: A) -> Self::Future;
}

/// Stands in a `Form` for the parameter that takes the arguments.
#[derive(Debug)]
pub enum Arguments {}

macro_rules! forms {
    ($($form:ty: |$cx:pat_param, $arguments:tt: $taken:ty| ($($value:ident: $parameter:ty),*) $(where $A:ident)?;)*) => {$(
        impl<F, Fut, $($A: DeserializeOwned)?> HandlerFn<$form, $taken, Fut::Output> for F
        where
            F: FnOnce($($parameter),*) -> Fut,
            Fut: Future + Send + 'static,
        {
            type Future = Fut;

            fn start(self, $cx: Call, $arguments: $taken) -> Fut {
                self($($value),*)
            }
        }

        impl<F, Fut, $($A: DeserializeOwned)?> LocalFn<$form, $taken, Fut::Output> for F
        where
            F: FnOnce($($parameter),*) -> Fut,
            Fut: Future + 'static,
        {
            type Future = Fut;

            fn start(self, $cx: Call, $arguments: $taken) -> Fut {
                self($($value),*)
            }
        }

        impl<'s, S, F, Fut, $($A: DeserializeOwned)?> StateFn<'s, S, $form, $taken, Fut::Output> for F
        where
            S: ?Sized + 's,
            F: FnOnce(&'s S, $($parameter),*) -> Fut,
            Fut: Future + Send,
        {
            type Future = Fut;

            fn start(self, state: &'s S, $cx: Call, $arguments: $taken) -> Fut {
                self(state, $($value),*)
            }
        }
    )*};
}

forms! {
    (): |_, _: ()| ();
    (Call,): |cx, _: ()| (cx: Call);
    (Arguments,): |_, arguments: A| (arguments: A) where A;
    (Call, Arguments): |cx, arguments: A| (cx: Call, arguments: A) where A;
}

/// What a function may give: a `Result`, or a plain value that a server knows how to send.
#[diagnostic::on_unimplemented(
    message = "a handler cannot return a plain `{Self}`",
    note = "return a `Result`, such as `Result<{Self}, Stop>`, or else text, content or a `json!` value"
)]
pub trait HandlerOutput: 'static {
    type Value;

    fn into_result(self) -> Result<Self::Value, Stop>;
}

impl<R: 'static, E: Into<Stop> + 'static> HandlerOutput for Result<R, E> {
    type Value = R;

    fn into_result(self) -> Result<R, Stop> {
        self.map_err(Into::into)
    }
}

/// `ToolResult` cannot be `From<Json>`, because its `TryFrom<Json>` reads a whole result.
impl HandlerOutput for Json {
    type Value = ToolResult;

    fn into_result(self) -> Result<ToolResult, Stop> {
        Ok(ToolResult::structured(self))
    }
}

macro_rules! plain {
    ($($value:ty),*) => {$(
        impl HandlerOutput for $value {
            type Value = Self;

            fn into_result(self) -> Result<Self, Stop> {
                Ok(self)
            }
        }
    )*};
}

plain!((), String, &'static str, serde_json::Value, Object);
plain!(ToolResult, Content, Vec<Content>, PromptResult, Vec<PromptMessage>);
plain!(ResourceResult, ResourceContents, Vec<u8>, Completion, Vec<String>);
