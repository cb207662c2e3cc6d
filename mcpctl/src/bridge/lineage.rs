//! The entries of config files through which this bridge was started by other bridges.
//!
//! A host's config file may list the bridge that serves that same file. Each bridge would then start
//! another.

use mcp_driver::{Command, Json, Printable};

use crate::{args::Files, failure::Failure};

/// It holds a JSON array, with the files and the name of each entry.
const VARIABLE: &str = "MCPCTL_BRIDGED";

#[derive(Clone)]
pub(super) struct Lineage {
    ancestors: Vec<Json>,
    /// The canonical paths of this bridge's own files.
    files: Json,
}

impl Lineage {
    pub(super) fn new(files: &Files) -> Self {
        let inherited = std::env::var(VARIABLE).ok().and_then(|it| it.parse::<Json>().ok());
        let paths = files.config.iter().map(|path| path.canonicalize().unwrap_or(path.clone()));
        Self {
            ancestors: inherited.as_ref().and_then(Json::as_array).unwrap_or_default().to_vec(),
            files: paths.map(|path| path.to_string_lossy().into_owned()).collect(),
        }
    }

    /// Fails if this bridge runs because of the entry that it is about to start.
    pub(super) fn check(&self, name: &str) -> Result<(), Failure> {
        if !self.ancestors.contains(&self.entry(name)) {
            return Ok(());
        }
        Err(Failure::Message(format!(
            "server \"{}\" is a bridge to the config that lists it, and would start itself without \
             end: give the bridge a file of its own",
            Printable::line(name)
        )))
    }

    /// Tells the command of an entry how it was started.
    pub(super) fn pass_on(&self, name: &str, command: Command) -> Command {
        let entries: Json = self.ancestors.iter().cloned().chain([self.entry(name)]).collect();
        command.env(VARIABLE, entries.to_string())
    }

    fn entry(&self, name: &str) -> Json {
        Json::Array(vec![self.files.clone(), name.into()])
    }
}
