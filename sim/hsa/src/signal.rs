//! Signals, and sleeping until one changes.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Condvar};
use std::time::{Duration, Instant};

use crate::lock::Mutex;
use crate::os;
use crate::status::{Error, Status};

/// A plain store to a signal's value wakes nobody, so sleepers also look, ever less often.
const FIRST_NAP: Duration = Duration::from_millis(1);
const LONGEST_NAP: Duration = Duration::from_millis(50);

const USER: i64 = 1;
const DOORBELL: i64 = -1;

/// Not part of the system: a thread may still be waiting when HSA shuts down.
static PUBLISHED: Mutex<BTreeMap<u64, Arc<Signal>>> = Mutex::new(BTreeMap::new());
static SLEEPERS: Mutex<Vec<Arc<Sleeper>>> = Mutex::new(Vec::new());

/// `amd_signal_t`, which kernels use directly. Its address is its handle.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Signal {
    kind: AtomicI64,
    pub value: AtomicI64,
    /// If this points somewhere, a kernel writes there and interrupts after it changes the value.
    mailbox_address: AtomicU64,
    event_id: AtomicU64,
    start_time: AtomicU64,
    end_time: AtomicU64,
    queue: AtomicU64,
    mailbox: AtomicU64,
}

impl Signal {
    /// A signal that the program and its kernels can name, until it is destroyed.
    pub fn create(value: i64) -> Arc<Self> {
        Self::publish(USER, value)
    }

    /// A queue's doorbell, which only ever rises.
    pub fn create_doorbell() -> Arc<Self> {
        Self::publish(DOORBELL, -1)
    }

    fn publish(kind: i64, value: i64) -> Arc<Self> {
        let signal = Arc::new(Self {
            kind: kind.into(),
            value: value.into(),
            ..Self::default()
        });
        signal
            .mailbox_address
            .store(signal.mailbox.as_ptr() as u64, SeqCst);
        PUBLISHED
            .lock()
            .insert(signal.handle(), Arc::clone(&signal));
        signal
    }

    pub fn destroy(handle: u64) -> Status {
        PUBLISHED
            .lock()
            .remove(&handle)
            .map(drop)
            .ok_or(Error::INVALID_SIGNAL)
    }

    pub fn find(handle: u64) -> Result<Arc<Self>, Error> {
        PUBLISHED
            .lock()
            .get(&handle)
            .cloned()
            .ok_or(Error::INVALID_SIGNAL)
    }

    /// The signal whose bytes hold `address`.
    pub fn at(address: u64) -> Option<Arc<Self>> {
        Self::find(address & !(align_of::<Self>() as u64 - 1)).ok()
    }

    pub fn handle(&self) -> u64 {
        std::ptr::from_ref(self) as u64
    }

    pub fn load(&self) -> i64 {
        self.value.load(SeqCst)
    }

    pub fn store(&self, value: i64) {
        self.update(|cell| match self.kind.load(SeqCst) {
            DOORBELL => cell.fetch_max(value, SeqCst),
            _ => cell.swap(value, SeqCst),
        });
    }

    pub fn add(&self, step: i64) {
        self.update(|cell| cell.fetch_add(step, SeqCst));
    }

    /// Changes the value, and wakes those who wait for it.
    pub fn update(&self, change: impl FnOnce(&AtomicI64) -> i64) -> i64 {
        let old = change(&self.value);
        wake(|sleeper| sleeper.signals.contains(&self.handle()));
        old
    }

    /// Marks the end of work that began at `start_time`.
    pub fn complete(&self, start_time: u64) {
        self.start_time.store(start_time, SeqCst);
        self.end_time.store(os::now(), SeqCst);
        self.add(-1);
    }

    /// When the last completed work began and ended.
    pub fn times(&self) -> [u64; 2] {
        [self.start_time.load(SeqCst), self.end_time.load(SeqCst)]
    }
}

/// `hsa_signal_condition_t` with its operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Equal(i64),
    NotEqual(i64),
    Less(i64),
    AtLeast(i64),
}

