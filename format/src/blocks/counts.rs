//! Works out how often each block ran, from the counters of a few.
//!
//! As many lanes leave a block as enter it. That gives equations, which are solved one unknown at a
//! time. What they leave open is estimated: copies of a block split their shared counter, and a branch
//! that nothing counts splits its lanes by the likelihood of its edges.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::{Block, Error, Function};

/// Each round splits shared counters by what the one before found.
const ROUNDS: usize = 3;

#[derive(Debug, PartialEq, Eq)]
pub struct BlockCounts {
    pub lanes: Vec<u64>,
    /// Nothing was estimated, and no counter contradicts the others, as one may after a trap.
    pub are_exact: bool,
}

impl Function {
    pub fn block_counts(&self, counters: &[u64]) -> Result<BlockCounts, Error> {
        let flow = Flow::new(&self.blocks, |counter| counters.get(counter).copied());
        let flow = flow.ok_or_else(|| Error::Mismatch(self.name.clone()))?;
        let mut solver = Solver::run(&flow, vec![1.0; flow.uses.len()]);
        if solver.has_split {
            for _ in 1..ROUNDS {
                solver = Solver::run(&flow, solver.chances());
            }
        }
        let mut lanes = Vec::from_iter(flow.of_block.iter().map(|&it| solver.value(it)));
        // Lanes that end inside a call make blocks differ that otherwise run equally often.
        for (lanes, block) in lanes.iter_mut().zip(&self.blocks) {
            if let Some(counter) = block.counter.filter(|it| flow.counted[it].len() == 1) {
                *lanes = counters[counter];
            }
        }
        let are_exact = solver.is_exact;
        Ok(BlockCounts { lanes, are_exact })
    }

    /// The fewest of the `candidates`, in their order, that need a counter for all their counts to follow.
    pub fn lacking_counters(&self, candidates: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let Some(flow) = Flow::new(&self.blocks, |_| Some(0)) else {
            return Vec::new();
        };
        let mut is_known = vec![false; flow.uses.len()];
        let mut learn = |unknown: Unknown| {
            let (was_known, mut waiting) = (is_known[unknown], vec![unknown]);
            while let Some(unknown) = waiting.pop() {
                if std::mem::replace(&mut is_known[unknown], true) {
                    continue;
                }
                for &index in &flow.uses[unknown] {
                    let mut open = flow.equations[index]
                        .factors
                        .iter()
                        .filter(|it| !is_known[it.0]);
                    if let (Some(only), None) = (open.next(), open.next()) {
                        waiting.push(only.0);
                    }
                }
            }
            !was_known
        };
        flow.counted
            .values()
            .flatten()
            .for_each(|&it| _ = learn(it));
        candidates
            .into_iter()
            .filter(|&it| learn(flow.of_block[it]))
            .collect()
    }
}

/// The count of some blocks and edges that always run equally often.
type Unknown = usize;

/// The sum of the unknowns, each times its factor, is the total.
struct Equation {
    factors: Vec<(Unknown, i128)>,
    total: u64,
}

struct Flow<'a> {
    blocks: &'a [Block],
    of_block: Vec<Unknown>,
    /// For each block, its edges in the order of its successors.
    leaving: Vec<Vec<Unknown>>,
    /// For each block, the edges into it, each with the block that it comes from.
    entering: Vec<Vec<(Option<usize>, Unknown)>>,
    /// For each counter, what it is the sum of.
    counted: BTreeMap<usize, Vec<Unknown>>,
    /// Those of the counters come first, in order.
    equations: Vec<Equation>,
    /// For each unknown, its equations.
    uses: Vec<Vec<usize>>,
}

