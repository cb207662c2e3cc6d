//! A set of named servers, and how one set is laid over another.

use std::collections::BTreeMap;

use mcp_driver::Printable;

use super::error::Error;
use super::server::{ServerConfig, Warnings};

/// A set of named servers. The names are safe to print, and iteration follows their order.
///
/// It comes from a [`Reader`](super::Reader), or is built in code:
///
/// ```
/// use mcp_provider::config::{Config, Http, ServerConfig, Stdio, ToolFilter};
///
/// let mut git = ServerConfig::new(Stdio::new("uvx").with_args(["mcp-server-git"]));
/// git.tools = ToolFilter::default().deny(["git_reset"]);
/// let wiki = Http::new("https://wiki.example/mcp").with_header("X-Key", "secret");
///
/// let config = Config::default().with("git", git).with("wiki", ServerConfig::new(wiki));
/// assert_eq!(config.faults().count(), 0);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Config {
    pub(super) entries: BTreeMap<String, Entry>,
    pub(super) warnings: Warnings,
}

/// One named server of a [`Config`]: valid, or at fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry(pub(super) Result<ServerConfig, Faulty>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Faulty {
    pub(super) error: Error,
    pub(super) enabled: bool,
    pub(super) required: bool,
    /// The entry says nothing but on or off, which has a meaning over an earlier layer.
    pub(super) is_switch: bool,
}

impl Config {
    /// Adds a server or replaces it. One that cannot work, say for a bad URL, becomes a fault.
    pub fn insert(&mut self, name: &str, mut server: ServerConfig) {
        let (enabled, required) = (server.enabled, server.required);
        let checked = check_name(name).and_then(|()| server.prepare()).map(|()| server);
        let entry = Entry(checked.map_err(|error| Faulty {
            error: error.in_server(name),
            enabled,
            required,
            is_switch: false,
        }));
        self.entries.insert(Printable::line(name).to_string(), entry);
    }

    /// Does the same as [`insert`](Self::insert), in a form that can be chained.
    #[must_use]
    pub fn with(mut self, name: &str, server: ServerConfig) -> Self {
        self.insert(name, server);
        self
    }

    pub(crate) fn with_entry(mut self, name: &str, entry: &Entry) -> Self {
        self.entries.insert(name.into(), entry.clone());
        self
    }

    /// Takes a server out.
    pub fn remove(&mut self, name: &str) -> Option<Entry> {
        self.entries.remove(name)
    }

    /// Lays `later` over this config.
    ///
    /// An entry replaces the whole of its namesake, also when it is at fault, so one layer's
    /// secrets never go to another layer's command or URL. An entry that holds only `enabled` or
    /// `disabled` switches its namesake on or off.
    #[must_use]
    pub fn merge(mut self, later: Self) -> Self {
        self.warnings.0.extend(later.warnings.0);
        for (name, entry) in later.entries {
            match (self.entries.get_mut(&name), &entry.0) {
                (Some(earlier), Err(over)) if over.is_switch => earlier.set_enabled(over.enabled),
                _ => drop(self.entries.insert(name, entry)),
            }
        }
        self
    }

    /// Gives the entry with exactly this name.
    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.entries.get(name)
    }

    /// Gives all entries, in the order of their names.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Entry)> {
        self.entries.iter().map(|(name, entry)| (name.as_str(), entry))
    }

    /// Gives the faults of the entries that are enabled.
    pub fn faults(&self) -> impl Iterator<Item = &Error> {
        let enabled = self.entries.values().filter(|entry| entry.is_enabled());
        enabled.filter_map(|entry| entry.server().err())
    }

    /// Says what in its files had no effect, such as servers in another host's section. Show these
    /// to the person. Each server has [its own warnings](ServerConfig::warnings) too.
    pub fn warnings(&self) -> Vec<String> {
        self.warnings.0.clone()
    }
}

impl Entry {
    /// Gives the server that the entry describes.
    ///
    /// # Errors
    ///
    /// It gives the fault of an entry that cannot be used.
    pub fn server(&self) -> Result<&ServerConfig, &Error> {
        self.0.as_ref().map_err(|faulty| &faulty.error)
    }

    /// Says whether the entry is switched on. The fault of one that is off need trouble nobody.
    pub fn is_enabled(&self) -> bool {
        self.0.as_ref().map_or_else(|faulty| faulty.enabled, |server| server.enabled)
    }

    /// Says whether the entry is marked as required, also when it is at fault.
    pub fn is_required(&self) -> bool {
        self.0.as_ref().map_or_else(|faulty| faulty.required, |server| server.required)
    }

    pub(super) fn set_enabled(&mut self, enabled: bool) {
        match &mut self.0 {
            Ok(server) => server.enabled = enabled,
            Err(faulty) => faulty.enabled = enabled,
        }
    }
}

pub(super) fn check_name(name: &str) -> Result<(), Error> {
    if name.trim().is_empty() || Printable::line(name).to_string() != name {
        return Err(Error::invalid("the name is empty or holds a control character"));
    }
    Ok(())
}
