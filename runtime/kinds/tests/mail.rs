//! What `smtp.send` asks the host to send.

use flow_protocol::{Answer, Call, ErrorType, Mail, MailReply, Mailbox};
use serde_json::json;

use crate::support::{Finished, Sim};

const PLAIN: &str = "<b>Tom & \"J\"</b>";
const ESCAPED: &str = "&lt;b&gt;Tom &amp; &quot;J&quot;&lt;/b&gt;";

fn send(lets: &str, fields: &str, x: &str) -> Finished {
    let source = format!(
        r#"resource mail: smtp {{ url: "smtp://localhost:1025", from: "Shop <shop@example.com>" }}
        const RULE = "<hr>"
        fn item(text: string) -> string = "<li>{{{{ text }}}}</li>"
        flow wrapped(text: string) -> string {{ output: "<i>{{{{ text }}}}</i>" }}
        flow main(x: string) -> string {{
          {lets}
          node sent: mail.send {{ {fields} }}
          output: sent.messageId
        }}"#
    );
    Sim::new(&source).input(json!({ "x": x })).run(|_| Ok(Answer::Mail(MailReply { message_id: "id".into() })))
}

fn mail(finished: &Finished) -> Mail {
    let [Call::Mail(call)] = finished.calls()[..] else { panic!("{:?}", finished.error()) };
    call.mail.clone()
}

#[test]
fn values_in_html_are_escaped_however_the_template_gets_there() {
    let cases = [
        ("", r#""{{ x }}<p>{{ x }}</p>""#, "X<p>X</p>"),
        (r#"let page = "<p>{{ x }}</p>""#, "page", "<p>X</p>"),
        (r#"let row = "<p>{{ x }}</p>""#, r#""<div>{{ row }}{{ row }}</div>""#, "<div><p>X</p><p>X</p></div>"),
        ("", r#""{% for y in [x, x] %}<p>{{ y }}</p>{% endfor %}""#, "<p>X</p><p>X</p>"),
        ("let rows = [item(y) for y in [x, x]]", r#""<ul>{{ join(rows) }}</ul>""#, "<ul><li>X</li><li>X</li></ul>"),
        (r#"node each: for y in [x, x] { output: "<p>{{ y }}</p>" }"#, "join(each, RULE)", "<p>X</p><hr><p>X</p>"),
        ("node inner: wrapped { text: x }", "inner", "<i>X</i>"),
        ("", r#""<p>" + x + "</p>" + RULE"#, "<p>X</p><hr>"),
        ("", r#"join([x, x], "<br>")"#, "X<br>X"),
        ("", r#"trim("  <p>{{ x }}</p> ")"#, "<p>X</p>"),
        ("", r#"replace("{{ x }}\n{{ x }}", "\n", "<br>")"#, "X<br>X"),
        ("", r#"replace("<p>NAME</p>", "NAME", x)"#, "<p>X</p>"),
        ("", r#"slice("<p>{{ x }}", 0, 100)"#, "&lt;p&gt;X"),
        ("", r#"split("{{ x }}--b", "--")[0]"#, "X"),
        ("", r#"replaceMatches("a N", "N", x)"#, "a X"),
        ("", r#"replace(raw("<p>N</p>"), "N", x)"#, "<p>X</p>"),
        ("", r#""<p>{{ escapeHtml(x) }}</p>""#, "<p>X</p>"),
        (r#"let word = "<b>""#, r#""{{ word }}{{ x }}""#, "&lt;b&gt;X"),
        ("", r#""<div>{{ markdownToHtml("*a*") }}</div>{{ x }}""#, "<div><p><em>a</em></p>\n</div>X"),
        ("", r#""{{ raw(x) }} {{ x }}""#, "P X"),
        ("", "x", "P"),
    ];
    for (lets, html, expected) in cases {
        let sent = mail(&send(lets, &format!(r#"to: "a@example.com", subject: "s", html: {html}"#), PLAIN));
        assert_eq!(sent.html.unwrap(), expected.replace('X', ESCAPED).replace('P', PLAIN), "{html}");
    }
}

#[test]
fn the_same_template_stays_plain_as_text() {
    let fields = r#"to: "a@example.com", subject: line, text: line, html: line"#;
    let sent = mail(&send(r#"let line = "Hi {{ x }}""#, fields, PLAIN));
    assert_eq!([sent.subject, sent.text.unwrap()], [format!("Hi {PLAIN}"), format!("Hi {PLAIN}")]);
    assert_eq!(sent.html, Some(format!("Hi {ESCAPED}")));
}

#[test]
fn no_value_adds_a_header_or_a_recipient() {
    let sent = mail(&send("", r#"to: "a@example.com", subject: x, text: "t""#, "Hi\r\nBcc: b@example.com\n"));
    assert_eq!((&*sent.subject, sent.recipients().count()), ("Hi Bcc: b@example.com", 1));
    for x in
        ["a@example.com, b@example.com", "a@example.com\r\nBcc: b@example.com", "a@example.com>, <b@example.com", ""]
    {
        for fields in ["to: x", "to: [x]", r#"to: "Ann <{{ x }}>""#, r#"to: "c@example.com", replyTo: x"#] {
            let refused = send("", &format!(r#"{fields}, subject: "s", text: "t""#), x);
            assert_eq!((refused.error().error_type, refused.calls().len()), (ErrorType::ValidationError, 0), "{x}");
        }
    }
}

#[test]
fn an_address_may_have_a_name() {
    let cases = [
        (" o'neil+a@example.com\n", None, "o'neil+a@example.com"),
        ("<a@example.com>", None, "a@example.com"),
        ("Lee, Ann <a@example.com>", Some("Lee, Ann"), "a@example.com"),
        (r#""A \"@\" <B>" <a@example.com>"#, Some("A \"@\" <B>"), "a@example.com"),
        ("Zoë <zoë@bücher.example>", Some("Zoë"), "zoë@bücher.example"),
    ];
    for (written, name, address) in cases {
        assert_eq!(Mailbox::parse(written), Ok(Mailbox { name: name.map(str::to_owned), address: address.into() }));
    }
}
