//! A flow's body, or that of a `for` or a `loop`: its names, and the order of its nodes.

use flow_grammar::Span;
use flow_grammar::ast::{self, Ident, LetValue};
use flow_ir::{Expr, Graph, Name, Param, Type};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::lets::{Instance, LetEntry};
use super::node::NodeFacts;
use super::output::Output;
use super::value_ids::ValueId;
use super::variables::Variable;
use super::{Checker, Outline};
use crate::diagnostic::{Code, Diagnostic};
use crate::logic::Condition;
use crate::order::{describe_cycle, order};
use crate::resolve::mentions::{Mentions, Usage, is_inside};
use crate::resolve::{self, Binding, Role};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Member {
    Param(usize),
    Variable(usize),
    Node(usize),
    Let(usize),
}

/// One scope of names, and what is known of its members so far.
#[derive(Default)]
pub(super) struct Frame<'a> {
    pub body: Option<&'a ast::Body>,
    /// The node whose body this is.
    pub owner: &'a str,
    /// Also the place of its item.
    pub value_id: ValueId,
    pub names: IndexMap<Name, Member, FxBuildHasher>,
    pub params: Vec<Type>,
    /// Those of a `for`, or the state of a `loop`.
    pub variables: Vec<Variable<'a>>,
    pub nodes: Vec<Option<NodeFacts>>,
    /// The node being checked.
    pub current: Option<usize>,
    pub cyclic_lets: Vec<bool>,
    pub instances: Vec<Vec<Instance>>,
    pub values: Vec<LetEntry>,
}

impl<'a> Frame<'a> {
    pub fn of_params(params: &[Param], value_id: ValueId) -> Frame<'a> {
        let names =
            params.iter().enumerate().map(|(index, param)| (param.name.clone(), Member::Param(index))).collect();
        Frame { value_id, names, params: params.iter().map(|param| param.ty.clone()).collect(), ..Frame::default() }
    }

    pub fn of_item(owner: &'a str, variables: Vec<Variable<'a>>, value_id: ValueId) -> Frame<'a> {
        let names = variables.iter().enumerate().map(|(index, it)| (it.name.text.clone(), Member::Variable(index)));
        Frame { owner, value_id, names: names.collect(), variables, ..Frame::default() }
    }

    pub fn param_names(&self) -> impl Iterator<Item = Name> {
        self.names.keys().take(self.params.len()).cloned()
    }
}

pub(super) struct LoweredGraph {
    pub graph: Graph,
    pub output: Type,
    pub until: Option<Expr>,
    pub outline: Vec<Outline>,
}

/// What the nodes, `let` values and output of a graph read. Its vertices are those, in that order.
struct Reads {
    needs: Vec<Vec<usize>>,
    /// The nodes whose `errorOf` each vertex reads.
    errors: Vec<Vec<usize>>,
}

