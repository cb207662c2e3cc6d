//! A task as data, so that any store can keep it and any replica can go on with it.

use alloc::{
    format,
    string::{String, ToString},
    sync::Arc,
};
use core::{cmp::Reverse, time::Duration};

use mcp_proto::{
    Charge, Json, Object, RpcError, Share, Version, method,
    types::{Task, TaskStatus},
};

use super::{date::iso_8601, lease::Lease};
use crate::{
    Time,
    server::{
        event::Outcome,
        inputs::{Inputs, responses, weight},
        options::Options,
        request::{Request, lost_reply},
    },
};

const FORMAT: u64 = 1;
/// What a record costs besides its values.
const RECORD: usize = 1024;

/// Everything about one task: its call, its answers so far and where it stands. Once it has ended,
/// it keeps its outcome and the name of its tool, but no longer its arguments and answers.
///
/// A store keeps it under [`Self::id`] until [`Self::expires`]. One that is not in memory keeps
/// [`Self::to_json`], which has a format version and which later releases will read.
#[derive(Clone, Debug, PartialEq)]
pub struct TaskRecord {
    /// The large parts are shared, since each look at a task copies its record.
    task: Arc<Task>,
    expires: Time,
    revision: u64,
    request: Arc<Request>,
    inputs: Arc<Inputs>,
    rounds: u64,
    /// For each open question, by the key that the client sees: its own key and its digest.
    asked: Object,
    /// Only while it is working. An earlier release skips this when it reads a record, and leaves it out
    /// when it writes one, so a task whose handler it runs has none.
    lease: Option<Lease>,
}

/// How far a task has got. It grows with each change that a client can see, and not with a renewal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stage {
    is_final: bool,
    rounds: u64,
    open_questions: Reverse<usize>,
}

impl Stage {
    pub(super) const FINAL: Self = Self { is_final: true, rounds: 0, open_questions: Reverse(0) };

    pub(super) fn is_final(self) -> bool {
        self.is_final
    }
}

impl TaskRecord {
    /// A task that is working on `request`. Its `id` must be unguessable.
    pub fn new(
        now: Time,
        id: String,
        options: &Options,
        request: Arc<Request>,
        mut inputs: Inputs,
    ) -> Self {
        // The task's own run asks whatever it needs.
        inputs.wanted.clear();
        let millis = |duration: Duration| u64::try_from(duration.as_millis()).ok();
        let mut task = Task::new(id, TaskStatus::Working)
            .created_at(iso_8601(now))
            .last_updated_at(iso_8601(now));
        task.ttl_ms = millis(options.task_ttl);
        task.poll_interval_ms = millis(options.task_poll_interval);
        if task.ttl_ms.is_none() {
            task.extra.insert("ttlMs", ());
        }
        Self {
            task: Arc::new(task),
            expires: now + options.task_ttl,
            revision: 0,
            request,
            inputs: Arc::new(inputs),
            rounds: 0,
            asked: Object::new(),
            lease: Lease::new(now, options.task_lease),
        }
    }

    /// The task's id.
    pub fn id(&self) -> &str {
        &self.task.task_id
    }

    /// When a store may forget it, counted from the Unix epoch.
    pub fn expires(&self) -> Time {
        self.expires
    }

    /// A number that grows with each change, for a store to compare before it writes. The renewal of
    /// a running task's lease is such a change.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// The task as its client sees it.
    pub fn task(&self) -> &Task {
        &self.task
    }

    /// The call that it runs. Once the task has ended, only its `name` and a small `_meta` are left.
    pub fn request(&self) -> &Arc<Request> {
        &self.request
    }

    /// The answers that its handler runs with.
    pub fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    /// Whether the sender of `request` may know of it. Others are told that there is no such task.
    pub fn is_visible_to(&self, now: Time, request: &Request) -> bool {
        now < self.expires && request.principal() == self.request.principal()
    }

    /// Takes the outcome of a run of its handler, unless it has ended meanwhile.
    pub fn finish(&mut self, now: Time, options: &Options, outcome: Outcome) {
        if self.task.status != TaskStatus::Working {
            return;
        }
        let working = self.clone();
        self.take_outcome(now, options, outcome);
        if let Err(excess) = self.check_size(options) {
            *self = working;
            let error = RpcError::internal(format!("the task has run, but its outcome {excess}"));
            self.take_outcome(now, options, Outcome::Error(error));
        }
    }

    /// Whether its store takes a record of this size. The error's text follows a subject.
    pub(super) fn check_size(&self, options: &Options) -> Result<(), String> {
        let most = options.max_task_size;
        let size = if most == usize::MAX { 0 } else { self.to_json().to_string().len() };
        if size <= most {
            return Ok(());
        }
        Err(format!(
            "makes a record of {size} bytes, and the task store keeps at most {most}; raise its \
             `max_task_size`"
        ))
    }

