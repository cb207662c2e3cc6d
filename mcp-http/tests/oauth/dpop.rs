//! Tokens that are bound to a key.

use std::{fs, sync::Arc};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::{HeaderValue, Method, Response, StatusCode, Uri};
use mcp_http::oauth::*;
use ring::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{token_file::fixture, world::*};

/// Users have files like this one. Never edit it: a new format gets a new fixture beside it.
const FORMAT_2: &str = include_str!("fixtures/format-2.json");

/// The key and the claims of a proof, whose signature is checked.
fn open(proof: &HeaderValue) -> (Value, Value) {
    let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
    let (message, signature) = proof.to_str().unwrap().rsplit_once('.').unwrap();
    let [header, claims] = <[_; 2]>::from(message.split_once('.').unwrap())
        .map(|part| serde_json::from_slice::<Value>(&decode(part)).unwrap());
    assert_eq!([&header["typ"], &header["alg"]], ["dpop+jwt", "ES256"]);
    let key = header["jwk"].clone();
    assert!(key.get("d").is_none());
    let [x, y] = ["x", "y"].map(|name| decode(key[name].as_str().unwrap()));
    let point = UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, [vec![4], x, y].concat());
    point.verify(message.as_bytes(), &decode(signature)).unwrap();
    (key, claims)
}

fn bound(access: &str) -> Input {
    let tokens = json!({
        "access_token": access, "refresh_token": "SECRET-refresh", "token_type": "DPoP", "expires_in": 3600,
    });
    reply(200, tokens)
}

fn requiring() -> World {
    let mut world = World::new();
    world.set(RESOURCE_DOC, "dpop_bound_access_tokens_required", true);
    world
}

/// The headers that the next request is sent with.
fn sign(
    world: &mut World,
    client: &Authorizer,
    attempt: &mut Attempt,
) -> (HeaderValue, Option<HeaderValue>) {
    let uri = Uri::from_static("https://mcp.example/mcp?a=b");
    loop {
        match client.next(world.now, attempt, &uri).unwrap() {
            Next::Run(flow) => world.drive(flow).unwrap(),
            Next::Send(token) => {
                let proof = client.dpop_proof(world.now, attempt, &Method::POST, &uri).unwrap();
                assert_no_secret(&(&attempt, &proof));
                return (token.unwrap(), proof);
            }
            _ => panic!("no other flow runs"),
        }
    }
}

fn issuers_proofs(world: &World) -> Vec<(Value, Value)> {
    let requests = world.requests(TOKEN).into_iter();
    requests.flat_map(|seen| seen.fetch.request.headers().get("dpop")).map(open).collect()
}

#[test]
fn one_key_proves_the_login_each_request_and_a_refresh_in_another_process() {
    let (mut world, client) = (requiring(), authorizer(config()));
    world.script(TOKEN, bound("SECRET-1"));
    world.drive(client.login(Interaction::Browser)).unwrap();
    let (token, proof) = sign(&mut world, &client, &mut Attempt::default());
    let (key, claims) = open(&proof.unwrap());
    assert_eq!(token, "DPoP SECRET-1");
    let digest = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest("SECRET-1"));
    assert_eq!(["htm", "htu", "ath"].map(|name| &claims[name]), ["POST", SERVER, &digest]);
    assert_eq!(claims["iat"], START.as_secs());
    let again = sign(&mut world, &client, &mut Attempt::default()).1.unwrap();
    assert_ne!(open(&again).1["jti"], claims["jti"]);

    world.pass(3600);
    world.script(TOKEN, bound("SECRET-2"));
    let (token, proof) = sign(&mut world, &authorizer(config()), &mut Attempt::default());
    assert!(token == "DPoP SECRET-2" && open(&proof.unwrap()).0 == key);
    let proofs = issuers_proofs(&world);
    assert!(proofs.len() == 2 && proofs.iter().all(|it| it.0 == key && it.1["htu"] == TOKEN));

    let (mut attempt, elsewhere) = (Attempt::default(), Uri::from_static("https://other.example/"));
    assert!(matches!(client.next(START, &mut attempt, &elsewhere), Ok(Next::Send(None))));
    assert_eq!(client.dpop_proof(START, &attempt, &Method::GET, &elsewhere).unwrap(), None);
}

