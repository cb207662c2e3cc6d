//! The options of `check`.

use clap::Args;
use mcp_driver::Object;

use super::direct::Direct;

#[derive(Debug, Args)]
#[command(mut_arg("command", |command| command.required_unless_present("url")))]
#[command(mut_arg("tune", |tune| tune.hide(true)))]
#[command(mut_arg("end_descendants", |end| end.hide(true)))]
pub(crate) struct CheckArgs {
    /// Call this tool although it is not marked read-only: with exactly these arguments, or with any
    #[arg(long, value_name = "TOOL [JSON]", value_parser = call)]
    pub(crate) call: Vec<(String, Option<Object>)>,
    /// The seed from which arguments are drawn
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(crate) seed: u64,
    /// Fail on advice too, and not only on a breach
    #[arg(long)]
    pub(crate) strict: bool,
    /// How long the server has to exit once it is asked to [default: 3]
    #[arg(long, value_name = "SECS", value_parser = super::seconds, allow_negative_numbers = true, conflicts_with = "url")]
    pub(crate) exit_timeout: Option<std::time::Duration>,
    #[command(flatten)]
    pub(crate) server: Direct,
}

fn call(text: &str) -> Result<(String, Option<Object>), String> {
    let (tool, arguments) = text.split_at(text.find('{').unwrap_or(text.len()));
    match (tool.trim(), arguments) {
        ("", _) => Err("expected the name of a tool, and perhaps its arguments".into()),
        (tool, "") => Ok((tool.into(), None)),
        (tool, arguments) => Ok((tool.into(), Some(super::words::object(arguments)?))),
    }
}
