//! A stand-in SMTP server, which keeps every line.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use crate::support::{Ended, FLOW, Process, Project};

pub struct MailServer {
    pub url: String,
    /// Every line of every connection.
    heard: Arc<Mutex<Vec<String>>>,
}

impl MailServer {
    /// Each of `refusals` answers the next line that begins so, once. The end of a mail is the line `.`.
    pub fn start(refusals: &[(&'static str, &'static str)]) -> MailServer {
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

    pub fn lines(&self, start: &str) -> Vec<String> {
        self.heard.lock().unwrap().iter().filter(|line| line.starts_with(start)).cloned().collect()
    }

    pub fn flow(&self, project: &Project, arguments: &[&str]) -> Ended {
        Process::start(project.command(FLOW).args(arguments).env("SMTP_URL", &self.url)).wait()
    }

    pub fn run(&self, project: &Project) -> Ended {
        self.flow(project, &["run", "main.flow"])
    }
}
