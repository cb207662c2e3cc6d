//! What a proxy decides: a server that passes its clients' requests on to another server.
//!
//! These parts are for `mcp-driver`, and are no part of the API.

mod callers;
pub mod hop;
mod listing;
mod parking;
mod places;
mod readings;
mod subscriptions;

pub use callers::{Caller, Callers};
pub use listing::{Difference, List, Listing};
pub use parking::{Fate, Parking};
pub use places::{Peer, Places, peer};
pub use readings::Readings;
pub use subscriptions::{Action, MAX_URI_LENGTH, Purpose, Subscriptions, Uri};
