//! Managed memory: pages of the program's own that it has opened to GPUs, and its advice about them. Nothing migrates.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::agent::AgentId;
use crate::lock::Mutex;
use crate::memory::Allocation;
use crate::pages::{self, Mark, PAGE, Pages};
use crate::status::{Error, Status};

/// What a piece of advice is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    /// One of `hsa_amd_svm_attribute_t`.
    Attribute(u64),
    Access(AgentId),
}

struct Advice {
    pages: Range<u64>,
    topic: Topic,
    value: u64,
}

struct Block {
    allocation: Arc<Allocation>,
    pages: Range<u64>,
    /// HIP unmaps a block without a word to HSA, and its addresses are soon used again.
    mark: Mark,
    /// The newest is last.
    advice: Vec<Advice>,
}

impl Block {
    fn value_at(&self, page: u64, topic: Topic) -> Option<u64> {
        let mut newest_first = self.advice.iter().rev();
        let advice = newest_first.find(|given| given.topic == topic && given.pages.contains(&page));
        advice.map(|given| given.value)
    }
}

#[derive(Default)]
pub struct Managed {
    blocks: Mutex<Vec<Block>>,
    /// The mappings that HIP 7 asks HSA for, where earlier releases make their own.
    reservations: Mutex<BTreeMap<u64, Pages>>,
}

fn covers(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// Forgets the blocks at `range` that the program has unmapped.
fn forget_unmapped(blocks: &mut Vec<Block>, range: &Range<u64>) {
    blocks.retain(|Block { pages, mark, .. }| {
        pages.end <= range.start || range.end <= pages.start || mark.remains()
    });
}

impl Managed {
    pub fn reserve(&self, len: u64, alignment: u64) -> Result<u64, Error> {
        let alignment = alignment.max(PAGE);
        let pages =
            Pages::zeroed(len.saturating_add(alignment)).or(Err(Error::OUT_OF_RESOURCES))?;
        let start = pages.start().next_multiple_of(alignment);
        self.reservations.lock().insert(start, pages);
        Ok(start)
    }

    pub fn release(&self, start: u64) -> Status {
        let pages = self.reservations.lock().remove(&start);
        pages.map(drop).ok_or(Error::INVALID_ALLOCATION)
    }

    /// Records advice, and returns the block that holds the bytes. If none does, they become one, which no GPU reaches yet.
    ///
    /// # Safety
    ///
    /// The memory must stay mapped while GPUs use it.
    pub unsafe fn advise(
        &self,
        start: u64,
        len: u64,
        advice: &[(Topic, u64)],
    ) -> Result<Arc<Allocation>, Error> {
        let pages = pages::around(start, len).ok_or(Error::INVALID_ARGUMENT)?;
        let mut blocks = self.blocks.lock();
        forget_unmapped(&mut blocks, &pages);
        let holds = |block: &Block| block.allocation.span(start, len).is_some();
        let index = blocks.iter().position(holds).unwrap_or(blocks.len());
        if index == blocks.len() {
            if !pages::are_mapped(&pages) {
                return Err(Error::GENERIC);
            }
            blocks.push(Block {
                // SAFETY: passed on to the caller.
                allocation: unsafe { Allocation::managed(start, len) },
                pages: pages.clone(),
                mark: Mark::new(pages.start),
                advice: Vec::new(),
            });
        }
        let block = &mut blocks[index];
        for &(topic, value) in advice {
            block
                .advice
                .retain(|old| old.topic != topic || !covers(&pages, &old.pages));
            block.advice.push(Advice {
                pages: pages.clone(),
                topic,
                value,
            });
        }
        Ok(Arc::clone(&block.allocation))
    }

    /// The values that the pages of these bytes have. `None` stands for pages with no advice.
    pub fn advice(&self, start: u64, len: u64, topic: Topic) -> Result<Vec<Option<u64>>, Error> {
        let pages = pages::around(start, len).ok_or(Error::INVALID_ARGUMENT)?;
        let mut blocks = self.blocks.lock();
        forget_unmapped(&mut blocks, &pages);
        let Some(block) = blocks.iter().find(|block| covers(&block.pages, &pages)) else {
            return Ok(vec![None]);
        };
        let edges = block
            .advice
            .iter()
            .flat_map(|given| [given.pages.start, given.pages.end]);
        let edges = edges
            .filter(|edge| pages.contains(edge))
            .chain([pages.start]);
        Ok(edges.map(|page| block.value_at(page, topic)).collect())
    }

    /// A block that suits, and is still mapped.
    pub fn search(&self, suits: impl Fn(&Allocation) -> bool) -> Option<Arc<Allocation>> {
        let blocks = self.blocks.lock();
        let block = blocks
            .iter()
            .find(|block| suits(&block.allocation) && block.mark.remains());
        block.map(|block| Arc::clone(&block.allocation))
    }

    /// Every block, with whether it is still mapped.
    pub fn blocks(&self) -> Vec<(Arc<Allocation>, bool)> {
        let blocks = self.blocks.lock();
        blocks
            .iter()
            .map(|block| (Arc::clone(&block.allocation), block.mark.remains()))
            .collect()
    }
}
