//! The commands, against one server.

use mcp_driver::{
    CallFuture, Client,
    types::{Tool, ToolList, ToolResult},
};

use crate::{
    args::{Action, Cli, Kind},
    arguments, batch, describe,
    failure::Failure,
    model,
    output::{ProgressLine, print},
    render::{self, show},
    save,
    settings::FLAGS,
    watch,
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
        Action::Describe { tool, .. } => {
            let list = timed(cli, client.list_tools()).await?;
            describe::run(tool, find(&list, tool), json)?;
        }
        Action::Read { uri, .. } => {
            save::show(cli, timed(cli, client.read_resource(uri)).await?, render::resource)?
        }
        Action::Prompt { name, arguments, .. } => {
            let prompt = client.get_prompt(name, arguments::strings(&arguments.words)?);
            save::show(cli, timed(cli, prompt).await?, render::prompt)?;
        }
        Action::Complete { partial, .. } => {
            show(&timed(cli, client.complete(partial.request())).await?, json, render::completion)?
        }
        Action::Watch { uris, .. } => watch::run(cli, client, uris).await?,
        Action::Request { method, arguments, .. } => {
            let request = client.request(method, arguments::untyped(&arguments.words)?);
            print(timed(cli, request.page(None)).await?)?;
        }
        Action::Call { tool, arguments, profile, .. } => {
            let list = match cli.action.looked_up_tool() {
                Some(_) => timed(cli, client.list_tools()).await?,
                None => ToolList::new(),
            };
            let (tool, arguments) = match *profile {
                Some(profile) => {
                    let tools = model::offered(&list, server.version);
                    model::resolve(profile, tools, tool, &arguments.words)?
                }
                None => (tool.clone(), arguments::of_tool(&arguments.words, find(&list, tool))?),
            };
            let mut line = ProgressLine::new();
            let call = timed(cli, client.call_tool(&tool, arguments));
            show_tool_result(cli, call.on_progress(move |progress| line.show(&progress)).await?)?;
        }
        Action::Bridge(_)
        | Action::Check(_)
        | Action::Status(_)
        | Action::Login(_)
        | Action::Logout(_) => {}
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

fn find<'a>(list: &'a ToolList, name: &str) -> Option<&'a Tool> {
    list.tools.iter().find(|tool| tool.name == name)
}

pub(crate) fn show_tool_result(cli: &Cli, result: ToolResult) -> Result<(), Failure> {
    let has_failed = result.failed();
    save::show(cli, result, render::tool_result)?;
    if has_failed { Err(Failure::Message("the tool reported an error".into())) } else { Ok(()) }
}

fn timed<T>(cli: &Cli, call: CallFuture<T>) -> CallFuture<T> {
    match cli.timeout {
        Some(timeout) => call.timeout(timeout),
        None => call,
    }
}
