//! Blanking a client's secrets where its server quotes them, before anything can print them.

use std::{borrow::Cow, collections::VecDeque, mem};

use http::{HeaderValue, header};
use mcp_proto::{
    Charge, ErrorCode, Json, Limits, Message, Object, Packet, SseEvent, method, redact,
};

use crate::{Endpoint, REDACTED, headers};

/// A word that is shorter is more likely part of the message than a secret.
const MIN_SIZE: usize = 8;
/// The same for a part of the server's URL, where most words are plain.
const MIN_SIZE_IN_URL: usize = 20;
/// A stream can quote the token that it was opened with, several refreshes later.
const MAX_TOKENS: usize = 8;
/// The same for the words of headers that change.
const MAX_ADDED_KEYS: usize = 32;

/// In a response's extensions, the values of the headers that the stack added to its request.
#[derive(Clone)]
pub(crate) struct AddedKeys(pub(crate) Vec<HeaderValue>);

pub(super) struct Secrets {
    /// From the endpoint's headers and URL. Such a word may be no secret, such as the name of a
    /// project, so it stays in results.
    keys: Vec<String>,
    /// Their like from headers that change, the latest first.
    added_keys: VecDeque<String>,
    /// What the HTTP stack has authorized requests with. The caller is never to see these.
    tokens: VecDeque<String>,
}

impl Secrets {
    pub(super) fn new(endpoint: &Endpoint) -> Self {
        let plain = [
            header::ACCEPT,
            header::CONTENT_TYPE,
            header::HOST,
            header::ORIGIN,
            header::USER_AGENT,
            headers::PROTOCOL_VERSION,
        ];
        let values = endpoint.headers.iter().filter(|(name, _)| !plain.contains(name));
        let target = endpoint.uri.path_and_query().map_or("", |target| target.as_str());
        let parts = target.split(['/', '?', '&', '=']).filter(|part| part.len() >= MIN_SIZE_IN_URL);
        let keys = values.flat_map(|it| words(it.1)).chain(parts).map(Into::into).collect();
        Self { keys, added_keys: VecDeque::new(), tokens: VecDeque::new() }
    }

    pub(super) fn add_token(&mut self, credential: &HeaderValue) {
        if let Some(token) = words(credential).last()
            && !self.tokens.iter().any(|known| known == token)
        {
            self.tokens.push_front(token.into());
            self.tokens.truncate(MAX_TOKENS);
        }
    }

    pub(super) fn add_keys(&mut self, added: &AddedKeys) {
        for key in added.0.iter().flat_map(words) {
            self.added_keys.retain(|known| known != key);
            self.added_keys.push_front(key.into());
        }
        self.added_keys.truncate(MAX_ADDED_KEYS);
    }

    /// The packet in a body.
    pub(super) fn decode(&self, bytes: &[u8], limits: &Limits, charge: &Charge) -> Packet {
        let packet = Packet::decode_within(bytes, limits, charge);
        let redacted = is_broken(&packet).then(|| self.redact_bytes(bytes)).flatten();
        self.finish(packet, redacted, limits)
    }

    /// The packet in an event.
    pub(super) fn unpack(
        &self,
        event: SseEvent,
        limits: &Limits,
        charge: &Charge,
    ) -> Option<Packet> {
        let redacted = self.redact_bytes(event.data());
        let packet = event.into_packet_within(charge)?;
        let redacted = redacted.filter(|_| is_broken(&packet));
        Some(self.finish(packet, redacted, limits))
    }

    /// A body as text for an error.
    pub(super) fn quote(&self, bytes: &[u8]) -> String {
        let mut text = String::from_utf8_lossy(bytes).into_owned();
        // Some encoders escape the `/` and `+` of base64. Ours does not.
        if text.contains('\\')
            && let Ok(json) = text.parse::<Json>()
        {
            text = json.to_string();
        }
        Redactor(self.all()).text(&mut text);
        text
    }

