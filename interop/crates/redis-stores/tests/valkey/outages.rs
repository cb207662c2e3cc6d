//! What happens while Valkey is away, silent or unwilling, and afterwards.

use mcp_http::{ChangeBus, ErrorKind, Server, SessionStore, types::Implementation};

use crate::{
    create, next, on_both,
    relay::Relay,
    server::{PASSWORD, Valkey},
    until,
};

#[test]
fn operations_fail_and_listeners_end_until_a_server_that_was_killed_is_back() {
    on_both(async |open| {
        let mut valkey = Valkey::new().await;
        let redis = open(&valkey.url()).unwrap();
        let mut listener = redis.listen(&["all"]).await.unwrap();
        assert_eq!(create(&redis, "a").await, Ok(true));

        valkey.kill();
        assert_eq!(next(&mut listener).await, None);
        // The first may still find the connection that is gone.
        create(&redis, "b").await.unwrap_err();
        for error in [create(&redis, "b").await.err(), redis.listen(&["all"]).await.err()] {
            let message = error.unwrap().message;
            assert!(
                message.starts_with("cannot connect to Redis: Connection refused"),
                "{message}"
            );
        }

        valkey.start().await;
        until("it has connected again", async || create(&redis, "c").await.is_ok()).await;
        assert_eq!(valkey.command("KEYS *"), "mcp:session:c");
    });
}

#[test]
fn a_silent_connection_is_given_up_and_its_write_is_not_repeated() {
    on_both(async |open| {
        let valkey = Valkey::new().await;
        let relay = Relay::to(valkey.port).await;
        let redis = open(&relay.url).unwrap();
        let mut listener = redis.listen(&["all"]).await.unwrap();
        assert_eq!(SessionStore::get(&redis, "a").await, Ok(None));

        relay.set_silent(true);
        let message = create(&redis, "a").await.unwrap_err().message;
        assert!(message.ends_with("may have carried the command out: no reply in 3s"), "{message}");
        let message = create(&redis, "b").await.unwrap_err().message;
        assert_eq!(message, "cannot connect to Redis: no connection in 3s");
        assert_eq!(next(&mut listener).await, None);

        relay.set_silent(false);
        until("it has connected again", async || SessionStore::get(&redis, "a").await.is_ok())
            .await;
        assert_eq!(valkey.command("KEYS *"), "mcp:session:a");
        assert!(valkey.command("INFO commandstats").contains("cmdstat_eval:calls=1,"));
        until("the silent connections are closed", async || valkey.connections() == 1).await;
    });
}

#[test]
fn a_silent_connection_is_given_up_although_its_callers_give_up_first() {
    on_both(async |open| {
        let valkey = Valkey::new().await;
        let relay = Relay::to(valkey.port).await;
        let redis = open(&relay.url).unwrap();
        let is_answered_soon = async || {
            let impatience = async {
                smol::Timer::after(std::time::Duration::from_secs(1)).await;
                false
            };
            smol::future::or(async { SessionStore::get(&redis, "a").await.is_ok() }, impatience)
                .await
        };
        until("it has connected", &is_answered_soon).await;

        relay.set_silent(true);
        assert!(!is_answered_soon().await);
        relay.set_silent(false);
        until("it has connected again", &is_answered_soon).await;
    });
}

#[test]
fn a_primary_that_has_become_a_replica_is_left() {
    on_both(async |open| {
        let (old, new) = (Valkey::new().await, Valkey::new().await);
        let relay = Relay::to(old.port).await;
        let redis = open(&relay.url).unwrap();
        assert_eq!(create(&redis, "a").await, Ok(true));

        relay.redirect(new.port);
        old.command(&format!("REPLICAOF 127.0.0.1 {}", new.port));
        assert!(create(&redis, "b").await.unwrap_err().message.contains("READONLY"));
        assert_eq!(create(&redis, "c").await, Ok(true));
        assert_eq!(new.command("KEYS *"), "mcp:session:c");
    });
}

#[test]
fn the_bus_leaves_a_primary_that_has_become_a_replica_although_nothing_is_stored() {
    on_both(async |open| {
        let (old, new) = (Valkey::new().await, Valkey::new().await);
        let relay = Relay::to(old.port).await;
        let redis = open(&relay.url).unwrap();
        let mut listener = redis.listen(&["all"]).await.unwrap();
        redis.publish("all", b"before").await.unwrap();
        assert_eq!(next(&mut listener).await.unwrap(), b"before");

        old.command(&format!("REPLICAOF 127.0.0.1 {}", new.port));
        assert_eq!(next(&mut listener).await, None);
        assert!(redis.listen(&["all"]).await.err().unwrap().message.contains("READONLY"));
        relay.redirect(new.port);
        let mut listener = redis.listen(&["all"]).await.unwrap();
        assert!(redis.publish("all", b"lost").await.unwrap_err().message.contains("READONLY"));
        redis.publish("all", b"after").await.unwrap();
        assert_eq!(next(&mut listener).await.unwrap(), b"after");
    });
}

#[test]
fn the_bus_goes_on_while_the_server_is_full() {
    on_both(async |open| {
        let valkey = Valkey::new().await;
        valkey.command("CONFIG SET maxmemory 1");
        let redis = open(&valkey.url()).unwrap();
        let mut listener = redis.listen(&["all"]).await.unwrap();
        redis.publish("all", b"news").await.unwrap();
        assert_eq!(next(&mut listener).await.unwrap(), b"news");
    });
}

#[test]
fn a_reader_that_falls_behind_gets_an_unbroken_run_and_then_the_end() {
    on_both(async |open| {
        let valkey = Valkey::new().await;
        let redis = open(&valkey.url()).unwrap().timeout(crate::MINUTE);
        let mut listener = redis.listen(&["all"]).await.unwrap();
        for number in 0..70 {
            redis.publish("all", &vec![number; 1 << 20]).await.unwrap();
        }
        until("the listener has hung up", async || valkey.connections() == 1).await;
        let mut count = 0;
        while let Some(message) = next(&mut listener).await {
            assert_eq!(message[0], count);
            count += 1;
        }
        assert_eq!(count, 64);
    });
}

#[test]
fn a_refusal_names_its_cause_and_no_secret() {
    on_both(async |open| {
        let valkey = Valkey::new().await;
        for (login, cause) in [(format!(":{PASSWORD}2@"), "WRONGPASS"), (String::new(), "NOAUTH")] {
            let redis = open(&format!("redis://{login}127.0.0.1:{}", valkey.port)).unwrap();
            let error = redis.share(Server::builder(Implementation::new("a"))).await.unwrap_err();
            let text = format!("{error} {error:?} {redis:?}");
            assert_eq!(error.kind(), ErrorKind::Connect);
            assert!(text.contains(cause) && !text.contains(PASSWORD), "{text}");
        }

        valkey.command("ACL SETUSER guest on >secret +@all ~other:* resetchannels");
        let guest = open(&format!("redis://guest:secret@127.0.0.1:{}", valkey.port)).unwrap();
        for error in [create(&guest, "secret1").await.err(), guest.listen(&["all"]).await.err()] {
            let message = error.unwrap().message;
            assert!(message.contains("NOPERM") && !message.contains("secret"), "{message}");
        }

        valkey.command("CONFIG SET maxmemory 1");
        let message = create(&open(&valkey.url()).unwrap(), "a").await.unwrap_err().message;
        assert!(message.contains("OOM"), "{message}");
    });
}
