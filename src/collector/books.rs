//! The records of the open collections, and the running totals.

use std::cell::{Cell, RefCell};

use super::Collector;
use crate::heap::Amount;
use crate::host::{Event, Host};
use crate::os::clock;
use crate::stats::cycle::{Boundary, Cause, Cycle, Level, MajorBy, Phases};
use crate::stats::views::{Counts, Latest};

/// Reading RSS takes several microseconds, which is too long to do at every minor.
const RSS_AGE_NS: u64 = 20_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Minor,
    Major,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Mark,
    Sweep,
    Compact,
}

#[derive(Default)]
pub struct Books {
    boot_ns: u64,
    pid: Cell<u32>,
    open: [RefCell<Option<Cycle>>; 2],
    started: Cell<u64>,
    rss: Cell<Option<(u64, u64)>>,
    last_malloc_increase: Cell<u64>,
    /// The collection that the latest pause was about.
    pub described: Cell<Latest>,
    pub timer: super::pause::Timer,

    pub totals: Cell<Counts>,
    pub unmeasured: Cell<bool>,
    pub outside_ns: Cell<u64>,
    pub young_survivors: Cell<Amount>,
    pub marked_slots: Cell<u64>,
    pub promoted_bytes: Cell<u64>,
    pub compactions: Cell<u64>,
    pub moved_objects: Cell<u64>,
    pub major_slices: Cell<u64>,
    pub minor_objects_scanned: Cell<u64>,
    pub minor_blocks_visited: Cell<u64>,
}

impl Books {
    pub fn new(boot_ns: u64) -> Self {
        Self { boot_ns, pid: Cell::new(std::process::id()), ..Self::default() }
    }

    pub fn note_fork(&self) {
        self.pid.set(std::process::id());
        self.rss.set(None);
    }

    pub fn with_open<R>(&self, owner: Owner, change: impl FnOnce(&mut Cycle) -> R) -> Option<R> {
        self.open[owner as usize].borrow_mut().as_mut().map(change)
    }

    fn is_open(&self, owner: Owner) -> bool {
        self.open[owner as usize].borrow().is_some()
    }

    pub fn major_is_open(&self) -> bool {
        self.is_open(Owner::Major)
    }

    pub fn any_open(&self) -> bool {
        self.is_open(Owner::Minor) || self.is_open(Owner::Major)
    }

    /// Whose the young garbage is.
    pub fn young_owner(&self) -> Owner {
        if self.is_open(Owner::Minor) { Owner::Minor } else { Owner::Major }
    }

    pub fn describe(&self, owner: Owner) {
        self.with_open(owner, |&mut Cycle { cause, major_by, have_finalizer, immediate_sweep, .. }| {
            let described = Latest { cause, major_by, have_finalizer, immediate_sweep, ..Latest::default() };
            self.described.set(Latest { collected: true, ..described });
        });
    }

    pub fn count_minor_work(&self, objects: u64, blocks: u64) {
        self.minor_objects_scanned.update(|total| total + objects);
        self.minor_blocks_visited.update(|total| total + blocks);
    }

    pub fn last_malloc_increase(&self) -> u64 {
        self.last_malloc_increase.get()
    }

    pub fn last_pause_ns(&self) -> u64 {
        self.timer.last_pause_ns.get()
    }
}

impl<H: Host> Collector<H> {
    /// Changes the process's counts and those of one mutator together.
    pub(super) fn count(&self, mutator: u64, change: impl Fn(&mut Counts)) {
        let apply = |cell: &Cell<Counts>| {
            let mut counts = cell.get();
            change(&mut counts);
            cell.set(counts);
        };
        apply(&self.books.totals);
        self.with_cache(mutator, |cache| apply(&cache.counts));
    }

    pub(super) fn open(&self, owner: Owner, cause: Cause, major_by: MajorBy, immediate_sweep: bool) {
        let (books, mark_start) = (&self.books, self.boundary(None));
        let level = Level { capacity: mark_start.capacity, used: mark_start.used };
        let cycle = Cycle {
            start_sequence: books.started.replace(books.started.get() + 1),
            ractor: self.host.current_mutator(),
            global: self.has_several_mutators(),
            cause,
            major_by,
            immediate_sweep,
            uptime_ns: self.host.now_ns() - books.boot_ns,
            unix_time_ns: clock::unix_ns(),
            process_cpu_ns: if self.journal.borrow().profiling() { clock::process_cpu_ns() } else { 0 },
            malloc_increase: self.malloc_increase(),
            malloc_limit: self.nursery.borrow().malloc_limit(),
            mark_start,
            high: level,
            low: level,
            ..Cycle::default()
        };
        self.count(cycle.ractor, |counts| match (owner, cycle.global) {
            (Owner::Minor, false) => counts.minor += 1,
            (Owner::Major, false) => counts.major += 1,
            (Owner::Minor, true) => counts.global_minor += 1,
            (Owner::Major, true) => counts.global_major += 1,
        });
        books.last_malloc_increase.set(cycle.malloc_increase);
        self.journal.borrow_mut().opened(&cycle);
        assert!(books.open[owner as usize].replace(Some(cycle)).is_none(), "a {owner:?} is already open");
        books.describe(owner);
        self.publish_latest();
        probe::probe!(tally, collection_start, cycle.start_sequence, owner as u8, cause as u8);
        self.host.event(Event::Start);
    }

