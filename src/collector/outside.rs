//! Work that belongs to no collection and stops nobody: measuring, reading the memory limit, and giving memory back.

use super::Collector;
use crate::heap::HeapId;
use crate::host::Host;
use crate::memory::{Holdings, Memory};
use crate::policy::{Quota, budget};
use crate::stats::cycle::{PauseKind, Stage};
use crate::token::Locked;
use crate::units::BLOCK_BYTES;

impl<H: Host> Collector<H> {
    /// Times `work`, and charges that with what the trimmer's thread has done meanwhile. Returns its own CPU time.
    #[inline(never)]
    pub(super) fn outside(&self, lock: &Locked, work: impl FnOnce()) -> u64 {
        let before_ns = self.host.cpu_ns();
        self.record_occupancy(lock);
        work();
        self.record_occupancy(lock);
        let (own_ns, mutator) = (self.host.cpu_ns() - before_ns, self.host.current_mutator());
        self.recorder.write(lock).worked_outside(mutator, Stage::Sweep, own_ns + self.memory.trimmer.take_cpu_ns());
        if let held_up_ns @ 1.. = self.memory.take_held_up_ns(lock) {
            self.recorder.write(lock).pause_ended(PauseKind::Sweep, held_up_ns);
        }
        own_ns
    }

    pub(super) fn net_malloc(&self) -> i64 {
        self.local.buffers.account.net()
    }

    /// Brings what is known of the process up to date, if it is older than `age_ns`.
    pub(super) fn look_outside(&self, lock: &Locked, now_ns: u64, age_ns: u64) {
        if self.memory.trimmer.is_under_way() {
            self.outside(lock, || self.memory.wait_for_malloc(lock));
        }
        if self.should_drain_recycled(lock, now_ns) {
            self.drain_recycled(lock);
        }
        let ends_window = self.memory.window_is_over(lock, now_ns);
        self.memory.observe(lock, now_ns, &self.heap, self.net_malloc());
        if H::HAS_LOCAL_HEAPS && ends_window && self.heap.arena.id == HeapId::FIRST {
            self.memory.add_surplus(lock, self.adopt_pooled(lock, self.heap.restart_pool_window()));
        }
        if self.memory.reading_is_due(lock, now_ns) {
            self.outside(lock, || self.read_limit(lock));
        } else if self.memory.may_have_risen(lock, &self.host, now_ns, age_ns) {
            self.outside(lock, || self.measure(lock, 0));
        }
    }

    pub(super) fn measure(&self, lock: &Locked, age_ns: u64) {
        // A pause may visit thousands of heaps, so only the heap that began it measures.
        if !self.is_visited() && self.memory.is_stale(lock, self.host.now_ns(), age_ns) {
            self.memory.measure(lock, &self.host, &self.heap, self.net_malloc());
        }
    }

    /// Finds out how much of this nursery's account of malloc has taken no memory, and stops believing up to `most`.
    pub(super) fn doubt_buffers(&self, lock: &Locked, most: u64) {
        let buffers = &self.local.buffers;
        self.measure(lock, 0);
        buffers.doubt(lock, self.memory.doubted(lock, buffers.increase(lock)).min(most));
    }

    pub(super) fn read_limit(&self, lock: &Locked) {
        self.measure(lock, 0);
        let (now_ns, setting) = (self.host.now_ns(), self.settings(lock).memory_limit);
        self.memory.read_limit(lock, now_ns, setting, self.holdings(lock));
        self.heap.arena.allow_huge_pages(!self.memory.limit(lock).is_pressing());
        self.review_budget(lock);
        if self.should_drain_recycled(lock, now_ns) {
            self.recycler().drain();
        }
        if self.memory.limit(lock).is_pressing() {
            self.adopt_pooled(lock, 0);
        }
        let spare_blocks = self.heap.empty_blocks().saturating_sub(self.nursery_blocks(lock));
        self.memory.press(lock, now_ns, spare_blocks, self.net_malloc());
    }

    fn holdings(&self, lock: &Locked) -> Holdings {
        let growth = self.growth(lock);
        let heap = self.survey(lock, None).boundary;
        let unlasting_slots = (heap.capacity - heap.reserve).saturating_sub(self.major.pacer(lock).live().slots);
        let buffers = self.local.buffers.unjudged(lock).max(growth.malloc);
        let ahead = (self.heap.arena.blocks_ahead() * BLOCK_BYTES) as u64;
        let wanted = 2 * self.local.nursery(lock).wanted() + self.major.pacer(lock).headroom() / 2 * 3;
        Holdings { reclaimable: unlasting_slots + ahead + buffers, wanted, has_peers: self.heap.has_peers.get() }
    }

    pub(super) fn nursery_blocks(&self, lock: &Locked) -> usize {
        self.local.nursery_size(lock).slots as usize / BLOCK_BYTES
    }

    pub(super) fn release_surplus(&self, lock: &Locked, quota: Quota) -> u64 {
        self.outside(lock, || self.memory.release_surplus(lock, &self.host, &self.heap, quota))
    }

    pub(super) fn release_dead_buffers(&self, lock: &Locked) {
        if !self.memory.dead_buffers.is_empty() {
            self.outside(lock, || self.memory.release_buffers(lock, &self.host, Quota::UNLIMITED));
        }
    }

    /// Gives up the empty blocks but `kept`. Unless memory is short, the budget of the process's other slots stays
    /// resident for other heaps. So the pool shrinks as each of several mutators ends.
    pub(super) fn shed_blocks(&self, lock: &Locked, kept: usize) {
        let give_up = |most_pooled| {
            self.record_occupancy(lock);
            if !self.major.is_marking(lock) {
                self.tracer().give_up(lock, kept, most_pooled);
            }
            self.record_occupancy(lock);
        };
        let room = budget((self.heap.busy_blocks() * BLOCK_BYTES) as u64) as usize / BLOCK_BYTES;
        let most_pooled = if self.memory.limit(lock).is_pressing() { 0 } else { room };
        give_up(most_pooled);
        self.adopt_pooled(lock, most_pooled);
        Memory::release(lock, &self.heap, self.heap.empty_blocks().saturating_sub(kept));
        give_up(0);
    }

    /// The pooled blocks but `kept` become this heap's empty ones. Returns how many.
    pub(super) fn adopt_pooled(&self, lock: &Locked, kept: usize) -> usize {
        self.record_occupancy(lock);
        let adopted = if H::HAS_LOCAL_HEAPS { self.heap.adopt_pooled(kept) } else { 0 };
        self.record_occupancy(lock);
        adopted
    }

    /// After a full collection that the program asked for. Unless it is `everything`, two nurseries' worth is kept.
    pub(super) fn give_back(&self, lock: &Locked, everything: bool) {
        self.drain_recycled(lock);
        self.adopt_pooled(lock, 0);
        let kept = if everything { 0 } else { 2 * self.nursery_blocks(lock) };
        let blocks = self.heap.empty_blocks().saturating_sub(kept);
        if blocks > 0 {
            self.outside(lock, || Memory::release(lock, &self.heap, blocks));
        }
        self.memory.unguard_top(lock);
        self.memory.trim_if_fallen(lock, self.net_malloc());
    }

    pub(super) fn trim_now(&self, lock: &Locked) {
        self.drain_recycled(lock);
        self.outside(lock, || self.memory.trim_now(lock, self.net_malloc()));
    }
}
