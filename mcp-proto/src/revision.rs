//! Fitting a payload to one revision.
//!
//! The types are a superset of all revisions. Just before a payload is sent, these functions add
//! what its revision requires and take out what belongs to another. Members that no revision
//! defines are left alone. Content that an old revision cannot carry becomes text that says so.

use alloc::{format, string::ToString, vec::Vec};

use crate::{
    ErrorCode, Json, Object, RpcError, TASKS_EXTENSION, Version,
    json::Lazy,
    listing::TOOLS,
    names::{meta, method},
};

const MARCH: Version = Version::V2025_03_26;
const JUNE: Version = Version::V2025_06_18;
const NOVEMBER: Version = Version::V2025_11_25;
const MODERN: Version = Version::V2026_07_28;

/// Members with the revision that brought each.
type Since = &'static [(&'static str, Version)];

const DESCRIBED: Since = &[("title", JUNE), ("_meta", JUNE), ("icons", NOVEMBER)];
const IMPLEMENTATION: Since =
    &[("title", JUNE), ("description", NOVEMBER), ("websiteUrl", NOVEMBER), ("icons", NOVEMBER)];

impl Version {
    /// Fits the parameters of a request or notification.
    pub fn fit_params(self, method: &str, params: &mut Object) {
        match method {
            method::INITIALIZE => {
                each(params, "clientInfo", |info| self.strip(info, IMPLEMENTATION));
                each(params, "capabilities", |it| self.fit_client_capabilities(it));
            }
            method::COMPLETE => self.strip(params, &[("context", JUNE)]),
            method::PROGRESS => self.strip(params, &[("message", MARCH)]),
            method::ELICIT => self.elicitation(params),
            method::SAMPLE => {
                self.strip(params, &[("tools", NOVEMBER), ("toolChoice", NOVEMBER)]);
                each(params, "tools", |tool| self.tool(tool));
                each(params, "messages", |message| {
                    self.strip(message, &[("_meta", NOVEMBER)]);
                    self.sampling_message(message);
                });
            }
            _ => {}
        }
    }

    /// Fits the result of a request that has run to its end.
    ///
    /// ```
    /// use mcp_proto::{Object, Version, method};
    ///
    /// let mut result = Object::new();
    /// Version::V2026_07_28.fit_result(method::CALL_TOOL, &mut result);
    /// assert_eq!(result.to_string(), r#"{"content":[],"resultType":"complete"}"#);
    /// ```
    #[doc(alias = "ResultType")]
    pub fn fit_result(self, method: &str, result: &mut Object) {
        let described = |it: &mut Object| self.described(it);
        match method {
            method::CALL_TOOL => self.tool_result(result),
            method::LIST_TOOLS => {
                let tools = result.position(TOOLS).map(|index| &mut result.0[index].1);
                if let Some(tools) = tools.filter(|it| !it.is_fitted_to(self)) {
                    self.fit_tools(tools.get_mut());
                }
            }
            method::LIST_RESOURCES | method::READ_DIRECTORY => each(result, "resources", described),
            method::LIST_RESOURCE_TEMPLATES => each(result, "resourceTemplates", described),
            method::READ_RESOURCE => each(result, "contents", described),
            method::LIST_PROMPTS => each(result, "prompts", |prompt| {
                self.described(prompt);
                each(prompt, "arguments", described);
            }),
            method::GET_PROMPT => each(result, "messages", |it| self.blocks(it)),
            method::COMPLETE => each(result, "completion", limit_completion),
            method::INITIALIZE => {
                each(result, "serverInfo", |info| self.strip(info, IMPLEMENTATION));
                each(result, "capabilities", |it| {
                    self.strip(it, &[("completions", MARCH)]);
                    self.extensions(it);
                });
            }
            // A client's results are nested in a modern request, and have no `resultType`.
            method::SAMPLE => return self.sampling_message(result),
            method::LIST_ROOTS => return each(result, "roots", described),
            method::ELICIT => return,
            _ => {}
        }
        let cacheable =
            method::list_member(method).or(method::skills_list_member(method)).is_some()
                || matches!(method, method::READ_RESOURCE | method::GET_SKILL | method::DISCOVER);
        if self.is_modern() {
            result.insert_text("resultType", "complete");
            if cacheable {
                default(result, "ttlMs", || 0.into());
                default(result, "cacheScope", || "private".into());
            }
            return;
        }
        result.remove("resultType");
        each(result, "_meta", |it| drop(it.remove(meta::SERVER_INFO)));
        if cacheable {
            self.strip(result, &[("ttlMs", MODERN), ("cacheScope", MODERN)]);
        }
    }

