//! The standard kinds that the compiler has code of its own for.
//!
//! Each is marked `@lang("…")` in its declaration and is found through this table, never by its name. A kind belongs
//! here only if no attribute can say what is special about it.

use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use crate::stdlib;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LangItem {
    /// Its ports are the cases of its field `on`.
    Switch,
    /// Its result has `file` and `links` only if the flow reads them.
    Http,
    /// It cannot both `step` and have a `<T>`.
    Agent,
    /// An agent that serves as a tool.
    Subagent,
    /// The mock of a subagent gives its result.
    AgentRun,
    /// The mock of a guardrail gives its result.
    Approval,
    /// Its mock may leave `time` to follow from its other fields.
    Now,
    /// The flows over documents ask their questions with it, so its defaults bound their cost.
    Inquire,
    /// Its tools are in `flow.lock`.
    Mcp,
    /// Its operations are in `flow.lock`.
    Openapi,
    /// Its `sql` is a template whose holes are bound, and its rows are in `flow.lock`.
    Sql,
    Toolset,
    /// Its `with` is checked against its tool's parameters.
    ToolInstance,
    /// Its files are read into the program.
    Skill,
    /// The tools that it names must exist.
    Guardrail,
    /// Its `input` is checked against its flow's parameters, and the program lists it.
    Schedule,
}

impl LangItem {
    /// The item that `@lang("mark")` stands for.
    pub(crate) fn marked(mark: &str) -> Option<LangItem> {
        LangItem::deserialize(StrDeserializer::<Error>::new(mark)).ok()
    }

    /// The item that the standard kind of this name is, if any.
    pub fn of(kind: &str) -> Option<LangItem> {
        stdlib::declared(kind)?.lang
    }

    /// The name of its kind.
    pub(crate) fn kind(self) -> &'static str {
        stdlib::all().find(|(_, item)| item.lang == Some(self)).map(|(name, _)| name).unwrap_or_default()
    }
}
