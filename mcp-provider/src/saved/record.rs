//! The stored form of a listing.
//!
//! ```json
//! { "version": 1, "key": "…", "savedAt": 1767225600, "tools": [], "skipped": [] }
//! ```
//!
//! Members may be added. Any other change needs a new version, and the old one must stay readable.

use std::time::Duration;

use mcp_driver::types::{Tool, ToolAnnotations};
use mcp_driver::{Json, Object, Printable};

use crate::machine::SavedListing;

const VERSION: u64 = 1;
/// A server that is never called is never asked again, so its listing must run out some time.
pub(super) const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);

/// Gives nothing if a secret stands where it cannot be taken out, such as in a name or an `enum`.
pub(super) fn encode(
    listing: SavedListing,
    key: &str,
    now: Duration,
    scrub: &dyn Fn(&str) -> String,
) -> Option<Vec<u8>> {
    let mut tools: Json = listing.tools.into_iter().map(without_hints).collect();
    remove_secrets(&mut tools, false, scrub)?;
    let record = Object::new().with("version", VERSION).with("key", key);
    let record = record.with("savedAt", now.as_secs()).with("tools", tools);
    Some(record.with("skipped", listing.skipped).to_string().into_bytes())
}

/// Gives when the listing was saved, and the listing. Any flaw makes it as if there were none.
pub(super) fn decode(bytes: &[u8], key: &str, now: Duration) -> Option<(u64, SavedListing)> {
    let record: Json = str::from_utf8(bytes).ok()?.parse().ok()?;
    let saved_at = record["savedAt"].as_u64()?;
    let is_current = now.as_secs().abs_diff(saved_at) <= MAX_AGE.as_secs();
    if record["version"].as_u64() != Some(VERSION) || record["key"] != key || !is_current {
        return None;
    }
    let tools = record["tools"].as_array()?.iter();
    let tools = tools.map(|tool| Tool::try_from(tool.clone()).ok().map(without_hints));
    let skipped = record["skipped"].as_array()?.iter();
    let skipped = skipped.map(|why| Some(Printable::lines(why.as_str()?).to_string()));
    let (tools, skipped) = (tools.collect::<Option<_>>()?, skipped.collect::<Option<_>>()?);
    Some((saved_at, SavedListing { tools, skipped, is_public: false }))
}

/// A hint such as `readOnlyHint` may have changed since, and a host may let a call through on it.
fn without_hints(mut tool: Tool) -> Tool {
    let title = tool.annotations.take().and_then(|annotations| annotations.title);
    tool.annotations = title.map(|title| ToolAnnotations::new().title(title));
    tool.extra.remove("annotations");
    tool
}

fn remove_secrets(json: &mut Json, is_prose: bool, scrub: &dyn Fn(&str) -> String) -> Option<()> {
    let is_clean = |text: &str| (scrub(text) == text).then_some(());
    match json {
        Json::String(text) if is_prose => *text = scrub(text),
        Json::String(text) => is_clean(text)?,
        Json::Number(number) => is_clean(&number.to_string())?,
        Json::Array(items) => {
            items.iter_mut().try_for_each(|it| remove_secrets(it, false, scrub))?
        }
        Json::Object(members) => members.iter_mut().try_for_each(|(name, value)| {
            is_clean(name)?;
            remove_secrets(value, matches!(name, "description" | "title"), scrub)
        })?,
        Json::Null | Json::Bool(_) => {}
    }
    Some(())
}
