//! Brings the owners of state together, and runs the steps that the scheduler chooses.
//!
//! Allocation and malloc reach a *checkpoint* at least once a megabyte. There the collector describes its state to
//! the scheduler, and takes steps until it is told to stop. Each step that touches objects is a pause of its own.
//!
//! At most one minor and one major are open at a time. A minor's sweep ends before the next collection starts, and a
//! major's before the next major starts.
//!
//! A process has one collector, or one for each heap if its host gives mutators heaps of their own.
//!
//! A method that takes no token needs no lock.

mod budget;
mod checkpoint;
mod global;
mod marking;
mod mutators;
mod outside;
mod pause;
mod peers;
mod readings;
mod recycling;
mod requests;
mod schedule;
mod sharing;
mod state;
mod sweeping;
mod units;
mod verdict;
mod waking;
mod walks;

use std::cell::{Cell, Ref};
use std::sync::Arc;

pub use checkpoint::Stress;
pub use requests::Request;
pub use units::{Unit, Units};
pub use walks::Page;

use crate::config::{Settings, Tuning};
use crate::heap::Heap;
use crate::host::Host;
use crate::local::Local;
use crate::major::Major;
use crate::memory::Memory;
use crate::policy::{Contribution, Idleness, Moment};
use crate::stats::views::Latest;
use crate::stats::{Recorder, SharedLatest};
use crate::token::{Guarded, Locked};
use crate::trace::{Marker, Tracer};

pub struct Collector<H> {
    pub host: H,
    pub local: Local,
    pub major: Major,
    pub recorder: Guarded<Recorder>,
    marker: Marker,
    pub memory: Memory,
    settings: Guarded<Settings>,
    latest: SharedLatest,
    checkpoints: checkpoint::Checkpoints,
    standing: budget::Standing,
    idleness: Guarded<Idleness>,
    units: Guarded<Units>,
    /// What the host's timer is set to.
    wake_ns: Cell<Option<u64>>,
    pauses: pause::Pauses,
    recycling: recycling::Recycling,
    walks: walks::Walks,
    peers: Arc<peers::Peers<H>>,
    contribution: Guarded<Contribution>,
    /// Last, because it unmaps the others' tables.
    pub heap: Heap,
}

impl<H: Host> Collector<H> {
    /// `None` if there is no address space for a heap. Without `max_blocks`, it takes as much as can be had.
    pub fn new(host: H, settings: Settings, tuning: &Tuning, max_blocks: Option<usize>) -> Option<Self> {
        let (heap, now_ns) = (Heap::new(host.slot_sizes(), max_blocks)?, host.now_ns());
        let (recorder, memory) =
            (Recorder::new(&settings, now_ns), Memory::new(tuning, now_ns, H::INTERRUPT_ALLOCATION));
        let peers = |heap: &Heap| Arc::new(peers::Peers::new(heap, tuning));
        let collector = Self::of_parts(host, heap, (recorder, memory), (tuning, settings.torture.seed), 1, peers);
        // SAFETY: no other thread can have it yet.
        collector.configure(&unsafe { Locked::assume() }, settings);
        Some(collector)
    }

    /// `peers` is called once the heap has asked for its own tables.
    fn of_parts(
        host: H,
        heap: Heap,
        (recorder, memory): (Recorder, Memory),
        (tuning, seed): (&Tuning, u64),
        mutator: u64,
        peers: impl FnOnce(&Heap) -> Arc<peers::Peers<H>>,
    ) -> Self {
        let now = Moment { ns: host.now_ns(), cpu_ns: host.process_cpu_ns() };
        Self {
            local: Local::new(&heap, tuning, mutator),
            major: Major::new(&heap, tuning, now),
            recorder: Guarded::new(recorder),
            marker: Marker::new(&heap),
            memory,
            settings: Guarded::default(),
            latest: SharedLatest::default(),
            checkpoints: checkpoint::Checkpoints::new(seed, now.ns),
            standing: budget::Standing::default(),
            idleness: Guarded::new(Idleness::new(now)),
            units: Guarded::default(),
            wake_ns: Cell::new(None),
            pauses: pause::Pauses::default(),
            recycling: recycling::Recycling::new(),
            walks: walks::Walks::default(),
            peers: peers(&heap),
            contribution: Guarded::default(),
            host,
            heap,
        }
    }

    #[inline(always)]
    pub fn tracer(&self) -> Tracer<'_> {
        Tracer { heap: &self.heap, marker: &self.marker, remembered: &self.local.remembered, grey: &self.major.grey }
    }

    pub fn settings<'a>(&'a self, lock: &'a Locked) -> Ref<'a, Settings> {
        self.settings.read(lock)
    }

    /// For a crash report, which may come while the settings are being changed.
    pub fn salvage_settings(&self) -> Option<Ref<'_, Settings>> {
        self.settings.salvage()
    }

    pub fn configure(&self, lock: &Locked, settings: Settings) {
        self.apply(lock, settings);
        self.read_limit(lock);
    }

    fn apply(&self, lock: &Locked, settings: Settings) {
        self.host.set_safe(settings.safe);
        self.heap.quarantines.set(settings.torture.poison);
        self.local.remembered.may_log.set(settings.allow_full_mark);
        self.recorder.write(lock).ledger.set_log(settings.log.clone());
        if self.settings(lock).memory_limit != settings.memory_limit {
            self.memory.restart_limit(lock);
        }
        *self.settings.write(lock) = settings;
        self.review_budget(lock);
    }

    /// Safe in a signal handler. The counts of weak references are the host's to fill in.
    pub fn latest(&self) -> Latest {
        self.latest.get()
    }

    fn publish_latest(&self, lock: &Locked) {
        self.latest.set(Latest { need_major_by: self.major.due(lock), ..self.recorder.read(lock).latest() });
    }

    fn is_collecting(&self, lock: &Locked) -> bool {
        self.local.sweep(lock).is_some() || self.major.is_open(lock)
    }

    fn now(&self) -> Moment {
        Moment { ns: self.host.now_ns(), cpu_ns: self.host.process_cpu_ns() }
    }

    fn pause_target_ns(&self, lock: &Locked) -> u64 {
        self.settings(lock).pause_target.as_nanos() as u64
    }
}
