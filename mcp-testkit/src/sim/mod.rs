//! The simulation of a whole stack: the real async client and server, on a model of the system.
//!
//! The `simulator` gives tasks their turns and plays a `scenario` on a `stack`, which has one client
//! or a `provider` at its top. The `host` is that client's user.
//! A `deployment` is how the client reaches its servers, each of which is a `process`.

mod arguments;
mod built_in;
mod children;
mod client_stack;
mod decode;
mod deployment;
mod heap;
mod host;
#[cfg(feature = "http")]
mod http;
mod layers;
mod own;
mod pipe;
mod play;
mod process;
#[cfg(feature = "provider")]
mod provider;
mod run;
mod scenario;
mod simulator;
mod sink;
mod sockets;
mod stack;
mod stdio;
mod store;
mod wiretap;
mod world;

#[cfg(feature = "proptest")]
pub(crate) use arguments::draw;
#[cfg(feature = "provider")]
pub use provider::ProviderOp;
pub use run::Run;
pub use scenario::{Fault, Op, Scenario, Setup, Sink, Wire};
pub use simulator::Simulator;
pub(crate) use world::versions;
