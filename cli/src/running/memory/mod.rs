//! `flow memory`.

mod store;

use flow_engine::report;
use flow_protocol::{Entry, Found, Partition, Read, Select, StoreOperation, Write};
use serde_json::{Map, Value as Json, json};

use self::store::{Location, OpenStore};
use crate::exit::{Done, Stop, note, print, print_json, printable};
use crate::running::runtime::block_on;
use crate::running::words::{self, excerpt};

/// Of each exported line.
const EXPORT_FORMAT: u32 = 1;
const ENTRIES_IN_A_READ: u32 = 1000;
const KINDS: [&str; 7] =
    ["session", "contextBuffer", "semanticMemory", "episodicMemory", "knowledgeGraph", "blackboard", "mapColumns"];

const EXAMPLES: &str = "Examples:
  flow memory list
  flow memory show ana
  flow memory export ana > ana.jsonl
  flow memory forget ana
  flow memory forget --collection manual --source docs/old.md";

/// List, show, export or forget what memories hold
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    location: Location,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the sessions and collections, with the number of entries in each
    List {
        #[command(flatten)]
        choice: Choice,

        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Print the latest entries as text
    Show {
        #[command(flatten)]
        choice: Choice,

        /// The most entries of each session or collection
        #[arg(long, value_name = "COUNT", default_value_t = 20)]
        limit: u32,
    },
    /// Print every entry as a line of JSON, without its vector
    Export(Choice),
    /// Remove the entries that `list` counts with the same arguments
    Forget(Choice),
}

#[derive(clap::Args)]
struct Choice {
    /// A session's key, or a memory's scope
    key: Option<String>,

    /// A collection, a graph's name, a board, or a session's agentId
    #[arg(long, value_name = "NAME")]
    collection: Option<String>,

    /// Only what this project alone has, by the name in its flow.project. "" is for what belongs to none
    #[arg(long, value_name = "NAME")]
    project: Option<String>,

    /// Only this kind of memory
    #[arg(long, value_parser = KINDS)]
    kind: Option<String>,

    /// Only the passages of this document
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
}

pub fn run(Args { action, location }: Args) -> Done {
    let (Action::List { choice, .. } | Action::Show { choice, .. } | Action::Export(choice) | Action::Forget(choice)) =
        &action;
    // A script's unset variable gives an empty key, which is that of every memory with no scope.
    let is_named = choice.key.as_ref().is_some_and(|key| !key.is_empty())
        || choice.collection.is_some()
        || choice.source.is_some();
    if matches!(action, Action::Forget(_)) && !is_named {
        return Err(Stop::Usage("say what to forget: a key or a scope, --collection or --source".into()));
    }
    let store = &location.open()?;
    block_on(async {
        let partitions = choice.partitions(store).await?;
        if partitions.is_empty() {
            note(format!("No memories{} in {}.", if is_named { " match" } else { "" }, store.name));
        }
        match action {
            Action::List { json: true, .. } => print_json(
                &partitions.iter().map(|(partition, count)| describe(partition, json!({ "entries": count }))).collect(),
            ),
            _ if partitions.is_empty() => Ok(()),
            Action::List { .. } => print(table(&partitions)),
            Action::Show { limit, .. } => show(store, &partitions, choice, limit).await,
            Action::Export(_) => export(store, &partitions, choice).await,
            Action::Forget(_) => forget(store, &partitions, choice).await,
        }
    })
}

impl Choice {
    fn select(&self) -> Select {
        let fields = Map::from_iter(self.source.iter().map(|source| ("source".to_owned(), json!(source))));
        Select { fields, ..Select::default() }
    }

