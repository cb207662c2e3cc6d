//! The command line.

mod any_server;
mod bridge;
mod check;
mod client;
mod complete;
mod direct;
mod files;
mod oauth;
mod remote;
mod words;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use mcp_driver::types::LogLevel;
use mcp_schema::Profile;

pub(crate) use self::{
    any_server::{AnyServer, Tuning},
    bridge::BridgeArgs,
    check::CheckArgs,
    client::{Answer, ClientOptions},
    complete::Partial,
    direct::Direct,
    files::Files,
    oauth::OAuthOptions,
    remote::{Account, LoginArgs, Remote, Store, TransportName},
    words::{Arguments, Word},
};
use crate::model::profiles;

/// Talks to a Model Context Protocol server.
#[derive(Debug, Parser)]
#[command(version, after_help = "Example: mcpctl call echo message=hi -- npx some-server")]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) action: Action,
    /// The async runtime to use
    #[arg(long, global = true, value_enum, default_value = "tokio")]
    pub(crate) runtime: RuntimeName,
    /// Print results as exact JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Show messages and teardown steps on stderr, with times
    #[arg(long, global = true)]
    pub(crate) trace: bool,
    /// The deadline of the connect and of each call
    #[arg(long, global = true, value_name = "SECS", value_parser = seconds, allow_negative_numbers = true)]
    pub(crate) timeout: Option<Duration>,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Action {
    /// List what the server has
    List {
        /// What to list
        #[arg(value_enum, default_value = "tools")]
        kind: Kind,
        /// Print the tools as a JSON array of this model API's declarations
        #[arg(id = "for", long = "for", value_name = "PROFILE", value_parser = profiles())]
        profile: Option<Profile>,
        #[command(flatten)]
        server: Server,
    },
    /// Show one tool in full
    Describe {
        /// The tool's name
        tool: String,
        #[command(flatten)]
        server: Server,
    },
    /// Call a tool
    Call {
        /// The tool's name
        tool: String,
        #[command(flatten)]
        arguments: Arguments,
        #[command(flatten)]
        save: Save,
        /// Take the name and the arguments as this model API's model gives them
        #[arg(id = "for", long = "for", value_name = "PROFILE", value_parser = profiles())]
        profile: Option<Profile>,
        #[command(flatten)]
        server: Server,
    },
    /// Make a call for each line of {"tool": NAME, "arguments": {...}} on stdin, and print a line for each
    Batch {
        #[command(flatten)]
        server: Server,
    },
    /// Read a resource
    Read {
        /// The resource's URI
        uri: String,
        #[command(flatten)]
        save: Save,
        #[command(flatten)]
        server: Server,
    },
    /// Fill in a prompt
    Prompt {
        /// The prompt's name
        name: String,
        #[command(flatten)]
        arguments: Arguments,
        #[command(flatten)]
        save: Save,
        #[command(flatten)]
        server: Server,
    },
    /// Ask for suggestions for an argument of a prompt or a resource template
    Complete {
        #[command(flatten)]
        partial: Partial,
        #[command(flatten)]
        server: Server,
    },
    /// Print a line for each change to the server's lists, until a signal
    Watch {
        /// Also watch these resources for updates
        #[arg(value_name = "URI")]
        uris: Vec<String>,
        #[command(flatten)]
        server: Server,
    },
    /// Send one request of any method, and print its result as JSON
    Request {
        /// The method, such as tools/list
        method: String,
        #[command(flatten)]
        arguments: Arguments,
        #[command(flatten)]
        server: Server,
    },
    /// Show the server's name, era, revision and capabilities
    Info {
        #[command(flatten)]
        server: Server,
    },
    /// Run a fault campaign against a server, calling only its read-only tools and those of --call
    Check(CheckArgs),
    /// Serve a command's server over HTTP, or that at --url or all of --config over stdio
    Bridge(BridgeArgs),
    /// Start the servers of --config, and show where each stands and why
    #[command(mut_arg("config", |config| config.required(true)))]
    Status(StatusArgs),
    /// Log in to the server at --url or of --server, so that later commands can use it
    Login(LoginArgs),
    /// Forget the tokens for the server at --url or of --server, and have them revoked
    Logout(Account),
}

/// Which server to talk to.
#[derive(Debug, Args)]
#[command(group(
    clap::ArgGroup::new("one")
        .args(["env", "env_remove", "cwd", "command", "url"])
        .multiple(true)
        .conflicts_with("Files")
))]
#[command(mut_arg("command", |command| command.required_unless_present_any(["url", "config"])))]
pub(crate) struct Server {
    #[command(flatten)]
    pub(crate) direct: Direct,
    #[command(flatten)]
    pub(crate) files: Files,
    #[command(flatten)]
    pub(crate) client: ClientOptions,
}

