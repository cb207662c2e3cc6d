//! One call: what it sends, and whether it may be sent again.

use alloc::{borrow::Cow, boxed::Box, sync::Arc};

use mcp_proto::{
    Charge, Frame, Object, SKILLS_EXTENSION, Stamp, Version, method,
    types::{ClientCapabilities, ServerCapabilities},
};

use super::{clock::Clock, pages::Pages, task::FollowedTask};
use crate::{CallId, Delivery, ExchangeId, Time, client::options::CallOptions};

/// Who is told how a call ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::client) enum Owner {
    User,
    Subscription(CallId),
    Health,
    /// The tool calls that wait for a tool listing.
    Relisting,
    /// The call cancels an unwanted task, which has been tried in vain this often.
    Orphan(u8),
    Nobody,
}

/// What a call does with its turn on the link, and with a result.
#[derive(Debug)]
pub(in crate::client) enum Kind {
    /// It sends nothing, and ends when the server is ready.
    Connect,
    /// It ends when it has been handed to the link.
    Notification,
    /// It ends with the first result.
    Single,
    /// It follows input rounds, and a task unless it is to detach.
    Request { detach: bool },
    /// It follows the pages of a list.
    List(Box<Pages>),
    /// It polls a task until that has ended.
    Task(Box<FollowedTask>),
}

impl Kind {
    pub(in crate::client) fn request(method: &str, options: &CallOptions) -> Self {
        let of_skills = method::skills_list_member(method).filter(|_| options.needs_skills);
        match method::list_member(method).or(of_skills) {
            _ if options.single_exchange => Self::Single,
            Some(member) => Self::List(Box::new(Pages::new(member))),
            None => Self::Request { detach: options.detach },
        }
    }

    pub(in crate::client) fn join(now: Time, params: &Object, options: &CallOptions) -> Self {
        match options.single_exchange || options.detach {
            true => Self::Single,
            false => Self::Task(Box::new(FollowedTask::joined(now, params.clone()))),
        }
    }
}

/// Where a call is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::client) enum Place {
    /// It waits for its turn on the link.
    Queued,
    /// It waits to be queued at this time.
    Asleep(Time),
    /// It waits for the server's answer.
    Sent(ExchangeId),
    /// It waits for the owner's answers, or for a tool listing.
    Held,
}

/// Whether the tools were listed for a call's sake, which is done at most once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Relisted {
    No,
    Waiting,
    Yes,
}

#[derive(Debug)]
pub(in crate::client) struct Call {
    pub(in crate::client) owner: Owner,
    pub(super) kind: Kind,
    pub(super) request: Arc<(Cow<'static, str>, Object)>,
    /// Parameters of the next attempt alone: a cursor, or answers.
    pub(super) additions: Object,
    pub(super) clock: Clock,
    /// The worst that its finished exchanges may have done.
    pub(super) delivery: Delivery,
    pub(super) repeatable: bool,
    pub(super) capabilities: Option<Box<ClientCapabilities>>,
    pub(super) emits_progress: bool,
    pub(super) needs_skills: bool,
    pub(super) last_progress: f64,
    pub(super) resends: u8,
    pub(super) relisted: Relisted,
    pub(super) rounds: u32,
    /// For what it keeps of its results while it goes on.
    pub(super) charge: Option<Box<Charge>>,
    /// Only the table changes this and `timer`, since it indexes both.
    pub(super) place: Place,
    pub(super) timer: Time,
}

impl Call {
    pub(in crate::client) fn new(
        owner: Owner,
        kind: Kind,
        method: &str,
        params: Object,
        clock: Clock,
    ) -> Self {
        Self {
            owner,
            kind,
            request: Arc::new((method::kept(method), params)),
            additions: Object::new(),
            clock,
            delivery: Delivery::NotSent,
            repeatable: false,
            capabilities: None,
            emits_progress: false,
            needs_skills: false,
            last_progress: f64::NEG_INFINITY,
            resends: 0,
            relisted: Relisted::No,
            rounds: 0,
            charge: None,
            place: Place::Held,
            timer: Time::NEVER,
        }
    }

