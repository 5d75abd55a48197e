//! The checks of a `schedule`: its place, its times, and its flow's arguments.

use croner::Cron;
use flow_grammar::Span;
use flow_grammar::ast::{ExprKind, Ident};
use flow_ir::{Expr, Key};

use super::bind::{BoundField, BoundFields, Given, record_of};
use super::{Checker, header};
use crate::diagnostic::{Code, Diagnostic};
use crate::known::Known;

const CRON_HELP: &str = "Write minute, hour, day of month, month and day of week, as in \"30 9 * * MON-FRI\". \
    A sixth field goes first, for seconds.";
/// Far above any list of every second, minute and day.
const MAX_CRON_BYTES: usize = 1000;
const LEAP_YEAR: i32 = 2024;

/// Only what every engine reads alike is taken.
fn cron_problem(text: &str) -> Option<String> {
    const ONLY: &str = "a field holds only numbers, names of months or days, and `* , - /`";
    let fields = text.split_whitespace().count();
    let pattern = match text.len() {
        _ if !(5..=6).contains(&fields) => return Some(format!("it needs 5 fields, and has {fields}")),
        _ if text.contains(['?', '+', '@']) => return Some(ONLY.to_owned()),
        0..=MAX_CRON_BYTES => match text.parse::<Cron>() {
            Ok(cron) => cron.pattern,
            Err(error) => return Some(wrong_field(text).unwrap_or(error.to_string())),
        },
        _ => return Some(format!("it is longer than {MAX_CRON_BYTES} bytes")),
    };
    if pattern.days.has_modifiers() || pattern.days_of_week.has_modifiers() {
        return Some(ONLY.to_owned());
    }
    let first_day = u32::from(*pattern.days.values().first()?);
    let has_day = |month: &u16| first_day <= croner::time::days_in_month(LEAP_YEAR, u32::from(*month));
    (pattern.is_dow_wildcard() && !pattern.months.values().iter().any(has_day))
        .then(|| "none of its months has such a day".to_owned())
}

/// The parser does not say which field it refused, so each is tried alone.
fn wrong_field(text: &str) -> Option<String> {
    const FIELDS: [&str; 6] = [
        "the second (0-59)",
        "the minute (0-59)",
        "the hour (0-23)",
        "the day of the month (1-31)",
        "the month (1-12 or JAN-DEC)",
        "the day of the week (0-7 or SUN-SAT)",
    ];
    let mut fields = text.split_whitespace().rev().zip((0..FIELDS.len()).rev());
    let (field, position) = fields.find(|&(field, position)| {
        let mut alone = ["*"; FIELDS.len()];
        alone[position] = field;
        alone.join(" ").parse::<Cron>().is_err()
    })?;
    Some(format!("`{field}` cannot be {}", FIELDS[position]))
}

fn constant(known: &Known) -> Option<Expr> {
    match known {
        Known::Value(value) => Some(Expr::Literal(value.clone())),
        Known::Flow(key) => Some(Expr::Flow(key.clone())),
        _ => None,
    }
}

impl<'a> Checker<'a> {
    pub(super) fn check_schedule(&mut self, key: &Key, name: &'a Ident, binding: &mut BoundFields<'a, '_>) {
        if *key != self.key {
            let problem = Code::InvalidConfig.at(name.span, "a schedule inside a flow would never fire");
            self.report(problem.help("Declare it at the top level of the file."));
        }
        self.check_time(binding, "cron", |text, span| {
            let problem = |reason| Code::InvalidConfig.at(span, format!("this is not a cron pattern: {reason}"));
            cron_problem(text).map(|reason| problem(reason).help(CRON_HELP))
        });
        self.check_time(binding, "timezone", super::times::unknown_zone);
        self.bind_input(name, binding);
        // With constants and defaults filled in, the linker can read the schedule off its fields.
        for field in ["cron", "timezone", "run"] {
            let known = binding.known(field);
            let (Some(position), Some(expr)) = (binding.header.position(field), constant(&known)) else { continue };
            binding.fields.retain(|bound| bound.position != position);
            binding.fields.push(BoundField { position, expr, entry: None, known });
        }
    }

    fn check_time(&mut self, binding: &BoundFields, field: &str, check: impl Fn(&str, Span) -> Option<Diagnostic>) {
        let Some(bound) = binding.get(field) else { return };
        let span = bound.entry.map_or(self.syntax.name.span, |entry| entry.value.span);
        let problem = |message| Code::InvalidConfig.at(span, message);
        let found = match bound.known.text() {
            Some(text) => check(text, span),
            None if self.diagnostics.iter().any(|earlier| {
                earlier.is_error() && earlier.span.start >= span.start && earlier.span.end <= span.end
            }) =>
            {
                None
            }
            None => {
                Some(problem(format!("a schedule's `{field}` is checked at compile time, so it must be a constant")))
            }
        };
        self.diagnostics.extend(found);
    }

    /// Checks `input` against the flow's own parameters.
    fn bind_input(&mut self, name: &'a Ident, binding: &mut BoundFields<'a, '_>) {
        let flow = match (binding.known("run"), binding.get("run")) {
            (Known::Flow(flow), _) => flow,
            (_, Some(bound)) => {
                let span = bound.entry.map_or(name.span, |entry| entry.value.span);
                if !self.diagnostics.iter().any(Diagnostic::is_error) {
                    let problem = Code::WrongWire.at(span, "a schedule runs a flow, and this is not one");
                    self.report(problem.help("Write a flow that calls it, and connect that."));
                }
                return;
            }
            (_, None) => return,
        };
        let written = binding.get("input").map(|bound| bound.entry.map(|entry| &entry.value));
        let record = match written {
            None => None,
            Some(Some(value)) if let ExprKind::Record(record) = &value.kind => Some(record),
            Some(value) => {
                if let Some(value) = value {
                    self.infer(value);
                }
                let span = value.map_or(name.span, |value| value.span);
                let problem = Code::TypeMismatch.at(span, "`input` takes a record written in place");
                return drop(self.report(problem.help("To use a constant, spread it: `input: { ...VALUES }`.")));
            }
        };
        let (header, reported) = (header(self.db, self.item_at(&flow)), self.diagnostics.len());
        let entries = record.map(|record| self.distinct(record.entries())).unwrap_or_default();
        let arguments = self.bind(Given::new(header, name, entries, record)).into_arguments();
        let input = record_of(arguments);
        let mut reads_run_id = false;
        input.walk(&mut |part| reads_run_id |= *part == Expr::RunId);
        if reads_run_id {
            let problem = Code::InvalidConfig.at(name.span, "a schedule's `input` is computed before a run has an id");
            self.report(problem.help("Call `runId()` in the flow."));
        }
        match binding.get_mut("input") {
            Some(bound) => bound.expr = input,
            None => self.diagnostics[reported..].iter_mut().for_each(|missing| {
                missing.help = Some("Give the flow's arguments in `input: { … }`.".to_owned());
            }),
        }
    }
}
