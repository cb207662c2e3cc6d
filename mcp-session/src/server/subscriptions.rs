//! Telling clients of changes: on listen streams, and to a legacy client directly.

use alloc::{collections::BTreeSet, format, string::String, sync::Arc, vec::Vec};

use mcp_proto::{
    Charge, Frame, Notification, Object, RequestId, RpcError, Version, meta, method,
    types::{Change, ChangeFilter, Feature},
};

use super::{
    changes::Changes,
    options::{Offer, Options},
    outbox::{Outbox, ReplyTo},
    output::Output,
    request::Request,
};
use crate::Transmit;

/// What a subscription costs besides its text, which may be held thrice: here, and twice for a watcher.
const ENTRY: usize = 1024;

/// What one client wants to hear of.
#[derive(Debug, Default)]
pub(super) struct Subscriptions {
    streams: Vec<Stream>,
    /// A legacy client's revision, and the lists whose changes its handshake promised.
    legacy: Option<(Version, ChangeFilter)>,
    /// The resources that a legacy client has subscribed to.
    uris: BTreeSet<String>,
    uris_charge: Charge,
    /// Whether a session on another replica tells the legacy client of changes.
    is_muted: bool,
    /// Grows whenever [`Self::uris`] or [`Self::task_ids`] may have changed.
    pub(super) revision: u64,
    /// Changes that found the client not reading. Each is kept once, so there are no more of
    /// them than things that it has subscribed to.
    deferred: Changes,
    deferred_charge: Charge,
}

#[derive(Debug)]
struct Stream {
    to: ReplyTo,
    version: Version,
    /// Its lists are sorted.
    filter: ChangeFilter,
    _charge: Charge,
}

impl Subscriptions {
    pub(super) fn streams(&self) -> usize {
        self.streams.len()
    }

    pub(super) fn streams_named(&self, id: &RequestId) -> usize {
        self.streams.iter().filter(|stream| stream.to.id == *id).count()
    }

    pub(super) fn entries(&self) -> usize {
        self.streams.len() + self.uris.len() + self.deferred.len()
    }

    pub(super) fn uris(&self) -> impl Iterator<Item = &str> {
        let of_streams = self.streams.iter().flat_map(|it| it.filter.uris.iter().flatten());
        of_streams.chain(self.uris.iter().filter(|_| !self.is_muted)).map(|it| &**it)
    }

    pub(super) fn task_ids(&self) -> impl Iterator<Item = &str> {
        self.streams.iter().flat_map(|it| it.filter.task_ids.iter().flatten()).map(|it| &**it)
    }

    /// Notes which lists the capabilities in a legacy handshake promise to announce.
    pub(super) fn promise_lists(&mut self, options: &Options, offer: Offer, version: Version) {
        self.legacy = Some((version, offered(options, offer, ChangeFilter::lists())));
    }

    /// Takes over what a legacy client has subscribed to on any replica.
    pub(super) fn adopt(
        &mut self,
        legacy: (Version, ChangeFilter),
        uris: &BTreeSet<String>,
        is_muted: bool,
        kept: Charge,
    ) {
        self.uris_charge = kept.forced(uris.iter().map(|uri| weight(uri)).sum());
        (self.legacy, self.uris, self.is_muted) = (Some(legacy), uris.clone(), is_muted);
        self.revision += 1;
    }

