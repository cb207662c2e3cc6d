//! A command line for Model Context Protocol servers.

#![forbid(unsafe_code)]

mod args;
mod arguments;
mod batch;
mod bridge;
mod check;
mod connect;
mod describe;
mod failure;
mod host;
mod input;
mod logs;
mod model;
mod output;
mod questions;
mod remote;
mod render;
mod runtime;
mod save;
mod settings;
mod signals;
mod single;
mod trace;
mod watch;

use std::process::ExitCode;

use self::{
    args::{Action, Cli},
    failure::Failure,
    questions::Answers,
    runtime::Runtime,
    signals::Interruption,
};

fn main() -> ExitCode {
    let cli = Cli::from_process();
    if let Err(error) = output::start() {
        eprintln!("mcpctl: cannot start a thread: {error}");
        return ExitCode::FAILURE;
    }
    let status = run(&cli).map_or_else(Failure::report, |()| ExitCode::SUCCESS);
    output::finish();
    status
}

fn run(cli: &Cli) -> Result<(), Failure> {
    if let Some(option) = cli.idle_option() {
        return Err(Failure::Usage(format!("this command has no use for {option}")));
    }
    let interruption = Interruption::watch()?;
    let outcome = perform(cli, &interruption);
    // The server is closed by now, so a reader can take its time.
    let printed = async { Ok(output::printed().await?) };
    smol::block_on(smol::future::or(printed, interrupted(cli, &interruption))).and(outcome)
}

async fn interrupted(cli: &Cli, interruption: &Interruption) -> Result<(), Failure> {
    let status = interruption.wait().await;
    // A signal is one of the ways to end these.
    match cli.action {
        Action::Batch { .. } | Action::Watch { .. } | Action::Bridge(_) => Ok(()),
        _ => Err(Failure::Interrupted(status)),
    }
}

fn perform(cli: &Cli, interruption: &Interruption) -> Result<(), Failure> {
    let runtime = Runtime::start(cli.runtime)?;
    let interrupted = interrupted(cli, interruption);

    if let Action::Bridge(args) = &cli.action {
        return bridge::run(cli, args, &runtime, interruption);
    }

    let answers = Answers::of(&cli.action, cli.json)?;
    save::prepare(cli)?;
    if let Some(files) = cli.action.files() {
        return runtime.block_on(host::run(cli, files, answers, interrupted));
    }
    let Some(server) = cli.action.server() else {
        return runtime.block_on(smol::future::or(interrupted, async {
            match &cli.action {
                Action::Check(args) => check::run(cli, args, &runtime).await,
                Action::Login(args) => remote::login(args, &runtime).await,
                Action::Logout(args) => remote::logout(args, &runtime).await,
                _ => Ok(()),
            }
        }));
    };
    let builder =
        answers.configure(&questions::name_of(&server.direct), connect::builder(cli.timeout));
    let client = connect::client(builder, &server.direct, &runtime)?;
    let watcher = trace::watch(&client, cli.trace, String::new())?;
    let logs =
        cli.action.log_level().map(|it| logs::watch(&client, it, String::new())).transpose()?;
    let outcome = runtime.block_on(smol::future::or(interrupted, single::run(cli, &client)));
    runtime.block_on(client.close());
    logs.into_iter().chain([watcher]).for_each(|watcher| drop(watcher.join()));
    outcome
}
