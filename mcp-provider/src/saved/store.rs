//! Where saved listings are kept.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, fs};

use super::record::MAX_AGE;

/// A larger file is not read to its end, and so counts as damaged.
const MAX_FILE_SIZE: u64 = 64 << 20;
const EXTENSION: &str = "listing";

/// Keeps servers' listings between the runs of a host, for
/// [`ProviderBuilder::listing_store`](crate::ProviderBuilder::listing_store).
///
/// It is a cache of bytes, and may forget any of them. A key is 64 hexadecimal digits. The methods
/// are called in place, by a reload and by a server's task, so they should be as quick as a small file.
///
/// ```
/// use std::{collections::HashMap, io, sync::Mutex, time::Duration};
///
/// #[derive(Debug, Default)]
/// struct InMemory(Mutex<HashMap<String, Vec<u8>>>);
///
/// impl mcp_provider::ListingStore for InMemory {
///     fn load(&self, key: &str) -> io::Result<Option<Vec<u8>>> {
///         Ok(self.0.lock().unwrap().get(key).cloned())
///     }
///
///     fn save(&self, key: &str, bytes: &[u8], _ttl: Duration) -> io::Result<()> {
///         self.0.lock().unwrap().insert(key.into(), bytes.into());
///         Ok(())
///     }
/// }
/// ```
pub trait ListingStore: fmt::Debug + Send + Sync {
    /// Gives what was last saved under `key`, if anything.
    ///
    /// # Errors
    ///
    /// It fails if the store cannot be read. The server then starts as if nothing were saved.
    fn load(&self, key: &str) -> io::Result<Option<Vec<u8>>>;

    /// Replaces what is saved under `key`, wholly or not at all.
    ///
    /// The bytes are of no use once `ttl` has passed, so a store may let them expire then. It need
    /// not: a listing that is too old is ignored when it is loaded.
    ///
    /// # Errors
    ///
    /// It fails if the store cannot be written, which is logged and has no other effect.
    fn save(&self, key: &str, bytes: &[u8], ttl: Duration) -> io::Result<()>;
}

/// A [`ListingStore`] with one file for each listing, in a folder that processes may share.
///
/// A file is replaced in one step, and on Unix only its owner can read it. Saving also deletes the
/// listings that are too old to be used.
#[derive(Clone, Debug)]
pub struct FileListingStore {
    folder: PathBuf,
}

impl FileListingStore {
    /// Keeps listings in `folder`, which is made when the first is saved.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    fn path(&self, key: &str) -> io::Result<PathBuf> {
        if !is_key(key) {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "a key is 64 hexadecimal digits",
            ));
        }
        Ok(self.folder.join(key).with_extension(EXTENSION))
    }

    /// Each change of a server's config leaves a file behind that nothing would replace.
    fn delete_old(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let name = entry.file_name();
            let key =
                name.to_str().and_then(|name| name.strip_suffix(EXTENSION)?.strip_suffix('.'));
            let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
            if key.is_some_and(is_key) && age().is_some_and(|age| age > MAX_AGE) {
                // Another process may have been first.
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(())
    }
}

impl ListingStore for FileListingStore {
    fn load(&self, key: &str) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        match fs::File::open(self.path(key)?) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            file => file?.take(MAX_FILE_SIZE).read_to_end(&mut bytes).map(|_| Some(bytes)),
        }
    }

    fn save(&self, key: &str, bytes: &[u8], _: Duration) -> io::Result<()> {
        let path = self.path(key)?;
        fs::create_dir_all(&self.folder)?;
        // There is no `fsync`: what a crash of the machine tears is only a miss.
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(bytes)?;
        file.persist(path)?;
        self.delete_old()
    }
}

fn is_key(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
