//! What each build compiles, by `cargo tree`.

use std::collections::BTreeSet;
use std::process::Command;

/// Each crate as its name and version, with those of build scripts.
fn crates(flags: &[&str]) -> BTreeSet<String> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(env!("CARGO_MANIFEST_DIR"));
    cargo.args(["tree", "--locked", "--edges", "normal,build", "--prefix", "none"]).args(flags);
    let output = cargo.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(|line| line.trim_end_matches(" (*)").to_owned()).collect()
}

fn among<'n>(crates: &BTreeSet<String>, names: &[&'n str]) -> Vec<&'n str> {
    let is_built = |name: &&str| crates.iter().any(|line| line.split(' ').next() == Some(*name));
    names.iter().copied().filter(is_built).collect()
}

const NONE: [&str; 0] = [];

#[test]
fn the_light_build_has_few_crates_and_no_runtime() {
    let light = crates(&["--no-default-features"]);
    assert!(light.len() <= 260, "{} crates: {light:#?}", light.len());
    assert_eq!(among(&light, &["flow-lsp", "flow-machine", "flow-effects", "rusqlite", "reqwest"]), ["flow-lsp"]);
}

#[test]
fn the_default_build_has_what_runs_on_one_machine() {
    let (default, full) = (crates(&[]), crates(&["--all-features"]));
    let included = ["flow-local", "flow-server", "tokio-postgres"];
    let opt_in = ["flow-temporal", "mongodb", "neo4rs"];
    assert_eq!(among(&default, &included), included);
    assert_eq!(among(&default, &opt_in), NONE);
    assert_eq!(among(&full, &opt_in), opt_in);
}

#[test]
fn a_program_that_embeds_flow_builds_no_command_line_or_server() {
    let embedded = crates(&["--package", "flow", "--all-features"]);
    let others = ["flow-engine", "clap", "flow-cli", "flow-lsp", "tower-lsp-server", "flow-server", "axum"];
    assert_eq!(among(&embedded, &others), ["flow-engine"]);
}
