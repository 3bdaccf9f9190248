//! Where a minor starts from, besides the host's roots.

use std::cell::Cell;

use super::barrier::Stores;
use super::held::Held;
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
    /// False while minors promote nothing. A logged child would then stay a root for good, so parents are rescanned.
    pub may_log: Cell<bool>,
    /// Large weak tables, which are not among `parents` either.
    pub tables: Tables,
    /// Old objects with no write barrier.
    pub unprotected: ObjectSet,
    pub unprotected_count: Cell<u64>,
    /// Those of them that a minor need not scan.
    pub stacks: Stacks,
    /// Old objects that a machine stack has pointed to since the last minor began.
    pub held: Held,
    /// Objects that are roots on the host's request, and those of them that may be young.
    pub anchors: ObjectSet,
    pub(super) young_anchors: ObjectSet,
    pub(super) stores: Stores,
}

impl Remembered {
    pub fn new(heap: &Heap) -> Self {
        let set = || ObjectSet::new(&heap.arena);
        Self {
            parents: set(),
            logged: set(),
            may_log: Cell::new(true),
            tables: Tables::default(),
            unprotected: set(),
            unprotected_count: Cell::new(0),
            stacks: Stacks::new(&heap.arena),
            held: Held::new(&heap.arena),
            anchors: set(),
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
        self.stacks.moved(from, to);
        for set in [&self.parents, &self.unprotected, &self.held.objects] {
            if set.has(from) {
                set.remove(from);
                set.insert(to);
            }
        }
        self.tables.moved(from, to);
    }

    /// All but `anchors`, which outlast their heap.
    pub(super) fn sets(&self) -> impl Iterator<Item = &ObjectSet> {
        let own = [&self.parents, &self.logged, &self.unprotected, &self.young_anchors, &self.stacks.idle];
        own.into_iter().chain(self.held.sets())
    }

    /// Called when a collection has scanned all that it will.
    pub(super) fn settle_held(&self, heap: &Heap) {
        let log = |child| _ = self.logged.insert(child);
        self.held.settle(heap, &self.logged, |quiet| self.stacks.for_each_young_edge_beside(quiet, log));
    }

    pub(super) fn add_unprotected(&self, obj: Obj) {
        self.unprotected_count.update(|count| count + 1);
        self.unprotected.insert(obj);
    }

    /// Forgets the old objects that a major has not marked.
    pub(super) fn forget_dead(&self, heap: &Heap) {
        let alive = |obj| heap.marked.has(obj);
        self.parents.retain(heap, alive);
        self.held.retain(heap, alive);
        self.stacks.retain(heap, alive);
        self.tables.retain(alive);
        self.unprotected.retain(heap, |obj| {
            self.unprotected_count.update(|count| count - u64::from(!alive(obj)));
            alive(obj)
        });
    }
}
