//! The young generation, and the mutators that allocate in it.

mod buffers;
mod mutators;
mod stores;

use std::cell::Cell;

pub use buffers::Buffers;
pub use mutators::Mutators;
pub use stores::Stores;

use crate::config::Tuning;
use crate::heap::Heap;
use crate::policy::{Footprint, Minor, Nursery, Precedent, Prices, Promoter, Tenure};
use crate::stats::cycle::Kind;
use crate::token::{Guarded, Locked, Stopped};
use crate::trace::{Census, Remembered};
use crate::units::Amount;

/// The sweep of the young garbage that a collection found. It ends before the next collection starts.
#[derive(Clone, Copy, Debug)]
pub struct YoungSweep {
    /// A minor is open for as long as its sweep is.
    pub kind: Kind,
    pub queued_blocks: u64,
    pub queued_ns: u64,
}

/// What the last nursery came to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Harvest {
    pub allocated: Footprint,
    /// The part of `allocated.malloc` that stands for unseen memory.
    pub unseen: u64,
    /// The growth of the old generation. That of malloc is known only after the sweep, and is the last one known.
    pub promoted: Footprint,
    /// Survivors that are still young.
    pub survivors: Amount,
    /// The process's CPU time when it ended.
    pub cpu_ns: u64,
    pub precedent: Precedent,
}

impl Harvest {
    /// The share of what was allocated that the old generation grew by.
    pub fn rate(&self) -> f64 {
        (self.promoted.total() as f64 / self.allocated.total().max(1) as f64).min(1.0)
    }
}

pub struct Local {
    pub mutators: Mutators,
    pub remembered: Remembered,
    pub stores: Stores,
    pub buffers: Buffers,
    nursery: Guarded<Nursery>,
    promoter: Guarded<Promoter>,
    harvest: Cell<Harvest>,
    sweep: Cell<Option<YoungSweep>>,
}

impl Local {
    pub fn new(heap: &Heap, tuning: &Tuning, first_mutator: u64) -> Self {
        Self {
            mutators: Mutators::new(first_mutator),
            remembered: Remembered::new(heap),
            stores: Stores::default(),
            buffers: Buffers::default(),
            nursery: Guarded::new(if heap.has_peers.get() { Nursery::of_peer(tuning) } else { Nursery::new(tuning) }),
            promoter: Guarded::default(),
            harvest: Cell::default(),
            sweep: Cell::new(None),
        }
    }

    pub fn nursery_size(&self, lock: &Locked) -> Footprint {
        self.nursery.read(lock).size()
    }

    /// By a whole nursery and its survivors. One ends only once it is over its limit, perhaps by one large buffer.
    pub fn room_taken(&self, lock: &Locked) -> u64 {
        let last = self.harvest.get();
        self.nursery_size(lock).slots + last.survivors.bytes + last.allocated.malloc
    }

    pub fn unseen_limit(&self, lock: &Locked) -> u64 {
        self.nursery.read(lock).unseen_limit()
    }

    pub fn tenure(&self, lock: &Locked) -> Tenure {
        self.promoter.read(lock).tenure()
    }

    pub fn harvest(&self, _: &Locked) -> Harvest {
        self.harvest.get()
    }

    pub fn sweep(&self, _: &Locked) -> Option<YoungSweep> {
        self.sweep.get()
    }

    pub fn squeeze(&self, lock: &Locked, room: Option<u64>) {
        self.nursery.write(lock).squeeze(room);
    }

    /// Keeps the nursery in proportion to what a major has left.
    pub fn fit(&self, lock: &Locked, live: Footprint) {
        self.nursery.write(lock).fit(live.slots + self.harvest.get().survivors.bytes, live.total());
    }

    /// A collection is about to trace what has been `allocated`. The caches have been retired.
    pub fn end_nursery(&self, world: &Stopped, allocated: Footprint, cpu_ns: u64) {
        self.nursery.write(world).emptied(allocated.slots);
        let unseen = allocated.malloc.saturating_sub(self.buffers.increase(world));
        self.buffers.settle(world);
        self.harvest.update(|harvest| Harvest { allocated, unseen, cpu_ns, ..harvest });
    }

    /// That collection has aged the survivors, and queued the rest.
    pub fn start_sweep(&self, _: &Stopped, census: &Census, sweep: YoungSweep) {
        let promoted = Footprint { slots: census.promoted.bytes, ..self.harvest.get().promoted };
        let precedent = Precedent { deaths: census.deaths, ..self.harvest.get().precedent };
        self.harvest.update(|harvest| Harvest { promoted, precedent, survivors: census.aged, ..harvest });
        self.sweep.set(Some(sweep));
    }

    /// Returns by how much the buffers that outlive collections have grown.
    pub fn end_sweep(&self, world: &Stopped, process_bytes: u64) -> u64 {
        let malloc = self.buffers.take_stock(world, process_bytes);
        self.harvest.update(|harvest| Harvest { promoted: Footprint { malloc, ..harvest.promoted }, ..harvest });
        self.sweep.set(None);
        malloc
    }

    pub fn note_cost(&self, _: &Stopped, cost_ns: u64) {
        self.harvest.update(|harvest| Harvest { precedent: Precedent { cost_ns, ..harvest.precedent }, ..harvest });
    }

    /// Learns from a minor that followed a whole nursery.
    pub fn adapt(&self, world: &Stopped, minor: &Minor, prices: &Prices, target_ns: u64) {
        self.promoter.write(world).observe(minor, prices);
        let mut nursery = self.nursery.write(world);
        nursery.adapt(minor, prices, target_ns);
        self.remembered.allow_rescans(world, nursery.rescans() as usize);
    }
}
