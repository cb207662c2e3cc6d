//! The command `check`.

use mcp_driver::{ErrorKind, Json};
use mcp_testkit::server_check::ServerCheck;

use crate::{
    args::{CheckArgs, Cli},
    connect,
    failure::Failure,
    output::{ProgressLine, note, print},
    runtime::Runtime,
    settings,
};

pub(crate) async fn run(cli: &Cli, args: &CheckArgs, runtime: &Runtime) -> Result<(), Failure> {
    let config = settings::of_direct(&args.server)?;
    let mut line = ProgressLine::new();
    let mut check = ServerCheck::new().seed(args.seed).on_progress(move |it| line.show(&it));
    for (tool, arguments) in args.call.iter().cloned() {
        check = match arguments {
            Some(arguments) => check.call_with(tool, arguments),
            None => check.call(tool),
        };
    }
    check = config.era.into_iter().fold(check, ServerCheck::era);
    check = args.exit_timeout.into_iter().fold(check, ServerCheck::exit_timeout);
    check =
        cli.timeout.into_iter().fold(check, |it, wait| it.start_timeout(wait).answer_timeout(wait));

    let report = match check.run(connect::connector(&config, &args.server, runtime)?).await {
        Err(error) if error.kind() == ErrorKind::InvalidInput => return Err(Failure::usage(error)),
        outcome => outcome?,
    };
    let printed = if cli.json { print(Json::from(&report)) } else { print(&report) };
    if !cli.json && report.called.is_empty() && !report.left_out.is_empty() {
        note("no tool was called; name one that is safe to call many times with --call");
    }
    match report.has_breach() {
        true if report.findings.iter().any(|it| it.breaks_must) => {
            Err(Failure::message("the server breaks the specification"))
        }
        true => Err(Failure::message("the server has a fault that harms a host")),
        false if args.strict && !report.findings.is_empty() => {
            Err(Failure::message("there is advice, and --strict was given"))
        }
        false => Ok(printed?),
    }
}
