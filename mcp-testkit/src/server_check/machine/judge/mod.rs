//! The rules, applied to a trial's events one at a time.

mod results;
#[cfg(test)]
mod tests;

use std::time::Duration;

use mcp_proto::{Json, RequestId, Version, method, types::ToolResult};
use mcp_session::{Delivery, Descendant, Error, ErrorKind, Exit};

use super::{
    event::Event,
    ledger::{Entry, Ledger},
    timeline::{Timeline, shown},
    trial::Medium,
};
use crate::server_check::{Finding, Rule, rule::Level};

const SIGTERM: i32 = 15;
/// A message this soon after its cancellation was read may have been on its way already.
const CROSSING: Duration = Duration::from_millis(200);
/// A call whose last progress is this recent is slow, and not stuck.
const RECENT: Duration = Duration::from_secs(5);
const MAX_SIGHTINGS: usize = 16;

/// A finding that is not yet confirmed.
#[derive(Clone, Debug)]
pub(super) struct Sighting {
    pub(super) finding: Finding,
    /// Tells apart the findings of one rule that need different mends.
    pub(super) topic: String,
    /// The step that is the likeliest cause.
    pub(super) step: Option<usize>,
}

impl Sighting {
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.finding.rule == other.finding.rule && self.topic == other.topic
    }
}

pub(super) struct Judge {
    medium: Medium,
    pub(super) version: Version,
    pub(super) capabilities: Json,
    /// The step that is being played.
    pub(super) step: Option<usize>,
    pub(super) ledger: Ledger,
    pub(super) timeline: Timeline,
    pub(super) sightings: Vec<Sighting>,
    /// Why the trial cannot go on. Nothing is judged after that, since it would only be an effect.
    pub(super) stop: Option<String>,
    has_garbled: bool,
    closed: Option<Duration>,
    terminated: Option<Duration>,
    exited: Option<Duration>,
    /// The server did not get to end by itself.
    was_cut_short: bool,
}

impl Judge {
    pub(super) fn new(medium: Medium, version: Version) -> Self {
        Self {
            medium,
            version,
            capabilities: Json::Null,
            step: None,
            ledger: Ledger::default(),
            timeline: Timeline::default(),
            sightings: Vec::new(),
            stop: None,
            has_garbled: false,
            closed: None,
            terminated: None,
            exited: None,
            was_cut_short: false,
        }
    }

    pub(super) fn see(&mut self, now: Duration, event: &Event) {
        if self.stop.is_some() {
            return;
        }
        let line = self.timeline.record(now, event).unwrap_or_default();
        match event {
            Event::Asked(id, request) => {
                let entry = Entry {
                    request: request.clone(),
                    step: self.step,
                    line,
                    asked: now,
                    answered: None,
                    has_succeeded: false,
                    cancelled: None,
                    cancel_read: None,
                    progress: None,
                };
                self.ledger.0.insert(id.clone(), entry);
            }
            Event::Cancelled(id) => {
                self.ledger.0.get_mut(id).into_iter().for_each(|it| it.cancelled = Some(now));
            }
            Event::Garbled(_) => self.has_garbled = true,
            Event::Closed => self.closed = self.closed.or(Some(now)),
            Event::Terminated => (self.terminated, self.was_cut_short) = (Some(now), true),
            Event::Overdue(id) => self.overdue(now, id),
            Event::Outstayed => self.outstayed(now),
            Event::Received(Json::Array(batch)) if self.version == Version::V2025_03_26 => {
                batch.iter().for_each(|message| self.message(now, message));
            }
            // This is how some refuse the broken line `[]`.
            Event::Received(Json::Array(batch))
                if self.has_garbled && batch.iter().all(|it| self.answers_garble(it)) => {}
            Event::Received(message) => self.message(now, message),
            Event::Noise { is_cut: true, .. } if self.was_cut_short => {}
            Event::Noise { text, .. } => self.noise(text),
            Event::Oversized => self.stop = Some("a message was too large to read".into()),
            Event::Failed(id, error) => self.failed(now, id, error),
            Event::Lost(error) => self.lost(now, error),
            Event::Exited { exit, left_unread } => self.exit(now, *exit, *left_unread),
            Event::Gone { descendants, .. } if self.exited.is_some() => self.survivors(descendants),
            Event::Told(_) | Event::Deserted | Event::Gone { .. } => {}
        }
    }

