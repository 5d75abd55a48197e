//! The files of a skill, as an agent reads them. tests/product has the folders on a disk.

use serde_json::json;

use super::script::*;

const SKILL: &str = r#"resource refunds: skill {
  instructions: "See rules.md."
  files: { "rules.md": "Never on a Sunday.", "long.md": join(["é" for i in range(250)], "") + "end" }
}
resource tone: skill { instructions: "Be kind." }
resource g: guardrail { allowedTools: ["echo"] }"#;

#[test]
fn an_agent_reads_the_files_of_its_skills_and_no_others() {
    let read = |path: &str| json!({ "skill": "refunds", "path": path }).to_string();
    let asked = ["./Rules.md", "../main.flow"].map(read);
    let run = agent(SKILL, "skills <- [tone, refunds], tools <- [echo], guardrails <- [g]")
        .script([calls(&[("readSkillFile", &asked[0]), ("readSkillFile", &asked[1])]), says("ok")]);
    assert_has(&run.asked()[0].tools[1].description, r#"refunds: ["rules.md", "long.md"]"#);
    assert_eq!(run.said(1)[2], "Never on a Sunday.");
    assert_has(run.last_said(1), r#"Error: There is no text file "../main.flow""#);
    assert_eq!(agent(SKILL, "skills <- [tone]").script([says("ok")]).offered(0), [""; 0]);
}

#[test]
fn a_long_file_is_read_on_from_where_it_was_cut() {
    let run = agent(SKILL, "skills <- [refunds], maxToolResultChars: 200").script([
        call("readSkillFile", r#"{"skill":"refunds","path":"long.md"}"#),
        call("readSkillFile", r#"{"skill":"refunds","path":"long.md","skip":200}"#),
        says("ok"),
    ]);
    assert_has(run.last_said(1), "the limit is 200");
    assert_eq!(run.last_said(2), "é".repeat(50) + "end");
}
