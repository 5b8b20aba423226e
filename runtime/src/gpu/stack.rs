//! Scales the stack limit for code that counts in a recursion, and hides that from the program.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::Mutex;

use crate::os::lock;
use crate::os::log::{error, info};

/// CUDA and HIP give the stack's limit the same number.
pub const LIMIT_KIND: c_int = 0;
const SUCCESS: c_int = 0;

/// What is added to a limit that the library refuses is halved so many times.
const HALVINGS: u32 = 5;

/// The limit of the calling thread's context or device, in bytes for each lane.
pub trait StackLimit {
    fn get(&self) -> Option<usize>;
    /// Says whether the library took it. A refusal leaves no trace.
    fn set(&self, bytes: usize) -> bool;
    /// The most that may be added to it.
    fn room(&self) -> usize {
        usize::MAX
    }
}

#[derive(Clone, Copy)]
struct Scaled {
    factor: u8,
    /// What the program takes the limit to be.
    own: usize,
    given: usize,
}

/// The limits that are scaled, by context or device.
pub struct Stacks(Mutex<BTreeMap<u64, Scaled>>);

impl Stacks {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// Code that needs `factor` has been loaded at `place`.
    pub fn scale(&self, place: u64, factor: u8, limit: &dyn StackLimit) {
        let mut places = lock(&self.0);
        let earlier = places.get(&place);
        if earlier.is_some_and(|it| it.factor >= factor) {
            return;
        }
        let Some(present) = limit.get() else { return };
        let own = earlier.map_or(present, |it| it.hide(present));
        let given = raise(limit, own, factor, present).unwrap_or(present);
        places.insert(place, Scaled::new(factor, own, given));
    }

    /// The program sets the limit to `own`, which `call` would do. Returns the call's status.
    pub fn set(
        &self,
        place: u64,
        own: usize,
        limit: &dyn StackLimit,
        call: impl FnOnce() -> c_int,
    ) -> c_int {
        let mut places = lock(&self.0);
        let Some(scaled) = places.get_mut(&place) else {
            return call();
        };
        // The program's limit comes last, as another thread may be launching a kernel.
        let given = raise(limit, own, scaled.factor, own);
        let status = given.map_or_else(call, |_| SUCCESS);
        if status == SUCCESS {
            *scaled = Scaled::new(scaled.factor, own, given.unwrap_or(own));
        }
        status
    }

    /// What the program is told where the library says `bytes`.
    pub fn hide(&self, place: u64, bytes: usize) -> usize {
        let places = lock(&self.0);
        places.get(&place).map_or(bytes, |it| it.hide(bytes))
    }
}

impl Scaled {
    fn new(factor: u8, own: usize, given: usize) -> Self {
        if given < own.saturating_mul(factor.into()) {
            error!(
                "a deep recursion may overflow its stack: counting needs up to {factor} times the \
                 limit of {own} bytes, and only {given} can be had"
            );
        } else {
            info!("the stack limit of {own} bytes is now {given}, for a counted recursion");
        }
        Self { factor, own, given }
    }

    /// Any other limit is not ours: CUDA raises it by itself for a kernel with a large frame.
    fn hide(self, bytes: usize) -> usize {
        if bytes == self.given { self.own } else { bytes }
    }
}

/// Sets the largest limit above `least` that can be had, and returns it as the library rounds it.
fn raise(limit: &dyn StackLimit, own: usize, factor: u8, least: usize) -> Option<usize> {
    let added = (own.checked_mul(factor.into())?.saturating_sub(own)).min(limit.room());
    let offers = (0..=HALVINGS).map(|halvings| own + (added >> halvings));
    let taken = (offers.filter(|&bytes| bytes > least)).find(|&bytes| limit.set(bytes))?;
    Some(limit.get().unwrap_or(taken))
}
