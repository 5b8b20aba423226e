//! The address space that GPUs share with the host: what is allocated, and who can reach it.
//!
//! Device memory has its addresses in an inaccessible mapping and its bytes in another, so the
//! host faults on a device pointer.

pub mod managed;

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use self::managed::Managed;
use crate::agent::{AgentId, AgentSet};
use crate::lock::Mutex;
use crate::pages::{self, PAGE, Pages};
use crate::pool::{CAPACITY, Pool, PoolKind};
use crate::status::{Error, Status};

/// Compilers widen aligned loads, up to this many bytes.
const WIDEST_LOAD: u64 = 64;
/// Unused addresses after device memory, so that an overrun does not land in its neighbour.
const GUARD: u64 = 2 << 20;
/// How many freed allocations a fault can name.
const REMEMBERED_FREES: usize = 256;

pub struct Allocation {
    pub start: u64,
    pub len: u64,
    pub pool: Pool,
    pub user_data: AtomicU64,
    /// The addresses that GPUs can use: a little more than was asked for.
    reach: Range<u64>,
    /// Where the bytes of `reach` are.
    host: u64,
    users: Mutex<AgentSet>,
    /// Empty if the program owns the bytes.
    pages: Vec<Pages>,
}

/// An allocation as a fault's message describes it.
#[derive(Clone)]
pub struct Extent {
    pub bytes: Range<u64>,
    pub kind: Kind,
    pub is_freed: bool,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Allocated(AgentId),
    Pinned,
    Managed,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Allocated(AgentId::CPU) => f.write_str("host memory"),
            Self::Allocated(gpu) => write!(f, "GPU {}'s memory", gpu.node() - 1),
            Self::Pinned => f.write_str("registered host memory"),
            Self::Managed => f.write_str("managed memory"),
        }
    }
}

impl Allocation {
    /// The program's own bytes, which no GPU reaches yet.
    ///
    /// # Safety
    ///
    /// They must stay mapped while GPUs use them.
    pub unsafe fn managed(start: u64, len: u64) -> Arc<Self> {
        let reach = start / WIDEST_LOAD * WIDEST_LOAD..(start + len).next_multiple_of(WIDEST_LOAD);
        let pool = Pool {
            owner: AgentId::CPU,
            kind: PoolKind::Fine,
        };
        Self::borrowed(start, len, reach, pool, AgentSet::default())
    }

    fn borrowed(start: u64, len: u64, reach: Range<u64>, pool: Pool, users: AgentSet) -> Arc<Self> {
        Arc::new(Self {
            start,
            len,
            pool,
            user_data: AtomicU64::new(0),
            host: reach.start,
            reach,
            users: Mutex::new(users),
            pages: Vec::new(),
        })
    }

    fn extent(&self, kind: Kind, is_freed: bool) -> Extent {
        Extent {
            bytes: self.start..self.start + self.len,
            kind,
            is_freed,
        }
    }

    pub fn is_pinned(&self) -> bool {
        self.pages.is_empty()
    }

    pub fn users(&self) -> AgentSet {
        *self.users.lock()
    }

    pub fn allow(&self, agents: AgentSet) {
        self.users.lock().add(agents);
    }

    /// The device addresses that GPUs can use, and the host address of the first.
    pub fn mapping(&self) -> (Range<u64>, u64) {
        (self.reach.clone(), self.host)
    }

    pub fn span(self: &Arc<Self>, address: u64, len: u64) -> Option<Span> {
        let inside = self.reach.start <= address && address.checked_add(len)? <= self.reach.end;
        inside.then(|| Span {
            host: self.host + (address - self.reach.start),
            len,
            _allocation: Some(Arc::clone(self)),
        })
    }
}

/// Bytes that stay valid while this lives. Kernels may be using them, so there is no slice.
pub struct Span {
    host: u64,
    len: u64,
    _allocation: Option<Arc<Allocation>>,
}

impl Span {
    /// # Safety
    ///
    /// The bytes must outlive the span, and be writable if it is written.
    pub unsafe fn of_host(host: u64, len: u64) -> Self {
        Self {
            host,
            len,
            _allocation: None,
        }
    }

    pub fn copy_from(&self, source: &Self) {
        assert_eq!(self.len, source.len);
        // SAFETY: both spans are valid for their length.
        unsafe {
            ptr::copy(
                source.host as *const u8,
                self.host as *mut u8,
                self.len as usize,
            )
        };
    }

    pub fn write(&self, bytes: &[u8]) {
        // SAFETY: the slice outlives this call, which only reads it.
        self.copy_from(&unsafe { Self::of_host(bytes.as_ptr() as u64, bytes.len() as u64) });
    }