    /// The URI of a legacy `resources/subscribe` or `resources/unsubscribe` that can be served.
    pub(super) fn check_watch<'a>(
        &self,
        options: &Options,
        offer: Offer,
        request: &'a Request,
    ) -> Result<&'a str, RpcError> {
        let uri = request.params["uri"]
            .as_str()
            .ok_or_else(|| RpcError::invalid_params("`uri` must be a string"))?;
        if offered(options, offer, ChangeFilter::new().uris([])).uris.is_none() {
            return Err(RpcError::method_not_found(&request.method));
        } else if request.method == method::SUBSCRIBE && !self.uris.contains(uri) {
            check_count(self.uris.len() + 1, options.max_in_flight)?;
        }
        Ok(uri)
    }

    /// Serves a legacy `resources/subscribe` or `resources/unsubscribe`.
    pub(super) fn watch_resource(
        &mut self,
        out: &Output,
        offer: Offer,
        request: &Request,
    ) -> Result<(), RpcError> {
        let uri = self.check_watch(&out.options, offer, request)?;
        if self.uris.is_empty() {
            self.uris_charge = out.outbox.payer().kept_sibling();
        }
        if request.method == method::UNSUBSCRIBE && self.uris.remove(uri) {
            self.uris_charge.release(weight(uri));
        } else if request.method == method::SUBSCRIBE && !self.uris.contains(uri) {
            let refuse = |it| RpcError::invalid_request(format!("the subscription {it}"));
            self.uris_charge.grow(weight(uri)).map_err(refuse)?;
            self.uris.insert(uri.into());
        }
        self.revision += 1;
        Ok(())
    }

    /// Serves `subscriptions/listen`, for the `notifications` of `asked`.
    pub(super) fn listen(
        &mut self,
        out: &mut Output,
        offer: Offer,
        to: ReplyTo,
        request: &Request,
        asked: &Object,
    ) {
        let (filter, charge) = match grant(&out.options, offer, request, asked) {
            Err(error) => return out.respond(&to, request, Err(error)),
            Ok(filter) => (filter, out.outbox.payer().sibling()),
        };
        let names = filter.uris.iter().chain(&filter.task_ids).flatten();
        let fixed = ENTRY + to.id.weight();
        if let Err(shortage) = charge.grow(fixed + names.map(|it| weight(it)).sum::<usize>()) {
            return out.refuse(&to, request.version, shortage);
        }
        out.observe_end(to.serial);
        let mut stream = Stream { to, version: request.version, filter, _charge: charge };
        let granted = Object::new().with("notifications", stream.filter.clone());
        out.outbox.push(stream.transmit(method::ACKNOWLEDGED, granted));
        let ChangeFilter { uris, task_ids, .. } = &mut stream.filter;
        uris.iter_mut().chain(task_ids).for_each(|names| names.sort_unstable());
        self.streams.push(stream);
        self.revision += 1;
    }

    pub(super) fn announce(&mut self, outbox: &mut Outbox, change: &Change) {
        if !outbox.is_backed_up() && self.deferred.len() == 0 {
            return self.send(outbox, change);
        }
        if self.deferred.len() == 0 {
            self.deferred_charge = outbox.payer().sibling();
        }
        // A client can ask for the state of a task that is too large to wait here.
        let fits = || match change {
            Change::Task(task) if task.weight() >= Charge::STEP => {
                outbox.payer().sibling().grow(task.weight()).is_ok()
            }
            _ => true,
        };
        if self.wants(change) && fits() {
            self.deferred.push(Arc::new(change.clone()));
            self.deferred_charge.follow(self.deferred.weight());
        }
    }

    pub(super) fn send_deferred(&mut self, outbox: &mut Outbox) {
        while self.deferred.len() > 0
            && !outbox.is_backed_up()
            && let Some(change) = self.deferred.pop()
        {
            self.deferred_charge.follow(self.deferred.weight());
            self.send(outbox, &change);
        }
    }

    /// Ends every stream with the result that tells the client it was on purpose.
    pub(super) fn end(&mut self, out: &mut Output) {
        let ended = Self { revision: self.revision + 1, ..Self::default() };
        for stream in core::mem::replace(self, ended).streams {
            let result = stream.tagged(Object::new().with("resultType", "complete"));
            out.send_result(&stream.to, stream.version, &result);
            // Where there is no channel of its own to close, this notice stands for that.
            if stream.to.via.is_none() {
                let params = Object::new()
                    .with("requestId", stream.to.id.clone())
                    .with("reason", "the server is shutting down");
                out.outbox.push(stream.transmit(method::CANCELLED, params));
            }
        }
    }

    /// Ends some streams in silence, since the client has given them up.
    pub(super) fn cancel_where(&mut self, outbox: &mut Outbox, chosen: impl Fn(&ReplyTo) -> bool) {
        for stream in self.streams.extract_if(.., |stream| chosen(&stream.to)) {
            outbox.settle(stream.to.via, stream.to.batch, None);
            self.revision += 1;
        }
    }

    fn wants(&self, change: &Change) -> bool {
        self.legacy_wants(change).is_some() || self.streams.iter().any(|it| it.admits(change))
    }

    /// The legacy client's revision, if it wants to hear of this.
    fn legacy_wants(&self, change: &Change) -> Option<Version> {
        let (version, lists) = self.legacy.as_ref().filter(|_| !self.is_muted)?;
        let wanted = match change {
            Change::Resource(uri) => self.uris.contains(uri),
            change => lists.admits(change),
        };
        wanted.then_some(*version)
    }

    fn send(&self, outbox: &mut Outbox, change: &Change) {
        let wanted = self.wants(change).then(|| change.to_notification()).flatten();
        let Some(Notification { method, params, .. }) = wanted else { return };
        for stream in self.streams.iter().filter(|stream| stream.admits(change)) {
            let transmit = stream.transmit(&method, params.clone());
            // Any other change is no larger than the subscription that has been paid for.
            let is_task = matches!(change, Change::Task(_));
            if !is_task || transmit.frame().is_some_and(|it| outbox.affords(it, 1).is_ok()) {
                outbox.push(transmit);
            }
        }
        if let Some(version) = self.legacy_wants(change) {
            let frame = Frame::notification(&method, params).in_version(version);
            outbox.push(Transmit::Send { within: None, frame });
        }
    }
}

