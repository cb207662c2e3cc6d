//! The tables of `docs/settings.md`, held against the library, the config reader and the flags.

use std::{collections::BTreeSet, fs, path::Path};

use clap::{CommandFactory, Parser};
use mcp_driver::{Json, Object};
use mcp_provider::config::{Http, Reader, ServerConfig, SettingNames, Stdio, Transport};

use super::{FLAGS, of_direct};
use crate::args::Cli;

const URL: &str = "https://mcp.example/mcp";

/// The types whose methods set a connection up, and the file of each.
const TYPES: &[(&str, &str)] = &[
    ("ClientBuilder", "mcp-driver/src/client/builder.rs"),
    ("Limits", "mcp-proto/src/limits.rs"),
    ("Command", "mcp-driver/src/process/command.rs"),
    ("Endpoint", "mcp-http/src/client/machine/endpoint.rs"),
    ("HttpConnector", "mcp-http/src/connector.rs"),
    ("Config", "mcp-http/src/oauth/machine/client/config.rs"),
    ("RegisteredClient", "mcp-http/src/oauth/machine/client/registered.rs"),
    ("PrivateKey", "mcp-http/src/oauth/machine/jwt/private_key.rs"),
    ("Login", "mcp-http/src/oauth/net/login.rs"),
];

/// A value for each flag that a config holds, and the flags that it needs. `FILE` is a file's path.
const SAMPLES: &[(&str, &str, &[&str])] = &[
    ("--era", "legacy", &[]),
    ("--tune", "max_pages=7", &[]),
    ("--header", "X-Key:k", &[]),
    ("--transport", "sse", &[]),
    ("--ca", "FILE", &[]),
    ("--client-cert", "FILE", &[]),
    ("--client-key", "OTHER_FILE", &["--client-cert"]),
    ("--proxy", "http://proxy.example:3128", &[]),
    ("--no-oauth", "", &[]),
    ("--profile", "work", &[]),
    ("--scope", "read", &[]),
    ("--resource", "https://mcp.example", &[]),
    ("--omit-resource", "", &[]),
    ("--issuer-metadata-url", "https://id.example/metadata", &[]),
    ("--accept-issuer", "https://id.example/tenant", &[]),
    ("--assume-pkce", "", &[]),
    ("--require-dpop", "", &[]),
    ("--auth-param", "audience=api", &[]),
    ("--allow-private-host", "id.internal", &[]),
    ("--client-metadata-url", "https://app.example/client.json", &[]),
    ("--client-name", "Reporter", &[]),
    ("--client-id", "reporter", &[]),
    ("--issuer", "https://id.example", &["--client-id"]),
    ("--private-key", "FILE", &["--client-id"]),
    ("--key-id", "k1", &["--client-id", "--private-key"]),
    (
        "--assertion-audience",
        "https://id.example/token",
        &["--client-id", "--issuer", "--private-key"],
    ),
    ("--client-credentials", "", &["--client-id"]),
    ("--workload-token-file", "FILE", &["--client-id", "--issuer"]),
    ("--idp-token-url", "https://sso.example/token", IDP),
    ("--id-token-file", "FILE", IDP),
    ("--idp-client-id", "assistant", IDP),
    ("--idp-private-key", "FILE", IDP),
    ("--idp-key-id", "k2", IDP_KEY),
    ("--idp-assertion-audience", "https://sso.example", IDP_KEY),
];
const IDP: &[&str] = &["--client-id", "--idp-token-url", "--id-token-file", "--idp-client-id"];
const IDP_KEY: &[&str] =
    &["--client-id", "--idp-token-url", "--id-token-file", "--idp-client-id", "--idp-private-key"];

/// The flags that go to the library without a config between, and which the program's tests run.
const DIRECT: &str =
    "--url --timeout --env --env-remove --inherit-env --end-descendants --cwd --redirect-uri";
/// The flags that set nothing of a connection.
const OF_THE_COMMAND: &str = "--allow-host --allow-origin --call --config --dialect --exit-timeout \
                              --for --json --listen --one-client --runtime --save --seed --server \
                              --strict --trace";

fn path(file: &str) -> String {
    format!("{}/../{file}", env!("CARGO_MANIFEST_DIR"))
}

fn read(file: &str) -> String {
    fs::read_to_string(path(file)).unwrap()
}

fn quoted(text: &str) -> Vec<String> {
    text.split('`').skip(1).step_by(2).map(String::from).collect()
}

