//! Work that belongs to no collection and stops nobody: reading the memory limit, and giving memory back.

use super::Collector;
use crate::config::MemoryLimit;
use crate::host::Host;
use crate::os;
use crate::policy::Reading;
use crate::trace::Budget;
use crate::units::{BLOCK_BYTES, MIB};

/// How often memory use is read: when the limit is pressing, when it is not, and when there is none. A cgroup's
/// files take tens of microseconds.
const READING_NS: [u64; 3] = [10_000_000, 50_000_000, 1_000_000_000];
/// 2 MB, which the kernel takes back in a fraction of a millisecond.
const RELEASE_STEP: usize = 32;

impl<H: Host> Collector<H> {
    pub(super) fn do_chores(&self, now_ns: u64) {
        self.observe_memory(now_ns);
        if self.scavenger.borrow().surplus() > 0 && now_ns >= self.next_step_ns.get() {
            self.release_surplus(self.step_budget());
            let done_ns = self.host.now_ns();
            self.next_step_ns.set(done_ns + (2 * (done_ns - now_ns)).min(self.pause_target_ns()));
        }
    }

    pub(super) fn observe_memory(&self, now_ns: u64) {
        let (empty, held) = (self.heap.empty_blocks(), self.heap.held_blocks());
        if self.scavenger.borrow_mut().observe(now_ns, empty, held, self.net_malloc()) {
            self.trimmer.request();
        }
        if now_ns >= self.next_reading_ns.get() {
            self.outside(|| self.read_limit(now_ns));
        }
    }

    fn net_malloc(&self) -> u64 {
        self.malloc.net().max(0) as u64
    }

    pub(super) fn release_surplus(&self, budget: Budget) {
        self.outside(|| {
            let mut scavenger = self.scavenger.borrow_mut();
            while let blocks @ 1.. = scavenger.surplus().min(RELEASE_STEP) {
                self.release(blocks);
                scavenger.released(blocks);
                if budget.is_spent(&self.host) {
                    break;
                }
            }
        });
    }

    fn release(&self, mut blocks: usize) {
        self.note_level();
        while let released @ 1.. = self.heap.release(blocks) {
            blocks -= released;
        }
        self.note_level();
    }

    fn nursery_blocks(&self) -> usize {
        self.nursery.borrow().bytes() as usize / BLOCK_BYTES
    }

    /// After a full collection that the program asked for. Unless it compacted, a nursery's worth is kept.
    pub(super) fn give_back(&self, everything: bool) {
        let kept = if everything { 0 } else { 2 * self.nursery_blocks() };
        let blocks = self.heap.empty_blocks().saturating_sub(kept);
        if blocks > 0 {
            self.outside(|| self.release(blocks));
        }
        if self.scavenger.borrow_mut().should_trim(self.net_malloc()) {
            self.trimmer.request();
        }
    }

    pub(super) fn trim_now(&self) {
        self.outside(|| self.trimmer.trim_now());
        self.scavenger.borrow_mut().trimmed(self.net_malloc());
    }

    pub(super) fn read_limit(&self, now_ns: u64) {
        let usage = match self.settings.borrow().memory_limit {
            MemoryLimit::Off => None,
            MemoryLimit::Bytes(limit) => self.host.resident_bytes().map(|used| (limit, used, false)),
            MemoryLimit::Percent(percent) => (self.cgroup.as_ref().and_then(|cgroup| cgroup.read()))
                .map(|usage| ((usage.limit as f64 * percent / 100.0) as u64, usage.used, true)),
        };
        let reading = usage.map(|(limit, used, shared)| {
            let (nursery, capacity) = (self.nursery.borrow(), (self.heap.held_blocks() * BLOCK_BYTES) as u64);
            let managed = capacity + self.scavenger.borrow().malloc_peak().max(self.net_malloc());
            let young = nursery.bytes() + nursery.malloc_limit().min(self.books.last_malloc_increase());
            Reading { limit, used, shared, managed, young: young + self.books.young_survivors.get().bytes }
        });
        let (mut limit, pacer) = (self.limit.borrow_mut(), self.pacer.borrow());
        limit.observe(now_ns, reading, &pacer);
        self.nursery.borrow_mut().squeeze(limit.young_room(&pacer));
        let calm = usize::from(!limit.is_pressing()) + usize::from(reading.is_none());
        self.next_reading_ns.set(now_ns + READING_NS[calm]);
        if limit.is_exceeded() {
            let spare = self.heap.empty_blocks().saturating_sub(self.nursery_blocks());
            if self.scavenger.borrow_mut().press(now_ns, spare, self.net_malloc()) {
                self.trimmer.request();
            }
        }
    }

    /// Called when a major has been swept.
    pub(super) fn review_limit(&self, now_ns: u64) {
        if self.limit.borrow().is_pressing() {
            self.read_limit(now_ns);
        }
        let hopeless = self.limit.borrow_mut().major_ended(&self.pacer.borrow());
        if let Some(reading) = self.limit.borrow().reading().filter(|reading| hopeless && reading.used > reading.limit)
            && !self.warned_of_limit.replace(true)
        {
            let megabytes = reading.limit / MIB as u64;
            os::warn(format_args!("live data does not fit in the memory limit of {megabytes} MB; going over it"));
        }
    }
}
