//! Where a minor starts from, besides the host's roots.

use std::cell::Cell;

use super::barrier::Stores;
use super::stacks::Stacks;
use super::tables::Tables;
use crate::heap::{Heap, ObjectSet};
use crate::token::{Locked, Stopped};
use crate::units::Obj;

pub struct Remembered {
    /// Old objects that may point to young ones.
    pub parents: ObjectSet,
    /// Young objects that were stored in an old container, which is then not among `parents`. Nothing else may lead
    /// to one, so it stays here until it is old.
    pub logged: ObjectSet,
    /// Large weak tables, which are not among `parents` either.
    pub tables: Tables,
    /// Old objects with no write barrier.
    pub unprotected: ObjectSet,
    pub unprotected_count: Cell<u64>,
    /// Those of them that a minor need not scan.
    pub stacks: Stacks,
    /// Objects that were promoted while a machine stack pointed to them. C code may skip the barrier on an object
    /// that it has just made, trusting it to stay young for three collections, so two more minors scan these.
    pub fresh: ObjectSet,
    pub(super) young_anchors: ObjectSet,
    pub(super) stores: Stores,
}

impl Remembered {
    pub fn new(heap: &Heap) -> Self {
        let set = || ObjectSet::new(&heap.arena);
        Self {
            parents: set(),
            logged: set(),
            tables: Tables::default(),
            unprotected: set(),
            unprotected_count: Cell::new(0),
            stacks: Stacks::new(&heap.arena),
            fresh: set(),
            young_anchors: set(),
            stores: Stores::new(&heap.arena),
        }
    }

    /// Lets each minor rescan this many edges of huge containers, rather than promote what is stored in them.
    pub fn allow_rescans(&self, _: &Locked, edges: usize) {
        self.stores.allow_huge(edges);
    }

    /// Compaction has moved an old object.
    pub fn moved(&self, _: &Stopped, from: Obj, to: Obj) {
        for set in [&self.parents, &self.unprotected, &self.fresh, &self.stacks.idle] {
            if set.has(from) {
                set.remove(from);
                set.insert(to);
            }
        }
        self.stacks.forget(from);
        self.tables.moved(from, to);
    }

    pub(super) fn sets(&self) -> [&ObjectSet; 6] {
        [&self.parents, &self.logged, &self.unprotected, &self.fresh, &self.young_anchors, &self.stacks.idle]
    }

    pub(super) fn add_unprotected(&self, obj: Obj) {
        self.unprotected_count.update(|count| count + 1);
        self.unprotected.insert(obj);
    }

    /// Forgets the old objects that a major has not marked.
    pub(super) fn forget_dead(&self, heap: &Heap) {
        let alive = |obj| heap.marked.has(obj);
        self.parents.retain(heap, alive);
        self.fresh.retain(heap, alive);
        self.stacks.retain(heap, alive);
        self.tables.retain(alive);
        self.unprotected.retain(heap, |obj| {
            self.unprotected_count.update(|count| count - u64::from(!alive(obj)));
            alive(obj)
        });
    }
}
