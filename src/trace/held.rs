//! Makes up for the barriers that C code omits on an object that it holds.
//!
//! C code often takes an object to be young because it has just made it, or a child to be recorded because it was there
//! a moment ago. Either stops being true if a collection comes in between, and the code can only be caught out that way
//! if it holds the parent across the collection. So an old object that a machine stack points to is *held*, and the next
//! minor scans it whether or not a barrier has run.
//!
//! Iterating over a huge array must not make every minor scan it. So a wide object is trusted once a scan has found it
//! *quiet*: already old, and with no young child. The young objects that stacks point to at that moment are logged,
//! since one of them may be an element that is about to be put back.

use std::cell::Cell;

use crate::heap::{Arena, Heap, ObjectSet};
use crate::units::Obj;

/// Scanning an object of this many words takes some tens of microseconds.
pub(super) const WIDE_TO_HOLD: usize = 16 * 1024;

pub struct Held {
    /// Between collections it has only old objects.
    pub objects: ObjectSet,
    /// Wide objects that are trusted until they are next scanned for a store, or a major ends.
    quiet: ObjectSet,
    /// Whether one of those has been written to since the last major.
    has_lapsed: Cell<bool>,
    /// The objects that the collection in progress has found quiet.
    newly_quiet: ObjectSet,
    /// Objects that were held, and stacks that woke, after the global major had reached them, and that it must scan again.
    reached: ObjectSet,
}

impl Held {
    pub(super) fn new(arena: &Arena) -> Self {
        let set = || ObjectSet::new(arena);
        Self { objects: set(), quiet: set(), has_lapsed: Cell::new(false), newly_quiet: set(), reached: set() }
    }

    /// A machine stack points to `obj`. Only a collection that ends with [`Held::settle`] may give a young one.
    #[inline]
    pub(super) fn note(&self, obj: Obj) {
        if !self.quiet.has(obj) {
            self.objects.insert(obj);
        }
    }

    /// `obj` is about to be scanned again, which will show whether it is quiet.
    pub(super) fn doubt(&self, obj: Obj) {
        if self.quiet.has(obj) {
            self.quiet.remove(obj);
            self.has_lapsed.set(true);
        }
    }

    /// Without `may_log`, what is logged stays alive until a major, so no object may be trusted a second time.
    pub(super) fn found_quiet(&self, obj: Obj, may_log: bool) {
        if may_log || !self.has_lapsed.get() {
            self.newly_quiet.insert(obj);
        }
    }

    /// For a walk that scans no stacks, and so cannot log the elements that C code has taken out of a quiet object.
    pub(super) fn trust_none_found(&self, heap: &Heap) {
        self.newly_quiet.clear(heap);
    }

    /// Takes out the held objects, for a collection to scan.
    pub(super) fn drain(&self, heap: &Heap, mut visit: impl FnMut(Obj)) {
        self.objects.drain(heap, |obj| {
            self.unsettle(heap, obj);
            visit(obj);
        });
    }

    /// `obj`, which is old, may change with no barrier.
    pub(super) fn unsettle(&self, heap: &Heap, obj: Obj) {
        if heap.has_peers.get() && heap.reached.has(obj) {
            self.reached.insert(obj);
        }
    }

    /// Visits what may have changed with no barrier since the global major last asked.
    pub(super) fn for_global_major(&self, heap: &Heap, mut visit: impl FnMut(Obj)) {
        self.objects.for_each(heap, &mut visit);
        self.reached.drain(heap, visit);
    }

    /// A collection has scanned all that it will. `beside` logs the young children of the idle stacks that point to a
    /// member of the set that it is given.
    pub(super) fn settle(&self, heap: &Heap, logged: &ObjectSet, beside: impl FnOnce(&ObjectSet)) {
        if !self.newly_quiet.is_empty() {
            beside(&self.newly_quiet);
        }
        let mut trusts_more = false;
        self.newly_quiet.drain(heap, |obj| {
            trusts_more |= self.objects.has(obj);
            self.objects.remove(obj);
            self.quiet.insert(obj);
        });
        self.objects.retain(heap, |obj| {
            if trusts_more && !heap.old.has(obj) {
                logged.insert(obj);
            }
            heap.old.has(obj)
        });
    }

    /// A major has ended. A quiet object may have shrunk with no store to show it, so none stays trusted.
    pub(super) fn retain(&self, heap: &Heap, is_alive: impl Fn(Obj) -> bool) {
        self.objects.retain(heap, &is_alive);
        self.reached.retain(heap, is_alive);
        self.quiet.clear(heap);
        self.has_lapsed.set(false);
    }

    pub(super) fn sets(&self) -> [&ObjectSet; 3] {
        [&self.objects, &self.quiet, &self.reached]
    }
}