#[test]
fn each_peer_gets_its_own_nonce_back_but_not_for_ever() {
    let (mut world, client) = (requiring(), authorizer(config()));
    let demand = Response::builder().status(400).header("dpop-nonce", "issuer's");
    world.script(
        TOKEN,
        Input::Response(demand.body(r#"{"error":"use_dpop_nonce"}"#.into()).unwrap()),
    );
    world.script(TOKEN, bound("SECRET-1"));
    world.drive(client.login(Interaction::Browser)).unwrap();
    let nonces = issuers_proofs(&world).into_iter().map(|(_, claims)| claims["nonce"].clone());
    assert_eq!(Vec::from_iter(nonces), [Value::Null, "issuer's".into()]);

    let (mut attempt, mut expected) = (Attempt::default(), Value::Null);
    for round in 0..4 {
        let proof = sign(&mut world, &client, &mut attempt).1.unwrap();
        assert_eq!(open(&proof).1["nonce"], expected);
        let mut headers = challenge_headers("Bearer, DPoP error=\"use_dpop_nonce\"");
        headers.insert("dpop-nonce", round.into());
        expected = round.to_string().into();
        match client.handle_response(&mut attempt, StatusCode::UNAUTHORIZED, &headers) {
            verdict if round < 3 => assert_eq!(verdict.unwrap(), Verdict::Resend),
            verdict => assert_fails(verdict, ErrorKind::Rejected, "nonces"),
        }
    }
    assert_eq!(world.requests(TOKEN).len(), 2);
}

#[test]
fn there_is_a_key_only_where_the_server_requires_one() {
    for (challenge, has_key) in [("Bearer", false), ("DPoP, Bearer", false), ("DPoP", true)] {
        let (mut world, client) = (World::new(), authorizer(config()));
        world.set(ISSUER_DOC, "dpop_signing_alg_values_supported", vec!["ES256"]);
        world.challenge = challenge.into();
        world.drive(client.login(Interaction::Browser)).unwrap();
        assert_eq!(issuers_proofs(&world).len(), usize::from(has_key), "{challenge}");
        // This issuer binds nothing.
        let (token, proof) = sign(&mut world, &client, &mut Attempt::default());
        assert!(token == "Bearer SECRET-access-1" && proof.is_none());
    }
}

#[test]
fn an_issuer_that_takes_no_key_of_ours_is_refused_before_a_person_is_asked() {
    let mut world = requiring();
    world.set(ISSUER_DOC, "dpop_signing_alg_values_supported", vec!["PS256"]);
    assert_fails(world.call(&browser()), ErrorKind::Protocol, "does not take ES256");
    assert!(world.shown.is_empty());
}

#[test]
fn a_file_of_format_2_always_opens() {
    let ((_directory, path, store), mut world) = (fixture(), World::new());
    fs::write(path, FORMAT_2).unwrap();
    world.store = Arc::new(store);
    let (token, proof) = sign(&mut world, &authorizer(config()), &mut Attempt::default());
    assert_eq!(token, "DPoP SECRET-stored-access");
    assert_eq!(open(&proof.unwrap()).0["x"], "5_6tTfXGunlnnohA6VN8ckUUZJADTdPRc9VbUqUvB5g");
}

#[test]
fn a_file_has_format_2_only_while_it_holds_a_key() {
    let ((_directory, path, store), mut world) = (fixture(), requiring());
    let read = || serde_json::from_slice::<Value>(&fs::read(&path).unwrap()).unwrap();
    let (before, client) = (read(), authorizer(config().profile("bound")));
    world.store = Arc::new(store);
    world.script(TOKEN, bound("SECRET-1"));
    world.drive(client.login(Interaction::Browser)).unwrap();
    assert!(read()["format"] == 2 && read()["accounts"][0] == before["accounts"][0]);
    world.drive(client.logout()).unwrap();
    assert_eq!(read(), before);
}

#[test]
fn an_issuer_that_requires_a_key_is_given_one_when_the_caller_says_so() {
    let mut world = World::new();
    world.script(TOKEN, reply(400, json!({ "error": "invalid_dpop_proof" })));
    assert_fails(world.call(&browser()), ErrorKind::Rejected, "use `Config::require_dpop`");

    let client = authorizer(config().require_dpop());
    let unbound = world.drive(client.login(Interaction::Browser));
    assert_fails(unbound, ErrorKind::Protocol, "not bound to our key");
    world.script(TOKEN, bound("SECRET-1"));
    world.drive(client.login(Interaction::Browser)).unwrap();
    let (token, proof) = sign(&mut world, &client, &mut Attempt::default());
    assert!(token == "DPoP SECRET-1" && open(&proof.unwrap()).0 == issuers_proofs(&world)[1].0);
}

#[test]
fn a_login_binds_its_code_to_the_key() {
    let mut world = requiring();
    world.drive(authorizer(config()).login(Interaction::Browser)).unwrap();
    let key = &issuers_proofs(&world)[0].0;
    let text = format!(r#"{{"crv":"P-256","kty":"EC","x":{},"y":{}}}"#, key["x"], key["y"]);
    assert_eq!(world.page()["dpop_jkt"], BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(text)));
    assert!(!World::logged_in().0.page().contains_key("dpop_jkt"));
}

#[test]
fn a_token_request_that_is_redirected_gets_a_proof_for_its_new_url() {
    let (mut world, moved) = (requiring(), "https://id.example/v2/token");
    world.script(TOKEN, redirect(307, moved));
    world.drive(authorizer(config()).login(Interaction::Browser)).unwrap();
    let second = open(&world.requests(moved)[0].fetch.request.headers()["dpop"]).1;
    assert!(second["htu"] == moved && second["jti"] != issuers_proofs(&world)[0].1["jti"]);
}