    fn take_outcome(&mut self, now: Time, options: &Options, outcome: Outcome) {
        let version = self.request.version;
        let mut error = match self.afford(options, outcome) {
            Outcome::Result(mut result) => {
                version.fit_result(method::CALL_TOOL, &mut result);
                Arc::make_mut(&mut self.task).result = Some(result);
                return self.enter(now, TaskStatus::Completed);
            }
            Outcome::Ask(inputs)
                if self.rounds < options.max_rounds.into() && !inputs.wanted.is_empty() =>
            {
                return self.ask(now, inputs);
            }
            Outcome::Ask(_) => {
                RpcError::internal("too many input rounds; raise the server's `max_rounds`")
            }
            Outcome::Task(_) => RpcError::internal("a task cannot start another"),
            Outcome::Error(error) => error,
        };
        version.fit_error(&mut error);
        let task = Arc::make_mut(&mut self.task);
        (task.status_message, task.error) = (Some(error.message.clone()), Some(error));
        self.enter(now, TaskStatus::Failed);
    }

    /// The outcome, or an error if there is no memory to keep it in. Its task has run, so a client that
    /// is within its share may go past that once. Its later tasks are then refused before they run.
    fn afford(&self, options: &Options, outcome: Outcome) -> Outcome {
        self.request.release_reply();
        let weight = outcome.weight();
        let is_excused = || {
            weight < Charge::STEP
                || (weight <= options.memory_budget.size() / 8
                    && self.request.share().is_some_and(Share::has_room_to_keep))
        };
        match self.request.charge.kept_sibling().grow(weight) {
            Err(shortage) if !is_excused() => Outcome::Error(lost_reply(shortage)),
            _ => outcome,
        }
    }

    /// Takes the answers in a `tasks/update`. True if they were the last: run the handler again.
    ///
    /// # Errors
    ///
    /// If `inputResponses` is not an object of objects, or there is no memory for the answers.
    pub fn answer(&mut self, now: Time, update: &Request) -> Result<bool, RpcError> {
        let before = self.asked.len();
        let answers = responses(&update.params)?;
        let wanted = answers.iter().filter(|(key, _)| self.asked.has(key));
        let refuse = |shortage| RpcError::invalid_request(format!("the answer {shortage}"));
        self.request.charge.grow(wanted.map(|(key, it)| weight(key, it)).sum()).map_err(refuse)?;
        for (key, result) in answers {
            if let Some(asked) = self.asked.remove(key) {
                Arc::make_mut(&mut self.task).input_requests.get_or_insert_default().remove(key);
                let text = |index: usize| asked[index].as_str().map(String::from);
                Arc::make_mut(&mut self.inputs).record(
                    text(0).unwrap_or_default(),
                    text(1),
                    result.clone(),
                );
            }
        }
        if self.asked.len() == before {
            return Ok(false);
        }
        let complete = self.asked.is_empty();
        self.enter(now, if complete { TaskStatus::Working } else { TaskStatus::InputRequired });
        Ok(complete)
    }

    /// Ends it as cancelled, unless it has ended.
    pub fn cancel(&mut self, now: Time) {
        if !self.task.status.is_final() {
            self.enter(now, TaskStatus::Cancelled);
        }
    }

    /// Makes the change that a client's request about it asks for, if any. After an error, the
    /// record is not to be stored.
    pub(super) fn serve(
        &mut self,
        now: Time,
        options: &Options,
        request: &Request,
    ) -> Result<(), RpcError> {
        match request.method() {
            method::UPDATE_TASK => {
                let (revision, is_last) = (self.revision, self.answer(now, request)?);
                if self.revision != revision {
                    let refuse = |excess| RpcError::invalid_request(format!("the answer {excess}"));
                    self.check_size(options).map_err(refuse)?;
                }
                // Whoever takes the last answer runs the handler.
                if is_last {
                    self.pay_for_run(request)?;
                    self.lease = Lease::new(now, options.task_lease);
                }
            }
            method::CANCEL_TASK => self.cancel(now),
            _ => {}
        }
        Ok(())
    }

    /// Nobody pays for a record that was read from its stored form, so whoever resumes it does.
    fn pay_for_run(&mut self, update: &Request) -> Result<(), RpcError> {
        let old = &self.request;
        if old.share().is_some() {
            return Ok(());
        }
        let charge = update.charge.sibling();
        let weight = charge.with_copy(RECORD + old.params.weight() + self.inputs.weight());
        let refuse = |shortage| RpcError::invalid_request(format!("the task to resume {shortage}"));
        charge.grow(weight).map_err(refuse)?;
        let mut request = Request::new(
            old.method.clone(),
            old.params.clone(),
            old.version,
            old.principal.clone(),
        );
        request.charge = charge;
        self.request = Arc::new(request);
        Ok(())
    }

