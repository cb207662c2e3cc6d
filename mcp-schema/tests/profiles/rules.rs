//! What each API asks of a declaration, written apart from the code that makes them. The fuzz
//! target uses this too.

use mcp_schema::{Json, Object, Profile};

const COMBINATORS: [&str; 7] = ["oneOf", "anyOf", "allOf", "enum", "const", "not", "$ref"];
const STRICT: &str = "type description enum anyOf $ref $defs properties required \
    additionalProperties items minItems maxItems pattern format minimum maximum exclusiveMinimum \
    exclusiveMaximum multipleOf";
const GEMINI: &str = "type description enum anyOf nullable properties required items minItems \
    maxItems pattern format minimum maximum minLength maxLength";

/// The part of a declaration that has the name and the description.
pub(crate) fn tool(declaration: &Json) -> &Json {
    declaration.get("function").or(declaration.get("toolSpec")).unwrap_or(declaration)
}

pub(crate) fn parameters(declaration: &Json) -> &Json {
    let tool = tool(declaration);
    tool.get("parameters").or(tool.get("input_schema")).unwrap_or(&tool["inputSchema"]["json"])
}

/// Panics unless the API would take the declaration.
pub(crate) fn check(profile: Profile, declaration: &Json) {
    let (tool, root) = (tool(declaration), parameters(declaration));
    let name = tool["name"].as_str().unwrap();
    match profile {
        Profile::Anthropic => assert!(is_name(name, "_-", 128), "{name}"),
        Profile::Gemini => assert!(is_name(name, "_-.:", 128) && begins_well(name), "{name}"),
        _ => assert!(is_name(name, "_-", 64), "{name}"),
    }
    assert!(!tool["description"].as_str().unwrap().trim().is_empty());
    if profile == Profile::Gemini && root.is_null() {
        return;
    }
    assert!(
        root["type"] == "object" && COMBINATORS.iter().all(|it| root.get(it).is_none()),
        "{root}"
    );

    let is_strict = tool["strict"] == Json::Bool(true);
    let (mut pending, mut properties) = (vec![(root, 1)], 0);
    while let Some((json, level)) = pending.pop() {
        let schema = json.as_object().unwrap_or_else(|| panic!("{json} is no object in {root}"));
        let names: Vec<_> = members(&schema["properties"]).map(|(name, _)| name).collect();
        let is = |kind| schema["type"] == kind || items(&schema["type"]).any(|it| *it == kind);
        assert!(!is("object") || schema.has("properties"), "{json}");
        assert!(!is("array") || schema.has("items"), "{json}");
        if let Some(reference) = schema["$ref"].as_str() {
            assert!(root["$defs"].get(reference.strip_prefix("#/$defs/").unwrap()).is_some());
        }
        match profile {
            Profile::Anthropic | Profile::Bedrock => {
                assert!(names.iter().all(|name| is_name(name, "_-.", 64)), "{json}");
            }
            Profile::Gemini => gemini(schema, &names),
            _ if is_strict => {
                properties += names.len();
                assert!(properties <= 5000 && (level <= 10 || !(is("object") || is("array"))));
                strict(schema, &names, is("object"));
            }
            _ => {}
        }
        for (keyword, value) in schema.iter() {
            match keyword {
                "$defs" => pending.extend(members(value).map(|(_, it)| (it, 1))),
                "properties" | "patternProperties" | "dependentSchemas" => {
                    pending.extend(members(value).map(|(_, it)| (it, level + 1)));
                }
                "anyOf" | "oneOf" | "allOf" | "prefixItems" => {
                    assert!(items(value).next().is_some(), "{json}");
                    pending.extend(items(value).map(|it| (it, level)));
                }
                "additionalProperties" if value.as_bool().is_some() => {}
                "items" | "additionalProperties" | "not" | "if" | "then" | "else" | "contains" => {
                    pending.push((value, level + 1));
                }
                _ => {}
            }
        }
    }
}

fn strict(schema: &Object, names: &[&str], is_object: bool) {
    assert!(has_only(schema, STRICT), "{schema}");
    assert!(["type", "anyOf", "$ref"].iter().any(|it| schema.has(it)), "{schema}");
    assert!(!schema.has("$ref") || schema.len() == 1, "{schema}");
    if is_object {
        assert_eq!(schema["additionalProperties"], Json::Bool(false), "{schema}");
        assert_eq!(schema["required"], names.iter().copied().collect::<Json>());
    }
}

fn gemini(schema: &Object, names: &[&str]) {
    assert!(has_only(schema, GEMINI), "{schema}");
    match schema["type"].as_str() {
        None => assert!(schema.has("anyOf") && schema.len() == 1, "{schema}"),
        Some(kind) => assert!(kind != "null" && (kind == "object") != names.is_empty(), "{schema}"),
    }
    let is_word =
        |it: &Json| schema["type"] == "string" && it.as_str().is_some_and(|it| !it.is_empty());
    assert!(items(&schema["enum"]).all(is_word), "{schema}");
    assert!(names.iter().all(|name| is_name(name, "_", 64) && begins_well(name)), "{schema}");
    assert!(items(&schema["required"]).all(|it| names.contains(&it.as_str().unwrap())), "{schema}");
}

fn has_only(schema: &Object, keywords: &str) -> bool {
    schema.iter().all(|(keyword, _)| keywords.split(' ').any(|known| known == keyword))
}

fn is_name(name: &str, punctuation: &str, max_length: usize) -> bool {
    (1..=max_length).contains(&name.len())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || punctuation.contains(it))
}

fn begins_well(name: &str) -> bool {
    name.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
}

fn members(json: &Json) -> impl Iterator<Item = (&str, &Json)> {
    json.as_object().into_iter().flat_map(Object::iter)
}

fn items(json: &Json) -> impl Iterator<Item = &Json> {
    json.as_array().unwrap_or_default().iter()
}
