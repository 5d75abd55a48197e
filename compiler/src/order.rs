//! Orders a dependency graph and finds its cycles.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

pub(crate) struct Order {
    /// Every vertex, after all that it depends on outside its own cycle.
    pub sorted: Vec<usize>,
    pub in_cycle: Vec<bool>,
    /// One shortest cycle for each group of vertices that depend on each other, from its lowest vertex.
    pub cycles: Vec<Vec<usize>>,
}

/// Tarjan's algorithm. `needs[v]` lists what `v` depends on.
pub(crate) fn order(needs: &[Vec<usize>]) -> Order {
    let order = Order { sorted: Vec::new(), in_cycle: vec![false; needs.len()], cycles: Vec::new() };
    let mut search = Search { needs, low: vec![UNSEEN; needs.len()], stack: Vec::new(), order };
    for vertex in 0..needs.len() {
        search.visit(vertex);
    }
    search.order
}

const UNSEEN: usize = usize::MAX - 1;
const DONE: usize = usize::MAX;

struct Search<'a> {
    needs: &'a [Vec<usize>],
    /// The lowest position on the stack that each vertex reaches.
    low: Vec<usize>,
    stack: Vec<usize>,
    order: Order,
}

impl Search<'_> {
    fn visit(&mut self, vertex: usize) {
        if self.low[vertex] != UNSEEN {
            return;
        }
        let position = self.stack.len();
        self.low[vertex] = position;
        self.stack.push(vertex);
        for &next in &self.needs[vertex] {
            flow_ir::with_stack(|| self.visit(next));
            self.low[vertex] = self.low[vertex].min(self.low[next]);
        }
        if self.low[vertex] < position {
            return;
        }
        let mut group = self.stack.split_off(position);
        group.sort_unstable();
        let is_cycle = group.len() > 1 || self.needs[vertex].contains(&vertex);
        if is_cycle {
            self.order.cycles.push(self.shortest_cycle(&group));
        }
        for member in group {
            self.low[member] = DONE;
            self.order.in_cycle[member] = is_cycle;
            self.order.sorted.push(member);
        }
    }

    fn shortest_cycle(&self, group: &[usize]) -> Vec<usize> {
        let start = group[0];
        let mut came_from = FxHashMap::default();
        let mut queue = VecDeque::from([start]);
        while let Some(vertex) = queue.pop_front() {
            if self.needs[vertex].contains(&start) {
                let mut cycle: Vec<_> = std::iter::successors(Some(vertex), |v| came_from.get(v).copied()).collect();
                cycle.reverse();
                return cycle;
            }
            for &next in &self.needs[vertex] {
                if group.binary_search(&next).is_ok() && !came_from.contains_key(&next) {
                    came_from.insert(next, vertex);
                    queue.push_back(next);
                }
            }
        }
        vec![start]
    }
}

/// `a -> b -> a`, shortened in the middle if it is long.
pub(crate) fn describe_cycle(names: &[&str]) -> String {
    let mut shown: Vec<&str> = names.iter().chain(names.first()).copied().collect();
    if shown.len() > 30 {
        shown.splice(15..shown.len() - 10, ["…"]);
    }
    shown.join(" -> ")
}
