//! Putting questions to the client of a call.

use mcp_proto::{
    Object, RpcError,
    types::{ElicitRequest, Root, RootsRequest, SamplingRequest, SamplingResult},
};

use super::{
    question::Question,
    state::Call,
    stop::{Reason, Stop},
};

impl Call {
    /// The client's answer to a question. This returns only with an answer, so there is no error that
    /// could be ignored, and it works in a function with any error type.
    ///
    /// If the answer is not in, **the handler is dropped here**, the client is asked, and the handler
    /// is **run again from its start**. So side effects belong after the last question. If the client
    /// cannot answer, or its answer has the wrong shape, the handler is dropped and the call fails.
    ///
    /// Questions that are awaited together, as with `join`, are asked in one round. A question is
    /// known by what it says, so one that has changed since it was answered is asked again.
    ///
    /// Await it in the handler's own future. In a task that the handler has spawned, it would wait
    /// for ever, and in a `select!` that it loses, it fails the call.
    ///
    /// ```
    /// # use mcp_driver::{Call, Stop, types::ElicitRequest};
    /// async fn link(cx: Call, (): ()) -> Result<&'static str, Stop> {
    ///     let visit = ElicitRequest::visit("Link your account.", "https://example.com/link");
    ///     Ok(if cx.answer(visit).await.accepted().is_some() { "linking" } else { "not linked" })
    /// }
    /// ```
    pub async fn answer<Q: Question>(&self, question: Q) -> Q::Answer {
        let params = question.into();
        let key = self.trail().key_for(Q::METHOD, &params);
        self.or_interrupt(self.ask_as::<Q>(&key, params)).await
    }

    /// Whether the user says yes to `message`. It waits as [`Self::answer`] does.
    ///
    /// ```
    /// # use mcp_driver::{Call, Stop};
    /// async fn deploy(cx: Call, (): ()) -> Result<&'static str, Stop> {
    ///     if !cx.confirm("Deploy to production?").await {
    ///         return Ok("not deployed");
    ///     }
    ///     Ok("deployed")
    /// }
    /// ```
    #[must_use = "the user may have said no"]
    pub async fn confirm(&self, message: impl Into<String>) -> bool {
        let form = Object::new().with("type", "object").with("properties", Object::new());
        self.answer(ElicitRequest::form(message, form)).await.accepted().is_some()
    }

    /// What the client's model replies. It waits as [`Self::answer`] does.
    #[doc(alias = "sampling", alias = "create_message")]
    pub async fn sample(&self, request: SamplingRequest) -> SamplingResult {
        self.answer(request).await
    }

    /// The folders and files that the client lets the server work in. It waits as [`Self::answer`] does.
    #[doc(alias = "list_roots")]
    pub async fn roots(&self) -> Vec<Root> {
        self.answer(RootsRequest::new()).await.roots
    }

    /// As [`Self::answer`], without waiting, for a question that `key` names within this call.
    ///
    /// Until the answer is in, this gives an error that the handler must return with `?`. A handler
    /// that returns anything else fails its call, but what it did in between is done. So prefer
    /// [`Self::answer`], `elicit`, [`Self::confirm`], [`Self::sample`] and [`Self::roots`].
    ///
    /// To put several questions in one round, ask them all before the first `?`.
    ///
    /// ```
    /// # use mcp_driver::{Call, Stop, types::ElicitRequest};
    /// async fn deploy(cx: Call, (): ()) -> Result<&'static str, Stop> {
    ///     let form = serde_json::json!({ "type": "object", "properties": {} });
    ///     if cx.ask("confirm", ElicitRequest::form("Deploy?", form))?.accepted().is_none() {
    ///         return Ok("not deployed");
    ///     }
    ///     Ok("deployed")
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// Until the answer is in, as above. It also fails if the client cannot answer such a question,
    /// or its answer has the wrong shape.
    #[doc(alias = "inputRequests")]
    pub fn ask<Q: Question>(&self, key: &str, question: Q) -> Result<Q::Answer, Stop> {
        self.ask_as::<Q>(key, question.into())
    }

    /// As [`Self::ask`], with any method. Only a legacy client can be sent a custom one, or `ping`.
    ///
    /// # Errors
    ///
    /// As [`Self::ask`].
    pub fn ask_custom(&self, key: &str, method: &str, params: Object) -> Result<Object, Stop> {
        let answer = self.0.inputs.lock().ask(self.request(), key, method, params);
        let answer = answer.map_err(Stop::from).and_then(|it| it.ok_or(Stop(Reason::Ask)));
        answer.inspect_err(|_| self.raise(key))
    }

    /// Whether the client can answer this question. If not, asking it fails the call.
    pub fn can_ask<Q: Question + Clone>(&self, question: &Q) -> bool {
        self.request().check_question(Q::METHOD, &question.clone().into()).is_ok()
    }

    /// Keeps `note` for this call's later runs, in place of any earlier one.
    ///
    /// A modern client carries it between rounds. It cannot change it, but can read and replay it.
    pub fn keep(&self, note: Object) {
        self.0.inputs.lock().keep(note);
    }

    /// What a run of this call last [kept](Self::keep).
    pub fn kept(&self) -> Option<Object> {
        self.0.inputs.lock().kept().cloned()
    }

    /// Gives the value, or else has the layer dropped as if it had returned the error.
    pub(super) async fn or_interrupt<T>(&self, value: Result<T, Stop>) -> T {
        match value {
            Ok(value) => value,
            Err(stop) => self.interrupt(stop).await,
        }
    }

    fn ask_as<Q: Question>(&self, key: &str, params: Object) -> Result<Q::Answer, Stop> {
        Q::Answer::try_from(self.ask_custom(key, Q::METHOD, params)?.into()).map_err(|error| {
            self.raise(key);
            RpcError::invalid_params(format!("the answer to `{key}` is wrong: {error}")).into()
        })
    }
}
