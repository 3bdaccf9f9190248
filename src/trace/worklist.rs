//! Objects that wait to be scanned: a fixed stack that spills into a bitmap, so that pushing cannot fail.

use std::cell::Cell;
use std::mem::MaybeUninit;

use crate::heap::{Arena, Heap, ObjectSet};
use crate::units::{GRANULES, Obj};

/// Only wide containers fill it, and their elements are better taken from the bitmap, in address order.
const DEPTH: usize = 8 * GRANULES;

pub struct WorkList {
    /// The first `len` entries are initialised.
    stack: Box<[Cell<MaybeUninit<Obj>>; DEPTH]>,
    len: Cell<usize>,
    spilled: ObjectSet,
}

impl WorkList {
    pub fn new(arena: &Arena) -> Self {
        // SAFETY: a `MaybeUninit` needs no initialising. Its pages stay untouched until they are used.
        let stack = unsafe { Box::new_uninit().assume_init() };
        Self { stack, len: Cell::new(0), spilled: ObjectSet::new(arena) }
    }

    #[inline(always)]
    pub fn push(&self, obj: Obj) {
        let len = self.len.get();
        match self.stack.get(len) {
            Some(entry) => {
                entry.set(MaybeUninit::new(obj));
                self.len.set(len + 1);
            }
            None => self.spill(obj),
        }
    }

    #[inline(never)]
    fn spill(&self, obj: Obj) {
        self.spilled.insert(obj);
    }

    #[inline(always)]
    pub fn pop(&self, heap: &Heap) -> Option<Obj> {
        if self.len.get() == 0 && (self.spilled.is_empty() || !self.refill(heap)) {
            return None;
        }
        let top = self.len.get() - 1;
        self.len.set(top);
        // SAFETY: the entry was below `len`.
        Some(unsafe { self.stack[top % DEPTH].get().assume_init() })
    }

    #[inline(never)]
    fn refill(&self, heap: &Heap) -> bool {
        while self.len.get() == 0 && self.spilled.drain_block(heap, |obj| self.push(obj)) {}
        self.len.get() > 0
    }

    pub fn is_empty(&self) -> bool {
        self.len.get() == 0 && self.spilled.is_empty()
    }

    pub fn for_each(&self, heap: &Heap, mut visit: impl FnMut(Obj)) {
        // SAFETY: these entries are below `len`.
        self.stack[..self.len.get()].iter().for_each(|entry| visit(unsafe { entry.get().assume_init() }));
        self.spilled.for_each(heap, visit);
    }
}
