//! Decides when to wait, gather and write, through the life of a process.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use gpupgo_format::module::Memory;

use crate::backend::{self, Backend, LoadedTable};
use crate::bounded::{Runner, TimedOut};
use crate::explain::{self, Progress};
use crate::gate::{Gate, Pass};
use crate::hsa::Hsa;
use crate::ledger::{Account, Ledger, State};
use crate::log::{error, info};
use crate::naming::{self, Naming, Source};
use crate::output::{self, Write};
use crate::{Error, binaries, cuda, gather, settings, sys};

static PROCESS: AtomicPtr<Process> = AtomicPtr::new(std::ptr::null_mut());

/// Calls `call` on this process's state, and stops any panic.
///
/// There is no call inside another, nor in a child whose parent had started a GPU library: the
/// child has none of its threads, and the counts are the parent's to write.
pub fn with(call: impl FnOnce(&'static Process) -> Result<(), Error>) -> Result<(), Error> {
    static START: Once = Once::new();
    let guarded = || {
        START.call_once(|| {
            Process::install(Naming::default()).offer_environment();
            sys::at_exit(on_exit);
            sys::at_fork(Some(before_fork), in_child);
        });
        let process = installed().filter(|process| process.pid == std::process::id());
        process
            .filter(|process| !process.gate.is_mine())
            .map_or(Ok(()), call)
    };
    catch_unwind(AssertUnwindSafe(guarded)).unwrap_or(Err(Error))
}

/// Our data stays sound after a panic, and a count is worth more than the poison.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn installed() -> Option<&'static Process> {
    // SAFETY: it is null, or was leaked by `install`.
    unsafe { PROCESS.load(Ordering::Acquire).as_ref() }
}

/// Has the profiles written before the exit handlers that are registered so far.
pub fn watch_for_exit() {
    sys::at_exit(on_exit);
}

extern "C" fn on_exit() {
    let _errno = sys::KeptErrno::new();
    let _ = with(Process::exit);
}

extern "C" fn before_fork() {
    let _errno = sys::KeptErrno::new();
    let _ = with(|process| {
        process.child_may_count.set(backend::started().is_empty());
        Ok(())
    });
}

extern "C" fn in_child() {
    if let Some(parent) = installed().filter(|parent| parent.child_may_count.take()) {
        // The parent's locks may be held by threads that the child does not have.
        let naming = parent
            .naming
            .try_lock()
            .map(|naming| naming.clone())
            .unwrap_or_default();
        Process::install(naming).offer_environment();
    }
}

#[derive(Default)]
struct Flag(AtomicBool);

impl Flag {
    fn get(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }

    /// Returns the earlier value.
    fn set(&self, value: bool) -> bool {
        self.0.swap(value, Ordering::SeqCst)
    }

    fn take(&self) -> bool {
        self.set(false)
    }
}

/// What a hook is to do about the call that it wraps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unload {
    Proceed,
    /// A thread that we gave up on still uses what the call would free.
    Skip,
}

#[derive(Default)]
pub struct Process {
    pid: u32,
    gate: Gate,
    ledger: Mutex<Ledger>,
    naming: Mutex<Naming>,
    waiting: Runner,
    reading: Runner,
    /// Unloads reach our hooks, so a module is read as it goes.
    hooked: Flag,
    /// A module has gone unseen, so a baseline may be out of date.
    unloaded_unseen: Flag,
    /// A user of the GPU has shut down, so at exit HIP may be half destroyed.
    shut_down: Flag,
    /// Any chance to write may be the last.
    exiting: Flag,
    /// `__llvm_profile_dump` has written the last profile, unless there is a reset.
    dumped: Flag,
    writes_periodically: Flag,
    child_may_count: Flag,
}

