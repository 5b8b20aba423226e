//! Carries out the [plan](super::plan)'s steps, on this process's GPUs and files.

use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use gpupgo_format::module::Memory;

use super::background::Background;
use super::plan::{Event, Read, State, Step, Wait};
use crate::files::naming::{self, Naming, Source};
use crate::files::{binaries, claims, host, output, unfinished};
use crate::gpu::{self, Backend, Manner, Tables, Waiter, gather};
use crate::ledger::{Commit, Due, Ledger, TableId};
use crate::os::bounded::{Failure, Runner};
use crate::os::log::{self, error};
use crate::os::timed_lock::{Held, TimedLock};
use crate::os::{Error, lock, settings, sys};

pub const BRIEF_WAIT: Duration = Duration::from_secs(1);

static PROCESS: AtomicPtr<Process> = AtomicPtr::new(std::ptr::null_mut());

/// It follows a `fork`, but not a `vfork`, whose child shares our memory.
static PID: AtomicU32 = AtomicU32::new(0);

/// Calls `call` on this process's state, and stops any panic.
///
/// There is no call inside another, nor in a child whose parent had started a GPU library: the
/// child has none of its threads, and the counts are the parent's to write.
pub fn with(call: impl FnOnce(&'static Process) -> Result<(), Error>) -> Result<(), Error> {
    static START: Once = Once::new();
    let attempt = || {
        START.call_once(|| {
            PID.store(std::process::id(), SeqCst);
            Process::install(None);
            sys::at_fork(before_fork, in_child);
        });
        let process = current().filter(|process| !process.lock.is_mine());
        process.map_or(Ok(()), call)
    };
    catch_unwind(AssertUnwindSafe(attempt)).unwrap_or(Err(Error))
}

/// Whether the runtime's memory is the calling process's own.
pub fn is_this_one() -> bool {
    PID.load(SeqCst) == std::process::id()
}

fn installed() -> Option<&'static Process> {
    // SAFETY: it is null, or was leaked by `install`.
    unsafe { PROCESS.load(SeqCst).as_ref() }
}

pub(super) fn current() -> Option<&'static Process> {
    installed().filter(|process| process.pid == std::process::id())
}

extern "C" fn before_fork() {
    let _errno = sys::KeptErrno::new();
    let _ = with(|process| {
        let may_count = gpu::started().is_empty();
        process.child_may_count.store(may_count, SeqCst);
        claims::share();
        Ok(())
    });
}

extern "C" fn in_child() {
    let _errno = sys::KeptErrno::new();
    PID.store(std::process::id(), SeqCst);
    unfinished::pass_to_child(host::start_from_zero());
    // The flag stays, as other threads of the parent may be forking too.
    if let Some(parent) = installed().filter(|parent| parent.child_may_count.load(SeqCst)) {
        Process::install(Some(parent));
    }
}

/// A hook's call that may free tables, until it has been dealt with.
#[derive(Default)]
struct Going<'a> {
    tables: Option<Tables>,
    call: Option<&'a mut dyn FnMut() -> Gone>,
}

/// What the call has freed.
pub enum Gone {
    Nothing,
    ThoseRead,
    Images(RangeInclusive<u64>),
}

#[derive(Default)]
pub struct Process {
    pid: u32,
    /// Keeps the state from before a fork reachable, for leak checkers.
    _parent: Option<&'static Self>,
    state: Mutex<State>,
    /// Lets one thread at a time read the GPUs, unload from them or write files.
    pub(super) lock: TimedLock,
    pub(super) ledger: Mutex<Ledger>,
    naming: Mutex<Naming>,
    waiting: Runner,
    waiting_briefly: Runner,
    reading: Runner,
    pub(super) background: Background,
    /// A signal is ending the process, so the program need launch nothing more.
    pub(super) stops_hip: AtomicBool,
    /// For how long that signal has been put off.
    pub(super) delay_ms: AtomicU32,
    child_may_count: AtomicBool,
}

impl Process {
    fn install(parent: Option<&'static Self>) {
        // The parent's locks may be held by threads that the child does not have.
        let naming = parent.and_then(|parent| Some(parent.naming.try_lock().ok()?.clone()));
        let process = Box::leak(Box::new(Self {
            pid: std::process::id(),
            _parent: parent,
            naming: naming.unwrap_or_default().into(),
            waiting_briefly: Runner::strict(),
            ..Self::default()
        }));
        process.offer_environment();
        PROCESS.store(process, SeqCst);
    }

