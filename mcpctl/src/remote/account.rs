//! Whose tokens a command uses, and where they are kept.

use std::{env, path::PathBuf, sync::Arc};

use mcp_http::{
    Login,
    oauth::{self, FileStore, TokenStore},
};
use mcp_provider::config::{Http, ServerConfig, Transport};

use crate::{
    args::{Account, Store},
    failure::Failure,
    output::note,
    settings,
};

/// The server to log in to or out of.
pub(super) fn server(account: &Account) -> Result<(ServerConfig, Http), Failure> {
    let mut server = match (&account.remote.url, &account.files.only) {
        (Some(url), _) => settings::of_url(url),
        (None, Some(name)) => {
            let entry = settings::of_files(&account.files)?.remove(name);
            let entry = entry.expect("the files were read for this server");
            entry.server().map_err(Failure::message)?.clone()
        }
        (None, None) => return Err(Failure::usage("name one server with --server NAME")),
    };
    server.warnings().iter().for_each(note);
    // A login sends no header of the user's, so a script may give it the options of any command.
    let mut remote = account.remote.clone();
    remote.http.header.retain(|it| !it.trim().to_ascii_lowercase().starts_with("authorization:"));
    settings::apply_remote(&remote, &mut server)?;
    settings::apply_tuning(&account.tuning, &mut server, true)?;
    match server.transport.clone() {
        Transport::Http(http) => Ok((server, http)),
        _ => Err(Failure::usage("that server is a command, which has no login")),
    }
}

/// How to authorize at the server, or why OAuth cannot be used there.
pub(super) fn login(http: &Http, store: &Store) -> Result<Login, Failure> {
    let homeless = || Failure::message("there is no home directory; give --tokens FILE");
    let oauth = http.oauth().cloned().map(|mut oauth| {
        oauth.client_name.get_or_insert_with(|| "mcpctl".into());
        oauth
    });
    let named = http.clone().with_oauth(oauth);
    match named.login(token_store(store).ok_or_else(homeless)?)? {
        Some(login) => Ok(login),
        None if http.oauth().is_none() => Err(Failure::usage("OAuth is turned off for the server")),
        None if http.headers().any(|(name, _)| name == "authorization") => {
            Err(Failure::usage("an Authorization header leaves no use for OAuth"))
        }
        None => {
            Err(Failure::message(oauth::Config::new(http.url()).expect_err("nothing else is left")))
        }
    }
}

pub(crate) fn token_store(store: &Store) -> Option<Arc<dyn TokenStore>> {
    Some(Arc::new(FileStore::new(store.tokens.clone().or_else(default_token_file)?)))
}

fn default_token_file() -> Option<PathBuf> {
    let path = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let state = path(if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_STATE_HOME" })
        .or_else(|| Some(env::home_dir()?.join(".local/state")));
    let default = state.map(|state| state.join("mcpctl").join("tokens.json"));
    path("MCPCTL_TOKENS").or(default)
}
