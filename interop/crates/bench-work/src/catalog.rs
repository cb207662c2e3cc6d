//! 200 tools like those of a server that wraps a web API. Every side is given the same schemas, so
//! that every listing has the same size.

pub struct Entry {
    pub name: String,
    pub description: String,
    /// The input schema, as JSON.
    pub schema: String,
}

const NOUNS: [&str; 10] =
    ["issue", "review", "release", "branch", "label", "team", "project", "alert", "run", "page"];

const SCOPES: [&str; 5] = ["account", "archive", "organization", "repository", "workspace"];

/// Each verb, with the properties and the required names of its schema.
const VERBS: [(&str, &str, &str); 4] = [
    (
        "create",
        r#""title":{"type":"string","description":"The title of the NOUN.","minLength":1,"maxLength":256},"body":{"type":"string","description":"Its text, in Markdown."},"labels":{"type":"array","items":{"type":"string"},"maxItems":100,"description":"The labels to give it."},"assignee":{"type":"object","description":"Who is to work on it.","properties":{"login":{"type":"string"},"notify":{"type":"boolean","default":true}},"required":["login"]}"#,
        r#""owner","title""#,
    ),
    (
        "get",
        r#""number":{"type":"integer","minimum":1,"description":"The number of the NOUN."},"fields":{"type":"array","items":{"type":"string","enum":["title","body","state","labels","history"]},"description":"The fields to return. All of them, if this is left out."}"#,
        r#""owner","number""#,
    ),
    (
        "search",
        r#""query":{"type":"string","description":"Words that the NOUN must have, such as \"crash on start\"."},"state":{"type":"string","enum":["open","closed","all"],"default":"open"},"since":{"type":"string","format":"date-time","description":"Only those changed after this time."},"limit":{"type":"integer","minimum":1,"maximum":100,"default":30},"cursor":{"type":"string","description":"Where the last page ended."}"#,
        r#""owner","query""#,
    ),
    (
        "update",
        r#""number":{"type":"integer","minimum":1,"description":"The number of the NOUN."},"changes":{"type":"array","minItems":1,"items":{"type":"object","properties":{"field":{"type":"string","enum":["title","body","state"]},"value":{"anyOf":[{"type":"string"},{"type":"null"}],"description":"The new value, or null to clear it."}},"required":["field","value"],"additionalProperties":false}}"#,
        r#""owner","number","changes""#,
    ),
];

pub fn entries() -> Vec<Entry> {
    let mut entries = Vec::new();
    for scope in SCOPES {
        for noun in NOUNS {
            entries.extend(VERBS.map(|(verb, properties, required)| {
                let properties = properties.replace("NOUN", noun);
                Entry {
                    name: format!("{scope}_{noun}_{verb}"),
                    description: format!(
                        "Use this to {verb} one {noun} of the {scope}. It fails if the caller may not see the {scope}."
                    ),
                    schema: format!(
                        r#"{{"type":"object","properties":{{"owner":{{"type":"string","pattern":"^[a-z0-9-]+$","description":"Who owns the {scope}."}},{properties}}},"required":[{required}]}}"#
                    ),
                }
            }));
        }
    }
    entries
}
