//! The ports are in `examples/`. This library only has the porting page's snippets compiled.

#[cfg(doctest)]
#[doc = include_str!("../../docs/porting.md")]
struct Manual;
