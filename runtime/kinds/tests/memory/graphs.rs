//! Knowledge graphs.

use flow_protocol::ErrorType;
use serde_json::{Value as Json, json};

use super::home::*;

const GRAPH: &str = r#"resource g: knowledgeGraph { name: "people" }"#;

/// Ada and Bob work at Acme, which is in Oslo. Ada knows Bob.
fn people() -> Home {
    let body = r#"
        node ada: g.store {
          entity: { id: "p1", name: "Ada", type: "Person", properties: { job: "engineer", age: 36 } }
          relationships: [{ relationship: "works at", target: "Acme" }]
        }
        node acme: g.store {
          entity: { name: "Acme", type: "Firm" }
          relationships: [{ relationship: "is in", target: "Oslo" }]
        }
        node bob: g.store { entity: { id: "Bob", type: "Person" } }
        node job: g.connect { source: bob.id, target: acme.id, relationship: "works at" }
        node knows: g.connect { source: ada.id, target: "Bob", relationship: "knows" }
        node twice: g.connect { source: ada.id, target: "Bob", relationship: "knows" }
        ada -> job -> knows -> twice
        output: knows.id == twice.id"#;
    let mut home = Home::new();
    assert_eq!(home.run(flow(GRAPH, body), []).output(), true);
    home
}

fn operation(home: &mut Home, call: &str) -> crate::support::Finished {
    home.run(flow(GRAPH, &format!("node n: g.{call}\noutput: n")), [])
}

fn around(home: &mut Home, fields: &str) -> Json {
    operation(home, &format!("neighbors {{ {fields} }}")).column("results", "name")
}

#[test]
fn neighbors_follow_direction_relationship_depth_and_limit() {
    let home = &mut people();
    assert_eq!(around(home, r#"id: "p1""#), json!(["Acme", "Bob"]));
    assert_eq!(around(home, r#"id: "Acme", direction: "in""#), json!(["Ada", "Bob"]));
    assert_eq!(around(home, r#"id: "Acme", direction: "out""#), json!(["Oslo"]));
    assert_eq!(around(home, r#"id: "Bob", relationship: "works at", depth: 5"#), json!(["Acme", "Ada"]));
    assert_eq!(around(home, r#"id: "p1", depth: 2, limit: 1"#), json!(["Acme"]));
    let far = operation(home, r#"neighbors { id: "p1", depth: 2 }"#).output();
    let oslo = json!({
        "id": "Oslo", "name": "Oslo", "type": null, "properties": {},
        "relationship": "is in", "direction": "out", "via": "Acme", "depth": 2,
    });
    assert_eq!((&far["count"], &far["results"][0]["type"], &far["results"][2]), (&json!(3), &json!("Firm"), &oslo));
}

#[test]
fn a_query_ranks_entities_by_its_words() {
    let home = &mut people();
    assert_eq!(
        operation(home, r#"query { text: "Which person is an ENGINEER?" }"#).column("results", "id"),
        json!(["p1", "Bob"])
    );
    assert_eq!(operation(home, r#"query { text: "person engineer", limit: 1 }"#).output()["count"], 1);
    assert_eq!(operation(home, r#"query { text: "%" }"#).output()["count"], 0);
    let other = r#"resource g: knowledgeGraph { name: "people", scope: "other" }"#;
    assert_eq!(home.run(flow(other, "node n: g.query { text: \"Ada\" }\noutput: n.count"), []).output(), 0);
}

#[test]
fn an_update_merges_and_a_delete_takes_the_relationships() {
    let home = &mut people();
    let update = r#"update { id: "p1", name: "Ada L", properties: { age: null, city: "Oslo" } }"#;
    let entity =
        json!({ "id": "p1", "name": "Ada L", "type": "Person", "properties": { "job": "engineer", "city": "Oslo" } });
    assert_eq!(operation(home, update).output()["entity"], entity);
    assert_eq!(operation(home, r#"update { id: "Oslo", type: "City" }"#).output()["entity"]["type"], "City");
    assert_eq!(operation(home, r#"delete { id: "Bob" }"#).output()["deleted"], 1);
    operation(home, r#"store { entity: { name: "Bob" } }"#).output();
    assert_eq!((around(home, r#"id: "Bob""#), around(home, r#"id: "p1""#)), (json!([]), json!(["Acme"])));
}

#[test]
fn updates_at_the_same_time_are_all_kept() {
    let body = r#"node all: for key in ["a", "b", "c", "d"] {
          concurrency: 4
          node u: g.update { id: "Bob", properties: toMap([{ key: key, value: 1 }]) }
        }
        node q: g.query { text: "Bob" }
        all -> q
        output: sort(keys(q.results[0].properties ?? {}))"#;
    assert_eq!(people().run(flow(GRAPH, body), []).output(), json!(["a", "b", "c", "d"]));
}

#[test]
fn a_missing_entity_is_not_found() {
    let home = &mut people();
    for call in [
        r#"update { id: "Eve" }"#,
        r#"neighbors { id: "Eve" }"#,
        r#"connect { source: "p1", target: "Eve", relationship: "r" }"#,
    ] {
        let error = operation(home, call).error();
        assert_eq!((error.error_type, &*error.message), (ErrorType::NotFound, "`g` has no entity \"Eve\""));
    }
}

#[test]
fn an_agent_recalls_what_its_prompt_names_and_adds_what_it_learns() {
    let home = &mut people();
    let agent = flow(GRAPH, "node a: agent { ai <- m, memory <- [g], prompt: \"Ada has a cat, Tom\" }\noutput: a");
    let learned = r#"{"relationships": [{"source": "Tom", "relationship": "lives with", "target": "Bob"}]}"#;
    let run = home.run(agent, [says("Nice."), says(learned)]);
    assert_has(run.last_said(0), "\nAda (Person)\njob: engineer\nage: 36\nAda works at Acme\nAda knows Bob\n");
    assert_eq!(operation(home, r#"neighbors { id: "Tom" }"#).column("results", "type"), json!(["Person"]));
}
