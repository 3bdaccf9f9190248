//! The start, slices and end of a major's marking.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Tracer;
use super::grey_tables::GreyTables;
use super::walk::{OBJECT_WEIGHT, Walk};
use super::worklist::WorkList;
use crate::heap::{Heap, ObjectSet, count};
use crate::host::Host;
use crate::policy::{Budget, Tenure};
use crate::token::{Locked, Stopped};
use crate::units::{Amount, BlockId, Obj};

/// Work between two readings of the clock: a few microseconds.
const CLOCK_STRIDE: usize = 512 * OBJECT_WEIGHT;
/// Enough to keep prefetches in flight even where a block has few elements.
const EXAMINED_BLOCKS: usize = 8;

/// What a major has yet to scan.
pub struct Grey {
    /// Whether a sliced major is marking. Written with the world stopped, and read by barriers with no lock.
    marking: AtomicBool,
    /// Marked objects that have not been scanned.
    pub(super) work: WorkList,
    /// The elements of wide containers, which a slice has listed without looking at them. Some may since have died.
    pub unexamined: ObjectSet,
    /// Large weak tables, which are marked and are scanned once nothing else is grey.
    pub(super) tables: GreyTables,
    /// Objects that are roots on the host's request, and the first block of them that has not been shaded.
    pub anchors: ObjectSet,
    unshaded_anchors: Cell<Option<BlockId>>,
    /// Old objects with a weak edge whose target may die at the end of the major.
    pub(super) holders: ObjectSet,
    holders_rechecked: Cell<bool>,
    /// Old objects that have been marked and scanned.
    black: Cell<Amount>,
    /// In a partial major: the veterans, which count as black; and the indexes of the blocks whose bridges are unscanned.
    exempt: Cell<Option<Amount>>,
    unscanned_bridges: Cell<(usize, usize)>,
    /// The indexes of the blocks whose exported objects have not been shaded.
    unshaded_exports: Cell<(usize, usize)>,
}

impl Grey {
    pub fn new(heap: &Heap) -> Self {
        Self {
            marking: AtomicBool::new(false),
            work: WorkList::new(&heap.arena),
            unexamined: ObjectSet::new(&heap.arena),
            tables: GreyTables::default(),
            anchors: ObjectSet::new(&heap.arena),
            unshaded_anchors: Cell::new(None),
            holders: ObjectSet::new(&heap.arena),
            holders_rechecked: Cell::new(false),
            black: Cell::default(),
            exempt: Cell::new(None),
            unscanned_bridges: Cell::default(),
            unshaded_exports: Cell::default(),
        }
    }

    #[inline(always)]
    pub fn is_marking(&self) -> bool {
        self.marking.load(Relaxed)
    }

    pub fn black(&self, _: &Locked) -> Amount {
        self.black.get()
    }

    /// The veterans, if a partial major is marking.
    pub fn exempt(&self, _: &Locked) -> Option<Amount> {
        self.exempt.get()
    }

    /// A minor has scanned and marked what it promoted.
    pub fn note_promoted(&self, _: &Stopped, promoted: Amount) {
        self.black.update(|black| black + promoted);
    }

    pub fn for_each(&self, heap: &Heap, mut visit: impl FnMut(Obj)) {
        let (next, end) = self.unscanned_bridges.get();
        let bridges = heap.arena.blocks_from(next).take_while(|&id| heap.arena.index_of(id) < end);
        let bridges = bridges.flat_map(|id| heap.objects(id, &heap.ranks.bridge));
        bridges.filter(|&obj| heap.ranks.veteran.has(obj)).for_each(&mut visit);
        self.work.for_each(heap, &mut visit);
        self.tables.for_each_unfinished(visit);
    }
}

