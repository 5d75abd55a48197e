//! How much a run has under way at once.

use std::collections::VecDeque;

use flow_ir::{Record, Value};
use flow_machine::{Clock, Machine, Outcome, Request, Start};

use crate::support::compile;

/// 20,000, and one for each inner `for`.
const MOST_ITEMS: usize = 21_000;

fn nested(count: i64) -> Machine {
    let program = compile(
        "flow main(n: int) -> int {
          node rows: for i in range(n) {
            concurrency: 1000
            node cells: for j in range(n) { concurrency: 1000, node rest: sleep { duration: 1s }, output: i * n + j }
            output: sum(cells)
          }
          output: sum(rows)
        }",
    );
    let flow = program.entries[0].clone();
    Machine::start(Start::new(
        flow_kinds::STANDARD,
        program,
        flow,
        Record::from_iter([("n".into(), Value::Int(count))]),
    ))
}

/// Lets the machine compute until it only sleeps, and adds the new sleeps to `sleeps`.
fn settle(machine: &mut Machine, sleeps: &mut VecDeque<u64>) {
    while let started @ [_, ..] = &machine.changes().started[..] {
        for command in started {
            match command.request {
                Request::Timer { .. } => machine.apply(command.id, Clock::default(), Outcome::Elapsed),
                _ => sleeps.push_back(command.id),
            }
        }
        assert!(machine.open_count() <= MOST_ITEMS, "{} commands are open", machine.open_count());
    }
}

#[test]
fn items_of_nested_bodies_wait_their_turn_and_all_run() {
    let (mut machine, mut sleeps) = (nested(150), VecDeque::new());
    settle(&mut machine, &mut sleeps);
    while let Some(sleep) = sleeps.pop_front() {
        machine.apply(sleep, Clock::default(), Outcome::Elapsed);
        settle(&mut machine, &mut sleeps);
    }
    assert_eq!(machine.result(), Some(&Ok(Value::Int((0..150 * 150).sum()))));

    settle(&mut nested(1000), &mut sleeps);
    assert!(sleeps.len() > 19_000, "only {} items run", sleeps.len());
}
