//! Notices a write barrier that was cut short.
//!
//! A barrier follows its store, and Ruby raises a stack overflow from whatever frame it happens in. So the slow half of
//! each barrier is counted as it begins and as it ends. If a pause finds that one never ended, it cannot know which
//! object was written to, and has the next minor scan them all.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::token::{Locked, Stopped};
use crate::trace::Tracer;

#[derive(Default)]
pub struct Stores {
    begun: AtomicU64,
    ended: Cell<u64>,
}

impl Stores {
    /// Needs no lock, and no stack.
    #[inline(always)]
    pub fn begin(&self) {
        self.begun.fetch_add(1, Relaxed);
    }

    #[inline(always)]
    pub fn end(&self, _: &Locked) {
        self.ended.update(|count| count + 1);
    }

    /// No mutator can be stopped inside a barrier, so any that has not ended never will. Returns true if there was one.
    pub fn make_good(&self, world: &Stopped, tracer: Tracer) -> bool {
        let (heap, begun) = (tracer.heap, self.begun.load(Relaxed));
        let was_cut_short = self.ended.replace(begun) != begun;
        if was_cut_short {
            heap.blocks_in_use().flat_map(|id| heap.objects(id, &heap.old)).for_each(|obj| tracer.remember(world, obj));
            if heap.has_peers.get() {
                tracer.log_young_exports();
            }
        }
        was_cut_short
    }
}
