//! The scheduler: which nodes of a graph run, and when. Its entry point is [`run_graph`].
//!
//! It is Kahn's topological sort, with the nodes as concurrent tasks. Each node counts the nodes that it waits for, and
//! is ready when all of them have settled, that is succeeded, failed or been skipped. A ready node is skipped if one of
//! its edges did not fire or its `when` is false, and otherwise starts. When every node has settled, the graph's
//! `output` is evaluated. A failure that the graph does not handle ends it at once, and cancels the nodes still running.
//!
//! Replay depends on three things:
//! - A node settles once, so an expression that reads it always sees the same value.
//! - Ready nodes start first in, first out, and those that become ready together start in the order of the IR.
//! - Tasks are polled in the order in which they were woken, which only the order of outcomes decides.

mod bodies;
mod compute;
mod flow;
mod node;
mod reading;

use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;
use std::pin::Pin;
use std::rc::Rc;

use flow_ir::{Edge, Expr, Graph, Name, Node, Port, Record, Source, Type, Value};
use flow_protocol::FlowError;
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::compute::Computation;
pub(crate) use self::compute::Computations;
use self::compute::Site;
pub use self::flow::MAX_NESTING;
use crate::tasks::Tasks;
use crate::{Cx, EventKind, Res, Spend};
use flow_eval::damaged;

/// One run of one graph: what its expressions can read.
pub(crate) struct Frame<'a> {
    pub graph: &'a Graph,
    /// The graph around a body.
    pub parent: Option<&'a Frame<'a>>,
    pub params: &'a Record,
    pub type_argument: Option<&'a Type>,
    /// The item of a `for` or the state of a `loop`.
    pub item: Value,
    pub nodes: Vec<OnceCell<Settled>>,
    pub lets: Vec<OnceCell<Value>>,
}

#[derive(Clone)]
pub(crate) struct Settled {
    pub state: State,
    pub spend: Spend,
}

#[derive(Clone)]
pub(crate) enum State {
    Succeeded(Success),
    /// Holds the `Error` record.
    Failed(Value),
    Skipped,
}

#[derive(Clone)]
pub(crate) struct Success {
    pub result: Value,
    /// The named port that it leaves by, and that port's payload.
    pub port: Option<(Name, Value)>,
}

impl<'a> Frame<'a> {
    pub fn new(graph: &'a Graph, params: &'a Record, type_argument: Option<&'a Type>) -> Frame<'a> {
        let nodes = graph.nodes.iter().map(|_| OnceCell::new()).collect();
        let lets = graph.lets.iter().map(|_| OnceCell::new()).collect();
        Frame { graph, parent: None, params, type_argument, item: Value::Null, nodes, lets }
    }

    fn body(&'a self, graph: &'a Graph, item: Value) -> Frame<'a> {
        Frame { parent: Some(self), item, ..Frame::new(graph, self.params, self.type_argument) }
    }

    /// The payload of the first source of `edge` that fired.
    fn payload(&self, edge: &Edge, plan: &Plan) -> Option<&Value> {
        edge.0.iter().find_map(|Source { node, port }| match (&self.nodes.get(*node as usize)?.get()?.state, port) {
            (State::Succeeded(success), Port::Success) => Some(&success.result),
            (State::Failed(error), Port::Error) => Some(error),
            (State::Succeeded(Success { port: Some((taken, payload)), .. }), port) => match port {
                Port::Case(case) => (case == taken).then_some(payload),
                Port::Default => (!plan.named_cases.contains(&(*node, taken.clone()))).then_some(payload),
                Port::Success | Port::Error => None,
            },
            _ => None,
        })
    }

    /// The node's `data`, or `None` unless every edge fired.
    fn data(&self, node: &Node, plan: &Plan) -> Option<Value> {
        let data = node.edges.iter().try_fold(&Value::Null, |_, edge| self.payload(edge, plan))?;
        Some(if node.edges.len() == 1 { data.clone() } else { Value::Null })
    }
}

/// What the scheduler works out once for a graph.
struct Plan {
    /// For each node, those that wait for it.
    dependents: Vec<Vec<usize>>,
    named_cases: FxHashSet<(u32, Name)>,
}

/// By the graph's address, which is fixed while the run holds its program.
#[derive(Default)]
pub(crate) struct Plans(RefCell<FxHashMap<*const Graph, Rc<Plan>>>);

