//! Following a task to its end.

use alloc::{collections::BTreeSet, format, string::String};
use core::time::Duration;

use mcp_proto::{
    Json, Object,
    types::{Task, TaskStatus},
};

use crate::{
    Cancellation, Canceller, Error, ErrorKind, Time,
    telemetry::{context_of, put_context},
};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);
/// However eager the server says it is to be polled.
const MIN_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Debug)]
pub(in crate::client) struct FollowedTask {
    /// What each request about it carries.
    params: Object,
    since: Time,
    /// Whether the caller named the task, and so can come back to it.
    pub(in crate::client) is_joined: bool,
    /// Whether the server has said that it has ended, or has said nonsense about it.
    pub(in crate::client) is_over: bool,
    /// A poll repeats the questions that are still open, and nobody should be asked twice.
    asked: BTreeSet<String>,
}

/// What to do after a look at the task.
pub(super) enum TaskStep {
    End(Result<Object, Error>),
    Ask(Object),
    Poll(Duration),
}

impl FollowedTask {
    /// A task that a tool call has started. The requests about it stay in the trace of that `call`.
    pub(super) fn started(now: Time, id: Json, call: &Object) -> Self {
        let mut params = Object::new().with("taskId", id);
        put_context(&mut params, &context_of(call));
        Self { is_joined: false, ..Self::joined(now, params) }
    }

    pub(super) fn joined(now: Time, params: Object) -> Self {
        Self { params, since: now, is_joined: true, is_over: false, asked: BTreeSet::new() }
    }

    /// Reads a task, and also says when it expires. A task that was just `created` has no details.
    pub(super) fn observe(&mut self, task: Object, created: bool) -> (TaskStep, Time) {
        let (step, expiry) = self.read(task, created);
        self.is_over = matches!(step, TaskStep::End(_));
        (step, expiry)
    }

    fn read(&mut self, task: Object, created: bool) -> (TaskStep, Time) {
        let wrong =
            |what| Error::new(ErrorKind::Protocol, format!("the server's task is wrong: {what}"));
        let task = match Task::try_from(Json::from(task)) {
            Ok(task) => task,
            Err(shape) => return (TaskStep::End(Err(wrong(format!("{shape}")))), Time::NEVER),
        };
        let expiry = task.ttl_ms.map_or(Time::NEVER, |ttl| self.since + Duration::from_millis(ttl));
        let interval = task.poll_interval_ms.map_or(DEFAULT_INTERVAL, Duration::from_millis);
        let questions = task.input_requests.unwrap_or_default().into_iter();
        let fresh: Object =
            questions.filter(|(key, _)| self.asked.insert((**key).into())).collect();

        let step = match (task.status, task.result, task.error) {
            (TaskStatus::Completed, Some(result), _) => TaskStep::End(Ok(result)),
            (TaskStatus::Failed, _, Some(error)) => TaskStep::End(Err(error.into())),
            (TaskStatus::Cancelled, ..) => {
                let reason = task.status_message.unwrap_or_else(|| "the task was cancelled".into());
                TaskStep::End(Err(Cancellation::new(Canceller::Server, reason).into()))
            }
            _ if !fresh.is_empty() => TaskStep::Ask(fresh),
            (TaskStatus::Working, ..) => TaskStep::Poll(interval.max(MIN_INTERVAL)),
            _ if created => TaskStep::Poll(Duration::ZERO),
            (status, ..) if status.is_final() => {
                TaskStep::End(Err(wrong(format!("it is {} but has no outcome", status.as_str()))))
            }
            _ => TaskStep::Poll(interval.max(MIN_INTERVAL)),
        };
        (step, expiry)
    }

    /// The bytes that it takes on the heap. Its parameters are also in a request and its frame.
    pub(super) fn weight(&self) -> usize {
        3 * self.params.weight() + self.asked.iter().map(|key| key.len() + 64).sum::<usize>()
    }

    pub(in crate::client) fn has_id(&self, task_id: &str) -> bool {
        self.params["taskId"] == task_id
    }

    pub(in crate::client) fn params(&self) -> Object {
        self.params.clone()
    }
}
