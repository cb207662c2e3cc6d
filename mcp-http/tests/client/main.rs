//! The HTTP client: its machine in virtual time, and its IO on loopback under both runtimes.

mod answers;
mod budget;
#[cfg(feature = "gzip")]
mod compression;
#[cfg(feature = "cookies")]
mod cookies;
mod drill;
mod legacy;
mod modern;
#[cfg(all(feature = "client", feature = "smol", feature = "tokio"))]
mod net;
mod oddities;
mod old_sse;
mod rig;
mod secrets;
mod sse;

#[test]
fn guarantees_hold_against_a_server_that_follows_no_rules() {
    mcp_testkit::Campaign::new().cases(2000).run(|script| Ok(drill::run(script)?)).unwrap();
}
