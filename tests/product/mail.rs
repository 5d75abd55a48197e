//! `smtp.send` against a stand-in, for refusals and for what goes over the wire.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use crate::support::{Ended, FLOW, Process, Project, assert_has};

const PASSWORD: &str = "p@ss/word";

struct MailServer {
    url: String,
    /// Every line of every connection.
    heard: Arc<Mutex<Vec<String>>>,
}

impl MailServer {
    /// Each of `refusals` answers the next line that begins so, once. The end of a mail is the line `.`.
    fn start(refusals: &[(&'static str, &'static str)]) -> MailServer {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("smtp://ann:p%40ss%2Fword@{}", listener.local_addr().unwrap());
        let (heard, mut refusals) = (Arc::<Mutex<Vec<String>>>::default(), refusals.to_vec());
        let server = MailServer { url, heard: heard.clone() };
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok) {
                _ = stream.write_all(b"220 ready\r\n");
                let mut in_mail = false;
                for line in BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok) {
                    heard.lock().unwrap().push(line.clone());
                    if in_mail && line != "." {
                        continue;
                    }
                    in_mail = line == "DATA";
                    let reply = match refusals.iter().position(|(start, _)| line.starts_with(start)) {
                        Some(index) => refusals.remove(index).1,
                        None if line.starts_with("EHLO") => "250-hello\r\n250 AUTH PLAIN",
                        None if line.starts_with("AUTH") => "235 welcome",
                        None if in_mail => "354 go on",
                        None => "250 fine",
                    };
                    _ = stream.write_all(format!("{reply}\r\n").as_bytes());
                }
            }
        });
        server
    }

    fn lines(&self, start: &str) -> Vec<String> {
        self.heard.lock().unwrap().iter().filter(|line| line.starts_with(start)).cloned().collect()
    }

    fn flow(&self, project: &Project, arguments: &[&str]) -> Ended {
        Process::start(project.command(FLOW).args(arguments).env("SMTP_URL", &self.url)).wait()
    }

    fn run(&self, project: &Project) -> Ended {
        self.flow(project, &["run", "main.flow"])
    }
}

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
