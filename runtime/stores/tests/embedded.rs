//! The SQLite file, and the limits that all stores share.

use flow_protocol::{Entry, ErrorType, Search, Select, Store, StoreOperation};
use flow_stores::EMBEDDED_FILE;
use serde_json::json;

use crate::contract::*;

fn client() -> Client {
    Client::new(crate::sqlite(), "embedded", false)
}

#[tokio::test]
async fn only_a_write_makes_the_file_and_its_folder() {
    let mut client = client();
    let path = client.home.path().join("new folder/own.db");
    client.store = Store::Sqlite { path: Some(path.display().to_string()) };
    assert!(client.all().await.is_empty() && !path.parent().unwrap().exists());
    client.put([entry("a")]).await;
    assert!(path.exists() && !client.home.path().join(EMBEDDED_FILE).exists());
}

#[tokio::test]
async fn a_file_that_is_not_ours_is_named_and_left_alone() {
    for (statement, words) in [
        (None, "file is not a database"),
        (Some("CREATE TABLE orders (id)"), "some other database"),
        (Some("PRAGMA application_id = 1181513549; PRAGMA user_version = 2"), "version 2, and this program reads 1"),
    ] {
        let client = client();
        let path = client.home.path().join(EMBEDDED_FILE);
        match statement {
            Some(statement) => rusqlite::Connection::open(&path).unwrap().execute_batch(statement).unwrap(),
            None => std::fs::write(&path, "Not a database. ".repeat(100)).unwrap(),
        }
        let before = std::fs::read(&path).unwrap();
        let error = client.write(putting([entry("a")])).await.unwrap_err();
        assert_eq!(error.error_type, ErrorType::ConfigurationError);
        assert!(error.message.contains(words) && error.message.contains(EMBEDDED_FILE), "{error}");
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }
}

#[tokio::test]
async fn what_is_forgotten_is_in_no_file() {
    let (keeper, home) = (client(), |client: &Client| client.home.path().read_dir().unwrap());
    let client = keeper.other("ann@example.com");
    let is_on_disk = || {
        let texts = home(&client)
            .map(|file| String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).into_owned());
        texts.into_iter().any(|text| text.contains("ann@example.com"))
    };
    keeper.put([entry("kept")]).await;
    client.put([entry("ann@example.com")]).await;
    assert!(is_on_disk());
    client.delete(Select::default()).await;
    assert!(!is_on_disk());
}

#[tokio::test]
async fn what_no_store_can_hold_is_refused_with_the_rest_of_its_write() {
    let client = client();
    let deep = (0..101).fold(json!(1), |inner, _| json!([inner]));
    for (bad, words) in [
        (entry(&"x".repeat(1025)), "up to 1024 bytes"),
        (entry("a\0b"), "no NUL"),
        (Entry { text: "x".repeat(8 << 20), ..entry("b") }, "limit of 8 MiB"),
        (Entry { data: deep, ..entry("b") }, "more than 100 deep"),
        (Entry { vector: vec![0.0; 3], ..entry("b") }, "not all zero"),
        (Entry { vector: vec![f32::NAN], ..entry("b") }, "finite"),
    ] {
        let error = client.write(putting([entry("good"), bad])).await.unwrap_err();
        assert!(error.error_type == ErrorType::ValidationError && error.message.contains(words), "{error}");
    }
    assert_eq!(client.all().await, []);
    let error = client.other(&"x".repeat(513)).write(putting([entry("a")])).await.unwrap_err();
    assert!(error.message.contains("A key or scope can have up to 512 bytes"), "{error}");
}

/// Rows are scored several at a time, and the last few one by one.
#[tokio::test]
async fn each_of_many_rows_gets_its_own_cosine() {
    let (client, ones) = (client(), |count| Vec::from_iter((0..19).map(|index| f32::from(index < count))));
    client.put((1..=19).map(|count| Entry { vector: ones(count), ..entry(&count.to_string()) })).await;
    let search = Search { vector: ones(19), limit: 19, ..Search::default() };
    let found = client.perform(StoreOperation::Search(search), "").await.unwrap().found;
    assert_eq!(found.len(), 19);
    for found in found {
        let expected = (found.entry.id.parse::<f64>().unwrap() / 19.0).sqrt();
        assert!((found.similarity - expected).abs() < 1e-6, "{found:?}");
    }
}

#[tokio::test]
async fn a_long_vectors_cosine_counts_every_number() {
    let (client, rising) = (client(), (1..=37).map(|number| number as f32));
    client.put([Entry { vector: rising.clone().collect(), ..entry("a") }]).await;
    let search = Search { vector: rising.rev().collect(), limit: 1, ..Search::default() };
    let found = client.perform(StoreOperation::Search(search), "").await.unwrap().found;
    // The sum of k(n+1-k) over the sum of k squared is (n+2)/(2n+1).
    assert!((found[0].similarity - 39.0 / 75.0).abs() < 1e-6, "{found:?}");
}