impl Condition {
    pub fn new(code: u32, operand: i64) -> Result<Self, Error> {
        let conditions = [Self::Equal, Self::NotEqual, Self::Less, Self::AtLeast];
        Ok(conditions
            .get(code as usize)
            .ok_or(Error::INVALID_ARGUMENT)?(operand))
    }

    pub fn holds(self, value: i64) -> bool {
        match self {
            Self::Equal(operand) => value == operand,
            Self::NotEqual(operand) => value != operand,
            Self::Less(operand) => value < operand,
            Self::AtLeast(operand) => value >= operand,
        }
    }
}

struct Sleeper {
    signals: Vec<u64>,
    woken: Mutex<bool>,
    alarm: Condvar,
}

fn wake(concerns: impl Fn(&Sleeper) -> bool) {
    let woken: Vec<_> = SLEEPERS
        .lock()
        .iter()
        .filter(|s| concerns(s))
        .cloned()
        .collect();
    for sleeper in woken {
        if !std::mem::replace(&mut *sleeper.woken.lock(), true) {
            sleeper.alarm.notify_one();
        }
    }
}

/// Has every sleeper look again, after a kernel changed some signal.
pub fn wake_all() {
    wake(|_| true);
}

/// Sleeps until `ready`, which depends on `signals`, is true or the time is up.
pub fn wait_at_most<'a>(
    timeout: Duration,
    signals: impl IntoIterator<Item = &'a Signal>,
    mut ready: impl FnMut() -> bool,
) {
    if ready() {
        return;
    }
    let sleeper = Arc::new(Sleeper {
        signals: signals.into_iter().map(Signal::handle).collect(),
        woken: Mutex::new(false),
        alarm: Condvar::new(),
    });
    SLEEPERS.lock().push(Arc::clone(&sleeper));
    let (start, mut nap) = (Instant::now(), FIRST_NAP);
    while !ready() {
        let Some(left) = timeout.checked_sub(start.elapsed()) else {
            break;
        };
        let woken = sleeper.woken.lock();
        if let Ok((mut woken, _)) = sleeper
            .alarm
            .wait_timeout_while(woken, nap.min(left), |w| !*w)
        {
            *woken = false;
        }
        nap = LONGEST_NAP.min(nap * 2);
    }
    SLEEPERS
        .lock()
        .retain(|other| !Arc::ptr_eq(other, &sleeper));
}

/// Sleeps until `ready`, which depends on `signals`, is true.
pub fn wait<'a>(signals: impl IntoIterator<Item = &'a Signal>, ready: impl FnMut() -> bool) {
    wait_at_most(Duration::MAX, signals, ready);
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;
    use std::thread;

    use super::*;

    #[test]
    fn the_layout_is_amd_signal_t() {
        assert_eq!(size_of::<Signal>(), 64);
        assert_eq!(offset_of!(Signal, value), 8);
        assert_eq!(offset_of!(Signal, mailbox_address), 16);
        assert_eq!(offset_of!(Signal, start_time), 32);
    }

    #[test]
    fn a_wait_sees_a_store_that_wakes_nobody() {
        let signal = Signal::create(1);
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(Duration::from_millis(5));
                signal.value.store(0, SeqCst);
            });
            wait([&*signal], || signal.load() == 0);
            assert_eq!(signal.load(), 0);
        });
    }

    #[test]
    fn a_wait_gives_up_no_sooner_than_its_timeout() {
        let (start, timeout) = (Instant::now(), Duration::from_millis(5));
        wait_at_most(timeout, [], || false);
        assert!(start.elapsed() >= timeout);
    }

    #[test]
    fn a_doorbell_ignores_a_late_lower_ring() {
        let doorbell = Signal::create_doorbell();
        doorbell.store(7);
        doorbell.store(6);
        assert_eq!(doorbell.load(), 7);
    }

    #[test]
    fn a_destroyed_signal_is_unknown() {
        let signal = Signal::create(0);
        assert!(Signal::at(signal.handle() + 8).is_some());
        assert_eq!(Signal::destroy(signal.handle()), Ok(()));
        assert_eq!(Signal::destroy(signal.handle()), Err(Error::INVALID_SIGNAL));
    }
}
