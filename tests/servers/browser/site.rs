//! A server with pages and a scripted model, and a project whose `webAgent` visits it.

use std::process::Command;

use serde_json::Value as Json;

use crate::address;
use crate::server::{CHAT, Reply, Seen, Server};
use crate::support::{FLOW, Process, Project};

pub struct Site {
    pub server: Server,
    pub project: Project,
}

pub fn html(page: &str) -> Reply {
    Reply::bytes("text/html; charset=utf-8", page)
}

impl Site {
    /// Each of `rounds` is a list of `[tool, arguments]`, in which a `ref` is some text of its element's line, and
    /// `PORT` the server's. After the last the model answers. With the task "hang" or "fail" it does that instead.
    pub fn new(pages: impl Fn(&Seen) -> Reply + Send + Sync + 'static, rounds: Json, fields: &str) -> Site {
        let server = Server::start(move |seen| if seen.path == CHAT { model(seen, &rounds) } else { pages(seen) });
        let start = if fields.contains("startUrl") { "" } else { "startUrl: \"URL/\"" };
        let source = format!(
            "flow main(task: string = \"Go\", limit: duration = 5m) -> {{
              result: string, success: bool, stepCount: int, trajectory: [WebStep], finalUrl: string, screenshots: [file]
              generatedScript: string, warnings: [string]
            }} {{
              node w: webAgent {{\nai <- ai, task: task, timeout: limit\n{start}\n{fields}\n}}
              output: w
            }}"
        );
        let project = server.project(&source.replace("PORT", server.url.rsplit(':').next().unwrap()));
        std::fs::create_dir(project.path().join("temp")).unwrap();
        Site { server, project }
    }

    /// `flow`, with a folder for temporary files by which its browsers are known.
    pub fn command(&self) -> Command {
        let mut command = self.project.command(FLOW);
        command.env("TMPDIR", self.project.path().join("temp"));
        command
    }

    pub fn flow(&self, arguments: &[&str]) -> Process {
        Process::start(self.command().args(arguments))
    }

    /// The command lines of the project's browsers and their servers.
    pub fn processes(&self) -> Vec<String> {
        let folder = self.project.path().join("temp/flow-browser-").display().to_string();
        let all = std::fs::read_dir("/proc").unwrap().flatten();
        let lines = all.filter_map(|process| std::fs::read_to_string(process.path().join("cmdline")).ok());
        lines.filter(|line| line.contains(&folder)).collect()
    }

    pub fn is_closed(&self) -> bool {
        let mut files = std::fs::read_dir(self.project.path().join("temp")).unwrap();
        self.processes().is_empty() && files.next().is_none()
    }

    /// The last of Chromium's helpers may take a moment longer than Chromium.
    #[track_caller]
    pub fn assert_closed(&self) {
        assert_eq!(std::fs::read_dir(self.project.path().join("temp")).unwrap().count(), 0);
        crate::support::wait_until(|| self.is_closed());
    }

    /// The results that the model had by its last call.
    pub fn told(&self) -> String {
        self.server.seen().iter().rfind(|seen| seen.path == CHAT).unwrap().said_by("tool").join("\n")
    }

    #[track_caller]
    pub fn run_script(&self, output: &Json) {
        let script = output["generatedScript"].as_str().unwrap();
        self.project.write("run.mjs", script);
        std::os::unix::fs::symlink(address("PLAYWRIGHT_MODULES"), self.project.path().join("node_modules")).unwrap();
        let ended = Process::start(self.project.command("node").arg("run.mjs")).wait();
        assert_eq!(ended.code, Some(0), "{}\n{script}", ended.stderr);
    }
}

fn model(seen: &Seen, rounds: &Json) -> Reply {
    let (asked, port) = (seen.said_by("user")[0], seen.header("host").rsplit(':').next().unwrap());
    let Some(round) = rounds[seen.said_by("assistant").len()].as_array() else {
        return match asked.lines().next() {
            Some("Task: hang") => Reply::never(),
            Some("Task: fail") => Reply::status(400),
            _ => Reply::says("Done."),
        };
    };
    let shown = [vec![asked], seen.said_by("tool")].concat().join("\n");
    let calls = round.iter().map(|call| {
        let mut arguments: Json = call[1].to_string().replace("PORT", port).parse().unwrap();
        let has_label = |line: &&str| arguments["ref"].as_str().is_some_and(|label| line.contains(label));
        let line = shown.lines().rev().filter(has_label).find_map(|line| line.split_once("[ref="));
        if let Some((_, rest)) = line {
            arguments["ref"] = rest.split(']').next().into();
        }
        (call[0].as_str().unwrap(), arguments)
    });
    Reply::calls(&calls.collect::<Vec<_>>())
}
