//! Semantic and episodic memory, `retrieve`, and the flows on top of it.
//!
//! Against `cat`, the cosine of `cat dog` is 1/√2 = 0.70711, and that of `cat cat dog` is 2/√5 = 0.89443.

use flow_protocol::{Answer, Call, ErrorType, Store};
use serde_json::json;

use super::home::*;

const NOTES: &str = r#"resource notes: semanticMemory { ai <- e, collection: "notes" }"#;

/// `cat` is 60 days old, `cat cat dog` 30, and `cat dog` is new.
const AGED: &str = r#"
    node old: notes.store { text: "cat", metadata: { source: "old.md", year: 2025 } }
    node month: sleep { duration: 30d }
    node middle: notes.store { text: "cat cat dog", metadata: { year: 2025 } }
    node another: sleep { duration: 30d }
    node new: notes.store { text: "cat dog", id: "new" }
    old -> month -> middle -> another -> new -> r
"#;

#[test]
fn a_search_ranks_by_cosine_within_its_limits() {
    let search = |fields: &str| {
        Home::new()
            .run(flow(NOTES, &format!("{AGED}node r: notes.search {{ query: \"cat\", {fields} }}\noutput: r")), [])
    };
    let all = search("");
    assert_near(&all.column("results", "similarity"), &[1.0, 0.89443, std::f64::consts::FRAC_1_SQRT_2]);
    assert_eq!(all.column("results", "source"), json!(["old.md", "notes", "notes"]));
    let all = all.output();
    assert_eq!((&all["count"], &all["results"][2]["id"], &all["costUsd"]), (&json!(3), &json!("new"), &json!(0.002)));
    assert_eq!(all["results"][0]["metadata"], json!({ "source": "old.md", "year": 2025 }));
    assert_eq!(search("topK: 1").column("results", "text"), json!(["cat"]));
    for fields in ["minSimilarity: 0.8", "filter: { year: 2025 }"] {
        assert_eq!(search(fields).column("results", "text"), json!(["cat", "cat cat dog"]));
    }
}

#[test]
fn a_half_life_halves_scores_and_leaves_similarity() {
    let notes = r#"resource notes: semanticMemory { ai <- e, collection: "notes", halfLife: 30d }"#;
    let run = Home::new().run(flow(notes, &format!("{AGED}node r: notes.search {{ query: \"cat\" }}\noutput: r")), []);
    assert_near(&run.column("results", "score"), &[std::f64::consts::FRAC_1_SQRT_2, 0.44721, 0.25]);
    assert_near(&run.column("results", "similarity"), &[std::f64::consts::FRAC_1_SQRT_2, 0.89443, 1.0]);
}

#[test]
fn an_id_replaces_and_a_delete_takes_an_id_or_a_filter() {
    let body = format!(
        r#"{AGED}node r: notes.store {{ text: "fish", id: "new" }}
        node one: notes.delete {{ id: old.id }}, node rest: notes.delete {{ filter: {{ year: 2025 }} }}
        node left: notes.search {{ query: "cat" }}, node blank: notes.search {{ query: " " }}
        r -> one -> rest -> left -> blank
        output: [one.deleted, rest.deleted, [p.text for p in left.results], blank.count]"#
    );
    assert_eq!(output(NOTES, &body), json!([1, 1, ["fish"], 0]));
}

