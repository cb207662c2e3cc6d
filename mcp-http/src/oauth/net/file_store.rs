//! A store that processes share.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

#[cfg(windows)]
use mcp_driver::internal::open_private;
use sha2::{Digest, Sha256};

use crate::oauth::machine::error::{Error, ErrorKind};
use crate::oauth::machine::store::{Account, Credentials, StoreLock, TokenFile, TokenStore};

/// How much larger a refresh may make the file and still fit the space that was set aside for it.
const HEADROOM: usize = 64 << 10;
const PAUSE: Duration = Duration::from_millis(5);
const WRITE_LOCK_TRIES: u32 = 4000;
const RENAME_TRIES: u32 = 1000;

/// Keeps credentials in one JSON file that any number of processes can share.
///
/// A save writes a new file and renames it over the old one, so a kill at any point leaves one or
/// the other. A damaged file, or one from a newer version, is an error and is never written to.
/// Before a refresh token is spent, the space for the new file is set aside. That space and the
/// locks are in the directory `<path>.locks`.
///
/// On Unix the file has mode 0600, and directories made for it 0700. On Windows its access list
/// names only the user who saved it, whatever its directory allows.
#[derive(Clone, Debug)]
pub struct FileStore {
    path: PathBuf,
}

impl FileStore {
    /// A store at `path`. Nothing is read or made until it is used.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    /// Follows links, so that every name of the file shares its locks and a link stays a link.
    fn target(&self) -> PathBuf {
        let mut path = self.path.clone();
        for _ in 0..32 {
            let Ok(next) = fs::read_link(&path) else { break };
            path.pop();
            path.push(next);
        }
        path
    }

    fn beside(&self, suffix: &str) -> PathBuf {
        let mut name = self.target().into_os_string();
        name.push(suffix);
        name.into()
    }

    fn error(&self, problem: impl std::fmt::Display) -> Error {
        TokenFile::error(&self.path, ErrorKind::Store, problem)
    }

    fn failed(&self, verb: &str) -> impl Fn(io::Error) -> Error {
        move |e| self.error(format_args!("cannot be {verb}: {e}"))
    }

    fn read(&self) -> Result<TokenFile<'_>, Error> {
        // Opening a named pipe would wait for ever, and a save would replace a device.
        match fs::metadata(&self.path) {
            Err(e) if e.kind() == io::ErrorKind::NotFound => {
                return Ok(TokenFile::empty(&self.path));
            }
            Ok(found) if !found.is_file() => return Err(self.error("is not a regular file")),
            _ => {}
        }
        let mut bytes = Vec::new();
        File::open(&self.path)
            .and_then(|file| file.take(TokenFile::MAX_SIZE as u64 + 1).read_to_end(&mut bytes))
            .map_err(self.failed("read"))?;
        TokenFile::decode(&self.path, &bytes)
    }

    /// The file that holds space for an account's next save.
    fn reservation(&self, account: &Account) -> PathBuf {
        self.beside(".locks").join(format!("{}.reserved", file_name(account)))
    }

    fn replace(&self, account: &Account, bytes: &[u8]) -> io::Result<()> {
        // One fixed name: the write lock guards it, and a kill leaves no growing litter of secrets.
        let (draft, target) = (self.beside(".locks").join("draft"), self.target());
        ignore_missing(fs::remove_file(&draft))?;
        // Reserved space is written over, and so is never free for another program to take.
        ignore_missing(fs::rename(self.reservation(account), &draft))?;
        let mut file = open_private(&draft)?;
        file.write_all(bytes)?;
        file.set_len(bytes.len() as u64)?;
        file.sync_all()?;
        drop(file);
        rename_over(&draft, &target)?;
        // Not every system can sync a directory, and the save has happened either way.
        let parent = target.parent().filter(|p| !p.as_os_str().is_empty());
        let _ = File::open(parent.unwrap_or(Path::new("."))).and_then(|dir| dir.sync_all());
        Ok(())
    }

    fn make_directory(&self) -> io::Result<PathBuf> {
        let directory = self.beside(".locks");
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&directory)?;
        Ok(directory)
    }

    /// Lock files are never removed: two processes could then lock two files of one name.
    fn try_lock_named(&self, name: &str) -> io::Result<Option<Held>> {
        let file = open_private(&self.make_directory()?.join(name))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Held(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(e)) => Err(e),
        }
    }

    /// Polls, so that a stopped process that holds the lock cannot hang this one.
    fn lock_for_writing(&self) -> io::Result<Held> {
        for _ in 0..WRITE_LOCK_TRIES {
            if let Some(held) = self.try_lock_named("write")? {
                return Ok(held);
            }
            std::thread::sleep(PAUSE);
        }
        Err(io::Error::new(io::ErrorKind::TimedOut, "another process keeps its lock"))
    }
}

impl TokenStore for FileStore {
    fn try_lock(&self, account: &Account) -> Result<Option<StoreLock>, Error> {
        let held = self.try_lock_named(&file_name(account)).map_err(self.failed("locked"))?;
        Ok(held.map(StoreLock::new))
    }

    fn load(&self, account: &Account) -> Result<Vec<Credentials>, Error> {
        Ok(self.read()?.into_credentials(account))
    }

    fn save(&self, account: &Account, credentials: &[Credentials]) -> Result<(), Error> {
        let _held = self.lock_for_writing().map_err(self.failed("locked"))?;
        let bytes = self.read()?.encode_with(account, credentials)?;
        self.replace(account, &bytes).map_err(self.failed("written"))
    }

    fn reserve(&self, account: &Account, current: &[Credentials]) -> Result<(), Error> {
        let size = self.read()?.encode_with(account, current)?.len() + HEADROOM;
        let path = self.reservation(account);
        let written = self.make_directory().and_then(|_| {
            let mut file = open_private(&path)?;
            // Not zeros, which some file systems store as a hole that takes no space.
            file.write_all(&vec![b' '; size])?;
            file.sync_all()
        });
        // Half a reservation would only keep the disk full.
        written.inspect_err(|_| drop(fs::remove_file(&path))).map_err(self.failed("written"))
    }
}

fn file_name(account: &Account) -> String {
    let digest = Sha256::new()
        .chain_update(account.resource())
        .chain_update([0])
        .chain_update(account.profile())
        .finalize();
    digest[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

fn ignore_missing(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|e| if e.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(e) })
}

/// Opens a file for writing. If it is new, only its owner can read it.
#[cfg(not(windows))]
fn open_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false).open(path)
}

/// Windows can refuse to replace a file while a reader or a virus scanner has it open.
fn rename_over(draft: &Path, target: &Path) -> io::Result<()> {
    const SHARING_VIOLATION: i32 = 32;
    let is_in_use = |e: &io::Error| {
        e.kind() == io::ErrorKind::PermissionDenied || e.raw_os_error() == Some(SHARING_VIOLATION)
    };
    for _ in 1..RENAME_TRIES {
        match fs::rename(draft, target) {
            Err(e) if cfg!(windows) && is_in_use(&e) => std::thread::sleep(PAUSE),
            outcome => return outcome,
        }
    }
    fs::rename(draft, target)
}

struct Held(File);

impl Drop for Held {
    // Closing is not enough: a child between fork and exec shares the descriptor and its lock.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
