//! POSTs: what must reach the store or another copy before the session sees one, or before the client
//! sees its response.

use std::{mem, sync::Arc};

use http::request::Parts;
use mcp_proto::{
    Charge, Frame, Json, Limits, Message, Packet, RequestId, Response, method, types::ChangeFilter,
};
use mcp_session::{Time, Transmit, server::Settled};

use super::{Link, SessionCopy, Waiter, cancels::cancellation};
use crate::server::machine::{
    Refusal, ReplyId, Route,
    shared::{Body, Edit, Place, Requests},
};

/// A POST whose stream is open.
#[derive(Debug, Default)]
pub(super) struct Post {
    /// Until they have been cancelled.
    pub(super) requests: Option<Requests>,
    /// What each request that changes the session will have changed, if it succeeds.
    changes: Vec<(RequestId, Change)>,
    stage: Stage,
    _charge: Charge,
}

#[derive(Debug)]
enum Change {
    /// With the claims of the client's `initialize`.
    Open(mcp_proto::Object),
    Edit(Edit),
}

#[derive(Debug, Default)]
enum Stage {
    /// So many of its answers and cancellations are on their way to other copies.
    Passing(usize, Packet, Charge),
    #[default]
    Running,
    /// What it has changed is being written.
    Writing(Frame),
}

impl Post {
    pub(super) fn of(packet: &Packet) -> Self {
        let changes = Route::requests(packet).filter_map(|request| {
            let text = |key| request.params[key].as_str().map(String::from);
            let change = match request.method.as_str() {
                method::INITIALIZE => Change::Open(Settled::claims_of(&request.params)),
                method::SET_LOG_LEVEL => Change::Edit(Edit::LogLevel(text("level")?)),
                method::SUBSCRIBE => Change::Edit(Edit::Subscribe(text("uri")?)),
                method::UNSUBSCRIBE => Change::Edit(Edit::Unsubscribe(text("uri")?)),
                _ => return None,
            };
            Some((request.id.clone(), change))
        });
        Self { requests: Requests::of(packet), changes: changes.collect(), ..Self::default() }
    }

    /// Whether it waits for the store or for another copy, and not for the session.
    pub(super) fn is_waiting(&self) -> bool {
        !matches!(self.stage, Stage::Running)
    }

    fn weight(&self) -> usize {
        let ids = self.requests.iter().flat_map(|it| &it.ids);
        let changes = self.changes.iter().map(|(id, change)| match change {
            Change::Open(claims) => claims.weight(),
            Change::Edit(Edit::LogLevel(it) | Edit::Subscribe(it) | Edit::Unsubscribe(it)) => {
                id.weight() + it.len()
            }
            Change::Edit(_) => 0,
        });
        ids.map(|id| size_of::<RequestId>() + id.weight()).chain(changes).sum()
    }
}

fn entries(packet: &Packet) -> &[Packet] {
    if let Packet::Batch(all) = packet { all } else { std::slice::from_ref(packet) }
}

/// The copy that asked the question which this answers.
fn asker(entry: &Packet) -> Option<Place> {
    Place::of_question(match entry {
        Packet::Message(Message::Response(response)) => response.id.as_ref()?,
        Packet::Malformed(malformed) if malformed.has_outcome() => malformed.id()?,
        _ => return None,
    })
}

/// Whether it holds nothing but answers and cancellations.
pub(super) fn is_for_calls(packet: &Packet) -> bool {
    entries(packet).iter().all(|entry| asker(entry).is_some() || cancellation(entry).is_some())
}

fn answer_text(entry: &Packet) -> String {
    match entry {
        Packet::Message(message) => Frame::from(message.clone()).to_string(),
        Packet::Malformed(it) => Frame::error(it.id(), it.to_error()).to_string(),
        Packet::Batch(_) => String::new(),
    }
}

