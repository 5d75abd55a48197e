//! Searching by meaning.

use flow_protocol::{Decay, Entry, ErrorType, Search, StoreOperation, Write};
use serde_json::json;

use super::*;

fn at(id: &str, vector: &[f32]) -> Entry {
    Entry { vector: vector.into(), ..entry(id) }
}

fn along_x(limit: u32) -> Search {
    Search { vector: vec![2.0, 0.0, 0.0], limit, ..Search::default() }
}

async fn search(client: &Client, search: Search) -> Vec<Found> {
    client.perform(StoreOperation::Search(search), "").await.unwrap().found
}

#[track_caller]
fn assert_scores(found: &[Found], expected: &[(&str, f64)]) {
    let is_near =
        |(found, (id, score)): (&Found, &(&str, f64))| found.entry.id == *id && (found.score - score).abs() < 1e-4;
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(is_near), "{found:?}");
}

pub async fn search_ranks_by_cosine(client: Client) {
    assert_eq!(search(&client, along_x(5)).await, []);
    let entries = [at("long", &[30.0, 40.0, 0.0]), at("back", &[-1.0, 0.0, 0.0]), at("near", &[0.12, 0.0, 0.05])];
    client.put(entries).await;
    assert_scores(&search(&client, along_x(5)).await, &[("near", 12.0 / 13.0), ("long", 0.6), ("back", -1.0)]);
    assert_scores(&search(&client, along_x(1)).await, &[("near", 12.0 / 13.0)]);
}

pub async fn search_sees_changes_from_another_process(client: Client) {
    let other = client.other("ann");
    client.put([at("a", &[1.0, 0.0, 0.0]), at("b", &[4.0, 3.0, 0.0]), at("c", &[3.0, 4.0, 0.0])]).await;
    assert_scores(&search(&client, along_x(1)).await, &[("a", 1.0)]);
    other.put([at("a", &[0.0, 1.0, 0.0]), at("d", &[7.0, 24.0, 0.0])]).await;
    other.delete(by_ids(&["b"])).await;
    assert_scores(&search(&client, along_x(5)).await, &[("c", 0.6), ("d", 0.28), ("a", 0.0)]);
    other.delete(Select::default()).await;
    other.put([at("e", &[1.0, 0.0, 0.0])]).await;
    assert_scores(&search(&client, along_x(5)).await, &[("e", 1.0)]);
}

/// Nearer to the x axis than any other entry of these tests.
fn crowd(count: usize) -> impl Iterator<Item = Entry> {
    (0..count).map(|number| at(&number.to_string(), &[1.0, number as f32 / 1e4, 0.01]))
}

pub async fn a_filter_or_scope_is_applied_before_the_limit(client: Client) {
    let other = client.other("bob");
    let wanted = Entry { vector: vec![3.0, 4.0, 0.0], ..with_fields("wanted", json!({ "team": "red" })) };
    client.put(crowd(600).chain([wanted])).await;
    other.put([at("own", &[0.0, 1.0, 0.0])]).await;
    let filtered = Search { select: by_fields(json!({ "team": "red" })), ..along_x(3) };
    assert_scores(&search(&client, filtered).await, &[("wanted", 0.6)]);
    assert_scores(&search(&other, along_x(3)).await, &[("own", 0.0)]);
}

pub async fn decay_finds_a_recent_entry_behind_many_old_ones(client: Client) {
    let recent = [("today", 3000, [3.0, 4.0, 0.0]), ("yesterday", 2000, [4.0, 3.0, 0.0])];
    client.put(crowd(200).chain(recent.map(|(id, time_ms, vector)| Entry { time_ms, ..at(id, &vector) }))).await;
    let found = search(&client, Search { decay: Some(Decay { now_ms: 3000, half_life_ms: 1000 }), ..along_x(2) }).await;
    assert_scores(&found, &[("today", 0.6), ("yesterday", 0.4)]);
    assert!((found[1].similarity - 0.8).abs() < 1e-4);
}

pub async fn another_model_or_size_is_refused(client: Client) {
    let by = |model: &str, vector: &[f32]| Write { model: model.into(), ..putting([at("a", vector)]) };
    client.write(by("small", &[1.0, 0.0])).await.unwrap();
    let other = client.other("bob");
    for (model, vector) in [("large", &[1.0, 0.0][..]), ("small", &[1.0, 0.0, 0.0])] {
        let search = Search { model: model.into(), vector: vector.into(), ..along_x(1) };
        for refused in [other.write(by(model, vector)).await, other.perform(StoreOperation::Search(search), "").await] {
            let error = refused.unwrap_err();
            assert_eq!(error.error_type, ErrorType::ConfigurationError);
            let words = format!("model small (2 dimensions), and this is {model} ({} dimensions)", vector.len());
            assert!(error.message.contains(&words), "{error}");
        }
    }
    assert_eq!(other.all().await, []);
}
