//! The contracts, and what is left in Valkey.

use std::time::SystemTime;

use mcp_driver::{Client, InMemory, Object};
use mcp_http::{Call, ChangeBus, ErrorKind, Server, SessionStore, types::Implementation};
use mcp_redis::Redis;
use mcp_testkit::contract::Contract;

use crate::{
    MINUTE, create, next, on_both, runtime,
    server::{Valkey, url},
    until,
};

/// Checks the three contracts between two connections.
async fn keeps_the_contracts(connect: impl Fn() -> Redis) {
    let (contract, one, other) = (Contract::new(), connect(), connect());
    contract.task_store(runtime(), &one, &other).await.unwrap();
    contract.change_bus(runtime(), &one, &other).await.unwrap();
    contract.session_store(runtime(), &one, &other).await.unwrap();
}

#[test]
fn the_contracts_hold_for_the_manuals_user_and_every_key_expires() {
    on_both(async |open| {
        let valkey = Valkey::new().await;
        let manual = include_str!("../../../../../docs/replicas.md");
        valkey.command(manual.lines().find(|line| line.starts_with("ACL SETUSER")).unwrap());
        let url = format!("redis://notes:PASSWORD@127.0.0.1:{}/2", valkey.port);
        let connect = || open(&url).unwrap().prefix("notes").unwrap();
        keeps_the_contracts(connect).await;
        drop(connect().share(Server::builder(Implementation::new("a"))).await.unwrap());

        let keyspace = valkey.command("INFO keyspace");
        let (_, counts) = keyspace.split_once("db2:keys=").unwrap();
        let (keys, rest) = counts.split_once(",expires=").unwrap();
        assert!(rest.starts_with(&format!("{keys},")), "{keyspace}");
    });
}

#[test]
fn the_contracts_hold_over_tls() {
    on_both(async |open| {
        let valkey = Valkey::with_tls().await;
        keeps_the_contracts(|| {
            let redis = open(&url("rediss", valkey.tls_port)).unwrap();
            let redis = redis.add_ca(valkey.read("ca.pem")).unwrap();
            redis.client_certificate(valkey.read("client.pem"), valkey.read("client.key")).unwrap()
        })
        .await;
    });
}

#[test]
fn tls_that_is_set_up_wrongly_fails_by_its_cause() {
    on_both(async |open| {
        let valkey = Valkey::with_tls().await;
        let stranger = open(&url("rediss", valkey.tls_port)).unwrap();
        let trusting = stranger.clone().add_ca(valkey.read("ca.pem")).unwrap();
        let misnamed = url("rediss", valkey.tls_port).replace("127.0.0.1", "localhost");
        let misnamed = open(&misnamed).unwrap().add_ca(valkey.read("ca.pem")).unwrap();
        for (redis, cause) in [
            (&stranger, "UnknownIssuer"),
            (&misnamed, "not valid for name"),
            (&trusting, "ertificate"),
            (&open(&url("redis", valkey.tls_port)).unwrap(), "`rediss://`"),
        ] {
            let message = create(redis, "a").await.unwrap_err().message;
            assert!(message.contains(cause), "{message}");
        }

        let plain = open(&valkey.url()).unwrap().add_ca(valkey.read("ca.pem"));
        assert_eq!(plain.unwrap_err().kind(), ErrorKind::InvalidInput);
    });
}

#[test]
fn another_prefix_or_database_shares_no_key_and_no_channel() {
    on_both(async |open| {
        let valkey = Valkey::new().await;
        let ours = open(&valkey.url()).unwrap();
        let mut listener = ours.listen(&["all"]).await.unwrap();
        create(&ours, "a").await.unwrap();
        let elsewhere = open(&format!("{}/1", valkey.url())).unwrap();
        for other in [ours.clone().prefix("other").unwrap(), elsewhere] {
            assert_eq!(SessionStore::get(&other, "a").await, Ok(None));
            other.publish("all", b"theirs").await.unwrap();
        }
        ours.publish("all", b"ours").await.unwrap();
        assert_eq!(next(&mut listener).await.unwrap(), b"ours");

        for prefix in ["", "a b", "a*"] {
            assert_eq!(ours.clone().prefix(prefix).unwrap_err().kind(), ErrorKind::InvalidInput);
        }
    });
}

