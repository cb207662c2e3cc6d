//! The work that every side of the benchmark is given, and what their programs share.
//!
//! Each side is one program, which is run in one of these ways:
//!
//! ```text
//! PROGRAM stdio RUNTIME (plain | catalog | middleware)
//! PROGRAM http RUNTIME (plain | catalog)
//! PROGRAM client RUNTIME IN_FLIGHT SIZE MILLISECONDS SERVER...
//! ```

pub mod catalog;
#[cfg(feature = "hyper")]
pub mod http;
mod job;
#[cfg(feature = "tokio")]
pub mod runtime;
mod sample;
#[cfg(feature = "servers")]
pub mod tools;

pub use job::Job;
pub use sample::{Sample, Stopwatch, quartiles};

/// What the middleware answers to a call of the tool `price`.
pub const REFUSAL: &str = "refused by policy";

/// What every message ends with, so that the floor server finds the end without parsing.
pub const END: &str = "$END";

/// A message of `size` bytes that starts with `number`. A large one is like source code, with
/// quotes, backslashes, line breaks and some text that is not ASCII.
pub fn message(number: usize, size: usize) -> String {
    const SOURCE: &str = "\tlet total = items.iter().map(|item| item.price * item.count).sum::<u64>();\n\
        \tif total > limit {\n\t\treturn Err(format!(\"over by {}\\n\", total - limit)); // größer\n\t}\n";
    let mut text = format!("{number:08}");
    while text.len() + SOURCE.len() + END.len() <= size {
        text.push_str(SOURCE);
    }
    text.push_str(&"x".repeat(size - text.len() - END.len()));
    text + END
}

/// What a program's arguments ask of it.
pub struct Args {
    pub role: Role,
    pub runtime: String,
}

pub enum Role {
    Stdio(Setup),
    /// Prints its URL, on a free port of the loopback address.
    Http(Setup),
    Client(Job),
}

/// What a server serves.
#[derive(Clone, Copy, PartialEq)]
pub enum Setup {
    /// The tools `echo` and `price`.
    Plain,
    /// The tools of [`catalog`].
    Catalog,
    /// The plain tools, behind middleware that counts calls and refuses `price`.
    Middleware,
}

impl Args {
    pub fn from_env() -> Self {
        let args: Vec<_> = std::env::args().skip(1).collect();
        let role = match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["stdio", _, "plain"] => Role::Stdio(Setup::Plain),
            ["stdio", _, "catalog"] => Role::Stdio(Setup::Catalog),
            ["stdio", _, "middleware"] => Role::Stdio(Setup::Middleware),
            ["http", _, "plain"] => Role::Http(Setup::Plain),
            ["http", _, "catalog"] => Role::Http(Setup::Catalog),
            ["client", _, _, _, _, _, ..] => Role::Client(Job::from_args(&args[2..])),
            _ => panic!("{args:?} is not a role, a runtime and a set-up"),
        };
        Self { role, runtime: args[1].clone() }
    }
}
