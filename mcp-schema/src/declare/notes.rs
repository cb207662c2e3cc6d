//! Descriptions, which also hold what an API cannot express.

use alloc::collections::BTreeSet;
use alloc::{format, string::String, vec::Vec};

use mcp_proto::Object;

/// A description that is being put together: sentences, and then keywords in brackets.
#[derive(Default)]
pub(super) struct Notes {
    sentences: Vec<String>,
    keywords: Vec<String>,
    seen: BTreeSet<String>,
}

impl Notes {
    pub(super) fn say(&mut self, text: &str) {
        if !text.trim().is_empty() && self.seen.insert(text.into()) {
            self.sentences.push(text.into());
        }
    }

    pub(super) fn constrain(&mut self, keyword: String) {
        if self.seen.insert(keyword.clone()) {
            self.keywords.push(keyword);
        }
    }

    pub(super) fn finish(mut self) -> String {
        if !self.keywords.is_empty() {
            self.sentences.push(format!("({})", self.keywords.join(", ")));
        }
        self.sentences.join(" ")
    }
}

/// Adds to the end of a schema's description.
pub(super) fn describe(schema: &mut Object, text: &str) {
    let known = schema["description"].as_str().unwrap_or_default();
    if !text.is_empty() {
        let gap = if known.is_empty() { "" } else { " " };
        schema.insert("description", [known, gap, text].concat());
    }
}
