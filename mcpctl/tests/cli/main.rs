//! The real program, against real servers.

#[cfg(unix)]
mod author;
#[cfg(unix)]
mod bridge;
#[cfg(target_os = "linux")]
mod check;
mod commands;
mod config;
mod grants;
mod profiles;
mod remote;
#[cfg(target_os = "linux")]
mod streams;
