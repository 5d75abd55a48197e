//! The most model calls that an agent and its tools make.

use super::models::{most, or_else};
use super::rules::highest;
use super::{Bound, CALLS_TO_EXTRACT, Cost, Estimator, is_set};
use crate::LangItem;
use crate::check::{header, standard_header};
use crate::db::ItemId;
use crate::known::Known;

fn is_given(fields: &Known, name: &str) -> bool {
    matches!(fields, Known::Record(fields) if fields.iter().any(|(own, _)| **own == *name))
}

impl Estimator<'_> {
    /// With a `prompt`, the model first writes the arguments, unless the tool is an agent.
    pub(super) fn run_tool(&self, node: &str, tool: &Known, model: &Known, prompt: &Known) -> Cost {
        let cost = self.costliest_tool(node, tool, model, &[]);
        match is_set(prompt) && !tool.resource().is_some_and(|tool| tool.is(LangItem::Subagent)) {
            true => cost.plus(&self.call(node, model, &[]).times(&Bound::of(CALLS_TO_EXTRACT))),
            false => cost,
        }
    }

    pub(super) fn agent(
        &self,
        node: &str,
        fields: &Known,
        callers_model: &Known,
        inherited: &[Known],
        repairs: Bound,
    ) -> Cost {
        let model = or_else(&fields.field("ai"), callers_model);
        let guardrails = [inherited, fields.field("guardrails").items().unwrap_or_default()].concat();
        let limits = |name: &'static str| {
            guardrails.iter().filter_map(Known::resource).map(move |guardrail| guardrail.fields.field(name))
        };
        let caps: Vec<Known> = [fields.field("maxTokens")].into_iter().chain(limits("maxTokensPerResponse")).collect();
        let mut call = self.call(node, &model, &caps);
        if let Some(vision) = Some(fields.field("vision")).filter(is_set) {
            call = call.max(&self.call(node, &vision, &caps));
        }
        let steps = fields.field("step").truth() == Some(true);
        let all_rounds =
            limits("maxIterations").chain([fields.field("maxIterations")]).filter_map(|limit| most(&limit));
        let declared = highest(standard_header(self.db, LangItem::Agent.kind()), "maxIterations");
        let all_rounds = all_rounds.fold(declared, f64::min);
        let most_calls = most(&fields.field("maxToolCalls")).unwrap_or(f64::MAX);
        let tool_calls = |rounds: f64| Bound::of(most_calls.min(rounds * flow_eval::MAX_CALLS_IN_ROUND as f64));
        let rounds = if steps { 1.0 } else { all_rounds };
        let tools = fields.field("tools");
        let delegates = fields.field("mode").text() != Some("single");
        let own_calls = Bound::of(if steps { 1.0 } else { rounds + 1.0 });
        let search = self.searches(node, &fields.field("knowledge"));
        let retrieval =
            if fields.field("autoRetrieve").truth() == Some(false) { Cost::default() } else { search.clone() };
        let mut tool = self.costliest_tool(node, &tools, &model, &guardrails).max(&search);
        if delegates {
            // The copy works to its end, even for an agent that does one step.
            tool = call.times(&Bound::of(all_rounds + 1.0)).plus(&tool.times(&tool_calls(all_rounds))).plus(&retrieval);
        }
        let memory = self.remembering(node, &fields.field("memory"), &model).plus(&retrieval);
        call.times(&own_calls.plus(&repairs)).plus(&tool.times(&tool_calls(rounds))).plus(&memory)
    }

    fn costliest_tool(&self, node: &str, tools: &Known, model: &Known, guardrails: &[Known]) -> Cost {
        self.tool(node, tools, &Known::Record([].into()), (model, guardrails))
    }

    /// `fixed` holds the arguments that are not the model's to give.
    fn tool(&self, node: &str, tool: &Known, fixed: &Known, caller: (&Known, &[Known])) -> Cost {
        if !self.spend() {
            return Cost::unbounded("the flow is too large to follow".to_owned());
        }
        match tool {
            Known::OneOf(_) => self.costliest(tool, &|tool| self.tool(node, tool, fixed, caller)),
            Known::List(tools) => {
                tools.iter().fold(Cost::default(), |most, tool| most.max(&self.tool(node, tool, fixed, caller)))
            }
            Known::Flow(key) => {
                let header = header(self.db, ItemId::from_key(self.db, key));
                let argument =
                    |(param, detail): (&flow_ir::Param, &crate::check::ParamDetail)| match fixed.field(&param.name) {
                        value if is_set(&value) || is_given(fixed, &param.name) => (param.name.clone(), value),
                        _ if param.ty.connector_sort().is_some() => (param.name.clone(), detail.default.clone()),
                        _ => (param.name.clone(), Known::Nothing),
                    };
                self.flow(key, &Known::Record(header.params().map(argument).collect()))
            }
            Known::Resource(resource) => match resource.lang() {
                Some(LangItem::Toolset) => self.tool(node, &resource.fields.field("tools"), fixed, caller),
                Some(LangItem::ToolInstance) => {
                    let fixed = match (fixed, &or_else(&resource.fields.field("with"), &Known::Record([].into()))) {
                        (Known::Record(outer), Known::Record(own)) => Known::Record([&**outer, &**own].concat().into()),
                        _ => Known::Nothing,
                    };
                    self.tool(node, &resource.fields.field("tool"), &fixed, caller)
                }
                Some(LangItem::Subagent) => flow_ir::with_stack(|| {
                    self.agent(&resource.name, &self.resource_fields(resource), caller.0, caller.1, Bound::default())
                }),
                _ => Cost::default(),
            },
            Known::McpTool(..) | Known::Value(_) => Cost::default(),
            _ => Cost::unbounded(format!("the tools of `{node}` are chosen during the run")),
        }
    }
}
