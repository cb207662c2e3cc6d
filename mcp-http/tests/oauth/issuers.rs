//! The ways in which real authorization servers depart from the specifications.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use mcp_http::oauth::*;
use serde_json::{Value, json};

use crate::world::*;

const REGISTER: &str = "https://id.example/register";

fn log_in(world: &mut World, config: Config) -> Result<(), Error> {
    world.drive(authorizer(config).login(Interaction::Browser))
}

#[test]
fn a_dynamic_client_puts_its_secret_in_the_body_where_it_may() {
    let (basic, post) = ("client_secret_basic", "client_secret_post");
    for (listed, chosen) in [(json!([basic, post]), post), (json!([basic]), basic)] {
        let mut world = World::new();
        world.set(ISSUER_DOC, "token_endpoint_auth_methods_supported", listed);
        world.script(REGISTER, reply(201, json!({ "client_id": "c", "client_secret": "SECRET" })));
        log_in(&mut world, config()).unwrap();
        assert_eq!(world.registered("token_endpoint_auth_method"), [chosen]);
        let seen = world.requests(TOKEN)[0];
        assert_eq!(seen.form.contains_key("client_secret"), chosen == post);
        assert_eq!(seen.fetch.request.headers().contains_key("authorization"), chosen == basic);
    }
}

#[test]
fn a_registration_that_is_refused_with_scopes_is_tried_once_without() {
    let refusal = |status| reply(status, json!({ "error": "invalid_client_metadata" }));
    let mut world = World::new();
    world.script(REGISTER, refusal(403));
    log_in(&mut world, config().scopes(["read"])).unwrap();
    assert_eq!(world.registered("scope"), [json!("read"), Value::Null]);
    assert_eq!(world.page()["scope"], "read");

    for (scopes, status, tries) in [("read", 400, 2), ("", 400, 1), ("read", 429, 1)] {
        let mut world = World::new();
        (0..3).for_each(|_| world.script(REGISTER, refusal(status)));
        log_in(&mut world, config().scopes([scopes])).unwrap_err();
        assert_eq!(world.requests("/register").len(), tries);
    }
}

#[test]
fn an_empty_path_and_a_slash_are_one_issuer_but_iss_must_be_spelled_as_in_the_metadata() {
    const SLASHED: &str = "https://id.example/";
    let plain = "?state=STATE&code=SECRET-code&iss=https://id.example";
    let slashed = "?state=STATE&code=SECRET-code&iss=https://id.example/";
    for (listed, named, right, wrong) in
        [(SLASHED, ISSUER, plain, slashed), (ISSUER, SLASHED, slashed, plain)]
    {
        let mut world = World::new();
        world.set(RESOURCE_DOC, "authorization_servers", json!(["https://other.example", listed]));
        world.set(ISSUER_DOC, "issuer", named);
        let config = config().client(RegisteredClient::new("c").issuer(listed));
        world.redirects = [wrong, right].into();
        assert_fails(log_in(&mut world, config.clone()), ErrorKind::Mismatch, "`iss`");
        log_in(&mut world, config.clone()).unwrap();

        // The login outlives a change of spelling.
        world.set(ISSUER_DOC, "issuer", listed);
        world.valid = None;
        world.call(&authorizer(config.clone())).unwrap();
        assert_eq!((world.shown.len(), world.store.load(&config.account()).unwrap().len()), (2, 1));
    }
}

/// A server that lists a tenant of our issuer, whose metadata names `named`.
fn tenant(named: &str) -> World {
    let (mut world, place) = (World::new(), format!("{ISSUER_DOC}/common"));
    world.set(RESOURCE_DOC, "authorization_servers", json!(["https://id.example/common"]));
    world.documents.insert(place.clone(), issuer_document(ISSUER));
    world.set(&place, "issuer", named);
    world
}

#[test]
fn an_issuer_of_another_name_needs_leave_and_must_be_of_the_listed_origin() {
    let accepting = |issuer| config().accept_issuer(issuer).unwrap();
    for named in ["https://id.example/{tenantid}", "https://id.example/common/"] {
        let mut world = tenant(named);
        assert_fails(log_in(&mut world, config()), ErrorKind::Mismatch, "`Config::accept_issuer`");
        assert_fails(log_in(&mut world, accepting(ISSUER)), ErrorKind::Mismatch, named);
        log_in(&mut world, accepting(named)).unwrap();
    }
    let foreign = "https://other.example/common";
    let error = log_in(&mut tenant(foreign), accepting(foreign)).unwrap_err();
    assert!(error.kind() == ErrorKind::Mismatch && !error.to_string().contains("accept_issuer"));
    assert_fails(config().accept_issuer("common"), ErrorKind::InvalidInput, "no URL");
}

