//! The marking of minors and majors, from the opening of a record until its garbage is known.

use super::books::{Owner, Phase};
use super::{Collector, Request};
use crate::compact::{Compaction, compact};
use crate::host::{Event, Host};
use crate::policy::Minor;
use crate::stats::cycle::{Cause, MajorBy, PauseKind};
use crate::trace::{self, Budget, Census, Tenure};

impl<H: Host> Collector<H> {
    /// Only an `automatic` minor has seen a whole nursery, so only those teach the policy anything.
    pub(super) fn minor(&self, cause: Cause, immediate_sweep: bool, automatic: bool) {
        self.finish_young_sweep();
        // Each step of a lazy sweep would stop every mutator again.
        let immediate_sweep = immediate_sweep || self.has_several_mutators();
        self.pause(PauseKind::Minor, || {
            let (heap, host) = (&self.heap, &self.host);
            let (started_ns, first_survivors) = (host.now_ns(), self.books.young_survivors.get().objects);
            let had_whole_nursery = automatic && self.young_progress() >= 1.0;
            self.open(Owner::Minor, cause, MajorBy::None, immediate_sweep);
            self.begin_tracing();
            let eager = automatic && self.nursery.borrow().promotes_at_once();
            let effort = self.tracer.trace_young(heap, host, if eager { Tenure::Survivors } else { Tenure::Aged });
            let mut pause_ns = host.now_ns() - started_ns;

            let major_ends = self.ready_to_end.take() && self.try_to_end_major();
            self.tracer.clear_weak(heap, host, major_ends);
            let census = self.age(major_ends);
            self.books.count_minor_work(effort.scanned, census.blocks);
            self.end_marking(Owner::Minor);
            if major_ends {
                self.end_major_marking();
            } else {
                pause_ns = host.now_ns() - started_ns;
            }
            self.after_marking(if major_ends { Owner::Major } else { Owner::Minor });

            if had_whole_nursery {
                let minor = Minor {
                    pause_ns,
                    period_ns: started_ns - self.last_minor_ns.get(),
                    barrier_ns: effort.barrier_ns,
                    survivors: effort.from_roots,
                    first_survivors,
                    second_survivors: census.second_survivors,
                    old_footprint: self.footprint().total(),
                };
                self.nursery.borrow_mut().adapt(&minor, self.pause_target_ns());
            }
            self.last_minor_ns.set(started_ns);
            self.books.describe(Owner::Minor);
            self.sweep_young_blocks(None, if immediate_sweep { usize::MAX } else { 0 }, Budget::Unlimited);
        });
    }

    /// The minor has just shaded all that the roots and the young objects reach. If that cannot be scanned quickly,
    /// the major goes back to slices.
    fn try_to_end_major(&self) -> bool {
        self.charge(Owner::Minor, Phase::Mark);
        let budget = match self.step_budget() {
            Budget::Least => Budget::Least,
            _ => Budget::Until(self.host.now_ns() + self.pause_target_ns() / 4),
        };
        let ends = self.tracer.slice(&self.heap, &self.host, budget);
        self.charge(Owner::Major, Phase::Mark);
        ends
    }

    pub(super) fn major(&self, request: Request) {
        let reason = self.need_major.get();
        let reason = if reason == MajorBy::None { MajorBy::Force } else { reason };
        self.finish_cycles();
        let compaction = request.compaction.or(self.auto_compact.get().then_some(Compaction::Sparse));
        let moves_all = self.settings.borrow().torture.moves;
        let compaction = compaction.map(|how| if moves_all { Compaction::Everything } else { how });
        let at_once = request.immediate_mark || compaction.is_some() || self.settings.borrow().safe;
        let immediate_sweep = (request.immediate_sweep && at_once) || compaction.is_some();

        self.pause(if at_once { PauseKind::Full } else { PauseKind::Slice }, || {
            self.need_major.set(MajorBy::None);
            self.pacer.borrow_mut().started(self.host.now_ns(), self.footprint());
            self.open(Owner::Major, request.cause, reason, immediate_sweep);
            if !at_once {
                self.tracer.start_major(&self.heap, &self.host);
                return self.charge(Owner::Major, Phase::Mark);
            }
            self.begin_tracing();
            let tenure = if compaction.is_some() { Tenure::Everything } else { Tenure::Aged };
            self.tracer.trace_all(&self.heap, &self.host, tenure, compaction.is_some());
            self.conclude_major();
            if let Some(how) = compaction {
                self.compact(how);
            } else if immediate_sweep {
                self.sweep_everything();
            }
        });
    }

