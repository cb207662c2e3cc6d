//! The members of a small call or result that are not built.

use allocation_counter::measure;
use mcp_proto::{
    Charge, Json, Limits, LineDecoder, MemoryBudget, Object, Packet, Version, meta, method,
    types::{Content, ToolResult},
};
use proptest::{prelude::*, sample::select};
use serde::Deserialize;

use crate::{
    agreement, json,
    lazy::{params, value},
};

const SENDER: &str = concat!(
    r#""io.modelcontextprotocol/protocolVersion":"2026-07-28","#,
    r#""io.modelcontextprotocol/clientCapabilities":{"extensions":{"a":{}}}"#
);

fn line(members: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":1,"method":"m","params":{{{members}}}}}"#) + "\n"
}

/// A member that has a shorthand, or that only just has none.
fn member() -> impl Strategy<Value = String> {
    const TOKENS: &[&str] =
        &["0", "7", "01", "-0", "1.0", "1e1", r#""7""#, " 7", "9223372036854775808", "[]"];
    const STARTS: &[&str] = &[SENDER, SENDER, SENDER, "", r#""a":1"#, r#""progressToken":1"#];
    let text = || {
        let sizes = prop_oneof![0usize..18, 985usize..1030];
        (sizes, select(&["", "é", r"\n", r"\u0041", r"\ud83d"][..]))
            .prop_map(|(size, end)| format!("\"{}{end}\"", "x".repeat(size)))
    };
    let meta =
        (select(STARTS), prop::option::of(select(TOKENS)), select(&["", "", " ", r#","b":2"#][..]));
    let rest = select(&["}]", "}]", "}]", "} ]", r#","_meta":{}}]"#, "},1]"][..]);
    prop_oneof![
        3 => meta.prop_map(|(start, token, end)| {
            let token = token.map(|it| format!(r#","progressToken":{it}"#)).unwrap_or_default();
            format!(r#""_meta":{{{start}{token}{end}}}"#)
        }),
        1 => prop_oneof![text(), value()].prop_map(|it| format!(r#""name":{it}"#)),
        1 => select(&["complete", "completed", "task"][..]).prop_map(|it| format!(r#""resultType":"{it}""#)),
        1 => value().prop_map(|it| format!(r#""arguments":{it}"#)),
        2 => ("[DGJKMOPSUa]{0,2}", prop_oneof![text(), value()])
            .prop_map(|(key, it)| format!(r#""arguments":{{"{key}":{it}}}"#)),
        2 => (text(), rest).prop_map(|(it, rest)| format!(r#""content":[{{"type":"text","text":{it}{rest}"#)),
    ]
}

proptest! {
    #[test]
    fn shorthands_agree_with_trees(
        lines in prop::collection::vec(prop::collection::vec(member(), 1..4), 1..6),
        depth in prop_oneof![3 => Just(128usize), 1 => 0usize..7],
    ) {
        let input: String = lines.iter().map(|members| line(&members.join(","))).collect();
        agreement::check(input.as_bytes(), Limits::default().max_depth(depth));
    }

    #[test]
    fn a_shorthand_pays_at_once_for_its_tree(members in prop::collection::vec(member(), 1..4)) {
        let (line, mut decoder) = (line(&members.join(",")), LineDecoder::new(Limits::default()));
        let (mut kept, share) = (None, MemoryBudget::default().share());
        decoder.pay_from(&share);
        decoder.decode(&mut line.as_bytes());
        drop(decoder.take_charge());
        let heap = measure(|| {
            let packet = decoder.decode(&mut line.as_bytes()).unwrap();
            // A comparison builds every tree.
            assert_eq!(packet, Packet::decode_tree(line.trim().as_bytes(), &Limits::default(), &Charge::default()));
            kept = Some(packet).filter(|it| matches!(it, Packet::Message(_)));
        });
        let charge = decoder.take_charge();
        let paid = charge.small_weight().unwrap_or(charge.bytes() + Charge::STEP);
        for paid in kept.iter().flat_map(|packet| [paid, packet.weight()]) {
            prop_assert!(heap.bytes_current <= paid as i64, "{paid} for {heap:?}");
        }
    }
}

#[test]
fn a_small_call_is_read_without_building_its_name_its_arguments_or_its_meta() {
    #[derive(Deserialize)]
    struct Sum {
        a: u8,
        b: u8,
    }
    let mut decoder = LineDecoder::new(Limits::default());
    let [first, second] = [1, 2].map(|token| {
        let meta = format!(r#""_meta":{{{SENDER},"progressToken":{token}}}"#);
        line(&format!(r#""name":"sum","arguments":{{"a":1,"b":2}},{meta}"#))
    });
    let mut read = |line: &str| {
        let params = params(decoder.decode(&mut line.as_bytes()).unwrap());
        assert_eq!(params.text("name"), Some("sum"));
        assert_eq!(params.sender_meta()[meta::PROTOCOL_VERSION], "2026-07-28");
        assert_eq!(params.decode_arguments::<Sum>().map(|it| it.a + it.b), Ok(3));
    };
    read(&first);
    // They are for the method, the list of members, the text of the arguments and a list of their keys.
    assert_eq!(measure(|| read(&second)).count_total, 4);
}

#[test]
fn a_text_result_is_written_and_read_without_building_its_block() {
    let (result, mut object) = (ToolResult::from("a\n"), Object::new());
    let heap = measure(|| {
        object = result.into();
        Version::V2026_07_28.fit_result(method::CALL_TOOL, &mut object);
    });
    let members = r#""content":[{"type":"text","text":"a\n"}],"resultType":"complete""#;
    assert_eq!((object.to_string(), heap.count_total), (format!("{{{members}}}"), 1));

    let read = params(Packet::decode(line(members).trim().as_bytes(), &Limits::default()));
    let heap = measure(|| {
        let result = ToolResult::try_from(Json::from(read)).unwrap();
        assert_eq!(result.content[0].as_text(), Some("a\n"));
    });
    assert_eq!(heap.count_total, 1);
}

#[test]
fn a_text_block_with_anything_more_is_written_as_it_came() {
    for block in [
        r#"{"text":"a","type":"text"}"#,
        r#"{"type":"text","text":"a","more":1}"#,
        r#"{"type":"text","text":"a","_meta":{}}"#,
        r#"{"type":"text","text":"a","annotations":{}}"#,
    ] {
        let result = ToolResult::from(Content::try_from(json(block)).unwrap());
        assert_eq!(Object::from(result).to_string(), format!(r#"{{"content":[{block}]}}"#));
    }
}

#[test]
fn arguments_that_are_kept_as_text_are_the_same_arguments() {
    let long = format!(r#"{{"a":"{}"}}"#, "x".repeat(2000));
    for text in ["{}", r#"{"a":1e400,"a":[{"\u0001":"\"\u0008"}],"b":-0}"#, &long] {
        let (arguments, mut params) = (json(text).into_object().unwrap(), Object::new());
        params.insert_arguments(arguments.clone());
        assert_eq!(params.to_string(), format!(r#"{{"arguments":{text}}}"#));
        assert!(params.weight() > arguments.weight());
        assert_eq!(params["arguments"], Json::from(arguments));
    }
}

#[test]
fn a_member_that_is_repeated_adds_little_to_the_weight_of_its_tree() {
    let (line, limits) = (line(&[r#""name":"""#; 100_000].join(",")), Limits::default());
    let tree = Packet::decode_tree(line.as_bytes(), &limits, &Charge::default());
    assert!(Packet::decode(line.as_bytes(), &limits).weight() <= tree.weight() + Charge::STEP);
}

#[test]
fn whole_numbers_keep_their_value_and_their_digits_at_every_length() {
    for text in (1..=21).flat_map(|len| ["9".repeat(len), format!("1{}", "0".repeat(len))]) {
        let list = json(&format!("[{text},0]"));
        assert_eq!((list[0].to_string(), list[0].as_u64()), (text.clone(), text.parse().ok()));
        assert_eq!(list[0], json(&text));
    }
    assert!(["[01]", "[00]", "[1.]", "[1e]"].iter().all(|it| it.parse::<Json>().is_err()));
}