#[test]
fn without_a_prefix_servers_are_kept_apart_by_name_and_a_bare_store_is_refused() {
    smol::block_on(async {
        let valkey = Valkey::new().await;
        let redis = Redis::smol(&valkey.url()).unwrap();
        let share =
            async |name: &str| redis.share(Server::builder(Implementation::new(name))).await;
        for name in ["notes", "notes", "my notes:*"] {
            drop(share(name).await.unwrap());
        }
        let renamed = Server::builder(Implementation::new("renamed"));
        drop(redis.clone().prefix("my%20notes%3A%2A").unwrap().share(renamed).await.unwrap());
        redis.clone().prefix(&"a".repeat(200)).unwrap();
        assert_eq!(share("").await.unwrap_err().kind(), ErrorKind::InvalidInput);
        let published = redis.publish("all", b"").await.err();
        for error in [create(&redis, "a").await.err(), published, redis.listen(&[]).await.err()] {
            assert!(error.unwrap().message.contains("`prefix`"));
        }
        let keys = valkey.command("KEYS *");
        let mut keys: Vec<_> = keys.lines().collect();
        keys.sort_unstable();
        assert_eq!(keys, ["my%20notes%3A%2A:state:keys", "notes:state:keys"]);
    });
}

#[test]
fn replicas_that_start_together_make_one_key_and_leave_no_connection() {
    on_both(async |open| {
        let valkey = Valkey::new().await;
        let start = async || {
            let builder = Server::builder(Implementation::new("a"));
            open(&valkey.url()).unwrap().share(builder).await.unwrap().build()
        };
        let servers = smol::future::zip(start(), start()).await;
        let key = valkey.command("ZRANGE mcp:state:keys 0 -1");
        assert_eq!(key.lines().count(), 1);
        assert!(valkey.command("TTL mcp:state:keys").parse::<i64>().unwrap() > 0);

        // The key comes back, and one that has not signed for days goes.
        valkey.command("FLUSHALL");
        let keys = || valkey.command("ZRANGE mcp:state:keys 0 -1");
        until("the key is back", async || keys() == key).await;
        valkey.command(&format!("ZADD mcp:state:keys 1 {key} 2 1:old"));
        until("the old key has gone", async || keys() == key).await;

        drop(servers);
        until("the connections are closed", async || valkey.connections() == 0).await;
    });
}

/// Releases that serve side by side must agree on these.
#[test]
fn the_channel_has_its_name_and_a_state_key_is_scored_in_unix_milliseconds() {
    on_both(async |open| {
        let valkey = Valkey::new().await;
        let redis = open(&valkey.url()).unwrap();
        let _listener = redis.listen(&["all"]).await.unwrap();
        assert_eq!(valkey.command("PUBSUB CHANNELS"), "mcp:bus:0:all");

        drop(redis.share(Server::builder(Implementation::new("a"))).await.unwrap());
        let key = valkey.command("ZRANGE mcp:state:keys 0 -1");
        let score: u128 = valkey.command(&format!("ZSCORE mcp:state:keys {key}")).parse().unwrap();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis();
        assert!(score.abs_diff(now) < MINUTE.as_millis(), "{score} at {now}");
    });
}

#[test]
fn no_task_is_stored_beyond_the_size_limit() {
    on_both(async |open| {
        let valkey = Valkey::new().await;
        let redis = open(&valkey.url()).unwrap().max_task_size(10_000);
        let server = redis.share(Server::builder(Implementation::new("a"))).await.unwrap().build();
        server.raw_tool("double", |cx: Call, arguments: Object| async move {
            cx.require_task()?;
            Ok(arguments["text"].as_str().unwrap().repeat(2))
        });
        let client = Client::connect(InMemory::new(&server, runtime)).await.unwrap();
        let double = async |size| {
            client.call_tool("double", Object::new().with("text", "x".repeat(size))).await
        };
        assert_eq!(double(3000).await.unwrap().text().len(), 6000);
        for (size, subject) in [(6000, "the task has run"), (12_000, "the call makes")] {
            let text = double(size).await.unwrap_err().to_string();
            assert!(text.contains(subject) && text.contains("`max_task_size`"), "{text}");
        }
        let keys = valkey.command("KEYS mcp:task:*");
        assert_eq!(keys.lines().count(), 2);
        for key in keys.lines() {
            assert!(valkey.command(&format!("STRLEN {key}")).parse::<u32>().unwrap() < 10_000);
        }
    });
}
