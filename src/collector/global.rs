//! Paces the global major, which alone frees exported objects. Any mutator takes its next step, with all others stopped.
//!
//! It belongs to the mutator that ends its marking, whose record and totals then receive all of the marking's pauses.
//! Time that a mutator spends on sweeping is its own, whichever heap it sweeps.

use std::sync::atomic::Ordering::Relaxed;

use super::checkpoint::REST_PER_COST;
use super::pause::{Lap, Pause};
use super::peers::Everyone;
use super::{Collector, Request};
use crate::heap::HeapId;
use crate::host::Host;
use crate::major::Phase;
use crate::policy::{Contribution, Footprint, Quota, Tenure, global_quota};
use crate::stats::cycle::{Cause, Kind, MajorBy, PauseKind, Stage};
use crate::token::{Locked, Safepoint};
use crate::trace::GlobalMarking;

/// At this many times the growth that started it, every checkpoint takes a step; and each time more doubles it.
const OVERDUE: f64 = 1.25;
/// For tests, a step marks this much.
const COUNTED_BYTES: u64 = 16 << 10;

impl<H: Host> Collector<H> {
    pub(super) fn settle_contribution(&self, lock: &Locked) {
        let live = self.major.pacer(lock).live();
        *self.contribution.write(lock) = Contribution::settled(self.heap.total_exported.get(), live, self.net_malloc());
    }