impl Tracer<'_> {
    /// The last major has been swept, so no object is marked. Every minor shades the roots from now on.
    pub fn start_major(self, _: &Stopped, is_partial: bool) {
        let grey = self.grey;
        grey.marking.store(true, Relaxed);
        grey.exempt.set(is_partial.then(|| self.mark_veterans()));
        grey.black.set(grey.exempt.get().unwrap_or_default());
        grey.unscanned_bridges.set((0, if is_partial { self.heap.arena.extent() } else { 0 }));
        grey.unshaded_exports.set((0, if self.heap.has_peers.get() { self.heap.arena.extent() } else { 0 }));
        grey.holders_rechecked.set(false);
        grey.unshaded_anchors.set(grey.anchors.first_block());
    }

    /// Gives the slices something to start on, without waiting for a minor.
    pub fn shade_roots<H: Host>(self, _: &Stopped, host: &H) {
        Walk::<H, false, true>::new(self, host, &self.grey.work, Tenure::Never).roots();
    }

    /// Marks until the budget is spent. Returns true if nothing is left to scan.
    pub fn slice<H: Host>(self, _: &Stopped, host: &H, budget: Budget) -> bool {
        let (heap, grey, mut scanned_bytes) = (self.heap, self.grey, 0);
        loop {
            if !self.drain_grey(host, budget, &mut scanned_bytes) {
                return false;
            }
            if !grey.unexamined.is_empty() {
                self.examine(if budget == Budget::LEAST { 1 } else { EXAMINED_BLOCKS });
            } else if let Some(block) = take_block(heap, &grey.unscanned_bridges) {
                self.scan_bridges(host, block);
            } else if let Some(block) = take_block(heap, &grey.unshaded_exports) {
                self.shade_exports(block);
            } else if let Some(block) = grey.unshaded_anchors.get() {
                let shade_if_old = |obj| _ = heap.old.has(obj).then(|| self.shade(obj));
                grey.unshaded_anchors.set(grey.anchors.visit_block(heap, block, shade_if_old));
            } else if grey.tables.scan_range(heap, host, &Walk::new(self, host, &grey.work, Tenure::Never)) {
                // What that range has shaded is drained before the next.
            } else if budget != Budget::UNLIMITED && !grey.holders_rechecked.replace(true) {
                // Most weak targets have been marked since their holders were scanned. Scanning those again now,
                // in slices, leaves few for the last pause.
                grey.tables.recheck();
                grey.holders.drain(heap, |holder| {
                    // A minor may have recorded an unmarked one. If it is marked later, it is scanned then.
                    if heap.marked.has(holder) {
                        grey.black.update(|black| black - one(heap, holder));
                        grey.work.push(holder);
                    }
                });
            } else {
                return true;
            }
            if budget.is_spent(scanned_bytes, || host.now_ns()) {
                return false;
            }
        }
    }

    /// An element that was young when it was listed is the minors' concern. If its place now holds an old object,
    /// that was promoted during this major, and so is marked.
    fn examine(self, blocks: usize) {
        let heap = self.heap;
        let white = |block, word: usize| heap.old.of(block)[word].get() & !heap.marked.of(block)[word].get();
        for _ in 0..blocks {
            self.grey.unexamined.drain_block_within(heap, white, |obj| self.shade(obj));
        }
    }

    #[inline(never)]
    fn drain_grey<H: Host>(self, host: &H, budget: Budget, scanned_bytes: &mut u64) -> bool {
        let walk = Walk::<H, false, true>::new(self, host, &self.grey.work, Tenure::Never);
        let stride = if budget == Budget::LEAST { 0 } else { CLOCK_STRIDE };
        let (mut scanned, earlier_bytes) = (Amount::default(), *scanned_bytes);
        let emptied = walk.drain(&self.grey.work, |obj| {
            scanned = scanned + one(self.heap, obj);
            walk.weight.get() >= stride && {
                walk.weight.set(0);
                budget.is_spent(earlier_bytes + scanned.bytes, || host.now_ns())
            }
        });
        self.grey.black.update(|black| black + scanned);
        *scanned_bytes += scanned.bytes;
        emptied
    }

    /// Forgets a sliced major's marking. The caller overwrites its marks.
    pub fn abandon_major(self, _: &Stopped) {
        let Self { heap, grey, .. } = self;
        grey.marking.store(false, Relaxed);
        grey.work.clear(heap);
        grey.unexamined.clear(heap);
        grey.holders.clear(heap);
        grey.tables.clear();
        grey.unscanned_bridges.take();
    }

    /// Declares the unmarked old objects dead. If it `graduates`, the sweep raises the ranks of the rest.
    pub fn end_major(self, _: &Stopped, graduates: bool) {
        let heap = self.heap;
        self.grey.exempt.set(None);
        heap.ranks.graduates.set(graduates);
        let live = if self.grey.marking.swap(false, Relaxed) {
            self.grey.black.get()
        } else {
            let marked = |id| heap.class_of(id).amount(count(heap.marked.of(id)));
            heap.blocks_in_use().map(marked).fold(Amount::default(), |sum, amount| sum + amount)
        };
        heap.old_garbage_bytes.set((heap.old_objects.replace(live) - live).bytes);
        heap.epoch.update(|epoch| epoch.wrapping_add(1));
        self.remembered.forget_dead(heap);
    }
}

/// The first of the heap's blocks in a range of indexes, which then starts after it.
fn take_block(heap: &Heap, range: &Cell<(usize, usize)>) -> Option<BlockId> {
    let (next, end) = range.get();
    let block = (next < end).then(|| heap.arena.next_block(next))?.filter(|&id| heap.arena.index_of(id) < end);
    range.set((block.map_or(end, |id| heap.arena.index_of(id) + 1), end));
    block
}

#[inline(always)]
fn one(heap: &Heap, obj: Obj) -> Amount {
    Amount { objects: 1, bytes: heap.slot_size(obj) as u64 }
}
