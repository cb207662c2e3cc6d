//! A list of tools that is encoded once for each revision.

use alloc::{boxed::Box, vec};
use core::fmt;

use once_cell::race::OnceBox;

use crate::{Json, Object, Version, json::Lazy};

/// The member of a result that holds its tools.
pub(crate) const TOOLS: &str = "tools";

/// Remembers a server's whole list of tools as text, fitted to each revision that has asked for it.
/// Its owner must replace it when a tool changes.
#[doc(hidden)]
#[derive(Default)]
pub struct ToolListing([OnceBox<Lazy>; Version::ALL.len()]);

impl ToolListing {
    /// A result with the definitions that `tools` gives, which is called once for each revision.
    pub fn result(&self, version: Version, tools: impl FnOnce() -> Json) -> Object {
        let listed = self.0[version.index()].get_or_init(|| {
            let mut tools = tools();
            version.fit_tools(&mut tools);
            Box::new(Lazy::fitted(tools, version))
        });
        Object(vec![(TOOLS.into(), listed.clone())])
    }
}

/// A copy remembers nothing, since it is made in order to be changed.
impl Clone for ToolListing {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl fmt::Debug for ToolListing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolListing").finish_non_exhaustive()
    }
}
