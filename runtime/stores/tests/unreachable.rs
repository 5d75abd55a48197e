//! A store that is down, or whose URL is wrong.

use flow_ir::Secret;
use flow_protocol::{ErrorType, FlowError, Store};

use crate::contract::*;

/// A store of each kind whose driver is in this build.
fn stores(url: impl Fn(&str, &str) -> String) -> Vec<Store> {
    let url = |scheme, settings| Secret::text(url(scheme, settings));
    vec![
        Store::Postgres { url: url("postgres", "/flow") },
        #[cfg(feature = "mongodb")]
        Store::Mongodb { url: url("mongodb", "/?serverSelectionTimeoutMS=200"), database: "flow".into() },
        #[cfg(feature = "milvus")]
        Store::Milvus { url: url("http", ""), token: None },
        #[cfg(feature = "neo4j")]
        Store::Neo4j { url: url("bolt", ""), user: "ann".into(), password: Secret::text("hunter2") },
    ]
}

async fn failure(store: Store) -> FlowError {
    let error = Client::new(store, "any", true).write(putting([entry("a")])).await.unwrap_err();
    assert!(!error.message.contains("hunter2"), "{error}");
    error
}

#[tokio::test]
async fn a_store_that_is_down_is_a_retryable_error() {
    // It is bound but does not listen, so it refuses connections and no other server can take its port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    for store in stores(|scheme, settings| format!("{scheme}://ann:hunter2@{address}{settings}")) {
        let error = failure(store).await;
        assert!(error.error_type.retryable() && error.message.contains("refused"), "{error:?}");
    }
}

#[tokio::test]
async fn a_malformed_url_is_described_and_not_quoted() {
    for store in stores(|_, _| "ann hunter2".into()) {
        let error = failure(store).await;
        assert!(error.error_type == ErrorType::ConfigurationError && error.message.contains("not like"), "{error:?}");
    }
}
