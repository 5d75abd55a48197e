//! A run's events, as server-sent events.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use flow_engine::{Notice, Position, Status, unix_ms};
use flow_machine::Res;
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::Shared;
use super::problem::{Answer, Problem};
use crate::{Server, shapes};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StreamQuery {
    after: Option<String>,
}

/// What a client has seen. An id is a position, and that of the last event also has the time when the run ended.
#[derive(Clone, Copy, Default)]
struct LastEventId {
    position: Option<Position>,
    ended_unix_ms: Option<i64>,
}

struct EventEncoder {
    server: Arc<Server>,
    id: String,
    last: Option<Position>,
}

fn parse_event_id(id: &str) -> Option<LastEventId> {
    let (position, ended) = id.split_once('.').map_or((id, None), |(position, ended)| (position, Some(ended)));
    let position = Some(position.parse::<Position>().ok()?).filter(|position| position.index > 0);
    Some(LastEventId { position, ended_unix_ms: ended.map(str::parse).transpose().ok()? })
}

pub(super) async fn stream(
    State(server): Shared,
    Path(id): Path<String>,
    Query(query): Query<StreamQuery>,
    headers: HeaderMap,
) -> Answer {
    // An `EventSource` that reconnects keeps its first URL, so the header is the newer of the two.
    let header = headers.get("last-event-id").map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned());
    let seen = match header.filter(|id| !id.is_empty()).or(query.after) {
        Some(id) => parse_event_id(&id).ok_or_else(|| Problem::unreadable("that is not the id of an event"))?,
        None => LastEventId::default(),
    };
    let run = server.service.summary(&id).await?;
    if run.status.has_ended() && seen.ended_unix_ms == Some(run.updated_unix_ms) {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let notices = server.service.events(&id, seen.position).await?;
    let stopped = server.drained.clone().cancelled_owned();
    // After a fault the stream just ends: the client reconnects, and then gets the error or the rest.
    let events = stream::unfold(
        (notices, EventEncoder { server, id, last: seen.position }),
        |(mut notices, mut encoder)| async {
            let events = encoder.encode(notices.next().await?.ok()?).await.ok()?;
            Some((stream::iter(events), (notices, encoder)))
        },
    );
    let events = events.flatten().map(Ok::<_, Infallible>).take_until(stopped);
    // Tells nginx not to hold the events back.
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response())
}

fn message(data: &Json) -> Event {
    Event::default().data(data.to_string())
}

impl EventEncoder {
    async fn encode(&mut self, notice: Notice) -> Res<Vec<Event>> {
        Ok(match notice {
            Notice::Event(position, event) => {
                let restarted = self.last.replace(position).is_some_and(|last| last.log != position.log);
                let warning = restarted.then(|| message(&self.about("run.restarted")));
                let own = message(&shapes::event(&self.id, &event)).id(position.to_string());
                warning.into_iter().chain([own]).collect()
            }
            Notice::Progress { node, scope, progress, reset } => {
                shapes::progress(&self.id, &node, &scope, &progress, reset).iter().map(message).collect()
            }
            Notice::Status(status) => vec![self.status(status).await?],
        })
    }

    fn about(&self, name: &str) -> Json {
        json!({ "type": name, "run": self.id, "unixMs": unix_ms() })
    }

    async fn status(&self, status: Status) -> Res<Event> {
        let mut data = self.about("run.status");
        data["status"] = json!(status.name());
        if !status.has_ended() {
            return Ok(message(&data));
        }
        let run = self.server.service.state(&self.id).await?;
        // It may have been resumed since.
        data["status"] = json!(run.summary.status.name());
        (data["output"], data["error"]) = shapes::ending(&run);
        let position = self.last.unwrap_or(Position { log: 0, index: 0 });
        Ok(message(&data).id(format!("{position}.{}", run.summary.updated_unix_ms)))
    }
}
