//! The OAuth client scenarios of MCP's conformance suite. curl stands for the person's browser.
//!
//! It leaves out the extensions that Flow lacks: DPoP, workload identity and enterprise-managed authorization.

use crate::conformance::{MODERN, OLDER, run};
use crate::support::Project;

const PLAIN: &str = r#"resource server: mcp { url: secret("URL") }"#;
const LOGIN: &str = r#""$FLOW" login server"#;
const USE: &str = r#""$FLOW" lock && "$FLOW" run main.flow"#;

/// `client` runs with the scenario's context in `ID`, `SECRET` and `KEY`.
#[track_caller]
fn check(scenario: &str, revision: &str, resources: &str, client: &str) {
    let main = "flow main() -> string {\nnode call: server.\"test-tool\" {}\noutput: call.text\n}";
    let project = Project::new(&format!("{resources}\n{main}"));
    project.write("browser", "#!/bin/sh\nexec curl -sL \"$1\"\n");
    let context = r#"field() { [ -z "$MCP_CONFORMANCE_CONTEXT" ] || node -p "JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT).$1"; }
        export ID="$(field client_id)" SECRET="$(field client_secret)" KEY="$(field private_key_pem)" BROWSER=./browser
        chmod +x browser"#;
    project.write("client.sh", format!("{context}\n{client}\n"));
    run(&project, &format!("auth/{scenario}"), revision, "sh client.sh");
}

#[track_caller]
fn signs_in(scenario: &str, revision: &str) {
    check(scenario, revision, PLAIN, &format!("{LOGIN} && {USE}"));
}

fn with_client(fields: &str) -> String {
    format!("resource login: oauth {{ {fields} }}\nresource server: mcp {{ url: secret(\"URL\"), auth <- login }}")
}

#[test]
fn discovery() {
    signs_in("metadata-default", OLDER);
    for scenario in ["metadata-default", "metadata-var1", "metadata-var2", "metadata-var3"] {
        signs_in(scenario, MODERN);
    }
    for scenario in ["2025-03-26-oauth-metadata-backcompat", "2025-03-26-oauth-endpoint-fallback"] {
        signs_in(scenario, "2025-03-26");
    }
}

#[test]
fn scopes() {
    for scenario in ["scope-from-www-authenticate", "scope-from-scopes-supported", "scope-omitted-when-undefined"] {
        signs_in(scenario, MODERN);
    }
    signs_in("offline-access-scope", MODERN);
    signs_in("offline-access-not-supported", MODERN);
}

/// The person does as an error says.
#[test]
fn a_second_sign_in() {
    let client = format!("{LOGIN} && ({USE}) 2>&1 | grep 'flow login server' && {LOGIN} && {USE}");
    for scenario in ["scope-step-up", "authorization-server-migration", "scope-retry-limit"] {
        check(scenario, MODERN, PLAIN, &client);
    }
}

#[test]
fn clients() {
    for method in ["basic", "post", "none"] {
        signs_in(&format!("token-endpoint-auth-{method}"), MODERN);
    }
    let by_url = with_client(r#"clientId: "https://conformance-test.local/client-metadata.json""#);
    check("basic-cimd", MODERN, &by_url, &format!("{LOGIN} && {USE}"));
    let by_secret = with_client(r#"clientId: env("ID"), clientSecret: secret("SECRET")"#);
    check("pre-registration", MODERN, &by_secret, &format!("\"$FLOW\" login login && {USE}"));
    check("client-credentials-basic", MODERN, &by_secret, USE);
    check("client-credentials-jwt", MODERN, &with_client(r#"clientId: env("ID"), privateKey: secret("KEY")"#), USE);
}

#[test]
fn issuers_and_resources() {
    signs_in("iss-supported", MODERN);
    signs_in("iss-not-advertised", MODERN);
    for scenario in ["supported-missing", "wrong-issuer", "unexpected", "normalized"] {
        check(&format!("iss-{scenario}"), MODERN, PLAIN, LOGIN);
    }
    check("metadata-issuer-mismatch", MODERN, PLAIN, LOGIN);
    check("resource-mismatch", MODERN, PLAIN, LOGIN);
}
