//! rmcp at its best, in each role of [`bench_work`].

mod client;
#[cfg(feature = "all")]
mod server;

use bench_work::{Args, Role, runtime};

fn main() {
    let args = Args::from_env();
    let runtime = runtime::start(&args.runtime);
    match args.role {
        Role::Client(job) => runtime.block_on(client::run(job)),
        #[cfg(feature = "all")]
        Role::Stdio(setup) => runtime.block_on(server::stdio(setup)),
        #[cfg(feature = "all")]
        Role::Http(setup) => runtime.block_on(server::http(setup)),
        #[cfg(not(feature = "all"))]
        _ => panic!("a server needs the feature `all`"),
    }
}