    /// Gives an error the code that this revision has for it.
    pub fn fit_error(self, error: &mut RpcError) {
        error.code = match (error.code, self.is_modern()) {
            (ErrorCode::RESOURCE_NOT_FOUND, true) => ErrorCode::INVALID_PARAMS,
            (ErrorCode::URL_ELICITATION_REQUIRED, true)
            | (ErrorCode::MISSING_CAPABILITY, false) => ErrorCode::INVALID_REQUEST,
            (code, _) => code,
        };
    }

    /// Fits what a client says it can do.
    pub fn fit_client_capabilities(self, capabilities: &mut Object) {
        self.strip(capabilities, &[("elicitation", JUNE)]);
        self.extensions(capabilities);
        each(capabilities, "elicitation", |it| {
            self.strip(it, &[("form", NOVEMBER), ("url", NOVEMBER)]);
        });
        each(capabilities, "sampling", |it| {
            self.strip(it, &[("context", NOVEMBER), ("tools", NOVEMBER)]);
        });
        if self.is_modern() {
            each(capabilities, "roots", |roots| drop(roots.remove("listChanged")));
        }
    }

    /// Legacy peers declare extensions too, as for MCP Apps. Only Tasks needs the modern era.
    fn extensions(self, capabilities: &mut Object) {
        if !self.is_modern() {
            each(capabilities, "extensions", |all| drop(all.remove(TASKS_EXTENSION)));
            if capabilities["extensions"].as_object().is_some_and(Object::is_empty) {
                capabilities.remove("extensions");
            }
        }
    }

    fn strip(self, object: &mut Object, members: Since) {
        for (key, _) in members.iter().filter(|(_, since)| self < *since) {
            object.remove(key);
        }
    }

    fn described(self, object: &mut Object) {
        self.strip(object, DESCRIBED);
        each(object, "annotations", |it| self.strip(it, &[("lastModified", JUNE)]));
    }

    pub(crate) fn fit_tools(self, tools: &mut Json) {
        each_of(tools, |tool| self.tool(tool));
    }

    fn tool(self, tool: &mut Object) {
        self.strip(tool, DESCRIBED);
        self.strip(tool, &[("annotations", MARCH), ("outputSchema", JUNE)]);
        if self != NOVEMBER {
            tool.remove("execution");
        }
        tool.update("inputSchema", |schema| default(schema, "type", || "object".into()));
        if self.is_modern() {
            return;
        }
        if tool["outputSchema"]["type"] != "object" {
            tool.remove("outputSchema");
        }
        for key in ["inputSchema", "outputSchema"] {
            // A look leaves packed properties as they are, where a change would build them anew.
            let properties = tool[key]["properties"].as_object();
            if properties.is_some_and(|all| all.iter().any(|(_, it)| it.as_bool().is_some())) {
                each(tool, key, |schema| each(schema, "properties", spell_out_booleans));
            }
        }
    }

    fn tool_result(self, result: &mut Object) {
        default(result, "content", || Json::Array(Vec::new()));
        self.blocks(result);
        if self.is_modern() || (self >= JUNE && result["structuredContent"].as_object().is_some()) {
            return;
        }
        if let Some(data) = result.remove("structuredContent")
            && result["content"].as_array().is_some_and(<[Json]>::is_empty)
        {
            result.insert("content", Vec::from([text_block(data.to_string())]));
        }
    }

