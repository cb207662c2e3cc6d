//! The bytes that a read of a resource has brought.

use alloc::{format, string::String, vec::Vec};

use base64::{Engine, engine::general_purpose::STANDARD};
use mcp_proto::{
    Json, Object,
    types::{ResourceContents, ResourceResult},
};

/// Takes the contents of `uri` out of the result of its read, with their bytes apart. Some servers
/// spell the URI anew, so contents that come alone need not have it.
pub(crate) fn take(result: Object, uri: &str) -> Result<(ResourceContents, Vec<u8>), String> {
    let result = ResourceResult::try_from(Json::from(result));
    let all = result.map_err(|error| format!("came in a result that is wrong: {error}"))?.contents;
    let is_alone = all.len() == 1;
    let mut contents =
        all.into_iter().find(|it| is_alone || it.uri == uri).ok_or("came with no contents")?;
    let bytes = match (contents.text.take(), contents.blob.take()) {
        (Some(text), _) => text.into_bytes(),
        (None, Some(blob)) => STANDARD.decode(blob).map_err(|_| "came as broken base64")?,
        (None, None) => return Err("came with neither `text` nor `blob`".into()),
    };
    Ok((contents, bytes))
}
