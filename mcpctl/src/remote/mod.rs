//! Servers that are reached over HTTP.

mod account;
mod person;

use mcp_http::{
    HttpConnector,
    oauth::{self, Interaction},
};
use mcp_provider::config::{Http, ServerConfig};

pub(crate) use self::account::token_store;
use self::person::Person;
use crate::{
    args::{Account, LoginArgs, Remote},
    failure::Failure,
    output::note,
    runtime::Runtime,
};

/// A connector that uses the stored tokens, and never starts a login that needs a person.
pub(crate) fn connector(
    http: &Http,
    remote: &Remote,
    runtime: &Runtime,
) -> Result<HttpConnector, Failure> {
    let connector = plain(http, runtime)?;
    match account::login(http, &remote.store) {
        Ok(login) => Ok(connector.oauth(login)),
        Err(failure) if remote.has_oauth_options() || remote.store.tokens.is_some() => Err(failure),
        // Nobody has asked for OAuth, and it cannot be used here.
        Err(_) => Ok(connector),
    }
}

pub(crate) async fn login(args: &LoginArgs, runtime: &Runtime) -> Result<(), Failure> {
    let (server, http) = account::server(&args.account)?;
    let connector = plain(&http, runtime)?;
    let person = Person::new(!args.no_browser && !args.device);
    let mut login = account::login(&http, &args.account.remote.store)?.prompt(person);
    if let Some(uri) = &args.redirect_uri {
        login = login.redirect_uri(uri).map_err(Failure::message)?;
    }
    let interaction = if args.device { Interaction::Device } else { Interaction::Browser };
    connector.oauth(login).login(interaction).await.map_err(|error| failure(&server, &error))?;
    note("logged in");
    Ok(())
}

pub(crate) async fn logout(args: &Account, runtime: &Runtime) -> Result<(), Failure> {
    let (server, http) = account::server(args)?;
    let connector = plain(&http, runtime)?.oauth(account::login(&http, &args.remote.store)?);
    connector.logout().await.map_err(|error| failure(&server, &error))?;
    note("logged out");
    Ok(())
}

fn plain(http: &Http, runtime: &Runtime) -> Result<HttpConnector, Failure> {
    drop(http.endpoint().map_err(Failure::usage)?);
    Ok(http.connector(|endpoint| runtime.http(endpoint))?)
}

fn failure(server: &ServerConfig, error: &oauth::Error) -> Failure {
    Failure::Message(server.redact(&server.setting_names.reword(&error.to_string())))
}
