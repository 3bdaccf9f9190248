//! Brings the owners of state together, and runs the steps that the scheduler chooses.
//!
//! Allocation and malloc reach a *checkpoint* every few dozen kilobytes. There the collector describes its state to
//! the scheduler, and takes steps until it is told to stop. Each step that touches objects is a pause of its own.
//!
//! At most one minor and one major are open at a time. A minor's sweep ends before the next collection starts, and a
//! major's before the next major starts.
//!
//! A method that takes no token needs no lock.

mod checkpoint;
mod marking;
mod mutators;
mod outside;
mod pause;
mod readings;
mod recycling;
mod requests;
mod state;
mod sweeping;
mod waking;
mod walks;

use std::cell::{Cell, Ref};

pub use checkpoint::Stress;
pub use requests::Request;
pub use walks::Page;

use crate::config::{Settings, Tuning};
use crate::heap::Heap;
use crate::host::Host;
use crate::local::Local;
use crate::major::Major;
use crate::memory::Memory;
use crate::policy::{Idleness, Moment};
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
    idleness: Guarded<Idleness>,
    /// What the host's timer is set to.
    wake_ns: Cell<Option<u64>>,
    pauses: pause::Pauses,
    recycling: recycling::Recycling,
    walks: walks::Walks,
    /// Last, because it unmaps the others' tables.
    pub heap: Heap,
}

impl<H: Host> Collector<H> {
    /// `None` if there is no address space for a heap. Without `max_blocks`, it takes as much as can be had.
    pub fn new(host: H, settings: Settings, tuning: &Tuning, max_blocks: Option<usize>) -> Option<Self> {
        let heap = Heap::new(host.slot_sizes(), max_blocks)?;
        let now = Moment { ns: host.now_ns(), cpu_ns: host.process_cpu_ns() };
        let collector = Self {
            local: Local::new(&heap, tuning),
            major: Major::new(&heap, tuning, now),
            recorder: Guarded::new(Recorder::new(&settings, now.ns)),
            marker: Marker::new(&heap),
            memory: Memory::new(tuning, now.ns, H::INTERRUPT_ALLOCATION),
            settings: Guarded::default(),
            latest: SharedLatest::default(),
            checkpoints: checkpoint::Checkpoints::new(settings.torture.seed, now.ns),
            idleness: Guarded::new(Idleness::new(now)),
            wake_ns: Cell::new(None),
            pauses: pause::Pauses::default(),
            recycling: recycling::Recycling::new(),
            walks: walks::Walks::default(),
            host,
            heap,
        };
        // SAFETY: no other thread can have it yet.
        collector.configure(&unsafe { Locked::assume() }, settings);
        Some(collector)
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
        self.host.set_safe(settings.safe);
        self.heap.quarantines.set(settings.torture.poison);
        self.recorder.write(lock).ledger.set_log(settings.log.clone());
        if self.settings(lock).memory_limit != settings.memory_limit {
            self.memory.restart_limit(lock);
        }
        *self.settings.write(lock) = settings;
        self.read_limit(lock);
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
