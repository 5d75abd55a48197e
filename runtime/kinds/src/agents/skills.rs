//! The tool by which an agent reads the files of its skills. They are in the program, so no disk is within its reach.

use std::sync::Arc;

use flow_ir::{Expr, Param, Resource, Type, Value};
use flow_protocol::FlowError;

use crate::Res;
use crate::model::Fields;

pub(super) const TOOL: &str = "readSkillFile";

/// The skills that have files.
pub(super) struct SkillFiles(Vec<Arc<Resource>>);

fn files(skill: &Resource) -> impl Iterator<Item = (&str, &str)> {
    let files = Fields(&skill.fields).record("files").into_iter().flat_map(|files| files.0.iter());
    files.filter_map(|(path, text)| Some((&**path, text.as_str()?)))
}

impl SkillFiles {
    pub fn of_agent(agent: Fields) -> Option<SkillFiles> {
        let skills: Vec<_> = agent.resources("skills").filter(|skill| files(skill).next().is_some()).cloned().collect();
        (!skills.is_empty()).then_some(SkillFiles(skills))
    }

    pub fn description(&self) -> String {
        format!("Reads a file that a skill's instructions point to. {}", self.listing())
    }

    fn listing(&self) -> String {
        let line = |skill: &Arc<Resource>| {
            format!("\n{}: {:?}", skill.name, Vec::from_iter(files(skill).map(|(path, _)| path)))
        };
        format!("The skills have these:{}", String::from_iter(self.0.iter().map(line)))
    }

    pub fn params() -> Vec<Param> {
        let param = |name: &str, ty, doc: &str| Param { name: name.into(), ty, default: None, doc: Some(doc.into()) };
        let skip = param("skip", Type::Int(None).optional(), "Characters to skip, to read on where a result was cut.");
        vec![
            param("skill", Type::String, "The skill's name."),
            param("path", Type::String, "The file's path in the skill."),
            Param { default: Some(Expr::NULL), ..skip },
        ]
    }

    pub fn read(&self, arguments: Fields) -> Res<Value> {
        let (name, written) = (arguments.string("skill"), arguments.string("path"));
        let path = written.trim_start_matches("./");
        let all = || self.0.iter().filter(|skill| *skill.name == *name).flat_map(|skill| files(skill));
        // Instructions often write `FORMS.md` for `forms.md`.
        let found =
            all().find(|(own, _)| *own == path).or_else(|| all().find(|(own, _)| own.eq_ignore_ascii_case(path)));
        let (_, text) = found.ok_or_else(|| {
            FlowError::validation(format!(
                "There is no text file {written:?} in the skill {name:?}. {}",
                self.listing()
            ))
        })?;
        Ok(Value::string(String::from_iter(text.chars().skip(arguments.number("skip").unwrap_or(0)))))
    }
}
