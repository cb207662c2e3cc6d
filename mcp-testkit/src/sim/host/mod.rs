//! The client's user: it makes calls, cancels them, answers questions and reads the events.

mod manner;
mod observer;
mod person;
mod user;

pub(super) use person::Answer;
pub(super) use user::Host;
