//! What a diagram shows, in each format.

use std::path::Path;

use flow_compiler::{Compiler, compile_source};
use flow_graph::Diagram;
use rand::prelude::*;

const EVERYTHING: &str = include_str!("everything.flow");

/// Of the last flow in a text that checks.
fn diagram(source: &str) -> Diagram {
    let program = compile_source(source).unwrap_or_else(|errors| panic!("{errors}"));
    Diagram::of(&program, &program.flows[program.entries.last().unwrap()])
}

/// What stands between each `start` and the next `end`.
fn between<'t>(text: &'t str, start: &str, end: &str) -> Vec<&'t str> {
    text.split(start).skip(1).map(|rest| rest.split(end).next().unwrap()).collect()
}

/// Each line of an SVG, as `class from to label`.
fn lines(svg: &str) -> Vec<String> {
    let describe = |line: &str| {
        let label =
            between(line, "class=\"port\"", "</text>").first().map_or("", |text| text.split_once('>').unwrap().1);
        let [class, from, to] =
            ["<g class=\"", "data-from=\"", "data-to=\""].map(|start| between(line, start, "\"")[0]);
        format!("{class} {from} {to} {label}").trim_end().to_owned()
    };
    let mut found: Vec<String> = svg.lines().filter(|line| line.contains("data-from")).map(describe).collect();
    found.sort();
    found
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

#[test]
fn edges_have_their_ports_and_reads_are_shown_only_where_they_add_an_order() {
    let expected = [
        "edge answer order",
        "edge answer:any0 answer",
        "edge ask answer:any0 rejected",
        "edge ask page approved",
        "edge error page answer:any0 error",
        "edge notes.note notes.saved",
        "edge route answer:any0 default",
        "edge route ask urgent",
        "edge route refuse spam",
        "edge triage route",
        "read notes answer",
        "read notes.saved notes:output",
        "read order :output",
    ];
    assert_eq!(lines(&diagram(EVERYTHING).svg()), expected);
}

#[test]
fn a_node_is_known_by_its_path() {
    let svg = diagram(EVERYTHING).svg();
    let mut ids = between(&svg, " id=\"node-", "\"");
    ids.retain(|id| !id.contains(':'));
    assert_eq!(
        ids,
        ["triage", "route", "ask", "page", "refuse", "notes", "notes.note", "notes.saved", "answer", "order"]
    );
}

#[test]
fn mermaid_and_dot_show_connectors_bodies_and_merges() {
    let diagram = diagram(EVERYTHING);
    let mermaid = [
        "n6c1([\"findOrder<br>refund\"]):::resource -.-o|\"tools\"| n6\n",
        "  subgraph n5 [\"<b>notes</b> for\"]\n",
        "    n5_0 --> n5_1\n",
        "n3 -->|\"error\"| n8\n",
        "n5 -.-> n6\n",
        "http · retry",
    ];
    assert_has(&diagram.mermaid(), &mermaid);
    let dot = [
        "\"answer:<-tools\" [label=\"findOrder\\nrefund\"",
        "subgraph \"cluster notes\" {",
        "\"route\" -> \"answer:any0\" [label=\" default\"]",
        "\"notes:output\" -> \"answer\" [style=dotted, ltail=\"cluster notes\"]",
    ];
    assert_has(&diagram.dot(), &dot);
}

#[test]
fn a_connector_names_what_it_may_hold_and_not_what_chooses() {
    let source = "flow f(small: model, big: model, hard: bool) -> [string] {
      let chosen = if hard then big else small
      node each: for n in [1] { node ask: llm { ai <- chosen, prompt: \"\" }, output: ask.response }
      output: each
    }";
    assert_has(&diagram(source).dot(), &["\"each.ask:<-ai\" [label=\"big\\nsmall\""]);
}

#[test]
fn an_operation_is_named_after_its_resource() {
    let source = "flow f(helper: agent) -> string { node ask: helper.run { prompt: \"\" }, output: ask.response }";
    assert_has(&diagram(source).svg(), &[">helper.run</text>"]);
}

#[test]
fn a_port_stays_text() {
    let port = r#""<b>\"&amp;|`#\\N\n""#;
    let source = format!(
        "flow f(on: {port} | \"error\") -> int {{
      node s: switch {{ on: on }}, node a: now {{}}, node b: now {{}}, s.{port} -> a, s.\"error\" -> b, output: 1
    }}"
    );
    let diagram = diagram(&source);
    assert_has(&diagram.svg(), &[">&lt;b&gt;&quot;&amp;amp;|`#\\N\u{fffd}</text>", ">&quot;error&quot;</text>"]);
    assert_has(&diagram.mermaid(), &["|\"#60;b#62;#34;#38;amp#59;#124;#96;#35;#92;N\u{fffd}\"|"]);
    assert_has(&diagram.dot(), &["[label=\" <b>\\\"&amp;amp;|`#\\\\N\u{fffd}\"]"]);
}