impl<'a> Flow<'a> {
    /// Fails if a counter is missing.
    fn new(blocks: &'a [Block], value_of: impl Fn(usize) -> Option<u64>) -> Option<Self> {
        let mut uses = Vec::new();
        let mut known = HashMap::new();
        let mut unknown = |fingerprint: u128| {
            // No lane returns from such a part, so nothing ties its counts together.
            if fingerprint == 0 {
                known.remove(&0);
            }
            *known.entry(fingerprint).or_insert_with(|| {
                uses.push(Vec::new());
                uses.len() - 1
            })
        };
        let (call, flows) = fingerprints(blocks);
        let mut entering = vec![Vec::new(); blocks.len()];
        entering.first_mut()?.push((None, unknown(call)));
        let (mut of_block, mut leaving) = (Vec::new(), Vec::new());
        let mut counted = BTreeMap::<_, Vec<_>>::new();
        for (from, (block, (own, edges))) in blocks.iter().zip(flows).enumerate() {
            of_block.push(unknown(own));
            let edges = Vec::from_iter(edges.into_iter().map(&mut unknown));
            for (edge, &count) in block.successors.iter().zip(&edges) {
                entering[edge.to].push((Some(from), count));
                if let Some(counter) = edge.counter {
                    counted.entry(counter).or_default().push(count);
                }
            }
            leaving.push(edges);
            if let Some(counter) = block.counter {
                counted.entry(counter).or_default().push(of_block[from]);
            }
        }

        let mut equations = Vec::new();
        let mut equate = |sum: Vec<Unknown>, other: Option<Unknown>, total| {
            let mut factors = BTreeMap::from_iter(other.map(|it| (it, -1)));
            for part in sum {
                *factors.entry(part).or_default() += 1;
            }
            let factors = Vec::from_iter(factors.into_iter().filter(|it| it.1 != 0));
            factors
                .iter()
                .for_each(|it| uses[it.0].push(equations.len()));
            equations.push(Equation { factors, total });
        };
        for (&counter, own) in &counted {
            equate(own.clone(), None, value_of(counter)?);
        }
        for (block, &own) in of_block.iter().enumerate() {
            equate(
                entering[block].iter().map(|it| it.1).collect(),
                Some(own),
                0,
            );
            if !leaving[block].is_empty() {
                equate(leaving[block].clone(), Some(own), 0);
            }
        }
        Some(Self {
            blocks,
            of_block,
            leaving,
            entering,
            counted,
            equations,
            uses,
        })
    }
}

/// The flow through the function's call, and through each block and its edges, when the edges outside a
/// spanning tree carry arbitrary flows. Two are equal just if those parts always run equally often.
fn fingerprints(blocks: &[Block]) -> (u128, Vec<(u128, Vec<u128>)>) {
    let arbitrary = |edge: (usize, usize)| {
        let half = |it: u8| BuildHasherDefault::<DefaultHasher>::new().hash_one((edge, it));
        u128::from(half(0)) << 64 | u128::from(half(1))
    };
    let mut flows = Vec::from_iter(
        blocks
            .iter()
            .map(|it| (0u128, vec![0; it.successors.len()])),
    );
    let mut parent = vec![None; blocks.len()];
    let mut off_tree = vec![0u128; blocks.len()];
    let (mut call, mut visited) = (0u128, 0);
    let mut order = Vec::from_iter(0..blocks.len().min(1));
    while let Some(&from) = order.get(visited) {
        visited += 1;
        let (own, edges) = &mut flows[from];
        if edges.is_empty() {
            *own = arbitrary((from, 0));
            call = call.wrapping_add(*own);
        }
        for (index, edge) in blocks[from].successors.iter().enumerate() {
            if edge.to != 0 && parent[edge.to].is_none() {
                parent[edge.to] = Some((from, index));
                order.push(edge.to);
            } else {
                edges[index] = arbitrary((from, index));
                *own = own.wrapping_add(edges[index]);
                off_tree[edge.to] = off_tree[edge.to].wrapping_add(edges[index]);
            }
        }
    }
    for &block in order.iter().rev() {
        if let Some((from, index)) = parent[block] {
            let flow = flows[block].0.wrapping_sub(off_tree[block]);
            let (own, edges) = &mut flows[from];
            (*own, edges[index]) = (own.wrapping_add(flow), flow);
        }
    }
    (call, flows)
}

struct Solver<'a> {
    flow: &'a Flow<'a>,
    values: Vec<Option<u64>>,
    is_exact: bool,
    has_split: bool,
}

impl<'a> Solver<'a> {
    /// Copies split a counter by their `chances`.
    fn run(flow: &'a Flow, chances: Vec<f64>) -> Self {
        let mut solver = Self {
            flow,
            values: vec![None; flow.uses.len()],
            is_exact: true,
            has_split: false,
        };
        solver.propagate((0..flow.equations.len()).rev().collect());
        for equation in &flow.equations[..flow.counted.len()] {
            solver.split(equation, &chances);
        }
        (0..flow.blocks.len()).for_each(|block| solver.guess(block));
        solver
    }

