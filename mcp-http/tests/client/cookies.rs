//! Cookies, with which a load balancer keeps a session on one replica.

use std::time::Duration;

use crate::rig::*;

/// Has a reply set these cookies, and gives the `Cookie` header of the next request.
fn set(rig: &mut Rig, cookies: &[&str]) -> Option<String> {
    rig.call();
    let sent = rig.expect("tools/call");
    let mut headers = vec![JSON, ("date", "Tue, 01 Dec 2026 10:00:00 GMT")];
    headers.extend(cookies.iter().map(|cookie| ("set-cookie", *cookie)));
    rig.respond(&sent, 200, &headers, &sent.result("{}"));
    rig.assert_serves().header("cookie").map(str::to_owned)
}

#[test]
fn a_cookie_from_initialize_goes_with_every_later_request() {
    let mut rig = Rig::new(endpoint());
    let probe = rig.expect("server/discover");
    rig.respond(&probe, 400, &[], "");
    let hello = rig.expect("initialize");
    let headers = [JSON, ("mcp-session-id", "s"), ("set-cookie", "replica=b; Path=/; HttpOnly")];
    rig.respond(&hello, 200, &headers, &hello.result(INITIALIZED));
    let done = rig.expect("notifications/initialized");
    rig.respond(&done, 202, &[], "");
    let get = rig.expect("GET");
    rig.respond(&get, 405, &[], "");
    let call = rig.assert_serves();
    rig.close();
    for sent in [done, get, call, rig.expect("DELETE")] {
        assert_eq!(sent.header("cookie"), Some("replica=b"));
        assert!(!format!("{sent:?}").contains("replica=b"));
    }
}

#[test]
fn a_cookie_is_replaced_removed_and_expires() {
    let mut rig = Rig::new(endpoint().header("Cookie", "own=1; a=0").unwrap()).discovered();
    assert_eq!(set(&mut rig, &["a=1", "b=1", "no cookie"]).unwrap(), "own=1; a=1; b=1");
    assert_eq!(set(&mut rig, &["a=2", "b=; Max-Age=0"]).unwrap(), "own=1; a=2");
    let timed = ["c=1; Max-Age=10", "d=1; Expires=Tue, 01 Dec 2026 10:00:20 GMT"];
    assert_eq!(set(&mut rig, &timed).unwrap(), "own=1; a=2; c=1; d=1");
    for left in ["own=1; a=2; d=1", "own=1; a=2"] {
        rig.pass(Duration::from_secs(10));
        assert_eq!(set(&mut rig, &[]).unwrap(), left);
    }
}

#[test]
fn the_oldest_cookies_make_room_for_new_ones() {
    for size in [1, 1000] {
        let mut rig = Rig::modern();
        let many = Vec::from_iter((0..100).map(|n| format!("c{n}={}", "v".repeat(size))));
        let sent = set(&mut rig, &Vec::from_iter(many.iter().map(String::as_str))).unwrap();
        assert!(sent.len() < 8192 && sent.ends_with(&many[99]) && !sent.contains("c0="));
        assert_eq!(set(&mut rig, &[&format!("huge={}", "v".repeat(8000))]).unwrap(), sent);
    }
}

#[test]
fn no_redirect_takes_a_cookie_to_another_origin() {
    let mut rig = Rig::modern();
    set(&mut rig, &["a=1; Domain=test"]).unwrap();
    for place in ["http://other.test/", "http://mcp.test:81/"] {
        let (call, sent) = (rig.call(), rig.expect("tools/call"));
        rig.respond(&sent, 307, &[("location", place)], "");
        rig.expect_nothing();
        rig.error(call);
    }
}

#[test]
fn a_cookie_for_another_path_neither_replaces_nor_removes_its_namesake() {
    let mut rig = Rig::modern();
    assert_eq!(set(&mut rig, &["a=inner; Path=/behind/a/gateway"]).unwrap(), "a=inner");
    let both = ["a=ours; Path=/v1/", "a=root; Path=/", "a=near; Path=/v1/mc"];
    assert_eq!(set(&mut rig, &both).unwrap(), "a=ours");
    assert_eq!(set(&mut rig, &["a=; Path=/admin; Max-Age=0"]).unwrap(), "a=ours");
    assert_eq!(set(&mut rig, &["a=; Path=/v1; Max-Age=0"]).unwrap(), "a=root");
}

#[test]
fn a_time_long_ago_removes_a_cookie_although_the_response_has_no_date() {
    let mut rig = Rig::modern();
    set(&mut rig, &["a=1"]);
    rig.call();
    let sent = rig.expect("tools/call");
    let removal = ("set-cookie", "a=deleted; expires=Thu, 01-Jan-1970 00:00:01 GMT");
    let lasting = ("set-cookie", "b=1; Expires=Tue, 01 Dec 2026 10:00:20 GMT");
    rig.respond(&sent, 200, &[JSON, removal, lasting], &sent.result("{}"));
    assert_eq!(rig.assert_serves().header("cookie"), Some("b=1"));
}