    fn all(&self) -> Vec<&str> {
        self.tokens.iter().chain(&self.keys).chain(&self.added_keys).map(String::as_str).collect()
    }

    fn is_empty(&self) -> bool {
        self.keys.is_empty() && self.added_keys.is_empty() && self.tokens.is_empty()
    }

    /// `None` if they hold no secret. They get no shorter, so that what was over a limit still is.
    fn redact_bytes(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let text = if self.is_empty() { Cow::Borrowed("") } else { String::from_utf8_lossy(bytes) };
        let redactor = Redactor(self.all());
        redactor.finds(&text).then(|| {
            let mut text = text.into_owned();
            redactor.text(&mut text);
            let mut redacted = text.into_bytes();
            redacted.resize(redacted.len().max(bytes.len()), b' ');
            redacted
        })
    }

    /// What is no message keeps the start of its bytes, so it is made again from `redacted`.
    fn finish(&self, packet: Packet, redacted: Option<Vec<u8>>, limits: &Limits) -> Packet {
        let mut packet = redacted.map_or(packet, |bytes| Packet::decode(&bytes, limits));
        if !self.is_empty() {
            self.redact_packet(&mut packet);
        }
        packet
    }

    fn redact_packet(&self, packet: &mut Packet) {
        let message = match packet {
            Packet::Message(message) => message,
            Packet::Batch(all) => return all.iter_mut().for_each(|it| self.redact_packet(it)),
            _ => return,
        };
        let redactor = Redactor(match is_diagnostic(message) {
            true => self.all(),
            false => self.tokens.iter().map(String::as_str).collect(),
        });
        match message {
            _ if redactor.0.is_empty() => {}
            Message::Request(request) => redactor.object(&mut request.params),
            Message::Notification(notification) => redactor.object(&mut notification.params),
            Message::Response(response) => match &mut response.outcome {
                Ok(result) => redactor.object(result),
                Err(error) => {
                    redactor.text(&mut error.message);
                    error.data.iter_mut().for_each(|data| redactor.json(data));
                    redactor.object(&mut error.extra);
                }
            },
        }
    }
}

fn words(value: &HeaderValue) -> impl Iterator<Item = &str> {
    let words = value.to_str().unwrap_or_default().split([' ', ';']);
    words.map(|word| word.trim_end_matches(',')).filter(|word| word.len() >= MIN_SIZE)
}

fn is_broken(packet: &Packet) -> bool {
    match packet {
        Packet::Batch(all) => all.iter().any(is_broken),
        packet => matches!(packet, Packet::Malformed(_)),
    }
}

/// Whether a message is there to be read, rather than to be worked with.
fn is_diagnostic(message: &Message) -> bool {
    match message {
        Message::Response(response) => match &response.outcome {
            Ok(result) => [result, result["result"].as_object().unwrap_or(result)]
                .iter()
                .any(|it| it["isError"].as_bool() == Some(true) || it["status"] == "failed"),
            // It holds URLs for a person to open.
            Err(error) => error.code != ErrorCode::URL_ELICITATION_REQUIRED,
        },
        Message::Notification(it) => matches!(&*it.method, method::LOG | method::PROGRESS),
        _ => false,
    }
}

struct Redactor<'a>(Vec<&'a str>);

impl Redactor<'_> {
    fn finds(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret))
    }

    fn text(&self, text: &mut String) {
        if let Cow::Owned(redacted) = redact(text, self.0.iter().copied(), REDACTED) {
            *text = redacted;
        }
    }

    fn json(&self, json: &mut Json) {
        match json {
            Json::String(text) => self.text(text),
            Json::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Json::Object(object) => self.object(object),
            _ => {}
        }
    }

    fn object(&self, object: &mut Object) {
        object.iter_mut().for_each(|(_, value)| self.json(value));
        if object.iter().any(|(key, _)| self.finds(key)) {
            let rename = |(key, value)| {
                let mut key = String::from(key);
                self.text(&mut key);
                (key, value)
            };
            *object = mem::take(object).into_iter().map(rename).collect();
        }
    }
}
