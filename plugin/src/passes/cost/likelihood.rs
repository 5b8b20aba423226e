//! What to assume of the branches and loops that have no counter, such as those of the maths library.

use gpupgo_format::blocks::Edge;
use gpupgo_plan::cost::{self, LIKELY, USUAL_ITERATIONS};
use gpupgo_plan::graph::BlockId;

use super::Shape;
use crate::llvm::{Fork, comparison};

/// A larger bound on a trip count says no more than the width of the loop's variable.
const LARGEST_MEANT: u64 = 1 << 12;

pub fn iterations(bound: Option<u64>) -> u32 {
    (bound.filter(|&it| it <= LARGEST_MEANT)).map_or(USUAL_ITERATIONS, |it| it as u32)
}

pub fn edges(shape: &Shape, index: usize) -> Vec<Edge> {
    let graph = &shape.graph;
    let fork = Fork::ending(shape.blocks[index]).filter(|fork| fork.cases().is_none());
    let test = fork.and_then(|fork| comparison(fork.condition));
    let holds = test.and_then(|(predicate, constant)| cost::usually_holds(predicate, constant));
    let inside = graph.blocks[index].inside;
    let successors = &graph.blocks[index].successors;
    let is_exit = |to: &BlockId| inside.is_some_and(|id| !graph.holds(id, *to));
    let exited = inside.filter(|_| successors.iter().any(is_exit));
    let likelihood = |position: usize, to: &BlockId| {
        let target = &graph.blocks[to.0];
        let entered = match target.successors[..] {
            [next] if next > *to => shape.loops.get(&next.0),
            _ => None,
        };
        match (exited, entered) {
            _ if target.successors.is_empty() && !target.returns => 0,
            (Some(_), _) if is_exit(to) => 1,
            (Some(id), _) => shape.loops[&graph.loops[id.0].header.0].0.saturating_sub(1) as u16,
            // A library has loops only for rare arguments.
            (_, Some(&(_, is_written))) => u16::from(is_written) * LIKELY,
            _ if holds == Some(position == 0) => LIKELY,
            _ => 1,
        }
    };
    let edge = |(position, to): (usize, &BlockId)| Edge {
        to: to.0,
        counter: None,
        likelihood: if successors.len() == 1 {
            1
        } else {
            likelihood(position, to)
        },
    };
    successors.iter().enumerate().map(edge).collect()
}
