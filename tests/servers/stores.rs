//! The stores' contract on each server, and what is particular to reaching it.

use flow_ir::Secret;
use flow_protocol::{Entry, ErrorType, Select, Store};

use crate::address;
use crate::contract::*;

fn url(variable: &str, settings: &str) -> Secret {
    Secret::text(address(variable) + settings)
}

fn postgres(settings: &str) -> Store {
    Store::Postgres { url: url("POSTGRES_URL", settings) }
}

fn mongodb(settings: &str) -> Store {
    Store::Mongodb { url: url("MONGODB_URL", settings), database: "flow".into() }
}

fn milvus() -> Store {
    Store::Milvus { url: url("MILVUS_URL", ""), token: None }
}

fn bolt(password: &str) -> Store {
    Store::Neo4j { url: url("BOLT_URL", ""), user: "root".into(), password: Secret::text(password) }
}

contract!(on_postgres, super::postgres(""), [entries, order, projects, links, vectors]);
contract!(on_mongodb, super::mongodb(""), [entries, order, projects, vectors]);
contract!(on_milvus, super::milvus(), [entries, vectors]);
contract!(on_bolt, super::bolt(&super::address("PASSWORD")), [entries, order, links]);

async fn assert_refused(store: Store, entry: Entry, error_type: ErrorType, words: &str) {
    let error = Client::new(store, "refused", false).write(putting([entry])).await.unwrap_err();
    assert!(error.error_type == error_type && error.message.contains(words), "{error:?}");
}

#[tokio::test]
async fn tls_is_used_with_a_trusted_certificate_and_refused_with_any_other() {
    let root = address("TLS_ROOT");
    let mongodb_tls = "/?tls=true&serverSelectionTimeoutMS=3000";
    for (trusting, doubting) in [
        (postgres(&format!("?sslmode=verify-full&sslrootcert={root}")), postgres("?sslmode=verify-full")),
        (mongodb(&format!("/?tls=true&tlsCAFile={root}")), mongodb(mongodb_tls)),
    ] {
        let client = Client::new(trusting, "tls", false);
        client.put([entry("a")]).await;
        assert_eq!(client.ids(Select::default()).await, ["a"]);
        assert_refused(doubting, entry("a"), ErrorType::ConfigurationError, "UnknownIssuer").await;
    }
}

#[tokio::test]
async fn a_wrong_password_is_not_retried() {
    let postgres = Secret::text(address("POSTGRES_URL").replace(&address("PASSWORD"), "wrong"));
    let mongodb = Secret::text(address("MONGODB_URL").replace("//", "//ann:wrong@"));
    for (store, words) in [
        (Store::Postgres { url: postgres }, "password authentication failed"),
        (Store::Mongodb { url: mongodb, database: "flow".into() }, "Authentication failed"),
        (bolt("wrong"), "Check its `user` and `password`"),
    ] {
        assert_refused(store, entry("a"), ErrorType::ConfigurationError, words).await;
    }
}

#[tokio::test]
async fn milvus_refuses_an_entry_past_its_limit() {
    let long = Entry { text: "x".repeat(65_536), vector: vec![1.0, 0.0], ..entry("a") };
    assert_refused(milvus(), long, ErrorType::ValidationError, "at most 65535 bytes").await;
}

#[tokio::test]
async fn milvus_reads_and_forgets_more_than_one_answer_holds() {
    let client = Client::new(milvus(), "large", true);
    let ids: Vec<String> = (0..8200).map(|number| number.to_string()).collect();
    client.put(ids.iter().map(|id| entry(id))).await;
    assert!(client.ids(Select::default()).await == ids);
    assert_eq!(client.delete(Select::default()).await, 8200);
}
