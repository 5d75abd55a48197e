//! Relationships.

use flow_protocol::{Entry, Select};

use super::*;

pub async fn links_are_found_from_either_end_and_outlive_a_change_to_it(client: Client) {
    let link = |id, source: &str, target: &str| Entry {
        text: "KNOWS]->() DELETE `".into(),
        link: Some((source.into(), target.into())),
        ..entry(id)
    };
    let touching = |id: &str| Select { touching: Some(id.into()), ..Select::default() };
    client
        .put([entry("ann"), link("1", "ann", "bob"), entry("bob"), link("2", "cy", "bob"), link("3", "cy", "cy")])
        .await;
    client.other("bob").put([link("9", "ann", "bob")]).await;
    assert_eq!(client.ids(Select::default()).await, ["ann", "1", "bob", "2", "3"]);
    assert_eq!(client.ids(touching("cy")).await, ["2", "3"]);
    assert_eq!(client.all().await[1].entry, link("1", "ann", "bob"));

    client.put([entry("bob"), link("3", "ann", "cy")]).await;
    assert_eq!(client.delete(by_ids(&["bob"])).await, 1);
    assert_eq!(client.ids(touching("ann")).await, ["1", "3"]);
    assert_eq!(client.delete(touching("bob")).await, 2);
    assert_eq!(client.ids(Select::default()).await, ["ann", "3"]);
}
