//! What the copies of a session tell each other over the bus.

use mcp_proto::{Json, Object};

use super::Place;
use crate::server::machine::{
    SessionId,
    replay::{Event, EventId, Kind},
};

const FORMAT: u64 = 1;

const KINDS: [(Kind, &str); 4] = [
    (Kind::Report, "report"),
    (Kind::Change, "change"),
    (Kind::Question, "question"),
    (Kind::Response, "response"),
];
const STATUSES: [(Status, &str); 3] =
    [(Status::Open, "open"), (Status::Gone, "gone"), (Status::Replaced, "replaced")];

/// The bus may lose one, so each is either sent until it has a reply, or stands for something that
/// the record says too, or is something that a client can do without.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::server) struct Message {
    pub(in crate::server) session: SessionId,
    pub(in crate::server::machine) from: Place,
    /// Without one, it is for every other copy.
    pub(in crate::server) to: Option<Place>,
    /// A reply has the number of what it replies to.
    pub(in crate::server::machine) number: u64,
    pub(in crate::server::machine) body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub(in crate::server::machine) enum Body {
    /// To all: the record has this revision now.
    Changed {
        revision: u64,
    },
    /// To all: the client has ended the session.
    Ended,
    /// To all: the listener is to send this on the GET stream. To a question it replies `Done`.
    Send(Passed),
    /// To the listener: reply `Done` once this revision is in effect.
    Refresh {
        revision: u64,
    },
    /// To the copy that asked a question: the client's response. The reply is `Done`.
    Answer {
        text: String,
    },
    /// To the listener before this revision: stop, and reply `Backlog` with the events after this one,
    /// or else with those that no reader has had.
    Take {
        revision: u64,
        after: Option<u64>,
    },
    /// To the copy that has a call's stream: reply `Events`, and if there are none, again when there are.
    Fetch {
        after: EventId,
        is_new: bool,
    },
    Done,
    /// The copy that was asked is no more.
    Absent,
    /// Unless it `is_whole`, there may have been changes that are not among the events.
    Backlog {
        events: Vec<Passed>,
        is_whole: bool,
    },
    Events {
        after: u64,
        events: Vec<Passed>,
        status: Status,
    },
}

/// What has become of a stream that another copy follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::server::machine) enum Status {
    Open,
    /// It has ended, and its response is not kept.
    Gone,
    /// The client has resumed it again, elsewhere.
    Replaced,
}

/// An event on its way to another copy.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::server::machine) struct Passed {
    pub(in crate::server::machine) number: u64,
    pub(in crate::server::machine) kind: Kind,
    /// The JSON-RPC message. It has no line break.
    pub(in crate::server::machine) text: String,
}

impl Passed {
    pub(in crate::server::machine) fn new(number: u64, kind: Kind, message: &[u8]) -> Self {
        Self { number, kind, text: String::from_utf8_lossy(message).into() }
    }

    pub(in crate::server::machine) fn of(event: &Event) -> Self {
        Self::new(event.id.number, event.kind, event.message())
    }

    fn into_json(self) -> Object {
        let kind = name(&KINDS, self.kind);
        Object::new().with("number", self.number).with("kind", kind).with("text", self.text)
    }

    fn from_json(json: &Json) -> Option<Self> {
        let text = json["text"].as_str().filter(|text| !text.contains(['\n', '\r']))?.into();
        Some(Self { number: json["number"].as_u64()?, kind: named(&KINDS, &json["kind"])?, text })
    }
}

