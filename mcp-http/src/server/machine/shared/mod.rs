//! What replicas share of a legacy session: its record in the store, and their messages about it.
//!
//! Each replica that meets the session makes a *copy* of it from the record, with a link and a session
//! machine of its own. A call runs in the copy where it lands. The ids of questions and of events name
//! their copy, so that any other can pass an answer or a resumption on to it. One copy at a time is the
//! *listener*, which hears of changes and has the client's GET stream.

mod keeper;
mod message;
mod names;
mod record;
mod resumption;
mod traffic;
mod visit;

pub(in crate::server) use keeper::{Found, StoreOperation, StoreReply};
pub(super) use keeper::{Keeper, Outcome};
pub(in crate::server) use message::Message;
pub(super) use message::{Body, Passed, Status};
pub(in crate::server) use names::Place;
pub(super) use names::{Cursor, Labels, Requests};
pub(in crate::server) use record::Stored;
pub(super) use record::{CANCEL_LIFETIME, Cancel, Edit, MAX_CANCELS, Record, digest};
pub(in crate::server) use resumption::Resumption;
pub(super) use resumption::SESSION_OVER;
pub(in crate::server) use traffic::Traffic;
pub(in crate::server) use visit::Visit;
