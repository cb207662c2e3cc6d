//! From a need to a token: take the stored one, refresh it, or get a new grant.

use super::config::Interaction;
use super::context::Context;
use super::discovery::{self, Discovered};
use super::grant::Grant;
use super::registered::Proof;
use super::registration::{self, Login};
use super::storage::{self, LockedAccount};
use super::token::{self, Caller};
use super::{browser, device};
use crate::oauth::machine::error::{Error, ErrorKind};
use crate::oauth::machine::store::{Credentials, TokenEndpoint, Tokens};
use crate::oauth::machine::{
    challenge::Challenge,
    location::{is_same_issuer, shown},
    scopes::Scopes,
    secret::Secret,
};

/// The pause after an early refresh or a save failed, while the token still serves.
const RETRY_SECONDS: u64 = 10;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Need {
    /// The store was not read yet, or the token is near its end.
    Fresh,
    Refused(Refused),
    Login(Interaction),
    Logout,
}

/// The MCP server answered 401, or 403 for want of scope.
#[derive(Clone, Debug)]
pub(super) struct Refused {
    pub(super) token: Option<Secret>,
    pub(super) challenge: Challenge,
    pub(super) step_up: bool,
}

impl Refused {
    pub(super) fn scopes(&self) -> Scopes {
        Scopes::of(self.challenge.parameter("scope"))
    }

    /// Whether somebody has already got what this refusal calls for.
    fn is_met_by(&self, cx: &Context, held: &Credentials) -> bool {
        let newer = |t: &Tokens| Some(&t.access) != self.token.as_ref() && !t.is_expired(cx.now());
        held.tokens.as_ref().is_some_and(newer)
            && (!self.step_up || held.scopes.covers(&self.scopes()))
    }
}

/// Equal refusals share one flow. Their descriptions may differ.
impl PartialEq for Refused {
    fn eq(&self, other: &Self) -> bool {
        self.token == other.token
            && self.step_up == other.step_up
            && self.scopes() == other.scopes()
    }
}

pub(super) async fn meet(cx: Context, need: Need) -> Result<(), Error> {
    let outcome = match &need {
        Need::Fresh => keep_fresh(&cx).await,
        Need::Refused(refused) => recover(&cx, refused).await,
        Need::Login(interaction) => log_in(&cx, *interaction).await,
        Need::Logout => log_out(&cx).await,
    };
    let retry_at = cx.now().as_secs().saturating_add(RETRY_SECONDS);
    let mut cache = cx.shared.cache();
    // Brings a call back soon to repeat the save.
    if let (true, Some(tokens)) = (cache.unsaved.is_some(), &mut cache.tokens) {
        tokens.refresh_at = Some(tokens.refresh_at.map_or(retry_at, |at| at.min(retry_at)));
    }
    outcome?;
    cache.stepped_up = match need {
        Need::Refused(refused) if refused.step_up => {
            let (last, count) = &cache.stepped_up;
            (refused.scopes(), if *last == refused.scopes() { count.saturating_add(1) } else { 1 })
        }
        _ => Default::default(),
    };
    Ok(())
}

/// The credentials in use or, with `issuer`, those of that issuer. Another client's do not count.
fn select(cx: &Context, all: &[Credentials], issuer: Option<&str>) -> Option<Credentials> {
    let is_from = |held: &Credentials, issuer: Option<&str>| {
        issuer.is_none_or(|issuer| is_same_issuer(&held.issuer, issuer))
    };
    let held = all.iter().find(|held| is_from(held, issuer))?;
    let ours = cx.config().client.as_ref().is_none_or(|client| {
        client.id == held.client.id && is_from(held, client.issuer.as_deref())
    });
    ours.then(|| held.clone())
}

async fn keep_fresh(cx: &Context) -> Result<(), Error> {
    let unsaved = cx.shared.cache().unsaved.is_some();
    if unsaved && let Ok(account) = LockedAccount::lock(cx).await {
        // One call has reported this failure already.
        let _ = account.save(cx).await;
    }
    let held = select(cx, &storage::peek(cx).await?, None);
    let tokens = held.as_ref().and_then(|held| held.tokens.clone());
    let Some(mut old) = tokens.filter(|tokens| tokens.is_due(cx.now())) else {
        cx.shared.adopt(held);
        return Ok(());
    };
    let renewable = old.refresh.is_some() || cx.config().grant.is_some();
    let outcome = if renewable { renew_if_due(cx).await } else { Ok(false) };
    let error = match outcome {
        Ok(true) => return Ok(()),
        Err(e) if cx.shared.cache().unsaved.is_some() => return Err(e),
        other => other.err(),
    };
    if old.is_expired(cx.now()) {
        // Without a token the call draws a challenge, and with it discovery and perhaps a login.
        if let Some(outage) = error.filter(|e| !calls_for_new_grant(e)) {
            return Err(outage);
        }
        cx.shared.adopt(None);
    } else {
        let retry_at = cx.now().as_secs().saturating_add(RETRY_SECONDS);
        old.refresh_at = old.expires_at.map(|end| end.min(retry_at));
        cx.shared.adopt(held.map(|held| Credentials { tokens: Some(old), ..held }));
    }
    Ok(())
}

