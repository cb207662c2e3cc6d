//! What a dispatcher does for each kind of request, and for a job that its owner keeps.

use std::{collections::BTreeMap, time::Duration};

use mcp_proto::{
    ErrorCode, Json, Limits, Object, Packet,
    types::{Implementation, Prompt, ResourceTemplate, Tool},
};
use mcp_session::{
    Time,
    server::{Catalog, Dispatcher, Job, Options, Outcome, Session, StateKey, Work},
};

const NOW: Time = Time::ZERO;

struct Rig(Session, Dispatcher<()>);

impl Rig {
    /// Everything that it has is added after its start.
    fn new() -> Self {
        let options = Options::new(Implementation::new("t"), StateKey::new([0; 32]));
        let mut session = Session::new(options.into(), None);
        let mut dispatcher = Dispatcher::new(&mut session, Catalog::default());
        dispatcher.edit(&mut session, |catalog| {
            catalog.set_tool(Tool::new("it"), ());
            catalog.set_prompt(Prompt::new("it"), ());
            catalog.set_template(ResourceTemplate::new("it://{n}", "it"), ()).unwrap();
            catalog.set_method("custom", ());
        });
        let mut rig = Self(session, dispatcher);
        rig.say(r#""id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}"#);
        let welcome: Json =
            rig.0.poll_transmit().unwrap().frame().unwrap().to_string().parse().unwrap();
        assert!(welcome["result"]["capabilities"].get("prompts").is_some());
        rig
    }

    fn say(&mut self, members: &str) {
        let line = format!(r#"{{"jsonrpc":"2.0",{members}}}"#);
        self.0.handle(NOW, Packet::decode(line.as_bytes(), &Limits::default()).into());
    }

    fn work(&mut self) -> Option<Work<()>> {
        self.1.poll_work(&mut self.0, NOW)
    }

    fn job(&mut self, members: &str) -> Job<()> {
        self.say(members);
        let Some(Work::Run(job)) = self.work() else { panic!("{members} gave no job") };
        job
    }
}

const CALL: &str = r#""id":1,"method":"tools/call","params":{"name":"it"}"#;
const CANCEL: &str = r#""method":"notifications/cancelled","params":{"requestId":1}"#;

#[test]
fn arguments_are_found_for_each_kind_of_request_and_only_a_tools_fault_is_a_result() {
    for (method, params) in [
        ("tools/call", r#"{"name":"it","arguments":{"n":"7"}}"#),
        ("prompts/get", r#"{"name":"it","arguments":{"n":"7"}}"#),
        ("resources/read", r#"{"uri":"it://7"}"#),
        ("custom", r#"{"n":7,"_meta":{"a":"b"}}"#),
    ] {
        let job = Rig::new().job(&format!(r#""id":1,"method":"{method}","params":{params}"#));
        assert_eq!(job.arguments::<BTreeMap<String, u8>>().unwrap(), [("n".into(), 7)].into());
        match (method, job.arguments::<BTreeMap<String, bool>>().unwrap_err()) {
            ("tools/call", Outcome::Result(it)) => assert_eq!(it["isError"], Json::Bool(true)),
            (_, Outcome::Error(error)) if method != "tools/call" => {
                assert_eq!(error.code, ErrorCode::INVALID_PARAMS);
            }
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn call_that_is_cancelled_before_its_turn_is_never_run() {
    let mut rig = Rig::new();
    rig.say(CALL);
    rig.say(CANCEL);
    assert!(matches!((rig.work(), rig.work()), (Some(Work::Cancelled(..)), None)));
    assert_eq!(rig.0.entries(), 0);
}

#[test]
fn job_that_was_kept_past_its_cancellation_neither_sleeps_nor_answers() {
    let mut rig = Rig::new();
    for sleeps in [true, false] {
        let job = rig.job(CALL);
        rig.say(CANCEL);
        assert!(matches!(rig.work(), Some(Work::Cancelled(id, _)) if id == job.id()));
        match sleeps {
            true => rig.1.sleep(&rig.0, job, NOW + Duration::from_secs(1)),
            false => job.finish(&mut rig.0, NOW, Ok(Object::new())),
        }
        assert_eq!((rig.1.poll_timeout(&rig.0), rig.0.entries()), (None, 0));
    }
}
