//! Where a partial major starts from, besides the roots: the veterans that are bridges.
//!
//! All veterans are marked as it starts, so the barrier and the minors look after whatever is stored in them from then
//! on. Slices scan the bridges, to find what they referred to already.

use std::cell::Cell;

use super::Tracer;
use crate::heap::count;
use crate::host::{Host, Reporter, Visitor};
use crate::units::{Amount, BlockId, Obj, WORDS, bits};

impl Tracer<'_> {
    /// Returns what it has marked.
    pub(super) fn mark_veterans(self) -> Amount {
        let heap = self.heap;
        for id in heap.blocks_in_use() {
            heap.marked.of(id).iter().zip(heap.ranks.veteran.of(id)).for_each(|(marks, word)| marks.add(word.get()));
        }
        debug_assert_eq!(
            heap.ranks.veterans.get().objects,
            heap.blocks_in_use().map(|id| count(heap.marked.of(id))).sum::<u64>()
        );
        heap.ranks.veterans.get()
    }

    pub(super) fn scan_bridges<H: Host>(self, host: &H, id: BlockId) {
        let (ranks, class) = (&self.heap.ranks, self.heap.class_of(id));
        for word in 0..WORDS {
            let bridges = ranks.bridge.of(id)[word].get() & ranks.veteran.of(id)[word].get();
            for obj in bits(bridges).map(|bit| class.slot(id, word, bit)) {
                if !self.scan_bridge(host, obj) {
                    ranks.bridge.remove(obj);
                }
            }
        }
    }

    /// Returns whether it is still one.
    fn scan_bridge<H: Host>(self, host: &H, obj: Obj) -> bool {
        // Every minor scans it, and makes it a bridge again if it becomes idle.
        if self.heap.unprotected.has(obj) && !self.remembered.stacks.idle.has(obj) {
            return false;
        }
        let crossing = Crossing { tracer: self, bridge: obj, is_found: Cell::new(false) };
        if !host.scan_inline(obj, false, &mut &crossing) {
            if self.grey.tables.adopt(host, obj) {
                return true;
            }
            host.scan(obj, &crossing);
        }
        crossing.is_found.get() || host.may_restore_edge(obj) || host.is_foreign(obj)
    }
}

/// Lists a bridge's edges to objects that are not veterans, for later slices to follow.
struct Crossing<'a> {
    tracer: Tracer<'a>,
    bridge: Obj,
    is_found: Cell<bool>,
}

impl Crossing<'_> {
    #[inline(always)]
    fn leads_down(&self, target: Obj) -> bool {
        !self.tracer.heap.ranks.veteran.has(target) && !self.tracer.heap.is_abroad(target) && {
            self.is_found.set(true);
            true
        }
    }
}

impl Visitor for &Crossing<'_> {
    #[inline(always)]
    fn edge(&mut self, target: Obj) {
        self.strong(target);
    }
}

impl Reporter for Crossing<'_> {
    #[inline(always)]
    fn strong(&self, target: Obj) {
        if self.leads_down(target) {
            self.tracer.grey.unexamined.insert(target);
        }
    }

    fn pinned(&self, target: Obj) {
        self.strong(target);
    }

    fn ambiguous(&self, word: usize) {
        if let Some(target) = self.tracer.heap.object_at(word) {
            self.strong(target);
        }
    }

    fn weak(&self, target: Obj) -> bool {
        if self.leads_down(target) && !self.tracer.heap.marked.has(target) {
            self.tracer.grey.holders.insert(self.bridge);
        }
        true
    }
}
