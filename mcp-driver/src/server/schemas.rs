//! Tools and prompts whose schemas are derived from their types.

use mcp_proto::{
    Json, Object,
    types::{Prompt, PromptResult, Tool, ToolResult},
};
use mcp_schema::{Derived, OwnSchema};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    builder::ServerBuilder,
    handler::Handler,
    probe::{self, Names},
    register::{erase, invalid, invalid_for_tool},
    state::{Call, Server},
};

impl ServerBuilder {
    /// Checks the arguments of each [`tool`](Server::tool), [`structured_tool`](Server::structured_tool)
    /// and [`typed_prompt`](Server::typed_prompt) against its schema, with its ranges, lengths and
    /// patterns. The error names the field. Default: arguments need only be readable as their type.
    ///
    /// ```
    /// use mcp_driver::{Call, Server, types::Implementation};
    ///
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Page {
    ///     #[schemars(range(min = 1, max = 100))]
    ///     limit: u32,
    /// }
    ///
    /// let server = Server::builder(Implementation::new("db")).enforce_schemas().build();
    /// // A limit of 500 gives "invalid arguments: `limit` must be at most 100".
    /// server.tool("rows", |_: Call, page: Page| async move { Ok(format!("{} rows", page.limit)) });
    /// ```
    ///
    /// A `format` is not checked. Nor are these, each of which gives a [warning](Server::warnings):
    ///
    /// - A pattern that cannot be run, such as one with a lookahead.
    /// - A limit in an untagged or flattened enum, if a value can fit one variant and be read as
    ///   another.
    /// - A value under a name that the schema lacks, such as a `#[serde(alias)]`. There is no warning
    ///   where serde hides the names: in or beside a flattened field, in an enum that is not
    ///   externally tagged, and past the first item of a tuple.
    pub fn enforce_schemas(mut self) -> Self {
        self.registration.enforces_schemas = true;
        self
    }
}

impl Server {
    /// Adds a tool whose input schema is that of `A`, unless `tool` has one.
    ///
    /// The handler may give text, content or a [`ToolResult`]. If `tool` has no description, it
    /// takes the doc comment of `A`. Where `A` allows no string, one that holds JSON is read as that
    /// JSON. The schema's ranges are checked only with [`ServerBuilder::enforce_schemas`].
    pub fn tool<A, R>(&self, tool: impl Into<Tool>, handler: impl Handler<A, R>) -> &Self
    where
        A: DeserializeOwned + JsonSchema + 'static,
        R: Into<ToolResult>,
    {
        let mut tool = tool.into();
        let input = self.tool_input::<A>(&mut tool);
        let read = move |call: &_, _| input.read(call).map_err(invalid_for_tool);
        self.set_tool(tool, erase(handler, read, |result: R| Ok(result.into().into())))
    }

    /// As [`Self::tool`], for a handler that gives data. Its output schema is that of `R`.
    ///
    /// `R` should be a struct or a map. Legacy clients get any other result only as text, so such
    /// a type gives a [warning](Self::warnings).
    pub fn structured_tool<A, R>(&self, tool: impl Into<Tool>, handler: impl Handler<A, R>) -> &Self
    where
        A: DeserializeOwned + JsonSchema + 'static,
        R: Serialize + JsonSchema,
    {
        let mut tool = tool.into();
        let input = self.tool_input::<A>(&mut tool);
        tool.output_schema = tool
            .output_schema
            .or_else(|| derive::<R>(SchemaSettings::draft2020_12().for_serialize(), &[]).output());
        let read = move |call: &_, _| input.read(call).map_err(invalid_for_tool);
        let write = |data: R| Ok(ToolResult::structured(Json::encode(&data)?).into());
        self.set_tool(tool, erase(handler, read, write))
    }

