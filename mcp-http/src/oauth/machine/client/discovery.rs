//! From an MCP server to the endpoints of its authorization server.

use http::{HeaderValue, header::ACCEPT};
use url::Url;

use super::context::Context;
use super::dpop;
use super::fetch::{self, Outgoing, Reply};
use crate::oauth::machine::error::{Error, ErrorKind};
use crate::oauth::machine::location::{
    self, is_same_issuer, names_loopback, shown, well_known, with_path,
};
use crate::oauth::machine::store::{Credentials, TokenEndpoint};
use crate::oauth::machine::{challenge::Challenge, scopes::Scopes, secret::Secret};

pub(super) struct Discovered {
    pub(super) issuer: String,
    pub(super) token: TokenEndpoint,
    pub(super) authorization: Option<Url>,
    pub(super) device: Option<Url>,
    pub(super) registration: Option<Url>,
    pub(super) auth_methods: Vec<String>,
    pub(super) grant_types: Vec<String>,
    /// What the MCP server lists, not the authorization server.
    pub(super) resource_scopes: Scopes,
    pub(super) offers_offline_access: bool,
    /// Whether it lists PKCE with S256, if it lists any method.
    pub(super) offers_pkce: Option<bool>,
    pub(super) takes_metadata_documents: bool,
    pub(super) sends_iss: bool,
    /// Whether the MCP server or the caller takes only tokens that are bound to a key.
    requires_dpop: bool,
    dpop_algorithms: Vec<String>,
}

impl Discovered {
    /// A key to bind tokens to, if that is required.
    pub(super) fn new_dpop_key(&self) -> Result<Option<Secret>, Error> {
        self.requires_dpop.then(|| dpop::new_key(&self.issuer, &self.dpop_algorithms)).transpose()
    }
}

/// Gets the server's challenge for a login that no call led to, since only a challenge can name
/// metadata at an unusual place. A ping changes nothing at a server of either era.
pub(super) async fn probe(cx: &Context) -> Result<Challenge, Error> {
    let server = &cx.config().server;
    let ping = r#"{"jsonrpc":"2.0","id":0,"method":"ping"}"#;
    let mut outgoing = Outgoing::post("application/json", ping.to_owned());
    let accept = HeaderValue::from_static("application/json, text/event-stream");
    outgoing.headers.insert(ACCEPT, accept);
    match fetch::send(cx, server, names_loopback(server), &outgoing).await {
        Ok(reply) => Ok(Challenge::find(&reply.headers, false).unwrap_or_default()),
        Err(e) if matches!(e.kind(), ErrorKind::Unavailable | ErrorKind::Interrupted) => Err(e),
        Err(_) => Ok(Challenge::default()),
    }
}

pub(super) async fn discover(
    cx: &Context,
    challenge: &Challenge,
    known: &[Credentials],
) -> Result<Discovered, Error> {
    let (config, metadata) = (cx.config(), resource_metadata(cx, challenge).await?);
    let published = metadata.as_ref().and_then(|metadata| metadata.text("resource"));
    let given = config.resource.as_ref().map(Secret::expose);
    let audience = given.or(published).unwrap_or(location::canonical(&config.server));
    let audience = if config.omits_resource { "" } else { audience };
    let found = match (&config.issuer_metadata_url, &metadata) {
        (Some(url), metadata) => at_given_url(cx, url, metadata.as_ref(), audience).await?,
        (None, Some(metadata)) => at_listed_issuer(cx, metadata, known, audience).await?,
        (None, None) => at_server_origin(cx, audience).await?,
    };
    let scopes = metadata.iter().flat_map(|metadata| metadata.list("scopes_supported"));
    let requires_dpop = config.requires_dpop
        || challenge.is_dpop()
        || metadata.as_ref().is_some_and(|it| it.flag("dpop_bound_access_tokens_required"));
    Ok(Discovered { resource_scopes: Scopes::of(scopes), requires_dpop, ..found })
}

