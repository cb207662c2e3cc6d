//! The command line's options for one server, named by its command or its URL.

use std::{ffi::OsString, path::PathBuf};

use clap::Args;

use super::{any_server::AnyServer, remote::Remote};

#[derive(Debug, Args)]
#[command(mut_arg("inherit_env", |inherit| inherit.conflicts_with("url")))]
#[command(mut_arg("end_descendants", |end| end.conflicts_with("url")))]
pub(crate) struct Direct {
    /// Set a variable for the server, or with only a name pass ours on
    #[arg(long, value_name = "K=V", value_parser = variable, conflicts_with = "url")]
    pub(crate) env: Vec<(String, OsString)>,
    /// Keep a variable from the server although it would inherit it
    #[arg(long, value_name = "NAME", conflicts_with = "url")]
    pub(crate) env_remove: Vec<String>,
    /// The server's working directory
    #[arg(long, value_name = "DIR", conflicts_with = "url")]
    pub(crate) cwd: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) any: AnyServer,
    /// The command that starts the server
    #[arg(last = true, conflicts_with_all = ["url", "HttpOptions", "Store", "OAuthOptions"])]
    pub(crate) command: Vec<OsString>,
    #[command(flatten)]
    pub(crate) remote: Remote,
}

fn variable(text: &str) -> Result<(String, OsString), &'static str> {
    match text.split_once('=') {
        Some(("", _)) => Err("the name before `=` is empty"),
        Some((name, value)) => Ok((name.into(), value.into())),
        None => Ok((
            text.into(),
            std::env::var_os(text).ok_or("expected K=V, or the name of a variable that is set")?,
        )),
    }
}
