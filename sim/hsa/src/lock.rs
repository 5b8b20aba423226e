//! Locks. A panic aborts the process, so none is ever seen poisoned.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{self, MutexGuard, PoisonError};

use crate::os;

#[derive(Default)]
pub struct Mutex<T>(sync::Mutex<T>);

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self(sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A lock that ROCr holds while it calls the program back. Where ROCr would deadlock, it says so.
pub struct CallbackLock<T> {
    name: &'static str,
    holder: AtomicU64,
    value: Mutex<T>,
}

impl<T> CallbackLock<T> {
    pub const fn new(name: &'static str, value: T) -> Self {
        Self {
            name,
            holder: AtomicU64::new(0),
            value: Mutex::new(value),
        }
    }

    pub fn with<R>(&self, body: impl FnOnce(&mut T) -> R) -> R {
        let thread = os::thread_id();
        if self.holder.load(Relaxed) == thread {
            let name = self.name;
            os::abort(format_args!(
                "deadlock: a callback needs {name}, which its caller holds"
            ));
        }
        let mut value = self.value.lock();
        self.holder.store(thread, Relaxed);
        let result = body(&mut value);
        self.holder.store(0, Relaxed);
        result
    }
}
