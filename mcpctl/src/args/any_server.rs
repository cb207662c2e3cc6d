//! The command line's options that serve a command's server and those of config files alike.

use clap::{Args, ValueEnum};
use mcp_driver::Era;

#[derive(Debug, Args)]
pub(crate) struct AnyServer {
    /// Pass all of our variables on, secrets included
    #[arg(long)]
    pub(crate) inherit_env: bool,
    /// At the end, also end what the server started outside its process group, such as a browser
    #[arg(long)]
    pub(crate) end_descendants: bool,
    /// Speak only this era to the server
    #[arg(long, value_enum)]
    era: Option<EraName>,
    #[command(flatten)]
    pub(crate) tuning: Tuning,
}

#[derive(Debug, Args)]
pub(crate) struct Tuning {
    /// Set a limit or a wait by the library's name for it, as in max_pages=5000 or dial_timeout=5s
    #[arg(long, value_name = "NAME=VALUE", value_parser = setting)]
    pub(crate) tune: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum EraName {
    Legacy,
    Modern,
}

impl AnyServer {
    pub(crate) fn era(&self) -> Option<Era> {
        self.era.map(|name| match name {
            EraName::Legacy => Era::Legacy,
            EraName::Modern => Era::Modern,
        })
    }
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.trim().replace('-', "_"), value.into()))
}
