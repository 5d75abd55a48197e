//! The promise: a flow that checks never meets an absent value or a wrong type.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use flow_machine::{Event, EventKind, Request, Start};
use flow_protocol::ErrorType;
use rand::Rng;

use super::flows::generate;
use super::{Fate, seeds};

const RUNS_A_FLOW: u64 = 40;

#[test]
fn what_the_checker_accepts_runs_under_any_outcome_and_order() {
    let mut met: BTreeMap<String, usize> = BTreeMap::new();
    let (mut sources, mut refused) = (String::new(), 0);
    for seed in seeds(60) {
        let flow = generate(seed);
        for fate in (0..RUNS_A_FLOW).map(|run| Fate(seed * RUNS_A_FLOW + run)) {
            let events = Rc::new(RefCell::new(Vec::new()));
            let sink = events.clone();
            let observer = Rc::new(move |event: Event| sink.borrow_mut().push(event));
            let mut random = fate.random("order");
            let result = fate.run(Start { observer: Some(observer), ..fate.start(&flow.program) }, |open| {
                // Timers fire, but seldom enough to leave most runs alone.
                let draws = [0; 3].map(|_| random.random_range(0..open.len()));
                draws.into_iter().find(|at| !matches!(open[*at].request, Request::Timer { .. })).unwrap_or(draws[0])
            });
            *met.entry(if result.is_ok() { "output" } else { "failure" }.to_owned()).or_default() += 1;
            // A node's failure may be handled, so each is looked at, and not only the run's.
            let failures = events.take().into_iter().filter_map(|event| {
                *met.entry(event.name().into_owned()).or_default() += 1;
                if let EventKind::Failed { error, .. } = event.kind { Some(error) } else { None }
            });
            for error in failures.chain(result.err()).collect::<Vec<_>>() {
                assert!(error.error_type != ErrorType::Internal, "seed {seed}: {error:?}\n{}", flow.source);
                *met.entry(format!("{:?}", error.error_type)).or_default() += 1;
            }
        }
        sources += &flow.source;
        refused += flow.refused;
    }

    // The property says little unless the flows are varied, the checker had something to refuse, and runs went every way.
    for feature in
        [" | n", ".error ->", ".default ->", "switch {", "fail {", ": for ", ": loop ", "when:", "data.", "errorOf("]
    {
        assert!(sources.matches(feature).count() >= 3, "too few flows have {feature:?}");
    }
    let ways = ["output", "failure", "node.skipped", "node.cancelled", "node.retrying", "RunTimeout", "BudgetExceeded"];
    assert!(refused > 100 && ways.iter().all(|way| met.get(*way) > Some(&10)), "{refused} refused; {met:?}");
}

#[test]
fn the_same_flows_without_their_guards_do_meet_absent_values() {
    let breaks = |seed| {
        let mut program = generate(seed).program;
        for flow in Arc::make_mut(&mut program).flows.values_mut() {
            Arc::make_mut(flow).graph.nodes.iter_mut().for_each(|node| node.when = None);
        }
        let mut results = (0..RUNS_A_FLOW).map(|run| Fate(run).run(Fate(run).start(&program), |_| 0));
        results.any(|result| result.is_err_and(|error| error.error_type == ErrorType::Internal))
    };
    assert!((0..60).any(breaks));
}
