//! Windows.

#[cfg(feature = "server")]
mod claim;
mod job;
mod private;
mod process;
mod status;

#[cfg(feature = "server")]
pub(super) use claim::Claim;
pub use private::open_private;
pub(super) use process::spawn;
