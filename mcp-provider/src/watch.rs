//! Noticing that a config file has changed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, path};

use futures_lite::future::or;
use mcp_driver::internal::Latch;
use mcp_driver::{Error, ErrorKind, Printable};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use crate::driver::{Shared, Ticket};
use crate::machine::Request;
use crate::provider::Provider;

/// An editor saves in several steps, between which the file may be empty or gone.
const SETTLING_TIME: Duration = Duration::from_millis(200);

/// Waits for changes to config files. It comes from [`Provider::watch`], and does not keep that
/// provider running.
pub struct ConfigWatch {
    provider: Arc<Shared>,
    files: Vec<PathBuf>,
    /// The system's watch, with what it sets at the first change.
    armed: (RecommendedWatcher, Arc<Latch<()>>),
}

impl Provider {
    /// Watches config files, so that the host can [reload](Self::reload) when one changes.
    ///
    /// A file need not exist yet, nor its folder. It may be replaced, or be a symbolic link.
    ///
    /// ```
    /// use mcp_provider::{Error, Provider, config::Reader};
    ///
    /// async fn follow(provider: Provider, reader: Reader<'_>) -> Result<(), Error> {
    ///     let mut files = provider.watch([".mcp.json"])?;
    ///     loop {
    ///         files.changed().await?;
    ///         match reader.load(".mcp.json") {
    ///             Ok(config) => println!("{}", provider.reload(&config)?),
    ///             Err(error) => eprintln!("the servers stay as they are: {error}"),
    ///         }
    ///     }
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// It fails with [`ErrorKind::Transport`] if the system cannot watch a folder.
    pub fn watch(
        &self,
        files: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<ConfigWatch, Error> {
        let files: Result<Vec<_>, _> = files.into_iter().map(path::absolute).collect();
        let files = files.map_err(unwatched)?;
        Ok(ConfigWatch { provider: self.shared().clone(), armed: arm(&files)?, files })
    }
}

impl ConfigWatch {
    /// Waits until a file has changed since this last returned, and then for 200 ms without a change.
    ///
    /// # Errors
    ///
    /// It fails with [`ErrorKind::Closed`] once the provider shuts down, and as [`Provider::watch`] does.
    ///
    /// # Cancel safety
    ///
    /// No change is lost if the future is dropped.
    pub async fn changed(&mut self) -> Result<(), Error> {
        let (shutdown, clock) =
            (Ticket::new(self.provider.clone(), Request::Shutdown, None), &self.provider.clock);
        let settled = async {
            self.armed.1.wait().await;
            loop {
                // Anew each time, since a folder may have come or a link may lead elsewhere.
                let armed = arm(&self.files)?;
                clock.sleep_until(clock.now() + SETTLING_TIME).await;
                if futures_lite::future::poll_once(armed.1.wait()).await.is_none() {
                    self.armed = armed;
                    return Ok(());
                }
            }
        };
        or(async { shutdown.answer().await.map(drop) }, settled).await
    }
}

/// Watches folders, since a watch on a file is lost when an editor replaces it.
fn arm(files: &[PathBuf]) -> Result<(RecommendedWatcher, Arc<Latch<()>>), Error> {
    let targets = files.iter().filter_map(|file| file.canonicalize().ok());
    let entries: BTreeSet<_> =
        files.iter().cloned().chain(targets).filter_map(|it| entry(&it)).collect();
    let folders: BTreeSet<_> =
        entries.iter().filter_map(|it| it.parent().map(Path::to_owned)).collect();

    let changed = Arc::<Latch<()>>::default();
    let (signal, watched) = (changed.clone(), folders.clone());
    let is_relevant = move |event: Event| {
        let names_one = event.paths.iter().any(|it| entries.contains(it) || watched.contains(it));
        event.need_rescan() || (names_one && !matches!(event.kind, EventKind::Access(_)))
    };
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
        if event.map_or(true, &is_relevant) {
            signal.set(());
        }
    })
    .map_err(unwatched)?;
    for folder in folders {
        watcher.watch(&folder, RecursiveMode::NonRecursive).map_err(unwatched)?;
    }
    Ok((watcher, changed))
}

/// The real path of the file's entry in its folder, or of the first folder above it that is missing.
fn entry(file: &Path) -> Option<PathBuf> {
    file.ancestors().find_map(|it| Some(it.parent()?.canonicalize().ok()?.join(it.file_name()?)))
}

fn unwatched(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    let message =
        format!("a config file cannot be watched: {}", Printable::line(&error.to_string()));
    Error::new(ErrorKind::Transport, message).with_source(error)
}

impl fmt::Debug for ConfigWatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ConfigWatch").field(&self.files).finish()
    }
}
