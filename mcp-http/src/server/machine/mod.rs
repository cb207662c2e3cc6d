//! The server's decisions, as pure machines over [`http`] types. With them, a server can be built on
//! any HTTP stack, with or without an async runtime.
//!
//! Every request goes to the one [`Router`], which either answers it or passes it to a [`Link`]. A
//! link stands between HTTP and one `mcp_session::server::Session`. Each modern request gets a new
//! link, and a legacy client keeps one for its whole session. You keep the links, in a [`Backend`].
//!
//! For each request:
//!
//! 1. Give its head to [`Router::accept`].
//! 2. Do what [`Router::next`] says, until it gives a response or names a link.
//! 3. Move messages between that link and its session, and send what [`Link::poll_reply`] gives.
//! 4. Pass the response's headers to [`PendingRequest::finish`], and keep its [`Ticket`] until the
//!    response has been sent.
//!
//! ```
//! use std::{collections::BTreeMap, io, sync::Arc};
//!
//! use bytes::Bytes;
//! use http::{Request, Response};
//! use mcp_http::server::machine::{Backend, Link, Options, Reply, Router, Step, Ticket};
//! use mcp_proto::{Json, types::{Implementation, ToolResult}};
//! use mcp_session::{Input, Time, server::{self, Event, Offer, Outcome, Session, StateKey}};
//!
//! struct Links {
//!     settings: Arc<server::Options>,
//!     all: BTreeMap<u64, (Link, Session)>,
//!     last_key: u64,
//! }
//!
//! impl Backend for Links {
//!     type Handle = u64;
//!
//!     fn open(&mut self, link: Link, principal: Option<Arc<str>>) -> u64 {
//!         let mut session = Session::new(self.settings.clone(), principal);
//!         let mut offer = Offer::default();
//!         offer.tools = true;
//!         session.set_offer(offer);
//!         self.last_key += 1;
//!         self.all.insert(self.last_key, (link, session));
//!         self.last_key
//!     }
//!
//!     fn with_link<T>(&mut self, key: &u64, action: impl FnOnce(&mut Link) -> T) -> T {
//!         action(&mut self.all.get_mut(key).expect("the router knows only open links").0)
//!     }
//!
//!     fn entropy(&mut self) -> io::Result<[u8; 16]> {
//!         let mut bytes = [0; 16];
//!         getrandom::fill(&mut bytes).map_err(io::Error::other)?;
//!         Ok(bytes)
//!     }
//!
//!     fn tool(&self, _name: &str) -> Option<Arc<Json>> {
//!         None // None of our tools has arguments that travel in headers.
//!     }
//! }
//!
//! /// Moves messages between a link and its session. Returns true once they have closed.
//! fn run(now: Time, link: &mut Link, session: &mut Session) -> bool {
//!     link.handle_timeout(now);
//!     session.handle_timeout(now);
//!     loop {
//!         if let Some(transmit) = link.has_room().then(|| session.poll_transmit()).flatten() {
//!             link.send(now, transmit);
//!         } else if let Some(event) = session.poll_event() {
//!             match event {
//!                 Event::Run(run) => {
//!                     session.finish(now, run.id, Outcome::Result(ToolResult::from("hello").into()));
//!                 }
//!                 Event::Closed => link.close(now),
//!                 _ => {}
//!             }
//!         } else {
//!             match link.poll_input(now) {
//!                 Some(Input::Closed(_)) => return true,
//!                 Some(input) => session.handle(now, input),
//!                 None => return false,
//!             }
//!         }
//!     }
//! }
//!
//! fn serve(
//!     now: Time,
//!     router: &Router<u64>,
//!     links: &mut Links,
//!     request: Request<Vec<Bytes>>,
//! ) -> (Response<Bytes>, Ticket) {
//!     let (head, body) = request.into_parts();
//!     let (mut request, mut body) = (router.accept(head), body.into_iter());
//!     let (answer, reply) = loop {
//!         match router.next(now, &mut request, links) {
//!             // On a socket, read until the step's `deadline`, and then call `handle_timeout`.
//!             Step::ReadBody { .. } => match body.next() {
//!                 Some(piece) => request.handle_data(piece),
//!                 None => request.handle_end(),
//!             },
//!             Step::Respond(response) => break (Some(response), None),
//!             Step::Reply { link, id, .. } => break (None, Some((link, id))),
//!             other => unreachable!("{other:?} needs a setting that is off"),
//!         }
//!     };
//!
//!     // A server with many links runs only those that were touched, or whose `poll_timeout` or
//!     // whose session's has come.
//!     let mut response = answer;
//!     links.all.retain(|key, (link, session)| {
//!         let has_closed = run(now, link, session);
//!         if let Some((_, id)) = reply.filter(|(ours, _)| ours == key) {
//!             response = Some(match link.poll_reply(now, id) {
//!                 Some(Reply::Whole(whole)) => whole,
//!                 // A `GET`, a subscription and a slow handler give `Head`, `Data` and `End`, and
//!                 // `Link::poll_readable` says when to ask for the next. This server has no streams.
//!                 _ => {
//!                     link.disconnect(now, id);
//!                     Response::builder().status(405).body(Bytes::new()).expect("it is valid")
//!                 }
//!             });
//!         }
//!         if let Some(id) = link.session_id().filter(|_| has_closed) {
//!             router.remove(id);
//!         }
//!         !has_closed
//!     });
//!     let mut response = response.expect("the router names only open links");
//!     let ticket = request.finish(response.headers_mut());
//!     (response, ticket)
//! }
//!
//! # let secret = [7; 32];
//! let settings = server::Options::new(Implementation::new("example"), StateKey::new(secret));
//! let mut links = Links { settings: Arc::new(settings), all: BTreeMap::new(), last_key: 0 };
//! let router = Router::new(Options::default());
//! let post = || Request::post("/mcp").header("content-type", "application/json");
//!
//! // A modern call leaves nothing behind.
//! let call = post()
//!     .header("mcp-protocol-version", "2026-07-28")
//!     .header("mcp-method", "tools/call")
//!     .header("mcp-name", "greet")
//!     .body(vec![r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"greet",
//!         "_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",
//!         "io.modelcontextprotocol/clientCapabilities":{}}}}"#.into()])?;
//! let (response, ticket) = serve(Time::ZERO, &router, &mut links, call);
//! assert!(str::from_utf8(response.body())?.contains("hello"));
//! drop(ticket);
//! assert_eq!((router.open_streams(), links.all.len()), (0, 0));
//!
//! // A legacy client has a session until it deletes it.
//! let hello = post().body(vec![r#"{"jsonrpc":"2.0","id":1,"method":"initialize",
//!     "params":{"protocolVersion":"2025-11-25","capabilities":{}}}"#.into()])?;
//! let (response, _) = serve(Time::ZERO, &router, &mut links, hello);
//! assert_eq!(router.open_sessions(), 1);
//! let session = &response.headers()["mcp-session-id"];
//! let listen = Request::get("/mcp").header("accept", "text/event-stream");
//! let listen = listen.header("mcp-session-id", session).body(Vec::new())?;
//! assert_eq!(serve(Time::ZERO, &router, &mut links, listen).0.status(), 405);
//! let goodbye = Request::delete("/mcp").header("mcp-session-id", session).body(Vec::new())?;
//! assert_eq!(serve(Time::ZERO, &router, &mut links, goodbye).0.status(), 200);
//! assert_eq!((router.open_sessions(), links.all.len()), (0, 0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Options::screen`], [`Route`] and [`Sessions`] are the parts that the router is made of.

mod backend;
#[cfg(any(feature = "tokio", feature = "smol"))]
pub(super) mod connection;
#[cfg(feature = "oauth")]
pub(super) mod guard;
pub(super) mod identity;
mod link;
mod options;
mod pending;
mod reader;
mod refusal;
mod replay;
mod route;
mod router;
mod screen;
#[cfg(any(feature = "tokio", feature = "smol"))]
pub(super) mod serving;
mod sessions;
pub(super) mod shared;
mod spare;
mod ticket;

pub use backend::Backend;
use identity::Identity;
pub use link::Link;
pub(super) use link::copy::{Adoption, SessionCopy};
pub use options::Options;
pub use pending::PendingRequest;
pub use reader::{Reply, ReplyId};
pub use refusal::Refusal;
pub use route::Route;
pub(super) use router::Arrival;
pub use router::{Router, Step};
pub use sessions::{SessionId, Sessions};
pub(super) use spare::Spare;
pub use ticket::Ticket;
pub(super) use ticket::weight as head_weight;
