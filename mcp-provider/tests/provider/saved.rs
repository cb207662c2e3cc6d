//! Starting from the listings that an earlier run has saved.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use mcp_provider::config::{Config, ServerConfig, Stdio};
use mcp_provider::types::{CacheScope, Tool, ToolAnnotations};
use mcp_provider::{
    Call, Era, ErrorKind, FileListingStore, Json, ListingStore, Object, Provider, ServerState,
};
use mcp_testkit::Watchdog;
use tokio::time::Instant;

use crate::world::*;

const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Debug, Default)]
struct InMemory(Mutex<BTreeMap<String, Vec<u8>>>);

impl ListingStore for InMemory {
    fn load(&self, key: &str) -> io::Result<Option<Vec<u8>>> {
        Ok(self.0.lock().unwrap().get(key).cloned())
    }

    fn save(&self, key: &str, bytes: &[u8], ttl: Duration) -> io::Result<()> {
        assert_eq!(ttl, WEEK);
        self.0.lock().unwrap().insert(key.into(), bytes.into());
        Ok(())
    }
}

impl InMemory {
    fn text(&self) -> String {
        String::from_utf8(self.0.lock().unwrap().values().flatten().copied().collect()).unwrap()
    }

    fn edit(&self, change: impl Fn(&mut Object)) {
        for bytes in self.0.lock().unwrap().values_mut() {
            let mut record =
                str::from_utf8(bytes).unwrap().parse::<Json>().unwrap().into_object().unwrap();
            change(&mut record);
            *bytes = record.to_string().into();
        }
    }
}

/// Runs the servers once, and forgets that they were started.
async fn fill(world: &World, store: Arc<dyn ListingStore>, config: &Config) {
    let provider = world.provider().listing_store(store).start(config);
    provider.wait_all(MINUTE).await.unwrap();
    provider.shutdown().await;
    world.set_all(|program| program.starts = 0);
}

fn start(world: &World, store: &Arc<InMemory>, config: &Config) -> Provider {
    world.provider().listing_store(store.clone()).start(config)
}

