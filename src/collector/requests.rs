//! Collections and checks that the program asks for.

use super::Collector;
use crate::compact::Compaction;
use crate::host::Host;
use crate::stats::cycle::{Cause, MajorBy, PauseKind};
use crate::trace::Budget;
use crate::verify::verify;

/// An idle moment is used for a minor once this much of the nursery has gone.
const IDLE_MINOR_FROM: f64 = 0.5;

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub cause: Cause,
    /// A minor becomes a major anyway if one is due.
    pub full: bool,
    pub immediate_mark: bool,
    pub immediate_sweep: bool,
    /// Implies the three above.
    pub compaction: Option<Compaction>,
}

impl Request {
    pub fn full(cause: Cause) -> Self {
        Self { cause, full: true, immediate_mark: true, immediate_sweep: true, compaction: None }
    }
}

impl<H: Host> Collector<H> {
    /// Collects, even if automatic collections are forbidden.
    pub fn collect(&self, request: Request) {
        if self.in_pause() {
            return;
        }
        self.finish_young_sweep();
        if request.full || request.compaction.is_some() || self.need_major.get() != MajorBy::None {
            self.major(request);
            if request.cause == Cause::Method && !self.books.any_open() {
                self.give_back(request.compaction.is_some());
            }
        } else {
            self.minor(request.cause, request.immediate_sweep, false);
        }
    }

    /// Leaves the heap small and old, as a process that is about to fork wants it.
    pub fn warm_up(&self) {
        self.collect(Request { compaction: Some(Compaction::Sparse), ..Request::full(Cause::Method) });
        self.trim_now();
    }

    /// Does due work for about `budget_ns`. Returns true if some remains.
    pub fn idle(&self, budget_ns: u64) -> bool {
        if !self.may_collect() {
            return false;
        }
        let deadline_ns = self.host.now_ns() + budget_ns;
        loop {
            let now_ns = self.host.now_ns();
            self.wants_major_now(now_ns);
            self.observe_memory(now_ns);
            let major_is_due = self.need_major.get() != MajorBy::None;
            let minor_is_due = self.ready_to_end.get() || self.young_progress() >= IDLE_MINOR_FROM;
            let surplus = self.scavenger.borrow().surplus();
            let remains = self.books.any_open() || major_is_due || minor_is_due || surplus > 0;
            if !remains || now_ns >= deadline_ns {
                return remains;
            }
            // Other threads are waiting for this one's turn to end, so the pause target still applies.
            let step_ns = (deadline_ns - now_ns).min(self.pause_target_ns());
            let budget = Budget::Until(now_ns + step_ns);
            if self.heap.unswept_blocks() > 0 {
                self.sweep_young(None, usize::MAX, budget);
            } else if major_is_due {
                self.start_due_major(Cause::Method, step_ns);
            } else if minor_is_due {
                self.minor(Cause::Method, false, false);
            } else if self.books.any_open() {
                self.step_major(budget);
            } else {
                self.release_surplus(budget);
            }
        }
    }

    /// Checks the whole heap, and reports damage to the host.
    pub fn verify(&self) {
        if !self.in_pause() {
            self.quietly(|| {
                self.retire_caches();
                self.check_heap();
            });
        }
    }

    pub(super) fn check_heap(&self) {
        if let Err(problem) = verify(&self.heap, &self.tracer, &self.host) {
            self.host.corrupt(&problem);
        }
    }

    /// Ends the open collections, however long that takes.
    pub fn finish_cycles(&self) {
        if self.in_pause() || !self.books.any_open() {
            return;
        }
        if self.tracer.is_marking() {
            self.finish_young_sweep();
            self.pause(PauseKind::Full, || {
                self.finish_marking();
                self.sweep_everything();
            });
        } else {
            self.pause(PauseKind::Sweep, || self.sweep_everything());
        }
    }
}
