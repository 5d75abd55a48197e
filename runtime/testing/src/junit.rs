//! Results as JUnit XML, which CI systems read.

use crate::{TestFile, Verdict};

/// `broken` has the files whose tests could not run, each with the reason.
pub fn junit(files: &[(TestFile, Vec<Verdict>)], broken: &[(String, String)]) -> String {
    let all = || files.iter().flat_map(|(_, verdicts)| verdicts);
    let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    xml += &format!("<testsuites name=\"flow test\" {}>\n", totals(all().collect(), broken.len()));
    for (file, verdicts) in files.iter().filter(|(_, verdicts)| !verdicts.is_empty()) {
        let path = escape(&file.path.display().to_string());
        xml += &format!("  <testsuite name=\"{path}\" {}>\n", totals(verdicts.iter().collect(), 0));
        for Verdict { test, failures, elapsed, .. } in verdicts {
            let line = 1 + file.source.bytes().take(test.span.start).filter(|byte| *byte == b'\n').count();
            let (name, time) = (escape(&test.name), elapsed.as_secs_f64());
            xml += &format!(
                "    <testcase name=\"{name}\" classname=\"{path}\" file=\"{path}\" line=\"{line}\" time=\"{time:.3}\""
            );
            let text: String = failures.iter().map(|failure| failure.render(file, &test.span)).collect();
            xml += &match failures.first() {
                None => "/>\n".to_owned(),
                Some(first) => format!(
                    ">\n      <failure message=\"{}\">{}</failure>\n    </testcase>\n",
                    escape(&first.message),
                    escape(&text)
                ),
            };
        }
        xml += "  </testsuite>\n";
    }
    for (path, reason) in broken {
        let (path, reason) = (escape(path), escape(reason));
        xml += &format!("  <testsuite name=\"{path}\" {}>\n", totals(Vec::new(), 1));
        xml += &format!("    <testcase name=\"{path}\" classname=\"{path}\">\n      <error message=\"{reason}\"/>\n");
        xml += "    </testcase>\n  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}

fn totals(verdicts: Vec<&Verdict>, errors: usize) -> String {
    let failures = verdicts.iter().filter(|verdict| !verdict.failures.is_empty()).count();
    let time = verdicts.iter().map(|verdict| verdict.elapsed).sum::<std::time::Duration>().as_secs_f64();
    format!("tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\" time=\"{time:.3}\"", verdicts.len() + errors)
}

fn escape(text: &str) -> String {
    // XML has no way to write these.
    let unfit =
        |c: char| matches!(c, '\0'..='\u{8}' | '\u{b}' | '\u{c}' | '\u{e}'..='\u{1f}' | '\u{fffe}' | '\u{ffff}');
    let text = text.replace(unfit, "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
