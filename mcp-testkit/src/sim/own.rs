//! A user's own server, and how far its handlers get.

use std::sync::Arc;

use mcp_driver::{Server, internal::HandlerStage};
use mcp_proto::Object;
use mcp_session::Time;

use super::{built_in::TOOLS, world::World};
use crate::{
    Timeline,
    tally::{Target, count},
};

pub(super) struct Own(Box<dyn FnMut() -> Server>);

impl Own {
    pub(super) fn new(world: &World, make: Box<dyn FnMut() -> Server>) -> Self {
        let (checker, may_panic) = (world.checker.clone(), world.setup.handlers_may_panic);
        world.executor.watch_handlers(Arc::new(move |elapsed, request, stage| {
            let target = Target::of(request.method(), request.params());
            let (verb, begins, ends) = match stage {
                HandlerStage::Begins => ("begins", true, false),
                HandlerStage::Returns => ("returns", false, true),
                HandlerStage::Panics => ("panics", false, may_panic),
            };
            checker.note(Time::ZERO + elapsed, format_args!("the handler of {target} {verb}"));
            count(|counts| {
                let runs = counts.runs(&target);
                runs.began += u64::from(begins);
                runs.ended += u64::from(ends);
                runs.is_served = true;
            });
        }));
        Self(make)
    }

    /// The server of a new process.
    pub(super) fn server(&mut self) -> Server {
        let server = self.0();
        for tool in server.tool_names().into_iter().map(Target::tool) {
            count(|counts| counts.runs(&tool).is_served = true);
        }
        server
    }

    pub(super) fn note_call(&self, method: &str, params: &Object) {
        let target = Target::of(method, params);
        // A script that was given no requests calls the built-in server's tools.
        let is_named = target.is_tool() && !TOOLS.contains(&&*target.name);
        count(|counts| {
            let runs = counts.runs(&target);
            (runs.calls, runs.is_named) = (runs.calls + 1, is_named);
        });
    }

    pub(super) fn note_end(&self, timeline: Timeline) {
        count(|counts| counts.timeline = timeline);
    }
}
