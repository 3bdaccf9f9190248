//! Paces the global major, which alone frees exported objects. Any mutator takes its next step, with all others stopped.
//!
//! It belongs to no heap until its marking ends. Until then, and while it frees and sweeps for others, its time is the
//! work outside any collection of whichever mutator took the step.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU8, AtomicU64, Ordering::Relaxed};

use super::checkpoint::REST_PER_COST;
use super::pause::Pause;
use super::peers::Everyone;
use super::{Collector, Request};
use crate::heap::HeapId;
use crate::host::Host;
use crate::policy::{Budget, Stake, Tenure, global_budget, global_debt};
use crate::stats::cycle::{Cause, Kind, MajorBy, PauseKind, Stage};
use crate::token::{Locked, Safepoint};
use crate::trace::GlobalWalk;

const CLOSED: u8 = 0;
const MARKING: u8 = 1;
/// Marking has run out of work once. No heap starts a major of its own, whose sweep would be in the way.
const CLOSING: u8 = 2;
const SWEEPING: u8 = 3;
/// At this many times the growth that started it, every checkpoint takes a step; and each time more doubles it (bound 1).
const OVERDUE: f64 = 2.0;
/// For tests, a step marks this much.
const COUNTED_BYTES: u64 = 16 << 10;

/// The atomics are hints, which are checked again once all mutators are stopped. Only then is the rest used or changed.
#[derive(Default)]
pub(super) struct Schedule {
    phase: AtomicU8,
    growth: AtomicI64,
    is_asked: AtomicBool,
    /// A barrier was cut short, so the marking must begin again.
    is_spoilt: AtomicBool,
    /// Some mutator is stopping the others for a step.
    is_attended: AtomicBool,
    rested_ns: AtomicU64,
    started_ns: Cell<u64>,
    /// Tries at ending the marking that have found too much still to mark.
    failures: Cell<u32>,
    /// How many of the heaps the sweep has finished with.
    swept_heaps: Cell<usize>,
}

impl Schedule {
    fn phase(&self) -> u8 {
        self.phase.load(Relaxed)
    }

    pub fn is_closed(&self) -> bool {
        self.phase() == CLOSED
    }

    pub fn is_closing(&self) -> bool {
        self.phase() == CLOSING
    }

    pub fn is_sweeping(&self) -> bool {
        self.phase() == SWEEPING
    }

    pub fn spoil(&self) {
        self.is_spoilt.store(true, Relaxed);
    }

    pub fn forgive(&self) {
        self.growth.store(0, Relaxed);
        self.is_asked.store(false, Relaxed);
    }

    /// The mutator that was attending may not have come along.
    pub fn forked(&self) {
        self.is_attended.store(false, Relaxed);
    }
}

impl<H: Host> Collector<H> {
    pub(super) fn settle_stake(&self, lock: &Locked) {
        let live = self.major.pacer(lock).live().total();
        *self.stake.write(lock) = Stake::settled(self.heap.total_exported_bytes.get(), live);
    }

    pub(super) fn report_stake(&self, lock: &Locked, held: u64) {
        let live = self.major.pacer(lock).live().total();
        match self.stake.write(lock).update(self.heap.total_exported_bytes.get(), live, held) {
            0 => {}
            change => _ = self.peers.schedule.growth.fetch_add(change, Relaxed),
        }
    }

    /// This heap is starting a major of its own. One that is not for its growth is for what may have died anywhere.
    pub(super) fn consider_global(&self, lock: &Locked, reason: MajorBy) {
        let by_clock = self.major.due(lock) == MajorBy::None && self.heap.arena.id == HeapId::FIRST;
        if self.heap.has_peers.get() && (by_clock || matches!(reason, MajorBy::Nofree | MajorBy::Force)) {
            self.peers.schedule.is_asked.store(true, Relaxed);
        }
    }

    fn global_debt(&self, lock: &Locked) -> f64 {
        let schedule = &self.peers.schedule;
        let debt = global_debt(schedule.growth.load(Relaxed).max(0) as u64, self.memory.resident_bytes(lock));
        debt.max(schedule.is_asked.load(Relaxed).into())
    }

