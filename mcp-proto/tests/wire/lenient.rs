//! Reading the JSON in a string where a type allows no string.

use std::{cell::Cell, collections::BTreeMap};

use mcp_proto::{Json, Object, ShapeError};
use proptest::prelude::*;
use serde::{Deserialize, Serialize};

use crate::json;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Plain {
    count: u32,
    ratio: f64,
    is_on: bool,
    wide: i128,
    name: String,
    limit: Option<u8>,
    note: Option<String>,
    sizes: Vec<i64>,
    pair: (u8, String),
    scores: BTreeMap<String, bool>,
    external: External,
    tagged: Tagged,
    #[serde(flatten)]
    flat: Flat,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum External {
    Circle { radius: u8 },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Tagged {
    Page { number: u16, title: String },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Flat {
    offset: u64,
    label: String,
}

/// Puts some of the values that are no strings into strings, the inner ones first.
fn quote(value: Json, choices: &mut impl Iterator<Item = bool>) -> Json {
    let value = match value {
        Json::String(_) | Json::Null => return value,
        Json::Array(all) => all.into_iter().map(|it| quote(it, choices)).collect(),
        Json::Object(all) => {
            Json::Object(all.into_iter().map(|(key, it)| (key, quote(it, choices))).collect())
        }
        _ => value,
    };
    if choices.next() == Some(true) { value.to_string().into() } else { value }
}

proptest! {
    #[test]
    fn whatever_is_quoted_is_read_and_strings_stay_strings(
        (count, small, is_on) in any::<(u32, u8, bool)>(),
        text in prop::sample::select(&["5", "true", "null", "[1]", "{}", "\"a\"", "", "a"][..]),
        choices in prop::collection::vec(any::<bool>(), 24),
    ) {
        let meant = Plain {
            count,
            ratio: f64::from(count) / 4.0,
            is_on,
            wide: -i128::from(count),
            name: text.into(),
            limit: Some(small),
            note: Some(text.into()),
            sizes: vec![-1, count.into()],
            pair: (small, text.into()),
            scores: [(text.into(), is_on)].into(),
            external: External::Circle { radius: small },
            tagged: Tagged::Page { number: small.into(), title: text.into() },
            flat: Flat { offset: count.into(), label: text.into() },
        };
        let exact = Json::encode(&meant).unwrap();
        let sent = quote(exact.clone(), &mut choices.into_iter());
        prop_assert_eq!(sent.decode::<Plain>().is_ok(), sent == exact);
        prop_assert_eq!(sent.decode_lenient(), Ok(meant));
    }
}

#[test]
fn a_type_that_allows_a_string_keeps_it_beside_one_that_does_not() {
    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(untagged)]
    enum Id {
        Number(u32),
        Name(String),
    }
    let read = json(r#"["5","5","5","null"]"#).decode_lenient::<(Id, Json, u8, Option<u8>)>();
    assert_eq!(read, Ok((Id::Name("5".into()), "5".into(), 5, None)));
}

#[test]
fn an_error_names_the_field_and_what_is_wrong_with_it() {
    #[derive(Debug, Deserialize)]
    enum Color {
        Red,
    }
    let error = |text| {
        let read = json(text).decode_lenient::<BTreeMap<String, (Vec<u8>, Color)>>();
        read.unwrap_err().to_string()
    };
    for (text, expected) in [
        (r#"{"a":[["two"],"Red"]}"#, r#"`a[0][0]`: invalid type: string "two", expected u8"#),
        (r#"{"a":[["5 6"],"Red"]}"#, r#"`a[0][0]`: invalid type: string "5 6", expected u8"#),
        (r#"{"a":[[""],"Red"]}"#, r#"`a[0][0]`: invalid type: string "", expected u8"#),
        (r#"{"a":["[1,300]","Red"]}"#, "`a[0][1]`: invalid value: integer `300`, expected u8"),
        (r#"{"a":[["1"],"5"]}"#, "`a[1]`: unknown variant `5`, expected `Red`"),
    ] {
        assert_eq!(error(text), expected);
    }
}

#[test]
fn a_well_formed_value_allocates_no_more_than_when_it_is_read_strictly() {
    type Rows = Vec<(u8, String)>;
    let (plain, quoted) = (json(r#"[[1,"2"],[3,"4"]]"#), json(r#"[[1,"2"],["3","4"]]"#));
    let count = |read: fn(&Json) -> Result<Rows, ShapeError>, value: &Json| {
        allocation_counter::measure(|| assert_eq!(read(value).unwrap().len(), 2)).count_total
    };
    let strict = count(|value| value.decode(), &plain);
    assert_eq!(count(Json::decode_lenient, &plain), strict);
    assert!(count(Json::decode_lenient, &quoted) > strict);
}

#[test]
fn only_so_much_is_unquoted() {
    let list = |items: usize| Json::from(format!("[{}0]", "0,".repeat(items - 1)));
    assert_eq!(list(100_000).decode_lenient::<Vec<u8>>().unwrap().len(), 100_000);
    assert!(list(Json::MAX_QUOTED / 2).decode_lenient::<Vec<u8>>().is_err());

    // Serde buffers these, so each string takes a pass of its own.
    #[derive(Debug, Deserialize)]
    struct Buffered {
        #[serde(flatten)]
        all: BTreeMap<String, u8>,
    }
    let members = |count| (0..count).map(|key: u32| (key.to_string(), "1")).collect::<Object>();
    assert_eq!(Json::from(members(100)).decode_lenient::<Buffered>().unwrap().all.len(), 100);
    assert!(Json::from(members(10_000)).decode_lenient::<Buffered>().is_err());
}

#[test]
fn what_a_type_skips_counts_against_the_passes_too() {
    thread_local!(static PASSES: Cell<usize> = const { Cell::new(0) });
    struct Counted;
    impl<'de> Deserialize<'de> for Counted {
        fn deserialize<D: serde::Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
            PASSES.set(PASSES.get() + 1);
            Ok(Self)
        }
    }
    #[derive(Deserialize)]
    #[expect(dead_code)]
    struct Pages {
        first: Counted,
        pages: Vec<Tagged>,
    }
    let pages = [r#"{"kind":"Page","number":"1","title":""}"#; 60].join(",");
    let read = |ballast: &str| {
        let value = json(&format!(r#"{{"first":0,{ballast}"pages":[{pages}]}}"#));
        (value.decode_lenient::<Pages>().is_ok(), PASSES.take())
    };
    assert_eq!(read(""), (true, 62));
    let long = "1".repeat(2 << 20);
    for ballast in [
        r#""x":0,"#.repeat(30_000),
        format!(r#""{long}":0,"#),
        format!(r#""x":0.{long},"#),
        format!(r#""x":["{long}"],"#),
    ] {
        let (is_read, passes) = read(&ballast);
        assert!(!is_read && passes < 20, "{passes} passes over {ballast:.20}");
    }
}

#[test]
fn strings_within_strings_nest_no_deeper_than_a_message() {
    #[derive(Debug, Deserialize)]
    struct Tree(#[expect(dead_code)] Vec<Tree>);
    let nest = |inner: String| format!("{}{inner}{}", "[".repeat(50), "]".repeat(50));
    let quoted = |inner: String| nest(Json::from(inner).to_string());
    assert!(json(&quoted(nest(String::new()))).decode_lenient::<Tree>().is_ok());
    assert!(json(&quoted(quoted(nest(String::new())))).decode_lenient::<Tree>().is_err());
}
