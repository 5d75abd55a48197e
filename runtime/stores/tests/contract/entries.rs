//! Storing, selecting and removing entries.

use flow_protocol::{Entry, Read, Select, StoreOperation, Write};
use serde_json::json;

use super::*;

pub async fn an_entry_comes_back_whole(client: Client) {
    assert_eq!(client.all().await, []);
    let whole = Entry {
        text: "Grüße 👋\r\n\0 \\u0000 'quoted'".into(),
        data: json!({ "z": [1, 2.5, null], "$a.b": { "": i64::MAX } }),
        time_ms: 1_700_000_000_123,
        ..with_fields("a", json!({ "nul": "\0", "n": 1 }))
    };
    client.put([whole.clone()]).await;
    let found = client.other("ann").all().await;
    assert_eq!(found.iter().map(|found| &found.entry).collect::<Vec<_>>(), [&whole]);
    assert_eq!(found[0].entry.data.to_string(), whole.data.to_string());
}

pub async fn a_selection_finds_only_its_entries(client: Client) {
    client
        .put([
            with_fields("c", json!({ "year": 2024, "team": "red", "place": { "x": 1, "y": 2 } })),
            with_fields("b", json!({ "year": "2024", "team": "red" })),
            Entry { text: "An ÉCLAIR".into(), ..with_fields("a", json!({ "year": 2024, "team": "blue" })) },
        ])
        .await;
    let after = client.all().await[0].seq;
    for (select, expected) in [
        (Select::default(), &["c", "b", "a"][..]),
        (by_ids(&["a", "c", "a", "absent"]), &["c", "a"]),
        (by_ids(&[]), &[]),
        (by_fields(json!({ "year": 2024.0 })), &["c", "a"]),
        (by_fields(json!({ "year": 2024, "team": "red" })), &["c"]),
        (by_fields(json!({ "place": { "y": 2, "x": 1 } })), &["c"]),
        (by_fields(json!({ "team": "Red" })), &[]),
        (Select { after, ..by_fields(json!({ "team": "red" })) }, &["b"]),
        (Select { ids: by_ids(&["a", "b"]).ids, ..by_fields(json!({ "team": "red" })) }, &["b"]),
    ] {
        assert_eq!(client.ids(select.clone()).await, expected, "{select:?}");
    }
    let newest = Read { newest_first: true, limit: Some(2), ..Read::default() };
    assert_eq!(ids_of(client.read(newest.clone()).await), ["a", "b"]);
    let containing = vec!["éclair".into(), "T C".into()];
    assert_eq!(ids_of(client.read(Read { containing, ..newest.clone() }).await), ["a", "c"]);
    assert_eq!(client.read(Read { limit: Some(0), ..newest }).await, []);
}

pub async fn a_write_made_again_changes_nothing(client: Client) {
    let turn = Write { if_seq: Some(0), ..putting([entry("a"), entry("b")]) };
    client.write_as("first", turn.clone()).await.unwrap();
    client.put([entry("c")]).await;
    let before = client.all().await;
    assert!(!client.other("ann").write_as("first", turn).await.unwrap().conflict);
    assert_eq!(client.all().await, before);

    client.put([entry("a")]).await;
    assert_eq!(client.ids(Select::default()).await, ["b", "c", "a"]);
}

pub async fn a_write_replaces_a_group_and_spares_what_it_puts(client: Client) {
    let from = |source: &str, id| with_fields(id, json!({ "source": source }));
    client.put([from("x", "x1"), from("x", "x2"), from("x", "x3"), from("y", "y1")]).await;
    let changed = Entry { text: "New".into(), ..from("x", "x1") };
    let write = Write { delete: Some(by_fields(json!({ "source": "x" }))), ..putting([from("x", "x1"), changed]) };
    for deleted in [2, 0] {
        assert_eq!(client.write_as("ingest", write.clone()).await.unwrap().deleted, deleted);
        let texts: Vec<String> = client.all().await.into_iter().map(|found| found.entry.text).collect();
        assert_eq!(texts, ["About y1", "New"]);
    }
    client.put([from("z", "x1")]).await;
    assert_eq!(client.ids(by_fields(json!({ "source": "x" }))).await, NONE);
    assert_eq!(client.delete(by_ids(&[])).await, 0);
}

pub async fn names_and_filters_are_data(client: Client) {
    let awkward = ["' OR '1'='1", "\" or key != \"", "`}) DETACH DELETE e //", "$ne", "%", "a.b\\", "", "名前 👋"];
    client.put([with_fields("plain", json!({ "team": "red" }))]).await;
    let mut client = client;
    for text in awkward {
        client.partition.scope = text.into();
        assert_eq!(client.all().await, [], "{text}");
        client.put([with_fields(text, json!({ text: text })), with_fields("other", json!({ text: "red" }))]).await;
        assert_eq!(client.ids(by_fields(json!({ text: text }))).await, [text]);
        assert_eq!(client.ids(by_fields(json!({ text: { "$ne": null } }))).await, NONE);
        assert_eq!(client.delete(by_ids(&[text])).await, 1);
    }
    assert_eq!(client.other("ann").ids(Select::default()).await, ["plain"]);
}

pub async fn partitions_are_apart_and_are_listed_until_forgotten(client: Client) {
    let (capital, mut other_kind) = (client.other("Ann"), client.other("ann"));
    other_kind.partition.kind = "other".into();
    client.put([entry("a"), entry("b")]).await;
    capital.put([entry("a")]).await;
    other_kind.put([entry("a")]).await;
    let listed = async || {
        let mut partitions = client.perform(StoreOperation::Partitions, "").await.unwrap().partitions;
        partitions.retain(|(partition, _)| partition.collection == client.partition.collection);
        partitions
    };
    let others = [(other_kind.partition.clone(), 1), (capital.partition.clone(), 1)];
    assert_eq!(listed().await, [&others[..], &[(client.partition.clone(), 2)]].concat());

    let latest = client.all().await[1].seq;
    assert_eq!(client.delete(Select::default()).await, 2);
    assert_eq!(listed().await, others);
    client.put([entry("c")]).await;
    assert_eq!(client.ids(Select { after: latest, ..Select::default() }).await, ["c"]);
}
