//! The marking of minors and majors, from the opening of a record until its garbage is known.

use super::pause::Pause;
use super::{Collector, Request};
use crate::compact::{Compaction, compact};
use crate::host::{Event, Host};
use crate::local::YoungSweep;
use crate::memory::ALERT_NS;
use crate::os::clock;
use crate::policy::{Budget, Footprint, Minor, Promotion, Start, Tenure};
use crate::stats::cycle::{Boundary, Cause, Cycle, Kind, MajorBy, PauseKind, Stage};
use crate::token::{AllStopped, Safepoint};
use crate::trace::{self, Census};

/// Each returns the CPU time of its pause.
impl<H: Host> Collector<H> {
    /// With `ending`, it tries to end the major's marking too. Only one that `is_whole`, having followed a whole
    /// nursery, teaches the policy anything.
    pub(super) fn automatic_minor(
        &self,
        at: &Safepoint,
        cause: Cause,
        promotion: Promotion,
        ending: Option<Budget>,
        is_whole: bool,
    ) -> u64 {
        self.pause(at, PauseKind::Minor, false, |pause| {
            let minor = pause.minor(cause, promotion, ending, false);
            self.local.note_cost(&pause.world, minor.cost_ns);
            if is_whole {
                let prices = self.major.pacer(at).prices(self.growth(at));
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
            pause.open_major(request.cause, reason, request.immediate_sweep || compaction.is_some(), false);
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
            pause.open_major(start.cause, start.reason, false, start.is_partial);
            self.tracer().start_major(&pause.world, start.is_partial);
            self.major.set_drained(&pause.world, start.is_brief);
            if !start.minor_follows {
                self.tracer().shade_roots(&pause.world, &self.host);
            }
            pause.charge(Kind::Major, Stage::Mark);
        })
    }

    pub(super) fn slice(&self, at: &Safepoint, budget: Budget) -> u64 {
        self.pause(at, PauseKind::Slice, false, |pause| {
            pause.recorder().sliced();
            pause.mark_old(budget);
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
            partial: kind == Kind::Major && gc.major.is_partial(world),
            immediate_sweep,
            unix_time_ns: clock::unix_ns(),
            process_cpu_ns: if profiling { gc.host.process_cpu_ns() } else { 0 },
            malloc_increase: gc.local.buffers.increase(world),
            malloc_limit: gc.local.nursery_size(world).malloc,
            mark_start: gc.survey(world, None).boundary,
            ..Cycle::default()
        };
        let now_ns = gc.host.now_ns();
        self.recorder().opened(kind, cycle, now_ns);
        gc.publish_latest(world);
        self.announce(kind, Event::Start);
    }

    fn open_major(&self, cause: Cause, reason: MajorBy, immediate_sweep: bool, is_partial: bool) {
        self.start_major(is_partial);
        self.open(Kind::Major, cause, reason, immediate_sweep, None);
    }

    pub fn open_global(&self, cause: Cause, reason: MajorBy, immediate_sweep: bool, ended_by: u64) {
        self.start_major(false);
        self.open(Kind::Major, cause, reason, immediate_sweep, Some(ended_by));
    }

    fn start_major(&self, is_partial: bool) {
        let (gc, world) = (self.gc, &self.world);
        let runway = {
            let pacer = gc.major.pacer(world);
            let most = gc.memory.limit(world).runway(gc.limited_growth(world), &pacer);
            // Far more malloc than a nursery holds may be drift, which must not lengthen the runway (bound 2).
            let Footprint { slots, malloc } = gc.local.harvest(world).promoted;
            pacer.runway(slots + malloc.min(2 * gc.local.nursery_size(world).malloc)).min(most.unwrap_or(u64::MAX))
        };
        gc.major.start(world, runway, is_partial);
    }

    fn minor(&self, cause: Cause, promotion: Promotion, ending: Option<Budget>, immediate_sweep: bool) -> Minor {
        let (gc, world) = (self.gc, &self.world);
        // Each step of a lazy sweep would stop every mutator again.
        let immediate_sweep = immediate_sweep || gc.local.mutators.are_several(world);
        let (before, limit) = (gc.local.harvest(world), gc.local.nursery_size(world).malloc);
        let begun_ns = ending.map_or(0, |_| gc.host.now_ns());
        self.open(Kind::Minor, cause, MajorBy::None, immediate_sweep, None);
        self.end_nursery();
        let effort = gc.tracer().trace_young(world, &gc.host, promotion);
        self.charge(Kind::Minor, Stage::Mark);
        let traced_ns = self.cpu_ns();

        // The minor has just shaded all that the roots and the young objects reach. If that cannot be scanned within
        // the budget, the major goes back to slices.
        let major_ends = ending.is_some_and(|budget| self.mark_old(budget.delayed(gc.host.now_ns() - begun_ns)));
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

        let harvest = gc.local.harvest(world);
        self.recorder().attended(Kind::Minor);
        if immediate_sweep {
            self.sweep_young(None, Budget::UNLIMITED);
        }
        self.close_swept();
        Minor {
            cost_ns,
            variable_ns: effort.variable_ns,
            rescan_ns: effort.rescan_ns,
            roused: effort.roused,
            // A forked child's clock has started again.
            period_ns: harvest.cpu_ns.checked_sub(before.cpu_ns).unwrap_or(harvest.cpu_ns),
            allocated: harvest.allocated,
            by_malloc: harvest.allocated.malloc >= limit,
            survivors: census.promoted.objects + census.aged.objects,
            aged: census.aged,
            first_survivors: before.survivors.objects,
            second_survivors: census.second_survivors,
            promoted: match promotion.tenure {
                Tenure::Never => Footprint { malloc: 0, ..harvest.promoted },
                _ => harvest.promoted,
            },
            old_growth: gc.growth(world).slots,
            kept_bytes: gc.heap.old_objects.get().bytes + census.aged.bytes,
        }
    }

    /// Returns true if nothing is grey any more.
    fn mark_old(&self, budget: Budget) -> bool {
        let drained = self.gc.tracer().slice(&self.world, &self.gc.host, budget);
        self.gc.major.set_drained(&self.world, drained);
        self.charge(Kind::Major, Stage::Mark);
        drained
    }

    /// Ends a sliced major's marking with no minor to do it. The young garbage that it finds is the major's.
    pub fn finish_marking(&self, promotion: Promotion) {
        self.recorder().attended(Kind::Major);
        self.end_nursery();
        self.gc.tracer().trace_young(&self.world, &self.gc.host, promotion);
        self.gc.tracer().slice(&self.world, &self.gc.host, Budget::UNLIMITED);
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
        let (allocated, counted) = (gc.young_size(world), local.buffers.increase(world));
        if counted >= local.nursery_size(world).malloc {
            memory.guard_top(world);
        }
        // Growth that no account has is owed for like any other (bound 1).
        let measured = memory.nursery_ended(world, counted, local.unseen_limit(world), local.harvest(world).precedent);
        gc.major.spend(world, measured.saturating_sub(local.harvest(world).promoted.malloc));
        gc.major.note_young_malloc(world, counted);
        gc.major.nursery_ended(world);
        gc.review_recycling(world);
        local.end_nursery(world, allocated, gc.host.process_cpu_ns());
        heap.spent_bytes.set(0);
    }

    fn age(&self, kind: Kind, major_ends: bool) -> Census {
        let (gc, world) = (self.gc, &self.world);
        gc.host.marking_finished(major_ends && !gc.major.is_partial(world) && !gc.heap.has_peers.get());
        self.take_census(kind, major_ends)
    }

    fn take_census(&self, kind: Kind, major_ends: bool) -> Census {
        let (gc, world) = (self.gc, &self.world);
        let census = trace::age(world, &gc.heap, major_ends);
        gc.major.grey.note_promoted(world, census.promoted);
        gc.major.spend(world, census.promoted.bytes);
        self.recorder().promoted(census.promoted.bytes);
        let sweep = YoungSweep { kind, queued_blocks: gc.heap.unswept_blocks() as u64, queued_ns: gc.host.now_ns() };
        gc.local.start_sweep(world, &census, sweep);
        census
    }

    fn end_major_marking(&self) {
        let (gc, world) = (self.gc, &self.world);
        // Only counted malloc can be told to have died.
        let growth = gc.growth(world).slots + gc.local.buffers.change(world).max(0) as u64;
        let graduates = gc.tortured_choice(world).unwrap_or(gc.major.pacer(world).graduates());
        gc.tracer().end_major(world, graduates);
        gc.major.start_sweep(world, &gc.heap, growth);
        gc.major.note_young_malloc(world, gc.local.harvest(world).allocated.malloc);
        self.end_marking(Kind::Major);
    }

    fn end_marking(&self, kind: Kind) {
        let (gc, world) = (self.gc, &self.world);
        let (survey, survivors) = (gc.survey(world, Some(kind)), gc.local.harvest(world).survivors);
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