    pub(super) fn report_contribution(&self, lock: &Locked, held: Footprint) {
        let (live, retained) = (self.major.pacer(lock).live(), self.major.grey.retained(lock));
        let mut contribution = self.contribution.write(lock);
        let changes = contribution.update(self.heap.total_exported.get(), live, retained, held);
        for (bytes, change) in self.peers.schedule.growth.iter().zip(changes).filter(|&(_, change)| change != 0) {
            bytes.fetch_add(change, Relaxed);
        }
        let change = contribution.update_net_malloc(self.net_malloc());
        if change != 0 {
            let add = |rise: u64| Some(rise.saturating_add_signed(change));
            _ = self.peers.schedule.malloc_rise.fetch_update(Relaxed, Relaxed, add);
        }
        if self.heap.arena.id == HeapId::FIRST {
            contribution.lower_to(self.memory.gauge(lock).off_heap());
            self.peers.schedule.measured_rise.store(contribution.reported().malloc, Relaxed);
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
        let [slots, buffers] = schedule.growth.each_ref().map(|bytes| bytes.load(Relaxed).max(0) as u64);
        let growth = slots + buffers.min(schedule.malloc_rise.load(Relaxed)).max(schedule.measured_rise.load(Relaxed));
        let debt =
            self.contribution.read(lock).debt(self.heap.total_exported.get(), growth, self.memory.resident_bytes(lock));
        debt.max(schedule.is_asked.load(Relaxed).into())
    }

    fn global_step_is_due(&self, lock: &Locked, now_ns: u64) -> bool {
        let (schedule, debt) = (&self.peers.schedule, self.global_debt(lock));
        // Ending it opens a major here.
        let can_help = !(schedule.is(Phase::Drained) && self.major.is_marking(lock));
        can_help
            && (debt >= 1.0 || !schedule.is(Phase::Closed))
            && (debt >= OVERDUE || now_ns >= schedule.rested_ns.load(Relaxed))
    }

    /// Takes a step if one is due. Another mutator may change this heap meanwhile.
    #[inline]
    pub(super) fn attend_global(&self, at: &Safepoint) {
        if H::HAS_LOCAL_HEAPS && self.heap.has_peers.get() {
            self.report_contribution(at, Footprint { slots: self.heap.spent_bytes.get(), malloc: 0 });
            let schedule = &self.peers.schedule;
            if schedule.is_attended.load(Relaxed) {
                // C code that allocates may not look for interrupts until it returns, and all others would wait for it.
                self.host.submit_to_stop(at);
            } else if self.settings(at).allow_full_mark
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
            if schedule.is(Phase::Sweeping) {
                self.pause_since(at, PauseKind::Sweep, asked_ns, |pause| {
                    pause.sweep_all_heaps(everyone, pause.global_quota(stop_ns, 0))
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
        !self.peers.schedule.is(Phase::Closed)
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
                if self.peers.schedule.is(Phase::Sweeping) {
                    pause.sweep_all_heaps(everyone, Quota::UNLIMITED);
                }
                pause.sweep_majors(everyone, Quota::UNLIMITED);
                pause.recorder().requested(request.cause);
                pause.open_global(request.cause, reason, sweeps, self.local.mutators.first.id);
                let marking = pause.start_marking(everyone);
                marking.rescan();
                marking.slice(Quota::UNLIMITED);
                pause.end_global_marking(everyone, &marking, request.cause, true);
                if sweeps {
                    pause.sweep_all_heaps(everyone, Quota::UNLIMITED);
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

pub(super) type Marking<'a, H> = GlobalMarking<'a, H, Everyone<'a, H>>;

impl<'p, H: Host> Pause<'p, H> {
    fn global_quota(&self, stop_ns: u64, failures: u32) -> Quota {
        let (gc, world) = (self.gc, &self.world);
        let (torture, doublings) = (gc.settings(world).torture, failures + (gc.global_debt(world) - OVERDUE) as u32);
        match torture.slices || torture.counted {
            true => Quota::of_work(COUNTED_BYTES << doublings.min(40)),
            false => global_quota(gc.host.now_ns(), gc.pause_target_ns(world) / 2, stop_ns, doublings),
        }
    }

    fn marking<'a>(&'a self, everyone: &'a Everyone<H>) -> Marking<'a, H> {
        GlobalMarking::new(everyone.all, &self.gc.peers.grey, self.gc.tracer(), &self.gc.host, everyone)
    }

    fn start_marking<'a>(&'a self, everyone: &'a Everyone<H>) -> Marking<'a, H> {
        let (schedule, marking) = (&self.gc.peers.schedule, self.marking(everyone));
        schedule.phase.set(Phase::Marking);
        schedule.is_spoilt.store(false, Relaxed);
        schedule.started_ns.set(self.gc.host.now_ns());
        schedule.failures.set(0);
        marking.start();
        marking
    }

    fn mark_all_heaps(&self, everyone: &Everyone<H>, stop_ns: u64) {
        let (gc, schedule, quota) = (self.gc, &self.gc.peers.schedule, self.global_quota(stop_ns, 0));
        everyone.others().for_each(|other| other.make_stores_good(everyone.all));
        let begins = schedule.is(Phase::Closed) || schedule.is_spoilt.load(Relaxed);
        let marking = if begins { self.start_marking(everyone) } else { self.marking(everyone) };
        self.recorder().sliced_globally();
        let (mut is_done, mut laps) = (begins || marking.slice(quota), Lap::default());
        if is_done && !begins {
            schedule.phase.set(Phase::Drained);
            laps = self.lap();
            is_done = !gc.major.is_marking(&self.world) && self.sweep_majors(everyone, quota);
        }
        if is_done {
            let begun_ns = gc.host.now_ns();
            marking.rescan();
            is_done = marking.slice(self.global_quota(stop_ns + gc.host.now_ns() - begun_ns, schedule.failures.get()));
            schedule.failures.update(|failures| failures + u32::from(!is_done && !begins));
        }
        let Lap { cpu_ns, wall_ns } = laps.plus(self.lap());
        if is_done && !gc.major.is_marking(&self.world) && self.sweep_majors(everyone, quota) {
            self.sweep_everything();
            self.open_global(Cause::Newobj, MajorBy::Oldgen, false, gc.local.mutators.first.id);
            self.recorder().charged(Kind::Major, Stage::Mark, cpu_ns, wall_ns);
            self.end_global_marking(everyone, &marking, Cause::Newobj, false);
        } else {
            schedule.marking.update(|marking| self.recorder().paused_for(marking, cpu_ns, wall_ns));
        }
    }

    fn end_global_marking(&self, everyone: &Everyone<H>, marking: &Marking<H>, cause: Cause, is_requested: bool) {
        let schedule = &self.gc.peers.schedule;
        self.recorder().inherited(&schedule.marking.take());
        self.give_verdict(everyone, marking, cause, is_requested);
        everyone.heaps().for_each(|heap| heap.settle_contribution(everyone.all));
        schedule.judges_unseen.set(schedule.measured_rise.load(Relaxed) > 2 * schedule.malloc_rise.load(Relaxed));
        schedule.forgive();
        schedule.swept_heaps.set(0);
        schedule.phase.set(Phase::Sweeping);
    }

    /// Sweeps for each heap whose major is being swept. Returns true if none is left.
    fn sweep_majors(&self, everyone: &Everyone<H>, quota: Quota) -> bool {
        everyone.heaps().all(|heap| self.sweep_major_of(heap, quota))
    }

    /// Frees the condemned objects, and then does for each heap what its own mutator has not got round to.
    fn sweep_all_heaps(&self, everyone: &Everyone<H>, quota: Quota) {
        let (gc, all, schedule) = (self.gc, everyone.all, &self.gc.peers.schedule);
        let is_freed = gc.free_condemned(everyone, quota);
        self.charge_global(Stage::Sweep);
        if !is_freed {
            return;
        }
        // A heap that has taken another's place in the list waits for the next global major, or sweeps by itself.
        for heap in everyone.others().chain([gc]).skip(schedule.swept_heaps.get()) {
            if !self.sweep_major_of(heap, quota) {
                return;
            }
            let is_idle = heap.checkpoints.last_ns(all) < schedule.started_ns.get();
            heap.shed_blocks(all, if is_idle && !std::ptr::eq(heap, gc) { 0 } else { heap.nursery_blocks(all) });
            schedule.swept_heaps.update(|heaps| heaps + 1);
            if quota.until_ns != 0 && quota.is_spent(0, || gc.host.now_ns()) {
                return self.charge_global(Stage::Sweep);
            }
        }
        self.charge_global(Stage::Sweep);
        // What C libraries have freed is in no account, and would pass for live until malloc is trimmed.
        if schedule.judges_unseen.get() {
            gc.memory.request_trim(all, true);
        }
        schedule.phase.set(Phase::Closed);
    }
}