    pub fn fill(&self, word: u32) {
        for index in 0..self.len as usize / 4 {
            // SAFETY: the word lies within the span.
            unsafe { (self.host as *mut u32).add(index).write_unaligned(word) };
        }
    }
}

#[derive(Default)]
pub struct Memory {
    allocated: Mutex<BTreeMap<u64, Arc<Allocation>>>,
    /// Pins may overlap and repeat.
    pinned: Mutex<Vec<Arc<Allocation>>>,
    pub managed: Managed,
    used: Mutex<BTreeMap<AgentId, u64>>,
    /// The newest is first.
    freed: Mutex<VecDeque<Extent>>,
}

impl Memory {
    /// Allocates memory that only the pool's owner can reach at first.
    pub fn allocate(&self, pool: Pool, len: u64) -> Result<Arc<Allocation>, Error> {
        if len == 0 {
            return Err(Error::INVALID_ARGUMENT);
        }
        if pool.kind == PoolKind::Lds || len > CAPACITY {
            return Err(Error::INVALID_ALLOCATION);
        }
        let size = len.next_multiple_of(PAGE);
        let mut used = self.used.lock();
        let used = used.entry(pool.owner).or_default();
        if size > CAPACITY - *used {
            return Err(Error::OUT_OF_RESOURCES);
        }
        let pages = if pool.is_host() {
            vec![Pages::zeroed(size)]
        } else {
            vec![Pages::reserved(size + GUARD), Pages::garbage(size)]
        };
        let pages: Result<Vec<_>, _> = pages.into_iter().collect();
        let pages = pages.map_err(|_| Error::OUT_OF_RESOURCES)?;
        *used += size;

        let start = pages[0].start();
        let allocation = Arc::new(Allocation {
            start,
            len,
            pool,
            user_data: AtomicU64::new(0),
            reach: start..start + len.next_multiple_of(WIDEST_LOAD),
            host: pages[pages.len() - 1].start(),
            users: Mutex::new(AgentSet::from_iter([pool.owner])),
            pages,
        });
        self.allocated.lock().insert(start, Arc::clone(&allocation));
        Ok(allocation)
    }

    pub fn free(&self, start: u64) -> Status {
        let allocation = self
            .allocated
            .lock()
            .remove(&start)
            .ok_or(Error::INVALID_ALLOCATION)?;
        let mut used = self.used.lock();
        *used.entry(allocation.pool.owner).or_default() -= allocation.len.next_multiple_of(PAGE);
        let mut freed = self.freed.lock();
        freed.push_front(allocation.extent(Kind::Allocated(allocation.pool.owner), true));
        freed.truncate(REMEMBERED_FREES);
        Ok(())
    }

    pub fn available(&self, agent: AgentId) -> u64 {
        CAPACITY - self.used.lock().get(&agent).unwrap_or(&0)
    }

    /// Lets `users` reach the pages of the program's own memory, at the same addresses.
    ///
    /// # Safety
    ///
    /// The memory must stay mapped while GPUs use it.
    pub unsafe fn pin(&self, start: u64, len: u64, pool: Pool, users: AgentSet) -> Status {
        let reach = pages::around(start, len).ok_or(Error::INVALID_ARGUMENT)?;
        if !pages::are_mapped(&reach) {
            return Err(Error::GENERIC);
        }
        let pin = Allocation::borrowed(start, len, reach, pool, users);
        self.pinned.lock().push(pin);
        Ok(())
    }

    /// Pins of one address cannot be told apart, so all that they cover stays until the last goes.
    pub fn unpin(&self, start: u64) {
        let mut pinned = self.pinned.lock();
        let pins = pinned
            .iter()
            .enumerate()
            .filter(|(_, pin)| pin.start == start);
        let Some((shortest, _)) = pins.min_by_key(|(_, pin)| pin.len) else {
            return;
        };
        let users = pinned.remove(shortest).users();
        pinned
            .iter()
            .filter(|pin| pin.start == start)
            .for_each(|pin| pin.allow(users));
    }

    /// The allocation or pin that was asked to hold `address`.
    pub fn find(&self, address: u64) -> Option<Arc<Allocation>> {
        self.search(address, |found| {
            (found.start..found.start + found.len).contains(&address)
        })
    }

    /// The allocation through which `agent` reaches all of `address..address + len`.
    pub fn reachable(&self, agent: AgentId, address: u64, len: u64) -> Option<Arc<Allocation>> {
        let end = address.checked_add(len)?;
        let suits = |found: &Allocation| {
            found.reach.start <= address && end <= found.reach.end && found.users().contains(agent)
        };
        self.search(address, suits)
            .or_else(|| self.managed.search(suits))
    }

