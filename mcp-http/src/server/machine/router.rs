//! From an HTTP request to the link that answers it.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use bytes::Bytes;
use http::{Method, Response, StatusCode, request::Parts};
use mcp_driver::internal::Mutex;
use mcp_proto::{Charge, Packet, Share, Shares};
use mcp_session::Time;

#[cfg(feature = "oauth")]
use super::guard::Guard;
use super::{
    Backend, Link, Options, PendingRequest, Refusal, ReplyId, Route, SessionId, Sessions, Spare,
    Ticket,
    shared::{Stored, Visit},
    ticket::Requests,
};
use crate::headers::SESSION_ID;
#[cfg(feature = "oauth")]
use crate::oauth::{Denial, Principal, ProtectedResource, Verifier};

/// The machine in front of an endpoint's links. It decides which requests are let in, whom they
/// are from, and which link answers them. `H` is the [`Backend::Handle`] of a link.
///
/// Its methods take `&self`, so that threads can share it, and a modern request takes a lock in it
/// only to find its principal.
/// The [module's documentation](super) teaches the loop.
pub struct Router<H> {
    options: Arc<Options>,
    requests: Arc<Requests>,
    is_draining: AtomicBool,
    /// Whether its sessions are in a store that replicas share.
    is_sharing: bool,
    sessions: Mutex<Sessions<H>>,
    principals: Mutex<Shares>,
    #[cfg(feature = "oauth")]
    guard: Option<Guard>,
}

/// Where a request came in at an endpoint that has a port of its own.
#[derive(Clone, Copy)]
#[cfg_attr(not(any(feature = "tokio", feature = "smol")), allow(dead_code))]
pub(in crate::server) struct Arrival<'a> {
    /// The one path that is served.
    pub(in crate::server) path: &'a str,
    /// Its connection's share of the memory budget.
    pub(in crate::server) share: &'a Share,
}

/// What to do next with a [`PendingRequest`].
#[derive(Debug)]
#[non_exhaustive]
#[must_use]
pub enum Step<H> {
    /// Have its token judged with `Router::verify`, then ask again. Only a router that was given a
    /// resource to protect says this.
    Verify,
    /// Give it more of its body, then ask again. If nothing has come by `deadline`, call
    /// [`PendingRequest::handle_timeout`] and ask again.
    #[non_exhaustive]
    ReadBody {
        /// When the body is overdue.
        deadline: Time,
    },
    /// Send this response. No session has seen the request.
    Respond(Response<Bytes>),
    /// A link has taken the request. Run the link's session, and send what [`Link::poll_reply`]
    /// gives. If the client goes first, call [`Link::disconnect`].
    #[non_exhaustive]
    Reply {
        /// The link.
        link: H,
        /// The response, within that link.
        id: ReplyId,
        /// Says whether the link is a new one.
        route: Route,
    },
    /// It is for a session that replicas share. Only the router inside an `HttpServer` says this.
    #[doc(hidden)]
    Visit,
}

impl<H: Clone> Router<H> {
    /// A router with no sessions.
    pub fn new(options: Options) -> Self {
        Self {
            sessions: Mutex::new(Sessions::new(&options)),
            principals: Mutex::default(),
            options: Arc::new(options),
            requests: Arc::default(),
            is_draining: AtomicBool::new(false),
            is_sharing: false,
            #[cfg(feature = "oauth")]
            guard: None,
        }
    }

    pub(in crate::server) fn sharing_sessions(self, is_sharing: bool) -> Self {
        Self { is_sharing, ..self }
    }

    /// Takes the head of a request, whatever its path. An [`Identity`](crate::server::Identity)
    /// among its extensions says whom it is from.
    pub fn accept(&self, head: Parts) -> PendingRequest {
        self.accept_at(None, head)
    }

