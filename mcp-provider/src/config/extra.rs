//! The fields of an entry that the reader has no use for.

use std::collections::BTreeSet;
use std::fmt;

use mcp_driver::{Json, Object};

use super::tree::{Node, Quotes};

/// They say nothing about the server, so all are equal. Their values may be secrets.
#[derive(Clone, Default, Eq)]
pub(super) struct Extra(pub(super) Object);

impl Extra {
    pub(super) fn of(entry: &Node, used: &BTreeSet<String>) -> Self {
        let unused = entry.members().iter().filter(|(key, _)| !used.contains(key));
        Self(unused.map(|(key, node)| (key.clone(), json(node))).collect())
    }
}

fn json(node: &Node) -> Json {
    match node {
        Node::Null => Json::Null,
        Node::Scalar(text, Quotes(false)) => match text.parse() {
            Ok(literal @ (Json::Bool(_) | Json::Number(_))) => literal,
            _ => text.into(),
        },
        Node::Scalar(text, _) => text.into(),
        Node::List(items) => items.iter().map(json).collect(),
        Node::Object(_) => Extra::of(node, &BTreeSet::new()).0.into(),
    }
}

impl PartialEq for Extra {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Extra {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A name may be a secret that was pasted in the wrong place, too.
        write!(f, "{} fields", self.0.len())
    }
}
