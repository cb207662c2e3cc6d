//! What tool listings say about the arguments that travel in headers too.

use std::collections::BTreeMap;

use mcp_proto::{Charge, Json, Object, Printable};

use crate::headers::Params;

/// Past either bound, or the memory budget, a tool is not remembered, and a call of it has the tools listed again.
const MAX_TOOLS: usize = 10_000;
const MAX_NAME_SIZE: usize = 1024;

#[derive(Default)]
pub(super) struct Tools(BTreeMap<String, Params>, Charge);

impl Tools {
    pub(super) fn new(charge: Charge) -> Self {
        Self(BTreeMap::new(), charge)
    }

    pub(super) fn get(&self, name: &str) -> Option<&Params> {
        self.0.get(name)
    }

    /// Learns from one page, and takes out of it the tools whose annotations break the rules.
    pub(super) fn learn(&mut self, page: &mut Object) {
        let Some(Json::Array(tools)) = page.get_mut("tools") else { return };
        if self.0.len() >= MAX_TOOLS || self.1.share().is_some_and(|it| !it.has_room_to_keep()) {
            *self = Self::new(self.1.kept_sibling());
        }
        tools.retain(|tool| {
            let (Some(name), Some(schema)) =
                (tool["name"].as_str(), tool["inputSchema"].as_object())
            else {
                return true;
            };
            self.1.release(self.0.remove(name).map_or(0, |old| name.len() + old.weight()));
            let params = Params::from_schema(schema).inspect_err(|error| {
                let (tool, error) = (Printable::line(name), error.to_string());
                tracing::warn!(%tool, reason = %Printable::line(&error), "left a tool out");
            });
            let Ok(params) = params else { return false };
            if !params.is_empty()
                && self.0.len() < MAX_TOOLS
                && name.len() <= MAX_NAME_SIZE
                && self.1.grow(name.len() + params.weight()).is_ok()
            {
                self.0.insert(name.into(), params);
            }
            true
        });
    }
}
