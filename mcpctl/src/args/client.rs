//! The command line's options for what mcpctl does as a server's client.

use std::fs;

use clap::{
    Arg, Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use mcp_driver::types::{ElicitAction, LogLevel, Root};
use url::Url;

use super::words::{Word, word};

const HEADING: &str = "As the client";
const LEVELS: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

#[derive(Debug, Args)]
#[command(next_help_heading = HEADING)]
pub(crate) struct ClientOptions {
    /// Answer each elicitation: K=V for a field, JSON, @FILE, accept, decline, cancel, ask or off
    /// [default: ask if stdin, stdout and stderr are terminals and there is no --json, else off]
    #[arg(long, value_name = "ANSWER", value_parser = answer)]
    pub(crate) elicit: Vec<Answer>,
    /// Offer this folder, or this file: URI, as a root
    #[arg(long, value_name = "DIR", value_parser = root)]
    pub(crate) root: Vec<Root>,
    /// Show the server's log messages of this level and above
    #[arg(long, value_name = "LEVEL")]
    #[arg(value_parser = PossibleValuesParser::new(LEVELS).map(|it| LogLevel::from(it.as_str())))]
    pub(crate) log_level: Option<LogLevel>,
}

impl ClientOptions {
    /// Leaves these options out of the help of a command that has no use for them.
    pub(super) fn hide(arg: Arg) -> Arg {
        if arg.get_help_heading() == Some(HEADING) { arg.hide(true) } else { arg }
    }

    pub(super) fn first_given(&self) -> Option<&'static str> {
        let given = [
            ("--elicit", !self.elicit.is_empty()),
            ("--root", !self.root.is_empty()),
            ("--log-level", self.log_level.is_some()),
        ];
        given.into_iter().find_map(|(name, is_given)| is_given.then_some(name))
    }
}

/// One value of `--elicit`.
#[derive(Clone, Debug)]
pub(crate) enum Answer {
    Off,
    Ask,
    Action(ElicitAction),
    Fields(Word),
}

fn answer(text: &str) -> Result<Answer, String> {
    match text {
        "off" => Ok(Answer::Off),
        "ask" => Ok(Answer::Ask),
        "accept" | "decline" | "cancel" => Ok(Answer::Action(text.into())),
        _ if text.contains(['=', '{', '@']) => word(text).map(Answer::Fields),
        _ => Err("expected K=V, a JSON object, @FILE, accept, decline, cancel, ask or off".into()),
    }
}

fn root(text: &str) -> Result<Root, String> {
    // A URI may name a folder of the server's machine, which this one does not have.
    if text.starts_with("file://") {
        return Url::parse(text).map(|uri| Root::new(uri.as_str())).map_err(|it| it.to_string());
    }
    let path = fs::canonicalize(text).map_err(|error| error.to_string())?;
    let uri = Url::from_file_path(&path).map_err(|()| "it cannot be written as a URI")?;
    let mut root = Root::new(uri.as_str());
    root.name = path.file_name().map(|name| name.to_string_lossy().into_owned());
    Ok(root)
}
