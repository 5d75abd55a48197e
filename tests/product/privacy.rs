//! Who can read what runs leave on disk, and what is left of it after `flow prune`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::serve::client::Served;
use crate::server::{Reply, Server};
use crate::support::{FLOW, Process, Project, assert_has};

const KEEPS: &str = r#"
resource chat: session { agentId: "a", key: "k" }

flow main(letter: file) -> file {
  node read: readText { file: letter }
  node said: chat.append { prompt: read.text, response: "Noted" }
  node copy: writeText { name: "copy.txt", text: read.text }
  output: copy.file
}"#;

const BUFFERS: &str = r#"
resource elsewhere: sqlite { path: "other.sqlite" }
resource own: contextBuffer {}
resource far: contextBuffer { store <- elsewhere }
resource kept: contextBuffer { key: "k" }

flow main(text: string) -> string {
  node a: own.store { data: text }
  node b: far.store { data: text }
  node c: kept.store { data: "for all runs" }
  output: text
}"#;

fn all_in(path: &Path) -> Vec<PathBuf> {
    let entries = path.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| [all_in(&path), vec![path]].concat()).collect()
}

/// The files that are not empty, and the folders of stored files, that others than their owner may use.
fn open_to_others(folder: &Path) -> Vec<PathBuf> {
    let is_open = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o077 != 0;
    let stored = folder.join("files/v1");
    let mut files = all_in(folder);
    files.retain(|path| match path.starts_with(&stored) {
        true => is_open(&stored),
        false => path.is_file() && path.metadata().unwrap().len() > 0 && is_open(path) && !path.ends_with(".gitignore"),
    });
    files
}

/// The files with this text, as `grep` finds them: much sooner than a test that is not optimised.
fn holding(folder: &Path, text: &str) -> Vec<PathBuf> {
    let found = Process::start(std::process::Command::new("grep").args(["-rlF", text]).arg(folder)).wait();
    assert!(matches!(found.code, Some(0 | 1)), "{found:?}");
    found.stdout.lines().map(PathBuf::from).collect()
}

fn with_umask(project: &Project, line: &str) -> std::process::Command {
    let mut command = project.command("sh");
    command.args(["-c", &format!("umask 022; exec \"$0\" {line}"), FLOW]).env_remove("FLOW_TOKEN");
    command
}

#[test]
fn users_data_is_its_owners_alone_however_the_folder_came_to_be() {
    for (is_made, flags) in [(true, ""), (false, ""), (true, "--no-journal"), (false, "--no-journal")] {
        let project = Project::new(KEEPS);
        let home = project.path().join(".flow");
        project.write("letter.txt", "private");
        project.write("logs/README", "");
        if is_made {
            fs::create_dir(&home).unwrap();
        }
        let line = format!("run main.flow --set letter=letter.txt --events logs/events.jsonl {flags}");
        Process::start(&mut with_umask(&project, &line)).wait().with_code(0);
        assert!(!holding(&home, "private").is_empty());
        assert_eq!(
            [open_to_others(&home), open_to_others(&project.path().join("logs"))],
            [Vec::<PathBuf>::new(), vec![]]
        );
        assert_eq!(project.read(".flow/.gitignore"), "*\n");
    }
}

#[test]
fn what_was_left_open_is_closed_also_while_a_server_has_it() {
    let project = Project::new(KEEPS);
    let home = project.path().join(".flow");
    project.write("letter.txt", "private");
    project.write("logs/events.jsonl", "");
    fs::create_dir(&home).unwrap();
    let served = Served::of(&mut with_umask(&project, "serve --listen 127.0.0.1:0"));
    served.post("/flows/main/runs", json!({ "letter": { "name": "a.txt", "text": "private" } })).with(200);
    assert!(["journal.db-wal", "journal.db-shm", "memory.sqlite-wal"].iter().all(|name| home.join(name).exists()));
    assert_eq!(open_to_others(&home), Vec::<PathBuf>::new());

    fs::remove_file(home.join(".gitignore")).unwrap();
    fs::remove_file(home.join("journal.reserve")).unwrap();
    for path in all_in(project.path()) {
        fs::set_permissions(&path, Permissions::from_mode(if path.is_dir() { 0o755 } else { 0o644 })).unwrap();
    }
    project.flow(&["runs"]).with_code(0);
    assert_eq!((open_to_others(&home), project.read(".flow/.gitignore")), (vec![], "*\n".to_owned()));
    project.run(&["--set", "letter=letter.txt", "--events", "logs/events.jsonl"]).with_code(0);
    assert_eq!(open_to_others(&project.path().join("logs")), Vec::<PathBuf>::new());
}