/// The cells of each row of the page's tables that has this many, without the first.
fn rows(columns: usize) -> Vec<Vec<String>> {
    let page = read("docs/settings.md");
    let rows = page.lines().filter(|line| line.starts_with('|') && line.contains('`'));
    let cells = |row: &str| row.trim_matches('|').split('|').skip(1).map(String::from).collect();
    rows.map(cells).filter(|cells: &Vec<_>| cells.len() == columns - 1).collect()
}

fn tuned() -> Vec<String> {
    rows(3).iter().flat_map(|row| quoted(&row[1])).collect()
}

/// The methods that take `self` and give it back, as `Type::method`.
fn setters() -> BTreeSet<String> {
    let mut setters = BTreeSet::new();
    for (name, file) in TYPES {
        let source = read(file);
        for (before, rest) in source.match_indices("pub fn ").map(|(at, _)| source.split_at(at + 7))
        {
            if before.rsplit("///").next().unwrap().contains("#[doc(hidden)]") {
                continue;
            }
            let signature: String = rest[..rest.find('{').unwrap()].split_whitespace().collect();
            let takes_self = signature.contains("(mutself") || signature.contains("(self");
            if takes_self && (signature.contains("->Self") || signature.contains("->Result<Self")) {
                setters.insert(format!("{name}::{}", signature.split(['(', '<']).next().unwrap()));
            }
        }
        let generated =
            source.split_once("setters! {").map_or("", |it| it.1.split("\n    }").next().unwrap());
        let fields = generated.lines().map(str::trim).filter(|line| !line.starts_with(['/', '#']));
        setters
            .extend(fields.filter_map(|line| Some(format!("{name}::{}", line.split_once(':')?.0))));
    }
    setters
}

fn from_file(entry: &Object, is_trusted: bool) -> ServerConfig {
    let file = Object::new().with("mcpServers", Object::new().with("s", entry.clone()));
    let reader = Reader::new(|_| None).with_trust(is_trusted);
    let config = reader.parse_with("mcp.json", file.to_string().as_bytes(), |it| fs::read(it));
    config.unwrap().get("s").unwrap().server().unwrap().clone()
}

fn insert(object: &mut Object, path: &str, value: Json) {
    match path.split_once('.') {
        None => object.insert(path.to_owned(), value),
        Some((key, rest)) => {
            let mut inner = object.remove(key).and_then(Json::into_object).unwrap_or_default();
            insert(&mut inner, rest, value);
            object.insert(key.to_owned(), inner);
        }
    }
}

#[test]
fn each_setter_of_the_library_is_in_a_table_and_each_one_there_exists() {
    let mut listed: BTreeSet<_> = rows(4).iter().flat_map(|row| quoted(&row[0])).collect();
    for row in rows(3) {
        for owner in quoted(&row[0]) {
            match owner.contains("::") {
                true => drop(listed.insert(owner)),
                false => listed.extend(quoted(&row[1]).iter().map(|it| format!("{owner}::{it}"))),
            }
        }
    }
    let is_setter = |it: &String| {
        TYPES.iter().any(|(name, _)| it.starts_with(&format!("{name}::"))) && !it.ends_with("::new")
    };
    listed.retain(is_setter);
    let differing: Vec<_> = setters().symmetric_difference(&listed).cloned().collect();
    assert!(differing.is_empty(), "give each a field, a flag and a row: {differing:?}");
}

#[test]
fn each_flag_is_in_a_table_and_each_one_there_exists() {
    let cli = Cli::command();
    let args = cli.get_subcommands().chain([&cli]).flat_map(|it| it.get_arguments());
    let flags: BTreeSet<_> = args.filter_map(|it| Some(format!("--{}", it.get_long()?))).collect();
    let mut listed: BTreeSet<_> = rows(4).iter().flat_map(|row| quoted(&row[2])).collect();
    listed.retain(|it| it.starts_with("--"));
    listed.extend(OF_THE_COMMAND.split(' ').map(String::from));
    let differing: Vec<_> = flags.symmetric_difference(&listed).collect();
    assert!(differing.is_empty(), "give each a row, or call it the command's: {differing:?}");
}

