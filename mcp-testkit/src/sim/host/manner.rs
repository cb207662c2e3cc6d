//! The ways in which a user can make one call.

use std::{sync::Arc, time::Duration};

use mcp_driver::{BoxFuture, CallFuture, CancelToken, Client, Started};
use mcp_proto::{
    Json, Object, method,
    types::{ClientCapabilities, TaskStatus},
};
use mcp_session::{Delivery, ErrorKind};

use super::observer::{Observer, Outcome};
use crate::{check::stack::HostFact, watch::CALL};

/// How one call is to be made.
#[derive(Clone)]
pub(super) struct Manner {
    pub(super) observer: Arc<Observer>,
    pub(super) call: u64,
    pub(super) token: CancelToken,
    pub(super) repeatable: bool,
    pub(super) timeout: Option<Duration>,
}

impl Manner {
    fn apply<T>(&self, future: CallFuture<T>) -> CallFuture<T> {
        let (call, world, asked) = (self.call, self.observer.world.clone(), self.observer.clone());
        let mut future = future
            .meta(CALL, call)
            .cancel_on(&self.token)
            .on_progress(move |_| world.record(HostFact::Progress { call }));
        if call.is_multiple_of(2) {
            let form = Object::new().with("form", Object::new());
            let capabilities = match asked.is_built_in {
                true => ClientCapabilities::new().elicitation(form),
                false => ClientCapabilities::new()
                    .elicitation(form.with("url", Object::new()))
                    .sampling(Object::new().with("tools", Object::new()))
                    .roots(Object::new()),
            };
            future = future.on_question(capabilities, move |method, params| {
                asked.clone().answer_any(method.to_string(), params)
            });
        }
        future = if self.repeatable { future.repeatable() } else { future };
        self.timeout.into_iter().fold(future, CallFuture::timeout)
    }

    pub(super) fn make<T: 'static>(
        &self,
        future: CallFuture<T>,
        into: fn(T) -> Object,
    ) -> BoxFuture<'static, Outcome> {
        let future = self.apply(future);
        Box::pin(async move { future.await.map(into) })
    }

    /// Follows a task to its end. Sometimes it then tries to change that end, which must stand.
    async fn join(&self, client: &Client, task: &str) -> Outcome {
        let result = self.apply(client.join_task(task)).await?;
        if self.call.is_multiple_of(2) {
            self.apply(client.update_task(task, Object::new())).await?;
            self.apply(client.cancel_task(task)).await?;
            let status = self.apply(client.get_task(task)).await?.status;
            assert_eq!(status, TaskStatus::Completed, "a task has changed after its end");
        }
        Ok(result.into())
    }

    /// Makes the call through the client's own method for it, if it has one.
    pub(super) fn typed(
        self,
        client: Client,
        method: &str,
        params: Object,
    ) -> BoxFuture<'static, Outcome> {
        let text = |key: &str| params[key].as_str().unwrap_or_default().to_owned();
        let (name, uri, arguments) = (text("name"), text("uri"), params["arguments"].clone());
        let is_plain = params.iter().all(|(key, _)| matches!(key, "name" | "uri" | "arguments"));
        match method {
            method::ROOTS_CHANGED => self.make(client.roots_changed(), |()| Object::new()),
            _ if method.starts_with("notifications/") => {
                self.make(client.notify(method, params), |()| Object::new())
            }
            method::COMPLETE => match Json::from(params.clone()).try_into() {
                Ok(wanted) => {
                    self.make(client.complete(wanted), |it| Object::new().with("completion", it))
                }
                Err(_) => self.make(client.request(method, params), |it| it),
            },
            _ if !is_plain => self.make(client.request(method, params), |it| it),
            method::CALL_TOOL
                if name.ends_with("task")
                    && self.call.is_multiple_of(3)
                    && self.timeout.is_none() =>
            {
                let started = self.apply(client.start_tool(&name, arguments));
                Box::pin(async move {
                    match started.await? {
                        Started::Task(task) => {
                            let joined = self.join(&client, &task.task_id).await;
                            joined.map_err(|it| it.with_delivery(Delivery::MaybeExecuted))
                        }
                        Started::Finished(result) => Ok((*result).into()),
                        _ => Ok(Object::new()),
                    }
                })
            }
            method::CALL_TOOL => self.make(client.call_tool(&name, arguments), Into::into),
            method::GET_PROMPT => self.make(client.get_prompt(&name, arguments), Into::into),
            method::READ_RESOURCE => self.make(client.read_resource(&uri), Into::into),
            method::LIST_TOOLS if self.call.is_multiple_of(3) => {
                self.make(client.list_tools().page(None), Into::into)
            }
            method::LIST_TOOLS => self.make(client.list_tools(), Into::into),
            method::LIST_PROMPTS => self.make(client.list_prompts(), Into::into),
            method::LIST_RESOURCES => self.make(client.list_resources(), Into::into),
            method::LIST_RESOURCE_TEMPLATES => {
                self.make(client.list_resource_templates(), Into::into)
            }
            method::LIST_SKILLS => self.make(client.list_skills(), Into::into),
            method::READ_DIRECTORY => self.make(client.read_directory(&uri), Into::into),
            method::GET_SKILL => Box::pin(async move {
                let skill = self.apply(client.get_skill(&uri)).await?;
                let text = self.apply(client.read_skill(&skill)).await;
                let kind = text.as_ref().err().map(|it| it.kind());
                assert_ne!(kind, Some(ErrorKind::Unverified), "a skill differs from its entry");
                text.map_err(|it| it.with_delivery(Delivery::MaybeExecuted))?;
                Ok(Object::new().with("skill", skill))
            }),
            method::PING => self.make(client.ping(), |()| Object::new()),
            _ => self.make(client.request(method, params), |it| it),
        }
    }
}
