//! The ports are in `examples/`. This library only has the manual's snippets that use the testkit
//! or the blocking client compiled.

#[cfg(doctest)]
#[doc = include_str!("../../docs/blocking.md")]
#[doc = include_str!("../../docs/porting.md")]
struct Manual;
