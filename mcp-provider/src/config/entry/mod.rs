//! From one entry of a file to its server.

mod environment;
mod http;
mod oauth;
mod stdio;
mod timeouts;
mod tools;
mod transport;
mod values;

use std::cell::RefCell;
use std::path::Path;

use mcp_driver::Era;

use self::values::Values;
use super::dialect::Dialect;
use super::error::{Error, ErrorKind};
use super::extra::Extra;
use super::field::Field;
use super::filter::ToolFilter;
use super::layers::{Config, Entry, Faulty, check_name};
use super::rules::Rules;
use super::server::{ServerConfig, Warnings};
use super::setting_names::SettingNames;
use super::sources::Sources;
use super::tree::{Node, same_word};

/// Reads the entries of one file, with what the file says outside them.
pub(super) struct EntryReader<'a> {
    file: &'a Path,
    dialect: Option<Dialect>,
    rules: Rules,
    sources: &'a Sources<'a>,
    is_trusted: bool,
    timeout: Option<Field<'a>>,
    servers: ToolFilter,
    /// The items of the lists that `servers` was made from.
    listed: Vec<Field<'a>>,
}

impl<'a> EntryReader<'a> {
    pub(super) fn new(
        file: &'a Path,
        root: &Field<'a>,
        dialect: Option<Dialect>,
        rules: Rules,
        sources: &'a Sources<'a>,
        is_trusted: bool,
    ) -> Result<Self, Error> {
        let (mut timeout, mut servers, mut listed) = (None, ToolFilter::default(), Vec::new());
        match (dialect, root.all(&["mcp"]).next()) {
            (Some(Dialect::Zed), _) => timeout = root.get(&["context_server_timeout"])?,
            (Some(Dialect::OpenCode), Some(mcp)) => {
                timeout = mcp.get(&["timeout"])?.filter(|t| !t.node.has_any(&["type"]));
            }
            (Some(Dialect::Gemini) | None, Some(mcp)) => {
                servers =
                    servers.deny(mcp.read(&["excluded"], Field::strings)?.unwrap_or_default());
                // To Gemini CLI an empty list is no list.
                let allowed = mcp.read(&["allowed"], Field::strings)?.filter(|it| !it.is_empty());
                servers = allowed.into_iter().fold(servers, ToolFilter::allow);
                listed.extend(mcp.all(&["allowed", "excluded"]).flat_map(|it| it.list()).flatten());
            }
            _ => {}
        }
        Ok(Self { file, dialect, rules, sources, is_trusted, timeout, servers, listed })
    }

    /// Warns of the first name in the file's lists of servers that none of its servers has.
    pub(super) fn stray_name(&self, config: &Config) -> Option<Error> {
        let is_stray = |name: &str| !name.contains('*') && config.get(name.trim()).is_none();
        let item = self.listed.iter().find(|item| item.text().is_ok_and(is_stray))?;
        Some(item.invalid("names no server of this file, and applies to no other file"))
    }

    pub(super) fn read(&self, name: &str, node: &Node) -> Entry {
        let used = RefCell::default();
        let entry = Field { used: Some(&used), ..Field::root(node) };
        let switch = switch(&entry);
        let enabled = !matches!(switch, Ok(Some(false))) && self.servers.permits(name);
        let required = entry.read(&["required"], Field::flag).map(Option::unwrap_or_default);
        let server = || {
            check_name(name)?;
            switch.clone()?;
            let server = self.server(name, &entry)?;
            let extra = Extra::of(node, &used.borrow());
            Ok(ServerConfig { enabled, required: required.clone()?, extra, ..server })
        };
        Entry(server().map_err(|error: Error| Faulty {
            error: error.in_server(name).in_file(self.file),
            enabled,
            required: required == Ok(true),
            is_switch: matches!(switch, Ok(Some(_))) && node.members().len() == 1,
        }))
    }

    fn server(&self, name: &str, entry: &Field<'_>) -> Result<ServerConfig, Error> {
        if !matches!(entry.node, Node::Object(_)) {
            return Err(Error::invalid("must be an object with a command or a url"));
        }
        refuse_host_features(entry)?;
        let (dialect, rules, sources) = (self.dialect, self.rules, self.sources);
        let (own, warnings) = Default::default();
        let mut values =
            Values { dialect, rules, sources, is_trusted: self.is_trusted, own, warnings };
        let mut server = ServerConfig::new(transport::read(entry, &mut values)?);
        timeouts::read(&mut server, entry, self.timeout.as_ref(), &values)?;
        server.tools = tools::read(name, entry, &mut values)?;
        server.lazy = entry.read(&["lazy"], Field::flag)?.unwrap_or(false);
        server.era = entry.read(&["era"], era)?;
        let tuning =
            values.if_trusted(entry, &["tuning"])?.as_ref().map(Field::members).transpose()?;
        for (name, value) in tuning.into_iter().flatten().filter(|it| *it.1.node != Node::Null) {
            match server.tune_from(name, &value) {
                Err(error) if error.kind() == ErrorKind::Unsupported => values.warn_of(&error),
                tuned => tuned?,
            }
        }
        server.setting_names = SettingNames::of_files();
        server.warnings = Warnings(values.warnings);
        Ok(server)
    }
}

/// An entry is off if either spelling says so.
fn switch(entry: &Field<'_>) -> Result<Option<bool>, Error> {
    let on = entry.read(&["enabled"], Field::flag)?;
    let off = entry.read(&["disabled"], Field::flag)?;
    Ok(on.into_iter().chain(off.map(|off| !off)).min())
}

fn era(field: &Field<'_>) -> Result<Era, Error> {
    let word = field.text()?;
    let era = [Era::Legacy, Era::Modern].into_iter().find(|era| same_word(word, &era.to_string()));
    era.ok_or_else(|| field.invalid("must be legacy or modern"))
}

/// Ignoring these would run a server without the sandbox or the credentials that its user chose.
fn refuse_host_features(entry: &Field<'_>) -> Result<(), Error> {
    let other_than = |key, usual| {
        let field = entry.all(&[key]).next();
        field.filter(|field| !field.text().is_ok_and(|word| same_word(word, usual)))
    };
    let refused = entry
        .all(&["sandboxEnabled"])
        .filter(|field| field.flag() != Ok(false))
        .chain(entry.all(&["headersHelper"]))
        .chain(other_than("authProviderType", "dynamic_discovery"))
        .chain(other_than("experimental_environment", "local"))
        .next();
    refused.map_or(Ok(()), |field| {
        Err(field.fault(ErrorKind::Unsupported, "only the host that defines this can honour it"))
    })
}