impl SessionCopy {
    pub(super) fn is_for_own_calls(&self, packet: &Packet) -> bool {
        let is_own = |entry| {
            asker(entry) == Some(self.place)
                || cancellation(entry).is_some_and(|(id, _)| self.has_call(&id))
        };
        entries(packet).iter().all(is_own)
    }

    pub(super) fn post(
        &mut self,
        now: Time,
        link: &mut Link,
        head: Arc<Parts>,
        packet: Packet,
        charge: Charge,
    ) -> ReplyId {
        let (mut post, waiting) = (Post::of(&packet), link.inputs.len());
        let reader = link.post_paid(now, head, packet, charge);
        let Some((stream, packet, charge)) = link.inputs.split_off(waiting).pop_front() else {
            return reader;
        };
        post._charge = link.payer.sibling().forced(post.weight());
        if let (Some(labels), Some(requests)) = (&mut link.labels, &post.requests) {
            labels.name_requests(stream, requests);
        }
        self.posts.insert(stream, post);

        let (mut cancels, mut count) = (Vec::new(), 0);
        for entry in entries(&packet) {
            if let Some(asker) = asker(entry).filter(|it| *it != self.place) {
                let answer = Body::Answer { text: answer_text(entry) };
                self.ask(now, link, Some(asker), answer, Waiter::Post(stream));
                count += 1;
            }
            let foreign = cancellation(entry).filter(|(id, _)| !self.has_call(id));
            cancels.extend(foreign.map(|(id, reason)| Edit::cancel(&id, reason)));
        }
        if !cancels.is_empty() {
            self.write_cancels(now, cancels, Some(stream));
            count += 1;
        }
        match self.posts.get_mut(&stream) {
            Some(post) if count > 0 => post.stage = Stage::Passing(count, packet, charge),
            _ => self.admit(now, link, (stream, packet, charge)),
        }
        reader
    }

    pub(super) fn release_post(
        &mut self,
        now: Time,
        link: &mut Link,
        stream: u64,
        end: Result<(), Refusal>,
    ) {
        let Some(post) = self.posts.get_mut(&stream) else { return };
        match (mem::take(&mut post.stage), end) {
            (_, Err(refusal)) => link.conclude(now, stream, refusal.into()),
            (Stage::Passing(count @ 2.., packet, charge), _) => {
                post.stage = Stage::Passing(count - 1, packet, charge);
            }
            (Stage::Passing(_, packet, charge), _) => {
                self.admit(now, link, (stream, packet, charge));
            }
            _ => {}
        }
    }

    /// Takes an answer that the client has given to another copy.
    pub(super) fn take_answer(&mut self, link: &mut Link, text: &str) {
        let charge = link.payer.sibling();
        let packet = Packet::decode_within(text.as_bytes(), &self.limits, &charge);
        if self.is_open(link) && asker(&packet) == Some(self.place) {
            link.inject(packet, charge);
        }
    }

    /// Takes a transmit from the session.
    pub(in crate::server) fn send(&mut self, now: Time, link: &mut Link, transmit: Transmit) {
        match transmit {
            Transmit::Finish { via: Some(exchange), frame, .. } => {
                self.finish(now, link, exchange.number(), frame);
            }
            Transmit::Send { within, frame, .. }
                if within
                    .is_none_or(|it| frame.is_request() && link.takes_only_json(it.number())) =>
            {
                self.send_standalone(now, link, &frame);
            }
            transmit => link.send(now, transmit),
        }
    }

