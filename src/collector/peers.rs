//! The heaps of a process: what they share, and how each begins and ends.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::schedule::Schedule;
use super::{Collector, Request};
use crate::config::Tuning;
use crate::heap::{Heap, HeapId};
use crate::host::Host;
use crate::major::Phase;
use crate::policy::{Contribution, Footprint, Tenure};
use crate::stats::cycle::{Cause, MajorBy};
use crate::token::{AllStopped, Locked, Safepoint};
use crate::trace::{GlobalGrey, Owners, Tracer};
use crate::units::BlockId;

pub(super) struct Peers<H> {
    roll: Mutex<Roll<H>>,
    /// How many are on the roll.
    count: AtomicUsize,
    mutators_started: AtomicU64,
    tuning: Tuning,
    pub grey: GlobalGrey,
    pub schedule: Schedule,
}

// SAFETY: a collector on the roll is used by another thread only while all mutators are stopped. `GlobalGrey` and
// `Schedule` say what guards their cells.
unsafe impl<H> Send for Peers<H> {}
// SAFETY: as above.
unsafe impl<H> Sync for Peers<H> {}

struct Roll<H> {
    /// By `HeapId`. The first id is never given out again.
    heaps: Vec<Option<NonNull<Collector<H>>>>,
    unused: Vec<HeapId>,
}

impl<H> Peers<H> {
    pub fn new(heap: &Heap, tuning: &Tuning) -> Self {
        Self {
            roll: Mutex::new(Roll { heaps: Vec::new(), unused: Vec::new() }),
            count: AtomicUsize::new(1),
            mutators_started: AtomicU64::new(1),
            tuning: *tuning,
            grey: GlobalGrey::new(heap),
            schedule: Schedule::default(),
        }
    }

    fn roll(&self) -> MutexGuard<'_, Roll<H>> {
        self.roll.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn count(&self) -> usize {
        self.count.load(Relaxed)
    }
}

/// Every heap, for as long as all mutators are stopped.
pub(super) struct Everyone<'a, H> {
    pub all: &'a AllStopped,
    caller: &'a Collector<H>,
    roll: MutexGuard<'a, Roll<H>>,
}

impl<'a, H: Host> Everyone<'a, H> {
    #[inline(always)]
    fn with_id(&self, id: usize) -> Option<&'a Collector<H>> {
        // SAFETY: a collector stays where it is while it is on the roll, and its mutator is stopped.
        self.roll.heaps.get(id)?.map(|heap| unsafe { heap.as_ref() })
    }

    pub fn heaps(&self) -> impl Iterator<Item = &'a Collector<H>> {
        (0..self.roll.heaps.len()).filter_map(|id| self.with_id(id))
    }

    pub fn others(&self) -> impl Iterator<Item = &'a Collector<H>> {
        self.heaps().filter(|&heap| !std::ptr::eq(heap, self.caller))
    }

    #[inline(always)]
    pub fn collector_of(&self, block: BlockId) -> Option<&'a Collector<H>> {
        self.with_id(self.caller.heap.arena.owner(block).0 as usize)
    }
}

impl<H: Host> Owners for Everyone<'_, H> {
    #[inline(always)]
    fn owner(&self, block: BlockId) -> Option<Tracer<'_>> {
        self.collector_of(block).map(Collector::tracer)
    }

    fn for_each(&self, visit: impl FnMut(Tracer)) {
        self.heaps().map(Collector::tracer).for_each(visit);
    }
}

impl<H: Host> Collector<H> {
    /// Makes a heap for a mutator that this one is starting, with this one's settings. `place` moves it to where it
    /// will stay, and returns that address.
    ///
    /// # Safety
    /// Both collectors stay where they are until they are absorbed, or no mutator runs any more.
    pub unsafe fn add_peer(&self, at: &Safepoint, host: H, place: impl FnOnce(Self) -> NonNull<Self>) {
        if !self.heap.has_peers.get() {
            // No dead object may be left that the new mutator could find in a weak table.
            self.finish_cycles(at);
            self.tracer().expect_peers(at);
            self.settle_contribution(at);
            self.measure(at, 0);
        }
        let (peers, settings) = (&self.peers, self.settings(at).clone());
        let id = {
            let Roll { heaps, unused } = &mut *peers.roll();
            heaps.resize(heaps.len().max(HeapId::FIRST.0 as usize + 1), None);
            heaps[self.heap.arena.id.0 as usize] = Some(self.into());
            unused.pop().unwrap_or_else(|| {
                heaps.push(None);
                HeapId(heaps.len() as u32 - 1)
            })
        };
        let mutator = peers.mutators_started.fetch_add(1, Relaxed) + 1;
        let parts = (self.recorder.read(at).beside(), self.memory.beside(at, &peers.tuning, host.now_ns()));
        let chance = (&peers.tuning, settings.torture.seed.wrapping_add(mutator));
        let peer = place(Self::of_parts(host, self.heap.beside(id), parts, chance, mutator, |_| peers.clone()));
        // SAFETY: it is in its place, and no other thread has it yet.
        let new = unsafe { peer.as_ref() };
        new.apply(at, settings);
        new.add_mutator(at);
        new.set_own_stress(at, self.checkpoints.stress(at));
        *new.contribution.write(at) = Contribution::of_new_heap();
        peers.roll().heaps[id.0 as usize] = Some(peer);
        peers.count.fetch_add(1, Relaxed);
    }

