//! Workload identity and enterprise-managed authorization.

use std::{future::ready, sync::Mutex};

use mcp_http::oauth::*;
use serde_json::json;

use crate::world::*;

const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const ID_JAG: &str = "urn:ietf:params:oauth:token-type:id-jag";
const COMPANY: &str = "https://sso.example/exchange";

fn workload(jwts: &'static [Result<&str, &str>]) -> Authorizer {
    let jwts = Mutex::new(jwts.iter());
    let next = move || ready(jwts.lock().unwrap().next().unwrap().map(str::to_owned));
    let config = config().interactive(Interaction::Browser);
    authorizer(config.workload_identity(RegisteredClient::new("job").issuer(ISSUER), next))
}

fn employee() -> Authorizer {
    let id_token = || ready(Ok::<_, String>("SECRET-id-token".to_owned()));
    let company = IdentityProvider::new(COMPANY, RegisteredClient::new("app"), id_token).unwrap();
    authorizer(config().enterprise_managed(RegisteredClient::new("c").secret("SECRET"), company))
}

#[test]
fn a_workload_shows_its_latest_jwt_for_each_token() {
    let (mut world, client) = (World::new(), workload(&[Ok("SECRET-1\n"), Ok("SECRET-2")]));
    for seconds in [0, 10, 3600] {
        world.pass(seconds);
        world.call(&client).unwrap();
    }
    let fields = ["grant_type", "assertion", "client_id", "resource"];
    let sent = world.requests(TOKEN).into_iter().map(|seen| fields.map(|name| &*seen.form[name]));
    assert_eq!(
        Vec::from_iter(sent),
        ["SECRET-1", "SECRET-2"].map(|it| [JWT_BEARER, it, "job", SERVER])
    );
}

#[test]
fn a_workload_that_has_no_jwt_or_is_refused_tries_no_other_way() {
    let mut world = World::new();
    assert_fails(
        world.call(&workload(&[Err("no such file")])),
        ErrorKind::Unavailable,
        "no such file",
    );
    assert_fails(world.call(&workload(&[Ok("\n")])), ErrorKind::InvalidInput, "empty");
    let refusal = json!({ "error": "invalid_grant", "error_description": "SECRET-1 is old" });
    world.script(TOKEN, reply(400, refusal));
    assert_fails(world.call(&workload(&[Ok("SECRET-1")])), ErrorKind::Rejected, "is old");
    assert!(world.requests(TOKEN).len() == 1 && world.shown.is_empty());
}

#[test]
fn a_workloads_jwt_goes_to_no_other_issuer() {
    let (mut world, other) = (World::new(), "https://new.example");
    world.set(RESOURCE_DOC, "authorization_servers", vec![other]);
    let place = format!("{other}/.well-known/oauth-authorization-server");
    world.documents.insert(place, issuer_document(other));
    assert_fails(world.call(&workload(&[Ok("SECRET-1")])), ErrorKind::Mismatch, ISSUER);
    assert!(world.requests("/token").is_empty());
}

#[test]
fn the_company_gets_the_id_token_and_the_issuer_only_its_grant() {
    let mut world = World::new();
    world.challenge = "Bearer scope=read".into();
    world.dns.insert("sso.example", vec![[10, 0, 0, 1].into()]);
    let grant = json!({ "access_token": "SECRET-grant", "issued_token_type": ID_JAG });
    world.script(COMPANY, reply(200, grant));
    world.call(&employee()).unwrap();
    let (company, issuer) = (&world.requests(COMPANY)[0].form, &world.requests(TOKEN)[0].form);
    let fields =
        ["subject_token", "requested_token_type", "audience", "resource", "scope", "client_id"];
    assert_eq!(
        fields.map(|it| &company[it]),
        ["SECRET-id-token", ID_JAG, ISSUER, SERVER, "read", "app"]
    );
    assert_eq!([&issuer["grant_type"], &issuer["assertion"]], [JWT_BEARER, "SECRET-grant"]);
    assert!(!format!("{issuer:?}").contains("id-token") && !company.contains_key("client_secret"));
}

#[test]
fn only_a_grant_from_the_company_is_passed_on() {
    let refusal =
        json!({ "error": "invalid_grant", "error_description": "SECRET-id-token is barred" });
    for (answer, kind, words) in [
        (
            reply(200, json!({ "access_token": "SECRET-own" })),
            ErrorKind::Protocol,
            "assertion grant",
        ),
        (reply(400, refusal), ErrorKind::Rejected, "is barred"),
    ] {
        let mut world = World::new();
        world.script(COMPANY, answer);
        assert_fails(world.call(&employee()), kind, words);
        assert!(world.requests(TOKEN).is_empty());
    }
}

#[test]
fn a_workload_that_is_not_registered_sends_no_client_id() {
    let jwt = || ready(Ok::<_, String>("SECRET-1".to_owned()));
    let client = RegisteredClient::new("").issuer(ISSUER);
    let mut world = World::new();
    world.call(&authorizer(config().workload_identity(client, jwt))).unwrap();
    let form = &world.requests(TOKEN)[0].form;
    assert!(form["assertion"] == "SECRET-1" && !form.contains_key("client_id"));
}
