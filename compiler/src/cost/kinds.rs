//! The most model calls that each built-in kind makes.

use super::{Bound, Cost, Estimator, count, with_defaults};
use crate::check::{header, standard_header};
use crate::db::ItemId;
use crate::known::{Known, KnownResource};

/// The machine runs no more calls than this in one round.
const MAX_CALLS_IN_A_ROUND: f64 = 64.0;
/// A tool's arguments are written from a prompt in one call and two repairs.
const CALLS_TO_WRITE_ARGUMENTS: f64 = 3.0;

pub(super) fn is_set(value: &Known) -> bool {
    value.is_null() != Some(true)
}

impl Estimator<'_> {
    /// `typed` says that the node has a `<T>`, whose repairs are calls too.
    pub(super) fn kind(&self, node: &str, kind: &str, fields: &Known, typed: bool) -> Cost {
        let repairs =
            |fields: &Known| if typed { count(&fields.field("repairs"), node, "repairs") } else { Bound::default() };
        match kind {
            "llm" => self
                .call(node, &fields.field("ai"), &[fields.field("maxTokens")])
                .times(&repairs(fields).plus(&Bound::of(1.0))),
            "embeddings" => self.call(node, &fields.field("ai"), &[Known::Value(flow_ir::Value::Int(0))]),
            "agent" => self.agent(node, fields, &fields.field("ai"), &[], repairs(fields)),
            "agent.run" => match fields.field("self").resource() {
                Some(agent) => {
                    let own = self.resource_fields(agent);
                    self.agent(node, &own, &fields.field("ai"), &[], repairs(&own))
                }
                None => Cost::unbounded(format!("the agent that `{node}` runs is chosen during the run")),
            },
            "tool.run" => {
                let (tool, model) = (fields.field("self"), fields.field("ai"));
                let is_agent = tool.resource().is_some_and(|tool| &*tool.kind == "subagent");
                let writing = if is_set(&fields.field("prompt")) && !is_agent { CALLS_TO_WRITE_ARGUMENTS } else { 0.0 };
                let writing = if writing > 0.0 {
                    self.call(node, &model, &[]).times(&Bound::of(writing))
                } else {
                    Cost::default()
                };
                self.dearest_tool(node, &tool, &model, &[]).plus(&writing)
            }
            _ => (self.documents_kind(node, kind, fields))
                .or_else(|| self.media_kind(node, kind, fields))
                .unwrap_or_else(|| self.memory_kind(node, kind, fields)),
        }
    }

    pub(super) fn resource_fields(&self, resource: &KnownResource) -> Known {
        let Known::Record(given) = &resource.fields else { return Known::Nothing };
        with_defaults(standard_header(self.db, &resource.kind), given.iter().cloned())
    }

    /// One call, answered by the model or by its dearest fallback. `caps` are limits on the reply, the node's own first.
    pub(super) fn call(&self, node: &str, model: &Known, caps: &[Known]) -> Cost {
        let name =
            model.resource().map_or_else(|| format!("the model of `{node}`"), |model| format!("`{}`", model.name));
        let fields = model.resource().map_or(Known::Nothing, |model| model.fields.clone());
        let own = caps.first().filter(|cap| is_set(cap)).cloned().unwrap_or_else(|| fields.field("maxTokens"));
        let limits = [own, fields.field("maxOutputTokens")].into_iter().chain(caps.iter().skip(1).cloned());
        let tokens = limits.filter_map(|limit| limit.number()).map(Bound::of).reduce(|a, b| a.min(&b));
        let tokens = tokens.unwrap_or_else(|| {
            Bound::none(format!("`{node}` has no constant `maxTokens`, and {name} no `maxOutputTokens`"))
        });
        let price = fields.field("price").field("output").number().map(|price| Bound::of(price / 1e6));
        let cost = Cost {
            calls: Bound::of(1.0),
            output_usd: tokens.times(&price.unwrap_or_else(|| Bound::none(format!("{name} has no known `price`")))),
            output_tokens: tokens,
            unpriced: model.resource().filter(|_| !is_set(&fields.field("price"))).map(|model| model.key.clone()),
        };
        let fallbacks = fields.field("fallback");
        fallbacks
            .items()
            .unwrap_or_default()
            .iter()
            .fold(cost, |most, fallback| most.max(&self.call(node, fallback, caps)))
    }

    fn agent(&self, node: &str, fields: &Known, callers_model: &Known, inherited: &[Known], repairs: Bound) -> Cost {
        let one = Bound::of(1.0);
        let model = Some(fields.field("ai")).filter(is_set).unwrap_or_else(|| callers_model.clone());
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
        let rounds =
            if steps { one.clone() } else { Bound::of(fields.field("maxIterations").number().unwrap_or(100.0)) };
        let rounds = limits("maxIterations")
            .filter_map(|limit| limit.number())
            .fold(rounds, |rounds, limit| rounds.min(&Bound::of(limit)));
        let tool_calls = rounds.times(&Bound::of(MAX_CALLS_IN_A_ROUND));
        let tool_calls =
            fields.field("maxToolCalls").number().map_or(tool_calls.clone(), |limit| tool_calls.min(&Bound::of(limit)));
        let tools = fields.field("tools");
        let delegates = fields.field("mode").text() != Some("single");
        let own_calls = if steps { one.clone() } else { rounds.plus(&one) };
        let search = self.searches(node, &fields.field("knowledge"));
        let retrieval =
            if fields.field("autoRetrieve").truth() == Some(false) { Cost::default() } else { search.clone() };
        let mut tool = self.dearest_tool(node, &tools, &model, &guardrails).max(&search);
        if delegates {
            tool = call.times(&rounds.plus(&one)).plus(&tool.times(&tool_calls)).plus(&retrieval);
        }
        let memory = self.remembering(node, &fields.field("memory"), &model).plus(&retrieval);
        call.times(&own_calls.plus(&repairs)).plus(&tool.times(&tool_calls)).plus(&memory)
    }

    fn dearest_tool(&self, node: &str, tools: &Known, model: &Known, guardrails: &[Known]) -> Cost {
        self.tool(node, tools, &Known::Record([].into()), (model, guardrails))
    }

    /// `fixed` holds the arguments that are not the model's to give.
    fn tool(&self, node: &str, tool: &Known, fixed: &Known, caller: (&Known, &[Known])) -> Cost {
        if !self.spend() {
            return Cost::unbounded("the flow is too large to follow".to_owned());
        }
        match tool {
            Known::List(tools) => {
                tools.iter().fold(Cost::default(), |most, tool| most.max(&self.tool(node, tool, fixed, caller)))
            }
            Known::Flow(key) => {
                let header = header(self.db, ItemId::from_key(self.db, key));
                let argument =
                    |(param, detail): (&flow_ir::Param, &crate::check::Detail)| match fixed.field(&param.name) {
                        value if is_set(&value) => (param.name.clone(), value),
                        _ if param.ty.connector_sort().is_some() => (param.name.clone(), detail.default.clone()),
                        _ => (param.name.clone(), Known::Nothing),
                    };
                self.flow(
                    key,
                    &Known::Record(header.signature.params.iter().zip(&header.details).map(argument).collect()),
                )
            }
            Known::Resource(resource) => match &*resource.kind {
                "toolset" => self.tool(node, &resource.fields.field("tools"), fixed, caller),
                "toolInstance" => {
                    self.tool(node, &resource.fields.field("tool"), &resource.fields.field("with"), caller)
                }
                "subagent" => flow_ir::with_stack(|| {
                    self.agent(&resource.name, &self.resource_fields(resource), caller.0, caller.1, Bound::default())
                }),
                _ => Cost::default(),
            },
            Known::McpTool(..) | Known::Value(_) => Cost::default(),
            _ => Cost::unbounded(format!("the tools of `{node}` are chosen during the run")),
        }
    }
}