    pub(super) fn everyone<'a>(&'a self, all: &'a AllStopped) -> Everyone<'a, H> {
        Everyone { all, caller: self, roll: self.peers.roll() }
    }

    /// Runs `work` with all mutators stopped. It may not, unless the program `has_asked`; nor if a mutator was stopped
    /// inside a pause, by a free function or a hook that took the host's lock. Returns whether it did.
    pub(super) fn with_everyone(&self, at: &Safepoint, has_asked: bool, mut work: impl FnMut(&Everyone<H>)) -> bool {
        let mut has_run = false;
        if self.in_pause() {
            return has_run;
        }
        self.host.stop_all(at, has_asked, &mut |all| {
            let everyone = self.everyone(all);
            has_run = !everyone.heaps().any(Self::in_pause);
            if has_run {
                work(&everyone);
            }
        });
        has_run
    }

    /// If no other heap is left, this one goes back to collecting everything by itself.
    pub(super) fn notice_solitude(&self, at: &Safepoint) {
        let is_alone = H::HAS_LOCAL_HEAPS && self.heap.has_peers.get() && self.peers.count() == 1;
        if is_alone && self.peers.schedule.is(Phase::Closed) && !self.major.is_marking(at) {
            self.quietly(at, |world| self.tracer().forget_peers(world));
            self.peers.schedule.forgive();
        }
    }

    /// The last collection of a heap whose mutator is ending, which stops no other.
    pub fn collect_at_end(&self, at: &Safepoint) {
        self.recorder.write(at).pauses.close();
        self.finish_cycles(at);
        self.major(at, Request::full(Cause::Capi), MajorBy::Force, Tenure::Never);
    }

    /// That mutator has ended. What is left stays until the heap is absorbed.
    pub fn end(&self, lock: &Locked) {
        self.local.mutators.retire(lock, &self.heap, self.local.mutators.first.id);
        self.tracer().retire(lock);
        self.release_dead_buffers(lock);
        self.drain_recycled(lock);
        self.shed_blocks(lock, 0);
        self.contribution.write(lock).ended();
        let kept = self.heap.old_objects.get().bytes + self.local.last_nursery(lock).survivors.bytes;
        self.report_contribution(lock, Footprint { slots: kept, malloc: self.memory.gauge(lock).off_heap() });
    }

    /// Takes over the objects of a heap whose mutator has ended, while other mutators run. `other` is then only
    /// dropped.
    pub fn absorb(&self, at: &Safepoint, other: &Self) {
        self.quietly(at, |world| {
            other.local.mutators.retire_all(world, &other.heap);
            if other.is_collecting(world) {
                self.outside(world, || self.sweep_for(world, other, |guest| guest.sweep_all_blocks()));
            }
            other.heap.end_quarantine();
            other.release_dead_buffers(world);
            self.record_occupancy(world);
            self.peers.grey.unsettle_for(other.tracer(), &other.host);
            self.tracer().absorb(world, other.tracer());
            self.record_occupancy(world);
            let buffers = other.net_malloc().max(0);
            self.local.buffers.account.add(buffers as usize);
            self.contribution.write(world).absorb(buffers);
        });
        let (mut roll, id) = (self.peers.roll(), other.heap.arena.id);
        roll.heaps[id.0 as usize] = None;
        roll.unused.extend(Some(id).filter(|&id| id != HeapId::FIRST));
        self.peers.count.fetch_sub(1, Relaxed);
    }

    /// Has `work` done for every heap, this one included, though another's mutator may have to be stopped for it.
    pub(super) fn for_every_heap(&self, at: &Safepoint, work: impl Fn(&Self)) {
        if !(self.heap.has_peers.get() && self.with_everyone(at, true, |everyone| everyone.heaps().for_each(&work))) {
            work(self);
        }
    }
}
