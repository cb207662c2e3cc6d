//! The token file's access list, and its replacement while it is open.

use std::{fs, os::windows::fs::OpenOptionsExt, path::Path, thread};

use mcp_http::oauth::{Account, FileStore, TokenStore};
use mcp_testkit::Watchdog;
use mcp_tests::windows::security_of;

use crate::fake::{SHORT, until};

fn account() -> Account {
    Account::new("https://mcp.invalid", "default")
}

/// Who has access to a file, leaving out the system itself, which Wine adds to every list.
fn trustees(file: &Path) -> Vec<String> {
    let security = security_of(file);
    let entries = security.split('(').skip(1).map(|entry| entry.trim_end_matches(')'));
    let names = entries.filter_map(|entry| entry.rsplit(';').next());
    names.filter(|name| *name != "SY").map(Into::into).collect()
}

#[test]
fn only_its_user_can_open_the_file_whatever_its_folder_allows() {
    let directory = tempfile::tempdir().unwrap();
    let plain = directory.path().join("plain");
    fs::write(&plain, "").unwrap();
    assert!(trustees(&plain).len() > 1, "{}", security_of(&plain));

    let long = format!("{0}/{0}/tokens.json", "x".repeat(150));
    for (name, reserves) in [("Mes données/jetons é.json", false), ("tokens", true), (&long, false)]
    {
        let path = directory.path().join(name);
        let store = FileStore::new(&path);
        if reserves {
            store.reserve(&account(), &[]).unwrap();
        }
        store.save(&account(), &[]).unwrap();
        let path = directory.path().canonicalize().unwrap().join(name);
        assert!(
            matches!(&trustees(&path)[..], [user] if user.starts_with("S-1-5-21-")),
            "{}",
            security_of(&path)
        );
        assert_eq!(store.load(&account()).unwrap(), []);
    }
}

#[test]
fn a_save_waits_for_a_program_that_keeps_the_file_from_being_replaced() {
    const SHARE_READING: u32 = 1;
    let (_watchdog, directory) = (Watchdog::start(), tempfile::tempdir().unwrap());
    let path = directory.path().join("tokens");
    let store = FileStore::new(&path);
    store.save(&account(), &[]).unwrap();

    let scanner = fs::File::options().read(true).share_mode(SHARE_READING).open(&path).unwrap();
    let saving = thread::spawn(move || store.save(&account(), &[]));
    let draft = directory.path().join("tokens.locks/draft");
    smol::block_on(until("the new file is written", || {
        draft.metadata().is_ok_and(|it| it.len() > 0)
    }));
    // A save that did not wait would have failed by the end of this.
    thread::sleep(SHORT);
    assert!(!saving.is_finished());
    drop(scanner);
    saving.join().unwrap().unwrap();
    assert!(!draft.exists());
}
