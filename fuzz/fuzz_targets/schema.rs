//! Any tool is declared within each API's rules and within a bound, and its calls and results can
//! be translated. The input is one object that is a tool, its `arguments` and its result at once.
#![no_main]

#[path = "../../mcp-schema/tests/profiles/rules.rs"]
mod rules;

use mcp_schema::types::{Tool, ToolResult};
use mcp_schema::{Json, ModelCall, Profile, Toolset, check_result};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(json) = str::from_utf8(input).ok().and_then(|it| it.parse::<Json>().ok()) else {
        return;
    };
    let Ok(tool) = Tool::try_from(json.clone()) else { return };
    let mirror = Tool::new("mirror").output_schema(tool.input_schema.clone());
    let result = ToolResult::try_from(json.clone()).unwrap_or_default();
    for &profile in Profile::ALL {
        let tools = Toolset::new(profile, [&tool]).max_text_size(100).max_media_size(100);
        let declaration = &tools.declarations()[0];
        rules::check(profile, declaration);
        assert!(declaration.to_string().len() <= (256 << 10) + 16 * input.len());

        let name = rules::tool(declaration)["name"].as_str().unwrap();
        let asked = ModelCall::new("id", name, json["arguments"].clone());
        if let Ok(call) = tools.resolve(&asked) {
            assert_eq!(call.name, tool.name);
            check_result(&mirror, &ToolResult::structured(call.arguments)).unwrap();
        }
        assert!(tools.reply(&asked, &result).to_string().len() <= 4096);
    }
});
