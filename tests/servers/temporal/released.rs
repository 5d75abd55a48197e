//! What each release left on a cluster still works. See tests/fixtures/README.md.

use std::net::TcpListener;
use std::process::Command;

use super::{Queue, Worker};
use crate::service::client::Served;
use crate::stored::{AFTER, RELEASES, Stored, copy, folder, work_done};
use crate::support::{Process, wait_until};

const DATABASE: &str = "temporal.db";
const STORE: &str = "temporal-store";

/// A development server of its own, on a copy of a release's database.
struct Cluster {
    queue: Queue,
    stored: Stored,
    server: Process,
}

impl Cluster {
    fn of(release: &str) -> Cluster {
        let stored = Stored::of(&format!("{release}/kinds"));
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = stored.project.command("temporal");
        command.env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
        let line = format!("server start-dev --headless --log-level never --ip 127.0.0.1 --port {port}");
        let server = Process::start(command.args(line.split(' ')).args(["--db-filename", DATABASE]));
        let queue = Queue { name: "flow".to_owned(), address: format!("127.0.0.1:{port}"), ..Queue::without_store() };
        let store = stored.project.path().join(STORE);
        std::fs::create_dir_all(&store).unwrap();
        let queue = queue.with("FLOW_TEMPORAL_STORE", store.to_str().unwrap());
        let list = ["workflow", "list", "--address", &queue.address];
        wait_until(|| Command::new("temporal").args(list).output().unwrap().status.success());
        Cluster { queue, stored, server }
    }

    fn worker(&self) -> Worker {
        self.queue.worker_with("worker", &[("HTTP_PROXY", &self.stored.proxy.url), ("NO_PROXY", "127.0.0.1")])
    }

    fn serve(&self) -> Served {
        Served::of(self.queue.prepare(&mut Served::command(&self.stored.project)))
    }

    fn schedules(&self) -> Vec<String> {
        let listed = self.queue.temporal("schedule list").json();
        listed.as_array().unwrap().iter().map(|it| it["scheduleId"].as_str().unwrap().to_owned()).collect()
    }
}

#[test]
fn the_waiting_run_goes_on_and_repeats_no_call() {
    for cluster in RELEASES.map(Cluster::of) {
        let (Cluster { queue, stored, .. }, _worker) = (&cluster, cluster.worker());
        assert_eq!(queue.flow(&stored.project, "show waits --json").output()["status"], "waiting");
        assert_eq!(queue.flow(&stored.project, "approve waits").output(), work_done());
        assert_eq!(stored.proxy.paths(), [AFTER]);
    }
}

#[test]
fn the_schedule_still_starts_its_flow_and_a_server_does_not_double_it() {
    for cluster in RELEASES.map(Cluster::of) {
        let (Cluster { queue, stored, .. }, _worker) = (&cluster, cluster.worker());
        let has_ticked = |times: usize| {
            queue.flow(&stored.project, "runs --json --status succeeded").output().as_array().unwrap().len() == times
        };
        queue.temporal("schedule trigger --schedule-id flow.main.leapDay");
        wait_until(|| has_ticked(1));
        cluster.serve().kill();
        wait_until(|| cluster.schedules().len() == 1);
        queue.temporal(&format!("schedule trigger --schedule-id {}", cluster.schedules()[0]));
        wait_until(|| has_ticked(2));
        assert_eq!(cluster.schedules().len(), 1);
    }
}

#[test]
#[ignore = "not a test: it fills the folder of a new release"]
fn fill() {
    let release = RELEASES[RELEASES.len() - 1];
    let kept = folder(release).join("kinds").join(DATABASE);
    assert!(!kept.exists(), "{} is there already", kept.display());
    let mut cluster = Cluster::of(release);
    let worker = cluster.worker();
    let run = "run main.flow --flow onCluster --set order=A-17 --id waits";
    cluster.queue.flow(&cluster.stored.project, run).with_code(3);
    cluster.serve().kill();
    wait_until(|| cluster.schedules().len() == 1);
    drop(worker);
    cluster.server.signal("TERM");
    cluster.server.wait();
    let database = rusqlite::Connection::open(cluster.stored.project.path().join(DATABASE)).unwrap();
    database.execute("VACUUM INTO ?", [kept.to_str().unwrap()]).unwrap();
    copy(&cluster.stored.project.path().join(STORE), &kept.with_file_name(STORE));
}
