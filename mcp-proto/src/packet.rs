//! Messages on their way in.

use alloc::{
    boxed::Box,
    format,
    string::{String, ToString},
    vec::Vec,
};
use core::fmt;

use crate::{
    Charge, ErrorCode, Json, Limits, Message, Object, Printable, RequestId, Response, RpcError,
    Shortage, SyntaxError,
    json::{Parser, Repeats, parse_within},
    skim::{Outline, Skimmer, last_object},
};

pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
const MAX_EXCERPT_LEN: usize = 1024;
/// Each entry of a batch can cost an error message, however short the entry is.
const MAX_BATCH_LEN: usize = 1024;

/// What one line, body or event held.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Packet {
    /// It held one message.
    Message(Message),
    /// It held an array with at least one message. None of the entries is a batch.
    #[doc(alias("JSONRPCBatchRequest", "JSONRPCBatchResponse"))]
    Batch(Vec<Packet>),
    /// It held something else, such as a log line or a broken message.
    Malformed(Box<Malformed>),
}

/// Input that is not a message, with whatever could be made out of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Malformed {
    code: ErrorCode,
    reason: String,
    over_limit: bool,
    shortage: Option<Shortage>,
    outline: Outline,
    excerpt: String,
    embedded: Vec<Response>,
    gathered: GatheredSize,
}

/// It says how a message came and not what it is, so it does not tell two messages apart.
#[derive(Clone, Copy, Debug, Default, Eq)]
struct GatheredSize(usize);

impl PartialEq for GatheredSize {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Packet {
    /// Decodes a whole message. Time and memory are linear in its size.
    pub fn decode(bytes: &[u8], limits: &Limits) -> Self {
        Self::decode_within(bytes, limits, &Charge::default())
    }

    /// As [`Self::decode`], adding to `charge` as the message grows, and stopping if that fails.
    #[doc(hidden)]
    pub fn decode_within(bytes: &[u8], limits: &Limits, charge: &Charge) -> Self {
        Self::decode_next(bytes, limits, charge, None)
    }

    /// As [`Self::decode_within`], for one of the messages of a stream.
    #[doc(hidden)]
    pub fn decode_next(
        bytes: &[u8],
        limits: &Limits,
        charge: &Charge,
        repeats: Option<&mut Repeats>,
    ) -> Self {
        let before = charge.bytes();
        if bytes.len() <= limits.message_size()
            && let Ok(text) = str::from_utf8(bytes)
        {
            let mut parser = Parser::new(text, limits, charge, repeats);
            if let Some(message) = Message::read(&mut parser)
                && parser.finish() == text.len()
            {
                return Self::Message(message);
            }
        }
        charge.release(charge.bytes() - before);
        Self::decode_tree(bytes, limits, charge)
    }

    /// As [`Self::decode_within`], building all of the message as a tree. This is for whatever is not
    /// one message of the usual form, and so every error comes from here.
    #[doc(hidden)]
    #[cold]
    pub fn decode_tree(bytes: &[u8], limits: &Limits, charge: &Charge) -> Self {
        if bytes.len() > limits.message_size() {
            let gathered = GatheredSize(bytes.len());
            return Malformed { gathered, ..Malformed::too_large(skim(bytes), bytes, limits) }
                .into();
        }
        let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes).trim_ascii();
        let before = charge.bytes();
        let refund = || charge.release(charge.bytes() - before);
        let mend = |error| {
            refund();
            damaged_response(bytes, limits, charge).unwrap_or(Err(error))
        };
        match parse(bytes, limits, charge).or_else(mend) {
            Ok(Json::Array(entries)) => Self::from_batch(entries, bytes),
            Ok(json) => Self::from_json(json, bytes),
            Err(error) => {
                refund();
                if let Some(shortage) = error.shortage() {
                    return Malformed::too_heavy(skim(bytes), bytes, shortage).into();
                }
                let mut malformed =
                    Malformed::new(ErrorCode::PARSE_ERROR, error.to_string(), skim(bytes), bytes);
                malformed.over_limit = error.is_too_deep();
                malformed.embedded = embedded_responses(bytes, limits, charge);
                malformed.into()
            }
        }
    }

