//! The partitions of projects, over the one that has none.

use flow_protocol::{Entry, Read, Select, StoreOperation, Write};

use super::*;

pub async fn a_project_reads_its_own_entries_after_the_common_ones(common: Client) {
    let (a, b) = (common.in_project("a"), common.in_project("b"));
    common.put([entry("old"), entry("facts"), entry("last")]).await;
    a.put([entry("a"), Entry { text: "Own".into(), ..entry("facts") }]).await;
    b.put([entry("b")]).await;
    assert_eq!(a.ids(Select::default()).await, ["old", "last", "a", "facts"]);
    assert_eq!(b.ids(Select::default()).await, ["old", "facts", "last", "b"]);
    assert_eq!(common.ids(Select::default()).await, ["old", "facts", "last"]);
    let newest = a.read(Read { newest_first: true, limit: Some(3), ..Read::default() }).await;
    assert_eq!(newest[0].entry.text, "Own");
    assert_eq!(a.ids(Select { after: newest[2].seq, ..Select::default() }).await, ["a", "facts"]);
    assert_eq!(a.delete(Select::default()).await, 4);
    assert_eq!(a.ids(Select::default()).await, NONE);
    assert_eq!(b.ids(Select::default()).await, ["b"]);
}

pub async fn a_project_updates_a_common_entry_from_its_version(common: Client) {
    let own = common.in_project("a");
    common.put([entry("facts")]).await;
    let seq = own.all().await[0].seq;
    for (from, conflict) in [(0, true), (seq + 1, true), (seq, false), (seq, true)] {
        let reply = own.write(Write { if_seq: Some(from), ..putting([entry("facts")]) }).await.unwrap();
        assert_eq!(reply.conflict, conflict, "from {from}");
    }
    assert_eq!(common.all().await[0].seq, seq);
}

pub async fn a_project_hears_of_others_until_it_has_written(common: Client) {
    let others = async |project| {
        let read = StoreOperation::Read(Read::default());
        common.in_project(project).perform(read, "").await.unwrap().other_projects
    };
    assert_eq!(others("a").await, NONE);
    common.in_project("a").put([entry("a")]).await;
    assert_eq!((others("a").await.len(), others("b").await), (0, vec!["a".to_owned()]));
    common.in_project("b").put([entry("b")]).await;
    assert_eq!(others("b").await, NONE);
}
