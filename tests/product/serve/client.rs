//! A running `flow serve`, and a client that sends exactly what it is told to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value as Json;

use crate::support::{Ended, FLOW, Process, Project, wait_until};

pub const JSON: (&str, &str) = ("Content-Type", "application/json");
/// Only a test that has already failed waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// Is killed if the test ends first.
pub struct Served {
    pub process: Process,
    /// Such as `http://127.0.0.1:41234`.
    pub url: String,
    log: Arc<Mutex<String>>,
}

#[derive(Debug)]
pub struct Response<Body = Vec<u8>> {
    pub status: u16,
    headers: Vec<(String, String)>,
    pub body: Body,
}

pub type Stream = Response<BufReader<TcpStream>>;

impl Served {
    /// `flow serve` in the project's folder, on a free port.
    pub fn start(project: &Project, arguments: &[&str]) -> Served {
        Served::of(Served::command(project).args(arguments))
    }

    /// To be given more arguments or variables, and passed to [`Served::of`].
    pub fn command(project: &Project) -> Command {
        let mut command = project.command(FLOW);
        command.args(["serve", "--listen", "127.0.0.1:0"]).env_remove("FLOW_TOKEN");
        command
    }

    pub fn of(command: &mut Command) -> Served {
        let mut process = Process::start(command);
        let mut url = String::new();
        BufReader::new(process.child().stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
        if url.is_empty() {
            panic!("the server did not start: {:?}", process.wait());
        }
        let (stderr, log) = (process.child().stderr.take().unwrap(), Arc::<Mutex<String>>::default());
        let sink = log.clone();
        let lines = BufReader::new(stderr).lines().map_while(Result::ok);
        std::thread::spawn(move || lines.for_each(|line| *sink.lock().unwrap() += &(line + "\n")));
        Served { process, url: url.trim().to_owned(), log }
    }

    /// Its stderr so far.
    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// With SIGKILL.
    pub fn kill(self) {
        self.process.kill();
    }

    /// With SIGTERM.
    pub fn stop(mut self) -> Ended {
        self.process.signal("TERM");
        self.process.wait()
    }

    pub fn address(&self) -> &str {
        self.url.trim_start_matches("http://")
    }

    /// Sends a request, and reads nothing. In HTTP/1.0 an answer has no chunks, and ends with the connection.
    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> TcpStream {
        let length = body.len().to_string();
        let usual = [("Host", self.address()), ("Content-Length", &length)];
        let all = usual.iter().filter(|(name, _)| headers.iter().all(|(given, _)| given != name)).chain(headers);
        let lines: String = all.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut stream = TcpStream::connect(self.address()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(&[format!("{method} {path} HTTP/1.0\r\n{lines}\r\n").as_bytes(), body].concat()).unwrap();
        stream
    }

    pub fn request(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Response {
        Stream::of(self.send(method, path, headers, body)).read()
    }

    pub fn get(&self, path: &str) -> Response {
        self.request("GET", path, &[], b"")
    }

    pub fn post(&self, path: &str, body: Json) -> Response {
        self.request("POST", path, &[JSON], body.to_string().as_bytes())
    }

    /// Each part is a field, perhaps a file's name, and the content.
    pub fn post_form(&self, path: &str, parts: &[(&str, Option<&str>, &[u8])]) -> Response {
        let mut body = Vec::new();
        for (field, file, content) in parts {
            let file = file.map(|name| format!("; filename=\"{name}\"")).unwrap_or_default();
            let head = format!("--cut\r\nContent-Disposition: form-data; name=\"{field}\"{file}\r\n\r\n");
            body.extend([head.as_bytes(), content, b"\r\n"].concat());
        }
        body.extend(b"--cut--\r\n");
        self.request("POST", path, &[("Content-Type", "multipart/form-data; boundary=cut")], &body)
    }

    /// Starts a run in the background, and gives its id.
    #[track_caller]
    pub fn begin(&self, flow: &str, input: Json) -> String {
        let started = self.post(&format!("/flows/{flow}/runs?wait=false"), input);
        assert!(matches!(started.status, 200 | 202), "{}", started.text());
        started.json()["id"].as_str().unwrap().to_owned()
    }

    /// The run, once it has this status.
    #[track_caller]
    pub fn until(&self, id: &str, status: &str) -> Json {
        let run = || self.get(&format!("/runs/{id}")).with(200);
        wait_until(|| run()["status"] == status);
        run()
    }

    pub fn events(&self, id: &str, last_event_id: Option<&str>) -> Stream {
        let header = Vec::from_iter(last_event_id.map(|last| ("Last-Event-ID", last)));
        Stream::of(self.send("GET", &format!("/runs/{id}/events"), &header, b""))
    }
}

impl<Body> Response<Body> {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }
}

impl Stream {
    /// Reads the head of the answer.
    pub fn of(stream: TcpStream) -> Stream {
        let mut body = BufReader::new(stream);
        let head: Vec<String> = body.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let status = head[0].split(' ').nth(1).unwrap().parse().unwrap();
        let headers = head[1..].iter().filter_map(|line| line.split_once(": "));
        Response { status, headers: headers.map(|(name, value)| (name.into(), value.into())).collect(), body }
    }

    pub fn read(mut self) -> Response {
        let mut body = Vec::new();
        self.body.read_to_end(&mut body).unwrap();
        Response { status: self.status, headers: self.headers, body }
    }
}

/// Server-sent events: the data of each, with its id under `sseId`.
impl Iterator for Stream {
    type Item = Json;

    fn next(&mut self) -> Option<Json> {
        let (mut data, mut id) = (Json::Null, None);
        for line in self.body.by_ref().lines().map(Result::unwrap) {
            match line.split_once(": ") {
                Some(("data", text)) if !text.is_empty() => data = serde_json::from_str(text).unwrap(),
                Some(("id", text)) => id = Some(text.to_owned()),
                _ if line.is_empty() && !data.is_null() => {
                    data["sseId"] = id.into();
                    return Some(data);
                }
                _ => {}
            }
        }
        None
    }
}

impl Response {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Json {
        serde_json::from_slice(&self.body).unwrap_or_else(|error| panic!("{error} in {} {}", self.status, self.text()))
    }

    /// The JSON of an answer that must have this status.
    #[track_caller]
    pub fn with(&self, status: u16) -> Json {
        assert_eq!(self.status, status, "{}", self.text());
        self.json()
    }

    /// The message of the `Error` that the answer must be.
    #[track_caller]
    pub fn error(&self, status: u16, error_type: &str) -> String {
        let error = self.with(status);
        assert_eq!((&error["status"], &error["errorType"]), (&"failure".into(), &error_type.into()), "{error}");
        error["message"].as_str().unwrap().to_owned()
    }
}
