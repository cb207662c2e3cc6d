//! A subscription as a stream.

use std::{
    fmt,
    future::poll_fn,
    task::{Context, Poll, ready},
};

use mcp_proto::types::{Change, ChangeFilter};
use mcp_session::{Error, ErrorKind};

use super::{
    handle::Client,
    shared::Slot,
    ticket::{Next, Ticket},
    unread::Update,
};

/// Changes on a server, in either era. Dropping it unsubscribes. It does not keep the client open.
///
/// When the server dies it is started again and the subscription renewed, and then
/// [`Change::Gap`] says that changes may have been missed. So does a backlog of 1,024 changes.
#[doc(alias = "resources/unsubscribe")]
pub struct Subscription {
    ticket: Option<Ticket>,
    granted: ChangeFilter,
}

impl Client {
    /// Subscribes to changes, and waits until the subscription is in force.
    ///
    /// ```no_run
    /// # async fn example(client: mcp_driver::Client) -> Result<(), mcp_driver::Error> {
    /// use mcp_driver::types::{Change, ChangeFilter};
    ///
    /// let mut changes = client.subscribe(ChangeFilter::lists()).await?;
    /// while let Some(change) = changes.next().await {
    ///     if matches!(change?, Change::Tools | Change::Gap) {
    ///         println!("{} tools", client.list_tools().await?.tools.len());
    ///     }
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// If the server cannot be reached or refuses the subscription, or the client is closed.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future unsubscribes.
    #[doc(alias = "subscriptions/listen", alias = "resources/subscribe")]
    pub async fn subscribe(&self, filter: ChangeFilter) -> Result<Subscription, Error> {
        let mut ticket = Ticket::issue(self.shared(), Slot::default(), |session, now| {
            Ok(session.subscribe(now, filter))
        })?;
        match poll_fn(|cx| ticket.poll(cx)).await {
            Next::Update(Update::Subscribed(granted)) => {
                Ok(Subscription { ticket: Some(ticket), granted })
            }
            Next::End(Err(error)) => Err(error),
            _ => Err(Error::new(ErrorKind::Protocol, "the subscription was never acknowledged")),
        }
    }
}

impl Subscription {
    /// The part of the filter that the server agreed to announce.
    pub fn granted(&self) -> &ChangeFilter {
        &self.granted
    }

    /// The next change. An error is the last item, and says why the subscription ended.
    ///
    /// # Cancel safety
    ///
    /// No change is lost if the future is dropped.
    pub async fn next(&mut self) -> Option<Result<Change, Error>> {
        poll_fn(|cx| self.poll_next(cx)).await
    }

    /// The same as [`Self::next`], to make a stream of with any crate's `poll_fn`.
    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Change, Error>>> {
        while let Some(ticket) = &mut self.ticket {
            match ready!(ticket.poll(cx)) {
                Next::Update(Update::Changed(change)) => return Poll::Ready(Some(Ok(change))),
                Next::Update(_) => {}
                Next::End(outcome) => {
                    self.ticket = None;
                    return Poll::Ready(outcome.err().map(Err));
                }
            }
        }
        Poll::Ready(None)
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").field("granted", &self.granted).finish_non_exhaustive()
    }
}
