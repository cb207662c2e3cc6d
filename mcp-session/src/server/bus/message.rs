//! The format of a message between replicas.
//!
//! A message is lines of JSON. The first has the format and the sender, and each other is one piece of
//! news. A line with a `size` is followed by that many bytes. A later release may add kinds and members,
//! which this one skips, and changes the format only for what must not be skipped.

use alloc::{
    format,
    string::{String, ToString},
    vec::Vec,
};
use core::fmt;

use mcp_proto::{
    Json, Notification, Object,
    types::{Change, TaskStatus},
};

const FORMAT: u64 = 1;
/// The topic that every replica listens to.
const ALL: &str = "all";

/// Names one replica for as long as it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReplicaId(u128);

impl ReplicaId {
    /// An id of 16 random bytes.
    pub fn new(bytes: [u8; 16]) -> Self {
        Self(u128::from_be_bytes(bytes))
    }

    /// Reads the 32 hexadecimal digits that an id is displayed as.
    pub fn parse(text: &str) -> Option<Self> {
        let is_hex = text.len() == 32 && text.bytes().all(|it| it.is_ascii_hexdigit());
        u128::from_str_radix(text, 16).ok().filter(|_| is_hex).map(Self)
    }
}

impl fmt::Display for ReplicaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

/// The topic of one replica, or of all.
pub(super) fn topic(to: Option<ReplicaId>) -> String {
    to.map_or_else(|| ALL.into(), |id| format!("replica.{id}"))
}

/// One thing that a replica tells others.
#[derive(Clone, Debug, PartialEq)]
pub enum News {
    /// A change to a list or a resource, and the way down to the mounted server that announced it.
    /// Each step is a prefix, and how many earlier mounts have that prefix too.
    Change(Change, Vec<(String, usize)>),
    /// The task with this id has changed, and has this status. The rest is in the store.
    Task(String, TaskStatus),
    /// A notification for every legacy client.
    Broadcast(Notification),
    /// A message of a transport's own: its kind and its body.
    Note(String, Vec<u8>),
    /// Some news may have been lost.
    Gap,
}

impl News {
    /// Whether to tell it once is as good as to tell it twice.
    pub(super) fn is_idempotent(&self) -> bool {
        matches!(self, Self::Change(..) | Self::Task(..) | Self::Gap)
    }

    /// Its part of a message. A change of any other kind than those above has none.
    pub(super) fn encode(&self) -> Option<Vec<u8>> {
        let kind = |kind: &str| Object::new().with("kind", kind);
        let (line, body) = match self {
            Self::Change(change, mounts) => {
                let line = match change {
                    Change::Tools => kind("tools"),
                    Change::Prompts => kind("prompts"),
                    Change::Resources => kind("resources"),
                    Change::Resource(uri) => kind("resource").with("uri", uri),
                    _ => return None,
                };
                let step = |(prefix, earlier): &(String, usize)| {
                    Json::from_iter([Json::from(prefix), Json::from(*earlier as u64)])
                };
                (line.with("mounts", mounts.iter().map(step).collect::<Json>()), &[][..])
            }
            Self::Task(id, status) => {
                (kind("task").with("id", id).with("status", status.as_str()), &[][..])
            }
            Self::Broadcast(Notification { method, params, .. }) => {
                (kind("broadcast").with("method", method).with("params", params.clone()), &[][..])
            }
            Self::Note(name, body) => {
                (kind("note").with("name", name).with("size", body.len() as u64), &body[..])
            }
            Self::Gap => (kind("gap"), &[][..]),
        };
        Some([line.to_string().as_bytes(), b"\n", body].concat())
    }

    /// Gives `Some(None)` for a kind that only a later release knows.
    fn decode(line: &Json, body: &[u8]) -> Option<Option<Self>> {
        let text = |key: &str| line[key].as_str().map(String::from);
        let step = |it: &Json| Some((it[0].as_str()?.into(), it[1].as_u64()?.try_into().ok()?));
        let change = |change| {
            let mounts = line["mounts"].as_array()?.iter().map(step).collect::<Option<_>>()?;
            Some(Self::Change(change, mounts))
        };
        Some(Some(match line["kind"].as_str()? {
            "tools" => change(Change::Tools)?,
            "prompts" => change(Change::Prompts)?,
            "resources" => change(Change::Resources)?,
            "resource" => change(Change::Resource(text("uri")?))?,
            "task" => Self::Task(text("id")?, line["status"].as_str()?.into()),
            "broadcast" => {
                let params = line["params"].as_object()?.clone();
                Self::Broadcast(Notification::new(line["method"].as_str()?, params))
            }
            "note" => Self::Note(text("name")?, body.into()),
            "gap" => Self::Gap,
            _ => return Some(None),
        }))
    }
}

/// What each message of this replica begins with.
pub(super) fn head(from: ReplicaId) -> Vec<u8> {
    let line = Object::new().with("format", FORMAT).with("from", from.to_string());
    format!("{line}\n").into_bytes()
}

/// The sender and the news of a message, or why it cannot be read.
pub(super) fn decode(mut message: &[u8]) -> Result<(ReplicaId, Vec<News>), String> {
    let damaged = || String::from("a message on the change bus is damaged");
    let (head, _) = take_line(&mut message).ok_or_else(damaged)?;
    let format = head["format"].as_u64().ok_or_else(damaged)?;
    if format != FORMAT {
        return Err(format!(
            "a message on the change bus has format {format}, and this release reads {FORMAT}"
        ));
    }
    let from = head["from"].as_str().and_then(ReplicaId::parse).ok_or_else(damaged)?;
    let mut all = Vec::new();
    while !message.is_empty() {
        let (line, body) = take_line(&mut message).ok_or_else(damaged)?;
        all.extend(News::decode(&line, body).ok_or_else(damaged)?);
    }
    Ok((from, all))
}

fn take_line<'a>(rest: &mut &'a [u8]) -> Option<(Json, &'a [u8])> {
    let (line, after) = rest.split_at(rest.iter().position(|it| *it == b'\n')? + 1);
    let line: Json = core::str::from_utf8(line).ok()?.parse().ok()?;
    let size = line.get("size").map_or(Some(0), Json::as_u64)?;
    let (body, after) = after.split_at_checked(size.try_into().ok()?)?;
    *rest = after;
    Some((line, body))
}
