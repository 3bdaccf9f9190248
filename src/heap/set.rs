//! A set of objects that is walked in time proportional to its size, not to the heap's.
//!
//! It is a bitmap, with a list threaded through the blocks that have members. All of its memory is committed
//! with the heap, so inserting never allocates and never fails.

use std::cell::Cell;

use super::Heap;
use super::arena::Arena;
use super::block::Link;
use super::table::{Bitmap, Table, Zeroed, bit_of};
use crate::units::{BlockId, Obj, bits};

/// Members that have been prepared, and wait to be visited.
const AHEAD: usize = 8;

struct Entry {
    next: Link,
    /// The block's bitmap words that may have members. The block is listed exactly while this is nonzero.
    words: Cell<u32>,
}

// SAFETY: a null link and a zero mask.
unsafe impl Zeroed for Entry {}

pub struct ObjectSet {
    members: Bitmap,
    entries: Table<Entry>,
    head: Link,
}

impl ObjectSet {
    pub fn new(arena: &Arena) -> Self {
        Self { members: arena.table(true), entries: arena.table(false), head: Link::default() }
    }

    #[inline(always)]
    pub fn has(&self, obj: Obj) -> bool {
        self.members.has(obj)
    }

    /// May be false of an empty set after `remove`.
    pub fn is_empty(&self) -> bool {
        self.head.get().is_none()
    }

    /// Returns whether `obj` is new.
    #[inline]
    pub fn insert(&self, obj: Obj) -> bool {
        let word = self.members.word(obj);
        let before = word.get();
        word.set(before | bit_of(obj));
        if before == 0 {
            self.list(obj.block(), 1 << (obj.granule() / 64));
        }
        before & bit_of(obj) == 0
    }

    fn list(&self, block: BlockId, words: u32) {
        let entry = self.entries.of(block);
        if entry.words.get() == 0 {
            entry.next.set(self.head.get());
            self.head.set(Some(block));
        }
        entry.words.set(entry.words.get() | words);
    }

    pub fn remove(&self, obj: Obj) {
        self.members.remove(obj);
    }

    /// Unlists `block` and takes its members out, word by word, before visiting those in the word's `mask`.
    fn take_block(&self, heap: &Heap, block: BlockId, mask: impl Fn(usize) -> u64, visit: &mut impl FnMut(Obj)) {
        let class = heap.class_of(block);
        for index in bits(self.entries.of(block).words.replace(0).into()) {
            let word = &self.members.of(block)[index];
            let members = word.get();
            word.remove(members);
            bits(members & mask(index)).for_each(|bit| visit(class.slot(block, index, bit)));
        }
    }

    /// Takes out and visits the members of one block. Returns false if there was none.
    pub fn drain_block(&self, heap: &Heap, visit: impl FnMut(Obj)) -> bool {
        self.drain_block_within(heap, |_, _| !0, visit)
    }

    /// The same, but all of the block's members stay in the set until the last has been visited.
    pub fn drain_block_after(&self, heap: &Heap, visit: impl FnMut(Obj)) {
        if let Some(block) = self.head.get() {
            self.visit_block(heap, block, visit);
            self.drain_block(heap, |_| {});
        }
    }

    /// As [`ObjectSet::drain_block`], but visits only members whose bit is in `mask` of their block and word. The rest need not exist.
    pub fn drain_block_within(
        &self,
        heap: &Heap,
        mask: impl Fn(BlockId, usize) -> u64,
        mut visit: impl FnMut(Obj),
    ) -> bool {
        let Some(block) = self.head.get() else { return false };
        self.head.set(self.entries.of(block).next.get());
        self.take_block(heap, block, |word| mask(block, word), &mut visit);
        true
    }

    /// Takes out and visits every member. One that `visit` inserts is either kept or visited as well.
    pub fn drain(&self, heap: &Heap, mut visit: impl FnMut(Obj)) {
        let mut next = self.head.get();
        self.head.set(None);
        while let Some(block) = next {
            next = self.entries.of(block).next.get();
            self.take_block(heap, block, |_| !0, &mut visit);
        }
    }

    pub fn retain(&self, heap: &Heap, mut keep: impl FnMut(Obj) -> bool) {
        self.drain(heap, |obj| {
            if keep(obj) {
                self.insert(obj);
            }
        });
    }

    /// Unlists the blocks that have no member left.
    pub fn tidy(&self, heap: &Heap) {
        self.retain(heap, |_| true);
    }

    pub fn clear(&self, heap: &Heap) {
        self.drain(heap, |_| {});
    }

    /// Where a walk by [`ObjectSet::visit_block`] begins. Blocks that are listed later are not reached from it.
    pub fn first_block(&self) -> Option<BlockId> {
        self.head.get()
    }

    /// Visits one listed block's members and returns the next block, which stays valid until the set is drained.
    pub fn visit_block(&self, heap: &Heap, block: BlockId, mut visit: impl FnMut(Obj)) -> Option<BlockId> {
        let (entry, class) = (self.entries.of(block), heap.class_of(block));
        for index in bits(entry.words.get().into()) {
            bits(self.members.of(block)[index].get()).for_each(|bit| visit(class.slot(block, index, bit)));
        }
        entry.next.get()
    }

    pub fn for_each(&self, heap: &Heap, mut visit: impl FnMut(Obj)) {
        let mut next = self.first_block();
        while let Some(block) = next {
            next = self.visit_block(heap, block, &mut visit);
        }
    }

    /// Visits the members that `prepare` accepts, each long enough after that for a prefetch to have landed.
    #[inline(always)]
    pub fn for_each_prepared(&self, heap: &Heap, prepare: impl Fn(Obj) -> bool, mut visit: impl FnMut(Obj)) {
        let (mut waiting, mut turn) = ([None; AHEAD], 0);
        self.for_each(heap, |obj| {
            if prepare(obj) {
                turn = (turn + 1) % AHEAD;
                waiting[turn].replace(obj).map(&mut visit);
            }
        });
        waiting.into_iter().flatten().for_each(visit);
    }
}