    /// As [`Self::accept`], for an endpoint that has a port of its own.
    pub(in crate::server) fn accept_at(
        &self,
        port: Option<Arrival<'_>>,
        head: Parts,
    ) -> PendingRequest {
        let head = Arc::new(head);
        if let Some(response) = self.answer_beside(port.map(|it| it.path), &head) {
            let mut request = PendingRequest::new(head, &self.options);
            request.refuse(response);
            return request;
        }
        let ((mut ticket, others), max) = (Ticket::take(&self.requests), self.options.max_streams);
        // Until its principal or its session is known, a request is its connection's.
        let mut crowded = || match others >= max {
            true => Some(Refusal::full(max, "streams")),
            false => ticket.assign(port?.share, &head, max).err(),
        };
        let refusal = self.options.screen(&head).or_else(|| crowded().map(Into::into));
        let cors = self.options.cors(&head.headers).map(Box::new);

        let mut request = PendingRequest::new(head, &self.options);
        (request.ticket, request.cors, request.response) = (ticket, cors, refusal.map(Box::new));
        // A request that began in time is served, however long its body takes.
        request.is_late = self.is_draining();
        request.needs_verdict = self.is_guarded();
        request
    }

    /// Says what to do with a request. After [`Step::Respond`] or [`Step::Reply`] there is nothing
    /// more to ask, and [`PendingRequest::finish`] completes the head of the response.
    pub fn next(
        &self,
        now: Time,
        request: &mut PendingRequest,
        backend: &mut impl Backend<Handle = H>,
    ) -> Step<H> {
        self.next_with(now, request, backend, None)
    }

    /// As [`Self::next`], with a link that a modern request may be given in place of a new one.
    pub(in crate::server) fn next_with(
        &self,
        now: Time,
        request: &mut PendingRequest,
        backend: &mut impl Backend<Handle = H>,
        spare: Option<&mut Spare<H>>,
    ) -> Step<H> {
        let step = match request.response.take() {
            Some(response) => Step::Respond(*response),
            None if request.needs_verdict => Step::Verify,
            None => self
                .route(now, request, backend, spare)
                .unwrap_or_else(|it| Step::Respond(it.into())),
        };
        if let Step::Respond(_) = &step {
            request.head = None;
            request.ticket.forfeit();
        }
        step
    }

    /// Forgets a legacy session. Call it when the session's link has closed, with the
    /// [`Link::session_id`].
    pub fn remove(&self, id: SessionId) {
        // The handle is dropped outside the lock.
        let _handle = self.sessions.lock().remove(id);
    }

    /// Begins a shutdown: calls that arrive from now on get 503, while answers and cancellations
    /// still reach their sessions.
    ///
    /// Shut every link's session down too, each after it has taken the input that its link holds.
    /// That goes for links that are opened later, for requests that had already arrived. The
    /// shutdown is over when those links have closed and [`Self::open_streams`] is 0.
    pub fn drain(&self) {
        self.is_draining.store(true, SeqCst);
    }

    /// Whether [`Self::drain`] has been called.
    pub fn is_draining(&self) -> bool {
        self.is_draining.load(SeqCst)
    }

    /// How many requests are open, which is until their [`Ticket`]s are dropped.
    pub fn open_streams(&self) -> usize {
        self.requests.open.load(SeqCst)
    }

    /// How many legacy sessions there are.
    pub fn open_sessions(&self) -> usize {
        self.sessions.lock().count()
    }

    pub(in crate::server) fn options(&self) -> &Options {
        &self.options
    }

    fn is_guarded(&self) -> bool {
        #[cfg(feature = "oauth")]
        return self.guard.is_some();
        #[cfg(not(feature = "oauth"))]
        false
    }

    /// Settles who pays for a request: its principal, else whoever opened its session, else its
    /// connection. A request with none of these is a client of its own.
    fn find_payer(&self, now: Time, request: &mut PendingRequest) -> Result<(), Refusal> {
        let (principal, budget) =
            (request.admit(now).principal.clone(), &self.options.memory_budget);
        let Some(head) = &request.head else { return Ok(()) };
        let share = match (&principal, head.headers.get(SESSION_ID).and_then(SessionId::parse)) {
            (Some(name), _) => Some(self.principals.lock().of(budget, name)),
            (None, Some(session)) => self.sessions.lock().share(session),
            (None, None) => None,
        };
        let share = match share {
            None if request.ticket.payer().share().is_some() => return Ok(()),
            share => share.unwrap_or_else(|| budget.share()),
        };
        request.ticket.assign(&share, head, self.options.max_streams)
    }