    fn value(&self, unknown: Unknown) -> u64 {
        self.values[unknown].unwrap_or(0)
    }

    /// The equation's open unknowns, and what they must come to.
    fn rest(&self, equation: &Equation) -> (Vec<(Unknown, i128)>, i128) {
        let mut open = equation.factors.clone();
        open.retain(|it| self.values[it.0].is_none());
        let known = (equation.factors.iter()).map(|it| it.1 * i128::from(self.value(it.0)));
        (open, i128::from(equation.total) - known.sum::<i128>())
    }

    fn propagate(&mut self, mut waiting: Vec<usize>) {
        while let Some(index) = waiting.pop() {
            let (open, rest) = self.rest(&self.flow.equations[index]);
            let value = match open[..] {
                [(_, factor)] => rest / factor,
                _ if rest == 0 && open.iter().all(|it| it.1 > 0) => 0,
                _ => continue,
            };
            self.is_exact &= u64::try_from(value).is_ok();
            for (unknown, _) in open {
                self.values[unknown] = Some(value.clamp(0, u64::MAX.into()) as u64);
                waiting.extend(&self.flow.uses[unknown]);
            }
        }
    }

    fn estimate(&mut self, unknown: Unknown, value: f64) {
        if self.values[unknown].is_none() {
            self.values[unknown] = Some(value.round() as u64);
            self.is_exact = false;
            self.propagate(self.flow.uses[unknown].clone());
        }
    }

    fn split(&mut self, equation: &Equation, chances: &[f64]) {
        let (open, rest) = self.rest(equation);
        let all: f64 = open.iter().map(|it| it.1 as f64 * chances[it.0]).sum();
        for (unknown, _) in open {
            self.has_split = true;
            self.estimate(unknown, rest as f64 * chances[unknown] / all);
        }
    }

    /// For each unknown, the lanes that came to the branches before it, or to its loop.
    fn chances(&self) -> Vec<f64> {
        let flow = self.flow;
        let mut chances = vec![None; flow.uses.len()];
        for (block, entering) in flow.entering.iter().enumerate() {
            let before = entering
                .iter()
                .filter_map(|it| it.0.filter(|&it| it < block));
            let lanes = before.map(|from| self.value(flow.of_block[from]) as f64);
            chances[flow.of_block[block]].get_or_insert(lanes.sum::<f64>());
        }
        for (&own, edges) in flow.of_block.iter().zip(&flow.leaving) {
            edges
                .iter()
                .for_each(|&it| _ = chances[it].get_or_insert(self.value(own) as f64));
        }
        let positive = |chance: Option<f64>| chance.unwrap_or(0.0).max(f64::EPSILON);
        chances.into_iter().map(positive).collect()
    }

    /// Blocks come in reverse postorder, so all edges into this one are known but its backedges.
    fn guess(&mut self, index: usize) {
        let flow = self.flow;
        let (block, own) = (&flow.blocks[index], flow.of_block[index]);
        let entering = flow.entering[index]
            .iter()
            .map(|it| self.value(it.1) as f64);
        let iterations = f64::from(block.iterations.unwrap_or(1));
        self.estimate(own, entering.sum::<f64>() * iterations);

        let edges = || block.successors.iter().zip(&flow.leaving[index]);
        let (mut lanes, mut likelihoods) = (self.value(own) as f64, 0.0);
        for (edge, &count) in edges() {
            match self.values[count] {
                Some(known) => lanes -= known as f64,
                None => likelihoods += f64::from(edge.likelihood),
            }
        }
        for (edge, &count) in edges() {
            let share = lanes * f64::from(edge.likelihood) / likelihoods.max(1.0);
            self.estimate(count, share.min(self.most_lanes(edge.to) as f64));
        }
    }

    /// No more lanes run a block than the one that they must run next, such as a loop's header.
    fn most_lanes(&self, block: usize) -> u64 {
        let known = |block: usize| self.values[self.flow.of_block[block]];
        let of_next = || match &self.flow.blocks[block].successors[..] {
            [only] => known(only.to),
            _ => None,
        };
        known(block).or_else(of_next).unwrap_or(u64::MAX)
    }
}
