//! Who calls whom in a module.

use std::collections::{HashMap, HashSet};

use inkwell::module::Module;
use inkwell::values::FunctionValue;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::{Callee, FunctionExt};

pub type Functions<'ctx> = HashSet<FunctionValue<'ctx>>;

pub struct CallGraph<'ctx> {
    /// Edges lead from a callee to its callers.
    graph: DiGraph<FunctionValue<'ctx>, ()>,
    nodes: HashMap<FunctionValue<'ctx>, NodeIndex>,
}

impl<'ctx> CallGraph<'ctx> {
    pub fn new(module: &Module<'ctx>) -> Self {
        let mut graph = DiGraph::new();
        let functions = module.get_functions();
        let nodes: HashMap<_, _> = functions.map(|f| (f, graph.add_node(f))).collect();
        for caller in module.get_functions() {
            for call in caller.calls() {
                if let Callee::Function(callee) = call.callee() {
                    graph.add_edge(nodes[&callee], nodes[&caller], ());
                }
            }
        }
        Self { graph, nodes }
    }

    /// The functions, and all that reach one of them by direct calls.
    pub fn with_callers(
        &self,
        functions: impl IntoIterator<Item = FunctionValue<'ctx>>,
    ) -> Functions<'ctx> {
        let mut found = Functions::new();
        let mut work: Vec<_> = functions.into_iter().collect();
        while let Some(function) = work.pop() {
            if found.insert(function) {
                let callers = self.graph.neighbors(self.nodes[&function]);
                work.extend(callers.map(|caller| self.graph[caller]));
            }
        }
        found
    }

    /// Every function, each before its callers unless they call each other.
    pub fn callees_first(&self) -> Vec<FunctionValue<'ctx>> {
        let nodes = kosaraju_scc(&self.graph).into_iter().rev().flatten();
        nodes.map(|node| self.graph[node]).collect()
    }

    /// Functions that run once at most, as they never return, and those that only these call.
    pub fn cold(&self) -> Functions<'ctx> {
        let mut cold = Functions::new();
        for function in self.callees_first().into_iter().rev() {
            let mut callers = self.graph.neighbors(self.nodes[&function]).peekable();
            let is_called = callers.peek().is_some();
            if is_called
                && (function.has_attribute("noreturn")
                    || callers.all(|caller| cold.contains(&self.graph[caller])))
            {
                cold.insert(function);
            }
        }
        cold
    }

    /// The functions that can call themselves.
    pub fn recursive(&self) -> Vec<FunctionValue<'ctx>> {
        let mut cycles = kosaraju_scc(&self.graph);
        cycles.retain(|nodes| nodes.len() > 1 || self.graph.contains_edge(nodes[0], nodes[0]));
        cycles
            .into_iter()
            .flatten()
            .map(|node| self.graph[node])
            .collect()
    }

    /// A number for each function, which two share if they can call each other.
    pub fn cycles(&self) -> HashMap<FunctionValue<'ctx>, usize> {
        let cycles = kosaraju_scc(&self.graph).into_iter().enumerate();
        cycles
            .flat_map(|(cycle, nodes)| nodes.into_iter().map(move |node| (self.graph[node], cycle)))
            .collect()
    }
}
