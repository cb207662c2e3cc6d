//! The command line's options for servers that come from config files.

use std::path::PathBuf;

use clap::Args;
use mcp_provider::config::Dialect;

#[derive(Debug, Args)]
#[command(next_help_heading = "From config files")]
pub(crate) struct Files {
    /// Use the servers of this file, with tools named SERVER__TOOL. Later files win
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Vec<PathBuf>,
    /// Whose files they are, such as claude-code, codex or vscode [default: by path and content]
    #[arg(long, requires = "config")]
    pub(crate) dialect: Option<Dialect>,
    /// Use only this server. Needed for its resources, prompts, info, login and HTTP options
    #[arg(long = "server", value_name = "NAME", requires = "config")]
    pub(crate) only: Option<String>,
}
