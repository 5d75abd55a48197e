//! The functions on text, lists and markup.

use flow_protocol::ErrorType;
use serde_json::{Value as Json, json};

use crate::support::{Finished, Sim};

fn evaluate(expression: &str, text: &str) -> Finished {
    let source = format!("flow main(text: string, zero: int = 0) -> json {{ output: {expression} }}");
    Sim::new(&source).input(json!({ "text": text })).run_alone()
}

#[track_caller]
fn gives(expression: &str, text: &str, expected: impl Into<Json>) {
    assert_eq!(evaluate(expression, text).result, Ok(expected.into()), "{expression} of {text}");
}

#[track_caller]
fn refuses(expression: &str, text: &str, message: &str) {
    let error = evaluate(expression, text).error();
    assert!(error.error_type == ErrorType::ValidationError && error.message.contains(message), "{message}: {error}");
}

#[test]
fn groups_are_of_equal_keys_in_order_of_first_appearance() {
    let rows = r#"[{"n":0,"by":{"k":"b"}}, {"n":1}, {"n":2,"by":{"k":"a"}}, {"n":3,"by":{"k":"b"}}, {"n":4,"by":{}}]"#;
    let grouped = |path| {
        format!(
            r#"[[g.key, [r.n for r in g.items]] for g in groupBy(parseJson(text) as [{{ n: int, by: {{ k: string? }}? }}], "{path}")]"#
        )
    };
    gives(&grouped("by.k"), rows, json!([["b", [0, 3]], [null, [1, 4]], ["a", [2]]]));
    gives(&grouped("by"), r#"[{"n":0,"by":{}}, {"n":1,"by":{"k":null}}]"#, json!([[{ "k": null }, [0, 1]]]));
    gives(r#"len(groupBy([{ k: 1 }, { k: 1.0 }, { k: 1.5 }], "k"))"#, "", 2);
    refuses("chunks([1], zero)", "", "0");
}

#[test]
fn regexes_give_their_groups() {
    let pairs = json!([{ "k": "a", "v": "1" }, { "k": "b", "v": null }]);
    gives(r#"captureAll(text, r"(?<k>[a-z])(=(?<v>\d))?")"#, "a=1 b", pairs);
    gives(r#"capture("a1", text).n"#, r"(?<n>\d)", "1");
    gives(r#"replaceMatches("ab ab", "(?<x>a)(b)(c)?", text)"#, "$2${x}s$$x$ $3[$0]$", "bas$x$ [ab]$ bas$x$ [ab]$");
    gives(r#"replaceMatches(text, "", "-")"#, "é!", "-é-!-");
    refuses(r#"replaceMatches("no match", "(?<x>z)", text)"#, "$xs", "`$xs` names no group");
    refuses(r#"capture("a", text)"#, "(a)", "no named group");
}

#[test]
fn encodings() {
    gives("lines(text)", "a\r\n\nb\rc\n", json!(["a", "", "b", "c"]));
    gives("lines(text)", "", json!([]));
    gives(r#"[padStart(text, 4, "äb"), padStart(text, -1), padStart(text, 2)]"#, "é", json!(["äbäé", "é", " é"]));
    refuses("padStart(text, 9223372036854775807)", "", "larger than 256 MiB");
    refuses("padStart(text, 2, text)", "", "empty");
    for encoded in ["Pz8+w6k/", "Pz8-\r\nw6k_\n"] {
        gives("fromBase64(text)", encoded, "??>é?");
    }
    gives(r#"[fromBase64("YQ=="), fromBase64(text)]"#, "YQ", json!(["a", "a"]));
    refuses("fromBase64(text)", "Y Q!A", "byte 4");
    refuses("fromBase64(text)", "/w==", "not UTF-8");
}

#[test]
fn csv_keeps_text_as_text_and_numbers_as_numbers() {
    for (cell, written) in [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("+49 30", "'+49 30"),
        ("-2+3", "'-2+3"),
        ("-e1", "'-e1"),
        ("\t1", "\"'\t1\""),
        ("=\"a\",b", "\"'=\"\"a\"\",b\""),
        ("-5", "-5"),
        ("-1,234.50", "\"-1,234.50\""),
        ("a\nb", "\"a\nb\""),
        ("", "\"\""),
    ] {
        gives("toCsv([toMap([{ key: text, value: text }])])", cell, format!("{written}\r\n{written}\r\n"));
    }
    let rows = r#"[{"a":-1.5,"b":null}, {"c":[1,2],"a":true}]"#;
    gives("toCsv(parseJson(text) as [json])", rows, "a,b,c\r\n-1.5,,\r\ntrue,,\"[1,2]\"\r\n");
    refuses("toCsv(parseJson(text) as [json])", "[{}, 1]", "item 1");
}

#[test]
fn markdown_lets_no_script_through() {
    for url in [
        "javascript:alert(1)",
        "JaVaScRiPt:alert(1)",
        "java&#115;cript&colon;alert(1)",
        "java&Tab;script:alert(1)",
        "&#1;javascript:alert(1)",
        "< javascript:alert(1)>",
        "javascript\\:alert(1)",
        "data:text/html,x",
        "vbscript:x",
    ] {
        gives("markdownToHtml(text)", &format!("[a]({url}) ![b]({url}) [c]\n\n[c]: {url}"), "<p>a b c</p>\n");
    }
    for (markdown, html) in [
        ("<javascript:x>", "<p>javascript:x</p>\n"),
        ("<script>x</script>", "<p>&lt;script&gt;x&lt;/script&gt;</p>\n"),
        ("a <img src=x onerror=y>", "<p>a &lt;img src=x onerror=y&gt;</p>\n"),
        ("[a](/b:c '\"x')", "<p><a href=\"/b:c\" title=\"&quot;x\">a</a></p>\n"),
        ("[![a](data:x)](HTTPS://a.example)", "<p><a href=\"HTTPS://a.example\">a</a></p>\n"),
    ] {
        gives("markdownToHtml(text)", markdown, html);
    }
}

#[test]
fn html_becomes_markdown() {
    for (html, markdown) in [
        ("<title>T</title><script>a<b</script><h2>A<br>b</h2><p>c &amp;\n d<br>e<p><p>f", "## A b\n\nc & d  \ne\n\nf"),
        ("<b> a </b>b <i>c</i><i>d</i><b></b>", "**a** b *cd*"),
        (
            "<a href='/a b(c)'><h1>A</h1>b</a> <a href=javascript:x>c</a>",
            "# [A](/a%20b\\(c\\))\n\n[b](/a%20b\\(c\\)) c",
        ),
        ("<img src=a.png alt='a]'> <img src=data:x alt=b>", "![a\\]](a.png) b"),
        ("<ol start=9><li><p>a<ul><li>b</ul><li>c<ul><li>d</ul></ol>e", "9. a\n\n   - b\n10. c\n    - d\n\ne"),
        ("<blockquote><p>a<p>b</blockquote><blockquote>c</blockquote>", "> a\n>\n> b\n\n> c"),
        (
            "<pre><code class=language-sh>a\n\n ```\n</code></pre><code>a`b</code>",
            "````sh\na\n\n ```\n````\n\n`` a`b ``",
        ),
        ("<p># a *b* c_d &lt;e><p>1. f", "\\# a \\*b\\* c_d \\<e>\n\n1\\. f"),
        (
            "<table><tr><th colspan=2>a<th>b<tr><th rowspan=2>c<td>d|<td><p>e<p>f<tr><td>g<td>h</table>",
            "| a | | b |\n| --- | --- | --- |\n| c | d\\| | e f |\n| | g | h |",
        ),
        ("use<code> foo </code>now", "use `foo` now"),
        ("<h2>Use C #</h2>", "## Use C \\#"),
        ("<span>1</span>. x", "1\\. x"),
        ("<b>Price:</b>5", "**Price**:5"),
        ("<b>$</b>5", "$5"),
        ("<p hidden>a</p><ol><li hidden>b<li>c</ol>", "1. c"),
        ("<table><tr><td>a<td>b</table>", "| | |\n| --- | --- |\n| a | b |"),
        ("<table><tr><td><h1>a</h1><tr><td>b</table>", "# a\n\nb"),
    ] {
        gives("htmlToMarkdown(text)", html, markdown);
    }
}

#[test]
fn elements_are_selected() {
    let page = "<table><tr id=r><td class='a b'>x<br>y &amp; <b>z</b><script>s</script><td><a href=/p>p</a></table>";
    let link = json!([{ "name": "a", "text": "p", "html": "<a href=\"/p\">p</a>", "attributes": { "href": "/p" } }]);
    gives(r#"selectHtml(text, "td:nth-child(2) > A[href^='/']")"#, page, link);
    gives(r##"[e.text for e in selectHtml(text, "script, #r:has(a) .b")]"##, page, json!(["x y & z", "s"]));
    gives(r#"[len(selectHtml(row.html, "td")) for row in selectHtml(text, "tr")]"#, page, json!([2]));
    gives(r#"len(selectHtml(text, "path"))"#, &format!("<svg><path d='{}'/></svg>", "1 2 ".repeat(5000)), 1);
    refuses(r#"selectHtml("", text)"#, "//a", "XPath");
    refuses(r#"selectHtml("", text)"#, &":not(".repeat(399), "a bad CSS selector");
}

#[test]
fn xml_has_one_shape_for_one_child_and_for_many() {
    let xml = "\u{feff}\n<?xml version='1.0'?><!DOCTYPE r [<!ENTITY co 'A &amp; B'>]>
        <r xmlns:p='urn:p'><a p:k='&co;'>1</a><p:b>x <i>y</i><![CDATA[<z>]]></p:b><a/></r>";
    let a = |index, attributes, text| json!({ "name": "a", "namespace": null, "index": index, "attributes": attributes, "text": text, "children": {} });
    gives("parseXml(text).children.a", xml, json!([a(0, json!({ "p:k": "A & B" }), "1"), a(2, json!({}), "")]));
    gives(
        r#"[[b.text, b.namespace] for b in parseXml(text).children["p:b"] ?? []]"#,
        xml,
        json!([["x y<z>", "urn:p"]]),
    );
    gives("parseXml(text).text", &format!("{}x{}", "<a>".repeat(32), "</a>".repeat(32)), "x");
    gives("parseXml(text).name", "<!DOCTYPE r SYSTEM 'absent.dtd'><r/>", "r");
    refuses("parseXml(text)", "<a>\n<b></a>", "2:4");
}

#[test]
fn deep_or_huge_markup_is_refused() {
    let attributes = |count| format!("<a {}/>", String::from_iter((0..count).map(|n| format!("a{n}='' "))));
    let entities = |declared: &str, text: &str| format!("<!DOCTYPE r [{declared}]><r>{text}</r>");
    let (html, xml, markdown) = ("htmlToMarkdown(text)", "parseXml(text)", "markdownToHtml(text)");
    for (expression, text, message) in [
        (html, "<div>".repeat(50_000), "more than 512 deep"),
        (html, attributes(50_000), "more than 1000 attributes"),
        (html, String::from_iter((0..20_001).map(|n| format!("<br long-name-{n}>"))), "different names"),
        (xml, format!("{}{}", "<a>".repeat(9000), "</a>".repeat(9000)), "more than 32 deep"),
        (xml, attributes(1001), "more than 1000 attributes"),
        (xml, entities("<!ENTITY e SYSTEM 'absent.txt'>", "&e;"), "outside entity `e`"),
        (xml, entities("<!ENTITY a 'ha'><!ENTITY b '&a;&a;'>", "&b;"), "other entities"),
        (xml, entities(&format!("<!ENTITY a '{}'>", "a".repeat(10_000)), &"&a;".repeat(10_000)), "could expand"),
        (markdown, "> ".repeat(9000), "more than 512 deep"),
        (markdown, format!("{0}\n{0}\n{1}", "|-".repeat(2000), "a\n".repeat(2000)), "more than 2000000"),
        ("markdownToHtml(padStart(text, 17000000))", String::new(), "larger than 16 MiB"),
    ] {
        refuses(expression, &text, message);
    }
    gives(html, &format!("{}a", "<div><b>".repeat(250)), "**a**");
}

#[test]
fn every_kind_of_feed_has_one_form() {
    let rss = r#"<rss xmlns:atom="http://www.w3.org/2005/Atom" xmlns:dc="http://purl.org/dc/elements/1.1/"
        xmlns:c="http://purl.org/rss/1.0/modules/content/"><channel><title>Blog</title><atom:link href="/feed"/>
        <link>https://a.example/</link><item><guid isPermaLink="false">7</guid><title>A &amp; B</title><link>/7</link>
        <description>a &amp;lt; b</description><c:encoded><![CDATA[<p>c</p>]]></c:encoded><dc:creator>Ann</dc:creator>
        <pubDate>Tue, 02 Jan 2024 04:04:05 +0100</pubDate><category>x</category>
        <enclosure url="https://a.example/7.mp3" type="audio/mpeg"/></item></channel></rss>"#;
    let atom = r#"<feed xmlns="http://www.w3.org/2005/Atom"><title>Blog</title><link href="https://a.example/"/>
        <author><name>Ann</name></author><entry><id>7</id><title type="html">&lt;b>A&lt;/b> &amp;amp; B</title>
        <link rel="enclosure" href="7.mp3" type="audio/mpeg"/><link href="7"/><summary>a &lt; b</summary>
        <content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><p>c</p></div></content>
        <published>2024-01-02T03:04:05Z</published><category term="x"/></entry></feed>"#;
    let json = r#"{"version":"https://jsonfeed.org/version/1.1","title":"Blog","home_page_url":"https://a.example/",
        "authors":[{"name":"Ann"}],"items":[{"id":7,"title":"A & B","url":"https://a.example/7","summary":"a < b",
        "content_html":"<p>c</p>","date_published":"2024-01-02T03:04:05Z","tags":["x"],
        "attachments":[{"url":"https://a.example/7.mp3","mime_type":"audio/mpeg"}]}]}"#;
    let item = json!({
        "id": "7", "title": "A & B", "link": "https://a.example/7", "summary": "a &lt; b", "content": "<p>c</p>",
        "author": "Ann", "time": "2024-01-02T03:04:05Z", "updated": null, "categories": ["x"],
        "enclosures": [{ "url": "https://a.example/7.mp3", "mediaType": "audio/mpeg" }],
    });
    for feed in [rss, atom, json] {
        let expected = json!({ "title": "Blog", "link": "https://a.example/", "description": null, "items": [item] });
        gives("parseFeed(text)", feed, expected);
    }
    let rdf = r#"<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/"><channel/>
        <item r:about="urn:1"><pubDate>soon</pubDate></item><item><title>a</title></item></r:RDF>"#;
    gives("[[len(item.id), item.time] for item in parseFeed(text).items]", rdf, json!([[5, null], [64, null]]));
    for other in ["<!DOCTYPE html><p>", "<urlset/>", r#"{"items":[]}"#] {
        refuses("parseFeed(text)", other, "not RSS, Atom or JSON Feed");
    }
}

#[test]
fn a_feed_may_write_ampersands_as_html_does() {
    for (written, read) in [
        ("a&nbsp;caf&eacute; &fjlig; &LT;b&gt;", "a\u{a0}café fj <b>"),
        ("Q&A &é ?a=1&copy=2 &nope; &", "Q&A &é ?a=1&copy=2 &nope; &"),
        ("&amp;nbsp; &#233;&#xE9;", "&nbsp; éé"),
        ("<![CDATA[&nbsp; &]]><!-- <![CDATA[ -->&euro;", "&nbsp; &€"),
    ] {
        gives("parseFeed(text).title", &format!("<rss><channel><title>{written}</title></channel></rss>"), read);
    }
    let declared = r#"<!DOCTYPE feed [<!ENTITY copy "own">]><feed><title>&copy;</title></feed>"#;
    gives("parseFeed(text).title", declared, "own");
    refuses("parseXml(text)", "<a>&nbsp;</a>", "not XML");
}

#[test]
fn text_that_a_regex_rereads_counts_as_steps() {
    let text = "a".repeat(100_000);
    refuses(r#"captureAll(text, r".*b|(?<a>a)")"#, &text, "steps");
    gives(r#"len(captureAll(text, r"(?<a>a)"))"#, &text, 100_000);
    gives(r#"replaceMatches(text, r"\b\w*", "x")"#, &"é, ".repeat(20_000), "x, ".repeat(20_000));
}