#[test]
fn pkce_can_be_assumed_only_of_an_issuer_that_is_silent_about_it_and_is_still_used() {
    let mut world = World::new();
    world.set(ISSUER_DOC, "code_challenge_methods_supported", json!(["plain"]));
    assert_fails(log_in(&mut world, config().assume_pkce()), ErrorKind::Protocol, "no PKCE");
    world.set(ISSUER_DOC, "code_challenge_methods_supported", Value::Null);
    assert_fails(log_in(&mut world, config()), ErrorKind::Protocol, "`Config::assume_pkce`");
    assert!(world.shown.is_empty());
    log_in(&mut world, config().assume_pkce()).unwrap();
    assert_eq!(world.page()["code_challenge_method"], "S256");
}

#[test]
fn a_login_without_a_resource_is_refreshed_without_one_by_any_later_command() {
    for interaction in [Interaction::Browser, Interaction::Device] {
        let mut world = World::new();
        world.drive(authorizer(config().omit_resource()).login(interaction)).unwrap();
        world.valid = None;
        world.call(&authorizer(config())).unwrap();
        world.pass(3600);
        world.call(&authorizer(config())).unwrap();
        assert_eq!(world.requests(TOKEN).len(), 3);
        let forms = world.seen.iter().map(|seen| seen.form.clone()).chain([world.page()]);
        assert!(forms.into_iter().all(|form| !form.contains_key("resource")));
    }
}

#[test]
fn consent_is_not_forced_and_every_request_names_its_agent() {
    let mut world = World::new();
    world.set(ISSUER_DOC, "scopes_supported", json!(["offline_access"]));
    log_in(&mut world, config().scopes(["read"])).unwrap();
    assert_eq!(
        (&*world.page()["scope"], world.page().get("prompt")),
        ("read offline_access", None)
    );
    assert_eq!(world.seen.len(), 5);
    for seen in &world.seen {
        assert!(seen.fetch.request.headers()["user-agent"].as_bytes().starts_with(b"mcp-http/"));
    }
}

#[test]
fn a_token_whose_type_names_its_holder_is_a_bearer_token() {
    let mut world = World::new();
    world.script(TOKEN, reply(200, json!({ "access_token": "SECRET", "token_type": "user" })));
    world.valid = Some("SECRET".into());
    world.call(&browser()).unwrap();
}

#[test]
fn added_parameters_go_with_the_request_that_begins_each_grant_and_replace_none_of_ours() {
    let config = config().auth_param("audience", "old").unwrap();
    let config = config.auth_param("audience", "a&b=c").unwrap();
    let mut world = World::new();
    log_in(&mut world, config.clone()).unwrap();
    assert!(world.page()["audience"] == "a&b=c" && !world.shown[0].0.contains("old"));
    world.drive(authorizer(config.clone()).login(Interaction::Device)).unwrap();
    assert_eq!(world.requests("/device")[0].form["audience"], "a&b=c");
    assert!(world.requests(TOKEN).iter().all(|seen| !seen.form.contains_key("audience")));

    let (mut world, client) = (World::new(), RegisteredClient::new("c").secret("SECRET"));
    world.call(&authorizer(config.clone().client_credentials(client))).unwrap();
    assert_eq!(world.requests(TOKEN)[0].form["audience"], "a&b=c");
    for name in ["", "state", "redirect_uri", "code_challenge_method", "request_uri"] {
        assert_fails(config.clone().auth_param(name, "x"), ErrorKind::InvalidInput, name);
    }
}

#[test]
fn an_assertion_can_be_addressed_to_the_token_endpoint() {
    struct Blank;

    impl Signer for Blank {
        fn algorithm(&self) -> &str {
            "ES256"
        }

        fn sign(&self, _: &[u8]) -> Result<Vec<u8>, Error> {
            Ok(Vec::new())
        }
    }

    let client = RegisteredClient::new("c").signer(Blank);
    for (client, audience) in [(client.clone(), ISSUER), (client.assertion_audience(TOKEN), TOKEN)]
    {
        let mut world = World::new();
        world.call(&authorizer(config().client_credentials(client))).unwrap();
        let claims = world.requests(TOKEN)[0].form["client_assertion"].split('.').nth(1).unwrap();
        let claims = BASE64_URL_SAFE_NO_PAD.decode(claims).unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&claims).unwrap()["aud"], audience);
    }
}

