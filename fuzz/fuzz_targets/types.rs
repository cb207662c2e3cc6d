//! A typed value gives back the JSON that it was read from, and fits every revision.
#![no_main]

use mcp_proto::{Json, Version, method, types::*};

/// Whether they are the same value. A count that was spelled `3.0` comes back as `3`.
fn same(a: &Json, b: &Json) -> bool {
    match (a, b) {
        (Json::Number(a), Json::Number(b)) => a.as_f64() == b.as_f64(),
        (Json::Array(a), Json::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Json::Object(a), Json::Object(b)) => {
            let (a, b) = (a.sorted(), b.sorted());
            a.len() == b.len() && a.iter().zip(&b).all(|(a, b)| a.0 == b.0 && same(a.1, b.1))
        }
        _ => a == b,
    }
}

macro_rules! round_trip {
    ($json:ident: $($name:ty),*) => {$(
        if let Ok(typed) = <$name>::try_from($json.clone()) {
            let back = Json::from(typed);
            assert!(same(&back, &$json), "{}: {} became {back}", stringify!($name), $json);
        }
    )*};
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(json) = str::from_utf8(input).ok().and_then(|it| it.parse::<Json>().ok()) else {
        return;
    };
    round_trip!(json: Tool, ToolList, ToolResult, Content, Prompt, PromptList, PromptResult);
    round_trip!(json: Resource, ResourceList, ResourceTemplateList, ResourceResult);
    round_trip!(json: DiscoverResult, InitializeResult, ClientCapabilities, ChangeFilter);
    round_trip!(json: ElicitRequest, ElicitResult, SamplingRequest, SamplingResult, RootList);
    round_trip!(json: CompletionRequest, CompletionResult, Progress, LogMessage);
    round_trip!(json: SkillList, SkillResult, UiResourceMeta, UiToolMeta);

    let Json::Object(object) = json else { return };
    let version = Version::ALL[input.len() % Version::ALL.len()];
    for method in [method::CALL_TOOL, method::LIST_TOOLS, method::GET_PROMPT, method::SAMPLE] {
        version.fit_result(method, &mut object.clone());
    }
    for method in [method::INITIALIZE, method::ELICIT, method::SAMPLE, method::COMPLETE] {
        version.fit_params(method, &mut object.clone());
    }
});
