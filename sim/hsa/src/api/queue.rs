//! Queues. Every memory order is served by the strongest.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::arguments::{Out, UserData, Value, require};
use super::lifetime::system;
use crate::agent::{AgentId, COMPUTE_UNITS, MAX_QUEUE_SIZE, MIN_QUEUE_SIZE};
use crate::attribute::{UNKNOWN, value};
use crate::status::{Error, Status};
use crate::system::queue::{COOPERATIVE, Descriptor, ErrorCallback, Queue};

pub extern "C" fn create(
    agent: AgentId,
    size: u32,
    kind: u32,
    callback: Option<extern "C" fn(Status, u64, UserData)>,
    data: UserData,
    _private_segment_size: u32,
    _group_segment_size: u32,
    out: Out<u64>,
) -> Status {
    let system = system()?;
    require(size.is_power_of_two() && size <= MAX_QUEUE_SIZE && kind <= COOPERATIVE)?;
    let gpu = system
        .agent(agent)?
        .ok_or(Error::INVALID_QUEUE_CREATION)?
        .clone();
    let on_error = callback.map(|callback| -> ErrorCallback {
        Box::new(move |status, queue| callback(Err(status), queue, data))
    });
    out.set_with(|| {
        let queue = Queue::start(
            Arc::clone(&system),
            gpu,
            kind,
            size.max(MIN_QUEUE_SIZE),
            on_error,
        );
        system
            .queues
            .lock()
            .insert(queue.handle(), Arc::clone(&queue));
        Ok(queue.handle())
    })
}

pub extern "C" fn inactivate(queue: u64) -> Status {
    let system = system()?;
    require(queue != 0)?;
    system.queue(queue)?.stop(&system);
    Ok(())
}

pub extern "C" fn destroy(queue: u64) -> Status {
    inactivate(queue)?;
    system()?.queues.lock().remove(&queue);
    Ok(())
}

pub extern "C" fn get_info(queue: u64, attribute: u32, out: Value) -> Status {
    let queue = system()?.queue(queue)?;
    out.set(match attribute {
        0 => value(queue.gpu.id.handle()), // AGENT
        1 => value(queue.handle()),        // DOORBELL_ID: any number that is the queue's own
        _ => UNKNOWN,
    })
}

/// Masks have no effect, so every compute unit is always on.
pub extern "C" fn get_compute_unit_mask(queue: u64, bits: u32, out: Value) -> Status {
    system()?.queue(queue)?;
    require(bits != 0 && bits.is_multiple_of(32))?;
    let mut mask = value((1u32 << COMPUTE_UNITS) - 1)?;
    mask.resize(bits as usize / 8, 0);
    out.set(Ok(mask))
}

pub extern "C" fn load_read_index(queue: &Descriptor) -> u64 {
    queue.read_index.load(SeqCst)
}

pub extern "C" fn store_read_index(queue: &Descriptor, index: u64) {
    queue.read_index.store(index, SeqCst);
}

pub extern "C" fn load_write_index(queue: &Descriptor) -> u64 {
    queue.write_index.load(SeqCst)
}

pub extern "C" fn store_write_index(queue: &Descriptor, index: u64) {
    queue.write_index.store(index, SeqCst);
}

pub extern "C" fn add_write_index(queue: &Descriptor, count: u64) -> u64 {
    queue.write_index.fetch_add(count, SeqCst)
}

pub extern "C" fn cas_write_index(queue: &Descriptor, expected: u64, new: u64) -> u64 {
    queue
        .write_index
        .compare_exchange(expected, new, SeqCst, SeqCst)
        .unwrap_or_else(|old| old)
}