/// What the server publishes about itself, which one of revision 2025-03-26 does not.
async fn resource_metadata(cx: &Context, challenge: &Challenge) -> Result<Option<Reply>, Error> {
    let server = &cx.config().server;
    let mut places = Vec::new();
    if let Some(url) = challenge.parameter("resource_metadata") {
        places.push(location::secure(url, "`resource_metadata`", ErrorKind::UnsafeUrl)?);
    }
    places.push(well_known(server, "oauth-protected-resource"));
    places.push(with_path(server, "/.well-known/oauth-protected-resource"));
    let Some(metadata) = first_with(cx, &places, names_loopback(server), "resource").await? else {
        if challenge.parameter("resource_metadata").is_some() {
            let problem = format!("{} holds no protected resource metadata", shown(&places[0]));
            return Err(ErrorKind::Protocol.because(problem));
        }
        return Ok(None);
    };

    let is_for_server = |metadata: &Reply| {
        let resource = metadata.text("resource").and_then(|it| Url::parse(it).ok());
        resource.is_some_and(|resource| location::covers(&resource, server))
    };
    if is_for_server(&metadata) {
        return Ok(Some(metadata));
    }
    // Where two servers share an origin, the challenge of one may name the other's metadata.
    if let [named, own, _] = &places[..]
        && named != own
        && let Some(own) = first_with(cx, &places[1..2], names_loopback(server), "resource").await?
        && is_for_server(&own)
    {
        return Ok(Some(own));
    }
    let named = metadata.required("resource")?.split('?').next().unwrap_or_default();
    let problem = format!("the metadata of {} is for another resource, {named}", shown(server));
    Err(ErrorKind::Mismatch.because(problem))
}

/// Of several issuers, prefers the configured one, then one that is `known`, then the first.
async fn at_listed_issuer(
    cx: &Context,
    metadata: &Reply,
    known: &[Credentials],
    audience: &str,
) -> Result<Discovered, Error> {
    let listed = metadata.list("authorization_servers");
    let pinned = cx.config().client.as_ref().and_then(|client| client.issuer.as_ref());
    let mut preferred = pinned.into_iter().chain(known.iter().map(|held| &held.issuer));
    let as_listed = |issuer: &String| listed.iter().find(|it| is_same_issuer(it, issuer));
    let issuer = preferred.find_map(as_listed).or(listed.first());
    let issuer = issuer.ok_or_else(|| metadata.malformed("lists no authorization server"))?;

    let url = location::secure(issuer, "the issuer", ErrorKind::UnsafeUrl)?;
    let document = issuer_metadata(cx, &url, &issuer_places(&url), metadata.local).await?;
    read(cx, &document, issuer, audience)
}

/// The metadata of the issuer whose URL the config has in place of a server's.
#[cfg(all(feature = "client", feature = "oauth-jwt", any(feature = "tokio", feature = "smol")))]
pub(super) async fn own_metadata(cx: &Context) -> Result<Reply, Error> {
    let (issuer, given) = (&cx.config().server, &cx.config().issuer_metadata_url);
    let places = given.clone().map_or_else(|| issuer_places(issuer).into(), |url| vec![url]);
    let document = issuer_metadata(cx, issuer, &places, names_loopback(&places[0])).await?;
    named_issuer(cx, &document, issuer.as_str())?;
    Ok(document)
}

async fn issuer_metadata(
    cx: &Context,
    issuer: &Url,
    places: &[Url],
    local: bool,
) -> Result<Reply, Error> {
    first_with(cx, places, local, "issuer").await?.ok_or_else(|| {
        ErrorKind::Protocol
            .because(format!("{} publishes no OAuth or OpenID metadata", shown(issuer)))
    })
}

/// A document speaks only for an issuer of its own origin. Otherwise it could name a token endpoint
/// of its choice, and be sent the refresh token that the real issuer gave.
async fn at_given_url(
    cx: &Context,
    url: &Url,
    metadata: Option<&Reply>,
    audience: &str,
) -> Result<Discovered, Error> {
    let document = first_with(cx, std::slice::from_ref(url), names_loopback(url), "issuer").await?;
    let document = document.ok_or_else(|| {
        ErrorKind::Protocol.because(format!("{} holds no OAuth or OpenID metadata", shown(url)))
    })?;
    let issuer = document.required("issuer")?;
    let is_listed =
        |it: &Reply| it.list("authorization_servers").iter().any(|it| stands_for(cx, issuer, it));
    let problem = if !share_origin(issuer, url.as_str()) {
        "is of another origin"
    } else if !metadata.is_none_or(is_listed) {
        "the MCP server does not list"
    } else {
        return read(cx, &document, issuer, audience);
    };
    Err(ErrorKind::Mismatch
        .because(format!("{} names the issuer {issuer}, which {problem}", shown(url))))
}