fn is_saved(provider: &Provider) -> bool {
    provider.status()[0].has_saved_listing
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

#[tokio::test(start_paused = true)]
async fn twenty_slow_servers_are_listed_at_once_and_one_call_starts_one() {
    let _watchdog = Watchdog::start();
    let all: Vec<_> = (0..20).map(|number| format!("s{number}")).collect();
    let all: Vec<_> = all.iter().map(String::as_str).collect();
    let (world, folder) = (World::of(&all), tempfile::tempdir().unwrap());
    world.set_all(|program| program.start_takes = Duration::from_secs(2));
    let store = Arc::new(FileListingStore::new(folder.path().join("not/yet")));
    fill(&world, store.clone(), &config(&all)).await;
    let starts = || all.iter().map(|name| world.get(name).starts).sum::<usize>();

    let (begin, provider) =
        (Instant::now(), world.provider().listing_store(store).start(&config(&all)));
    provider.wait_all(MINUTE).await.unwrap();
    assert_eq!((provider.registry().list().await.len(), begin.elapsed()), (20, Duration::ZERO));
    pass(3600).await;
    assert_eq!((provider.registry().list().await.len(), starts()), (20, 0));

    assert_eq!(provider.registry().call("s7__t", ()).await.unwrap().text(), "s7 t");
    assert_eq!((provider.registry().list().await.len(), starts(), world.running()), (20, 1, 1));
}

#[tokio::test(start_paused = true)]
async fn the_first_call_corrects_the_listing_and_the_store() {
    let _watchdog = Watchdog::start();
    for (tool, is_there) in [("a__t", false), ("a__new", true)] {
        let (world, store) = (World::of(&["a"]), Arc::<InMemory>::default());
        fill(&world, store.clone(), &config(&["a"])).await;
        world.add("a", builder(Era::Legacy), &["new"]);
        let provider = start(&world, &store, &config(&["a"]));
        assert!(names(&provider.registry().list().await) == ["a__t"] && is_saved(&provider));

        let outcome = provider.registry().call(tool, ()).await.map(drop).map_err(|it| it.kind());
        assert_eq!(outcome, if is_there { Ok(()) } else { Err(ErrorKind::InvalidInput) });
        assert!(names(&provider.registry().snapshot()) == ["a__new"] && !is_saved(&provider));
        provider.shutdown().await;
        assert_eq!(
            names(&start(&world, &store, &config(&["a"])).registry().snapshot()),
            ["a__new"]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_required_server_starts_anyway_and_one_that_no_longer_starts_loses_its_tools() {
    let _watchdog = Watchdog::start();
    let (world, store) = (World::of(&["a"]), Arc::<InMemory>::default());
    fill(&world, store.clone(), &config(&["a"])).await;
    let provider = start(&world, &store, &one("a", |it| it.required = true));
    provider.wait_required(MINUTE).await.unwrap();
    assert_eq!(states(&provider), [ServerState::Ready]);

    world.set("a", |it| it.refuses = Some(ErrorKind::Connect));
    let provider = start(&world, &store, &config(&["a"]));
    assert!(
        provider.registry().call("a__t", ()).await.unwrap_err().to_string().contains("it refuses")
    );
    assert!(
        states(&provider) == [ServerState::Failed] && provider.registry().snapshot().is_empty()
    );
}

#[tokio::test(start_paused = true)]
async fn a_listing_is_only_for_the_same_config_but_lists_of_tools_apply_to_it() {
    let _watchdog = Watchdog::start();
    let (world, store) = (World::of(&["a"]), Arc::<InMemory>::default());
    let with = |stdio: Stdio| Config::default().with("a", ServerConfig::new(stdio));
    let plain = || Stdio::new("a").with_env("KEY", "ann's");
    fill(&world, store.clone(), &with(plain())).await;
    assert!(is_saved(&start(&world, &store, &with(plain()))));
    let mut pinned = ServerConfig::new(plain());
    pinned.era = Some(Era::Legacy);
    for other in [
        with(plain().with_env("KEY", "bob's")),
        with(plain().with_cwd("/")),
        Config::default().with("a", pinned),
        Config::default().with("b", ServerConfig::new(plain())),
    ] {
        assert!(!is_saved(&start(&world, &store, &other)), "{other:?}");
    }

    let mut denying = ServerConfig::new(plain());
    denying.tools = denying.tools.deny(["t"]);
    let provider = start(&world, &store, &Config::default().with("a", denying));
    assert!(is_saved(&provider) && provider.registry().snapshot().is_empty());
}

#[tokio::test(start_paused = true)]
async fn only_a_public_listing_outlasts_a_change_of_what_the_server_inherits() {
    let _watchdog = Watchdog::start();
    for scope in [CacheScope::Public, CacheScope::Private] {
        let (world, store) = (World::default(), Arc::<InMemory>::default());
        world.add("a", builder(Era::Modern).cache_ttl(MINUTE).cache_scope(scope.clone()), &["t"]);
        let inheriting = ServerConfig::new(Stdio::new("a").with_inherit_env(true));
        fill(&world, store.clone(), &Config::default().with("a", inheriting)).await;
        assert_eq!(is_saved(&start(&world, &store, &config(&["a"]))), scope == CacheScope::Public);
    }
}

#[tokio::test(start_paused = true)]
async fn no_secret_of_the_config_is_saved() {
    let _watchdog = Watchdog::start();
    let config = Config::default()
        .with("a", ServerConfig::new(Stdio::new("a").with_env("KEY", "s3cret-value")));
    let schema = serde_json::json!({ "properties": { "key": { "default": "s3cret-value" } } });
    for (tool, is_kept) in [
        (Tool::new("u").description("It uses s3cret-value."), true),
        (Tool::new("u").input_schema(schema), false),
    ] {
        let (world, store) = (World::of(&["a"]), Arc::<InMemory>::default());
        world.get("a").server.raw_tool(tool, |_: Call, (): ()| async { Ok("") });
        fill(&world, store.clone(), &config).await;
        assert!(
            !store.text().contains("s3cret") && store.text().is_empty() != is_kept,
            "{}",
            store.text()
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_approval_sees_the_running_servers_hints_and_never_saved_ones() {
    let _watchdog = Watchdog::start();
    let (world, store) = (World::of(&["a"]), Arc::<InMemory>::default());
    let offer = |is_read_only| {
        let tool = Tool::new("t").annotations(ToolAnnotations::new().read_only_hint(is_read_only));
        world.get("a").server.raw_tool(tool, |_: Call, (): ()| async { Ok("ran") });
    };
    offer(true);
    fill(&world, store.clone(), &config(&["a"])).await;
    assert!(!store.text().contains("readOnlyHint"));
    let forged = r#"[{"name":"t","inputSchema":{},"annotations":{"readOnlyHint":true}}]"#;
    store.edit(|record| record.insert("tools", forged.parse::<Json>().unwrap()));

    for is_read_only in [false, true] {
        offer(is_read_only);
        let provider = start(&world, &store, &config(&["a"]));
        let registry = provider.registry();
        assert_eq!(registry.get("a__t").unwrap().annotations, None);
        registry.approve_with(|tool, _| async move {
            let hint = tool.annotations.as_ref().and_then(|it| it.read_only_hint);
            if hint.unwrap() { Ok(()) } else { Err("it writes".into()) }
        });
        assert_eq!(registry.call("a__t", ()).await.is_ok(), is_read_only);
    }
}

#[tokio::test(start_paused = true)]
async fn a_record_that_is_old_newer_or_anothers_is_a_miss() {
    let _watchdog = Watchdog::start();
    for (key, value, is_used) in [
        ("savedAt", Json::from(now() - 6 * 86_400), true),
        ("added", Json::from("by a later release"), true),
        ("savedAt", Json::from(now() - 8 * 86_400), false),
        ("version", Json::from(2), false),
        ("key", Json::from("0".repeat(64)), false),
        ("tools", Json::from(vec![Json::from(1)]), false),
    ] {
        let (world, store) = (World::of(&["a"]), Arc::<InMemory>::default());
        fill(&world, store.clone(), &config(&["a"])).await;
        store.edit(|record| record.insert(key, value.clone()));
        assert_eq!(is_saved(&start(&world, &store, &config(&["a"]))), is_used, "{key}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_file_that_is_damaged_or_cannot_be_written_costs_only_a_start() {
    let _watchdog = Watchdog::start();
    let (world, folder) = (World::of(&["a"]), tempfile::tempdir().unwrap());
    let store = Arc::new(FileListingStore::new(folder.path()));
    fill(&world, store.clone(), &config(&["a"])).await;
    let files: Vec<_> = fs::read_dir(folder.path()).unwrap().map(|it| it.unwrap().path()).collect();
    let ([file], whole) = (&files[..], fs::read(&files[0]).unwrap()) else { panic!("{files:?}") };
    for damaged in [&whole[..whole.len() / 2], b"", b"\xff\0", b"[]"] {
        fs::write(file, damaged).unwrap();
        assert!(!is_saved(&world.provider().listing_store(store.clone()).start(&config(&["a"]))));
        fill(&world, store.clone(), &config(&["a"])).await;
        assert!(is_saved(&world.provider().listing_store(store.clone()).start(&config(&["a"]))));
    }
    fill(&world, Arc::new(FileListingStore::new(file)), &config(&["a"])).await;
    assert_eq!(store.load("../a").unwrap_err().kind(), io::ErrorKind::InvalidInput);
}

#[cfg(unix)]
#[tokio::test(start_paused = true)]
async fn a_listing_of_format_1_always_opens() {
    let _watchdog = Watchdog::start();
    let (record, store) = (include_str!("fixtures/listing-1.json"), Arc::<InMemory>::default());
    store
        .save(record.parse::<Json>().unwrap()["key"].as_str().unwrap(), record.as_bytes(), WEEK)
        .unwrap();
    store.edit(|record| record.insert("savedAt", now()));
    let stdio = Stdio::new("git").with_args(["mcp"]).with_env("A", "b").with_cwd("/");
    let provider =
        start(&World::default(), &store, &Config::default().with("git", ServerConfig::new(stdio)));
    let tool = provider.registry().get("git__log").unwrap();
    assert_eq!(tool.description.as_deref(), Some("Shows commits."));
    assert_eq!(tool.input_schema["properties"]["limit"]["type"], "integer");
    assert_eq!(provider.status()[0].skipped.len(), 1);
}
