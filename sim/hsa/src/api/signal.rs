//! Signals. Every memory order is served by the strongest.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::arguments::{Array, Out, UserData, require, required};
use super::lifetime::system;
use crate::agent::AgentId;
use crate::handlers::Handler;
use crate::os;
use crate::signal::{Condition, Signal, wait_at_most};
use crate::status::{Error, Status};

/// For functions that have no status to return.
fn live(handle: u64) -> Arc<Signal> {
    Signal::find(handle)
        .unwrap_or_else(|_| os::abort(format_args!("{handle:#x} is not a live signal")))
}

pub extern "C" fn create(value: i64, _count: u32, _consumers: usize, out: Out<u64>) -> Status {
    system()?;
    out.set_with(|| Ok(Signal::create(value).handle()))
}

pub extern "C" fn create_with_attributes(
    value: i64,
    count: u32,
    consumers: usize,
    _attributes: u64,
    out: Out<u64>,
) -> Status {
    create(value, count, consumers, out)
}

pub extern "C" fn destroy(signal: u64) -> Status {
    system()?;
    require(signal != 0)?;
    Signal::destroy(signal)
}

pub extern "C" fn value_pointer(signal: u64, out: Out<*mut i64>) -> Status {
    system()?;
    out.set(Signal::find(signal)?.value.as_ptr())
}

pub extern "C" fn load(signal: u64) -> i64 {
    live(signal).load()
}

pub extern "C" fn store(signal: u64, value: i64) {
    live(signal).store(value);
}

pub extern "C" fn silent_store(signal: u64, value: i64) {
    live(signal).value.store(value, SeqCst);
}

macro_rules! updates {
    ($($name:ident = $method:ident),*) => {$(
        pub extern "C" fn $name(signal: u64, operand: i64) -> i64 {
            live(signal).update(|value| value.$method(operand, SeqCst))
        }
    )*};
}

updates!(
    add = fetch_add,
    subtract = fetch_sub,
    and = fetch_and,
    or = fetch_or,
    xor = fetch_xor,
    exchange = swap
);

pub extern "C" fn cas(signal: u64, expected: i64, new: i64) -> i64 {
    live(signal).update(|value| {
        value
            .compare_exchange(expected, new, SeqCst, SeqCst)
            .unwrap_or_else(|old| old)
    })
}

/// It sleeps even when asked to spin: the simulated GPU needs the core.
pub extern "C" fn wait(signal: u64, condition: u32, operand: i64, timeout: u64) -> i64 {
    let signal = live(signal);
    let mut value = signal.load();
    if let Ok(condition) = Condition::new(condition, operand) {
        wait_at_most(Duration::from_nanos(timeout), [&*signal], || {
            value = signal.load();
            condition.holds(value)
        });
    }
    value
}

/// One signal of a wait for several, with its place in the caller's arrays.
struct Awaited {
    index: u32,
    signal: Arc<Signal>,
    condition: Condition,
}

impl Awaited {
    /// Skips null and invalid signals.
    ///
    /// # Safety
    ///
    /// `count` must be the length of each array.
    unsafe fn list(
        count: u32,
        signals: Array<u64>,
        conditions: Array<u32>,
        operands: Array<i64>,
    ) -> Vec<Self> {
        let entry = |index: u32| -> Result<Self, Error> {
            // SAFETY: passed on to the caller.
            let (signals, conditions, operands) = unsafe {
                (
                    signals.get(count)?,
                    conditions.get(count)?,
                    operands.get(count)?,
                )
            };
            let at = index as usize;
            let condition = Condition::new(conditions[at], operands[at])?;
            Ok(Self {
                index,
                signal: Signal::find(signals[at])?,
                condition,
            })
        };
        (0..count).flat_map(entry).collect()
    }

    fn satisfying_value(&self) -> Option<i64> {
        Some(self.signal.load()).filter(|&value| self.condition.holds(value))
    }
}

pub extern "C" fn wait_any(
    count: u32,
    signals: Array<u64>,
    conditions: Array<u32>,
    operands: Array<i64>,
    timeout: u64,
    _hint: u32,
    value: Out<i64>,
) -> u32 {
    // SAFETY: `count` is the length of each array.
    let awaited = unsafe { Awaited::list(count, signals, conditions, operands) };
    let mut found = None;
    wait_at_most(
        Duration::from_nanos(timeout),
        awaited.iter().map(|one| &*one.signal),
        || {
            found = awaited
                .iter()
                .find_map(|one| Some((one.index, one.satisfying_value()?)));
            found.is_some() || awaited.is_empty()
        },
    );
    found.map_or(u32::MAX, |(index, satisfying)| {
        value.offer(satisfying);
        index
    })
}

pub extern "C" fn async_handler(
    signal: u64,
    condition: u32,
    operand: i64,
    handler: Option<extern "C" fn(i64, UserData) -> bool>,
    data: UserData,
) -> Status {
    let (system, handler) = (system()?, required(handler)?);
    system.handlers.add(Handler {
        signal: Signal::find(signal)?,
        condition: Condition::new(condition, operand)?,
        call: Box::new(move |value| handler(value, data)),
    });
    Ok(())
}

pub extern "C" fn async_function(
    function: Option<extern "C" fn(UserData)>,
    data: UserData,
) -> Status {
    let (system, function) = (system()?, required(function)?);
    let call = Box::new(move |_| {
        function(data);
        false
    });
    system.handlers.add(Handler {
        signal: Arc::default(),
        condition: Condition::Equal(0),
        call,
    });
    Ok(())
}

pub extern "C" fn get_copy_time(signal: u64, out: Out<[u64; 2]>) -> Status {
    system()?;
    out.set(Signal::find(signal)?.times())
}

pub extern "C" fn get_dispatch_time(agent: AgentId, signal: u64, out: Out<[u64; 2]>) -> Status {
    system()?.gpu(agent)?;
    get_copy_time(signal, out)
}