impl<'a> Checker<'a> {
    pub(super) fn graph(
        &mut self,
        frame: Frame<'a>,
        body: &'a ast::Body,
        owner: &'a Ident,
        output: Output,
    ) -> LoweredGraph {
        let level = self.frames.len();
        self.frames.push(frame);
        let site = std::mem::take(&mut self.site);
        self.declare(body, owner);
        let count = body.nodes.len();
        let mut wiring = self.wiring(body);
        let mut reads = self.reads(body);
        (0..count).for_each(|node| reads.needs[node].extend(wiring.sources_of(node)));
        let order = order(&reads.needs);
        order.cycles.iter().for_each(|cycle| self.report_cycle(body, cycle, &wiring));
        self.frames[level].cyclic_lets = order.in_cycle[count..].to_vec();

        let mut used = vec![true; reads.needs.len()];
        used[count..count + body.lets.len()].copy_from_slice(&order.in_cycle[count..count + body.lets.len()]);
        for &vertex in order.sorted.iter().rev().filter(|_| !body.lets.is_empty()) {
            reads.needs[vertex].iter().for_each(|need| used[*need] |= used[vertex]);
        }
        (0..used.len())
            .filter(|vertex| used[*vertex])
            .flat_map(|v| &reads.errors[v])
            .for_each(|node| wiring.handled[*node] = true);

        // The nodes that each vertex waits for, also through `let` values.
        let mut waits: Vec<Vec<u32>> = vec![Vec::new(); reads.needs.len()];
        let mut lowered: Vec<_> = (0..count).map(|_| None).collect();
        for &vertex in order.sorted.iter().filter(|vertex| used[**vertex] && **vertex < used.len() - 1) {
            let mut all: Vec<u32> = Vec::new();
            reads.needs[vertex]
                .iter()
                .for_each(|need| if *need < count { all.push(*need as u32) } else { all.extend(&waits[*need]) });
            all.sort_unstable();
            all.dedup();
            if vertex < count {
                wiring.doubtful[vertex] |= order.in_cycle[vertex];
                lowered[vertex] = Some(self.node(vertex, &wiring, all));
            } else {
                waits[vertex] = all;
            }
        }
        self.frames[level].current = None;
        self.finish_wiring(&wiring);

        let stops = self.frames[level].nodes.iter().flatten().filter(|node| node.result == Type::Never);
        let no_fail_ran = stops.map(NodeFacts::may_run).fold(Condition::ALWAYS, |all, runs| self.logic.and(all, !runs));
        let (expr, ty, until) = self.assuming(no_fail_ran, |this| this.output(body, owner, output));
        let kept = self.frames[level].values.len();
        self.check_idle_lets(body, &used[count..]);
        self.note_graph(body);

        self.site = site;
        let mut values = self.frames.pop().map(|frame| frame.values).unwrap_or_default();
        values.truncate(kept);
        let (nodes, outline) = lowered.into_iter().flatten().unzip();
        let (let_names, lets) = values.into_iter().map(|value| (value.name, value.expr)).unzip();
        let graph = Graph { nodes, lets, let_names, output: expr };
        LoweredGraph { graph, output: ty, until, outline }
    }

    fn declare(&mut self, body: &'a ast::Body, owner: &'a Ident) {
        let nodes = body.nodes.iter().enumerate().map(|(index, node)| (&node.name, Member::Node(index)));
        let mut members: Vec<_> =
            nodes.chain(body.lets.iter().enumerate().map(|(index, value)| (&value.name, Member::Let(index)))).collect();
        members.sort_by_key(|(name, _)| name.span);
        let level = self.frames.len() - 1;
        for (name, member) in members.into_iter().filter(|(name, _)| !name.is_missing()) {
            let first = match *self.frames[level].names.entry(name.text.clone()).or_insert(member) {
                same if same == member => continue,
                Member::Node(index) => body.nodes[index].name.span,
                Member::Let(index) => body.lets[index].name.span,
                Member::Param(_) | Member::Variable(_) => {
                    let mut params =
                        self.syntax.header().into_iter().flat_map(ast::Header::own_params).filter(|_| level == 0);
                    params.find(|param| param.name.text == name.text).map_or(owner.span, |param| param.name.span)
                }
            };
            let what = format!("`{}` is declared", name.text);
            self.report(Diagnostic::duplicate(Code::DuplicateName, what, first, name.span));
        }
        let frame = &mut self.frames[level];
        frame.body = Some(body);
        frame.nodes = body.nodes.iter().map(|_| None).collect();
        frame.instances = vec![Vec::new(); body.lets.len()];
    }

    fn reads(&self, body: &'a ast::Body) -> Reads {
        let count = body.nodes.len();
        let mut reads = Reads { needs: Vec::new(), errors: Vec::new() };
        let mut mentions = Mentions::default();
        let is_built_in =
            !matches!(resolve::lookup(self.db, self.file, "errorOf"), Some(Binding::Item(Role::Function, _)));
        for vertex in 0..=count + body.lets.len() {
            mention_vertex(&mut mentions, body, vertex);
            let (mut needs, mut errors) = (Vec::new(), Vec::new());
            for mention in
                mentions.found.drain(..).filter(|mention| matches!(mention.usage, Usage::Value | Usage::Error))
            {
                match self.frames[self.frames.len() - 1].names.get(&mention.name) {
                    Some(Member::Node(index)) => {
                        needs.push(*index);
                        errors.extend((is_built_in && mention.usage == Usage::Error).then_some(*index));
                    }
                    Some(Member::Let(index)) => needs.push(count + index),
                    _ => {}
                }
            }
            reads.needs.push(needs);
            reads.errors.push(errors);
        }
        reads
    }

