//! Which revision a request is served in, and how the server introduces itself in either era.

use alloc::{string::String, sync::Arc};

use mcp_proto::{Charge, Frame, Json, Object, RequestId, RpcError, Stamp, Version, meta, method};

use super::{
    options::{Offer, Options},
    request::{Initialize, Request, modern_version, severity, unsupported_version, version_names},
};
use crate::CallId;

/// The most that is kept of `capabilities` and of `clientInfo`, and the most when memory is short.
pub(super) const MAX_CLAIM: usize = 256 << 10;
const MIN_CLAIM: usize = 2 << 10;
/// A claim that is too large is searched this deep, and this wide, for members that are not.
const MAX_DEPTH: usize = 3;
const MAX_MEMBERS: usize = 256;

/// What a legacy client has settled for its whole session. A modern one says it in each request.
#[derive(Debug, Default)]
pub(super) struct Handshake {
    /// The latest handshake, which requests are read by.
    initialize: Option<Arc<Initialize>>,
    /// The latest one that was answered with a result.
    accepted: Option<Arc<Initialize>>,
    /// The call of a handshake that has been handed out, and is neither accepted nor withdrawn.
    pub(super) pending: Option<CallId>,
    /// The least serious log messages that it wants.
    log_level: usize,
}

impl Handshake {
    pub(super) fn version(&self) -> Option<Version> {
        self.initialize.as_ref().map(|initialize| initialize.version)
    }

    pub(super) fn accepted_version(&self) -> Option<Version> {
        self.accepted.as_ref().map(|initialize| initialize.version)
    }

    pub(super) fn log_level(&self) -> usize {
        self.log_level
    }

    /// What a request in this revision may rely on.
    pub(super) fn context(&self, version: Version) -> Option<Arc<Initialize>> {
        self.initialize.clone().filter(|_| !version.is_modern())
    }

    pub(super) fn version_of(
        &self,
        spoken: &[Version],
        method: &str,
        params: &Object,
    ) -> Result<Version, RpcError> {
        let meta = params.sender_meta();
        let claimed = &meta[meta::PROTOCOL_VERSION];
        let speaks_modern = || spoken.iter().any(|version| version.is_modern());
        let is_session_version =
            || self.version().is_some_and(|version| *claimed == version.as_str());
        if !claimed.is_null() && speaks_modern() && !is_session_version() {
            return modern_version(meta, spoken);
        }
        let legacy = spoken.iter().copied().filter(|version| !version.is_modern());
        let offered = params["protocolVersion"].as_str();
        match (method, self.version(), legacy.clone().max()) {
            (method::INITIALIZE, _, None) => {
                Err(unsupported_version(offered.unwrap_or_default(), spoken))
            }
            (method::INITIALIZE, _, Some(newest)) => match offered {
                Some(name) => {
                    Ok(legacy.clone().find(|version| version.as_str() == name).unwrap_or(newest))
                }
                None => Err(RpcError::invalid_params("`protocolVersion` must be a string")),
            },
            (_, Some(version), _) | (method::PING, _, Some(version)) => Ok(version),
            _ if speaks_modern() => modern_version(meta, spoken),
            (method::DISCOVER, ..) => Err(RpcError::method_not_found(method)),
            _ => Err(RpcError::invalid_request("`initialize` must come first")),
        }
    }

    pub(super) fn propose(&mut self, version: Version, params: &Object, kept: Charge) {
        let claims = |room| claims(params, room);
        let mut params = claims(MAX_CLAIM);
        if kept.grow(params.weight()).is_err() {
            params = claims(MIN_CLAIM);
            kept.force(params.weight());
        }
        self.initialize = Some(Arc::new(Initialize { version, params, _charge: kept }));
    }

    pub(super) fn accept(&mut self) {
        (self.accepted, self.pending) = (self.initialize.clone(), None);
    }

    pub(super) fn withdraw(&mut self) {
        (self.initialize, self.pending) = (self.accepted.clone(), None);
    }

    pub(super) fn set_log_level(&mut self, level: usize) {
        self.log_level = level;
    }
}

/// What a client says of itself in `initialize`, with at most `room` for each member.
pub(super) fn claims(params: &Object, room: usize) -> Object {
    let claim = |key| Some((key, lighter(params.get(key)?, room, MAX_DEPTH)?));
    ["capabilities", "clientInfo"].into_iter().filter_map(claim).collect()
}

/// The level that a `logging/setLevel` asks for.
pub(super) fn log_level(request: &Request) -> Result<usize, RpcError> {
    severity(&request.params["level"])
        .ok_or_else(|| RpcError::invalid_params("`level` is not a log level"))
}

/// A copy of a value, without the members that do not fit in `room`.
fn lighter(json: &Json, mut room: usize, depth: usize) -> Option<Json> {
    if json.weight() <= room {
        return Some(json.clone());
    }
    let members = json.as_object().filter(|_| depth > 0)?.iter().take(MAX_MEMBERS);
    let kept = members.filter_map(|(key, value)| {
        let place = key.len() + 2 * size_of::<(String, Json)>();
        let value = lighter(value, (room / 2).checked_sub(place)?, depth - 1)?;
        room = room.saturating_sub(place + value.weight());
        Some((String::from(key), value))
    });
    Some(kept.collect::<Object>().into())
}

/// The result of `initialize`.
pub(super) fn welcome(options: &Options, offer: Offer, version: Version) -> Object {
    let result = Object::new().with("protocolVersion", version.as_str());
    introduce(options, offer, result).with("serverInfo", options.info.clone())
}

/// The result of `server/discover`.
pub(super) fn describe(options: &Options, offer: Offer) -> Object {
    let result = Object::new().with("supportedVersions", version_names(&options.versions));
    let mut result = options.with_cache_hints(introduce(options, offer, result));
    result.update("_meta", |it| it.insert(meta::SERVER_INFO, options.info.clone()));
    result
}

/// The response to `server/discover`, which has the server's whole description and so no stamp.
pub(super) fn discovered(id: &RequestId, version: Version, mut result: Object) -> Frame {
    version.fit_result(method::DISCOVER, &mut result);
    Frame::result(id, &result, &Stamp::default()).in_version(version)
}

fn introduce(options: &Options, offer: Offer, result: Object) -> Object {
    let result = result.with("capabilities", options.capabilities_for(offer));
    match &options.instructions {
        Some(instructions) => result.with("instructions", instructions),
        None => result,
    }
}
