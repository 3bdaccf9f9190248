//! A size class: where its slots lie in a block, and its share of the counters.

use std::cell::Cell;
use std::sync::Arc;

use super::block::List;
use crate::units::{Amount, BLOCK_BYTES, BlockId, GRANULE_SHIFT, GRANULES, Obj, WORDS};

/// Partly free blocks are kept in this many lists, by how free they are, so that dense ones fill first.
pub const DENSITIES: usize = 4;

pub struct SizeClass {
    pub index: usize,
    pub slot_size: usize,
    /// Slots per block.
    pub slots: usize,
    /// The granules in which a slot starts.
    pub starts: [u64; WORDS],
    /// For each of those, the slot's offset in the block.
    offsets: Arc<[u16; GRANULES]>,

    pub(super) unswept: List,
    pub(super) partial: [List; DENSITIES],
    /// Empty blocks that were last used by this class, and so have a zero header in each of its slots.
    pub(super) empty: List,

    /// Blocks in use.
    pub blocks: Cell<u64>,
    pub total_blocks: Cell<u64>,
    /// Slots given to allocation caches since boot, less those given back unused.
    pub handed_out: Cell<u64>,
    pub freed: Cell<u64>,
    /// Slots of dead objects that await a finalizer.
    pub zombies: Cell<u64>,
    /// Those of them that have not been freed at all, and wait for a global major to do it.
    pub condemned: Cell<u64>,
    /// Objects that absorbed heaps had allocated and freed.
    pub inherited: Cell<u64>,
    pub forced_majors: Cell<u64>,
    pub forced_finishes: Cell<u64>,
}

impl SizeClass {
    pub(super) fn new(index: usize, slot_size: usize) -> Self {
        assert!(slot_size >= 1 << GRANULE_SHIFT && slot_size.is_multiple_of(8));
        let slots = BLOCK_BYTES / slot_size;
        let (mut starts, mut offsets) = ([0; WORDS], [0; GRANULES]);
        for offset in (0..slots).map(|slot| slot * slot_size) {
            let granule = offset >> GRANULE_SHIFT;
            starts[granule / 64] |= 1 << (granule % 64);
            offsets[granule] = offset as u16;
        }
        Self::with_slots(index, slot_size, starts, Arc::new(offsets))
    }

    /// The same class for another heap.
    pub(super) fn twin(&self) -> Self {
        Self::with_slots(self.index, self.slot_size, self.starts, self.offsets.clone())
    }

    fn with_slots(index: usize, slot_size: usize, starts: [u64; WORDS], offsets: Arc<[u16; GRANULES]>) -> Self {
        Self {
            index,
            slot_size,
            slots: BLOCK_BYTES / slot_size,
            starts,
            offsets,
            unswept: List::default(),
            partial: Default::default(),
            empty: List::default(),
            blocks: Cell::new(0),
            total_blocks: Cell::new(0),
            handed_out: Cell::new(0),
            freed: Cell::new(0),
            zombies: Cell::new(0),
            condemned: Cell::new(0),
            inherited: Cell::new(0),
            forced_majors: Cell::new(0),
            forced_finishes: Cell::new(0),
        }
    }

    /// The slot that starts in a granule of one of this class's blocks; the first slot if none does.
    #[inline(always)]
    pub fn slot(&self, block: BlockId, word: usize, bit: usize) -> Obj {
        // SAFETY: the block is committed, and every entry of `offsets` is the offset of a slot.
        unsafe { Obj::from_address(block.start() + self.offsets[(word * 64 + bit) % GRANULES] as usize) }
    }

    /// The address after the last slot.
    pub fn end(&self, block: BlockId) -> usize {
        block.start() + self.slots * self.slot_size
    }

    pub fn all_slots(&self, block: BlockId) -> impl Iterator<Item = Obj> {
        // SAFETY: these are the slots of a committed block.
        (block.start()..self.end(block)).step_by(self.slot_size).map(|address| unsafe { Obj::from_address(address) })
    }

    pub fn amount(&self, objects: u64) -> Amount {
        Amount { objects, bytes: self.bytes(objects) }
    }

    pub fn bytes(&self, slots: u64) -> u64 {
        slots * self.slot_size as u64
    }
}
