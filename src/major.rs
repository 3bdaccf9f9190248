//! The major: its phase, its grey set, and the pacer that says when the next is due.

use std::cell::{Cell, Ref};

use crate::config::Tuning;
use crate::heap::Heap;
use crate::policy::{self, Deaths, Footprint, Moment, Pacer, Progress};
use crate::stats::cycle::{MajorBy, Stage};
use crate::token::{Guarded, Locked, Stopped};
use crate::trace::Grey;
use crate::units::BlockId;

/// What an open major has measured so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Run {
    pub mark_ns: u64,
    pub cost_ns: u64,
    /// The growth that this phase is allowed, and how much of that has come.
    runway: u64,
    spent: u64,
    /// How much of it, and of the growth that is expected, work is owed for so far.
    billed: u64,
    /// The most that has survived since the major started.
    pub floating: u64,
    /// The growth that marking had to judge, and what the sweep has found dead.
    pub growth: u64,
    pub deaths: Deaths,
    pub is_partial: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Phase {
    /// `due` is why the next collection is to be a major.
    Closed { due: MajorBy },
    /// `drained` means that little or nothing is grey, so the next minor tries to end it.
    Marking { run: Run, drained: bool },
    /// The sweep goes up the heap from index `cursor` to `end`. Then it waits for the young sweep.
    Sweeping { run: Run, cursor: usize, end: usize },
}

pub struct Major {
    pub grey: Grey,
    phase: Cell<Phase>,
    pacer: Guarded<Pacer>,
    /// The least room that the young generation has taken since the last major.
    least_young: Cell<u64>,
    /// What the current nursery had taken at the last bill.
    billed_young: Cell<u64>,
}

impl Major {
    pub fn new(heap: &Heap, tuning: &Tuning, now: Moment) -> Self {
        let phase = Cell::new(Phase::Closed { due: MajorBy::None });
        Self {
            grey: Grey::new(heap),
            phase,
            pacer: Guarded::new(Pacer::new(tuning, now)),
            least_young: Cell::new(u64::MAX),
            billed_young: Cell::new(0),
        }
    }

    pub fn phase(&self, _: &Locked) -> Phase {
        self.phase.get()
    }

    pub fn pacer<'a>(&'a self, lock: &'a Locked) -> Ref<'a, Pacer> {
        self.pacer.read(lock)
    }

    pub fn is_open(&self, _: &Locked) -> bool {
        !matches!(self.phase.get(), Phase::Closed { .. })
    }

    pub fn is_marking(&self, _: &Locked) -> bool {
        matches!(self.phase.get(), Phase::Marking { .. })
    }

    pub fn is_partial(&self, _: &Locked) -> bool {
        matches!(self.phase.get(), Phase::Marking { run, .. } | Phase::Sweeping { run, .. } if run.is_partial)
    }

    /// Whether its sweep has blocks left to look at.
    pub fn is_sweeping(&self, _: &Locked) -> bool {
        matches!(self.phase.get(), Phase::Sweeping { cursor, end, .. } if cursor < end)
    }

    pub fn due(&self, _: &Locked) -> MajorBy {
        if let Phase::Closed { due } = self.phase.get() { due } else { MajorBy::None }
    }

    /// Makes the next collection a major, unless one is open or due already.
    pub fn ask(&self, _: &Locked, reason: MajorBy) {
        if let Phase::Closed { due: MajorBy::None } = self.phase.get() {
            self.phase.set(Phase::Closed { due: reason });
        }
    }

    /// Asks the pacer, after a collection and its sweep. `young` is the room that the young generation now takes.
    pub fn review(&self, world: &Stopped, heap: &Heap, now: Moment, growth: Footprint, young: u64, unprotected: u64) {
        let mut pacer = self.pacer.write(world);
        self.least_young.update(|least| least.min(young));
        pacer.plan(heap.old_objects.get().bytes, heap.ranks.veterans.get().bytes);
        pacer.review(now, young - self.least_young.get());
        self.ask(world, pacer.due(growth, unprotected));
    }

    /// The part of `young` that the young generation has taken ever since the last major.
    pub fn least_young(&self, _: &Locked, young: u64) -> u64 {
        self.least_young.get().min(young)
    }

    /// The current nursery has taken `young` bytes, and is expected to bring `pending` of growth.
    ///
    /// Growth is found out in lumps, at minors, and paying for one at once would be a long pause. But it is never more
    /// than what was allocated, so it is billed no faster than the program allocates, and the bill still keeps up.
    pub fn bill(&self, _: &Locked, young: u64, pending: u64) {
        let allocated = young.saturating_sub(self.billed_young.replace(young));
        self.change_run(|run| run.billed = (run.spent + pending).min(run.billed + allocated));
    }