    fn global_step_is_due(&self, lock: &Locked, now_ns: u64) -> bool {
        let (schedule, debt) = (&self.peers.schedule, self.global_debt(lock));
        // Ending it opens a major here.
        let can_help = !(schedule.is_closing() && self.major.is_marking(lock));
        can_help
            && (debt >= 1.0 || !schedule.is_closed())
            && (debt >= OVERDUE || now_ns >= schedule.rested_ns.load(Relaxed))
    }

    /// Takes a step if one is due. Another mutator may change this heap meanwhile.
    #[inline]
    pub(super) fn attend_global(&self, at: &Safepoint) {
        if H::HAS_LOCAL_HEAPS && self.heap.has_peers.get() {
            self.report_stake(at, self.heap.spent_bytes.get());
            let schedule = &self.peers.schedule;
            if self.settings(at).allow_full_mark
                && self.global_step_is_due(at, self.host.now_ns())
                && !schedule.is_attended.swap(true, Relaxed)
            {
                self.step_globally(at);
                schedule.is_attended.store(false, Relaxed);
            }
        }
    }

    /// Takes a step of the global major, which it opens if it must.
    #[inline(never)]
    pub fn step_globally(&self, at: &Safepoint) {
        let (schedule, asked_ns) = (&self.peers.schedule, self.host.now_ns());
        self.with_everyone(at, false, |everyone| {
            let stop_ns = self.host.now_ns() - asked_ns;
            if schedule.is_sweeping() {
                self.pause_since(at, PauseKind::Sweep, asked_ns, |pause| {
                    pause.sweep_all_heaps(everyone, pause.global_budget(stop_ns, 0))
                });
            } else {
                self.pause_since(at, PauseKind::Slice, asked_ns, |pause| pause.mark_all_heaps(everyone, stop_ns));
            }
        });
        let (now_ns, torture) = (self.host.now_ns(), self.settings(at).torture);
        let rest_ns = if torture.slices || torture.counted { 0 } else { REST_PER_COST * (now_ns - asked_ns) };
        schedule.rested_ns.store(now_ns + rest_ns, Relaxed);
    }

    pub fn global_is_open(&self) -> bool {
        !self.peers.schedule.is_closed()
    }

    /// A whole global major in one pause. Returns false if the other mutators could not be stopped for it.
    pub(super) fn collect_globally(&self, at: &Safepoint, request: Request, reason: MajorBy) -> bool {
        let asked_ns = self.host.now_ns();
        self.with_everyone(at, matches!(request.cause, Cause::Method | Cause::Capi), |everyone| {
            let stop_ns = self.host.now_ns() - asked_ns;
            let compaction = request.compaction.or(self.auto_compaction(at));
            let sweeps = request.immediate_sweep || compaction.is_some();
            self.finish_cycles(at);
            self.pause_since(at, PauseKind::Full, self.host.now_ns() - stop_ns, |pause| {
                if self.peers.schedule.is_sweeping() {
                    pause.sweep_all_heaps(everyone, Budget::UNLIMITED);
                }
                pause.sweep_majors(everyone, Budget::UNLIMITED);
                pause.recorder().requested(request.cause);
                pause.open_global(request.cause, reason, sweeps, self.local.mutators.first.id);
                let walk = pause.start_marking(everyone);
                walk.rescan();
                walk.drain(Budget::UNLIMITED);
                pause.end_global_marking(everyone, &walk, request.cause, true);
                if sweeps {
                    pause.sweep_all_heaps(everyone, Budget::UNLIMITED);
                }
            });
            self.notice_solitude(at);
            // Exported objects stay where they are, so the other heaps have nothing to update.
            if compaction.is_some() {
                self.major_moving(at, request, reason, Tenure::Everything, compaction);
            }
        })
    }
}

pub(super) type Marking<'a, H> = GlobalWalk<'a, H, Everyone<'a, H>>;

impl<'p, H: Host> Pause<'p, H> {
    fn global_budget(&self, stop_ns: u64, failures: u32) -> Budget {
        let (gc, world) = (self.gc, &self.world);
        let (torture, doublings) = (gc.settings(world).torture, failures + (gc.global_debt(world) - OVERDUE) as u32);
        match torture.slices || torture.counted {
            true => Budget::of_work(COUNTED_BYTES << doublings.min(40)),
            false => global_budget(gc.host.now_ns(), gc.pause_target_ns(world) / 2, stop_ns, doublings),
        }
    }

