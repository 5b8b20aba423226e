//! Shared virtual memory, on which HIP builds managed memory.

use std::slice;

use super::arguments::{Array, Out, require};
use super::lifetime::system;
use crate::agent::{AgentId, AgentSet};
use crate::copy_engine::Transfer;
use crate::memory::managed::Topic;
use crate::signal::Signal;
use crate::status::{Error, Status};
use crate::system::System;

const GLOBAL_FLAG: u64 = 0;
const PREFETCH_LOCATION: u64 = 5;
const LAST_ADVICE: u64 = 7;
const ACCESSIBLE: u64 = 0x200;
const ACCESSIBLE_IN_PLACE: u64 = 0x201;
const NO_ACCESS: u64 = 0x202;
const ACCESS_QUERY: u64 = 0x203;

/// `hsa_amd_svm_attribute_pair_t`: an attribute and its value.
type Pair = [u64; 2];

fn agent(system: &System, handle: u64) -> Result<AgentId, Error> {
    let mut agents = system.agents();
    agents
        .find(|agent| agent.handle() == handle)
        .ok_or(Error::INVALID_AGENT)
}

/// Only as HIP 7 uses it, for managed memory.
pub extern "C" fn reserve(
    out: Out<u64>,
    len: u64,
    _hint: u64,
    alignment: u64,
    flags: u64,
) -> Status {
    const NO_REGISTER: u64 = 1;
    let system = system()?;
    require(len != 0)?;
    if flags != NO_REGISTER {
        return Err(Error::GENERIC);
    }
    out.set_with(|| system.memory.managed.reserve(len, alignment))
}

pub extern "C" fn release(start: u64) -> Status {
    system()?.memory.managed.release(start)
}

fn is_device_memory(system: &System, address: u64) -> bool {
    system
        .memory
        .find(address)
        .is_some_and(|found| !found.pool.is_host())
}

pub extern "C" fn set_attributes(start: u64, len: u64, pairs: Array<Pair>, count: u32) -> Status {
    let system = system()?;
    require(start != 0 && len != 0)?;
    let (mut advice, mut users) = (Vec::new(), AgentSet::default());
    // SAFETY: `count` is the length of `pairs`.
    for &[attribute, value] in unsafe { pairs.get(count) }? {
        advice.push(match attribute {
            ..=LAST_ADVICE if attribute != PREFETCH_LOCATION => {
                (Topic::Attribute(attribute), value)
            }
            ACCESSIBLE | ACCESSIBLE_IN_PLACE => {
                let agent = agent(&system, value)?;
                users.add(AgentSet::from_iter([agent]));
                (Topic::Access(agent), attribute)
            }
            NO_ACCESS => return Err(Error::GENERIC),
            _ => return Err(Error::INVALID_ARGUMENT),
        });
    }
    if is_device_memory(&system, start) {
        return Err(Error::GENERIC);
    }
    // SAFETY: the caller keeps the memory mapped while GPUs use it.
    unsafe { system.memory.managed.advise(start, len, &advice) }?.allow(users);
    Ok(())
}

pub unsafe extern "C" fn get_attributes(
    start: u64,
    len: u64,
    pairs: *mut Pair,
    count: usize,
) -> Status {
    const INDETERMINATE: u64 = 2;
    let system = system()?;
    require(start != 0 && len != 0 && !pairs.is_null())?;
    // A range whose pages disagree has the `mixed` value.
    let common = |topic, default: u64, mixed: u64| {
        let values = system.memory.managed.advice(start, len, topic)?.into_iter();
        let values = values.map(|value| value.unwrap_or(default));
        Ok::<_, Error>(
            values
                .reduce(|a, b| if a == b { a } else { mixed })
                .unwrap_or(default),
        )
    };
    // SAFETY: the caller passed `count` pairs.
    for [attribute, value] in unsafe { slice::from_raw_parts_mut(pairs, count) } {
        match *attribute {
            GLOBAL_FLAG => *value = common(Topic::Attribute(GLOBAL_FLAG), 0, INDETERMINATE)?,
            1..=LAST_ADVICE => *value = common(Topic::Attribute(*attribute), 0, 0)?,
            ACCESS_QUERY => {
                *attribute = match agent(&system, *value)? {
                    AgentId::CPU => ACCESSIBLE,
                    gpu => common(Topic::Access(gpu), NO_ACCESS, NO_ACCESS)?,
                }
            }
            _ => return Err(Error::INVALID_ARGUMENT),
        }
    }
    Ok(())
}

/// It moves nothing, but takes its turn among the copies.
pub extern "C" fn prefetch(
    start: u64,
    len: u64,
    to: AgentId,
    count: u32,
    dependencies: Array<u64>,
    completion: u64,
) -> Status {
    let system = system()?;
    system.agent(to)?;
    // SAFETY: `count` is the length of `dependencies`.
    let dependencies = unsafe { dependencies.get(count) }?.iter().copied();
    let transfer = Transfer {
        dependencies: dependencies.map(Signal::find).collect::<Result<_, _>>()?,
        completion: match completion {
            0 => Default::default(),
            handle => Signal::find(handle)?,
        },
        copy: Box::new(|| {}),
    };
    if !is_device_memory(&system, start) {
        let advice = (Topic::Attribute(PREFETCH_LOCATION), to.handle());
        // SAFETY: this opens the memory to no GPU.
        unsafe { system.memory.managed.advise(start, len, &[advice]) }?;
    }
    system.copy_engines.submit(to, to, transfer);
    Ok(())
}