    /// The response to a request that is not for the endpoint itself.
    fn answer_beside(&self, path: Option<&str>, head: &Parts) -> Option<Response<Bytes>> {
        let asked = head.uri.path();
        #[cfg(feature = "oauth")]
        if let Some(metadata) = self.guard.as_ref().and_then(|it| it.metadata(&head.method, asked))
        {
            return Some(metadata);
        }
        let ours = path.filter(|ours| ours.trim_end_matches('/') != asked.trim_end_matches('/'))?;
        Some(Refusal::new(StatusCode::NOT_FOUND, format!("MCP is served at {ours}")).into())
    }

    fn route(
        &self,
        now: Time,
        request: &mut PendingRequest,
        backend: &mut impl Backend<Handle = H>,
        mut spare: Option<&mut Spare<H>>,
    ) -> Result<Step<H>, Refusal> {
        if !request.is_admitted() {
            self.find_payer(now, request)?;
        }
        let (deadline, body) = (request.admit(now).deadline, request.take_body());
        if body.is_none() && request.head.as_ref().is_some_and(|it| it.method == Method::POST) {
            return Ok(Step::ReadBody { deadline });
        }
        let head = request.head.take().ok_or_else(|| {
            Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the request was routed before")
        })?;
        let mut charge = request.ticket.payer().sibling();
        let (is_late, admission) = (request.is_late, request.admit(now));
        let (principal, expiry) = (&admission.principal, admission.expiry);
        let until_expiry = |link: &mut Link, id| {
            expiry.inspect(|end| link.authorize_until(id, *end));
            id
        };

        let visit = |session, head, packet, charge| {
            let principal = principal.clone();
            Some(Box::new(Visit {
                session,
                principal,
                head,
                packet,
                charge,
                expiry,
                is_late,
                lacks_store: false,
            }))
        };

        if head.method != Method::POST {
            let session = Route::session(&head)?;
            if self.is_sharing {
                request.visit = visit(session, head, None, charge);
                return Ok(Step::Visit);
            }
            let link = self.find(session, principal)?;
            if head.method == Method::DELETE {
                return Ok(Step::Respond(backend.with_link(&link, Link::delete)));
            }
            let id = backend.with_link(&link, |link| {
                let id = link.get(now, &head.headers);
                until_expiry(link, id)
            });
            return Ok(Step::Reply { link, id, route: Route::Session(session) });
        }

        // The body and what it decodes to are held together, so they must fit together.
        let (body, mut paid) = body.unwrap_or_default();
        let for_body = paid.transfer(usize::MAX, &mut charge);
        let repeats = spare.as_mut().map(|it| &mut it.repeats);
        let packet = Packet::decode_next(&body, &backend.limits(), &charge, repeats);
        drop(body);
        charge.release(for_body);
        let route =
            Route::of(&head, &packet, |name| backend.tool_for(name, principal.as_ref(), &head))?;
        #[cfg(feature = "oauth")]
        if let Some(denial) = self.guard.as_ref().and_then(|guard| guard.judge(&head, &packet)) {
            return Ok(Step::Respond(denial));
        }
        // Answers and cancellations still help the calls in flight to end.
        if is_late && Route::requests(&packet).next().is_some() {
            return Err(Refusal::stopping());
        } else if let (Route::Session(session), true) = (route, self.is_sharing) {
            request.visit = visit(session, head, Some(packet), charge);
            return Ok(Step::Visit);
        }
        let payer = charge.sibling();
        let post = |link: &mut Link| {
            let id = link.post_paid(now, head, packet, charge);
            until_expiry(link, id)
        };
        let (id, link) = match route {
            Route::Single => match spare.and_then(|it| it.link_for(principal, &payer)) {
                Some(link) => (backend.with_link(link, post), link.clone()),
                None => {
                    let mut link = Link::new(self.options.clone(), None, payer);
                    (post(&mut link), backend.open(link, principal.clone()))
                }
            },
            Route::Open => self.open_session(principal, payer, backend, post)?,
            Route::Session(session) => {
                let link = self.find(session, principal)?;
                (backend.with_link(&link, post), link)
            }
        };
        Ok(Step::Reply { link, id, route })
    }

