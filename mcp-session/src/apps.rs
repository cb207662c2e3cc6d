//! The MCP Apps extension: what a server sends for a page, and what a host takes from that.
//!
//! ```
//! use mcp_proto::types::{Resource, ResourceResult};
//!
//! let page = Resource::new("ui://sales/chart", "chart");
//! let (page, contents) = mcp_session::apps::publish(page, "<!DOCTYPE html>".into())?;
//! let app = mcp_session::apps::read(&page.uri, ResourceResult::from(contents).into())?;
//! assert_eq!(app.html, "<!DOCTYPE html>");
//! # Ok::<(), mcp_session::Error>(())
//! ```

use alloc::{format, string::String};

use mcp_proto::{
    Object,
    types::{App, Resource, ResourceContents},
};

use crate::{Delivery, Error, ErrorKind, contents};

/// Gives an app's resource as it is listed, and its contents as they are read. Hosts look for the
/// sandbox's settings in the contents, so those get the resource's metadata.
///
/// # Errors
///
/// If its URI does not start with `ui://`.
pub fn publish(resource: Resource, html: String) -> Result<(Resource, ResourceContents), Error> {
    check_uri(&resource.uri)?;
    let mut contents = ResourceContents::new(&resource.uri).mime_type(App::MIME_TYPE).text(html);
    contents.meta.clone_from(&resource.meta);
    Ok((resource.mime_type(App::MIME_TYPE), contents))
}

/// Checks that a URI can be an app's.
///
/// # Errors
///
/// If it does not start with `ui://`.
#[doc(hidden)]
pub fn check_uri(uri: &str) -> Result<(), Error> {
    let message = || format!("the URI of an app must start with `ui://`, and is `{uri:.200}`");
    uri.starts_with("ui://")
        .then_some(())
        .ok_or_else(|| Error::new(ErrorKind::InvalidInput, message()))
}

/// Takes the app out of the result of a `resources/read` of `uri`.
///
/// # Errors
///
/// If the resource has not the MIME type of an app, or is not UTF-8.
pub fn read(uri: &str, result: Object) -> Result<App, Error> {
    let wrong = |why: String| {
        Error::new(ErrorKind::Protocol, format!("the app `{uri:.200}` {why}"))
            .with_delivery(Delivery::MaybeExecuted)
    };
    let (contents, bytes) = contents::take(result, uri).map_err(wrong)?;
    let mime_type = contents.mime_type.unwrap_or_default();
    if !mime_type.replace([' ', '"'], "").eq_ignore_ascii_case(App::MIME_TYPE) {
        return Err(wrong(format!("is `{mime_type:.100}`, and not `{}`", App::MIME_TYPE)));
    }
    let html = String::from_utf8(bytes).map_err(|_| wrong("is not UTF-8".into()))?;
    let ui = contents.meta.and_then(|mut meta| meta.remove("ui")?.try_into().ok());
    Ok(App::new(html, ui.unwrap_or_default()))
}