#[derive(Debug, Args)]
pub(crate) struct Save {
    /// Save the result's images, sounds and blobs as new files in this folder
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub(crate) struct StatusArgs {
    #[command(flatten)]
    any: AnyServer,
    #[command(flatten)]
    store: Store,
    #[command(flatten)]
    files: Files,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum RuntimeName {
    Tokio,
    Smol,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Kind {
    Tools,
    Resources,
    Templates,
    Prompts,
}

impl Cli {
    /// Reads the process's arguments, or exits with what is wrong with them.
    pub(crate) fn from_process() -> Self {
        use clap::error::{ContextKind, ContextValue};
        let matches = hide_idle_options(Self::command()).try_get_matches();
        let parsed = matches.and_then(|mut it| Self::from_arg_matches_mut(&mut it));
        let mut cli = parsed.unwrap_or_else(|mut error| {
            // clap names only one of the ways to give a server.
            if matches!(error.get(ContextKind::InvalidArg), Some(ContextValue::Strings(missing)) if missing.iter().any(|it| it.contains("<COMMAND>"))) {
                let tip = "name a server with `-- COMMAND`, `--url URL` or, except for a check, `--config FILE`";
                error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
            }
            error.exit()
        });
        if let Action::Call { arguments, .. }
        | Action::Prompt { arguments, .. }
        | Action::Request { arguments, .. } = &mut cli.action
            && let Err(problem) = arguments.read_stdin()
        {
            clap::Error::raw(clap::error::ErrorKind::InvalidValue, problem + "\n").exit();
        }
        cli
    }

    /// An option that was given although this command has no use for it.
    pub(crate) fn idle_option(&self) -> Option<&'static str> {
        if let Action::Bridge(args) = &self.action
            && let Some(option) = args.server.client.first_given()
        {
            return Some(option);
        }
        let given =
            [("--json", self.json), ("--trace", self.trace), ("--timeout", self.timeout.is_some())];
        let idle = match self.action {
            Action::Bridge(_) => &given[..1],
            Action::Check(ref args) => {
                &[given[1], ("--tune", !args.server.any.tuning.tune.is_empty())]
            }
            Action::Login(_) | Action::Logout(_) => &given,
            Action::List { kind: Kind::Tools, .. } => &[],
            Action::List { profile: Some(_), .. } => &[("--for", true)],
            _ => &[],
        };
        idle.iter().find_map(|(name, is_given)| is_given.then_some(*name))
    }
}

impl Action {
    pub(crate) fn server(&self) -> Option<&Server> {
        match self {
            Self::List { server, .. }
            | Self::Describe { server, .. }
            | Self::Call { server, .. }
            | Self::Batch { server }
            | Self::Read { server, .. }
            | Self::Prompt { server, .. }
            | Self::Complete { server, .. }
            | Self::Watch { server, .. }
            | Self::Request { server, .. }
            | Self::Info { server }
            | Self::Bridge(BridgeArgs { server, .. }) => Some(server),
            Self::Check(_) | Self::Status(_) | Self::Login(_) | Self::Logout(_) => None,
        }
    }

    pub(crate) fn arguments(&self) -> Option<&Arguments> {
        match self {
            Self::Call { arguments, .. }
            | Self::Prompt { arguments, .. }
            | Self::Request { arguments, .. } => Some(arguments),
            _ => None,
        }
    }

    /// The tool whose definition the command needs, if it needs one.
    pub(crate) fn looked_up_tool(&self) -> Option<&str> {
        match self {
            Self::Describe { tool, .. } | Self::Call { tool, profile: Some(_), .. } => Some(tool),
            Self::Call { tool, arguments, .. } if arguments.has_text() => Some(tool),
            _ => None,
        }
    }

    pub(crate) fn save_folder(&self) -> Option<&Path> {
        match self {
            Self::Call { save, .. } | Self::Read { save, .. } | Self::Prompt { save, .. } => {
                save.save.as_deref()
            }
            _ => None,
        }
    }

    pub(crate) fn log_level(&self) -> Option<LogLevel> {
        self.server()?.client.log_level.clone()
    }

    pub(crate) fn any_server(&self) -> Option<&AnyServer> {
        match self {
            Self::Status(args) => Some(&args.any),
            other => Some(&other.server()?.direct.any),
        }
    }

    pub(crate) fn store(&self) -> Option<&Store> {
        match self {
            Self::Status(args) => Some(&args.store),
            other => Some(&other.server()?.direct.remote.store),
        }
    }

    /// The config files, if the servers come from some.
    pub(crate) fn files(&self) -> Option<&Files> {
        match self {
            Self::Status(args) => Some(&args.files),
            other => Some(&other.server()?.files).filter(|files| !files.config.is_empty()),
        }
    }
}

/// Keeps a global option out of the help of each command that refuses it. clap hands one down only to
/// the commands that do not have it yet.
fn hide_idle_options(mut mcpctl: clap::Command) -> clap::Command {
    let all = &["json", "trace", "timeout"][..];
    for (name, idle) in
        [("bridge", &["json"][..]), ("check", &["trace"]), ("login", all), ("logout", all)]
    {
        let options = mcpctl.get_arguments().filter(|it| idle.contains(&it.get_id().as_str()));
        let hidden: Vec<_> = options.map(|it| it.clone().hide(true)).collect();
        mcpctl = mcpctl.mut_subcommand(name, |command| command.args(hidden));
    }
    mcpctl
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a number of seconds above 0")
}
