//! From config files to the config that a command needs.

use mcp_provider::config::Config;

use crate::{
    args::{Action, Cli, Files},
    failure::Failure,
    settings,
};

pub(crate) fn load(cli: &Cli, files: &Files) -> Result<Config, Failure> {
    let remote = cli.action.server().map(|server| &server.direct.remote);
    // A key or a client is for one server, and must not go to all.
    if files.only.is_none() && remote.is_some_and(|remote| remote.has_options()) {
        return Err(Failure::usage("beside --config, the options for HTTP need --server NAME"));
    }
    let written = settings::of_files(files)?;
    let mut config = written.clone();
    for (name, entry) in written.iter() {
        if files.only.as_ref().is_some_and(|only| only != name) {
            config.remove(name);
        } else if let Ok(mut server) = entry.server().cloned() {
            match (&cli.action, cli.action.looked_up_tool()) {
                (Action::Batch { .. }, _) => {}
                // A tool's definition is known only once its server has listed its tools.
                (_, Some(tool)) => {
                    let has_owner = written.iter().any(|(name, _)| may_own(name, tool));
                    (server.lazy, server.required) = (has_owner && !may_own(name, tool), false);
                }
                // One call needs one server.
                (Action::Call { .. }, _) => (server.lazy, server.required) = (true, false),
                _ => (server.lazy, server.idle_timeout) = (false, None),
            }
            if cli.timeout.is_some() {
                (server.startup_timeout, server.call_timeout) = (cli.timeout, cli.timeout);
                for setting in ["connect_timeout", "startup_timeout", "call_timeout"] {
                    server.setting_names.insert(setting, "--timeout");
                }
            }
            if let Some(any) = cli.action.any_server() {
                settings::apply_any(any, &mut server, files.only.is_some())?;
            }
            if let Some(remote) = remote {
                settings::apply_remote(remote, &mut server)?;
            }
            config.insert(name, server);
        }
    }
    Ok(config)
}

/// A profile may have put `_` before the name that a registry gives a tool.
fn may_own(server: &str, declared: &str) -> bool {
    declared.trim_start_matches('_').starts_with(&format!("{}__", server.trim_start_matches('_')))
}
