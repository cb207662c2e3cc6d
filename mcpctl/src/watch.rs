//! `watch`: one line of stdout for each change on a server.

use std::{future::pending, time::Duration};

use mcp_driver::{
    Client, Object, Printable,
    types::{Change, ChangeFilter},
};
use smol::{Timer, future::or};

use crate::{
    args::Cli,
    failure::Failure,
    output::{note, print, printed},
};

/// Follows the server's lists, and the resources at `uris`, until the subscription ends.
pub(crate) async fn run(cli: &Cli, client: &Client, uris: &[String]) -> Result<(), Failure> {
    let mut filter = ChangeFilter::lists();
    filter.uris = (!uris.is_empty()).then(|| uris.to_vec());
    let subscribed = async { Ok(client.subscribe(filter).await?) };
    let mut changes = or(subscribed, expire(cli.timeout)).await?;

    let granted = changes.granted();
    let is_granted = |uri: &&String| granted.admits(&Change::Resource(uri.to_string()));
    if let Some(uri) = uris.iter().find(|uri| !is_granted(uri)) {
        return Err(Failure::Message(format!("the server does not announce updates of {uri}")));
    }
    let lists =
        [("tools", granted.tools), ("prompts", granted.prompts), ("resources", granted.resources)];
    let lists = lists.into_iter().filter_map(|(name, is_granted)| is_granted?.then_some(name));
    let watched: Vec<_> = lists.chain(uris.iter().map(String::as_str)).collect();
    if watched.is_empty() {
        return Err(Failure::message("the server does not announce changes to its lists"));
    }
    note(format_args!("watching {}", watched.join(", ")));

    while let Some(change) = changes.next().await {
        let change = change?;
        print(if cli.json { json(&change).to_string() } else { words(&change) })?;
        printed().await?;
    }
    Ok(())
}

async fn expire<T>(timeout: Option<Duration>) -> Result<T, Failure> {
    let Some(timeout) = timeout else { return pending().await };
    Timer::after(timeout).await;
    Err(Failure::message("the server did not agree to the subscription in time; raise --timeout"))
}

fn words(change: &Change) -> String {
    match change {
        Change::Tools => "tools changed".into(),
        Change::Prompts => "prompts changed".into(),
        Change::Resources => "resources changed".into(),
        Change::Resource(uri) => format!("updated {}", Printable::line(uri)),
        _ => "anything may have changed".into(),
    }
}

fn json(change: &Change) -> Object {
    match change.to_notification() {
        Some(it) => Object::new().with("method", it.method).with("params", it.params),
        None => Object::new().with("gap", true),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_has_the_json_that_scripts_expect() {
        assert_eq!(json(&Change::Gap).to_string(), r#"{"gap":true}"#);
    }
}
