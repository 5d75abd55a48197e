//! One flow that reaches every sort of outside system, and stand-ins for them.

use serde_json::json;

use crate::mail_server::MailServer;
use crate::server::{CHAT, Reply, Server};
use crate::support::{Ended, FLOW, Process, Project};

const TOKEN: &str = "acc3ss-t0ken-value";
const CLIENT_SECRET: &str = "cl1ent-s3cret-value";
const HOOK: &str = "h00k-s3cret-value";
/// The last two are the mail server's password.
const SECRETS: [&str; 5] = [TOKEN, CLIENT_SECRET, HOOK, "p@ss/word", "p%40ss%2Fword"];

const SOURCE: &str = r#"
resource login: oauth { tokenUrl: "URL/token", clientId: "app", clientSecret: secret("CLIENT_SECRET") }
resource charts: openapi { spec: "api.json", auth <- login }
resource mail: smtp { url: secret("SMTP"), from: "shop@example.com" }

flow main() -> json {
  node chart: charts.getChart {}
  node look: agent { ai <- ai, tools <- [charts], prompt: "Describe the chart" }
  node notes: writeText { name: "notes.md", text: look.response }
  node read: readDocument { file: notes.file }
  node echo: exec<{ text: string }> { command: ["cat"], input: { text: trim(read.text) } }
  node post: http { method: "POST", url: "URL/hooks/{{ secret("HOOK") }}", auth <- login, multipart: { chart: chart.file } }
  node sent: mail.send { to: "ann@example.com", subject: "Chart", text: echo.value.text, attachments: [chart.file] }
  post -> sent
  output: echo.value.text
}

resource shop: sqlite { path: "shop.db" }

/// Apart, since a cluster has no SQLite.
flow count() -> json {
  node add: shop.execute { sql: "insert into t values ({{ 7 }})" }
  node rows: shop.query<{ n: int }> { sql: "select n from t" }
  add -> rows
  output: rows.rows
}"#;

pub struct Outside {
    pub web: Server,
    pub mail: MailServer,
    pub project: Project,
}

impl Outside {
    /// The model asks for the chart, and then says whether it was shown it.
    pub fn new() -> Outside {
        let web = Server::start(|seen| match &*seen.path {
            "/token" => Reply::json(json!({ "access_token": TOKEN, "expires_in": 3600 })),
            CHAT if seen.said_by("tool").is_empty() => Reply::calls(&[("getChart", json!({}))]),
            CHAT if seen.body.to_string().contains("data:image/gif;base64,R0lGODlh") => Reply::says("Seen"),
            CHAT => Reply::says("Not seen"),
            _ if seen.header("authorization") != format!("Bearer {TOKEN}") => Reply::status(401),
            "/chart" => Reply::bytes("image/gif", "GIF89a"),
            path => Reply::text(&format!("{path} {TOKEN}")),
        });
        let image = json!({ "image/gif": { "schema": { "type": "string", "format": "binary" } } });
        let get =
            json!({ "operationId": "getChart", "responses": { "200": { "description": "It", "content": image } } });
        let document = json!({
            "openapi": "3.0.3", "info": { "title": "Charts", "version": "1" }, "servers": [{ "url": web.url }],
            "paths": { "/chart": { "get": get } },
        });
        let project = web.project(SOURCE);
        project.write("api.json", document.to_string());
        let database = rusqlite::Connection::open(project.path().join("shop.db")).unwrap();
        database.execute_batch("create table t (n integer not null)").unwrap();
        let outside = Outside { web, mail: MailServer::start(&[]), project };
        outside.flow("lock").with_code(0);
        outside
    }

    pub fn variables(&self) -> [(&'static str, &str); 3] {
        [("CLIENT_SECRET", CLIENT_SECRET), ("HOOK", HOOK), ("SMTP", &self.mail.url)]
    }

    pub fn flow(&self, line: &str) -> Ended {
        Process::start(self.project.command(FLOW).args(line.split(' ')).envs(self.variables())).wait()
    }

    /// How many forms with the chart, and how many mails, have arrived.
    pub fn writes(&self) -> (usize, usize) {
        let forms = self.web.seen().into_iter().filter(|seen| seen.path == format!("/hooks/{HOOK}"));
        let forms = forms.filter(|seen| String::from_utf8_lossy(&seen.bytes).contains("GIF89a"));
        (forms.count(), self.mail.lines("DATA").len())
    }
}

#[track_caller]
pub fn assert_no_secret(text: &str) {
    assert_eq!(SECRETS.iter().find(|secret| text.contains(**secret)), None, "in {text}");
}
