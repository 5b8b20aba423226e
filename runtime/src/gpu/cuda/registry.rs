//! What the program has loaded and created, of which the driver keeps no list that we can read.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};

use super::api::{Code, ContextId, Device, Handle, SUCCESS, Status};
use super::image::Symbols;

/// Keeps our serial numbers apart from HSA's handles, which are addresses.
pub const FIRST_SERIAL: u64 = 1 << 63;

/// Instrumented code.
#[derive(Clone)]
pub struct Load {
    /// No other load has it.
    pub serial: u64,
    pub code: Code,
    /// A library is in every context.
    context: Option<ContextId>,
    pub symbols: Arc<Symbols>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    All,
    Load(u64),
    Context(ContextId),
}

/// A context that is not a primary one. Its handle must not be used once it is destroyed.
pub struct Created {
    pub id: ContextId,
    handle: Handle,
    alive: RwLock<bool>,
}

impl Created {
    pub fn while_alive(&self, work: impl FnOnce(Handle)) {
        let alive = self.alive.read().unwrap_or_else(PoisonError::into_inner);
        if *alive {
            work(self.handle);
        }
    }

    /// Says whether `call` has destroyed it.
    pub fn destroy(&self, call: impl FnOnce() -> Status) -> bool {
        let mut alive = self.alive.write().unwrap_or_else(PoisonError::into_inner);
        *alive = call() != SUCCESS;
        !*alive
    }
}

#[derive(Default)]
pub struct Registry {
    loads: BTreeMap<u64, Load>,
    serials: u64,
    created: Vec<Arc<Created>>,
    /// Never more than the driver's count of a primary context's users.
    retains: BTreeMap<Device, u32>,
    /// The streams that are being captured, and the context that each capture began in.
    captures: Vec<(Handle, Option<ContextId>)>,
}

impl Registry {
    pub fn add(&mut self, code: Code, context: Option<ContextId>, symbols: Symbols) {
        let serial = FIRST_SERIAL + self.serials;
        self.serials += 1;
        let load = Load {
            serial,
            code,
            context,
            symbols: symbols.into(),
        };
        self.loads.insert(serial, load);
    }

    /// The latest, since a handle may be reused before its first load has been removed.
    pub fn serial_of(&self, code: Code) -> Option<u64> {
        let load = self.loads.values().rfind(|load| load.code == code);
        load.map(|load| load.serial)
    }

    pub fn has_loads(&self) -> bool {
        !self.loads.is_empty()
    }

    pub fn needs_stack(&self) -> bool {
        (self.loads.values()).any(|load| load.symbols.stack_factor.is_some())
    }

    pub fn loads_in(&self, scope: Scope, context: ContextId) -> Vec<Load> {
        let candidates = match scope {
            Scope::Load(serial) => self.loads.range(serial..=serial),
            Scope::Context(only) if only != context => return Vec::new(),
            Scope::Context(_) | Scope::All => self.loads.range(..),
        };
        let loads = candidates.map(|(_, load)| load);
        let is_there = |load: &&Load| load.context.is_none_or(|own| own == context);
        loads.filter(is_there).cloned().collect()
    }

    /// Drops what has gone with `scope`.
    pub fn remove(&mut self, scope: Scope) {
        match scope {
            Scope::All => self.loads.clear(),
            Scope::Load(serial) => drop(self.loads.remove(&serial)),
            Scope::Context(id) => {
                self.loads.retain(|_, load| load.context != Some(id));
                self.created.retain(|context| context.id != id);
                self.captures.retain(|&(_, context)| context != Some(id));
            }
        }
    }

    pub fn add_context(&mut self, handle: Handle, id: ContextId) {
        let alive = RwLock::new(true);
        self.created.push(Arc::new(Created { id, handle, alive }));
    }

    pub fn created(&self, handle: Handle) -> Option<Arc<Created>> {
        let found = self.created.iter().rfind(|one| one.handle == handle);
        found.cloned()
    }

    pub fn created_contexts(&self, scope: Scope) -> Vec<Arc<Created>> {
        let is_other = |id| matches!(scope, Scope::Context(only) if only != id);
        let contexts = self.created.iter().filter(|one| !is_other(one.id));
        contexts.cloned().collect()
    }

    pub fn retain(&mut self, device: Device) {
        *self.retains.entry(device).or_default() += 1;
    }

    /// Says whether this release may be the last.
    pub fn release(&mut self, device: Device) -> bool {
        let count = self.retains.entry(device).or_default();
        *count = count.saturating_sub(1);
        *count == 0
    }

    /// Whether a reset also releases depends on the call's version.
    pub fn forget_retains(&mut self, device: Device) {
        self.retains.remove(&device);
    }

    pub fn begin_capture(&mut self, stream: Handle, context: Option<ContextId>) {
        self.captures.push((stream, context));
    }

    /// Every thread's default stream has one handle, so it may be listed several times.
    pub fn end_capture(&mut self, stream: Handle) {
        if let Some(index) = self.captures.iter().position(|&(one, _)| one == stream) {
            self.captures.swap_remove(index);
        }
    }

    pub fn is_capturing(&self) -> bool {
        !self.captures.is_empty()
    }
}
