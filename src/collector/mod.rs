//! Owns the heap, and decides what happens when.
//!
//! Allocation and malloc reach a *checkpoint* every few dozen kilobytes. There the collector may run one of a minor,
//! a slice of a major or a step of sweeping, each in a pause of its own.
//!
//! At most one minor and one major are open at a time. A minor's sweep ends before the next collection starts, and a
//! major's before the next major starts.
//!
//! Every method needs the heap lock unless it says otherwise. No `RefCell` is borrowed across a call to the host,
//! which may call back.

mod books;
mod checkpoint;
mod chores;
mod cycles;
mod latest;
mod mutators;
mod pause;
mod readings;
mod requests;
mod sweeping;
mod walks;

use std::cell::{Cell, Ref, RefCell};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use checkpoint::Stress;
pub use requests::Request;
pub use walks::Page;

use crate::alloc::{Cache, MallocAccount};
use crate::config::{Settings, Tuning};
use crate::heap::Heap;
use crate::host::Host;
use crate::os::cgroup::Cgroup;
use crate::os::stopper::Stopper;
use crate::os::trim::Trimmer;
use crate::policy::{Dice, Footprint, Limit, Nursery, Pacer, Scavenger};
use crate::stats::Journal;
use crate::stats::cycle::MajorBy;
use crate::trace::Tracer;
use crate::units::BlockId;
use books::Books;
use latest::SharedLatest;

pub struct Collector<H> {
    pub host: H,
    pub tracer: Tracer,
    pub malloc: MallocAccount,
    pub journal: RefCell<Journal>,
    settings: RefCell<Settings>,
    /// In order of id. The host points to them, so each is boxed.
    #[allow(clippy::vec_box)]
    caches: RefCell<Vec<Box<Cache>>>,
    caches_made: Cell<u64>,

    nursery: RefCell<Nursery>,
    pacer: RefCell<Pacer>,
    limit: RefCell<Limit>,
    scavenger: RefCell<Scavenger>,
    dice: RefCell<Dice>,
    cgroup: Option<Cgroup>,
    trimmer: Trimmer,
    stopper: RefCell<Stopper>,

    books: Books,
    latest: SharedLatest,
    /// Read with no lock.
    in_pause: AtomicBool,
    stress: Cell<Option<Stress>>,
    pub auto_compact: Cell<bool>,
    /// Why the next collection is to be a major.
    need_major: Cell<MajorBy>,
    /// Net malloc, less what young objects may own: as at the last collection, less what has been swept since.
    settled_malloc: Cell<i64>,
    /// The sliced major has nothing left to scan, so the next minor tries to end it.
    ready_to_end: Cell<bool>,
    /// The next block that the major's sweep looks at, from the bottom of the heap.
    sweep_cursor: Cell<Option<usize>>,
    /// How many blocks the last collection queued for sweeping.
    queued_blocks: Cell<usize>,
    queued_ns: Cell<u64>,
    last_minor_ns: Cell<u64>,
    last_checkpoint_ns: Cell<u64>,
    /// How many more allocations are each to be a checkpoint.
    leash: Cell<u32>,
    next_step_ns: Cell<u64>,
    next_reading_ns: Cell<u64>,
    warned_of_limit: Cell<bool>,
    /// The blocks that heap walks are inside.
    walked: RefCell<Vec<BlockId>>,

    /// Last, because it unmaps the tracer's tables.
    pub heap: Heap,
}

impl<H: Host> Collector<H> {
    /// `None` if there is no address space for a heap. Without `max_blocks`, it takes as much as can be had.
    pub fn new(host: H, settings: Settings, tuning: &Tuning, max_blocks: Option<usize>) -> Option<Self> {
        let heap = Heap::new(host.slot_sizes(), max_blocks)?;
        let now_ns = host.now_ns();
        let collector = Self {
            tracer: Tracer::new(&heap),
            malloc: MallocAccount::default(),
            journal: RefCell::new(Journal::new(&settings)),
            settings: RefCell::default(),
            caches: RefCell::default(),
            caches_made: Cell::new(0),
            nursery: RefCell::new(Nursery::new(tuning)),
            pacer: RefCell::new(Pacer::new(tuning, now_ns)),
            limit: RefCell::default(),
            scavenger: RefCell::new(Scavenger::new(tuning, now_ns)),
            dice: RefCell::new(Dice::new(settings.torture.seed)),
            cgroup: Cgroup::discover(),
            trimmer: Trimmer::new(),
            stopper: RefCell::default(),
            books: Books::new(now_ns),
            latest: SharedLatest::default(),
            in_pause: AtomicBool::new(false),
            stress: Cell::new(None),
            auto_compact: Cell::new(false),
            need_major: Cell::new(MajorBy::None),
            settled_malloc: Cell::new(0),
            ready_to_end: Cell::new(false),
            sweep_cursor: Cell::new(None),
            queued_blocks: Cell::new(0),
            queued_ns: Cell::new(now_ns),
            last_minor_ns: Cell::new(now_ns),
            last_checkpoint_ns: Cell::new(now_ns),
            leash: Cell::new(0),
            next_step_ns: Cell::new(0),
            next_reading_ns: Cell::new(0),
            warned_of_limit: Cell::new(false),
            walked: RefCell::default(),
            host,
            heap,
        };
        collector.configure(settings);
        Some(collector)
    }

    pub fn settings(&self) -> Settings {
        self.settings.borrow().clone()
    }

    /// For a crash report, which may come while the settings are being changed.
    pub fn try_settings(&self) -> Option<Ref<'_, Settings>> {
        self.settings.try_borrow().ok()
    }

    pub fn configure(&self, settings: Settings) {
        self.host.set_cautious(settings.safe);
        self.heap.hold_back.set(settings.torture.poison);
        self.journal.borrow_mut().set_log(settings.log.clone());
        let limit_changed = self.settings.borrow().memory_limit != settings.memory_limit;
        self.settings.replace(settings);
        if limit_changed {
            self.limit.borrow_mut().restart();
        }
        self.read_limit(self.host.now_ns());
    }

    /// Needs no lock.
    #[inline]
    pub fn in_pause(&self) -> bool {
        self.in_pause.load(Relaxed)
    }

    fn pause_target_ns(&self) -> u64 {
        self.settings.borrow().pause_target.as_nanos() as u64
    }

    fn footprint(&self) -> Footprint {
        Footprint { slots: self.heap.old_objects.get().bytes, malloc: self.settled_malloc.get().max(0) as u64 }
    }

    /// Net malloc since the last collection, leaving out what sweeping has freed.
    fn malloc_increase(&self) -> u64 {
        (self.malloc.net() - self.settled_malloc.get()).max(0) as u64
    }
}
