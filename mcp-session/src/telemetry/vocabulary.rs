//! Which of a peer's words may name a span or label a metric.

use alloc::{
    collections::BTreeSet,
    format,
    string::{String, ToString},
};

use mcp_proto::{ErrorCode, method};

use super::facts::{Attributes, Ending, Fault, Operation, Role};

/// What stands for a word that is left out.
pub(crate) const OTHER: &str = "_OTHER";
const MAX_PROVEN: usize = 1024;
const MAX_UNPROVEN: usize = 64;
const MAX_CODES: usize = 64;

/// The methods, tools, prompts and error codes that a client or a server has met.
///
/// A backend keeps a series for each value of a label, and a peer or a model can make up any number
/// of names. So a name is learnt only from a request that was not refused. Some servers answer any
/// name with a tool error, and none can refuse a notification. So those that have only failed and
/// those of notifications have a bound of their own, and cannot crowd out the others.
#[derive(Debug, Default)]
pub struct Vocabulary {
    proven: BTreeSet<String>,
    unproven: BTreeSet<String>,
    codes: BTreeSet<String>,
}

/// What an operation that has ended is filed under.
#[derive(Debug, PartialEq, Eq)]
pub struct Labels {
    /// The name of its span.
    pub span_name: String,
    /// The attributes of its duration, other than those of its link.
    pub attributes: Attributes,
}

impl Vocabulary {
    /// The name of an operation's span, by what is known so far.
    pub fn span_name(&self, operation: &Operation) -> String {
        let name = full_name(operation);
        if self.proven.contains(&name) || self.unproven.contains(&name) {
            name
        } else {
            if is_standard(&operation.method) { &operation.method } else { OTHER }.to_string()
        }
    }

    /// Learns from an operation that has ended, and labels it.
    pub fn label(&mut self, operation: &Operation, role: Role, ending: &Ending) -> Labels {
        let name = full_name(operation);
        if ending.fault.is_none() && !operation.is_irrefusable {
            if admit(&mut self.proven, MAX_PROVEN, &name) {
                self.unproven.remove(&name);
            }
        } else if !ending.fault.is_some_and(Fault::blames_sender) && !self.proven.contains(&name) {
            admit(&mut self.unproven, MAX_UNPROVEN, &name);
        }
        let span_name = self.span_name(operation);
        let mut attributes = match span_name == name {
            true => operation.naming(&operation.method, operation.target()),
            false => operation.naming(&span_name, operation.target().map(|_| OTHER)),
        };
        attributes.extend(ending.fault.into_iter().flat_map(|fault| self.fault(fault, role)));
        Labels { span_name, attributes }
    }

    fn fault(&mut self, fault: Fault, role: Role) -> Attributes {
        let name = fault.name();
        let is_kept = match fault {
            Fault::Code(code) if !fault.blames_sender() && code != ErrorCode::INTERNAL_ERROR => {
                admit(&mut self.codes, MAX_CODES, &name)
            }
            _ => true,
        };
        fault.attributes(role, if is_kept { &name } else { OTHER })
    }
}

/// Whether `word` is in `words`, where it is put if there is room.
fn admit(words: &mut BTreeSet<String>, limit: usize, word: &str) -> bool {
    words.contains(word) || (words.len() < limit && words.insert(word.into()))
}

fn full_name(operation: &Operation) -> String {
    let method = &operation.method;
    operation.target().map_or_else(|| method.clone(), |target| format!("{method} {target}"))
}

fn is_standard(name: &str) -> bool {
    use method::*;
    list_member(name).or(skills_list_member(name)).is_some()
        || [DISCOVER, INITIALIZE, PING, SET_LOG_LEVEL, LISTEN, SUBSCRIBE, UNSUBSCRIBE]
            .contains(&name)
        || [CALL_TOOL, READ_RESOURCE, GET_PROMPT, COMPLETE, GET_SKILL].contains(&name)
        || [GET_TASK, UPDATE_TASK, CANCEL_TASK].contains(&name)
        || [ELICIT, SAMPLE, LIST_ROOTS, ROOTS_CHANGED].contains(&name)
}
