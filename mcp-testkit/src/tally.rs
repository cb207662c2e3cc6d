//! What the cases of one campaign have reached: rare states, and the ends of handlers.

use std::{cell::RefCell, collections::BTreeMap, fmt, sync::Arc};

use mcp_driver::internal::Mutex;
use mcp_proto::{Object, Printable, method};

use crate::Timeline;

thread_local! {
    static CURRENT: RefCell<Option<Tally>> = const { RefCell::new(None) };
}

/// Notes that a rare state has been reached, for [`Campaign::reaching`](crate::Campaign::reaching).
/// Call it from the campaign's own thread, or from a handler in a simulation. Outside a campaign it
/// does nothing.
pub fn reach(state: &str) {
    count(|counts| counts.states.get_mut(state).into_iter().for_each(|count| *count += 1));
}

/// Changes the counts of this thread's campaign, if it has one.
pub(crate) fn count(change: impl FnOnce(&mut Counts)) {
    CURRENT.with_borrow(|tally| tally.as_ref().map(|tally| tally.with(change)));
}

/// Clones are the same tally.
#[derive(Clone, Default)]
pub(crate) struct Tally(Arc<Mutex<Counts>>);

#[derive(Default)]
pub(crate) struct Counts {
    /// How often each state that is wanted has been reached.
    pub(crate) states: BTreeMap<&'static str, u64>,
    pub(crate) handlers: BTreeMap<Target, Runs>,
    /// That of the latest simulation of a user's server.
    pub(crate) timeline: Timeline,
}

/// What a request is for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Target {
    method: String,
    /// The name of a tool or a prompt, the URI of a resource, or else the method again.
    pub(crate) name: String,
}

/// What has become of the requests for one target.
#[derive(Clone, Copy, Default)]
pub(crate) struct Runs {
    pub(crate) calls: u64,
    pub(crate) began: u64,
    pub(crate) ended: u64,
    /// Whether a server is known to have a handler for it.
    pub(crate) is_served: bool,
    /// Whether some call of it is the user's, and not from the built-in server's menu.
    pub(crate) is_named: bool,
    /// Whether it is no tool, and a call of it has had a result.
    pub(crate) has_succeeded: bool,
    /// The first seed that calls it.
    pub(crate) seed: Option<u64>,
}

impl Tally {
    #[cfg(feature = "tokio")]
    pub(crate) fn current() -> Self {
        CURRENT.with_borrow(Clone::clone).unwrap_or_default()
    }

    /// Makes this the thread's tally for as long as `work` runs.
    pub(crate) fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<Tally>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }
        let _outer = Restore(CURRENT.replace(Some(self.clone())));
        work()
    }

    pub(crate) fn with<T>(&self, look: impl FnOnce(&mut Counts) -> T) -> T {
        look(&mut self.0.lock())
    }
}

impl Counts {
    pub(crate) fn runs(&mut self, target: &Target) -> &mut Runs {
        self.handlers.entry(target.clone()).or_default()
    }

    pub(crate) fn print(&self) {
        self.states.iter().for_each(|(state, count)| println!("{count:>9} times: {state}"));
        for (target, Runs { calls, began, ended, .. }) in &self.handlers {
            println!("{calls:>9} calls of {target}: {began} runs began, and {ended} ended");
        }
    }

    /// What was called and has never ended. A call of something that is not there can be a test of
    /// its own, so it is held against a campaign only if no call is for anything that is there.
    /// A call from the built-in menu was not written for this server, and counts once a handler begins.
    pub(crate) fn unended(&self) -> Vec<(Target, Runs)> {
        let called = || self.handlers.iter().filter(|(_, runs)| runs.calls > 0);
        let is_there = |runs: &Runs| runs.began > 0 || (runs.is_served && runs.is_named);
        let serves_any = called().any(|(_, runs)| is_there(runs));
        let is_due = |runs: &Runs| if serves_any { is_there(runs) } else { runs.is_named };
        let unended = called().filter(|(_, runs)| !runs.has_ended() && is_due(runs));
        unended.map(|(target, runs)| (target.clone(), *runs)).collect()
    }
}

impl Runs {
    /// Whether a handler has reached its end, or none is needed, as for `tools/list`.
    pub(crate) fn has_ended(&self) -> bool {
        self.ended > 0 || (self.began == 0 && self.has_succeeded)
    }

    pub(crate) fn why_unended(&self, target: &Target) -> String {
        let Self { calls, began, .. } = self;
        let reason = if !self.is_served && target.is_tool() {
            format!("nothing was tested: the server does not have {target}")
        } else if !self.is_served {
            format!(
                "nothing was tested: none of {calls} calls of {target} got to a handler. The server \
                 may not have it, its arguments may be refused, or middleware may keep the calls \
                 from it"
            )
        } else if *began == 0 {
            format!(
                "the handler of {target} never begins: it was called {calls} times. Its arguments \
                 may be refused (see `Op::drawn_call`), or middleware may keep the calls from it"
            )
        } else {
            format!(
                "the handler of {target} never reaches its end: {began} runs began, and none \
                 ended before its call was cancelled. It may need longer than the client's \
                 deadline, which is 60 s unless `Op::timeout` sets another, or than the server's \
                 `call_timeout`. It may be deadlocked, or wait for IO, a thread, or tokio's timers \
                 or tasks (see `Scenario::run_on_tokio`)"
            )
        };
        format!("{reason}. If that is meant, name it in `Campaign::not_ending`.")
    }
}

impl Target {
    pub(crate) fn of(method: &str, params: &Object) -> Self {
        let name = match method {
            method::CALL_TOOL | method::GET_PROMPT => params["name"].as_str(),
            method::READ_RESOURCE => params["uri"].as_str(),
            _ => None,
        };
        Self { method: method.into(), name: name.unwrap_or(method).into() }
    }

    pub(crate) fn tool(name: String) -> Self {
        Self { method: method::CALL_TOOL.into(), name }
    }

    pub(crate) fn is_tool(&self) -> bool {
        self.method == method::CALL_TOOL
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match &*self.method {
            method::CALL_TOOL => "tool",
            method::GET_PROMPT => "prompt",
            method::READ_RESOURCE => "resource",
            _ => "method",
        };
        write!(f, "the {kind} `{}`", Printable::line(&self.name))
    }
}
