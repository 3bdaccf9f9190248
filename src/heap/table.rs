//! Side tables: zero-filled arrays with one entry per block.

use std::sync::atomic::AtomicU32;

use super::word::Word;
use crate::units::{BlockId, GRANULE_SHIFT, Obj, WORDS};

/// A type for which all zero bytes are a value.
///
/// # Safety
/// That must be so.
pub unsafe trait Zeroed {}

// SAFETY: an array of zeroed values is a value.
unsafe impl<T: Zeroed, const N: usize> Zeroed for [T; N] {}
// SAFETY: integers have no invalid values.
unsafe impl Zeroed for std::cell::Cell<u16> {}
// SAFETY: as above.
unsafe impl Zeroed for AtomicU32 {}
// SAFETY: as above.
unsafe impl Zeroed for Word {}

/// Points to where the entry of block number 0 would be. The arena that made it commits an entry with each block.
pub struct Table<T>(*const T);

impl<T> Clone for Table<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Table<T> {}

impl<T: Zeroed> Table<T> {
    /// # Safety
    /// For as long as the table is used, each committed block's entry is mapped, counting from `first_block`'s
    /// at `start`.
    pub(super) unsafe fn new(start: usize, first_block: usize) -> Self {
        Self((start as *const T).wrapping_sub(first_block))
    }

    #[inline(always)]
    pub fn of(&self, block: BlockId) -> &T {
        // SAFETY: a `BlockId` names a committed block, whose entry is mapped and started as a valid zero.
        unsafe { &*self.0.wrapping_add(block.number()) }
    }

    /// For the one entry point that is given no heap to look in.
    pub fn origin(&self) -> *const T {
        self.0
    }
}

/// One bit per object.
pub type Bitmap = Table<[Word; WORDS]>;

#[inline(always)]
pub fn bit_of(obj: Obj) -> u64 {
    1 << (obj.granule() % 64)
}

impl Bitmap {
    #[inline(always)]
    pub fn word(&self, obj: Obj) -> &Word {
        // SAFETY: this is the word that `self.of(obj.block())` holds for `obj`, reached with one shift.
        unsafe { &*self.0.cast::<Word>().wrapping_add(obj.address() >> (GRANULE_SHIFT + 6)) }
    }

    #[inline(always)]
    pub fn has(&self, obj: Obj) -> bool {
        self.word(obj).get() & bit_of(obj) != 0
    }

    /// Returns whether the bit was clear.
    #[inline(always)]
    pub fn insert(&self, obj: Obj) -> bool {
        let word = self.word(obj);
        let before = word.get();
        let new = before & bit_of(obj) == 0;
        if new {
            word.set(before | bit_of(obj));
        }
        new
    }

    /// For a writer that does not hold the heap lock.
    #[inline(always)]
    pub fn insert_shared(&self, obj: Obj) {
        self.word(obj).add_shared(bit_of(obj));
    }

    #[inline(always)]
    pub fn remove(&self, obj: Obj) {
        self.word(obj).remove(bit_of(obj));
    }

    pub fn clear(&self, block: BlockId) {
        self.of(block).iter().for_each(|word| word.remove(!0));
    }
}

/// The number of bits set in a block's words.
pub fn count(words: &[Word; WORDS]) -> u64 {
    words.iter().map(|word| u64::from(word.get().count_ones())).sum()
}
