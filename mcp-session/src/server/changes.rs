//! Telling clients of changes: on listen streams, and to a legacy client directly.

use alloc::{
    collections::{BTreeSet, VecDeque},
    format,
    string::String,
    vec::Vec,
};

use mcp_proto::{
    Frame, Json, Notification, Object, RequestId, RpcError, Version, meta, method,
    types::{Change, ChangeFilter, Feature},
};

use super::{Request, Session, outbox::ReplyTo};
use crate::Transmit;

#[derive(Debug, Default)]
pub(super) struct Listeners {
    streams: Vec<Stream>,
    /// The lists whose changes a legacy client was promised in its handshake.
    lists: ChangeFilter,
    /// The latest URL elicitations that a legacy client was sent, by id.
    elicitations: VecDeque<String>,
    /// The resources that a legacy client has subscribed to.
    uris: BTreeSet<String>,
    /// Changes that found the client not reading. Each is kept once, so there are no more of
    /// them than things that it has subscribed to.
    deferred: Vec<Change>,
}

#[derive(Debug)]
struct Stream {
    to: ReplyTo,
    version: Version,
    filter: ChangeFilter,
}

impl Listeners {
    pub(super) fn streams(&self) -> usize {
        self.streams.len()
    }

    pub(super) fn streams_named(&self, id: &RequestId) -> usize {
        self.streams.iter().filter(|stream| stream.to.id == *id).count()
    }

    pub(super) fn len(&self) -> usize {
        self.streams.len() + self.uris.len() + self.deferred.len()
    }
}

impl Session {
    /// Whether [`Self::announce`] could send anything.
    pub fn is_listening(&self) -> bool {
        self.greeting.is_some() || !self.listeners.streams.is_empty()
    }

    /// The URIs of the resources that the client is subscribed to. One may come several times.
    pub fn subscribed_uris(&self) -> impl Iterator<Item = &str> {
        let Listeners { streams, uris, .. } = &self.listeners;
        streams.iter().flat_map(|it| it.filter.uris.iter().flatten()).chain(uris).map(|it| &**it)
    }

    /// Tells the client of a change, if it wants to know. A change to a task is told only if
    /// `owner`, the task's principal, is this session's.
    pub fn announce(&mut self, change: &Change, owner: Option<&str>) {
        let is_task = matches!(change, Change::Task(_));
        if self.closed || (is_task && owner != self.principal.as_deref()) {
            return;
        }
        if self.wants_input() && self.listeners.deferred.is_empty() {
            return self.send_change(change);
        }
        let wanted = self.legacy_wants(change)
            || self.listeners.streams.iter().any(|it| it.filter.admits(change));
        let deferred = &mut self.listeners.deferred;
        deferred.retain(|earlier| match (earlier, change) {
            (Change::Task(earlier), Change::Task(later)) => earlier.task_id != later.task_id,
            _ => earlier != change,
        });
        deferred.extend(wanted.then(|| change.clone()));
    }

    /// Sends a notification that belongs to no call. Only a legacy client can be sent one, and the
    /// end of a URL elicitation goes only to the client that was sent its start, once.
    pub fn broadcast(&mut self, notification: Notification) {
        let Some(version) = self.legacy_version().filter(|_| !self.closed) else { return };
        let wanted = match notification.method.as_str() {
            method::ELICITATION_COMPLETE => {
                let (open, id) =
                    (&mut self.listeners.elicitations, &notification.params["elicitationId"]);
                let place = open.iter().position(|open| *id == open.as_str());
                place.and_then(|place| open.remove(place)).is_some()
            }
            method::LOG => {
                super::request::severity(&notification.params["level"]) >= Some(self.log_level)
            }
            _ => true,
        };
        if wanted {
            let frame = Frame::notification(&notification.method, notification.params);
            self.outbox.push_if_room(None, frame.in_version(version));
        }
    }

    /// Notes a URL elicitation that is being sent, so that its end can find this client.
    pub(super) fn await_elicitation(&mut self, version: Version, id: &Json) {
        if let (Version::V2025_11_25, Some(id)) = (version, id.as_str()) {
            let open = &mut self.listeners.elicitations;
            open.retain(|other| other != id);
            open.push_back(id.into());
            open.drain(..open.len().saturating_sub(self.options.max_in_flight));
        }
    }

    /// Notes which lists the capabilities in a legacy handshake promise to announce.
    pub(super) fn promise_lists(&mut self) {
        self.listeners.lists = self.offered(ChangeFilter::lists());
    }

    pub(super) fn send_deferred_changes(&mut self) {
        while !self.listeners.deferred.is_empty() && self.wants_input() {
            let change = self.listeners.deferred.remove(0);
            self.send_change(&change);
        }
    }

