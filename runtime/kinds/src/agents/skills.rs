//! The tool by which an agent reads the files of its skills. They are in the program, so no disk is within its reach.

use flow_ir::Param;

use crate::declared::*;

pub(super) const TOOL: &str = "readSkillFile";

/// The name and the files of each skill that has any.
pub(super) struct SkillFiles<'a>(Vec<(&'a str, Map<'a, &'a str>)>);

impl<'a> SkillFiles<'a> {
    pub fn of_agent(agent: &args::AgentFields<'a>) -> Res<Option<SkillFiles<'a>>> {
        let mut skills = Vec::new();
        for skill in agent.skills {
            let files = args::Skill::read(&skill.fields)?.files;
            skills.extend((!files.is_empty()).then_some((&*skill.name, files)));
        }
        Ok((!skills.is_empty()).then_some(SkillFiles(skills)))
    }

    pub fn description(&self) -> String {
        format!("Reads a file that a skill's instructions point to. {}", self.listing())
    }

    fn listing(&self) -> String {
        let lines = self.0.iter().map(|(name, files)| format!("\n{name}: {:?}", Vec::from_iter(files.record().keys())));
        format!("The skills have these:{}", String::from_iter(lines))
    }

    pub fn params() -> Vec<Param> {
        vec![
            param("skill", Type::String, "The skill's name."),
            param("path", Type::String, "The file's path in the skill."),
            optional_param("skip", Type::Int(None), "Characters to skip, to read on where a result was cut."),
        ]
    }

    pub fn read(&self, arguments: &Record) -> Res<Value> {
        let (name, written): (&str, &str) = (field(arguments, "skill")?, field(arguments, "path")?);
        let skip = field::<Option<i64>>(arguments, "skip")?.map_or(0, |skip| skip.max(0) as usize);
        let path = written.trim_start_matches("./");
        let all = || self.0.iter().filter(|(own, _)| *own == name).flat_map(|(_, files)| files.iter());
        // Instructions often write `FORMS.md` for `forms.md`.
        let found =
            all().find(|(own, _)| ***own == *path).or_else(|| all().find(|(own, _)| own.eq_ignore_ascii_case(path)));
        let (_, text) = found.ok_or_else(|| {
            FlowError::validation(format!(
                "There is no text file {written:?} in the skill {name:?}. {}",
                self.listing()
            ))
        })?;
        Ok(Value::string(String::from_iter(text.chars().skip(skip))))
    }
}