    /// As [`Self::prompt`], and takes the descriptions of the prompt and of its arguments from the
    /// doc comments of `A`, unless `prompt` has its own.
    ///
    /// ```
    /// # use mcp_driver::{Call, Server};
    /// # let server = Server::new("example", "1.0");
    /// /// Asks for a code review.
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Review {
    ///     /// The code to look at.
    ///     code: String,
    ///     /// The most remarks to make.
    ///     remarks: Option<u8>,
    /// }
    ///
    /// server.typed_prompt("review", |_: Call, it: Review| async move {
    ///     Ok(format!("Make {} remarks on:\n{}", it.remarks.unwrap_or(3), it.code))
    /// });
    /// ```
    pub fn typed_prompt<A, R>(
        &self,
        prompt: impl Into<Prompt>,
        handler: impl Handler<A, R>,
    ) -> &Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Into<PromptResult>,
    {
        let mut prompt = prompt.into();
        let mut derived = self.derive_input::<A>("prompt", &prompt.name);
        prompt.description = prompt.description.or_else(|| derived.take_description());
        prompt.arguments.get_or_insert_with(|| derived.prompt_arguments());
        let input = self.input::<A>("prompt", &prompt.name, &derived.exact_input());
        let read = move |call: &_, _| input.read(call).map_err(invalid);
        self.set_prompt(prompt, erase(handler, read, |result: R| Ok(result.into().into())))
    }

    /// Fills in what `tool` leaves to its arguments' type.
    fn tool_input<A: DeserializeOwned + JsonSchema>(&self, tool: &mut Tool) -> Input {
        if !tool.input_schema.is_null() {
            return self.input::<A>("tool", &tool.name, &tool.input_schema);
        }
        let mut derived = self.derive_input::<A>("tool", &tool.name);
        tool.description = tool.description.take().or_else(|| derived.take_description());
        tool.input_schema = derived.input();
        self.input::<A>("tool", &tool.name, &derived.exact_input())
    }

    fn derive_input<A: DeserializeOwned + JsonSchema>(&self, kind: &str, name: &str) -> Derived {
        let settings = SchemaSettings::draft2020_12;
        if self.0.registration.enforces_schemas
            && let Some(keyword) = Derived::avoidable_limit(&generate::<A>(settings()))
        {
            self.warn(format_args!(
                "the {kind} `{name:.200}` cannot enforce a `{keyword}` in an untagged or flattened \
                 enum, since a value may fit one variant and be read as another: check it in the \
                 handler, or use a tagged enum that is not both flattened and optional"
            ));
        }
        derive::<A>(settings(), &probe::structs::<A>())
    }

    fn input<A: DeserializeOwned>(&self, kind: &str, name: &str, schema: &Json) -> Input {
        self.check_arguments::<A>(kind, name);
        let (mut schema, is_enforced) =
            (OwnSchema::new(schema), self.0.registration.enforces_schemas);
        if is_enforced {
            let is_described = |path: &[&str]| schema.properties_at(path).is_some();
            for (path, fields) in probe::structs_along::<A>(is_described) {
                let known = schema.properties_at(&path).unwrap_or_default();
                for field in fields.iter().filter(|field| !known.contains(field)) {
                    self.warn(format_args!(
                        "the {kind} `{name:.200}` cannot enforce its schema on `{field}`: its type \
                         reads that name, which the schema lacks"
                    ));
                }
            }
            for part in schema.drop_unenforceable() {
                self.warn(format_args!("the {kind} `{name:.200}` cannot enforce {part}"));
            }
        }
        Input { schema, is_enforced }
    }
}

/// Reads arguments that have a schema.
struct Input {
    schema: OwnSchema,
    is_enforced: bool,
}

impl Input {
    fn read<A: DeserializeOwned>(&self, call: &Call) -> Result<A, String> {
        let read = |params: &Object| {
            if !self.is_enforced {
                return params.decode_arguments().map_err(|error| error.to_string());
            }
            // The type reads strictly, so that it sees just what was checked.
            self.schema.enforce(params.arguments()).map_err(|error| error.to_string())?;
            params.arguments().decode().map_err(|error| error.to_string())
        };
        // Only the schema knows what the variants of an untagged enum hold.
        read(call.request().params()).or_else(|error| {
            match self.schema.fit(call.request().arguments()) {
                Some(fitted) => read(&Object::new().with("arguments", fitted)),
                None => Err(error),
            }
        })
    }
}

pub(super) fn derive<T: JsonSchema>(settings: SchemaSettings, structs: &[Names]) -> Derived {
    Derived::new(generate::<T>(settings).into_object().unwrap_or_default(), structs)
}

/// Inlined, because models and their APIs follow `$ref` badly.
fn generate<T: JsonSchema>(mut settings: SchemaSettings) -> Json {
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    settings.into_generator().into_root_schema_for::<T>().to_value().into()
}