    /// From now on there may be GPU counts, which any ending must save.
    pub fn expect_counts(&'static self) {
        unfinished::open(|| lock(&self.naming).expand_quietly());
        self.start_background();
    }

    fn start_background(&'static self) {
        self.background.start(move |event| {
            if self.stops_hip.load(SeqCst) {
                gpu::hip::stop_callers();
            }
            // A failure has been printed, and the next event tries again.
            let _ = with(|_| self.happen(event));
        });
    }

    /// A module with GPU code was constructed, with `path` on its command line.
    pub fn register(&'static self, source: Source, path: Option<&[u8]>) -> Result<(), Error> {
        // LLVM reads the environment anew for each library.
        self.offer_environment();
        if let Some(path) = path.filter(|path| !path.is_empty()) {
            self.offer(source, path);
        }
        if settings::get().period.is_some() {
            self.start_background();
        }
        self.happen(Event::Constructed)
    }

    pub fn add_table(
        &'static self,
        target: &[u8],
        at: u64,
        memory: &dyn Memory,
    ) -> Result<(), Error> {
        gather::own_table(&self.ledger, target, at, memory)?;
        self.expect_counts();
        self.happen(Event::TableAdded)
    }

    pub fn set_filename(&self, path: Option<&[u8]>) {
        let path = path.unwrap_or(naming::DEFAULT_NAME.as_bytes());
        self.offer(Source::Call, path);
    }

    fn offer_environment(&self) {
        if let Some(pattern) = naming::from_environment() {
            self.offer(Source::Environment, &pattern);
        }
    }

    fn offer(&self, source: Source, pattern: &[u8]) {
        let (mut ledger, mut naming) = (lock(&self.ledger), lock(&self.naming));
        if naming.offer(source, pattern) {
            ledger.start_new_files();
            if source == Source::Call {
                unfinished::follow(naming.expand_quietly());
            }
        }
    }

    pub fn happen(&'static self, event: Event) -> Result<(), Error> {
        self.carry_out(event, &mut Going::default())
    }

    /// Makes a hook's call at its step of `event`, and whatever fails. `tables` are those that it
    /// may free, unless that is all. It is skipped if a thread that we gave up on still uses them.
    pub fn happen_around(
        &'static self,
        event: Event,
        tables: Option<Tables>,
        call: &mut dyn FnMut() -> Gone,
    ) -> Result<(), Error> {
        let call = Some(call);
        let mut going = Going { tables, call };
        let result = self.carry_out(event, &mut going);
        going.call.map(|call| call());
        result
    }

    fn carry_out(&'static self, event: Event, going: &mut Going<'_>) -> Result<(), Error> {
        // Finding them takes the loader's lock, whose holder may be waiting for ours.
        let needs_none = [Event::Hooked, Event::Unloading, Event::TableAdded].contains(&event);
        let backends = if needs_none {
            Vec::new()
        } else {
            gpu::started()
        };
        // A period is planned under the lock, so that the exit cannot come in between.
        let mut held = (event == Event::Period)
            .then(|| self.acquire())
            .transpose()?;
        let steps = {
            let _undisturbed = sys::BlockedSignals::all();
            lock(&self.state).next(event)
        };
        let (mut result, mut read) = (Ok(()), Vec::new());
        for step in steps {
            match step {
                // HIP may destroy an executable as its kernel ends.
                Step::Wait(_) => held = None,
                _ if held.is_none() => held = Some(self.acquire()?),
                _ => {}
            }
            let done = match step {
                Step::Wait(wait) => self.wait(&backends, wait),
                Step::Read(manner) => self.read_all(backends.clone(), manner),
                Step::ReadGoing => {
                    let tables = going.tables.take();
                    tables.map_or(Ok(()), |tables| self.read(tables, Read::Plain, &mut read).1)
                }
                Step::Free => {
                    self.free(event, going, &read);
                    Ok(())
                }
                Step::Discard => {
                    lock(&self.ledger).reset();
                    Ok(())
                }
                Step::Store(due, commit) => self.store(due, commit),
            };
            if done.is_err() && self.is_loss(event, step) {
                unfinished::note_loss(format_args!("{}", log::last_failure()));
            }
            result = done.and(result);
        }
        result
    }

    /// Whether no later step can make up for this one's failure.
    fn is_loss(&self, event: Event, step: Step) -> bool {
        use Event::*;
        let is_last = matches!(event, Unloading | Unregistering | Exit | Finish | Ending);
        // A store also fails when it has rescued the counts.
        is_last && (!matches!(step, Step::Store(..)) || lock(&self.ledger).has_failed())
    }

