//! Ours, in each role of [`bench_work`], as the examples are written. The runtime is `tokio` or
//! `smol`.

mod client;
#[cfg(feature = "all")]
mod server;

use bench_work::{Args, Role};

fn main() {
    let args = Args::from_env();
    match (args.role, args.runtime.as_str()) {
        (Role::Client(job), "tokio") => client::on_tokio(&job),
        #[cfg(feature = "all")]
        (Role::Client(job), "smol") => client::on_smol(job),
        #[cfg(feature = "all")]
        (Role::Stdio(setup), "tokio") => server::stdio_on_tokio(setup),
        #[cfg(feature = "all")]
        (Role::Stdio(setup), "smol") => server::stdio_on_smol(setup),
        #[cfg(feature = "all")]
        (Role::Http(setup), "tokio") => server::http_on_tokio(setup),
        #[cfg(feature = "all")]
        (Role::Http(setup), "smol") => server::http_on_smol(setup),
        (_, runtime) => panic!("this build does not have that role on {runtime}"),
    }
}
