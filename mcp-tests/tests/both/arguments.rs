//! Arguments as models send them, in tools, prompts and templates.

use std::fmt::Debug;

use mcp_driver::{Call, Client, Json, Server, Stop, Version, types::*};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::pair::{client, join};

const ERAS: [Version; 2] = [Version::V2025_11_25, Version::V2026_07_28];

/// Finds rows.
#[derive(Debug, Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Search {
    /// What to look for.
    #[schemars(length(max = 4), regex(pattern = r"^\w+$"))]
    text: String,
    #[schemars(range(min = 1, max = 100))]
    limit: u32,
    #[serde(default)]
    exact: bool,
    ids: Option<Vec<u64>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
#[expect(dead_code)]
enum Place {
    Line { line: u32 },
    Name { name: String },
}

async fn show<A: Debug>(_: Call, arguments: A) -> Result<String, Stop> {
    Ok(format!("{arguments:?}"))
}

async fn call(client: &Client, tool: &str, arguments: impl Into<Json>) -> Result<String, String> {
    let result = client.call_tool(tool, arguments).await.unwrap();
    if result.failed() { Err(result.text()) } else { Ok(result.text()) }
}

async fn listed_prompt(client: &Client, name: &str) -> Value {
    let prompts = client.list_prompts().await.unwrap().prompts;
    Json::from(prompts.into_iter().find(|it| it.name == name).unwrap()).decode().unwrap()
}