    pub(super) fn stage(&self) -> Stage {
        if self.task.status.is_final() {
            return Stage::FINAL;
        }
        Stage { is_final: false, rounds: self.rounds, open_questions: Reverse(self.asked.len()) }
    }

    pub(super) fn lease(&self) -> Option<Lease> {
        self.lease
    }

    /// Renews its lease, if that is due. The revision grows, so that a verdict on the old one conflicts.
    pub(super) fn renew(&mut self, now: Time) {
        if let Some(lease) = self.lease.filter(|it| it.due() <= now) {
            self.lease = lease.renewed_at(now);
            self.revision += 1;
        }
    }

    fn ask(&mut self, now: Time, mut inputs: Inputs) {
        self.rounds += 1;
        for question in core::mem::take(&mut inputs.wanted) {
            // A client takes a key that it has seen for a question that it has answered.
            let key = format!("{}:{}", self.rounds, question.key);
            self.request.charge.force(weight(&key, &question.params));
            Arc::make_mut(&mut self.task)
                .input_requests
                .get_or_insert_default()
                .insert(key.clone(), question.to_request(self.request.version));
            self.asked.insert(key, [question.key, question.digest].into_iter().collect::<Json>());
        }
        self.inputs = Arc::new(inputs);
        self.enter(now, TaskStatus::InputRequired);
    }

    fn enter(&mut self, now: Time, status: TaskStatus) {
        let task = Arc::make_mut(&mut self.task);
        if status != TaskStatus::InputRequired {
            (task.input_requests, self.asked) = (None, Object::new());
        }
        (task.status, task.last_updated_at) = (status, iso_8601(now));
        self.revision += 1;
        self.lease = None;
        if self.task.status.is_final() {
            self.keep_only_outcome();
        }
    }

    fn keep_only_outcome(&mut self) {
        let old = &self.request;
        let light =
            |key| Some((key, old.params.get(key).filter(|it| it.weight() < Charge::STEP)?.clone()));
        let (params, principal) =
            (["name", "_meta"].into_iter().filter_map(light).collect(), old.principal.clone());
        let mut request = Request::new(old.method.clone(), params, old.version, principal);
        request.charge = old.charge.kept_sibling();
        request.charge.force(RECORD + request.params.weight() + self.task.weight());
        (self.request, self.inputs) = (Arc::new(request), Arc::default());
    }

    /// The record in the form to store.
    pub fn to_json(&self) -> Json {
        let request = &self.request;
        let mut record = Object::new()
            .with("format", FORMAT)
            .with("task", self.task().clone())
            .with("expiresMs", u64::try_from(self.expires.since(Time::ZERO).as_millis()).ok())
            .with("revision", self.revision)
            .with("method", request.method())
            .with("params", request.params.clone())
            .with("version", request.version.as_str())
            .with("principal", request.principal())
            .with("answers", self.inputs.save())
            .with("rounds", self.rounds)
            .with("asked", self.asked.clone());
        self.lease.inspect(|lease| record.insert("lease", lease.to_json()));
        record.into()
    }

    /// Reads a stored record.
    ///
    /// # Errors
    ///
    /// If it is damaged, or in the format of a later release.
    pub fn from_json(json: &Json) -> Result<Self, RpcError> {
        let read = || {
            let request = Request::new(
                json["method"].as_str()?,
                json["params"].as_object()?.clone(),
                Version::parse(json["version"].as_str()?)?,
                json["principal"].as_str().map(Into::into),
            );
            Some(Self {
                task: Arc::new(json["task"].clone().try_into().ok()?),
                expires: json["expiresMs"]
                    .as_u64()
                    .map_or(Time::NEVER, |ms| Time::ZERO + Duration::from_millis(ms)),
                revision: json["revision"].as_u64()?,
                request: Arc::new(request),
                inputs: Arc::new(Inputs::restore(&json["answers"])),
                rounds: json["rounds"].as_u64()?,
                asked: json["asked"].as_object()?.clone(),
                lease: Lease::from_json(&json["lease"]),
            })
        };
        match json["format"].as_u64() {
            Some(other) if other != FORMAT => Err(RpcError::internal(format!(
                "the stored task has format {other}, and this release reads {FORMAT}"
            ))),
            format => format
                .and_then(|_| read())
                .ok_or_else(|| RpcError::internal("the stored task is damaged")),
        }
    }
}
