//! `mcpctl bridge`.

mod behind;
mod greed;
mod passing;
mod rig;
mod sharing;
