//! The machines against the checker, and the testkit against its own promises.

mod broken_runtimes;
mod broken_transports;
mod campaigns;
mod kit;
mod properties;
mod regressions;
mod sweeps;
