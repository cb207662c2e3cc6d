//! What the store keeps of a session, and the changes that a copy makes to it.

use std::{sync::Arc, time::Duration};

use mcp_proto::{Json, Object, RequestId, Version};
use mcp_session::{Time, server::Settled};

use super::Place;

const FORMAT: u64 = 1;
/// The members that this release reads and writes.
const MEMBERS: [&str; 12] = [
    "format",
    "revision",
    "written",
    "principal",
    "protocolVersion",
    "initialize",
    "lists",
    "logLevel",
    "uris",
    "listener",
    "cancels",
    "forgotten",
];
/// How far a cancellation may overtake its call.
const MAX_LEAD: Duration = Duration::from_secs(60);
/// How long it is kept for a copy that has not heard of it. That is far more than two clocks differ by,
/// since a copy that finds one forgotten gives up all its calls.
pub(in crate::server::machine) const CANCEL_LIFETIME: Duration = Duration::from_secs(300);
pub(in crate::server::machine) const MAX_CANCELS: usize = 1024;
/// The most characters that are kept of the reason for one.
const MAX_REASON: usize = 128;
/// The most bytes in all the URIs that a session is subscribed to. Each request reads them.
const MAX_URIS_SIZE: usize = 256 << 10;
/// What a subscription or a cancellation costs in memory, besides its text.
const ENTRY: usize = 96;
const SMALL: usize = 16 << 10;

#[derive(Clone, Debug, PartialEq)]
pub(in crate::server::machine) struct Record {
    /// It grows with every write.
    pub(in crate::server::machine) revision: u64,
    /// When it was written, by the clock of the replica that did so.
    pub(in crate::server::machine) written: Time,
    pub(in crate::server::machine) principal: Option<Arc<str>>,
    pub(in crate::server::machine) settled: Arc<Settled>,
    pub(in crate::server::machine) listener: Place,
    /// The cancellations that have not met their calls, the oldest first.
    pub(in crate::server::machine) cancels: Vec<Cancel>,
    /// The revision of the latest cancellation that was dropped without having met its call.
    pub(in crate::server::machine) forgotten: u64,
    /// The top-level members that only a later release knows, which are written back as they were
    /// found. They come from the store alone, never from a client.
    extra: Object,
}

#[derive(Clone, Debug, PartialEq)]
pub(in crate::server::machine) struct Cancel {
    /// The [`digest`] of its request's id.
    pub(in crate::server::machine) request: u64,
    pub(in crate::server::machine) revision: u64,
    pub(in crate::server::machine) reason: Option<String>,
    time: Time,
}

impl Cancel {
    pub(in crate::server::machine) fn is_recent(&self, now: Time) -> bool {
        now.since(self.time) < MAX_LEAD
    }
}

/// Stands for a request's id, which may be of any size. It is FNV-1a, and a collision could only have
/// a client cancel a call of its own.
pub(in crate::server::machine) fn digest(id: &RequestId) -> u64 {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    Json::from(id.clone()).to_string().bytes().fold(0xcbf2_9ce4_8422_2325, step)
}

#[derive(Clone, Debug)]
pub(in crate::server::machine) enum Edit {
    Open {
        principal: Option<Arc<str>>,
        settled: Arc<Settled>,
    },
    LogLevel(String),
    Subscribe(String),
    Unsubscribe(String),
    Cancel {
        request: u64,
        reason: Option<String>,
    },
    /// The cancellation of this revision has met its call.
    Cancelled {
        request: u64,
        revision: u64,
    },
    /// The copy that writes becomes the listener.
    Listen,
    End,
}

impl Edit {
    pub(in crate::server::machine) fn cancel(id: &RequestId, reason: Option<&str>) -> Self {
        let reason = reason.map(|reason| reason.chars().take(MAX_REASON).collect());
        Self::Cancel { request: digest(id), reason }
    }

    /// Whether the other copies should hear of it at once.
    pub(super) fn is_urgent(&self) -> bool {
        matches!(self, Self::LogLevel(_) | Self::Cancel { .. })
    }
}

impl Record {
    pub(super) fn new(principal: Option<Arc<str>>, settled: Arc<Settled>, listener: Place) -> Self {
        let (revision, written, cancels, forgotten, extra) = Default::default();
        Self { revision, written, principal, settled, listener, cancels, forgotten, extra }
    }

    /// Makes it the next revision, for edits to be applied to.
    pub(super) fn advance(&mut self, now: Time) {
        (self.revision, self.written) = (self.revision.saturating_add(1), now);
    }

    /// This comes after the edits, so that a cancellation which has just met its call is not forgotten.
    pub(super) fn forget_old_cancels(&mut self) {
        let is_old = |it: &&Cancel| self.written.since(it.time) >= CANCEL_LIFETIME;
        self.forget_cancels(self.cancels.iter().take_while(is_old).count());
    }

    /// Why these edits cannot be made, if they cannot.
    pub(super) fn objection(&self, edits: &[Edit]) -> Option<String> {
        let uris = &self.settled.uris;
        let added = edits.iter().map(|edit| match edit {
            Edit::Subscribe(uri) if !uris.contains(uri) => uri.len(),
            _ => 0,
        });
        let added = Some(added.sum::<usize>()).filter(|added| *added > 0)?;
        (added + uris.iter().map(String::len).sum::<usize>() > MAX_URIS_SIZE).then(|| {
            format!("the URIs that a shared session subscribes to may have {MAX_URIS_SIZE} bytes")
        })
    }

