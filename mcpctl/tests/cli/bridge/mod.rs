//! `mcpctl bridge`.

mod behind;
mod passing;
mod rig;
mod sharing;
