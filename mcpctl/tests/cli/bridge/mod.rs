//! `mcpctl bridge`.

mod behind;
#[cfg(unix)]
mod files;
#[cfg(unix)]
mod greed;
mod passing;
mod rig;
mod sharing;
