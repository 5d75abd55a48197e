//! `smtp.send` against Mailpit, which reads the mail as a recipient's program would.

use serde_json::{Value as Json, json};

use crate::address;
use crate::support::{Ended, FLOW, Process, Project, assert_has};

const SOURCE: &str = r#"
resource mail: smtp { url: secret("SMTP_URL"), from: "Zoë's Shop <shop@example.com>", tls: "required" }

flow main(name: string, report: file) -> string {
  node sent: mail.send {
    to: "Lee, Ann <ann@example.com>"
    bcc: "audit@example.com"
    subject: "Grüße, {{ name }}"
    text: "Hello {{ name }}"
    html: "<p>Hello {{ name }}</p>"
    attachments: [report]
  }

  output: sent.messageId
}"#;
const REPORT: &str = "näme,total\r\nAnn,7\n.\n";

pub fn project(attachment: &str) -> Project {
    let project = Project::new(SOURCE);
    project.write(attachment, REPORT);
    project
}

fn send(url: &str, trusts_root: bool) -> Ended {
    let project = project("März 2026.csv");
    let mut command = project.command(FLOW);
    command.args(["run", "main.flow", "--set", "name=<Ann>\nBcc: x@example.com", "--set", "report=März 2026.csv"]);
    if trusts_root {
        command.env("SSL_CERT_FILE", address("MAIL_ROOT"));
    }
    Process::start(command.env("SMTP_URL", url)).wait()
}

fn get(mode: &str, path: &str) -> Ended {
    let url = format!("{}/api/v1/{path}", address(&format!("MAILPIT_{mode}_WEB")));
    Process::start(Project::new("").command("curl").args(["-fsS", "--noproxy", "*", &url])).wait().with_code(0)
}

pub fn received(mode: &str, message_id: &Json) -> Json {
    let all = get(mode, "messages").json();
    let found = all["messages"].as_array().unwrap().iter().find(|mail| mail["MessageID"] == *message_id).unwrap();
    get(mode, &format!("message/{}", found["ID"].as_str().unwrap())).json()
}

#[test]
fn a_mail_arrives_whole_over_starttls_and_over_tls() {
    for (mode, scheme) in [("STARTTLS", "smtp"), ("TLS", "smtps")] {
        let id =
            send(&format!("{scheme}://ann:correct-horse@{}", address(&format!("MAILPIT_{mode}_SMTP"))), true).output();
        let mail = received(mode, &id);
        assert_eq!(mail["From"], json!({ "Name": "Zoë's Shop", "Address": "shop@example.com" }));
        assert_eq!(mail["To"], json!([{ "Name": "Lee, Ann", "Address": "ann@example.com" }]));
        assert_eq!(mail["Bcc"], json!([{ "Name": "", "Address": "audit@example.com" }]));
        assert_eq!(mail["Subject"], "Grüße, <Ann> Bcc: x@example.com");
        assert_has(mail["Text"].as_str().unwrap(), "Hello <Ann>");
        assert_has(mail["HTML"].as_str().unwrap(), "<p>Hello &lt;Ann&gt;");
        let attachment = &mail["Attachments"][0];
        assert_eq!([&attachment["FileName"], &attachment["ContentType"]], ["März 2026.csv", "text/csv"]);
        let part = format!("message/{}/part/{}", mail["ID"].as_str().unwrap(), attachment["PartID"].as_str().unwrap());
        assert_eq!(get(mode, &part).stdout, REPORT);
    }
}

#[test]
fn a_wrong_password_and_an_unknown_certificate_are_not_worth_a_retry() {
    let server = address("MAILPIT_STARTTLS_SMTP");
    assert_has(&send(&format!("smtp://ann:wrong@{server}"), true).error("CONFIGURATION_ERROR"), "user and password");
    assert_has(&send(&format!("smtp://ann:correct-horse@{server}"), false).error("CONFIGURATION_ERROR"), "certificate");
}
