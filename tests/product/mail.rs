//! `smtp.send` against a stand-in, for refusals and for what goes over the wire.

use crate::mail_server::MailServer;
use crate::support::{Project, assert_has};

const PASSWORD: &str = "p@ss/word";

fn project(settings: &str, fields: &str) -> Project {
    Project::new(&format!(
        r#"resource mail: smtp {{ url: secret("SMTP_URL"), from: "Shop <shop@example.com>", {settings} }}
        flow main() -> string {{
          node sent: mail.send {{ to: "a@example.com", subject: "Hello", text: "one\n.\r.\r\ntwo", {fields} }}
          output: sent.messageId
        }}
        test "sends": main {{ expect endsWith(output, "@example.com") }}"#
    ))
}

#[test]
fn the_envelope_has_each_recipient_once_and_the_headers_have_no_bcc() {
    let server = MailServer::start(&[]);
    server.run(&project("", r#"cc: "b@bücher.example", bcc: ["hidden@example.com", "a@example.com"]"#)).with_code(0);
    assert_eq!(server.lines("AUTH"), ["AUTH PLAIN AGFubgBwQHNzL3dvcmQ="]);
    assert_eq!(server.lines("MAIL"), ["MAIL FROM:<shop@example.com>"]);
    let recipients = ["a@example.com", "b@xn--bcher-kva.example", "hidden@example.com"];
    assert_eq!(server.lines("RCPT"), recipients.map(|address| format!("RCPT TO:<{address}>")));
    assert_eq!(server.lines("").iter().filter(|line| line.contains("hidden")).count(), 1);
    assert_eq!(server.lines("."), ["..", "..", "."]);
}

#[test]
fn a_temporary_refusal_is_retried_with_the_same_message_id() {
    let server = MailServer::start(&[(".", "451 4.3.0 later")]);
    let project = project("", "retry: { attempts: 2, backoff: 1ms }");
    let id = server.run(&project).output();
    let header = format!("Message-ID: <{}>", id.as_str().unwrap());
    assert_eq!(server.lines("Message-ID"), [header.clone(), header]);
    assert_ne!(server.run(&project).output(), id);
}

#[test]
fn a_lasting_refusal_is_not_retried_and_nobody_gets_the_mail() {
    let cases = [
        ("RCPT TO:<b", "550 5.1.1 no such user", "VALIDATION_ERROR", "the recipient b@example.com: 550 no such user"),
        ("MAIL", "553 not yours", "CONFIGURATION_ERROR", "the sender"),
        ("AUTH", "535 p@ss/word or AGFubgBwQHNzL3dvcmQ= is wrong", "CONFIGURATION_ERROR", "[password] or [password]"),
        ("EHLO", "250-hello\r\n250 SIZE 10", "VALIDATION_ERROR", "takes at most 10"),
    ];
    for (start, reply, error_type, message) in cases {
        let server = MailServer::start(&[(start, reply)]);
        let ended = server.run(&project("", r#"cc: "b@example.com", retry: { attempts: 2, backoff: 1ms }"#));
        assert!(!ended.stdout.contains(PASSWORD) && !ended.stderr.contains(PASSWORD));
        assert_has(&ended.error(error_type), message);
        assert_eq!((server.lines("EHLO").len(), server.lines("DATA").len()), (1, 0));
    }
}

#[test]
fn a_server_without_the_required_tls_gets_no_password() {
    let server = MailServer::start(&[]);
    assert_has(&server.run(&project(r#"tls: "required""#, "")).error("CONFIGURATION_ERROR"), "offers no STARTTLS");
    assert_eq!(server.lines(""), ["EHLO [127.0.0.1]"]);
}

#[test]
fn a_test_sends_mail_only_when_it_is_recorded_with_writes_allowed() {
    let (server, project) = (MailServer::start(&[]), project("", ""));
    server.flow(&project, &["test", "main.flow"]).with_code(1);
    let refused = server.flow(&project, &["test", "main.flow", "--record"]).with_code(1);
    assert_has(&(refused.stdout + &refused.stderr), "would send a mail");
    assert_eq!(server.lines("").len(), 0);
    server.flow(&project, &["test", "main.flow", "--record", "--allow-writes"]).with_code(0);
    server.flow(&project, &["test", "main.flow"]).with_code(0);
    assert_eq!(server.lines("DATA").len(), 1);
}