    /// Those that hold a chosen entry, each with how many.
    async fn partitions(&self, store: &OpenStore) -> Result<Vec<(Partition, u64)>, Stop> {
        let mut partitions = store.perform(&Partition::default(), StoreOperation::Partitions).await?.partitions;
        let fits = |wanted: &Option<String>, name: &str| wanted.as_ref().is_none_or(|wanted| wanted == name);
        partitions.retain(|(partition, _)| {
            let (kind, project) = partition.kind_and_project();
            fits(&self.kind, kind)
                && fits(&self.project, project.unwrap_or_default())
                && fits(&self.collection, &partition.collection)
                && fits(&self.key, &partition.scope)
        });
        for (partition, count) in partitions.iter_mut().filter(|_| self.source.is_some()) {
            *count = store.read(partition, Read { select: self.select(), ..Read::default() }).await?.len() as u64;
        }
        partitions.retain(|(_, count)| *count > 0);
        Ok(partitions)
    }
}

async fn show(store: &OpenStore, partitions: &[(Partition, u64)], choice: &Choice, limit: u32) -> Done {
    for (partition, count) in partitions {
        let read = Read { select: choice.select(), newest_first: true, limit: Some(limit), ..Read::default() };
        let latest = store.read(partition, read).await?;
        let part = if (latest.len() as u64) < *count { format!("the latest {} of ", latest.len()) } else { "".into() };
        print(format!("{}: {part}{}\n", title(partition), entries(*count)))?;
        for Found { entry, .. } in latest.iter().rev() {
            let link = entry.link.iter().map(|(from, to)| format!("  {from} -> {to}"));
            let heading = format!("{}  {}{}", words::local_time(entry.time_ms), entry.id, String::from_iter(link));
            print(format!("  {}\n    {}\n", excerpt(&heading, 300), printable(&entry.text).replace('\n', "\n    ")))?;
        }
    }
    Ok(())
}

async fn export(store: &OpenStore, partitions: &[(Partition, u64)], choice: &Choice) -> Done {
    for (partition, _) in partitions {
        let mut read = Read { select: choice.select(), limit: Some(ENTRIES_IN_A_READ), ..Read::default() };
        while let found @ [.., last] = &store.read(partition, read.clone()).await?[..] {
            read.select.after = last.seq;
            for Entry { id, text, fields, data, link, time_ms, .. } in found.iter().map(|found| &found.entry) {
                let time = report::time(*time_ms);
                let entry = json!({
                    "id": id, "storedAt": time, "text": text, "metadata": fields, "data": data, "link": link,
                    "format": EXPORT_FORMAT,
                });
                print(describe(partition, entry))?;
            }
        }
    }
    Ok(())
}

async fn forget(store: &OpenStore, partitions: &[(Partition, u64)], choice: &Choice) -> Done {
    for (partition, _) in partitions {
        let write = Write { delete: Some(choice.select()), ..Write::default() };
        let deleted = store.perform(partition, StoreOperation::Write(write)).await?.deleted;
        print(format!("Forgot {} of {}", entries(deleted), title(partition)))?;
    }
    note("The journal still holds what runs read and wrote; see `flow prune`.");
    Ok(())
}

fn describe(partition: &Partition, more: Json) -> Json {
    let (kind, project) = partition.kind_and_project();
    let mut described = json!({ "kind": kind, "collection": partition.collection, "scope": partition.scope });
    if let Some(project) = project {
        described["project"] = project.into();
    }
    more.as_object().into_iter().flatten().for_each(|(name, value)| described[name] = value.clone());
    described
}

fn title(partition: &Partition) -> String {
    let (kind, project) = partition.kind_and_project();
    let project = project.map(|name| format!(" of {name}")).unwrap_or_default();
    let scope = if partition.scope.is_empty() { String::new() } else { format!(" for {:?}", partition.scope) };
    excerpt(&format!("{kind} {:?}{project}{scope}", partition.collection), usize::MAX)
}

fn entries(count: u64) -> String {
    if count == 1 { "1 entry".into() } else { format!("{count} entries") }
}

fn table(partitions: &[(Partition, u64)]) -> String {
    let rows = partitions.iter().map(|(partition, count)| {
        let (kind, project) = partition.kind_and_project();
        let collection = partition.collection.clone() + &project.map(|name| format!(" of {name}")).unwrap_or_default();
        [kind, &collection, &partition.scope, &count.to_string()].map(|cell| excerpt(cell, usize::MAX))
    });
    words::table(["KIND", "COLLECTION", "KEY OR SCOPE", "ENTRIES"], rows)
}
