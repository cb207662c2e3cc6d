//! The client that the official conformance suite runs: `conformance-client URL`.
//!
//! It does the same in every scenario: it lists what the server offers, and uses all of it. Only
//! skills wait for a user to ask for them, which the scenarios that verify them stand for.
//! `MCP_RUNTIME` is `tokio` or `smol`.

mod browser;

use std::{
    convert::Infallible,
    env,
    future::{Ready, ready},
    process::ExitCode,
    sync::Arc,
};

use conformance_client::{Connect, Outcome};
use mcp_http::{
    Client, Endpoint, ErrorKind, Json, Login, Object, RpcError,
    oauth::{Config, IdentityProvider, Interaction, MemoryStore, PrivateKey, RegisteredClient},
    types::{ElicitResult, SkillResources, Tool},
};

fn main() -> ExitCode {
    conformance_client::start(run)
}

async fn run(connector: Connect) -> Outcome<()> {
    let url = env::args().nth(1).ok_or("usage: conformance-client URL")?;
    let scenario = env::var("MCP_CONFORMANCE_SCENARIO").unwrap_or_default();
    let context: Json = env::var("MCP_CONFORMANCE_CONTEXT").as_deref().unwrap_or("{}").parse()?;

    let login = Login::new(credentials(&url, &scenario, &context)?, Arc::new(MemoryStore::new()));
    let connector = connector(Endpoint::new(&url)?).oauth(login.prompt(browser::open));
    let client = Client::builder()
        .on_elicit(async |_| Ok(ElicitResult::accept(Object::new())))
        .on_sample(async |_| Err(RpcError::internal("there is no model here")))
        .roots(Vec::new)
        .connect(connector)
        .await?;
    let outcome = async {
        exercise(&client, &context).await?;
        use_skills(&client, scenario.starts_with("sep-2640-client-verify")).await
    }
    .await;
    client.close().await;
    outcome
}

/// What a user would have been given by the server's operator.
fn credentials(url: &str, scenario: &str, context: &Json) -> Outcome<Config> {
    let config = Config::new(url)?.interactive(Interaction::Browser);
    let Some(id) = context["client_id"].as_str() else {
        return Ok(match scenario {
            // The suite's stand-in for a document that this client has published.
            "auth/basic-cimd" => {
                config.client_metadata_url("https://conformance-test.local/client-metadata.json")?
            }
            _ => config,
        });
    };
    let mut client = RegisteredClient::new(id);
    if let Some(secret) = context["client_secret"].as_str() {
        client = client.secret(secret);
    }
    if let Some(pem) = context["private_key_pem"].as_str() {
        client = client.signer(PrivateKey::from_pem(pem.as_bytes())?);
    }
    if let Some(jwt) = context["valid_jwt"].as_str() {
        return Ok(config.workload_identity(client, always(jwt)));
    }
    if let [Some(url), Some(id), Some(token)] =
        ["idp_token_endpoint", "idp_client_id", "idp_id_token"].map(|name| context[name].as_str())
    {
        let company = IdentityProvider::new(url, RegisteredClient::new(id), always(token))?;
        return Ok(config.enterprise_managed(client, company));
    }
    Ok(match scenario.starts_with("auth/client-credentials") {
        true => config.client_credentials(client),
        false => config.client(client),
    })
}

fn always(jwt: &str) -> impl Fn() -> Ready<Result<String, Infallible>> + use<> {
    let jwt = jwt.to_owned();
    move || ready(Ok(jwt.clone()))
}

async fn exercise(client: &Client, context: &Json) -> Outcome<()> {
    let offers = client.ready().await?.capabilities.clone();
    let tools = client.list_tools().await?.tools;
    if let Some(calls) = context["toolCalls"].as_array() {
        for call in calls {
            let name = call["name"].as_str().ok_or("a call in the context has no name")?;
            client.call_tool(name, call["arguments"].clone()).await?;
        }
    } else {
        for tool in &tools {
            client.call_tool(&tool.name, arguments(tool, &tools)).await?;
        }
    }
    if offers.resources.is_some() {
        for resource in client.list_resources().await?.resources {
            client.read_resource(&resource.uri).await?;
        }
    }
    if offers.prompts.is_some() {
        for prompt in client.list_prompts().await?.prompts {
            client.get_prompt(&prompt.name, ()).await?;
        }
    }
    Ok(())
}

async fn use_skills(client: &Client, is_asked_to_load: bool) -> Outcome<()> {
    let skills = match client.list_skills().await {
        Err(error) if error.kind() == ErrorKind::Incompatible => return Ok(()),
        list => list?.skills,
    };
    for skill in skills.iter().filter(|_| is_asked_to_load) {
        client.read_skill(skill).await?;
        if let SkillResources::Listed(files) = &skill.resources {
            for file in files.iter().filter(|file| file.uri != skill.uri) {
                client.read_skill_file(skill, &file.uri).await?;
            }
        }
    }
    Ok(())
}

/// A value for each required argument. A tool that wants a `schema` is shown the first tool's.
fn arguments(tool: &Tool, all: &[Tool]) -> Object {
    let schema = &tool.input_schema;
    let required = schema["required"].as_array().unwrap_or_default().iter();
    required.filter_map(Json::as_str).fold(Object::new(), |arguments, name| {
        let value = match schema["properties"][name]["type"].as_str() {
            _ if name == "schema" => all[0].input_schema.clone(),
            Some("number" | "integer") => 2.into(),
            _ => "text".into(),
        };
        arguments.with(name.to_owned(), value)
    })
}