    fn report_cycle(&mut self, body: &'a ast::Body, cycle: &[usize], wiring: &super::wiring::Wiring) {
        let name_of = |vertex: usize| {
            body.nodes.get(vertex).map_or_else(|| &body.lets[vertex - body.nodes.len()].name, |node| &node.name)
        };
        let link = |step: usize| {
            let (vertex, need) = (cycle[step], cycle[(step + 1) % cycle.len()]);
            let (name, needed) = (&name_of(vertex).text, &name_of(need).text);
            if let Some(edge) = wiring.edge_between(need, vertex) {
                return (edge, format!("`{name}` runs after `{needed}`"));
            }
            let mut mentions = Mentions::default();
            mention_vertex(&mut mentions, body, vertex);
            let read = mentions.found.iter().find(|mention| mention.name == *needed && mention.usage != Usage::Kind);
            (read.map_or(name_of(vertex).span, |read| read.span), format!("`{name}` reads `{needed}`"))
        };
        let mut links: Vec<(Span, String)> = (0..cycle.len().min(8)).map(link).collect();
        links.sort();
        let Some((span, label)) = links.pop() else { return };
        let names: Vec<&str> =
            cycle[..1].iter().chain(cycle[1..].iter().rev()).map(|vertex| &*name_of(*vertex).text).collect();
        let problem =
            Code::Cycle.at(span, format!("these wait for each other: {}", describe_cycle(&names))).label(label);
        let problem = links.into_iter().fold(problem, |problem, (span, note)| problem.near(span, note));
        self.report(
            problem.help("Edges and reads form no cycle, so that every run ends. Repeat with `for` or `loop`."),
        );
    }

    /// Checks the `let` values that nothing has used, where everything counts as present.
    fn check_idle_lets(&mut self, body: &'a ast::Body, used: &[bool]) {
        let level = self.frames.len() - 1;
        for (index, value) in body.lets.iter().enumerate() {
            let is_declared = self.frames[level].names.get(&value.name.text) == Some(&Member::Let(index));
            if self.frames[level].instances[index].is_empty() {
                self.assuming(Condition::NEVER, |this| this.let_value(level, index));
            }
            if !used[index]
                && is_declared
                && !body.broken
                && !self.may_be_unread(&value.name.text)
                && !self.is_on_an_edge(body, &value.name.text)
            {
                let help = match value.value {
                    LetValue::Expr { .. } => "Use it, or remove it.",
                    LetValue::Resource(_) => "A resource does nothing until it is connected with `<-`.",
                };
                let unused = Code::Unused.at(value.name.span, format!("`{}` is never used", value.name.text));
                self.report(unused.help(help).fix("Remove it", vec![(value.span, String::new())]));
            }
        }
    }

    /// That is an error of its own. It is looked for only once there is one, to keep a large flow linear.
    fn is_on_an_edge(&self, body: &ast::Body, name: &str) -> bool {
        let mut ends = body.edges.iter().take(1000).flat_map(|edge| edge.stops.iter().flatten());
        self.diagnostics.first().is_some_and(Diagnostic::is_error) && ends.any(|end| *end.node.text == *name)
    }
}

fn mention_vertex<'a>(mentions: &mut Mentions<'a>, body: &'a ast::Body, vertex: usize) {
    match (body.nodes.get(vertex), body.lets.get(vertex.wrapping_sub(body.nodes.len()))) {
        (Some(node), _) => mentions.node(node),
        (_, Some(value)) => mentions.let_value(&value.value),
        _ => body.entries.iter().filter(|entry| is_inside(entry)).for_each(|entry| mentions.expr(&entry.value)),
    }
}
