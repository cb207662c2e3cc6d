//! What a list of tools says: its faults, and which tools may be called.

use std::{collections::BTreeSet, sync::Arc};

use mcp_proto::{Json, Object, Version, types::Tool};

use super::{plan::Callable, timeline::shown};
use crate::server_check::{Finding, Rule};

const MAX_CALLED_TOOLS: usize = 64;

#[derive(Default)]
pub(super) struct Listing {
    pub(super) callable: Vec<Callable>,
    /// Each tool that is not called, and why.
    pub(super) left_out: Vec<(String, &'static str)>,
    pub(super) findings: Vec<Finding>,
}

impl Listing {
    /// `calls` names the tools that the user allows, each with its only arguments or with none.
    pub(super) fn read(
        entries: Vec<Json>,
        version: Version,
        calls: &[(String, Option<Object>)],
    ) -> Self {
        let (mut listing, mut tools) = (Self::default(), Vec::new());
        for entry in entries {
            let text = shown(&entry.to_string());
            match Tool::try_from(entry) {
                Ok(tool) => tools.push(tool),
                Err(error) => {
                    let message =
                        format!("a listed tool is malformed: {}", shown(&error.to_string()));
                    listing.find(Finding::new(Rule::BadMessage, version, message), &text);
                }
            }
        }
        let mut seen = BTreeSet::new();
        let repeated: BTreeSet<_> =
            tools.iter().map(|it| it.name.clone()).filter(|it| !seen.insert(it.clone())).collect();
        for tool in tools {
            let is_repeated = repeated.contains(&tool.name);
            listing.judge(&tool, version, is_repeated);
            if seen.remove(&tool.name) {
                listing.admit(tool, version, is_repeated, calls);
            }
        }
        listing
    }

    fn find(&mut self, mut finding: Finding, evidence: &str) {
        finding.timeline = vec![format!("< {evidence}")];
        self.findings.push(finding);
    }

    fn judge(&mut self, tool: &Tool, version: Version, is_repeated: bool) {
        let name = shown(&tool.name);
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || "_-.".contains(it);
        let is_odd = !(1..=128).contains(&tool.name.len()) || !tool.name.chars().all(is_allowed);
        if is_repeated || is_odd {
            let problem = if is_repeated {
                "is that of several tools"
            } else {
                "is not 1 to 128 of [A-Za-z0-9_.-]"
            };
            let finding =
                Finding::new(Rule::ToolName, version, format!("the name `{name}` {problem}"));
            self.findings.push(finding);
        }
        let output = tool
            .output_schema
            .as_ref()
            .filter(|it| !it.is_null() && version >= Version::V2025_06_18);
        let output = output.map(|it| (Rule::OutputSchema, "outputSchema", it));
        for (rule, member, schema) in
            [(Rule::InputSchema, "inputSchema", &tool.input_schema)].into_iter().chain(output)
        {
            let is_input = rule == Rule::InputSchema;
            let lints = mcp_schema::lint(schema).into_iter().filter(|it| it.is_invalid || is_input);
            let mut problems = Vec::from_iter(lints.map(|it| (it.is_invalid, it.to_string())));
            if schema["type"] != "object" && (is_input || !version.is_modern()) {
                problems.insert(0, (true, "it must have \"type\": \"object\"".into()));
            }
            // One finding for each schema, with its gravest problem.
            let Some((is_breach, problem)) = problems.iter().min_by_key(|it| !it.0) else {
                continue;
            };
            let more = match problems.len() - 1 {
                0 => String::new(),
                more => format!(" (and {more} more)"),
            };
            let message = format!("in the {member} of `{name}`, {}{more}", shown(problem));
            let finding = Finding { is_breach: *is_breach, ..Finding::new(rule, version, message) };
            self.find(finding, &shown(&schema.to_string()));
        }
    }

    fn admit(
        &mut self,
        tool: Tool,
        version: Version,
        is_repeated: bool,
        calls: &[(String, Option<Object>)],
    ) {
        let named =
            Vec::from_iter(calls.iter().filter(|it| it.0 == tool.name).map(|it| it.1.clone()));
        // Of two tools with one name, the one that runs may not be the one that is marked.
        let is_read_only = !is_repeated
            && tool.annotations.as_ref().is_some_and(|it| it.read_only_hint == Some(true));
        let needs_task =
            version == Version::V2025_11_25 && tool.extra["execution"]["taskSupport"] == "required";
        let reason = match () {
            () if needs_task => "it runs only as an experimental task",
            () if named.is_empty() && !is_read_only => "it is not marked read-only",
            () if named.is_empty() && self.callable.len() >= MAX_CALLED_TOOLS => {
                "there are too many tools"
            }
            () => {
                let may_draw = is_read_only || named.contains(&None);
                let given = named.into_iter().flatten().collect();
                return self.callable.push(Callable { tool: Arc::new(tool), given, may_draw });
            }
        };
        self.left_out.push((tool.name, reason));
    }
}
