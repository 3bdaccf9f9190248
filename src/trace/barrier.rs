//! The write barrier, and the choice between remembering a parent and logging its child.
//!
//! Rescanning a huge container for one new element is dear. Logging is cheap, but promotes the child even if it is
//! overwritten a moment later. So a child is logged unless its container is small, or is being written all over.

use std::cell::Cell;

use super::Tracer;
use crate::heap::Heap;
use crate::host::{Host, Reporter, Visitor};
use crate::units::Obj;

/// A container with fewer edges is rescanned in about a microsecond.
const HUGE: usize = 1024;
/// A container with more edges would take too much of a pause to rescan, however it is written.
const VAST: usize = 256 * 1024;
/// A container is dense if one edge in this many leads to a young object.
const DENSE: usize = 16;

fn is_worth_rescanning(edges: usize, young_edges: usize) -> bool {
    edges < HUGE || (edges < VAST && young_edges * DENSE >= edges)
}

/// Counts the stores into huge containers since the last minor. A collision only restarts a count.
#[derive(Default)]
pub struct HotParents([Cell<(usize, usize)>; 16]);

impl HotParents {
    fn count_store(&self, parent: Obj) -> usize {
        let entry = &self.0[parent.granule() % self.0.len()];
        let (address, stores) = entry.get();
        entry.set((parent.address(), if address == parent.address() { stores + 1 } else { 1 }));
        entry.get().1
    }

    pub fn clear(&self) {
        self.0.iter().for_each(|entry| _ = entry.take());
    }
}

struct LogYoung<'a>(&'a Tracer, &'a Heap);

impl Visitor for &LogYoung<'_> {
    #[inline]
    fn edge(&mut self, target: Obj) {
        self.strong(target);
    }
}

impl Reporter for LogYoung<'_> {
    #[inline]
    fn strong(&self, target: Obj) {
        if !self.1.old.has(target) {
            self.0.logged.insert(target);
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

impl Tracer {
    /// Whether a store into an old parent needs [`Tracer::record_store`]. Needs no lock.
    #[inline(always)]
    pub fn store_matters(&self, heap: &Heap, parent: Obj, child: Obj) -> bool {
        match heap.old.has(child) {
            true => self.is_marking() && heap.marked.has(parent) && !heap.marked.has(child),
            false => !self.remembered.has(parent),
        }
    }

    pub fn record_store<H: Host>(&self, heap: &Heap, host: &H, parent: Obj, child: Obj) {
        // Freeing one dead object can store into another.
        if !heap.occupied.has(parent) || heap.is_garbage(parent) || heap.is_garbage(child) {
            return;
        }
        if heap.old.has(child) {
            return self.shade(heap, child);
        }
        let edges = host.container_edges(parent);
        if edges < HUGE || is_worth_rescanning(edges, self.hot_parents.count_store(parent)) {
            self.remembered.insert(parent);
        } else {
            self.logged.insert(child);
        }
    }

    /// Has the next minor scan `obj`, which is old. If a major is marking, that minor also shades its children.
    pub fn remember(&self, heap: &Heap, obj: Obj) {
        if heap.occupied.has(obj) && !heap.is_garbage(obj) {
            self.remembered.insert(obj);
        }
    }

    /// From now on, stores into `obj` have no barrier.
    pub fn unprotect(&self, heap: &Heap, obj: Obj) {
        if !heap.unprotected.has(obj) && heap.occupied.has(obj) && !heap.is_garbage(obj) {
            heap.unprotected.insert_shared(obj);
            if heap.old.has(obj) {
                self.add_shady(obj);
            }
        }
    }

    /// A collection has scanned an old parent, some of whose children stay young.
    #[inline(never)]
    pub(super) fn keep_young_edges<H: Host>(&self, heap: &Heap, host: &H, parent: Obj, young_edges: usize) {
        if heap.unprotected.has(parent) {
            return;
        }
        if is_worth_rescanning(host.container_edges(parent), young_edges) {
            self.remembered.insert(parent);
        } else {
            // Left remembered, it would stay so for as long as one store came between any two minors.
            let log = LogYoung(self, heap);
            if !host.scan_inline(parent, false, &mut &log) {
                host.scan(parent, &log);
            }
        }
    }
}
