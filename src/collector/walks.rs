//! Lets the program walk the heap, a block at a time.
//!
//! A walker reads raw slots, and may allocate and collect as it goes. So the block that it is inside is swept as
//! soon as any marking ends, and is neither emptied nor compacted.

use super::Collector;
use super::pause::Pause;
use crate::host::Host;
use crate::stats::cycle::{Kind, PauseKind, Stage};
use crate::token::{Guarded, Locked, Safepoint};
use crate::units::BlockId;

/// Slots from `start` up to `end`. Those with a nonzero header are objects, or wait for a finalizer.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Page {
    pub start: usize,
    pub end: usize,
    pub slot_size: usize,
}

/// The blocks that heap walks are inside.
#[derive(Default)]
pub(super) struct Walks(Guarded<Vec<BlockId>>);

impl<H: Host> Collector<H> {
    /// Gives the end of the heap as it is now, or `None` if there is no memory for another walk. A walker that stops
    /// there finishes, however much it allocates.
    pub fn begin_walk(&self, lock: &Locked) -> Option<usize> {
        self.walks.0.write(lock).try_reserve(1).ok()?;
        Some(self.heap.arena.block(self.heap.arena.extent().wrapping_sub(1)).map_or(0, BlockId::start) + 1)
    }

    pub(super) fn is_walked(&self, lock: &Locked) -> bool {
        !self.walks.0.read(lock).is_empty()
    }

    /// The first block in use that starts above `after`, garbage and all.
    pub fn next_page(&self, _: &Locked, after: usize) -> Option<Page> {
        let heap = &self.heap;
        let first = heap.arena.block_at(after).map_or(0, |id| heap.arena.index_of(id) + 1);
        let id = heap.arena.blocks_from(first).find(|&id| heap.block(id).in_use())?;
        let class = heap.class_of(id);
        Some(Page { start: id.start(), end: class.end(id), slot_size: class.slot_size })
    }

    /// Enters the next block, unless it starts at or above `end`.
    pub fn enter_page(&self, at: &Safepoint, after: usize, end: usize) -> Option<Page> {
        let page = self.next_page(at, after).filter(|page| page.start < end)?;
        let id = self.heap.arena.block_at(page.start)?;
        self.heap.block(id).walkers.update(|walkers| walkers + 1);
        self.walks.0.write(at).push(id);
        if self.heap.needs_sweep(id) && !self.in_pause() {
            self.pause(at, PauseKind::Sweep, false, |pause| pause.sweep_everything());
        }
        Some(page)
    }

    pub fn leave_page(&self, lock: &Locked, page: Page) {
        let mut walked = self.walks.0.write(lock);
        let index = walked.iter().rposition(|id| id.start() == page.start).expect("the page was entered");
        let id = walked.swap_remove(index);
        self.heap.block(id).walkers.update(|walkers| walkers - 1);
        if self.heap.block(id).used.get() == 0 {
            self.heap.refile(id);
        }
    }
}

impl<H: Host> Pause<'_, H> {
    pub fn sweep_walked_blocks(&self, kind: Kind) {
        let next = || self.gc.walks.0.read(&self.world).iter().copied().find(|&id| self.gc.heap.needs_sweep(id));
        while let Some(id) = next() {
            self.sweep(kind, id);
            self.charge(kind, Stage::Sweep);
        }
    }
}
