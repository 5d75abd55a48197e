//! Text, Markdown, HTML and folders.

use flow_documents::{FILE_LIMIT, Unreadable, decode, documents_in};

use crate::{read, read_text};

/// Each section as its headings, a colon, and its blocks with `¶` between them.
fn outline(name: &str, content: impl AsRef<[u8]>) -> Vec<String> {
    let sections = read(name, content.as_ref()).unwrap().sections;
    sections.iter().map(|section| format!("{}: {}", section.headings.join(" > "), section.blocks.join(" ¶ "))).collect()
}

const MARKDOWN: &str = "\
Before any heading.

# The `Shop`

## Returns

Within 30 days,
with a receipt.

```sh
# no heading

refund
```

Delivery
--------

| to | days |
|---|---|
| Köln | 2 |

## Empty

# Contact
";

#[test]
fn markdown_is_divided_at_its_headings_and_keeps_its_blocks_whole() {
    let expected = [
        ": Before any heading.",
        "The Shop > Returns: Within 30 days,\nwith a receipt. ¶ ```sh\n# no heading\n\nrefund\n```",
        "The Shop > Delivery: | to | days |\n|---|---|\n| Köln | 2 |",
        "The Shop > Empty: ",
        "Contact: ",
    ];
    assert_eq!(outline("shop.md", MARKDOWN), expected);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    for (name, text) in [("a.md", MARKDOWN), ("a.TXT", MARKDOWN), ("a.html", "<h1>Köln</h1>\n<pre>a\nb</pre>")] {
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let forms = ["\r\n", "\r", " \n"].map(|end| format!("\u{feff}{}", text.replace('\n', end)));
        for form in forms.map(String::into_bytes).into_iter().chain([utf16]) {
            assert_eq!(outline(name, form), outline(name, text));
        }
    }
}

#[test]
fn text_is_divided_at_blank_lines() {
    assert_eq!(outline("NOTES", "\n# one\ntwo\n \t\n\nthree\n"), [": # one\ntwo ¶ three"]);
}

#[test]
fn html_gives_what_a_reader_sees() {
    let html = r#"<!doctype html><title>Shop</title><style>p { color: red }</style>
        <script>if (a < b) document.write("<p>never</p>")</script>
        <nav><nav>Home</nav><a href=/>About</a></nav><svg/><!-- no -->
        <h1>Shop</h1><p>Fish &amp; chips,
            <b>fre</b>sh<br>daily<p>Second
        <h2><div>Prices</div></h2>
        <table><tr><th>item<th>price<tr><td><p>cod</p><td>&euro;9</table>
        <ul><li><p>salt</p><li>vinegar</ul><pre>  a
  b</pre>"#;
    let expected = [
        "Shop: Fish & chips, fresh\ndaily ¶ Second",
        "Shop > Prices: | item | price\n| cod | €9 ¶ - salt\n- vinegar ¶   a\n  b",
    ];
    assert_eq!(outline("shop.htm", html), expected);
}

#[test]
fn as_one_text_a_document_has_each_heading_once() {
    let html = "<h1>Shop</h1><h2>A</h2><p>one<h2>A</h2><p>two<h1>End</h1>";
    assert_eq!(read_text("a.html", html.as_bytes()).unwrap(), "Shop\n\nA\n\none\n\nA\n\ntwo\n\nEnd");
    assert_eq!(read_text("a.md", MARKDOWN.as_bytes()).unwrap(), MARKDOWN);
    for (name, bytes) in [("a.txt", " \n"), ("a.html", "<script>x</script>"), ("a.pdf", "")] {
        assert_eq!(read_text(name, bytes.as_bytes()), Err(Unreadable::Empty));
    }
    let partly = read_text("a.pdf", include_bytes!("files/partly-scanned.pdf"));
    assert!(matches!(partly, Err(Unreadable::PartlyScanned(_))), "{partly:?}");
}

#[test]
fn deep_nesting_is_read() {
    assert_eq!(outline("deep.html", "<div><b>".repeat(20_000) + "here"), [": here"]);
    assert!(outline("deep.md", "> ".repeat(20_000) + "here")[0].ends_with("> here"));
}

#[test]
fn what_cannot_be_read_says_why() {
    assert_eq!(read("latin.txt", b"K\xf6ln"), Err(Unreadable::NotText));
    assert_eq!(read("wide.txt", b"a\0b\0"), Err(Unreadable::HasNul));
    assert_eq!(read("letter.odt", b"PK"), Err(Unreadable::Unsupported));
    assert_eq!(read("huge.pdf", &vec![b'a'; FILE_LIMIT + 1]), Err(Unreadable::TooLarge));
    assert_eq!(read("long.txt", &vec![b'a'; 17 << 20]), Err(Unreadable::TooMuchText));
    assert_eq!(read("index.md", "# A\n".repeat(50_001).as_bytes()), Err(Unreadable::TooManySections));
}

#[test]
fn an_encoding_is_for_text_that_is_not_utf_8_and_must_fit_it() {
    for bytes in [&b"K\xf6ln"[..], "Köln".as_bytes(), b"\xff\xfeK\0\xf6\0l\0n\0"] {
        assert_eq!(decode(bytes, Some("windows-1252")).unwrap(), "Köln");
    }
    assert_eq!(decode(b"K\0\xf6\0", None), Err(Unreadable::HasNul));
    assert_eq!(decode(b"caf\xe9\n", Some("shift_jis")), Err(Unreadable::OtherEncoding("shift_jis".into())));
    assert_eq!(decode(b"a\0b\0", Some("windows-1252")), Err(Unreadable::OtherEncoding("windows-1252".into())));
}

#[test]
fn a_folder_stands_for_the_documents_that_are_not_hidden() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("docs");
    for name in ["b.md", "a/index.HTML", "a/logo.png", "c.docx", ".git/x.txt", ".hidden.md", ".ignore"] {
        std::fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        std::fs::write(folder.join(name), "*").unwrap();
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink(&folder, folder.join("loop.md")).unwrap();
    for path in [folder.clone(), folder.join("a/..")] {
        let names: Vec<String> = documents_in(&path).unwrap().iter().map(|(_, name)| name.join("/")).collect();
        assert_eq!(names, ["docs/a/index.HTML", "docs/b.md", "docs/c.docx"]);
    }
}
