//! A user's own server, and how far its handlers get.

use std::sync::Arc;

use mcp_driver::{Server, internal::HandlerStage};
use mcp_proto::Object;
use mcp_session::Time;

use super::{scenario::Origin, world::World};
use crate::{
    Timeline,
    tally::{Target, count},
};

pub(super) struct Own {
    make: Box<dyn FnMut() -> Server>,
    /// The number of each call, and what it was for.
    called: Vec<(u64, Target)>,
}

impl Own {
    pub(super) fn new(world: &World, make: Box<dyn FnMut() -> Server>) -> Self {
        let (checker, may_panic) = (world.checker.clone(), world.setup.handlers_may_panic);
        world.executor.watch_handlers(Arc::new(move |elapsed, request, stage, is_cancelled| {
            let target = Target::of(request.method(), request.params());
            let (verb, begins, ends) = match stage {
                HandlerStage::Begins => ("begins", true, false),
                // A handler that is stuck may still watch for a cancellation.
                HandlerStage::Returns if is_cancelled => ("returns once cancelled", false, false),
                HandlerStage::Returns => ("returns", false, true),
                HandlerStage::Panics => ("panics", false, may_panic && !is_cancelled),
            };
            checker.note(Time::ZERO + elapsed, format_args!("the handler of {target} {verb}"));
            count(|counts| {
                let runs = counts.runs(&target);
                runs.began += u64::from(begins);
                runs.ended += u64::from(ends);
                runs.is_served = true;
            });
        }));
        Self { make, called: Vec::new() }
    }

    /// The server of a new process.
    pub(super) fn server(&mut self) -> Server {
        let server = (self.make)();
        for tool in server.tool_names().into_iter().map(Target::tool) {
            count(|counts| counts.runs(&tool).is_served = true);
        }
        server
    }

    pub(super) fn note_call(&mut self, call: u64, method: &str, params: &Object, origin: Origin) {
        let target = Target::of(method, params);
        count(|counts| {
            let runs = counts.runs(&target);
            runs.calls += 1;
            runs.is_named |= matches!(origin, Origin::User);
        });
        self.called.push((call, target));
    }

    pub(super) fn note_end(&self, has_succeeded: impl Fn(u64) -> bool, timeline: Timeline) {
        count(|counts| {
            // A tool's refusal is a result too.
            for (call, target) in self.called.iter().filter(|it| !it.1.is_tool()) {
                counts.runs(target).has_succeeded |= has_succeeded(*call);
            }
            counts.timeline = timeline;
        });
    }
}
