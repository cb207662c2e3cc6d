//! From the bytes of one file to a config, without IO.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fmt, io};

use mcp_driver::Printable;

use super::dialect::Dialect;
use super::entry::EntryReader;
use super::error::{Error, ErrorKind};
use super::field::Field;
use super::layers::{Config, Entry, Faulty};
use super::location::Location;
use super::section::{self, Section};
use super::sources::{Disk, Resolve, Sources, Variable};
use super::syntax::Format;
use super::{encoding, left_out};

/// Reads config files. Keep it to read them again at a reload.
///
/// ```no_run
/// use mcp_provider::config::{Reader, Variable, system_variable};
///
/// let reader = Reader::new(|variable| match variable {
///     Variable::Input("api-key") => Some("from the host's own keyring".into()),
///     other => system_variable(other),
/// });
/// let config = reader.load_optional("user.toml")?.merge(reader.load(".vscode/mcp.json")?);
/// config.faults().for_each(|fault| eprintln!("{fault}"));
/// config.warnings().iter().for_each(|warning| eprintln!("{warning}"));
/// # Ok::<(), mcp_provider::config::Error>(())
/// ```
pub struct Reader<'a> {
    resolve: Box<Resolve<'a>>,
    dialect: Option<Dialect>,
    is_trusted: bool,
}

impl<'a> Reader<'a> {
    /// Makes a reader that takes the values of variables from `resolve`, and never from the process.
    ///
    /// `resolve` is asked at most once a file for each variable, and its answer is not expanded
    /// again. [`system_variable`](super::system_variable) is the usual one.
    pub fn new(resolve: impl Fn(Variable<'_>) -> Option<String> + Send + Sync + 'a) -> Self {
        Self { resolve: Box::new(resolve), dialect: None, is_trusted: false }
    }

    /// Names the dialect, which is otherwise taken from each file's path and content.
    #[must_use]
    pub fn with_dialect(mut self, dialect: Dialect) -> Self {
        self.dialect = Some(dialect);
        self
    }

    /// Says whether the files speak for the user. Only then are the fields used that choose whom a
    /// connection trusts and whose credentials it shows, such as `ca`, `proxy` and
    /// `oauth.allowPrivateHosts`, and `tuning`. Otherwise each gets a warning.
    ///
    /// An entry with the URL of a server at which the user has logged in gets that login's tokens,
    /// and with these fields it could have them sent to anybody. So do not trust a file that came
    /// with a project just because the user has approved its URLs.
    #[must_use]
    pub fn with_trust(mut self, is_trusted: bool) -> Self {
        self.is_trusted = is_trusted;
        self
    }

    /// Reads `bytes` as the content of `file`, without IO.
    ///
    /// An entry that needs another file, such as an `envFile`, is at fault here: use
    /// [`load`](Self::load) or [`parse_with`](Self::parse_with). Only `load` can see whether a
    /// `command` of Cursor's that has spaces is one program, so here it is split into words unless
    /// it starts with a path.
    ///
    /// # Errors
    ///
    /// It fails if the whole file is unusable: it is empty or too large, it has a syntax error, or
    /// its servers cannot be found. A fault in one entry is in that [`Entry`] instead.
    pub fn parse(&self, file: impl AsRef<Path>, bytes: &[u8]) -> Result<Config, Error> {
        self.parse_with(file, bytes, |_| Err(io::Error::other("this reader opens no files")))
    }

    /// Reads as [`parse`](Self::parse) does, and gets the files that entries refer to from
    /// `read_file`.
    ///
    /// # Errors
    ///
    /// It fails as `parse` does. An error of `read_file` is a fault of the entry that needed it.
    pub fn parse_with(
        &self,
        file: impl AsRef<Path>,
        bytes: &[u8],
        read_file: impl Fn(&Path) -> io::Result<Vec<u8>>,
    ) -> Result<Config, Error> {
        let (file, disk) = (file.as_ref(), Disk { read: &read_file, is_file: |_| false });
        self.read(file, Location::of(file), bytes, disk).map_err(|error| error.in_file(file))
    }

    pub(super) fn read(
        &self,
        file: &Path,
        mut location: Location<'_>,
        bytes: &[u8],
        disk: Disk<'_>,
    ) -> Result<Config, Error> {
        let text = encoding::decode(bytes)?;
        // A file is empty while an editor saves it, and a reload must not stop every server then.
        if text.trim().is_empty() {
            return Err(Error::syntax(&text, 0, "the file is empty"));
        }
        let format = Format::of(file, &text);
        let tree = format.parse(&text)?;
        let root = Field::root(&tree);
        let hinted = if format == Format::Toml { Some(Dialect::Codex) } else { location.dialect };
        let mut section = section::find(&root, self.dialect, hinted)?;
        // A plugin's file is named like a project's, but its servers run in the user's project.
        location.project = location.project.filter(|_| !text.contains("${CLAUDE_PLUGIN_ROOT}"));
        let sources = Sources::new(location, disk, &*self.resolve, input_defaults(&root));
        let entries = EntryReader::new(
            file,
            &root,
            section.dialect,
            section.rules(),
            &sources,
            self.is_trusted,
        )?;

        let mut config = read_section(file, &section, &entries);
        if section.dialect == Some(Dialect::ClaudeCode)
            && tree.has_any(&["projects"])
            && let Some(folder) = sources.lookup(Variable::WorkspaceFolder)?
        {
            let (local, disabled) = section::of_project(&root, &folder)?;
            config = config.merge(read_section(file, &local, &entries));
            for name in disabled {
                config.entries.get_mut(name).into_iter().for_each(|it| it.set_enabled(false));
            }
            section.servers.extend(local.servers);
        }
        let left_out = left_out::warning(&tree, section.servers.iter().map(|(_, node)| *node));
        for warning in left_out.into_iter().chain(entries.stray_name(&config)) {
            config.warnings.0.push(warning.in_file(file).to_string());
        }
        Ok(config)
    }
}

fn read_section(file: &Path, section: &Section<'_>, entries: &EntryReader<'_>) -> Config {
    let mut config = Config::default();
    for (name, node) in &section.servers {
        let mut entry = entries.read(name, node);
        let key = Printable::line(name).to_string();
        if let Some(earlier) = config.get(&key).filter(|earlier| **earlier != entry) {
            let fault = "is defined twice, differently; remove or rename one";
            entry = Entry(Err(Faulty {
                error: Error::new(ErrorKind::Ambiguous, fault).in_server(name).in_file(file),
                enabled: earlier.is_enabled() || entry.is_enabled(),
                required: earlier.is_required() || entry.is_required(),
                is_switch: false,
            }));
        }
        config.entries.insert(key, entry);
    }
    config
}

/// The answers that VS Code would offer for `${input:id}`.
fn input_defaults<'a>(root: &Field<'a>) -> BTreeMap<&'a str, &'a str> {
    let mut defaults = BTreeMap::new();
    for holder in root.all(&["mcp"]).chain([root.clone()]) {
        for input in holder.all(&["inputs"]).flat_map(|list| list.list().unwrap_or_default()) {
            let text = |key| input.read(&[key], Field::text).ok().flatten();
            defaults.extend(text("id").zip(text("default")));
        }
    }
    defaults
}

impl fmt::Debug for Reader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader")
            .field("dialect", &self.dialect)
            .field("is_trusted", &self.is_trusted)
            .finish_non_exhaustive()
    }
}
