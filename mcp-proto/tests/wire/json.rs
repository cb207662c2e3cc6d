//! The JSON value.

use std::collections::BTreeMap;

use mcp_proto::{Json, Number, Object};
use proptest::prelude::*;
use serde::{Deserialize, Serialize};

use crate::json;

#[test]
fn key_order_and_digits_survive() {
    let text = r#"{"z":[123456789012345678901234567890,-0,0.10,1E+400,18446744073709551615],"a":{"y":null,"b":true}}"#;
    assert_eq!(json(text).to_string(), text);
    assert_eq!(json(text).decode::<Json>().unwrap().to_string(), text);
    assert_eq!(serde_json::to_string(&json(text)).unwrap(), text);
}

#[test]
fn half_a_surrogate_pair_becomes_the_replacement_character() {
    for (text, expected) in [
        (r#""ab\ud83d""#, "ab\u{fffd}"),
        (r#""\ude00\ud83d\u0041""#, "\u{fffd}\u{fffd}A"),
        (r#""\ud83d\ude00""#, "😀"),
    ] {
        assert_eq!(json(text), expected);
    }
}

#[test]
fn what_is_not_json_is_refused_with_its_place() {
    for (text, offset) in [
        ("", 0),
        ("[1,]", 3),
        ("{\"a\" 1}", 5),
        ("01", 1),
        ("1.", 2),
        ("\"\n\"", 1),
        (r#""\x""#, 2),
        (r#""\u12""#, 2),
        ("nul", 0),
        ("{} x", 3),
    ] {
        assert_eq!(text.parse::<Json>().unwrap_err().offset(), offset, "{text}");
    }
    assert!(format!("{}{}", "[".repeat(128), "]".repeat(128)).parse::<Json>().is_ok());
    assert!(
        "[".repeat(129).parse::<Json>().unwrap_err().to_string().contains("more than 128 deep")
    );
}

#[test]
fn of_repeated_keys_the_last_counts() {
    let mut object = json(r#"{"a":1,"b":2,"a":3}"#).into_object().unwrap();
    assert_eq!(object, Object::new().with("b", 2).with("a", 3));
    assert_eq!((object.remove("a"), object.get("a")), (Some(3.into()), None));
}

#[test]
fn floats_are_always_written_as_json() {
    let written = [1.0, 0.25, 1e300, -0.0, f64::NAN, f64::INFINITY]
        .map(|float| Number::from(float).to_string());
    assert_eq!(written, ["1", "0.25", "1e300", "-0", "0", "1.7976931348623157e308"]);
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Tagged {
    Point { weight: f64 },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Plain {
    Unit,
    Pair(u8, u8),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Everything {
    tagged: Tagged,
    plain: Vec<Plain>,
    by_number: BTreeMap<u16, Option<i128>>,
    raw: Json,
}

#[test]
fn a_users_types_go_both_ways() {
    let text = r#"{"tagged":{"kind":"Point","weight":0.25},"plain":["Unit",{"Pair":[1,2]}],"by_number":{"7":-100000000000000000000,"8":null},"raw":{"z":1,"a":0.5}}"#;
    let value: Everything = json(text).decode().unwrap();
    assert_eq!(value.tagged, Tagged::Point { weight: 0.25 });
    assert_eq!(Json::encode(&value).unwrap().to_string(), text);
    assert_eq!(
        serde_json::from_str::<Json>(r#"{"z":1,"a":0.5}"#).unwrap().to_string(),
        value.raw.to_string()
    );
}

#[test]
fn a_decoding_error_names_the_field_and_stays_short() {
    let path = |text: &str| json(text).decode::<BTreeMap<String, Vec<Plain>>>().unwrap_err();
    assert_eq!(path(r#"{"list":["Unit",{"Pair":[1,256]}]}"#).path(), "list[1].Pair[1]");
    assert_eq!(path(r#"{"list":[{"Pair":[1,2,3]}]}"#).path(), "list[0].Pair");
    assert!(path(&format!(r#"{{"list":"{}"}}"#, "x".repeat(100_000))).to_string().len() < 500);
}

#[test]
fn an_escape_or_the_end_may_fall_anywhere_in_a_long_string() {
    for (escape, plain) in
        [(r"\\", "\\"), (r#"\""#, "\""), (r"\u001f", "\u{1f}"), (r"\ud83d\ude00", "😀")]
    {
        for (before, after) in (0..140).flat_map(|before| [0, 1, 64].map(|after| (before, after))) {
            let (before, after) = ("a".repeat(before), "b".repeat(after));
            let (spelled, text) =
                (format!(r"\n{before}{escape}{after}"), format!("\n{before}{plain}{after}"));
            assert_eq!(json(&format!("\"{spelled}\"")), &*text);
            assert_eq!(Json::from(&text).to_string(), serde_json::to_string(&text).unwrap());
            let cut_short = format!("\"{spelled}");
            assert_eq!(cut_short.parse::<Json>().unwrap_err().offset(), cut_short.len());
        }
    }
}

#[test]
fn a_large_string_keeps_no_room_for_the_text_that_follows_it() {
    let text = "line\n".repeat(40_000);
    let Json::Array(items) = json(&Json::from(vec![&text; 10]).to_string()) else { panic!() };
    for item in items.into_iter().map(|item| item.into_string().unwrap()) {
        assert!(item == text && item.capacity() <= 2 * text.len() + 1);
    }
}

proptest! {
    #[test]
    fn strings_agree_with_serde_json(characters in prop::collection::vec(prop_oneof![any::<char>(), prop::char::range('\0', '#'), Just('\\')], 0..200)) {
        let text: String = characters.into_iter().collect();
        prop_assert_eq!(serde_json::from_str::<String>(&Json::from(&text).to_string()).unwrap(), &*text);
        prop_assert_eq!(json(&serde_json::to_string(&text).unwrap()), &*text);
    }
}

#[test]
fn the_last_of_a_repeated_key_is_decoded_in_an_object_of_any_size() {
    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Arguments {
        path: String,
    }

    for others in [0, 29, 30, 50_000] {
        let others: String = (0..others).map(|number| format!(r#""k{number}":0,"#)).collect();
        let text = format!(r#"{{"path":7,{others}"path":"first","path":"last"}}"#);
        assert_eq!(text.parse::<Json>().unwrap().decode(), Ok(Arguments { path: "last".into() }));
    }
}

#[test]
fn a_serde_json_value_is_what_that_crate_reads_of_the_text() {
    use serde_json::{Map, Value};
    let text = r#"{"z":[-1,18446744073709551615,123456789012345678901234567890,0.10,1e2],"a":{"b":null,"b":true},"s":"é"}"#;
    let (ours, theirs) = (json(text), serde_json::from_str::<Value>(text).unwrap());
    assert_eq!(Value::from(ours.clone()), theirs);
    let members = Map::from(ours.into_object().unwrap());
    assert_eq!(Some(&members), theirs.as_object());
    assert_eq!(Value::from(Object::from(members.clone())), theirs);
    assert_eq!(Json::from(members), Json::Object(theirs.try_into().unwrap()));
    assert!(Object::try_from(Value::Null).is_err());
    assert_eq!(
        Value::from(json("1e400")),
        serde_json::from_str::<Value>("1e400").unwrap_or_default()
    );
}
