//! What an agent's model is told, beside the user's own words.

use super::Policy;
use crate::args::{AgentFieldsMode as Mode, AgentFieldsRole as Role};
use crate::declared::*;

pub(super) const ANSWER_NOW: &str = "You can call no more tools. Give your final answer now, from what you know.";
pub(super) const MUST_DELEGATE: &str =
    "Do not do the task yourself. Split it into parts, hand each to `delegate`, and then combine the answers.";

const MAY_DELEGATE: &str = "If the task has parts that can be done apart, you may hand them to `delegate`.";
const CHATBOT: &str = "You are a helpful assistant in a conversation. Answer plainly and briefly. \
    If a request is unclear, ask. If you do not know, say so.";
const COPILOT: &str = "You work beside the user on their task. Use your tools to find things out and to act, \
    and do not guess what a tool can tell you. Say what you did, and what is left to do.";

/// The paragraphs of the system prompt. They stay the same from round to round, as caches and signatures need.
pub(super) fn system_prompt(fields: &args::AgentFields, policy: &Policy) -> Res<Vec<String>> {
    let role = fields.role.map(|role| if role == Role::Copilot { COPILOT } else { CHATBOT });
    let mut parts: Vec<String> = role.into_iter().chain(fields.system_prompt).map(str::to_owned).collect();
    for skill in fields.skills {
        let about = skill.doc.as_ref().map(|doc| format!("{doc}\n\n")).unwrap_or_default();
        let args::Skill { instructions, path: _read_by_the_compiler, .. } = args::Skill::read(&skill.fields)?;
        parts.push(format!("# Skill: {}\n\n{about}{}", skill.name, instructions.unwrap_or_default()));
    }
    match fields.mode {
        Mode::Auto => parts.push(MAY_DELEGATE.to_owned()),
        Mode::Subagents => parts.push(MUST_DELEGATE.to_owned()),
        Mode::Single => {}
    }
    let rules: IndexSet<&str> = policy.guardrails().flat_map(|guardrail| guardrail.injected()).collect();
    if !rules.is_empty() {
        parts.push(rules.iter().fold("Follow these rules:".to_owned(), |text, rule| format!("{text}\n- {rule}")));
    }
    Ok(parts)
}

/// The user's turn. `files` are named so that the model can pass them to tools.
pub(super) fn question<'a>(
    context: Option<&str>,
    prompt: &str,
    files: impl Iterator<Item = &'a Arc<FileRef>>,
) -> String {
    let context = context.filter(|context| !context.is_empty());
    let mut text = context.map(|context| format!("<context>\n{context}\n</context>\n\n")).unwrap_or_default() + prompt;
    let names: IndexSet<&str> = files.map(|file| file.name.as_str()).collect();
    if !names.is_empty() {
        text += &format!("\n\nFiles in this conversation: {:?}", Vec::from_iter(names));
    }
    text
}
