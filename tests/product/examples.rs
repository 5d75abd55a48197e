//! The examples: each passes its own tests offline, and the first one runs on a real model.

use std::path::Path;

use crate::support::{FLOW, Process, Project, assert_has};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");

#[test]
fn every_example_has_tests_that_pass_with_no_key_and_no_model() {
    let files = std::fs::read_dir(EXAMPLES).unwrap().map(|entry| entry.unwrap().path());
    let examples: Vec<_> = files.filter(|path| path.extension().is_some_and(|end| end == "flow")).collect();
    assert!(examples.contains(&Path::new(EXAMPLES).join("triage.flow")));
    let project = Project::new("");
    for example in examples {
        let mut command = project.command(FLOW);
        command.env_clear().env("HF_HOME", project.path()).env("HF_HUB_OFFLINE", "1").arg("test").arg(example);
        // A file with no tests ends with another status.
        assert_has(&Process::start(&mut command).wait().with_code(0).stdout, " passed, 0 failed");
    }
}

#[test]
fn triage_routes_real_messages_with_a_real_model() {
    let (project, triage) = (Project::new(""), format!("{EXAMPLES}/triage.flow"));
    let runs: [(&[&str], _, _, _); 2] = [
        (&[], "negative", "ticket", "charge"),
        (&["--set", "message=Thanks for the quick fix, it works again!"], "positive", "thanks", "fix"),
    ];
    for (arguments, sentiment, second_call, word) in runs {
        let output = project.flow(&[&["run", &triage, "--events", sentiment], arguments].concat()).output();
        assert_eq!(output["sentiment"], sentiment, "{output}");
        assert_has(&output["summary"].as_str().unwrap().to_lowercase(), word);
        assert!(output["draft"].as_str().unwrap().len() > 10, "{output}");
        let events = project.lines(sentiment);
        let started = events.iter().find(|event| event["type"] == "node.started" && event["node"] == second_call);
        assert_has(started.unwrap()["input"]["prompt"].as_str().unwrap(), output["summary"].as_str().unwrap());
    }
}