    pub(super) fn declares(&self, capability: &str) -> bool {
        !self.capabilities[capability].is_null()
    }

    fn find(&mut self, rule: Rule, topic: &str, id: Option<&RequestId>, message: String) {
        self.find_at(rule.level(), rule, topic, id, message);
    }

    fn find_at(
        &mut self,
        level: Level,
        rule: Rule,
        topic: &str,
        id: Option<&RequestId>,
        message: String,
    ) {
        let entry = id.and_then(|id| self.ledger.0.get(id));
        let mut finding = Finding::new(rule, self.version, message).at(level);
        finding.timeline = self.timeline.excerpt(entry.map(|it| &it.line));
        let step = entry.map_or(self.step, |it| it.step);
        let new = Sighting { finding, topic: topic.into(), step };
        let has_room = self.sightings.len() < MAX_SIGHTINGS || rule.stops_server();
        if has_room && !self.sightings.iter().any(|it| it.is_like(&new)) {
            self.sightings.push(new);
        }
    }

    /// `owed` is a request that the server has been given and will not answer. That breaks a MUST,
    /// unless we broke one first with a line that is no message.
    fn find_and_stop(&mut self, rule: Rule, owed: Option<&RequestId>, message: String) {
        self.stop = Some(message.clone());
        let level = if owed.is_some() && !self.has_garbled { Level::Must } else { Level::Harm };
        self.find_at(level, rule, "", owed, message);
    }

    /// Whether a message may be the answer to one that was broken.
    fn answers_garble(&self, message: &Json) -> bool {
        let is_ours =
            RequestId::from_json(&message["id"]).is_some_and(|id| self.ledger.0.contains_key(&id));
        !is_ours && (!message["error"].is_null() || message["id"] == "broken")
    }

    /// Finds fault with a message about a request whose cancellation the server has long had.
    fn after_cancel(&mut self, now: Duration, id: &RequestId, did: &str) {
        // Only the modern stdio transport forbids this. Elsewhere a cancellation may be ignored.
        let must_be_silent = self.version.is_modern() && self.medium != Medium::Link;
        let Some(entry) = self.ledger.0.get(id).filter(|_| must_be_silent) else { return };
        if entry.cancel_read.is_some_and(|read| now >= read + CROSSING) {
            let name = entry.request.name();
            let message = format!("{name} {did} long after its cancellation had been read");
            self.find(Rule::IgnoresCancel, did, Some(id), message);
        }
    }

    fn is_ending(&self) -> bool {
        self.closed.or(self.terminated).is_some()
    }

    fn noise(&mut self, text: &str) {
        if self.medium == Medium::Link {
            return self.bad_message(None, "what is not a JSON-RPC message");
        }
        let when = if self.is_ending() { " while it shut down" } else { "" };
        let message = format!("the server wrote \"{}\" on stdout{when}", shown(text));
        self.find(Rule::StdoutNoise, when, None, message);
    }

    fn bad_message(&mut self, id: Option<&RequestId>, what: &str) {
        self.find(Rule::BadMessage, what, id, format!("the server sent {what}"));
    }

    fn message(&mut self, now: Duration, message: &Json) {
        let has = |key| message.get(key).is_some();
        match message["method"].as_str() {
            _ if message.as_object().is_none() => {
                self.bad_message(None, "a batch, which only 2025-03-26 has");
            }
            None if has("result") || has("error") => self.answer(now, message),
            None => self.bad_message(None, "a message with no `method`, `result` or `error`"),
            Some(_) if has("id") && self.version.is_modern() => {
                self.bad_message(None, "a request, which a modern server may not");
            }
            Some(method::PROGRESS) => self.progress(now, &message["params"]),
            Some(_) => {}
        }
    }

