//! Turns a finished trace into ages and garbage, a block at a time, without reading any object.

use crate::heap::{Amount, Heap, Place};
use crate::units::WORDS;

/// What became of the young objects.
#[derive(Clone, Copy, Debug, Default)]
pub struct Census {
    pub promoted: Amount,
    /// Survivors that are still young.
    pub aged: Amount,
    /// Survivors, promoted or not, that had survived before.
    pub second_survivors: u64,
    pub blocks: u64,
}

/// If a major ends too, blocks with young survivors are queued even without garbage: they must be swept before
/// anything in them is promoted.
pub fn age(heap: &Heap, major_ends: bool) -> Census {
    let mut census = Census::default();
    heap.retain_young_blocks(|id| {
        if !heap.block(id).in_use() {
            return false;
        }
        let (occupied, old, seen, aged) = (heap.occupied.of(id), heap.old.of(id), heap.seen.of(id), heap.aged.of(id));
        let (mut promoted, mut survivors, mut dead) = (0, 0, 0);
        for word in 0..WORDS {
            let (is_old, was_seen, was_aged) = (old[word].get(), seen[word].get(), aged[word].get());
            dead += u64::from((occupied[word].get() & !is_old & !was_seen).count_ones());
            if was_seen | was_aged != 0 {
                promoted += u64::from((was_seen & is_old).count_ones());
                survivors += u64::from((was_seen & !is_old).count_ones());
                census.second_survivors += u64::from((was_seen & was_aged).count_ones());
                aged[word].set(was_seen & !is_old);
                seen[word].set(0);
            }
        }
        let class = heap.class_of(id);
        census.promoted = census.promoted + Amount::of(promoted, class);
        census.aged = census.aged + Amount::of(survivors, class);
        census.blocks += 1;
        heap.young_garbage_bytes.update(|bytes| bytes + class.bytes(dead));
        if dead > 0 || (major_ends && survivors > 0) {
            heap.move_to(id, Place::Unswept);
        }
        survivors > 0
    });
    heap.old_objects.update(|old| old + census.promoted);
    census
}
