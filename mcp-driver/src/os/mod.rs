//! The system calls behind pipes and processes. This is the only module with `unsafe`.
//!
//! Each system's module gives the same two names, `spawn` and `Claim`.

#![allow(unsafe_code)]

#[cfg(feature = "server")]
mod flush;
mod launch;
mod locate;
mod native;
#[cfg(feature = "server")]
mod own_stdio;
mod threads;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
use unix as platform;
#[cfg(windows)]
use windows as platform;
#[cfg(windows)]
pub use windows::open_private;
