//! The names of copies, and the ids of events and questions that lead back to one.
//!
//! A question's id is `PLACE.NUMBER`. An event's is `STREAM-NUMBER.PLACE`, followed by `.REQUESTS`
//! while a response is to come. Clients carry them between replicas of different releases, and they
//! have no version, so these shapes never change. A later format will begin with `v2.`, which both
//! parsers refuse.

use std::{collections::BTreeMap, fmt};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::HeaderValue;
use mcp_proto::{Frame, Json, Packet, RequestId, RpcError};
use mcp_session::server::bus::ReplicaId;

use crate::server::machine::{
    Route,
    replay::{EventId, Kind},
};

/// An event's id repeats the ids of its requests only if they are no longer than this.
const MAX_REQUESTS_SIZE: usize = 512;

/// Names one copy of a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::server) struct Place {
    pub(in crate::server) replica: ReplicaId,
    /// A replica gives no number twice, so that a copy is never taken for an earlier one.
    pub(in crate::server) copy: u64,
}

impl Place {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (replica, copy) = text.split_once('_')?;
        let replica = ReplicaId::parse(replica)?;
        Some(Self { replica, copy: u64::from_str_radix(copy, 16).ok()? })
    }

    /// What the ids of its questions begin with.
    pub(in crate::server) fn question_prefix(self) -> String {
        format!("{self}.")
    }

    /// The copy that asked the question with this id.
    pub(in crate::server::machine) fn of_question(id: &RequestId) -> Option<Self> {
        Self::parse(Json::from(id.clone()).as_str()?.split_once('.')?.0)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{:016x}", self.replica, self.copy)
    }
}

/// The requests that one POST held.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::server::machine) struct Requests {
    pub(in crate::server::machine) ids: Vec<RequestId>,
    is_batch: bool,
}

impl Requests {
    pub(in crate::server::machine) fn of(packet: &Packet) -> Option<Self> {
        let ids: Vec<_> = Route::requests(packet).map(|request| request.id.clone()).collect();
        (!ids.is_empty()).then_some(Self { ids, is_batch: matches!(packet, Packet::Batch(_)) })
    }

    /// The response that fails them all.
    pub(in crate::server::machine) fn failure(&self, message: &str) -> Frame {
        let fail = |id| Frame::error(Some(id), RpcError::internal(message));
        match &self.ids[..] {
            [id] if !self.is_batch => fail(id),
            ids => Frame::batch(&ids.iter().map(fail).collect::<Vec<_>>()),
        }
    }

    /// In base64, since a peer's text goes into a header by it.
    fn encode(&self) -> Option<String> {
        let json = match &self.ids[..] {
            [id] if !self.is_batch => Json::from(id.clone()),
            ids => ids.iter().cloned().collect(),
        };
        let text = Some(json.to_string()).filter(|text| text.len() <= MAX_REQUESTS_SIZE)?;
        Some(BASE64_URL_SAFE_NO_PAD.encode(text))
    }

    fn decode(text: &str) -> Option<Self> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
        let text = str::from_utf8(&bytes).ok().filter(|it| it.len() <= MAX_REQUESTS_SIZE)?;
        let json: Json = text.parse().ok()?;
        let all = json.as_array().unwrap_or(std::slice::from_ref(&json));
        let ids = all.iter().map(RequestId::from_json).collect::<Option<Vec<_>>>()?;
        (!ids.is_empty()).then_some(Self { ids, is_batch: json.as_array().is_some() })
    }
}

/// The id of an event in a shared session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::server::machine) struct Cursor {
    pub(in crate::server::machine) event: EventId,
    pub(in crate::server::machine) place: Place,
    /// The requests whose response is still to come. With them, any copy can end the stream with an
    /// error when the one that had it is gone.
    pub(in crate::server::machine) requests: Option<Requests>,
}

impl Cursor {
    pub(in crate::server::machine) fn parse(value: &HeaderValue) -> Option<Self> {
        let mut parts = value.to_str().ok()?.splitn(3, '.');
        let (event, place) = (EventId::parse(parts.next()?)?, Place::parse(parts.next()?)?);
        let requests = match parts.next() {
            Some(text) => Some(Requests::decode(text)?),
            None => None,
        };
        Some(Self { event, place, requests })
    }

    pub(in crate::server::machine) fn line(&self) -> String {
        line(self.event, self.place, self.requests.as_ref().and_then(Requests::encode).as_deref())
    }
}

fn line(EventId { stream, number }: EventId, place: Place, requests: Option<&str>) -> String {
    match requests {
        Some(requests) => format!("id: {stream}-{number}.{place}.{requests}\n"),
        None => format!("id: {stream}-{number}.{place}\n"),
    }
}

/// What the link of a copy needs to write the ids of its events.
#[derive(Debug)]
pub(in crate::server::machine) struct Labels {
    place: Place,
    by_stream: BTreeMap<u64, Label>,
}

#[derive(Debug)]
enum Label {
    Requests(String),
    /// The stream is another copy's, and this is the line of the event that it resumes after.
    Resumed(String),
}

impl Labels {
    pub(in crate::server::machine) fn new(place: Place) -> Self {
        Self { place, by_stream: BTreeMap::new() }
    }

    pub(in crate::server::machine) fn name_requests(&mut self, stream: u64, requests: &Requests) {
        self.by_stream.extend(requests.encode().map(|it| (stream, Label::Requests(it))));
    }

    pub(in crate::server::machine) fn name_resumed(&mut self, stream: u64, cursor: &Cursor) {
        self.by_stream.insert(stream, Label::Resumed(cursor.line()));
    }

    pub(in crate::server::machine) fn forget(&mut self, stream: u64) {
        self.by_stream.remove(&stream);
    }

    pub(in crate::server::machine) fn line(&self, id: EventId, kind: Kind) -> String {
        match self.by_stream.get(&id.stream) {
            Some(Label::Resumed(line)) => line.clone(),
            Some(Label::Requests(it)) if kind != Kind::Response => line(id, self.place, Some(it)),
            _ => line(id, self.place, None),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLACE: &str = "000102030405060708090a0b0c0d0e0f_a1b2c3d400000007";

    #[test]
    fn a_questions_id_names_its_copy_unless_it_has_a_later_format() {
        let of = |id: String| Place::of_question(&RequestId::from_json(&id.into()).unwrap());
        let place = of(format!("{PLACE}.2")).unwrap();
        assert_eq!(place.copy, 0xa1b2_c3d4_0000_0007);
        assert_eq!(place.question_prefix(), format!("{PLACE}."));
        assert_eq!(of(format!("v2.{PLACE}.2")), None);
    }

    #[test]
    fn an_events_id_is_read_and_written_unless_it_has_a_later_format() {
        let parse = |id: &str| Cursor::parse(&id.parse().unwrap());
        for (rest, requests) in [(".WzcsImEiXQ", Some(r#"[7,"a"]"#)), ("", None)] {
            let id = format!("3-5.{PLACE}{rest}");
            let cursor = parse(&id).unwrap();
            assert_eq!(cursor.event, EventId { stream: 3, number: 5 });
            assert_eq!(cursor.place.to_string(), PLACE);
            assert_eq!(cursor.line(), format!("id: {id}\n"));
            let ids = cursor.requests.map(|it| Json::from_iter(it.ids).to_string());
            assert_eq!(ids.as_deref(), requests);
            assert_eq!(parse(&format!("v2.{id}")), None);
        }
    }
}
