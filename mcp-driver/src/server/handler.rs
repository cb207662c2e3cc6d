//! The functions that can serve a request.

use super::{state::Call, stop::Stop};

/// An async function of a [`Call`] and arguments `A`, which gives `Result<R, Stop>`.
///
/// Any such function or closure is one. Write a closure's argument types out:
/// `|cx: Call, args: Args| async move { .. }`. `()` takes no arguments, and [`Object`](crate::Object) takes any.
pub trait Handler<A, R>:
    Fn(Call, A) -> <Self as Handler<A, R>>::Future + Send + Sync + 'static
{
    /// What it returns.
    type Future: Future<Output = Result<R, Stop>> + Send + 'static;
}

impl<A, R, F, H> Handler<A, R> for H
where
    H: Fn(Call, A) -> F + Send + Sync + 'static,
    F: Future<Output = Result<R, Stop>> + Send + 'static,
{
    type Future = F;
}
