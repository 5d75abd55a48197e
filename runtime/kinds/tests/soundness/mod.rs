//! The promise, for expressions and types: a program that checks gives no `INTERNAL` and no value outside its type, and a
//! constant has one value, at compile time and in a run. `FLOW_TEST_PROGRAMS=100000` tries more programs, and
//! `FLOW_TEST_FIRST_SEED` others.

mod expressions;
mod guards;
mod narrowing;
mod programs;
mod values;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use flow_compiler::Compiler;
use flow_ir::{Expr, Program, Record, Value, key_name};
use flow_machine::{Evaluator, Event, EventKind, Machine, Outcome, Request, Start};
use flow_protocol::{Answer, Call, ErrorType, FlowError, McpReply};
use rand::SeedableRng;
use rand::rngs::StdRng;

use narrowing::Attempt;
use programs::{Generated, IMPORTS, MAIN, generate};
use values::{LIBRARY, has_type, value_of};

const RUNS_A_PROGRAM: u64 = 2;

/// Texts that some of the accepted programs must have.
#[rustfmt::skip]
const FEATURES: [&str; 21] = [
    "const ", "[]", ": null", "...", " | ", " as ", "echoed {", "echoed<", ": loop ", ": for ", "fn ", ": for place, ",
    " for key", "{% for at, ", " not in ", " }[", "{ let second", ": alike", " is ", " as time", "Time(",
];

#[derive(Default)]
struct Findings {
    /// For each sort of fault, how often it was met, and the shortest report of it.
    faults: BTreeMap<String, (usize, String)>,
    counts: BTreeMap<&'static str, usize>,
    forms: BTreeMap<&'static str, Tally>,
}

/// What became of the attempts at one form of narrowing.
#[derive(Debug, Default)]
struct Tally {
    sound: u64,
    sound_accepted: u64,
    unsound_refused: u64,
}

impl Findings {
    fn fault(&mut self, sort: &str, report: String) {
        let (count, shortest) = self.faults.entry(sort.to_owned()).or_insert((0, report.clone()));
        *count += 1;
        if report.len() < shortest.len() {
            *shortest = report;
        }
    }

    fn tally(&mut self, attempt: &Attempt, is_accepted: bool) {
        for form in &attempt.forms {
            let tally = self.forms.entry(*form).or_default();
            tally.sound += u64::from(attempt.is_sound);
            tally.sound_accepted += u64::from(attempt.is_sound && is_accepted);
            tally.unsound_refused += u64::from(!attempt.is_sound && !is_accepted);
        }
    }

    fn count(&mut self, what: &'static str, more: usize) {
        *self.counts.entry(what).or_default() += more;
    }
}

/// The only call that these programs make is to a function that gives its input back.
fn run(program: &Arc<Program>, input: Record) -> (Option<FlowError>, Vec<Event>) {
    let events = Rc::new(RefCell::new(Vec::new()));
    let sink = events.clone();
    let start = Start::new(flow_kinds::STANDARD, program.clone(), program.entry("main").unwrap().clone(), input);
    let mut machine =
        Machine::start(Start { observer: Some(Rc::new(move |event: Event| sink.borrow_mut().push(event))), ..start });
    while machine.result().is_none() {
        let started = machine.changes().started;
        assert!(!started.is_empty(), "the run waits for nothing");
        for command in started {
            let outcome = match &command.request {
                Request::Call { call: Call::CallTool(call), .. } => {
                    let structured = Some(call.arguments.to_json());
                    Outcome::Answer(Answer::Tool(McpReply {
                        text: String::new(),
                        content: Vec::new(),
                        structured,
                        is_error: false,
                        is_summary: false,
                    }))
                }
                _ => Outcome::Elapsed,
            };
            machine.apply(command.id, machine.clock(), outcome);
        }
    }
    (machine.result().unwrap().clone().err(), events.take())
}

fn check_run(generated: &Generated, program: &Arc<Program>, seed: u64, findings: &mut Findings) {
    let mut random = StdRng::seed_from_u64(seed);
    let input: Record =
        generated.params.iter().map(|(name, ty)| ((&**name).into(), value_of(&mut random, ty))).collect();
    let (failure, events) = run(program, input.clone());
    let report =
        |what: String| format!("{what}\ninput: {}\n{}", Value::record(input.clone()).to_json(), generated.source);
    let mut errors = Vec::from_iter(failure);
    for event in events {
        match (event.node.chars().next(), &event.kind) {
            (Some('k'), EventKind::Failed { error, .. })
                if error.message.starts_with("`output`") && error.message.contains("outside") =>
            {
                findings.fault("a loop's state keeps a range", report(error.message.clone()));
            }
            // A range is the one thing that a run may find wrong with a value whose type fits.
            (Some('s' | 'w'), EventKind::Failed { error, .. }) if !error.message.contains("outside") => {
                findings.fault("a narrowed value fails", report(format!("`{}`: {}", event.node, error.message)));
            }
            (_, EventKind::Failed { error, .. }) => errors.push(error.clone()),
            (Some('l'), EventKind::Skipped) => findings.fault("a node never runs", report(event.node.to_string())),
            (Some(letter @ ('t' | 'l' | 's')), EventKind::Started { kind, input })
                if let Some(value) = input.get("x") =>
            {
                let flow = program.flows.values().find(|flow| flow.signature.name == *kind).unwrap();
                let (ty, shown) = (&flow.signature.params[0].ty, value.to_json().to_string());
                let report = || report(format!("`{}` takes {ty}, and got {shown}", event.node));
                findings.count("values", 1);
                findings.count("narrowed values", usize::from(letter == 's' && shown != "[]"));
                if !has_type(value, ty) {
                    let (wanted, found) = (format!("{:?}", values::shape(ty)), format!("{value:?}"));
                    let [wanted, found] = [&wanted, &found].map(|text| text.split('(').next().unwrap());
                    findings.fault(&format!("outside its type: {found} as {wanted}"), report());
                } else if letter == 'l' && *value != Value::Bool(true) {
                    let law = generated.source.lines().find(|line| line.contains(&format!("node {}:", event.node)));
                    let is_generic = law.unwrap().contains("x: toJson(n");
                    findings.fault(
                        if is_generic { "a generic flow loses a value" } else { "equality is lopsided" },
                        report(),
                    );
                } else if matches!(value, Value::String(_) | Value::Secret(_)) && shown.contains("mediaType") {
                    findings.fault("a file is rendered", report());
                }
            }
            _ => {}
        }
    }
    findings.count("failures", errors.len());
    for error in errors.into_iter().filter(|error| error.error_type == ErrorType::Internal) {
        let wanted = error.message.rsplit(['`', ':']).next().unwrap().rsplit("in place of").next().unwrap();
        let sort: String = wanted.split([',', '{', '[', '|']).next().unwrap().chars().take(30).collect();
        findings.fault(&format!("INTERNAL:{sort}"), report(error.message));
    }
}

