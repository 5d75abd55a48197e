//! A disk that really is full: a small tmpfs in a mount namespace of the test's own.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::service::client::Served;
use crate::support::{Ended, FLOW, Process, Project, assert_has};

const SOURCE: &str = r#"
flow main(text: string, steps: int = 0, ask: bool = false) -> int {
  node all: for n in range(steps) { concurrency: 500, node t: now {}, output: n }
  node gate: approval { when: ask, message: "Go?" }
  output: len(text)
}"#;

/// Its `.flow` is the disk, for as long as `holder` lives.
struct Disk {
    project: Project,
    holder: u32,
    _process: Process,
}

impl Disk {
    fn new() -> Disk {
        let project = Project::new(SOURCE);
        let script = "mkdir .flow && mount -t tmpfs -o size=24m none .flow && echo mounted && exec sleep 3600";
        let mut process = Process::start(project.command("unshare").args(["-rm", "sh", "-c", script]));
        let mut line = String::new();
        BufReader::new(process.child().stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "mounted\n", "{:?}", process.wait());
        Disk { project, holder: process.child().id(), _process: process }
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.project.command("nsenter");
        command.args([
            "--target",
            &self.holder.to_string(),
            "--user",
            "--mount",
            "--preserve-credentials",
            "--wd",
            FLOW,
        ]);
        command.args(line.split(' ')).env_remove("FLOW_TOKEN");
        command
    }

    fn flow(&self, line: &str) -> Ended {
        Process::start(&mut self.command(line)).wait()
    }

    fn path(&self, name: &str) -> PathBuf {
        PathBuf::from(format!("/proc/{}/cwd/.flow/{name}", self.holder))
    }

    /// Gives the bytes that were free.
    fn fill(&self) -> usize {
        let mut junk = std::fs::File::options().create(true).append(true).open(self.path("junk")).unwrap();
        (0..(24 << 20) / 4096).take_while(|_| junk.write_all(&[1; 4096]).is_ok()).count() * 4096
    }

    fn holds(&self, text: &str) -> bool {
        let read = |name| std::fs::read(self.path(name)).unwrap_or_default();
        ["journal.db", "journal.db-wal"].into_iter().any(|name| String::from_utf8_lossy(&read(name)).contains(text))
    }
}

#[test]
fn a_server_on_a_full_disk_is_unhealthy_until_pruning_makes_room() {
    let disk = Disk::new();
    let served = Served::of(&mut disk.command("serve --listen 127.0.0.1:0"));
    let start = |n: usize| served.post("/flows/main/runs", json!({ "text": format!("private {n} ").repeat(20_000) }));
    assert_eq!(served.get("/health").status, 200);
    assert_has(&(0..200).map(start).find(|run| run.status != 200).unwrap().error(500, "CONFIGURATION_ERROR"), "full");
    served.get("/health").error(503, "UNAVAILABLE");
    disk.flow("prune --older-than 0s").with_code(0);
    assert!(!disk.holds("private"));
    assert_eq!((served.get("/health").status, start(0).status), (200, 200));
    assert!(disk.fill() > 16 << 20);
    served.get("/health").error(503, "UNAVAILABLE");
}

#[test]
fn runs_larger_than_the_reserve_are_pruned_on_a_disk_that_something_else_filled() {
    let disk = Disk::new();
    disk.project.write("large.json", json!({ "text": "private ".repeat(700_000) }).to_string());
    disk.flow("run main.flow --id large --input @large.json").with_code(0);
    disk.flow("run main.flow --id long --set text=private --set steps=40000").with_code(0);
    disk.project.write("kept.json", json!({ "text": "kept ".repeat(200_000), "ask": true }).to_string());
    disk.flow("run main.flow --id waits --input @kept.json").with_code(3);
    for (id, freed) in [("long", 2 << 20), ("large", 4 << 20)] {
        disk.fill();
        assert_has(&disk.flow("runs").with_code(0).stdout, id);
        assert_eq!(disk.flow(&format!("prune {id}")).with_code(0).stdout.trim(), id);
        assert!(disk.fill() > freed);
    }
    assert!(!disk.holds("private"));
    std::fs::remove_file(disk.path("junk")).unwrap();
    assert_eq!(disk.flow("approve waits").output(), 1_000_000);
}
