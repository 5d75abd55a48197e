//! A worker sends a mail whose attachment came from another machine.

use super::Queue;
use crate::address;
use crate::mail::{project, received};
use crate::support::assert_has;

#[test]
fn a_worker_sends_the_mail_and_the_history_has_no_password() {
    let url = format!("smtps://ann:correct-horse@{}", address("MAILPIT_TLS_SMTP"));
    let queue = Queue::new().with("SMTP_URL", &url).with("SSL_CERT_FILE", &address("MAIL_ROOT"));
    let _worker = queue.worker();
    let id = queue.flow(&project("a.csv"), "run main.flow --id ID --set name=<Ann> --set report=a.csv").output();
    let mail = received("TLS", &id);
    assert_has(mail["HTML"].as_str().unwrap(), "<p>Hello &lt;Ann&gt;</p>");
    assert_eq!(mail["Attachments"][0]["FileName"], "a.csv");
    assert!(!queue.decoded_history().contains("correct-horse"));
}
