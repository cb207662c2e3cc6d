//! What a list of tools says: its faults, and which tools may be called.

use std::{collections::BTreeSet, sync::Arc};

use mcp_proto::{Object, Version, types::Tool};
use mcp_schema::draw::Values;

use super::{catalog::Catalog, plan::Callable, timeline::shown};
use crate::server_check::{Finding, Rule, rule::Level};

const MAX_CALLED_TOOLS: usize = 64;

#[derive(Default)]
pub(super) struct Listing {
    pub(super) callable: Vec<Callable>,
    /// Each tool that is not called, and why.
    pub(super) left_out: Vec<(String, String)>,
    pub(super) findings: Vec<Finding>,
}

impl Listing {
    /// `calls` names the tools that the user allows, each with its only arguments or with none.
    pub(super) fn read(
        catalog: &Catalog,
        version: Version,
        calls: &[(String, Option<Object>)],
    ) -> Self {
        let (mut listing, mut tools) = (Self::default(), Vec::new());
        for entry in &catalog.entries {
            let text = shown(&entry.to_string());
            match Tool::try_from(entry.clone()) {
                Ok(tool) => tools.push(tool),
                Err(error) => {
                    let message =
                        format!("a listed tool is malformed: {}", shown(&error.to_string()));
                    listing.find(Finding::new(Rule::BadMessage, version, message), &text);
                }
            }
        }
        let mut seen = BTreeSet::new();
        for tool in tools {
            listing.judge(&tool, version, catalog.is_repeated(&tool.name));
            if seen.insert(tool.name.clone()) {
                listing.admit(tool, version, catalog, calls);
            }
        }
        let unseen = calls.iter().filter(|it| catalog.is_cut && !seen.contains(&it.0));
        let reason = "it is not in the part of the list that was read";
        listing.left_out.extend(unseen.map(|it| (it.0.clone(), reason.into())));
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
            // Earlier revisions do not say which draft a schema is of.
            let is_any_draft = version < Version::V2025_11_25;
            let mut problems = Vec::from_iter(lints.map(|it| {
                match it.is_invalid && it.fits_older_draft && is_any_draft {
                    true => (false, format!("{it} in draft 2020-12, which hosts may assume")),
                    false => (it.is_invalid, it.to_string()),
                }
            }));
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
            let level = if *is_breach { Level::Must } else { Level::Advice };
            let finding = Finding::new(rule, version, message).at(level);
            self.find(finding, &shown(&schema.to_string()));
        }
    }

    fn admit(
        &mut self,
        tool: Tool,
        version: Version,
        catalog: &Catalog,
        calls: &[(String, Option<Object>)],
    ) {
        let named =
            Vec::from_iter(calls.iter().filter(|it| it.0 == tool.name).map(|it| it.1.clone()));
        let (is_named, may_draw) = (!named.is_empty(), named.is_empty() || named.contains(&None));
        let given = Vec::from_iter(named.into_iter().flatten());
        let needs_task =
            version == Version::V2025_11_25 && tool.extra["execution"]["taskSupport"] == "required";
        let reason = match catalog.objection(&tool.name).filter(|_| !is_named) {
            _ if needs_task => "it runs only as an experimental task",
            Some(objection) => objection,
            None if !is_named && self.callable.len() >= MAX_CALLED_TOOLS => {
                "there are too many tools"
            }
            None if given.is_empty()
                && Values::objects(&tool.input_schema).fitting(|_| 0).is_none() =>
            {
                "no arguments could be drawn for it"
            }
            None => {
                let tool = Arc::new(tool);
                return self.callable.push(Callable { tool, is_named, given, may_draw });
            }
        };
        self.left_out.push((tool.name, reason.into()));
    }
}
