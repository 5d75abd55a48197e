//! A cron pattern as Temporal's calendars.

use croner::Cron;
use flow_machine::Res;
use flow_protocol::FlowError;
use temporalio_common::protos::temporal::api::schedule::v1::{Range, StructuredCalendarSpec};

/// The times that the embedded engine would take the pattern for. Temporal reads the same text otherwise.
pub fn calendars(pattern: &str) -> Res<Vec<StructuredCalendarSpec>> {
    let unreadable = |error| FlowError::configuration(format!("{pattern:?} is not a cron pattern: {error}"));
    let pattern = pattern.parse::<Cron>().map_err(unreadable)?.pattern;
    let calendar = |days: Vec<u16>, weekdays: Vec<u16>| StructuredCalendarSpec {
        second: ranges(pattern.seconds.values()),
        minute: ranges(pattern.minutes.values()),
        hour: ranges(pattern.hours.values()),
        day_of_month: ranges(days),
        month: ranges(pattern.months.values()),
        day_of_week: ranges(weekdays.into_iter().map(|day| day % 7).collect()),
        ..Default::default()
    };
    let (days, weekdays) = (pattern.days.values(), pattern.days_of_week.values());
    Ok(match pattern.is_dom_wildcard() || pattern.is_dow_wildcard() {
        true => vec![calendar(days, weekdays)],
        // Cron takes a day that matches either field, and a calendar one that matches both.
        false => vec![calendar(days, (0..7).collect()), calendar((1..=31).collect(), weekdays)],
    })
}

fn ranges(values: Vec<u16>) -> Vec<Range> {
    let runs = values.chunk_by(|value, next| value + 1 == *next);
    runs.map(|run| Range { start: run[0].into(), end: run[run.len() - 1].into(), step: 1 }).collect()
}
