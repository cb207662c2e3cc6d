//! A server that passes requests on to another.

mod lists;
mod mounting;
mod passing;
mod schedules;
mod upstream;