#[test]
fn tokens_are_read_from_a_form_or_from_under_their_user_and_a_lifetime_from_a_string() {
    let form = "application/x-www-form-urlencoded; charset=utf-8";
    let fields = r#""access_token":"SECRET","refresh_token":"SECRET-2","expires_in""#;
    for (kind, body) in [
        (form, "access_token=SECRET&expires_in=600&refresh_token=SECRET%2D2&scope=".into()),
        ("application/json", format!(r#"{{"ok":true,"authed_user":{{{fields}:600}}}}"#)),
        ("application/json", format!(r#"{{{fields}:"600","authed_user":{{"access_token":"b"}}}}"#)),
    ] {
        let (mut world, client) = (World::new(), browser());
        let answer = http::Response::builder().header("content-type", kind).body(body.into());
        world.script(TOKEN, Input::Response(answer.unwrap()));
        world.valid = Some("SECRET".into());
        world.call(&client).unwrap();
        world.pass(600);
        world.script(TOKEN, reply(200, json!({ "access_token": "SECRET" })));
        world.call(&client).unwrap();
        assert_eq!(world.requests(TOKEN)[1].form["refresh_token"], "SECRET-2");
    }
}

#[test]
fn a_refusal_in_a_form_with_status_200_is_told_in_its_own_words() {
    let mut world = World::new();
    let head =
        http::Response::builder().header("content-type", "application/x-www-form-urlencoded");
    let answer = head.body("error=bad_verification_code&error_description=too+old".into());
    world.script(TOKEN, Input::Response(answer.unwrap()));
    assert_fails(
        log_in(&mut world, config()),
        ErrorKind::Rejected,
        "bad_verification_code: too old",
    );
}

#[test]
fn a_token_with_a_lifetime_of_zero_is_used_until_it_is_refused() {
    let (mut world, client) = (World::new(), browser());
    let tokens = |access| json!({ "access_token": access, "refresh_token": "r", "expires_in": 0 });
    for access in ["SECRET-1", "SECRET-2"] {
        world.script(TOKEN, reply(200, tokens(access)));
        world.valid = Some(access.into());
        (0..2).for_each(|_| world.call(&client).unwrap());
    }
    assert_eq!((world.requests(TOKEN).len(), world.shown.len()), (2, 1));
}

#[test]
fn a_client_proves_itself_as_it_was_registered_and_not_with_an_empty_secret() {
    for (secret, sends_basic) in [("SECRET", true), ("", false)] {
        let mut world = World::new();
        let client = json!({
            "client_id": "c", "client_secret": secret, "client_secret_expires_at": 0,
            "token_endpoint_auth_method": "client_secret_basic",
        });
        world.set(ISSUER_DOC, "token_endpoint_auth_methods_supported", json!(["none"]));
        world.script(REGISTER, reply(201, client));
        log_in(&mut world, config()).unwrap();
        let seen = world.requests(TOKEN)[0];
        assert_eq!(seen.fetch.request.headers().contains_key("authorization"), sends_basic);
        assert_eq!(seen.form.contains_key("client_id"), !sends_basic);
    }
}

#[test]
fn a_401_without_a_challenge_and_a_firewall_on_a_well_known_place_do_not_stop_a_login() {
    for status in [401, 403] {
        let mut world = World::new();
        let document = world.documents.remove(RESOURCE_DOC).unwrap();
        world.documents.insert(RESOURCE_DOC.strip_suffix("/mcp").unwrap().into(), document);
        world.script(SERVER, reply(401, Value::Null));
        world.script(RESOURCE_DOC, reply(status, "blocked".into()));
        log_in(&mut world, config()).unwrap();
        assert!(world.shown[0].0.starts_with(ISSUER));
    }
}

#[test]
fn the_metadata_of_an_issuer_with_a_path_may_lie_below_that_path_or_at_the_root() {
    let issuer = "https://id.example/v2/oauth";
    let below = format!("{issuer}/.well-known/oauth-authorization-server");
    for place in [&*below, ISSUER_DOC, "https://id.example/.well-known/openid-configuration"] {
        let mut world = World::new();
        world.set(RESOURCE_DOC, "authorization_servers", json!([issuer]));
        world.documents.remove(ISSUER_DOC);
        world.documents.insert(place.into(), issuer_document(ISSUER));
        assert_fails(log_in(&mut world, config()), ErrorKind::Mismatch, "another issuer");
        world.set(place, "issuer", issuer);
        log_in(&mut world, config()).unwrap();
    }
}

#[test]
fn a_challenge_that_names_the_metadata_of_a_neighbour_does_not_hide_the_servers_own() {
    let (mut world, root) = (World::new(), RESOURCE_DOC.strip_suffix("/mcp").unwrap());
    let issuers = ["https://other.example"];
    let other = json!({ "resource": "https://mcp.example/b", "authorization_servers": issuers });
    world.documents.insert(root.into(), other);
    world.challenge = format!(r#"Bearer resource_metadata="{root}""#);
    log_in(&mut world, config()).unwrap();
    world.documents.remove(RESOURCE_DOC);
    assert_fails(log_in(&mut world, config()), ErrorKind::Mismatch, "another resource");
    assert!(!world.urls().iter().any(|url| url.contains("other.example")));
}
