//! Elicitation, roots and logs.

use std::fs;

use super::{
    assert_has,
    rig::{Rig, everywhere},
};

pub(super) const PLACE: &str = "on xn--exmple-4nf.invalid, which may imitate another name";

#[test]
fn a_flag_answers_with_the_types_and_the_defaults_of_the_form() {
    for rig in everywhere() {
        let words =
            "call %form --elicit name=007 --elicit age=41 --elicit pets=cat --elicit other=1";
        assert_eq!(
            rig.stdout(words),
            r#"accept {"name":"007","age":41,"pets":["cat"],"colour":"g"}"#
        );
    }
    for rig in ["legacy", "modern"].map(|era| Rig::new(era, "tokio", "stdio")) {
        assert_eq!(rig.stdout("call form"), "cannot ask");
        assert_eq!(rig.stdout("call form --elicit decline"), "decline null");
        assert_eq!(
            rig.stdout(r#"call form --elicit {"age":"x"}"#),
            r#"accept {"age":"x","colour":"g"}"#
        );
        assert_has(&rig.run("call form --elicit accept", "", 1).1, "the form: it must have `name`");
        assert_has(&rig.run("call visit --elicit accept", "", 0).1, PLACE);
        assert_eq!(rig.stdout("call sure --elicit confirm=true"), "true");
        assert_eq!(rig.stdout(r#"call sure --elicit {"confirm":false}"#), "false");
        let (answer, notes) = rig.run("call sure --elicit confirm=false", "", 0);
        assert_eq!(answer, "false\n");
        assert_has(&notes, "this form has no field `confirm`");
        assert_has(&rig.run("call sure", "", 1).1, "answer it with --elicit");
        let typed = rig.run("call form --elicit ask", "y\n\"\"\n\n\n\n\ny\n", 0).0;
        assert_eq!(typed, "accept {\"name\":\"\",\"colour\":\"g\"}\n");
    }
}

#[test]
fn the_urls_that_a_legacy_error_requires_are_shown() {
    for way in ["stdio", "config"] {
        assert_has(&Rig::new("legacy", "tokio", way).run("call %locked", "", 1).1, PLACE);
    }
}

#[test]
fn roots_are_offered_and_logs_are_shown_from_their_level_up() {
    for rig in everywhere() {
        fs::create_dir(rig.folder.path().join("a#é")).unwrap();
        let (stdout, stderr) = rig.run("call %work --root a#é --log-level warning", "", 0);
        assert!(stdout.starts_with(r#"{"uri":"file:///"#), "{stdout}");
        assert_has(&stdout, r#"/a%23%C3%A9","name":"a#é"}"#);
        assert_has(&stderr, "log [error] loud\\u{1b}[2J\n    | mcpctl: forged\n");
        assert!(!stderr.contains("quiet"), "{stderr}");
    }
    let rig = Rig::new("legacy", "tokio", "stdio");
    let (stdout, stderr) = rig.run("call work --root file:///there", "", 0);
    assert!(
        stdout == "{\"uri\":\"file:///there\"}\n" && !stderr.contains("loud"),
        "{stdout}{stderr}"
    );
    assert_has(&rig.run("call work --root . --log-level debug", "", 0).1, "log [debug] quiet");
}