    fn finish(&mut self, now: Time, link: &mut Link, stream: u64, frame: Frame) {
        let post = self.posts.get_mut(&stream).filter(|post| !post.changes.is_empty());
        let Some(post) = post else { return link.finish(now, stream, &frame) };
        let responses =
            Packet::decode(frame.bytes(), &Limits::default().max_message_size(usize::MAX));
        let result = |id: &RequestId| {
            entries(&responses).iter().find_map(|entry| match entry {
                Packet::Message(Message::Response(Response {
                    id: Some(theirs), outcome, ..
                })) => outcome.as_ref().ok().filter(|_| theirs == id),
                _ => None,
            })
        };
        let edits = mem::take(&mut post.changes).into_iter().filter_map(|(id, change)| {
            let capabilities = &result(&id)?["capabilities"];
            Some(match change {
                Change::Edit(edit) => edit,
                Change::Open(claims) => {
                    let (version, lists) = (frame.version()?, promised(capabilities));
                    let (log_level, uris) = Default::default();
                    let settled = Arc::new(Settled { version, claims, lists, log_level, uris });
                    Edit::Open { principal: self.principal.clone(), settled }
                }
            })
        });
        let edits: Vec<_> = edits.collect();
        if edits.is_empty() {
            return link.finish(now, stream, &frame);
        }
        post.stage = Stage::Writing(frame);
        self.keeper.write(edits, Waiter::Response(stream));
    }

    /// What a response acknowledges has been written. The listener must know of it too, or it would
    /// pass over a change that the client has just subscribed to.
    pub(super) fn confirm(&mut self, now: Time, link: &mut Link, stream: u64) {
        let waiter = Waiter::Response(stream);
        self.listening.has_written = true;
        match self.keeper.record().map(|it| (it.listener, it.revision)) {
            Some((listener, revision)) if listener != self.place => {
                self.ask(now, link, Some(listener), Body::Refresh { revision }, waiter);
            }
            _ => self.conclude(now, link, waiter, Ok(())),
        }
    }

    pub(super) fn release_response(
        &mut self,
        now: Time,
        link: &mut Link,
        stream: u64,
        end: Result<(), Refusal>,
    ) {
        // The session machine has made the change, whether or not the record has.
        self.needs_adoption = true;
        let Some(post) = self.posts.get_mut(&stream) else { return };
        let Stage::Writing(frame) = mem::take(&mut post.stage) else { return };
        let Err(refusal) = end else { return link.finish(now, stream, &frame) };
        match post.requests.as_ref().filter(|it| it.ids.len() > 1 || link.has_begun(stream)) {
            // A status would say that nothing has run, or it is too late for one.
            Some(requests) => link.fail(now, stream, requests, &refusal.message()),
            None => link.conclude(now, stream, refusal.into()),
        }
        if self.keeper.record().is_none() {
            link.end();
        }
    }

    pub(super) fn forget_posts(&mut self, link: &mut Link) {
        let Link { streams, labels: Some(labels), .. } = link else { return };
        self.posts.retain(|stream, _| {
            let is_open = streams.contains_key(stream);
            if !is_open {
                labels.forget(*stream);
            }
            is_open
        });
    }
}

/// The lists whose changes these capabilities promise to announce.
fn promised(capabilities: &Json) -> ChangeFilter {
    let promises = |list: &str| capabilities[list]["listChanged"].as_bool() == Some(true);
    let lists = ChangeFilter::new().tools(promises("tools")).prompts(promises("prompts"));
    lists.resources(promises("resources"))
}

impl Link {
    /// Gives the session a message that came by no POST of this link.
    pub(super) fn inject(&mut self, packet: Packet, charge: Charge) {
        let number = self.new_number();
        self.inputs.push_back((number, packet, charge));
    }

    /// Ends a stream with an error for each of its requests.
    pub(super) fn fail(&mut self, now: Time, stream: u64, requests: &Requests, message: &str) {
        let frame = self.version.into_iter().fold(requests.failure(message), Frame::in_version);
        self.finish(now, stream, &frame);
    }

    /// Whether a status can no longer be sent for this stream.
    pub(super) fn has_begun(&self, stream: u64) -> bool {
        let reader = self.streams.get(&stream).and_then(|it| self.readers.get(&it.reader?));
        reader.is_none_or(|reader| reader.began.is_some())
    }
}