    pub(super) fn slice(&self, budget: Budget) {
        self.pause(PauseKind::Slice, || {
            self.books.describe(Owner::Major);
            self.books.major_slices.update(|slices| slices + 1);
            self.ready_to_end.set(self.tracer.slice(&self.heap, &self.host, budget));
            self.charge(Owner::Major, Phase::Mark);
        });
    }

    /// Ends a sliced major's marking with no minor to do it. The young garbage that it finds is the major's.
    pub(super) fn finish_marking(&self) {
        self.books.describe(Owner::Major);
        self.ready_to_end.set(false);
        self.begin_tracing();
        self.tracer.trace_young(&self.heap, &self.host, Tenure::Aged);
        self.tracer.slice(&self.heap, &self.host, Budget::Unlimited);
        self.conclude_major();
    }

    fn conclude_major(&self) {
        self.tracer.clear_weak(&self.heap, &self.host, true);
        self.age(true);
        self.end_major_marking();
        self.after_marking(Owner::Major);
    }

    /// Starts a new nursery.
    fn begin_tracing(&self) {
        self.retire_caches();
        self.heap.end_quarantine();
        self.nursery.borrow_mut().emptied(self.heap.spent_bytes.take());
        self.settled_malloc.set(self.malloc.net());
    }

    fn age(&self, major_ends: bool) -> Census {
        self.host.marking_finished();
        let census = trace::age(&self.heap, major_ends);
        if self.tracer.is_marking() {
            self.tracer.blackened.update(|amount| amount + census.promoted);
        }
        self.books.promoted_bytes.update(|bytes| bytes + census.promoted.bytes);
        self.books.young_survivors.set(census.aged);
        self.queued_blocks.set(self.heap.unswept_blocks());
        self.queued_ns.set(self.host.now_ns());
        census
    }

    fn end_major_marking(&self) {
        self.tracer.end_major(&self.heap);
        self.sweep_cursor.set(Some(0));
        self.end_marking(Owner::Major);
    }

    fn end_marking(&self, owner: Owner) {
        self.note_mark_end(owner);
        self.host.event(Event::EndMark);
        self.charge(owner, Phase::Mark);
    }

    fn after_marking(&self, owner: Owner) {
        if self.settings.borrow().verify {
            self.check_heap();
            self.charge(owner, Phase::Mark);
        }
        self.sweep_walked_blocks(owner);
    }

    fn compact(&self, how: Compaction) {
        self.sweep_all_blocks();
        self.heap.end_quarantine();
        self.note_sweep_end(Owner::Major);
        let moved = compact(&self.heap, &self.tracer, &self.host, how);
        self.heap.spent_bytes.set(0);
        if self.settings.borrow().verify {
            self.check_heap();
        }
        self.note_compaction(moved);
        self.close_swept();
    }

    /// A major is due only because of what has survived a collection and its sweep.
    pub(super) fn consider_major(&self) {
        // Only here, so that the limits in `GC.stat` are the ones that were last applied.
        self.pacer.borrow_mut().tick(self.host.now_ns());
        if !self.books.major_is_open() && self.need_major.get() == MajorBy::None {
            self.need_major.set(self.pacer.borrow().due(self.footprint(), self.tracer.shady_count.get()));
        }
    }

    pub(super) fn set_need_major(&self, reason: MajorBy) {
        self.need_major.set(reason);
        self.publish_latest();
    }
}
