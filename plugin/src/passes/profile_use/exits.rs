//! Finds the edges that leave loops. LLVM's own analysis would first change the control flow.

use std::collections::{HashMap, HashSet};

use inkwell::basic_block::BasicBlock;
use inkwell::values::FunctionValue;
use petgraph::Direction::Incoming;
use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::llvm::successors;

/// For each block, the innermost loop around it and, if some of its edges leave that, which.
pub fn find<'ctx>(function: FunctionValue<'ctx>) -> HashMap<BasicBlock<'ctx>, (usize, Vec<bool>)> {
    let mut graph = DiGraph::<_, ()>::new();
    let blocks = function.get_basic_block_iter();
    let nodes: HashMap<_, _> = blocks.map(|block| (block, graph.add_node(block))).collect();
    for node in graph.node_indices() {
        for next in successors(graph[node]) {
            graph.add_edge(node, nodes[&next], ());
        }
    }
    let tree = dominators::simple_fast(&graph, NodeIndex::new(0));
    let mut bodies = Vec::new();
    for header in graph.node_indices() {
        let before = |node| graph.neighbors_directed(node, Incoming);
        let is_latch = |&node: &_| {
            tree.dominators(node)
                .is_some_and(|mut all| all.any(|it| it == header))
        };
        let mut waiting = Vec::from_iter(before(header).filter(is_latch));
        if waiting.is_empty() {
            continue;
        }
        let mut body = HashSet::from([header]);
        while let Some(node) = waiting.pop() {
            if body.insert(node) {
                waiting.extend(before(node));
            }
        }
        bodies.push(body);
    }
    bodies.sort_by_key(HashSet::len);
    let mut exits = HashMap::new();
    for (id, body) in bodies.iter().enumerate() {
        for block in body.iter().map(|&node| graph[node]) {
            let targets = successors(block).into_iter();
            let leaves = targets.map(|next| !body.contains(&nodes[&next]));
            exits.entry(block).or_insert((id, Vec::from_iter(leaves)));
        }
    }
    exits.retain(|_, (_, leaves)| leaves.contains(&true));
    exits
}
