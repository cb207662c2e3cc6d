//! What only Windows has: job objects, batch files and access lists.

mod jobs;
mod starting;
mod token_file;
