//! Schedules: their times, the scheduler on a given clock, and `flow serve` on the real one.

use std::sync::Arc;

use flow_effects::Effects;
use flow_engine::{Embedded, Filter, Loaded, Service};
use flow_machine::Decision;
use flow_server::{Scheduler, Timetable};
use jiff::Timestamp;
use serde_json::{Value as Json, json};

use crate::serve::client::Served;
use crate::server::Server;
use crate::support::{Project, wait_until};

fn at(time: &str) -> i64 {
    time.parse::<Timestamp>().unwrap().as_second()
}

#[test]
fn each_time_ticks_once_when_the_clocks_change() {
    const YORK: &str = "America/New_York";
    // In 2026, New York skips 02:00 to 03:00 on 8 March, and has 01:00 to 02:00 twice on 1 November.
    let cases: [(&str, &str, &[&str]); 9] = [
        ("30 2 * * *", YORK, &["2026-03-07T02:30-05", "2026-03-08T03:00-04", "2026-03-09T02:30-04"]),
        ("30 1 * * *", YORK, &["2026-10-31T01:30-04", "2026-11-01T01:30-04", "2026-11-02T01:30-05"]),
        ("30 1,2 * * *", YORK, &["2026-03-08T01:30-05", "2026-03-08T03:00-04", "2026-03-09T01:30-04"]),
        ("30 1,2 * * *", YORK, &["2026-11-01T01:30-04", "2026-11-01T02:30-05", "2026-11-02T01:30-05"]),
        ("0 * * * *", YORK, &["2026-03-08T01:00-05", "2026-03-08T03:00-04", "2026-03-08T04:00-04"]),
        ("0 * * * *", YORK, &["2026-11-01T01:00-04", "2026-11-01T01:00-05", "2026-11-01T02:00-05"]),
        ("0 0 * * *", "America/Santiago", &["2026-09-05T00:00-04", "2026-09-06T01:00-03", "2026-09-07T00:00-03"]),
        (
            "15 2 * * *",
            "Australia/Lord_Howe",
            &["2026-10-03T02:15+10:30", "2026-10-04T02:30+11", "2026-10-05T02:15+11"],
        ),
        (
            "0 9 13 * FRI",
            "Asia/Kolkata",
            &["2026-01-09T09:00+05:30", "2026-01-13T09:00+05:30", "2026-01-16T09:00+05:30"],
        ),
    ];
    for (cron, zone, ticks) in cases {
        let timetable = Timetable::new(cron, zone).unwrap();
        for pair in ticks.windows(2) {
            let (tick, next) = (at(pair[0]), at(pair[1]));
            // A server may start at any time in between.
            for now in (tick..next.min(tick + 7200)).step_by(900).chain([tick + 1, next - 1]) {
                let found = (timetable.latest(now), timetable.after(now));
                assert_eq!(found, (Some(tick), Some(next)), "{cron} at {}", Timestamp::from_second(now).unwrap());
            }
        }
    }
}

/// The real engine, in a folder of its own.
struct Home {
    folder: tempfile::TempDir,
    service: Arc<dyn Service>,
}

const QUICK: &str = "flow job(n: float, word: string = \"hi\") -> string { output: \"{{ word }} {{ n }}\" }";
const GATED: &str = "flow job(n: float) { node gate: approval { message: \"{{ n }}?\" } }";

fn file(flow: &str, cron: &str) -> Loaded {
    let schedule = format!("resource beat: schedule {{ cron: \"{cron}\", run <- job, input: {{ n: len([1, 2]) }} }}");
    let program = flow_compiler::compile_source(&format!("{flow}\n{schedule}")).unwrap();
    Loaded { program: Arc::new(program), source: "main.flow".to_owned() }
}

/// On one day, in UTC.
fn clock(time: &str) -> i64 {
    at(&format!("2026-05-04T{time}Z"))
}

impl Home {
    async fn new(max_runs: usize) -> Home {
        let folder = tempfile::tempdir().unwrap();
        let engine = Embedded::new(folder.path(), Effects::from_env(folder.path()), max_runs, |text| panic!("{text}"));
        let service = Arc::new(engine.unwrap());
        service.open(Arc::new(|_| ())).await.unwrap();
        Home { service, folder }
    }