#[test]
fn a_flag_and_its_field_make_the_same_config_and_only_marked_fields_need_trust() {
    // Each flag with its field, and whether that is marked.
    let mut pairs = Vec::new();
    for row in rows(4).iter().filter(|row| !row[1].trim().is_empty()) {
        let both = quoted(&row[2]).into_iter().zip(quoted(&row[1]));
        pairs.extend(both.map(|(flag, field)| (flag, field, row[1].contains('†'))));
    }
    pairs.retain(|(flag, ..)| flag.starts_with("--") && !DIRECT.split(' ').any(|it| it == flag));
    assert_eq!(pairs.len(), SAMPLES.len());
    let sample = |flag: &str| SAMPLES.iter().find(|it| it.0 == flag).expect(flag);
    let configs = |flags: &[&str]| {
        let mut words = ["mcpctl", "list", "--url", URL].map(String::from).to_vec();
        let mut entry = Object::new().with("url", URL);
        for flag in flags {
            let value = match sample(flag).1 {
                "FILE" => path("LICENSE-MIT"),
                "OTHER_FILE" => path("LICENSE-APACHE"),
                value => value.to_owned(),
            };
            words.extend([flag.to_string(), value.clone()].into_iter().filter(|it| !it.is_empty()));
            let pair = value.split_once(if *flag == "--header" { ':' } else { '=' });
            let value = match pair {
                Some((name, value)) => Object::new().with(name.to_owned(), value).into(),
                None if value.is_empty() => Json::from(!flag.starts_with("--no-")),
                None => value.into(),
            };
            insert(&mut entry, &pairs.iter().find(|it| it.0 == *flag).unwrap().1, value);
        }
        let cli = Cli::try_parse_from(words).unwrap();
        (of_direct(&cli.action.server().unwrap().direct).unwrap(), entry)
    };
    for (flag, field, is_marked) in &pairs {
        let mut flags: Vec<_> = sample(flag).2.iter().copied().filter(|it| it != flag).collect();
        let without =
            if IDP[1..].contains(&&**flag) { configs(&IDP[..1]) } else { configs(&flags) };
        flags.push(flag);
        let (from_flags, entry) = configs(&flags);
        assert_ne!(from_flags, without.0, "{flag} sets nothing");
        assert_eq!(from_flags, from_file(&entry, true), "{flag} and {field} differ");
        assert_eq!(from_file(&entry, true).warnings(), [""; 0]);

        let untrusted = from_file(&entry, false);
        assert_eq!(untrusted == from_file(&without.1, false), *is_marked, "{field}");
        assert_eq!(!untrusted.warnings().is_empty(), *is_marked, "{field}");
    }
}

#[test]
fn each_tuned_name_changes_a_config() {
    for name in tuned() {
        let is_changed = |transport: Transport| {
            let (plain, values) = (ServerConfig::new(transport), ["1", "debug", "2025-11-25"]);
            let mut tuned = plain.clone();
            values.iter().any(|value| tuned.tune(&name, value).is_ok()) && tuned != plain
        };
        assert!(is_changed(Http::new(URL).into()) || is_changed(Stdio::new("x").into()), "{name}");
    }
}

/// The names in backticks in the code below `folder`, other than in comments and tests.
fn quoted_in_code(folder: &Path, found: &mut BTreeSet<String>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() && !path.ends_with("server") && !path.ends_with("tests") {
            quoted_in_code(&path, found);
        } else if path.is_file() {
            let source = fs::read_to_string(path).unwrap();
            let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            found.extend(code.filter(|line| !line.trim().starts_with("//")).flat_map(quoted));
        }
    }
}

#[test]
fn each_setting_that_an_error_advises_is_reworded_to_its_flag_and_its_field() {
    let mut found = BTreeSet::new();
    for name in ["mcp-proto", "mcp-session", "mcp-driver", "mcp-http"] {
        quoted_in_code(Path::new(&path(&format!("{name}/src"))), &mut found);
    }
    let is_meant =
        |setter: &str, name: &str| setter == name || setter.ends_with(&format!("::{name}"));
    let setters = setters();
    found.retain(|name| setters.iter().any(|setter| is_meant(setter, name)));
    // Only a program that calls the library itself can meet these.
    found.retain(|name| !["HttpConnector::oauth", "Login::prompt"].contains(&&**name));
    assert!(
        found.contains("connect_timeout") && found.contains("Config::assume_pkce"),
        "{found:?}"
    );

    let fields = from_file(&Object::new().with("url", URL), false).setting_names;
    let rows = rows(4);
    for name in found {
        let reword = |names: &SettingNames| names.reword(&format!("`{name}`")).replace('`', "");
        let method = name.rsplit("::").next().unwrap().to_owned();
        let row = rows.iter().find(|row| quoted(&row[0]).iter().any(|it| is_meant(it, &name)));
        let expected = match row {
            Some(row) => (quoted(&row[1]).remove(0), quoted(&row[2]).remove(0)),
            None => (format!("tuning.{method}"), format!("--tune {method}")),
        };
        assert_eq!((reword(&fields), reword(&FLAGS)), expected, "{name}");
    }
}