    fn answer(&mut self, now: Duration, message: &Json) {
        let (id, result, error) =
            (RequestId::from_json(&message["id"]), &message["result"], &message["error"]);
        let Some((id, entry)) = id.as_ref().and_then(|id| Some((id, self.ledger.0.get(id)?)))
        else {
            // It may be the answer to a broken message, and over HTTP to any notification.
            let is_refusal = self.medium == Medium::Link && !error.is_null();
            if !(is_refusal || (self.has_garbled && self.answers_garble(message))) {
                let id = shown(&message["id"].to_string());
                let message = format!("the server answered the id {id}, which no request had");
                self.find(Rule::StrayAnswer, "", None, message);
            }
            return;
        };
        let (name, tool) = (entry.request.name(), entry.request.tool.clone());
        if entry.answered.is_some() {
            let message = format!("{name} was answered twice");
            return self.find(Rule::DoubleAnswer, "", Some(id), message);
        }
        let method = entry.request.method;
        self.after_cancel(now, id, "was answered");
        self.ledger.answer(now, id, error.is_null() && result["isError"] != Json::Bool(true));

        let is_error = error["code"].as_i64().is_some() && error["message"].as_str().is_some();
        match (message.get("result"), message.get("error")) {
            (Some(_), Some(_)) => self.bad_message(Some(id), "both `result` and `error`"),
            (Some(Json::Object(_)), None) => {
                for flaw in results::flaws(method, result, self.version) {
                    self.bad_message(Some(id), &shown(&flaw));
                }
            }
            (Some(_), None) => self.bad_message(Some(id), "a `result` that is not an object"),
            (None, _) if is_error => self.refused(id),
            (None, _) => {
                self.bad_message(Some(id), "an error with no integer `code` or no `message`")
            }
        }
        let is_complete = result.as_object().is_some() && results::is_complete(result);
        if let Some(tool) = tool.filter(|_| is_complete && self.version >= Version::V2025_06_18)
            && let Ok(result) = ToolResult::try_from(result.clone())
            && let Err(error) = mcp_schema::check_result(&tool, &result)
        {
            self.find(Rule::OutputSchema, &tool.name, Some(id), error.to_string());
        }
    }

    /// A list that was declared must be given at least once. After that, an error may be from load.
    fn refused(&mut self, id: &RequestId) {
        let Some(Entry { request, cancelled: None, .. }) = self.ledger.0.get(id) else { return };
        let Some(capability) = results::promised_by(request.method) else { return };
        let was_given = self.ledger.0.values().any(|it| {
            it.has_succeeded
                && (it.request.method, &it.request.params) == (request.method, &request.params)
        });
        let is_first = !was_given && !self.has_garbled && !self.is_ending();
        if is_first && self.declares(capability) {
            let message =
                format!("the server declares `{capability}`, and {} failed", request.name());
            // Only the modern revision says so in as many words.
            let is_must = self.version.is_modern() && capability == "tools";
            let level = if is_must { Level::Must } else { Level::Harm };
            self.find_at(level, Rule::ListFails, capability, Some(id), message);
        }
    }

    fn progress(&mut self, now: Duration, params: &Json) {
        let (id, value) =
            (RequestId::from_json(&params["progressToken"]), params["progress"].as_f64());
        if let Some(id) =
            id.as_ref().filter(|id| self.ledger.0.get(id).is_some_and(|it| it.answered.is_none()))
        {
            self.after_cancel(now, id, "made progress");
        }
        let entry = id.as_ref().and_then(|id| self.ledger.0.get_mut(id));
        let is_ordered = self.medium != Medium::Link;
        let problem = match (entry.filter(|it| it.request.tool.is_some()), value) {
            (None, _) => "progress for a token that no request had",
            (_, None) => "progress with no number",
            (Some(entry), Some(value)) => match entry.progress.replace((value, now)) {
                _ if !is_ordered => return,
                // An error may be how the server takes note of a cancellation, before the work stops.
                _ if entry.cancelled.is_some()
                    && entry.answered.is_some_and(|at| now < at + CROSSING) =>
                {
                    return;
                }
                _ if entry.answered.is_some() => "progress after the answer",
                Some((last, _)) if value <= last => "progress that did not increase",
                _ => return,
            },
        };
        self.find(Rule::BadProgress, problem, id.as_ref(), format!("the server sent {problem}"));
    }

