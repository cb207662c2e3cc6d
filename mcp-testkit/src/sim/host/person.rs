//! How the client's user answers an elicitation.

use mcp_proto::types::{ElicitAction, ElicitRequest, ElicitResult};

use crate::{script::Dice, sim::arguments::draw};

/// What an operation has decided about a question.
#[derive(Clone)]
pub(in crate::sim) enum Answer {
    /// The person answers as they like.
    Own,
    With(Box<ElicitResult>),
    Error,
}

pub(super) struct Person(Dice);

impl Person {
    /// With the seed 0, they accept everything and fill in as little as they can.
    pub(super) fn new(seed: u8) -> Self {
        Self(Dice::new(seed))
    }

    pub(super) fn answer(&mut self, asked: &ElicitRequest) -> ElicitResult {
        match (self.0.below(8), &asked.requested_schema) {
            (6, _) => ElicitResult::new(ElicitAction::Decline),
            (7, _) => ElicitResult::new(ElicitAction::Cancel),
            (_, Some(form)) => ElicitResult::accept(draw(form, |count| self.0.below(count))),
            (_, None) if asked.url.is_some() => ElicitResult::new(ElicitAction::Accept),
            (_, None) => ElicitResult::accept(mcp_proto::Object::new()),
        }
    }
}
