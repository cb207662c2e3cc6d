//! The commands, against one server.

use mcp_driver::{CallFuture, Client, types::ToolResult};

use crate::{
    args::{Action, Cli, Kind},
    batch,
    failure::Failure,
    model,
    output::ProgressLine,
    render::{self, show},
    settings::FLAGS,
};

pub(crate) async fn run(cli: &Cli, client: &Client) -> Result<(), Failure> {
    let server = client.ready().await?;
    let json = cli.json;
    match &cli.action {
        Action::Info { .. } => render::info(&server, json)?,
        Action::List { profile: Some(profile), .. } => {
            let list = timed(cli, client.list_tools()).await?;
            model::declare(*profile, model::offered(&list, server.version))?;
        }
        Action::List { kind, .. } => match kind {
            Kind::Tools => show(&timed(cli, client.list_tools()).await?, json, render::tools)?,
            Kind::Prompts => {
                show(&timed(cli, client.list_prompts()).await?, json, render::prompts)?
            }
            Kind::Resources => {
                show(&timed(cli, client.list_resources()).await?, json, render::resources)?
            }
            Kind::Templates => {
                show(&timed(cli, client.list_resource_templates()).await?, json, render::templates)?
            }
        },
        Action::Read { uri, .. } => {
            show(&timed(cli, client.read_resource(uri)).await?, json, render::resource)?
        }
        Action::Prompt { name, arguments, .. } => {
            show(
                &timed(cli, client.get_prompt(name, arguments.clone())).await?,
                json,
                render::prompt,
            )?;
        }
        Action::Call { tool, arguments, profile, .. } => {
            let (mut tool, mut arguments) = (tool.clone(), arguments.clone());
            if let Some(profile) = *profile {
                let list = timed(cli, client.list_tools()).await?;
                (tool, arguments) = model::resolve(
                    profile,
                    model::offered(&list, server.version),
                    &tool,
                    arguments,
                )?;
            }
            let mut line = ProgressLine::new();
            let call = timed(cli, client.call_tool(&tool, arguments));
            let result = call.on_progress(move |progress| line.show(&progress)).await?;
            show_tool_result(&result, json)?;
        }
        Action::Bridge(_) | Action::Status(_) | Action::Login(_) | Action::Logout(_) => {}
        Action::Batch { .. } => {
            batch::run(async |tool, arguments| {
                let outcome = timed(cli, client.call_tool(tool, arguments)).await;
                outcome.map_err(|error| FLAGS.reword_error(error))
            })
            .await?
        }
    }
    Ok(())
}

pub(crate) fn show_tool_result(result: &ToolResult, json: bool) -> Result<(), Failure> {
    show(result, json, render::tool_result)?;
    if result.failed() {
        Err(Failure::Message("the tool reported an error".into()))
    } else {
        Ok(())
    }
}

fn timed<T>(cli: &Cli, call: CallFuture<T>) -> CallFuture<T> {
    match cli.timeout {
        Some(timeout) => call.timeout(timeout),
        None => call,
    }
}