    fn overdue(&mut self, now: Duration, id: &RequestId) {
        let Some(entry) = self.ledger.0.get(id) else { return };
        let (name, waited) = (entry.request.name(), now - entry.asked);
        if entry.progress.is_some_and(|(_, at)| now - at < RECENT.min(waited / 2)) {
            self.stop = Some(format!("{name} was still making progress after {waited:.1?}"));
        } else if entry.request.asks_for_seconds() >= waited.as_secs_f64() * 0.9 {
            self.stop =
                Some(format!("{name} was asked to take longer than the {waited:.1?} that it had"));
        } else {
            let message = format!("{name} had no answer after {waited:.1?}");
            self.find_and_stop(Rule::NoAnswer, Some(id), message);
        }
    }

    fn failed(&mut self, now: Duration, id: &RequestId, error: &Error) {
        let Some((_, entry)) = self.ledger.owed().find(|it| it.0 == id) else { return };
        let message = format!(
            "{} had no answer: {}",
            entry.request.name(),
            shown(&error.summary().to_string())
        );
        let is_excused =
            error.delivery() != Delivery::MaybeExecuted || error.retry_after().is_some();
        match error.kind() {
            // HTTP lets a server turn a request down with a status.
            ErrorKind::Rejected | ErrorKind::Unauthorized => self.ledger.answer(now, id, false),
            kind if is_excused || kind == ErrorKind::Limit => self.stop = Some(message),
            _ => self.find_and_stop(Rule::NoAnswer, Some(id), message),
        }
    }

    fn lost(&mut self, now: Duration, error: &Error) {
        if self.is_ending() {
            return;
        }
        let owed = self.ledger.owed().next().map(|it| it.0.clone());
        if let Some(id) = owed.filter(|_| !self.has_garbled) {
            self.failed(now, &id, error);
        }
        self.stop.get_or_insert_with(|| shown(&error.summary().to_string()));
    }

    fn exit(&mut self, now: Duration, exit: Exit, left_unread: bool) {
        let is_clean = match exit {
            // A shell reports the signal as a status.
            Exit::Signal(SIGTERM) | Exit::Code(143) => self.terminated.is_some(),
            Exit::Code(0) | Exit::Unknown => true,
            _ => false,
        };
        let owed = self.ledger.owed().next().map(|(id, it)| (id.clone(), it.request.name()));
        if self.is_ending() {
            if !is_clean {
                let causes = [
                    self.closed.map(|_| "the end of its stdin"),
                    self.terminated.map(|_| "SIGTERM"),
                ];
                let causes = Vec::from_iter(causes.into_iter().flatten()).join(" and ");
                let message = format!("the server {exit} after {causes}");
                self.find(Rule::DirtyExit, &exit.to_string(), None, message);
            }
            self.exited = Some(now);
        } else if is_clean && (owed.is_none() || left_unread || self.has_garbled) {
            // A server may shut down of its own accord, between requests.
            self.stop = Some(format!("the server {exit} of its own accord"));
        } else {
            let (id, name) = owed.unzip();
            let when = name.map(|name| format!(" before {name} was answered")).unwrap_or_default();
            let id = id.filter(|_| !left_unread);
            self.find_and_stop(Rule::Crash, id.as_ref(), format!("the server {exit}{when}"));
        }
    }

    fn outstayed(&mut self, now: Duration) {
        let still =
            |since, cause| format!("the server still ran {:.1?} after {cause}", now - since);
        match (self.exited, self.terminated, self.closed) {
            (Some(_), ..) => self.was_cut_short = true,
            (None, Some(since), _) => {
                self.find(Rule::IgnoresTerm, "", None, still(since, "SIGTERM"));
                self.stop = Some("the server had to be killed".into());
            }
            (None, None, Some(since)) => {
                self.find(Rule::IgnoresEof, "", None, still(since, "the end of its stdin"));
            }
            (None, None, None) => {}
        }
    }

    fn survivors(&mut self, descendants: &[Descendant]) {
        if !descendants.is_empty() {
            let names = Vec::from_iter(descendants.iter().take(8).map(Descendant::to_string));
            let message = format!("the server exited and left behind {}", shown(&names.join(", ")));
            self.find(Rule::Survivor, "", None, message);
        }
    }
}
