//! The server at the far end of a transport that is being checked. It is steered and questioned
//! over the link itself, so that it can be in another process.

use std::time::Duration;

use futures_lite::future::or;
use mcp_driver::{
    Call, Limits, Object, Server, Stop,
    types::{Change, ElicitRequest, Implementation, Progress, Tool},
};

use super::board::Board;

/// How many reports of progress `count` sends.
pub(super) const STEPS: u64 = 50;
/// A notification that is sent just before a close.
pub(super) const FAREWELL: &str = "notifications/contract/farewell";
/// A notification that only takes up room.
pub(super) const FILLER: &str = "notifications/contract/filler";
/// What a server in another process says once its link is gone, if it got the last frames.
pub(super) const PARTED: &str = "contract: the last frames arrived";

/// The server's limit, which only [`Rule::ServerLimits`](super::Rule::ServerLimits) goes over.
pub(super) const SERVER_LIMIT: usize = 1100 * 1024;

const TOOLS: [&str; 12] = [
    "echo", "echoes", "fill", "count", "ask", "announce", "hold", "release", "cancels", "part",
    "die", "lend",
];

#[derive(Clone, Default)]
pub(super) struct Far(Board<Seen>);

#[derive(Default)]
struct Seen {
    echoes: u64,
    cancels: u64,
    released: bool,
    farewell: bool,
    doomed: bool,
    connections: usize,
    fillers: usize,
    /// The running call of `lend`, through which a trial in this process can send.
    lent: Option<Call>,
}

impl Seen {
    fn has_parted(&self) -> bool {
        self.farewell && self.cancels > 0
    }
}

/// The far end of [`Contract::transport`](super::Contract::transport) in a child process, which
/// must exit when this returns. `serving` serves the [`Server`]. It writes one line to stderr.
///
/// ```no_run
/// # async fn example(stdio: impl mcp_driver::Connector) {
/// mcp_testkit::contract::serve(async |server| server.serve(stdio).await).await;
/// # }
/// ```
pub async fn serve<T>(serving: impl AsyncFnOnce(Server) -> T) {
    let far = Far::default();
    far.live(serving(far.server())).await;
    if far.0.peek(|seen| seen.has_parted()) {
        eprintln!("{PARTED}");
    }
}

impl Far {
    pub(super) fn server(&self) -> Server {
        let (far, opened, closed) = (self.clone(), self.clone(), self.clone());
        // No deadline of the server's may do the work of a frame that was lost.
        let server = Server::builder(Implementation::new("contract").version("1"))
            .cancel_grace(Duration::MAX)
            .shutdown_timeout(Duration::MAX)
            .limits(Limits::default().max_message_size(SERVER_LIMIT))
            .on_connect(move |_, _| opened.0.update(|seen| seen.connections += 1))
            .on_disconnect(move |_, _| closed.0.update(|seen| seen.connections -= 1))
            .on_notification(move |notification| {
                far.0.peek(|seen| seen.fillers += usize::from(notification.method == FILLER));
                far.0.update(|seen| seen.farewell |= notification.method == FAREWELL);
                async {}
            })
            .build();
        for name in TOOLS {
            let far = self.clone();
            server.raw_tool(Tool::new(name), move |call: Call, arguments: Object| {
                far.clone().run(name, call, arguments)
            });
        }
        server
    }

    /// Serves until it is told to die.
    pub(super) async fn live(&self, serving: impl Future) {
        or(self.0.until(|seen| seen.doomed), async { drop(serving.await) }).await;
    }

    pub(super) async fn parted(&self) {
        self.0.until(Seen::has_parted).await;
    }

    /// Waits until no connection is being served in this process.
    pub(super) async fn left(&self) {
        self.0.until(|seen| seen.connections == 0).await;
    }

    /// How many of the client's fillers have reached a server in this process.
    pub(super) fn fillers(&self) -> usize {
        self.0.peek(|seen| seen.fillers)
    }

    /// Takes the running call of `lend`, unless that is in another process.
    pub(super) fn borrow_call(&self) -> Option<Call> {
        self.0.peek(|seen| seen.lent.take())
    }

    /// Lets go of the handlers that still wait, since no deadline will.
    pub(super) fn dismiss(&self) {
        self.0.update(|seen| (seen.released, seen.farewell) = (true, true));
        drop(self.borrow_call());
    }

    async fn run(self, tool: &str, call: Call, arguments: Object) -> Result<String, Stop> {
        let board = &self.0;
        match tool {
            "echo" => {
                board.update(|seen| seen.echoes += 1);
                return Ok(arguments["text"].as_str().unwrap_or_default().into());
            }
            "echoes" => return Ok(board.peek(|seen| seen.echoes).to_string()),
            "fill" => return Ok("x".repeat(arguments["size"].as_u64().unwrap_or(0) as usize)),
            "count" => (1..=STEPS).for_each(|step| call.progress(Progress::new(step))),
            "ask" => {
                let form = Object::new().with("type", "object").with("properties", Object::new());
                let answer = call.ask("question", ElicitRequest::form("Well?", form))?;
                return Ok(answer.accepted().is_some().to_string());
            }
            "announce" => call.server().announce(Change::Tools),
            "hold" | "part" => {
                call.progress(Progress::new(1));
                let cancelled = async {
                    call.cancelled().await;
                    board.update(|seen| seen.cancels += 1);
                };
                or(cancelled, board.until(|seen| seen.released)).await;
                // This keeps a process from exiting before its notification handler has run.
                board.until(|seen| tool == "hold" || seen.farewell).await;
            }
            "lend" => {
                board.update(|seen| seen.lent = Some(call.clone()));
                call.progress(Progress::new(1));
                board.until(|seen| seen.released).await;
                drop(self.borrow_call());
            }
            "release" => board.update(|seen| seen.released = true),
            "cancels" => {
                board.until(|seen| seen.cancels > 0 || seen.released).await;
                return Ok(board.peek(|seen| seen.cancels).to_string());
            }
            "die" => {
                board.update(|seen| seen.doomed = true);
                board.until(|seen| seen.released).await;
            }
            other => unreachable!("{other} is not among the tools"),
        }
        Ok("done".into())
    }
}
