//! The marking of minors and majors, from the opening of a record until its garbage is known.

use super::pause::Pause;
use super::{Collector, Request};
use crate::compact::{Compaction, compact};
use crate::host::{Event, Host};
use crate::local::YoungSweep;
use crate::major::Run;
use crate::memory::ALERT_NS;
use crate::os::clock;
use crate::policy::{Footprint, Minor, Promotion, Quota, Start, Tenure};
use crate::stats::cycle::{Boundary, Cause, Cycle, Kind, MajorBy, PauseKind, Stage};
use crate::token::{AllStopped, Safepoint};
use crate::trace::{self, Census};
use crate::units::MIB;

/// Each returns the CPU time of its pause.
impl<H: Host> Collector<H> {
    /// With `ending`, it tries to end the major's marking too. Only one that `is_whole`, having followed a whole
    /// nursery, teaches the policy anything.
    pub(super) fn automatic_minor(
        &self,
        at: &Safepoint,
        cause: Cause,
        promotion: Promotion,
        ending: Option<Quota>,
        is_whole: bool,
    ) -> u64 {
        self.pause(at, PauseKind::Minor, false, |pause| {
            let minor = pause.minor(cause, promotion, ending, false);
            self.local.note_cost(&pause.world, &minor);
            if is_whole {
                let prices = self.major.pacer(at).prices();
                self.local.adapt(&pause.world, &minor, &prices, self.pause_target_ns(at));
            }
        })
    }

    /// A minor, even if a major is due.
    pub fn requested_minor(&self, at: &Safepoint, cause: Cause, promotion: Promotion, immediate_sweep: bool) {
        self.finish_young_sweep(at);
        self.pause(at, PauseKind::Minor, false, |pause| _ = pause.minor(cause, promotion, None, immediate_sweep));
    }

    /// Marks in one pause. No collection is open.
    pub(super) fn major(&self, at: &Safepoint, request: Request, reason: MajorBy, tenure: Tenure) -> u64 {
        // Moving objects changes the host's own tables, which other heaps' mutators may be using.
        let compaction = request.compaction.or(self.auto_compaction(at)).filter(|_| !self.heap.has_peers.get());
        self.major_moving(at, request, reason, tenure, compaction)
    }

    pub(super) fn auto_compaction(&self, at: &Safepoint) -> Option<Compaction> {
        self.auto_compacts(at).then_some(Compaction::Sparse)
    }

    pub(super) fn major_moving(
        &self,
        at: &Safepoint,
        request: Request,
        reason: MajorBy,
        tenure: Tenure,
        compaction: Option<Compaction>,
    ) -> u64 {
        let moves_all = self.settings(at).torture.moves;
        let compaction = compaction.map(|how| if moves_all { Compaction::Everything } else { how });
        let tenure = if compaction.is_some() { Tenure::Everything } else { tenure };
        self.pause(at, PauseKind::Full, false, |pause| {
            pause.open_major(request.cause, reason, request.immediate_sweep || compaction.is_some(), true);
            pause.end_nursery();
            self.tracer().trace_all(&pause.world, &self.host, tenure, compaction.is_some());
            pause.conclude_major();
            match compaction {
                Some(how) => pause.compact(how),
                None if request.immediate_sweep => pause.sweep_everything(),
                None => pause.close_swept(),
            }
        })
    }

    /// Opens a sliced major. None is open.
    pub fn start_major(&self, at: &Safepoint, start: Start) -> u64 {
        self.pause(at, PauseKind::Slice, false, |pause| {
            pause.open_major(start.cause, start.reason, false, start.minor_follows);
            if start.is_thorough {
                let promoted = self.tracer().promote_stored(&pause.world, &self.host);
                self.local.note_promoted(&pause.world, promoted);
                pause.recorder().promoted(promoted.bytes);
            }
            self.tracer().start_major(&pause.world);
            if !start.minor_follows {
                self.tracer().shade_roots(&pause.world, &self.host);
            }
            pause.charge(Kind::Major, Stage::Mark);
        })
    }

    pub(super) fn slice(&self, at: &Safepoint, quota: Quota) -> u64 {
        self.pause(at, PauseKind::Slice, false, |pause| {
            pause.recorder().sliced();
            self.tracer().shade_roots(&pause.world, &self.host);
            pause.mark_old(quota);
        })
    }
}