    fn acquire(&self) -> Result<Held<'_>, Error> {
        // The holder may wait once for a GPU and twice for a file.
        let held = self.lock.acquire(settings::get().timeout.saturating_mul(4));
        held.ok_or_else(|| error!("counts may be missing: another thread is stuck in the runtime"))
    }

    fn wait(&self, backends: &[&'static dyn Backend], wait: Wait) -> Result<(), Error> {
        // An overdue read holds the lock under which a back end looks for tables.
        if self.reading.is_overdue() {
            return Err(Error);
        }
        let waiters = backends
            .iter()
            .filter_map(|it| it.waiter(wait == Wait::InMidRun));
        waiters.into_iter().try_for_each(|waiter| match wait {
            Wait::Briefly => (self.waiting_briefly.run(BRIEF_WAIT, waiter)).map_err(|_| {
                error!("the process ended before it saw its last kernel finish, so its counts may be incomplete")
            }),
            _ => self.wait_for(waiter),
        })
    }

    pub fn wait_for(&self, waiter: Waiter) -> Result<(), Error> {
        let limit = settings::get().timeout;
        self.waiting.run(limit, waiter).map_err(|failure| match failure {
            Failure::Panicked => panicked(),
            Failure::TimedOut => error!(
                "a kernel still runs after {limit:?} (GPUPGO_TIMEOUT), so its counts may be incomplete"
            ),
        })
    }

    fn is_waiting(&self) -> bool {
        self.waiting.is_overdue() || self.waiting_briefly.is_overdue()
    }

    fn read_all(
        &'static self,
        backends: Vec<&'static dyn Backend>,
        read: Read,
    ) -> Result<(), Error> {
        if backends.is_empty() {
            return Ok(());
        }
        let tables: Tables = Box::new(move |manner, visit| {
            let each = backends.iter().map(|it| it.visit_tables(manner, visit));
            each.fold(Ok(()), Result::and)
        });
        let mut loaded = Vec::new();
        let (is_whole, result) = self.read(tables, read, &mut loaded);
        // A table that was missed may be back next time, with totals that have been entered.
        if is_whole {
            lock(&self.ledger).forget_all_but(loaded);
        }
        result
    }

    /// Notes in `seen` each table that it meets. It says first whether it has met them all.
    fn read(
        &'static self,
        tables: Tables,
        read: Read,
        seen: &mut Vec<TableId>,
    ) -> (bool, Result<(), Error>) {
        let is_busy = read == Read::WhileBusy || self.is_waiting();
        let manner = if is_busy { Manner::Busy } else { Manner::Idle };
        let ids = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::clone(&ids);
        let limit = settings::get().timeout;
        let outcome = self.reading.run(limit, move || {
            let mut result = Ok(());
            let listed = tables(manner, &mut |table| {
                lock(&shared).push(table.id());
                let clears = read == Read::AndClear;
                result = gather::loaded_table(&self.ledger, table, clears).and(result);
            });
            (listed.is_ok(), listed.and(result))
        });
        seen.append(&mut lock(&ids));
        outcome.unwrap_or_else(|failure| {
            (false, Err(match failure {
                Failure::Panicked => panicked(),
                Failure::TimedOut => error!(
                    "a GPU has not answered in {limit:?} (GPUPGO_TIMEOUT), so its latest counts are missing"
                ),
            }))
        })
    }

    fn free(&self, event: Event, going: &mut Going<'_>, read: &[TableId]) {
        let in_use = self.reading.is_overdue() || event == Event::ShuttingDown && self.is_waiting();
        match going.call.take().filter(|_| !in_use).map(|call| call()) {
            None | Some(Gone::Nothing) => {}
            Some(Gone::ThoseRead) => lock(&self.ledger).forget(read),
            Some(Gone::Images(images)) => lock(&self.ledger).forget_images(images),
        }
    }

    fn store(&self, due: Due, commit: Commit) -> Result<(), Error> {
        let mut ledger = lock(&self.ledger);
        let naming = lock(&self.naming).clone();
        let mut accounts = ledger.accounts(due).peekable();
        if accounts.peek().is_some() {
            binaries::record();
        }
        let written = accounts.map(|account| output::write(account, &naming, commit));
        written.fold(Ok(()), Result::and)
    }
}

fn panicked() -> Error {
    error!("counts may be missing: the runtime has panicked, which is a fault in gpupgo")
}
