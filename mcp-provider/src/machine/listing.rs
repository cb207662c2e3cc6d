//! A server's tools under their registry names.

use std::collections::BTreeMap;

use mcp_driver::Version;
use mcp_driver::types::{Entries, Tool};

use crate::config::ServerConfig;
use crate::tool::RegisteredTool;

/// The most reasons that a status gives for entries that were left out.
const MAX_SKIPPED: usize = 32;

/// By name, so that the order does not depend on the server's.
pub(super) type Tools = BTreeMap<String, RegisteredTool>;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Listing {
    tools: Tools,
    pub(super) skipped: Vec<String>,
    /// It is from the store, and its server has not confirmed it.
    pub(super) is_saved: bool,
}

/// A listing on its way to or from the store. Its tools have their server's own names.
#[derive(Clone, Debug)]
pub(crate) struct SavedListing {
    pub(crate) tools: Vec<Tool>,
    pub(crate) skipped: Vec<String>,
    /// Its server has said that it may be shared between accounts.
    pub(crate) is_public: bool,
}

impl Listing {
    pub(super) fn new(
        server: &str,
        config: &ServerConfig,
        version: Option<Version>,
        entries: Entries<Tool>,
    ) -> Self {
        let mut listing = Self::default();
        for broken in entries.broken() {
            listing.skip(config, || format!("entry {}: {}", broken.index + 1, broken.error));
        }
        for tool in entries {
            let tool = RegisteredTool::new(Some(server), tool);
            if let Some(why) = version.and_then(|version| tool.hidden_reason(version)) {
                listing.skip(config, || format!("the tool {}: {why}", tool.name));
            } else if listing.tools.contains_key(&tool.name) {
                listing.skip(config, || format!("a second tool named {}", tool.name));
            } else {
                listing.tools.insert(tool.name.clone(), tool);
            }
        }
        listing
    }

    pub(super) fn from_saved(server: &str, config: &ServerConfig, saved: SavedListing) -> Self {
        let listing = Self::new(server, config, None, saved.tools.into());
        Self { skipped: saved.skipped, is_saved: true, ..listing }
    }

    pub(super) fn to_saved(&self, is_public: bool) -> SavedListing {
        let tools = self.tools.values().map(RegisteredTool::to_own).collect();
        SavedListing { tools, skipped: self.skipped.clone(), is_public }
    }

    fn skip(&mut self, config: &ServerConfig, why: impl FnOnce() -> String) {
        if self.skipped.len() < MAX_SKIPPED {
            self.skipped.push(config.redact(&why()));
        }
    }

    pub(super) fn permitted(&self, config: &ServerConfig) -> Tools {
        let permitted = self.tools.iter().filter(|(_, tool)| config.tools.permits(tool.own_name()));
        permitted.map(|(name, tool)| (name.clone(), tool.clone())).collect()
    }
}
