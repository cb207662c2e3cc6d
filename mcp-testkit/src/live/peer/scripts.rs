//! What a peer is to do, and what it has seen.

use std::{collections::VecDeque, time::Duration};

use mcp_proto::{
    Json, Object, Packet, RpcError, Version, method,
    types::{DiscoverResult, Feature, Implementation, InitializeResult, ServerCapabilities},
};

/// One thing that a [`Peer`](crate::Peer) does.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Act {
    /// Answers the request with this result.
    Reply(Object),
    /// Answers the request with this error.
    Fail(RpcError),
    /// Writes these bytes as they are. End them with a line break, unless the point is not to.
    Write(Vec<u8>),
    /// Waits before the next act. Other requests' scripts go on.
    Wait(Duration),
    /// Reads nothing more on this link.
    StopReading,
    /// Ends its output.
    HangUp,
    /// Dies as a process would, with this exit status and these last words on stderr.
    Crash(i32, String),
}

#[derive(Debug)]
pub(super) struct Scripts {
    version: Version,
    rules: Vec<Rule>,
    pub(super) opening: Vec<Act>,
    /// How many more starts are to fail, and with what message.
    pub(super) failing_starts: (usize, String),
    pub(super) close_delay: Duration,
    pub(super) received: Vec<Packet>,
    pub(super) links: usize,
    /// The links that have been neither asked to close nor dropped.
    pub(super) open_links: usize,
}

#[derive(Debug)]
struct Rule {
    method: String,
    /// Without one, the rule is for whatever no other matches.
    pattern: Option<Json>,
    turns: VecDeque<Vec<Act>>,
}

impl Scripts {
    pub(super) fn new(version: Version) -> Self {
        let (rules, opening, failing_starts, close_delay, received, links, open_links) =
            Default::default();
        Self { version, rules, opening, failing_starts, close_delay, received, links, open_links }
    }

    pub(super) fn add(&mut self, method: &str, pattern: Option<Json>, acts: Vec<Act>) {
        match self.rules.iter_mut().find(|it| it.method == method && it.pattern == pattern) {
            Some(rule) => rule.turns.push_back(acts),
            None => self.rules.push(Rule { method: method.into(), pattern, turns: [acts].into() }),
        }
    }

    /// What to do about a request or a notification.
    pub(super) fn next(&mut self, method: &str, params: &Json) -> Vec<Act> {
        let fits = |rule: &Rule| rule.pattern.as_ref().is_none_or(|it| matches(it, params));
        let rules = self.rules.iter_mut().filter(|rule| rule.method == method && fits(rule));
        match rules.min_by_key(|rule| rule.pattern.is_none()).map(|rule| &mut rule.turns) {
            Some(turns) if turns.len() > 1 => turns.pop_front().unwrap_or_default(),
            Some(turns) => turns[0].clone(),
            None => vec![self.unscripted(method)],
        }
    }

    fn unscripted(&self, method: &str) -> Act {
        match self.handshake() {
            (handshake, greeting) if handshake == method => Act::Reply(greeting),
            _ if method == method::PING && !self.version.is_modern() => Act::Reply(Object::new()),
            _ if self.has(method) => Act::Fail(RpcError::invalid_params("no script matches")),
            _ => Act::Fail(RpcError::method_not_found(method)),
        }
    }

    /// The method that begins a connection in its revision, and the sound answer to it.
    pub(super) fn handshake(&self) -> (&'static str, Object) {
        let (name, capabilities) = (self.version.as_str(), self.capabilities());
        if self.version.is_modern() {
            let result = DiscoverResult::new(vec![name.into()]).capabilities(capabilities);
            return (method::DISCOVER, result.into());
        }
        let result = InitializeResult::new(name).capabilities(capabilities);
        (method::INITIALIZE, result.server_info(Implementation::new("peer")).into())
    }

    fn capabilities(&self) -> ServerCapabilities {
        let serves = |family| self.rules.iter().any(|rule| rule.method.starts_with(family));
        let mut all = ServerCapabilities::new();
        // A host takes a server that declares tools and cannot list them to be broken.
        all.tools = self.has(method::LIST_TOOLS).then(Feature::new);
        all.prompts = serves("prompts/").then(Feature::new);
        all.resources = serves("resources/").then(Feature::new);
        if self.has(method::SUBSCRIBE) {
            all.resources = Some(Feature::new().subscribe(true));
        }
        all.completions = serves("completion/").then(Object::new);
        all.logging = serves("logging/").then(Object::new);
        all
    }

    fn has(&self, method: &str) -> bool {
        self.rules.iter().any(|rule| rule.method == method)
    }
}

/// An object matches one that has at least its members, at any depth. All else must be equal.
fn matches(pattern: &Json, value: &Json) -> bool {
    match (pattern, value) {
        (Json::Object(wanted), Json::Object(members)) => {
            wanted.iter().all(|(key, it)| members.get(key).is_some_and(|value| matches(it, value)))
        }
        _ => pattern == value,
    }
}
