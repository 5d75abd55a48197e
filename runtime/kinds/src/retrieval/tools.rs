//! The tools that an agent gets with its `knowledge` and its blackboards. No argument can name a collection or a scope.

use flow_ir::Param;

use super::{distinct, search};
use crate::declared::*;
use crate::values::blackboard;

/// The tools' parameters.
const QUERY: &str = "query";
const SECTION: &str = "section";
const KEY: &str = "key";
const VALUE: &str = "value";

pub(crate) enum MemoryTool<'a> {
    Search(&'a args::AgentFields<'a>),
    Read(&'a Arc<Resource>),
    Write(&'a Arc<Resource>),
}

#[derive(Default)]
pub(crate) struct MemoryOutput {
    pub json: Json,
    /// The text for a model, where that is not the JSON's own.
    pub text: Option<String>,
    /// Each after its position in `text`.
    pub passages: Vec<(usize, results::Passage)>,
}

impl<'a> MemoryTool<'a> {
    /// Each with its name. Where an agent has several blackboards, the names of their tools end in theirs.
    pub fn of_agent(agent: &'a args::AgentFields<'a>) -> Vec<(String, Self)> {
        let search = (!agent.knowledge.is_empty()).then_some(MemoryTool::Search(agent));
        let boards = Vec::from_iter(distinct(agent).filter(|memory| &*memory.kind == args::Blackboard::KIND));
        let on_boards = boards.iter().flat_map(|&board| [MemoryTool::Read(board), MemoryTool::Write(board)]);
        let named = |tool: Self| match &tool {
            MemoryTool::Read(board) | MemoryTool::Write(board) if boards.len() > 1 => {
                (format!("{}_{}", tool.kind(), board.name), tool)
            }
            _ => (tool.kind().to_owned(), tool),
        };
        search.into_iter().chain(on_boards).map(named).collect()
    }

    /// What a guardrail knows it as.
    pub fn kind(&self) -> &'static str {
        match self {
            MemoryTool::Search(_) => "searchKnowledge",
            MemoryTool::Read(_) => "readBlackboard",
            MemoryTool::Write(_) => "writeBlackboard",
        }
    }

    /// It ends in the doc comments of its memories.
    pub fn description(&self) -> String {
        let (own, memories) = match self {
            MemoryTool::Search(agent) => (
                "Searches the knowledge base, and gives the best passages with their sources.",
                Vec::from_iter(agent.knowledge),
            ),
            MemoryTool::Read(board) => ("Gives the latest values on a blackboard that others share.", vec![*board]),
            MemoryTool::Write(board) => ("Puts a value on a blackboard, for others to read.", vec![*board]),
        };
        let docs = memories.into_iter().filter_map(|memory| memory.doc.as_deref());
        Vec::from_iter([own].into_iter().chain(docs)).join("\n")
    }

    pub fn params(&self) -> Vec<Param> {
        match self {
            MemoryTool::Search(_) => vec![param(QUERY, Type::String, "What to look for.")],
            MemoryTool::Read(_) => vec![
                optional_param(SECTION, Type::String, "Only this section."),
                optional_param(KEY, Type::String, "Only this key."),
            ],
            MemoryTool::Write(board) => vec![
                param(SECTION, Type::String, "A group of values."),
                param(KEY, Type::String, "The value's name in its section."),
                param(VALUE, board.type_argument.clone().unwrap_or(Type::Json), "Replaces any that is there."),
            ],
        }
    }

    pub async fn call(&self, cx: &Cx, arguments: &Record) -> Res<MemoryOutput> {
        match self {
            MemoryTool::Search(agent) => {
                let knowledge = Vec::from_iter(agent.knowledge);
                let passages = search::for_agent(cx, agent, knowledge, field(arguments, QUERY)?).await?;
                let text =
                    if passages.is_empty() { "Nothing was found.".to_owned() } else { search::render(&passages) };
                let json = passages.iter().map(|hit| hit.passage().to_value().to_json()).collect();
                Ok(MemoryOutput { json, text: Some(text), passages: search::placed(&passages) })
            }
            MemoryTool::Read(board) => {
                let found = blackboard::latest(cx, board, field(arguments, SECTION)?, field(arguments, KEY)?).await?;
                let json = found.into_iter().rev().map(|found| found.entry.data).collect();
                Ok(MemoryOutput { json, ..MemoryOutput::default() })
            }
            MemoryTool::Write(board) => {
                let value = field::<&Value>(arguments, VALUE)?.to_json();
                blackboard::write(cx, board, field(arguments, SECTION)?, field(arguments, KEY)?, value).await?;
                Ok(MemoryOutput { json: json!("Written."), ..MemoryOutput::default() })
            }
        }
    }
}
