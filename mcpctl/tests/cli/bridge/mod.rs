//! `mcpctl bridge`.

mod behind;
mod files;
mod greed;
mod passing;
mod rig;
mod sharing;