async fn renew_if_due(cx: &Context) -> Result<bool, Error> {
    let account = LockedAccount::lock(cx).await?;
    match select(cx, &account.all, None) {
        Some(held) if held.tokens.as_ref().is_some_and(|tokens| tokens.is_due(cx.now())) => {
            renew(cx, account, held).await
        }
        // Another process got there first.
        held => {
            cx.shared.adopt(held);
            Ok(true)
        }
    }
}

/// Whether the stored way to a token is closed, as opposed to out of order.
fn calls_for_new_grant(error: &Error) -> bool {
    use ErrorKind::{Denied, Protocol, Rejected, Timeout, UnsafeUrl};
    matches!(error.kind(), Rejected | Denied | Timeout | Protocol | UnsafeUrl)
}

/// Gets new tokens with no person, under the lock. `false` if only a person can.
async fn renew(
    cx: &Context,
    mut account: LockedAccount,
    mut held: Credentials,
) -> Result<bool, Error> {
    if let Some(grant) = &cx.config().grant {
        held.tokens = Some(grant.request(cx, &held).await?);
    } else {
        let Some(refresh) = held.tokens.as_ref().and_then(|tokens| tokens.refresh.clone()) else {
            return Ok(false);
        };
        // The issuer may replace the refresh token, and the new one must not end with this process.
        account = account.reserve(cx).await?;
        let grant = [("grant_type", "refresh_token"), ("refresh_token", refresh.expose())];
        held.tokens = match token::request(cx, &held, &grant).await {
            Ok(new) => Some(Tokens { refresh: new.refresh.or(Some(refresh)), ..new }),
            Err(refusal) => match refusal.code.as_deref() {
                Some("invalid_grant") => None,
                // A mistyped secret of the caller's must not cost the grant.
                Some("invalid_client") if held.client.dynamic => None,
                _ => return Err(refusal.error),
            },
        };
    }
    let renewed = held.tokens.is_some();
    account.commit(cx, held).await?;
    Ok(renewed)
}

async fn recover(cx: &Context, refused: &Refused) -> Result<(), Error> {
    let config = cx.config();
    let known = storage::peek(cx).await?;
    if let Some(held) = select(cx, &known, None).filter(|held| refused.is_met_by(cx, held)) {
        cx.shared.cache().found_stored = held.tokens.as_ref().map(|tokens| tokens.access.clone());
        cx.shared.adopt(Some(held));
        return Ok(());
    }
    let refreshable =
        |held: &Credentials| held.tokens.as_ref().is_some_and(|t| t.refresh.is_some());
    let may_refresh = !refused.step_up && known.iter().any(refreshable);
    if !may_refresh && config.grant.is_none() && config.interaction.is_none() {
        return Err(person_needed(cx, refused, None));
    }
    // Again each time: a refusal is the only sign that the server has moved to another issuer.
    let found = discovery::discover(cx, &refused.challenge, &known).await?;
    registration::check_binding(cx, &found.issuer, &known)?;

    let account = LockedAccount::lock(cx).await?;
    let held = select(cx, &account.all, Some(&found.issuer));
    let mut login = plan(cx, &found, refused.scopes(), held.as_ref());
    let mut obstacle = None;
    match held {
        Some(held) if refused.is_met_by(cx, &held) => return account.commit(cx, held).await,
        _ if config.grant.is_some() => return act_as_client(cx, account, &login).await,
        Some(held) if refused.step_up => {
            // Its token got as far as a scope check, so the issuer still knows this client.
            login.previous = held.scopes.covers(&login.scopes).then_some(held.client);
            drop(account);
        }
        Some(held)
            if held.endpoint.resource().is_none_or(|it| Some(it) == found.token.resource()) =>
        {
            let endpoint =
                TokenEndpoint { audience: held.endpoint.audience, ..found.token.clone() };
            let dpop_key = held.dpop_key.map_or_else(|| found.new_dpop_key(), |it| Ok(Some(it)))?;
            match renew(cx, account, Credentials { endpoint, dpop_key, ..held }).await {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(e) if calls_for_new_grant(&e) => obstacle = Some(e),
                Err(e) => return Err(e),
            }
        }
        _ => drop(account),
    }
    match config.interaction {
        Some(interaction) => ask_person(cx, &login, interaction).await,
        None => Err(person_needed(cx, refused, obstacle)),
    }
}

