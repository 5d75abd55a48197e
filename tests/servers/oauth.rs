//! `flow login` to Gitea in a real Chromium, and a service account's signature as OpenSSL reads it.

use std::io::{BufRead, BufReader};

use serde_json::json;

use crate::gitea;
use crate::server::{Reply, Server};
use crate::support::{FLOW, Process, assert_has};

#[test]
fn gitea_serves_a_flow_after_a_sign_in_in_chromium() {
    let application = json!({ "name": "Flow", "redirect_uris": ["http://127.0.0.1/"], "confidential_client": false });
    let application = gitea::api("POST", "/user/applications/oauth2", Some(application));
    let login = format!(
        r#"resource login: oauth {{
          authorizeUrl: "{url}/login/oauth/authorize"
          tokenUrl: "{url}/login/oauth/access_token"
          clientId: {id}
        }}"#,
        url = gitea::url(),
        id = application["client_id"],
    );
    let project = gitea::project("signed-in", "auth <- login", &login);
    project.flow(&["lock"]).with_code(0);

    let mut waiting = project.start(&["login", "login", "--no-browser"]);
    let address = BufReader::new(waiting.child().stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/servers/page/gitea.js");
    let page = Process::start(project.command("node").args([script, &address])).wait().with_code(0).stdout;
    assert_has(&page, "Flow is signed in");
    waiting.wait().with_code(0);

    // Gitea refuses a spoilt token, so the flow also renews one.
    let mut files = std::fs::read_dir(project.path().join(".flow/logins")).unwrap().map(|entry| entry.unwrap().path());
    let file = files.find(|path| path.extension().is_some_and(|ending| ending == "json")).unwrap();
    let mut stored: serde_json::Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    stored["access"]["value"] = json!("no-longer-valid");
    std::fs::write(&file, stored.to_string()).unwrap();
    gitea::opens_an_issue_attaches_a_file_and_reads_all_pages(&project, "signed-in");
}

#[test]
fn openssl_accepts_the_signature_of_an_rsa_service_account() {
    let server = Server::start(|_| Reply::json(json!({ "access_token": "an-access-token" })));
    let project = server.project("resource google: oauth { serviceAccount: secret(\"KEY\"), scopes: [\"mail\"] }");
    let shell = |script: &str| Process::start(project.command("sh").args(["-ec", script])).wait().with_code(0).stdout;
    let key = shell("openssl genpkey -algorithm RSA | tee key.pem");
    let key = json!({ "client_email": "bot@example.com", "private_key": key, "token_uri": server.url });
    Process::start(project.command(FLOW).args(["login", "google"]).env("KEY", key.to_string())).wait().with_code(0);

    let form = String::from_utf8(server.seen()[0].bytes.to_vec()).unwrap();
    let (message, signature) = form.split_once("assertion=").unwrap().1.rsplit_once('.').unwrap();
    project.write("message", message);
    project.write("signature", format!("{}==", signature.replace('-', "+").replace('_', "/")));
    let verify = "openssl base64 -d -A <signature >raw; openssl dgst -sha256 -prverify key.pem -signature raw message";
    assert_has(&shell(verify), "Verified OK");
}