impl Plans {
    fn of(&self, graph: &Graph) -> Rc<Plan> {
        self.0.borrow_mut().entry(graph).or_insert_with(|| Rc::new(Plan::new(graph))).clone()
    }
}

impl Plan {
    fn new(graph: &Graph) -> Plan {
        let mut plan = Plan { dependents: vec![Vec::new(); graph.nodes.len()], named_cases: FxHashSet::default() };
        for (index, node) in graph.nodes.iter().enumerate() {
            for earlier in &node.waits_for {
                plan.dependents.get_mut(*earlier as usize).into_iter().for_each(|dependents| dependents.push(index));
            }
            for source in node.edges.iter().flat_map(|edge| &edge.0) {
                if let Port::Case(case) = &source.port {
                    plan.named_cases.insert((source.node, case.clone()));
                }
            }
        }
        plan
    }
}

/// Runs every node of the frame's graph, and gives the graph's output.
async fn run_graph(cx: &Cx, frame: &Frame<'_>) -> Res<Value> {
    if !frame.graph.nodes.is_empty() {
        settle_nodes(cx, frame).await?;
    }
    let (site, output) = (Site::of(cx, frame), &frame.graph.output);
    if let Some(result) = site.field_at_once("output", output) {
        return result;
    }
    Box::pin(site.field_later("output", output)).await
}

// Boxed, because a node may hold a graph in turn.
fn settle_nodes<'a>(cx: &'a Cx, frame: &'a Frame<'a>) -> Pin<Box<dyn Future<Output = Res<()>> + 'a>> {
    Box::pin(async move {
        let nodes = &frame.graph.nodes;
        let plan = cx.run.plans.of(frame.graph);
        let mut unsettled: Vec<usize> = nodes.iter().map(|node| node.waits_for.len()).collect();
        let mut ready: VecDeque<usize> = (0..nodes.len()).filter(|index| unsettled[*index] == 0).collect();
        let mut running = Tasks::new();
        for _ in nodes {
            let (index, settled) = loop {
                let Some(index) = ready.pop_front() else {
                    let (index, settled) = running.next().await.ok_or_else(|| damaged("a cycle of nodes"))?;
                    break (index, settled?);
                };
                let node = &nodes[index];
                let cx = cx.for_node(&node.name);
                cx.count_start();
                let Some(data) = frame.data(node, &plan) else { break (index, skip(&cx)) };
                // A `when` that has to wait does so in the node's task, so that the other nodes go on.
                let site = Site { data: &data, ..Site::of(&cx, frame) };
                let holds = node.when.as_ref().map_or(Some(Ok(true)), |when| site.truth_at_once("when", when));
                let when = match holds.transpose().map_err(|error| locate(&cx, error))? {
                    Some(false) => break (index, skip(&cx)),
                    Some(true) => None,
                    None => node.when.as_ref(),
                };
                running.push(async move { (index, run_if(&cx, frame, node, when, &data).await) });
            };
            frame.nodes[index].get_or_init(|| settled);
            for &dependent in &plan.dependents[index] {
                unsettled[dependent] -= 1;
                if unsettled[dependent] == 0 {
                    ready.push_back(dependent);
                }
            }
        }
        Ok(())
    })
}

fn skip(cx: &Cx) -> Settled {
    cx.emit(|| EventKind::Skipped);
    Settled { state: State::Skipped, spend: Spend::default() }
}

/// An error fails the graph.
async fn run_if(cx: &Cx, frame: &Frame<'_>, node: &Node, when: Option<&Expr>, data: &Value) -> Res<Settled> {
    let site = Site { data, ..Site::of(cx, frame) };
    if let Some(when) = when
        && !site.truth("when", when).await.map_err(|error| locate(cx, error))?
    {
        return Ok(skip(cx));
    }
    let (result, spend) = node::run(cx, frame, node, data).await;
    let state = match result {
        Ok(success) => State::Succeeded(success),
        Err(error) if node.handled => State::Failed(Value::from_json(&error.to_json())),
        Err(error) => return Err(error),
    };
    Ok(Settled { state, spend })
}

/// Names this node, or this item or pass of one, as where the error began, unless it began further in.
fn locate(cx: &Cx, error: FlowError) -> FlowError {
    FlowError { node: error.node.or_else(|| Some(cx.path().to_string())), ..error }
}

/// A count, or a duration in milliseconds.
fn amount(value: &Value) -> Option<u64> {
    match *value {
        Value::Int(amount) | Value::Duration(amount) => amount.try_into().ok(),
        _ => None,
    }
}