#[test]
fn text_with_errors_is_drawn() {
    let draw = |text: String| {
        let program = Compiler::new(move |_: &str| Ok(text.as_str().into())).partial_program("main.flow");
        let diagrams = program.entries.iter().map(|key| Diagram::of(&program, &program.flows[key]));
        let drawn: String = diagrams.map(|diagram| diagram.svg() + &diagram.dot() + &diagram.mermaid()).collect();
        assert!(!drawn.contains("NaN") && !drawn.contains("\"inf"), "{drawn}");
        drawn
    };
    let cycle =
        draw("flow f() { node a: now {}\n node b: nope {}\n node c: now {}\n a -> b -> a\n c -> c\n node d".to_owned());
    assert_has(&cycle, &["node-a", "node-b", "node-c", "node-d", ">?</text>"]);
    let mut random = StdRng::seed_from_u64(7);
    for _ in 0..40 {
        let start = random.random_range(0..EVERYTHING.len() - 40);
        let mut text = EVERYTHING.to_owned();
        text.replace_range(start..start + random.random_range(1..40), "");
        draw(text);
    }
}

#[test]
fn boxes_never_overlap_and_edges_go_down() {
    let mut random = StdRng::seed_from_u64(11);
    for count in 2..30 {
        let mut source = "flow f() -> int {\n output: 1\n".to_owned();
        for node in 0..count {
            source += &format!("node n{node}: now {{}}\n");
            let edges = (0..node).filter(|_| random.random_bool(1.5 / f64::from(count)));
            source.extend(edges.map(|from| format!("n{from} -> n{node}\n")));
        }
        let svg = diagram(&(source + "}")).svg();
        let place = |node: &str| {
            let before = svg.split(&format!("\n<g class=\"node step\" id=\"node-{node}\"")).next().unwrap();
            let (x, y) = between(before, "translate(", ")").pop().unwrap().split_once(' ').unwrap();
            (x.parse::<f64>().unwrap(), y.parse::<f64>().unwrap())
        };
        let places: Vec<_> = (0..count).map(|node| place(&format!("n{node}"))).collect();
        for (index, a) in places.iter().enumerate() {
            assert!(places[..index].iter().all(|b| (a.0 - b.0).abs() > 112.0 || (a.1 - b.1).abs() > 48.0), "{svg}");
        }
        for (from, to) in between(&svg, "data-from=\"", "\"").into_iter().zip(between(&svg, "data-to=\"", "\"")) {
            assert!(place(from).1 + 48.0 < place(to).1, "{svg}");
        }
    }
}

#[test]
fn the_readme_picture_is_current() {
    let read = |path| std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)).unwrap();
    let is_current = diagram(&read("examples/triage.flow")).svg() == read("docs/images/triage.svg");
    assert!(is_current, "run `flow graph examples/triage.flow --format svg > docs/images/triage.svg`");
}
