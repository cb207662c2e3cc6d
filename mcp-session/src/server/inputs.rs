//! The answers that a call has had, and the questions that it still has.

use alloc::{collections::BTreeMap, string::String, vec::Vec};

use mcp_proto::{Json, Object, RpcError, Version};

use super::{digest::digest, request::Request, rounds::Round};

/// What one run of a handler knows, and what it found that it must ask.
///
/// A handler is never parked. When an answer is missing it returns, and it is run again from the
/// start once the answers are in. Each answer is tied to a digest of its question, so a question
/// that has changed is asked again.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inputs {
    answers: BTreeMap<String, Answer>,
    pub(super) wanted: Vec<Question>,
}

#[derive(Clone, Debug, PartialEq)]
struct Answer {
    /// `None` for an answer that the client gave before it was asked.
    question: Option<String>,
    result: Object,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Question {
    pub(super) key: String,
    pub(super) digest: String,
    pub(super) method: String,
    pub(super) params: Object,
}

/// What may differ between two runs without making a question another one.
const IGNORED: &[&str] = &["_meta", "elicitationId"];
/// Both the key and the question of what is kept. No digest equals it, so no client can set it.
const KEPT: &str = "(kept)";
/// Likewise for the note of the round that a run ended with.
const ROUND: &str = "(round)";

impl Inputs {
    /// The answer to a question, or `None` after noting that it must be asked.
    ///
    /// `key` names the question within its call.
    ///
    /// # Errors
    ///
    /// If the client cannot answer it: see [`Request::check_question`].
    pub fn ask(
        &mut self,
        request: &Request,
        key: &str,
        method: &str,
        params: Object,
    ) -> Result<Option<Object>, RpcError> {
        let digest = Self::digest(method, &params);
        if let Some(answer) = self.answers.get_mut(key)
            && *answer.question.get_or_insert_with(|| digest.clone()) == digest
        {
            return Ok(Some(answer.result.clone()));
        }
        request.check_question(method, &params)?;
        self.answers.remove(key);
        self.wanted.retain(|question| question.key != key);
        self.wanted.push(Question { key: key.into(), digest, method: method.into(), params });
        Ok(None)
    }

    /// Keeps `note` for the call's later runs, in place of any earlier one.
    pub fn keep(&mut self, note: Object) {
        self.record(KEPT.into(), Some(KEPT.into()), note);
    }

    /// What a run of this call last kept.
    pub fn kept(&self) -> Option<&Object> {
        self.note(KEPT)
    }

    /// What tells a question from others.
    pub(super) fn digest(method: &str, params: &Object) -> String {
        digest(method, params, IGNORED)
    }

    /// Whether no run has left anything in it.
    #[doc(hidden)]
    pub fn is_empty(&self) -> bool {
        self.answers.is_empty()
    }

    /// Whether any question has been noted that must be asked.
    #[doc(hidden)]
    pub fn has_questions(&self) -> bool {
        !self.wanted.is_empty()
    }

    /// The key, the method and the parameters of each question, of which only `_meta` may be changed.
    #[doc(hidden)]
    pub fn questions_mut(&mut self) -> impl Iterator<Item = (&str, &str, &mut Object)> {
        self.wanted.iter_mut().map(|it| (&*it.key, &*it.method, &mut it.params))
    }

    /// Notes, for the next run, that this one ended as `round`.
    pub(super) fn end_round(&mut self, round: Round) {
        self.record(ROUND.into(), Some(ROUND.into()), round.to_note());
    }

    /// How the run before this one ended.
    pub(super) fn last_round(&self) -> Option<Round> {
        Round::from_note(self.note(ROUND)?)
    }

    fn note(&self, key: &str) -> Option<&Object> {
        let answer = self.answers.get(key)?;
        (answer.question.as_deref() == Some(key)).then_some(&answer.result)
    }

    pub(super) fn record(&mut self, key: String, question: Option<String>, result: Object) {
        self.answers.insert(key, Answer { question, result });
    }

    /// The bytes that its answers take on the heap.
    pub(super) fn weight(&self) -> usize {
        self.answers.iter().map(|(key, answer)| weight(key, &answer.result)).sum()
    }

    /// The answers that belong to a question, for keeping between runs.
    pub(super) fn save(&self) -> Object {
        let saved = |(key, answer): (&String, &Answer)| {
            let pair =
                Vec::from([Json::from(answer.question.clone()?), answer.result.clone().into()]);
            Some((key.clone(), pair))
        };
        self.answers.iter().filter_map(saved).collect()
    }

    pub(super) fn restore(saved: &Json) -> Self {
        let mut inputs = Self::default();
        for (key, pair) in saved.as_object().into_iter().flat_map(Object::iter) {
            if let (Some(question), Some(result)) = (pair[0].as_str(), pair[1].as_object()) {
                inputs.record(key.into(), Some(question.into()), result.clone());
            }
        }
        inputs
    }
}

impl Question {
    /// The question as an entry of `inputRequests`.
    pub(super) fn to_request(&self, version: Version) -> Object {
        let mut params = self.params.clone();
        version.fit_params(&self.method, &mut params);
        Object::new().with("method", &self.method).with("params", params)
    }
}

/// What one answer takes, with its place in the map and the digest of its question.
pub(super) fn weight(key: &str, result: &Object) -> usize {
    key.len() + result.weight() + 256
}

/// The entries of a request's `inputResponses`.
pub(super) fn responses(params: &Object) -> Result<Vec<(&str, &Object)>, RpcError> {
    let wrong = || RpcError::invalid_params("`inputResponses` must be an object of objects");
    match &params["inputResponses"] {
        Json::Null => Ok(Vec::new()),
        Json::Object(all) => {
            all.iter().map(|(key, it)| Ok((key, it.as_object().ok_or_else(wrong)?))).collect()
        }
        _ => Err(wrong()),
    }
}
