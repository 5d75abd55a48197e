//! The scheduler: which nodes of a graph run, and when.

mod bodies;
mod control;
mod flow;
mod node;
mod reading;

use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;
use std::pin::Pin;
use std::rc::Rc;

use flow_ir::{Edge, Graph, Name, Node, Port, Record, Source, Type, Value};
use flow_protocol::FlowError;
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::flow::MAX_NESTING;
use crate::eval::{Place, damaged};
use crate::tasks::Tasks;
use crate::{Cx, EventKind, Res, Spend};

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

pub(crate) struct Settled {
    pub state: State,
    pub spend: Spend,
}

pub(crate) enum State {
    Succeeded(Success),
    /// Holds the `Error` record.
    Failed(Value),
    Skipped,
}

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
    Place::of(cx, frame).field("output", &frame.graph.output)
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
                    let (index, (result, spend)) = running.next().await.ok_or_else(|| damaged("a cycle of nodes"))?;
                    break (index, settle(&nodes[index], result, spend)?);
                };
                let node = &nodes[index];
                let cx = cx.for_node(&node.name);
                match admit(&cx, frame, node, &plan)? {
                    Some(data) => running.push(async move { (index, node::run(&cx, frame, node, &data).await) }),
                    None => {
                        cx.report(|| EventKind::Skipped);
                        break (index, Settled { state: State::Skipped, spend: Spend::default() });
                    }
                }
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

/// The node's `data` if it is to run.
fn admit(cx: &Cx, frame: &Frame, node: &Node, plan: &Plan) -> Res<Option<Value>> {
    cx.count_step();
    let Some(data) = frame.data(node, plan) else { return Ok(None) };
    let holds = match &node.when {
        Some(when) => {
            Place { data: &data, ..Place::of(cx, frame) }.truth("when", when).map_err(|error| locate(cx, error))?
        }
        None => true,
    };
    Ok(holds.then_some(data))
}

fn settle(node: &Node, result: Res<Success>, spend: Spend) -> Res<Settled> {
    let state = match result {
        Ok(success) => State::Succeeded(success),
        Err(error) if node.handled => State::Failed(Value::from_json(&error.to_json())),
        Err(error) => return Err(error),
    };
    Ok(Settled { state, spend })
}

/// Names this node as where the error began, unless it began further in.
fn locate(cx: &Cx, error: FlowError) -> FlowError {
    FlowError { node: error.node.or_else(|| Some(cx.node().to_string())), ..error }
}
