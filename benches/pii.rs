//! Precision, recall and speed of the pattern detector, beside Presidio's.
//!
//! `PRESIDIO_PYTHON=… cargo bench --workspace --bench pii [-- SEED [DOCUMENTS]]`, with a Python that has
//! `pii/requirements.txt` and spaCy's `en_core_web_sm`. `pii/compare.py` calls this program back with `--detect`.

use std::process::{Command, ExitCode};
use std::time::Instant;

use flow_pii::{Finder, Options};
use serde_json::json;

const SHARED_TYPES: &str = "email phone card ssn iban ip mac crypto passport url";
/// As `detectPii` has them by default.
const REGIONS: &str = "US CA GB DE FR ES IT NL IN BR AU JP";
const THRESHOLD: f64 = 0.5;

/// Reads a JSON list of texts, and writes the hits and the time of the best of three passes.
fn detect() {
    let texts: Vec<String> = serde_json::from_reader(std::io::stdin().lock()).unwrap();
    let words = |text: &str| text.split(' ').map(str::to_owned).collect();
    let (types, regions) = (Some(words(SHARED_TYPES)), words(REGIONS));
    let options = Options { uses_patterns: true, types, regions, threshold: THRESHOLD, ..Options::default() };
    let finder = Finder::new(options).unwrap();
    let pass = || {
        let start = Instant::now();
        let found: Vec<_> = texts.iter().map(|text| finder.find(text, &[]).unwrap().findings).collect();
        (start.elapsed().as_secs_f64(), found)
    };
    let (first, found) = pass();
    let seconds = (0..3).map(|_| pass().0).fold(f64::MAX, f64::min);
    let hits = texts.iter().zip(found).map(|(text, found)| {
        let at = |byte| text[..byte].chars().count();
        Vec::from_iter(found.iter().map(|hit| json!([hit.name, at(hit.span.start), at(hit.span.end), hit.confidence])))
    });
    println!("{}", json!({ "hits": Vec::from_iter(hits), "seconds": seconds, "loading": first - seconds }));
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if arguments == ["--detect"] {
        detect();
        return ExitCode::SUCCESS;
    }
    let python = std::env::var("PRESIDIO_PYTHON").expect("PRESIDIO_PYTHON names a Python that has Presidio");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../benches/pii/compare.py");
    let status =
        Command::new(python).args(["-B", script]).arg(std::env::current_exe().unwrap()).args(arguments).status();
    if status.unwrap().success() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
