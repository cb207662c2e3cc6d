//! The disk and the process's environment: the only IO in reading a config.

use std::fs::File;
use std::io::Read;
use std::path::{self, Component, Path, PathBuf};
use std::{env, io};

use super::encoding::MAX_BYTES;
use super::error::{Error, ErrorKind};
use super::layers::Config;
use super::location::Location;
use super::reader::Reader;
use super::sources::{Disk, Variable};

/// Resolves variables in the usual way: from this process's environment and the user's home, with
/// the working directory as the workspace of a file that lies in no project.
///
/// It has no inputs, and takes a value that is not Unicode for unset.
pub fn system_variable(variable: Variable<'_>) -> Option<String> {
    let value = match variable {
        Variable::Env(name) => env::var_os(name)?,
        Variable::UserHome => env::home_dir()?.into(),
        Variable::WorkspaceFolder => env::current_dir().ok()?.into(),
        Variable::ProjectFolder(folder) => project(folder)?.into(),
        Variable::Input(_) | Variable::Other(_) => return None,
    };
    value.into_string().ok()
}

/// A host's file in the home folder is the user's, and serves whichever project is open.
fn project(folder: &Path) -> Option<PathBuf> {
    let mut folder: PathBuf =
        path::absolute(Path::new(".").join(folder)).ok()?.components().collect();
    let real = folder.canonicalize().ok()?;
    if env::home_dir().and_then(|home| home.canonicalize().ok()).as_ref() == Some(&real) {
        return None;
    }
    if folder.components().any(|part| part == Component::ParentDir) {
        folder = real;
    }
    Some(folder)
}

impl Reader<'_> {
    /// Reads `file`, and the files that its entries refer to. This blocks.
    ///
    /// # Errors
    ///
    /// It fails if the file cannot be read, and otherwise as [`parse`](Self::parse) does.
    pub fn load(&self, file: impl AsRef<Path>) -> Result<Config, Error> {
        let file = file.as_ref();
        let bytes = read(file).map_err(|why| Error::unreadable("the file", &why).in_file(file))?;
        // The folders that give a file's host away may lie above the working directory.
        let absolute = path::absolute(file).unwrap_or_else(|_| file.into());
        let disk = Disk { read: &read, is_file: Path::is_file };
        self.read(file, Location::of(&absolute), &bytes, disk).map_err(|error| error.in_file(file))
    }

    /// Reads as [`load`](Self::load) does, but a file that does not exist has no servers.
    ///
    /// # Errors
    ///
    /// It fails as `load` does, except with [`ErrorKind::NotFound`].
    pub fn load_optional(&self, file: impl AsRef<Path>) -> Result<Config, Error> {
        match self.load(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Config::default()),
            result => result,
        }
    }

    /// Loads each file and [merges](Config::merge) them, later ones winning.
    ///
    /// # Errors
    ///
    /// It fails at the first file for which [`load`](Self::load) does.
    pub fn load_all(
        &self,
        files: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Config, Error> {
        files.into_iter().try_fold(Config::default(), |all, file| Ok(all.merge(self.load(file)?)))
    }
}

/// Reads a file that an entry names, later than the entry itself. This blocks.
#[cfg(all(feature = "oauth", any(feature = "tokio", feature = "smol")))]
pub(crate) fn read_text(file: &Path) -> Result<String, Error> {
    super::encoding::decode(&read(file).map_err(|why| Error::unreadable("its file", &why))?)
}

/// Stops one byte past the limit, which is enough for the decoder to refuse the file.
fn read(file: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(file)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
