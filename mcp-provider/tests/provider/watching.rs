//! Noticing changes to real config files.

use std::fs;

use mcp_provider::ErrorKind;
use mcp_testkit::Watchdog;

use crate::world::*;

#[tokio::test]
async fn a_file_is_followed_as_it_is_made_written_replaced_and_removed() {
    let _watchdog = Watchdog::start();
    let (provider, folder) =
        (World::default().ready(&config(&[])).await, tempfile::tempdir().unwrap());
    let (file, draft) = (folder.path().join("new/mcp.json"), folder.path().join("draft"));
    let mut watch = provider.watch([&file]).unwrap();
    let steps: [&dyn Fn() -> std::io::Result<()>; 4] = [
        &|| fs::create_dir(folder.path().join("new")).and_then(|()| fs::write(&file, "1")),
        &|| fs::write(&file, "2"),
        &|| fs::write(&draft, "3").and_then(|()| fs::rename(&draft, &file)),
        &|| fs::remove_file(&file),
    ];
    for step in steps {
        assert!(futures_lite::future::poll_once(watch.changed()).await.is_none());
        step().unwrap();
        watch.changed().await.unwrap();
    }
    provider.shutdown().await;
    assert_eq!(watch.changed().await.unwrap_err().kind(), ErrorKind::Closed);
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_is_followed_to_its_file_also_once_it_leads_elsewhere() {
    let _watchdog = Watchdog::start();
    let provider = World::default().ready(&config(&[])).await;
    let folders = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let [link, first, second] = folders.each_ref().map(|it| it.path().join("mcp.json"));
    let mut watch = provider.watch([&link]).unwrap();
    for target in [first, second] {
        fs::write(&target, "1").unwrap();
        let _ = fs::remove_file(&link);
        std::os::unix::fs::symlink(&target, &link).unwrap();
        watch.changed().await.unwrap();
        fs::write(&target, "2").unwrap();
        watch.changed().await.unwrap();
    }
}
