//! A context's stack limit.

use super::Cuda;
use super::api::Api;
use super::registry::Scope;
use crate::gpu::stack::StackLimit;
use crate::os::lock;

/// The driver sets stack aside at once for every thread that the GPU can hold, and the program
/// may yet need the memory. So we take at most one part in so many of what is free.
const SHARE_OF_MEMORY: usize = 4;

impl Cuda {
    /// Scales the limit of each context that holds a counted recursion.
    pub fn scale_stacks(&self) {
        let registry = lock(&self.registry);
        // A new limit waits for the context, which would spoil a capture. Its end comes here again.
        if !registry.needs_stack() || registry.is_capturing() {
            return;
        }
        drop(registry);
        // A context that cannot be entered runs no kernel either.
        let _ = self.visit_contexts(Scope::All, |current, loads| {
            let factors = loads.iter().filter_map(|load| load.symbols.stack_factor);
            if let Some(factor) = factors.max() {
                self.stacks.scale(current.id(), factor, &self.api);
            }
            Ok(())
        });
    }
}

impl StackLimit for Api {
    fn get(&self) -> Option<usize> {
        self.stack_limit().ok()
    }

    fn set(&self, bytes: usize) -> bool {
        self.set_stack_limit(bytes).is_ok()
    }

    fn room(&self) -> usize {
        self.free_bytes_per_thread().unwrap_or(usize::MAX) / SHARE_OF_MEMORY
    }
}