    /// The allocation nearest to `address`. A freed one counts only if it held the address and no live one does.
    pub fn nearest(&self, address: u64) -> Option<Extent> {
        let mut extents = Vec::new();
        let allocated =
            |found: &Arc<Allocation>| found.extent(Kind::Allocated(found.pool.owner), false);
        extents.extend(self.allocated.lock().values().map(allocated));
        extents.extend(
            self.pinned
                .lock()
                .iter()
                .map(|pin| pin.extent(Kind::Pinned, false)),
        );
        let managed = self.managed.blocks().into_iter();
        extents.extend(managed.map(|(block, is_mapped)| block.extent(Kind::Managed, !is_mapped)));
        extents.extend(self.freed.lock().iter().cloned());
        extents.retain(|extent| !extent.is_freed || extent.bytes.contains(&address));
        extents.into_iter().min_by_key(
            |Extent {
                 bytes, is_freed, ..
             }| {
                let nearest = address.clamp(bytes.start, bytes.end - 1);
                (address.abs_diff(nearest), *is_freed)
            },
        )
    }

    fn search(&self, address: u64, suits: impl Fn(&Allocation) -> bool) -> Option<Arc<Allocation>> {
        let below = self
            .allocated
            .lock()
            .range(..=address)
            .next_back()
            .map(|(_, a)| a.clone());
        below.filter(|allocation| suits(allocation)).or_else(|| {
            let pinned = self.pinned.lock();
            let pins = pinned.iter().filter(|pin| suits(pin));
            pins.max_by_key(|pin| pin.reach.end).cloned()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pages::GARBAGE;

    fn pool(node: usize) -> Pool {
        Pool {
            owner: AgentId::of_node(node),
            kind: PoolKind::Coarse,
        }
    }

    fn last_byte(allocation: &Arc<Allocation>) -> u8 {
        let mut byte = 0u8;
        let source = allocation
            .span(allocation.start + allocation.len - 1, 1)
            .unwrap();
        // SAFETY: `byte` outlives the span.
        unsafe { Span::of_host(&raw mut byte as u64, 1) }.copy_from(&source);
        byte
    }

    #[test]
    fn device_memory_starts_as_garbage_at_any_size() {
        let memory = Memory::default();
        for len in [1, 5000, (9 << 20) + 1, 1 << 30] {
            assert_eq!(last_byte(&memory.allocate(pool(1), len).unwrap()), GARBAGE);
        }
    }

    #[test]
    fn only_allowed_agents_reach_an_allocation_and_only_within_it() {
        let (memory, owner, peer) = (Memory::default(), pool(1).owner, pool(2).owner);
        let allocation = memory.allocate(pool(1), 256).unwrap();
        let start = allocation.start;
        assert!(memory.reachable(owner, start + 252, 4).is_some());
        assert!(memory.reachable(owner, start + 253, 4).is_none());
        assert!(memory.reachable(peer, start, 4).is_none());
        allocation.allow(AgentSet::from_iter([peer]));
        assert!(memory.reachable(peer, start, 4).is_some());
        memory.free(start).unwrap();
        assert!(memory.reachable(owner, start, 4).is_none());
        assert_eq!(memory.free(start), Err(Error::INVALID_ALLOCATION));
    }

    #[test]
    fn a_pool_runs_out_and_recovers() {
        let memory = Memory::default();
        let start = memory.allocate(pool(1), 1).unwrap().start;
        assert_eq!(memory.available(pool(1).owner), CAPACITY - PAGE);
        assert_eq!(
            memory.allocate(pool(1), CAPACITY).err(),
            Some(Error::OUT_OF_RESOURCES)
        );
        memory.free(start).unwrap();
        assert_eq!(memory.available(pool(1).owner), CAPACITY);
    }

    #[test]
    fn memory_pinned_twice_stays_until_the_second_unpin() {
        let (memory, gpu) = (Memory::default(), pool(1).owner);
        let pages = Pages::zeroed(3 * PAGE).unwrap();
        let start = pages.start();
        for len in [3 * PAGE, 8] {
            // SAFETY: `pages` outlives every use.
            unsafe { memory.pin(start, len, pool(0), AgentSet::from_iter([gpu])) }.unwrap();
        }
        memory.unpin(start);
        assert!(memory.reachable(gpu, start, 3 * PAGE).is_some());
        memory.unpin(start);
        assert!(memory.reachable(gpu, start, 1).is_none());
    }
}
