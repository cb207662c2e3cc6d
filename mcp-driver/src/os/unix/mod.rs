//! Unix.

#[cfg(feature = "server")]
mod claim;
mod descriptor;
mod exit;
mod group;
mod inherited;
mod keeper;
mod members;
mod owned;
mod spawn;
#[cfg(target_os = "linux")]
mod tree;

#[cfg(feature = "server")]
pub(super) use claim::Claim;
pub(super) use spawn::spawn;
