//! What `webAgent` refuses before it starts a browser or calls its model.

use crate::server::Server;
use crate::support::{Ended, FLOW, Process, assert_has};

/// With nothing on `PATH` but the project's folder, which has empty files with these names.
fn run(fields: &str, programs: &[&str], variables: &[(&str, &str)]) -> Ended {
    let server = Server::echo();
    let project = server.project(&format!("flow main() {{ node n: webAgent {{ ai <- ai, task: \"a\", {fields} }} }}"));
    programs.iter().for_each(|name| project.write(name, ""));
    let mut command = project.command(FLOW);
    command.args(["run", "main.flow"]).env_clear().env("PATH", project.path()).envs(variables.iter().copied());
    let ended = Process::start(&mut command).wait();
    assert_eq!(server.paths(), [""; 0]);
    ended
}

#[test]
#[cfg(target_os = "linux")]
fn it_names_each_program_that_is_missing() {
    let advice = ["Install Node.js", "npm install -g @playwright/mcp", "Install Chromium"];
    for (programs, expected) in [
        (&[][..], [true, true, true]),
        (&["playwright-mcp", "chromium"], [true, false, false]),
        (&["node", "google-chrome"], [false, true, false]),
        (&["node", "node_modules/.bin/playwright-mcp"], [false, false, true]),
    ] {
        let message = run("", programs, &[]).error("CONFIGURATION_ERROR");
        assert_eq!(advice.map(|advice| message.contains(advice)), expected, "{message}");
    }
    let settings = [("FLOW_BROWSER", "./absent"), ("FLOW_PLAYWRIGHT_MCP", "./server")];
    let message = run("", &["node", "chromium", "server"], &settings).error("CONFIGURATION_ERROR");
    assert!(message.ends_with("its browser. FLOW_BROWSER names `./absent`, which does not exist."), "{message}");
}

#[test]
fn a_host_that_is_no_host_and_a_start_outside_the_hosts_are_refused() {
    for entry in
        ["https://a.test", "a.test/path", "a.test, EXCLUDE *", "a,b", "*", "*.", "a*.test", "a:port", "", "*.a:1"]
    {
        let message = run(&format!("allowedHosts: [\"{entry}\"]"), &[], &[]).error("VALIDATION_ERROR");
        assert_has(&message, "Write a host alone");
    }
    // With no browser installed, a URL that is allowed gets as far as saying so.
    let hosts = r#"allowedHosts: ["A.test", "*.b.test", "c.test:8080", "bücher.test", "[::1]"]"#;
    let allowed = ["a.test:1/x", "x.y.b.test", "c.test:8080", "xn--bcher-kva.test", "[::1]:1"];
    let refused = ["x.a.test", "b.test", "xb.test", "c.test", "a.test@d.test", "a.test.d.test"];
    for (urls, error_type) in [(&allowed[..], "CONFIGURATION_ERROR"), (&refused, "VALIDATION_ERROR")] {
        for url in urls {
            run(&format!("{hosts}, startUrl: \"http://{url}\""), &[], &[]).error(error_type);
        }
    }
    assert_has(&format!("{:?}", run("allowedHosts: []", &[], &[])), "`allowedHosts` is empty");
}
