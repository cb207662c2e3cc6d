//! `requestState`: a call's earlier answers, carried by the client between rounds.
//!
//! It is `base64url(payload).base64url(HMAC-SHA-256)`. The payload has the expiry, the answers so
//! far and a digest of each open question. The MAC also covers the principal and a digest of the
//! method and parameters. It is signed and not encrypted: it holds what the client sent, and
//! what the handler kept.

use alloc::{format, string::ToString};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use hmac::{Hmac, KeyInit, Mac};
use mcp_proto::{Json, Object, RpcError};
use sha2::Sha256;

use super::{
    digest::digest,
    inputs::{Inputs, responses, weight},
    key::StateKey,
    options::Options,
    request::Request,
};
use crate::Time;

/// The `input_required` result that asks what `inputs` wants.
pub(super) fn input_required(
    now: Time,
    options: &Options,
    request: &Request,
    inputs: &Inputs,
) -> Object {
    let wanted = || inputs.wanted.iter();
    let payload = Object::new()
        .with("expires", (now + options.input_timeout).since(Time::ZERO).as_secs())
        .with("answers", inputs.save())
        .with("asked", wanted().map(|it| (it.key.clone(), &it.digest)).collect::<Object>());
    let payload = BASE64.encode(payload.to_string());
    let tag = mac(&options.state_key.secrets().0, request, &payload).finalize().into_bytes();
    let questions: Object =
        wanted().map(|it| (it.key.clone(), it.to_request(request.version))).collect();
    Object::new()
        .with("resultType", "input_required")
        .with("inputRequests", questions)
        .with("requestState", format!("{payload}.{}", BASE64.encode(tag)))
}

/// The answers that a request brings. Without state they count as first-round answers.
pub(super) fn inputs_of(
    now: Time,
    options: &Options,
    request: &Request,
) -> Result<Inputs, RpcError> {
    let (state, answers) = (&request.params["requestState"], &request.params["inputResponses"]);
    if state.is_null() && answers.is_null() {
        return Ok(Inputs::default());
    }
    // The answers are copied, and those in the state are decoded as well.
    let pay = |weight| {
        let refuse = |shortage| RpcError::invalid_request(format!("the request {shortage}"));
        request.charge.grow(weight).map_err(refuse)
    };
    pay(answers.weight()
        + answers.as_object().map_or(0, |it| it.len() * weight("", &Object::new())))?;
    let state = match state {
        Json::Null => None,
        state => Some(open(&options.state_key, request, state).ok_or_else(|| {
            RpcError::invalid_params("`requestState` was not issued by this server for this call")
        })?),
    };
    let seconds = now.since(Time::ZERO).as_secs();
    if state.as_ref().is_some_and(|state| state["expires"].as_u64() < Some(seconds)) {
        return Err(RpcError::invalid_params("`requestState` has expired; start the call again"));
    }
    let mut inputs =
        state.as_ref().map(|state| Inputs::restore(&state["answers"])).unwrap_or_default();
    pay(inputs.weight())?;
    for (key, result) in responses(&request.params)? {
        match state.as_ref().map(|state| state["asked"][key].as_str()) {
            Some(None) => {}
            question => {
                inputs.record(key.into(), question.flatten().map(Into::into), result.clone())
            }
        }
    }
    Ok(inputs)
}

fn open(key: &StateKey, request: &Request, state: &Json) -> Option<Json> {
    let (payload, tag) = state.as_str()?.split_once('.')?;
    let (tag, (signing, others)) = (BASE64.decode(tag).ok()?, key.secrets());
    let verifies = |secret: &[u8; 32]| mac(secret, request, payload).verify_slice(&tag).is_ok();
    [signing].into_iter().chain(others).find(verifies)?;
    str::from_utf8(&BASE64.decode(payload).ok()?).ok()?.parse().ok()
}

fn mac(secret: &[u8; 32], request: &Request, payload: &str) -> Hmac<Sha256> {
    // HMAC pads a short key with zeros, so this is the same key, and cannot be refused.
    let mut block = [0; 64];
    block[..32].copy_from_slice(secret);
    let call =
        digest(&request.method, &request.params, &["_meta", "inputResponses", "requestState"]);
    let sender = Json::from(request.principal());
    Hmac::new(&block.into()).chain_update(format!("requestState/1\n{sender}\n{call}\n{payload}"))
}
