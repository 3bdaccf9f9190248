//! Pauses, and the timing of all of the collector's work.
//!
//! Time is taken in laps: each ends with a charge to one collection and phase, so nothing is counted twice or not
//! at all. The CPU clock is a system call that costs half a microsecond on a virtual machine. So while sweep steps
//! are short they are timed by the monotonic clock alone, which differs only if the thread is descheduled.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use super::Collector;
use super::books::{Owner, Phase};
use crate::host::{Event, Host};
use crate::stats::cycle::{PauseKind, Phases};

/// After a sweep step of this length, the next reads the CPU clock.
const LONG_STEP_NS: u64 = 150_000;
/// A lap without the CPU clock that takes longer than this is taken to have been descheduled for the rest.
const LONGEST_UNCLOCKED_LAP_NS: u64 = 500_000;

#[derive(Default)]
pub struct Timer {
    lap_ns: Cell<u64>,
    lap_cpu_ns: Cell<Option<u64>>,
    /// The wait for other mutators, until the first collection to be settled takes it.
    stop_ns: Cell<u64>,
    /// Each collection's part of this pause, if it has one.
    shares: [Cell<Option<u64>>; 2],
    sweeps_are_long: Cell<bool>,
    trimmer_ns: Cell<u64>,
    pub last_pause_ns: Cell<u64>,
}

impl<H: Host> Collector<H> {
    /// Keeps a frame of its own, by which a sampling profiler tells a pause from the program.
    #[inline(never)]
    pub(super) fn pause(&self, kind: PauseKind, work: impl FnOnce()) {
        let asked_ns = self.begin_pause(kind);
        work();
        self.end_pause(kind, asked_ns);
    }

    fn begin_pause(&self, kind: PauseKind) -> u64 {
        let (host, timer) = (&self.host, &self.books.timer);
        let asked_ns = host.now_ns();
        host.stop_world();
        let stopped_ns = if self.has_several_mutators() { host.now_ns() } else { asked_ns };
        assert!(!self.in_pause(), "pauses do not nest");
        self.in_pause.store(true, Relaxed);
        timer.stop_ns.set(stopped_ns - asked_ns);
        timer.lap_ns.set(stopped_ns);
        let is_step = kind == PauseKind::Sweep && self.may_be_short();
        timer.lap_cpu_ns.set((!is_step).then(|| host.cpu_ns()));
        probe::probe!(tally, pause_begin, kind as u8);
        self.note_level();
        host.event(Event::Enter);
        asked_ns
    }

    fn may_be_short(&self) -> bool {
        !self.books.timer.sweeps_are_long.get() && self.sweep_cursor.get().is_none()
    }

    fn end_pause(&self, kind: PauseKind, asked_ns: u64) {
        let timer = &self.books.timer;
        self.note_level();
        for owner in [Owner::Minor, Owner::Major] {
            if self.settle_pause(owner) {
                self.books.with_open(owner, |cycle| self.journal.borrow_mut().updated(cycle));
            }
        }
        let pause_ns = timer.lap_ns.get() - asked_ns;
        timer.last_pause_ns.set(pause_ns);
        if kind == PauseKind::Sweep {
            timer.sweeps_are_long.set(pause_ns >= LONG_STEP_NS);
        }
        self.journal.borrow_mut().pause(kind, pause_ns);
        self.publish_latest();
        probe::probe!(tally, pause_end, kind as u8, pause_ns);
        self.host.event(Event::Exit);
        self.in_pause.store(false, Relaxed);
    }

    /// Runs `work` with the mutators stopped and the host's marking available, but as no collection's pause.
    pub fn quietly<R>(&self, work: impl FnOnce() -> R) -> R {
        self.host.stop_world();
        let before = self.in_pause.swap(true, Relaxed);
        let result = work();
        self.in_pause.store(before, Relaxed);
        result
    }

    /// Ends a lap.
    pub(super) fn charge(&self, owner: Owner, phase: Phase) {
        let (timer, now_ns) = (&self.books.timer, self.host.now_ns());
        let wall_ns = now_ns - timer.lap_ns.replace(now_ns);
        let cpu_ns = match timer.lap_cpu_ns.get() {
            Some(before_ns) => {
                let cpu_ns = self.host.cpu_ns();
                timer.lap_cpu_ns.set(Some(cpu_ns));
                cpu_ns - before_ns
            }
            None => wall_ns.min(LONGEST_UNCLOCKED_LAP_NS),
        };
        timer.shares[owner as usize].update(|share| Some(share.unwrap_or(0) + wall_ns));
        let add = |phases: &mut Phases, ns| match phase {
            Phase::Mark => phases.mark += ns,
            Phase::Sweep => phases.sweep += ns,
            Phase::Compact => phases.compact += ns,
        };
        let mutator = self.books.with_open(owner, |cycle| {
            add(&mut cycle.cpu_ns, cpu_ns);
            add(&mut cycle.wall_ns, wall_ns);
            cycle.ractor
        });
        let mutator = mutator.expect("time is charged to an open collection");
        if !self.books.unmeasured.get() {
            self.count(mutator, |counts| match phase {
                Phase::Mark => counts.marking_ns += cpu_ns,
                Phase::Sweep | Phase::Compact => counts.sweeping_ns += cpu_ns,
            });
        }
    }

    /// Adds this pause to `owner`'s record. Returns false if it has had no part in it.
    pub(super) fn settle_pause(&self, owner: Owner) -> bool {
        let timer = &self.books.timer;
        let Some(stopped_ns) = timer.shares[owner as usize].take() else { return false };
        let stop_ns = timer.stop_ns.take();
        self.books.with_open(owner, |cycle| {
            cycle.pauses += 1;
            cycle.stop_ns += stop_ns;
            cycle.stopped_ns += stopped_ns;
            cycle.pause_max_ns = cycle.pause_max_ns.max(stop_ns + stopped_ns);
        });
        true
    }

    /// Times work that belongs to no collection, together with what the trimmer's thread has done meanwhile.
    #[inline(never)]
    pub(super) fn outside(&self, work: impl FnOnce()) {
        let before_ns = self.host.cpu_ns();
        work();
        let trimmer_ns = self.trimmer.cpu_ns();
        let ns = self.host.cpu_ns() - before_ns + trimmer_ns - self.books.timer.trimmer_ns.replace(trimmer_ns);
        if !self.books.unmeasured.get() {
            self.books.outside_ns.update(|total| total + ns);
            self.count(self.host.current_mutator(), |counts| counts.sweeping_ns += ns);
        }
    }

    pub fn measures_time(&self) -> bool {
        !self.books.unmeasured.get()
    }

    pub fn set_measures_time(&self, on: bool) {
        self.books.unmeasured.set(!on);
    }
}
