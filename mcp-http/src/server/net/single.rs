//! Running the session of one modern request.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Waker},
};

use mcp_driver::Connection;

use super::{endpoint::Endpoint, shared_link::SharedLink};
use crate::server::machine::{Reply, ReplyId, Spare};

/// A link for modern requests, one at a time, with its session.
pub(super) struct Single {
    pub(super) spare: Spare<Arc<SharedLink>>,
    connection: Connection,
}

/// Where a [`Single`] waits for the next request of an HTTP connection.
pub(super) type Resting = Option<Box<Single>>;

impl Single {
    /// Runs the request that `link` holds as far as it goes without waiting, and gives the first part
    /// of its response if there is one. Most calls end at once, and then need no task and no timer.
    pub(super) fn run(
        endpoint: &Arc<Endpoint>,
        link: &Arc<SharedLink>,
        id: ReplyId,
        resting: &mut Resting,
    ) -> Option<Reply> {
        let mut single = match resting.take_if(|it| Arc::ptr_eq(&it.spare.link, link)) {
            Some(mut single) => {
                single.connection.resume();
                single
            }
            None => {
                Box::new(Self { spare: link.spare(), connection: endpoint.connect(link).eager() })
            }
        };
        let _ = Pin::new(&mut single.connection).poll(&mut Context::from_waker(Waker::noop()));
        let (first, is_renewed) = link.act(|link, now| {
            let first = link.poll_reply(now, id);
            let is_renewed = matches!(first, Some(Reply::Whole(_))) && link.renew();
            (first, is_renewed)
        });
        if !matches!(first, Some(Reply::Whole(_))) {
            endpoint.spawn(single.spare.link, single.connection);
        } else if is_renewed && single.connection.renew() {
            *resting = Some(single);
        }
        first
    }
}
