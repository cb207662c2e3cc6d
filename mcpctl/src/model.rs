//! `--for PROFILE`: tools as a model API is told of them, and calls as its model makes them.

use std::borrow::Borrow;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use mcp_driver::{
    Json, Object, Version,
    types::{Tool, ToolList},
};
use mcp_schema::{ModelCall, Profile, Toolset};

use crate::{
    args::Word,
    arguments,
    failure::Failure,
    output::{note, print},
};

/// Reads a profile's name, and has the help list them all.
pub(crate) fn profiles() -> impl TypedValueParser<Value = Profile> {
    let names = Profile::ALL.iter().map(|profile| &*profile.to_string().leak());
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Profile>())
}

/// The tools of one server that a model may be offered.
pub(crate) fn offered(list: &ToolList, version: Version) -> Vec<&Tool> {
    let is_offered = |tool: &&Tool| {
        let reason = tool.hidden_reason(version);
        reason
            .inspect(|why| note(format_args!("left out the tool {:?}: {why}", tool.name)))
            .is_none()
    };
    list.tools.iter().filter(is_offered).collect()
}

pub(crate) fn declare(profile: Profile, tools: Vec<impl Borrow<Tool>>) -> Result<(), Failure> {
    Ok(print(Json::from(Toolset::new(profile, tools).declarations().to_vec()))?)
}

/// The name and the arguments that the server wants for a model's call.
pub(crate) fn resolve(
    profile: Profile,
    tools: Vec<impl Borrow<Tool>>,
    name: &str,
    words: &[Word],
) -> Result<(String, Object), Failure> {
    let tools = Toolset::new(profile, tools);
    let schema = tools.declarations().iter().find_map(|it| declared_schema(it, name));
    let arguments = arguments::typed(words, schema.unwrap_or(&Json::Null))?;
    let call = tools.resolve(&ModelCall::new("", name, arguments));
    call.map(|call| (call.name, call.arguments)).map_err(Failure::message)
}

/// The schema of the arguments in a declaration, if that has this name. Some APIs wrap the
/// declaration, or the schema, in another object.
fn declared_schema<'a>(declaration: &'a Json, name: &str) -> Option<&'a Json> {
    let with_members = |outer: &'a Json| {
        [outer]
            .into_iter()
            .chain(outer.as_object().into_iter().flat_map(Object::iter).map(|it| it.1))
    };
    let named = with_members(declaration).find(|it| it["name"] == name)?;
    with_members(named).flat_map(with_members).find(|it| it["properties"].as_object().is_some())
}
