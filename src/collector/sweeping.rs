//! Which blocks are swept when.
//!
//! A minor's blocks are swept a few at a time, just before they are allocated in again, and fast enough to be done
//! when the nursery is. A major's are swept in steps like its slices, and sooner if the heap would otherwise grow.

use super::Collector;
use super::books::{Owner, Phase};
use crate::heap::SizeClass;
use crate::host::Host;
use crate::stats::cycle::PauseKind;
use crate::sweep::sweep_block;
use crate::trace::Budget;
use crate::units::BlockId;

/// Enough to repay the cost of a pause, and few enough to be still in cache when they are reused.
const STEP_BLOCKS: usize = 4;
/// The young sweep aims to be over when this much of the nursery has gone.
const SWEPT_BY: f64 = 0.9;
/// It also hurries after this long, or a program that has gone quiet would keep its garbage and its open major.
const SWEPT_WITHIN_NS: u64 = 500_000_000;
/// How many blocks an allocation may sweep for a major, in the hope of finding room.
const DEMAND_BLOCKS: usize = 16;

impl<H: Host> Collector<H> {
    pub(super) fn sweep_for_allocation(&self, class: Option<&SizeClass>) {
        let heap = &self.heap;
        if !self.books.any_open() {
            return;
        }
        let needy = || class.filter(|class| !heap.has_swept_block(class));
        let unswept = heap.unswept_blocks();
        if unswept > 0 {
            let allowed = self.queued_blocks.get() as f64 * (1.0 - self.young_progress() / SWEPT_BY);
            let hurry = self.host.now_ns() - self.queued_ns.get() >= SWEPT_WITHIN_NS;
            let behind = if hurry { unswept } else { unswept.saturating_sub(allowed as usize) };
            if behind >= STEP_BLOCKS.min(unswept) || class.is_none() || needy().is_some() {
                let least = if class.is_some() { STEP_BLOCKS } else { 1 };
                self.sweep_young(class, behind.max(least), self.step_budget());
            }
        }
        if self.sweep_cursor.get().is_some() && needy().is_some() {
            self.sweep_old(class, self.step_budget());
        }
    }

    pub(super) fn sweep_young(&self, preferred: Option<&SizeClass>, blocks: usize, budget: Budget) {
        self.pause(PauseKind::Sweep, || {
            self.books.describe(self.books.young_owner());
            self.sweep_young_blocks(preferred, blocks, budget);
        });
    }

    pub(super) fn finish_young_sweep(&self) {
        if self.heap.unswept_blocks() > 0 {
            self.sweep_young(None, usize::MAX, Budget::Unlimited);
        }
    }

    pub(super) fn sweep_young_blocks(&self, preferred: Option<&SizeClass>, blocks: usize, budget: Budget) {
        let owner = self.books.young_owner();
        for id in std::iter::from_fn(|| self.heap.next_unswept(preferred)).take(blocks) {
            self.sweep(owner, id);
            if budget.is_spent(&self.host) {
                break;
            }
        }
        self.charge(owner, Phase::Sweep);
        self.close_swept();
    }

    /// With `needy`, it starts with that class's partly free blocks, and does only a few.
    pub(super) fn sweep_old(&self, needy: Option<&SizeClass>, budget: Budget) {
        self.pause(PauseKind::Sweep, || {
            self.books.describe(Owner::Major);
            let partial = || self.heap.densest_partial(needy?).filter(|&id| self.heap.has_old_garbage(id));
            let blocks = std::iter::from_fn(|| partial().or_else(|| self.next_for_major()));
            for id in blocks.take(if needy.is_some() { DEMAND_BLOCKS } else { usize::MAX }) {
                self.sweep(Owner::Major, id);
                if budget.is_spent(&self.host) {
                    break;
                }
            }
            self.charge(Owner::Major, Phase::Sweep);
            self.close_swept();
        });
    }

    /// Blocks with young garbage are left to their own queue, and the major waits for that to empty.
    fn next_for_major(&self) -> Option<BlockId> {
        let heap = &self.heap;
        let onwards = (self.sweep_cursor.take()?..).map_while(|index| Some((index, heap.arena.block(index)?)));
        let mut waiting = onwards.filter(|&(_, id)| heap.needs_sweep(id) && !heap.has_young_garbage(id));
        waiting.next().map(|(index, id)| {
            self.sweep_cursor.set(Some(index + 1));
            id
        })
    }

    pub(super) fn sweep_all_blocks(&self) {
        let owner = self.books.young_owner();
        while let Some(id) = self.heap.next_unswept(None) {
            self.sweep(owner, id);
        }
        self.charge(owner, Phase::Sweep);
        if self.sweep_cursor.get().is_some() {
            while let Some(id) = self.next_for_major() {
                self.sweep(Owner::Major, id);
            }
            self.charge(Owner::Major, Phase::Sweep);
        }
    }

    pub(super) fn sweep_everything(&self) {
        self.sweep_all_blocks();
        self.close_swept();
    }

    pub(super) fn sweep(&self, owner: Owner, id: BlockId) {
        let freed_before = self.malloc.freed();
        if sweep_block(&self.heap, &self.host, id) > 0 {
            self.books.with_open(owner, |cycle| cycle.have_finalizer = true);
        }
        self.settled_malloc.update(|settled| settled - (self.malloc.freed() - freed_before) as i64);
    }

    /// The major closes last, so that a profiler sees the pause that ends it leave nothing open.
    pub(super) fn close_swept(&self) {
        if self.heap.unswept_blocks() > 0 {
            return;
        }
        self.close(Owner::Minor);
        if !self.tracer.is_marking()
            && self.sweep_cursor.get().is_none()
            && let Some(time) = self.close(Owner::Major)
        {
            let (objects, shady) = (self.heap.old_objects.get().objects, self.tracer.shady_count.get());
            let now_ns = self.host.now_ns();
            self.pacer.borrow_mut().ended(now_ns, self.footprint(), objects, shady, time.mark, time.mark + time.sweep);
            self.nursery.borrow_mut().fit(self.footprint().total());
            self.review_limit(now_ns);
        }
        self.consider_major();
    }
}
