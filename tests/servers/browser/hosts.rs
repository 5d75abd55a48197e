//! `allowedHosts` and its absence, between two servers of the test's own on loopback.

use std::collections::BTreeSet;
use std::net::UdpSocket;

use serde_json::{Value as Json, json};

use super::site::{Site, html};
use crate::server::{Reply, Seen, Server};
use crate::support::{assert_has, wait_until};

/// Each way in which the page and the model reach for the other server, and the path that it asks for.
const WAYS: &str = "beacon fetch form frame image link moved redirect socket tab typed worker";

struct Outside {
    server: Server,
    udp: UdpSocket,
}

impl Outside {
    fn new() -> Outside {
        let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
        udp.set_nonblocking(true).unwrap();
        Outside { server: Server::start(|_| html("<h1>Outside</h1>")), udp }
    }

    /// A site at `localhost` that reaches for this server, under the name `host`.
    fn site(&self, host: &str, fields: &str, more_rounds: Json) -> Site {
        let (other, udp) = (self.server.url.replace("127.0.0.1", host), self.udp.local_addr().unwrap());
        let page = format!(
            "<img src={other}/image><img src=/image><iframe src={other}/frame></iframe>
            <a href={other}/link>Link</a><a href={other}/tab target=_blank>Tab</a>
            <form method=post action={other}/form><button>Send</button></form>
            <script>
              fetch('{other}/fetch');
              navigator.sendBeacon('{other}/beacon');
              new WebSocket('{other}/socket'.replace('http', 'ws'));
              new Worker(URL.createObjectURL(new Blob([`fetch('{other}/worker')`])));
              const peer = new RTCPeerConnection({{ iceServers: [{{ urls: 'stun:{udp}' }}] }});
              peer.createDataChannel('a');
              peer.setLocalDescription();
            </script>"
        );
        let home = json!(["navigate", { "url": "http://localhost:PORT/" }]);
        let rounds = json!([
            [["click", { "ref": "link \"Tab\"" }], ["click", { "ref": "link \"Link\"" }], home],
            [["click", { "ref": "button \"Send\"" }]],
            [["navigate", { "url": "http://localhost:PORT/redirect" }]],
            [["navigate", { "url": format!("{other}/typed") }]],
        ]);
        let rounds = [rounds, more_rounds].iter().flat_map(|rounds| rounds.as_array().unwrap().clone()).collect();
        let pages = move |seen: &Seen| match seen.path.as_str() {
            "/image" => Reply::redirect(&format!("{other}/moved")),
            "/redirect" => Reply::redirect(&format!("{other}/redirect")),
            _ => html(&page),
        };
        Site::new(pages, rounds, &format!("startUrl: \"http://localhost:PORT/\", screenshots: false, {fields}"))
    }

    fn ways(&self) -> String {
        let paths = self.server.paths().into_iter().filter(|path| path != "/favicon.ico");
        Vec::from_iter(BTreeSet::from_iter(paths.map(|path| path[1..].to_owned()))).join(" ")
    }

    fn got_udp(&self) -> bool {
        self.udp.peek(&mut [0; 1500]).is_ok()
    }
}

/// Without this, the tests below could pass with a page that reaches for nothing.
#[test]
fn every_way_leads_to_a_listed_host_but_none_to_a_file() {
    let (outside, folder) = (Outside::new(), tempfile::tempdir().unwrap());
    let file = folder.path().join("own.txt");
    std::fs::write(&file, "a private note").unwrap();
    let file = format!("file://{}", file.display());
    let urls = [file.clone(), format!("view-source:{file}"), "javascript:1".into(), "chrome://version".into()];
    let mut rounds = Vec::from_iter(urls.iter().map(|url| json!([["navigate", { "url": url }]])));
    rounds.push(json!([["browser_evaluate", { "function": "() => 1" }]]));
    rounds.push(json!([["click", { "ref": "css=body" }]]));
    let site = outside.site("127.0.0.1", "allowedHosts: [\"localhost\", \"127.0.0.1\"]", rounds.into());
    let output = site.flow(&["run", "main.flow"]).wait().output();
    wait_until(|| outside.ways() == WAYS);
    let with_udp = output["generatedScript"].as_str().unwrap().replace("disable_non_proxied_udp", "default");
    site.run_script(&json!({ "generatedScript": with_udp }));
    assert!(outside.got_udp());
    let told = site.told();
    assert_eq!(told.matches("is not a URL that starts with http:// or https://").count(), urls.len(), "{told}");
    assert_has(&told, "There is no tool \"browser_evaluate\"");
    assert_has(&told, "is not a ref");
    assert!(!told.contains("a private note"));
}

#[test]
fn no_way_leads_to_another_host_in_the_run_or_in_its_script() {
    let outside = Outside::new();
    let site = outside.site("127.0.0.1", "allowedHosts: [\"localhost\"]", json!([]));
    let output = site.flow(&["run", "main.flow"]).wait().output();
    let errors = Vec::from_iter(output["trajectory"].as_array().unwrap().iter().map(|step| step["error"].to_string()));
    assert_eq!(errors[..4], ["null"; 4]);
    assert_has(&errors[4], "leads to one that is not in `allowedHosts`");
    assert_has(&errors[5], &format!("{} is not in `allowedHosts`", outside.server.url));
    site.run_script(&output);
    assert_eq!((site.server.count("/redirect") >= 2, outside.ways(), outside.got_udp()), (true, String::new(), false));
}

#[test]
fn with_no_list_no_way_leads_to_a_private_address_but_that_of_the_start_url() {
    for host in ["127.0.0.1", "localhost"] {
        let outside = Outside::new();
        let site = outside.site(host, "", json!([]));
        let output = site.flow(&["run", "main.flow"]).wait().output();
        assert_eq!(
            (outside.ways(), outside.got_udp(), site.server.count("/redirect") >= 1),
            (String::new(), false, true)
        );
        assert_has(&output["trajectory"][4]["error"].to_string(), "leads to a private address");
        assert_has(&output["trajectory"][5]["error"].to_string(), "is a private address");
        let visits = site.server.count("/redirect");
        site.run_script(&output);
        assert_eq!(
            (outside.ways(), outside.got_udp(), site.server.count("/redirect") > visits),
            (String::new(), false, true)
        );
    }
}

#[test]
fn no_way_leads_to_another_port() {
    let outside = Outside::new();
    let more = json!([[["navigate", { "url": "http://a.localhost:PORT/under" }]]]);
    let site = outside.site("localhost", "allowedHosts: [\"localhost:PORT\", \"*.localhost\"]", more);
    site.flow(&["run", "main.flow"]).wait().output();
    assert_eq!((site.server.count("/under"), outside.ways()), (1, String::new()));
}
