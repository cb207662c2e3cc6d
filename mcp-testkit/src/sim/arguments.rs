//! Calls whose arguments a script draws from their tool's schema.

use std::sync::Arc;

use mcp_driver::Server;
use mcp_proto::{Json, Object};
use mcp_schema::draw::Values;

use super::scenario::Op;
use crate::script::{Dice, RECORD};

impl Op {
    /// A call of one of a server's tools, for [`Scenario::from_script_with`], which gives each such
    /// call arguments that fit the tool's input schema. They are often at an edge: empty, zero, at
    /// a bound, or outside ASCII. If it is played as it is, it has the simplest arguments.
    ///
    /// ```
    /// use mcp_driver::{Call, Object, Server, types::Tool};
    /// use mcp_testkit::{Campaign, Op, Scenario};
    ///
    /// let server = Server::new("shop", "1.0");
    /// let schema: mcp_driver::Json = r#"{
    ///     "properties": { "people": { "type": "integer", "minimum": 0, "maximum": 20 } },
    ///     "required": ["people"]
    /// }"#.parse()?;
    /// server.raw_tool(Tool::new("split").input_schema(schema), |_: Call, it: Object| async move {
    ///     Ok((100 / it["people"].as_u64().unwrap()).to_string())
    /// });
    ///
    /// let calls = [Op::drawn_call(&server, "split")];
    /// let failure = Campaign::new().run(|script| {
    ///     let server = server.clone();
    ///     Ok(Scenario::from_script_with(script, &calls).run_against(move || server.clone())?)
    /// });
    /// assert!(failure.unwrap_err().to_string().contains(r#"{"people":0}"#));
    /// # Ok::<(), mcp_driver::SyntaxError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If the server has no such tool.
    ///
    /// [`Scenario::from_script_with`]: super::Scenario::from_script_with
    #[track_caller]
    pub fn drawn_call(server: &Server, tool: &str) -> Self {
        let Some(definition) = server.tool_definition(tool) else {
            panic!("the server has no tool {tool:?}, but only {:?}", server.tool_names())
        };
        let input = Arc::new(definition["inputSchema"].clone());
        let mut call = Self::tool(tool, draw(&input, |_| 0));
        if let Self::Request { schema, .. } = &mut call {
            *schema = Some(input);
        }
        call
    }

    /// A [drawn call](Self::drawn_call) of each of a server's tools, with those of its mounts.
    ///
    /// # Panics
    ///
    /// If the server has no tools, since a campaign would then test nothing.
    #[track_caller]
    pub fn drawn_calls(server: &Server) -> Vec<Self> {
        let names = server.tool_names();
        assert!(!names.is_empty(), "the server has no tools to call");
        names.iter().map(|name| Self::drawn_call(server, name)).collect()
    }

    pub(super) fn is_drawn(&self) -> bool {
        matches!(self, Self::Request { schema: Some(_), .. })
    }

    /// Draws its arguments, if it is a drawn call, which it then is no more.
    ///
    /// The choices are the bytes of the records [of choices](holds_choices) up to the next call, so
    /// that a fuzzer or a shrinker can change one argument alone. The rest are the simplest, or for
    /// half of all calls come from a seed, which reaches the far end of a large schema.
    pub(super) fn draw(&mut self, [.., seed, manner]: [u8; RECORD], later: &[[u8; RECORD]]) {
        let Self::Request { params, schema, .. } = self else { return };
        let Some(schema) = schema.take() else { return };
        let own = later.iter().take_while(|it| holds_choices(it) || !is_call(it));
        let mut bytes = own.filter(|it| holds_choices(it)).flat_map(|it| &it[1..]);
        let mut dice = Dice::new(if manner % 2 == 1 { seed } else { 0 });
        let choose = |count| bytes.next().map_or_else(|| dice.below(count), |it| usize::from(*it));
        params.insert("arguments", draw(&schema, choose));
    }
}

/// Whether a record is no operation, in a script that has drawn calls.
pub(super) fn holds_choices(record: &[u8; RECORD]) -> bool {
    record[0] >= 128
}

pub(super) fn is_call(record: &[u8; RECORD]) -> bool {
    record[0] % 64 < 16
}

/// An object that fits a schema. If none is found it is empty, and whoever gets it will say so.
pub(crate) fn draw(schema: &Json, choose: impl FnMut(usize) -> usize) -> Object {
    Values::objects(schema).fitting(choose).and_then(Json::into_object).unwrap_or_default()
}