impl<H: Host> Pause<'_, H> {
    /// For a global major, `ended_by` is the mutator that ended its marking.
    fn open(&self, kind: Kind, cause: Cause, major_by: MajorBy, immediate_sweep: bool, ended_by: Option<u64>) {
        let (gc, world) = (self.gc, &self.world);
        let profiling = self.recorder().profiler.enabled;
        let cycle = Cycle {
            ractor: ended_by.unwrap_or_else(|| gc.host.current_mutator()),
            heap: if gc.host.has_local_heap() { gc.local.mutators.first.id } else { 0 },
            global: ended_by.is_some() || gc.local.mutators.are_several(world),
            cause,
            major_by,
            immediate_sweep,
            unix_time_ns: clock::unix_ns(),
            process_cpu_ns: if profiling { gc.host.process_cpu_ns() } else { 0 },
            malloc_increase: gc.local.buffers.increase(world),
            malloc_limit: gc.local.nursery_size(world).malloc,
            promise: gc.promise(world).unwrap_or_default(),
            mark_start: gc.survey(world, None).boundary,
            ..Cycle::default()
        };
        let now_ns = gc.host.now_ns();
        self.recorder().opened(kind, cycle, now_ns);
        gc.publish_latest(world);
        self.announce(kind, Event::Start);
    }

    fn open_major(&self, cause: Cause, reason: MajorBy, immediate_sweep: bool, ends_nursery: bool) {
        self.start_major(cause, ends_nursery);
        self.open(Kind::Major, cause, reason, immediate_sweep, None);
    }

    pub fn open_global(&self, cause: Cause, reason: MajorBy, immediate_sweep: bool, ended_by: u64) {
        self.start_major(cause, true);
        self.open(Kind::Major, cause, reason, immediate_sweep, Some(ended_by));
    }

    fn start_major(&self, cause: Cause, ends_nursery: bool) {
        let (gc, world) = (self.gc, &self.world);
        // What will survive of the current nursery also comes out of the major's share of the budget.
        let pending = gc.pending_growth(world, gc.young_size(world).total());
        let share = gc.standing.share(world);
        let (runway, survivors) = (share - pending.min(share) / 2, gc.local.last_nursery(world).survivors.bytes);
        let is_requested = !matches!(cause, Cause::Newobj | Cause::Malloc);
        gc.major.start(world, Run::new(runway, is_requested, ends_nursery, survivors));
    }

    fn minor(&self, cause: Cause, promotion: Promotion, ending: Option<Quota>, immediate_sweep: bool) -> Minor {
        let (gc, world) = (self.gc, &self.world);
        // Each step of a lazy sweep would stop every mutator again.
        let immediate_sweep = immediate_sweep || gc.local.mutators.are_several(world);
        let before = gc.local.last_nursery(world);
        let begun_ns = ending.map_or(0, |_| gc.host.now_ns());
        self.open(Kind::Minor, cause, MajorBy::None, immediate_sweep, None);
        self.end_nursery();
        let effort = gc.tracer().trace_young(world, &gc.host, promotion);
        self.charge(Kind::Minor, Stage::Mark);
        let traced_ns = self.cpu_ns();

        // The minor has just shaded all that the roots and the young objects reach. If that cannot be scanned within
        // the quota, the major goes back to slices.
        let major_ends = ending.is_some_and(|quota| self.mark_old(quota.delayed(gc.host.now_ns() - begun_ns)));
        let slice_ns = self.cpu_ns() - traced_ns;
        gc.tracer().clear_weak(world, &gc.host, major_ends);
        let census = self.age(Kind::Minor, major_ends);
        self.recorder().traced_young(effort.scanned, effort.stacks, census.blocks);
        self.end_marking(Kind::Minor);
        let cost_ns = if major_ends { traced_ns } else { self.cpu_ns() - slice_ns };
        if major_ends {
            self.end_major_marking();
        }
        self.after_marking(if major_ends { Kind::Major } else { Kind::Minor });

        let last = gc.local.last_nursery(world);
        self.recorder().attended(Kind::Minor);
        if immediate_sweep {
            self.sweep_young(None, Quota::UNLIMITED);
        }
        self.close_swept();
        let survivors = census.promoted.objects + census.aged.objects;
        Minor {
            cost_ns,
            variable_ns: effort.variable_ns,
            rescan_ns: effort.rescan_ns,
            // A forked child's clock has started again.
            period_ns: last.cpu_ns.checked_sub(before.cpu_ns).unwrap_or(last.cpu_ns),
            allocated: last.allocated,
            unseen: last.unseen,
            survivors,
            aged: census.aged,
            first_survivors: before.survivors.objects,
            second_survivors: census.second_survivors,
            promoted: match promotion.tenure {
                // Only logged children have been promoted, and they are taken to own their share of the buffers.
                Tenure::Never => Footprint {
                    malloc: last.promoted.malloc / survivors.max(1) * census.promoted.objects,
                    ..last.promoted
                },
                _ => last.promoted,
            },
            never_promotes: promotion == Promotion::NONE,
        }
    }

    /// Returns true if nothing is grey any more.
    fn mark_old(&self, quota: Quota) -> bool {
        let drained = self.gc.tracer().slice(&self.world, &self.gc.host, quota);
        self.gc.major.set_drained(&self.world, drained);
        self.charge(Kind::Major, Stage::Mark);
        drained
    }

    /// Ends a sliced major's marking with no minor to do it. The young garbage that it finds is the major's.
    pub fn finish_marking(&self, promotion: Promotion) {
        self.recorder().attended(Kind::Major);
        self.end_nursery();
        self.gc.tracer().trace_young(&self.world, &self.gc.host, promotion);
        self.gc.tracer().slice(&self.world, &self.gc.host, Quota::UNLIMITED);
        self.conclude_major();
    }

    fn conclude_major(&self) {
        self.gc.tracer().clear_weak(&self.world, &self.gc.host, true);
        self.age(Kind::Major, true);
        self.end_major_marking();
        self.after_marking(Kind::Major);
    }

    /// Takes a global major's marking for that of this heap's open major.
    pub fn conclude_global(&self, all: &AllStopped, promotes: bool) {
        self.end_nursery();
        self.gc.tracer().accept_verdict(all, &self.gc.peers.grey, promotes);
        self.take_census(Kind::Major, true);
        self.end_major_marking();
    }

    fn end_nursery(&self) {
        let (gc, world) = (self.gc, &self.world);
        let Collector { heap, local, memory, .. } = gc;
        assert!(local.sweep(world).is_none(), "a young sweep ends before the next collection starts");
        local.mutators.retire_all(world, heap);
        heap.end_quarantine();
        gc.measure(world, ALERT_NS);
        if local.buffers.increase(world) >= MIB as u64 && !gc.is_visited() {
            gc.doubt_buffers(world, u64::MAX);
        }
        let (allocated, counted) = (gc.young_size(world), local.buffers.believed(world));
        if counted >= allocated.slots {
            memory.guard_top(world);
        }
        // Growth that was measured, but that the account of malloc missed, adds to the major's debt like any other.
        let measured = memory.nursery_ended(
            world,
            counted,
            local.nursery(world).unseen_limit(),
            local.last_nursery(world).previous_minor,
        );
        gc.major.spend(
            world,
            Footprint { slots: 0, malloc: measured.saturating_sub(local.last_nursery(world).promoted.malloc) },
        );
        gc.major.note_young_malloc(world, counted);
        gc.major.nursery_ended(world);
        gc.review_recycling(world);
        local.end_nursery(world, allocated, gc.host.process_cpu_ns());
        heap.spent_bytes.set(0);
    }

    fn age(&self, kind: Kind, major_ends: bool) -> Census {
        self.gc.host.marking_finished(major_ends && !self.gc.heap.has_peers.get());
        self.take_census(kind, major_ends)
    }

    fn take_census(&self, kind: Kind, major_ends: bool) -> Census {
        let (gc, world) = (self.gc, &self.world);
        let census = trace::age(world, &gc.heap, major_ends);
        gc.major.grey.note_promoted(world, census.promoted);
        gc.major.spend(world, Footprint { slots: census.promoted.bytes, malloc: 0 });
        self.recorder().promoted(census.promoted.bytes);
        let sweep = YoungSweep { kind, queued_blocks: gc.heap.unswept_blocks() as u64, queued_ns: gc.host.now_ns() };
        gc.local.start_sweep(world, &census, sweep);
        gc.review_budget(world);
        census
    }

    fn end_major_marking(&self) {
        let (gc, world) = (self.gc, &self.world);
        // Only counted malloc can be told to have died.
        let growth = gc.growth(world).slots + gc.local.buffers.change(world).max(0) as u64;
        gc.tracer().end_major(world);
        gc.major.start_sweep(world, &gc.heap, growth, gc.standing.share(world));
        gc.major.note_young_malloc(world, gc.local.last_nursery(world).allocated.malloc);
        self.end_marking(Kind::Major);
    }

    fn end_marking(&self, kind: Kind) {
        let (gc, world) = (self.gc, &self.world);
        let (survey, survivors) = (gc.survey(world, Some(kind)), gc.local.last_nursery(world).survivors);
        self.recorder().marked(kind, survey, gc.heap.old_objects.get() + survivors);
        gc.publish_latest(world);
        self.announce(kind, Event::EndMark);
        self.charge(kind, Stage::Mark);
    }

    fn after_marking(&self, kind: Kind) {
        if self.gc.settings(&self.world).verify {
            self.gc.check_heap(&self.world);
            self.charge(kind, Stage::Mark);
        }
        self.sweep_walked_blocks(kind);
    }

    fn compact(&self, how: Compaction) {
        let (gc, world) = (self.gc, &self.world);
        self.sweep_all_blocks();
        gc.heap.end_quarantine();
        let survey = gc.survey(world, Some(Kind::Major));
        self.recorder().swept(Kind::Major, survey);
        let moved = compact(world, &gc.heap, &gc.local.remembered, &gc.host, how);
        gc.heap.spent_bytes.set(0);
        if gc.settings(world).verify {
            gc.check_heap(world);
        }
        let end = Boundary { live: gc.heap.old_objects.get().bytes, ..gc.survey(world, Some(Kind::Major)).boundary };
        self.recorder().compacted(end, moved);
        self.charge(Kind::Major, Stage::Compact);
        self.close_swept();
    }
}
