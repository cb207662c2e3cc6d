//! Every address here is only data for the machine.

use std::net::IpAddr;

use mcp_http::oauth::*;
use serde_json::json;

use crate::world::*;

fn ip(text: &str) -> IpAddr {
    text.parse().unwrap()
}

#[test]
fn a_public_server_cannot_name_an_issuer_with_a_private_address() {
    let private = "127.0.0.1 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 0.0.0.0 \
        192.0.0.1 198.18.0.1 224.0.0.1 255.255.255.255 ::1 :: fd00::1 fe80::1 ff02::1 2001::1 \
        ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1::1";
    for address in private.split_whitespace() {
        let mut world = World::new();
        world.dns.insert("id.example", vec![PUBLIC.into(), ip(address)]);
        assert_fails(world.call(&browser()), ErrorKind::UnsafeUrl, "allow_private_host");
        assert_eq!(world.urls(), [RESOURCE_DOC], "{address}");
    }
}

#[test]
fn requests_go_to_exactly_the_addresses_that_were_checked() {
    let addresses = ["172.32.0.1", "100.128.0.1", "2a00::1", "64:ff9b::b00:1"].map(ip);
    let mut world = World::new();
    world.dns.insert("id.example", addresses.into());
    world.call(&browser()).unwrap();
    assert_eq!(world.requests(TOKEN)[0].fetch.addresses, addresses.map(|ip| (ip, 443).into()));
}

#[test]
fn no_discovered_url_may_be_plain_or_private() {
    let urls = "http://id.example/x https://10.0.0.1/x https://0x7f.1/x https://[::1]/x \
        http://localhost/x file:///x javascript:x https://me:SECRET@id.example/x";
    for url in urls.split_whitespace() {
        for place in ["challenge", "redirect", "issuer", "authorization", "registration", "token"] {
            let mut world = World::new();
            match place {
                "challenge" => world.challenge = format!("Bearer resource_metadata=\"{url}\""),
                "redirect" => world.script(ISSUER_DOC, redirect(302, url)),
                "issuer" => world.set(RESOURCE_DOC, "authorization_servers", json!([url])),
                _ => world.set(ISSUER_DOC, &format!("{place}_endpoint"), url),
            }
            assert_fails(world.call(&browser()), ErrorKind::UnsafeUrl, "");
            assert!(world.urls().iter().all(|seen| !seen.ends_with("/x")), "{place} {url}");
        }
        let mut world = World::new();
        let codes = json!({ "device_code": "d", "user_code": "u", "verification_uri": url });
        world.script("https://id.example/device", reply(200, codes));
        assert_fails(world.drive(browser().login(Interaction::Device)), ErrorKind::UnsafeUrl, "");
        assert!(world.shown.is_empty());
    }
}

#[test]
fn a_name_that_turns_private_later_gets_no_refresh_token() {
    let (mut world, client) = World::logged_in();
    world.dns.insert("id.example", vec![ip("10.0.0.1")]);
    world.pass(3600);
    assert_fails(world.call(&client), ErrorKind::UnsafeUrl, "10.0.0.1");
    assert!(world.requests(TOKEN).is_empty());
}

#[test]
fn only_the_named_private_host_is_allowed() {
    let allowing = config().interactive(Interaction::Browser).allow_private_host("ID.example");
    let client = authorizer(allowing.unwrap());
    let mut world = World::new();
    world.dns.extend(["id.example", "db.example"].map(|host| (host, vec![ip("10.0.0.1")])));
    world.script(ISSUER_DOC, redirect(302, "https://db.example/"));
    assert_fails(world.call(&client), ErrorKind::UnsafeUrl, "db.example");
    world.call(&client).unwrap();
    for bad in ["", "id.example:443", "https://id.example", "*.example"] {
        assert_fails(config().allow_private_host(bad), ErrorKind::InvalidInput, "private host");
    }
}

#[test]
fn a_private_server_is_reached_but_opens_no_other_host() {
    let mut world = World::new();
    world.dns.extend(["mcp.example", "id.example"].map(|host| (host, vec![ip("10.0.0.1")])));
    assert_fails(world.call(&browser()), ErrorKind::UnsafeUrl, "id.example");
    assert_eq!(world.urls(), [RESOURCE_DOC]);
}

fn on_loopback(issuer: &str) -> (World, Authorizer) {
    let mut world = World::new();
    world.server = "http://localhost:1/mcp";
    let resource = json!({ "resource": world.server, "authorization_servers": [issuer] });
    world.documents.extend([
        ("http://localhost:1/.well-known/oauth-protected-resource/mcp".into(), resource),
        (format!("{issuer}/.well-known/oauth-authorization-server"), issuer_document(issuer)),
    ]);
    let config = Config::new(world.server).unwrap().interactive(Interaction::Browser);
    (world, authorizer(config))
}

#[test]
fn loopback_is_open_only_until_a_public_host_has_had_a_say() {
    let (mut world, client) = on_loopback("http://127.0.0.1:2");
    world.call(&client).unwrap();

    let (mut world, client) = on_loopback(ISSUER);
    world.set(ISSUER_DOC, "token_endpoint", "http://localhost:1/token");
    assert_fails(world.call(&client), ErrorKind::UnsafeUrl, "127.0.0.1");

    let (mut world, client) = on_loopback(ISSUER);
    world.dns.insert("localhost", vec![PUBLIC.into()]);
    assert_fails(world.call(&client), ErrorKind::UnsafeUrl, "not HTTPS");
}

#[test]
fn a_post_is_redirected_only_inside_its_origin() {
    let mut world = World::new();
    world.script(TOKEN, redirect(307, "https://other.example/token"));
    assert_fails(world.call(&browser()), ErrorKind::UnsafeUrl, "not followed");
    world.script(TOKEN, redirect(308, "/v2/token"));
    world.call(&browser()).unwrap();
    assert_eq!(
        (world.requests("/v2/token").len(), world.requests("other.example/token").len()),
        (1, 0)
    );
}

#[test]
fn a_redirect_loop_ends() {
    let mut world = World::new();
    (0..20).for_each(|_| world.script(RESOURCE_DOC, redirect(302, RESOURCE_DOC)));
    assert_fails(world.call(&browser()), ErrorKind::Protocol, "redirects");
}

#[test]
fn a_token_goes_to_no_other_origin_server_or_profile() {
    let (mut world, client) = World::logged_in();
    for uri in ["https://other.example/mcp", "http://mcp.example/mcp", "https://mcp.example:1/mcp"]
    {
        let mut attempt = Attempt::default();
        let next = client.next(START, &mut attempt, &uri.parse().unwrap());
        assert!(matches!(next, Ok(Next::Send(None))), "{uri}");
        let status = http::StatusCode::UNAUTHORIZED;
        let verdict = client.handle_response(&mut attempt, status, &challenge_headers("Bearer"));
        assert_eq!(verdict.unwrap(), Verdict::Deliver);
    }
    for other in [config().profile("work"), Config::new("https://mcp.example/b?k=SECRET").unwrap()]
    {
        assert_fails(world.call(&authorizer(other)), ErrorKind::PersonNeeded, "log in");
    }
    world.call(&authorizer(config())).unwrap();
    assert_fails(Config::new("http://mcp.example/?k=SECRET"), ErrorKind::InvalidInput, "HTTPS");
}