    fn blocks(self, holder: &mut Object) {
        if self.is_modern() || matches!(holder.member("content"), Some(Lazy::TextBlock(..))) {
            return;
        }
        each(holder, "content", |block| {
            let text = |key| block[key].as_str().unwrap_or_default();
            match text("type") {
                "audio" if self < MARCH => {
                    *block = text_block(format!(
                        "[{} audio, which MCP {self} cannot carry]",
                        text("mimeType")
                    ));
                }
                "resource_link" if self < JUNE => {
                    *block = text_block(format!("{}: {}", text("name"), text("uri")));
                }
                "tool_use" | "tool_result" if self < NOVEMBER => {
                    *block = text_block(block.to_string())
                }
                "tool_result" => self.tool_result(block),
                _ => {
                    self.described(block);
                    each(block, "resource", |it| self.described(it));
                }
            }
        });
    }

    fn sampling_message(self, message: &mut Object) {
        self.blocks(message);
        if self < NOVEMBER
            && let Some(Json::Array(blocks)) = message.get_mut("content")
        {
            let one = if blocks.len() == 1 {
                blocks.remove(0)
            } else {
                let text = |block: &Json| {
                    block["text"].as_str().map_or_else(|| block.to_string(), Into::into)
                };
                text_block(blocks.iter().map(text).collect::<Vec<_>>().join("\n")).into()
            };
            message.insert("content", one);
        }
    }

    fn elicitation(self, params: &mut Object) {
        self.strip(params, &[("mode", NOVEMBER)]);
        if self != NOVEMBER {
            params.remove("elicitationId");
        }
        if self >= NOVEMBER {
            return;
        }
        each(params, "requestedSchema", |schema| {
            schema.remove("$schema");
            each(schema, "properties", |properties| {
                for field in properties.iter_mut().filter_map(|(_, it)| it.as_object_mut()) {
                    first_form_field(field);
                }
            });
        });
    }
}

/// Visits the object under `key`, or each object of the array there.
fn each(holder: &mut Object, key: &str, visit: impl FnMut(&mut Object)) {
    if let Some(json) = holder.get_mut(key) {
        each_of(json, visit);
    }
}

fn each_of(json: &mut Json, mut visit: impl FnMut(&mut Object)) {
    match json {
        Json::Object(object) => visit(object),
        Json::Array(items) => items.iter_mut().filter_map(Json::as_object_mut).for_each(visit),
        _ => {}
    }
}

fn default(object: &mut Object, key: &'static str, value: impl FnOnce() -> Json) {
    if !object.has(key) {
        object.insert(key, value());
    }
}

fn text_block(text: alloc::string::String) -> Object {
    Object::new().with("type", "text").with("text", text)
}

/// Legacy revisions want each property's schema to be an object.
fn spell_out_booleans(properties: &mut Object) {
    for (_, schema) in properties.iter_mut() {
        match schema {
            Json::Bool(true) => *schema = Object::new().into(),
            Json::Bool(false) => *schema = Object::new().with("not", Object::new()).into(),
            _ => {}
        }
    }
}

/// The first forms had defaults only for booleans, and titled their choices with `enumNames`.
fn first_form_field(field: &mut Object) {
    if field["type"] != "boolean" {
        field.remove("default");
    }
    if let Some(Json::Array(choices)) = field.remove("oneOf") {
        for (to, from) in [("enum", "const"), ("enumNames", "title")] {
            field.insert(to, choices.iter().map(|choice| choice[from].clone()).collect::<Json>());
        }
    }
}

fn limit_completion(completion: &mut Object) {
    const MAX_VALUES: usize = 100;
    if let Some(Json::Array(values)) = completion.get_mut("values")
        && values.len() > MAX_VALUES
    {
        let total = values.len();
        values.truncate(MAX_VALUES);
        default(completion, "total", || total.into());
        completion.insert("hasMore", true);
    }
}