    fn legacy_wants(&self, change: &Change) -> bool {
        match change {
            Change::Resource(uri) => self.listeners.uris.contains(uri),
            change => self.listeners.lists.admits(change),
        }
    }

    fn send_change(&mut self, change: &Change) {
        let Some(Notification { method, params, .. }) = change.to_notification() else { return };
        for stream in self.listeners.streams.iter().filter(|stream| stream.filter.admits(change)) {
            self.outbox.push(stream.transmit(&method, params.clone()));
        }
        if let Some(version) = self.legacy_version().filter(|_| self.legacy_wants(change)) {
            let frame = Frame::notification(&method, params).in_version(version);
            self.outbox.push(Transmit::Send { within: None, frame });
        }
    }

    pub(super) fn watch_resource(&mut self, request: &Request) -> Result<Object, RpcError> {
        let uri = request.params["uri"]
            .as_str()
            .ok_or_else(|| RpcError::invalid_params("`uri` must be a string"))?;
        if self.offered(ChangeFilter::new().uris([])).uris.is_none() {
            return Err(RpcError::method_not_found(&request.method));
        }
        let uris = &mut self.listeners.uris;
        uris.remove(uri);
        if request.method == method::SUBSCRIBE {
            check_count(uris.len() + 1, self.options.max_in_flight)?;
            uris.insert(uri.into());
        }
        Ok(Object::new())
    }

    pub(super) fn listen(&mut self, to: ReplyTo, request: &Request) {
        match self.grant(request) {
            Err(error) => self.respond(&to, request, Err(error)),
            Ok(filter) => {
                let stream = Stream { to, version: request.version, filter };
                let granted = Object::new().with("notifications", stream.filter.clone());
                self.outbox.push(stream.transmit(method::ACKNOWLEDGED, granted));
                self.listeners.streams.push(stream);
            }
        }
    }

    fn grant(&self, request: &Request) -> Result<ChangeFilter, RpcError> {
        let asked = ChangeFilter::try_from(request.params["notifications"].clone())
            .map_err(|error| RpcError::invalid_params(format!("`notifications`: {error}")))?;
        let count = |all: &Option<Vec<String>>| all.as_ref().map_or(0, Vec::len);
        check_count(count(&asked.uris) + count(&asked.task_ids), self.options.max_in_flight)?;
        if asked.task_ids.is_some() {
            request.check_tasks()?;
        }
        Ok(self.offered(asked))
    }

    /// The part of what a client asks for that this server can announce.
    fn offered(&self, asked: ChangeFilter) -> ChangeFilter {
        let offers = self.options.capabilities_for(self.offer);
        let both = |asked: Option<bool>, offer: &Option<Feature>| {
            (asked? && offer.as_ref()?.list_changed?).then_some(true)
        };
        let mut granted = ChangeFilter::new();
        granted.tools = both(asked.tools, &offers.tools);
        granted.prompts = both(asked.prompts, &offers.prompts);
        granted.resources = both(asked.resources, &offers.resources);
        granted.uris =
            asked.uris.filter(|_| offers.resources.is_some_and(|it| it.subscribe == Some(true)));
        granted.task_ids = asked.task_ids.filter(|_| self.offer.tasks);
        granted
    }

    /// Ends every stream with the result that tells the client it was on purpose.
    pub(super) fn end_streams(&mut self) {
        for stream in core::mem::take(&mut self.listeners).streams {
            let result = stream.tagged(Object::new().with("resultType", "complete"));
            self.send_result(&stream.to, stream.version, &result);
            // Where there is no channel of its own to close, this notice stands for that.
            if stream.to.via.is_none() {
                let params = Object::new()
                    .with("requestId", stream.to.id.clone())
                    .with("reason", "the server is shutting down");
                self.outbox.push(stream.transmit(method::CANCELLED, params));
            }
        }
    }

    pub(super) fn drop_streams(&mut self, chosen: impl Fn(&ReplyTo) -> bool) {
        for stream in self.listeners.streams.extract_if(.., |stream| chosen(&stream.to)) {
            self.outbox.settle(stream.to.via, stream.to.batch, None);
        }
    }
}

impl Stream {
    fn tagged(&self, mut object: Object) -> Object {
        object.update("_meta", |it| it.insert(meta::SUBSCRIPTION_ID, self.to.id.clone()));
        object
    }

    fn transmit(&self, method: &str, params: Object) -> Transmit {
        let frame = Frame::notification(method, self.tagged(params)).in_version(self.version);
        Transmit::Send { within: self.to.via, frame }
    }
}

fn check_count(count: usize, limit: usize) -> Result<(), RpcError> {
    let message = || {
        format!("more than {limit} things are subscribed to; raise the server's `max_in_flight`")
    };
    if count > limit { Err(RpcError::invalid_params(message())) } else { Ok(()) }
}