    pub fn progress(&self, lock: &Locked, heap: &Heap) -> Progress {
        let (run, done, total) = match self.phase.get() {
            Phase::Closed { .. } => return Progress::default(),
            Phase::Marking { run, .. } => {
                let exempt = self.grey.exempt(lock).map_or(0, |veterans| veterans.bytes);
                (run, self.grey.black(lock).bytes.saturating_sub(exempt), heap.old_objects.get().bytes - exempt)
            }
            Phase::Sweeping { run, cursor, end } => (run, cursor as u64, end as u64),
        };
        Progress { done, total, spent: run.billed, runway: run.runway }
    }

    fn change_run(&self, change: impl FnOnce(&mut Run)) {
        let mut phase = self.phase.get();
        if let Phase::Marking { run, .. } | Phase::Sweeping { run, .. } = &mut phase {
            change(run);
            self.phase.set(phase);
        }
    }

    pub fn charge(&self, _: &Stopped, stage: Stage, cpu_ns: u64) {
        self.change_run(|run| match stage {
            Stage::Mark => (run.mark_ns, run.cost_ns) = (run.mark_ns + cpu_ns, run.cost_ns + cpu_ns),
            Stage::Sweep => run.cost_ns += cpu_ns,
            Stage::Compact => {}
        });
    }

    /// The old generation has grown.
    pub fn spend(&self, _: &Stopped, bytes: u64) {
        self.change_run(|run| (run.spent, run.floating) = (run.spent + bytes, run.floating + bytes));
    }

    /// A nursery has ended. What the sweep frees hides how many of its buffers survive, so all are taken to.
    pub fn note_young_malloc(&self, world: &Stopped, bytes: u64) {
        if !self.is_marking(world) {
            self.change_run(|run| run.floating += bytes);
        }
    }

    pub fn nursery_ended(&self, _: &Stopped) {
        self.billed_young.set(0);
    }

    pub fn note_deaths(&self, _: &Stopped, more: Deaths) {
        self.change_run(|Run { deaths, .. }| {
            deaths.recent += more.recent;
            deaths.cohort += more.cohort;
            deaths.veterans += more.veterans;
        });
    }

    pub fn start(&self, world: &Stopped, runway: u64, is_partial: bool) {
        assert!(!self.is_open(world), "a major's sweep ends before the next starts");
        self.phase.set(Phase::Marking { run: Run { runway, is_partial, ..Run::default() }, drained: false });
    }

    /// A global major has done this one's marking, and has left no veteran out.
    pub fn make_whole(&self, _: &Stopped) {
        self.change_run(|run| run.is_partial = false);
    }

    pub fn set_drained(&self, _: &Stopped, drained: bool) {
        let Phase::Marking { run, .. } = self.phase.get() else { unreachable!("only marking has slices") };
        self.phase.set(Phase::Marking { run, drained });
    }

    /// Sweeping costs less than marking, and is what brings the memory back, so it gets half of the runway.
    pub fn start_sweep(&self, _: &Stopped, heap: &Heap, growth: u64) {
        let Phase::Marking { run, .. } = self.phase.get() else { unreachable!("a sweep follows marking") };
        let run = Run { runway: run.runway.div_ceil(2), spent: 0, billed: 0, growth, ..run };
        self.phase.set(Phase::Sweeping { run, cursor: 0, end: heap.arena.extent() });
    }

    /// The next block to sweep, and how far the cursor moved to find it. Those with young garbage are left to the young
    /// sweep, and those above `end` had no objects when marking ended.
    pub fn next_block(&self, _: &Stopped, heap: &Heap) -> Option<(BlockId, usize)> {
        let Phase::Sweeping { run, cursor, end } = self.phase.get() else { return None };
        let waits = |&id: &BlockId| heap.needs_sweep(id) && !heap.has_young_garbage(id);
        let found = heap.arena.blocks_from(cursor).take_while(|&id| heap.arena.index_of(id) < end).find(waits);
        let after = found.map_or(end, |id| heap.arena.index_of(id) + 1);
        self.phase.set(Phase::Sweeping { run, cursor: after, end });
        found.map(|id| (id, after - cursor))
    }

    pub fn forked(&self, world: &Stopped, now: Moment) {
        self.pacer.write(world).forked(now);
    }

    pub fn close(&self, world: &Stopped, now: Moment, measured: policy::Major) {
        self.pacer.write(world).ended(now, measured);
        self.least_young.set(u64::MAX);
        self.phase.set(Phase::Closed { due: MajorBy::None });
    }
}