    pub(in crate::client) fn method(&self) -> &str {
        &self.request.0
    }

    pub(in crate::client) fn params(&self) -> &Object {
        &self.request.1
    }

    /// Where it is, or where it was when it ended.
    pub(in crate::client) fn place(&self) -> Place {
        self.place
    }

    pub(in crate::client) fn is_sent(&self) -> bool {
        matches!(self.place, Place::Sent(_))
    }

    pub(in crate::client) fn is_queued(&self) -> bool {
        self.place == Place::Queued
    }

    pub(in crate::client) fn is_connect(&self) -> bool {
        matches!(self.kind, Kind::Connect)
    }

    pub(in crate::client) fn is_overdue(&self, now: Time) -> bool {
        self.clock.due() <= now
    }

    pub(in crate::client) fn task(&self) -> Option<&FollowedTask> {
        if let Kind::Task(task) = &self.kind { Some(task) } else { None }
    }

    /// What it can answer, if that differs from what the client can.
    pub(in crate::client) fn capabilities(&self) -> Option<&ClientCapabilities> {
        self.capabilities.as_deref()
    }

    /// How many input rounds it has begun.
    pub(in crate::client) fn rounds(&self) -> u32 {
        self.rounds
    }

    /// For a method of the Skills extension, says what a server has failed to declare.
    pub(super) fn undeclared(&self, server: &ServerCapabilities) -> Option<&'static str> {
        let settings = server.extensions.as_ref().and_then(|it| it.get(SKILLS_EXTENSION));
        match settings.map(|it| it["directoryRead"].as_bool()) {
            None => Some("the server does not declare the Skills extension"),
            Some(None | Some(false)) if self.method() == method::READ_DIRECTORY => {
                Some("the server's Skills extension does not declare `directoryRead`")
            }
            Some(_) => None,
        }
    }

    /// Its request, as the exchange `id`.
    pub(super) fn request_frame(&self, id: ExchangeId, version: Version, stamp: &Stamp) -> Frame {
        let (id, request) = (id.0.into(), self.request_in(version));
        let frame = match self.emits_progress || self.method() == method::CALL_TOOL {
            true => Frame::call_with_progress(&id, request, &self.additions, stamp),
            false => Frame::call(Some(&id), request, &self.additions, stamp),
        };
        frame.in_version(version)
    }

    /// Its notification, unless the revision has no such thing.
    pub(super) fn notification_frame(&self, version: Version) -> Option<Frame> {
        let is_obsolete = version.is_modern() && self.method() == method::ROOTS_CHANGED;
        let frame = Frame::call(None, self.request_in(version), &Object::new(), &Stamp::default());
        (!is_obsolete).then(|| frame.in_version(version))
    }

    fn request_in(&self, version: Version) -> Arc<(Cow<'static, str>, Object)> {
        match self.method() {
            method::PING if version.is_modern() => {
                Arc::new((method::DISCOVER.into(), self.params().clone()))
            }
            method::COMPLETE => {
                let mut params = self.params().clone();
                version.fit_params(method::COMPLETE, &mut params);
                Arc::new((method::COMPLETE.into(), params))
            }
            _ => self.request.clone(),
        }
    }

    /// How often in a row it may be sent again after a failure with this delivery.
    pub(super) fn max_resends(&self, delivery: Delivery) -> u8 {
        match delivery {
            _ if self.owner != Owner::User => 0,
            Delivery::NotSent => 3,
            Delivery::Refused => 1,
            Delivery::MaybeExecuted => {
                u8::from(self.repeatable || self.needs_skills || only_reads(self.method()))
            }
        }
    }
}

fn only_reads(method: &str) -> bool {
    use method::*;
    // A server must ignore answers that it has had already, so an update is harmless too.
    list_member(method).is_some()
        || matches!(
            method,
            DISCOVER | PING | READ_RESOURCE | GET_PROMPT | COMPLETE | GET_TASK | UPDATE_TASK
        )
}