    fn from_json(json: Json, source: &[u8]) -> Self {
        let (reason, envelope) = match json.into_object().map(Message::from_envelope) {
            Some(Ok(message)) => return Self::Message(message),
            Some(Err(fault)) => fault,
            None => ("a message must be an object", Object::new()),
        };
        let outline = Outline {
            id: RequestId::from_json(&envelope["id"]),
            has_version: envelope.has("jsonrpc"),
            has_method: envelope.has("method"),
            has_outcome: envelope.get("result").or(envelope.get("error")).is_some(),
        };
        Malformed::new(ErrorCode::INVALID_REQUEST, reason.into(), outline, source).into()
    }

    fn from_batch(entries: Vec<Json>, source: &[u8]) -> Self {
        let reason = if entries.len() > MAX_BATCH_LEN {
            format!("a batch may hold at most {MAX_BATCH_LEN} messages")
        } else if entries.iter().any(|entry| entry.get("jsonrpc").is_some()) {
            let packets = entries.into_iter().map(|entry| Self::from_json(entry, source));
            return Self::Batch(packets.collect());
        } else {
            "the array holds no message".into()
        };
        Malformed::new(ErrorCode::INVALID_REQUEST, reason, Outline::default(), source).into()
    }
}

impl From<Message> for Packet {
    fn from(message: Message) -> Self {
        Self::Message(message)
    }
}

impl From<Malformed> for Packet {
    fn from(malformed: Malformed) -> Self {
        Self::Malformed(Box::new(malformed))
    }
}

/// A message as JSON, and for anything else its start.
impl fmt::Display for Packet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Message(message) => crate::Frame::from(message.clone()).fmt(f),
            Self::Malformed(malformed) => Printable::line(&malformed.excerpt).fmt(f),
            Self::Batch(packets) => {
                let texts: Vec<_> = packets.iter().map(ToString::to_string).collect();
                write!(f, "[{}]", texts.join(","))
            }
        }
    }
}

impl Malformed {
    fn new(code: ErrorCode, reason: String, outline: Outline, source: &[u8]) -> Self {
        let excerpt =
            String::from_utf8_lossy(&source[..source.len().min(MAX_EXCERPT_LEN)]).into_owned();
        Self {
            code,
            reason,
            over_limit: false,
            shortage: None,
            outline,
            excerpt,
            embedded: Vec::new(),
            gathered: GatheredSize::default(),
        }
    }

    pub(crate) fn too_large(outline: Outline, start: &[u8], limits: &Limits) -> Self {
        let limit = limits.message_size();
        let reason = format!(
            "the message is over the limit of {limit} bytes; raise `Limits::max_message_size`"
        );
        let start = &start[..start.len().min(limit)];
        Self { over_limit: true, ..Self::new(ErrorCode::INVALID_REQUEST, reason, outline, start) }
    }

    /// A message that was skimmed rather than kept: for want of memory, or else for its size.
    pub(crate) fn unkept(
        outline: Outline,
        start: &[u8],
        limits: &Limits,
        shortage: Option<Shortage>,
    ) -> Self {
        match shortage {
            Some(shortage) => Self::too_heavy(outline, start, shortage),
            None => Self::too_large(outline, start, limits),
        }
    }

    fn too_heavy(outline: Outline, start: &[u8], shortage: Shortage) -> Self {
        let reason = format!("the message {shortage}");
        let plain = Self::new(ErrorCode::INVALID_REQUEST, reason, outline, start);
        Self { over_limit: true, shortage: Some(shortage), ..plain }
    }

    /// Why there was no memory for it, if that is why it was refused.
    #[doc(hidden)]
    pub fn shortage(&self) -> Option<Shortage> {
        self.shortage
    }

