//! Forms and blobs, as a user interface sees them.

use mcp_schema::types::{Content, ImageContent, ResourceContents};
use mcp_schema::{Blob, Form, Json, Object};
use proptest::prelude::*;

fn form() -> Form {
    let schema = r##"{
        "properties": {
            "zip": {"type": "string", "title": "Zip code", "minLength": 2, "format": "postal"},
            "days": {"anyOf": [{"$ref": "#/$defs/days"}, {"type": "null"}], "default": 3},
            "sure": {"type": "boolean", "description": "Really?"},
            "colour": {"oneOf": [{"const": "r", "title": "Red"}, {"const": "g", "title": "Green"}]},
            "size": {"type": "string", "enum": ["s", "l"], "enumNames": ["Small", "Large"]},
            "tags": {"type": "array", "maxItems": 2, "items": {"anyOf": [{"const": "1", "title": "One"}, {"const": "b"}]}},
            "ids": {"type": "array", "items": {"type": "integer"}},
            "either": {"type": ["string", "integer"]},
            "any": true
        },
        "required": ["zip"],
        "additionalProperties": false,
        "$defs": {"days": {"type": "integer", "minimum": 1}}
    }"##;
    Form::new(&schema.parse().unwrap())
}

#[test]
fn a_field_says_what_it_takes() {
    let form = form();
    let expects: Vec<_> = form.fields().iter().map(|it| &*it.expects).collect();
    let expected = [
        "a string (format postal, minLength 2)",
        "an integer or null (minimum 1)",
        "a boolean",
        "a string",
        "a string",
        "an array (maxItems 2), each item a string",
        "an array, each item an integer",
        "a string or an integer",
        "any value",
    ];
    assert_eq!(expects, expected);

    let field = |name| form.field(name).unwrap();
    assert!(field("zip").is_required && !field("days").is_required);
    assert!(field("tags").is_list && !field("any").is_list);
    assert_eq!((field("zip").title.as_deref(), &field("colour").title), (Some("Zip code"), &None));
    assert_eq!(field("sure").description.as_deref(), Some("Really?"));
    assert_eq!(field("days").default, Some(3.into()));
    let choices = |name| -> Vec<_> {
        let choices = field(name).choices.iter();
        choices.map(|it| format!("{} {}", it.value, it.title.as_deref().unwrap_or("-"))).collect()
    };
    assert_eq!(choices("colour"), ["\"r\" Red", "\"g\" Green"]);
    assert_eq!(choices("size"), ["\"s\" Small", "\"l\" Large"]);
    assert_eq!(choices("tags"), ["\"1\" One", "\"b\" -"]);
    assert_eq!(choices("ids"), [""; 0]);
}

