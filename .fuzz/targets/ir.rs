//! An edited IR file is refused. With its checksum made right again, it is refused or else is safe to use.
#![no_main]

mod edit;
mod machine;

use std::sync::Arc;

use flow_graph::Diagram;
use flow_ir::{IR_VERSION, Program};
use libfuzzer_sys::fuzzer_mutate;
use rand::prelude::*;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let as_given = Program::from_json(text);
    let Ok(file) = serde_json::from_str::<Json>(text) else { return };
    let json = file["program"].to_string();
    let checksum = const_hex::encode(Sha256::digest(&json));
    let resealed = Program::from_json(&format!(r#"{{"flowIr":{IR_VERSION},"sha256":"{checksum}","program":{json}}}"#));
    assert!(as_given.is_err() || file["sha256"] == checksum, "an edit went unnoticed");
    if let Ok(program) = resealed {
        use_fully(Arc::new(program), text.len());
    }
});

// Changes to bytes seldom leave valid JSON, so most changes are made to the tree.
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = StdRng::seed_from_u64(seed.into());
    if let Ok(mut file) = serde_json::from_slice::<Json>(&data[..size])
        && random.random_bool(0.9)
    {
        edit::edit(&mut file, &mut random);
        let edited = file.to_string();
        if edited.len() <= max_size {
            data[..edited.len()].copy_from_slice(edited.as_bytes());
            return edited.len();
        }
    }
    fuzzer_mutate(data, size, max_size)
});

fn use_fully(program: Arc<Program>, choice: usize) {
    assert_eq!(Program::from_json(&program.to_json()).expect("what loaded loads again"), *program);
    for key in &program.entries {
        let flow = &program.flows[key];
        program.variables(key);
        flow_reply::parameters_schema(&flow.signature.params, &program);
        let diagram = Diagram::of(&program, flow);
        [Diagram::svg, Diagram::mermaid, Diagram::dot][choice % 3](&diagram);
    }
    for schedule in &program.schedules {
        drop(flow_machine::schedule_input(&program, schedule, |_| None));
    }
    for error in machine::run_flows(&program, choice) {
        let is_unsound = ["holds an unknown", "holds the unknown", "holds a cycle", "needs its own value"];
        assert!(!is_unsound.iter().any(|words| error.message.contains(words)), "the loader missed this: {error}");
    }
}
