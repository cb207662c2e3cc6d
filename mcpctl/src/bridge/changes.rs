//! Passing on what the server says outside any call.

use std::sync::Arc;

use mcp_driver::{
    Client, Event, Events, Json, Printable, Server,
    internal::{Latch, Mutex},
    types::{Change, ChangeFilter},
};
use mcp_proto::method;

use crate::{output::note, settings::FLAGS};

/// The bridge's subscriptions at the server.
#[derive(Clone)]
pub(super) struct Changes {
    client: Client,
    /// Each that is being set up has a latch, which is set when it is in force or no longer wanted.
    starting: Arc<Mutex<Vec<Arc<Latch<()>>>>>,
}

struct Starting(Arc<Latch<()>>);

impl Drop for Starting {
    fn drop(&mut self) {
        self.0.set(());
    }
}

impl Changes {
    pub(super) fn new(client: &Client) -> Self {
        Self { client: client.clone(), starting: Arc::default() }
    }

    /// Announces these changes for as long as the future runs.
    pub(super) fn follow(
        &self,
        server: Server,
        wanted: Vec<Change>,
    ) -> impl Future<Output = ()> + use<> {
        let filter = match &wanted[..] {
            [Change::Resource(uri)] => ChangeFilter::new().uris(vec![uri.clone()]),
            _ => ChangeFilter::lists(),
        };
        let (client, starting) = (self.client.clone(), Starting(Arc::default()));
        let mut all = self.starting.lock();
        all.retain(|latch| latch.get().is_none());
        all.push(starting.0.clone());
        async move {
            let subscribed = client.subscribe(filter).await;
            drop(starting);
            let mut subscription = match subscribed {
                Ok(subscription) => subscription,
                Err(error) => {
                    return note(format_args!(
                        "cannot subscribe: {}",
                        FLAGS.reword_error(error).summary()
                    ));
                }
            };
            while let Some(Ok(change)) = subscription.next().await {
                match change {
                    Change::Gap => wanted.iter().for_each(|it| server.announce(it.clone())),
                    change => server.announce(change),
                }
            }
        }
    }

    /// Waits for the subscriptions made so far, so that a change which a call causes is not missed.
    pub(super) async fn in_force(&self) {
        let starting = self.starting.lock().clone();
        for latch in starting {
            latch.wait().await;
        }
    }
}

/// Gives logs and custom notifications to the only client. They name no call, so where there may be
/// several clients a log goes to stderr instead. It ends when the server has been closed.
pub(super) async fn pass_notices(events: &mut Events, only_client: Option<&Server>) {
    while let Some(event) = events.next().await {
        match (event, only_client) {
            (Event::Log(log), Some(server)) => server.broadcast(method::LOG, log.into()),
            (Event::Log(log), None) => {
                let text = Json::from(log).to_string();
                note(format_args!("the server logs {}", Printable::line(&text)));
            }
            (Event::Notification(it), Some(server)) if Change::from_notification(&it).is_none() => {
                server.broadcast(&it.method, it.params);
            }
            (Event::Down(error), _) => {
                note(format_args!("the server is down: {}", FLAGS.reword_error(error).summary()))
            }
            _ => {}
        }
    }
}
