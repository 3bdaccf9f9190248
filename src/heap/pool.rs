//! Moves blocks between the lists: which to allocate in next, and which to give back to the system.

use std::sync::atomic::Ordering::Relaxed;

use super::block::List;
use super::class::DENSITIES;
use super::vacant::Shelf;
use super::word::Word;
use super::{Heap, HeapId, Place, SizeClass};
use crate::os::memory;
use crate::units::{BLOCK_BYTES, BlockId, WORDS};

/// A block with less than this share of its slots free is left alone: its runs are too short to pay for the
/// sweep that would follow.
const MIN_FREE_SHARE: usize = 16;
/// Kept back so that a program that has run out of memory can still allocate its exception.
const SPARE_BLOCKS: usize = 8;
/// The most blocks that one system call gives back.
const RELEASE_BATCH: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Supply {
    Ample,
    /// No block could be had, so the spare ones may be used.
    Starved,
    /// Blocks have been freed since, but the heap has not been able to grow.
    Recovered,
}

impl Heap {
    fn list_of(&self, id: BlockId) -> Option<&List> {
        let (block, class) = (self.block(id), self.class_of(id));
        match block.place.get() {
            Place::Full | Place::Taken => None,
            Place::Unswept => Some(&class.unswept),
            Place::Partial => Some(&class.partial[usize::from(block.density.get())]),
            Place::Quarantined => Some(&self.quarantined),
            Place::Empty => Some(&class.empty),
            Place::Released => Some(&self.released),
        }
    }

    pub fn move_to(&self, id: BlockId, place: Place) {
        let (block, class) = (self.block(id), self.class_of(id));
        if let Some(list) = self.list_of(id) {
            list.remove(&self.blocks, id);
        }
        block.place.set(place);
        block.density.set((self.free_slots(id) * DENSITIES / (class.slots + 1)) as u8);
        if let Some(list) = self.list_of(id) {
            list.push(&self.blocks, id);
        }
    }

    pub fn free_slots(&self, id: BlockId) -> usize {
        self.class_of(id).slots - usize::from(self.block(id).used.get())
    }

    /// Puts a block that is in use, and holds no young garbage, where its free space says.
    pub fn file(&self, id: BlockId) {
        let (block, class) = (self.block(id), self.class_of(id));
        if block.used.get() == 0 && block.walkers.get() == 0 {
            class.blocks.update(|blocks| blocks - 1);
            self.move_to(id, Place::Empty);
        } else if self.free_slots(id) * MIN_FREE_SHARE >= class.slots {
            self.move_to(id, Place::Partial);
        } else {
            self.move_to(id, Place::Full);
        }
    }

    /// Files a block again after a change to its free space, unless somebody else is going to.
    pub fn refile(&self, id: BlockId) {
        if matches!(self.block(id).place.get(), Place::Full | Place::Partial) {
            self.file(id);
        }
    }

    pub fn end_quarantine(&self) {
        while let Some(id) = self.quarantined.newest() {
            self.file(id);
        }
    }

    /// A block with young garbage, of `preferred` if there is one.
    pub fn next_unswept(&self, preferred: Option<&SizeClass>) -> Option<BlockId> {
        preferred.into_iter().chain(&self.classes).find_map(|class| class.unswept.newest())
    }

    pub fn unswept_blocks(&self) -> usize {
        self.classes.iter().map(|class| class.unswept.count()).sum()
    }

    pub fn empty_blocks(&self) -> usize {
        self.classes.iter().map(|class| class.empty.count()).sum()
    }

    /// Blocks in use, and empty ones.
    pub fn held_blocks(&self) -> usize {
        self.arena.owned_blocks() - self.released.count()
    }

    /// The densest of `class`'s blocks that has room. It may still hold a major's garbage.
    pub fn densest_partial(&self, class: &SizeClass) -> Option<BlockId> {
        loop {
            let id = class.partial.iter().find_map(List::newest)?;
            // Writing to a block that a parent process shares copies it, which a few free slots do not repay.
            let inherited = self.block(id).generation.get() != self.generation.get();
            if !inherited || self.free_slots(id) * 2 >= class.slots {
                return Some(id);
            }
            self.move_to(id, Place::Full);
        }
    }

    /// Whether `class` can be given a block that it used before, with no sweeping.
    pub fn has_swept_block(&self, class: &SizeClass) -> bool {
        self.densest_partial(class).map_or(class.empty.count() > 0, |id| !self.has_old_garbage(id))
    }

    pub fn has_unswept_block(&self, class: &SizeClass) -> bool {
        class.unswept.count() > 0
    }

    /// Takes the best block for `class` that needs no sweeping.
    pub fn take(&self, class: &SizeClass) -> Option<BlockId> {
        match self.densest_partial(class).filter(|&id| !self.has_old_garbage(id)) {
            Some(id) => {
                self.move_to(id, Place::Taken);
                self.fill_out(id);
                self.block(id).generation.set(self.generation.get());
                Some(id)
            }
            None => self.take_empty(class),
        }
    }