/// Revision 2025-03-26: the server's origin is the issuer, with fixed paths if it has no metadata.
async fn at_server_origin(cx: &Context, audience: &str) -> Result<Discovered, Error> {
    let server = &cx.config().server;
    let (root, local) = (with_path(server, "/"), names_loopback(server));
    let issuer = location::origin(server);
    if let Some(document) = first_with(cx, &issuer_places(&root), local, "issuer").await? {
        return read(cx, &document, issuer, audience);
    }
    let url = with_path(server, "/token");
    Ok(Discovered {
        issuer: issuer.to_owned(),
        token: TokenEndpoint { url, revocation_url: None, audience: Secret::new(audience), local },
        authorization: Some(with_path(server, "/authorize")),
        device: None,
        registration: Some(with_path(server, "/register")),
        auth_methods: Vec::new(),
        grant_types: Vec::new(),
        resource_scopes: Scopes::default(),
        offers_offline_access: false,
        offers_pkce: Some(true),
        takes_metadata_documents: false,
        sends_iss: false,
        requires_dpop: false,
        dpop_algorithms: Vec::new(),
    })
}

/// The places of the specification, and then those at which other clients also find metadata.
fn issuer_places(issuer: &Url) -> [Url; 6] {
    let path = issuer.path().trim_end_matches('/');
    [
        well_known(issuer, "oauth-authorization-server"),
        well_known(issuer, "openid-configuration"),
        with_path(issuer, &format!("{path}/.well-known/openid-configuration")),
        with_path(issuer, &format!("{path}/.well-known/oauth-authorization-server")),
        with_path(issuer, "/.well-known/oauth-authorization-server"),
        with_path(issuer, "/.well-known/openid-configuration"),
    ]
}

/// The first document that has `field`. A place that is down is not taken for one that is empty:
/// an outage would then look like a move to another issuer.
async fn first_with(
    cx: &Context,
    places: &[Url],
    local: bool,
    field: &str,
) -> Result<Option<Reply>, Error> {
    let mut outage = None;
    for (index, url) in places.iter().enumerate() {
        if places[..index].contains(url) {
            continue;
        }
        let reply = fetch::send(cx, url, local, &Outgoing::default()).await?;
        if reply.status.is_success() && reply.text(field).is_some() {
            return Ok(Some(reply));
        }
        if reply.is_transient() {
            outage.get_or_insert(reply.refusal(&[]));
        }
    }
    outage.map_or(Ok(None), Err)
}

/// Whether the metadata of `expected` may call itself `named`. Even with the caller's leave it cannot
/// take the name of another origin, whose refresh token it would then be sent.
fn stands_for(cx: &Context, named: &str, expected: &str) -> bool {
    let is_accepted = cx.config().accepted_issuer.as_deref() == Some(named);
    is_same_issuer(named, expected) || (is_accepted && share_origin(named, expected))
}

fn share_origin(one: &str, other: &str) -> bool {
    Url::parse(one).is_ok_and(|one| Url::parse(other).is_ok_and(|it| it.origin() == one.origin()))
}

fn named_issuer<'a>(cx: &Context, document: &'a Reply, expected: &str) -> Result<&'a str, Error> {
    let issuer = document.required("issuer")?;
    if !stands_for(cx, issuer, expected) {
        let mut problem = format!("the metadata of {expected} names another issuer, {issuer}");
        if share_origin(issuer, expected) {
            problem += "; if that is right, name it in `Config::accept_issuer`";
        }
        return Err(ErrorKind::Mismatch.because(problem));
    }
    Ok(issuer)
}

fn read(
    cx: &Context,
    document: &Reply,
    expected: &str,
    audience: &str,
) -> Result<Discovered, Error> {
    let issuer = named_issuer(cx, document, expected)?;
    let parse =
        |name: &str, text| location::secure(text, &format!("`{name}`"), ErrorKind::UnsafeUrl);
    let optional = |name| document.text(name).map(|text| parse(name, text)).transpose();
    let lists = |name, item: &str| document.list(name).iter().any(|listed| listed == item);
    let pkce = document.list("code_challenge_methods_supported");
    Ok(Discovered {
        issuer: issuer.to_owned(),
        token: TokenEndpoint {
            url: parse("token_endpoint", document.required("token_endpoint")?)?,
            revocation_url: optional("revocation_endpoint")?,
            audience: Secret::new(audience),
            local: document.local,
        },
        authorization: optional("authorization_endpoint")?,
        device: optional("device_authorization_endpoint")?,
        registration: optional("registration_endpoint")?,
        auth_methods: document.list("token_endpoint_auth_methods_supported"),
        grant_types: document.list("grant_types_supported"),
        resource_scopes: Scopes::default(),
        offers_offline_access: lists("scopes_supported", "offline_access"),
        offers_pkce: (!pkce.is_empty()).then(|| pkce.iter().any(|method| method == "S256")),
        takes_metadata_documents: document.flag("client_id_metadata_document_supported"),
        sends_iss: document.flag("authorization_response_iss_parameter_supported"),
        requires_dpop: false,
        dpop_algorithms: document.list("dpop_signing_alg_values_supported"),
    })
}
