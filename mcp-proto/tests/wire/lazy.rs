//! Payloads that stay text until they are looked at.

use std::{
    collections::BTreeMap,
    panic::{RefUnwindSafe, UnwindSafe},
};

use allocation_counter::measure;
use mcp_proto::{
    Charge, Json, Limits, LineDecoder, MemoryBudget, Message, Object, Packet, ToolListing, Version,
    meta, method,
};
use proptest::{prelude::*, sample::select};
use serde::Deserialize;

use crate::agreement;

fn call(arguments: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":1,"method":"m","params":{{"arguments":{arguments}}}}}"#)
}

pub(crate) fn params(packet: Packet) -> Object {
    let Packet::Message(Message::Request(request)) = packet else { panic!("{packet:?}") };
    request.params
}

fn rows(row: &str, count: usize) -> String {
    call(&format!(r#"{{"name":"x","rows":[{}]}}"#, vec![row; count].join(",")))
}

/// The text of a value, with the spellings and the repeated keys that a tree would lose.
pub(crate) fn value() -> impl Strategy<Value = String> {
    const LEAVES: &[&str] = &[
        "null",
        "true",
        "false",
        "0",
        "-0",
        "7",
        "-12",
        "3.0",
        "1e2",
        "1E+400",
        "0.10",
        "18446744073709551615",
        "123456789012345678901234567890",
        r#""""#,
        r#""U""#,
        r#""5""#,
        r#""größer""#,
        r#""a\n\"\\""#,
        r#""\/\b""#,
        r#""\u0041\ud83d""#,
        r#""[1]""#,
    ];
    let space = || select(&["", "", "", "", "", "", "", " ", "\t\r"][..]);
    select(LEAVES).prop_map(String::from).prop_recursive(5, 40, 5, move |inner| {
        let key =
            prop_oneof![8 => "[abc]{1,2}", 8 => "[BDEFGIJKLMNOPRSUWXa]{0,3}", 1 => r"\\u0061"];
        let item = (space(), inner, space()).prop_map(|(a, value, b)| format!("{a}{value}{b}"));
        let member = (space(), key, space(), item.clone())
            .prop_map(|(a, key, b, value)| format!(r#"{a}"{key}"{b}:{value}"#));
        prop_oneof![
            prop::collection::vec(item, 0..4).prop_map(|all| format!("[{}]", all.join(","))),
            prop::collection::vec(member, 0..4).prop_map(|all| format!("{{{}}}", all.join(","))),
        ]
    })
}

/// A message whose envelope may be odd, with a payload and a `_meta` that are kept as text.
fn line() -> impl Strategy<Value = String> {
    const STARTS: &[&str] = &[
        r#""jsonrpc":"2.0","id":1,"method":"m","params""#,
        r#""jsonrpc":"2.0","id":"a","result""#,
        r#" "method" : "m" , "jsonrpc" : "2.0" , "params" "#,
        r#""jsonrpc":"2.0","id":1,"result":{},"error""#,
        r#""jsonrpc":"2.0","id":1,"id":null,"params":[],"method":"m","params""#,
        r#""jsonrpc":"1.0","id":1,"method":"m","other""#,
        r#""id":1,"result""#,
    ];
    let info = select(&["1", "12", r#""a""#, r#""ab""#, "{}", r#"{"a":[[]]}"#][..]);
    (select(STARTS), "[DJKOPRa]{0,2}", value(), value(), info).prop_map(|(start, key, a, b, info)| {
        let meta = format!(r#"{{"{}":{info}}}"#, meta::CLIENT_INFO);
        format!(r#"{{{start}:{{"_meta":{meta},"arguments":{{"{key}":[{a},"sixteen bytes"],"b":{b}}}}}}}"#)
    })
}

proptest! {
    #[test]
    fn the_direct_and_the_tree_building_decoders_agree(
        lines in prop::collection::vec(line(), 1..5),
        damage in prop::collection::vec((any::<prop::sample::Index>(), select(&b"{}[],:\"\\0e. \x01\xff"[..])), 0..2),
        depth in prop_oneof![3 => Just(128usize), 1 => 0usize..9],
    ) {
        let mut input = lines.join("\n").into_bytes();
        for (place, byte) in damage {
            *place.get_mut(&mut input) = byte;
        }
        agreement::check(&input, Limits::default().max_depth(depth));
    }
}

#[test]
fn the_decoders_agree_on_a_key_that_is_repeated_among_many() {
    let members: Vec<_> = (0..40).map(|index| format!(r#""k{}":{index}"#, index % 39)).collect();
    agreement::check(rows(&format!("{{{}}}", members.join(",")), 2).as_bytes(), Limits::default());
}

#[test]
fn the_deepest_message_is_read_both_ways_on_an_ordinary_stack() {
    // With `preserve_order` a `Value` is so large that its own visitor fills the stack sooner.
    let depth = if size_of::<serde_json::Value>() > 32 { 800 } else { 996 };
    let work = move || {
        for (open, close) in [("[", "]"), (r#"{"a":"#, "}")] {
            let text = rows(&format!("{}0{}", open.repeat(depth), close.repeat(depth)), 1);
            let limits = Limits::default().max_depth(1000);
            let direct = params(Packet::decode(text.as_bytes(), &limits));
            let tree = params(Packet::decode_tree(text.as_bytes(), &limits, &Charge::default()));
            // This comes first, since a value whose tree is there need not be read from its text.
            direct["arguments"].decode::<serde_json::Value>().unwrap();
            assert_eq!(
                direct["arguments"]["rows"].to_string(),
                tree["arguments"]["rows"].to_string()
            );
        }
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap();
}

#[test]
fn an_argument_is_read_or_ignored_without_being_built() {
    #[derive(Deserialize)]
    struct Ignores<'a> {
        name: &'a str,
    }
    #[derive(Deserialize)]
    struct Reads<'a> {
        #[serde(borrow)]
        rows: Vec<Row<'a>>,
    }
    #[derive(Deserialize)]
    struct Row<'a> {
        id: u32,
        tag: Option<&'a str>,
    }

    let text = rows(r#"{"id":7, "other":[{"a":"\n"}], "tag":"t"}"#, 2000);
    let heap = measure(|| {
        let params = params(Packet::decode(text.as_bytes(), &Limits::default()));
        assert_eq!(params["arguments"].decode::<Ignores<'_>>().unwrap().name, "x");
        let rows = params["arguments"].decode::<Reads<'_>>().unwrap().rows;
        assert!(rows.len() == 2000 && rows.iter().all(|row| (row.id, row.tag) == (7, Some("t"))));
    });
    assert!(heap.count_total <= 20, "{heap:?}");
}

#[test]
fn text_pays_at_once_for_the_tree_that_may_be_built_of_it() {
    for shape in crate::budget::SHAPES {
        for count in [9, 1025, 20_000] {
            let (text, charge) = (rows(shape, count), MemoryBudget::default().share().charge());
            let mut kept = None;
            let heap = measure(|| {
                let params =
                    params(Packet::decode_within(text.as_bytes(), &Limits::default(), &charge));
                assert_eq!(params["arguments"]["rows"].as_array().unwrap().len(), count);
                kept = Some(params);
            });
            let (heap, paid) = (heap.bytes_current as usize, charge.small_weight());
            for paid in [paid.unwrap_or(charge.bytes() + Charge::STEP), kept.unwrap().weight()] {
                assert!(heap <= paid, "{count} of {shape}: {paid} for {heap}");
            }
        }
    }
}

#[test]
fn a_message_fits_the_budget_if_its_tree_alone_does() {
    let text = rows(&format!("\"{}\"", "x".repeat(999)), 400);
    let params = params(Packet::decode(text.as_bytes(), &Limits::default().within_budget(1 << 20)));
    assert_eq!(params["arguments"]["rows"].as_array().unwrap().len(), 400);
}

#[test]
fn a_message_weighs_little_more_than_its_tree() {
    let weights = |text: String| {
        let (text, limits) = (text.as_bytes(), Limits::default());
        let tree = Packet::decode_tree(text, &limits, &Charge::default());
        (params(Packet::decode(text, &limits)).weight(), params(tree).weight())
    };
    let [plain, escaped] = ["x", r"\n"].map(|it| format!("\"{}\"", it.repeat(500)));
    let five_members = r#"{"a":1,"b":2,"c":3,"d":4,"e":5}"#;
    for (row, count) in [(&*plain, 10), (&*plain, 5000), (&*escaped, 100), (five_members, 50_000)] {
        let (direct, tree) = weights(rows(row, count));
        assert!(direct <= tree + tree / 10, "{count} of {row:.20}: {direct} for {tree}");
    }
    let members: Vec<_> = (0..20_000).map(|key| format!(r#""{key}":[{plain}]"#)).collect();
    let (direct, tree) = weights(call(&format!("{{{}}}", members.join(","))));
    assert!(direct <= tree + (2 << 20), "{direct} for {tree}");
}

#[test]
fn text_gets_as_many_lenient_passes_as_its_tree() {
    #[derive(Deserialize)]
    #[serde(tag = "type")]
    enum Row {
        A { n: u32 },
    }
    let read = |packet| {
        let read = params(packet)["arguments"].decode_lenient::<BTreeMap<String, Vec<Row>>>();
        read.ok().map(|it| it["rows"].iter().map(|Row::A { n }| n).sum::<u32>())
    };
    for (count, sum) in [(340, Some(1700)), (400, None)] {
        let rows = vec![r#"{"type":"A","n":"5"}"#; count].join(",");
        let (text, limits) = (call(&format!(r#"{{"rows":[{rows}]}}"#)), Limits::default());
        assert_eq!(read(Packet::decode_tree(text.as_bytes(), &limits, &Charge::default())), sum);
        assert_eq!(read(Packet::decode(text.as_bytes(), &limits)), sum);
    }
}

#[test]
fn what_a_peer_repeats_in_meta_is_read_once() {
    let mut decoder = LineDecoder::new(Limits::default());
    let mut info = |name: &str| {
        let meta = format!(r#"{{"{}":{{"name":"{name}"}}}}"#, meta::CLIENT_INFO);
        let line = call(&format!(r#"{{}},"_meta":{meta}"#)) + "\n";
        params(decoder.decode(&mut line.as_bytes()).unwrap())
    };
    let all = ["a", "a", "b"].map(&mut info);
    let [first, second, third] = all.each_ref().map(|it| &it["_meta"][meta::CLIENT_INFO]);
    assert!(std::ptr::eq(first, second));
    assert_eq!((&second["name"], &third["name"]), (&"a".into(), &"b".into()));
}

#[test]
fn a_remembered_listing_is_fitted_as_any_other_and_is_not_built_again() {
    let tools =
        crate::json(r#"[{"name":"a","title":"\b","inputSchema":{"properties":{"x":true}}}]"#);
    let listing = ToolListing::default();
    for &version in Version::ALL {
        let mut expected = Object::new().with("tools", tools.clone());
        version.fit_result(method::LIST_TOOLS, &mut expected);
        drop(listing.result(version, || tools.clone()));

        let mut result = listing.result(version, || panic!("it was forgotten"));
        let heap = measure(|| version.fit_result(method::LIST_TOOLS, &mut result));
        assert_eq!(result.to_string(), expected.to_string());
        assert!(heap.count_total <= if version.is_modern() { 3 } else { 0 }, "{heap:?}");
    }
    let mut newest = listing.result(Version::V2026_07_28, || tools.clone());
    Version::V2024_11_05.fit_result(method::LIST_TOOLS, &mut newest);
    assert!(newest["tools"][0]["title"].is_null());
}

#[test]
fn values_can_be_shared_between_threads_and_across_a_panic() {
    fn shared<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>(value: T) -> T {
        value
    }
    let params = params(Packet::decode(rows("[1]", 50).as_bytes(), &Limits::default()));
    let json = shared(Json::from(params));
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| assert_eq!(json["arguments"]["rows"][49][0].as_u64(), Some(1)));
        }
    });
}
