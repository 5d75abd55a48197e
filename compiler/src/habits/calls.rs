//! The functions, methods and filters of other languages, and what Flow has in their place.

use flow_grammar::is_word_char;

use super::rewrite::variable;
use crate::reference;

/// A row has the foreign names, their parameters with a method's own value first, and the same in Flow.
const SAME: &str = include_str!("calls.txt");

pub(super) const CLOCK_HELP: &str =
    "The clock is a node: with `node clock: now {}`, read `clock.time`, or `formatTime(clock.time, \"%Y-%m-%d\")`.";

/// Those whose arguments do not carry over one for one.
const OTHERS: [(&str, &str); 19] = [
    ("map flatMap", "Write `[item.name for item in items]`. `flatten(lists)` joins a list of lists."),
    ("filter select selectattr reject rejectattr", "Write `[item for item in items if item.score > 0.5]`."),
    ("find next", "Write `[item for item in items if item.id == id][0]`, which is `null` if there is none."),
    ("some", "Write `any([item.done for item in items])`."),
    ("every", "Write `all([item.done for item in items])`."),
    ("forEach", "Write `node results: for item in items { … }`, or for a list `[item.name for item in items]`."),
    ("reduce", "Use `sum(numbers)`, `join(items, \", \")` or `groupBy(rows, \"field\")`, or else a `loop` node."),
    (
        "sort sorted toSorted",
        "Write `sort(items)` or `sortBy(rows, \"field\")`, and `reverse(…)` around it for the highest first.",
    ),
    ("enumerate", "Write `for i, item in items`, which counts from 0."),
    ("items entries Object.entries", "Write `for key, value in map`."),
    ("format sprintf", "Every string is a template: `\"Hello {{ name }}\"`. `formatNumber(x, 2)` writes a number."),
    (
        "match re.match re.findall matchAll exec",
        "Write `capture(text, r\"#(?<id>\\d+)\").id`, `captureAll(text, regex)` or `matches(text, regex)`.",
    ),
    ("Date Date.now datetime.now datetime.utcnow date.today time.time", CLOCK_HELP),
    (
        "toISOString isoformat toLocaleDateString toFormat date",
        "Write `formatTime(moment, \"%Y-%m-%d\")`. In a template, a time is RFC 3339.",
    ),
    ("isinstance type Array.isArray", "Write `value is string`, or another type."),
    (
        "fetch requests.get requests.post axios.get axios.post",
        "A request is a node: `node page: http { url: \"https://…\" }`.",
    ),
    (
        "json",
        "Give the node a type, as in `http<{ id: int }>`, and read its `value`. `parseJson(text)` reads any text.",
    ),
    (
        "Math.random random.random uuid uuid.uuid4 crypto.randomUUID",
        "An expression always gives the same value. `runId()` and `callId()` are unique.",
    ),
    ("print console.log", "A flow gives its result with `output: value`, and `flow show` lists what each node gave."),
];

fn rows(name: &str) -> impl Iterator<Item = (Vec<&'static str>, &'static str)> {
    SAME.lines().filter_map(move |line| {
        let mut columns = line.split('|').map(str::trim);
        let (names, params, ours) = (columns.next()?, columns.next()?, columns.next()?);
        names.split(' ').any(|known| known == name).then(|| (params.split(", ").collect(), ours))
    })
}

pub(super) fn help(name: &str) -> Option<String> {
    let other = OTHERS.iter().find(|(names, _)| names.split(' ').any(|known| known == name));
    other.map(|(_, help)| (*help).to_owned()).or_else(|| rows(name).next().map(|(_, ours)| format!("Write `{ours}`.")))
}

/// How to call the built-in function of this name.
pub(super) fn usage(name: &str) -> Option<String> {
    let (signature, _) = reference::function(name)?;
    Some(format!("Call the function `{signature}`."))
}

/// The call in Flow, and whether it needs brackets inside a larger expression.
pub(super) fn in_flow(name: &str, arguments: &[String]) -> Option<(String, bool)> {
    let (params, ours) = rows(name).find(|(params, _)| params.len() == arguments.len())?;
    let is_loose = !ours.ends_with([')', ']', '"']);
    let fill = |piece: &str| {
        let word = piece.trim_end_matches(|c| !is_word_char(c));
        let Some(argument) = params.iter().position(|param| *param == word).map(|at| &arguments[at]) else {
            return piece.to_owned();
        };
        let is_operand =
            !argument.contains(' ') || argument.starts_with(['"', '[', '{']) && argument.ends_with(['"', ']', '}']);
        let binds_tighter = is_loose || piece.ends_with('[');
        if is_operand || !binds_tighter {
            format!("{argument}{}", &piece[word.len()..])
        } else {
            format!("({argument}){}", &piece[word.len()..])
        }
    };
    let (mut call, rest) = match ours.strip_prefix("env(name)") {
        Some(rest) => (variable(&arguments[0]).0, rest),
        None => (String::new(), ours),
    };
    call.extend(rest.split_inclusive(|c| !is_word_char(c)).map(fill));
    Some((call, is_loose))
}
