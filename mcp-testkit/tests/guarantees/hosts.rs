//! Campaigns of faulty servers against hosts that are sound, and that are wrong in one way each.

use std::{collections::BTreeSet, error::Error, time::Duration};

use mcp_provider::{
    ErrorKind, Object, Provider, ProviderBuilder, ToolRegistry,
    config::{Config, ServerConfig, Stdio},
};
use mcp_testkit::{Campaign, Failure, FaultyServers};

use crate::handlers::says;

type Outcome = Result<(), Box<dyn Error>>;

fn servers(script: &[u8]) -> FaultyServers {
    FaultyServers::from_script(script)
        .tool("git", "log", "three commits")
        .tool("git", "push", "pushed")
        .tool("web", "fetch", "a page")
}

fn campaign(host: impl AsyncFn(Provider) -> Outcome) -> Result<(), Failure> {
    Campaign::new().run(|script| servers(script).run(async |it, all| host(it.start(&all)).await))
}

#[test]
fn sound_host_passes_and_meets_each_kind_of_failure() {
    let (mut errors, mut texts) = (BTreeSet::new(), BTreeSet::new());
    let outcome = Campaign::new().run(|script| {
        let servers = servers(script);
        servers.run(async |builder, config| {
            let provider = builder.start(&config);
            for tool in ["git__log", "git__push", "web__fetch", "git__log"] {
                match provider.registry().call(tool, Object::new().with("n", 1)).await {
                    Ok(result) => texts.insert(format!("{:.3}", result.text())),
                    Err(error) => errors.insert(format!("{:?}", error.kind())),
                };
            }
            provider.shutdown().await;
            Ok(())
        })?;
        servers.ensure(servers.calls("git", "push").len() <= 1, "it has pushed twice")
    });
    outcome.unwrap();
    assert_eq!(Vec::from_iter(texts), ["", "a p", "pus", "the", "thr", "é漢🦀"]);
    for kind in ["Disconnected", "Protocol", "Rpc", "Timeout"] {
        assert!(errors.contains(kind), "{errors:?}");
    }
}

#[test]
fn host_that_repeats_a_call_which_may_have_run_fails_and_one_fault_is_left() {
    let push = async |registry: ToolRegistry| {
        let call = || registry.call("git__push", Object::new().with("branch", "main"));
        if call().await.is_err_and(|error| error.kind() == ErrorKind::Disconnected) {
            drop(call().await);
        }
    };
    let outcome = Campaign::new().run(|script| {
        let servers = servers(script);
        servers.run(async |builder, config| {
            let provider = builder.start(&config);
            push(provider.registry()).await;
            Ok(())
        })?;
        let pushes = servers.calls("git", "push");
        assert!(pushes.iter().all(|it| it["branch"] == "main"));
        servers.ensure(pushes.len() <= 1, "it has pushed twice")
    });
    let text = says(outcome, &["it has pushed twice", "git: call 1 of `push`"]).to_string();
    let faults = text.lines().filter(|it| it.starts_with("git: ") || it.starts_with("web: "));
    assert_eq!(faults.filter(|it| !it.contains("it speaks")).count(), 1, "{text}");
}

#[test]
fn host_that_needs_every_server_fails() {
    let outcome = campaign(async |it| Ok(it.wait_all(Duration::from_secs(600)).await?));
    says(outcome, &["it speaks", "shrunken script"]);
}

#[test]
fn host_that_panics_hangs_or_leaks_its_provider_fails() {
    let slices = campaign(async |provider| {
        let text = provider.registry().call("web__fetch", ()).await.map(|it| it.text());
        text.iter().for_each(|text| println!("{}", &text[..text.len().min(100)]));
        Ok(())
    });
    says(slices, &["the host panics", "web: call 1 of `fetch` has a long text outside ASCII"]);

    let waits = campaign(async |provider| {
        if provider.registry().call("web__fetch", ()).await.is_err() {
            std::future::pending::<()>().await;
        }
        Ok(())
    });
    says(waits, &["the host hangs"]);

    let leaks = campaign(async |provider| {
        std::mem::forget(provider);
        Ok(())
    });
    says(leaks, &["left `git` running"]);
}

#[test]
fn host_that_never_calls_a_tool_fails() {
    let outcome = campaign(async |provider| {
        drop(provider.registry().call("git__lgo", ()).await);
        Ok(())
    });
    says(outcome, &["never reached: the host calls a tool"]);
}

#[test]
fn empty_script_has_no_faults_and_an_unknown_server_is_not_started() {
    let host = async |builder: ProviderBuilder, config: Config| -> Outcome {
        let provider = builder.start(&config.with("other", ServerConfig::new(Stdio::new("true"))));
        assert_eq!(provider.registry().call("git__log", ()).await?.text(), "three commits");
        let missing = provider.wait_all(Duration::from_secs(600)).await.unwrap_err();
        assert!(missing.to_string().contains("no such faulty server"), "{missing}");
        Ok(())
    };
    servers(&[]).run(host).unwrap();
}

#[cfg(feature = "tokio")]
#[tokio::test]
async fn host_can_spawn_its_calls_on_tokio_and_a_panic_there_is_seen() {
    let campaign = |unwraps: bool| {
        Campaign::new().cases(60).run(|script| {
            servers(script).run_on_tokio(async move |builder, config| {
                let (provider, mut calls) = (builder.start(&config), tokio::task::JoinSet::new());
                for tool in ["git__log", "web__fetch"] {
                    let call = provider.registry().call(tool, ());
                    calls.spawn(async move {
                        let outcome = tokio::time::timeout(Duration::from_secs(10), call).await;
                        assert!(outcome.is_ok() || !unwraps, "it is late");
                    });
                }
                while calls.join_next().await.is_some() {}
                Ok(())
            })
        })
    };
    campaign(false).unwrap();
    says(campaign(true), &["the host panics: it is late"]);
}