    /// The size of a message over the limit that was gathered whole before it was refused, or else 0.
    #[doc(hidden)]
    pub fn gathered_size(&self) -> usize {
        self.gathered.0
    }

    pub(crate) fn weight(&self) -> usize {
        let texts = self.reason.len() + self.excerpt.len() + self.id().map_or(0, RequestId::weight);
        size_of::<Self>() + texts + self.embedded.iter().map(Response::weight).sum::<usize>()
    }

    pub(crate) fn clear_id_if_cut_short(&mut self) {
        if self.code == ErrorCode::PARSE_ERROR && !self.over_limit && self.is_response() {
            self.outline.id = None;
        }
    }

    /// Says why it is not a message.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// Whether it was refused for its size, its depth or the memory that it takes.
    pub fn is_over_limit(&self) -> bool {
        self.over_limit
    }

    /// Gives up to its first kilobyte. This is a peer's text: show it through [`Printable`].
    pub fn excerpt(&self) -> &str {
        &self.excerpt
    }

    /// The id at its top level, if one could be found.
    pub fn id(&self) -> Option<&RequestId> {
        self.outline.id.as_ref()
    }

    /// Whether it claims to be JSON-RPC and has a method.
    pub fn is_call(&self) -> bool {
        self.outline.has_version && self.outline.has_method
    }

    /// Whether it claims to be JSON-RPC and has no method, as opposed to a log line that
    /// happens to have an `id`.
    pub fn is_response(&self) -> bool {
        self.outline.has_version && !self.outline.has_method
    }

    /// Whether it has a result or an error, and so must never be answered.
    pub fn has_outcome(&self) -> bool {
        self.outline.has_outcome && !self.outline.has_method
    }

    /// The error to answer it with.
    pub fn to_error(&self) -> RpcError {
        RpcError::new(self.code, &self.reason)
    }

    /// Takes the whole responses that begin or end the line, which shared it with other text.
    ///
    /// Trust one only if its call is pending. Requests are never recovered, since a log line may
    /// quote one of our own.
    pub fn take_embedded(&mut self) -> Vec<Response> {
        core::mem::take(&mut self.embedded)
    }
}

fn parse(bytes: &[u8], limits: &Limits, charge: &Charge) -> Result<Json, SyntaxError> {
    let text = str::from_utf8(bytes)
        .map_err(|error| SyntaxError::expected("UTF-8", error.valid_up_to()))?;
    match parse_within(text, limits, charge)? {
        (json, end) if end == text.len() => Ok(json),
        (_, end) => Err(SyntaxError::expected("nothing more", end)),
    }
}

/// A response with U+FFFD for what is not UTF-8, since its call has run and most of it is of use. A
/// request is not mended in this way, since it would then run with other arguments than were sent.
fn damaged_response(
    bytes: &[u8],
    limits: &Limits,
    charge: &Charge,
) -> Option<Result<Json, SyntaxError>> {
    let outline = str::from_utf8(bytes).is_err().then(|| skim(bytes))?;
    (outline.has_version && !outline.has_method).then_some(())?;
    let mended = parse(String::from_utf8_lossy(bytes).as_bytes(), limits, charge);
    Some(mended).filter(|it| it.as_ref().err().is_none_or(|error| error.shortage().is_some()))
}

fn skim(bytes: &[u8]) -> Outline {
    let mut skimmer = Skimmer::default();
    skimmer.push(bytes);
    skimmer.finish()
}

fn embedded_responses(line: &[u8], limits: &Limits, charge: &Charge) -> Vec<Response> {
    let at = |start: usize| {
        let text = line[start..].utf8_chunks().next()?.valid();
        let envelope = parse_within(text, limits, charge).ok()?.0.into_object()?;
        envelope.has("jsonrpc").then_some(())?;
        match Message::from_envelope(envelope) {
            Ok(Message::Response(response)) => Some(response),
            _ => None,
        }
    };
    [Some(0), last_object(line).filter(|start| *start > 0)]
        .into_iter()
        .flatten()
        .filter_map(at)
        .collect()
}