    /// Extends the open collections' highs and lows to the heap as it is now.
    pub(super) fn note_level(&self) {
        if !self.books.any_open() {
            return;
        }
        let Boundary { capacity, used, .. } = self.boundary(None);
        for owner in [Owner::Minor, Owner::Major] {
            self.books.with_open(owner, |Cycle { high, low, .. }| {
                *high = Level { capacity: high.capacity.max(capacity), used: high.used.max(used) };
                *low = Level { capacity: low.capacity.min(capacity), used: low.used.min(used) };
            });
        }
    }

    pub(super) fn note_mark_end(&self, owner: Owner) {
        let kept = self.heap.old_objects.get() + self.books.young_survivors.get();
        let (mark_end, (pages, slots)) = (Boundary { live: kept.bytes, ..self.boundary(Some(owner)) }, self.eden());
        self.books.marked_slots.set(kept.objects);
        self.books.with_open(owner, |cycle| {
            (cycle.marked, cycle.mark_end, cycle.pages, cycle.slots) = (true, mark_end, pages, slots);
            (cycle.live_objects, cycle.live_bytes) = (kept.objects, kept.bytes);
            probe::probe!(tally, mark_end, cycle.start_sequence, mark_end.live, mark_end.garbage);
        });
        self.publish_latest();
    }

    pub(super) fn note_sweep_end(&self, owner: Owner) {
        let (boundary, (pages, slots)) = (self.boundary(Some(owner)), self.eden());
        self.note_level();
        self.books.with_open(owner, |cycle| {
            cycle.sweep_end = Boundary { live: cycle.mark_end.live, ..boundary };
            (cycle.pages, cycle.slots) = (pages, slots);
        });
    }

    pub(super) fn note_compaction(&self, moved: u64) {
        let compact_end = Boundary { live: self.heap.old_objects.get().bytes, ..self.boundary(Some(Owner::Major)) };
        self.books.compactions.update(|count| count + 1);
        self.books.moved_objects.update(|count| count + moved);
        self.note_level();
        self.books.with_open(Owner::Major, |cycle| {
            (cycle.compacted, cycle.moved_objects) = (true, moved);
            (cycle.compact_start, cycle.compact_end) = (cycle.sweep_end, compact_end);
            // Until the stubs were freed, each moved object had two slots.
            cycle.high.used = cycle.high.used.max(compact_end.allocated - cycle.sweep_end.reclaimed);
        });
        self.charge(Owner::Major, Phase::Compact);
    }

    /// Publishes the record, if it is open, and returns its CPU time.
    pub(super) fn close(&self, owner: Owner) -> Option<Phases> {
        let books = &self.books;
        if !books.with_open(owner, |cycle| cycle.compacted)? {
            self.note_sweep_end(owner);
        }
        let (now_ns, rss) = (self.host.now_ns(), books.rss.get());
        let fresh = rss.filter(|&(read_ns, _)| now_ns - read_ns < RSS_AGE_NS);
        let (read_ns, rss) = fresh.unwrap_or_else(|| (now_ns, self.host.resident_bytes().unwrap_or(0)));
        books.rss.set(Some((read_ns, rss)));
        books.describe(owner);
        self.host.event(Event::EndSweep);
        self.charge(owner, Phase::Sweep);
        self.settle_pause(owner);

        let totals = books.totals.get();
        let cycle = Cycle {
            pid: books.pid.get().into(),
            end_uptime_ns: now_ns - books.boot_ns,
            malloc_allocated: self.malloc.allocated(),
            malloc_freed: self.malloc.freed(),
            promoted: books.promoted_bytes.get(),
            rss,
            total_time_ns: totals.marking_ns + totals.sweeping_ns,
            outside_time_ns: books.outside_ns.get(),
            ..books.open[owner as usize].take()?
        };
        probe::probe!(tally, collection_end, cycle.start_sequence, cycle.sweep_end.used, cycle.cpu_ns.total());
        self.journal.borrow_mut().closed(&cycle);
        Some(cycle.cpu_ns)
    }
}
