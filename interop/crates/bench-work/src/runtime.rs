//! Either of tokio's runtimes, so that each peer can be given the faster.

use tokio::runtime::{Builder, Runtime};

/// The runtime that is named `single` or `multi`.
pub fn start(name: &str) -> Runtime {
    let mut builder = match name {
        "single" => Builder::new_current_thread(),
        #[cfg(feature = "servers")]
        "multi" => Builder::new_multi_thread(),
        _ => panic!("no runtime is named {name}"),
    };
    builder.enable_all().build().unwrap()
}

/// Spawns a task, and gives its output.
pub fn spawn<T: Send + 'static>(
    task: impl Future<Output = T> + Send + 'static,
) -> impl Future<Output = T> {
    let task = tokio::spawn(task);
    async { task.await.unwrap() }
}

/// Stdin and stdout on the reactor, which is much faster than tokio's own handles on their threads.
#[cfg(feature = "servers")]
pub fn pipes() -> (tokio::net::unix::pipe::Receiver, tokio::net::unix::pipe::Sender) {
    use std::{io, os::fd::AsFd};

    use tokio::net::unix::pipe::{Receiver, Sender};

    let [input, output] =
        [io::stdin().as_fd(), io::stdout().as_fd()].map(|fd| fd.try_clone_to_owned().unwrap());
    (Receiver::from_owned_fd(input).unwrap(), Sender::from_owned_fd(output).unwrap())
}