    /// As a server that has just started.
    async fn scheduler(&self, file: &Loaded, time: &str) -> Scheduler {
        let mut scheduler = Scheduler::new(self.service.clone(), self.folder.path().to_owned());
        scheduler.load(std::slice::from_ref(file), clock(time)).await;
        scheduler
    }

    /// Oldest first, once all have ended or wait.
    async fn ids(&self) -> Vec<String> {
        let runs = self.service.list(Filter { statuses: Vec::new(), flow: None, before: None, limit: 100 }).await;
        let ids: Vec<String> = runs.unwrap().into_iter().rev().map(|run| run.id).collect();
        for id in &ids {
            self.service.settled(id).await.unwrap();
        }
        ids
    }

    /// The hour and minute of each tick that has a run.
    async fn ticks(&self) -> Vec<String> {
        self.ids().await.iter().map(|id| id["20260504T".len()..][..4].to_owned()).collect()
    }

    fn bookmark(&self) -> std::path::PathBuf {
        self.folder.path().join("schedules").read_dir().unwrap().next().unwrap().unwrap().path()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn ticks_run_once_across_restarts_and_missed_ones_give_one_run() {
    let (home, file) = (Home::new(10).await, file(QUICK, "0 * * * *"));
    let mut scheduler = home.scheduler(&file, "08:10").await;
    assert_eq!(scheduler.advance(clock("08:59:59")).await, Some(clock("09:00")));
    assert!(home.ticks().await.is_empty());
    let before_the_tick = std::fs::read(home.bookmark()).unwrap();
    assert_eq!(scheduler.advance(clock("09:00")).await, Some(clock("10:00")));
    let first = home.ids().await.remove(0);
    assert_eq!(home.service.state(&first).await.unwrap().result.unwrap().unwrap().to_json(), "hi 2");

    // A restart, a crash that lost the bookmark's last change, and a clock that was set back.
    home.scheduler(&file, "09:00").await.advance(clock("09:00")).await;
    std::fs::write(home.bookmark(), before_the_tick).unwrap();
    home.scheduler(&file, "09:01").await.advance(clock("09:01")).await;
    home.scheduler(&file, "07:30").await.advance(clock("08:00")).await;
    assert_eq!(home.ticks().await, ["0900"]);

    let mut scheduler = home.scheduler(&file, "14:20").await;
    for time in ["14:20", "14:21", "15:00"] {
        scheduler.advance(clock(time)).await;
        home.ids().await;
    }
    assert_eq!(home.ticks().await, ["0900", "1400", "1500"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tick_is_skipped_while_the_last_run_has_not_ended() {
    let (home, file) = (Home::new(10).await, file(GATED, "0 * * * *"));
    let mut scheduler = home.scheduler(&file, "08:10").await;
    scheduler.advance(clock("09:00")).await;
    scheduler.advance(clock("10:00")).await;
    let mut scheduler = home.scheduler(&file, "10:30").await;
    scheduler.advance(clock("11:00")).await;
    assert_eq!(home.ticks().await, ["0900"]);

    let decision = Decision { approved: true, by: None, comment: None };
    home.service.decide(&home.ids().await[0], None, decision).await.unwrap();
    home.ids().await;
    scheduler.advance(clock("11:30")).await;
    scheduler.advance(clock("12:00")).await;
    assert_eq!(home.ticks().await, ["0900", "1200"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reload_takes_the_new_program_and_makes_up_nothing_for_new_times() {
    let home = Home::new(10).await;
    let mut scheduler = home.scheduler(&file(QUICK, "0 * * * *"), "08:10").await;
    scheduler.load(&[file(&QUICK.replace("hi", "ho"), "0 * * * *")], clock("09:00")).await;
    scheduler.advance(clock("09:00")).await;
    let first = home.ids().await.remove(0);
    assert_eq!(home.service.state(&first).await.unwrap().result.unwrap().unwrap().to_json(), "ho 2");

    scheduler.load(&[file(QUICK, "*/15 * * * *")], clock("09:40")).await;
    assert_eq!(scheduler.advance(clock("09:40")).await, Some(clock("09:45")));
    scheduler.load(&[], clock("09:41")).await;
    assert_eq!(scheduler.advance(clock("09:45")).await, None);
    assert_eq!(home.ticks().await, ["0900"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tick_waits_for_room_and_namesakes_in_two_files_both_fire() {
    let home = Home::new(1).await;
    let slow = file("flow job(n: float) { node nap: sleep { duration: 1d } }", "0 * * * *");
    let other = Loaded { source: "other/main.flow".to_owned(), ..file(QUICK, "0 * * * *") };
    let mut scheduler = home.scheduler(&slow, "08:10").await;
    scheduler.load(&[slow, other], clock("08:10")).await;
    assert_eq!(scheduler.advance(clock("09:00")).await, Some(clock("09:00:01")));

    let runs = home.service.list(Filter { statuses: Vec::new(), flow: None, before: None, limit: 100 }).await.unwrap();
    home.service.cancel(&runs[0].id).await.unwrap();
    // The engine frees the place a moment after the run has ended.
    for second in 1..3000 {
        if scheduler.advance(clock("09:00") + second).await == Some(clock("10:00")) {
            break;
        }
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    assert_eq!(home.ticks().await, ["0900", "0900"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_damaged_bookmark_starts_anew_and_a_newer_one_is_left_alone() {
    let (home, file) = (Home::new(10).await, file(QUICK, "0 * * * *"));
    home.scheduler(&file, "08:10").await;
    std::fs::write(home.bookmark(), "{").unwrap();
    assert_eq!(home.scheduler(&file, "10:10").await.advance(clock("10:10")).await, Some(clock("11:00")));
    std::fs::write(home.bookmark(), r#"{"version":99}"#).unwrap();
    assert_eq!(home.scheduler(&file, "10:20").await.advance(clock("11:00")).await, None);
    assert_eq!(std::fs::read_to_string(home.bookmark()).unwrap(), r#"{"version":99}"#);
    assert!(home.ticks().await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bookmark_of_no_project_goes_to_the_first_that_has_its_schedule() {
    let (home, file) = (Home::new(10).await, file(QUICK, "0 * * * *"));
    let folder = home.folder.path().join("schedules");
    let bookmark = json!({ "version": 1, "times": "0 * * * * UTC", "through": clock("08:10"), "run": null });
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("beat-0abcece9.json"), bookmark.to_string()).unwrap();
    for name in ["a", "b", "a"] {
        let program = Arc::new(flow_ir::Program { project: Some(name.into()), ..(*file.program).clone() });
        home.scheduler(&Loaded { program, ..file.clone() }, "10:10").await.advance(clock("10:10")).await;
        assert_eq!(home.ids().await, ["20260504T100000Z-beat-0abcece9"]);
    }
    assert_eq!(folder.read_dir().unwrap().count(), 2);
}

#[test]
fn namesakes_in_two_projects_with_one_home_both_fire() {
    let source = r#"flow job() {}
    resource beat: schedule { cron: "* * * * * *", run <- job }"#;
    let projects = [Project::new(source), Project::new(source)];
    let home = projects[0].path().join(".flow");
    let _servers = projects.each_ref().map(|project| Served::of(Served::command(project).env("FLOW_HOME", &home)));
    wait_until(|| {
        let runs = projects[0].flow(&["runs", "--json"]).output();
        let ids = runs.as_array().unwrap().iter().map(|run| run["id"].as_str().unwrap());
        let ticks = Vec::from_iter(ids.map(|id| id.split_once('-').unwrap().0));
        ticks.windows(2).any(|pair| pair[0] == pair[1])
    });
}

#[test]
fn a_server_fires_its_schedules_and_follows_their_file() {
    let source = r#"flow ping(path: string) { node call: http { url: "URL/{{ path }}" } }
    resource beat: schedule { cron: "* * * * * *", timezone: "Asia/Tokyo", run <- ping, input: { path: "one" } }"#;
    let server = Server::echo();
    let project = server.project(source);
    let _serving = project.start(&["serve", "main.flow", "--listen", "127.0.0.1:0", "--watch"]);
    server.wait_for("/one");
    project.write("main.flow", server.source(&source.replace("\"one\"", "env(\"NO_COLOR\") ?? \"\"")));
    wait_until(|| server.count("/1") > 0);
    let runs: Json = project.flow(&["runs", "--json"]).output();
    assert_eq!(project.show(runs[0]["id"].as_str().unwrap())["input"], json!({ "path": "1" }));
}