    fn find(&self, id: SessionId, principal: &Option<Arc<str>>) -> Result<H, Refusal> {
        self.sessions.lock().get(id, principal.as_deref()).cloned()
    }

    fn open_session(
        &self,
        principal: &Option<Arc<str>>,
        payer: Charge,
        backend: &mut impl Backend<Handle = H>,
        post: impl FnOnce(&mut Link) -> ReplyId,
    ) -> Result<(ReplyId, H), Refusal> {
        let session = SessionId::new(backend.entropy().map_err(|error| {
            Refusal::new(StatusCode::SERVICE_UNAVAILABLE, format!("no entropy for an id: {error}"))
        })?);
        let kept = payer.kept_sibling();
        let mut link = Link::new(self.options.clone(), Some(session), payer);
        let id = post(&mut link);
        Ok((id, self.add_session((session, link), principal, kept, backend)?))
    }

    /// Makes the link for a new copy of a shared session, in place of any that is closing.
    pub(in crate::server) fn restore(
        &self,
        visit: &Visit,
        stored: &Stored,
        backend: &mut impl Backend<Handle = H>,
    ) -> Result<H, Refusal> {
        self.remove(visit.session);
        let payer = visit.charge.sibling();
        let kept = payer.kept_sibling();
        // The copy pays for this from now on, and cannot be refused then.
        payer.kept_sibling().grow(stored.cost()).map_err(|it| Refusal::short(None, it))?;
        let link = Link::new(self.options.clone(), Some(visit.session), payer);
        self.add_session((visit.session, link), &visit.principal, kept, backend)
    }

    fn add_session(
        &self,
        (session, link): (SessionId, Link),
        principal: &Option<Arc<str>>,
        kept: Charge,
        backend: &mut impl Backend<Handle = H>,
    ) -> Result<H, Refusal> {
        let mut sessions = self.sessions.lock();
        let displaced = sessions.make_room(&kept, |it| backend.idle_since(it))?;
        let link = backend.open(link, principal.clone());
        sessions.add(session, principal.clone(), kept, link.clone());
        drop(sessions);
        displaced.inspect(|displaced| drop(backend.with_link(displaced, Link::delete)));
        Ok(link)
    }
}

#[cfg(feature = "oauth")]
impl<H> Router<H> {
    /// Demands a bearer token of every request, publishes the resource's metadata and accepts its
    /// host. `rule` judges each MCP request by its method and parameters, before a link takes it.
    pub fn protect(
        self,
        resource: ProtectedResource,
        rule: impl Fn(&Principal, &str, &mcp_proto::Object) -> Result<(), Denial>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let mut options = self.options;
        Arc::make_mut(&mut options).hosts.extend(resource.host().map(Into::into));
        Self { options, guard: Some(Guard::new(resource, Box::new(rule))), ..self }
    }

    /// Carries out [`Step::Verify`]. It waits for nothing but `verifier`.
    ///
    /// `unix_time` is the wall clock, as the time since the Unix epoch. A steady clock will not do,
    /// since it drifts from the issuer's over months and stands still in a suspend.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the request is as it was and still needs a verdict.
    pub async fn verify(
        &self,
        unix_time: std::time::Duration,
        request: &mut PendingRequest,
        verifier: &dyn Verifier,
    ) {
        if let (Some(guard), Some(head)) =
            (&self.guard, request.head.as_mut().and_then(Arc::get_mut))
            && let Err(challenge) = guard.admit(unix_time, head, verifier).await
        {
            request.refuse(*challenge);
        }
        request.needs_verdict = false;
    }
}

impl<H> fmt::Debug for Router<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Router").field("options", &self.options).finish_non_exhaustive()
    }
}