on_both! {
    async fn every_kind_of_tool_reads_json_in_a_string(runtime) {
        let schema = json!({ "type": "object", "properties": {
            "text": { "type": "string" },
            "limit": { "type": "integer", "maximum": 100 },
            "exact": { "type": "boolean" },
            "ids": { "type": "array", "items": { "type": "integer" } },
        } });
        for (version, builder) in ERAS.into_iter().zip([|it| it, mcp_driver::ServerBuilder::enforce_schemas]) {
            let server = builder(Server::builder(Implementation::new("server"))).build();
            server.tool("typed", show::<Search>).raw_tool("raw", show::<Search>).tool("place", show::<Place>);
            server.validated_tool(Tool::new("validated").input_schema(schema.clone()), show::<Search>).unwrap();
            let (client, _) = join(runtime, &server, client(version)).await;
            for tool in ["typed", "raw", "validated"] {
                let sent = json!({ "text": "5", "limit": "5", "exact": "true", "ids": r#"[1,"2"]"# });
                let read = r#"Search { text: "5", limit: 5, exact: true, ids: Some([1, 2]) }"#;
                assert_eq!(call(&client, tool, sent).await.as_deref(), Ok(read), "{tool}");
                let error = call(&client, tool, json!({ "text": "a", "limit": "five" })).await.unwrap_err();
                assert!(error.starts_with("invalid arguments: `limit`"), "{tool}: {error}");
            }
            assert!(call(&client, "validated", json!({ "text": "a", "limit": "500" })).await.is_err());
            assert_eq!(call(&client, "place", json!({ "line": "7" })).await.unwrap(), "Line { line: 7 }");
            assert_eq!(call(&client, "place", json!({ "name": "7" })).await.unwrap(), r#"Name { name: "7" }"#);
            assert_eq!(server.warnings(), [""; 0]);
        }
    }

    async fn ranges_are_enforced_only_on_request(runtime) {
        let builder = || Server::builder(Implementation::new("server"));
        let (lax, strict) = (builder().build(), builder().enforce_schemas().build());
        for server in [&lax, &strict] {
            server.tool("search", show::<Search>).typed_prompt("search", show::<Search>);
        }
        let (lax, _) = join(runtime, &lax, client(ERAS[1])).await;
        let (strict, _) = join(runtime, &strict, client(ERAS[1])).await;
        for (arguments, expected) in [
            (r#"{"text":"a","limit":101}"#, "`limit` must be at most 100"),
            (r#"{"text":"a","limit":"101"}"#, "`limit` must be at most 100"),
            (r#"{"text":"a","limit":1,"limit":101}"#, "`limit` must be at most 100"),
            (r#"{"text":"a","limit":0}"#, "`limit` must be at least 1"),
            (r#"{"text":"abcde","limit":1}"#, "`text` must"),
            (r#"{"text":"a b","limit":1}"#, "`text` must"),
            (r#"{"text":"é","limit":1}"#, "`text` must"),
        ] {
            let arguments: Json = arguments.parse().unwrap();
            assert!(call(&lax, "search", arguments.clone()).await.is_ok(), "{arguments}");
            let error = call(&strict, "search", arguments).await.unwrap_err();
            assert!(error.starts_with(&format!("invalid arguments: {expected}")), "{error}");
        }
        assert!(call(&strict, "search", json!({ "text": "abcd", "limit": 100 })).await.is_ok());
        assert!(strict.get_prompt("search", json!({ "text": "a", "limit": "100" })).await.is_ok());
        let error = strict.get_prompt("search", json!({ "text": "a", "limit": "101" })).await.unwrap_err();
        assert!(error.to_string().contains("`limit` must be at most 100"), "{error}");
    }

    async fn a_string_that_breaks_a_limit_is_not_read_as_something_else(runtime) {
        #[derive(Debug, Deserialize, JsonSchema)]
        #[expect(dead_code)]
        struct Login {
            #[schemars(length(min = 8))]
            password: Option<String>,
        }
        let server = Server::builder(Implementation::new("server")).enforce_schemas().build();
        server.tool("login", show::<Login>);
        let (client, _) = join(runtime, &server, client(ERAS[1])).await;
        let error = call(&client, "login", json!({ "password": "null" })).await.unwrap_err();
        assert!(error.contains("`password` must"), "{error}");

        let with = |id: Value| json!({ "type": "object", "properties": { "id": id } });
        let (short, integer) = (json!({ "type": "string", "maxLength": 3 }), json!({ "type": "integer" }));
        for (schema, is_read) in [
            (with(json!({ "type": ["string", "integer"], "maxLength": 3 })), false),
            (with(json!({ "enum": ["all", 12345] })), false),
            (json!({ "anyOf": [with(short), with(integer.clone())] }), false),
            (with(json!({ "enum": [12345] })), true),
            (with(integer), true),
        ] {
            server.validated_tool(Tool::new("t").input_schema(schema.clone()), show::<Json>).unwrap();
            assert_eq!(call(&client, "t", json!({ "id": "12345" })).await.is_ok(), is_read, "{schema}");
        }
    }

    async fn only_the_outermost_value_of_a_recursive_type_must_be_an_object(runtime) {
        #[derive(Debug, Deserialize, JsonSchema)]
        #[expect(dead_code)]
        enum Filter {
            All,
            Not(Box<Filter>),
        }
        let server = Server::builder(Implementation::new("server")).enforce_schemas().build();
        server.tool("t", show::<Filter>);
        let (client, _) = join(runtime, &server, client(ERAS[1])).await;
        let listed: Value = client.list_tools().await.unwrap().tools[0].input_schema.decode().unwrap();
        for (inner, fits) in [(json!("All"), true), (json!({ "Not": "All" }), true), (json!("Some"), false)] {
            let filter = json!({ "Not": inner });
            assert_eq!(jsonschema::is_valid(&listed, &filter), fits, "{filter} against {listed}");
            assert_eq!(call(&client, "t", filter).await.is_ok(), fits);
        }
    }

    async fn a_template_reads_numbers_by_name_by_position_or_alone(runtime) {
        #[derive(Debug, Deserialize)]
        #[expect(dead_code)]
        struct Post {
            user: u64,
            slug: String,
        }
        #[derive(Debug, Deserialize)]
        enum Language {
            Rust,
        }
        #[derive(Debug, Deserialize)]
        #[serde(untagged)]
        #[expect(dead_code)]
        enum Key {
            Number(u8),
            Name(String),
        }
        let (server, template) = (Server::new("server", "1"), |text| ResourceTemplate::new(text, text));
        server.resource_template(template("users://{id}"), show::<u64>).unwrap();
        server.resource_template(template("posts://{user}/{slug}"), show::<Post>).unwrap();
        server.resource_template(template("cells://{row}/{column}"), show::<(u8, i8)>).unwrap();
        server.resource_template(template("rows://{table}{?from,to}"), show::<(String, Option<u8>, Option<u8>)>).unwrap();
        server.resource_template(template("docs://{language}"), show::<Language>).unwrap();
        server.resource_template(template("index://all{?language}"), show::<Option<Language>>).unwrap();
        server.resource_template(template("pages://all{?page}"), show::<Option<u64>>).unwrap();
        server.resource_template(template("keys://{key}"), show::<Key>).unwrap();
        server.resource_template(template("lines://{line}"), show::<Value>).unwrap();
        for version in ERAS {
            let (client, _) = join(runtime, &server, client(version)).await;
            for (uri, expected) in [
                ("rows://t?to=9&from=1", r#"("t", Some(1), Some(9))"#),
                ("rows://t?to=9", r#"("t", None, Some(9))"#),
                ("docs://Rust", "Rust"),
                ("index://all?language=Rust", "Some(Rust)"),
                ("index://all", "None"),
                ("pages://all?page=2", "Some(2)"),
                ("pages://all", "None"),
                ("keys://a", r#"Name("a")"#),
                ("lines://1", r#"Object {"line": String("1")}"#),
                ("users://18446744073709551615", "18446744073709551615"),
                ("posts://7/42", r#"Post { user: 7, slug: "42" }"#),
                ("cells://2/-1", "(2, -1)"),
            ] {
                let read = Json::from(client.read_resource(uri).await.unwrap());
                assert_eq!(read["contents"].as_array().unwrap()[0]["text"], expected);
            }
            let error = client.read_resource("posts://me/42").await.unwrap_err();
            assert!(error.to_string().contains("`user`: invalid type"), "{error}");
        }
    }

    async fn a_prompt_lists_the_arguments_of_its_type_and_reads_numbers(runtime) {
        #[derive(Debug, Deserialize)]
        #[expect(dead_code)]
        struct Odd {
            address: std::net::Ipv4Addr,
            #[serde(alias = "lang")]
            language: String,
        }
        let server = Server::new("server", "1");
        server.prompt("plain", show::<Search>).typed_prompt("typed", show::<Search>);
        server.prompt("odd", show::<Odd>).prompt("none", show::<()>);
        server.prompt(Prompt::new("given").arguments(vec![PromptArgument::new("text")]), show::<Search>);
        for version in ERAS {
            let (client, _) = join(runtime, &server, client(version)).await;
            let mut arguments = json!([
                { "name": "text", "required": true },
                { "name": "limit", "required": true },
                { "name": "exact", "required": false },
                { "name": "ids", "required": false },
            ]);
            assert_eq!(listed_prompt(&client, "plain").await, json!({ "name": "plain", "arguments": arguments }));
            arguments[0]["description"] = "What to look for.".into();
            let typed = json!({ "name": "typed", "description": "Finds rows.", "arguments": arguments });
            assert_eq!(listed_prompt(&client, "typed").await, typed);
            assert_eq!(listed_prompt(&client, "none").await, json!({ "name": "none" }));
            assert_eq!(listed_prompt(&client, "given").await["arguments"], json!([{ "name": "text" }]));
            for name in ["plain", "typed"] {
                let prompt = client.get_prompt(name, json!({ "text": "5", "limit": "5", "exact": "true" })).await.unwrap();
                assert_eq!(prompt.messages[0].content.as_text(), Some(r#"Search { text: "5", limit: 5, exact: true, ids: None }"#));
            }

            // To list a field with an alias as required would refuse the requests that use the alias.
            assert_eq!(listed_prompt(&client, "odd").await["arguments"], json!([{ "name": "address" }, { "name": "language" }]));
            client.get_prompt("odd", json!({ "address": "127.0.0.1", "lang": "en" })).await.unwrap();
        }
    }
}
