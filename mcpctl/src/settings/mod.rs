//! From flags to a server's config, which is all that the rest of the program connects by.

mod advice;
mod http;
#[cfg(test)]
mod parity;

use mcp_driver::Printable;
use mcp_provider::config::{
    Config, ErrorKind, Http, Reader, ServerConfig, Stdio, Transport, system_variable,
};

pub(crate) use self::advice::FLAGS;
use crate::{
    args::{AnyServer, Direct, Files, Remote, Tuning},
    failure::Failure,
    output::note,
};

/// The server of `-- COMMAND` or `--url`. Of a command it has only the program's name, since a
/// config cannot hold arguments that are not Unicode.
pub(crate) fn of_direct(direct: &Direct) -> Result<ServerConfig, Failure> {
    let program = direct.command.first().map(|word| word.to_string_lossy()).unwrap_or_default();
    let mut server = match &direct.remote.url {
        Some(url) => of_url(url),
        None => ServerConfig::new(Stdio::new(program)),
    };
    server.setting_names = FLAGS.clone();
    apply_remote(&direct.remote, &mut server)?;
    apply_any(&direct.any, &mut server, true)?;
    Ok(server)
}

pub(crate) fn of_url(url: &str) -> ServerConfig {
    let mut server = ServerConfig::new(Http::new(url));
    server.setting_names = FLAGS.clone();
    server
}

/// Reads the files, and makes sure that they have the server of `--server`.
pub(crate) fn of_files(files: &Files) -> Result<Config, Failure> {
    // The user has named these files, and we run any program that they name.
    let reader = Reader::new(system_variable).with_trust(true);
    let reader = files.dialect.into_iter().fold(reader, Reader::with_dialect);
    let config = reader.load_all(&files.config).map_err(Failure::message)?;
    config.warnings().iter().for_each(note);
    match files.only.as_ref().filter(|name| config.get(name).is_none()) {
        Some(name) => Err(Failure::Message(format!(
            "the config has no server named \"{}\"",
            Printable::line(name)
        ))),
        None => Ok(config),
    }
}

/// `is_alone` says that the flags are meant for this server only, so each must be of use to it.
pub(crate) fn apply_any(
    any: &AnyServer,
    server: &mut ServerConfig,
    is_alone: bool,
) -> Result<(), Failure> {
    server.era = any.era().or(server.era);
    if let Transport::Stdio(stdio) = &mut server.transport {
        *stdio = stdio
            .clone()
            .with_inherit_env(any.inherit_env || stdio.inherits_env())
            .with_end_descendants(any.end_descendants || stdio.ends_descendants());
    }
    apply_tuning(&any.tuning, server, is_alone)
}

pub(crate) fn apply_tuning(
    tuning: &Tuning,
    server: &mut ServerConfig,
    is_alone: bool,
) -> Result<(), Failure> {
    for (name, value) in &tuning.tune {
        match server.tune(name, value) {
            Ok(()) => server.setting_names.insert(name, format!("--tune {name}")),
            Err(error) if error.kind() == ErrorKind::Unsupported && !is_alone => {}
            Err(error) => {
                return Err(Failure::usage(error.to_string().replacen("field", "--tune", 1)));
            }
        }
    }
    Ok(())
}

/// Lays the options for HTTP and OAuth over those that `server` has.
pub(crate) fn apply_remote(remote: &Remote, server: &mut ServerConfig) -> Result<(), Failure> {
    let known = server.warnings();
    match &mut server.transport {
        Transport::Http(config) => *config = http::with_options(config.clone(), remote)?,
        _ if remote.has_options() => {
            return Err(Failure::usage("a server that is a command has no use for HTTP's options"));
        }
        _ => {}
    }
    // What a file may leave to discovery, the user has asked for here.
    match server.warnings().iter().find(|warning| !known.contains(warning)) {
        Some(warning) => Err(Failure::Usage(advice::refusal(warning))),
        None => Ok(()),
    }
}
