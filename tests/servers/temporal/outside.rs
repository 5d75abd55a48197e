//! Logins, operations, programs, documents and mail as activities.

use super::Queue;
use crate::outside_world::{Outside, assert_no_secret};
use crate::support::assert_has;

#[test]
fn a_worker_reaches_each_outside_system_with_its_own_secrets() {
    let (queue, outside) = (Queue::new(), Outside::new());
    let _worker = queue.worker_with("worker", &outside.variables());
    assert_eq!(queue.flow(&outside.project, "run main.flow --id ID").output(), "Seen");
    assert_eq!(outside.writes(), (1, 1));
    assert_no_secret(&queue.flow(&outside.project, "show ID --json").output().to_string());
    let history = queue.decoded_history();
    assert_has(&history, "ann@example.com");
    assert_no_secret(&history);

    let refusal = queue.flow(&outside.project, "run main.flow --flow count").error("CONFIGURATION_ERROR");
    assert_has(&refusal, "for `query` and `execute`, use postgres");
}
