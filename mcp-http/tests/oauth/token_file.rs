use std::{fs, path::PathBuf, sync::Arc};

use mcp_http::oauth::*;
use serde_json::json;
use tempfile::TempDir;

use crate::world::*;

/// Users have files like this one. Never edit it: a new format gets a new fixture beside it.
const FORMAT_1: &str = include_str!("fixtures/format-1.json");

pub(crate) fn fixture() -> (TempDir, PathBuf, FileStore) {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("tokens.json");
    fs::write(&path, FORMAT_1).unwrap();
    (directory, path.clone(), FileStore::new(path))
}

/// Uses the stored access token until it is due, and gives the world that has seen its refresh.
fn refreshed(store: FileStore) -> World {
    let (mut world, client) = (World::new(), authorizer(config()));
    (world.store, world.valid) = (Arc::new(store), Some("SECRET-stored-access".into()));
    world.call(&client).unwrap();
    assert!(world.seen.is_empty());
    world.pass(3540);
    world.script(TOKEN, reply(200, json!({ "access_token": "SECRET-stored-access" })));
    world.call(&client).unwrap();
    world
}

#[test]
fn an_empty_audience_of_format_1_means_that_no_resource_is_sent() {
    let (_directory, path, store) = fixture();
    let audience = r#""audience": "https://mcp.example/mcp""#;
    fs::write(path, FORMAT_1.replace(audience, r#""audience": """#)).unwrap();
    let form = &refreshed(store).seen[0].form;
    assert_eq!((&*form["refresh_token"], form.get("resource")), ("SECRET-stored-refresh", None));
}

#[test]
fn a_file_of_format_1_always_opens() {
    let (_directory, _, store) = fixture();
    let world = refreshed(store);
    let sent =
        ["client_id", "client_secret", "refresh_token", "resource"].map(|f| &world.seen[0].form[f]);
    assert_eq!(sent, ["fixture", "SECRET-client", "SECRET-stored-refresh", SERVER]);
}

#[test]
fn a_damaged_or_newer_file_is_an_error_and_is_left_alone() {
    let cut = (0..FORMAT_1.trim_end().len()).step_by(37).map(|end| FORMAT_1[..end].to_owned());
    let mistyped = FORMAT_1.replace("1800003600", "\"SECRET\"");
    let damaged = cut.chain([mistyped, "{}".into()]).map(|text| (text, ErrorKind::StoreDamaged));
    for (text, kind) in damaged.chain([(r#"{"format":3,"x":1}"#.into(), ErrorKind::StoreTooNew)]) {
        let (_directory, path, store) = fixture();
        fs::write(&path, &text).unwrap();
        assert_fails(store.save(&config().account(), &[]), kind, "left as it is");
        let mut world = World::new();
        world.store = Arc::new(store);
        assert_fails(world.call(&browser()), kind, "tokens.json");
        assert_fails(world.drive(browser().login(Interaction::Browser)), kind, "");
        assert_fails(world.drive(browser().logout()), kind, "");
        assert!(world.shown.is_empty());
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

#[test]
fn a_file_may_have_16_mebibytes_and_no_more() {
    let (_directory, path, store) = fixture();
    let load = |size: usize| {
        fs::write(&path, FORMAT_1.to_owned() + &" ".repeat(size - FORMAT_1.len())).unwrap();
        store.load(&config().account())
    };
    assert!(!load(16 << 20).unwrap().is_empty());
    assert_fails(load((16 << 20) + 1), ErrorKind::StoreDamaged, "over 16 MiB");
}

#[cfg(unix)]
#[test]
fn a_path_that_cannot_be_looked_at_is_an_error_and_not_an_empty_store() {
    let (_directory, path, _) = fixture();
    let loaded = FileStore::new(path.join("below")).load(&config().account());
    assert_fails(loaded, ErrorKind::Store, "cannot be read");
}

#[cfg(unix)]
#[test]
fn a_lock_is_free_once_it_is_dropped_although_children_are_being_started() {
    let ((_directory, _, store), account) = (fixture(), config().account());
    std::thread::scope(|scope| {
        let start = || std::process::Command::new("true").status().unwrap();
        let starting = scope.spawn(move || (0..100).all(|_| start().success()));
        while !starting.is_finished() {
            assert!(store.try_lock(&account).unwrap().is_some());
        }
    });
}

#[test]
fn a_directory_is_no_token_file() {
    let directory = TempDir::new().unwrap();
    let loaded = FileStore::new(directory.path()).load(&config().account());
    assert_fails(loaded, ErrorKind::Store, "not a regular file");
}

#[test]
fn accounts_lock_apart_and_saves_at_once_lose_none() {
    let (_directory, _, store) = fixture();
    let credentials = store.load(&config().account()).unwrap();
    let accounts = ["a", "b", "c", "d"].map(|profile| config().profile(profile).account());
    let _locks = accounts.each_ref().map(|account| store.try_lock(account).unwrap().unwrap());
    assert!(store.try_lock(&accounts[0]).unwrap().is_none());
    std::thread::scope(|scope| {
        for account in &accounts {
            scope.spawn(|| store.save(account, &credentials).unwrap());
        }
    });
    store.save(&config().account(), &[]).unwrap();
    assert_eq!(store.load(&config().account()).unwrap(), []);
    assert!(accounts.iter().all(|account| store.load(account).unwrap() == credentials));
}

#[test]
fn a_draft_that_a_kill_left_behind_is_never_read_and_is_cleared() {
    let (directory, _, store) = fixture();
    let account = config().account();
    let credentials = store.load(&account).unwrap();
    let draft = directory.path().join("tokens.json.locks/draft");
    for length in [0, FORMAT_1.len() / 2, FORMAT_1.len()] {
        store.save(&account, &[]).unwrap();
        fs::write(&draft, &FORMAT_1[..length]).unwrap();
        assert_eq!(store.load(&account).unwrap(), []);
        store.save(&account, &credentials).unwrap();
        assert_eq!(store.load(&account).unwrap(), credentials);
        assert!(!draft.exists());
    }
}

#[cfg(unix)]
#[test]
fn only_the_owner_can_read_the_file() {
    use std::os::unix::fs::PermissionsExt;
    let (directory, path, store) = fixture();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
    let nested = directory.path().join("new/tokens.json");
    for store in [store, FileStore::new(&nested)] {
        store.save(&config().account(), &[]).unwrap();
    }
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!([&*path, &nested, nested.parent().unwrap()].map(mode), [0o600, 0o600, 0o700]);
}

#[cfg(unix)]
#[test]
fn a_link_stays_a_link_and_shares_the_locks() {
    let (directory, _, store) = fixture();
    let (link, account) = (directory.path().join("link"), config().account());
    std::os::unix::fs::symlink("tokens.json", &link).unwrap();
    let _lock = FileStore::new(&link).try_lock(&account).unwrap().unwrap();
    assert!(store.try_lock(&account).unwrap().is_none());
    FileStore::new(&link).save(&account, &[]).unwrap();
    assert!(link.is_symlink() && store.load(&account).unwrap().is_empty());
}

#[cfg(unix)]
#[test]
fn a_save_is_written_into_the_space_that_was_set_aside() {
    use std::os::unix::fs::MetadataExt;
    let ((directory, path, store), account) = (fixture(), config().account());
    let credentials = store.load(&account).unwrap();
    store.reserve(&account, &credentials).unwrap();
    let mut files = fs::read_dir(directory.path().join("tokens.json.locks")).unwrap();
    let reserved = files.next().unwrap().unwrap().metadata().unwrap();
    store.save(&account, &credentials).unwrap();
    let saved = fs::metadata(path).unwrap();
    assert_eq!((saved.ino(), saved.mode() & 0o777), (reserved.ino(), 0o600));
    assert_eq!(saved.len() + (64 << 10), reserved.len());
    assert_eq!(store.load(&account).unwrap(), credentials);
}
