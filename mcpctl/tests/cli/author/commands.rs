//! Arguments, descriptions, completions, raw requests, changes and files.

use std::{fs, path::MAIN_SEPARATOR};
#[cfg(unix)]
use std::{
    io::{BufRead, BufReader},
    os::unix::fs::symlink,
    process::Command,
};

use mcp_driver::Json;
#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process};

use super::{
    assert_has,
    rig::{Rig, everywhere},
};

#[test]
fn words_get_the_types_of_the_tools_schema_and_later_ones_win() {
    for rig in everywhere() {
        fs::write(rig.folder.path().join("a.json"), "\u{feff}{\"days\":1,\"x\":1.50}").unwrap();
        let words = "call %mirror @a.json zip=10115 days=2 tags=b tags=a - y:=null";
        let expected = r#"{"days":2,"x":1.50,"zip":"10115","tags":["b","a"],"z":"a=b","y":null}"#;
        assert_eq!(rig.run(words, r#"{"z":"a=b"}"#, 0).0.trim_end(), expected);
    }
    let rig = Rig::new("modern", "tokio", "stdio");
    assert_eq!(rig.stdout("prompt greet n=5 at=@home"), r#"user: {"n":"5","at":"@home"}"#);
    assert_eq!(rig.stdout("call mirror zip=1 days=2 --for anthropic"), r#"{"zip":"1","days":2}"#);
    assert_eq!(rig.stdout("prompt greet n=5 n=6"), r#"user: {"n":"6"}"#);
    assert_eq!(rig.stdout("call mirror tags=a tags:=[] tags=b"), r#"{"tags":["b"]}"#);
    let profiles = mcp_schema::Profile::ALL.iter().map(|it| format!(" --for {it}"));
    for option in profiles.chain([String::new()]) {
        let words = format!("call mirror zip=1 days=3 days=5 tags=a tags=b{option}");
        assert_eq!(rig.stdout(&words), r#"{"zip":"1","days":5,"tags":["a","b"]}"#, "{option}");
    }
    let (stdout, stderr) = rig.run("call mirror zpi=1 days:=\"x\"", "", 0);
    assert_eq!(stdout, "{\"zpi\":1,\"days\":\"x\"}\n");
    assert_has(&stderr, r#"no argument "zpi", only ["zip", "days", "tags"]"#);
}

#[test]
fn wrong_words_are_refused_with_their_cause() {
    let rig = Rig::new("modern", "tokio", "stdio");
    fs::write(rig.folder.path().join("list.json"), "[]").unwrap();
    for (words, cause) in [
        ("call mirror days=0", "`days` must be at least 1; write days:=JSON"),
        ("call mirror zip=1 tags=c tags=a --for openai", "`tags[0]` must be one of"),
        ("call mirror zip", "expected K=V"),
        ("call mirror =1", "the name before `=` is empty"),
        ("call mirror zip:=x", "invalid JSON"),
        ("call mirror @none.json", "'@none.json'"),
        ("call mirror @list.json", "expected an object, found an array"),
        ("call mirror -", "stdin: invalid JSON"),
        ("call mirror - -", "only once"),
        ("call files --save list.json", "cannot save in list.json"),
        ("call work --root none", "'none' for '--root"),
        ("call work --log-level loud", "debug, info"),
        ("call form --elicit maybe", "accept, decline"),
        ("call form --elicit decline --elicit name=a", "must be the only answer"),
        ("batch --elicit ask", "needs stdin"),
        ("bridge --root .", "no use for --root"),
        ("complete greet", "<K=V>"),
    ] {
        assert_has(&rig.run(words, "", 2).1, cause);
    }
}

#[test]
fn a_tool_is_described_in_full() {
    let words = "mirror\n\nGives them back.\nAll.\n\nArguments:
  zip: a string, required\n    Where.\\u{1b}[2J\n    Exactly.
  days: an integer (minimum 1), optional, default 3
  tags: an array, each item a string, optional\n    - a\n    - b\n\ninputSchema: {\n";
    for rig in everywhere() {
        let stdout = rig.stdout("describe %mirror");
        assert_has(&stdout, &format!("{}{words}", rig.prefix));
        let schema: Json = stdout.split_once("inputSchema:").unwrap().1.parse().unwrap();
        assert_eq!(schema["properties"]["days"]["minimum"].as_u64(), Some(1));
    }
    let rig = Rig::new("legacy", "smol", "config");
    let tool: Json = rig.stdout("describe %mirror --json").parse().unwrap();
    assert_eq!(tool["description"], "Gives them back.\nAll.");
    assert_has(&rig.run("describe %none", "", 1).1, "no tool named \"s__none\"");
}

#[test]
fn the_last_argument_is_completed_and_the_others_are_its_context() {
    for rig in everywhere() {
        assert_eq!(rig.stdout("complete greet a=1 b=x"), "ref/prompt\nb=x\n{\"a\":\"1\"}");
    }
    let rig = Rig::new("modern", "tokio", "stdio");
    assert_eq!(rig.stdout("complete person://{name} name"), "ref/resource\nname=\n{}");
}

#[test]
fn a_raw_request_is_one_exchange() {
    for rig in everywhere() {
        assert_has(&rig.stdout("request example/echo n=5 s=x"), r#""got":[5,"x"]"#);
    }
    let rig = Rig::new("modern", "tokio", "stdio");
    let page: Json = rig.stdout("request tools/list").parse().unwrap();
    assert!(page["tools"].as_array().unwrap().len() == 2 && !page["nextCursor"].is_null());
    assert_has(&rig.run("request no/such", "", 1).1, "-32601");
}

#[cfg(unix)]
#[test]
fn watch_prints_each_change_until_a_signal() {
    let plain = ["updated note://a", "tools changed"];
    let json = [
        r#"{"method":"notifications/resources/updated","params":{"uri":"note://a"}}"#,
        r#"{"method":"notifications/tools/list_changed","params":{}}"#,
    ];
    let in_json = (Rig::new("modern", "smol", "stdio"), "watch note://a --json", json);
    for (rig, words, expected) in
        everywhere().map(|it| (it, "watch note://a", plain)).chain([in_json])
    {
        let mut child = rig.command(words).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
        for wanted in expected {
            assert!(lines.any(|line| line.unwrap() == wanted), "{wanted}");
        }
        kill_process(Pid::from_child(&child), Signal::INT).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(0));
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_has(&stderr, "watching tools, prompts, resources, note://a");
    }
}

#[cfg(unix)]
#[test]
fn watch_fails_if_it_would_never_hear_of_what_it_was_asked_to() {
    let _watchdog = mcp_testkit::Watchdog::start();
    let silent = r#"read _; echo '{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"s","version":"1"}}}'; cat >/dev/null"#;
    for (uris, cause) in [(&[][..], "changes to its lists"), (&["a:b"], "updates of a:b")] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mcpctl"));
        command.args(["watch", "--era=legacy"]).args(uris).args(["--", "sh", "-c", silent]);
        let output = command.output().unwrap();
        assert_has(&String::from_utf8(output.stderr).unwrap(), cause);
        assert_eq!(output.status.code(), Some(1));
    }
}

#[cfg(unix)]
#[test]
fn blobs_are_saved_inside_the_folder_and_over_no_file_or_link() {
    for rig in everywhere() {
        let out = rig.folder.path().join("out");
        fs::create_dir(&out).unwrap();
        fs::write(out.join("image.png"), "mine").unwrap();
        symlink("../outside", out.join("up.bin")).unwrap();
        let expected = "two\n[image/png, 2 bytes; saved as out/image-2.png]\n\
                        [data, 1 bytes; saved as out/up-2.bin]";
        assert_eq!(rig.stdout("call %files --save out"), expected);
        let files =
            ["image.png", "image-2.png", "up-2.bin"].map(|it| fs::read(out.join(it)).unwrap());
        assert_eq!(files, [&b"mine"[..], &[1, 2], &[3]]);
        assert!(!rig.folder.path().join("outside").exists());
    }
}

#[test]
fn files_past_the_limit_are_reported_and_not_saved() {
    let rig = Rig::new("modern", "tokio", "stdio");
    let (_, stderr) = rig.run("call many --save out", "", 1);
    assert_has(&stderr, "has 1002 files, and only the first 1000 are saved");
    assert_has(&stderr, "2 of the result's files could not be saved");
    assert_eq!(fs::read_dir(rig.folder.path().join("out")).unwrap().count(), 1000);
}

#[test]
fn json_stays_exact_when_it_is_saved_and_one_bad_blob_loses_no_other() {
    let rig = Rig::new("modern", "tokio", "stdio");
    let (stdout, stderr) = rig.run("read note://a --json --save new/er", "", 0);
    assert_eq!(stdout.trim_end(), rig.stdout("read note://a --json"));
    assert_has(&stderr, &format!("saved as new/er{MAIN_SEPARATOR}a.pdf"));
    assert_eq!(fs::read(rig.folder.path().join("new/er/a.pdf")).unwrap(), [4]);

    let (stdout, stderr) = rig.run("call spoilt --save .", "", 1);
    assert_has(&stderr, "cannot save image.png: its data is not valid base64");
    assert_has(&stdout, &format!("saved as .{MAIN_SEPARATOR}image.png"));
}