#[test]
fn text_becomes_the_value_that_the_schema_wants() {
    for (name, texts, expected) in [
        ("zip", &["10115"][..], r#""10115""#),
        ("zip", &["true"], r#""true""#),
        ("days", &["123456789012345678901234567890"], "123456789012345678901234567890"),
        ("days", &["null"], "null"),
        ("days", &["0", "5"], "5"),
        ("sure", &["No"], "false"),
        ("sure", &["true"], "true"),
        ("colour", &["Green"], r#""g""#),
        ("size", &["Large"], r#""l""#),
        ("tags", &["1"], r#"["1"]"#),
        ("tags", &["b", "One"], r#"["b","1"]"#),
        ("ids", &["1"], "[1]"),
        ("ids", &["[1,2]"], "[1,2]"),
        ("ids", &[], "[]"),
        ("either", &["5"], r#""5""#),
        ("any", &["5"], "5"),
        ("any", &["yes"], r#""yes""#),
        ("any", &["a", "1"], r#"["a",1]"#),
    ] {
        assert_eq!(form().read(name, texts).unwrap().to_string(), expected, "{name} {texts:?}");
    }
}

#[test]
fn a_refusal_names_the_field_and_the_cause() {
    for (name, texts, cause) in [
        ("zip", &["1"][..], "`zip` must"),
        ("days", &["1", "0"], "`days` must be at least 1"),
        ("days", &["0"], "`days` must be at least 1"),
        ("ids", &["1", "x"], "`ids[1]` must be an integer"),
        ("ids", &["1.5"], "`ids[0]` must be an integer, and is a number"),
        ("size", &["m"], "`size` must be one of"),
        ("other", &["1"], "`other` is not allowed"),
    ] {
        let error = form().read(name, texts).unwrap_err().to_string();
        assert!(error.starts_with(cause), "{error}");
    }
    assert!(form().check(&Object::new()).unwrap_err().to_string().contains("zip"));
    assert_eq!(form().check(&Object::new().with("zip", "10115")), Ok(()));
}

#[test]
fn a_union_of_objects_has_the_fields_of_each() {
    let schema = r#"{"oneOf": [
        {"properties": {"op": {"const": "add"}, "n": {"type": "integer"}}, "required": ["op", "n"]},
        {"properties": {"op": {"const": "say"}, "text": {"type": "string"}}, "required": ["op"]}
    ]}"#;
    let form = Form::new(&schema.parse().unwrap());
    let fields: Vec<_> =
        form.fields().iter().map(|it| (&*it.name, it.is_required, it.choices.len())).collect();
    assert_eq!(fields, [("op", true, 2), ("n", false, 0), ("text", false, 0)]);
    assert_eq!(form.read("op", &["say"]), Ok("say".into()));
    assert_eq!(form.read("text", &["5"]), Ok("5".into()));
}

#[test]
fn what_a_form_holds_is_bounded_although_each_field_shares_a_long_description() {
    let field = Json::from(Object::new().with("$ref", "#/$defs/long"));
    let fields: Object = (0..2000).map(|it| (format!("f{it}"), field.clone())).collect();
    let long = Object::new().with("long", Object::new().with("description", "x".repeat(100_000)));
    let schema = Json::from(Object::new().with("properties", fields).with("$defs", long));
    let form = Form::new(&schema);
    let held: usize = form.fields().iter().map(|it| it.description.as_ref().unwrap().len()).sum();
    assert!(held > 0 && held < 64 * schema.to_string().len(), "{held}");
}

fn file_name(uri: &str, mime_type: &str) -> String {
    let contents = ResourceContents::new(uri).mime_type(mime_type).blob("");
    Blob::of_resource(&contents).unwrap().file_name()
}

#[test]
fn a_blob_is_named_by_its_uri_and_a_known_type() {
    for (uri, mime_type, name) in [
        ("file:///a/report.PDF?x=/y", "", "report.pdf"),
        ("file:///a/photo.exe", "IMAGE/JPEG; q=1", "photo.jpg"),
        ("file:///..%2F..%2Fconftest.py", "text/x-python", "conftest.bin"),
        ("file:///home/.bashrc", "../../x", "blob.bin"),
        ("c:\\a\\NUL.png", "", "blob.png"),
        ("note:--force/", "", "force.bin"),
    ] {
        assert_eq!(file_name(uri, mime_type), name);
    }
    let image = Content::from(ImageContent::new("*", "image/png"));
    let blob = Blob::of_content(&image).unwrap();
    assert!(blob.file_name() == "image.png" && blob.decode().is_err());
    assert!(Blob::of_content(&"text".into()).is_none());
}

proptest! {
    #[test]
    fn no_uri_makes_a_file_name_a_path(uri in r"(\.\.|[-/\\:.a\x00é]|%2[efF]){0,90}", mime_type in ".{0,9}") {
        let name = file_name(&uri, &mime_type);
        let (stem, extension) = name.split_once('.').unwrap();
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_".contains(it);
        prop_assert!(stem.starts_with(|it: char| it.is_ascii_alphanumeric()) && stem.len() <= 64);
        prop_assert!(stem.chars().chain(extension.chars()).all(is_plain));
    }
}