impl Process {
    fn install(naming: Naming) -> &'static Self {
        let process = Self {
            pid: std::process::id(),
            naming: naming.into(),
            ..Self::default()
        };
        let process = Box::leak(Box::new(process));
        PROCESS.store(process, Ordering::Release);
        process
    }

    /// A GPU library has started, with our hooks in it.
    pub fn gpu_started(&'static self) {
        explain::reach(Progress::GpuStarted);
        self.hooked.set(true);
        self.shut_down.set(false);
        // This one runs before the destructors of a HIP that was opened after us.
        sys::at_exit(on_exit);
        self.start_periodic_writes();
    }

    /// A module with GPU code was constructed, with `path` on its command line.
    pub fn register(&'static self, source: Source, path: Option<&[u8]>) -> Result<(), Error> {
        binaries::record_new_libraries();
        // LLVM reads the environment anew for each library.
        self.offer_environment();
        if let Some(path) = path.filter(|path| !path.is_empty()) {
            self.offer(source, path);
        }
        self.start_periodic_writes();
        if self.unloaded_unseen.take() {
            let backends = backend::started();
            self.gather(&self.enter()?, backends)?;
        }
        Ok(())
    }

    /// A module's kernels are about to be unregistered.
    pub fn unregister(&'static self) -> Result<(), Error> {
        if self.hooked.get() {
            // HIP destroys an executable only after its kernels, but may shut down before them.
            return if self.exiting.get() {
                self.wait()
            } else {
                Ok(())
            };
        }
        self.unloaded_unseen.set(true);
        // CUDA's unloads always reach our hooks.
        if Hsa::started().is_none() {
            return Ok(());
        }
        let waited = self.wait();
        let backends = backend::started();
        let pass = self.enter()?;
        let gathered = self.gather(&pass, backends);
        self.write_late(&pass).and(gathered).and(waited)
    }

    /// Reads the tables of one image, then lets `unload` free it.
    pub fn unload_image(
        &'static self,
        image: u64,
        tables: impl FnOnce(&mut dyn FnMut(&dyn LoadedTable)) + Send + 'static,
        unload: &mut dyn FnMut(Unload),
    ) -> Result<(), Error> {
        self.hooked.set(true);
        let pass = self.enter()?;
        let gathered = self.read(&pass, move || {
            let mut result = Ok(());
            tables(&mut |table| result = gather::loaded_table(&self.ledger, table).and(result));
            result
        });
        let written = self.write_late(&pass);
        if self.reading.is_overdue() {
            unload(Unload::Skip);
        } else {
            unload(Unload::Proceed);
            lock(&self.ledger).forget_image(image);
        }
        gathered.and(written)
    }

    /// Reads some tables, then lets `unload` make a call that may free them, and say if it has.
    pub fn free_tables(
        &'static self,
        tables: impl FnOnce(&mut dyn FnMut(&dyn LoadedTable)) -> Result<(), Error> + Send + 'static,
        unload: &mut dyn FnMut(Unload) -> bool,
    ) -> Result<(), Error> {
        let pass = self.enter()?;
        let (note, noted) = std::sync::mpsc::channel();
        let gathered = self.read(&pass, move || {
            let mut result = Ok(());
            let listed = tables(&mut |table| {
                let _ = note.send(table.id());
                result = gather::loaded_table(&self.ledger, table).and(result);
            });
            listed.and(result)
        });
        let written = self.write_late(&pass);
        if self.reading.is_overdue() {
            unload(Unload::Skip);
        } else if unload(Unload::Proceed) {
            lock(&self.ledger).forget(noted.try_iter());
        }
        gathered.and(written)
    }

    /// Reads every table, then lets `unload` shut a GPU library down.
    pub fn shut_down(&'static self, unload: &mut dyn FnMut(Unload)) -> Result<(), Error> {
        self.shut_down.set(true);
        let backends = backend::started();
        let pass = self.enter()?;
        let gathered = self.gather(&pass, backends);
        let written = self.write_late(&pass);
        let in_use = self.reading.is_overdue() || self.waiting.is_overdue();
        unload(if in_use {
            Unload::Skip
        } else {
            Unload::Proceed
        });
        if Hsa::started().is_none() {
            lock(&self.ledger).forget_images(0..cuda::FIRST_SERIAL);
        }
        gathered.and(written)
    }

    pub fn add_table(&self, target: &[u8], address: u64, memory: &dyn Memory) -> Result<(), Error> {
        gather::own_table(&self.ledger, target, address, memory)?;
        self.write_late(&self.enter()?)
    }

    pub fn write(&'static self) -> Result<(), Error> {
        let waited = self.wait();
        self.gather_and_write(|_| true).and(waited)
    }

    pub fn write_unless_dumped(&'static self) -> Result<(), Error> {
        if self.dumped.get() {
            Ok(())
        } else {
            self.write()
        }
    }

    pub fn dump(&'static self) -> Result<(), Error> {
        if self.dumped.set(true) {
            Ok(())
        } else {
            self.write()
        }
    }

    pub fn reset(&'static self) -> Result<(), Error> {
        let waited = self.wait();
        let backends = backend::started();
        let pass = self.enter()?;
        let gathered = self.gather(&pass, backends);
        lock(&self.ledger)
            .accounts
            .iter_mut()
            .for_each(Account::reset);
        self.dumped.set(false);
        gathered.and(waited)
    }

    pub fn set_filename(&self, path: Option<&[u8]>) -> Result<(), Error> {
        self.offer(
            Source::Call,
            path.unwrap_or(naming::DEFAULT_NAME.as_bytes()),
        );
        Ok(())
    }

    /// An exit handler. The program's destructors may still launch kernels.
    fn exit(&'static self) -> Result<(), Error> {
        if !self.dumped.get() && !self.shut_down.get() {
            // The failure has been printed, and the finished kernels' counts are still good.
            let _ = self.wait();
        }
        self.finish()
    }

    /// The process is ending, and HIP may be gone.
    pub fn finish(&'static self) -> Result<(), Error> {
        let first = !self.exiting.set(true);
        if first {
            binaries::record_host();
        }
        if self.dumped.get() {
            return Ok(());
        }
        let result = self.gather_and_write(|state| first || state != State::Written);
        if first && lock(&self.ledger).accounts.is_empty() {
            info!("no instrumented GPU code has been loaded, so there is nothing to write");
        }
        result
    }

    fn start_periodic_writes(&'static self) {
        let Some(period) = settings::get().period else {
            return;
        };
        if self.writes_periodically.set(true) {
            return;
        }
        let thread = sys::Thread::spawn(move || {
            while !self.exiting.get() {
                std::thread::sleep(period);
                // The failure has been printed, and the next period tries again.
                let _ = self.write_period();
            }
        });
        if thread.is_none() {
            error!("cannot start a thread for GPUPGO_PERIOD");
        }
    }

    fn write_period(&'static self) -> Result<(), Error> {
        let backends = backend::started();
        let pass = self.enter()?;
        // Checked with the pass, as HSA may shut down unseen once the exit handler is done.
        if self.exiting.get() || self.dumped.get() {
            return Ok(());
        }
        let gathered = self.gather(&pass, backends);
        self.write_accounts(&pass, Write::Provisional, |state| state != State::Written)
            .and(gathered)
    }

    fn offer_environment(&self) {
        if let Some(pattern) = naming::from_environment() {
            self.offer(Source::Environment, &pattern);
        }
    }

    fn offer(&self, source: Source, pattern: &[u8]) {
        let mut ledger = lock(&self.ledger);
        if lock(&self.naming).offer(source, pattern) {
            ledger.accounts.iter_mut().for_each(Account::start_new_file);
        }
    }

    /// Finding back ends takes the loader's lock, whose holder may be waiting here: do that first.
    fn enter(&self) -> Result<Pass<'_>, Error> {
        // The holder may wait once for a GPU and twice for a file.
        let pass = self.gate.enter(settings::get().timeout.saturating_mul(4));
        pass.ok_or_else(|| error!("counts may be missing: another thread is stuck in the runtime"))
    }

    /// Not to be called with a pass: HIP may destroy an executable as its kernel ends.
    fn wait(&self) -> Result<(), Error> {
        // An overdue read holds the lock under which a back end looks for tables.
        if self.reading.is_overdue() {
            return Err(Error);
        }
        let mut waiters = backend::started().into_iter().filter_map(Backend::waiter);
        waiters.try_for_each(|waiter| self.wait_for(waiter))
    }

    pub fn wait_for(&self, waiter: Box<dyn FnOnce() + Send>) -> Result<(), Error> {
        let limit = settings::get().timeout;
        self.waiting.run(limit, waiter).map_err(|TimedOut| {
            error!("a kernel still runs after {limit:?} (GPUPGO_TIMEOUT), so its counts may be incomplete")
        })
    }

    fn read(
        &self,
        _: &Pass<'_>,
        read: impl FnOnce() -> Result<(), Error> + Send + 'static,
    ) -> Result<(), Error> {
        binaries::record();
        let limit = settings::get().timeout;
        self.reading.run(limit, read).unwrap_or_else(|TimedOut| {
            Err(error!("a GPU has not answered in {limit:?} (GPUPGO_TIMEOUT), so its latest counts are missing"))
        })
    }

    fn gather(
        &'static self,
        pass: &Pass<'_>,
        backends: Vec<&'static dyn Backend>,
    ) -> Result<(), Error> {
        if backends.is_empty() {
            return Ok(());
        }
        explain::reach(Progress::GpuStarted);
        self.read(pass, move || {
            let (mut result, mut listed, mut loaded) = (Ok(()), Ok(()), Vec::new());
            for backend in backends {
                let all = backend.visit_tables(&mut |table| {
                    loaded.push(table.id());
                    result = gather::loaded_table(&self.ledger, table).and(result);
                });
                listed = all.and(listed);
            }
            // A table that was missed may be back next time, with totals that have been entered.
            if listed.is_ok() {
                lock(&self.ledger).forget_all_but(loaded);
            }
            listed.and(result)
        })
    }

    fn gather_and_write(&'static self, due: impl Fn(State) -> bool) -> Result<(), Error> {
        let backends = backend::started();
        let pass = self.enter()?;
        let gathered = self.gather(&pass, backends);
        self.write_accounts(&pass, Write::Final, due).and(gathered)
    }

    /// Writes what was gathered after the exit handler wrote.
    fn write_late(&self, pass: &Pass<'_>) -> Result<(), Error> {
        if !self.exiting.get() || self.dumped.get() {
            return Ok(());
        }
        self.write_accounts(pass, Write::Final, |state| state == State::Changed)
    }

    fn write_accounts(
        &self,
        _: &Pass<'_>,
        write: Write,
        due: impl Fn(State) -> bool,
    ) -> Result<(), Error> {
        let mut ledger = lock(&self.ledger);
        let naming = lock(&self.naming).clone();
        let mut result = Ok(());
        for account in ledger
            .accounts
            .iter_mut()
            .filter(|account| due(account.state))
        {
            result = output::write(account, &naming, write).and(result);
        }
        result
    }
}
