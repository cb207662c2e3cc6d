//! The check's decisions. Nothing here starts a process, reads a clock or draws a random number.
//!
//! A *trial* is one life of the server: a handshake, some steps and an ending. `plan` makes trials,
//! a `Player` plays one and has its events judged, and a `Shrinker` looks for a shorter one. The
//! `Agenda` says which to play next, and writes the report.

mod agenda;
mod arguments;
mod catalog;
mod event;
mod judge;
mod ledger;
mod lines;
mod listing;
mod ops;
mod outcome;
mod plan;
mod player;
mod shrink;
mod spans;
#[cfg(test)]
mod tests;
mod timeline;
mod trial;
mod waits;

pub(super) use self::{
    agenda::{Agenda, Options},
    event::{Action, Event},
    lines::Lines,
    outcome::Outcome,
    player::Player,
    trial::Medium,
};