fn name<T: PartialEq>(names: &[(T, &'static str)], value: T) -> Option<&'static str> {
    names.iter().find(|it| it.0 == value).map(|it| it.1)
}

fn named<T: Copy>(names: &[(T, &str)], name: &Json) -> Option<T> {
    names.iter().find(|it| *name == it.1).map(|it| it.0)
}

impl Message {
    /// The reply to a message whose copy is not on this replica, if it wants one.
    pub(in crate::server) fn undeliverable(&self) -> Option<Self> {
        use Body::*;
        let from = self.to?;
        matches!(self.body, Refresh { .. } | Answer { .. } | Take { .. } | Fetch { .. })
            .then_some(Self { from, to: Some(self.from), body: Absent, ..*self })
    }

    /// What it takes on the heap.
    pub(in crate::server::machine) fn weight(&self) -> usize {
        let texts = match &self.body {
            Body::Send(Passed { text, .. }) | Body::Answer { text } => text.len(),
            Body::Backlog { events, .. } | Body::Events { events, .. } => {
                events.iter().map(|it| size_of::<Passed>() + it.text.len()).sum()
            }
            _ => 0,
        };
        size_of::<Self>() + texts
    }

    pub(in crate::server) fn encode(self) -> Vec<u8> {
        let all = |events: Vec<Passed>| events.into_iter().map(Passed::into_json).collect::<Json>();
        let head = |kind: &str| {
            Object::new()
                .with("format", FORMAT)
                .with("kind", kind)
                .with("session", self.session.text())
                .with("from", self.from.to_string())
                .with("to", self.to.map(|it| it.to_string()))
                .with("number", self.number)
        };
        let json = match self.body {
            Body::Changed { revision } => head("changed").with("revision", revision),
            Body::Ended => head("ended"),
            Body::Send(event) => head("send").with("event", event.into_json()),
            Body::Refresh { revision } => head("refresh").with("revision", revision),
            Body::Answer { text } => head("answer").with("text", text),
            Body::Take { revision, after } => {
                head("take").with("revision", revision).with("after", after)
            }
            Body::Fetch { after: EventId { stream, number }, is_new } => {
                head("fetch").with("stream", stream).with("after", number).with("isNew", is_new)
            }
            Body::Done => head("done"),
            Body::Absent => head("absent"),
            Body::Backlog { events, is_whole } => {
                head("backlog").with("events", all(events)).with("isWhole", is_whole)
            }
            Body::Events { after, events, status } => head("events")
                .with("after", after)
                .with("events", all(events))
                .with("status", name(&STATUSES, status)),
        };
        json.to_string().into_bytes()
    }

    /// `None` for a message of another format, or of a kind that this release does not know.
    pub(in crate::server) fn decode(bytes: &[u8]) -> Option<Self> {
        let json: Json = str::from_utf8(bytes).ok()?.parse().ok()?;
        json["format"].as_u64().filter(|format| *format == FORMAT)?;
        let (revision, after) = (json["revision"].as_u64(), json["after"].as_u64());
        let events = || -> Option<Vec<_>> {
            json["events"].as_array()?.iter().map(Passed::from_json).collect()
        };
        let body = match json["kind"].as_str()? {
            "changed" => Body::Changed { revision: revision? },
            "ended" => Body::Ended,
            "send" => Body::Send(Passed::from_json(&json["event"])?),
            "refresh" => Body::Refresh { revision: revision? },
            "answer" => Body::Answer { text: json["text"].as_str()?.into() },
            "take" => Body::Take { revision: revision?, after },
            "fetch" => Body::Fetch {
                after: EventId { stream: json["stream"].as_u64()?, number: after? },
                is_new: json["isNew"].as_bool()?,
            },
            "done" => Body::Done,
            "absent" => Body::Absent,
            "backlog" => Body::Backlog { events: events()?, is_whole: json["isWhole"].as_bool()? },
            "events" => Body::Events {
                after: after?,
                events: events()?,
                status: named(&STATUSES, &json["status"])?,
            },
            _ => return None,
        };
        let to = match &json["to"] {
            Json::Null => None,
            to => Some(Place::parse(to.as_str()?)?),
        };
        Some(Self {
            session: SessionId::from_text(json["session"].as_str()?)?,
            from: Place::parse(json["from"].as_str()?)?,
            to,
            number: json["number"].as_u64()?,
            body,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST_FORMAT: &str = include_str!("messages-1.jsonl");

    #[test]
    fn each_message_of_the_first_format_is_read_and_written_as_it_was() {
        for line in FIRST_FORMAT.lines() {
            let message = Message::decode(line.as_bytes()).unwrap_or_else(|| panic!("{line}"));
            assert_eq!(String::from_utf8(message.encode()).unwrap(), line);
        }
    }

    #[test]
    fn a_later_format_or_kind_and_a_line_break_in_an_event_are_ignored() {
        let send = FIRST_FORMAT.lines().find(|line| line.contains("\"send\"")).unwrap();
        for (old, new) in
            [("\"format\":1", "\"format\":2"), ("\"send\"", "\"later\""), ("jsonrpc", "\\n")]
        {
            assert_eq!(Message::decode(send.replace(old, new).as_bytes()), None, "{new}");
        }
    }
}
