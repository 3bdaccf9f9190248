//! What a compaction did, by type of object, for `GC.latest_compact_info`.

use std::cell::RefCell;
use std::cmp::Ordering;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Moves {
    pub considered: [u64; 32],
    pub moved: [u64; 32],
    pub up: [u64; 32],
    pub down: [u64; 32],
}

#[derive(Default)]
pub struct MoveCounter {
    current: RefCell<Moves>,
    latest: RefCell<Moves>,
}

impl MoveCounter {
    pub fn consider(&self, kind: u32) {
        self.current.borrow_mut().considered[kind as usize] += 1;
    }

    /// `size` compares the new slot with the old.
    pub fn note(&self, kind: u32, size: Ordering) {
        let (mut moves, kind) = (self.current.borrow_mut(), kind as usize);
        moves.moved[kind] += 1;
        moves.up[kind] += u64::from(size.is_gt());
        moves.down[kind] += u64::from(size.is_lt());
        // An object that changes class is asked for its size a second time.
        moves.considered[kind] -= u64::from(size.is_ne());
    }

    pub fn publish(&self) {
        self.latest.replace(self.current.take());
    }

    pub fn latest(&self) -> Moves {
        *self.latest.borrow()
    }
}
