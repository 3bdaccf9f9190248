//! The write barrier, and the choice between remembering a parent and logging its child.
//!
//! Rescanning a container for one new element is costly. Logging is cheap, but promotes the child even if it is
//! overwritten a moment later. So a child is logged if its container is huge, or if the next minor already has many
//! to rescan, unless that container is being written all over. While promoted objects are found to die soon, the
//! nursery's policy allows huge containers to be rescanned as well. While nothing is promoted, all of them are.

use std::cell::Cell;

use super::Tracer;
use crate::heap::{Arena, Heap, ObjectSet};
use crate::host::{Host, Reporter, Visitor};
use crate::token::Locked;
use crate::units::Obj;

/// A container with fewer edges costs little more to rescan than a child does to log.
const SMALL: usize = 16;
/// A container with fewer edges than this is rescanned in a few microseconds.
const HUGE: usize = 1024;
/// A container with more edges than this would take too much of a pause to rescan, however densely it is written.
const VAST: usize = 256 * 1024;
/// A container is dense if one edge in this many leads to a young object.
const DENSE: usize = 16;
/// The edges, in containers between small and huge, that a minor rescans however sparse they are.
const ALLOWANCE: usize = 8 * 1024;

/// What has been stored into containers since the last minor.
pub struct Stores {
    /// The edges that may yet be rescanned, of containers below huge and of huge ones.
    allowance: Cell<usize>,
    huge_allowance: Cell<usize>,
    /// What `huge_allowance` starts from.
    huge_edges: Cell<usize>,
    /// Containers below huge that have had one child logged. A second store remembers them.
    logged_once: ObjectSet,
    /// Huge containers, and their stores. A collision only restarts a count.
    counts: [Cell<(usize, usize)>; 16],
}

impl Stores {
    pub fn new(arena: &Arena) -> Self {
        Self {
            allowance: Cell::new(ALLOWANCE),
            huge_allowance: Cell::new(0),
            huge_edges: Cell::new(0),
            logged_once: ObjectSet::new(arena),
            counts: Default::default(),
        }
    }

    pub fn allow_huge(&self, edges: usize) {
        self.huge_edges.set(edges);
    }

    pub fn restart(&self, heap: &Heap) {
        self.allowance.set(ALLOWANCE);
        self.huge_allowance.set(self.huge_edges.get());
        self.forget(heap);
    }

    pub fn forget(&self, heap: &Heap) {
        self.logged_once.clear(heap);
        self.counts.iter().for_each(|entry| _ = entry.take());
    }

    fn is_cheap_to_rescan(&self, edges: usize) -> bool {
        let allowance = if edges < HUGE { &self.allowance } else { &self.huge_allowance };
        edges < SMALL || allowance.get().checked_sub(edges).map(|left| allowance.set(left)).is_some()
    }

    /// Notes a store, and returns whether `parent` has had too many for their children to be logged.
    fn is_busy(&self, parent: Obj, edges: usize) -> bool {
        if edges < HUGE {
            return !self.logged_once.insert(parent);
        }
        let entry = &self.counts[parent.granule() % self.counts.len()];
        let (address, stores) = entry.get();
        entry.set((parent.address(), if address == parent.address() { stores + 1 } else { 1 }));
        is_dense(edges, entry.get().1)
    }
}

fn is_dense(edges: usize, young_edges: usize) -> bool {
    edges < VAST && young_edges * DENSE >= edges
}

struct LogYoung<'a>(Tracer<'a>);

impl Visitor for &LogYoung<'_> {
    #[inline]
    fn edge(&mut self, target: Obj) {
        self.strong(target);
    }
}

impl Reporter for LogYoung<'_> {
    #[inline]
    fn strong(&self, target: Obj) {
        if !self.0.heap.old.has(target) && !self.0.heap.is_remote(target) {
            self.0.remembered.logged.insert(target);
        }
    }

    fn pinned(&self, target: Obj) {
        self.strong(target);
    }

    fn ambiguous(&self, _: usize) {
        unreachable!("a container has only exact edges");
    }

    fn weak(&self, _: Obj) -> bool {
        unreachable!("a container has only strong edges");
    }
}

impl Tracer<'_> {
    /// Whether a store into an old parent needs [`Tracer::record_store`]. Needs no lock.
    #[inline(always)]
    pub fn store_matters(self, parent: Obj, child: Obj) -> bool {
        match self.heap.old.has(child) {
            true => self.grey.must_shade(parent, child),
            false => !self.remembered.parents.has(parent),
        }
    }

    pub fn record_store<H: Host>(self, _: &Locked, host: &H, parent: Obj, child: Obj) {
        let (heap, stores) = (self.heap, &self.remembered.stores);
        // Freeing one dead object can store into another.
        if !heap.occupied.has(parent) || heap.is_garbage(parent) || heap.is_garbage(child) {
            return;
        }
        if heap.old.has(child) {
            if self.grey.must_shade(parent, child) {
                self.shade(child);
            }
            return;
        }
        if self.remembered.tables.note_store(host, parent) {
            return;
        }
        let edges = host.container_edges(parent);
        if self.prefers_rescan(edges) || stores.is_busy(parent, edges) {
            self.remembered.parents.insert(parent);
        } else {
            self.remembered.logged.insert(child);
        }
    }

    fn prefers_rescan(self, edges: usize) -> bool {
        !self.remembered.may_log.get() || self.remembered.stores.is_cheap_to_rescan(edges)
    }

    /// Has the next minor scan `obj`, which is old. If a major is marking, that minor also shades its children.
    pub fn remember(self, _: &Locked, obj: Obj) {
        if self.heap.occupied.has(obj) && !self.heap.is_garbage(obj) {
            self.remembered.parents.insert(obj);
        }
    }

    /// From now on, stores into `obj` have no barrier.
    pub fn unprotect(self, _: &Locked, obj: Obj) {
        let heap = self.heap;
        if !heap.unprotected.has(obj) && heap.occupied.has(obj) && !heap.is_garbage(obj) {
            heap.unprotected.insert_shared(obj);
            if heap.old.has(obj) {
                self.remembered.add_unprotected(obj);
            }
        }
    }

    /// A collection has scanned an old parent, some of whose children stay young.
    #[inline(never)]
    pub(super) fn keep_young_edges<H: Host>(self, host: &H, parent: Obj, young_edges: usize) {
        if self.heap.unprotected.has(parent) || self.remembered.tables.adopt(host, parent) {
            return;
        }
        let edges = host.container_edges(parent);
        if is_dense(edges, young_edges) || self.prefers_rescan(edges) {
            self.remembered.parents.insert(parent);
        } else {
            // Its young children are logged instead. If the parent stayed remembered, one store between any two minors
            // would be enough to have every minor rescan it.
            let log = LogYoung(self);
            if !host.scan_inline(parent, false, &mut &log) {
                host.scan(parent, &log);
            }
        }
    }
}