fn person_needed(cx: &Context, refused: &Refused, obstacle: Option<Error>) -> Error {
    let scopes = refused.scopes();
    cx.shared.cache().wanted.extend(scopes.iter());
    let mut message = format!("a person has to log in to {}", shown(&cx.config().server));
    message.extend(scopes.parameter().map(|scopes| format!(" with the scopes `{scopes}`")));
    message.extend(obstacle.map(|e| format!(", since the refresh failed: {e}")));
    ErrorKind::PersonNeeded.because(message)
}

/// Chooses scopes: the challenge's and the caller's or else all that the server lists, and always
/// those asked for before.
fn plan<'a>(
    cx: &Context,
    found: &'a Discovered,
    mut scopes: Scopes,
    held: Option<&Credentials>,
) -> Login<'a> {
    let config = cx.config();
    scopes.extend(config.scopes.iter());
    if scopes.is_empty() {
        scopes = found.resource_scopes.clone();
    }
    scopes.extend(held.iter().flat_map(|held| held.scopes.iter()));
    scopes.extend(cx.shared.cache().wanted.iter());
    // Alone it would replace the default scopes that the issuer grants when asked for none.
    if found.offers_offline_access && !scopes.is_empty() && config.grant.is_none() {
        scopes.extend(["offline_access"]);
    }
    Login { found, scopes, previous: None }
}

async fn act_as_client(
    cx: &Context,
    account: LockedAccount,
    login: &Login<'_>,
) -> Result<(), Error> {
    let config = cx.config();
    let is_public = config.client.as_ref().is_none_or(|client| matches!(client.proof, Proof::None));
    if is_public && matches!(config.grant, Some(Grant::ClientCredentials)) {
        let problem = "client credentials need a secret or a signer: give one in \
                       `RegisteredClient::secret` or `RegisteredClient::signer`";
        return Err(ErrorKind::InvalidInput.because(problem));
    }
    renew(cx, account, login.identify_client(cx, None).await?).await.map(drop)
}

/// Holds no lock while the person takes their time, so other processes go on with what they have.
async fn ask_person(
    cx: &Context,
    login: &Login<'_>,
    interaction: Interaction,
) -> Result<(), Error> {
    let outcome = match interaction {
        Interaction::Browser => browser::log_in(cx, login).await,
        Interaction::Device => device::log_in(cx, login).await,
    };
    // A scope that the issuer refuses must not spoil every later login.
    if outcome
        .as_ref()
        .err()
        .is_none_or(|e| matches!(e.kind(), ErrorKind::Rejected | ErrorKind::Denied))
    {
        cx.shared.cache().wanted = Scopes::default();
    }
    let held = outcome?;
    LockedAccount::lock(cx).await?.commit(cx, held).await
}

async fn log_in(cx: &Context, interaction: Interaction) -> Result<(), Error> {
    // A store which cannot keep the result fails before the person starts.
    let known = LockedAccount::lock(cx).await?.reserve(cx).await?.all;
    let challenge = discovery::probe(cx).await?;
    let found = discovery::discover(cx, &challenge, &known).await?;
    registration::check_binding(cx, &found.issuer, &known)?;
    let held = select(cx, &known, Some(&found.issuer));
    let login = plan(cx, &found, Scopes::of(challenge.parameter("scope")), held.as_ref());
    if cx.config().grant.is_some() {
        return act_as_client(cx, LockedAccount::lock(cx).await?, &login).await;
    }
    ask_person(cx, &login, interaction).await
}

/// Forgets first: revocation is a courtesy, and its failure must not leave anybody logged in.
async fn log_out(cx: &Context) -> Result<(), Error> {
    let mut account = LockedAccount::lock(cx).await?;
    let all = std::mem::take(&mut account.all);
    account.save(cx).await?;
    cx.shared.adopt(None);
    for held in &all {
        if let (Some(url), Some(tokens)) = (&held.endpoint.revocation_url, &held.tokens) {
            let token = tokens.refresh.as_ref().unwrap_or(&tokens.access);
            let _ = Caller::of(cx, held).post(cx, url, &[("token", token.expose())]).await;
        }
    }
    Ok(())
}
