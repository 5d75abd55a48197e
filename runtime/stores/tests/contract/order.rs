//! Writers that share a partition.

use std::cell::Cell;

use flow_protocol::{Entry, Read, Select, Write};
use futures::future::join_all;

use super::*;

pub async fn concurrent_writers_get_one_order(client: Client) {
    let finished = Cell::new(0);
    let writers = (0..4).map(async |writer| {
        let own = client.other("ann");
        for turn in 0..5 {
            own.put(["question", "answer"].map(|part| entry(&format!("{writer}.{turn} {part}")))).await;
        }
        finished.set(finished.get() + 1);
    });
    // A reader that asks only for what is new must miss nothing.
    let reader = async {
        let mut seen: Vec<Found> = Vec::new();
        loop {
            let (is_last, after) = (finished.get() == 4, seen.last().map_or(0, |found| found.seq));
            seen.extend(client.read(Read { select: Select { after, ..Select::default() }, ..Read::default() }).await);
            if is_last {
                return seen;
            }
            tokio::time::sleep(std::time::Duration::from_millis(2)).await;
        }
    };
    let (_, seen) = tokio::join!(join_all(writers), reader);
    assert_eq!(seen, client.all().await);
    let ids = ids_of(seen);
    assert_eq!(ids.len(), 40);
    assert!(ids.chunks(2).all(|turn| turn[0].replace("question", "answer") == turn[1]), "{ids:?}");
}

pub async fn of_two_updates_from_one_version_one_wins(client: Client) {
    let mut version = 0;
    for _ in 0..2 {
        client.put(["0", "1", "2"].map(entry)).await;
        let updates = ["0", "1", "2"].map(async |writer| {
            let summary = Entry { text: writer.into(), ..entry("summary") };
            let write = Write { if_seq: Some(version), delete: Some(by_ids(&[writer])), ..putting([summary]) };
            (!client.other("ann").write(write).await.unwrap().conflict).then_some(writer)
        });
        let winners: Vec<&str> = join_all(updates).await.into_iter().flatten().collect();
        let left = client.all().await;
        assert_eq!((winners, left.len()), (vec![left[2].entry.text.as_str()], 3));
        version = left[2].seq;
    }
}
