//! Tool calls that go on as tasks, by the extension `io.modelcontextprotocol/tasks`.
//!
//! [`Tasks`] decides when a task's handler starts and stops, and what is read from and written to
//! the store that keeps each [`TaskRecord`]. A [`Session`](super::Session) hands it two kinds of
//! run: a tool call that is to become a task goes to [`Tasks::start`], and `tasks/get`,
//! `tasks/update` and `tasks/cancel` go to [`Tasks::serve`]. Each is then a *job*, whose
//! [`Action::Reply`] is the outcome for the session. If the session cancels a tool call before
//! that, [withdraw](Tasks::withdraw) its job.
//!
//! - A client that cannot follow a task, such as any legacy one, gets an error from
//!   [`Tasks::start`]. To serve it with an ordinary call, ask
//!   [`Request::check_tasks`](super::Request::check_tasks) first.
//! - The session declares the extension only if its [`Offer`](super::Offer) has `tasks`. A
//!   [`Catalog`](super::Catalog) sees to that once the three methods have been set in it.
//! - If replicas share the store, set [`Options::task_lease`](super::Options::task_lease). A task
//!   whose replica dies then fails, and is not left `working` until it expires.
//! - Call [`Tasks::handle_timeout`] when [`Tasks::poll_timeout`] has come. Before the process exits,
//!   call [`Tasks::shutdown_by`], and go on until the machine [is idle](Tasks::is_idle).
//!
//! ```
//! use std::{collections::BTreeMap, sync::Arc};
//!
//! use mcp_proto::{Limits, Packet, types::{Implementation, TaskStatus, ToolResult}};
//! use mcp_session::Time;
//! use mcp_session::server::{Event, Options, Outcome, Session, StateKey, TaskRecord, Tasks};
//! use mcp_session::server::tasks::{Action, StoreOp, Stored};
//!
//! let options = Arc::new(Options::new(Implementation::new("example"), StateKey::new([7; 32])));
//! let (mut session, mut tasks) = (Session::new(options.clone(), None), Tasks::new(options));
//! let (mut store, now) = (BTreeMap::<String, Box<TaskRecord>>::new(), Time::ZERO);
//!
//! let line = br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"build","_meta":{
//!     "io.modelcontextprotocol/protocolVersion":"2026-07-28",
//!     "io.modelcontextprotocol/clientCapabilities":
//!         {"extensions":{"io.modelcontextprotocol/tasks":{}}}}}}"#;
//! session.handle(now, Packet::decode(line, &Limits::default()).into());
//! let Some(Event::Run(run)) = session.poll_event() else { panic!() };
//! tasks.start(now, "a random id".into(), run.request, run.inputs);
//!
//! while let Some(action) = tasks.poll_action() {
//!     match action {
//!         Action::Store(id, op) => {
//!             let stored = match op {
//!                 StoreOp::Get(id) => store.get(&id).cloned().map_or(Stored::Missing, Stored::Found),
//!                 StoreOp::Replace(expected, new) if store[new.id()].revision() != expected => {
//!                     Stored::Conflict
//!                 }
//!                 StoreOp::Create(new) | StoreOp::Replace(_, new) => {
//!                     store.insert(new.id().into(), new);
//!                     Stored::Written
//!                 }
//!                 _ => unreachable!(),
//!             };
//!             tasks.handle_stored(now, id, Ok(stored));
//!         }
//!         // A real server would start its work here, and finish it later.
//!         Action::Run { job, .. } => {
//!             tasks.finish(now, job, Outcome::Result(ToolResult::from("built").into()));
//!         }
//!         Action::Reply(_, outcome) => session.finish(now, run.id, outcome),
//!         Action::Announce(change, owner) => session.announce(&change, owner.as_deref()),
//!         _ => {}
//!     }
//! }
//!
//! assert!(session.poll_transmit().unwrap().frame().unwrap().to_string().contains("a random id"));
//! assert_eq!(store["a random id"].task().status, TaskStatus::Completed);
//! assert!(tasks.is_idle());
//! ```

mod action;
mod admission;
mod checks;
mod date;
mod handlers;
mod lease;
mod machine;
mod record;
mod shutdown;
mod transactions;
mod watches;

pub use action::{Action, JobId, StoreId, StoreOp, Stored};
pub use admission::admit;
pub use machine::Tasks;
pub use record::TaskRecord;
