//! A model of an authorization server, whose refresh tokens can each be spent once.

use std::{collections::BTreeMap, io, sync::Arc, time::Duration};

use futures_lite::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, io::BufReader};
use mcp_driver::{Runtime, internal::Mutex};
use mcp_http::{
    internal::TcpStream,
    oauth::{Denial, Principal},
};
use mcp_proto::Object;

use super::{keys, network::Network, replica::LOCAL_URL};
use crate::{check::stack::HttpFact, live::executor::TaskId, tally::reach};

pub(super) const ISSUER: &str = "http://localhost:9000";
const PORT: u16 = 9000;
const LIFETIME: Duration = Duration::from_secs(120);

pub(super) struct Issuer {
    network: Arc<Network>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The number of the latest tokens, and of the last access token that is revoked.
    issued: u64,
    revoked: u64,
    /// The number of the latest access token that the server has taken.
    used: u64,
    /// Whether the latest refresh token can still be spent.
    can_refresh: bool,
    /// How often the person has consented to a code that has not been redeemed.
    consents: u32,
    listening: Option<TaskId>,
}

impl Issuer {
    pub(super) fn start(network: &Arc<Network>) -> Arc<Self> {
        let this = Arc::new(Self { network: network.clone(), state: Mutex::default() });
        let port = network.machine(&network.outside).listen_on(PORT).expect("the port is free");
        let issuer = this.clone();
        let task = network.outside.start(Box::pin(async move {
            while let Ok((socket, _)) = port.accept().await {
                let (outside, issuer) = (&issuer.network.outside, issuer.clone());
                outside.start(Box::pin(async move { drop(issuer.serve(socket).await) }));
            }
        }));
        this.state.lock().listening = Some(task);
        this
    }

    pub(super) fn stop(&self) {
        let task = self.state.lock().listening.take();
        task.into_iter().for_each(|task| self.network.world.executor.abort(task));
    }

    pub(super) fn consent(&self) {
        self.state.lock().consents += 1;
    }

    pub(super) fn revoke_access(&self) {
        let mut state = self.state.lock();
        state.revoked = state.issued;
    }

    /// The refresh token that the host must have, to stay logged in.
    pub(super) fn refresh_token(&self) -> Option<String> {
        let state = self.state.lock();
        state.can_refresh.then(|| format!("refresh-{}", state.issued))
    }

    pub(super) fn signs_tokens(&self) -> bool {
        self.network.plan.signs_tokens
    }

    pub(super) fn verify(&self, token: &str, now: Duration) -> Result<Principal, Denial> {
        let mut parts = token.split('-').filter_map(|part| part.parse::<u64>().ok());
        let (number, expiry) = parts.next().zip(parts.next()).unwrap_or_default();
        let mut state = self.state.lock();
        if number <= state.revoked || expiry <= now.as_secs() {
            return Err(Denial::invalid_token("it is over"));
        }
        if number == state.issued && std::mem::replace(&mut state.used, number) != number {
            self.network.world.record(HttpFact::TakesNewToken);
        }
        Ok(Principal::new(ISSUER, "user"))
    }

    async fn serve(&self, socket: Box<dyn TcpStream>) -> io::Result<()> {
        let (_delay, mut socket, mut head) =
            (self.network.delay(), BufReader::new(socket), String::new());
        while socket.read_line(&mut head).await? > 2 {}
        let length = head.lines().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        socket.read_exact(&mut body).await?;
        let form = url::form_urlencoded::parse(&body).into_owned().collect();
        let path = head.split(' ').nth(1).unwrap_or_default();
        let (status, body) = self.answer(path, &form);
        if path == "/token" {
            self.network.outside.sleep(self.network.plan.issuer_delay).await;
        }
        let body = body.to_string();
        let head = format!("HTTP/1.1 {status} \r\ncontent-length: {}\r\n\r\n", body.len());
        socket.write_all((head + &body).as_bytes()).await
    }

    fn answer(&self, path: &str, form: &BTreeMap<String, String>) -> (u16, Object) {
        let (url, none) = (|path: &str| format!("{ISSUER}/{path}"), Object::new());
        match path {
            "/.well-known/oauth-authorization-server" => {
                let endpoints = ["authorization", "device_authorization", "registration"];
                let metadata = (endpoints.into_iter().chain(["revocation", "token"]))
                    .fold(none, |all, it| all.with(format!("{it}_endpoint"), url(it)))
                    .with("issuer", ISSUER)
                    .with("jwks_uri", url("keys"))
                    .with("code_challenge_methods_supported", vec!["S256"]);
                (200, metadata)
            }
            "/keys" => {
                reach("a server fetches its issuer's keys");
                (200, keys::published())
            }
            "/registration" => (201, none.with("client_id", "client")),
            "/device_authorization" => {
                let codes = none.with("device_code", "device").with("user_code", "ABCD");
                let timed = codes.with("expires_in", 60).with("interval", 1);
                (200, timed.with("verification_uri", url("activate")))
            }
            "/revocation" => {
                self.revoke_access();
                self.state.lock().can_refresh = false;
                (200, none)
            }
            "/token" => match self.grant(form) {
                Ok(tokens) => (200, tokens),
                Err(error) => (400, none.with("error", error)),
            },
            _ => (404, none),
        }
    }

    fn grant(&self, form: &BTreeMap<String, String>) -> Result<Object, &'static str> {
        let (kind, current) = (form.get("grant_type").map_or("", |it| it), self.refresh_token());
        let mut state = self.state.lock();
        let is_unattended = kind == "client_credentials" || form.contains_key("assertion");
        match kind {
            _ if is_unattended => {}
            "refresh_token" => {
                reach("a token is refreshed");
                let is_valid = form.get("refresh_token") == current.as_ref();
                self.network.world.record(HttpFact::Refreshes { is_valid });
                is_valid.then_some(()).ok_or("invalid_grant")?;
            }
            _ if state.consents > 0 => state.consents -= 1,
            "authorization_code" => return Err("invalid_grant"),
            _ => return Err("authorization_pending"),
        }
        (state.issued, state.can_refresh) = (state.issued + 1, !is_unattended);
        self.network.world.record(HttpFact::Issues);
        let expiry = (self.network.outside.unix_time() + LIFETIME).as_secs() + 1;
        let mut access = format!("access-{}-{expiry}", state.issued);
        if self.signs_tokens() {
            let claims =
                Object::new().with("iss", ISSUER).with("aud", LOCAL_URL).with("sub", "user");
            access = keys::sign(claims.with("exp", expiry).with("jti", access));
        }
        let tokens = Object::new()
            .with("access_token", access)
            .with("token_type", "bearer")
            .with("expires_in", LIFETIME.as_secs());
        let refresh = state.can_refresh.then(|| format!("refresh-{}", state.issued));
        Ok(refresh.into_iter().fold(tokens, |tokens, it| tokens.with("refresh_token", it)))
    }
}
