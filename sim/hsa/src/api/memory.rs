//! Pools, allocations and pinned memory.

use std::sync::atomic::Ordering::SeqCst;

use super::arguments::{Array, Out, UserData, Value, Visitor, require, required};
use super::lifetime::system;
use crate::agent::{AgentId, AgentSet};
use crate::pool::{Pool, PoolKind};
use crate::status::{Error, Status};
use crate::system::System;

pub extern "C" fn iterate_pools(agent: AgentId, visit: Visitor<u64>, data: UserData) -> Status {
    system()?.agent(agent)?;
    let visit = required(visit)?;
    Pool::all_of(agent)
        .into_iter()
        .try_for_each(|pool| visit(pool.handle(), data))
}

/// Unlike its pools, a GPU's regions include the host's.
pub extern "C" fn iterate_regions(agent: AgentId, visit: Visitor<u64>, data: UserData) -> Status {
    iterate_pools(agent, visit, data)?;
    if agent == AgentId::CPU {
        Ok(())
    } else {
        iterate_pools(AgentId::CPU, visit, data)
    }
}

pub extern "C" fn pool_get_info(pool: u64, attribute: u32, out: Value) -> Status {
    let system = system()?;
    let pool = system.pool(pool)?;
    let lds_size = system
        .agent(pool.owner)?
        .map_or(0, |gpu| gpu.processor.lds_size());
    out.set(pool.info(attribute, lds_size))
}

pub extern "C" fn agent_pool_get_info(
    agent: AgentId,
    pool: u64,
    attribute: u32,
    out: Value,
) -> Status {
    let system = system()?;
    system.agent(agent)?;
    out.set(system.pool(pool)?.info_for(agent, attribute))
}

pub extern "C" fn pool_allocate(pool: u64, size: u64, _flags: u32, out: Out<u64>) -> Status {
    let system = system()?;
    out.set_with(|| Ok(system.memory.allocate(system.pool(pool)?, size)?.start))
}

/// Unlike a pool's, a region's host memory is open to every GPU.
pub extern "C" fn region_allocate(region: u64, size: u64, out: Out<u64>) -> Status {
    let system = system()?;
    out.set_with(|| {
        let allocation = system.memory.allocate(system.pool(region)?, size)?;
        if allocation.pool.is_host() {
            allocation.allow(system.agents().collect());
        }
        Ok(allocation.start)
    })
}

pub extern "C" fn free(address: u64) -> Status {
    let system = system()?;
    if address == 0 {
        Ok(())
    } else {
        system.memory.free(address)
    }
}

fn agent_set(system: &System, agents: &[AgentId]) -> Result<AgentSet, Error> {
    agents
        .iter()
        .map(|&agent| system.agent(agent).and(Ok(agent)))
        .collect()
}

pub extern "C" fn allow_access(
    count: u32,
    agents: Array<AgentId>,
    flags: usize,
    address: u64,
) -> Status {
    let system = system()?;
    require(count != 0 && flags == 0 && address != 0)?;
    // SAFETY: `count` is the length of `agents`.
    let agents = agent_set(&system, unsafe { agents.get(count) }?)?;
    system
        .memory
        .find(address)
        .ok_or(Error::GENERIC)?
        .allow(agents);
    Ok(())
}

pub extern "C" fn lock(
    start: u64,
    size: u64,
    agents: Array<AgentId>,
    count: u32,
    out: Out<u64>,
) -> Status {
    let pool = Pool {
        owner: AgentId::CPU,
        kind: PoolKind::Coarse,
    };
    lock_to_pool(start, size, agents, count, pool.handle(), 0, out)
}

pub extern "C" fn lock_to_pool(
    start: u64,
    size: u64,
    agents: Array<AgentId>,
    count: u32,
    pool: u64,
    flags: u32,
    out: Out<u64>,
) -> Status {
    let system = system()?;
    require(start != 0 && size != 0 && flags == 0)?;
    let pool = Some(system.pool(pool)?)
        .filter(|pool| pool.is_host())
        .ok_or(Error::INVALID_POOL)?;
    // SAFETY: `count` is the length of `agents`.
    let users = match unsafe { agents.get(count) }? {
        [] => system.agents().collect(),
        agents => agent_set(&system, agents)?,
    };
    if system
        .memory
        .find(start)
        .is_some_and(|allocation| !allocation.pool.is_host())
    {
        return Err(Error::GENERIC);
    }
    // SAFETY: the caller keeps locked memory mapped while GPUs use it.
    out.set_with(|| unsafe { system.memory.pin(start, size, pool, users) }.and(Ok(start)))
}

pub extern "C" fn unlock(start: u64) -> Status {
    system()?.memory.unpin(start);
    Ok(())
}

/// `hsa_amd_pointer_info_t`.
#[derive(Default, zerocopy::IntoBytes, zerocopy::Immutable)]
#[repr(C)]
struct PointerInfo {
    size: u32,
    kind: u32,
    agent_base: u64,
    host_base: u64,
    len: u64,
    user_data: u64,
    owner: u64,
    global_flags: u32,
    padding: u32,
}

pub unsafe extern "C" fn pointer_info(
    address: u64,
    out: *mut u32,
    allocate: Option<extern "C" fn(usize) -> *mut AgentId>,
    user_count: Out<u32>,
    users: Out<*mut AgentId>,
) -> Status {
    const ALLOCATED: u32 = 1;
    const LOCKED: u32 = 2;
    let system = system()?;
    require(address != 0 && !out.is_null())?;
    // SAFETY: the caller's structure starts with its size.
    let size = unsafe { out.read() }.min(size_of::<PointerInfo>() as u32);
    require(size != 0)?;

    let allocation = system.memory.find(address);
    let mut info = allocation
        .as_ref()
        .map_or_else(PointerInfo::default, |allocation| PointerInfo {
            kind: if allocation.is_pinned() {
                LOCKED
            } else {
                ALLOCATED
            },
            agent_base: allocation.start,
            host_base: allocation.start,
            len: allocation.len,
            user_data: allocation.user_data.load(SeqCst),
            owner: allocation.pool.owner.handle(),
            global_flags: allocation.pool.global_flags(),
            ..PointerInfo::default()
        });
    info.size = size;
    let bytes = zerocopy::IntoBytes::as_bytes(&info);
    // SAFETY: `size` fits both structures.
    unsafe { out.cast::<u8>().copy_from(bytes.as_ptr(), size as usize) };

    if let (Some(allocation), Some(allocate)) = (allocation, allocate)
        && !user_count.is_null()
        && !users.is_null()
    {
        let gpus = system.gpus.iter().map(|gpu| gpu.id);
        let gpus: Vec<_> = gpus
            .filter(|&gpu| allocation.users().contains(gpu))
            .collect();
        let list = allocate(size_of_val(&gpus[..]));
        if list.is_null() {
            return Err(Error::OUT_OF_RESOURCES);
        }
        // SAFETY: the caller's allocator just made room for the list.
        unsafe { list.copy_from(gpus.as_ptr(), gpus.len()) };
        user_count.offer(gpus.len() as u32);
        users.offer(list);
    }
    Ok(())
}

pub extern "C" fn set_user_data(address: u64, user_data: u64) -> Status {
    required(system()?.memory.find(address))?
        .user_data
        .store(user_data, SeqCst);
    Ok(())
}