pub(super) fn weight(name: &str) -> usize {
    ENTRY + 3 * name.len()
}

impl Stream {
    fn admits(&self, change: &Change) -> bool {
        let has = |all: &Option<Vec<String>>, name| {
            all.as_ref().is_some_and(|all| all.binary_search(name).is_ok())
        };
        match change {
            Change::Resource(uri) => has(&self.filter.uris, uri),
            Change::Task(task) => has(&self.filter.task_ids, &task.task_id),
            change => self.filter.admits(change),
        }
    }

    fn tagged(&self, mut object: Object) -> Object {
        object.update("_meta", |it| it.insert(meta::SUBSCRIPTION_ID, self.to.id.clone()));
        object
    }

    fn transmit(&self, method: &str, params: Object) -> Transmit {
        let frame = Frame::notification(method, self.tagged(params)).in_version(self.version);
        Transmit::Send { within: self.to.via, frame }
    }
}

pub(super) fn grant(
    options: &Options,
    offer: Offer,
    request: &Request,
    asked: &Object,
) -> Result<ChangeFilter, RpcError> {
    let asked = &asked["notifications"];
    let count = |key: &str| asked[key].as_array().map_or(0, <[_]>::len);
    check_count(count("resourceSubscriptions") + count("taskIds"), options.max_in_flight)?;
    let asked = ChangeFilter::try_from(asked.clone())
        .map_err(|error| RpcError::invalid_params(format!("`notifications`: {error}")))?;
    if asked.task_ids.is_some() {
        request.check_tasks()?;
    }
    Ok(offered(options, offer, asked))
}

/// The part of what a client asks for that this server can announce.
fn offered(options: &Options, offer: Offer, asked: ChangeFilter) -> ChangeFilter {
    let offers = options.capabilities_for(offer);
    let both = |asked: Option<bool>, offer: &Option<Feature>| {
        (asked? && offer.as_ref()?.list_changed?).then_some(true)
    };
    let mut granted = ChangeFilter::new();
    granted.tools = both(asked.tools, &offers.tools);
    granted.prompts = both(asked.prompts, &offers.prompts);
    granted.resources = both(asked.resources, &offers.resources);
    granted.uris =
        asked.uris.filter(|_| offers.resources.is_some_and(|it| it.subscribe == Some(true)));
    granted.task_ids = asked.task_ids.filter(|_| offer.tasks);
    granted
}

fn check_count(count: usize, limit: usize) -> Result<(), RpcError> {
    let message = || {
        format!("more than {limit} things are subscribed to; raise the server's `max_in_flight`")
    };
    if count > limit { Err(RpcError::invalid_params(message())) } else { Ok(()) }
}
