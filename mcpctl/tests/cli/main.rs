//! The real program, against real servers.

mod author;
mod bridge;
#[cfg(target_os = "linux")]
mod check;
#[cfg(unix)]
mod commands;
mod config;
mod grants;
mod profiles;
mod remote;
#[cfg(target_os = "linux")]
mod streams;
