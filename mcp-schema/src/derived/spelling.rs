//! Spellings that some hosts refuse, and others for them that allow the same values.

use alloc::{vec, vec::Vec};

use mcp_proto::{Json, Object};

use crate::schema::{Types, strings};

/// The formats that draft 2020-12 defines.
const FORMATS: &str = "date date-time duration email hostname idn-email idn-hostname ipv4 ipv6 iri \
    iri-reference json-pointer regex relative-json-pointer time uri uri-reference uri-template uuid";

/// The keywords that say nothing about which values are allowed.
const ANNOTATIONS: &str =
    "$comment $defs default deprecated description examples readOnly title writeOnly";

pub(super) fn allows_anything(schema: &Object) -> bool {
    let is_annotation = |it: &str| it.starts_with("x-") || ANNOTATIONS.split(' ').any(|a| a == it);
    schema.iter().all(|(keyword, _)| is_annotation(keyword))
}

/// The range of an integer's format. Those of 64 bits are beyond what JavaScript can hold, and are
/// left to the type.
pub(super) fn bounds(format: &str) -> Option<(i64, i64)> {
    Some(match format {
        "int8" => (i8::MIN.into(), i8::MAX.into()),
        "int16" => (i16::MIN.into(), i16::MAX.into()),
        "int32" => (i32::MIN.into(), i32::MAX.into()),
        "uint8" => (0, u8::MAX.into()),
        "uint16" => (0, u16::MAX.into()),
        "uint32" => (0, u32::MAX.into()),
        _ => return None,
    })
}

/// Takes out a format that is not the standard's, such as `uint32`, and writes down its bounds.
pub(super) fn replace_format(schema: &mut Object) {
    if FORMATS.split(' ').any(|it| schema["format"] == it) {
        return;
    }
    let Some((min, max)) = schema.remove("format").and_then(|it| bounds(it.as_str()?)) else {
        return;
    };
    for (keyword, bound) in [("minimum", min), ("maximum", max)] {
        if !schema.has(keyword) {
            schema.insert(keyword, bound);
        }
    }
}

/// Rewrites one subschema, which follows the keyword `holder`.
pub(super) fn respell(schema: &mut Json, holder: &str) {
    let takes_boolean = ["additionalProperties", "unevaluatedProperties", "unevaluatedItems"];
    match schema {
        Json::Bool(_) if takes_boolean.contains(&holder) => {}
        Json::Bool(false) => *schema = Object::new().with("not", Object::new()).into(),
        Json::Bool(true) => {
            *schema = Object::new().into();
            respell(schema, holder);
        }
        Json::Object(object) if !allows_anything(object) => {
            split_types(object);
            join_tags(object);
        }
        Json::Object(_) if takes_boolean.contains(&holder) => *schema = true.into(),
        Json::Object(object) if holder != "not" => object.insert("anyOf", every_type()),
        _ => {}
    }
}

fn of_type(name: &str) -> Object {
    Object::new().with("type", name)
}

fn every_type() -> Vec<Object> {
    // Some hosts refuse an array without `items`, and others a schema without a constraint. To
    // list the types again would never end, so the items get a constraint that always holds.
    let array = of_type("array").with("items", Object::new().with("minItems", 0));
    let object = of_type("object").with("additionalProperties", true);
    vec![of_type("string"), of_type("number"), of_type("boolean"), object, array, of_type("null")]
}

/// Makes a list of types a union, in which each branch has the keywords of its type.
fn split_types(schema: &mut Object) {
    let types = schema["type"].clone();
    if types.as_array().is_none() {
        return;
    }
    // The protocol wants one plain type on an argument that is repeated in a header.
    if schema.has("x-mcp-header") {
        return schema.insert("type", strings(&types).find(|name| *name != "null"));
    }
    let is_of_branch = |keyword: &str| {
        ["type", "enum", "format"].contains(&keyword) || Types::of_keyword(keyword) != Types::ALL
    };
    let (moved, shared): (Vec<_>, Vec<_>) =
        core::mem::take(schema).into_iter().partition(|(keyword, _)| is_of_branch(keyword));
    let branch = |name: &str| {
        let (mut branch, kind) = (of_type(name), Types::read(&name.into())?);
        for (keyword, value) in &moved {
            let applies = match (&**keyword, value) {
                ("enum", Json::Array(all)) => {
                    let own: Vec<_> = all.iter().filter(|it| kind.allows(it)).cloned().collect();
                    if own.is_empty() {
                        return None;
                    } else if kind != Types::NULL {
                        branch.insert("enum", own);
                    }
                    false
                }
                ("type", _) => false,
                ("format", _) => kind == Types::STRING,
                (keyword, _) => Types::of_keyword(keyword).overlaps(kind),
            };
            if applies {
                branch.insert(keyword.clone(), value.clone());
            }
        }
        Some(branch)
    };
    let branches: Vec<_> = strings(&types).filter_map(branch).collect();
    *schema = shared.into_iter().collect();
    if schema.has("anyOf") {
        let others = schema["allOf"].as_array().unwrap_or_default().iter().cloned();
        let all: Json = others.chain([Object::new().with("anyOf", branches).into()]).collect();
        schema.insert("allOf", all);
    } else {
        schema.insert("anyOf", branches);
    }
}

/// Makes the tag of an enum whose variants were merged one list of names.
fn join_tags(schema: &mut Object) {
    let name = |branch: &Json| {
        let is_bare = branch.as_object()?.len() == 2 && branch["type"] == "string";
        branch.get("const").filter(|_| is_bare).cloned()
    };
    let branches = schema["anyOf"].as_array().filter(|_| schema.len() == 1);
    if let Some(names) = branches.and_then(|all| all.iter().map(name).collect::<Option<Json>>()) {
        *schema = of_type("string").with("enum", names);
    }
}
