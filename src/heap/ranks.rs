//! Which old objects are veterans: those that a partial major takes to be alive.
//!
//! At a *graduation* the cohort's survivors become veterans, and all other old objects become the next cohort. So an
//! object never outranks one that was old before it, and an edge that leads down the ranks must have been stored into
//! an old object, or have led to a young one when its parent was promoted. Either way the parent is made a *bridge*.
//! It stays one until a partial major finds that it refers to nothing but veterans.

use std::cell::Cell;

use super::{Arena, Bitmap};
use crate::units::{Amount, BlockId, Obj, WORDS};

pub struct Ranks {
    pub veteran: Bitmap,
    /// Old objects that have been through one graduation.
    pub cohort: Bitmap,
    /// Old objects that may refer to one that is not a veteran.
    pub bridge: Bitmap,
    /// Whether the sweep of the latest major is a graduation.
    pub graduates: Cell<bool>,
    /// Those that have not been swept, dead or alive.
    pub veterans: Cell<Amount>,
}

impl Ranks {
    pub(super) fn new(arena: &Arena) -> Self {
        Self {
            veteran: arena.table(true),
            cohort: arena.table(true),
            bridge: arena.table(true),
            graduates: Cell::new(false),
            veterans: Cell::default(),
        }
    }

    /// Whether storing `child`, which is old, must make `parent` a bridge. Needs no lock.
    #[inline(always)]
    pub fn needs_bridge(&self, parent: Obj, child: Obj) -> bool {
        !self.veteran.has(child) && !self.bridge.has(parent)
    }

    /// Forgets the objects of `block` that are no longer in `old`.
    pub fn retain(&self, block: BlockId, old: Bitmap) {
        for bitmap in [self.veteran, self.cohort, self.bridge] {
            bitmap.of(block).iter().zip(old.of(block)).for_each(|(word, old)| word.remove(!old.get()));
        }
    }

    /// Raises each of `block`'s objects in `old` by one rank.
    pub fn graduate(&self, block: BlockId, old: Bitmap) {
        for word in 0..WORDS {
            let (veteran, cohort) = (&self.veteran.of(block)[word], &self.cohort.of(block)[word]);
            veteran.add(cohort.get());
            cohort.remove(veteran.get());
            cohort.add(old.of(block)[word].get() & !veteran.get());
        }
    }
}
