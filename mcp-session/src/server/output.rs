//! Where the parts of a session put what they decide.

use alloc::{boxed::Box, collections::VecDeque, format, sync::Arc};

use mcp_proto::{Charge, Frame, Object, RpcError, Shortage, Stamp, Version};

use super::{
    event::Event,
    observer::Observer,
    options::Options,
    outbox::{Outbox, ReplyTo},
    request::{Request, lost_reply},
};

/// A session's transmits and events, with the settings that shape them.
#[derive(Debug)]
pub(super) struct Output {
    pub(super) options: Arc<Options>,
    pub(super) outbox: Outbox,
    pub(super) events: VecDeque<Event>,
    /// For the notifications among the events.
    pub(super) notified: Option<Charge>,
    pub(super) observer: Option<Box<Observer>>,
}

impl Output {
    /// Ends a request, fitting the outcome to the request's revision.
    pub(super) fn respond(
        &mut self,
        to: &ReplyTo,
        request: &Request,
        outcome: Result<Object, RpcError>,
    ) {
        match outcome {
            Ok(mut result) => {
                request.version.fit_result(&request.method, &mut result);
                self.send_result(to, request.version, &result);
            }
            Err(mut error) => {
                request.version.fit_error(&mut error);
                self.note_ending(|policy| policy.rpc_error(&error));
                self.send(to, Frame::error(Some(&to.id), error).in_version(request.version));
            }
        }
    }

    /// Ends a request with a result that fits its revision already.
    pub(super) fn send_result(&mut self, to: &ReplyTo, version: Version, result: &Object) {
        self.note_ending(|policy| policy.result(result));
        let plain = Stamp::default();
        let stamp = if version.is_modern() { &self.options.stamp } else { &plain };
        self.send(to, Frame::result(&to.id, result, stamp).in_version(version));
    }

    /// Turns a request away before it has run, for want of memory.
    pub(super) fn refuse(&mut self, to: &ReplyTo, version: Version, shortage: Shortage) {
        let error = RpcError::invalid_request(format!("the request {shortage}"));
        self.note_ending(|policy| policy.rpc_error(&error));
        self.observe_end(to.serial);
        let encode = if shortage.may_pass() { Frame::busy } else { Frame::error };
        self.outbox.settle(to.via, to.batch, Some(encode(Some(&to.id), error).in_version(version)));
    }

    pub(super) fn send(&mut self, to: &ReplyTo, mut response: Frame) {
        if let Err(shortage) = self.outbox.affords(&response, 1 + usize::from(to.batch.is_some())) {
            let error = lost_reply(shortage);
            self.note_ending(|policy| policy.rpc_error(&error));
            let error = Frame::error(Some(&to.id), error);
            response = response.version().into_iter().fold(error, Frame::in_version);
        }
        self.observe_end(to.serial);
        self.outbox.settle(to.via, to.batch, Some(response));
    }
}
