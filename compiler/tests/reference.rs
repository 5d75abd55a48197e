//! The manual: its generated pages are current, and its snippets check.

use flow_compiler::{Compiler, reference};

use crate::support::{MAIN, against_marks, files_in, host, repository};

#[test]
fn generated_pages_are_current() {
    for (name, page) in [("nodes.md", reference::nodes_page()), ("diagnostics.md", reference::diagnostics_page())] {
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(repository().join("docs").join(name), &page).unwrap();
        }
        let is_current = files_in(&format!("docs/{name}"), "md")[0].1 == page;
        assert!(
            is_current,
            "docs/{name} is out of date: UPDATE_DOCS=1 cargo test --workspace --test compiler reference"
        );
    }
}

#[test]
fn every_listed_name_is_explained() {
    let index = reference::index();
    for name in index.lines().filter_map(|line| line.split_once(": ")).flat_map(|(_, names)| names.split(", ")) {
        assert!(reference::explain(name).unwrap().contains(name), "{name}");
    }
    assert!(reference::explain("may-be-absnt").unwrap_err().contains("`may-be-absent`"));
}

/// A snippet that starts with a comment such as `// orders.flow` can be imported by the others on its page.
#[test]
fn every_snippet_in_the_manual_checks() {
    let (mut count, mut differences) = (0, String::new());
    let examples = files_in("examples", "lock");
    for (path, page) in files_in("docs", "md").into_iter().chain(files_in("README.md", "md")) {
        let snippets: Vec<&str> =
            page.split("```flow\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
        let name_of = |snippet: &'_ str| {
            Some(snippet.lines().next()?.strip_prefix("// ").filter(|name| name.ends_with(".flow"))?.to_owned())
        };
        let named: Vec<(String, &str)> =
            snippets.iter().filter_map(|snippet| Some((name_of(snippet)?, *snippet))).collect();
        for snippet in &snippets {
            let own = name_of(snippet).unwrap_or(MAIN.to_owned());
            let mut files: Vec<(&str, &str)> = named.iter().map(|(name, text)| (name.as_str(), *text)).collect();
            files.extend([(own.as_str(), *snippet), ("flow.lock", &examples[0].1)]);
            count += 1;
            if let Err(difference) = against_marks(&Compiler::new(host(&files)), &own, true) {
                differences += &format!("\n== {}\n{snippet}{difference}\n", path.display());
            }
        }
    }
    assert!(count > 30 && differences.is_empty(), "{count} snippets{differences}");
}