    /// Takes a block with nothing in it, growing the heap if there is none.
    pub fn take_empty(&self, class: &SizeClass) -> Option<BlockId> {
        let reusable = !self.unused_blocks_are_reserved();
        let (id, may_have_data) = match class.empty.newest().or_else(|| self.oldest_empty()).filter(|_| reusable) {
            Some(id) => {
                self.move_to(id, Place::Taken);
                self.fill_out(id);
                (id, true)
            }
            None => {
                // A process may have thousands of heaps that each hold a few objects of each size.
                let is_sparse = self.arena.id != HeapId::FIRST && class.blocks.get() == 0;
                let shelf = if is_sparse { Shelf::Sparse { class: class.index } } else { Shelf::Filled };
                let id = self.released.newest().filter(|_| reusable).or_else(|| self.grow(shelf))?;
                let was_pooled = self.block(id).filled.get();
                self.move_to(id, Place::Taken);
                if !is_sparse {
                    self.fill_out(id);
                }
                class.total_blocks.update(|total| total + 1);
                (id, was_pooled)
            }
        };
        if may_have_data && self.class_of(id).index != class.index {
            // SAFETY: the block is empty and ours.
            class.all_slots(id).for_each(|slot| unsafe { slot.clear_header() });
        }
        let block = self.block(id);
        block.class.set(class.index as u8);
        block.epoch.set(self.epoch.get());
        block.generation.set(self.generation.get());
        self.slot_sizes.of(id).set(class.slot_size as u16);
        class.blocks.update(|blocks| blocks + 1);
        Some(id)
    }

    /// The empty block that has waited longest, in the class that has most.
    fn oldest_empty(&self) -> Option<BlockId> {
        self.classes.iter().max_by_key(|class| class.empty.count())?.empty.oldest()
    }

    /// Makes all of a block resident.
    fn fill_out(&self, id: BlockId) {
        if !self.block(id).filled.replace(true) {
            memory::prefault(id.start(), BLOCK_BYTES);
            self.arena.resident.fetch_add(1, Relaxed);
        }
    }

    /// Once the arena's spare blocks have been spent, the last unused ones stand in for them.
    fn unused_blocks_are_reserved(&self) -> bool {
        if self.supply.get() == Supply::Ample {
            return false;
        }
        let few = self.empty_blocks() + self.released.count() <= SPARE_BLOCKS;
        if !few {
            self.supply.set(Supply::Recovered);
        }
        few && self.supply.get() == Supply::Recovered
    }

    fn grow(&self, shelf: Shelf) -> Option<BlockId> {
        let claim = |spare| self.arena.claim(|vacant| self.arena.lend(vacant, shelf, spare));
        let id = claim(SPARE_BLOCKS).inspect(|_| self.supply.set(Supply::Ample));
        id.or_else(|| (self.supply.get() == Supply::Starved).then(|| claim(0))?)
    }

    /// The program is about to be told that it is out of memory.
    pub fn note_starved(&self) {
        self.supply.set(Supply::Starved);
    }

    /// Gives back up to `most` of the empty blocks that have waited longest, and returns how many.
    pub fn release(&self, most: usize) -> usize {
        let mut batch = [None; RELEASE_BATCH];
        for entry in batch.iter_mut().take(most) {
            let Some(id) = self.oldest_empty() else { break };
            self.move_to(id, Place::Taken);
            *entry = Some(id);
        }
        batch.sort_unstable();
        let adjacent =
            |a: &Option<BlockId>, b: &Option<BlockId>| a.zip(*b).is_some_and(|(a, b)| a.number() + 1 == b.number());
        let mut released = 0;
        for run in batch.chunk_by(adjacent) {
            let Some(first) = run[0] else { continue };
            self.arena.split_huge_pages(first.start(), run.len() * BLOCK_BYTES);
            // SAFETY: the blocks are adjacent, empty and ours.
            let gone = unsafe { memory::discard(first.start(), run.len() * BLOCK_BYTES) };
            for &id in run.iter().flatten() {
                self.move_to(id, if gone { Place::Released } else { Place::Empty });
                self.arena.resident.fetch_sub((gone && self.block(id).filled.replace(false)).into(), Relaxed);
                let is_released = |id| {
                    self.arena.is_vacant(id) || (self.arena.owns(id) && self.block(id).place.get() == Place::Released)
                };
                self.arena.discard_side_tables(id, size_of::<[Word; WORDS]>(), is_released);
            }
            released += if gone { run.len() } else { 0 };
        }
        self.total_released_blocks.update(|total| total + released as u64);
        released
    }

    pub fn has_released_blocks(&self) -> bool {
        self.released.count() > 0
    }

    /// Lets other heaps have the released blocks, and the empty ones but `kept` for as long as fewer than `most_pooled`
    /// are pooled. None of them may be listed by an `ObjectSet` of this heap's.
    pub fn give_up(&self, kept: usize, most_pooled: usize) {
        self.retain_young_blocks(|id| self.block(id).in_use());
        let next = |has_room: bool| {
            self.released.newest().map(|id| (Shelf::Released, id)).or_else(|| {
                let id = self.oldest_empty().filter(|_| has_room && self.empty_blocks() > kept)?;
                let class = self.class_of(id).index;
                Some((if self.block(id).filled.get() { Shelf::Filled } else { Shelf::Sparse { class } }, id))
            })
        };
        self.arena.give_up(most_pooled, next, |id| {
            self.total_released_blocks.update(|total| total + u64::from(self.block(id).place.get() == Place::Empty));
            // `Full` is on no list, and is also the place of a block that has never been used.
            self.move_to(id, Place::Full);
        });
    }

    /// Starts a new window, and returns how many of the pooled blocks some heap may have needed in the last.
    pub fn restart_pool_window(&self) -> usize {
        self.arena.lock().restart_window()
    }

    /// The process's resident blocks that are neither pooled nor among this heap's empty ones.
    pub fn busy_blocks(&self) -> usize {
        self.arena.resident_blocks().saturating_sub(self.arena.lock().filled() + self.empty_blocks())
    }

    /// Makes the pooled blocks but `kept` this heap's empty ones, so that it can release them. Returns how many.
    pub fn adopt_pooled(&self, kept: usize) -> usize {
        let adopt = |&id: &BlockId| {
            self.class_of(id).total_blocks.update(|total| total + 1);
            self.move_to(id, Place::Empty);
        };
        std::iter::from_fn(|| self.arena.claim(|vacant| vacant.take_pooled(kept))).inspect(adopt).count()
    }
}
