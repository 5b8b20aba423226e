//! Shares the cost of each function that was not inlined among its callers, by their numbers of calls.

use std::collections::{BTreeMap, HashMap};

use gpupgo_format::blocks::{Callee, Counters};
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::Ran;

/// Stands between each indirect call and each function that had more entries than direct calls.
const INDIRECT: usize = usize::MAX;

pub struct Calls<'a> {
    functions: &'a [Ran<'a>],
    /// Several binaries may hold one function, whose counts are then one sum. This is the first of each.
    first: Vec<usize>,
    /// By the object or by the map, and the symbol.
    in_object: HashMap<(usize, &'a str), usize>,
    in_map: HashMap<(usize, &'a str), usize>,
    /// Callees come before their callers.
    cycles: Vec<Cycle>,
    cycle_of: HashMap<usize, usize>,
}

/// Functions that can all reach each other, or a single one.
#[derive(Default)]
struct Cycle {
    functions: Vec<usize>,
    /// The calls of other cycles, and from them.
    made: BTreeMap<usize, f64>,
    taken: f64,
    /// With its share of theirs.
    cost: f64,
}

impl<'a> Calls<'a> {
    pub fn new(functions: &'a [Ran<'a>]) -> Self {
        let (mut known, mut first) = (HashMap::new(), Vec::new());
        let (mut in_object, mut in_map) = (HashMap::new(), HashMap::new());
        for (index, ran) in functions.iter().enumerate() {
            let (Counters::Tally { key } | Counters::Record { hash: key }) = ran.function.counters;
            let name = &*ran.function.name;
            let own = *known.entry((name, key)).or_insert(index);
            first.push(own);
            // The linker keeps one of several copies of an inline function, and only that one runs.
            if ran.entries() > 0 {
                in_object.insert((ran.object, name), own);
                in_map.insert((ran.map, name), own);
            }
        }
        let mut this = Self {
            functions,
            first,
            in_object,
            in_map,
            cycles: Vec::new(),
            cycle_of: HashMap::new(),
        };
        this.find_cycles(&this.graph());
        this
    }

    pub fn distinct(&self) -> impl Iterator<Item = usize> {
        (0..self.first.len()).filter(|&index| self.first[index] == index)
    }

    fn resolve(&self, caller: usize, callee: &Callee) -> Option<usize> {
        let (Callee::Named(name), caller) = (callee, &self.functions[caller]) else {
            return Some(INDIRECT);
        };
        let near = self.in_map.get(&(caller.map, name));
        near.or_else(|| self.in_object.get(&(caller.object, name)))
            .copied()
    }

    fn graph(&self) -> DiGraphMap<usize, f64> {
        let mut graph = DiGraphMap::new();
        let mut unexplained = Vec::from_iter(self.functions.iter().map(Ran::entries));
        for caller in self.distinct() {
            graph.add_node(caller);
            for (block, lanes) in self.functions[caller].blocks().filter(|it| it.1 > 0) {
                for callee in block.calls.iter().filter_map(|it| self.resolve(caller, it)) {
                    let earlier = graph.edge_weight(caller, callee).copied().unwrap_or(0.0);
                    graph.add_edge(caller, callee, earlier + lanes as f64);
                    if let Some(left) = unexplained.get_mut(callee) {
                        *left = left.saturating_sub(lanes);
                    }
                }
            }
        }
        if graph.contains_node(INDIRECT) {
            let is_target =
                |&it: &usize| unexplained[it] > 0 && !self.functions[it].function.is_kernel;
            for callee in self.distinct().filter(is_target) {
                graph.add_edge(INDIRECT, callee, unexplained[callee] as f64);
            }
        }
        graph
    }

    fn find_cycles(&mut self, graph: &DiGraphMap<usize, f64>) {
        for (index, mut functions) in kosaraju_scc(graph).into_iter().enumerate() {
            self.cycle_of
                .extend(functions.iter().map(|&it| (it, index)));
            functions.retain(|&it| it != INDIRECT);
            let costs = functions.iter().flat_map(|&it| self.functions[it].costs());
            self.cycles.push(Cycle {
                cost: costs.map(|it| it.1 as f64).sum(),
                functions,
                ..Cycle::default()
            });
        }
        for (caller, callee, &calls) in graph.all_edges() {
            let (from, to) = (self.cycle_of[&caller], self.cycle_of[&callee]);
            if from != to {
                *self.cycles[from].made.entry(to).or_default() += calls;
                self.cycles[to].taken += calls;
            }
        }
        for index in 0..self.cycles.len() {
            let made = self.cycles[index].made.iter();
            let of_callees: f64 = made
                .map(|(&to, calls)| calls * self.cycles[to].cost_of_one())
                .sum();
            self.cycles[index].cost += of_callees;
        }
    }

    /// The kernel and each function that it reaches, with the share of that one's cost that is the kernel's.
    pub fn shares(&self, kernel: usize) -> Vec<(usize, f64)> {
        let (mut waiting, mut shares) =
            (BTreeMap::from([(self.cycle_of[&kernel], 1.0)]), Vec::new());
        while let Some((index, share)) = waiting.pop_last() {
            let cycle = &self.cycles[index];
            shares.extend(cycle.functions.iter().map(|&it| (it, share)));
            for (&to, calls) in &cycle.made {
                *waiting.entry(to).or_default() += share * calls / self.cycles[to].taken;
            }
        }
        shares
    }

    /// What one lane's call costs on average. A recursive call adds nothing to the first one's.
    pub fn cost_of_one(&self, caller: usize, callee: &Callee) -> f64 {
        let cycle = self
            .resolve(caller, callee)
            .and_then(|it| self.cycle_of.get(&it));
        let other = cycle.filter(|&it| *it != self.cycle_of[&caller]);
        other.map_or(0.0, |&it| self.cycles[it].cost_of_one())
    }
}

impl Cycle {
    fn cost_of_one(&self) -> f64 {
        self.cost / self.taken.max(1.0)
    }
}