#[test]
fn a_home_with_other_uses_keeps_its_mode_and_its_own_files_in_git() {
    let project = Project::new(BUFFERS);
    fs::set_permissions(project.path(), Permissions::from_mode(0o755)).unwrap();
    Process::start(with_umask(&project, "run main.flow --set text=private").env("FLOW_HOME", ".")).wait().with_code(0);
    assert_eq!(project.path().metadata().unwrap().permissions().mode() & 0o777, 0o755);
    let (open, private) = (open_to_others(project.path()), holding(project.path(), "private"));
    assert!(private.len() == 3 && private.iter().all(|path| !open.contains(path)), "{private:?} {open:?}");
    let git = |line: &str| Process::start(project.command("git").args(line.split(' '))).wait().with_code(0).stdout;
    git("init --quiet");
    let unignored = git("ls-files --others --exclude-standard");
    assert_eq!(Vec::from_iter(unignored.lines()), ["flow.project", "main.flow", "other.sqlite"]);
}

#[test]
fn pruning_beside_a_server_leaves_none_of_a_runs_text_and_none_of_its_buffers() {
    let project = Project::new(BUFFERS);
    let served = Served::start(&project, &[]);
    // Of many lengths, so that SQLite moves them between pages.
    let text = |n: usize| format!("<text {n}>").repeat(1 + n * 37 % 120);
    let start = |n| served.post("/flows/main/runs", json!({ "text": text(n) })).with(200)["id"].take();
    let ids = Vec::from_iter((0..60).map(start));
    for third in 0..2 {
        let chosen = ids.iter().skip(third).step_by(3).map(|id| id.as_str().unwrap());
        project.flow(&Vec::from_iter(["prune"].into_iter().chain(chosen))).with_code(0);
        for n in 0..ids.len() {
            let files = holding(project.path(), &format!("<text {n}>"));
            assert_eq!(files.len(), if n % 3 <= third { 0 } else { 3 }, "{n} is in {files:?}");
        }
    }
    assert_has(&project.flow(&["memory", "show", "k"]).with_code(0).stdout, "for all runs");
    assert_eq!(served.get(&format!("/runs/{}/steps", start(0).as_str().unwrap())).with(200)["complete"], true);
}

#[test]
fn pruning_says_which_buffers_it_could_not_reach() {
    let project = Project::new(BUFFERS);
    project.run(&["--id", "r", "--set", "text=private"]).with_code(0);
    project.write("other.sqlite", "junk ".repeat(1000));
    assert_has(&project.flow(&["prune", "r"]).with_code(0).stderr, "the buffers of run r stay in their store");
    assert_eq!(holding(project.path(), "private"), Vec::<PathBuf>::new());
}

#[test]
fn pruning_leaves_no_fragment_of_a_long_run_in_the_pages_of_others() {
    let web = Server::start(|seen| {
        let (run, step) = seen.path[1..].split_once('/').unwrap();
        Reply::text(&format!("<run {run}>").repeat(1 + step.parse::<usize>().unwrap() * 37 % 55))
    });
    let project = web.project(
        r#"flow main(run: int) {
          node gate: approval { message: "Go?" }
          node all: for n in range(20) { concurrency: 1, node get: http { url: "URL/{{ run }}/{{ n }}" }, output: n }
          gate.approved -> all
        }"#,
    );
    let ids = Vec::from_iter((0..40).map(|run| run.to_string()));
    ids.iter().for_each(|id| drop(project.run(&["--id", id, "--set", &format!("run={id}")]).with_code(3)));
    // In another order than they began in, so that each puts its rows between those of others.
    (0..40).for_each(|n| drop(project.flow(&["approve", &ids[n * 7 % 40]]).with_code(0)));
    let pruned = Vec::from_iter(ids.iter().step_by(2).map(String::as_str));
    project.flow(&[&["prune"], &pruned[..]].concat()).with_code(0);
    let left = ids.iter().filter(|id| !holding(project.path(), &format!("<run {id}>")).is_empty());
    assert_eq!(Vec::from_iter(left), Vec::from_iter(ids.iter().skip(1).step_by(2)));
}