    pub(super) fn apply(&mut self, edit: &Edit, writer: Place) {
        match edit.clone() {
            Edit::LogLevel(level) => Arc::make_mut(&mut self.settled).log_level = Some(level),
            Edit::Subscribe(uri) => drop(Arc::make_mut(&mut self.settled).uris.insert(uri)),
            Edit::Unsubscribe(uri) => drop(Arc::make_mut(&mut self.settled).uris.remove(&uri)),
            Edit::Cancel { request, reason } => {
                self.cancels.retain(|it| it.request != request);
                let (revision, time) = (self.revision, self.written);
                self.cancels.push(Cancel { request, revision, reason, time });
                self.forget_cancels(self.cancels.len().saturating_sub(MAX_CANCELS));
            }
            Edit::Cancelled { request, revision } => {
                self.cancels.retain(|it| (it.request, it.revision) != (request, revision));
            }
            Edit::Listen => self.listener = writer,
            Edit::Open { .. } | Edit::End => {}
        }
    }

    fn forget_cancels(&mut self, count: usize) {
        let revisions = self.cancels.drain(..count).map(|it| it.revision);
        self.forgotten = revisions.fold(self.forgotten, u64::max);
    }

    fn to_json(&self) -> Object {
        let Settled { version, claims, lists, log_level, uris } = &*self.settled;
        let cancels = self.cancels.iter().map(|cancel| {
            Object::new()
                .with("request", format!("{:016x}", cancel.request))
                .with("revision", cancel.revision)
                .with("time", millis(cancel.time))
                .with("reason", cancel.reason.clone())
        });
        self.extra
            .clone()
            .with("format", FORMAT)
            .with("revision", self.revision)
            .with("written", millis(self.written))
            .with("principal", self.principal.as_deref())
            .with("protocolVersion", version.as_str())
            .with("initialize", claims.clone())
            .with("lists", lists.clone())
            .with("logLevel", log_level.clone())
            .with("uris", uris.iter().cloned().collect::<Json>())
            .with("listener", self.listener.to_string())
            .with("cancels", cancels.collect::<Json>())
            .with("forgotten", self.forgotten)
    }

    fn from_json(json: &Json) -> Option<Self> {
        let optional = |json: &Json| match json {
            Json::Null => Some(None),
            json => json.as_str().map(|text| Some(text.to_owned())),
        };
        let time = |json: &Json| Some(Time::ZERO + Duration::from_millis(json.as_u64()?));
        let cancels = json["cancels"].as_array()?.iter().map(|cancel| {
            Some(Cancel {
                request: u64::from_str_radix(cancel["request"].as_str()?, 16).ok()?,
                revision: cancel["revision"].as_u64()?,
                reason: optional(&cancel["reason"])?,
                time: time(&cancel["time"])?,
            })
        });
        let uris = json["uris"].as_array()?.iter().map(|uri| uri.as_str().map(String::from));
        let settled = Settled {
            version: Version::parse(json["protocolVersion"].as_str()?)?,
            claims: json["initialize"].as_object()?.clone(),
            lists: json["lists"].clone().try_into().ok()?,
            log_level: optional(&json["logLevel"])?,
            uris: uris.collect::<Option<_>>()?,
        };
        let extra = json.as_object()?.iter().filter(|(key, _)| !MEMBERS.contains(key));
        Some(Self {
            revision: json["revision"].as_u64()?,
            written: time(&json["written"])?,
            principal: optional(json.get("principal")?)?.map(Arc::from),
            settled: Arc::new(settled),
            listener: Place::parse(json["listener"].as_str()?)?,
            cancels: cancels.collect::<Option<_>>()?,
            forgotten: json["forgotten"].as_u64()?,
            extra: extra.map(|(key, value)| (key.to_owned(), value.clone())).collect(),
        })
    }
}

fn millis(time: Time) -> u64 {
    time.since(Time::ZERO).as_millis().try_into().unwrap_or(u64::MAX)
}

/// A record with its bytes, which the next write must find in the store.
#[derive(Clone, Debug)]
pub(in crate::server) struct Stored {
    pub(in crate::server::machine) record: Record,
    pub(super) bytes: Arc<[u8]>,
}

impl Stored {
    pub(super) fn encode(record: Record) -> Self {
        Self { bytes: record.to_json().to_string().into_bytes().into(), record }
    }

    /// The error says why the record cannot be read.
    pub(super) fn decode(bytes: Vec<u8>) -> Result<Self, String> {
        let json = str::from_utf8(&bytes).ok().and_then(|text| text.parse::<Json>().ok());
        let json = json.unwrap_or(Json::Null);
        let record = match json["format"].as_u64() {
            Some(FORMAT) => Record::from_json(&json),
            Some(other) => {
                return Err(format!(
                    "the session's record has format {other}, and this replica reads {FORMAT}"
                ));
            }
            None => None,
        };
        Ok(Self { record: record.ok_or("the session's record is damaged")?, bytes: bytes.into() })
    }

    /// What a new copy pays for it, in its keeper and in its session machine. It is 0 if that is
    /// little, so that an ordinary copy may displace an idle one when memory is short.
    pub(in crate::server::machine) fn cost(&self) -> usize {
        Some(self.weight() + self.record.settled.weight()).filter(|it| *it > SMALL).unwrap_or(0)
    }

    /// What it takes on the heap.
    pub(in crate::server::machine) fn weight(&self) -> usize {
        let Record { settled, cancels, extra, .. } = &self.record;
        2 * self.bytes.len()
            + settled.claims.weight()
            + extra.weight()
            + ENTRY * (settled.uris.len() + cancels.len())
    }
}
