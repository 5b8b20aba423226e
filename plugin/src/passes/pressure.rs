//! An estimate of the lane registers that functions need for their own work.

use std::collections::HashMap;

use inkwell::module::Module;
use inkwell::values::FunctionValue;

use crate::llvm::{Callee, FunctionExt};
use crate::target::Target;

pub struct Pressure<'ctx> {
    divergent_only: bool,
    /// What a call through a pointer may reach.
    pointed_to: Vec<FunctionValue<'ctx>>,
    known: HashMap<FunctionValue<'ctx>, u32>,
    known_with_callers: HashMap<FunctionValue<'ctx>, u32>,
}

impl<'ctx> Pressure<'ctx> {
    pub fn new(module: &Module<'ctx>, target: &dyn Target) -> Self {
        let is_pointed_to = |it: &FunctionValue| it.has_address_taken() && !target.is_kernel(*it);
        Self {
            pointed_to: module.get_functions().filter(is_pointed_to).collect(),
            divergent_only: target.has_scalar_registers(),
            known: HashMap::new(),
            known_with_callers: HashMap::new(),
        }
    }

    /// The most of the function and all that reach it, since they share one set of registers.
    pub fn with_callers(&mut self, function: FunctionValue<'ctx>) -> u32 {
        if let Some(&known) = self.known_with_callers.get(&function) {
            return known;
        }
        let own = self.of(function);
        self.known_with_callers.insert(function, own);
        let callers = function.call_sites().into_iter().map(|call| call.caller());
        let words = callers.map(|it| self.with_callers(it)).fold(own, u32::max);
        self.known_with_callers.insert(function, words);
        words
    }

    /// The most 32-bit words that live at once in the function, and in its neediest callee.
    pub fn of(&mut self, function: FunctionValue<'ctx>) -> u32 {
        if let Some(&known) = self.known.get(&function) {
            return known;
        }
        // Recursion keeps its outer levels on the stack.
        self.known.insert(function, 0);
        let callees = function
            .calls()
            .into_iter()
            .flat_map(|it| match it.callee() {
                Callee::Function(callee) => vec![callee],
                Callee::Unknown => self.pointed_to.clone(),
                Callee::Assembly(_) => Vec::new(),
            });
        let callees = Vec::from_iter(callees.filter(|it| it.has_body()));
        let deepest = callees.into_iter().map(|it| self.of(it)).max();
        let words = deepest.unwrap_or(0) + function.live_words(self.divergent_only);
        self.known.insert(function, words);
        words
    }
}
