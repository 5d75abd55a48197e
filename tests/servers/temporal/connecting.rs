//! Addresses, namespaces, TLS and API keys.

use std::net::TcpListener;

use super::Queue;
use crate::address;
use crate::support::{Process, Project, assert_has};

const GATE: &str = r#"flow main() -> string { node gate: approval { message: "?" }, output: gate.decision }"#;

#[test]
fn a_cluster_that_cannot_be_reached_is_an_error() {
    let (project, silent) = (Project::new(GATE), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = silent.local_addr().unwrap().to_string();
    let refusal = |command| project.flow(&[command, "--temporal", &address]).error("CONFIGURATION_ERROR");
    assert_eq!(refusal("runs"), format!("cannot reach Temporal at {address}: no answer in 5 seconds"));
    drop(silent);
    assert_has(&refusal("worker"), "Connection refused");
    assert!(!project.path().join(".flow").exists());
}

#[test]
fn wrong_settings_name_their_cause() {
    let (queue, project) = (Queue::without_store(), Project::new(GATE));
    let cases = [
        ("--temporal-namespace nowhere", r#"has no namespace "nowhere""#),
        ("--temporal-queue a'b", "a task queue's name"),
        ("--temporal-store nowhere", "the store nowhere cannot be used: there is no such folder"),
        ("--temporal-store gs://bucket", "give a folder, or s3://"),
        ("--temporal-tls-ca nowhere.pem", "cannot read nowhere.pem"),
        ("--temporal-tls-cert main.flow", "certificate and client key"),
        ("--temporal-tls", "cannot reach Temporal"),
    ];
    for (flags, cause) in cases {
        assert_has(&queue.flow(&project, &format!("runs {flags}")).error("CONFIGURATION_ERROR"), cause);
    }
    assert_has(&project.flow(&["runs", "--temporal-queue", "a"]).with_code(2).stderr, "--temporal HOST:PORT");
    assert_has(&queue.flow(&project, "run main.flow --no-journal").with_code(2).stderr, "--no-journal");
}

#[test]
fn the_commands_that_are_printed_reach_the_same_namespace() {
    let (queue, project) = (Queue::without_store(), Project::new(GATE));
    let from_variables = [("FLOW_TEMPORAL", ""), ("TEMPORAL_ADDRESS", &queue.address), ("TEMPORAL_NAMESPACE", "other")];
    let _worker = queue.worker_with("worker", &from_variables);
    let flags = ["--temporal", &queue.address, "--temporal-namespace", "other", "--temporal-queue", &queue.name];
    let waiting = project.run(&[&["--id", &queue.name], &flags[..]].concat()).with_code(3).json();
    queue.flow(&project, "show ID").error("NOT_FOUND");
    let approve: Vec<&str> = waiting["requests"][0]["approve"].as_str().unwrap().split(' ').collect();
    assert_eq!(project.flow(&approve[1..]).output(), "approved");
}

#[test]
fn tls_with_a_client_certificate_and_an_api_key() {
    let (project, folder, key) = (Project::new(GATE), address("PROXY_FOLDER"), address("PROXY_KEY"));
    let queue = Queue { address: address("PROXY_URL"), ..Queue::without_store() };
    let [root, certificate, private] = ["root.pem", "client.pem", "client.key"].map(|name| format!("{folder}/{name}"));
    let variables = [
        ("TEMPORAL_TLS_SERVER_CA_CERT_PATH", &*root),
        ("TEMPORAL_TLS_SERVER_NAME", "server.test"),
        ("TEMPORAL_TLS_CLIENT_CERT_PATH", &certificate),
        ("TEMPORAL_TLS_CLIENT_KEY_PATH", &private),
        ("TEMPORAL_API_KEY", &key),
    ];
    let _worker = queue.worker_with("worker", &variables);
    let (trust, name) = (format!("--temporal-tls-ca {root}"), "--temporal-tls-name server.test");
    let (identity, api_key) = (
        format!("--temporal-tls-cert {certificate} --temporal-tls-key {private}"),
        format!("--temporal-api-key {key}"),
    );

    let waiting =
        queue.flow(&project, &format!("run main.flow --id ID {trust} {name} {identity} {api_key}")).with_code(3);
    assert!(!waiting.stdout.contains(&key) && !waiting.stderr.contains(&key));
    assert_eq!(Process::start(queue.command(&project, "approve ID").envs(variables)).wait().output(), "approved");

    let refusal = |flags: String| queue.flow(&project, &format!("runs {flags}")).error("CONFIGURATION_ERROR");
    assert_has(&refusal(format!("{trust} {name} {identity} --temporal-api-key wrong")), "denied access");
    assert_has(&refusal(format!("{name} {identity} {api_key}")), "UnknownIssuer");
    assert_has(&refusal(format!("{trust} {identity} {api_key}")), "not valid for name");
    assert_has(&refusal(format!("{trust} {name} {api_key}")), "400");
}
