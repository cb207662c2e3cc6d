//! An error's advice names a setting in the form that its user has.

use mcp_provider::config::{Config, Reader, SettingNames};
use mcp_provider::{Error, ErrorKind, Report, RpcError};
use mcp_testkit::Watchdog;

use crate::world::{MINUTE, World, one, takes};

fn from_file(fields: &str) -> Config {
    let file = format!(r#"{{"mcpServers": {{"a": {{"command": "a"{fields}}}}}}}"#);
    Reader::new(|_| None).with_trust(true).parse("mcp.json", file.as_bytes()).unwrap()
}

#[tokio::test(start_paused = true)]
async fn start_and_call_that_time_out_advise_a_field_or_the_hosts_own_name() {
    let _watchdog = Watchdog::start();
    let own = one("a", |it| {
        for setting in ["connect_timeout", "startup_timeout", "call_timeout"] {
            it.setting_names.insert(setting, "the slider");
        }
    });
    for (config, start, call) in [
        (from_file(""), "`startup_timeout_sec`", "`tool_timeout_sec`"),
        (one("a", |_| {}), "`startup_timeout`", "`call_timeout`"),
        (own, "the slider", "the slider"),
    ] {
        let world = World::of(&["a"]);
        let error =
            world.ready(&config).await.registry().call("a__t", takes(90)).await.unwrap_err();
        assert!(error.to_string().contains(&format!("raise {call}")), "{error}");

        world.set("a", |it| it.ignores = Some("initialize"));
        // The provider's deadline comes first, and then the client's own.
        for client_timeout in [2 * MINUTE, MINUTE / 6] {
            let builder = world.provider().client(move |_, it| it.connect_timeout(client_timeout));
            let error = builder.start(&config).wait_all(MINUTE).await.unwrap_err();
            assert!(error.to_string().contains(&format!("raise {start}")), "{error}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn tuning_reaches_the_client_and_a_change_of_it_restarts_the_server() {
    let _watchdog = Watchdog::start();
    let world = World::of(&["a"]);
    let provider = world.provider().start(&from_file(r#", "tuning": {"max_depth": 2}"#));
    let error = provider.wait_all(MINUTE).await.unwrap_err();
    assert!(error.to_string().contains("raise `tuning.max_depth`"), "{error}");
    let diff = provider.reload(&from_file(r#", "tuning": {"max_depth": 20}"#)).unwrap();
    assert_eq!(diff.changed, ["a"]);
    provider.wait_all(MINUTE).await.unwrap();
}

#[test]
fn a_servers_own_words_are_not_reworded() {
    let mut names = SettingNames::default();
    names.insert("max_depth", "--depth");
    let advice = "a ` stray, `other`; raise `Limits::max_depth`";
    assert_eq!(names.reword(advice), "a ` stray, `other`; raise --depth");

    let mut report = Report::default();
    report.stderr_tail = advice.into();
    let died = Error::new(ErrorKind::Disconnected, "it died").with_report(&report);
    for error in [died, RpcError::internal(advice).into(), Error::new(ErrorKind::Rejected, advice)]
    {
        assert!(names.reword_error(error).to_string().contains(advice));
    }
}