#[test]
fn nothing_is_read_or_deleted_across_scopes_or_collections() {
    let mut home = Home::new();
    let mut run = |fields: &str, call: &str| {
        let notes = format!("resource notes: semanticMemory {{ ai <- e, {fields} }}");
        home.run(flow(&notes, &format!("node r: notes.{call}\noutput: r")), []).output()
    };
    let own = r#"collection: "c", scope: "ada""#;
    run(own, r#"store { text: "cat" }"#);
    for other in [r#"collection: "c""#, r#"collection: "c", scope: "%' OR 1=1 --""#, r#"collection: "d", scope: "ada""#]
    {
        assert_eq!(run(other, r#"search { query: "cat", filter: { scope: "ada" } }"#)["count"], 0);
        assert_eq!(run(other, r#"search { query: "cat" }"#)["count"], 0);
        assert_eq!(run(other, "delete { filter: {} }")["deleted"], 0);
    }
    assert_eq!(run(own, r#"search { query: "cat" }"#)["count"], 1);
}

#[test]
fn dimensions_reach_the_model_and_a_fallback_s_vectors_are_not_mixed_in() {
    let items = r#"resource both: openai { name: "counter", fallback <- [m] }
        resource notes: semanticMemory { ai <- both, collection: "c", dimensions: 4 }"#;
    let (mut home, store) = (Home::new(), || flow(items, "node r: notes.store { text: \"cat\" }\noutput: r"));
    assert!(matches!(home.run(store(), []).calls()[0], Call::Embed(call) if call.dimensions == Some(4)));
    let run = home.run_with(store(), [], |_, mut answer| {
        if let Ok(Answer::Embed(reply)) = &mut answer {
            reply.answered_by = 1;
        }
        answer
    });
    assert_eq!(run.error().error_type, ErrorType::ConfigurationError);
}

#[test]
fn each_store_s_fields_reach_its_calls() {
    use flow_ir::Secret;
    let (url, key) = (Secret::text("u://h"), Secret::variable("KEY"));
    let (session, graph) = (r#"session { key: "k""#, r#"knowledgeGraph { name: "g""#);
    let cases = [
        ("postgres { url: secret(\"KEY\") }", session, "clear {}", Store::Postgres { url: key.clone() }),
        (
            r#"mongodb { url: "u://h", database: "d" }"#,
            session,
            "clear {}",
            Store::Mongodb { url: url.clone(), database: "d".into() },
        ),
        (
            r#"milvus { url: "u://h", token: secret("KEY") }"#,
            r#"semanticMemory { ai <- e, collection: "c""#,
            "delete { id: \"x\" }",
            Store::Milvus { url: url.clone(), token: Some(key.clone()) },
        ),
        (
            r#"neo4j { url: "u://h", user: "n", password: secret("KEY") }"#,
            graph,
            "delete { id: \"x\" }",
            Store::Neo4j { url, user: "n".into(), password: key },
        ),
    ];
    for (store, memory, call, expected) in cases {
        let items = format!("resource s: {store}\nresource held: {memory}, store <- s }}");
        let run =
            flow(&items, &format!("node n: held.{call}\noutput: n")).run(|_| Ok(Answer::Store(Default::default())));
        assert!(matches!(run.calls()[0], Call::Store(call) if call.store == expected), "{store}");
    }
}

const EPISODES: &str = r#"
    node a: past.record { task: "Feed the cat and dog", decisions: ["buy food"], outcome: "Fed", success: true, metadata: { by: "ada" } }
    node wait: sleep { duration: 2d }
    node b: past.record { task: "Wash the dog", outcome: "It ran", success: false, metadata: { by: "ada" } }
    node c: past.record { task: "Catch fish", outcome: "Done", success: true }
    a -> wait -> b -> c -> r
"#;

fn episodes(fields: &str, call: &str) -> crate::support::Finished {
    let past = format!("resource past: episodicMemory {{ collection: \"c\", {fields} }}");
    Home::new().run(flow(&past, &format!("{EPISODES}node r: past.{call}\noutput: r")), [])
}

#[test]
fn episodes_are_listed_newest_first_and_filtered() {
    assert_eq!(episodes("", "recent { limit: 2 }").column("episodes", "task"), json!(["Catch fish", "Wash the dog"]));
    let mut found = episodes("", r#"search { filter: { success: true, by: "ada" } }"#).output();
    found["episodes"][0]["id"].take();
    let episode = json!({
        "id": null, "task": "Feed the cat and dog", "decisions": ["buy food"], "outcome": "Fed", "success": true,
        "metadata": { "by": "ada" }, "unixMs": crate::support::START_UNIX_MS, "score": null,
    });
    assert_eq!(found, json!({ "episodes": [episode], "count": 1 }));
}

#[test]
fn similar_episodes_go_by_words_or_by_meaning_and_decay() {
    // The query's words are `feed` and `dog`. The first episode has both, and is two half-lives old.
    let similar = r#"similar { query: "How do I feed a dog?" }"#;
    assert_near(&episodes("", similar).column("episodes", "score"), &[1.0, 0.5]);
    assert_near(&episodes("halfLife: 1d", similar).column("episodes", "score"), &[0.5, 0.25]);
    let by_meaning = episodes("ai <- e", similar);
    assert_near(&by_meaning.column("episodes", "score"), &[1.0, std::f64::consts::FRAC_1_SQRT_2, 0.0]);
    assert_eq!(by_meaning.output()["episodes"][0]["task"], "Wash the dog");
}

#[test]
fn words_are_found_in_text_without_spaces() {
    let body = r#"resource past: episodicMemory { collection: "c", scope: "u" }
        node a: past.record { task: "退款已经处理", outcome: "ÉTÉ", success: true }
        node r: past.similar { query: "退款 été 猫" }
        a -> r
        output: [e.score for e in r.episodes]"#;
    assert_near(&output("", body), &[0.75]);
}

#[test]
fn words_are_found_with_what_their_language_attaches_to_them() {
    for (text, query, share) in [
        ("회의는 금요일에 열립니다", "회의", 1.0),
        ("회의는 금요일에 열립니다", "회의가 언제", 0.5),
        ("정기회의는 금요일에 열립니다", "금요일의 회의를", 1.0),
        ("회사는 금요일에 쉽니다", "회의", 0.0),
        ("집에 갑니다", "집을", 1.0),
        ("집중이 필요합니다", "집", 0.0),
        ("API는 느립니다", "API가", 1.0),
        ("\u{1112}\u{116c}\u{110b}\u{1174}는", "회의", 1.0),
        ("การประชุมจะจัดขึ้นในวันศุกร์", "ประชุม", 1.0),
        ("การประชุมจะจัดขึ้นในวันศุกร์", "น้ำมัน", 0.0),
        ("والاجتماع يوم الجمعة", "اجتماع", 1.0),
        ("اجتماع يوم الجمعة", "الاجتماع", 1.0),
        ("הפגישה ביום שישי", "פגישה", 1.0),
        ("घरात पाहुणे आहेत", "घरा", 1.0),
        ("ＡＰＩ ｶﾒﾗ", "api カメラ", 1.0),
        ("a category", "cat", 0.0),
    ] {
        let body = format!(
            r#"resource past: episodicMemory {{ collection: "c" }}
            node a: past.record {{ task: "{text}", outcome: ".", success: true }}
            node r: past.similar {{ query: "{query}" }}
            a -> r
            output: [e.score for e in r.episodes]"#
        );
        assert_eq!(output("", &body)[0].as_f64().unwrap_or(0.0), share, "{query} in {text}");
    }
}

fn retrieve(fields: &str) -> crate::support::Finished {
    let body = format!(
        r#"resource w: workingMemory {{}}
        {AGED}node pet: w.set {{ key: "pet", value: "a cat" }}
        month -> pet -> another
        node r: retrieve {{ from <- [notes, w], query: "my cat, please", {fields} }}
        output: r"#
    );
    Home::new().run(flow(NOTES, &body), [])
}

#[test]
fn retrieve_ranks_across_memories() {
    // The working memory has one of the query's two words, and is 30 days old.
    let root_half = std::f64::consts::FRAC_1_SQRT_2;
    let cases: [(&str, &[f64]); 6] = [
        ("", &[1.0, 0.89443, root_half, 0.5]),
        (r#"ranking: "recency""#, &[1.0, 0.5, 0.5, 0.25]),
        (r#"ranking: "hybrid""#, &[root_half, 0.44721, 0.25, 0.25]),
        (r#"ranking: "hybrid", halfLife: 15d, limit: 2"#, &[root_half, 0.22361]),
        ("weights: [0.5, 0.8]", &[0.5, 0.44721, 0.4, 0.35355]),
        ("weights: { notes: 0 }", &[0.5]),
    ];
    for (fields, scores) in cases {
        assert_near(&retrieve(fields).column("results", "score"), scores);
    }
    assert_eq!(retrieve(r#"ranking: "recency", limit: 1"#).column("results", "text"), json!(["cat dog"]));
    let mut result = retrieve("weights: { w: 3 }, limit: 3").output();
    assert_eq!(result["results"].take()[0]["text"], "pet: a cat");
    let summary = ["totalResults", "sourcesQueried", "sourceBreakdown", "rankingStrategy"].map(|name| &result[name]);
    assert_eq!(json!(summary), json!([3, ["notes", "w"], { "notes": 2, "w": 1 }, "relevance"]));
    assert_has(retrieve("weights: [1]").error(), "one number for each memory");
    assert_has(retrieve("weights: { note: 1 }").error(), "`note`, which is not in `from`");
}

#[test]
fn retrieve_reads_every_kind_of_memory() {
    let body = r#"resource s: session { key: "k" }
        resource c: contextBuffer {}
        resource b: blackboard {}
        resource p: episodicMemory { collection: "c" }
        resource g: knowledgeGraph { name: "g" }
        node one: s.append { prompt: "Tom?", response: "A cat." }
        node two: c.store { data: "Tom sleeps" }
        node three: b.write { section: "pets", key: "name", value: "Tom" }
        node four: p.record { task: "Wash Tom", decisions: ["soap"], outcome: "Scratched", success: false }
        node five: g.store { entity: { name: "Tom", type: "Cat" } }
        node r: retrieve { from <- [s, c, b, p, g], query: "tom" }
        one -> two -> three -> four -> five -> r
        output: [p.text for p in r.results]"#;
    let episode = "Task: Wash Tom\nDecisions: soap\nFailed: Scratched";
    assert_eq!(
        output("", body),
        json!(["User: Tom?\nAssistant: A cat.", "Tom sleeps", "pets / name: Tom", episode, "Tom (Cat)"])
    );
}

#[test]
fn a_rag_prompt_numbers_its_first_documents() {
    let docs = r#"[{ text: "Éa", source: "a.md" }, { text: "{{ text }}" }, { text: "unused" }]"#;
    let sim = flow("", &format!("node p: ragPrompt {{ query: \"Why?\", docs: {docs}, topK: 2 }}\noutput: p"));
    let prompt = "Answer the question from these documents alone. If they do not hold the answer, say so.\n\n\
        [1] a.md\nÉa\n\n[2]\n{{ b }}\n\nQuestion: Why?";
    assert_eq!(
        sim.input(json!({ "text": "{{ b }}" })).run_alone().output(),
        json!({ "prompt": prompt, "query": "Why?", "docsUsed": 2, "contextLength": 9 })
    );
}

#[test]
fn ask_knowledge_answers_from_the_best_passages_and_gives_them() {
    let ask = r#"node r: askKnowledge { ai <- m, from <- [notes], question: "cat?", topK: 1 }"#;
    let run = Home::new().run(flow(NOTES, &format!("{AGED}{ask}\noutput: r")), [says("Meow.")]);
    assert_has(run.last_said(0), "[1] old.md\ncat\n\nQuestion: cat?");
    let result = run.output();
    assert_eq!((&result["response"], run.column("sources", "source")), (&json!("Meow."), json!(["old.md"])));
    assert_near(&json!([result["usage"]["totalTokens"], result["costUsd"]]), &[17.0, 0.022]);
    assert_has(Home::new().run(flow(NOTES, &format!("{ask}\noutput: r")), [says("?")]).last_said(0), "No document");
}