    fn marking<'a>(&'a self, everyone: &'a Everyone<H>) -> Marking<'a, H> {
        GlobalWalk::new(everyone.all, &self.gc.peers.grey, &self.gc.heap, &self.gc.host, everyone)
    }

    fn start_marking<'a>(&'a self, everyone: &'a Everyone<H>) -> Marking<'a, H> {
        let (schedule, walk) = (&self.gc.peers.schedule, self.marking(everyone));
        schedule.phase.store(MARKING, Relaxed);
        schedule.is_spoilt.store(false, Relaxed);
        schedule.started_ns.set(self.gc.host.now_ns());
        schedule.failures.set(0);
        walk.start();
        walk
    }

    fn mark_all_heaps(&self, everyone: &Everyone<H>, stop_ns: u64) {
        let (gc, schedule, budget) = (self.gc, &self.gc.peers.schedule, self.global_budget(stop_ns, 0));
        everyone.others().for_each(|other| other.make_stores_good(everyone.all));
        let begins = schedule.is_closed() || schedule.is_spoilt.load(Relaxed);
        let walk = if begins { self.start_marking(everyone) } else { self.marking(everyone) };
        self.recorder().sliced_globally();
        let mut is_done = walk.drain(budget);
        if is_done && !begins {
            schedule.phase.store(CLOSING, Relaxed);
            self.charge_outside(Stage::Mark);
            is_done = !gc.major.is_marking(&self.world) && self.sweep_majors(everyone, budget);
        }
        if is_done {
            walk.rescan();
            is_done = walk.drain(self.global_budget(stop_ns, schedule.failures.get()));
            schedule.failures.update(|failures| failures + u32::from(!is_done && !begins));
        }
        self.charge_outside(Stage::Mark);
        if is_done && !gc.major.is_marking(&self.world) && self.sweep_majors(everyone, budget) {
            self.sweep_everything();
            self.open_global(Cause::Newobj, MajorBy::Oldgen, false, gc.local.mutators.first.id);
            self.end_global_marking(everyone, &walk, Cause::Newobj, false);
        }
    }

    fn end_global_marking(&self, everyone: &Everyone<H>, walk: &Marking<H>, cause: Cause, is_requested: bool) {
        let schedule = &self.gc.peers.schedule;
        self.give_verdict(everyone, walk, cause, is_requested);
        everyone.heaps().for_each(|heap| heap.settle_stake(everyone.all));
        schedule.forgive();
        schedule.swept_heaps.set(0);
        schedule.phase.store(SWEEPING, Relaxed);
    }

    /// Sweeps for each heap whose major is being swept. Returns true if none is left.
    fn sweep_majors(&self, everyone: &Everyone<H>, budget: Budget) -> bool {
        everyone.heaps().all(|heap| self.sweep_major_of(heap, budget))
    }

    /// Frees the condemned objects, and then does for each heap what its own mutator has not got round to.
    fn sweep_all_heaps(&self, everyone: &Everyone<H>, budget: Budget) {
        let (gc, all, schedule) = (self.gc, everyone.all, &self.gc.peers.schedule);
        let is_freed = gc.free_condemned(everyone, budget);
        self.charge_global(Stage::Sweep);
        if !is_freed {
            return;
        }
        // A heap that has taken another's place in the list waits for the next global major, or sweeps by itself.
        for heap in everyone.others().chain([gc]).skip(schedule.swept_heaps.get()) {
            if !self.sweep_major_of(heap, budget) {
                return;
            }
            let is_idle = heap.checkpoints.last_ns(all) < schedule.started_ns.get();
            heap.shed_blocks(all, if is_idle && !std::ptr::eq(heap, gc) { 0 } else { heap.nursery_blocks(all) });
            schedule.swept_heaps.update(|heaps| heaps + 1);
            if budget.until_ns != 0 && budget.is_spent(0, || gc.host.now_ns()) {
                return self.charge_global(Stage::Sweep);
            }
        }
        self.charge_global(Stage::Sweep);
        schedule.phase.store(CLOSED, Relaxed);
    }

    /// To this heap's record if it has an open one of the global major.
    fn charge_global(&self, stage: Stage) {
        let has_record = self.recorder().has_global_record();
        if has_record { self.charge(Kind::Major, stage) } else { self.charge_outside(stage) }
    }
}