/// A `bool` fits the type `true` or `false` only if the compiler works it out, which shows what it takes a constant for.
fn check_constants(generated: &Generated, program: &Arc<Program>, compiler: &mut Compiler, findings: &mut Findings) {
    let evaluator = Evaluator::new(program.clone(), BTreeMap::new());
    let mut source = format!("{IMPORTS}\n{}", generated.constants);
    let mut claims = Vec::new();
    for key in program.constants.keys().filter(|key| key.starts_with(MAIN)) {
        let Ok(value) = evaluator.evaluate(&Expr::Constant(key.clone()), &[]) else { continue };
        let (name, text) = (key_name(key), format!("{:?}", value.to_json().to_string()).replace('{', "\\{"));
        for claim in [true, false] {
            claims.push((source.matches('\n').count() + 1, claim));
            source += &format!("\nconst {name}{claim}: {claim} = toJson({name}) == {text}");
        }
    }
    if claims.is_empty() {
        return;
    }
    compiler.set_contents(MAIN, Ok(source.as_str().into()));
    let errors = compiler.diagnostics(MAIN).iter().filter(|found| found.is_error());
    let refused: Vec<usize> = errors.map(|found| compiler.lines(MAIN).line_of(found.span.start)).collect();
    for (line, claim) in claims.into_iter().filter(|(line, _)| !refused.contains(line)) {
        match claim {
            true => findings.count("folded constants", 1),
            false => findings.fault("a constant has two values", format!("line {}\n{source}", line + 1)),
        }
    }
}

#[test]
#[allow(clippy::disallowed_methods, reason = "the variables size the test, and the machine reads none")]
fn what_the_checker_accepts_keeps_to_its_types() {
    let setting = |name, usual| std::env::var(name).map_or(usual, |number| number.parse().unwrap());
    let (wanted, first_seed) = (setting("FLOW_TEST_PROGRAMS", 1000), setting("FLOW_TEST_FIRST_SEED", 0));
    let mut compiler =
        Compiler::new(|path: &str| if path == "library.flow" { Ok(LIBRARY.into()) } else { Err(String::new()) });
    let mut findings = Findings::default();
    let mut accepted = 0;
    for seed in (first_seed..).take(wanted as usize * 2) {
        match generate(&mut compiler, seed) {
            Ok(Some(mut generated)) => {
                let program = Arc::new(std::mem::take(&mut generated.program));
                (0..RUNS_A_PROGRAM)
                    .for_each(|run| check_run(&generated, &program, seed * RUNS_A_PROGRAM + run, &mut findings));
                check_constants(&generated, &program, &mut compiler, &mut findings);
                let statements = &generated.source[IMPORTS.len()..];
                FEATURES.into_iter().for_each(|feature| findings.count(feature, statements.contains(feature).into()));
                findings.count("refused lines", generated.refused);
                generated.attempts.iter().for_each(|(attempt, is_accepted)| findings.tally(attempt, *is_accepted));
                accepted += 1;
            }
            Ok(None) => {}
            Err(report) => findings.fault("the checker fails", report),
        }
        if accepted == wanted {
            break;
        }
    }
    println!("{accepted} programs: {:?}\n{:?}", findings.counts, findings.forms);
    let reports =
        findings.faults.iter().map(|(sort, (count, report))| format!("== {sort}, {count} times\n{report}\n\n"));
    assert!(findings.faults.is_empty(), "\n{}", reports.collect::<String>());

    // The property says little unless the programs are varied, and the checker had something to refuse and to fold.
    assert_eq!(accepted, wanted);
    let least = |what, percent| findings.counts.get(what).is_some_and(|count| *count as u64 * 100 >= wanted * percent);
    assert!(FEATURES.into_iter().all(|feature| least(feature, 1)) && least("narrowed values", 40));
    for form in guards::FORMS.iter().chain(&narrowing::PLACES).chain(&narrowing::LITERALS) {
        let tally = &findings.forms[form];
        let is_accepted = tally.sound_accepted * 100 >= wanted && tally.sound_accepted * 10 >= tally.sound * 8;
        assert!(is_accepted && tally.unsound_refused * 500 >= wanted, "{form}: {tally:?}");
    }
    assert!(
        least("values", 300) && least("folded constants", 40) && least("refused lines", 20) && least("failures", 5)
    );
}
